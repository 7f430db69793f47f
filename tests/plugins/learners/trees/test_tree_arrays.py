import numpy as np

from noisesweep import Attribute
from noisesweep.plugins.learners.trees.arrays import Tree
from noisesweep.plugins.learners.trees.mixture import mix_leaves, select_labels
from noisesweep.plugins.learners.trees.text import describe_tree

ATTRIBUTES = (Attribute("size"), Attribute("colour", ("red", "green", "blue", "grey")))
TREE = Tree(
    attribute=np.int32([0, -1, 1, -1, -1, -1]),
    first_child=np.int32([1, 0, 3, 0, 0, 0]),
    branches=np.int32([2, 0, 3, 0, 0, 0]),
    threshold=np.array([2.5, 0, 0, 0, 0, 0]),
    level_start=np.int32([-1, -1, 0, -1, -1, -1]),
    level_branch=np.int32([0, 1, 0, 2]),
    weights=np.array([[10.0, 10], [8, 0], [2, 10], [0, 9], [2, 1], [0, 0]]),
)


def test_text_shows_groups_errors_and_an_empty_leafs_inherited_class():
    assert describe_tree(TREE, ATTRIBUTES, ("no", "yes")).splitlines() == [
        "size <= 2.5: no (8)",
        "size > 2.5",
        "|   colour in {red, blue}: yes (9)",
        "|   colour = green: no (3/1)",
        "|   colour = grey: yes (0)",
    ]


def test_missing_value_mixes_branches_and_empty_leaf_uses_parent_weights():
    probabilities, support = mix_leaves(TREE, np.array([[2.5, 1], [3, 1], [3, 3], [np.nan, 2]]))
    np.testing.assert_allclose(probabilities, [[1, 0], [2 / 3, 1 / 3], [1 / 6, 5 / 6], [0.4, 0.6]])
    np.testing.assert_allclose(support, [8, 3, 12, 0.4 * 8 + 0.6 * 9])


def test_near_ties_go_to_the_preferred_label_then_the_first():
    probabilities = np.array([[0.4, 0.2, 0.4 + 1e-9], [0.5 - 1e-9, 0.5, 0.0]])
    assert select_labels(probabilities, 1e-6).tolist() == [0, 0]
    assert select_labels(probabilities, 1e-6, preferred_label=2).tolist() == [2, 0]


def test_probabilities_sum_to_one_when_children_weigh_less_than_their_parent():
    weights = TREE.weights + np.array([[0.04, 0], [0, 0], [0.04, 0], [0, 0], [0, 0], [0, 0]])
    probabilities, _ = mix_leaves(TREE._replace(weights=weights), np.array([[3, np.nan]]))
    np.testing.assert_allclose(probabilities, [[1 / 6, 5 / 6]])
