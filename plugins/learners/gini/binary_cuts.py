"""The search for the best Gini cut in a node that has two labels, unit weights and no missing values.

If the node holds t0 and t1 copies of its labels, a left side with c0 and c1 copies has the gain

    2 (c0 t1 - c1 t0)^2 / ((t0 + t1) * left copies * right copies).

This is convex in (c0, c1), so over the cuts inside a bin of adjacent ranks it is bounded by four corners: the
bin's two edges, and the two cuts that would separate the bin's labels perfectly. A large node sorts only the
rows of the bins whose bound reaches the best gain so far.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.intrinsics import count_trailing_zeros, prefetch
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.gini.criterion import NodeSums
from noisesweep.plugins.learners.gini.sorted_rows import (
    INDEX_MASK,
    MAX_SCALAR_SORT_ROWS,
    ZERO,
    SortedNodeRows,
    find_rank_range,
    gather_ranks,
    get_example,
    get_rank,
    sort_keys,
)

MAX_ROWS_WITHOUT_BINS = 48
MAX_BINS_PER_SQRT_ROWS = 10
MASK_WIDTH = 63  # The bits of a non-negative int64.


class BinWorkspace(NamedTuple):
    """The histogram of a two-label node.

    counts: int32, the copies of each label in each bin, at `2 * bin + label`. It is all zeros between uses.
    left_counts: int32 (2, bins + 1), the copies of each label before each bin.
    edge_gains: the gain of the cut after each bin, or 0 if `min_leaf` forbids it.
    max_gains: the upper bound on the gain in each bin.
    candidate_indices: the indices in the node of the rows that are sorted.
    """

    counts: IntArray
    left_counts: IntArray
    edge_gains: FloatArray
    max_gains: FloatArray
    candidate_indices: IntArray


class Bins(NamedTuple):
    """The bin of a rank is `(rank - min_rank) >> shift`."""

    min_rank: int
    shift: int


def create_bin_workspace(row_count: int) -> BinWorkspace:
    bin_count = int(MAX_BINS_PER_SQRT_ROWS * sqrt(row_count)) + 1
    return BinWorkspace(
        np.zeros(2 * bin_count, np.int32),
        np.zeros((2, bin_count + 1), np.int32),
        np.empty(bin_count),
        np.empty(bin_count),
        np.empty(row_count, np.uint32),
    )


@jit_internal_inline
def find_best_binary_cut(
    node_rows: SortedNodeRows,
    workspace: BinWorkspace,
    ranks: IntArray,
    next_ranks: IntArray,
    rank_count: int,
    rows: IntArray,
    node_sums: NodeSums,
    min_gain: float,
    min_leaf: int,
) -> tuple[float, int, int]:
    """Return the gain of the first best cut by `ranks` and the ranks around it, if it exceeds `min_gain`.

    Otherwise the ranks are 0. `next_ranks`, those of the next attribute, are prefetched.
    """
    totals = node_rows.labels[0].node_weight, node_rows.labels[1].node_weight
    gather_ranks(ranks, rows, node_rows.sorter.ranks)
    if len(rows) <= MAX_ROWS_WITHOUT_BINS:
        sort_keys(node_rows.sorter, len(rows), rank_count, ZERO + MAX_SCALAR_SORT_ROWS)
        single_bin = Bins(ZERO, ZERO + 32)
        return _scan_entries(node_rows, workspace, len(rows), single_bin, node_sums, min_gain, min_leaf)
    node_ranks = node_rows.sorter.ranks[: len(rows)]
    min_rank, max_rank = find_rank_range(node_ranks)
    max_bin_count, shift = min(int(MAX_BINS_PER_SQRT_ROWS * sqrt(len(rows))), len(rows) // 2), 0
    while max_rank - min_rank >> shift >= max_bin_count:
        shift += 1
    bins = Bins(min_rank, shift)
    for index in range(len(rows)):
        prefetch(next_ranks, rows[index])
        example = node_rows.examples[index]
        workspace.counts[np.uint32(2 * _get_bin(bins, node_ranks[index]) + example.label)] += example.copies
    edge_gain, max_gain = _bound_gains(workspace, (max_rank - min_rank >> shift) + 1, totals, min_leaf)
    min_bound = max(min_gain, edge_gain) - 2 * node_sums.tolerance
    if max_gain < min_bound:
        return min_gain, ZERO, ZERO
    entry_count = _sort_candidate_rows(node_rows, workspace, node_ranks, max_rank, bins, min_bound)
    return _scan_entries(node_rows, workspace, entry_count, bins, node_sums, min_gain, min_leaf)


@jit_internal_inline
def _get_bin(bins: Bins, rank: int) -> np.uint32:
    return np.uint32(rank - bins.min_rank >> (bins.shift & 63))  # The mask spares LLVM a range check.


@jit_internal_inline
def _compute_gain_fraction(count_0: int, count_1: int, totals: tuple[float, float]) -> tuple[float, float]:
    """Return the numerator and denominator of the gain of a left side with these label counts."""
    left_copies, copies = np.float64(count_0) + np.float64(count_1), totals[0] + totals[1]
    numerator = (count_0 * totals[1] - count_1 * totals[0]) ** 2
    return numerator, left_copies * (copies - left_copies) * (copies / 2)


@jit_internal_inline
def _compute_gain(count_0: int, count_1: int, totals: tuple[float, float]) -> float:
    numerator, denominator = _compute_gain_fraction(count_0, count_1, totals)
    return numerator / (denominator + 1e-300)  # An empty side has no gain.


@jit_internal_inline
def _select_max(first: float, second: float) -> float:
    """Return the larger value in one instruction. The built-in `max` also checks for NaN."""
    return first if first > second else second


@jit_internal_inline
def _bound_gains(
    workspace: BinWorkspace, bin_count: int, totals: tuple[float, float], min_leaf: int
) -> tuple[float, float]:
    """Move `counts` into `left_counts`, and fill `edge_gains` and `max_gains`. Return their maxima."""
    starts_0, starts_1 = workspace.left_counts[0], workspace.left_counts[1]
    ends_0, ends_1 = starts_0[1:], starts_1[1:]
    counts, count_0, count_1 = workspace.counts, 0, 0
    for index in range(bin_count):
        count_0, count_1 = count_0 + counts[np.uint32(2 * index)], count_1 + counts[np.uint32(2 * index + 1)]
        ends_0[index], ends_1[index] = count_0, count_1
    for index in range(2 * bin_count):
        counts[index] = 0
    for index in range(bin_count):  # LLVM vectorises this loop.
        start_0, start_1, end_0, end_1 = starts_0[index], starts_1[index], ends_0[index], ends_1[index]
        end_gain = _compute_gain(end_0, end_1, totals)
        workspace.max_gains[index] = _select_max(
            _select_max(_compute_gain(start_0, start_1, totals), end_gain),
            _select_max(_compute_gain(end_0, start_1, totals), _compute_gain(start_0, end_1, totals)),
        )
        left_copies = np.float64(end_0) + np.float64(end_1)
        is_valid = (left_copies >= min_leaf) & (left_copies <= totals[0] + totals[1] - min_leaf)
        workspace.edge_gains[index] = end_gain if is_valid else 0.0
    edge_gain, max_gain = 0.0, 0.0
    for index in range(bin_count):
        edge_gain = _select_max(workspace.edge_gains[index], edge_gain)
        max_gain = _select_max(workspace.max_gains[index], max_gain)
    return edge_gain, max_gain


@jit_internal_inline
def _sort_candidate_rows(
    node_rows: SortedNodeRows,
    workspace: BinWorkspace,
    node_ranks: IntArray,
    max_rank: int,
    bins: Bins,
    min_bound: float,
) -> int:
    """Write sorted entries for the rows in bins whose bound reaches `min_bound`. Return their number."""
    indices, keys, entry_count = workspace.candidate_indices, node_rows.sorter.keys, ZERO
    # Rows are tested into a bitmask, since a branch for each row would often be mispredicted.
    for start in range(0, len(node_ranks), MASK_WIDTH):
        block, candidate_mask = node_ranks[start : start + MASK_WIDTH], ZERO
        for offset in range(len(block)):
            is_candidate = workspace.max_gains[_get_bin(bins, block[offset])] >= min_bound
            candidate_mask |= int(is_candidate) << (offset & 63)
        while candidate_mask:
            index = np.uint32(start + count_trailing_zeros(candidate_mask))
            indices[np.uint32(entry_count)], node_ranks[np.uint32(entry_count)] = index, node_ranks[index]
            entry_count, candidate_mask = entry_count + 1, candidate_mask & candidate_mask - 1
    sort_keys(node_rows.sorter, entry_count, max_rank, ZERO + MAX_SCALAR_SORT_ROWS)
    for entry in range(entry_count):
        keys[entry] = keys[entry] & ~INDEX_MASK | indices[keys[entry] & INDEX_MASK]
    return entry_count


@jit_internal_inline
def _scan_entries(
    node_rows: SortedNodeRows,
    workspace: BinWorkspace,
    entry_count: int,
    bins: Bins,
    node_sums: NodeSums,
    min_gain: float,
    min_leaf: int,
) -> tuple[float, int, int]:
    """Return the first best cut among the sorted entries, as `find_best_binary_cut` does.

    A cut that skips a bin cannot be the best, because the bound of that bin covers it.
    """
    totals = node_rows.labels[0].node_weight, node_rows.labels[1].node_weight
    best_gain, left_rank, right_rank = min_gain, ZERO, ZERO
    count_0, count_1, previous_bin = ZERO, ZERO, np.uint32(0)
    for entry in range(entry_count - 1):
        rank, example = get_rank(node_rows, entry), get_example(node_rows, entry)
        bin_index = _get_bin(bins, rank)
        if bin_index != previous_bin:
            count_0, count_1 = workspace.left_counts[0, bin_index], workspace.left_counts[1, bin_index]
        previous_bin, copies_1 = bin_index, (ZERO + example.copies) * example.label
        count_0, count_1 = count_0 + example.copies - copies_1, count_1 + copies_1
        numerator, denominator = _compute_gain_fraction(count_0, count_1, totals)
        if numerator > (best_gain + node_sums.tolerance) * denominator:
            next_rank = get_rank(node_rows, entry + 1)
            if next_rank != rank and min_leaf <= count_0 + count_1 <= node_sums.copies - min_leaf:
                best_gain, left_rank, right_rank = numerator / denominator, rank, next_rank
    return best_gain, left_rank, right_rank
