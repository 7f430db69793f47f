"""PART's search for the best cut of a numeric attribute with too many values for a count table.

The sample is sorted once by each such attribute, with one bit position per copy of a row. A node is then a
bitset in that order, so it needs no sorting, and counting bits gives the class weights left of any word.
Those weights bound the impurity of all cuts in a block of words. Only the blocks that may hold the best cut
are scanned row by row.
"""

import math
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.intrinsics import count_bits, count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.entropy.arithmetic import compute_split_terms, log2
from noisesweep.plugins.learners.entropy.cuts import IntegerNode, set_cut_candidate
from noisesweep.plugins.learners.entropy.training_data import TrainingData
from noisesweep.plugins.learners.records import Record, Records, create_record_dtype
from noisesweep.plugins.learners.rules.simd import WORD_BITS

BLOCK_SIZE_FACTOR = 2  # A block ends once its squared weight is this many times that of the lighter side.
SEARCH_MARGINS = 16  # Blocks are scanned if they may hold a cut this many tie margins from the best.
NO_RANK = -1

# The words from `start_word` to that of the next block, the weight left of them, and a lower bound on the
# impurity of their cuts.
BLOCK = create_record_dtype(start_word="i8", left_weight="i8", min_impurity="f8")


class SortedIndex(NamedTuple):
    """The sample in the order of each of `attributes`, concatenated.

    The positions of one value span several words only if they start a word and outnumber its bits.

    word_starts: (attributes + 1,), the first word of each attribute.
    positions: uint32 (rows, attributes), the position of each row's first copy.
    ranks, labels: by position.
    class_bits: (words, classes), the positions of each class.
    value_ends: (words,), the last position of each value, and all unused positions.
    blocks, block_weights, left_weights: buffers for one search. The last two hold class weights left of each
        block and of the current position.
    """

    attributes: IntArray
    word_starts: IntArray
    positions: IntArray
    ranks: IntArray
    labels: IntArray
    class_bits: IntArray
    value_ends: IntArray
    blocks: Records
    block_weights: IntArray
    left_weights: IntArray


def build_sorted_index(data: TrainingData, attributes: IntArray) -> SortedIndex:
    # Two adjacent words are together more than half full.
    block_count = 2 * data.total_copies // WORD_BITS + 3 if len(attributes) else 0
    word_count, class_count = len(attributes) * block_count, len(data.cost_multipliers)
    index = SortedIndex(
        attributes,
        word_starts=np.zeros(len(attributes) + 1, dtype=np.int64),
        positions=np.empty((len(data.copies), len(attributes)), dtype=np.uint32),
        ranks=np.empty(word_count * WORD_BITS, dtype=np.int32),
        labels=np.empty(word_count * WORD_BITS, dtype=np.uint8),
        class_bits=np.zeros((word_count, class_count), dtype=np.int64),
        value_ends=np.full(word_count, -1, dtype=np.int64),
        blocks=np.empty(block_count, dtype=BLOCK),
        block_weights=np.empty((block_count, class_count), dtype=np.int64),
        left_weights=np.empty(class_count, dtype=np.int64),
    )
    if len(attributes):
        _fill_index(data, index, np.empty(len(data.copies), dtype=np.int64))
    return index


