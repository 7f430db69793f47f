"""`SklearnLearner` gives an estimator the same input as an equivalent scikit-learn pipeline."""

import numpy as np
import pandas as pd
import pytest
from generated_data import generate_data
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from noisesweep import SklearnLearner


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("missing_in_training", [0, 0.2])
def test_prepares_rows_as_scikit_learns_transformers_do(scale, missing_in_training):
    train = generate_data(150, class_count=3, seed=0, missing_rate=missing_in_training)
    test = generate_data(60, class_count=3, seed=0, missing_rate=0.2)
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler() if scale else None)
    columns = make_column_transformer(
        (numeric, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
    )
    expected = make_pipeline(columns, LogisticRegression(tol=1e-8)).fit(train.X, train.y)
    model = SklearnLearner(LogisticRegression(tol=1e-8), scale=scale).fit(train.X, train.y)
    np.testing.assert_allclose(model.predict_proba(test.X), expected.predict_proba(test.X), atol=1e-4)


def test_an_estimator_that_allows_nan_receives_it():
    X, y = [[1], [2], [3], [np.nan]], ["known", "known", "known", "missing"]
    assert SklearnLearner(DecisionTreeClassifier()).fit(X, y).predict(X).tolist() == y


def test_an_attribute_missing_in_all_training_rows_is_ignored():
    X, y = np.c_[np.arange(10), np.full(10, np.nan)], np.arange(10) // 5
    model = SklearnLearner(SVC(), scale=True).fit(X, y)
    np.testing.assert_array_equal(*model.predict_proba([[1, np.nan], [1, 1e6]]))


def test_identifiers_give_a_bounded_number_of_columns():
    X = pd.DataFrame({"id": [f"row{row}" for row in range(1000)] + ["zz common"] * 20})
    model = SklearnLearner(LogisticRegression(C=100)).fit(X, [0] * 1000 + [1] * 20)
    assert model.estimator_.n_features_in_ == 256
    assert model.predict(X[-21:-19]).tolist() == [0, 1]


@pytest.mark.parametrize("class_count", [2, 3])
def test_scores_become_graded_probabilities(class_count):
    data = generate_data(80, class_count=class_count, seed=0)
    model = SklearnLearner(RidgeClassifier()).fit(data.X, data.y)
    probabilities = model.predict_proba(data.X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(data.X)).all()
    assert len(np.unique(probabilities[:, 0])) == 80


def test_one_vs_one_scores_are_not_used_as_class_scores():
    data = generate_data(80, class_count=3, seed=0)
    model = SklearnLearner(SVC(decision_function_shape="ovo")).fit(data.X, data.y)
    np.testing.assert_array_equal(
        model.predict_proba(data.X), model.predict(data.X)[:, None] == model.classes_
    )


def test_rows_are_drawn_by_weight_for_an_estimator_that_takes_no_weights():
    y = np.arange(1000) % 2
    model = SklearnLearner(KNeighborsClassifier(1000), random_state=0)
    model.fit(np.zeros((1000, 1)), y, np.where(y, 0.9, 0.1))
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.9, abs=0.03)
