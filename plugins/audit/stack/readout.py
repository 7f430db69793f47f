"""A non-linear model on the ridge members' predictions.

Least squares masks a class that lies between two others: its prediction is nearly constant, and only the
predictions of the other classes locate it. A small kernel model therefore uses all predictions jointly.
"""

from collections.abc import Callable

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins.audit.stack.bases import build_gaussian_basis
from noisesweep.plugins.audit.stack.ridge import RidgeModel

LANDMARK_COUNT, RELATIVE_GAMMA = 80, 1.0
# Each fold costs a pass over rows times classes, and a large table needs fewer folds.
MIN_FOLD_COUNT, MAX_FOLD_COUNT, MAX_FOLDS_TIMES_VALUES = 3, 10, 150_000


class Readout:
    """Cross-validated kernel ridge regression. `groups` has at least two values, numbered from 0."""

    def __init__(
        self, weights: FloatArray, groups: IntArray, class_count: int, rng: np.random.Generator
    ) -> None:
        fold_count = np.clip(
            MAX_FOLDS_TIMES_VALUES // (len(groups) * class_count), MIN_FOLD_COUNT, MAX_FOLD_COUNT
        )
        fold_indices = rng.permutation(groups.max() + 1)[groups] % fold_count
        self._fold_masks = fold_indices == np.unique(fold_indices)[:, None]
        self._weights, self._landmark_indices = weights, rng.permutation(len(groups))[:LANDMARK_COUNT]

    def fit(
        self, predictions: FloatArray, targets: FloatArray, rows: BoolArray | slice = slice(None)
    ) -> RidgeModel:
        """Regress the (rows, classes) `targets` on the held-out `predictions`, in the selected `rows`."""
        basis, weights = (
            build_gaussian_basis(predictions, predictions[self._landmark_indices], RELATIVE_GAMMA),
            self._weights[rows],
        )
        features, mean_targets = basis.transform(predictions[rows]), weights @ targets[rows] / weights.sum()
        assert basis.penalty is not None
        weighted_features = features.T * weights
        coefficients = np.linalg.solve(
            weighted_features @ features + basis.penalty, weighted_features @ (targets[rows] - mean_targets)
        )
        return RidgeModel(basis, coefficients, mean_targets)

    def predict_held_out(
        self, targets: FloatArray, predict_ridges: Callable[[FloatArray], FloatArray]
    ) -> FloatArray:
        """Return (rows, classes) out-of-fold predictions of `targets`.

        predict_ridges: returns the ridge members' held-out predictions of any target columns. A row's label
        leaks into the other rows' predictions, so they are recomputed for each fold with its labels masked.
        """
        masked_targets = [
            np.where(
                fold_mask[:, None], np.average(targets, axis=0, weights=self._weights * ~fold_mask), targets
            )
            for fold_mask in self._fold_masks
        ]
        held_out_predictions = np.empty_like(targets)
        for fold_mask, predictions in zip(
            self._fold_masks,
            np.hsplit(predict_ridges(np.hstack(masked_targets)), len(masked_targets)),
            strict=True,
        ):
            held_out_predictions[fold_mask] = self.fit(predictions, targets, ~fold_mask).predict(
                predictions[fold_mask]
            )
        return held_out_predictions
