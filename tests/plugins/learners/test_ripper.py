"""Tests that RIPPER's optimisations do not change its rules. test_peer_agreement.py compares with JRip."""

from collections import Counter
from itertools import pairwise
from math import comb

import numpy as np
import pandas as pd
import pytest
from generated_data import generate_data
from reference_ripper import ReferenceRipper, draw_prune_mask
from scipy.stats import chisquare

import noisesweep as ns
from noisesweep.plugins.learners.ripper import Ripper


def assert_matches_reference(table, sample, seed, **parameters):
    rules = Ripper(random_state=seed, **parameters).fit_table(table, sample).rules_
    reference = ReferenceRipper(table, sample, seed, **parameters)
    conditions = list(zip(rules.attributes, rules.operators, rules.values, strict=True))
    assert [conditions[start:stop] for start, stop in pairwise(rules.starts)] == reference.rules
    np.testing.assert_allclose(rules.class_weights, reference.class_weights, atol=1e-9)


def make_random_case(seed):
    rng = np.random.default_rng(seed)
    row_count, class_count = rng.integers(30, 400), rng.integers(2, 6)
    levels = [(), (3, 5), (60,)][rng.integers(3)]
    data = generate_data(
        row_count,
        class_count=class_count,
        seed=seed,
        nominal_levels=levels,
        missing_rate=rng.choice([0, 0.15]),
    )
    table = data.table()
    copies = rng.poisson(1.0, row_count) if seed % 2 else np.ones(row_count)
    # Multiples of 0.25 sum exactly in any order.
    return table, ns.Sample(copies, rng.integers(1, 9, row_count) / 4 if seed % 3 == 0 else None, scaled=True)


@pytest.mark.parametrize("seed", range(12))
def test_rules_match_reference(seed):
    assert_matches_reference(*make_random_case(seed), seed)


@pytest.mark.parametrize(
    "parameters",
    [{"folds": 2}, {"folds": 100}, {"min_weight": 0}, {"min_weight": 9}, {"optimisations": 0}],
    ids=str,
)
def test_rules_match_reference_for_each_parameter(parameters):
    assert_matches_reference(*make_random_case(1), 0, **parameters)


@pytest.mark.parametrize("value_count", [2, 16, 17])
def test_rules_match_reference_with_few_distinct_values(value_count):
    rng = np.random.default_rng(value_count)
    X = rng.integers(value_count, size=(600, 19))
    y = np.where(rng.random(600) < 0.1, rng.integers(3, size=600), (X[:, 0] + X[:, 17]) * 1.4 // value_count)
    assert_matches_reference(ns.Table.from_frame(X, y), ns.Sample(rng.poisson(1.0, 600)), 0, optimisations=0)


@pytest.mark.parametrize("folds", [2, 3, 5])
def test_pruning_counts_match_round_robin_folds(folds):
    rng = np.random.default_rng(folds)
    for _ in range(200):
        sizes = rng.integers(rng.choice([3, 150]), size=4)
        labels = np.repeat(np.arange(4), sizes)
        uncovered_mask = rng.random(len(labels)) < rng.random()
        labels_by_fold = np.concatenate([labels[uncovered_mask][fold::folds] for fold in range(folds)])
        prune_mask = draw_prune_mask(
            uncovered_mask, np.cumsum([0, *sizes]), folds, rng.bit_generator.random_raw(1)
        )
        assert not (prune_mask & ~uncovered_mask).any()
        assert Counter(labels[prune_mask]) == Counter(
            labels_by_fold[len(labels_by_fold) * (folds - 1) // folds :]
        )


def test_all_partitions_are_equally_likely():
    uncovered_mask = np.isin(np.arange(130), [0, 5, 40, 63, 64, 69, 70, 100, 129])
    rng_state = np.zeros(1, np.uint64)
    partition_counts = Counter(
        draw_prune_mask(uncovered_mask, np.array([0, 70, 130]), 3, rng_state).tobytes() for _ in range(9000)
    )
    assert len(partition_counts) == comb(6, 2) * comb(3, 1)
    assert chisquare(list(partition_counts.values())).pvalue > 0.001


def test_rule_covers_the_minority_class_and_excludes_missing_values():
    X = pd.DataFrame({"dose": [1.5] * 12 + [4] * 30})
    model = Ripper(random_state=0).fit(X, ["ill"] * 12 + ["well"] * 30)
    assert model.describe().splitlines() == [
        "if dose <= 1.5 then ill (12 covered, 0 wrong)",
        "otherwise well (30 covered, 0 wrong)",
    ]
    assert model.size() == 2
    assert model.predict(pd.DataFrame({"dose": [0, 2, np.nan]})).tolist() == ["ill", "well", "well"]


def test_extreme_weights_give_valid_probabilities():
    table = generate_data(300, class_count=3, seed=0, missing_rate=0.1).table()
    weights = 10 ** np.random.default_rng(0).uniform(-30, 30, len(table))
    model = Ripper(random_state=0, min_weight=0).fit_table(
        table, ns.Sample(np.ones(len(table)), weights, scaled=True)
    )
    assert model.rules_.class_weights.sum() == pytest.approx(weights.sum())
    np.testing.assert_allclose(model.table_proba(table.X).sum(axis=1), 1)


@pytest.mark.parametrize("make_seed", [np.int64, np.random.RandomState, np.random.default_rng])
def test_random_state_accepts_integers_and_generators(make_seed):
    data = generate_data(300, class_count=3, seed=0)
    texts = [Ripper(random_state=make_seed(seed)).fit(data.X, data.y).describe() for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]
