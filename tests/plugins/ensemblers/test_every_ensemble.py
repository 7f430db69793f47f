"""Invariants of every ensemble and noise correction."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import noisesweep as ns
from noisesweep.kinds import Kind
from noisesweep.registry.registry import get_current_registry

pytestmark = pytest.mark.parametrize(
    "name",
    [
        name
        for name in get_current_registry().get_components(Kind.ENSEMBLE)
        if name not in ("none", "trusted_only")
    ],
)
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=300)
X = RNG.normal(size=(300, 4)) + 2 * np.eye(3, 4)[Y]
WEIGHTS = RNG.uniform(0.2, 2, 150)


def fit_and_predict(name, X=X, y=Y, weights=WEIGHTS):
    model = ns.make_ensemble(name, "naive_bayes", random_state=0)
    return model.fit(X[:150], y[:150], weights).predict(X[150:])


def test_predictions_are_invariant_to_units_weight_scale_and_class_names(name):
    expected, names = fit_and_predict(name), np.array(["z", "a", "m"])
    assert (expected == Y[150:]).mean() > 0.7
    np.testing.assert_array_equal(
        fit_and_predict(name, X * [1e-300, 1e300, 1, 1] + [0, 0, 1.7e9, 0]), expected
    )
    np.testing.assert_array_equal(fit_and_predict(name, weights=WEIGHTS * 1e-200), expected)
    assert (fit_and_predict(name, y=names[Y]) != names[expected]).mean() <= 0.03  # Votes may be tied.


def test_low_weight_rows_have_little_influence(name):
    is_low_weight = np.arange(150) % 3 > 0
    y = np.r_[np.where(is_low_weight, (Y[:150] + 1) % 3, Y[:150]), Y[150:]]
    assert (fit_and_predict(name, y=y, weights=np.where(is_low_weight, 1e-3, 1)) == Y[150:]).mean() > 0.65
    assert (fit_and_predict(name, y=y, weights=None) == Y[150:]).mean() < 0.4


def test_fit_does_not_mutate_template_or_earlier_models(name):
    template = ns.make_ensemble(name, ns.SklearnLearner(LogisticRegression(warm_start=True)))
    serialized_template, table = pickle.dumps(template), ns.Table.from_frame(X, Y)
    first_model = template.fresh(0).fit_table(table)
    expected = first_model.table_proba(X)
    template.fresh(0).fit_table(table.with_labels((Y + 1) % 3))
    assert pickle.dumps(template) == serialized_template
    np.testing.assert_array_equal(first_model.table_proba(X), expected)


def test_text_reaches_the_learner_in_its_own_form(name):
    words = np.array(["red apple", "green pear", "blue plum"])[Y]
    frame = pd.DataFrame(
        {"comment": [f"a {word} on table {row} of the room" for row, word in enumerate(words)]}
    )
    model = ns.make_ensemble(name, "logistic", random_state=0)
    keywords = {"trusted": np.arange(300) < 30} if "trusted" in getattr(model, "needs", ()) else {}
    assert model.fit(frame, Y, **keywords).score(frame, Y) == 1
    assert (model.text_encoder_ is None) == (name != "random_subspace")
