"""The tree under construction, and the operations on one node."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import get_tolerance, round_if_c50, round_to_float32
from noisesweep.plugins.learners.entropy.options import C50_MIN_BRANCH_WEIGHT, WEKA_TOLERANCE, TreeOptions
from noisesweep.plugins.learners.entropy.training_data import MULTIWAY, NUMERIC, ORDERED, TrainingData
from noisesweep.plugins.learners.records import Record, Records, create_record_dtype
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD, LEAF

NODE = create_record_dtype(
    # The test. `cut` is the highest rank of branch 0.
    attribute="i8",
    cut="i8",
    level_start="i8",
    # The links. `next_branch` is the next one to enter, so a traversal needs no stack.
    parent="i8",
    first_child="i8",
    branch_count="i8",
    next_branch="i8",
    # The node's rows are `rows[start:end]`. The last `missing_count` have no value for its test.
    start="i8",
    end="i8",
    missing_count="i8",
    missing_fraction="f8",  # The weight factor of the parent's missing-value rows in this node.
    subtree_start="i8",  # The node count when this node was entered.
    unpruned_errors="f8",  # The training errors of the subtree before pruning.
    last_iteration="i8",  # PART: the index of the last rule whose partial tree visited this node.
    cached_child="i8",  # PART: the child whose subtree is reused for the next rule.
    needs_test="?",  # No test has been selected yet.
    is_stale="?",  # PART: rows were removed after the test was selected.
    is_raised="?",  # The node is in a raised subtree.
    has_fractional_rows="?",  # Missing-value rows were distributed at this node or below it.
)

# A node's weight, its training errors and class as a leaf, and the pessimistic errors of its subtree.
NODE_STATS = create_record_dtype(weight="f8", errors="f8", estimated_errors="f8", label="i8")

ROOT = 0
ACTUAL, TRIAL = 0, 1  # Layers of statistics: the current tree, and a subtree if it were raised.
NODE_COUNT, LEVEL_ENTRY_COUNT = 0, 1  # Indices into `MutableTree.sizes`.


class MutableTree(NamedTuple):
    """A tree in preallocated arrays. Pruned nodes stay in the arrays but are unreachable.

    class_weights: (2, nodes, classes), in the layers ACTUAL and TRIAL.
    stats: (2, nodes) NODE_STATS records, in the same layers.
    level_branch: the branch of each level. It starts with 0, 1, 2, ..., which all multiway tests use.
    sizes: the used lengths of `nodes` and `level_branch`.
    pooled_weights: (classes,), a buffer for pruning.
    """

    nodes: Records
    class_weights: FloatArray
    stats: Records
    level_branch: IntArray
    sizes: IntArray
    pooled_weights: FloatArray


def allocate_tree(data: TrainingData, node_capacity: int) -> MutableTree:
    class_count, level_count = len(data.cost_multipliers), data.max_level_count
    level_branch = np.empty(level_count + (4 * node_capacity if level_count else 0), dtype=np.int32)
    if level_count:
        level_branch[:level_count] = np.arange(level_count)
    return MutableTree(
        np.empty(node_capacity, dtype=NODE),
        np.empty((2, node_capacity, class_count)),
        np.empty((2, node_capacity), dtype=NODE_STATS),
        level_branch,
        np.array([1, level_count], dtype=np.int64),
        np.empty(class_count),
    )


@jit_internal
def set_test(
    data: TrainingData, options: TreeOptions, node: Record, attribute: int, candidate: Record
) -> None:
    """Give `node` the test of `candidate`. A numeric cut is the highest rank not above the midpoint."""
    node.attribute, node.branch_count, node.level_start, node.cut = attribute, 2, BY_THRESHOLD, 0
    if data.attributes[attribute].kind == MULTIWAY:
        node.branch_count, node.level_start = data.attributes[attribute].rank_count, 0
    elif data.attributes[attribute].kind == ORDERED:
        node.cut = candidate.right_rank - 1
    elif data.attributes[attribute].kind == NUMERIC:
        values = data.values[data.attributes[attribute].value_offset :]
        low, high = candidate.left_rank, candidate.right_rank
        left_value, right_value = values[low], values[high]
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (
                (middle, high)
                if _is_left_of_midpoint(values[middle], left_value, right_value, options)
                else (low, middle)
            )
        node.cut = low


@jit_internal_inline
def _is_left_of_midpoint(value: float, left_value: float, right_value: float, options: TreeOptions) -> bool:
    """Return whether `value` is at most the midpoint of a cut. C5.0 breaks a tie in single precision."""
    midpoint = left_value / 2 + right_value / 2
    if options.is_c50 and (
        options.original_precision or abs(value - midpoint) <= 1e-9 * (right_value - midpoint)
    ):
        return round_to_float32(value) <= round_to_float32(
            round_to_float32(left_value) / 2 + round_to_float32(right_value) / 2
        )
    return value <= midpoint


@jit_internal_inline
def make_leaf(node: Record) -> None:
    node.attribute = LEAF
    node.branch_count = 0
    node.next_branch = 0
    node.missing_count = 0
    node.has_fractional_rows = False


@jit_internal_inline
def initialize_root(tree: MutableTree, row_count: int) -> None:
    root = tree.nodes[ROOT]
    make_leaf(root)
    root.start, root.end, root.needs_test, root.is_raised = 0, row_count, True, False


@jit_internal
def add_children(tree: MutableTree, node_index: int, first_child: int) -> None:
    tree.nodes[node_index].first_child = first_child
    for child in tree.nodes[first_child : first_child + tree.nodes[node_index].branch_count]:
        make_leaf(child)
        child.needs_test, child.is_stale, child.last_iteration = True, False, -1


@jit_internal_inline
def accumulate_class_weights(data: TrainingData, node: Record, weights: FloatArray) -> None:
    for row in data.rows[node.start : node.end]:
        weights[np.uint32(data.y[row])] += data.row_weights[row]


@jit_internal_inline
def compute_stats(weights: FloatArray, stats: Record, options: TreeOptions) -> None:
    """Set the weight, label and errors of `stats` from the class `weights`."""
    total, max_weight, label = 0.0, 0.0, 0
    for class_index in range(len(weights)):
        total += weights[class_index]
        if weights[class_index] > max_weight:
            max_weight, label = weights[class_index], class_index
    stats.weight, stats.label = round_if_c50(total, options), label
    stats.errors = round_if_c50(total - max_weight, options)


@jit_internal
def update_node_stats(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> None:
    """Compute a node's class weights and statistics from its rows.

    A node of negligible weight becomes an empty leaf.
    """
    node = tree.nodes[node_index]
    stats = tree.stats[ACTUAL, node_index]
    weights = tree.class_weights[ACTUAL, node_index]
    for label in range(len(weights)):
        weights[label] = 0.0
    accumulate_class_weights(data, node, weights)
    compute_stats(weights, stats, options)
    if node_index != ROOT and stats.weight < (C50_MIN_BRANCH_WEIGHT if options.is_c50 else WEKA_TOLERANCE):
        for label in range(len(weights)):
            weights[label] = 0.0
        stats.weight = stats.errors = 0.0
        make_leaf(node)


@jit_internal_inline
def is_splittable(stats: Record, options: TreeOptions) -> bool:
    is_impure = stats.errors > (0.001 * stats.weight if options.is_c50 else WEKA_TOLERANCE)
    return is_impure and stats.weight >= 2 * options.min_leaf - get_tolerance(options)
