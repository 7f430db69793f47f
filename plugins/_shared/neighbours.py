"""Exact Euclidean neighbours. Ties go to the earlier row, and no row is its own neighbour."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.core import as_read_only
lazy from noisesweep.plugins._shared.brute_force_search import search_by_matrix_products
lazy from noisesweep.plugins._shared.kdtree import build_tree, list_rows_by_leaf, search_tree

# The k-d tree is always used below this many queries x rows x attributes.
MAX_SMALL_SEARCH_TERMS = 30_000_000
MAX_TREE_ATTRIBUTES = 64
TRIAL_QUERY_COUNT = 32
# The cost of a pair of rows in the matrix products, in units of one attribute of a pair in the k-d tree.
MATRIX_PRODUCT_COST = 3
NO_GROUP = -2


class Neighbours(NamedTuple):
    """Arrays of shape (queries, k), nearest first. An absent neighbour has an infinite distance."""

    rows: IntArray
    distances: FloatArray


def find_neighbours(X: FloatArray, k: int, groups: IntArray | None = None) -> Neighbours:
    """Return each row's `k` nearest other rows of `X`, or all if fewer, excluding its group in `groups`."""
    groups = np.arange(len(X)) if groups is None else groups
    return query_neighbours(X, X, min(k, len(X) - 1), groups, groups)


def query_neighbours(
    queries: FloatArray,
    X: FloatArray,
    k: int,
    query_groups: IntArray | None = None,
    groups: IntArray | None = None,
) -> Neighbours:
    """Return the `k` nearest rows of `X` to each of the `queries`, as read-only arrays. NaN is not allowed.

    If `query_groups` and `groups`, both numbered from 0, are given, rows in a query's group are excluded.
    """
    is_symmetric, k = queries is X and query_groups is groups is not None, max(1, k)
    if not (len(queries) and len(X)):
        return Neighbours(np.zeros((len(queries), k), dtype=np.int64), np.full((len(queries), k), np.inf))
    # Dividing by a power of two is exact, and keeps the squares of huge or tiny values in range.
    exponent = np.frexp(max(max(values.max(initial=0), -values.min(initial=0)) for values in (queries, X)))[1]
    X, groups = _scale_rows(X, exponent, groups, 0)
    queries, query_groups = (
        (X, groups) if is_symmetric else _scale_rows(queries, exponent, query_groups, NO_GROUP)
    )
    rows, squared_distances = _search_neighbours(queries, query_groups, X, groups, k)
    return Neighbours(
        as_read_only(rows, np.int64), as_read_only(np.ldexp(np.sqrt(squared_distances), exponent), np.float64)
    )


def count_neighbour_labels(y: IntArray, neighbours: Neighbours, class_count: int) -> IntArray:
    """Count the labels `y` among each query's `neighbours`. The result's shape is (queries, classes)."""
    flat_indices = np.arange(len(neighbours.rows))[:, None] * class_count + y[neighbours.rows]
    is_valid = np.isfinite(neighbours.distances)
    return np.bincount(flat_indices[is_valid], minlength=len(flat_indices) * class_count).reshape(
        -1, class_count
    )


def _scale_rows(
    X: FloatArray, exponent: int, groups: IntArray | None, default_group: int
) -> tuple[FloatArray, IntArray]:
    values = np.ldexp(X, -exponent, order="C", dtype=np.float64) if X.size else np.zeros((len(X), 1))
    return values, np.full(len(X), default_group) if groups is None else groups.astype(np.int64)


def _search_neighbours(
    queries: FloatArray, query_groups: IntArray, X: FloatArray, groups: IntArray, k: int
) -> tuple[IntArray, FloatArray]:
    """Search by k-d tree or, if trial queries show that it prunes too little, by brute force.

    Both return the same rows and squared distances.
    """
    rows, squared_distances = np.zeros((len(queries), k), dtype=np.int64), np.full((len(queries), k), np.inf)
    if len(queries) <= TRIAL_QUERY_COUNT:  # Splitting would cost more than it saves, so scan a single leaf.
        tree = build_tree(X, groups, max_leaf_rows=len(X))
        search_tree(tree, queries, query_groups, np.arange(len(queries)), rows, squared_distances)
        return rows, squared_distances
    is_small = len(queries) * X.size < MAX_SMALL_SEARCH_TERMS
    if is_small or X.shape[1] <= MAX_TREE_ATTRIBUTES:
        tree = build_tree(X, groups)
        # Querying leaf by leaf improves cache locality.
        order = list_rows_by_leaf(tree) if queries is X else np.arange(len(queries))
        is_trial = np.arange(len(order)) % (len(order) // TRIAL_QUERY_COUNT + 1) == 0
        distance_count = search_tree(tree, queries, query_groups, order[is_trial], rows, squared_distances)
        if is_small or distance_count * X.shape[1] < MATRIX_PRODUCT_COST * len(X) * is_trial.sum():
            search_tree(tree, queries, query_groups, order[~is_trial], rows, squared_distances)
            return rows, squared_distances
    return search_by_matrix_products(queries, query_groups, X, groups, k)
