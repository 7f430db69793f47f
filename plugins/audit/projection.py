"""The two-dimensional projection of the rows for the page's scatter plot."""

import numpy as np
from scipy.linalg import eigh

from noisesweep import FloatArray, IntArray

COMPONENT_COUNT = 30


def project_to_plane(points: FloatArray, classes: IntArray) -> FloatArray:
    """Return (rows, 2) Fisher discriminants in [0, 1]. For two `classes`, y follows the variance."""
    from sklearn.utils.extmath import randomized_svd

    left_vectors, singular_values, _ = randomized_svd(
        points - points.mean(axis=0), COMPONENT_COUNT, random_state=0
    )
    reduced_points = np.pad(left_vectors * singular_values / (singular_values[0] or 1), ((0, 0), (0, 1)))
    classes = np.unique(classes, return_inverse=True)[1]
    means = np.array([reduced_points[classes == label].mean(axis=0) for label in range(classes.max() + 1)])[
        classes
    ]
    within_scatter = (reduced_points - means).T @ (reduced_points - means) + 0.01 * np.eye(
        reduced_points.shape[1]
    )
    coordinates = (
        reduced_points
        @ eigh(means.T @ means + 1e-4 * reduced_points.T @ reduced_points, within_scatter)[1][:, :-3:-1]
    )
    low, high = np.quantile(coordinates, [0.002, 0.998], axis=0)
    return ((coordinates - low) / np.where(high > low, high - low, 1)).clip(0, 1)
