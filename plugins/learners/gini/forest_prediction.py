"""Kernels that route rows through a forest's trees and count their votes."""

from collections.abc import Iterator

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.gini.level_sets import is_in_level_set
from noisesweep.plugins.learners.gini.packed_trees import PackedTrees
from noisesweep.plugins.learners.records import Record
from noisesweep.plugins.learners.trees.arrays import LEAF

BLOCK_SIZE = 128


def add_votes(
    trees: PackedTrees,
    is_unordered: BoolArray,
    X: FloatArray,
    votes: FloatArray,
    in_bag_mask: BoolArray | None = None,
) -> None:
    """Add each tree's vote on each row of `X` to `votes`, of shape (rows, classes). `X` must have no NaN.

    in_bag_mask: (trees, rows), true for the votes to omit.
    """
    in_bag_mask = np.empty((0, 0), bool) if in_bag_mask is None else in_bag_mask
    _add_votes(trees, is_unordered, X, in_bag_mask, votes, np.empty((3, BLOCK_SIZE), np.uint32))


def find_leaves(trees: PackedTrees, roots: IntArray, is_unordered: BoolArray, X: FloatArray) -> IntArray:
    """Return the leaf of each row of `X`, relative to each of the `roots`, with shape (roots, rows)."""
    leaves = np.empty((len(roots), len(X)), np.uint32)
    _find_leaves(trees, roots, is_unordered, X, np.empty(BLOCK_SIZE, np.uint32), leaves)
    return leaves.view(np.int32)


def iterate_leaves(
    trees: PackedTrees, is_unordered: BoolArray, X: FloatArray
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield, for each tree, each node's first child and the leaf of each row of `X`, relative to the root."""
    for tree, nodes in enumerate(np.split(trees.nodes, trees.roots[1:])):
        targets = nodes["target"].astype(np.int32) - int(trees.roots[tree])
        [leaves] = find_leaves(trees, trees.roots[tree : tree + 1], is_unordered, X)
        yield np.where(nodes["attribute"] == LEAF, -1, targets), leaves


@jit_without_nrt
def _find_leaves(
    trees: PackedTrees,
    roots: IntArray,
    is_unordered: BoolArray,
    X: FloatArray,
    active_rows: IntArray,
    leaves: IntArray,
) -> None:
    for tree, root in enumerate(roots):
        for start in range(0, len(X), BLOCK_SIZE):
            block, row_nodes = X[start : start + BLOCK_SIZE], leaves[tree, start:]
            for row in range(len(block)):
                active_rows[row], row_nodes[row] = row, root
            if trees.nodes[root].attribute != LEAF:
                _route_block(trees, is_unordered, block, active_rows[: len(block)], row_nodes)
            for row in range(len(block)):
                row_nodes[row] -= root


@jit_without_nrt
def _add_votes(
    trees: PackedTrees,
    is_unordered: BoolArray,
    X: FloatArray,
    in_bag_mask: BoolArray,
    votes: FloatArray,
    buffers: IntArray,
) -> None:
    voting_rows, active_rows, row_nodes = buffers[0], buffers[1], buffers[2]
    for tree, root in enumerate(trees.roots):
        for start in range(0, len(X), BLOCK_SIZE):
            block, row_count = X[start : start + BLOCK_SIZE], 0
            for row in range(len(block)):
                voting_rows[row_count], active_rows[row_count], row_nodes[row] = row, row, root
                row_count += not (len(in_bag_mask) and in_bag_mask[tree, start + row])
            if trees.nodes[root].attribute != LEAF:
                _route_block(trees, is_unordered, block, active_rows[:row_count], row_nodes)
            for row in voting_rows[:row_count]:
                votes[start + row, trees.nodes[row_nodes[row]].target] += 1


@jit_internal_inline
def _route_block(
    trees: PackedTrees, is_unordered: BoolArray, X: FloatArray, active_rows: IntArray, row_nodes: IntArray
) -> None:
    """Advance `row_nodes[active_rows]` to leaves, one level at a time so that cache misses overlap."""
    while len(active_rows):
        active_count = 0
        for index in range(len(active_rows)):
            row = active_rows[index]
            node = trees.nodes[row_nodes[row]]
            attribute = np.uint32(node.attribute)
            branch = _select_branch(trees, node, is_unordered[attribute], X[row, attribute])
            row_nodes[row] = child = np.uint32(node.target + branch)
            active_rows[np.uint32(active_count)] = row
            active_count += trees.nodes[child].attribute != LEAF
        active_rows = active_rows[:active_count]


@jit_internal_inline
def _select_branch(trees: PackedTrees, node: Record, is_unordered: bool, value: float) -> int:
    """Return the branch of `value` at `node`. Evaluating both kinds of test avoids branch mispredictions."""
    threshold_branch = int(value > node.value)
    if not len(trees.level_sets):
        return threshold_branch
    set_branch = is_in_level_set(trees.level_sets, int(node.value * is_unordered), int(value * is_unordered))
    return threshold_branch + is_unordered * (set_branch - threshold_branch)
