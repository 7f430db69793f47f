"""The stages of a C5.0 fit: weighting, winnowing, tree building, global pruning and leaf merging."""

from dataclasses import replace

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, NoisesweepError, Sample, Table
from noisesweep.plugins.learners.columns import to_single_precision
from noisesweep.plugins.learners.entropy.builder import build_tree
from noisesweep.plugins.learners.entropy.c50_selection import C50Selector
from noisesweep.plugins.learners.entropy.fitted_tree import export_tree
from noisesweep.plugins.learners.entropy.global_pruning import prune_globally
from noisesweep.plugins.learners.entropy.grouping import allocate_groups
from noisesweep.plugins.learners.entropy.leaf_merging import merge_leaves
from noisesweep.plugins.learners.entropy.mutable_tree import MutableTree
from noisesweep.plugins.learners.entropy.options import TreeOptions
from noisesweep.plugins.learners.entropy.training_data import (
    GROUPED,
    get_attribute_kinds,
    get_columns,
    prepare_training_data,
)
from noisesweep.plugins.learners.trees.arrays import LEAF, Tree
from noisesweep.plugins.learners.trees.mixture import mix_leaves, select_labels

TIE_TOLERANCE = 1e-6  # Probabilities this close differ only by single-precision rounding.
MAX_GROUPED_LEVELS = 4000  # Grouping keeps a table of all pairs of levels.


