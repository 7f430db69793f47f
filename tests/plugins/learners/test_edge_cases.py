"""Every learner handles degenerate data, and rejects invalid data with a specific error.

Run these with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR after changing a kernel.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from every_learner import make_seeded_learner, parametrize_all_learners, parametrize_native_learners
from generated_data import generate_data


def predict_and_validate(model, X):
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (len(X), len(model.classes_))
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    predictions = model.predict(X)
    assert set(predictions) <= set(model.classes_)
    return predictions


def make_separable_data():
    X = pd.DataFrame(
        {"size": np.r_[np.arange(30), np.arange(30) + 100], "colour": ["red"] * 30 + ["blue"] * 30}
    )
    return X, np.array(["small"] * 30 + ["big"] * 30)


@parametrize_all_learners
@pytest.mark.parametrize("row_count", [1, 30])
def test_single_class_is_always_predicted(name, row_count):
    X, y = make_separable_data()
    assert set(predict_and_validate(make_seeded_learner(name).fit(X[:row_count], y[:row_count]), X)) == {
        "small"
    }


@parametrize_all_learners
@pytest.mark.parametrize("values", [[0, 1, 2], [7, 7, 7], [np.nan] * 3, ["a", None, "b"]], ids=str)
def test_fit_accepts_one_row_per_class(name, values):
    X = pd.DataFrame({"x": values})
    assert len(predict_and_validate(make_seeded_learner(name).fit(X, list("abc")), X)) == len(X)


def make_uninformative_columns(row_count):
    return pd.DataFrame(
        {
            "constant": np.full(row_count, 7.0),
            "unknown": np.full(row_count, np.nan),
            "one_level": ["same"] * row_count,
            "no_level_known": pd.Categorical([None] * row_count, ["a", "b", "c"]),
        }
    )


@parametrize_all_learners
def test_constant_and_all_missing_columns_are_ignored(name):
    X, y = make_separable_data()
    X = make_uninformative_columns(len(X)).join(X)
    predictions = predict_and_validate(make_seeded_learner(name).fit(X, y), X)
    assert name == "majority" or (predictions == y).all()


@parametrize_native_learners
@pytest.mark.parametrize("columns", [["constant", "one_level"], ["unknown"], ["no_level_known"]])
def test_uninformative_attributes_give_the_majority_class(name, columns):
    X, y = make_uninformative_columns(60)[columns], np.array(["few"] * 15 + ["most"] * 45)
    assert set(predict_and_validate(make_seeded_learner(name).fit(X, y), X)) == {"most"}


@parametrize_all_learners
def test_unseen_nominal_values_count_as_missing(name):
    X, y = make_separable_data()
    model = make_seeded_learner(name).fit(X[["colour"]], y)
    unseen_rows = pd.DataFrame({"colour": ["green", None]})
    predict_and_validate(model, unseen_rows)
    np.testing.assert_array_equal(*model.predict_proba(unseen_rows))


@parametrize_all_learners
def test_predict_accepts_missing_values_absent_from_training(name):
    X, y = make_separable_data()
    assert len(
        predict_and_validate(make_seeded_learner(name).fit(X, y), X.assign(size=np.nan, colour=None))
    ) == len(X)


@parametrize_native_learners
def test_values_near_the_float_limits_are_separated(name):
    y = np.array(["low"] * 30 + ["high"] * 30)
    for low, high in [(-1.7e308, 1.7e308), (1e30, 1.7e308)]:
        X = np.where(y == "low", low, high)[:, None]
        assert name == "majority" or (predict_and_validate(make_seeded_learner(name).fit(X, y), X) == y).all()


@parametrize_native_learners
def test_fit_handles_500_classes(name):
    data = generate_data(
        3000, class_count=500, seed=0, numeric_count=2, nominal_levels=(4, 40), missing_rate=0.02
    )
    model = make_seeded_learner(name).fit(data.X, data.y)
    assert len(predict_and_validate(model, data.X[:200])) == 200


@parametrize_native_learners
@pytest.mark.parametrize("class_count", [2, 5])
def test_fit_handles_1000_nominal_levels(name, class_count):
    codes = np.arange(8000) % 1000
    X = pd.DataFrame({"code": pd.Categorical(codes), "noise": np.random.default_rng(0).random(len(codes))})
    y = codes * 7 % class_count
    predictions = predict_and_validate(make_seeded_learner(name).fit(X, y), X)
    assert name in ("majority", "ripper") or (predictions == y).mean() > 0.9


UNLIMITED_DEPTH_PARAMETERS = {"cart": {"max_depth": 10_000, "cp": 0}, "random_forest": {"trees": 3}}


@pytest.mark.parametrize("name", ["c45", "c50", "credal_c45", "cart", "random_forest"])
def test_tree_depth_may_exceed_the_recursion_limit(name):
    # With alternating classes, the best split separates a single row at one end.
    X, y = np.arange(2200.0)[:, None], np.arange(2200) % 2
    weights = np.full(len(y), 60)
    model = pickle.loads(
        pickle.dumps(make_seeded_learner(name, **UNLIMITED_DEPTH_PARAMETERS.get(name, {})).fit(X, y, weights))
    )
    assert model.size() == len(y)
    assert (predict_and_validate(model, X) == y).all()
    predict_and_validate(model, np.array([[np.nan]]))
    assert name == "random_forest" or "|   " * 2000 in model.describe()


@pytest.mark.parametrize("name", ["part", "ripper"])
def test_rule_list_may_have_hundreds_of_rules(name):
    X, y = np.arange(300.0)[:, None], np.arange(300) % 2
    model = make_seeded_learner(name).fit(X, y, np.full(len(y), 60))
    assert model.size() >= 100
    predict_and_validate(model, np.r_[X, [[np.nan]]])


@parametrize_all_learners
@pytest.mark.parametrize("convert_input", [np.array, pd.DataFrame])
def test_infinite_values_raise_value_error(name, convert_input):
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) // 10
    infinite_X = np.where(X == 7, -np.inf, X)
    with pytest.raises(ValueError, match="infinity"):
        make_seeded_learner(name).fit(convert_input(infinite_X), y)
    model = make_seeded_learner(name).fit(convert_input(X), y)
    with pytest.raises(ValueError, match="infinity"):
        model.predict(convert_input(infinite_X))


@parametrize_all_learners
def test_invalid_shapes_raise_value_error(name):
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) // 10
    for arguments, message in [
        ((X[:, 0], y), "2D array"),
        ((X[:0], y[:0]), "0 sample"),
        ((X, y[1:]), "20 rows but y has 19"),
        ((X, y, np.ones(3)), "Expected sample_weight of shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_seeded_learner(name).fit(*arguments)
    with pytest.raises(ValueError, match="expecting 2 features"):
        make_seeded_learner(name).fit(X, y).predict(X[:, :1])
