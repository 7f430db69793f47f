"""Partitioning a node's rows among its children.

Rows are permuted within the node's slice of `data.rows`. Rows with a missing value join one child at a time,
with scaled weights, so memory use does not grow with depth.
"""

import numpy as np

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import round_if_c50
from noisesweep.plugins.learners.entropy.mutable_tree import ACTUAL, MutableTree
from noisesweep.plugins.learners.entropy.options import WEKA_TOLERANCE, TreeOptions
from noisesweep.plugins.learners.entropy.training_data import TrainingData
from noisesweep.plugins.learners.records import Record, Records
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD


@jit_internal
def partition_rows(
    data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int, is_incremental: bool
) -> None:
    """Group a node's rows by branch, with the missing values last.

    If `is_incremental` is true, the branch fractions also count the weight that the children already hold.
    """
    node = tree.nodes[node_index]
    children = tree.nodes[node.first_child : node.first_child + node.branch_count]
    column, rows = data.ranks[node.attribute], data.rows[node.start : node.end]
    attribute_info, known_count = data.attributes[node.attribute], len(rows)
    if attribute_info.has_missing:
        known_count = _partition_by_rank(rows, column, attribute_info.rank_count - 1, data.row_buffer)
    node.missing_count, node.next_branch = len(rows) - known_count, 0
    for child in children:
        child.parent, child.end, child.missing_fraction = node_index, 0, 0.0
    if node.level_start == BY_THRESHOLD:
        middle = node.start + _partition_by_rank(rows[:known_count], column, node.cut, data.row_buffer)
        children[0].start, children[0].end = node.start, middle
        children[1].start, children[1].end = middle, node.start + known_count
    else:
        _sort_by_branch(
            data, node.start, known_count, column, tree.level_branch[node.level_start :], children
        )
    if node.missing_count:
        _set_missing_fractions(data, tree, options, node, is_incremental)


@jit_internal_inline
def _sort_by_branch(
    data: TrainingData,
    start: int,
    row_count: int,
    column: IntArray,
    level_branch: IntArray,
    children: Records,
) -> None:
    rows = data.rows[start : start + row_count]
    for index in range(row_count):
        data.row_buffer[index] = rows[index]
        children[np.uint32(level_branch[np.uint32(column[rows[index]])])].end += 1
    for child in children:
        child.start, child.end, start = start, start, start + child.end
    for row in data.row_buffer[:row_count]:
        child = children[np.uint32(level_branch[np.uint32(column[row])])]
        data.rows[np.uint64(child.end)] = row
        child.end += 1


@jit_internal_inline
def _set_missing_fractions(
    data: TrainingData, tree: MutableTree, options: TreeOptions, node: Record, is_incremental: bool
) -> None:
    """Set each child's fraction of the known weight, by which it scales the rows with a missing value."""
    known_weight = 0.0
    for child_index in range(node.first_child, node.first_child + node.branch_count):
        child = tree.nodes[child_index]
        for label in range(len(data.cost_multipliers) if is_incremental else 0):
            child.missing_fraction += (
                tree.class_weights[ACTUAL, child_index, label] / data.cost_multipliers[label]
            )
        for row in data.rows[child.start : child.end]:
            child.missing_fraction += data.row_weights[row] / data.cost_multipliers[data.y[row]]
        known_weight += child.missing_fraction
    for child in tree.nodes[node.first_child : node.first_child + node.branch_count]:
        fraction = (
            round_if_c50(child.missing_fraction / known_weight, options)
            if known_weight > WEKA_TOLERANCE
            else 1 / node.branch_count
        )
        child.missing_fraction = fraction if fraction > WEKA_TOLERANCE else 0.0


@jit_internal
def _partition_by_rank(rows: IntArray, column: IntArray, cut: int, buffer: IntArray) -> int:
    """Stably move the `rows` of rank at most `cut` to the front, and return their count."""
    left_count, right_count = 0, 0
    for index in range(len(rows)):
        row = rows[index]
        rows[np.uint64(left_count)] = buffer[np.uint64(right_count)] = row
        is_left = column[row] <= cut
        left_count += is_left
        right_count += 1 - is_left
    for index in range(right_count):
        rows[np.uint64(left_count + index)] = buffer[index]
    return left_count


@jit_internal_inline
def enter_next_branch(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> int:
    """Enter the next child of a node in a depth-first traversal, and return the child's index."""
    node = tree.nodes[node_index]
    child = node.first_child + node.next_branch
    node.next_branch += 1
    enter_child(data, options, node, tree.nodes[child])
    return child


@jit_internal_inline
def return_to_parent(data: TrainingData, tree: MutableTree, options: TreeOptions, node_index: int) -> int:
    """Leave a node in a depth-first traversal, and return its parent's index."""
    parent = tree.nodes[node_index].parent
    leave_child(data, options, tree.nodes[parent], tree.nodes[node_index])
    return parent


@jit_internal
def enter_child(data: TrainingData, options: TreeOptions, parent: Record, child: Record) -> None:
    """Append the missing-value rows of `parent` to those of `child`, with weights scaled by its fraction."""
    if child.missing_fraction > 0:
        rows, missing_start = data.rows, parent.end - parent.missing_count
        for index in range(parent.missing_count):
            row = rows[missing_start + index]
            rows[missing_start + index], rows[child.end + index] = rows[child.end + index], row
            data.row_weights[row] = round_if_c50(data.row_weights[row] * child.missing_fraction, options)
        child.end += parent.missing_count


@jit_internal
def leave_child(data: TrainingData, options: TreeOptions, parent: Record, child: Record) -> None:
    """Undo `enter_child`: return the missing-value rows to `parent` and restore their weights."""
    if child.missing_fraction > 0:
        rows, missing_start, attribute = data.rows, parent.end - parent.missing_count, parent.attribute
        _partition_by_rank(
            rows[child.start : child.end],
            data.ranks[attribute],
            data.attributes[attribute].rank_count - 1,
            data.row_buffer,
        )
        child.end -= parent.missing_count
        for index in range(parent.missing_count - 1, -1, -1):
            row = rows[child.end + index]
            rows[child.end + index], rows[missing_start + index] = rows[missing_start + index], row
            data.row_weights[row] = round_if_c50(data.row_weights[row] / child.missing_fraction, options)
