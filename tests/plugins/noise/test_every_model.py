"""Invariants of every noise model."""

import re
from pathlib import Path

import numpy as np
import pytest
from noise_tables import corrupt_table, make_blobs, make_degenerate_folds, make_mixed_table

from noisesweep import make_noise
from noisesweep.components.supports import get_decline_reason
from noisesweep.plugins.noise import noisesweep_noise_models

NAMES = sorted(noisesweep_noise_models().keys() - {"none", "observed"})  # These two take no level.
NUMERIC_TABLE, MIXED_TABLE = make_blobs(50, 40, 30, spread=1.5, attribute_count=3), make_mixed_table()
FOLDS = {table: make_degenerate_folds(table) for table in (NUMERIC_TABLE, MIXED_TABLE)}
NUMERIC_ONLY_MODELS = {name for name in NAMES if "border" in name or "margin" in name} | {
    *("neighborwise", "nonlinearwise", "nearest_enemy", "near_mean", "hubness", "sigmoid_bounded"),
    *("close_centroid", "cluster_vote", "row_resample", "row_shuffle"),
}

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", NAMES)
def test_level_0_changes_nothing_and_higher_levels_change_more(name):
    clean_result, low_level_result, high_level_result = (
        corrupt_table(name, NUMERIC_TABLE, level) for level in (0, 0.2, 0.8)
    )
    amounts = [
        result.relabelled.sum() + abs(result.table.X - NUMERIC_TABLE.X).sum()
        for result in (low_level_result, high_level_result)
    ]
    assert not clean_result.chosen.any()
    assert 0 < amounts[0] < amounts[1]


@pytest.mark.parametrize("name", NAMES)
def test_same_seed_gives_same_result(name):
    first_table = corrupt_table(name, NUMERIC_TABLE, 0.3, seed=5).table
    second_table = corrupt_table(name, NUMERIC_TABLE.take(np.arange(len(NUMERIC_TABLE))), 0.3, seed=5).table
    assert (first_table.y == second_table.y).all() and (first_table.X == second_table.X).all()


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"jittered_uniform", "border_row_gaussian"}))
def test_a_higher_level_keeps_the_rows_and_labels_of_a_lower_one(name):
    low_level_result, high_level_result = (
        corrupt_table(name, NUMERIC_TABLE, 0.2),
        corrupt_table(name, NUMERIC_TABLE, 0.5),
    )
    assert high_level_result.chosen[low_level_result.chosen].all()
    assert (high_level_result.table.y == low_level_result.table.y)[low_level_result.relabelled].all()


@pytest.mark.parametrize("name", NAMES)
def test_degenerate_folds_of_supported_data_are_corrupted(name):
    model = make_noise(name)
    assert get_decline_reason(model, NUMERIC_TABLE) is None
    assert (get_decline_reason(model, MIXED_TABLE) is not None) == (name in NUMERIC_ONLY_MODELS)
    table = NUMERIC_TABLE if name in NUMERIC_ONLY_MODELS else MIXED_TABLE
    for fold in (table, *FOLDS[table].values()):
        for level in (0.3, 1):
            assert (np.isnan(corrupt_table(model, fold, level).table.X) == np.isnan(fold.X)).all()


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"row_resample", "row_shuffle"}))
def test_near_constant_column_is_treated_as_constant(name):
    near_constant_column = np.where(np.arange(len(NUMERIC_TABLE)) % 3, 0.3, 0.1 + 0.2)
    tables = [
        NUMERIC_TABLE.with_values(np.c_[column, NUMERIC_TABLE.X[:, :2]])
        for column in (near_constant_column * 0 + 0.3, near_constant_column)
    ]
    constant_result, near_constant_result = (corrupt_table(name, table, 0.4) for table in tables)
    assert (constant_result.table.y == near_constant_result.table.y).all()
    assert (constant_result.table.X == near_constant_result.table.X)[:, 1:].all()
    assert (near_constant_result.table.X[:, 0] == near_constant_column).all()


def test_none_changes_nothing():
    assert not corrupt_table("none", MIXED_TABLE, 1).chosen.any()


def test_the_manual_lists_every_model_and_all_72_ids():
    manual = (Path(__file__).parents[3] / "docs" / "noise.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"`{name}`" not in manual] == []
    assert len(set(re.findall(r"\b[a-z]+_[a-z]+_[lac]n\b", manual))) == 72
