"""Growing and pruning one rule."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline, jit_internal_with_nrt
from noisesweep.plugins.learners.ripper.conditions import find_best_condition
from noisesweep.plugins.learners.ripper.histograms import HistogramBuffers, update_histogram
from noisesweep.plugins.learners.ripper.training_data import TrainingData, sum_weights
from noisesweep.plugins.learners.rules import AT_LEAST, AT_MOST
from noisesweep.plugins.learners.rules.simd import compare_ranks


class Rule(NamedTuple):
    """A conjunction of conditions, and the instances that satisfy it.

    conditions: int32 (conditions, 3), the attribute, operator and rank of each.
    cover: the satisfying instances among those that the rules of earlier classes do not cover.
    """

    conditions: IntArray
    cover: IntArray


@jit_internal_with_nrt
def grow_rule(
    data: TrainingData,
    buffers: HistogramBuffers,
    initial_conditions: IntArray,
    cover: IntArray,
    grow_mask: IntArray,
    prune_mask: IntArray,
    min_weight: float,
    has_histogram: bool,
    by_accuracy: bool,
) -> Rule:
    """Extend `initial_conditions` on `grow_mask`, and return the best prefix on `prune_mask`.

    If `has_histogram` is true, `buffers.counts` already holds the growing instances of `cover`. Each prefix
    is evaluated as it is created, so growth stops once no longer prefix could be better.
    """
    conditions: IntArray = np.empty((len(initial_conditions) + 1, 3), np.int32)
    total_p, total_n = sum_weights(data, cover, prune_mask)
    is_prunable = total_p + total_n > 0
    best_value = _compute_pruning_value(total_p, total_n, total_p, total_n, False)
    best_rule = Rule(conditions[:0], cover)
    pruning_p, condition_count = total_p, 0
    previous_cover, previous_weight = cover, 0.0
    while (
        not is_prunable or _compute_pruning_value(pruning_p, 0.0, total_p, total_n, by_accuracy) > best_value
    ):
        if condition_count < len(initial_conditions):
            attribute = initial_conditions[condition_count, 0]
            operator = initial_conditions[condition_count, 1]
            rank = initial_conditions[condition_count, 2]
        else:
            p, n = sum_weights(data, cover, grow_mask)
            if (
                n == 0
                or p < min_weight
                or (condition_count > len(initial_conditions) and p + n == previous_weight)
            ):
                break
            # Fractional weights are recounted, because subtraction would leave rounding errors.
            if (
                condition_count > len(initial_conditions)
                and 2 * (p + n) > previous_weight
                and len(data.weights) == 0
            ):
                update_histogram(
                    data, buffers, buffers.counts, _compute_difference(previous_cover, cover), grow_mask, -1.0
                )
            elif condition_count > 0 or not has_histogram:
                _clear_counts(buffers.counts.ravel())
                update_histogram(data, buffers, buffers.counts, cover, grow_mask, 1.0)
            previous_cover, previous_weight = cover, p + n
            attribute, operator, rank, covered_p, _ = find_best_condition(
                data, buffers, cover, grow_mask, p, n
            )
            if covered_p < min_weight:
                break
        if condition_count == len(conditions):
            conditions = _enlarge_conditions(conditions)
        conditions[condition_count, 0] = attribute
        conditions[condition_count, 1] = operator
        conditions[condition_count, 2] = rank
        condition_count += 1
        cover = _apply_condition(data, cover, attribute, operator, rank)
        pruning_p, pruning_n = sum_weights(data, cover, prune_mask)
        value = _compute_pruning_value(pruning_p, pruning_n, total_p, total_n, by_accuracy)
        if value > best_value or not is_prunable:
            best_value, best_rule = value, Rule(conditions[:condition_count], cover)
    return best_rule


@jit_internal
def _clear_counts(counts: FloatArray) -> None:
    for cell in range(len(counts)):
        counts[cell] = 0.0


@jit_internal_inline
def _compute_pruning_value(p: float, n: float, total_p: float, total_n: float, by_accuracy: bool) -> float:
    return (p + total_n - n) / (total_p + total_n) if by_accuracy else (p + 1) / (p + n + 2)


@jit_internal_with_nrt
def _apply_condition(
    data: TrainingData, cover: IntArray, attribute: int, operator: int, rank: int
) -> IntArray:
    """Return the part of `cover` that satisfies a condition. A missing value satisfies none."""
    low = 0 if operator == AT_MOST else rank
    high = data.edges[attribute, data.bin_counts[attribute]] if operator == AT_LEAST else rank + 1
    ranks, new_cover, entry_count = data.ranks[attribute], np.empty_like(cover), 0
    for entry in range(len(cover)):
        word = cover[entry, 0]
        bits = cover[entry, 1] & compare_ranks(ranks, word, low, high)
        new_cover[np.uint64(entry_count), 0], new_cover[np.uint64(entry_count), 1] = word, bits
        entry_count += bits != 0
    return new_cover[:entry_count]


@jit_internal_with_nrt
def _compute_difference(cover: IntArray, subset: IntArray) -> IntArray:
    difference, index = np.empty_like(cover), 0
    for entry in range(len(cover)):
        difference[entry, 0], difference[entry, 1] = cover[entry, 0], cover[entry, 1]
        if index < len(subset):
            is_same_word = subset[index, 0] == cover[entry, 0]
            difference[entry, 1] ^= subset[index, 1] * is_same_word
            index += is_same_word
    return difference


@jit_internal_with_nrt
def _enlarge_conditions(conditions: IntArray) -> IntArray:
    new_conditions = np.empty((2 * len(conditions) + 8, 3), np.int32)
    for index in range(len(conditions)):
        for field in range(3):
            new_conditions[index, field] = conditions[index, field]
    return new_conditions
