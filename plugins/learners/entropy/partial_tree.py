"""PART's partial tree.

The path to the node where expansion stopped is reused for the next rule. Only the nodes that lost rows are
evaluated again, and a node that selects the same test keeps its children.
"""

import numpy as np

from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import compute_impurity
from noisesweep.plugins.learners.entropy.c45_selection import select_c45_attribute
from noisesweep.plugins.learners.entropy.mutable_tree import (
    ACTUAL,
    ROOT,
    MutableTree,
    add_children,
    is_splittable,
    make_leaf,
    set_test,
    update_node_stats,
)
from noisesweep.plugins.learners.entropy.options import WEKA_TOLERANCE, TreeOptions
from noisesweep.plugins.learners.entropy.partition import (
    enter_child,
    leave_child,
    partition_rows,
    return_to_parent,
)
from noisesweep.plugins.learners.entropy.pruning import PRUNING_MARGIN, estimate_leaf_errors
from noisesweep.plugins.learners.entropy.row_sets import load_row_set, split_row_set
from noisesweep.plugins.learners.entropy.split_cache import SplitCache, evaluate_cached_splits
from noisesweep.plugins.learners.entropy.split_candidates import evaluate_splits
from noisesweep.plugins.learners.entropy.splitter import Splitter, load_node
from noisesweep.plugins.learners.entropy.training_data import MULTIWAY, TrainingData
from noisesweep.plugins.learners.records import Record
from noisesweep.plugins.learners.trees.arrays import LEAF

NO_CHILD = -1


@jit_internal_inline
def grow_partial_tree(
    data: TrainingData,
    splitter: Splitter,
    cache: SplitCache,
    tree: MutableTree,
    options: TreeOptions,
    iteration: int,
) -> int:
    """Expand branches in order of entropy until a subtree survives pruning; return its root."""
    node_index, depth = ROOT, 0
    while True:
        node = tree.nodes[node_index]
        if node.needs_test or node.is_stale:
            _select_test(data, splitter, cache, tree, options, node_index, depth)
        node.last_iteration = iteration
        child = _find_purest_child(data, tree, options, node, iteration)
        if child != NO_CHILD:
            if tree.nodes[child].needs_test or tree.nodes[child].is_stale or tree.nodes[child].branch_count:
                _set_cached_child(tree, node, child)
            enter_child(data, options, node, tree.nodes[child])
            node_index, depth = child, depth + 1
            continue
        if node.branch_count and not _should_prune(data, tree, options, node_index):
            return node_index
        make_leaf(node)
        if node_index == ROOT:
            return node_index
        node_index, depth = return_to_parent(data, tree, options, node_index), depth - 1


@jit_internal_inline
def _set_cached_child(tree: MutableTree, node: Record, child: int) -> None:
    """Make `child` the one child of `node` whose subtree and row set are stored."""
    if node.cached_child != child:
        if node.cached_child != NO_CHILD and (
            tree.nodes[node.cached_child].branch_count or tree.nodes[node.cached_child].is_stale
        ):
            make_leaf(tree.nodes[node.cached_child])
            tree.nodes[node.cached_child].needs_test = True
        node.cached_child, tree.nodes[child].needs_test = child, True


