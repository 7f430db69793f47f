"""Linear and quadratic discriminant analysis with Student's t densities."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from noisesweep import FloatArray, IntArray

MAX_COMPONENT_COUNT, PCA_SAMPLE_SIZE = 32, 500
FOLD_COUNT = 20
# Added to every variance, as a fraction of their mean, to keep the covariances well conditioned.
VARIANCE_REGULARIZATION = 0.001
# The heavy tails of Student's t prevent confident predictions for outliers.
DEGREES_OF_FREEDOM = 8.0
# The weight of a pseudo-row at the origin in each class, which defines the mean of an empty class.
PSEUDO_COUNT = 0.01


class PrincipalAxes:
    """The principal axes of a sample of `points`, computed without labels."""

    def __init__(self, points: FloatArray, rng: np.random.Generator) -> None:
        self._mean = points.mean(axis=0)
        sample = points[rng.permutation(len(points))[:PCA_SAMPLE_SIZE]] - self._mean
        _, singular_values, directions = np.linalg.svd(sample, full_matrices=False)
        scale = np.sqrt(np.square(singular_values[:MAX_COMPONENT_COUNT]).mean() / len(sample)) or 1.0
        self._directions = directions[:MAX_COMPONENT_COUNT].T / scale

    def compute_outer_products(self, points: FloatArray) -> FloatArray:
        """Return (rows, axes + 1, axes + 1) outer products of the coordinates, each prefixed with 1."""
        coordinates = np.column_stack([np.ones(len(points)), (points - self._mean) @ self._directions])
        return coordinates[:, :, None] * coordinates[:, None]


class ClassDensities(NamedTuple):
    """Class densities with a pooled covariance (index 0) and with class-specific ones (index 1).

    quadratic_forms: (2, classes, axes + 1, axes + 1), from outer products to squared Mahalanobis distances.
    log_normalizers: (2, classes), the log density at each class mean.
    """

    quadratic_forms: FloatArray
    log_normalizers: FloatArray

    @classmethod
    def from_moments(cls, moments: FloatArray) -> Self:
        """Estimate the densities from `moments`, the sum of the outer products in each class."""
        class_weights, dimension_count = moments[:, :1, :1] + PSEUDO_COUNT, moments.shape[1] - 1
        means = moments[:, 1:, :1] / class_weights
        scatters = moments[:, 1:, 1:] - class_weights * means * means.transpose(0, 2, 1)
        pooled_covariance = scatters.sum(axis=0) / class_weights.sum() + VARIANCE_REGULARIZATION * np.eye(
            dimension_count
        )
        # A class's covariance is shrunk to the pooled one until it has more rows than dimensions.
        class_covariances = (scatters + (dimension_count + 2) * pooled_covariance) / (
            class_weights + dimension_count + 2
        )
        centring_matrices = np.concatenate(
            [-means, np.broadcast_to(np.eye(dimension_count), class_covariances.shape)], axis=2
        )
        quadratic_forms = [
            centring_matrices.transpose(0, 2, 1) @ np.linalg.inv(covariance) @ centring_matrices
            for covariance in (pooled_covariance, class_covariances)
        ]
        log_normalizers = [
            np.log(class_weights.ravel()) - np.linalg.slogdet(covariance)[1] / 2
            for covariance in (pooled_covariance, class_covariances)
        ]
        return cls(np.stack(quadratic_forms), np.stack(log_normalizers))

    def predict_proba(self, products: FloatArray) -> FloatArray:
        """Return the (2, rows, classes) class probabilities for the rows' outer `products`."""
        flat_forms = self.quadratic_forms.reshape(*self.log_normalizers.shape, -1).transpose(0, 2, 1)
        squared_distances, dimension_count = (
            products.reshape(len(products), -1) @ flat_forms,
            products.shape[1] - 1,
        )
        log_decays = (
            (dimension_count + DEGREES_OF_FREEDOM)
            / 2
            * np.log1p(squared_distances.clip(0) / DEGREES_OF_FREEDOM)
        )
        return softmax(self.log_normalizers[:, None] - log_decays, axis=2)


class Discriminants:
    """Cross-validated discriminants. `groups`, numbered from 0, get folds regardless of their labels."""

    def __init__(self, points: FloatArray, groups: IntArray, rng: np.random.Generator) -> None:
        self.axes, self._points = PrincipalAxes(points, rng), points
        fold_indices = rng.permutation(groups.max() + 1)[groups] % FOLD_COUNT
        self._folds = [np.flatnonzero(fold_indices == fold) for fold in np.unique(fold_indices)]

    def fit(self, weighted_targets: FloatArray) -> tuple[ClassDensities, FloatArray]:
        """Return the densities of all rows, and the (2, rows, classes) out-of-fold predictions.

        weighted_targets: (rows, classes), the weight of each row in each class.
        """
        total_moments = np.zeros(1)
        for row_indices in self._folds:
            total_moments = total_moments + np.tensordot(
                weighted_targets[row_indices].T,
                self.axes.compute_outer_products(self._points[row_indices]),
                1,
            )
        held_out_predictions = np.empty((2, *weighted_targets.shape))
        for row_indices in self._folds:
            products = self.axes.compute_outer_products(self._points[row_indices])
            held_out_predictions[:, row_indices] = ClassDensities.from_moments(
                total_moments - np.tensordot(weighted_targets[row_indices].T, products, 1)
            ).predict_proba(products)
        return ClassDensities.from_moments(total_moments), held_out_predictions
