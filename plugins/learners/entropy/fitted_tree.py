"""Conversion of a `MutableTree` to the `Tree` that predicts."""

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_without_nrt
from noisesweep.plugins.learners.columns import RankedColumns
from noisesweep.plugins.learners.entropy.mutable_tree import (
    ACTUAL,
    LEVEL_ENTRY_COUNT,
    NODE_COUNT,
    ROOT,
    MutableTree,
)
from noisesweep.plugins.learners.records import Records
from noisesweep.plugins.learners.trees.arrays import LEAF, Tree


def export_tree(tree: MutableTree, columns: RankedColumns, copies: IntArray) -> Tree:
    """Return the reachable nodes of `tree` in breadth-first order, with thresholds instead of ranks."""
    order = np.empty(tree.sizes[NODE_COUNT], dtype=np.int64)
    links = np.empty((5, len(order)), dtype=np.int32)
    node_count = _list_nodes(tree.nodes, order, links)
    attribute, first_child, branch_count, level_start, cut = links[:, :node_count]
    return Tree(
        attribute,
        first_child,
        branch_count,
        compute_thresholds(columns, copies, attribute, cut),
        level_start,
        tree.level_branch[: tree.sizes[LEVEL_ENTRY_COUNT]].copy(),
        tree.class_weights[ACTUAL].take(order[:node_count], axis=0),
    )


def compute_thresholds(
    columns: RankedColumns, copies: IntArray, attributes: IntArray, cuts: IntArray
) -> FloatArray:
    """Return, for each rank in `cuts`, the largest value in the sample at or below it, or the level index."""
    thresholds, in_sample_mask = np.zeros(len(cuts)), np.zeros(len(columns.values), dtype=np.bool_)
    _snap_thresholds(columns, copies, attributes, cuts, in_sample_mask, thresholds)
    return thresholds


@jit_without_nrt
def _list_nodes(nodes: Records, order: IntArray, links: IntArray) -> int:
    order[0], node_count, index = ROOT, 1, 0
    while index < node_count:
        node = nodes[order[index]]
        links[0, index], links[1, index], links[2, index] = node.attribute, node_count, node.branch_count
        links[3, index], links[4, index] = (node.level_start, node.cut) if node.branch_count else (-1, 0)
        for branch in range(node.branch_count):
            order[node_count + branch] = node.first_child + branch
        node_count += node.branch_count
        index += 1
    return node_count


@jit_without_nrt
def _snap_thresholds(
    columns: RankedColumns,
    copies: IntArray,
    attributes: IntArray,
    cuts: IntArray,
    in_sample_mask: BoolArray,
    thresholds: FloatArray,
) -> None:
    for index in range(len(cuts)):
        attribute, rank = attributes[index], np.int64(cuts[index])
        if attribute == LEAF or columns.levels[attribute]:
            thresholds[index] = rank
            continue
        start, ranks = columns.starts[attribute], columns.ranks[attribute]
        is_in_sample = in_sample_mask[start : columns.starts[attribute + 1]]
        if not is_in_sample[-1]:  # The entry for a missing value flags that the mask has been computed.
            for row in range(len(ranks)):
                is_in_sample[np.uint32(ranks[row])] |= copies[row] > 0
            is_in_sample[-1] = True
        while not is_in_sample[rank]:
            rank -= 1
        thresholds[index] = columns.values[start + rank] + 0.0  # Adding 0.0 normalises -0.0.
