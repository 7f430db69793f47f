"""The rows of the nodes on PART's current path, as bitsets over the table's rows.

These replace the slices of `data.rows` when all weights are integers and no value is missing. A test then
selects the rows of a branch 64 at a time, and two row sets can be compared cheaply.
"""

from typing import NamedTuple

import numpy as np

from noisesweep import IntArray, Table
from noisesweep.plugins._shared.intrinsics import count_bits, count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.columns import get_ranked_columns
from noisesweep.plugins.learners.entropy.mutable_tree import ACTUAL, ROOT, MutableTree, compute_stats
from noisesweep.plugins.learners.entropy.options import TreeOptions
from noisesweep.plugins.learners.entropy.training_data import TrainingData
from noisesweep.plugins.learners.records import Record
from noisesweep.plugins.learners.rules.simd import WORD_BITS, compare_ranks
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD

MAX_ROW_SET_DEPTH = 64


class PathRows(NamedTuple):
    """The row sets of the current path.

    row_sets: int64 (depths, words), the rows of the node at each depth. The last serves all greater depths.
    left_sets: the same shape. For a node with a threshold, the rows that took branch 0 when it was split.
    leaf_set, words: buffers for one row set, and for word indices.
    ranks: (attributes, words * 64), `data.ranks` with padding. uint16 if every rank fits.
    """

    row_sets: IntArray
    left_sets: IntArray
    leaf_set: IntArray
    words: IntArray
    ranks: IntArray


