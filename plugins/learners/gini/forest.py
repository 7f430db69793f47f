"""Breiman's random forest, on CART's splitter. The kernels are imported lazily, as they load Numba."""

from collections.abc import Iterator
from math import isqrt
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from noisesweep import (
    ClassWeight,
    Count,
    FloatArray,
    IntArray,
    NoisesweepError,
    Sample,
    Share,
    Table,
    TableClassifier,
)
from noisesweep.plugins._shared.bags import OutOfBagMixin, get_group_indices
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.threads import Jobs, map_in_threads
from noisesweep.plugins.learners.gini.packed_trees import PackedTrees, unpack_tree
from noisesweep.plugins.learners.gini.parameters import ExactLevels, Impurity, make_split_parameters
from noisesweep.plugins.learners.trees.arrays import Tree
from noisesweep.plugins.learners.trees.text import describe_tree, iterate_branches
lazy from noisesweep.plugins.learners.gini.forest_builder import ForestBuilder
lazy from noisesweep.plugins.learners.gini.forest_prediction import add_votes, find_leaves, iterate_leaves
lazy from noisesweep.plugins.learners.gini.ranked_attributes import RankedAttributes, get_ranked_attributes
lazy from noisesweep.plugins.learners.trees.drawing import draw_tree

MIN_ROWS_PER_TASK, MAX_ROWS_PER_TASK = 512, 4096
MIN_ROWS_FOR_THREADS = 2000


