"""C5.0's single tree, as R's C50 package computes it."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Interval

from noisesweep import ClassWeight, Count, FloatArray, IntArray, NoisesweepError, Sample, Table
from noisesweep.plugins.learners.columns import to_single_precision
from noisesweep.plugins.learners.entropy.options import Precision, create_c50_options
from noisesweep.plugins.learners.trees.arrays import LEAF
from noisesweep.plugins.learners.trees.classifier import TreeClassifier, TreeView
from noisesweep.plugins.learners.trees.importance import compute_entropy
lazy from noisesweep.plugins.learners.entropy.c50_fitting import (
    compute_node_labels,
    fit_c50,
    predict_c50_labels,
)
lazy from noisesweep.plugins.learners.trees.mixture import mix_leaves


class C50(TreeClassifier):
    """C5.0 decision tree, with the predictions of R's C50.

    confidence: the confidence factor of the pessimistic error estimate. A lower value prunes more.
    min_leaf: the minimum weight of at least two branches of a test.
    group_levels: whether a branch may take several levels of a nominal attribute.
    global_pruning: whether a second pass prunes within one standard error of the training errors.
    winnow: whether to drop unhelpful attributes first.
    costs: `costs[predicted][true]`, in the declared order of the classes; each error costs 1 or more.
    precision: with "original", round values to single precision (about seven digits), as C5.0 does.
    class_weight: "balanced", or a weight for each class by its label.
    """

    def __init__(
        self,
        confidence: Annotated[float, Interval(gt=0, le=1)] = 0.25,
        min_leaf: Count = 2,
        group_levels: bool = True,
        global_pruning: bool = True,
        winnow: bool = False,
        costs: tuple[tuple[Annotated[float, Ge(0)], ...], ...] | None = None,
        precision: Precision = "full",
        class_weight: ClassWeight = None,
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.group_levels = group_levels
        self.global_pruning = global_pruning
        self.winnow = winnow
        self.costs = costs
        self.precision = precision
        self.class_weight = class_weight

    def declines(self, table: Table) -> str | None:
        class_count = len(table.classes)
        if self.costs is not None and [len(row) for row in self.costs] != [class_count] * class_count:
            return f"needs costs of {class_count} rows by {class_count} columns, one for each class"
        return None

    def _fit(self, table: Table, sample: Sample) -> None:
        self.costs_ = self._validate_costs(table)
        self.tree_ = fit_c50(
            table,
            sample,
            create_c50_options(self.confidence, self.min_leaf, self.precision, self.group_levels),
            global_pruning=self.global_pruning,
            winnow=self.winnow,
            costs=self.costs_,
        )

    def table_proba(self, X: FloatArray) -> FloatArray:
        """Return the class fractions of the leaves, smoothed with the root's at a weight of one row."""
        probabilities, support = mix_leaves(self.tree_, self._apply_precision(X))
        prior = self.tree_.weights[0] / self.tree_.weights[0].sum()
        return (support[:, None] * probabilities + prior) / (support[:, None] + 1)

    def table_predict(self, X: FloatArray) -> IntArray:
        return predict_c50_labels(
            self.tree_, self._apply_precision(X), self.costs_, int(self.tree_.weights[0].argmax())
        )

    def size(self) -> float:
        """Return the number of leaves that hold training rows."""
        return int(np.count_nonzero(self.tree_.weights[self.tree_.attribute == LEAF].any(axis=1)))

    def _get_view(self) -> TreeView:
        tree = self.tree_
        if self.precision == "original":  # The shortest decimals that round to the thresholds.
            tree = tree._replace(threshold=tree.threshold.astype(np.float32).astype(str).astype(np.float64))
        return TreeView(tree, compute_entropy, labels=compute_node_labels(tree, self.costs_))

    def _apply_precision(self, X: FloatArray) -> FloatArray:
        return to_single_precision(X) if self.precision == "original" else X

    def _validate_costs(self, table: Table) -> FloatArray | None:
        """Validate `costs`, and return them as an array, or None if every error costs 1."""
        if self.costs is None:
            return None
        if reason := self.declines(table):
            raise NoisesweepError(f"c50 {reason}; got costs={self.costs}.")
        costs = np.array(self.costs, dtype=np.float64)
        error_costs = costs[~np.eye(len(costs), dtype=bool)]
        if costs.diagonal().any() or (error_costs < 1).any():
            raise NoisesweepError(
                f"c50 expected costs of 0 on the diagonal and of 1 or more elsewhere; got costs={self.costs}."
            )
        return costs if (error_costs != 1).any() else None
