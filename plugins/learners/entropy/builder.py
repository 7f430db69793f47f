"""The tree builder of C4.5, Credal-C4.5 and C5.0, which grows and prunes in one depth-first traversal.

`c50_selector` and `imprecision` are None for a learner that does not use them, so Numba omits their code.
"""

from noisesweep.plugins._shared.jit import jit_internal_inline, jit_without_unrolling
from noisesweep.plugins.learners.entropy.c45_selection import select_c45_attribute
from noisesweep.plugins.learners.entropy.c50_selection import (
    C50Selector,
    select_c50_attribute,
    set_level_groups,
)
from noisesweep.plugins.learners.entropy.credal import evaluate_credal_splits
from noisesweep.plugins.learners.entropy.mutable_tree import (
    ACTUAL,
    LEVEL_ENTRY_COUNT,
    NODE_COUNT,
    ROOT,
    MutableTree,
    add_children,
    allocate_tree,
    initialize_root,
    is_splittable,
    make_leaf,
    set_test,
    update_node_stats,
)
from noisesweep.plugins.learners.entropy.options import TreeOptions
from noisesweep.plugins.learners.entropy.partition import enter_next_branch, partition_rows, return_to_parent
from noisesweep.plugins.learners.entropy.pruning import (
    KEEP,
    PRUNE,
    estimate_leaf_errors,
    select_pruning_action,
)
from noisesweep.plugins.learners.entropy.split_candidates import evaluate_splits
from noisesweep.plugins.learners.entropy.splitter import Splitter, allocate_splitter, load_node
from noisesweep.plugins.learners.entropy.training_data import TrainingData
from noisesweep.plugins.learners.trees.arrays import LEAF


def build_tree(
    data: TrainingData,
    options: TreeOptions,
    c50_selector: C50Selector | None = None,
    imprecision: float | None = None,
) -> MutableTree:
    """Grow and prune a tree on `data`.

    Empty and fractional branches leave no useful bound on the node count, so the build restarts with larger
    arrays if they fill up.
    """
    splitter, node_capacity = allocate_splitter(data), 2 * len(data.rows) + 16 * data.max_level_count + 8
    while True:
        tree = allocate_tree(data, node_capacity)
        working_data = (
            data if data.has_integer_weights else data._replace(row_weights=data.row_weights.copy())
        )
        if _build_depth_first(working_data, splitter, tree, options, c50_selector, imprecision):
            return tree
        node_capacity *= 8


@jit_without_unrolling
def _build_depth_first(
    data: TrainingData,
    splitter: Splitter,
    tree: MutableTree,
    options: TreeOptions,
    c50_selector: C50Selector | None,
    imprecision: float | None,
) -> bool:
    """Grow each node on entry and prune it on exit. Return False if the arrays of `tree` are too small."""
    initialize_root(tree, len(data.rows))
    node_index = ROOT
    while _has_capacity(tree, data.max_level_count):
        _grow_node(data, splitter, tree, options, c50_selector, imprecision, node_index)
        while tree.nodes[node_index].next_branch == tree.nodes[node_index].branch_count:
            action = _select_action(data, tree, options, node_index)
            if action == PRUNE:
                _replace_with_leaf(data, tree, options, node_index)
            elif action != KEEP:
                _raise_subtree(data, tree, options, node_index, action)
                break  # The raised subtree is traversed again.
            if node_index == ROOT:
                return True
            child, node_index = tree.nodes[node_index], return_to_parent(data, tree, options, node_index)
            tree.nodes[node_index].has_fractional_rows |= child.has_fractional_rows
        parent, node_index = tree.nodes[node_index], enter_next_branch(data, tree, options, node_index)
        tree.nodes[node_index].is_raised = parent.is_raised
    return False


@jit_internal_inline
def _has_capacity(tree: MutableTree, max_level_count: int) -> bool:
    """Return whether `tree` can hold one new test, and one more that is regrown after subtree raising."""
    node_count = tree.sizes[NODE_COUNT] + 2 * max(max_level_count, 2)
    level_entry_count = tree.sizes[LEVEL_ENTRY_COUNT] + max_level_count
    return node_count <= len(tree.nodes) and level_entry_count <= len(tree.level_branch)


