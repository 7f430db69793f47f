"""Every learner satisfies scikit-learn's classifier contract."""

import pickle

import numpy as np
import pytest
from every_learner import (
    NATIVE_LEARNER_NAMES,
    make_seeded_learner,
    parametrize_all_learners,
    parametrize_native_learners,
)
from generated_data import generate_data
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import noisesweep as ns

ROW_ORDER_DEPENDENT_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Shuffling the rows changes a seeded draw."
    for kind in ("dense", "sparse")
}
EXPECTED_FAILURES = dict.fromkeys(
    ["random_forest", "ripper", "mlp", "robust_stack"], ROW_ORDER_DEPENDENT_CHECKS
)


@pytest.fixture(scope="module")
def data():
    return generate_data(
        90, class_count=3, seed=0, numeric_count=2, nominal_levels=(3,), ordinal_levels=(4,), missing_rate=0.1
    )


@parametrize_all_learners
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_estimator_checks_pass(name):
    expected_failures = EXPECTED_FAILURES.get(name)
    results = check_estimator(
        make_seeded_learner(name), expected_failed_checks=expected_failures, on_fail=None, on_skip=None
    )
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}


@parametrize_all_learners
def test_pickled_and_refitted_models_predict_identically(name, data):
    model = make_seeded_learner(name).fit(data.X, data.y)
    for other_model in (pickle.loads(pickle.dumps(model)), make_seeded_learner(name).fit(data.X, data.y)):
        np.testing.assert_array_equal(other_model.predict(data.X), model.predict(data.X))
        np.testing.assert_array_equal(other_model.predict_proba(data.X), model.predict_proba(data.X))


@parametrize_all_learners
def test_grid_search_works_inside_a_pipeline(name):
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), make_seeded_learner(name))
    search = GridSearchCV(pipeline, {"standardscaler__with_mean": [True, False]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ > (0.3 if name == "majority" else 0.75)


@parametrize_all_learners
def test_bagging_works_when_bootstraps_lack_a_class(name):
    X = np.r_[-9, np.arange(20), np.arange(20) + 50][:, None]
    y = np.array(["a lone row"] + ["low"] * 20 + ["high"] * 20)
    model = ns.as_table_classifier(ns.make_ensemble("bagging", make_seeded_learner(name)), seed=0).fit(X, y)
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (41, 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert name == "majority" or model.predict([[12], [60]]).tolist() == ["low", "high"]


@parametrize_all_learners
def test_class_absent_from_the_sample_is_never_predicted(name, data):
    table = data.table()
    model = make_seeded_learner(name).fit_table(table, ns.Sample(table.y != 0))
    assert 0 not in model.table_predict(table.X)
    probabilities = model.table_proba(table.X)
    assert not probabilities[:, 0].any()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


@parametrize_native_learners
@pytest.mark.parametrize("seed", range(4))
def test_copies_equal_repeated_rows(name, seed):
    table = generate_data(200, class_count=2 + seed, seed=seed, missing_rate=0.1 * (seed % 2)).table()
    copies = np.random.default_rng(seed).poisson(1.0, len(table))
    model_with_copies = make_seeded_learner(name).fit_table(table, ns.Sample(copies))
    model_with_repeats = make_seeded_learner(name).fit_table(
        table.take(np.repeat(np.arange(len(table)), copies))
    )
    np.testing.assert_allclose(
        model_with_copies.table_proba(table.X), model_with_repeats.table_proba(table.X), atol=1e-5
    )
    assert model_with_copies.size() == model_with_repeats.size()


@parametrize_native_learners
def test_sample_weights_determine_the_majority_class(name):
    X, y = np.zeros((30, 1)), np.array(["many"] * 20 + ["heavy"] * 10)
    assert make_seeded_learner(name).fit(X, y, np.where(y == "heavy", 4.5, 0.5)).predict([[0]]) == ["heavy"]


@pytest.mark.parametrize(
    "name", [name for name in NATIVE_LEARNER_NAMES if name not in ("majority", "robust_stack")]
)
def test_describe_uses_attribute_level_and_class_names(name):
    data = generate_data(300, class_count=2, seed=1)
    data.X["colour"] = np.where(data.y == "c0", "scarlet", "teal")
    text = make_seeded_learner(name).fit(data.X, data.y).describe()
    assert "colour" in text and "c0" in text and "c1" in text
    assert "scarlet" in text or "teal" in text
