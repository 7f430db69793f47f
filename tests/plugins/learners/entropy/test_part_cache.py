"""Tests that PART's cache for integer weights gives the rules of the uncached algorithm."""

import numpy as np
import pytest
from generated_data import generate_data

from noisesweep import Sample, Table
from noisesweep.plugins.learners.entropy import PART, row_sets, split_cache


def assert_matches_uncached(table, copies, **parameters):
    # Explicit weights disable the cache.
    expected = PART(**parameters).fit_table(table, Sample(copies, np.ones(len(table)), scaled=True))
    assert expected.size() > 1
    assert PART(**parameters).fit_table(table, Sample(copies)).describe() == expected.describe()


def make_noisy_table(seed, row_count=1500):
    """Return a table with nominal, rounded, continuous, partly tied and closely spaced attributes."""
    rng, class_count = np.random.default_rng(seed), 2 + 3 * (seed % 3)
    dataset = generate_data(row_count, class_count=class_count, seed=seed, nominal_levels=(2, 4, 70))
    y = dataset.table().y
    signals = rng.normal(size=(3, class_count))[:, y] + rng.normal(size=(3, row_count))
    X = dataset.X.assign(
        continuous=signals[0],
        tied=np.where(rng.random(row_count) < 0.4, signals[1].round(), signals[1]),
        close=(10 * signals[2]).round() * 4e-6,
    )
    return Table.from_frame(
        X, np.where(rng.random(row_count) < 0.2, rng.integers(class_count, size=row_count), y)
    )


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (split_cache, "MIN_SORTED_ROWS", 0),
        (split_cache, "MAX_SORTED_CLASSES", 0),
        (split_cache, "MAX_FRAME_COUNT", 1),
        (split_cache, "MAX_CACHE_BYTES", 4000),
        (row_sets, "MAX_ROW_SET_DEPTH", 2),
    ],
)
def test_rules_do_not_depend_on_cache_limits(module, limit, value, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    for seed in range(3):
        table = make_noisy_table(seed)
        assert_matches_uncached(table, np.ones(len(table)))


@pytest.mark.parametrize("parameters", [{}, {"precision": "original"}, {"min_leaf": 30}], ids=str)
@pytest.mark.parametrize("mean_copies", [1, 3, 8])
def test_rules_match_with_copied_rows(mean_copies, parameters):
    for seed in range(3):
        table = make_noisy_table(seed, row_count=900)
        assert_matches_uncached(
            table, np.random.default_rng(seed).poisson(mean_copies, len(table)), **parameters
        )


def test_near_ties_between_cuts_are_broken_in_scan_order():
    # With this many rows and so weak a signal, adjacent cuts differ by less than the tie margin.
    rng = np.random.default_rng(0)
    for _ in range(10):
        x = rng.random(60_000)
        y = rng.random(len(x)) < 0.46 + 0.08 * x
        assert_matches_uncached(
            Table.from_frame(x[:, None], y), np.ones(len(x)), min_leaf=6_000, confidence=0.5
        )
