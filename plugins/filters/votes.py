"""Vote counting. `votes` is a (voters, rows) array of class indices, with `NO_LABEL` for an abstention."""

from typing import Literal

import numpy as np

from noisesweep import IntArray, Verdict
from noisesweep.plugins.filters.base import NO_LABEL

Vote = Literal["majority", "consensus"]


def count_votes(votes: IntArray, y: IntArray, rule: Vote | Literal["any"]) -> Verdict:
    """Flag each row for which a majority, all or any of the votes differ from its label, as `rule` says.

    The score is the fraction of such votes, and the suggested label is the most frequent of them.
    """
    is_against = (votes != y) & (votes != NO_LABEL)
    against_counts, vote_counts = is_against.sum(axis=0), np.maximum((votes != NO_LABEL).sum(axis=0), 1)
    is_suspect = against_counts > {"majority": vote_counts // 2, "consensus": vote_counts - 1, "any": 0}[rule]
    suggested_labels = y.copy()
    suggested_labels[is_suspect] = find_plurality(np.where(is_against, votes, NO_LABEL)[:, is_suspect])
    return Verdict(is_suspect, against_counts / vote_counts, suggested_labels)


def find_plurality(votes: IntArray) -> IntArray:
    """Return each row's most frequent vote. Ties go to the earliest voter, such as the nearest neighbour."""
    rows, bin_count = np.arange(votes.shape[1]), votes.max(initial=0) + 2
    bins = rows * bin_count + votes + 1
    vote_counts = np.where(votes == NO_LABEL, 0, np.bincount(bins.ravel())[bins])
    return votes[vote_counts.argmax(axis=0), rows]
