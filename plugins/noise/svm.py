"""Margins of the rows under one-versus-one support vector machines."""

from typing import Any, Literal, NamedTuple

import numpy as np
lazy from sklearn.svm import SVC

from noisesweep import BoolArray, FloatArray, Table
from noisesweep.plugins._shared.scaling import standardise_columns

KERNEL_BLOCK_SIZE = 2**16  # Kernel values per block, sized to fit the CPU cache.
# Finer than the solver's tolerance and coarser than BLAS rounding, so that equal rows stay tied.
DECIMALS = 9


class Margins(NamedTuple):
    """The margin of each row.

    values: the minimum absolute decision value of the machines that involve the row's class.
    is_correct: whether the row's class wins the one-versus-one vote.
    """

    values: FloatArray
    is_correct: BoolArray


def compute_rbf_margins(table: Table) -> FloatArray:
    """Return each row's minimum absolute decision value among the machines that involve its class."""
    if np.count_nonzero(table.class_sizes) < 2:
        return np.zeros(len(table))
    svm, X_scaled, y = _fit_svm(table, "rbf")
    margins = np.empty(len(table))
    for label in svm.classes_:
        vectors, weights, intercepts = _extract_machines(svm, label)
        decisions = _compute_rbf_sums(X_scaled[y == label], vectors, weights, svm.gamma) + intercepts
        margins[y == label] = np.abs(decisions).min(axis=1)
    return margins.round(DECIMALS)


def compute_linear_margins(table: Table) -> Margins:
    if np.count_nonzero(table.class_sizes) < 2:
        return Margins(np.zeros(len(table)), np.ones(len(table), dtype=bool))
    svm, X_scaled, y = _fit_svm(table, "linear")
    margins = np.empty(len(table))
    votes = np.empty((len(table), len(svm.classes_)), dtype=np.int32)
    for label in svm.classes_:
        vectors, weights, intercepts = _extract_machines(svm, label)
        decisions = (X_scaled @ (vectors.T @ weights) + intercepts).round(DECIMALS)
        margins[y == label] = np.abs(decisions[y == label]).min(axis=1)
        votes[:, label] = (decisions > 0).sum(axis=1)
    return Margins(margins, votes.argmax(axis=1) == y)


def _fit_svm(table: Table, kernel: Literal["linear", "rbf"]) -> tuple[Any, FloatArray, Any]:
    X_scaled = standardise_columns(table.X)
    y = np.unique(table.y, return_inverse=True)[1]
    return SVC(kernel=kernel, C=1, gamma=1 / X_scaled.shape[1], tol=1e-3).fit(X_scaled, y), X_scaled, y


def _extract_machines(svm: Any, label: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the support vectors, (vectors, classes - 1) weights and intercepts of `label`'s machines.

    The decision values are positive for `label`. This is faster than `decision_function`, which evaluates
    every machine on every row.
    """
    class_count = len(svm.classes_)
    vector_classes = np.repeat(np.arange(class_count), svm.n_support_)
    other_classes = np.delete(np.arange(class_count), label)
    weights = np.zeros((len(vector_classes), class_count - 1))
    weights[vector_classes == label] = np.abs(svm.dual_coef_[:, vector_classes == label].T)
    for machine, other_class in enumerate(other_classes):
        weights[vector_classes == other_class, machine] = -np.abs(
            svm.dual_coef_[label - (label > other_class), vector_classes == other_class]
        )
    intercepts = np.zeros((class_count, class_count))
    # Each machine is positive for its lower class, but scikit-learn negates the sign for two classes.
    intercepts[np.triu_indices(class_count, 1)] = svm.intercept_ if class_count > 2 else -svm.intercept_
    is_used = weights.any(axis=1)
    return svm.support_vectors_[is_used], weights[is_used], (intercepts - intercepts.T)[label, other_classes]


def _compute_rbf_sums(
    points: FloatArray, vectors: FloatArray, weights: FloatArray, gamma: float
) -> FloatArray:
    # -gamma |p - v|^2 as one product: (p, |p|^2, 1) . gamma (2v, -1, -|v|^2).
    left_factor = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right_factor = gamma * np.vstack([2 * vectors.T, -np.ones(len(vectors)), -(vectors**2).sum(axis=1)])
    block_size = max(16, KERNEL_BLOCK_SIZE // len(vectors))
    return np.vstack(
        [
            np.exp(left_factor[start : start + block_size] @ right_factor) @ weights
            for start in range(0, len(left_factor), block_size)
        ]
    )
