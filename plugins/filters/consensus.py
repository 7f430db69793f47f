"""SimiFeat (Zhu, Dong and Liu 2022) and its high-order consensus noise estimate (Zhu, Song and Liu 2021)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from scipy.sparse import csr_array

from noisesweep import BoolArray, Count, FloatArray, IntArray, NoiseFilter, Table, Verdict
from noisesweep.plugins._shared.counts import round_half_even
from noisesweep.plugins._shared.neighbours import Neighbours, count_neighbour_labels
from noisesweep.plugins.filters.base import BaseFilter, JointVerdict, get_groups
from noisesweep.plugins.filters.cutoffs import (
    FlaggedFraction,
    apply_fraction_cutoff,
    select_highest_by_label,
)
from noisesweep.plugins.filters.estimators import compute_error_scores
from noisesweep.plugins.filters.neighbour_search import Distance, find_candidate_neighbours

MAX_ITERATIONS = 400
CONVERGENCE_TOLERANCE = 1e-5


def make_simifeat(
    k: Count = 10,
    rule: Literal["rank", "vote"] = "rank",
    distance: Distance = "standardised",
    share: FlaggedFraction | None = None,
) -> NoiseFilter:
    """Rows whose label is rarest among their neighbours, up to the estimated number of errors."""
    return apply_fraction_cutoff(_SimiFeatFilter(k, rule, distance), share)


@dataclass(frozen=True)
class _SimiFeatFilter(BaseFilter):
    k: int
    rule: str
    distance: Distance

    @property
    def provides(self) -> tuple[str, ...]:
        return ("transition_matrix",) if self.rule == "rank" else ()

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        y, class_count = table.y, int(table.y.max()) + 1
        rows, distances = find_candidate_neighbours(table, max(self.k, 2), self.distance)
        counts = count_neighbour_labels(y, Neighbours(rows[:, : self.k], distances[:, : self.k]), class_count)
        counts[np.arange(len(y)), y] += 1
        scores = compute_error_scores(y, counts / np.linalg.norm(counts, axis=1, keepdims=True))
        plurality_labels = (counts + rng.random(counts.shape) / 2).argmax(axis=1)
        if self.rule == "vote":
            return Verdict(plurality_labels != y, scores, plurality_labels)
        triples = y[_find_independent_triples(rows, np.isfinite(distances), get_groups(table))]
        joint = estimate_consensus_joint(triples, class_count) if len(triples) else np.eye(class_count)
        error_counts = round_half_even(_compute_error_rates(joint) * np.bincount(y))
        return JointVerdict(
            select_highest_by_label(scores, y, error_counts, rng), scores, plurality_labels, joint
        )


def estimate_consensus_joint(triples: IntArray, class_count: int) -> FloatArray:
    """Estimate the joint distribution of true class (rows) and label (columns) by EM.

    Each row of `triples` holds the labels of a row and its two nearest neighbours, which are assumed to have
    the same true class. EM starts from nearly clean labels.
    """
    codes, counts = np.unique(np.ravel_multi_index(tuple(triples.T), (class_count,) * 3), return_counts=True)
    labels = np.array(np.unravel_index(codes, (class_count,) * 3))
    frequencies = np.tile(counts / (3 * len(triples)), 3)
    label_frequencies = csr_array(
        (frequencies, (labels.ravel(), np.tile(np.arange(len(codes)), 3))), (class_count, len(codes))
    )
    joint = (0.9 * np.eye(class_count) + 0.1 / class_count) * label_frequencies.sum(axis=1)[:, None]
    for _ in range(MAX_ITERATIONS):
        priors = joint.sum(axis=1)
        label_probabilities = np.ascontiguousarray(joint.T) / np.where(priors > 0, priors, 1)
        posteriors = (
            priors
            * label_probabilities[labels[0]]
            * label_probabilities[labels[1]]
            * label_probabilities[labels[2]]
        )
        previous_joint, joint = (
            joint,
            (label_frequencies @ (posteriors / posteriors.sum(axis=1, keepdims=True))).T,
        )
        if np.abs(joint - previous_joint).max() < CONVERGENCE_TOLERANCE:
            break
    return joint


def _find_independent_triples(
    neighbour_rows: IntArray, is_neighbour: BoolArray, groups: IntArray
) -> IntArray:
    """Return each row with its two nearest neighbours from distinct groups.

    Label errors within a group are correlated.
    """
    is_third_group = is_neighbour & (groups[neighbour_rows] != groups[neighbour_rows[:, :1]])
    rows = np.flatnonzero(is_third_group.any(axis=1))
    return np.column_stack(
        [rows, neighbour_rows[rows, 0], neighbour_rows[rows, is_third_group[rows].argmax(axis=1)]]
    )


def _compute_error_rates(joint: FloatArray) -> FloatArray:
    """Return the fraction of wrong labels among the rows of each label."""
    label_fractions = joint.sum(axis=0)
    return (label_fractions - joint.diagonal()) / np.where(label_fractions > 0, label_fractions, 1)
