"""A stable, linear-time sort of integer ranks, for use inside kernels."""

from typing import NamedTuple

import numpy as np

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline, jit_without_unrolling

MAX_PAIRWISE_SORT_SIZE = 64  # Longer inputs are radix sorted.
SIMD_WIDTH = 8  # The number of int32 values that one vector instruction compares.
MAX_DIGIT_BITS = 11
MAX_INT32 = np.iinfo(np.int32).max


class Sorter(NamedTuple):
    """The int32 input `ranks`, the int64 output `keys`, and scratch space."""

    ranks: IntArray
    keys: IntArray
    buffer: IntArray
    buckets: IntArray


def create_sorter(capacity: int) -> Sorter:
    return Sorter(
        np.empty(capacity + MAX_PAIRWISE_SORT_SIZE, dtype=np.int32),
        np.empty(capacity, dtype=np.int64),
        np.empty(capacity, dtype=np.int64),
        np.empty(1 << MAX_DIGIT_BITS, dtype=np.uint32),
    )


@jit_without_unrolling
def sort_ranks(sorter: Sorter, count: int, min_rank: int, max_rank: int) -> None:
    """Sort `ranks[:count]`, which lie in [`min_rank`, `max_rank`], into `keys[:count]` of `sorter`.

    A key is `rank << 32 | index`, so equal ranks keep their order. `ranks` is overwritten.
    """
    if count <= MAX_PAIRWISE_SORT_SIZE and max_rank < MAX_INT32 // MAX_PAIRWISE_SORT_SIZE:
        _sort_pairwise(sorter.ranks, count, sorter.keys)
        return
    bit_count = _compute_bit_length(max_rank - min_rank)
    pass_count = -(-bit_count // min(_compute_bit_length(count) + 1, MAX_DIGIT_BITS))
    digit_bits = -(-bit_count // pass_count)
    source, target = (sorter.buffer, sorter.keys) if pass_count % 2 else (sorter.keys, sorter.buffer)
    for index in range(count):
        source[index] = np.int64(sorter.ranks[index]) << 32 | index
    # The digits are those of `rank - min_rank`, so that a narrow range takes few passes.
    origin = np.int64(min_rank) << 32
    for pass_index in range(pass_count):
        _sort_by_digit(
            source[:count], target, origin, 32 + pass_index * digit_bits, sorter.buckets[: 1 << digit_bits]
        )
        source, target = target, source


@jit_internal_inline
def _compute_bit_length(number: int) -> int:
    bit_count = 1
    while number >> bit_count:
        bit_count += 1
    return bit_count


@jit_internal_inline
def _sort_pairwise(ranks: IntArray, count: int, keys: IntArray) -> None:
    """Sort `ranks[:count]` into `keys` by counting, for each rank, the smaller ones. This needs no branches.

    One vectorised pass counts for four ranks, in one byte each.
    """
    padded_count = -(-count // SIMD_WIDTH) * SIMD_WIDTH
    for index in range(padded_count):
        ranks[index] = ranks[index] * MAX_PAIRWISE_SORT_SIZE + index if index < count else MAX_INT32
    for start in range(0, count, 4):
        rank_0, rank_1, rank_2, rank_3 = ranks[start], ranks[start + 1], ranks[start + 2], ranks[start + 3]
        smaller_counts = np.uint32(0)
        for other_index in range(padded_count):
            rank = ranks[other_index]
            smaller_counts = np.uint32(
                smaller_counts
                + (rank < rank_0)
                + ((rank < rank_1) << 8)
                + ((rank < rank_2) << 16)
                + ((rank < rank_3) << 24)
            )
        for byte in range(4):
            index = start + byte
            if index < count:
                keys[smaller_counts >> 8 * byte & 255] = (
                    np.int64(ranks[index] // MAX_PAIRWISE_SORT_SIZE) << 32 | index
                )


@jit_internal_inline
def _sort_by_digit(
    source: IntArray, target: IntArray, origin: np.int64, shift: int, buckets: IntArray
) -> None:
    """Do one counting-sort pass from `source` to `target`, on the digit at bit `shift` of `key - origin`."""
    mask = len(buckets) - 1
    for digit in range(len(buckets)):
        buckets[digit] = 0
    for index in range(len(source)):
        buckets[np.uint32(source[index] - origin >> shift & mask)] += 1
    offset = 0
    for digit in range(len(buckets)):
        buckets[digit], offset = offset, offset + buckets[digit]
    for index in range(len(source)):
        key = source[index]
        bucket = np.uint32(key - origin >> shift & mask)
        target_index = buckets[bucket]
        buckets[bucket] = target_index + 1
        target[target_index] = key
