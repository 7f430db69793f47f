"""Upper bounds on the FOIL gain of the conditions in each histogram bin.

All bins are processed with vector instructions, and a bound is rounded up to a 16-bit integer level.
"""

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.ripper.histograms import NEGATIVE, POSITIVE, HistogramBuffers
from noisesweep.plugins.learners.ripper.simd import LANES, accumulate_lanes
from noisesweep.plugins.learners.ripper.training_data import TrainingData

MAX_LEVEL = 2**15
LOG_TOLERANCE = 2e-3  # Over twice the error of `_approximate_log2`.
LOWER, UPPER = 0, 1  # The conditions `<=` (or `=` for a nominal attribute) and `>=`.


@jit_internal
def compute_gain_levels(
    data: TrainingData, buffers: HistogramBuffers, total_p: float, total_n: float, base_information: float
) -> tuple[int, float]:
    """Fill `buffers.levels` from `buffers.counts`, and return the highest level and the scale.

    A condition of positive gain g lies in a bin whose level exceeds `int(g * scale)`.
    """
    counts, known_weights, side_weights = buffers.counts, buffers.known_weights, buffers.side_weights
    for attribute in range(len(data.edges)):
        group, lane, missing_bin = attribute // LANES, attribute % LANES, data.bin_counts[attribute]
        for polarity, total in ((POSITIVE, total_p), (NEGATIVE, total_n)):
            known_weight = total - counts[polarity, group, missing_bin, lane]
            known_weights[polarity, group, lane] = known_weight * buffers.is_numeric[group, lane]
    for group in range(counts.shape[1]):
        for polarity in (POSITIVE, NEGATIVE):
            accumulate_lanes(
                counts[polarity, group],
                known_weights[polarity, group],
                buffers.is_numeric[group],
                polarity == POSITIVE,
                buffers.is_multivalued[group],
                side_weights[polarity, LOWER, group],
                side_weights[polarity, UPPER, group],
            )
    scale = MAX_LEVEL / (total_p * (2 * LOG_TOLERANCE - base_information))
    offset = np.float32(LOG_TOLERANCE - base_information)
    return _fill_levels(buffers.flat_side_weights, offset, np.float32(scale), buffers.levels), scale


@jit_internal_inline
def _fill_levels(side_weights: FloatArray, offset: np.float32, scale: np.float32, levels: IntArray) -> int:
    positives, negatives, one, max_level = (
        side_weights[POSITIVE],
        side_weights[NEGATIVE],
        np.float32(1),
        np.int32(0),
    )
    for cell in range(side_weights.shape[2]):
        lower_p, upper_p = positives[LOWER, cell], positives[UPPER, cell]
        lower_gain = lower_p * (
            _approximate_log2((lower_p + one) / (lower_p + negatives[LOWER, cell] + one)) + offset
        )
        upper_gain = upper_p * (
            _approximate_log2((upper_p + one) / (upper_p + negatives[UPPER, cell] + one)) + offset
        )
        bound = max(lower_gain, upper_gain) * scale
        bound = bound if bound < np.float32(MAX_LEVEL) else np.float32(MAX_LEVEL)  # Also replaces NaN.
        levels[cell] = level = np.int32(bound + one if bound > 0 else np.float32(0))
        max_level = max(max_level, level)
    return np.int64(max_level)  # type: ignore[return-value]


@jit_internal_inline
def _approximate_log2(number: np.float32) -> np.float32:
    """Return log2 of `number` to within 0.001, from its bits as an integer and a cubic correction."""
    estimate = np.float32(np.float32(number).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)
    x = estimate - np.floor(estimate)
    return estimate + (x - x * x) * (np.float32(0.4229) - np.float32(0.1592) * x)
