"""An exact brute-force neighbour search for many attributes, where a k-d tree would visit every leaf.

Single-precision matrix products give a lower and an upper bound on each squared distance. Only where the
bounds of two candidates overlap are their distances summed exactly, in the order that the k-d tree uses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.intrinsics import count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_inline, jit_internal_inline, jit_without_nrt

TILE_ROWS = 512  # A tile of products stays in the processor's cache.
MASK_WIDTH = 32  # The number of pairs that are tested together, with one bit each.
FLOAT32 = np.finfo(np.float32)


class PointSet(NamedTuple):
    """The query rows or the reference rows."""

    X: FloatArray
    groups: IntArray
    centred_X: NDArray[np.float32]
    min_squared_norms: FloatArray  # (rows,) of `centred_X`, minus the row's part of the rounding error
    max_squared_norms: FloatArray  # The same, plus that error.


class NeighbourLists(NamedTuple):
    """The (queries, k) nearest rows so far, and bounds on their squared distances (equal if exact)."""

    rows: IntArray
    lower_bounds: FloatArray
    upper_bounds: FloatArray
    limits: FloatArray  # (queries,) the last column of `upper_bounds`


def search_by_matrix_products(
    queries: FloatArray, query_groups: IntArray, X: FloatArray, groups: IntArray, k: int
) -> tuple[IntArray, FloatArray]:
    """Return each query's `k` nearest rows of `X` in other groups, and their squared distances.

    No value may exceed 1 in magnitude.
    """
    centre = np.median(X[:: len(X) // 100 + 1], axis=0)
    is_symmetric = queries is X and query_groups is groups  # Then each pair is computed once.
    reference_set = _make_point_set(X, groups, centre)
    query_set = reference_set if is_symmetric else _make_point_set(queries, query_groups, centre)
    shape = (len(queries), k)
    lists = NeighbourLists(
        np.zeros(shape, dtype=np.int64),
        np.full(shape, np.inf),
        np.full(shape, np.inf),
        np.full(shape[0], np.inf),
    )
    for first_query in range(0, len(queries), TILE_ROWS):
        for first_row in range(first_query if is_symmetric else 0, len(X), TILE_ROWS):
            query_block = query_set.centred_X[first_query : first_query + TILE_ROWS]
            tile = query_block @ reference_set.centred_X[first_row : first_row + TILE_ROWS].T
            is_mirrored = is_symmetric and first_row > first_query
            _scan_tile(tile, first_query, first_row, is_mirrored, query_set, reference_set, lists)
    _compute_exact_distances(queries, X, lists)
    return lists.rows, lists.upper_bounds


def _make_point_set(X: FloatArray, groups: IntArray, centre: FloatArray) -> PointSet:
    centred_X = np.subtract(X, centre, out=np.empty(X.shape, dtype=np.float32), casting="same_kind")
    squared_norms = np.einsum("ij,ij->i", centred_X, centred_X, dtype=np.float64)
    # This bounds a dot product's rounding and underflow error, for any summation order in BLAS.
    error = (X.shape[1] + 8) * (0.6 * float(FLOAT32.eps) * squared_norms + 8 * float(FLOAT32.tiny))
    return PointSet(X, groups, centred_X, squared_norms - error, squared_norms + error)


@jit_without_nrt
def _scan_tile(
    tile: NDArray[np.float32],
    first_query: int,
    first_row: int,
    is_symmetric: bool,
    query_set: PointSet,
    reference_set: PointSet,
    lists: NeighbourLists,
) -> None:
    """Update `lists` from a `tile` of dot products, in both directions if `is_symmetric`."""
    for query in range(first_query, first_query + len(tile)):
        products = tile[query - first_query]
        for start in range(0, len(products), MASK_WIDTH):
            stop = min(start + MASK_WIDTH, len(products))
            candidate_mask = _find_candidate_pairs(
                products, start, stop, first_row, query, is_symmetric, query_set, reference_set, lists.limits
            )
            while candidate_mask:
                row = first_row + start + count_trailing_zeros(candidate_mask)
                candidate_mask &= candidate_mask - 1
                double_product = 2.0 * products[row - first_row]
                min_norm_sum = query_set.min_squared_norms[query] + reference_set.min_squared_norms[row]
                max_norm_sum = query_set.max_squared_norms[query] + reference_set.max_squared_norms[row]
                bounds = max(min_norm_sum - double_product, 0.0), max_norm_sum - double_product
                if bounds[0] < lists.limits[query]:
                    _insert_candidate(query, row, bounds, query_set.X, reference_set.X, lists)
                if is_symmetric and bounds[0] < lists.limits[row]:
                    _insert_candidate(row, query, bounds, query_set.X, reference_set.X, lists)


@jit_inline
def _find_candidate_pairs(
    products: NDArray[np.float32],
    start: int,
    stop: int,
    first_row: int,
    query: int,
    is_symmetric: bool,
    query_set: PointSet,
    reference_set: PointSet,
    limits: FloatArray,
) -> int:
    """Return a bitmask of the `products` from `start` to `stop` whose pairs may enter a neighbour list."""
    query_norm, group = query_set.min_squared_norms[query], query_set.groups[query]
    candidate_mask, query_limit = np.uint32(0), limits[query]
    for index in range(np.uint64(start), np.uint64(stop)):  # LLVM vectorises only unsigned indices.
        row = np.uint64(first_row) + np.uint64(index)
        limit = max(query_limit, limits[row]) if is_symmetric else query_limit
        lower_bound = query_norm + reference_set.min_squared_norms[row] - 2.0 * products[index]
        is_candidate = (lower_bound < limit) & (reference_set.groups[row] != group)
        candidate_mask = np.uint32(candidate_mask | np.uint32(is_candidate) << index - np.uint64(start))
    return int(candidate_mask)


@jit_internal_inline
def _insert_candidate(
    query: int,
    row: int,
    bounds: tuple[float, float],
    queries: FloatArray,
    X: FloatArray,
    lists: NeighbourLists,
) -> None:
    """Insert `row` into the sorted list of `query`. Rows arrive in index order, so `row` loses a tie."""
    rows, lower_bounds, upper_bounds = lists.rows[query], lists.lower_bounds[query], lists.upper_bounds[query]
    index, (lower_bound, upper_bound) = len(rows), bounds
    while index > 0 and lower_bound < upper_bounds[index - 1]:
        previous_index = index - 1
        if upper_bound < lower_bounds[previous_index]:
            if index < len(rows):
                rows[index] = rows[previous_index]
                lower_bounds[index] = lower_bounds[previous_index]
                upper_bounds[index] = upper_bounds[previous_index]
            index = previous_index
        elif lower_bounds[previous_index] < upper_bounds[previous_index]:
            lower_bounds[previous_index] = upper_bounds[previous_index] = _compute_squared_distance(
                queries[query], X[rows[previous_index]]
            )
        else:
            lower_bound = upper_bound = _compute_squared_distance(queries[query], X[row])
    if index < len(rows):
        rows[index], lower_bounds[index], upper_bounds[index] = row, lower_bound, upper_bound
    lists.limits[query] = upper_bounds[-1]


@jit_without_nrt
def _compute_exact_distances(queries: FloatArray, X: FloatArray, lists: NeighbourLists) -> None:
    for query in range(len(queries)):
        for index in range(lists.rows.shape[1]):
            if lists.lower_bounds[query, index] < lists.upper_bounds[query, index]:
                lists.upper_bounds[query, index] = _compute_squared_distance(
                    queries[query], X[lists.rows[query, index]]
                )


@jit_inline
def _compute_squared_distance(point: FloatArray, other_point: FloatArray) -> float:
    total = 0.0
    for column in range(len(point)):
        total += (point[column] - other_point[column]) ** 2
    return total
