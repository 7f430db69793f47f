"""XGBoost, and LightGBM with its robust losses."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import noisesweep as ns
from noisesweep.components.supports import get_decline_reason
from noisesweep.plugins.learners.adapters.lightgbm import RobustLoss

lightgbm = pytest.importorskip("lightgbm", reason="needs the lightgbm extra")
xgboost = pytest.importorskip("xgboost", reason="needs the xgboost extra")


def make_data(class_count, row_count=240):
    return make_classification(
        row_count,
        5,
        n_informative=3,
        n_classes=class_count,
        n_clusters_per_class=1,
        flip_y=0,
        class_sep=2,
        random_state=0,
    )


@pytest.mark.parametrize("class_count", [2, 3])
def test_xgboost_probabilities_match_xgb_classifier(class_count):
    X, y = make_data(class_count)
    X[::7, 0] = np.nan
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    weights /= weights.mean()
    expected = xgboost.XGBClassifier(n_estimators=5).fit(X, y, sample_weight=weights).predict_proba(X)
    model = ns.make_learner("xgboost", n_estimators=5).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)


def test_xgboost_subsampling_depends_on_the_seed():
    X, y = make_data(3)
    first, same_seed, other_seed = (
        ns.make_learner("xgboost", n_estimators=2, subsample=0.5, random_state=seed)
        .fit(X, y)
        .predict_proba(X)
        for seed in (2**40, 2**40, 2)
    )
    assert (first == same_seed).all() and (first != other_seed).any()


@pytest.mark.parametrize("class_count", [2, 3])
def test_lightgbm_log_loss_matches_lgbm_classifier(class_count):
    X, y = make_data(class_count)
    reference = lightgbm.LGBMClassifier(n_estimators=5, min_child_samples=10, verbosity=-1)
    expected = make_pipeline(StandardScaler(), reference).fit(X, y).predict_proba(X)
    model = ns.make_learner("lightgbm", n_estimators=5).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), expected)


@pytest.mark.parametrize("class_count", [2, 3])
def test_gce_with_q_zero_equals_the_log_loss(class_count):
    X, y = make_data(class_count)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    weights /= np.bincount(y, weights)[y]  # LightGBM's own loss starts from the class priors.
    log_model, gce_model = (
        ns.make_learner("lightgbm", loss=loss, q=0, n_estimators=3, num_leaves=3).fit(X, y, weights)
        for loss in ("log", "gce")
    )
    np.testing.assert_allclose(gce_model.predict_proba(X), log_model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(("q", "r"), [(0.7, 0), (1, 0), (0.3, 0.5), (0, 2)])
def test_robust_loss_and_gradient_match_the_formula(q, r):
    def compute_losses(scores):
        u = softmax(scores, axis=1)[np.arange(9), y]
        return (1 - u) ** r * ((1 - u**q) / q if q else -np.log(u))

    scores, y = np.random.default_rng(0).normal(size=(9, 3)), np.arange(9) % 3
    expected_gradient = np.column_stack(
        [(compute_losses(scores + step) - compute_losses(scores - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    )
    loss, probabilities = RobustLoss(q, r), softmax(scores, axis=1)
    np.testing.assert_allclose(loss.compute_losses(probabilities, y), compute_losses(scores))
    np.testing.assert_allclose(loss.compute_derivatives(probabilities, y)[0], expected_gradient, atol=1e-8)


def test_gce_memorises_fewer_noisy_labels_than_the_log_loss():
    X, y = make_data(3, 600)
    corruption = ns.corrupt(X, y, level=0.2)
    parameters = {"num_leaves": 4, "learning_rate": 0.3, "reg_lambda": 1, "n_estimators": 150}
    log_memorisation, gce_memorisation = (
        ns.make_learner("lightgbm", loss=loss, **parameters)
        .fit(X, corruption.y)
        .score(X, corruption.y, corruption.changed)
        for loss in ("log", "gce")
    )
    assert gce_memorisation < 0.7 * log_memorisation


@pytest.mark.parametrize("values", [np.ones(40), np.eye(40)[0]])
def test_robust_loss_predicts_the_class_priors_if_no_attribute_can_be_split(values):
    model = ns.make_learner("lightgbm", loss="gce").fit(values[:, None], np.arange(40) < 10)
    assert model.predict_proba([[0]])[0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_learner_declines_if_its_library_is_missing(name, early_stopping, monkeypatch):
    monkeypatch.setattr("noisesweep.plugins._shared.extras.find_spec", lambda name: None)
    table, model = ns.Table.from_frame(*make_data(2)), ns.make_learner(name, early_stopping=early_stopping)
    assert f"noisesweep[{name}]" in get_decline_reason(model, table)
    with pytest.raises(ns.NoisesweepError, match=name):
        model.fit_table(table)
