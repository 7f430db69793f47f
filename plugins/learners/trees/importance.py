"""Attribute importances from the impurity decrease of a tree's tests."""

from collections.abc import Callable

import numpy as np
from scipy.special import entr

from noisesweep import FloatArray
from noisesweep.plugins.learners.trees.arrays import Tree

type Impurity = Callable[[FloatArray], FloatArray]
"""A function from class fractions (nodes, classes) to impurities (nodes,)."""


def compute_gini(fractions: FloatArray) -> FloatArray:
    return (fractions * (1 - fractions)).sum(axis=1)


def compute_entropy(fractions: FloatArray) -> FloatArray:
    return entr(fractions).sum(axis=1)


def compute_importances(tree: Tree, attribute_count: int, impurity: Impurity) -> FloatArray:
    """Return importances of shape (attribute_count,) that sum to 1, or zeros if `tree` is a single leaf.

    A test counts only the weight that reaches its children.
    """
    tests = np.flatnonzero(tree.branches)
    if not len(tests):
        return np.zeros(attribute_count)
    branch_counts = tree.branches[tests]
    starts = branch_counts.cumsum() - branch_counts
    child_weights = tree.weights[
        np.repeat(tree.first_child[tests] - starts, branch_counts) + np.arange(branch_counts.sum())
    ]
    parent_impurities = _compute_weighted_impurity(impurity, np.add.reduceat(child_weights, starts))
    child_impurities = np.add.reduceat(_compute_weighted_impurity(impurity, child_weights), starts)
    decreases = np.bincount(
        tree.attribute[tests], np.maximum(parent_impurities - child_impurities, 0), attribute_count
    )
    return decreases / (decreases.sum() or 1)


def _compute_weighted_impurity(impurity: Impurity, weights: FloatArray) -> FloatArray:
    totals = weights.sum(axis=1)
    return totals * impurity(weights / np.where(totals > 0, totals, 1)[:, None])
