import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from noisesweep import Table
from noisesweep.plugins.learners.columns import get_ranked_columns


def make_table(X):
    return Table.from_frame(X, np.zeros(len(X), dtype=int))


def test_numbers_rank_by_value_and_levels_by_declaration_with_missing_last():
    kind = pd.Categorical(["z", None, "x", "z"], ["x", "y", "z"])
    columns = get_ranked_columns(
        make_table(pd.DataFrame({"size": [3, 1, np.nan, 3], "kind": kind, "none": np.nan}))
    )
    assert columns.ranks.tolist() == [[1, 0, 2, 1], [2, 3, 0, 2], [0, 0, 0, 0]]
    assert columns.sizes.tolist() == [2, 3, 0]
    np.testing.assert_array_equal(columns.values, [1, 3, np.nan, 0, 1, 2, np.nan, np.nan])


@pytest.mark.parametrize("shape", [(1, 1), (40, 4000), (70_000, 2)])
def test_ranks_match_scipy_and_index_the_values(shape):
    X = np.random.default_rng(0).normal(size=shape).round(6)
    columns = get_ranked_columns(make_table(X))
    np.testing.assert_array_equal(columns.ranks.T, rankdata(X, "dense", axis=0) - 1)
    np.testing.assert_array_equal(columns.values[columns.starts[:-1] + columns.ranks.T], X)


def test_single_precision_merges_values_equal_in_float32():
    table = make_table(np.array([[1.0], [1 + 1e-9], [1e300]]))
    assert get_ranked_columns(table).ranks.tolist() == [[0, 1, 2]]
    assert get_ranked_columns(table, single_precision=True).ranks.tolist() == [[0, 0, 1]]


def test_relabelled_copies_share_one_sort():
    table = make_table(np.eye(3))
    assert get_ranked_columns(table.with_labels(table.y)) is get_ranked_columns(table)