class RandomForest(OutOfBagMixin, TableClassifier):
    """Random forest as R's randomForest: unpruned Gini trees on bootstraps and random attributes.

    attributes_per_split: the number sampled at each node. None is the square root of the attribute count.
    min_leaf: the minimum number of bootstrap draws on each side of a split.
    exact_levels: the maximum number of levels at a node for which all partitions are searched.
    impurity, robustness: as for `cart`.
    random_cuts: evaluate one random split of each attribute, as extremely randomised trees do.
    max_draws: the maximum size of a bootstrap.
    oob_score: compute out-of-bag votes on the training rows. Bootstraps then draw whole groups.
    keep_bags: store each tree's bootstrap in `bags_`. Bootstraps then draw whole groups.
    n_jobs: the number of threads, which does not change the result. -1 is all cores, or 1 in a sweep.
    one_stream: grow all trees from one random stream, and therefore in one thread. None means true, except
        in a direct `fit` on 2,000 rows or more.
    """

    def __init__(
        self,
        trees: Count = 500,
        attributes_per_split: Count | None = None,
        min_leaf: Count = 1,
        exact_levels: ExactLevels = 10,
        random_state: Any = None,
        impurity: Impurity = "gini",
        robustness: Share = 0.5,
        random_cuts: bool = False,
        max_draws: Count | None = None,
        class_weight: ClassWeight = None,
        oob_score: bool = False,
        keep_bags: bool = False,
        n_jobs: Jobs = -1,
        one_stream: bool | None = None,
    ) -> None:
        self.trees = trees
        self.attributes_per_split = attributes_per_split
        self.min_leaf = min_leaf
        self.exact_levels = exact_levels
        self.random_state = random_state
        self.impurity = impurity
        self.robustness = robustness
        self.random_cuts = random_cuts
        self.max_draws = max_draws
        self.class_weight = class_weight
        self.oob_score = oob_score
        self.keep_bags = keep_bags
        self.n_jobs = n_jobs
        self.one_stream = one_stream

    def _fit(self, table: Table, sample: Sample) -> None:
        attributes = self._fit_imputation(table, sample)
        attribute_count, row_count = len(table.attributes), sample.size
        parameters = make_split_parameters(
            table,
            sample,
            self.min_leaf,
            self.exact_levels,
            self.impurity,
            self.robustness,
            requires_gain=False,
        )
        builder = ForestBuilder(
            table,
            sample,
            attributes,
            parameters,
            attributes_per_split=int(
                min(self.attributes_per_split or isqrt(attribute_count), attribute_count)
            ),
            random_cuts=bool(self.random_cuts),
            draw_count=min(self.max_draws or row_count, row_count),
            groups=get_group_indices(table) if self.oob_score or self.keep_bags else None,
            oob_X=self._impute_missing(table.X) if self.oob_score else None,
            keep_bags=bool(self.keep_bags),
            one_stream=self._has_one_stream(row_count),
        )
        self.bags_: list[IntArray] = []
        self.batches_: list[PackedTrees] = []
        importances, oob_votes = np.zeros(attribute_count), np.zeros((len(table), len(table.classes)))
        for chunk in builder.build_chunks(self.trees, np.random.default_rng(self.random_state), self.n_jobs):
            self.batches_ += chunk.batches
            self.bags_ += chunk.bootstraps
            importances += chunk.importances
            if chunk.oob_votes is not None:
                oob_votes += chunk.oob_votes
        self.feature_importances_ = importances / (importances.sum() or 1)
        if self.oob_score:
            self._store_out_of_bag_predictions(oob_votes, table, sample)

    def table_proba(self, X: FloatArray) -> FloatArray:
        """Return, for each row of `X`, the fraction of the trees that vote for each class."""
        votes = np.zeros((len(X), len(self.labels_)))

        def vote_on_block(rows: slice) -> None:
            block = self._impute_missing(X[rows])
            for trees in self.batches_:
                add_votes(trees, as_read_only(self.is_unordered_, bool), block, votes[rows])

        block_size = min(max(-(-len(X) // 2), MIN_ROWS_PER_TASK), MAX_ROWS_PER_TASK)
        blocks = (slice(start, start + block_size) for start in range(0, len(X), block_size))
        list(map_in_threads(vote_on_block, blocks, self.n_jobs))
        return votes / self._count_trees()

    def table_leaves(self, X: FloatArray) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield, for each tree, each node's first child and the leaf of each row of `X`.

        The root is node 0, children follow their parent, and siblings are adjacent. A leaf's child is -1.
        """
        imputed_X = self._impute_missing(X)
        for trees in self.batches_:
            yield from iterate_leaves(trees, self.is_unordered_, imputed_X)

    def get_leaf_indices(self, X: FloatArray) -> IntArray:
        """Return the leaf of each row of `X` in each tree, as in `table_leaves`, with shape (trees, rows)."""
        imputed_X, is_unordered = self._impute_missing(X), self.is_unordered_
        return np.concatenate(
            [find_leaves(trees, trees.roots, is_unordered, imputed_X) for trees in self.batches_]
        )

    def size(self) -> float:
        """Return the mean number of leaves per tree."""
        return (sum(len(trees.nodes) for trees in self.batches_) / self._count_trees() + 1) / 2

    def describe(self, tree: int = 0) -> str:
        """Return the forest's size and tree number `tree` as text. A leaf shows its class and its draws."""
        text = describe_tree(self._unpack_tree(tree), self.attributes_, self.labels_)
        return f"{self._count_trees()} trees of {self.size():.1f} leaves on average. Tree {tree}:\n{text}"

    def plot(self, tree: int = 0, max_depth: int | None = None) -> Figure:
        """Draw tree number `tree` as a matplotlib figure, down to `max_depth`."""
        arrays = self._unpack_tree(tree)
        return draw_tree(arrays, list(iterate_branches(arrays, self.attributes_)), self.labels_, max_depth)

    def _has_one_stream(self, row_count: int) -> bool:
        """Resolve `one_stream`. Sweeps and ensembles call `fit_table`, and do their own parallelisation."""
        if self.one_stream is not None:
            return self.one_stream
        is_direct_fit = hasattr(self, "classes_")  # Only `fit` sets it.
        return not is_direct_fit or row_count < MIN_ROWS_FOR_THREADS

    def _count_trees(self) -> int:
        return sum(len(trees.roots) for trees in self.batches_)

    def _unpack_tree(self, tree: int) -> Tree:
        locations = [(trees, index) for trees in self.batches_ for index in range(len(trees.roots))]
        if not 0 <= tree < len(locations):
            raise NoisesweepError(f"Expected tree in [0, {len(locations)}); got tree={tree}.")
        level_counts = self.is_unordered_ * [len(attribute.levels or ()) for attribute in self.attributes_]
        return unpack_tree(*locations[tree], level_counts, len(self.labels_))

    def _impute_missing(self, X: FloatArray) -> FloatArray:
        is_missing = np.isnan(X)
        return as_read_only(np.where(is_missing, self.fill_values_, X) if is_missing.any() else X, np.float64)

    def _fit_imputation(self, table: Table, sample: Sample) -> RankedAttributes:
        """Set `fill_values_` and `is_unordered_`, and return the ranks of `table` after imputation."""
        attributes = get_ranked_attributes(table)
        # Two levels are split faster by a threshold.
        self.is_unordered_ = attributes.is_unordered & (attributes.value_counts > 2)
        attributes = attributes._replace(is_unordered=as_read_only(self.is_unordered_, bool))
        fill_ranks = _compute_fill_ranks(attributes, sample.row_weights)
        fill_values = attributes.values[attributes.value_starts[:-1] + fill_ranks]
        self.fill_values_ = np.where(attributes.value_counts, fill_values, 0)
        if not table.has_missing:
            return attributes
        is_missing = attributes.ranks == attributes.value_counts[:, None]
        ranks = np.where(is_missing, fill_ranks[:, None], attributes.ranks)
        has_missing = as_read_only(attributes.value_counts == 0, bool)  # These have nothing to impute from.
        return attributes._replace(ranks=as_read_only(ranks, np.uint32), has_missing=has_missing)


def _compute_fill_ranks(attributes: RankedAttributes, row_weights: FloatArray) -> IntArray:
    """Return the rank of each attribute's weighted lower median or, if it is unordered, of its mode."""
    fill_ranks = np.zeros(len(attributes.value_counts), np.uint32)
    for attribute in np.flatnonzero(attributes.value_counts):
        value_count = attributes.value_counts[attribute]
        weights = np.bincount(attributes.ranks[attribute], row_weights, value_count)[:value_count]
        if attributes.is_unordered[attribute]:
            fill_ranks[attribute] = weights.argmax()
        else:
            cumulative_weights = weights.cumsum()
            fill_ranks[attribute] = cumulative_weights.searchsorted(cumulative_weights[-1] / 2)
    return fill_ranks