@jit_without_nrt
def _fill_index(data: TrainingData, index: SortedIndex, next_positions: IntArray) -> None:
    """Fill `index` by a counting sort of each attribute. `next_positions` is a buffer, by rank."""
    for slot in range(len(index.attributes)):
        column, rank_count = (
            data.ranks[index.attributes[slot]],
            data.attributes[index.attributes[slot]].rank_count,
        )
        for rank in range(rank_count):
            next_positions[rank] = 0
        for row in data.rows:
            next_positions[np.uint32(column[row])] += data.copies[row]
        end = index.word_starts[slot] * WORD_BITS
        for rank in range(rank_count):
            copy_count, free_count = next_positions[rank], -end % WORD_BITS
            next_positions[rank] = end + (free_count if copy_count > free_count else 0)
            end = next_positions[rank] + copy_count
        index.word_starts[slot + 1] = -(-end // WORD_BITS)
        for row in data.rows:
            rank, label = column[row], data.y[row]
            index.positions[row, slot] = start = next_positions[np.uint32(rank)]
            next_positions[np.uint32(rank)] += data.copies[row]
            for position in range(start, start + data.copies[row]):
                word, bit = np.uint64(position // WORD_BITS), np.int64(1) << position % WORD_BITS
                index.ranks[np.uint64(position)], index.labels[np.uint64(position)] = rank, label
                index.class_bits[word, np.uint32(label)] |= bit
                index.value_ends[word] ^= bit
        for rank in range(rank_count):
            position = next_positions[rank] - 1  # An absent value repeats the end of the previous one.
            if position >= 0:
                index.value_ends[position // WORD_BITS] |= np.int64(1) << position % WORD_BITS


@jit_internal_inline
def toggle_rows(data: TrainingData, index: SortedIndex, members: IntArray, rows: IntArray) -> None:
    """Add `rows` to the bitset `members`, or remove them if they are in it."""
    for row in rows:
        positions = index.positions[row]
        for copy in range(data.copies[row]):
            for slot in range(len(positions)):
                position = positions[slot] + copy
                members[np.uint64(position // WORD_BITS)] ^= np.int64(1) << position % WORD_BITS


@jit_internal
def evaluate_sorted_cuts(
    index: SortedIndex, slot: int, members: IntArray, node: IntegerNode, nlogn: FloatArray, candidate: Record
) -> None:
    """Store in `candidate` the best cut of `index.attributes[slot]`, unless its gain cannot be positive."""
    block_count, value_count, min_impurity = _create_blocks(index, slot, members, node, nlogn)
    if value_count < 2:
        return
    # The gain must exceed log2 of the number of admissible cuts.
    max_impurity = node.impurity - log2(max(value_count + 1.0 - 2 * node.min_side_weight, 1.0))
    limit = min(min(min_impurity, max_impurity) + SEARCH_MARGINS * node.margin, node.impurity)
    while True:  # If the result is in doubt, scan again with a limit that no selected cut can reach.
        best_impurity, is_exact = _scan_blocks(
            index, members, node, nlogn, block_count, value_count, limit, candidate
        )
        if is_exact or limit == node.impurity:
            return
        candidate.is_valid, limit = False, node.impurity
        if best_impurity > max_impurity:
            return


@jit_internal_inline
def _create_blocks(
    index: SortedIndex, slot: int, members: IntArray, node: IntegerNode, nlogn: FloatArray
) -> tuple[int, int, float]:
    """Divide the node's rows into blocks.

    Returns the block count, the number of distinct values, and the lowest impurity of a cut between blocks.
    """
    blocks, left_weights, labels = index.blocks, index.left_weights, node.labels
    for label in labels:
        left_weights[label] = index.block_weights[0, label] = 0
    blocks[0].start_word, blocks[0].left_weight = index.word_starts[slot], 0
    block_count, value_count, left_weight, is_value_open, min_impurity = 0, 0, 0, False, np.inf
    end_weight = 1
    for signed_word in range(index.word_starts[slot], index.word_starts[slot + 1]):
        word = np.uint64(signed_word)
        bits, ends = members[word], index.value_ends[word]
        for label in labels:
            left_weights[label] += count_bits(bits & index.class_bits[word, label])
        left_weight += count_bits(bits)
        # The addition carries each set bit up to the end of its value.
        value_count += count_bits(((bits & ~ends) + ~ends + is_value_open | bits) & ends)
        is_value_open = (ends == 0) & (is_value_open | (bits != 0))
        if (ends < 0) & (left_weight >= end_weight):
            block_count += 1
            blocks[block_count].start_word, blocks[block_count].left_weight = signed_word + 1, left_weight
            min_impurity = min(min_impurity, _bound_block(index, node, nlogn, block_count - 1))
            if left_weight == node.weight:
                break
            block_size = math.sqrt(BLOCK_SIZE_FACTOR * min(left_weight, node.weight - left_weight))
            end_weight = min(left_weight + int(block_size), node.weight)
    return block_count, value_count, min_impurity


@jit_internal_inline
def _bound_block(index: SortedIndex, node: IntegerNode, nlogn: FloatArray, block_index: int) -> float:
    """Set `min_impurity` of the block just completed, and return the impurity of the cut at its end.

    Impurity is a convex function of the left weight, minus one of each class's left weight. The latter lie
    below their chords, and the former at most `curvature` below its chord, which gives a linear bound.
    A block with an inadmissible cut gets no bound, and returns infinity.
    """
    block = index.blocks[block_index]
    start, end = block.left_weight, index.blocks[block_index + 1].left_weight
    start_terms, end_terms = (
        compute_split_terms(start, node.weight, nlogn),
        compute_split_terms(end, node.weight, nlogn),
    )
    slope = (end_terms - start_terms) / (end - start)
    bound, end_impurity = start_terms, end_terms
    for label in node.labels:
        class_start, class_end = index.block_weights[np.uint64(block_index), label], index.left_weights[label]
        index.block_weights[np.uint64(block_index + 1), label] = class_end
        start_terms = compute_split_terms(class_start, node.class_weights[label], nlogn)
        end_terms = compute_split_terms(class_end, node.class_weights[label], nlogn)
        bound -= max(start_terms, end_terms - slope * (class_end - class_start))
        end_impurity -= end_terms
    if min(start, node.weight - end) < node.min_side_weight:
        block.min_impurity = -np.inf
        return np.inf
    curvature = (
        (end - start) ** 2 * (node.weight - end + start) / (8 * math.log(2) * start * (node.weight - end))
    )
    block.min_impurity = bound - curvature
    return end_impurity


@jit_internal_inline
def _scan_blocks(
    index: SortedIndex,
    members: IntArray,
    node: IntegerNode,
    nlogn: FloatArray,
    block_count: int,
    value_count: int,
    limit: float,
    candidate: Record,
) -> tuple[float, bool]:
    """Store in `candidate` the best of the cuts whose impurity is below `limit`.

    A cut replaces the best so far only if it is better by `node.margin`, so the ignored cuts could affect
    which one wins. They cannot once a cut is that much below both `limit` and all earlier cuts. Returns the
    lowest impurity, and whether there was such a cut.
    """
    left_weights, weight = index.left_weights, node.weight
    min_impurity, best_impurity, is_exact = limit, node.impurity, False
    best_weight, left_rank, right_rank, cut_count = 0, 0, 0, value_count - 1
    previous_rank, class_terms = NO_RANK, 0.0
    for block_index in range(block_count):
        block = index.blocks[block_index]
        if block.min_impurity >= limit:
            previous_rank = NO_RANK
            continue
        left_weight = block.left_weight
        if previous_rank == NO_RANK:
            class_terms = 0.0
            for label in node.labels:
                left_weights[label] = index.block_weights[block_index, label]
                class_terms += compute_split_terms(left_weights[label], node.class_weights[label], nlogn)
        for word in range(block.start_word, index.blocks[block_index + 1].start_word):
            bits = members[np.uint64(word)]
            while bits:
                position = np.uint64(word * WORD_BITS + count_trailing_zeros(bits))
                bits &= bits - 1
                rank, row_label = index.ranks[position], index.labels[position]
                # Evaluate the cut just below this row, and then move the row to the left side.
                is_cut = (rank != previous_rank) & (previous_rank != NO_RANK)
                is_admissible = min(left_weight, weight - left_weight) >= node.min_side_weight
                cut_count -= is_cut & (not is_admissible)
                impurity = compute_split_terms(left_weight, weight, nlogn) - class_terms
                if is_cut & is_admissible & (impurity < min_impurity):
                    is_exact |= impurity < min_impurity - node.margin
                    min_impurity = impurity
                    if impurity < best_impurity - node.margin:
                        best_impurity, best_weight, left_rank, right_rank = (
                            impurity,
                            left_weight,
                            previous_rank,
                            rank,
                        )
                class_left, class_weight = left_weights[row_label], node.class_weights[row_label]
                class_terms += compute_split_terms(class_left + 1, class_weight, nlogn) - compute_split_terms(
                    class_left, class_weight, nlogn
                )
                left_weights[row_label], left_weight, previous_rank = class_left + 1, left_weight + 1, rank
    if best_weight:
        branch_terms = compute_split_terms(best_weight, weight, nlogn)
        set_cut_candidate(
            candidate, weight, cut_count, left_rank, right_rank, branch_terms, node.impurity - best_impurity
        )
    return min_impurity, is_exact
