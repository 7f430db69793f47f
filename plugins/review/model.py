"""A model of each row's true class, which corrects the audit's posterior with the verified rows.

It is a low-rank Gaussian process with a softmax likelihood, fitted at its mode. A class's logit is the sum
of the audit's log odds, a function of the row's attributes and text, and an effect of the given label. That
label's logit also has a linear term in the audit's scores, which learns how far to trust them. So a verdict
informs similar rows under every label, and errors that the attributes predict become detectable.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, logit, ndtri
from scipy.stats import rankdata

from noisesweep import FloatArray, IntArray, Table
from noisesweep.plugins._shared.kernel_ridge import RowKernel, split_into_blocks

type Float32Array = NDArray[np.float32]

# The prior standard deviations of the terms. They were chosen on the development half of the benchmark.
KERNEL_SCALE, INTERCEPT_SCALE, RANK_SCALE, LOG_ODDS_SCALE = 1.7, 1.5, 0.5, 0.3
# The audit is overconfident about systematic errors, so its log odds are compressed beyond this value, and
# its probabilities of the other classes are raised to this power.
LOG_ODDS_SOFT_LIMIT, OTHER_CLASS_EXPONENT = 2.0, 0.5
# Large tables get a lower rank, to bound the size of the features and the time of an update.
LANDMARK_COUNT, MIN_RANK, MAX_RANK, MAX_FEATURE_SIZE = 800, 64, 256, 12_800_000
# A fit starts from the previous weights, so it needs more iterations only if many rows are new.
MIN_ITERATION_COUNT, MAX_ITERATION_COUNT = 15, 100


class TrueClassModel:
    """The model for the rows of `table`.

    probabilities, posterior: (rows, classes), as in a `LabelAssessment` that has no verified labels.
    compression: (rows,), the part of the audit's log odds of an error that the model omits.
    """

    def __init__(self, table: Table, probabilities: FloatArray, posterior: FloatArray) -> None:
        self._y, class_count = table.y, len(table.classes)
        label_indices = np.arange(len(table)), table.y
        odds = posterior + 1e-9 * probabilities.astype(np.float64) + 1e-15
        odds[label_indices] = 0
        audit_log_odds = logit(odds.sum(axis=1).clip(1e-9, 1 - 1e-6))
        log_odds = LOG_ODDS_SOFT_LIMIT * np.arcsinh(audit_log_odds / LOG_ODDS_SOFT_LIMIT)
        self.compression = audit_log_odds - log_odds
        odds **= OTHER_CLASS_EXPONENT
        odds /= odds.sum(axis=1, keepdims=True).clip(1e-300)
        odds[label_indices] = np.exp(-log_odds)
        self._offsets = np.log(odds).astype(np.float32)
        self._score_features = np.column_stack(
            [
                np.full(len(table), INTERCEPT_SCALE),
                LOG_ODDS_SCALE * (log_odds - log_odds.mean()),
                RANK_SCALE * _compute_normal_scores(log_odds),
                RANK_SCALE * _compute_normal_scores(probabilities[label_indices]),
            ]
        ).astype(np.float32)
        self._kernel_features = table.cached_on_attributes(_compute_kernel_features)
        weight_count = (self._kernel_features.shape[1] + class_count) * class_count
        self._weights = np.zeros(weight_count + self._score_features.shape[1])
        self._training_row_count = 0

    def fit(self, row_indices: IntArray, true_classes: IntArray) -> None:
        """Maximise the posterior of the weights, given all verified rows and their classes."""
        new_row_count = abs(len(row_indices) - self._training_row_count)
        self._training_row_count = len(row_indices)
        if not len(row_indices):
            self._weights = np.zeros_like(self._weights)
            return
        inputs = self._take_inputs(row_indices)
        _, kernel_features, score_features, y = inputs
        sample_indices = np.arange(len(y))
        label_indicators = np.eye(self._offsets.shape[1], dtype=np.float32)[y]

        def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
            log_probabilities = log_softmax(self._compute_logits(weights, *inputs), axis=1)
            residuals = np.exp(log_probabilities)
            residuals[sample_indices, true_classes] -= 1
            gradients = (
                (kernel_features.T @ residuals).ravel(),
                (label_indicators.T @ residuals).ravel(),
                residuals[sample_indices, y] @ score_features,
            )
            loss = -log_probabilities[sample_indices, true_classes].sum(dtype=np.float64)
            return loss + weights @ weights / 2, np.concatenate(gradients) + weights

        options = {"maxiter": min(MIN_ITERATION_COUNT + new_row_count, MAX_ITERATION_COUNT), "maxcor": 5}
        self._weights = minimize(
            compute_loss_and_gradient, self._weights, jac=True, method="L-BFGS-B", options=options
        ).x

    def predict_logits(self, rows: IntArray | slice) -> Float32Array:
        """Return the (rows, classes) logits of the true class."""
        return self._compute_logits(self._weights, *self._take_inputs(rows))

    def predict_error_log_odds(self) -> FloatArray:
        """Return the log odds that each row's label is wrong."""
        log_odds = np.empty(len(self._y))
        for block in split_into_blocks(len(self._y)):
            rows = slice(block[0], block[-1] + 1)
            logits, label_indices = self.predict_logits(rows), (block - block[0], self._y[rows])
            logits -= logits[label_indices][:, None]
            odds = np.exp(logits.clip(-60, 60, out=logits), out=logits)
            odds[label_indices] = np.finfo(np.float32).tiny
            log_odds[rows] = np.log(odds.sum(axis=1))
        return log_odds

    def _take_inputs(
        self, rows: IntArray | slice
    ) -> tuple[Float32Array, Float32Array, Float32Array, IntArray]:
        return self._offsets[rows], self._kernel_features[rows], self._score_features[rows], self._y[rows]

    def _compute_logits(
        self,
        weights: FloatArray,
        offsets: Float32Array,
        kernel_features: Float32Array,
        score_features: Float32Array,
        y: IntArray,
    ) -> Float32Array:
        class_weights, score_weights = np.split(weights.astype(np.float32), [-score_features.shape[1]])
        kernel_weights, label_weights = np.split(
            class_weights.reshape(-1, offsets.shape[1]), [kernel_features.shape[1]]
        )
        logits = kernel_features @ kernel_weights
        logits += offsets
        logits += label_weights[y]
        logits[np.arange(len(y)), y] += score_features @ score_weights
        return logits


def _compute_normal_scores(values: FloatArray) -> FloatArray:
    return ndtri((rankdata(values) - 0.5) / len(values))


def _compute_kernel_features(table: Table) -> Float32Array:
    """Return (rows, rank) Nystroem features of the sum of a linear and a Gaussian kernel."""
    kernel = RowKernel(table)
    landmarks = np.sort(np.random.default_rng(0).permutation(len(table))[:LANDMARK_COUNT])
    eigenvalues, eigenvectors = np.linalg.eigh(np.add(*kernel.compute_kernels(landmarks, landmarks)))
    rank = min(
        np.clip(MAX_FEATURE_SIZE // len(table), MIN_RANK, MAX_RANK),
        np.count_nonzero(eigenvalues > 1e-5 * eigenvalues[-1]),
    )
    projection = (KERNEL_SCALE * eigenvectors[:, -rank:] / np.sqrt(eigenvalues[-rank:])).astype(np.float32)
    features = np.empty((len(table), rank), np.float32)
    for rows in split_into_blocks(len(table)):
        features[rows] = np.add(*kernel.compute_kernels(rows, landmarks), dtype=np.float32) @ projection
    return features
