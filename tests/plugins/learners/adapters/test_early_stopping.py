"""Early stopping of the boosted trees and the multilayer perceptron."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

import noisesweep as ns
from noisesweep.plugins.learners.adapters.early_stopping import select_validation_rows
from noisesweep.plugins.learners.adapters.mlp import MultilayerPerceptron

# Parameters with which each learner overfits noisy labels within a few dozen iterations.
OVERFITTING_PARAMETERS = {
    "gradient_boosting": {"max_iter": 30, "learning_rate": 0.4},
    "lightgbm": {"n_estimators": 30, "learning_rate": 0.4},
    "xgboost": {"n_estimators": 30, "learning_rate": 0.5},
    "mlp": {"max_iter": 100, "learning_rate_init": 0.02, "hidden_layer_sizes": 40},
}


@pytest.fixture(params=OVERFITTING_PARAMETERS)
def name(request):
    if request.param in ("lightgbm", "xgboost") and not find_spec(request.param):
        pytest.skip(f"needs the {request.param} extra")
    return request.param


def make_model(name, **parameters):
    defaults = {"early_stopping": True, "validation_fraction": 0.25, "n_iter_no_change": 5, "random_state": 0}
    return ns.make_learner(name, **OVERFITTING_PARAMETERS[name] | defaults | parameters)


def make_noisy_data(class_count):
    """Return 300 training rows, their labels, 500 test rows and their labels, with 30% label noise."""
    X, y = make_classification(
        800, 8, n_informative=4, n_classes=class_count, n_clusters_per_class=1, class_sep=1.5, random_state=0
    )
    noisy_y = ns.corrupt(X, y, level=0.3).y
    return X[:300], noisy_y[:300], X[300:], noisy_y[300:]


@pytest.mark.parametrize("class_count", [2, 3])
def test_early_stopping_reduces_overfitting_of_noisy_labels(name, class_count):
    X, noisy_y, test_X, test_y = make_noisy_data(class_count)
    full_model, stopped_model = (
        make_model(name, early_stopping=early_stopping).fit(X, noisy_y) for early_stopping in (False, True)
    )
    assert stopped_model.score(X, noisy_y) < full_model.score(X, noisy_y)
    stopped_loss, full_loss = (
        log_loss(test_y, model.predict_proba(test_X)) for model in (stopped_model, full_model)
    )
    assert stopped_loss < full_loss


def test_best_iteration_is_kept_regardless_of_n_iter_no_change(name):
    X, noisy_y, test_X, _ = make_noisy_data(3)
    probabilities = [
        make_model(name, n_iter_no_change=count).fit(X, noisy_y).predict_proba(test_X) for count in (10, 1000)
    ]
    np.testing.assert_array_equal(*probabilities)


def test_lightgbm_keeps_the_round_with_the_lowest_robust_validation_loss():
    pytest.importorskip("lightgbm", reason="needs the lightgbm extra")
    X, noisy_y, _, _ = make_noisy_data(3)
    models = [
        make_model("lightgbm", **parameters).fit(X, noisy_y).estimator_.estimator_.booster_
        for parameters in ({"loss": "log"}, {"loss": "gce", "q": 0}, {"loss": "gce", "q": 0.7})
    ]
    log_round, zero_q_round, gce_round = (model.best_iteration for model in models)
    assert log_round == zero_q_round < gce_round


@pytest.mark.parametrize("has_groups", [False, True])
def test_validation_set_shares_no_group_or_bootstrap_copy_with_the_training_set(has_groups, monkeypatch):
    def record_split(self, training, validation, n_iter_no_change):
        splits.append((training.X[:, 0], validation.X[:, 0]))

    splits = []
    monkeypatch.setattr(MultilayerPerceptron, "fit_with_early_stopping", record_split)
    unit_ids = np.arange(600) // (3 if has_groups else 1)
    table = ns.Table.from_frame(unit_ids[:, None], np.arange(600) % 2)
    copies = np.random.default_rng(0).poisson(1.0, len(table))
    make_model("mlp").fit_table(replace(table, groups=unit_ids if has_groups else None), ns.Sample(copies))
    [(training_ids, validation_ids)] = splits
    assert not set(training_ids) & set(validation_ids)
    assert len(training_ids) + len(validation_ids) == copies.sum()
    assert len(validation_ids) / copies.sum() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_every_class_keeps_a_training_row(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(2, 60)
    y, groups = rng.integers(12, size=row_count), rng.integers(rng.integers(1, 40), size=row_count)
    is_validation = select_validation_rows(y, groups, 0.5, rng)
    assert set(y[~is_validation]) == set(y)
    assert not set(groups[is_validation]) & set(groups[~is_validation])


def test_validation_set_is_stratified():
    y = np.repeat([0, 1, 2], [700, 200, 100])
    is_validation = select_validation_rows(y, np.arange(1000), 0.1, np.random.default_rng(0))
    assert np.bincount(y[is_validation]).tolist() == [70, 20, 10]


def test_fit_runs_without_early_stopping_if_no_row_can_be_held_out(name):
    X, y = np.arange(3.0)[:, None], list("abc")
    expected = make_model(name, early_stopping=False).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(make_model(name).fit(X, y).predict_proba(X), expected)


def test_validation_set_may_lack_a_class_and_have_weights(name):
    X, noisy_y, _, _ = make_noisy_data(2)
    noisy_y = np.r_[2, noisy_y[1:]]
    model = make_model(name).fit(X, noisy_y, np.linspace(0.5, 2, len(X)))
    assert log_loss(noisy_y, model.predict_proba(X)) < np.log(3)
