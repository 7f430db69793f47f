"""The scikit-learn adapters match scikit-learn, and handle inputs that it rejects."""

import shlex
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from manual import read_code_blocks
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import noisesweep as ns
from noisesweep.cli import main

TREE_PATH = "sklearn.tree.DecisionTreeClassifier"


@pytest.mark.parametrize(
    ("name", "parameters", "reference"),
    [
        ("naive_bayes", {}, GaussianNB()),
        (
            "svm",
            {"C": 0.1, "kernel": "poly", "degree": 2},
            SVC(C=0.1, kernel="poly", degree=2, break_ties=True),
        ),
        ("knn", {"n_neighbors": 30}, KNeighborsClassifier(30)),
        ("logistic", {"C": 0.01}, LogisticRegression(alpha=100)),
        (
            "gradient_boosting",
            {"max_iter": 2},
            HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=10),
        ),
        ("sklearn", {"estimator": TREE_PATH, "max_depth": 1}, DecisionTreeClassifier(max_depth=1)),
    ],
)
def test_predictions_match_scikit_learn(name, parameters, reference):
    X, y = load_wine(return_X_y=True)
    expected = make_pipeline(StandardScaler(), reference).fit(X, y).predict(X)
    assert (expected != y).any()
    np.testing.assert_array_equal(ns.make_learner(name, **parameters).fit(X, y).predict(X), expected)


def test_gradient_boosting_accepts_a_singleton_class_in_a_large_table():
    X, y = np.arange(10_050.0)[:, None], np.r_[np.arange(10_049) // 5100, 2]
    assert ns.make_learner("gradient_boosting", max_iter=2).fit(X, y).score(X, y) > 0.99


def test_naive_bayes_uses_smoothed_level_frequencies():
    X = pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", "rain"], "constant": 1.0})
    model = ns.make_learner("naive_bayes").fit(X, ["go", "go", "go", "stay", "stay"])
    # Laplace smoothing adds 1 to each of three levels: sun, rain and missing.
    joint_probabilities = np.array([3 / 5 * (2 + 1) / (3 + 3), 2 / 5 * (0 + 1) / (2 + 3)])
    np.testing.assert_allclose(model.predict_proba(X[:1])[0], joint_probabilities / joint_probabilities.sum())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "learner.estimator"),
        ({"estimator": "SVC"}, "not a dotted path"),
        ({"estimator": ".svm.SVC"}, "not a dotted path"),
        ({"estimator": "sklearn.trees.Tree"}, "No module named 'sklearn.trees'"),
        ({"estimator": "sklearn.tree.DecisionTreeClasifier"}, "Did you mean 'DecisionTreeClassifier'"),
        ({"estimator": "sklearn.tree.plot_tree"}, "not the class of a scikit-learn classifier"),
        ({"estimator": "sklearn.tree.DecisionTreeRegressor"}, "not a classifier"),
        ({"estimator": "sklearn.ensemble.VotingClassifier"}, "missing 1 required .* 'estimators'"),
        ({"estimator": TREE_PATH, "max_dept": 2}, "Did you mean 'max_depth'"),
    ],
)
def test_invalid_estimator_raises_a_specific_error(parameters, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        ns.make_learner("sklearn", **parameters)


def test_mlp_probabilities_match_scikit_learn():
    X, y = load_wine(return_X_y=True)
    parameters = {"hidden_layer_sizes": (6, 5), "max_iter": 5, "random_state": 0}
    with pytest.warns(ConvergenceWarning):
        expected = make_pipeline(StandardScaler(), MLPClassifier(**parameters)).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(ns.make_learner("mlp", **parameters).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_mlp_propagates_keyboard_interrupt(early_stopping, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        ns.make_learner("mlp", early_stopping=early_stopping).fit(*load_wine(return_X_y=True))


def test_display_name_is_the_estimator_class_name():
    assert ns.make_learner("sklearn", estimator=TREE_PATH).display_name == "DecisionTreeClassifier"
    assert ns.make_learner("svm").display_name is None


@pytest.mark.parametrize("labels", [[1, 1, 2], ["many", "many", "few"]])
def test_class_weight_keys_are_the_original_labels(labels):
    model = ns.make_learner("sklearn", estimator=TREE_PATH, class_weight={labels[0]: 0.25})
    assert model.fit(np.zeros((3, 1)), labels).predict([[0]]) == [labels[2]]


class FakeCatBoostClassifier:
    """CatBoost's calling convention around a decision tree. CatBoost has no build for Python 3.15."""

    def __init__(self, iterations, depth, random_seed, **_options):
        assert isinstance(random_seed, int)
        self.tree = DecisionTreeClassifier(max_depth=depth, random_state=0)

    def fit(self, X, y, sample_weight=None):
        self.tree.fit(X, y, sample_weight)
        return self

    def predict_proba(self, X):
        return self.tree.predict_proba(X)


def test_documented_wrapper_recipe_runs_in_a_sweep(tmp_path, monkeypatch):
    page = "learners/scikit-learn.md"
    (tmp_path / "my_learners.py").write_text(read_code_blocks(page, "python")[-1])
    monkeypatch.setitem(sys.modules, "catboost", SimpleNamespace(CatBoostClassifier=FakeCatBoostClassifier))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["noisesweep"])
    arguments = shlex.split(read_code_blocks(page, "sh")[-1])[1:]
    assert main([*arguments, "executor=inline", "report=false", "tracking.enabled=false"]) == 0
    accuracies = ns.load_results(tmp_path / "results").query("level == 0").set_index("learner.depth").accuracy
    assert accuracies[1] < 0.7 < 0.85 < accuracies[4]
