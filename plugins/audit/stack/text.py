"""The stack's members for text columns: sparse linear models on TF-IDF features."""

import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from noisesweep import FloatArray, IntArray, Table
from noisesweep.components.text import TextEncoder
from noisesweep.plugins._shared.jit import jit_without_nrt

type Float32Array = NDArray[np.float32]

FOLD_COUNT = 5
RIDGE_PENALTY, RIDGE_EPOCH_COUNT = 1.5, 2
NAIVE_BAYES_PSEUDO_COUNT = 0.1
# A word also occurs in its prefix and its bigrams, so naive Bayes overstates the evidence.
NAIVE_BAYES_TEMPERATURE = 2.0


class TextMembers:
    """Ridge regression and multinomial naive Bayes. Held-out predictions are cross-validated by group."""

    def fit(self, table: Table, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return the (members, rows, classes) out-of-fold predictions."""
        assert table.groups is not None
        self._encoder = TextEncoder.from_table(table)
        features = self._encoder.compute_terms(table)
        targets = np.eye(len(table.classes), dtype=np.float32)[table.y]
        fold_indices = rng.permutation(table.groups.max() + 1)[table.groups] % FOLD_COUNT
        order = rng.permutation(len(table))
        predictions = np.empty((2, *targets.shape))
        for fold in np.unique(fold_indices):
            is_held_out = fold_indices == fold
            model = _LinearModels.fit(features, targets, weights, order[~is_held_out[order]])
            predictions[:, is_held_out] = model.predict(features[is_held_out])
        self._training_data: tuple[sparse.csr_array, Float32Array, FloatArray, IntArray] | None
        self._training_data = features, targets, weights, order
        return predictions

    def refit_copy(
        self, table: Table, posterior: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> Self:
        """Return a copy that is fitted to the same rows, with the (rows, classes) `posterior` as targets."""
        assert self._training_data is not None
        members, (features, _, _, order) = copy.copy(self), self._training_data
        members._training_data = features, posterior.astype(np.float32), weights, order
        return members

    def prepare_prediction(self) -> None:
        """Fit the models to all rows, and free the training data."""
        assert self._training_data is not None
        self._models, self._training_data = _LinearModels.fit(*self._training_data), None

    def predict(self, table: Table) -> FloatArray:
        """Return the (members, rows, classes) predictions for the new rows of `table`."""
        return self._models.predict(self._encoder.compute_terms(table))


class _LinearModels(NamedTuple):
    """Ridge coefficients and naive Bayes counts, both (terms, classes), and the (classes,) priors."""

    coefficients: Float32Array
    term_counts: Float32Array
    priors: Float32Array

    @classmethod
    def fit(
        cls, features: sparse.csr_array, targets: Float32Array, weights: FloatArray, row_indices: IntArray
    ) -> Self:
        """Fit to the rows in `row_indices`, whose order should be random."""
        features, targets = features[row_indices], targets[row_indices]
        row_weights = weights[row_indices].astype(np.float32)
        priors = row_weights @ targets / row_weights.sum()
        coefficients = np.zeros((features.shape[1], len(priors)), np.float32)
        matrix = features.indptr.astype(np.int64), features.indices.astype(np.uint32), features.data
        residuals, step = targets - priors, np.empty_like(priors)
        for _ in range(RIDGE_EPOCH_COUNT):
            _run_ridge_epoch(*matrix, RIDGE_PENALTY / row_weights, residuals, coefficients, step)
        return cls(coefficients, features.T @ (targets * row_weights[:, None]), priors)

    def predict(self, features: sparse.csr_array) -> FloatArray:
        """Return the (2, rows, classes) predictions of ridge regression and of naive Bayes."""
        counts = self.term_counts + NAIVE_BAYES_PSEUDO_COUNT
        log_likelihoods = features @ np.log(counts / counts.sum(axis=0))
        logits = log_likelihoods / NAIVE_BAYES_TEMPERATURE + np.log(self.priors + 1e-9)
        return np.array([features @ self.coefficients + self.priors, softmax(logits, axis=1)], np.float64)


@jit_without_nrt
def _run_ridge_epoch(
    row_starts: IntArray,
    term_indices: IntArray,
    values: Float32Array,
    penalties: Float32Array,
    residuals: Float32Array,
    coefficients: Float32Array,
    step: Float32Array,
) -> None:
    """Run one pass of dual coordinate descent over the rows of a CSR matrix.

    residuals: (rows, classes), the targets less each row's penalty times its dual variables. It is updated,
    as are the (terms, classes) `coefficients`. `step` is a buffer of shape (classes,).
    """
    for row in range(len(penalties)):
        curvature = penalties[row]
        for label in range(len(step)):
            step[label] = residuals[row, label]
        for entry in range(row_starts[row], row_starts[row + 1]):
            value, term_coefficients = values[entry], coefficients[term_indices[entry]]
            curvature += value * value
            for label in range(len(step)):
                step[label] -= value * term_coefficients[label]
        for label in range(len(step)):
            step[label] /= curvature
            residuals[row, label] -= penalties[row] * step[label]
        for entry in range(row_starts[row], row_starts[row + 1]):
            value, term_coefficients = values[entry], coefficients[term_indices[entry]]
            for label in range(len(step)):
                term_coefficients[label] += value * step[label]
