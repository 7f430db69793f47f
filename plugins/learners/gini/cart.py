"""CART with rpart's defaults and results. The kernels are imported lazily, as they load Numba."""

from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from noisesweep import ClassWeight, Count, FloatArray, IntArray, NonNegative, Positive, Sample, Share, Table
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins.learners.gini.cart_costs import make_costs
from noisesweep.plugins.learners.gini.parameters import (
    ExactLevels,
    Impurity,
    StoppingParameters,
    make_split_parameters,
)
from noisesweep.plugins.learners.trees.arrays import LEAF, Tree
from noisesweep.plugins.learners.trees.classifier import TreeClassifier, TreeView
from noisesweep.plugins.learners.trees.importance import compute_gini
lazy from noisesweep.plugins.learners.gini.cart_fitting import fit_cart
lazy from noisesweep.plugins.learners.gini.surrogates import route_rows


class Cart(TreeClassifier):
    """CART as R's rpart: a binary Gini tree, with surrogate tests for missing values.

    cp: a subtree is kept if it removes more than this fraction of the root's errors per split.
    min_split: the minimum number of rows in a node that is split.
    min_leaf: the minimum number of rows on each side of a split. None is a third of `min_split`.
    surrogates: the maximum number of surrogate tests for each split.
    exact_levels: the maximum number of levels at a node for which all partitions are searched.
    impurity: Gini, or Wilton and Ye's negative exponential, which stops where no split lowers it.
    robustness: Wilton and Ye's lambda. 1 is the error rate, and 0 is the square root of the Gini impurity.
    priors: the class proportions in the population, as a list or by name. None uses the training set's.
    loss: the cost of each error, with a row for each true class and a column for each predicted class.
    """

    def __init__(
        self,
        cp: Share = 0.01,
        min_split: Count = 20,
        min_leaf: Count | None = None,
        max_depth: Count = 30,
        surrogates: Annotated[int, Ge(0)] = 5,
        exact_levels: ExactLevels = 24,
        impurity: Impurity = "gini",
        robustness: Share = 0.5,
        class_weight: ClassWeight = None,
        priors: list[Positive] | dict[Any, Positive] | None = None,
        loss: list[list[NonNegative]] | None = None,
    ) -> None:
        self.cp = cp
        self.min_split = min_split
        self.min_leaf = min_leaf
        self.max_depth = max_depth
        self.surrogates = surrogates
        self.exact_levels = exact_levels
        self.impurity = impurity
        self.robustness = robustness
        self.class_weight = class_weight
        self.priors = priors
        self.loss = loss

    def _fit(self, table: Table, sample: Sample) -> None:
        rows, costs = _select_training_rows(table, sample), None
        if self.priors is not None or self.loss is not None:
            class_weights = np.bincount(table.y[rows], sample.row_weights[rows], len(table.classes))
            costs = make_costs(class_weights.astype(np.float64), table.classes, self.priors, self.loss)
        min_leaf = self.min_leaf or max(round(self.min_split / 3), 1)
        parameters = make_split_parameters(
            table, sample, min_leaf, self.exact_levels, self.impurity, self.robustness, requires_gain=True
        )
        stopping = StoppingParameters(float(self.cp), int(self.min_split), int(self.max_depth))
        self.arrays_, weights = fit_cart(table, sample, rows, parameters, stopping, self.surrogates, costs)
        self.weights_ = weights if costs is None else weights * costs.prior_factors
        self.node_classes_ = weights.argmax(axis=1) if costs is None else costs.select_classes(self.weights_)

    def table_proba(self, X: FloatArray) -> FloatArray:
        return (self.weights_ / self.weights_.sum(axis=1, keepdims=True))[self._find_nodes(X)]

    def table_predict(self, X: FloatArray) -> IntArray:
        return self.node_classes_[self._find_nodes(X)]

    def size(self) -> float:
        return (len(self.weights_) + 1) // 2

    def _get_view(self) -> TreeView:
        """Return the tree of primary tests, without surrogates."""
        first_child, primary_tests = self.arrays_.nodes["first_child"], self.arrays_.tests[:, 0]
        tree = Tree(
            np.where(first_child, primary_tests["attribute"], LEAF),
            first_child,
            np.where(first_child, 2, 0),
            primary_tests["threshold"],
            primary_tests["level_start"],
            self.arrays_.level_branch,
            self.weights_,
        )
        return TreeView(tree, compute_gini, strict=True, labels=self.node_classes_)

    def _find_nodes(self, X: FloatArray) -> IntArray:
        row_nodes = np.empty(len(X), np.intp)
        route_rows(self.arrays_, as_read_only(X, np.float64), row_nodes)
        return row_nodes


def _select_training_rows(table: Table, sample: Sample) -> IntArray:
    """Return the rows of `sample`. As rpart does, omit those with no known value, unless all have none."""
    is_sampled = sample.row_weights > 0
    is_informative = is_sampled & ~np.isnan(table.X).all(axis=1) if table.has_missing else is_sampled
    return np.flatnonzero(is_informative if is_informative.any() else is_sampled)