def fit_c50(
    table: Table,
    sample: Sample,
    options: TreeOptions,
    *,
    global_pruning: bool,
    winnow: bool,
    costs: FloatArray | None,
) -> Tree:
    unordered_level_counts = table.cached_on_attributes(_count_unordered_levels)
    excluded_mask = None
    if options.group_levels:
        _check_level_counts(table, unordered_level_counts)
    else:
        excluded_mask = _find_many_valued_attributes(unordered_level_counts, sample)
    cost_multipliers = None
    if sample.weights is not None:  # C5.0 always rescales weights to a mean of 1.
        sample = replace(sample, weights=sample.weights / np.average(sample.weights, weights=sample.copies))
    if costs is not None and len(costs) == 2:
        cost_multipliers = costs.sum(axis=0)
        cost_multipliers /= np.average(cost_multipliers[table.y], weights=sample.row_weights)
        scaled_weights = cost_multipliers[table.y] * (1 if sample.weights is None else sample.weights)
        sample = Sample(sample.copies, scaled_weights, scaled=True)
        options = options._replace(min_leaf=float(np.float32(options.min_leaf * cost_multipliers.min())))
    if sample.weights is not None:
        sample = replace(sample, weights=to_single_precision(sample.weights))
    row_count = int(sample.copies.sum())
    if winnow and row_count > 1:
        excluded_mask = _winnow_attributes(table, sample, options, excluded_mask, cost_multipliers, costs)

    size_factor = min(max((row_count // len(table.classes) - 500) / 500, 0.0), 1.0)
    mutable_tree = _build_c50_tree(
        table, sample, options, excluded_mask, cost_multipliers, 1 - size_factor, 0.9 * size_factor
    )
    if global_pruning and costs is None:
        prune_globally(
            mutable_tree, row_count, _count_errors_with_missing_values(mutable_tree, table, sample, options)
        )
    tree = _export_c50_tree(mutable_tree, table, sample, options, cost_multipliers)
    if not unordered_level_counts.any():
        return tree
    return merge_leaves(
        tree, unordered_level_counts, _compute_merge_labels(tree, costs, options.group_levels)
    )


def _compute_merge_labels(tree: Tree, costs: FloatArray | None, group_levels: bool) -> IntArray:
    """Return the labels by which leaves are merged. An empty leaf takes its parent's majority class.

    If `group_levels` is false, an empty leaf merges only with other empty leaves.
    """
    majority_labels = tree.weights.argmax(axis=1)
    labels = majority_labels.copy() if costs is None else (tree.weights @ costs.T).argmin(axis=1)
    parent_labels = np.repeat(majority_labels, tree.branches) + (0 if group_levels else tree.weights.shape[1])
    labels[1:] = np.where(tree.weights[1:].any(axis=1), labels[1:], parent_labels)
    return labels


def compute_node_labels(tree: Tree, costs: FloatArray | None) -> IntArray:
    """Return the class that each node of `tree` would predict as a leaf."""
    return _compute_utilities(tree.weights, costs).argmax(axis=1)


def predict_c50_labels(tree: Tree, X: FloatArray, costs: FloatArray | None, majority_label: int) -> IntArray:
    """Return the most probable class of each row or, with `costs`, the cheapest of positive probability."""
    probabilities = mix_leaves(tree, X)[0]
    return select_labels(
        _compute_utilities(probabilities, costs), TIE_TOLERANCE, majority_label if costs is None else 0
    )


def _compute_utilities(probabilities: FloatArray, costs: FloatArray | None) -> FloatArray:
    return probabilities if costs is None else np.where(probabilities > 0, -probabilities @ costs.T, -np.inf)


def _count_unordered_levels(table: Table) -> IntArray:
    """Return the level count of each attribute whose levels can be grouped, and 0 for the others."""
    return np.where(
        get_attribute_kinds(table, is_c50=True, group_levels=True) == GROUPED, table.level_counts, 0
    )


def _check_level_counts(table: Table, level_counts: IntArray) -> None:
    for column in np.flatnonzero(level_counts > MAX_GROUPED_LEVELS):
        raise NoisesweepError(
            f"c50 groups at most {MAX_GROUPED_LEVELS:,} levels, and {table.attributes[column].name!r} has "
            f"{level_counts[column]:,}. Drop that attribute, or set group_levels to false."
        )


def _find_many_valued_attributes(level_counts: IntArray, sample: Sample) -> BoolArray | None:
    is_many_valued = (level_counts > 0) & (level_counts + 1 >= 0.3 * sample.copies.sum())
    return None if is_many_valued.all() else is_many_valued


def _build_c50_tree(
    table: Table,
    sample: Sample,
    options: TreeOptions,
    excluded_mask: BoolArray | None,
    cost_multipliers: FloatArray | None,
    mean_gain_factor: float = 0.0,
    test_cost_factor: float = 0.0,
) -> MutableTree:
    data = prepare_training_data(table, sample, options, cost_multipliers, excluded_mask)
    max_group_count = (
        int(table.cached_on_attributes(_count_unordered_levels).max(initial=0)) if options.group_levels else 0
    )
    level_branches = np.empty(len(data.values) if max_group_count else 0, dtype=np.int32)
    groups = allocate_groups(max_group_count, min(len(table.classes), len(data.rows)))
    return build_tree(data, options, C50Selector(mean_gain_factor, test_cost_factor, level_branches, groups))


def _export_c50_tree(
    mutable_tree: MutableTree,
    table: Table,
    sample: Sample,
    options: TreeOptions,
    cost_multipliers: FloatArray | None = None,
) -> Tree:
    tree = export_tree(mutable_tree, get_columns(table, options), sample.copies)
    return tree if cost_multipliers is None else tree._replace(weights=tree.weights / cost_multipliers)


def _get_row_values(table: Table, row_mask: BoolArray, options: TreeOptions) -> FloatArray:
    return to_single_precision(table.X[row_mask]) if options.original_precision else table.X[row_mask]


def _count_errors_with_missing_values(
    mutable_tree: MutableTree, table: Table, sample: Sample, options: TreeOptions
) -> float | None:
    """Return the weight that the tree misclassifies, or None if no tested attribute has missing values."""
    if not table.has_missing:
        return None
    tree, row_mask = _export_c50_tree(mutable_tree, table, sample, options), sample.copies > 0
    X = _get_row_values(table, row_mask, options)
    if not np.isnan(X[:, np.unique(tree.attribute[tree.attribute != LEAF])]).any():
        return None
    labels = select_labels(mix_leaves(tree, X, 0.01)[0], TIE_TOLERANCE)
    return float(sample.row_weights[row_mask][labels != table.y[row_mask]].sum())


def _winnow_attributes(
    table: Table,
    sample: Sample,
    options: TreeOptions,
    excluded_mask: BoolArray | None,
    cost_multipliers: FloatArray | None,
    costs: FloatArray | None,
) -> BoolArray:
    """Return a mask of the attributes that a tree on half of the rows never tests, or does better without."""
    training_sample = replace(sample, copies=_select_alternate_copies(table, sample))
    holdout_weights = replace(sample, copies=sample.copies - training_sample.copies).row_weights
    X = _get_row_values(table, holdout_weights > 0, options)
    y = table.y[holdout_weights > 0]
    weights = holdout_weights[holdout_weights > 0]
    options = options._replace(min_leaf=max(options.min_leaf / 2, 2.0))
    penalties = 1 - np.eye(len(table.classes)) if costs is None else costs

    def fit_trial_tree(excluded_mask: BoolArray, prune: bool = True) -> Tree:
        return _export_c50_tree(
            _build_c50_tree(
                table, training_sample, options._replace(prune=prune), excluded_mask, cost_multipliers
            ),
            table,
            sample,
            options,
            cost_multipliers,
        )

    def compute_holdout_cost(tree: Tree, masked_attribute: int | None = None) -> float:
        masked_X = (
            X if masked_attribute is None else np.where(np.arange(X.shape[1]) == masked_attribute, np.nan, X)
        )
        return float(weights @ penalties[predict_c50_labels(tree, masked_X, costs, 0), y])

    excluded_mask = np.zeros(X.shape[1], dtype=np.bool_) if excluded_mask is None else excluded_mask
    is_unused = ~np.isin(np.arange(len(excluded_mask)), fit_trial_tree(excluded_mask, prune=False).attribute)
    tree, is_harmful = fit_trial_tree(excluded_mask), np.zeros_like(is_unused)
    baseline_cost = compute_holdout_cost(tree)
    for attribute in np.unique(tree.attribute[tree.attribute != LEAF]):
        is_harmful[attribute] = compute_holdout_cost(tree, attribute) < baseline_cost
    if is_harmful.any() and compute_holdout_cost(fit_trial_tree(excluded_mask | is_harmful)) > baseline_cost:
        is_harmful[:] = False
    return is_unused | is_harmful


def _select_alternate_copies(table: Table, sample: Sample) -> IntArray:
    """Return the copy counts that take every other copy within each class, up to half of all copies."""
    order = table.y.argsort(kind="stable")
    class_sizes = np.bincount(table.y, sample.copies, len(table.classes)).astype(np.int64)
    cumulative_copies = np.empty(len(table), dtype=np.int64)
    cumulative_copies[order] = sample.copies[order].cumsum()
    cumulative_copies -= (class_sizes.cumsum() - class_sizes)[table.y]
    odd_copies = (cumulative_copies + 1) // 2 - (cumulative_copies - sample.copies + 1) // 2
    return np.diff(np.minimum(odd_copies.cumsum(), class_sizes.sum() // 2), prepend=0)
