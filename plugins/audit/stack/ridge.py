"""Ridge regression on one-hot labels, with exact leave-one-group-out predictions."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from noisesweep import FloatArray, IntArray
from noisesweep.plugins.audit.stack.bases import Basis

# Candidate penalties, as multiples of the mean squared norm of a row's features.
PENALTIES = 10 ** np.arange(-2.5, 3.1, 0.5)
MIN_RELATIVE_EIGENVALUE = 1e-4
PENALTY_SEARCH_CLASS_COUNT = 8  # The penalty is selected on this many target columns.
VALUES_PER_BLOCK = 2**17


class RidgeSolver:
    """An eigendecomposition of the features, which is reused for any targets and penalty.

    weights: (rows,).
    groups: (rows,), with at least two values, numbered from 0.
    """

    def __init__(self, basis: Basis, points: FloatArray, weights: FloatArray, groups: IntArray) -> None:
        features, self._sqrt_weights, self._groups = (
            basis.transform(points),
            np.sqrt(weights)[:, None],
            groups,
        )
        self._basis, self._feature_means = basis, weights @ features / weights.sum()
        features -= self._feature_means
        features *= self._sqrt_weights
        eigenvalues, eigenvectors = eigh(
            features.T @ features, basis.penalty, check_finite=False, overwrite_a=True
        )
        mean_squared_norm = max(eigenvalues.sum() / weights.sum(), 1e-9)
        component_mask = eigenvalues > MIN_RELATIVE_EIGENVALUE * mean_squared_norm
        self._projection = eigenvectors[:, component_mask] / np.sqrt(eigenvalues[component_mask])
        # Orthonormal columns. The first one represents the intercept.
        self._components = features @ np.pad(self._projection, ((0, 0), (1, 0)))
        self._components[:, :1] = self._sqrt_weights / np.sqrt(weights.sum())
        # (penalties, components): the factor by which each penalty shrinks each component.
        self._shrinkage_factors = 1 / (
            1 + PENALTIES[:, None] * np.r_[0, mean_squared_norm / eigenvalues[component_mask]]
        )

    def fit(self, targets: FloatArray) -> tuple[RidgeModel, FloatArray]:
        """Return the model with the lowest held-out error on `targets`, and its held-out predictions."""
        weighted_targets = targets * self._sqrt_weights
        projections = self._components.T @ weighted_targets
        residuals = self._compute_held_out_residuals(
            weighted_targets[:, :PENALTY_SEARCH_CLASS_COUNT],
            projections[:, :PENALTY_SEARCH_CLASS_COUNT],
            self._shrinkage_factors,
        )
        best_index = np.einsum("prc,prc->p", residuals, residuals).argmin()
        self._best_factors = self._shrinkage_factors[best_index]
        coefficients = self._projection @ (projections * self._best_factors[:, None])[1:]
        intercept = projections[0] / np.linalg.norm(self._sqrt_weights) - self._feature_means @ coefficients
        model = RidgeModel(self._basis, coefficients, intercept)
        if targets.shape[1] > PENALTY_SEARCH_CLASS_COUNT:
            return model, self.predict_held_out(targets)
        return model, targets - residuals[best_index] / self._sqrt_weights

    def predict_held_out(self, targets: FloatArray) -> FloatArray:
        """Return held-out predictions of (rows, columns) `targets`, with the penalty that `fit` selected."""
        weighted_targets = targets * self._sqrt_weights
        return (
            targets
            - self._compute_held_out_residuals(
                weighted_targets, self._components.T @ weighted_targets, self._best_factors[None]
            )[0]
            / self._sqrt_weights
        )

    def _compute_held_out_residuals(
        self, weighted_targets: FloatArray, projections: FloatArray, shrinkage_factors: FloatArray
    ) -> FloatArray:
        """Return the (penalties, rows, classes) residuals when each row's group is left out."""
        fitted_values = self._components @ (shrinkage_factors.T[:, :, None] * projections[:, None]).reshape(
            len(projections), -1
        )
        residuals = weighted_targets - fitted_values.reshape(
            len(weighted_targets), len(shrinkage_factors), -1
        ).transpose(1, 0, 2)
        for row_indices in _iterate_group_batches(self._groups, self._components.shape[1]):
            residuals[:, row_indices] = _correct_residuals(
                self._components[row_indices], shrinkage_factors, residuals[:, row_indices]
            )
        return residuals


class RidgeModel:
    def __init__(self, basis: Basis, coefficients: FloatArray, intercept: FloatArray) -> None:
        self._transform, self._coefficients, self._intercept = basis.transform, coefficients, intercept

    def predict(self, points: FloatArray) -> FloatArray:
        """Return (rows, classes) predictions for `points`. Each row sums to 1, but values may be negative."""
        return self._transform(points) @ self._coefficients + self._intercept


def _iterate_group_batches(groups: IntArray, component_count: int) -> Iterator[IntArray]:
    """Yield (groups, group size) arrays of row indices, each for a batch of groups of equal size."""
    group_sizes = np.bincount(groups)[groups]
    order = np.lexsort((groups, group_sizes))
    for row_indices in np.split(order, np.flatnonzero(np.diff(group_sizes[order])) + 1):
        group_rows = row_indices.reshape(-1, group_sizes[row_indices[0]])
        batch_size = max(VALUES_PER_BLOCK // (group_rows.shape[1] * component_count), 1)
        yield from (group_rows[start : start + batch_size] for start in range(0, len(group_rows), batch_size))


def _correct_residuals(
    components: FloatArray, shrinkage_factors: FloatArray, residuals: FloatArray
) -> FloatArray:
    """Multiply each group's residuals by (I - H)⁻¹, where H is its block of the hat matrix.

    components: (groups, group size, components).
    residuals: (penalties, groups, group size, classes).
    """
    _, group_size, component_count = components.shape
    if group_size == 1:
        return residuals / (1 - shrinkage_factors @ np.square(components[:, 0]).T)[..., None, None]
    transposed_components = components.transpose(0, 2, 1)
    if group_size <= component_count:
        hat_blocks = np.stack([components * factors @ transposed_components for factors in shrinkage_factors])
        return np.linalg.solve(np.eye(group_size) - hat_blocks, residuals)
    gram_matrices = transposed_components @ components  # The Woodbury identity gives a smaller system.
    pairs = zip(shrinkage_factors, residuals, strict=True)
    return residuals + [
        components
        @ np.linalg.solve(np.diag(1 / factors) - gram_matrices, transposed_components @ penalty_residuals)
        for factors, penalty_residuals in pairs
    ]
