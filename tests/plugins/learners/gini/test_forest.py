"""The random forest against its expected statistics and scikit-learn."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated_data import generate_data
from matplotlib.text import Text
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.tree import DecisionTreeClassifier

import noisesweep as ns
from noisesweep.plugins._shared.threads import get_thread_count
from noisesweep.plugins.learners.gini.packed_trees import unpack_tree
from noisesweep.plugins.learners.trees.routing import select_test_branch


def make_forest(**parameters):
    return ns.make_learner("random_forest", **{"trees": 30, "random_state": 0} | parameters)


def test_seed_determines_the_forest():
    data = generate_data(200, class_count=3, seed=0)
    first, same_seed, other_seed = (
        make_forest(random_state=seed).fit(data.X, data.y).predict_proba(data.X) for seed in (1, 1, 2)
    )
    assert (first == same_seed).all() and (first != other_seed).any()


def test_each_tree_memorises_its_bootstrap():
    X, y = np.random.default_rng(0).random((400, 3)), np.arange(400)
    in_bag_rates = np.diag(make_forest(trees=200).fit(X, y).predict_proba(X))
    assert in_bag_rates.mean() == pytest.approx(1 - np.exp(-1), abs=0.01)


def test_fractional_weights_are_draw_probabilities():
    X, y = np.arange(400)[:, None], np.arange(400)
    weights = np.where(y % 2, 0.75, 0.25)
    in_bag_rates = np.diag(make_forest(trees=200).fit(X, y, weights).predict_proba(X))
    assert [in_bag_rates[::2].mean(), in_bag_rates[1::2].mean()] == pytest.approx(
        1 - np.exp([-0.5, -1.5]), abs=0.01
    )


@pytest.mark.parametrize(("attributes_per_split", "expected_fraction"), [(None, 3 / 9), (1, 1 / 9), (100, 1)])
def test_attributes_are_sampled_uniformly(attributes_per_split, expected_fraction):
    X = np.random.default_rng(0).random((40, 9))
    model = make_forest(trees=1500, attributes_per_split=attributes_per_split).fit(X, X[:, 8] > 0.5)
    root_attributes = np.concatenate([trees.nodes["attribute"][trees.roots] for trees in model.batches_])
    assert (root_attributes == 8).mean() == pytest.approx(expected_fraction, abs=0.04)


def test_missing_value_is_imputed_with_the_sample_median_or_mode():
    table = generate_data(
        201, class_count=3, seed=0, numeric_count=1, nominal_levels=(5,), ordinal_levels=()
    ).table()
    is_sampled = table.X[:, 0] > 0
    model = make_forest().fit_table(table, ns.Sample(is_sampled))
    median = np.quantile(table.X[is_sampled, 0], 0.5, method="lower")
    mode = np.bincount(table.X[is_sampled, 1].astype(int)).argmax()
    np.testing.assert_array_equal(*model.table_proba(np.array([[np.nan, np.nan], [median, mode]])))


def test_no_leaf_has_fewer_draws_than_min_leaf():
    X = np.arange(100)[:, None]
    assert 5 <= make_forest(min_leaf=10).fit(X, X[:, 0]).size() <= 10


def test_unpacked_tree_predicts_as_the_packed_tree():
    table = generate_data(1500, class_count=4, seed=0, nominal_levels=(2, 6, 200)).table()
    model = make_forest(trees=1).fit_table(table)
    tree = unpack_tree(model.batches_[0], 0, table.level_counts * model.is_unordered_, 4)
    for row, prediction in zip(table.X[:200], model.table_predict(table.X[:200]), strict=True):
        node = 0
        while tree.branches[node]:
            test = tree.threshold[node], tree.level_start[node], tree.level_branch
            node = tree.first_child[node] + select_test_branch.py_func(row[tree.attribute[node]], *test)
        assert tree.weights[node].argmax() == prediction
    with pytest.raises(ns.NoisesweepError, match=r"in \[0, 1\); got tree=1"):
        model.describe(1)


def test_size_in_memory_depends_on_neither_classes_nor_declared_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": pd.Categorical(rng.integers(20_000, size=2000), range(20_000))})
    model = make_forest(trees=5).fit(X, rng.integers(500, size=2000))
    assert len(pickle.dumps(model.batches_)) < 5 * model.size() * 100


def test_oob_score_estimates_the_test_score_and_changes_no_tree():
    table = generate_data(1600, class_count=3, seed=0, missing_rate=0.05).table()
    train, test = table.take(np.arange(800)), table.take(np.arange(800, 1600))
    model = make_forest(trees=60, oob_score=True).fit_table(train)
    assert model.oob_score_ == pytest.approx((model.table_predict(test.X) == test.y).mean(), abs=0.04)
    np.testing.assert_allclose(model.oob_decision_function_.sum(axis=1), 1)
    np.testing.assert_array_equal(
        model.table_proba(test.X), make_forest(trees=60).fit_table(train).table_proba(test.X)
    )


@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 120)])
def test_oob_votes_exclude_trees_that_drew_the_same_group(weights):
    groups = np.arange(120) // 3
    table = replace(ns.Table.from_frame(groups[:, None], groups), groups=groups * 7)
    model = make_forest(oob_score=True).fit_table(table, ns.Sample(np.ones(120), weights))
    assert (model.oob_proba_[np.arange(120), groups] == 0).all()
    assert make_forest(oob_score=True).fit(table.X, table.y).oob_score_ > 0.9


def test_result_does_not_depend_on_n_jobs():
    table = generate_data(4500, class_count=3, seed=0, missing_rate=0.05).table()
    serial_model, threaded_model = (
        make_forest(trees=12, oob_score=True, n_jobs=n_jobs, one_stream=False).fit_table(table)
        for n_jobs in (1, 3)
    )
    np.testing.assert_array_equal(serial_model.table_proba(table.X), threaded_model.table_proba(table.X))
    np.testing.assert_array_equal(serial_model.oob_proba_, threaded_model.oob_proba_)
    np.testing.assert_array_equal(serial_model.feature_importances_, threaded_model.feature_importances_)
    assert (
        len({trees.nodes.tobytes() for trees in threaded_model.batches_}) == len(threaded_model.batches_) > 1
    )


@pytest.mark.parametrize("row_count", [1999, 2000])
def test_one_stream_is_the_default_except_in_a_large_fit(row_count):
    table = generate_data(row_count, class_count=2, seed=0, nominal_levels=(), ordinal_levels=()).table()
    sweep_probabilities = make_forest(trees=3).fit_table(table).table_proba(table.X)
    for one_stream, is_same in ((True, True), (None, row_count < 2000), (False, False)):
        model = make_forest(trees=3, one_stream=one_stream).fit(table.X, table.y)
        assert np.array_equal(model.predict_proba(table.X), sweep_probabilities) == is_same


def test_negative_n_jobs_respects_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [get_thread_count(n_jobs) for n_jobs in (-1, -3, None, 4)] == [1, 1, 1, 4]


def test_importances_match_scikit_learn_on_the_same_bootstraps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1900, 4))
    y = np.digitize(X @ [1, 0.7, 0.4, 0] + rng.normal(size=1900), [-1, 1])
    model = make_forest(trees=3, attributes_per_split=4, min_leaf=150).fit(X, y)
    rng = np.random.default_rng(0)
    rng.integers(2**63, size=1)
    trees = [
        DecisionTreeClassifier(min_samples_leaf=150, random_state=0).fit(X[bag], y[bag])
        for bag in rng.choice(1900, (3, 1900))
    ]
    expected = np.mean([tree.feature_importances_ for tree in trees], axis=0)
    np.testing.assert_allclose(model.feature_importances_, expected)


def test_random_thresholds_are_uniform_over_the_value_range():
    X = np.linspace(0, 1, 500)[:, None] ** 3
    model = make_forest(trees=1000, random_cuts=True).fit(X, X[:, 0] > 0.5)
    thresholds = np.concatenate([trees.nodes["value"][trees.roots] for trees in model.batches_])
    assert np.quantile(thresholds, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.04)


def test_random_cuts_match_extra_trees_in_accuracy_and_size():
    X, y = make_classification(1200, 12, n_informative=6, n_classes=3, random_state=0)
    model = make_forest(trees=60, random_cuts=True).fit(X[:600], y[:600])
    reference = ExtraTreesClassifier(60, bootstrap=True, random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) == pytest.approx(reference.score(X[600:], y[600:]), abs=0.03)
    assert model.size() == pytest.approx(np.mean([tree.get_n_leaves() for tree in reference]), rel=0.05)


def test_random_cuts_partition_nominal_levels():
    X = pd.DataFrame({"code": pd.Categorical(np.arange(700) % 70)})
    assert make_forest(random_cuts=True).fit(X, np.arange(700) % 7).score(X, np.arange(700) % 7) == 1


def test_max_draws_caps_the_bootstrap():
    model = make_forest(trees=1, max_draws=25).fit(np.arange(400)[:, None], np.arange(400))
    nodes = model.batches_[0].nodes
    assert nodes["value"][nodes["attribute"] < 0].sum() == 25


def test_bags_and_leaves_reproduce_the_votes():
    X = np.random.default_rng(0).random((300, 2))
    table = ns.Table.from_frame(X, np.arange(300) % 3)
    model, votes = make_forest(trees=4, keep_bags=True).fit_table(table), np.zeros((300, 3))
    for bag, (first_child, leaves) in zip(model.bags_, model.table_leaves(table.X), strict=True):
        assert set(leaves[bag]) == set(np.flatnonzero(first_child == -1))
        class_of_leaf = dict(zip(leaves[bag], table.y[bag], strict=True))
        votes[np.arange(300), [class_of_leaf[leaf] for leaf in leaves]] += 1
    np.testing.assert_array_equal(votes / 4, model.table_proba(table.X))


@pytest.mark.parametrize("one_stream", [False, True])
def test_leaf_indices_match_table_leaves(one_stream):
    table = generate_data(300, class_count=3, seed=0, missing_rate=0.1).table()
    model = make_forest(trees=5, one_stream=one_stream).fit_table(table)
    expected = [leaves for _, leaves in model.table_leaves(table.X)]
    np.testing.assert_array_equal(model.get_leaf_indices(table.X), expected)
    np.testing.assert_array_equal(model.get_leaf_indices(table.X[7:8]), np.array(expected)[:, 7:8])


def test_plot_shows_the_split_condition():
    model = make_forest(trees=2).fit(pd.DataFrame({"age": np.arange(40)}), np.arange(40) >= 20)
    assert any("age <=" in text.get_text() for text in model.plot(tree=1).findobj(Text))
