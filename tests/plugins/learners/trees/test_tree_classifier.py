import io

import numpy as np
import pandas as pd
import pytest
from every_learner import make_seeded_learner
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.tree import DecisionTreeClassifier

from noisesweep import NoisesweepError
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD, LEAF, Tree
from noisesweep.plugins.learners.trees.importance import compute_entropy, compute_gini, compute_importances

parametrize_entropy_trees = pytest.mark.parametrize("name", ["c45", "credal_c45", "c50"])


@pytest.mark.parametrize("name", ["c50", "cart"])
def test_a_branch_names_only_the_levels_that_can_reach_it(name):
    X = pd.DataFrame({"size": pd.Categorical(np.repeat(["S", "M", "L"], 20), ["S", "M", "L"], ordered=True)})
    text = make_seeded_learner(name).fit(X, np.repeat(["small", "medium", "large"], 20)).describe()
    leaves = [line.strip("| ") for line in text.splitlines() if ":" in line]
    assert leaves == ["size = S: small (20)", "size = M: medium (20)", "size = L: large (20)"]


@pytest.mark.parametrize("impurity", [compute_gini, compute_entropy])
def test_importances_match_scikit_learn_on_the_same_tree(impurity):
    X, y = load_wine(return_X_y=True)
    weights = np.random.default_rng(0).random(len(y))
    reference = DecisionTreeClassifier(
        criterion=impurity.__name__.removeprefix("compute_"), random_state=0
    ).fit(X, y, weights)
    arrays, order, first_child = reference.tree_, [0], []
    for node in order:
        first_child.append(len(order))
        order += [arrays.children_left[node], arrays.children_right[node]] * (
            arrays.feature[node] >= 0
        ).item()
    is_test = arrays.feature[order] >= 0
    tree = Tree(
        np.where(is_test, arrays.feature[order], LEAF),
        np.array(first_child),
        2 * is_test,
        arrays.threshold[order],
        np.full(len(order), BY_THRESHOLD),
        np.empty(0),
        arrays.value[order, 0] * arrays.weighted_n_node_samples[order, None],
    )
    np.testing.assert_allclose(
        compute_importances(tree, 13, impurity), reference.feature_importances_, atol=1e-12
    )


@parametrize_entropy_trees
def test_importances_select_the_informative_attribute(name):
    X = np.random.default_rng(0).random((100, 3))
    assert SelectFromModel(make_seeded_learner(name)).fit(X, X[:, 1] > 0.5).get_support().tolist() == [
        False,
        True,
        False,
    ]
    assert make_seeded_learner(name).fit(X, np.zeros(100)).feature_importances_.tolist() == [0, 0, 0]
    with pytest.raises(NotFittedError):
        make_seeded_learner(name).feature_importances_  # noqa: B018


def get_texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


@parametrize_entropy_trees
def test_plot_draws_names_literally_and_within_the_figure(name):
    X, y = pd.DataFrame({r"$\cost$": np.arange(40)}), np.repeat(["_low", "a $ or $^"], 20)
    figure = make_seeded_learner(name).fit(X, y).plot()
    figure.savefig(io.BytesIO())
    assert {r"$\cost$ <= 19", r"$\cost$ > 19", "_low (20)", "a $ or $^ (20)"} <= set(get_texts(figure))
    for text in figure.axes[0].texts:
        assert figure.bbox.count_contains(text.get_window_extent().corners()) == 4
    assert "_low (20)" in get_texts(make_seeded_learner(name).fit(X[:20], y[:20]).plot())


def test_plot_collapses_deep_subtrees_and_rejects_too_many_lines():
    X, y = np.arange(100.0)[:, None], np.arange(100) % 2
    model = make_seeded_learner("c45").fit(X, y, np.full(100, 60))
    assert any(text.endswith("98 leaves folded") for text in get_texts(model.plot(max_depth=2)))
    with pytest.raises(NoisesweepError, match="from 1 to 30"):
        model.plot(max_depth=0)
    codes = np.arange(4000) % 600
    with pytest.raises(NoisesweepError, match=r"600 lines.*describe"):
        make_seeded_learner("c45").fit(pd.DataFrame({"code": pd.Categorical(codes)}), codes % 2).plot()
