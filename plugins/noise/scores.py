"""Score functions, which return one number per row for a selector to rank or weight by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisesweep import FloatArray, Table
from noisesweep.plugins._shared.neighbours import find_neighbours
from noisesweep.plugins._shared.scaling import compute_mean_and_std, merge_near_constant_values
from noisesweep.plugins._shared.supports import NUMERIC_ONLY, SVM_SUPPORTS, needs
from noisesweep.plugins.noise import network, svm
from noisesweep.plugins.noise.enemies import compute_own_class_distances, find_enemies

Score = Callable[[Table], FloatArray]


@needs(NUMERIC_ONLY)
def neighbour_ratio(table: Table) -> FloatArray:
    """Return the distance to the row's own class over the distance to the nearest other class.

    Equal distances give 1, even if both are 0. The only row of a class gives -inf.
    """
    own_class_distances, enemy_distances = (
        table.cached(compute_own_class_distances),
        table.cached(find_enemies, 1).distances[:, 0],
    )
    with np.errstate(all="ignore"):
        ratio = (own_class_distances / enemy_distances).round(12)  # Keep equal ratios tied.
    return np.select(
        [np.isinf(own_class_distances), own_class_distances == enemy_distances], [-np.inf, 1.0], ratio
    )


@needs(SVM_SUPPORTS)
def rbf_margin(table: Table) -> FloatArray:
    """Return the minimum absolute decision value of the RBF SVMs that involve the row's class."""
    return table.cached(svm.compute_rbf_margins)


@needs(SVM_SUPPORTS)
def linear_margin(table: Table) -> FloatArray:
    """Return the minimum absolute decision value of the linear SVMs that involve the row's class."""
    return table.cached(svm.compute_linear_margins).values


@needs(SVM_SUPPORTS)
def linear_margin_if_correct(table: Table) -> FloatArray:
    """Return `linear_margin`, with NaN, which ranks last, for the rows that the SVMs misclassify."""
    margins = table.cached(svm.compute_linear_margins)
    return np.where(margins.is_correct, margins.values, np.nan)


@needs(NUMERIC_ONLY)
def distance_to_mean(table: Table) -> FloatArray:
    """Return the distance to the mean of all rows, in standard deviations of that distance."""
    X = merge_near_constant_values(table.X)
    distances = merge_near_constant_values(np.linalg.norm(X - X.mean(axis=0), axis=1))
    return distances / compute_mean_and_std(distances)[1] if np.ptp(distances) else np.zeros(len(X))


@dataclass(frozen=True)
class Hubness:
    """Counts the rows that have each row among their `k` nearest neighbours."""

    k: int = 3
    supports = NUMERIC_ONLY

    def __call__(self, table: Table) -> FloatArray:
        return table.cached_on_attributes(_count_reverse_neighbours, self.k)


def _count_reverse_neighbours(table: Table, k: int) -> FloatArray:
    return np.bincount(find_neighbours(table.X, k).rows.ravel(), minlength=len(table)).astype(np.float64)


def network_doubt(table: Table) -> FloatArray:
    """Return (1 - gap^2) / 2, where gap is the difference of the network's two highest probabilities."""
    second_probabilities, top_probabilities = np.sort(table.cached(network.train_network).final, axis=1)[
        :, -2:
    ].T
    return (1 - (top_probabilities - second_probabilities) ** 2) / 2


def network_hardness(table: Table) -> FloatArray:
    """Return the highest probability of a wrong class, averaged over the network's training epochs."""
    return network.mask_label_probabilities(table, table.cached(network.train_network).mean).max(axis=1)
