"""Predictions do not depend on the representation of the data."""

from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from every_learner import NATIVE_LEARNER_NAMES, make_seeded_learner, parametrize_all_learners
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier

TRAINING_ROW_COUNT = 150
SEEDS = range(2)
NUMERIC_COLUMNS = ["a", "b", "c"]
# The fraction of test rows that may lie on a threshold, or between two equally probable classes.
MAX_MISMATCH_FRACTION = 0.02


def make_data(seed):
    """Return training rows followed by as many test rows. Values are integers, exact in every dtype."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, 2 * TRAINING_ROW_COUNT, p=[0.2, 0.33, 0.47])
    centres = np.array([[2, 0, 0], [0, 2, 1], [0, 0, -1]])
    X = pd.DataFrame(
        (1000 * (centres[y] + 0.7 * rng.normal(size=(len(y), 3)))).round(), columns=NUMERIC_COLUMNS
    )
    X["kind"] = pd.Categorical(np.where(rng.random(len(y)) < 0.4, y, rng.integers(3, size=len(y))))
    X["c"] = X["c"].mask(rng.random(len(y)) < 0.1 * (seed % 2))
    return X, y


def fit_and_predict(name, X, y, weights=None):
    return (
        make_seeded_learner(name)
        .fit(X[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT], weights)
        .predict(X[TRAINING_ROW_COUNT:])
    )


@cache
def compute_baseline_predictions(name, seed):
    X, y = make_data(seed)
    predictions = fit_and_predict(name, X, y)
    assert name == "majority" or (predictions == y[TRAINING_ROW_COUNT:]).mean() > 0.55
    return predictions


def to_timedelta_column(column):
    return pd.to_timedelta(column, "s")


TRANSFORMS = {
    "small units": lambda column: column * 1e-9,
    "tiny units": lambda column: column * 1e-303,
    "huge units": lambda column: column * 1e300,
    "a unit each": lambda column: column * {"a": 2.54e-12, "b": 3.6e15, "c": 0.1}[column.name],
    "a far origin": lambda column: column / 1024 + 1.7e9,
    "float32": lambda column: column.astype("float32"),
    "nullable integers": lambda column: column.astype("Int16"),
    "Decimal": lambda column: column.map(Decimal, na_action="ignore"),
    "timedelta": to_timedelta_column,
    "datetime": lambda column: pd.Timestamp("2024-05-01") + to_timedelta_column(column),
}


@parametrize_all_learners
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_predictions_are_invariant_to_scale_offset_and_dtype(name, transform):
    for seed in SEEDS:
        X, y = make_data(seed)
        X = X.assign(**{column: TRANSFORMS[transform](X[column]) for column in NUMERIC_COLUMNS})
        assert (
            fit_and_predict(name, X, y) != compute_baseline_predictions(name, seed)
        ).mean() <= MAX_MISMATCH_FRACTION


@parametrize_all_learners
def test_predictions_are_invariant_to_the_scale_of_fractional_weights(name):
    for seed in SEEDS:
        X, y = make_data(seed)
        weights = np.random.default_rng(seed).uniform(0.2, 2, TRAINING_ROW_COUNT)
        expected = fit_and_predict(name, X, y, weights)
        for scale in (1 / weights.sum(), 1e-300, 1e300):
            assert (fit_and_predict(name, X, y, weights * scale) != expected).mean() <= MAX_MISMATCH_FRACTION


@parametrize_all_learners
def test_predictions_are_invariant_to_class_names(name):
    for seed, names in zip(SEEDS, np.array([["z", "m", "a"], ["m", "a", "z"]]), strict=True):
        X, y = make_data(seed)
        assert (
            fit_and_predict(name, X, names[y]) != names[compute_baseline_predictions(name, seed)]
        ).mean() <= MAX_MISMATCH_FRACTION


@pytest.mark.parametrize("name", [name for name in NATIVE_LEARNER_NAMES if name != "majority"])
def test_learner_works_inside_scikit_learn_adaboost(name):
    X, y = load_iris(return_X_y=True)
    assert (
        AdaBoostClassifier(make_seeded_learner(name), n_estimators=3, random_state=0).fit(X, y).score(X, y)
        > 0.9
    )
