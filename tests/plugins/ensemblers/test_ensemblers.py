from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import noisesweep as ns

NAMES = ("bagging", "adaboost", "random_subspace")
WINE = ns.load_dataset("wine")


def get_expected_failures(ensemble):
    reason = "a bootstrap depends on the order of the rows, which this check shuffles"
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if hasattr(ensemble, "bags") else {}


@parametrize_with_checks(
    [ns.make_ensemble(name, "c45") for name in NAMES], expected_failed_checks=get_expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


def get_bag_weights(**parameters):
    model = ns.make_ensemble("bagging", "majority", random_state=0, **parameters).fit(WINE.X, WINE.y)
    return np.array([weights for weights, _ in model.members(WINE.table().X)])


def test_bootstrap_size_and_out_of_bag_fraction():
    bag_weights = get_bag_weights(bags=200)
    assert (bag_weights.sum(axis=1) == 178).all()
    assert (bag_weights == 0).mean() == pytest.approx(1 / np.e, abs=0.01)


def test_subsampling_draws_fraction_without_replacement():
    bag_weights = get_bag_weights(sample_share=0.5, replacement=False)
    assert (bag_weights.sum(axis=1) == 89).all()
    assert bag_weights.max() == 1


def test_first_bags_are_independent_of_bag_count():
    assert (get_bag_weights(bags=20)[:10] == get_bag_weights(bags=10)).all()


def test_majority_counts_votes_and_average_averages_probabilities():
    table = WINE.table()
    majority_model, average_model = (
        ns.make_ensemble("bagging", DecisionTreeClassifier(max_depth=1), vote=vote, random_state=0).fit_table(
            table
        )
        for vote in ("majority", "average")
    )
    member_probabilities = np.array([member.model.table_proba(table.X) for member in majority_model.members_])
    assert majority_model.table_proba(table.X) == pytest.approx(
        np.eye(3)[member_probabilities.argmax(axis=2)].mean(axis=0)
    )
    assert average_model.table_proba(table.X) == pytest.approx(member_probabilities.mean(axis=0))


def test_tied_vote_selects_first_declared_class():
    X, y = np.zeros((2, 1)), pd.Categorical(["b", "a"], categories=["b", "a"])
    models = (
        ns.make_ensemble("bagging", "majority", bags=2, random_state=seed).fit(X, y) for seed in range(20)
    )
    assert {model.predict(X)[0] for model in models if model.predict_proba(X)[0, 0] == 0.5} == {"b"}


def test_adaboost_matches_sklearn_samme():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = np.digitize(X @ [1, 0.7, 0.2] + rng.normal(size=300) / 2, [-0.6, 0.6])
    stump = DecisionTreeClassifier(max_depth=1, random_state=0)
    model = ns.make_ensemble("adaboost", stump, rounds=15).fit(X, y)
    reference_model = AdaBoostClassifier(stump, n_estimators=15).fit(X, y)
    assert [member.vote_weight for member in model.members_] == pytest.approx(
        reference_model.estimator_weights_
    )
    assert (model.predict(X) == reference_model.predict(X)).all()


def test_subspace_members_use_half_of_attributes():
    model = ns.make_ensemble("random_subspace", "c45", random_state=0).fit(WINE.X, WINE.y)
    attribute_names = [
        tuple(attribute.name for attribute in member.model.attributes_) for member in model.members_
    ]
    assert {len(set(names)) for names in attribute_names} == {6}
    assert len(set(attribute_names)) > 5
    assert model.score(WINE.X, WINE.y) > 0.97


def test_has_probabilities_requires_average_vote():
    assert ns.make_learner("logistic").has_probabilities and not ns.make_learner("svm").has_probabilities
    assert ns.make_ensemble("bagging", DecisionTreeClassifier(), vote="average").has_probabilities
    assert not ns.make_ensemble("bagging", "svm", vote="average").has_probabilities
    assert not ns.make_ensemble("bagging", "logistic").has_probabilities
    assert not ns.make_ensemble("adaboost", "logistic").has_probabilities


def test_bagging_is_independent_of_thread_count():
    serial_model, threaded_model = (
        ns.make_ensemble(
            "bagging", "c45", vote="average", oob_score=True, n_jobs=job_count, random_state=0
        ).fit(WINE.X, WINE.y)
        for job_count in (None, 3)
    )
    np.testing.assert_array_equal(serial_model.predict_proba(WINE.X), threaded_model.predict_proba(WINE.X))
    np.testing.assert_array_equal(serial_model.oob_decision_function_, threaded_model.oob_decision_function_)


def test_out_of_bag_votes_exclude_in_bag_members():
    table = WINE.table()
    model = ns.make_ensemble("bagging", "naive_bayes", bags=40, oob_score=True, random_state=0).fit_table(
        table
    )
    votes = sum(
        np.eye(3)[predicted] * (weights == 0)[:, None] for weights, predicted in model.members(table.X)
    )
    np.testing.assert_allclose(model.oob_proba_, votes / votes.sum(axis=1, keepdims=True))
    assert model.oob_score_ == pytest.approx((votes.argmax(axis=1) == table.y).mean())


def test_out_of_bag_votes_exclude_own_group():
    groups = np.arange(60) // 3
    table = replace(ns.Table.from_frame(groups[:, None], groups), groups=groups)
    model = ns.make_ensemble("bagging", "naive_bayes", bags=40, oob_score=True, random_state=0).fit_table(
        table
    )
    assert model.oob_score_ == 0


def test_subspace_importances_map_to_original_columns():
    X = np.random.default_rng(0).random((100, 4))
    model = ns.make_ensemble("random_subspace", "c45", random_state=0).fit(X, X[:, 3] > 0.5)
    assert model.feature_importances_.argmax() == 3
    assert not hasattr(ns.make_ensemble("bagging", "majority").fit(X, X[:, 3] > 0.5), "feature_importances_")
