"""The search for the condition of highest FOIL gain.

Weights are counted by bin. A bin's counts bound the gain of every condition that cuts inside it, and only the
bins whose bound could win are recounted by rank. As in Cohen's paper, `p` and `n` are positive and negative
weights.
"""

from math import log, log2
from typing import NamedTuple

from noisesweep import IntArray
from noisesweep.plugins._shared.intrinsics import count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.ripper.gain_bounds import compute_gain_levels
from noisesweep.plugins.learners.ripper.histograms import (
    NEGATIVE,
    POSITIVE,
    HistogramBuffers,
    count_ranks_in_bin,
)
from noisesweep.plugins.learners.ripper.simd import LANES
from noisesweep.plugins.learners.ripper.training_data import TrainingData
from noisesweep.plugins.learners.rules import AT_LEAST, AT_MOST, EQUALS
from noisesweep.plugins.learners.rules.simd import WORD_BITS, compare_ranks

# Loosens each bound, so that rounding cannot exclude the best condition.
SAFETY_FACTOR = 1 - 1e-9
# After the bins of the highest level, the others are searched in this many bands of descending level, so
# that the best gain rises early.
BAND_COUNT = 4


class Condition(NamedTuple):
    """A condition, the positive weight that it covers, and its gain."""

    attribute: int
    operator: int
    rank: int
    positive_weight: float
    gain: float


class GrowingSet(NamedTuple):
    """The instances in both `cover` and `mask`, their weights, and log2 of their smoothed precision."""

    cover: IntArray
    mask: IntArray
    p: float
    n: float
    base_information: float


