"""Pessimistic pruning with subtree raising, for C4.5 and C5.0. PART uses only the error estimate."""

import math

from noisesweep import FloatArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import get_tolerance, round_if_c50
from noisesweep.plugins.learners.entropy.mutable_tree import (
    ACTUAL,
    ROOT,
    TRIAL,
    MutableTree,
    accumulate_class_weights,
    compute_stats,
)
from noisesweep.plugins.learners.entropy.options import C50_MIN_BRANCH_WEIGHT, WEKA_TOLERANCE, TreeOptions
from noisesweep.plugins.learners.entropy.partition import enter_next_branch, partition_rows, return_to_parent
from noisesweep.plugins.learners.entropy.training_data import NUMERIC, TrainingData
from noisesweep.plugins.learners.records import Record
from noisesweep.plugins.learners.trees.arrays import LEAF

KEEP, PRUNE = -1, -2  # Any other action is the index of the child to raise.
PRUNING_MARGIN = 0.1  # The smaller tree is preferred unless its estimate is higher by more than this.


@jit_internal
def compute_extra_errors(weight: float, errors: float, options: TreeOptions) -> float:
    """Return the amount by which the upper confidence limit exceeds the `errors` of a leaf of `weight`."""
    if weight < WEKA_TOLERANCE:
        return 0.0
    should_interpolate = errors < 1e-6 or (weight > 1 and errors < 0.9999) if options.is_c50 else errors < 1
    observed_errors = 1.0 if should_interpolate else errors
    corrected_errors, z = observed_errors + 0.5, options.z_score
    if corrected_errors >= weight:
        extra_errors = (
            0.67 * (weight - observed_errors) if options.is_c50 else max(weight - observed_errors, 0.0)
        )
    else:
        upper_limit = (
            corrected_errors
            + z * z / 2
            + z * math.sqrt(corrected_errors * (1 - corrected_errors / weight) + z * z / 4)
        )
        extra_errors = weight * upper_limit / (weight + z * z) - observed_errors
    if not should_interpolate:
        return extra_errors
    zero_error_extra = weight * (1 - math.pow(options.confidence, 1 / weight))
    return zero_error_extra + errors * (extra_errors - zero_error_extra)


@jit_internal
def estimate_leaf_errors(stats: Record, cost_multipliers: FloatArray, options: TreeOptions) -> float:
    """Return the pessimistic errors of a leaf. The confidence limit ignores two-class `cost_multipliers`."""
    majority_multiplier = cost_multipliers[stats.label]
    minority_multiplier = cost_multipliers[1 - stats.label] if len(cost_multipliers) == 2 else 1.0
    errors = stats.errors / minority_multiplier
    weight = (
        stats.weight
        if majority_multiplier == minority_multiplier
        else (stats.weight - stats.errors) / majority_multiplier + errors
    )
    return round_if_c50(
        stats.errors
        + minority_multiplier * round_if_c50(compute_extra_errors(weight, errors, options), options),
        options,
    )


@jit_internal
def _estimate_subtree_errors(
    tree: MutableTree, layer: int, node_index: int, cost_multipliers: FloatArray, options: TreeOptions
) -> float:
    """Sum the pessimistic errors of a node's children. C5.0 pools those below `min_leaf` into one leaf."""
    node = tree.nodes[node_index]
    pooled_weights = tree.pooled_weights
    estimated_errors = 0.0
    has_pooled_branches = False
    for child in range(node.first_child, node.first_child + node.branch_count):
        stats = tree.stats[layer, child]
        if not options.is_c50 or stats.weight >= options.min_leaf:
            estimated_errors += stats.estimated_errors
        elif stats.weight >= C50_MIN_BRANCH_WEIGHT:
            for label in range(len(pooled_weights)):
                pooled_weights[label] = tree.class_weights[layer, child, label] + (
                    pooled_weights[label] if has_pooled_branches else 0.0
                )
            has_pooled_branches = True
    if has_pooled_branches:
        stats = tree.stats[TRIAL, ROOT]  # The root is never raised, so this record is unused.
        compute_stats(pooled_weights, stats, options)
        estimated_errors += estimate_leaf_errors(stats, cost_multipliers, options)
    return round_if_c50(estimated_errors, options)