@jit_internal_inline
def _grow_node(
    data: TrainingData,
    splitter: Splitter,
    tree: MutableTree,
    options: TreeOptions,
    c50_selector: C50Selector | None,
    imprecision: float | None,
    node_index: int,
) -> None:
    """Compute a node's statistics, select its test if it needs one, and partition its rows."""
    node, stats = tree.nodes[node_index], tree.stats[ACTUAL, node_index]
    update_node_stats(data, tree, options, node_index)
    node.subtree_start, node.unpruned_errors = tree.sizes[NODE_COUNT], stats.errors
    if node.needs_test and is_splittable(stats, options):
        rows = data.rows[node.start : node.end]
        summary = load_node(data, splitter, rows, tree.class_weights[ACTUAL, node_index])
        if imprecision is None:
            evaluate_splits(data, splitter, options, rows, summary)
        else:
            evaluate_credal_splits(data, splitter, options, rows, summary, imprecision)
        if c50_selector is None:
            attribute = select_c45_attribute(data, splitter.candidates, options, rows, stats.weight)
        else:
            attribute = select_c50_attribute(
                data, splitter, options, c50_selector, rows, summary, stats.weight
            )
        if attribute != LEAF:
            set_test(data, options, node, attribute, splitter.candidates[attribute])
            if c50_selector is not None:
                set_level_groups(data, tree, c50_selector, node, splitter.candidates[attribute])
            _allocate_children(tree, node_index)
    if node.branch_count:
        _partition_node(data, tree, options, node_index)


@jit_internal_inline
def _allocate_children(tree: MutableTree, node_index: int) -> None:
    add_children(tree, node_index, tree.sizes[NODE_COUNT])
    tree.sizes[NODE_COUNT] += tree.nodes[node_index].branch_count


@jit_internal_inline
def _partition_node(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> None:
    partition_rows(data, tree, options, node_index, False)
    tree.nodes[node_index].has_fractional_rows = tree.nodes[node_index].missing_count > 0


@jit_internal_inline
def _select_action(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> int:
    """Return KEEP, PRUNE or the child to raise, for a node whose children have all been visited."""
    node = tree.nodes[node_index]
    is_new, node.needs_test = node.needs_test, False
    if not node.branch_count or (is_new and _should_collapse(tree, options, node_index)):
        return PRUNE
    return select_pruning_action(data, tree, options, node_index) if options.prune else KEEP


@jit_internal_inline
def _should_collapse(tree: MutableTree, options: TreeOptions, node_index: int) -> bool:
    """Return whether the unpruned subtree makes as many training errors as a leaf would."""
    node, leaf_errors, errors = tree.nodes[node_index], tree.stats[ACTUAL, node_index].errors, 0.0
    for child in tree.nodes[node.first_child : node.first_child + node.branch_count]:
        errors += child.unpruned_errors
    should_collapse = errors >= (0.999 * leaf_errors if options.is_c50 else leaf_errors - 1e-3)
    # C5.0 collapses from the leaves up, and Weka from the root down.
    node.unpruned_errors = leaf_errors if should_collapse and options.is_c50 else errors
    return should_collapse


@jit_internal_inline
def _replace_with_leaf(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> None:
    node, stats = tree.nodes[node_index], tree.stats[ACTUAL, node_index]
    make_leaf(node)
    tree.sizes[NODE_COUNT] = node.subtree_start
    stats.estimated_errors = estimate_leaf_errors(stats, data.cost_multipliers, options)


@jit_internal_inline
def _raise_subtree(
    data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int, child_index: int
) -> None:
    """Replace a node by the subtree at `child_index`. C5.0 may keep only its top test and regrow the rest."""
    node, child = tree.nodes[node_index], tree.nodes[child_index]
    node.attribute, node.cut, node.level_start = child.attribute, child.cut, child.level_start
    node.first_child, node.branch_count = child.first_child, child.branch_count
    has_gained_weight = tree.stats[ACTUAL, child_index].weight < 0.95 * tree.stats[ACTUAL, node_index].weight
    if options.is_c50 and has_gained_weight and not node.is_raised:
        _allocate_children(tree, node_index)
    node.is_raised = True
    _partition_node(data, tree, options, node_index)
