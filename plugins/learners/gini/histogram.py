"""Histogram pruning of the cut search in a large node.

The label weights in a bin of adjacent ranks bound the Gini gain of every cut inside the bin. Only the rows in
*candidate* bins, whose bound reaches the best gain so far, are sorted. Each run of other bins is merged into
one entry per label, so the scan finds the same cut as it would on all rows.
"""

from math import sqrt

import numpy as np

from noisesweep import IntArray
from noisesweep.plugins._shared.intrinsics import prefetch
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins._shared.sorting import sort_ranks
from noisesweep.plugins.learners.gini.criterion import MIN_SIDE_FRACTION, NodeSums
from noisesweep.plugins.learners.gini.sorted_rows import ZERO, SortedNodeRows, find_rank_range, gather_ranks
from noisesweep.plugins.learners.records import Records

# Sampling noise in the gain grows as the square root of the row count, so more bins prune little more.
MAX_BINS_PER_SQRT_ROWS = 3


@jit_internal_inline
def should_use_histogram(node_sums: NodeSums, value_count: int) -> bool:
    row_count = node_sums.entry_count
    return row_count >= 24 * node_sums.label_count**2 + 32 and has_many_values(value_count, row_count)


@jit_internal_inline
def has_many_values(value_count: int, row_count: int) -> bool:
    """Return whether bins would hold several values each. If not, counting rows by value is faster."""
    return value_count**2 > 36 * row_count


@jit_internal
def sort_candidate_rows(
    node_rows: SortedNodeRows,
    ranks: IntArray,
    next_ranks: IntArray,
    missing_rank: int,
    rows: IntArray,
    node_sums: NodeSums,
    min_gain: float,
    min_leaf: int,
) -> int:
    """Write sorted entries that contain the best cut by `ranks`, if its gain exceeds `min_gain`.

    Return the number of entries, or 0 if a row has `missing_rank`. `next_ranks`, those of the next attribute,
    are prefetched.
    """
    gather_ranks(ranks, rows, node_rows.sorter.ranks)
    node_ranks = node_rows.sorter.ranks[: len(rows)]
    min_rank, max_rank = find_rank_range(node_ranks)
    if max_rank == missing_rank:
        return ZERO
    shift = 0
    while max_rank - min_rank >> shift >= MAX_BINS_PER_SQRT_ROWS * sqrt(len(rows)):
        shift += 1
    bins = node_rows.bins[: (max_rank - min_rank >> shift) + 1]
    for index in range(len(rows)):
        prefetch(next_ranks, rows[index])
        example, bin_index = node_rows.examples[index], node_ranks[index] - min_rank >> shift
        cell = node_rows.histogram[np.uint32(bin_index * node_sums.label_count + example.label)]
        cell.weight += example.weight
        cell.copies += example.copies
    min_gain = max(min_gain, _bound_gains(node_rows, bins, node_sums, min_leaf))
    for index in range(len(bins)):
        bins[index].is_candidate = bins[index].max_gain >= min_gain - 2 * node_sums.tolerance
    entry_count = _select_candidate_rows(node_rows, node_ranks, bins, min_rank, shift)
    entry_count = _merge_other_bins(node_rows, bins, node_sums, min_rank, shift, entry_count)
    sort_ranks(node_rows.sorter, entry_count, min_rank, max_rank)
    for entry in range(entry_count):
        node_rows.sorter.keys[entry] += len(rows)  # The new examples are stored after the node's own.
    return entry_count


@jit_internal_inline
def _bound_gains(node_rows: SortedNodeRows, bins: Records, node_sums: NodeSums, min_leaf: int) -> float:
    """Set each bin's `weight` and `max_gain`, which covers its edges. Return the best gain at a bin edge.

    A left side of weight w has the gain sum(d * d) W / (w (W - w)), where W is the node's weight and d is
    each label's excess over its expected weight. `left_weight` holds d, and `coefficient` the label's prior.
    """
    labels, label_count, node_weight = node_rows.labels, node_sums.label_count, node_sums.weight
    for label in range(label_count):
        labels[label].left_weight, labels[label].coefficient = 0.0, labels[label].node_weight / node_weight
    left_weight, left_copies, best_gain, min_product = 0.0, 0, 0.0, MIN_SIDE_FRACTION * node_weight**2
    for index in range(len(bins)):
        cells, bin_weight = node_rows.histogram[index * label_count :], 0.0
        for label in range(label_count):
            bin_weight, left_copies = bin_weight + cells[label].weight, left_copies + cells[label].copies
        squares = max_squares = 0.0
        for label in range(label_count):
            sums = labels[label]
            # The excess is highest if the label's rows come first in the bin, and lowest if they come last.
            max_excess = sums.left_weight + cells[label].weight * (1 - sums.coefficient)
            min_excess = sums.left_weight - (bin_weight - cells[label].weight) * sums.coefficient
            sums.left_weight += cells[label].weight - bin_weight * sums.coefficient
            squares += sums.left_weight**2
            max_squares += max(max_excess, -min_excess) ** 2
        start_product, left_weight = left_weight * (node_weight - left_weight), left_weight + bin_weight
        end_product = left_weight * (node_weight - left_weight)
        product = min(start_product, end_product)
        bins[index].weight = bin_weight
        bins[index].max_gain = max_squares * node_weight / product if product > min_product else np.inf
        if min_leaf <= left_copies <= node_sums.copies - min_leaf and end_product > 2 * min_product:
            best_gain = max(best_gain, squares * node_weight / end_product)
    return best_gain


@jit_internal_inline
def _select_candidate_rows(
    node_rows: SortedNodeRows, ranks: IntArray, bins: Records, min_rank: int, shift: int
) -> int:
    """Compact the `ranks` of the rows in candidate `bins`, and append their examples. Return their number."""
    indices, count = node_rows.sorter.keys, ZERO
    for index in range(len(ranks)):
        indices[np.uint32(count)] = index
        count += bins[np.uint32(ranks[index] - min_rank >> shift)].is_candidate
    for entry in range(count):
        source = np.uint32(indices[entry])
        ranks[entry], node_rows.examples[len(ranks) + entry] = ranks[source], node_rows.examples[source]
    return count


@jit_internal_inline
def _merge_other_bins(
    node_rows: SortedNodeRows, bins: Records, node_sums: NodeSums, min_rank: int, shift: int, count: int
) -> int:
    """Append an example per label for each run of other `bins`, and clear the histogram. Return `count`."""
    examples, label_count, is_in_run = (
        node_rows.examples[node_sums.entry_count :],
        node_sums.label_count,
        False,
    )
    for index in range(len(bins)):
        if bins[index].weight == 0:
            continue
        if not bins[index].is_candidate and not is_in_run:
            for label in range(label_count):
                node_rows.sorter.ranks[count] = min_rank + (index << shift)
                examples[count].label, examples[count].copies, examples[count].weight = label, 0, 0.0
                count += 1
        is_in_run = not bins[index].is_candidate
        for label in range(label_count):
            cell = node_rows.histogram[np.uint32(index * label_count + label)]
            if is_in_run:
                example = examples[np.uint32(count - label_count + label)]
                example.copies, example.weight = example.copies + cell.copies, example.weight + cell.weight
            cell.copies, cell.weight = 0, 0.0
    return count
