"""Histograms of the positive and negative weight of a set of instances, by bin and by rank."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.intrinsics import count_bits, count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline, jit_internal_with_nrt
from noisesweep.plugins.learners.ripper.simd import LANES, MAX_VECTOR_ROWS, count_lanes, list_set_bits
from noisesweep.plugins.learners.ripper.training_data import TrainingData, get_instance_weight
from noisesweep.plugins.learners.rules.simd import WORD_BITS, compare_ranks

NEGATIVE, POSITIVE = 0, 1
# Extracting several bits per iteration avoids unpredictable branches.
UNROLL_FACTOR = 4
MIN_VECTOR_ROWS = 6  # Fewer rows are cheaper to count one by one.
MIN_DENSE_BITS = 6  # With this many bits set per word, listing them by bytes is faster.


class HistogramBuffers(NamedTuple):
    """The buffers of the condition search. Attribute a is lane `a % LANES` of group `a // LANES`.

    counts: float64 (2, groups, bins, LANES), the weights of the growing instances that the rule covers.
    rank_counts: float64 (maximum ranks per bin, 2), all 0 between calls.
    is_numeric, is_multivalued: constant factors of 0 or 1, by attribute and by bin.
    known_weights, side_weights, levels: the results of `compute_gain_levels`. `levels` and the view
        `flat_side_weights` have one entry per cell of `counts[0]`.
    instances, run_lengths: the instances to count, and the number of copies that each represents.
    """

    counts: FloatArray
    rank_counts: FloatArray
    is_numeric: FloatArray
    is_multivalued: FloatArray
    known_weights: FloatArray
    side_weights: FloatArray
    flat_side_weights: FloatArray
    levels: IntArray
    instances: IntArray
    run_lengths: IntArray


@jit_internal_with_nrt
def allocate_buffers(data: TrainingData) -> HistogramBuffers:
    edges, group_count, max_bin_width = data.edges, data.bins.shape[1], 1
    shape = (group_count, max(edges.shape[1], LANES), LANES)
    is_numeric, is_multivalued = np.zeros((group_count, LANES)), np.zeros(shape)
    for attribute in range(len(edges)):
        group, lane = divmod(attribute, LANES)
        is_numeric[group, lane] = data.level_counts[attribute] == 0
        for bin_index in range(data.bin_counts[attribute]):
            bin_width = edges[attribute, bin_index + 1] - edges[attribute, bin_index]
            is_multivalued[group, bin_index, lane] = bin_width > 1
            max_bin_width = max(max_bin_width, bin_width)
    side_weights: FloatArray = np.empty((2, 2, *shape), np.float32)
    return HistogramBuffers(
        np.empty((2, *shape)),
        np.zeros((max_bin_width, 2)),
        is_numeric,
        is_multivalued,
        np.zeros((2, group_count, LANES)),
        side_weights,
        side_weights.reshape(2, 2, is_multivalued.size),
        np.zeros(is_multivalued.size + WORD_BITS, np.uint16),
        np.empty(len(data.rows) + WORD_BITS, np.uint32),
        np.empty(len(data.rows), np.uint32),
    )


@jit_internal
def update_histogram(
    data: TrainingData,
    buffers: HistogramBuffers,
    counts: FloatArray,
    cover: IntArray,
    mask: IntArray,
    sign: float,
) -> None:
    """Add to `counts` `sign` times the weights of the instances in both `cover` and `mask`."""
    instances, start, stop = _list_instances(data, cover, mask, buffers.instances)
    _count_instances(data, instances[start:stop], sign, counts[POSITIVE], buffers.run_lengths)
    for index in range(start):  # Joins the two runs of negatives, in their order.
        instances[stop - 1 - index] = instances[start - 1 - index]
    _count_instances(data, instances[stop - start :], sign, counts[NEGATIVE], buffers.run_lengths)


@jit_internal_inline
def _list_instances(
    data: TrainingData, cover: IntArray, mask: IntArray, buffer: IntArray
) -> tuple[IntArray, int, int]:
    """Return the instances in both `cover` and `mask` in order, and the index range of the positives."""
    instance_count = 0
    middle = len(cover) // 2
    is_dense = len(cover) > 0 and count_bits(cover[middle, 1] & mask[cover[middle, 0]]) >= MIN_DENSE_BITS
    for entry in range(len(cover)):
        word = cover[entry, 0]
        bits, base = cover[entry, 1] & mask[np.uint64(word)], word * WORD_BITS
        if is_dense:
            for shift in range(0, WORD_BITS, 8):
                list_set_bits(bits >> shift & 255, base + shift, buffer, instance_count)
                instance_count += count_bits(bits >> shift & 255)
            continue
        index, instance_count = instance_count, instance_count + count_bits(bits)
        while True:
            for _ in range(UNROLL_FACTOR):  # Entries beyond `instance_count` are overwritten or ignored.
                buffer[np.uint64(index)] = base + count_trailing_zeros(bits)
                bits &= bits - 1
                index += 1
            if not bits:
                break
    instances = buffer[:instance_count]
    return (
        instances,
        _count_below(instances, data.positive_range[0]),
        _count_below(instances, data.positive_range[1]),
    )


@jit_internal_inline
def _count_below(instances: IntArray, limit: int) -> int:
    """Return how many of the ascending `instances` are below `limit`, by binary search."""
    low, size = 0, len(instances)
    while size:
        half = size // 2
        low += (size - half) * (instances[np.uint64(low + half)] < limit)
        size = half
    return low


@jit_internal
def _count_instances(
    data: TrainingData, instances: IntArray, sign: float, counts: FloatArray, run_lengths: IntArray
) -> None:
    """Add `sign` times the weights of `instances` to `counts`, which is (groups, bins, LANES).

    May overwrite `instances`.
    """
    bins, attribute_count = data.bins, len(data.edges)
    if data.has_few_bins and len(data.weights) == 0 and len(instances) > MIN_VECTOR_ROWS:
        for start in range(0, len(instances), MAX_VECTOR_ROWS):
            for group in range(len(counts)):
                count_lanes(bins, group, instances[start : start + MAX_VECTOR_ROWS], sign, counts[group])
        return
    # The copies of a row are adjacent, and are counted together.
    last_index, previous_row, run_length = -1, np.int32(-1), 0
    for instance in instances:
        row = data.rows[instance]
        last_index += row != previous_row
        run_length, previous_row = run_length * (row == previous_row) + 1, row
        instances[np.uint64(last_index)], run_lengths[np.uint64(last_index)] = instance, run_length
    for index in range(last_index + 1):
        instance = instances[index]
        weight = sign * run_lengths[index] * get_instance_weight(data, instance)
        for group in range(attribute_count // LANES):
            for lane in range(LANES):  # A constant length lets LLVM unroll the loop.
                counts[group, bins[instance, group, lane], lane] += weight
        for lane in range(attribute_count % LANES):
            counts[-1, bins[instance, -1, lane], lane] += weight


@jit_internal
def count_ranks_in_bin(
    data: TrainingData,
    rank_counts: FloatArray,
    cover: IntArray,
    grow_mask: IntArray,
    attribute: int,
    low: int,
    high: int,
) -> tuple[int, int]:
    """Fill `rank_counts` for the ranks `low:high`, and return the lowest and highest offset with weight."""
    ranks, positive_mask = data.ranks[attribute], data.positive_mask
    min_offset, max_offset = high - low, -1
    for entry in range(len(cover)):
        word = cover[entry, 0]
        bits = cover[entry, 1] & grow_mask[word] & compare_ranks(ranks, word, low, high)
        while bits:
            bit = count_trailing_zeros(bits)
            bits &= bits - 1
            offset = ranks[np.uint64(word * WORD_BITS + bit)] - low
            weight = get_instance_weight(data, word * WORD_BITS + bit)
            rank_counts[offset, positive_mask[word] >> bit & 1] += weight
            min_offset, max_offset = min(min_offset, offset), max(max_offset, offset)
    return min_offset, max_offset