@jit_internal_inline
def _select_test(
    data: TrainingData,
    splitter: Splitter,
    cache: SplitCache,
    tree: MutableTree,
    options: TreeOptions,
    node_index: int,
    depth: int,
) -> None:
    """Select the test of a new or stale node, and recreate its children if the partition changes."""
    node, stats, attribute = tree.nodes[node_index], tree.stats[ACTUAL, node_index], LEAF
    rows, set_index = data.rows[:0], 0
    if is_splittable(stats, options):
        weights = tree.class_weights[ACTUAL, node_index]
        if data.has_integer_weights:
            set_index = load_row_set(data, tree, cache.path, node_index, depth)
            evaluate_cached_splits(
                data, splitter, cache, options, cache.path.row_sets[set_index], weights, depth
            )
        else:
            rows = data.rows[node.start : node.end]
            evaluate_splits(data, splitter, options, rows, load_node(data, splitter, rows, weights))
        attribute = select_c45_attribute(data, splitter.candidates, options, rows, stats.weight)
    node.needs_test = node.is_stale = False
    if attribute == LEAF:
        make_leaf(node)
        return
    candidate = splitter.candidates[attribute]
    is_same_partition = attribute == node.attribute and (
        data.attributes[attribute].kind == MULTIWAY or candidate.left_rank <= node.cut < candidate.right_rank
    )
    set_test(data, options, node, attribute, candidate)
    if is_same_partition:
        return
    _allocate_children(tree, node_index)
    if data.has_integer_weights:
        split_row_set(data, tree, options, cache.path, node_index, set_index)
    else:
        _split_row_slice(data, tree, options, node_index)


@jit_internal_inline
def _allocate_children(tree: MutableTree, node_index: int) -> None:
    """Allocate a node's children directly after its siblings."""
    node, first_child = tree.nodes[node_index], ROOT + 1
    if node_index != ROOT:
        first_child = tree.nodes[node.parent].first_child + tree.nodes[node.parent].branch_count
    add_children(tree, node_index, first_child)
    node.cached_child = NO_CHILD


@jit_internal_inline
def _split_row_slice(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> None:
    """Partition a node's slice of `data.rows` among its new children, and compute their statistics."""
    node = tree.nodes[node_index]
    partition_rows(data, tree, options, node_index, False)
    for child in range(node.first_child, node.first_child + node.branch_count):
        enter_child(data, options, node, tree.nodes[child])
        update_node_stats(data, tree, options, child)
        leave_child(data, options, node, tree.nodes[child])


@jit_internal_inline
def _find_purest_child(
    data: TrainingData, tree: MutableTree, options: TreeOptions, node: Record, iteration: int
) -> int:
    """Return the unvisited child of lowest entropy that reaches `options.min_leaf`, or NO_CHILD."""
    best_child, min_entropy = NO_CHILD, np.inf
    for child in range(node.first_child, node.first_child + node.branch_count):
        weight = tree.stats[ACTUAL, child].weight
        if tree.nodes[child].last_iteration != iteration and weight >= options.min_leaf - WEKA_TOLERANCE:
            entropy = (
                compute_impurity(tree.class_weights[ACTUAL, child], data.nlogn, data.has_integer_weights)
                / weight
            )
            if entropy < min_entropy - WEKA_TOLERANCE:
                best_child, min_entropy = child, entropy
                if min_entropy <= WEKA_TOLERANCE:
                    break
    return best_child


@jit_internal_inline
def _should_prune(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> bool:
    node, branch_errors = tree.nodes[node_index], 0.0
    for child in range(node.first_child, node.first_child + node.branch_count):
        branch_errors += estimate_leaf_errors(tree.stats[ACTUAL, child], data.cost_multipliers, options)
    return (
        estimate_leaf_errors(tree.stats[ACTUAL, node_index], data.cost_multipliers, options)
        <= branch_errors + PRUNING_MARGIN + WEKA_TOLERANCE
    )


@jit_internal_inline
def find_heaviest_leaf(tree: MutableTree, last_node: int, iteration: int) -> int:
    """Return the heaviest leaf visited on the path to `last_node`. Ties go to the first branch."""
    node_index, best_leaf = last_node, last_node
    while tree.nodes[node_index].branch_count:
        node, subtree_leaf, max_weight = tree.nodes[node_index], best_leaf, 0.0
        for child in range(node.first_child, node.first_child + node.branch_count):
            leaf = subtree_leaf if tree.nodes[child].branch_count else child
            if (
                tree.nodes[child].last_iteration == iteration
                and tree.stats[ACTUAL, leaf].weight > max_weight + WEKA_TOLERANCE
            ):
                best_leaf, max_weight = leaf, tree.stats[ACTUAL, leaf].weight
        if node_index == ROOT:
            break
        node_index = node.parent
    return best_leaf
