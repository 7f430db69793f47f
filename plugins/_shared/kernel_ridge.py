"""Kernels between a table's rows, and leave-one-out kernel ridge regression on them."""

from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.optimize import minimize
lazy from scipy.special import log_softmax

from noisesweep import FloatArray, IntArray, Table
from noisesweep.components.text import TextEncoder
from noisesweep.plugins._shared.scaling import encode_numeric

RIDGE_PENALTIES = (0.03, 0.3, 3.0)
# The Nystroem basis has a column per landmark row. Large tables get fewer, to bound the basis's size.
MIN_LANDMARK_COUNT, MAX_LANDMARK_COUNT, MAX_BASIS_SIZE = 100, 1200, 40_000_000
ROWS_PER_BLOCK = 4096
MAX_CALIBRATION_ROWS = 20_000
# The Gaussian prior of `calibrate_scores`: the scale's mean, and the precision of the scale and the biases.
PRIOR_SCALE, PRIOR_PRECISION = 5.0, 0.3


class RowKernel:
    """Linear and Gaussian kernels on the attributes and the text, which have equal total variance.

    Numbers are replaced by standardised ranks, so that skewed attributes do not dominate the distances.
    """

    def __init__(self, table: Table) -> None:
        self._parts: list[tuple[Any, FloatArray, float]] = []
        self._squared_norms = np.zeros(len(table))
        matrices = [_encode_attributes(table)] if table.attributes else []
        if table.text:
            matrices.append(TextEncoder.from_table(table).compute_terms(table).astype(np.float64))
        for matrix in matrices:
            # The centring is implicit, so that a sparse matrix stays sparse.
            mean = matrix.mean(axis=0)
            offsets = matrix @ mean - mean @ mean / 2
            squared_norms = (matrix * matrix).sum(axis=1) - 2 * offsets
            if (variance := squared_norms.mean()) > 1e-12:
                self._parts.append((matrix, offsets, weight := 1 / (variance * len(matrices))))
                self._squared_norms += weight * squared_norms

    @property
    def is_constant(self) -> bool:
        """Whether all rows are identical."""
        return not self._parts

    def compute_kernels(self, rows: IntArray, columns: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the linear and the Gaussian kernel between two sets of row indices."""
        linear = np.zeros((len(rows), len(columns)))
        for matrix, offsets, weight in self._parts:
            products = matrix[rows] @ matrix[columns].T
            products = products if isinstance(products, np.ndarray) else products.toarray()
            linear += weight * (products - offsets[rows, None] - offsets[columns])
        return linear, np.exp(linear - (self._squared_norms[rows, None] + self._squared_norms[columns]) / 2)


class KernelRidge:
    """Gaussian-kernel ridge regression whose decomposition serves any targets and penalty.

    It is exact up to MAX_LANDMARK_COUNT rows, and a Nystroem approximation of linear cost beyond that.
    """

    def __init__(self, table: Table) -> None:
        self.kernel, row_count = RowKernel(table), len(table)
        landmark_count = min(max(MAX_BASIS_SIZE // row_count, MIN_LANDMARK_COUNT), MAX_LANDMARK_COUNT)
        landmarks = np.sort(np.random.default_rng(0).permutation(row_count)[:landmark_count])
        eigenvalues, basis = _decompose(1 + self.kernel.compute_kernels(landmarks, landmarks)[1])
        if len(landmarks) < row_count:
            projection, blocks = basis / np.sqrt(eigenvalues), split_into_blocks(row_count)
            basis = np.empty((row_count, len(eigenvalues)))
            for rows in blocks:
                basis[rows] = (1 + self.kernel.compute_kernels(rows, landmarks)[1]) @ projection
            eigenvalues, rotation = np.linalg.eigh(basis.T @ basis)
            for rows in blocks:
                basis[rows] = basis[rows] @ (rotation / np.sqrt(eigenvalues))
        self._eigenvalues, self._basis = eigenvalues, basis
        self._leverages: dict[float, FloatArray] = {}

    def predict_left_out(
        self, targets: FloatArray, penalties: tuple[float, ...] = RIDGE_PENALTIES
    ) -> FloatArray:
        """Predict each row's `targets` from the other rows, with the penalty of least squared error."""
        coefficients, candidates = self._basis.T @ targets, []
        for penalty in penalties:
            shrinkage = self._eigenvalues / (self._eigenvalues + penalty)
            if penalty not in self._leverages:
                self._leverages[penalty] = np.einsum("ij,ij,j->i", self._basis, self._basis, shrinkage)
            leverages = self._leverages[penalty][:, None]
            in_sample_predictions = self._basis @ (shrinkage[:, None] * coefficients)
            candidates.append((in_sample_predictions - leverages * targets) / (1 - leverages))
        return min(candidates, key=lambda predictions: np.square(predictions - targets).sum())


def calibrate_scores(scores: FloatArray, rows: IntArray, targets: FloatArray) -> FloatArray:
    """Convert (rows, classes) `scores` to log probabilities, with one scale and a bias for each class.

    The parameters maximise the penalised likelihood of `targets`, the class probabilities of `rows`.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:MAX_CALIBRATION_ROWS]
    sample_scores, targets = scores[rows[sample]], targets[sample]
    prior_mean = np.append(PRIOR_SCALE, np.zeros(scores.shape[1]))

    def compute_loss_and_gradient(parameters: FloatArray) -> tuple[float, FloatArray]:
        log_probabilities = log_softmax(parameters[0] * sample_scores + parameters[1:], axis=1)
        residuals, deviations = np.exp(log_probabilities) - targets, parameters - prior_mean
        loss = PRIOR_PRECISION / 2 * deviations @ deviations - np.vdot(targets, log_probabilities)
        gradient = np.append(np.vdot(residuals, sample_scores), residuals.sum(axis=0))
        return loss, gradient + PRIOR_PRECISION * deviations

    bounds = [(0, None)] + [(None, None)] * scores.shape[1]
    parameters = minimize(compute_loss_and_gradient, prior_mean, jac=True, bounds=bounds).x
    return log_softmax(parameters[0] * scores + parameters[1:], axis=1)


def split_into_blocks(row_count: int) -> list[IntArray]:
    """Return the row indices in consecutive blocks of at most ROWS_PER_BLOCK."""
    return np.array_split(np.arange(row_count), -(-row_count // ROWS_PER_BLOCK))


def _decompose(kernel: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues of `kernel` that exceed rounding error, and their eigenvectors."""
    eigenvalues, eigenvectors = np.linalg.eigh(kernel)
    is_significant = eigenvalues > 1e-9 * eigenvalues[-1]
    return eigenvalues[is_significant], eigenvectors[:, is_significant]


def _encode_attributes(table: Table) -> FloatArray:
    """Return two-valued columns as 0 and 1, and the others as standardised ranks.

    If all columns are two-valued, as word indicators are, the rows are scaled to unit length.
    """
    X = encode_numeric(table)
    points = (X.min(axis=0) < X).astype(np.float64)
    is_binary = ((points == 0) | (X.max(axis=0) == X)).all(axis=0)
    if is_binary.all():
        return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1)
    ranks = pd.DataFrame(X[:, ~is_binary]).rank().to_numpy()
    points[:, ~is_binary] = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    return points
