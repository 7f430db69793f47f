"""Tests of the noise corrections against their formulas and the data-generating process."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import noisesweep as ns
from noisesweep.plugins._shared.out_of_fold import predict_out_of_fold
from noisesweep.plugins.ensemblers.corrections import compute_importance_weights
from noisesweep.plugins.learners.majority import Majority

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:cleanlab")
NAMES = ("forward_correction", "importance_reweighting", "clean_learning")
TRANSITIONS = np.array([[0.6, 0.4], [0.1, 0.9]])


def make_noisy_data(row_count, slope):
    """Return X and noisy labels. The log odds of the true class are `slope` times x."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 1))
    truth = (rng.random(row_count) < expit(slope * X[:, 0])).astype(int)
    return X, (rng.random(row_count) < TRANSITIONS[truth, 1]).astype(int)


def test_importance_weights_match_liu_tao_formula():
    positive_probabilities, y = np.linspace(0.41, 0.89, 10), np.arange(10) % 2
    probabilities, flip_rates = (
        np.c_[1 - positive_probabilities, positive_probabilities],
        1 - TRANSITIONS.diagonal(),
    )
    label_probabilities = probabilities[np.arange(10), y]
    np.testing.assert_allclose(
        compute_importance_weights(y, probabilities, TRANSITIONS),
        (label_probabilities - flip_rates[1 - y]) / (1 - flip_rates.sum()) / label_probabilities,
    )


def test_forward_correction_minimises_forward_loss():
    def compute_loss(coefficients):
        probability = expit(coefficients[0] + coefficients[1] * X[:, 0])
        return -np.log((1 - probability) * TRANSITIONS[0, y] + probability * TRANSITIONS[1, y]).sum()

    X, y = make_noisy_data(500, 2)
    coefficients = minimize(compute_loss, [0, 1]).x
    learner = LogisticRegression(C=1e9, tol=1e-7)
    model = ns.make_ensemble("forward_correction", learner, transitions=TRANSITIONS.tolist(), rounds=60).fit(
        X, y
    )
    np.testing.assert_allclose(
        model.predict_proba(X)[:, 1], expit(coefficients[0] + coefficients[1] * X[:, 0]), atol=0.005
    )


@pytest.mark.parametrize("name", NAMES[:2])
def test_correction_estimates_transitions_and_restores_boundary(name):
    X, y = make_noisy_data(4000, 8)
    model = ns.make_ensemble(name, "logistic", random_state=0).fit(X, y)
    np.testing.assert_allclose(model.transitions_, TRANSITIONS, atol=0.03)
    baseline_error, corrected_error = (
        (candidate.predict(X) != (X[:, 0] > 0)).mean()
        for candidate in (ns.make_learner("logistic").fit(X, y), model)
    )
    assert corrected_error < baseline_error / 2


def test_clean_learning_matches_cleanlab(monkeypatch):
    cleanlab = pytest.importorskip("cleanlab.classification")
    X, y = make_noisy_data(300, 4)
    probabilities = LogisticRegression().fit(X, y).predict_proba(X)
    monkeypatch.setattr(
        "noisesweep.plugins.ensemblers.refitting.predict_out_of_fold", lambda *_: probabilities
    )
    reference_model = cleanlab.CleanLearning(LogisticRegression(), find_label_issues_kwargs={"n_jobs": 1})
    model = ns.make_ensemble("clean_learning", LogisticRegression()).fit(X, y)
    np.testing.assert_allclose(
        model.predict_proba(X), reference_model.fit(X, y, pred_probs=probabilities).predict_proba(X)
    )


@pytest.mark.parametrize("transitions", [[[1]], [[0.5, 0.4], [0, 1]]])
def test_invalid_transition_matrix_raises(transitions):
    with pytest.raises(ns.NoisesweepError, match="rows that sum to 1"):
        ns.make_ensemble("forward_correction", "majority", transitions=transitions).fit(
            *make_noisy_data(20, 1)
        )


def test_inner_folds_do_not_split_groups():
    class MemorisingLearner(Majority):
        def _fit(self, table, sample):
            super()._fit(table, sample)
            self.training_values_ = table.X[sample.copies > 0, 0]

        def table_proba(self, X):
            return np.eye(2)[np.isin(X[:, 0], self.training_values_).astype(int)]

    groups = np.arange(60) // 3
    table = ns.Table.from_frame(groups[:, None], np.arange(60) % 2)
    for table_groups, has_leak in ((groups, False), (None, True)):
        probabilities = predict_out_of_fold(
            MemorisingLearner,
            replace(table, groups=table_groups),
            ns.Sample.from_row_count(60),
            5,
            np.random.default_rng(0),
        )
        assert probabilities[:, 1].any() == has_leak


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("learner", ["logistic", "knn", "svm", "cart"])
@pytest.mark.parametrize("y", ["a", "ab", "aaaaaab", "aaaabbbbc"])
def test_correction_fits_tiny_tables(name, learner, y):
    X = np.arange(len(y))[:, None]
    model = ns.make_ensemble(name, learner, random_state=0).fit(X, list(y))
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
