"""Exact Shapley values of the rows for a k-NN classifier (Jia et al. 2019)."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import expit

from noisesweep import Count, FloatArray, IntArray, NoiseFilter, Table, Verdict
from noisesweep.plugins.filters.base import BaseFilter, get_groups
from noisesweep.plugins.filters.cutoffs import FlaggedFraction, apply_fraction_cutoff
from noisesweep.plugins.filters.neighbour_search import Distance, get_points

PAIRS_PER_BLOCK = 2**19
# Squared distances are quantised to this many bits, so that BLAS rounding does not break exact ties.
DISTANCE_BITS = 36
ROW_BITS = 26


def make_knn_shapley(
    k: Count = 10,
    validators: Count = 2000,
    distance: Distance = "standardised",
    share: FlaggedFraction | None = None,
) -> NoiseFilter:
    """Rows with a negative Shapley value for the k-NN predictions of the other rows."""
    return apply_fraction_cutoff(_ShapleyFilter(k, validators, distance), share)


@dataclass(frozen=True)
class _ShapleyFilter(BaseFilter):
    k: int
    validators: int
    distance: Distance

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        validation_rows = np.sort(rng.permutation(len(table))[: self.validators])
        values = compute_shapley_values(
            get_points(table, self.distance), table.y, get_groups(table), validation_rows, self.k
        )
        scaled_values = (values * len(table)).round(9)  # The values sum to the accuracy.
        return Verdict(scaled_values < 0, expit(-scaled_values))


def compute_shapley_values(
    X: FloatArray, y: IntArray, groups: IntArray, validation_rows: IntArray, k: int
) -> FloatArray:
    """Return each row's k-NN Shapley value, averaged over the `validation_rows` outside its group."""
    X = X - X.mean(axis=0)
    X /= np.abs(X).max(initial=0) or 1
    squared_norms = np.einsum("ij,ij->i", X, X)
    totals, divisors = np.zeros(len(X)), np.maximum(k, np.arange(len(X), 0, -1))
    for block in np.array_split(
        validation_rows, -(-len(validation_rows) // max(32, PAIRS_PER_BLOCK // len(X)))
    ):
        is_other_group = groups[block, None] != groups
        order = _sort_farthest_first(
            squared_norms - 2 * X[block] @ X.T + squared_norms[block, None],
            4 * squared_norms.max(),
            is_other_group,
        )
        # A validation row's own group sorts farthest and never matches, which is equivalent to removing it.
        matches = np.take_along_axis((y[block, None] == y) & is_other_group, order, axis=1).view(np.int8)
        values = (np.diff(matches, prepend=np.int8(0)) / divisors).cumsum(axis=1)
        totals += np.bincount(order.ravel(), values.ravel(), len(X))
    same_group_counts = np.bincount(groups[validation_rows], minlength=groups.max() + 1)[groups]
    return totals / np.maximum(len(validation_rows) - same_group_counts, 1)


def _sort_farthest_first(
    squared_distances: FloatArray, max_squared_distance: float, is_other_group: np.ndarray
) -> IntArray:
    """Return row indices by descending distance. Of tied rows, the lower index counts as nearer.

    The row index is packed into the low bits of an integer key, which is faster than a stable sort.
    """
    squared_distances *= 2**DISTANCE_BITS / (max_squared_distance or 1)
    keys = np.rint(squared_distances, out=squared_distances).astype(np.int64)
    keys[~is_other_group] = 2**DISTANCE_BITS + 1
    keys <<= ROW_BITS
    keys |= np.arange(keys.shape[1])
    keys.sort(axis=1)
    return keys[:, ::-1] & (2**ROW_BITS - 1)
