"""C5.0's final step: merging the sibling leaves of equal label under a test of unordered levels."""

import numpy as np

from noisesweep import BoolArray, IntArray
from noisesweep.plugins._shared.jit import jit_without_nrt
from noisesweep.plugins.learners.trees.arrays import LEAF, Tree


def merge_leaves(tree: Tree, level_counts: IntArray, labels: IntArray) -> Tree:
    """Return `tree`, which must be in breadth-first order, with sibling leaves of equal `labels` merged.

    level_counts: the level count of each attribute, or 0 if the leaves of its tests are not merged.
    """
    entry_counts = np.where(tree.attribute == LEAF, 0, level_counts[tree.attribute])
    shared_entry_count = 2  # Two-level tests share the first two entries.
    starts = shared_entry_count + entry_counts.cumsum() - entry_counts
    level_branch = np.arange(shared_entry_count + entry_counts.sum(), dtype=np.int32)
    keep_mask, new_branches = np.ones(len(labels), dtype=np.bool_), np.empty(len(labels), dtype=np.int64)
    _merge_siblings(tree, labels, entry_counts, starts, level_branch, keep_mask, new_branches)
    new_indices = keep_mask.cumsum(dtype=np.int32) - 1
    return Tree(
        tree.attribute[keep_mask],
        new_indices.take(tree.first_child[keep_mask], mode="clip"),
        tree.branches[keep_mask],
        tree.threshold[keep_mask],
        np.where(entry_counts, starts, tree.level_start)[keep_mask].astype(np.int32),
        level_branch,
        tree.weights[keep_mask],
    )


@jit_without_nrt
def _merge_siblings(
    tree: Tree,
    labels: IntArray,
    entry_counts: IntArray,
    starts: IntArray,
    level_branch: IntArray,
    keep_mask: BoolArray,
    new_branches: IntArray,
) -> None:
    """Add each leaf to its first sibling leaf of equal label.

    Modifies `tree`, and fills `level_branch`, `keep_mask` and `new_branches`.
    """
    for node in range(len(labels)):
        if not entry_counts[node]:
            continue
        first_child, branch_count = tree.first_child[node], 0
        for child in range(first_child, first_child + tree.branches[node]):
            target = first_child if tree.attribute[child] == LEAF else child
            while target < child and (tree.attribute[target] != LEAF or labels[target] != labels[child]):
                target += 1
            keep_mask[child] = target == child
            new_branches[child] = branch_count if target == child else new_branches[target]
            branch_count += target == child
            for label in range(tree.weights.shape[1] if target < child else 0):
                tree.weights[target, label] += tree.weights[child, label]
        tree.branches[node] = branch_count
        for level in range(entry_counts[node]):
            branch = tree.level_branch[tree.level_start[node] + level]
            level_branch[starts[node] + level] = new_branches[first_child + branch]
