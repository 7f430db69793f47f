"""A batch of a forest's trees, at 16 bytes per node regardless of the number of classes and levels."""

from typing import NamedTuple

import numpy as np

from noisesweep import BoolArray, IntArray
from noisesweep.plugins.learners.records import Records, create_record_dtype
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD, LEAF, Tree

NODE = create_record_dtype(value="f8", attribute="i4", target="u4")
BITMASK_LEVEL_COUNT = 64


class PackedTrees(NamedTuple):
    """Several trees in shared arrays.

    nodes: a NODE each. At a split, `target` is the first of two adjacent children, and `value` is the
        threshold or the start of a level set. At a LEAF they are the class and its number of draws.
    roots: int64 (trees,). A tree's nodes run from its root to the next tree's.
    level_sets: int64. A set holds the levels that take branch 1, as a bitmask of the first
        BITMASK_LEVEL_COUNT levels, then the index of the set's end, then any higher levels in order.
    """

    nodes: Records
    roots: IntArray
    level_sets: IntArray


def allocate_trees(tree_count: int, row_count: int, is_unordered: BoolArray) -> PackedTrees:
    """Allocate arrays for the largest `tree_count` trees that can grow on `row_count` rows each."""
    # A set stores the smaller side of a split, on which a row can be at most log2(row_count) times.
    level_set_size = row_count * (2 + row_count.bit_length()) if is_unordered.any() else 0
    return PackedTrees(
        np.empty(tree_count * 2 * row_count, NODE),
        np.empty(tree_count, np.int64),
        np.empty(tree_count * level_set_size, np.int64),
    )


def unpack_tree(trees: PackedTrees, index: int, level_counts: IntArray, class_count: int) -> Tree:
    """Convert tree `index` to a `Tree`. `level_counts` must be 0 for attributes that are cut by threshold."""
    nodes, root = np.split(trees.nodes, trees.roots[1:])[index], trees.roots[index]
    is_leaf = nodes["attribute"] == LEAF
    weights = np.zeros((len(nodes), class_count))
    weights[is_leaf, nodes["target"][is_leaf]] = nodes["value"][is_leaf]
    level_start, level_branch = np.full(len(nodes), BY_THRESHOLD), list[int]()
    for node in np.flatnonzero(~is_leaf & (level_counts[nodes["attribute"]] > 0)):
        start, levels = int(nodes["value"][node]), np.arange(level_counts[nodes["attribute"][node]])
        bitmask, end = trees.level_sets[start : start + 2]
        is_listed = np.isin(levels, trees.level_sets[start + 2 : end])
        level_start[node] = len(level_branch)
        level_branch.extend(np.where(levels < BITMASK_LEVEL_COUNT, bitmask >> levels & 1, is_listed))
    first_child, branch_counts = nodes["target"] - root, np.where(is_leaf, 0, 2)
    for node in np.flatnonzero(~is_leaf)[::-1]:  # Children come after their parent.
        weights[node] = weights[first_child[node]] + weights[first_child[node] + 1]
    return Tree(
        nodes["attribute"],
        first_child,
        branch_counts,
        nodes["value"],
        level_start,
        np.array(level_branch),
        weights,
    )
