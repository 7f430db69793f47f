"""Nearest-neighbour search among the rows that a filter has not removed, excluding a row's own group."""

from typing import Literal

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Table
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.neighbours import Neighbours, find_neighbours, query_neighbours
from noisesweep.plugins._shared.scaling import encode_numeric
from noisesweep.plugins.filters.base import NO_LABEL, get_groups

Distance = Literal["standardised", "raw", "cosine"]

# Extra neighbours to cache, so that most rows still have k candidates after others are removed.
EXTRA_NEIGHBOUR_COUNT = 12


def get_points(table: Table, distance: Distance) -> FloatArray:
    """Return points whose Euclidean distances have the same order as `distance`."""
    if distance == "cosine":
        return table.cached_on_attributes(_normalise_rows)
    return table.cached_on_attributes(encode_numeric, distance == "standardised")


def find_candidate_neighbours(
    table: Table, k: int, distance: Distance, candidate_mask: BoolArray | None = None
) -> Neighbours:
    """Return each row's `k` nearest other rows among those in `candidate_mask`."""
    if candidate_mask is None:
        return table.cached_on_attributes(_search_neighbours, k, distance)
    rows, distances = table.cached_on_attributes(_search_neighbours, k + EXTRA_NEIGHBOUR_COUNT, distance)
    distances = np.where(candidate_mask[rows], distances, np.inf)
    nearest_columns = np.argsort(distances, axis=1, kind="stable")[:, :k]
    neighbours = Neighbours(
        np.take_along_axis(rows, nearest_columns, 1), np.take_along_axis(distances, nearest_columns, 1)
    )
    if (is_incomplete := np.isinf(neighbours.distances[:, -1])).any() and candidate_mask.any():
        X, groups = get_points(table, distance), get_groups(table)
        requeried_neighbours = query_neighbours(
            X[is_incomplete],
            X[candidate_mask],
            nearest_columns.shape[1],
            groups[is_incomplete],
            groups[candidate_mask],
        )
        neighbours.rows[is_incomplete], neighbours.distances[is_incomplete] = (
            np.flatnonzero(candidate_mask)[requeried_neighbours.rows],
            requeried_neighbours.distances,
        )
    return neighbours


def get_neighbour_labels(
    table: Table, k: int, distance: Distance, candidate_mask: BoolArray | None = None
) -> IntArray:
    """Return (k, rows) votes: the labels of each row's nearest candidates, nearest first."""
    rows, distances = find_candidate_neighbours(table, k, distance, candidate_mask)
    return np.where(np.isfinite(distances), table.y[rows], NO_LABEL).T


def _search_neighbours(table: Table, k: int, distance: Distance) -> Neighbours:
    return find_neighbours(get_points(table, distance), k, table.groups)


def _normalise_rows(table: Table) -> FloatArray:
    """Return the rows scaled to unit length. Rows of zeros are unchanged."""
    X = encode_numeric(table, scale=False)
    norms = np.hypot.reduce(X, axis=1, keepdims=True, initial=0)
    return as_read_only(X / np.where(norms > 0, norms, 1), np.float64)
