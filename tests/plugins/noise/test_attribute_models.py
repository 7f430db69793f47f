import numpy as np
import pandas as pd
import pytest
from noise_tables import corrupt_table, make_blobs, make_mixed_table

from noisesweep import Table
from noisesweep.plugins.noise import linear_margin
from noisesweep.plugins.noise.catalogue import attributes

ROW_COUNT = 4000
RNG = np.random.default_rng(0)
# Nearly all of `real` is far from the ends of its range, -150 to -50, so that clipping has no effect.
REAL_VALUES = np.r_[-150, -50, RNG.uniform(-101, -99, ROW_COUNT - 2)]
TABLE = Table.from_frame(
    pd.DataFrame(
        {
            "real": REAL_VALUES,
            "whole": RNG.integers(2, 6, ROW_COUNT),
            "kind": RNG.choice(list("xyz"), ROW_COUNT),
        }
    ),
    RNG.integers(2, size=ROW_COUNT),
)


def compute_shifts(name, level, table=TABLE, **parameters):
    return corrupt_table(name, table, level, **parameters).table.X - table.X


def test_attribute_uniform_changes_exact_fraction_of_each_attribute():
    shifts = compute_shifts("attribute_uniform", 0.5)
    is_changed, X = shifts != 0, TABLE.X + shifts
    assert is_changed.sum(axis=0).tolist() == [2000] * 3
    assert is_changed.all(axis=1).mean() == pytest.approx(0.125, abs=0.02)
    assert np.quantile(X[is_changed[:, 0], 0], [0, 0.25, 1]) == pytest.approx([-150, -125, -50], abs=3)
    replacements = X[is_changed[:, 1] & (TABLE.X[:, 1] == 3), 1].astype(int)
    assert np.bincount(replacements) / len(replacements) == pytest.approx(
        [0, 0, 1 / 3, 0, 1 / 3, 1 / 3], abs=0.06
    )


def test_attribute_uniform_any_may_keep_discrete_values():
    assert (compute_shifts("attribute_uniform_any", 0.6) != 0).mean(axis=0) == pytest.approx(
        [0.6, 0.45, 0.4], abs=0.02
    )


@pytest.mark.parametrize("name", ["per_attribute_uniform", "per_attribute_adjacent_bin"])
def test_the_level_scales_a_profile(name):
    assert (compute_shifts(name, 0.3) != 0).sum(axis=0).tolist() == [400, 800, 1200]
    assert (compute_shifts(name, 0.3, profile={"kind": 0.5, "real": 1}) != 0).sum(axis=0).tolist() == [
        1200,
        0,
        600,
    ]


def test_row_uniform_changes_whole_rows():
    assert np.bincount((compute_shifts("row_uniform", 0.2) != 0).sum(axis=1)).tolist() == [3200, 0, 0, 800]


@pytest.mark.parametrize(
    ("name", "parameters", "numeric_fraction", "deviation"),
    [
        ("attribute_gaussian", {"k": 0.1}, 0.5, 10),
        ("attribute_scaled_gaussian", {"k": 0.1}, 0.5, 5),
        ("row_gaussian", {"k": 0.1}, 0.5, 10),
        ("additive_gaussian", {}, 1, 0.5 * REAL_VALUES.std()),
        ("additive_uniform", {}, 0.5, 10 / 3**0.5),
        ("combined_gaussian_uniform", {"k": 0.1}, 1, 10),
    ],
)
def test_additive_noise_has_expected_rate_and_deviation(name, parameters, numeric_fraction, deviation):
    shifts = compute_shifts(name, 0.5, **parameters)
    real_shifts, X = shifts[2:, 0], TABLE.X + shifts
    assert (real_shifts != 0).mean() == pytest.approx(numeric_fraction, abs=0.001)
    assert real_shifts[real_shifts != 0].std() == pytest.approx(deviation, rel=0.05)
    assert (shifts[:, 2] != 0).sum() == (400 if name == "additive_uniform" else 2000)
    assert (X.min(axis=0) >= [-150, 2, 0]).all() and (X.max(axis=0) <= [-50, 5, 2]).all()
    assert ((real_shifts != 0) == (shifts[2:, 2] != 0)).all() == (name == "row_gaussian")


@pytest.mark.parametrize(("k", "level", "fraction"), [(0.1, 1, 0.2), (0.1, 0.5, 0.1), (1, 1, 0.5)])
def test_additive_uniform_limits_rate_on_binary_attribute(k, level, fraction):
    table = Table.from_frame(pd.DataFrame({"answer": ["yes", "no"] * 50}), [0, 1] * 50)
    assert corrupt_table("additive_uniform", table, level, k=k).changed.mean() == fraction


