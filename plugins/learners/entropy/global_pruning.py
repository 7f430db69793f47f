"""C5.0's global pruning: cost-complexity pruning within one standard error of the training errors."""

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.entropy.arithmetic import round_to_float32
from noisesweep.plugins.learners.entropy.mutable_tree import ACTUAL, NODE_COUNT, MutableTree, make_leaf

ERROR_SUM, LEAF_COUNT = 0, 1


def prune_globally(tree: MutableTree, row_count: int, errors: float | None) -> None:
    """Prune `tree` in place. `errors` is its training error weight, or None to sum that of its leaves."""
    node_count = tree.sizes[NODE_COUNT]
    order, selection = np.empty((2, node_count), dtype=np.int64)
    _prune_weakest_links(
        tree, row_count, -1.0 if errors is None else errors, order, selection, np.empty((node_count, 2))
    )


@jit_without_nrt
def _prune_weakest_links(
    tree: MutableTree,
    row_count: int,
    errors: float,
    order: IntArray,
    selection: IntArray,
    subtree_totals: FloatArray,
) -> None:
    test_count = _sum_subtrees(tree, order, subtree_totals)
    errors = subtree_totals[0, ERROR_SUM] if errors < 0 else errors
    budget = round_to_float32(np.sqrt(max(errors * (1 - errors / row_count), 0.0)))
    while budget > 0:
        selection_size, min_rate = 0, np.inf
        for order_index in range(test_count):
            node_index = order[order_index]
            extra_errors = round_to_float32(
                tree.stats[ACTUAL, node_index].errors - subtree_totals[node_index, ERROR_SUM]
            )
            rate = extra_errors / (subtree_totals[node_index, LEAF_COUNT] - 1)
            if extra_errors > budget or not rate <= min_rate:
                continue
            if rate < min_rate:
                selection_size, min_rate = 0, round_to_float32(rate)
            # Deselect its descendants.
            while selection_size and selection[selection_size - 1] >= tree.nodes[node_index].subtree_start:
                selection_size -= 1
            selection[selection_size] = order_index
            selection_size += 1
        total = 0.0
        for order_index in selection[:selection_size]:
            total += round_to_float32(
                tree.stats[ACTUAL, order[order_index]].errors - subtree_totals[order[order_index], ERROR_SUM]
            )
        if not selection_size or total > budget:
            return
        for order_index in selection[:selection_size]:
            make_leaf(tree.nodes[order[order_index]])
        budget = round_to_float32(budget - total)
        test_count = _sum_subtrees(tree, order, subtree_totals)


@jit_internal_inline
def _sum_subtrees(tree: MutableTree, order: IntArray, subtree_totals: FloatArray) -> int:
    """List the tests in post-order in `order`, fill `subtree_totals`, and return the test count.

    Sets each test's `subtree_start` to the index in `order` where its subtree starts.
    """
    nodes, test_count, node_index = tree.nodes, 0, 0
    nodes[0].next_branch, nodes[0].subtree_start = 0, 0
    subtree_totals[0, ERROR_SUM] = subtree_totals[0, LEAF_COUNT] = 0.0
    while True:
        node = nodes[node_index]
        if node.next_branch < node.branch_count:
            child = node.first_child + node.next_branch
            stats = tree.stats[ACTUAL, node.first_child + node.next_branch]
            node.next_branch += 1
            if nodes[child].branch_count and stats.weight > 0.1:
                nodes[child].next_branch = 0
                nodes[child].subtree_start = test_count
                nodes[child].parent = node_index
                subtree_totals[child, ERROR_SUM] = subtree_totals[child, LEAF_COUNT] = 0.0
                node_index = child
            else:
                subtree_totals[node_index, ERROR_SUM] = round_to_float32(
                    subtree_totals[node_index, ERROR_SUM] + stats.errors
                )
                subtree_totals[node_index, LEAF_COUNT] += stats.weight > 0.001
            continue
        order[test_count] = node_index
        test_count += node.branch_count > 0
        if node_index == 0:
            return test_count
        subtree_totals[node.parent, ERROR_SUM] = round_to_float32(
            subtree_totals[node.parent, ERROR_SUM] + subtree_totals[node_index, ERROR_SUM]
        )
        subtree_totals[node.parent, LEAF_COUNT] += subtree_totals[node_index, LEAF_COUNT]
        node_index = node.parent