def allocate_path_rows(table: Table, data: TrainingData) -> PathRows:
    """Return the row sets, with that of the root filled."""
    ranks = table.cached_on_attributes(_pad_ranks)
    row_sets, left_sets = np.empty((2, MAX_ROW_SET_DEPTH + 1, ranks.shape[1] // WORD_BITS), dtype=np.int64)
    root_bytes = np.packbits(data.copies > 0, bitorder="little")
    row_sets[0, -1] = 0
    row_sets[0].view(np.uint8)[: len(root_bytes)] = root_bytes
    return PathRows(
        row_sets, left_sets, np.empty_like(row_sets[0]), np.empty_like(row_sets[0], np.uint32), ranks
    )


def _pad_ranks(table: Table) -> IntArray:
    columns = get_ranked_columns(table)
    shape = (len(columns.ranks), len(table) + -len(table) % WORD_BITS)
    ranks = np.zeros(shape, np.uint16 if columns.sizes.max() < 2**16 else np.uint32)
    ranks[:, : len(table)] = columns.ranks
    return ranks


@jit_internal_inline
def load_row_set(data: TrainingData, tree: MutableTree, path: PathRows, node_index: int, depth: int) -> int:
    """Compute the row set of a node on the current path unless it is still stored, and return its index."""
    last_index = len(path.row_sets) - 1
    if depth and (tree.nodes[node_index].needs_test or depth >= last_index):
        _compute_row_set(data, tree, path, node_index, depth, path.row_sets[min(depth, last_index)])
    return min(depth, last_index)


@jit_internal
def _compute_row_set(
    data: TrainingData, tree: MutableTree, path: PathRows, node_index: int, depth: int, target: IntArray
) -> None:
    """Write the rows of a node to `target`, by filtering those of its deepest ancestor with its own set."""
    ancestor_depth = min(depth, len(path.row_sets) - 1) - 1
    source, left_set = path.row_sets[ancestor_depth], path.left_sets[ancestor_depth]
    for parent_depth in range(depth - 1, ancestor_depth - 1, -1):
        parent = tree.nodes[tree.nodes[node_index].parent]
        branch = node_index - parent.first_child
        if parent_depth == ancestor_depth and parent.level_start == BY_THRESHOLD:
            for word in range(len(target)):
                target[word] = source[word] & (left_set[word] ^ -branch)
        else:
            _select_branch(data, path, parent, branch, source, target)
        source, node_index = target, tree.nodes[node_index].parent


@jit_internal
def _select_branch(
    data: TrainingData, path: PathRows, node: Record, branch: int, source: IntArray, target: IntArray
) -> None:
    """Write to `target` the rows of `source` that take `branch` at the test of `node`."""
    low, high = branch, branch + 1
    if node.level_start == BY_THRESHOLD:
        low = node.cut + 1 if branch else 0
        high = data.attributes[node.attribute].rank_count if branch else node.cut + 1
    column = path.ranks[node.attribute]
    # Listing the nonempty words first avoids an unpredictable branch.
    word_count = 0
    for word in range(len(source)):
        path.words[np.uint64(word_count)], target[word] = word, source[word]
        word_count += target[word] != 0
    for word in path.words[:word_count]:
        target[word] &= compare_ranks(column, word, low, high)


@jit_internal
def split_row_set(
    data: TrainingData,
    tree: MutableTree,
    options: TreeOptions,
    path: PathRows,
    node_index: int,
    set_index: int,
) -> None:
    """Compute the statistics of the new children of the node whose rows are `path.row_sets[set_index]`.

    Of two children, only the smaller is counted. The other is the difference from the node.
    """
    node, class_weights = tree.nodes[node_index], tree.class_weights[ACTUAL]
    row_set, left_set = path.row_sets[set_index], path.left_sets[set_index]
    children = range(node.first_child, node.first_child + node.branch_count)
    for child in children:
        tree.nodes[child].parent, tree.nodes[child].missing_fraction = node_index, 0.0
        for label in range(class_weights.shape[1]):
            class_weights[child, label] = 0.0
    if node.level_start == BY_THRESHOLD:
        _select_branch(data, path, node, 0, row_set, left_set)
        is_left_smaller = 2 * count_rows(left_set) <= count_rows(row_set)
        row_count = (
            list_rows(left_set, data.rows)
            if is_left_smaller
            else list_difference(row_set, left_set, data.rows)
        )
        small_child, large_child = node.first_child + 1 - is_left_smaller, node.first_child + is_left_smaller
        for row in data.rows[:row_count]:
            class_weights[small_child, np.uint32(data.y[row])] += data.row_weights[row]
        for label in range(class_weights.shape[1]):
            class_weights[large_child, label] = (
                class_weights[node_index, label] - class_weights[small_child, label]
            )
    else:
        for row in data.rows[: list_rows(row_set, data.rows)]:
            class_weights[node.first_child + data.ranks[node.attribute, row], data.y[row]] += (
                data.row_weights[row]
            )
    for child in children:
        compute_stats(class_weights[child], tree.stats[ACTUAL, child], options)
    node.missing_count = 0


@jit_internal_inline
def remove_leaf(
    data: TrainingData, tree: MutableTree, options: TreeOptions, path: PathRows, leaf: int, depth: int
) -> int:
    """Remove the rows of `leaf` from it and its ancestors, and return the remaining row count."""
    leaf_rows, leaf_weights = path.leaf_set, tree.class_weights[ACTUAL, leaf]
    _compute_row_set(data, tree, path, leaf, depth, leaf_rows)
    for word in range(len(leaf_rows)):
        if leaf_rows[word]:
            for ancestor_depth in range(min(depth, len(path.row_sets) - 1)):
                path.row_sets[ancestor_depth, word] ^= leaf_rows[word]
    node_index = leaf
    while node_index != ROOT:
        node_index = tree.nodes[node_index].parent
        weights = tree.class_weights[ACTUAL, node_index]
        for label in range(len(weights)):
            weights[label] -= leaf_weights[label]
        compute_stats(weights, tree.stats[ACTUAL, node_index], options)
        tree.nodes[node_index].is_stale = True
    for label in range(len(leaf_weights)):
        leaf_weights[label] = 0.0
    compute_stats(leaf_weights, tree.stats[ACTUAL, leaf], options)
    return count_rows(path.row_sets[0])


@jit_internal
def count_rows(row_set: IntArray) -> int:
    row_count = 0
    for word in range(len(row_set)):
        row_count += count_bits(row_set[word])
    return row_count


@jit_internal
def count_differences(row_set: IntArray, other_set: IntArray) -> int:
    """Return the number of rows that are in exactly one of the two sets."""
    row_count = 0
    for word in range(len(row_set)):
        row_count += count_bits(row_set[word] ^ other_set[word])
    return row_count


@jit_internal
def list_rows(row_set: IntArray, buffer: IntArray) -> int:
    """Write the rows of `row_set` to `buffer`, and return their count."""
    row_count = 0
    for word in range(len(row_set)):
        row_count = _append_rows(row_set[word], word, buffer, row_count)
    return row_count


@jit_internal
def list_difference(row_set: IntArray, other_set: IntArray, buffer: IntArray) -> int:
    """Write the rows of `row_set` that are not in `other_set` to `buffer`, and return their count."""
    row_count = 0
    for word in range(len(row_set)):
        row_count = _append_rows(row_set[word] & ~other_set[word], word, buffer, row_count)
    return row_count


@jit_internal_inline
def _append_rows(bits: int, word: int, buffer: IntArray, row_count: int) -> int:
    while bits:
        buffer[np.uint64(row_count)] = word * WORD_BITS + count_trailing_zeros(bits)
        bits &= bits - 1
        row_count += 1
    return row_count