def test_additive_uniform_is_bounded():
    assert abs(compute_shifts("additive_uniform", 1, k=0.05)[:, 0]).max() == pytest.approx(5, abs=0.05)


def test_border_row_gaussian_draws_from_the_rows_of_lowest_margin():
    table = make_blobs(200, 200)
    margin_ranks = (
        linear_margin(table).argsort().argsort()[corrupt_table("border_row_gaussian", table, 0.2).changed]
    )
    assert len(margin_ranks) == 80
    assert 110 < margin_ranks.max() < 120


@pytest.mark.parametrize("offset", [0, 0.5])
def test_adjacent_bin_moves_one_bin_in_either_direction(offset):
    table = Table.from_frame(np.arange(1000.0)[:, None] + offset, np.arange(1000) % 2)
    old_bins, new_bins = (
        np.digitize(X[:, 0] - offset, [249.75, 499.5, 749.25])
        for X in (table.X, corrupt_table("adjacent_bin", table, 1, nbins=4).table.X)
    )
    expected = [[0, 1, 0, 0], [0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [0, 0, 1, 0]]
    assert pd.crosstab(old_bins, new_bins, normalize="index").to_numpy() == pytest.approx(
        np.array(expected), abs=0.08
    )
    assert (abs(new_bins - old_bins) == 1).all()


def test_adjacent_bin_flips_an_attribute_of_two_values():
    table = Table.from_frame((np.arange(100) == 0)[:, None], np.arange(100) % 2)
    assert (corrupt_table("adjacent_bin", table, 1).table.X == 1 - table.X).all()


def test_importance_assigns_lowest_rate_to_most_informative_attribute():
    y = np.arange(600) % 2
    table = Table.from_frame(np.random.default_rng(0).normal(size=(600, 3)) + y[:, None] * [1, 0, 5], y)
    assert (compute_shifts("importance_adjacent_bin", 0.3, table) != 0).sum(axis=0).tolist() == [120, 180, 60]
    descending_shifts = compute_shifts(
        "importance_adjacent_bin", 1, table, profile=[0.5, 0, 0.1], ascending=False
    )
    assert (descending_shifts != 0).sum(axis=0).tolist() == [60, 0, 300]


def test_opposite_extreme_exceeds_range_of_negative_values():
    table = Table.from_frame(np.array([[-30.0], [-25], [-22], [-21], [-20]]), list("aabbb"))
    results = np.array(
        [corrupt_table("opposite_extreme", table, 1, seed).table.X[:, 0] for seed in range(10)]
    )
    assert [set(column) for column in results.T] == [{-18}, {-18}, {-18, -32}, {-32}, {-32}]


def test_row_resample_keeps_each_rows_mean_and_deviation():
    X = np.random.default_rng(0).uniform(size=(2, 2000)) * [[1], [50]]
    result = corrupt_table("row_resample", Table.from_frame(X, list("ab")), 1).table.X
    assert result.mean(axis=1) == pytest.approx(X.mean(axis=1), rel=0.05)
    assert result.std(axis=1) == pytest.approx(X.std(axis=1), rel=0.05)
    assert (result.min(axis=1) < 0).all()


def test_row_shuffle_permutes_non_missing_values():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((50, 30)) < 0.1, np.nan, rng.random((50, 30)))
    result = corrupt_table("row_shuffle", Table.from_frame(X, np.arange(50) % 2), 0.4)
    assert result.changed.sum() == 20
    assert np.array_equal(np.sort(result.table.X), np.sort(X), equal_nan=True)
    assert (np.isnan(result.table.X) == np.isnan(X)).all()


@pytest.mark.parametrize(
    "name",
    sorted(
        {model.__name__.removeprefix("make_") for model in attributes.MODELS}
        - {"border_row_gaussian", "row_resample", "row_shuffle"}
    ),
)
def test_attribute_noise_preserves_integers_constants_and_labels(name):
    table = make_mixed_table()
    result = corrupt_table(name, table, 0.9).table
    assert (result.y == table.y).all()
    assert not np.nansum(result.X[:, 1] % 1)
    assert np.array_equal(result.X[:, 3:], table.X[:, 3:], equal_nan=True)


def test_combined_models_choose_cells_and_labels_independently():
    result = corrupt_table("combined_uniform_any", TABLE, 0.4)
    is_changed = result.table.X[:, 0] != REAL_VALUES
    assert is_changed.sum() == 1600
    assert [result.relabelled[mask].mean() for mask in (is_changed, ~is_changed)] == pytest.approx(
        [0.2, 0.2], abs=0.03
    )
    assert corrupt_table("combined_gaussian_uniform", TABLE, 0.4).relabelled.sum() == 1600
