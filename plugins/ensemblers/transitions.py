"""Transition matrices, whose entry [a, b] is the probability that a row of class a is labelled b."""

from collections.abc import Sequence

import numpy as np

from noisesweep import FloatArray, NoisesweepError, Sample, Share, Table

Transitions = list[list[Share]] | None


def resolve_transition_matrix(
    transitions: Sequence[Sequence[float]] | None,
    anchors: float,
    table: Table,
    sample: Sample,
    probabilities: FloatArray,
) -> FloatArray:
    """Validate and return `transitions`, or estimate the matrix from anchor rows if it is None."""
    if transitions is None:
        return _estimate_from_anchors(table, sample.row_weights, probabilities, anchors)
    class_count = len(table.classes)
    if len(transitions) != class_count or any(
        len(row) != class_count or abs(sum(row) - 1) > 1e-6 for row in transitions
    ):
        class_names = ", ".join(map(str, table.classes))
        raise NoisesweepError(
            f"Expected transitions to have a row and a column for each class ({class_names}), "
            f"and rows that sum to 1; got {transitions}."
        )
    return np.array(transitions, float)


def _estimate_from_anchors(
    table: Table, row_weights: FloatArray, probabilities: FloatArray, anchor_fraction: float
) -> FloatArray:
    """Estimate each class's row from the labels of the rows that most probably belong to the class."""
    class_weights = np.bincount(table.y, row_weights, len(table.classes))
    transitions = np.eye(len(class_weights))
    for label in np.flatnonzero(class_weights):
        order = np.argsort(-probabilities[:, label])
        last_anchor = order[
            row_weights[order].cumsum().searchsorted(anchor_fraction * class_weights[label] * (1 - 1e-9))
        ]
        label_counts = np.bincount(
            table.y,
            row_weights * (probabilities[:, label] >= probabilities[last_anchor, label]),
            len(class_weights),
        )
        # A class that is not the plurality among its own anchor rows is left uncorrected.
        if label_counts[label] > np.delete(label_counts, label).max(initial=0):
            transitions[label] = label_counts / label_counts.sum()
    return transitions


def compute_clean_probabilities(probabilities: FloatArray, transitions: FloatArray) -> FloatArray:
    """Convert label probabilities to true-class probabilities, clipping negative values to 0."""
    return (probabilities @ np.linalg.pinv(transitions)).clip(min=0)
