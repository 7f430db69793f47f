"""Tests of the corrections that use trusted rows."""

from dataclasses import replace

import numpy as np
import pytest
from noise_tables import corrupt_table, make_blobs, make_degenerate_folds, make_mixed_table

import noisesweep as ns

NAMES = ("gold_correction", "trusted_relabelling")
TABLE = make_blobs(200, 200, 200, spread=0.7)
IS_TRUSTED = np.arange(600) < 60
# Most rows of class 0 are labelled 1, which no method can detect without true labels.
TRANSITIONS = np.array([[0.3, 0.7, 0], [0, 1, 0], [0, 0, 1]])
NOISY_LABELS = np.where((TABLE.y == 0) & (np.random.default_rng(0).random(600) < 0.7), 1, TABLE.y)
Y = np.where(IS_TRUSTED, TABLE.y, NOISY_LABELS)


def make_model(name, learner="naive_bayes", **parameters):
    return ns.make_ensemble(name, learner, random_state=0, **parameters)


def fit_with_inputs(model, table, sample=None, **inputs):
    return model.fit_table(replace(table, inputs=inputs), sample)


@pytest.mark.parametrize("name", NAMES)
def test_systematic_noise_is_corrected(name):
    assert ns.make_learner("knn").fit(TABLE.X, Y).score(TABLE.X, TABLE.y) < 0.8
    assert make_model(name, "knn").fit(TABLE.X, Y, trusted=IS_TRUSTED).score(TABLE.X, TABLE.y) > 0.93


def test_gold_correction_estimates_transitions():
    model = make_model("gold_correction", "knn").fit(TABLE.X, Y, trusted=IS_TRUSTED)
    np.testing.assert_allclose(model.transitions_, TRANSITIONS, atol=0.12)


def test_relabelling_keeps_trusted_labels_and_uses_unverified_labels():
    # The attributes are uninformative, so only the pairs of labels reveal that the classes are rotated.
    table = TABLE.with_values(np.random.default_rng(1).normal(size=(600, 2)))
    rotated_labels = (table.y + 1) % 3
    table = table.with_labels(np.where(IS_TRUSTED, table.y, rotated_labels))
    model = make_model("trusted_relabelling")
    model.fit(table.X, table.y, trusted=IS_TRUSTED, unverified_labels=rotated_labels)
    assert (model.training_labels_ == TABLE.y)[IS_TRUSTED].all()
    assert (model.training_labels_ == TABLE.y).mean() > 0.95


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("is_trusted", [False, True])
def test_correction_equals_learner_if_no_or_all_rows_are_trusted(name, is_trusted):
    learner = ns.make_ensemble("bagging", "naive_bayes", vote="average")
    model = make_model(name, learner).fit(TABLE.X, Y, trusted=np.full(600, is_trusted))
    expected = learner.fresh(0).fit(TABLE.X, Y).predict_proba(TABLE.X)
    np.testing.assert_array_equal(model.predict_proba(TABLE.X), expected)


def test_trusted_only_equals_learner_on_trusted_rows():
    expected = ns.make_learner("knn").fit(TABLE.X[IS_TRUSTED], Y[IS_TRUSTED]).predict_proba(TABLE.X)
    model = make_model("trusted_only", "knn")
    np.testing.assert_allclose(model.fit(TABLE.X, Y, trusted=IS_TRUSTED).predict_proba(TABLE.X), expected)
    np.testing.assert_allclose(model.fit(TABLE.X, Y).predict_proba(TABLE.X), 1 / 3)


@pytest.mark.parametrize("name", [*NAMES, "trusted_only"])
def test_zero_weight_rows_are_ignored(name):
    is_present = np.arange(600) % 3 > 0
    weighted_model = make_model(name).fit(TABLE.X, Y, is_present, trusted=IS_TRUSTED)
    subset_model = make_model(name).fit(TABLE.X[is_present], Y[is_present], trusted=IS_TRUSTED[is_present])
    np.testing.assert_allclose(weighted_model.predict_proba(TABLE.X), subset_model.predict_proba(TABLE.X))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*NAMES, "trusted_only"])
def test_one_trusted_row_on_degenerate_folds_gives_valid_probabilities(name):
    for fold in make_degenerate_folds(make_mixed_table()).values():
        model = fit_with_inputs(make_model(name), fold, trusted=np.arange(len(fold)) == 0)
        np.testing.assert_allclose(model.table_proba(fold.X).sum(axis=1), 1)


def test_relabelling_without_unverified_labels_still_uses_noisy_labels():
    # The classes overlap, so the attributes alone misclassify about a fifth of the rows.
    table, is_trusted = make_blobs(500, 500, spread=2), np.arange(1000) < 100
    y = np.where(is_trusted, table.y, corrupt_table("uniform", table, 0.05).table.y)
    model = make_model("trusted_relabelling").fit(table.X, y, trusted=is_trusted)
    assert (model.training_labels_ != table.y).mean() < 0.1