@jit_internal
def find_best_condition(
    data: TrainingData,
    buffers: HistogramBuffers,
    cover: IntArray,
    grow_mask: IntArray,
    total_p: float,
    total_n: float,
) -> Condition:
    """Return the condition of highest gain, or one with a `positive_weight` of -1 if no gain is positive.

    `buffers.counts`, `total_p` and `total_n` describe the instances in both `cover` and `grow_mask`.
    """
    base_information = log2((total_p + 1) / (total_p + total_n + 1))
    max_level, scale = compute_gain_levels(data, buffers, total_p, total_n, base_information)
    growing_set = GrowingSet(cover, grow_mask, total_p, total_n, base_information)
    best, levels = Condition(0, 0, 0, -1.0, 0.0), buffers.levels
    min_level, band_end = 1, max_level + 1
    while band_end > min_level:
        band_width = 1 if band_end > max_level else max_level // BAND_COUNT + 1
        band_start = max(band_end - band_width, min_level)
        for word in range(len(levels) // WORD_BITS):
            bits = compare_ranks(levels, word, band_start, band_end)
            while bits:
                cell = word * WORD_BITS + count_trailing_zeros(bits)
                bits &= bits - 1
                group, bin_index = divmod(cell // LANES, buffers.counts.shape[2])
                attribute = group * LANES + cell % LANES
                if (
                    levels[cell] >= min_level
                    and attribute < len(data.edges)
                    and bin_index < data.bin_counts[attribute]
                ):
                    best = _search_bin(data, buffers, growing_set, attribute, bin_index, best)
                    min_level = int(best.gain * scale) + 1 if best.gain else 1
        band_end = band_start
    return _search_in_order(data, buffers, growing_set, min_level) if len(data.weights) else best


@jit_internal_inline
def _search_in_order(
    data: TrainingData, buffers: HistogramBuffers, growing_set: GrowingSet, min_level: int
) -> Condition:
    """Return the best condition in the bins of at least `min_level`, searched by attribute and rank.

    With fractional weights, rounding can make equal gains differ. A later bin therefore competes only if its
    own totals allow a gain above the best so far.
    """
    counts, best = buffers.counts, Condition(0, 0, 0, -1.0, 0.0)
    for attribute in range(len(data.edges)):
        group, lane = divmod(attribute, LANES)
        known_p = buffers.known_weights[POSITIVE, group, lane]
        known_n = buffers.known_weights[NEGATIVE, group, lane]
        below_p = below_n = 0.0
        for bin_index in range(data.bin_counts[attribute]):
            p, n = counts[POSITIVE, group, bin_index, lane], counts[NEGATIVE, group, bin_index, lane]
            if buffers.levels[(group * counts.shape[2] + bin_index) * LANES + lane] >= min_level:
                is_nominal, avoidable_n = (
                    data.level_counts[attribute] > 0,
                    n * buffers.is_multivalued[group, bin_index, lane],
                )
                lower_side = (p, n) if is_nominal else (below_p + p, below_n + n)
                upper_side = lower_side if is_nominal else (known_p - below_p, known_n - below_n)
                may_win = False
                for covered_p, covered_n in (lower_side, upper_side):
                    may_win |= (
                        _compute_gain(covered_p, covered_n - avoidable_n, growing_set.base_information)
                        > best.gain
                    )
                if may_win:
                    best = _search_bin(data, buffers, growing_set, attribute, bin_index, best)
            below_p, below_n = below_p + p, below_n + n
    return best


@jit_internal
def _search_bin(
    data: TrainingData,
    buffers: HistogramBuffers,
    growing_set: GrowingSet,
    attribute: int,
    bin_index: int,
    best: Condition,
) -> Condition:
    """Return the best of the conditions in one bin and `best`.

    Ties go to the first attribute, then to the lowest rank, and then to `>=`.
    """
    cover, grow_mask, total_p, total_n, base_information = growing_set
    counts, rank_counts = buffers.counts, buffers.rank_counts
    group, lane = divmod(attribute, LANES)
    low, high = data.edges[attribute, bin_index], data.edges[attribute, bin_index + 1]
    if high - low == 1:
        min_offset = max_offset = 0
        rank_counts[0, POSITIVE] = counts[POSITIVE, group, bin_index, lane]
        rank_counts[0, NEGATIVE] = counts[NEGATIVE, group, bin_index, lane]
    else:
        min_offset, max_offset = count_ranks_in_bin(data, rank_counts, cover, grow_mask, attribute, low, high)
    known_p, known_n = (
        buffers.known_weights[POSITIVE, group, lane],
        buffers.known_weights[NEGATIVE, group, lane],
    )
    below_p = below_n = 0.0
    for lower_bin in range(bin_index):
        below_p += counts[POSITIVE, group, lower_bin, lane]
        below_n += counts[NEGATIVE, group, lower_bin, lane]
    is_nominal = data.level_counts[attribute] > 0
    gain_filter = _create_gain_filter(best.gain, total_p, total_n)
    for offset in range(min_offset, max_offset + 1):
        p, n, rank = rank_counts[offset, POSITIVE], rank_counts[offset, NEGATIVE], low + offset
        rank_counts[offset, POSITIVE] = rank_counts[offset, NEGATIVE] = 0.0
        upper_side = (EQUALS, p, n) if is_nominal else (AT_LEAST, known_p - below_p, known_n - below_n)
        below_p, below_n = below_p + p, below_n + n
        lower_side = upper_side if is_nominal else (AT_MOST, below_p, below_n)
        for operator, covered_p, covered_n in (upper_side, lower_side):
            if (p > 0) & _may_reach_gain(covered_p, covered_n, gain_filter):
                gain = _compute_gain(covered_p, covered_n, base_information)
                is_earlier = attribute < best.attribute or (attribute == best.attribute and rank < best.rank)
                if gain > best.gain or (gain == best.gain and is_earlier):
                    best = Condition(attribute, operator, rank, covered_p, gain)
                    gain_filter = _create_gain_filter(gain, total_p, total_n)
    return best


@jit_internal_inline
def _compute_gain(positive_weight: float, negative_weight: float, base_information: float) -> float:
    return positive_weight * (
        log2((positive_weight + 1) / (positive_weight + negative_weight + 1)) - base_information
    )


@jit_internal_inline
def _create_gain_filter(
    gain: float, positive_weight: float, negative_weight: float
) -> tuple[float, float, float, float]:
    """Return the coefficients with which `_may_reach_gain` tests for `gain`, given the rule's weights."""
    nats = gain * log(2) * SAFETY_FACTOR
    return (
        (positive_weight + 1) / (positive_weight + negative_weight + 1) * SAFETY_FACTOR,
        nats,
        nats * nats / 2,
        nats * nats * nats / 6,
    )


@jit_internal_inline
def _may_reach_gain(p: float, n: float, gain_filter: tuple[float, float, float, float]) -> bool:
    """Return False only if the gain of covering `p` and `n` is below that of `gain_filter`.

    The bound exp(x) > 1 + x + x²/2 + x³/6 avoids a logarithm.
    """
    precision, linear, quadratic, cubic = gain_filter
    return (p + 1) * p * (p * p) >= precision * (p + n + 1) * (((p + linear) * p + quadratic) * p + cubic)
