"""Prediction in which a row with a missing value goes down every branch, as in C4.5 and C5.0."""

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.jit import jit_without_nrt
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD, LEAF, NO_BRANCH, Tree
from noisesweep.plugins.learners.trees.routing import select_test_branch


def mix_leaves(tree: Tree, X: FloatArray, min_fraction: float = 0.0) -> tuple[FloatArray, FloatArray]:
    """Return the probabilities (rows, classes) and leaf weight (rows,), averaged over a row's leaves.

    An empty leaf uses its parent's weights. At a threshold test, a path below `min_fraction` is dropped.
    """
    probabilities, support = np.zeros((len(X), tree.weights.shape[1])), np.zeros(len(X))
    node_count = len(tree.attribute)
    X = as_read_only(X, np.float64)
    _accumulate_leaves(
        tree,
        X,
        min_fraction,
        np.empty(node_count, dtype=np.int64),
        np.empty((2, node_count)),
        probabilities,
        support,
    )
    return probabilities, support


@jit_without_nrt
def _accumulate_leaves(
    tree: Tree,
    X: FloatArray,
    min_fraction: float,
    node_stack: IntArray,
    scratch: FloatArray,
    probabilities: FloatArray,
    support: FloatArray,
) -> None:
    node_weights, fraction_stack, class_count = scratch[0], scratch[1], tree.weights.shape[1]
    for node in range(len(node_weights)):
        total = 0.0
        for label in range(class_count):
            total += tree.weights[node, label]
        node_weights[node] = total
    for row in range(len(X)):
        node_stack[0], fraction_stack[0], stack_size = 0, 1.0, 1
        while stack_size:
            stack_size -= 1
            node, fraction, branch = node_stack[stack_size], fraction_stack[stack_size], 0
            while tree.attribute[node] != LEAF:
                value = X[row, tree.attribute[node]]
                branch = select_test_branch(
                    value, tree.threshold[node], tree.level_start[node], tree.level_branch
                )
                if branch == NO_BRANCH or node_weights[tree.first_child[node] + branch] == 0:
                    break
                node = tree.first_child[node] + branch
            first_child, children_weight = tree.first_child[node], 0.0
            children = range(
                first_child, first_child + tree.branches[node] if branch == NO_BRANCH else first_child
            )
            for child in children:
                children_weight += node_weights[child]
            if children_weight == 0:
                support[row] += fraction * node_weights[node]
                scale = fraction / node_weights[node]
                for label in range(class_count):
                    probabilities[row, label] += scale * tree.weights[node, label]
                continue
            fraction_limit = min_fraction if tree.level_start[node] == BY_THRESHOLD else 0.0
            for child in children:
                if (
                    node_weights[child] > 0
                    and fraction * node_weights[child] / children_weight >= fraction_limit
                ):
                    node_stack[stack_size] = child
                    fraction_stack[stack_size] = fraction * node_weights[child] / children_weight
                    stack_size += 1


def select_labels(probabilities: FloatArray, tolerance: float, preferred_label: int = 0) -> IntArray:
    """Return each row's most probable class.

    Ties within `tolerance` go to `preferred_label`, and then to the first class.
    """
    labels = np.empty(len(probabilities), dtype=np.int64)
    _fill_labels(probabilities, tolerance, preferred_label, labels)
    return labels


@jit_without_nrt
def _fill_labels(probabilities: FloatArray, tolerance: float, preferred_label: int, labels: IntArray) -> None:
    for row in range(len(probabilities)):
        best_label, probability_limit = preferred_label, probabilities[row, preferred_label] + tolerance
        for label in range(probabilities.shape[1]):
            if probabilities[row, label] > probability_limit:
                best_label, probability_limit = label, probabilities[row, label] + tolerance
        labels[row] = best_label
