"""Both exact neighbour searches against a naive one."""

import numpy as np
import pytest

from noisesweep.plugins._shared import brute_force_search, neighbours
from noisesweep.plugins._shared.neighbours import find_neighbours, query_neighbours


@pytest.fixture(params=["kdtree", "brute_force"], autouse=True)
def search_method(request, monkeypatch):
    if request.param == "brute_force":
        monkeypatch.setattr(neighbours, "MAX_SMALL_SEARCH_TERMS", 0)
        monkeypatch.setattr(neighbours, "MAX_TREE_ATTRIBUTES", 0)
        monkeypatch.setattr(brute_force_search, "TILE_ROWS", 100)


def make_ill_conditioned_rows(seed):
    """Return rows with exact ties, ties in single precision, distant clusters, or one huge value."""
    rng = np.random.default_rng(seed)
    X = rng.integers(rng.integers(2, 12), size=(rng.integers(2, 600), rng.integers(1, 40 if seed % 3 else 4)))
    X = X + (seed % 4 > 0) * 1e-9 * rng.standard_normal(X.shape)
    X[::2] += (seed % 4 == 2) * 1e6
    X[0] += (seed % 4 == 3) * 1e25
    return X, rng


def assert_matches_naive_search(result, queries, X, is_allowed):
    squared_distances = sum((queries[:, [column]] - X[:, column]) ** 2 for column in range(X.shape[1]))
    squared_distances = np.where(is_allowed, squared_distances, np.inf)
    expected = np.argsort(squared_distances, axis=1, kind="stable")[:, : result.rows.shape[1]]
    assert (result.distances == np.sqrt(np.take_along_axis(squared_distances, expected, 1))).all()
    assert (result.rows == expected)[np.isfinite(result.distances)].all()


@pytest.mark.parametrize("seed", range(20))
def test_find_neighbours_matches_a_naive_stable_search(seed):
    X, rng = make_ill_conditioned_rows(seed)
    groups = rng.integers(3, size=len(X)) if seed % 5 < 2 else np.arange(len(X))
    assert_matches_naive_search(
        find_neighbours(X, rng.integers(1, 8), groups), X, X, groups[:, None] != groups
    )


@pytest.mark.parametrize("seed", range(12))
def test_query_neighbours_matches_a_naive_stable_search(seed):
    X, rng = make_ill_conditioned_rows(seed)
    query_count = 150 if seed % 3 else 1 + seed
    queries, k = (
        X[rng.integers(len(X), size=query_count)] + rng.integers(2, size=(query_count, 1)),
        min(5, len(X)),
    )
    query_groups, groups = rng.integers(4, size=query_count), rng.integers(4, size=len(X))
    assert_matches_naive_search(query_neighbours(queries, X, k), queries, X, True)
    assert_matches_naive_search(
        query_neighbours(queries, X, k, query_groups, groups), queries, X, query_groups[:, None] != groups
    )


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_squared_distances_neither_overflow_nor_underflow(scale):
    X = np.array([[0.0], [10], [12], [3]]) * scale
    assert find_neighbours(X, 1).rows.ravel().tolist() == [3, 2, 1, 0]


def test_large_offset_loses_no_precision():
    X = np.array([[0.0], [10], [12], [3]]) + 1e12
    assert find_neighbours(X, 1).distances.ravel().tolist() == [3, 2, 2, 3]
