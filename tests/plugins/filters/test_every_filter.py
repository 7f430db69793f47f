"""Invariants of every filter."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from noise_tables import (
    corrupt_table,
    make_blobs,
    make_degenerate_folds,
    make_line_table,
    make_mixed_table,
    run_filter,
)
from sklearn.metrics import roc_auc_score

from noisesweep import Table, TableClassifier, find_suspects, make_filter
from noisesweep.plugins.filters import FILTER_FACTORIES
from noisesweep.plugins.filters.voters import make_stratified_partitions

NAMES = [factory.__name__.removeprefix("make_") for factory in FILTER_FACTORIES]
FAST_PARAMETERS = {"harf": {"trees": 50, "folds": 4}, "data_oob": {"members": 100}, "aum": {"stages": 5}}

pytestmark = pytest.mark.filterwarnings("error", "ignore:The filter flagged", "ignore::DeprecationWarning")


def run_fast_filter(name, table):
    return run_filter(name, table, **FAST_PARAMETERS.get(name, {}))


def make_frame(seed):
    """Return four overlapping classes with a fifth of the labels redrawn, so that votes are often tied."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=120)
    X = pd.DataFrame(
        {
            "real": (y + rng.normal(size=120)).astype(np.float32).astype(float),
            "gaps": np.where(rng.random(120) < 0.1, np.nan, rng.integers(4096, size=120) / 1024 + y % 2),
            "whole": rng.integers(500, size=120) + 100.0 * y,
            "colour": np.array(list("rgb"))[np.where(rng.random(120) < 0.5, y % 3, 0)],
        }
    )
    return X, np.array(list("abcd"))[np.where(rng.random(120) < 0.2, rng.integers(4, size=120), y)]


@cache
def get_reference_verdict(name, seed):
    return run_fast_filter(name, Table.from_frame(*make_frame(seed)))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("seed", "names"), [(0, "dcba"), (1, [30, 4, 100, 2])])
def test_verdict_is_invariant_to_class_names(name, seed, names):
    (X, y), renaming = make_frame(seed), dict(zip("abcd", names, strict=True))
    table = Table.from_frame(X, [renaming[label] for label in y])
    expected, verdict = get_reference_verdict(name, seed), run_fast_filter(name, table)
    assert expected.suspects.any() and (verdict.suspects == expected.suspects).all()
    assert np.array_equal(verdict.scores, expected.scores)
    if expected.suggested is not None:
        class_indices = np.array([*map(table.classes.index, names), -1])
        assert (verdict.suggested == class_indices[expected.suggested]).all()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("seed", "transform"),
    [
        (0, lambda X: X.assign(real=X.real * 1e-30, gaps=X.gaps * 1e-6, whole=X.whole * 1e30)),
        (1, lambda X: X.assign(real=X.real - 1000, gaps=X.gaps + 1e6, whole=X.whole + 1.7e9)),
        (
            0,
            lambda X: X.astype(
                {"real": "float32", "gaps": "Float64", "whole": "int16", "colour": "category"}
            ),
        ),
    ],
    ids=["unit", "origin", "dtype"],
)
def test_verdict_is_invariant_to_units_origins_and_dtypes(name, seed, transform):
    X, y = make_frame(seed)
    assert (
        run_fast_filter(name, Table.from_frame(transform(X), y)).suspects
        == get_reference_verdict(name, seed).suspects
    ).all()


@pytest.mark.parametrize(
    "name", ["enn", "aenn", "ge", "tomek", "confident_learning", "aum", "knn_shapley", "simifeat"]
)
def test_near_constant_column_is_treated_as_constant(name):
    X, y = make_frame(0)
    columns = (0.3, np.where(y == "a", 0.3, 0.1 + 0.2))
    constant_verdict, near_constant_verdict = (
        run_fast_filter(name, Table.from_frame(X.assign(total=column), y)) for column in columns
    )
    assert (constant_verdict.suspects == near_constant_verdict.suspects).all()


