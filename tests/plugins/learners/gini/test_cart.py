"""CART against exhaustive search, scikit-learn and worked examples."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from generated_data import generate_data
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

import noisesweep as ns


def make_stump(**parameters):
    return ns.make_learner("cart", **{"max_depth": 1, "min_split": 2, "cp": 0} | parameters)


def compute_gini(y, weights, is_left):
    sides = (np.bincount(y[mask], weights[mask]) for mask in (is_left, ~is_left))
    return sum(
        class_weights.sum() - (class_weights**2).sum() / class_weights.sum() for class_weights in sides
    )


def iterate_splits(table):
    for column, attribute in zip(table.X.T, table.attributes, strict=True):
        values = np.unique(column)
        if attribute.levels is None or attribute.ordered:
            yield from (column <= value for value in values[:-1])
        else:
            for size in range(1, len(values)):
                yield from (np.isin(column, subset) for subset in combinations(values, size))


def get_first_leaf_mask(model, X):
    probabilities = model.table_proba(X)
    return (probabilities == probabilities[0]).all(axis=1)


@pytest.mark.parametrize("row_count", [14, 60, 5000])  # Each size uses a different sort.
@pytest.mark.parametrize("class_count", [2, 3, 5])
@pytest.mark.parametrize("attribute", [2, 3, 4, 5])
def test_root_split_minimises_gini_impurity(row_count, class_count, attribute):
    table = generate_data(
        row_count, class_count=class_count, seed=row_count, numeric_count=3, nominal_levels=(4, 8)
    ).table()
    table = table.select([attribute])
    weights = np.random.default_rng(0).uniform(0.5, 2, row_count)
    best_split = min(iterate_splits(table), key=lambda is_left: compute_gini(table.y, weights, is_left))
    model = make_stump(min_leaf=1).fit_table(table, ns.Sample(np.ones(row_count), weights))
    majority_classes = {
        np.bincount(table.y[is_left], weights[is_left]).argmax() for is_left in (best_split, ~best_split)
    }
    if len(majority_classes) == 1:  # The split corrects no error, so it is pruned.
        assert model.size() == 1
    else:
        np.testing.assert_array_equal(get_first_leaf_mask(model, table.X), best_split == best_split[0])


def test_principal_component_order_nearly_matches_the_exhaustive_partition():
    ratios = []
    for seed in range(10):
        table = generate_data(
            2000, class_count=6, seed=seed, numeric_count=0, nominal_levels=(16,), ordinal_levels=()
        ).table()
        weights, root_impurity = np.ones(len(table)), len(table) - (table.class_sizes**2).sum() / len(table)
        approximate_gain, exact_gain = (
            root_impurity
            - compute_gini(
                table.y,
                weights,
                get_first_leaf_mask(make_stump(exact_levels=limit).fit_table(table), table.X),
            )
            for limit in (2, 16)
        )
        ratios.append(approximate_gain / exact_gain)
    assert 0.95 < min(ratios) <= max(ratios) <= 1 + 1e-9


def test_describe_matches_a_worked_example():
    X = pd.DataFrame({"age": [1, 2, 3, 4, 6, 7, 8, 9.0]})
    model = make_stump().fit(X, list("aaaabbab"))
    assert model.describe() == "age < 5: a (4)\nage >= 5: b (4/1)"
    assert model.predict(pd.DataFrame({"age": [4.999, 5]})).tolist() == ["a", "b"]


def test_threshold_separates_adjacent_floats():
    X = np.array([[1.0], [np.nextafter(1, 2)], [np.nextafter(np.nextafter(1, 2), 2)]])
    for pair in (X[:2], X[1:]):
        assert make_stump().fit(pair, [0, 1]).predict(pair).tolist() == [0, 1]


@pytest.mark.parametrize(("surrogates", "expected"), [(5, ["a", "b", "b"]), (0, ["b", "b", "b"])])
def test_missing_value_follows_a_surrogate_and_then_the_majority_branch(surrogates, expected):
    X = np.c_[np.arange(10), [9, 8, 7, 0, 6, 5, 4, 3, 2, 1]]
    model = make_stump(surrogates=surrogates).fit(X, list("aaaabbbbbb"))
    assert model.predict([[np.nan, 9], [np.nan, 1], [np.nan, np.nan]]).tolist() == expected


def test_split_must_remove_more_than_cp_of_the_root_errors():
    X, y = np.arange(8)[:, None], list("aaaabbab")  # One split leaves 1 of 3 errors.
    assert [make_stump(cp=cp).fit(X, y).size() for cp in (0.66, 0.67)] == [2, 1]


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_tree_is_invariant_to_the_scale_of_the_weights(scale):
    data = generate_data(300, class_count=3, seed=0, missing_rate=0.1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    scaled_model, unscaled_model = (
        ns.make_learner("cart").fit(data.X, data.y, weights * factor) for factor in (scale, 1)
    )
    np.testing.assert_allclose(scaled_model.predict_proba(data.X), unscaled_model.predict_proba(data.X))


def test_negligible_weights_do_not_affect_the_fit_of_other_rows():
    data = generate_data(400, class_count=3, seed=0, nominal_levels=(40,), missing_rate=0.2)
    is_heavy = np.arange(400) % 4 == 0
    model = ns.make_learner("cart", min_split=2, cp=0).fit(data.X, data.y, np.where(is_heavy, 0.5, 1e-200))
    assert model.score(data.X[is_heavy], data.y[is_heavy]) > 0.95


def test_level_branch_array_grows_for_hundreds_of_nominal_tests():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(np.indices((12, 12, 12)).reshape(3, -1).T).astype("category")
    y = rng.integers(2, size=len(X))
    model = ns.make_learner("cart", min_split=2, cp=0, max_depth=100).fit(X, y)
    assert model.size() > 400 and model.score(X, y) > 0.88  # rpart: 517 leaves and 0.888


def compute_negative_exponential(y, weights, is_left, robustness):
    def compute_side_impurity(class_weights):
        probabilities, class_count = class_weights / class_weights.sum(), y.max() + 1
        sqrt_gini = np.sqrt(max(1 - (probabilities**2).sum(), 0) * (class_count - 1) / class_count)
        return class_weights.sum() * (
            min(1 - probabilities.max(), robustness * sqrt_gini) if robustness else sqrt_gini
        )

    return sum(compute_side_impurity(np.bincount(y[mask], weights[mask])) for mask in (is_left, ~is_left))


@pytest.mark.parametrize("robustness", [0, 0.5, 0.75, 1])
@pytest.mark.parametrize(("class_count", "attributes"), [(2, [0]), (2, [3]), (3, [0, 1, 2]), (5, [0, 1, 2])])
def test_root_split_minimises_negative_exponential_impurity(robustness, class_count, attributes):
    table = (
        generate_data(150, class_count=class_count, seed=1, numeric_count=3, nominal_levels=(6,))
        .table()
        .select(attributes)
    )
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    min_impurity = min(
        compute_negative_exponential(table.y, weights, is_left, robustness)
        for is_left in iterate_splits(table)
    )
    model = make_stump(impurity="negative_exponential", robustness=robustness)
    is_left = get_first_leaf_mask(model.fit_table(table, ns.Sample(np.ones(150), weights)), table.X)
    assert compute_negative_exponential(table.y, weights, is_left, robustness) == pytest.approx(min_impurity)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("cart", {"cp": 0, "min_split": 2}), ("random_forest", {"trees": 5, "random_state": 0})],
)
def test_negative_exponential_impurity_does_not_fit_label_noise(name, parameters):
    X = np.random.default_rng(0).random((600, 2))
    corruption = ns.corrupt(X, X[:, 0] > 0.5, level=0.25)
    gini_model, robust_model = (
        ns.make_learner(name, impurity=impurity, robustness=1, **parameters).fit(X, corruption.y)
        for impurity in ("gini", "negative_exponential")
    )
    assert robust_model.size() < gini_model.size() / 4
    assert robust_model.score(X, X[:, 0] > 0.5) > 0.95 > 0.85 > gini_model.score(X, X[:, 0] > 0.5)


def test_importances_match_scikit_learn_on_the_same_tree():
    X, y = load_wine(return_X_y=True)
    model, reference = make_stump(max_depth=2).fit(X, y), DecisionTreeClassifier(max_depth=2).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X))
    np.testing.assert_allclose(model.feature_importances_, reference.feature_importances_)


def test_priors_loss_and_class_weights_apply_to_a_single_leaf():
    X, y = np.zeros((10, 1)), list("aaaaaaaabb")
    assert make_stump(priors={"b": 0.7, "a": 0.3}).fit(X, y).predict_proba(X)[0] == pytest.approx([0.3, 0.7])
    assert make_stump(class_weight={"b": 12}).fit(X, y).predict_proba(X)[0] == pytest.approx([0.25, 0.75])
    assert [make_stump(loss=[[0, 1], [cost, 0]]).fit(X, y).predict(X)[0] for cost in (3.9, 4.1)] == ["a", "b"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"priors": [1]}, r"for each class \(a, b\); got priors="),
        ({"priors": {"a": 1}}, r"for each class \(a, b\); got priors="),
        ({"loss": [[0, 1]]}, "a row and a column"),
        ({"loss": [[1, 1], [1, 0]]}, "zeros on its diagonal"),
        ({"loss": [[0, 0], [1, 0]]}, "positive number in each row"),
    ],
)
def test_invalid_priors_or_loss_raise_a_specific_error(parameters, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        make_stump(**parameters).fit([[0], [1]], ["a", "b"])


@pytest.mark.parametrize("seed", range(24))
def test_histogram_pruning_keeps_the_best_cut(seed):
    """A weak signal, clustered values and skewed weights give many bins a gain near the maximum."""
    rng = np.random.default_rng(seed)
    row_count, class_count, min_leaf = 900, 2 + seed % 4, [1, 1, 200][seed % 3]
    X = (rng.normal(size=(row_count, 3)) ** 3).round(3).astype(np.float32)
    y = rng.permutation(row_count) % class_count
    weights = rng.lognormal(sigma=seed % 3, size=row_count)
    weights /= np.bincount(y, weights)[y]  # With equal classes, every split corrects some error.
    reference = DecisionTreeClassifier(max_depth=1, min_samples_leaf=min_leaf).fit(X, y, weights)
    model = make_stump(min_leaf=min_leaf).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X))


@pytest.mark.parametrize("seed", range(36))
def test_two_class_search_with_unit_weights_finds_the_best_cut(seed):
    rng = np.random.default_rng(seed)
    row_count, min_leaf = [30, 60, 400, 1500][seed % 4], [1, 1, 9][seed % 3]
    X = rng.normal(size=(row_count, 3)) ** 3
    X[:, 2] = X[:, 2].round(3).clip(min=0)  # Half of these values are tied.
    y, copies = rng.integers(2, size=row_count), rng.integers(1, 4, size=row_count)
    imbalance = copies[1:] @ (2 * y[1:] - 1)
    y[0], copies[0] = imbalance < 0, abs(imbalance)  # With balanced classes, any gain removes errors.
    table = ns.Table.from_frame(X, y)
    model = make_stump(min_leaf=min_leaf).fit_table(table, ns.Sample(copies))
    splits = [mask for mask in iterate_splits(table) if min(copies @ mask, copies @ ~mask) >= min_leaf]
    expected = min(compute_gini(y, copies, mask) for mask in splits)
    assert model.size() == 2
    assert compute_gini(y, copies, get_first_leaf_mask(model, X)) == pytest.approx(expected, abs=1e-9)
