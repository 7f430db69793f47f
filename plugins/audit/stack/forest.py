"""The stack's forest: extremely randomised trees with hierarchical shrinkage."""

from dataclasses import replace
from math import isqrt
from typing import Self

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Sample, Table, make_learner
from noisesweep.plugins._shared.bags import compute_in_bag_mask, get_group_indices
from noisesweep.plugins.audit.stack.paths import DrawIndex, add_path_values, index_draws
from noisesweep.plugins.audit.stack.shrinkage import add_leaf_values, shrink_node_values

# The node sizes at which a split's effect is halved. Each strength gives one member of the stack.
SHRINKAGE_STRENGTHS = np.array([10.0, 50.0])
# Trees on more rows have less variance, so fewer are needed.
MIN_TREE_COUNT, MAX_TREE_COUNT, ROWS_TIMES_TREES = 80, 200, 400_000
MAX_DRAW_COUNT, MIN_ROWS_FOR_THREADS = 30_000, 2000
WIDE_ATTRIBUTE_COUNT = 16
# For up to this many rows, following their paths is faster than computing the values of all nodes.
MAX_ROWS_FOR_PATHS = 8


class SmoothedForest:
    """A `MemberSet` of one forest at each shrinkage strength. Held-out predictions are out of bag."""

    def __init__(self, tree_count: int | None) -> None:
        self._tree_count = tree_count

    def fit(self, table: Table, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        attribute_count, self._class_count = len(table.attributes), len(table.classes)
        self._forest = make_learner(
            "random_forest",
            trees=self._tree_count
            or int(np.clip(ROWS_TIMES_TREES // len(table), MIN_TREE_COUNT, MAX_TREE_COUNT)),
            attributes_per_split=max(
                min(attribute_count // 2, WIDE_ATTRIBUTE_COUNT),
                2 * isqrt(attribute_count) if attribute_count > WIDE_ATTRIBUTE_COUNT else 2,
            ),
            random_cuts=True,
            max_draws=MAX_DRAW_COUNT,
            keep_bags=True,
            one_stream=len(table) < MIN_ROWS_FOR_THREADS,
            random_state=int(rng.integers(2**32)),
        ).fit_table(replace(table, text={}), Sample(np.ones(len(table), np.int32), weights))
        groups, vote_counts = get_group_indices(table), np.zeros(len(table))
        totals = np.zeros((len(table), len(SHRINKAGE_STRENGTHS) * self._class_count))
        self._leaf_label_codes: list[IntArray] = []
        for bag, (first_child, leaves) in zip(
            self._forest.bags_, self._forest.table_leaves(table.X), strict=True
        ):
            self._leaf_label_codes.append(leaves[bag] * self._class_count + table.y[bag])
            out_of_bag_mask = ~compute_in_bag_mask(np.bincount(bag, minlength=len(table)) > 0, groups)
            self._add_tree_predictions(
                first_child, self._leaf_label_codes[-1], leaves, out_of_bag_mask, totals
            )
            vote_counts += out_of_bag_mask
        self._forest.bags_ = []
        totals[vote_counts == 0] = 1 / self._class_count
        return self._split_by_strength(totals / np.maximum(vote_counts, 1)[:, None])

    def refit_copy(
        self, table: Table, posterior: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> Self:
        forest = type(self)(self._tree_count)
        forest.fit(table.with_labels(posterior.argmax(axis=1)), weights * posterior.max(axis=1), rng)
        return forest

    def prepare_prediction(self) -> None:
        no_rows = np.zeros((0, len(self.importances)))
        first_children = [first_child for first_child, _ in self._forest.table_leaves(no_rows)]
        self._draw_index: DrawIndex = index_draws(first_children, self._leaf_label_codes, self._class_count)

    @property
    def importances(self) -> FloatArray:
        return self._forest.feature_importances_

    def get_mean_leaf_count(self) -> float:
        return self._forest.size()

    def predict(self, table: Table) -> FloatArray:
        totals = np.zeros((len(table), len(SHRINKAGE_STRENGTHS) * self._class_count))
        if len(table) <= MAX_ROWS_FOR_PATHS:
            add_path_values(
                self._draw_index,
                self._forest.get_leaf_indices(table.X),
                SHRINKAGE_STRENGTHS,
                totals,
            )
        else:
            row_mask = np.ones(len(table), bool)
            for codes, (first_child, leaves) in zip(
                self._leaf_label_codes, self._forest.table_leaves(table.X), strict=True
            ):
                self._add_tree_predictions(first_child, codes, leaves, row_mask, totals)
        return self._split_by_strength(totals / len(self._leaf_label_codes))

    def _add_tree_predictions(
        self,
        first_child: IntArray,
        leaf_label_codes: IntArray,
        leaves: IntArray,
        row_mask: BoolArray,
        totals: FloatArray,
    ) -> None:
        """Add one tree's predictions to `totals`.

        leaf_label_codes: the leaf and label of each training draw, which take less memory than node values.
        """
        node_count = len(first_child)
        counts = (
            np.bincount(leaf_label_codes, minlength=node_count * self._class_count)
            .reshape(node_count, -1)
            .astype(np.float64)
        )
        node_values = np.empty((node_count, len(SHRINKAGE_STRENGTHS), self._class_count))
        shrink_node_values(first_child, counts, np.empty(node_count), SHRINKAGE_STRENGTHS, node_values)
        add_leaf_values(node_values.reshape(node_count, -1), leaves, row_mask, totals)

    def _split_by_strength(self, predictions: FloatArray) -> FloatArray:
        return predictions.reshape(len(predictions), len(SHRINKAGE_STRENGTHS), self._class_count).transpose(
            1, 0, 2
        )