@pytest.mark.parametrize("name", NAMES)
def test_injected_errors_are_flagged_ranked_and_corrected(name):
    clean_table = make_mixed_table(300)
    result = corrupt_table("uniform", clean_table, 0.1)
    verdict, is_wrong = run_fast_filter(name, result.table), result.changed
    # One row of a Tomek link is usually correct, and edge_boost flags only 5% of the rows.
    precision, recall = {"tomek": (0.3, 0.2), "edge_boost": (0.4, 0.25), "aenn": (0.3, 0.6)}.get(
        name, (0.4, 0.6)
    )
    assert is_wrong[verdict.suspects].mean() > precision and verdict.suspects[is_wrong].mean() > recall
    assert (verdict.suspects == run_fast_filter(name, result.table).suspects).all()
    if name != "tomek":
        assert (
            verdict.scores.min() >= 0
            and verdict.scores.max() <= 1
            and roc_auc_score(is_wrong, verdict.scores) > 0.85
        )
    if name not in {"tomek", "knn_shapley", "edge_boost"}:
        assert (verdict.suggested == clean_table.y)[is_wrong & verdict.suspects].mean() > 0.8


@pytest.mark.parametrize("name", NAMES)
def test_verdict_is_valid_on_degenerate_folds(name):
    table = make_mixed_table(40)
    grouped_tables = [
        replace(make_mixed_table(40), groups=groups) for groups in (np.zeros(40), np.arange(40) == 3, table.y)
    ]
    for fold in (*make_degenerate_folds(make_mixed_table()).values(), *grouped_tables):
        verdict = run_fast_filter(name, fold)
        assert verdict.suspects.shape == (len(fold),) and not verdict.suspects.all()
        assert verdict.scores is None or ((verdict.scores >= 0) & (verdict.scores <= 1)).all()
        assert verdict.suggested is None or np.isin(verdict.suggested, [-1, *fold.y]).all()


IN_SAMPLE_FILTERS = {
    "cvcf",
    "c45_voting",
    "c45_iterated_voting",
    "c45_robust",
    "inffc",
    "ipf",
    "edge_boost",
    "aum",
}


@pytest.mark.parametrize("name", sorted(set(NAMES) - IN_SAMPLE_FILTERS - {"tomek"}))
def test_mislabelled_group_is_flagged(name):
    # The first of 60 patients, with six visits each, has the wrong label at every visit.
    patients, groups = make_blobs(30, 30, spread=0.4), np.repeat(np.arange(60), 6)
    visits = patients.take(groups).with_labels(patients.y[groups] ^ (groups == 0))
    verdict = run_fast_filter(name, replace(visits, groups=groups))
    assert verdict.suspects[:6].all() and verdict.suspects[6:].mean() < 0.25


@pytest.mark.parametrize("name", ["classification", "ensemble_filter", "cvcf", "c45_voting", "ipf", "harf"])
def test_inner_folds_do_not_split_groups(name, monkeypatch):
    training_copies, fit_table = [], TableClassifier.fit_table
    monkeypatch.setattr(
        TableClassifier,
        "fit_table",
        lambda *arguments: training_copies.append(arguments[2].copies) or fit_table(*arguments),
    )
    run_fast_filter(name, replace(make_blobs(30, 30, spread=0.1), groups=np.arange(60) // 3))
    assert training_copies and not any(
        np.ptp(copies.reshape(20, 3), axis=1).any() for copies in training_copies
    )


def test_partitions_are_stratified():
    table = make_blobs(20, 10, 3)
    partition_masks = make_stratified_partitions(table, np.ones(33, dtype=bool), 5, np.random.default_rng(0))
    assert (np.sum(partition_masks, axis=0) == 1).all()
    assert (
        sorted(table.take(mask).class_sizes.tolist() for mask in partition_masks)
        == [[4, 2, 0]] * 2 + [[4, 2, 1]] * 3
    )


def test_flagging_whole_class_or_table_warns():
    with pytest.warns(UserWarning, match="every row of the class 'b'"):
        assert np.flatnonzero(find_suspects(np.arange(5)[:, None], list("aabaa"), "enn")).tolist() == [2]
    with pytest.warns(UserWarning, match="keeps them all"):
        assert not run_filter("tomek", make_line_table([0, 1], "ab")).suspects.any()


def test_none_flags_no_rows():
    assert not make_filter("none").suspects(make_line_table([0, 0], "ab"), np.random.default_rng(0)).any()


def test_find_suspects_accepts_arrays():
    X, y = np.r_[:20, 50:70][:, None], np.repeat(["low", "high"], 20)
    y[7] = "high"
    assert np.flatnonzero(find_suspects(X, y)).tolist() == [7]


def test_the_manual_lists_every_filter():
    manual = (Path(__file__).parents[3] / "docs" / "filters.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"| `{name}` |" not in manual] == []
