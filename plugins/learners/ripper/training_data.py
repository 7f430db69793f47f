"""The training set in the form that RIPPER's kernels read."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray, Sample, Table
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.intrinsics import count_bits, count_trailing_zeros
from noisesweep.plugins._shared.jit import jit, jit_internal, jit_internal_inline
from noisesweep.plugins.learners.columns import get_ranked_columns
from noisesweep.plugins.learners.ripper.simd import LANES
from noisesweep.plugins.learners.rules.simd import WORD_BITS

NO_WEIGHTS = as_read_only(np.empty(0), np.float64)


class TrainingData(NamedTuple):
    """The training instances, ordered by class. Each copy of a row is a separate instance.

    ranks: (attributes, words * 64), by instance. uint16 if every rank fits, and otherwise uint32.
    rows: int32 (words * 64,), the table row of each instance.
    weights: float64 (rows,), the weight of one copy. Empty if every copy weighs 1.
    positive_mask, positive_range: the instances of the class being learnt, and their start and stop.
    level_counts: int32 (attributes,), 0 for a numeric attribute.

    Adjacent ranks share a bin. Bins only prune the condition search and do not affect the model.

    bins: uint8 (instances, groups of attributes, LANES). Missing values follow the last bin.
    has_few_bins: whether every entry of `bins` is below LANES.
    bin_counts: int32 (attributes,).
    edges: int32 (attributes, maximum bins + 1). Bin b holds the ranks `edges[b]:edges[b + 1]`.
    """

    ranks: IntArray
    rows: IntArray
    weights: FloatArray
    positive_mask: IntArray
    positive_range: IntArray
    level_counts: IntArray
    bins: IntArray
    has_few_bins: bool
    bin_counts: IntArray
    edges: IntArray


def prepare_training_data(
    table: Table, sample: Sample, class_order: IntArray
) -> tuple[TrainingData, IntArray, int]:
    """Return the data, the start of each class in `class_order`, and the possible condition count."""
    columns = get_ranked_columns(table)
    rows, class_starts = _order_instances(table.y, sample.copies, class_order)
    rank_type = np.uint16 if columns.sizes.max() < 2**16 else np.uint32
    ranks = np.zeros((len(columns.sizes), len(rows)), rank_type)
    possible_condition_count = _gather_ranks(
        columns.ranks, columns.sizes, columns.levels, rows[: class_starts[-1]], ranks
    )
    bins, has_few_bins, bin_counts, edges = table.cached_on_attributes(_bin_attributes)
    data = TrainingData(
        ranks,
        rows,
        weights=NO_WEIGHTS if sample.weights is None else sample.weights,
        positive_mask=np.empty(len(rows) // WORD_BITS, np.int64),
        positive_range=np.empty(2, np.int64),
        level_counts=columns.levels,
        bins=bins.take(rows, axis=0).reshape(len(rows), -1, LANES),
        has_few_bins=has_few_bins,
        bin_counts=bin_counts,
        edges=edges,
    )
    return data, class_starts, possible_condition_count


def _bin_attributes(table: Table) -> tuple[IntArray, bool, IntArray, IntArray]:
    columns = get_ranked_columns(table)
    # More bins lengthen every scan; fewer bins leave more instances to recount by rank.
    max_bin_count = min(max(isqrt(len(table)), 4), 255)
    bins, bin_counts, edges = _fill_bins(columns.ranks, columns.sizes, max_bin_count)
    return bins, bool(bins.max() < LANES), bin_counts, np.ascontiguousarray(edges[:, : bin_counts.max() + 1])


@jit
def _fill_bins(
    ranks: IntArray, rank_counts: IntArray, max_bin_count: int
) -> tuple[IntArray, IntArray, IntArray]:
    """Assign one bin per rank or, above `max_bin_count` ranks, bins of about equal row counts."""
    attribute_count, row_count = ranks.shape
    bins = np.zeros((row_count, (attribute_count + LANES - 1) // LANES * LANES), np.uint8)
    bin_counts = np.empty(attribute_count, np.int32)
    edges = np.empty((attribute_count, max_bin_count + 1), np.int32)
    for attribute in range(attribute_count):
        rank_count, bin_count, cumulative_count = rank_counts[attribute], 0, 0
        rank_bins = np.zeros(rank_count + 1, np.int32)  # Initially, the row count of each rank.
        for row in range(row_count):
            rank_bins[np.uint32(ranks[attribute, row])] += 1
        for rank in range(rank_count):
            if rank_bins[rank] and (
                rank_count <= max_bin_count or cumulative_count * max_bin_count >= bin_count * row_count
            ):
                edges[attribute, bin_count] = rank
                bin_count += 1
            cumulative_count, rank_bins[rank] = cumulative_count + rank_bins[rank], bin_count - 1
        rank_bins[rank_count] = bin_count
        for row in range(row_count):
            bins[row, attribute] = rank_bins[np.uint32(ranks[attribute, row])]
        edges[attribute, bin_count] = rank_count
        bin_counts[attribute] = bin_count
    return bins, bin_counts, edges


@jit
def _order_instances(y: IntArray, copies: IntArray, class_order: IntArray) -> tuple[IntArray, IntArray]:
    next_instances = np.zeros(len(class_order), np.int64)
    for row in range(len(y)):
        next_instances[y[row]] += copies[row]
    class_starts = np.zeros(len(class_order) + 1, np.int64)
    for class_index, label in enumerate(class_order):
        class_starts[class_index + 1] = class_starts[class_index] + next_instances[label]
        next_instances[label] = class_starts[class_index]
    rows = np.zeros((class_starts[-1] // WORD_BITS + 1) * WORD_BITS, np.int32)
    for row in range(len(y)):
        for _ in range(copies[row]):
            rows[next_instances[y[row]]] = row
            next_instances[y[row]] += 1
    return rows, class_starts


@jit
def _gather_ranks(
    ranks: IntArray, rank_counts: IntArray, level_counts: IntArray, rows: IntArray, instance_ranks: IntArray
) -> int:
    """Fill `instance_ranks` with the ranks of `rows`, and return the possible condition count.

    There is one condition per level, and two per numeric value in the sample.
    """
    possible_condition_count = 0
    for attribute in range(len(ranks)):
        column = instance_ranks[attribute]
        is_present = np.zeros(rank_counts[attribute] + 1, np.uint8)
        for instance in range(len(rows)):
            rank = ranks[attribute, np.uint32(rows[instance])]
            column[instance] = rank
            is_present[np.uint32(rank)] = 1
        possible_condition_count += level_counts[attribute]
        if level_counts[attribute] == 0:
            for rank in range(rank_counts[attribute]):
                possible_condition_count += 2 * np.int64(is_present[rank])
    return possible_condition_count


@jit_internal_inline
def get_instance_weight(data: TrainingData, instance: int) -> float:
    return data.weights[data.rows[instance]] if len(data.weights) else 1.0


@jit_internal
def sum_weights(data: TrainingData, cover: IntArray, mask: IntArray) -> tuple[float, float]:
    """Return the positive and negative weight of the instances in both `cover` and `mask`."""
    positive_mask = data.positive_mask
    if len(data.weights) == 0:
        positive_count = total_count = 0
        for entry in range(len(cover)):
            word = np.uint64(cover[entry, 0])
            bits = cover[entry, 1] & mask[word]
            positive_count += count_bits(bits & positive_mask[word])
            total_count += count_bits(bits)
        return float(positive_count), float(total_count - positive_count)
    positive_weight = negative_weight = 0.0
    for entry in range(len(cover)):
        word_index = cover[entry, 0]
        bits = cover[entry, 1] & mask[word_index]
        while bits:
            bit = count_trailing_zeros(bits)
            bits &= bits - 1
            if positive_mask[word_index] >> bit & 1:
                positive_weight += get_instance_weight(data, word_index * WORD_BITS + bit)
            else:
                negative_weight += get_instance_weight(data, word_index * WORD_BITS + bit)
    return positive_weight, negative_weight
