"""The error of an estimated transition matrix."""

import numpy as np

from noisesweep import FoldMetric, Predictions


class TransitionError(FoldMetric):
    """Mean total variation between the estimated and the actual transition matrix's rows. Lower is better.

    The actual matrix is that of the fold's training labels. Classes with no training rows are ignored.
    """

    needs = ("transition_matrix", "training_labels")
    higher_is_better = False

    def score(self, fold: Predictions) -> float:
        counts = np.zeros((len(fold.classes),) * 2)
        if (estimate := fold["transition_matrix"]).shape != counts.shape:
            raise ValueError(f"expected a transition_matrix of shape {counts.shape}; got {estimate.shape}.")
        np.add.at(counts, (fold["training_truth"], fold["training_labels"]), 1)
        is_present = counts.any(axis=1)
        actual = counts[is_present] / counts[is_present].sum(axis=1, keepdims=True)
        return float(np.abs(estimate[is_present] - actual).sum(axis=1).mean() / 2)
