"""Majority voting."""

import numpy as np

from noisesweep import Aggregator, Annotations, FloatArray, Table


class MajorityVote(Aggregator):
    """The most frequent answer of each row, with the fraction of the answers as its confidence."""

    reads_text = True  # It ignores the attributes, so the text need not be embedded.

    def aggregate(self, table: Table, annotations: Annotations, rng: np.random.Generator) -> FloatArray:
        return annotations.vote_counts.astype(np.float64)
