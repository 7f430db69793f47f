"""The search for the best binary partition of an unordered attribute's levels."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray, Table
from noisesweep.plugins._shared.intrinsics import count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins._shared.sorting import Sorter, create_sorter
from noisesweep.plugins.learners.gini.criterion import (
    LeftSums,
    NodeSums,
    compute_gini_purity,
    compute_split_purity,
    move_example_left,
)
from noisesweep.plugins.learners.gini.parameters import MAX_EXACT_LEVELS, SplitParameters
from noisesweep.plugins.learners.gini.sorted_rows import (
    INDEX_MASK,
    ZERO,
    SortedNodeRows,
    get_example,
    get_rank,
    sort_keys,
)
from noisesweep.plugins.learners.records import Record, Records, create_record_dtype

POWER_ITERATION_COUNT = 8
MAX_SCALAR_SORT_LEVELS = 16  # A radix sort needs many passes over 30-bit scores.
LEVEL_GROUP = create_record_dtype(
    level="i8", start="i8", end="i8", copies="i8", branch="i8", weight="f8", score="f8"
)


class LevelWorkspace(NamedTuple):
    """The workspace of the partition search.

    groups: a LEVEL_GROUP for each level present at the node, whose entries run from `start` to `end`.
    dot_products: the dot products of the groups' label weights.
    score_sorter: sorts the groups by score.
    level_branches: `level << 1 | branch` for each level present, if the best split is a partition.
    """

    groups: Records
    dot_products: FloatArray
    score_sorter: Sorter
    level_branches: IntArray


def create_level_workspace(table: Table) -> LevelWorkspace:
    max_group_count = min(len(table), int(table.level_counts.max())) + 1
    return LevelWorkspace(
        np.empty(max_group_count, LEVEL_GROUP),
        np.empty((MAX_EXACT_LEVELS + 1, MAX_EXACT_LEVELS)),
        create_sorter(max_group_count),
        np.empty(max_group_count, np.int64),
    )


@jit_internal_inline
def group_entries_by_level(node_rows: SortedNodeRows, entry_count: int, groups: Records) -> int:
    """Fill `groups` from the first `entry_count` entries. Return the number of groups."""
    group_count = 0
    for entry in range(entry_count):
        level, example = get_rank(node_rows, entry), get_example(node_rows, entry)
        if group_count == 0 or groups[group_count - 1].level != level:
            group = groups[group_count]
            group.level, group.start, group.copies, group.weight = level, entry, 0, 0.0
            group_count += 1
        group = groups[group_count - 1]
        group.end = entry + 1
        group.copies += example.copies
        group.weight += example.weight
    return group_count


@jit_internal
def find_best_partition(
    node_rows: SortedNodeRows,
    workspace: LevelWorkspace,
    totals: NodeSums,
    min_purity: float,
    parameters: SplitParameters,
) -> tuple[float, int, int]:
    """Write the best partition to `workspace.level_branches`, if its purity exceeds `min_purity`.

    Return its purity, 0 and its number of levels, or otherwise `min_purity`, 0 and 0.
    """
    group_count = group_entries_by_level(node_rows, totals.entry_count, workspace.groups)
    groups = workspace.groups[:group_count]
    # With two labels, the best partition is a cut in score order, unless `min_leaf` forbids it.
    if group_count <= parameters.exact_levels and (totals.label_count > 2 or parameters.min_leaf > 1):
        _compute_dot_products(node_rows, groups, workspace.dot_products)
        purity = _search_all_partitions(
            groups, workspace.dot_products, totals, min_purity, parameters.min_leaf
        )
    else:
        _score_levels(node_rows, groups, totals)
        purity = _search_score_cuts(node_rows, groups, workspace.score_sorter, totals, min_purity, parameters)
    if purity <= min_purity:
        return min_purity, 0, 0
    write_level_branches(groups, workspace.level_branches)
    return purity, 0, group_count


@jit_internal_inline
def write_level_branches(groups: Records, level_branches: IntArray) -> None:
    for index in range(len(groups)):
        level_branches[index] = groups[index].level << 1 | groups[index].branch


@jit_internal_inline
def move_group_left(node_rows: SortedNodeRows, left: LeftSums, group: Record) -> LeftSums:
    for entry in range(group.start, group.end):
        left = move_example_left(node_rows.labels, left, get_example(node_rows, entry))
    return left


@jit_internal_inline
def _search_all_partitions(
    groups: Records, dot_products: FloatArray, totals: NodeSums, min_purity: float, min_leaf: int
) -> float:
    """Set the `groups`' branches to the best partition, and return its purity or else `min_purity`.

    Partitions are visited in Gray-code order, so each step moves one group, in amortised constant time.
    """
    group_count = len(groups)
    suffix_products = dot_products[group_count]  # Each group's dot product with the later groups on the left.
    for index in range(group_count):
        suffix_products[index] = 0.0
    left, left_mask, best_mask, best_purity = LeftSums(0.0, 0.0, 0.0, 0), 0, 0, min_purity
    for step in range(1, 1 << group_count - 1):
        index = count_trailing_zeros(step)
        left_mask ^= 1 << index
        sign = 2 * (left_mask >> index & 1) - 1
        # In a Gray code, the only earlier group on the left is the one just before the group that moves.
        left_product = suffix_products[index] + (dot_products[index, index - 1] if index else 0.0)
        for other_index in range(index):
            suffix_products[other_index] += sign * dot_products[index, other_index]
        group = groups[index]
        left = LeftSums(
            left.weight + sign * group.weight,
            left.sum_of_squares + sign * (2 * left_product + dot_products[index, index]),
            left.dot_product + sign * group.score,
            left.copies + sign * group.copies,
        )
        purity = compute_gini_purity(left, totals, min_leaf)
        if purity > best_purity + totals.tolerance:
            best_purity, best_mask = purity, left_mask
    for index in range(group_count):
        groups[index].branch = 1 - (best_mask >> index & 1)
    return best_purity


@jit_internal_inline
def _compute_dot_products(node_rows: SortedNodeRows, groups: Records, dot_products: FloatArray) -> None:
    """Fill the lower triangle of `dot_products`, and set each `score` to the dot product with the node."""
    for index in range(len(groups)):
        group = groups[index]
        group.score = move_group_left(node_rows, LeftSums(0.0, 0.0, 0.0, 0), group).dot_product
        for other_index in range(index + 1):
            dot_product = 0.0
            for entry in range(groups[other_index].start, groups[other_index].end):
                example = get_example(node_rows, entry)
                dot_product += example.weight * node_rows.labels[example.label].left_weight
            dot_products[index, other_index] = dot_product
        for entry in range(group.start, group.end):
            node_rows.labels[get_example(node_rows, entry).label].left_weight = 0.0


@jit_internal_inline
def _score_levels(node_rows: SortedNodeRows, groups: Records, totals: NodeSums) -> None:
    """Set each group's `score` to its proportion of the first class.

    With more than two labels, project its class proportions on their first principal component instead.
    """
    labels, first_class = node_rows.labels[: totals.label_count], len(node_rows.class_labels)
    for label in range(len(labels)):
        first_class = min(first_class, labels[label].class_index)
    for label in range(len(labels)):
        class_index = labels[label].class_index
        is_first_class = class_index == first_class
        labels[label].coefficient = 1 / (1 + class_index) if len(labels) > 2 else 1.0 * is_first_class
    for remaining_iterations in range(POWER_ITERATION_COUNT if len(labels) > 2 else 0, -1, -1):
        mean_score = 0.0
        for index in range(len(groups)):
            group, score_sum = groups[index], 0.0
            for entry in range(group.start, group.end):
                example = get_example(node_rows, entry)
                score_sum += example.weight * labels[example.label].coefficient
            group.score = score_sum / group.weight
            mean_score += score_sum / totals.weight
        if remaining_iterations:
            _update_principal_component(node_rows, groups, labels, mean_score)


@jit_internal_inline
def _update_principal_component(
    node_rows: SortedNodeRows, groups: Records, labels: Records, mean_score: float
) -> None:
    """Apply one power iteration to the `labels`' coefficients, and scale them into [-1, 1]."""
    for label in range(len(labels)):
        labels[label].coefficient = 0.0
    for index in range(len(groups)):
        group = groups[index]
        for entry in range(group.start, group.end):
            example = get_example(node_rows, entry)
            labels[example.label].coefficient += example.weight * (group.score - mean_score)
    max_norm = 1e-300
    for label in range(len(labels)):
        max_norm = max(max_norm, abs(labels[label].coefficient))
    for label in range(len(labels)):
        labels[label].coefficient /= max_norm


@jit_internal_inline
def _search_score_cuts(
    node_rows: SortedNodeRows,
    groups: Records,
    sorter: Sorter,
    totals: NodeSums,
    min_purity: float,
    parameters: SplitParameters,
) -> float:
    """Set the `groups`' branches to the best cut in score order. Return its purity or else `min_purity`."""
    # Scores are quantised, so that those which differ only by rounding stay in level order.
    for index in range(len(groups)):
        sorter.ranks[index] = int((groups[index].score + 1) * 2**29 + 0.5)
    sort_keys(sorter, len(groups), ZERO + 2**30, ZERO + MAX_SCALAR_SORT_LEVELS)
    left, best_index, best_purity = LeftSums(0.0, 0.0, 0.0, 0), 0, min_purity
    for index in range(len(groups) - 1):
        left = move_group_left(node_rows, left, groups[sorter.keys[index] & INDEX_MASK])
        purity = compute_split_purity(node_rows.labels, left, totals, parameters)
        if purity > best_purity + totals.tolerance:
            best_purity, best_index = purity, index
    for index in range(len(groups)):
        groups[sorter.keys[index] & INDEX_MASK].branch = index > best_index
    return best_purity
