"""The splits of extremely randomised trees (Geurts, Ernst and Wehenkel 2006). No value may be missing."""

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.gini.criterion import (
    LeftSums,
    NodeSums,
    compute_node_purity,
    compute_split_purity,
    sum_known_rows,
    sum_node_rows,
)
from noisesweep.plugins.learners.gini.level_partitions import (
    group_entries_by_level,
    move_group_left,
    write_level_branches,
)
from noisesweep.plugins.learners.gini.rng import draw_integer, draw_uint32
from noisesweep.plugins.learners.gini.sorted_rows import (
    ZERO,
    SortedNodeRows,
    find_rank_range,
    gather_ranks,
    sort_node_rows,
)
from noisesweep.plugins.learners.gini.splitter import Split, Splitter, make_null_split
from noisesweep.plugins.learners.records import Records


@jit_internal_inline
def find_best_random_split(
    splitter: Splitter, rows: IntArray, label_count: int, candidates: IntArray, rng_state: IntArray
) -> Split:
    """Draw one random split for each attribute in `candidates`, and return the best, or a null split."""
    attributes, parameters, node_rows = splitter.attributes, splitter.parameters, splitter.node_rows
    groups = splitter.level_workspace.groups
    node_sums = sum_node_rows(node_rows, len(rows), label_count)
    node_purity = compute_node_purity(node_rows.labels, node_sums, parameters)
    best_split = make_null_split(node_sums, parameters)
    for attribute in candidates:
        ranks = attributes.ranks[attribute]
        gather_ranks(ranks, rows, node_rows.sorter.ranks)
        min_rank, max_rank = find_rank_range(node_rows.sorter.ranks[: len(rows)])
        if min_rank == max_rank:
            continue
        sum_known_rows(node_rows, node_sums, ZERO, ZERO)  # Empties the left side.
        if attributes.is_unordered[attribute]:
            missing_rank = ZERO + attributes.value_counts[attribute]
            entry_count = sort_node_rows(node_rows, ranks, missing_rank, rows, label_count)[0]
            left_rank, right_rank = ZERO, group_entries_by_level(node_rows, entry_count, groups)
            left = _draw_partition(node_rows, groups[:right_rank], rng_state)
        else:
            values = attributes.values[attributes.value_starts[attribute] :]
            left_rank = _draw_cut(values, min_rank, max_rank, rng_state)
            left, right_rank = _sum_left_side(node_rows, node_sums, left_rank), left_rank + 1
        purity = compute_split_purity(node_rows.labels, left, node_sums, parameters)
        if purity > max(node_purity + best_split.gain, 0.0) + node_sums.tolerance:
            best_split = Split(attribute, left_rank, right_rank, purity - node_purity)
            if attributes.is_unordered[attribute]:
                write_level_branches(groups[:right_rank], splitter.level_workspace.level_branches)
    return best_split


@jit_internal_inline
def _draw_cut(values: FloatArray, min_rank: int, max_rank: int, rng_state: IntArray) -> int:
    """Draw a uniform threshold between two ranks' `values`, and return the last rank at or below it."""
    fraction = draw_uint32(rng_state) / 2**32
    threshold = values[min_rank] * (1 - fraction) + values[max_rank] * fraction
    while max_rank - min_rank > 1:
        mid_rank = (min_rank + max_rank) >> 1
        is_left = values[mid_rank] <= threshold
        min_rank, max_rank = (mid_rank if is_left else min_rank), (max_rank if is_left else mid_rank)
    return min_rank


@jit_internal_inline
def _sum_left_side(node_rows: SortedNodeRows, node_sums: NodeSums, max_rank: int) -> LeftSums:
    """Return the sums over the rows whose gathered rank is at most `max_rank`."""
    weight, sum_of_squares, dot_product, copies = 0.0, 0.0, 0.0, 0
    for index in range(node_sums.entry_count):
        example, is_left = node_rows.examples[index], node_rows.sorter.ranks[index] <= max_rank
        node_rows.labels[example.label].left_weight += example.weight * is_left
        copies += example.copies * is_left
    for label in range(node_sums.label_count):
        sums = node_rows.labels[label]
        weight += sums.left_weight
        sum_of_squares += sums.left_weight**2
        dot_product += sums.left_weight * sums.known_weight
    return LeftSums(weight, sum_of_squares, dot_product, copies)


@jit_internal_inline
def _draw_partition(node_rows: SortedNodeRows, groups: Records, rng_state: IntArray) -> LeftSums:
    """Draw the `groups`' branches uniformly, with neither side empty. Return the sums over the left side."""
    right_count = 0
    while right_count == 0 or right_count == len(groups):
        right_count = 0
        for index in range(len(groups)):
            groups[index].branch = draw_integer(ZERO + 2, rng_state)
            right_count += groups[index].branch
    left = LeftSums(0.0, 0.0, 0.0, 0)
    for index in range(len(groups)):
        if groups[index].branch == 0:
            left = move_group_left(node_rows, left, groups[index])
    return left
