"""Feature maps on which the ridge members are fitted."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray

LANDMARK_COUNT = 500
# The gamma of each Gaussian kernel, multiplied by the mean squared distance between rows.
RELATIVE_GAMMAS = (0.5, 2.0)
MAX_RAMPS_PER_COLUMN = 8
JITTER = 1e-6
# A smaller mean squared distance is rounding error.
MIN_SQUARED_DISTANCE = 1e-8


class Basis(NamedTuple):
    """A feature map and the penalty on its coefficients.

    transform: maps (rows, dimensions) points to (rows, features).
    penalty: the (features, features) matrix of the quadratic penalty, or None for the identity.
    """

    transform: Callable[[FloatArray], FloatArray]
    penalty: FloatArray | None = None


def build_bases(points: FloatArray, rng: np.random.Generator) -> list[Basis]:
    """Return a linear basis, an additive one, and a Nyström basis for each of RELATIVE_GAMMAS."""
    landmarks = np.unique(points[rng.permutation(len(points))[:LANDMARK_COUNT]], axis=0)
    is_wide = points.shape[1] > 2 * LANDMARK_COUNT
    bases = [_build_nystroem_basis(_compute_linear_kernel, landmarks) if is_wide else Basis(np.array)]
    if (ramp_count := min(LANDMARK_COUNT // points.shape[1], MAX_RAMPS_PER_COLUMN)) > 1:
        knots = np.quantile(points, np.linspace(0, 1, ramp_count + 1), axis=0, method="nearest")
        columns, knot_indices = np.nonzero(np.diff(knots, axis=0).T)
        if len(columns):
            starts, ends = knots[knot_indices, columns], knots[knot_indices + 1, columns]
            bases.append(Basis(partial(_compute_ramps, columns, starts, ends)))
    return bases + [build_gaussian_basis(points, landmarks, gamma) for gamma in RELATIVE_GAMMAS]


def build_gaussian_basis(points: FloatArray, landmarks: FloatArray, relative_gamma: float) -> Basis:
    """Return a Gaussian Nyström basis, whose gamma is `relative_gamma` over the mean squared distance."""
    squared_distance = 2 * float(points.var(axis=0).sum())
    gamma = relative_gamma / (squared_distance if squared_distance > MIN_SQUARED_DISTANCE else 1)
    return _build_nystroem_basis(partial(_compute_gaussian_kernel, gamma), landmarks)


def _build_nystroem_basis(
    kernel: Callable[[FloatArray, FloatArray], FloatArray], landmarks: FloatArray
) -> Basis:
    penalty = kernel(landmarks, landmarks)
    return Basis(partial(kernel, landmarks), penalty + JITTER * (penalty.max() or 1) * np.eye(len(penalty)))


def _compute_linear_kernel(landmarks: FloatArray, points: FloatArray) -> FloatArray:
    return points @ landmarks.T


def _compute_gaussian_kernel(gamma: float, landmarks: FloatArray, points: FloatArray) -> FloatArray:
    exponents = points @ (2 * gamma * landmarks.T)
    exponents -= gamma * np.square(points).sum(axis=1, keepdims=True)
    exponents -= gamma * np.square(landmarks).sum(axis=1)
    return np.exp(exponents, out=exponents)


def _compute_ramps(columns: IntArray, starts: FloatArray, ends: FloatArray, points: FloatArray) -> FloatArray:
    """Return features that rise linearly from 0 at `starts` to 1 at `ends`, each in one of `columns`."""
    return ((points[:, columns] - starts) / (ends - starts)).clip(0, 1)