@jit_internal_inline
def select_pruning_action(
    data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int
) -> int:
    """Return KEEP, PRUNE or the child to raise, for a node with pruned children. Set its estimated errors."""
    stats, margin = tree.stats[ACTUAL, node_index], PRUNING_MARGIN + get_tolerance(options)
    leaf_errors = estimate_leaf_errors(stats, data.cost_multipliers, options)
    stats.estimated_errors = _estimate_subtree_errors(
        tree, ACTUAL, node_index, data.cost_multipliers, options
    )
    child = _find_child_to_raise(data, tree, options, node_index) if options.subtree_raising else KEEP
    raised_errors = (
        math.inf if child == KEEP else _estimate_raised_errors(data, tree, options, node_index, child)
    )
    if leaf_errors <= stats.estimated_errors + margin and leaf_errors <= raised_errors + margin:
        return PRUNE
    return child if raised_errors <= stats.estimated_errors + margin else KEEP


@jit_internal_inline
def _find_child_to_raise(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> int:
    node, best_child, max_weight = tree.nodes[node_index], KEEP, 0.0
    for child in range(node.first_child, node.first_child + node.branch_count):
        weight, attribute = tree.stats[ACTUAL, child].weight, tree.nodes[child].attribute
        if not options.is_c50:
            if weight > max_weight - WEKA_TOLERANCE:
                best_child, max_weight = (KEEP if attribute == LEAF else child), weight
        elif (
            attribute != LEAF
            and weight > max_weight
            and weight >= 0.1 * tree.stats[ACTUAL, node_index].weight
        ):
            is_repeated_attribute = attribute == node.attribute and data.attributes[attribute].kind == NUMERIC
            best_child, max_weight = (best_child, max_weight) if is_repeated_attribute else (child, weight)
    return best_child


@jit_internal_inline
def _estimate_raised_errors(
    data: TrainingData, tree: MutableTree, options: TreeOptions, parent: int, subtree_root: int
) -> float:
    """Return the pessimistic errors of the subtree at `subtree_root` if it received all rows of `parent`.

    Without fractional rows, the subtree's rows would reach the same leaves. Then only its siblings' rows are
    routed, and their weights are added to the existing ones.
    """
    is_incremental, node_index = not tree.nodes[parent].has_fractional_rows, subtree_root
    _assign_parent_rows(data, tree.nodes[parent], tree.nodes[subtree_root], is_incremental)
    while True:
        _evaluate_trial_node(data, tree, options, node_index, is_incremental)
        while tree.nodes[node_index].next_branch == tree.nodes[node_index].branch_count:
            if node_index == subtree_root:
                return tree.stats[TRIAL, subtree_root].estimated_errors
            node_index = return_to_parent(data, tree, options, node_index)
            if tree.nodes[node_index].next_branch == tree.nodes[node_index].branch_count:
                estimated_errors = _estimate_subtree_errors(
                    tree, TRIAL, node_index, data.cost_multipliers, options
                )
                tree.stats[TRIAL, node_index].estimated_errors = estimated_errors
        node_index = enter_next_branch(data, tree, options, node_index)


@jit_internal_inline
def _assign_parent_rows(data: TrainingData, parent: Record, child: Record, is_incremental: bool) -> None:
    """Assign to `child` all rows of `parent` or, if `is_incremental` is true, only its siblings' rows."""
    rows, trailing_count = data.rows, parent.end - child.end if is_incremental else 0
    for index in range(trailing_count):
        rows[child.start + index], rows[child.end + index] = (
            rows[child.end + index],
            rows[child.start + index],
        )
    child.start, child.end = parent.start, child.start + trailing_count if is_incremental else parent.end


@jit_internal_inline
def _evaluate_trial_node(
    data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int, is_incremental: bool
) -> None:
    """Partition the trial rows of a node or, if they go no further, set its estimated errors."""
    node = tree.nodes[node_index]
    stats = tree.stats[TRIAL, node_index]
    weights = tree.class_weights[TRIAL, node_index]
    actual_stats, is_unchanged = tree.stats[ACTUAL, node_index], is_incremental and node.start == node.end
    if is_unchanged and actual_stats.weight >= options.min_leaf:
        stats.weight = actual_stats.weight
    elif options.is_c50 or not node.branch_count:
        for label in range(len(weights)):
            weights[label] = tree.class_weights[ACTUAL, node_index, label] if is_incremental else 0.0
        accumulate_class_weights(data, node, weights)
        compute_stats(weights, stats, options)
    if node.branch_count and not is_unchanged:
        partition_rows(data, tree, options, node_index, is_incremental)
    else:
        stats.estimated_errors = (
            actual_stats.estimated_errors
            if is_unchanged
            else estimate_leaf_errors(stats, data.cost_multipliers, options)
        )
        node.next_branch = node.branch_count
