"""The entropy criterion, and the floating-point precision of Weka and C5.0."""

import math

import numpy as np

from noisesweep import FloatArray
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.entropy.options import WEKA_TOLERANCE, TreeOptions

MANTISSA_BITS, EXPONENT_BIAS, TABLE_BITS = 52, 1023, 9
_BREAKPOINTS = 1 + np.arange(2**TABLE_BITS) / 2**TABLE_BITS
LOGARITHMS = np.log2(_BREAKPOINTS)
# The value of the mantissa's last bit, relative to the breakpoint.
MANTISSA_SCALES = 2.0**-MANTISSA_BITS / _BREAKPOINTS
LOG2_E = math.log2(math.e)


@jit_internal_inline
def log2(number: float) -> float:
    """Return the base-2 logarithm of a positive `number`, to within 1e-15.

    This is much faster than a call to the C library. `number` is factored into a power of two, a tabulated
    breakpoint and 1 + x, where x is small enough for a Taylor series.
    """
    bits, low_bit_count = np.float64(number).view(np.int64), MANTISSA_BITS - TABLE_BITS
    table_index = np.uint64(bits >> low_bit_count & (1 << TABLE_BITS) - 1)
    x = (bits & (1 << low_bit_count) - 1) * MANTISSA_SCALES[table_index]
    series = x * (LOG2_E - x * (LOG2_E / 2) + x * x * (LOG2_E / 3 - x * (LOG2_E / 4) + x * x * (LOG2_E / 5)))
    return (bits >> MANTISSA_BITS) - EXPONENT_BIAS + (LOGARITHMS[table_index] + series)


@jit_internal_inline
def compute_nlogn(weight: float) -> float:
    """Return `weight * log2(weight)`, called the term of `weight`, or 0 for a negligible weight.

    Entropy times weight equals the term of the total weight minus the terms of the class weights.
    """
    return weight * log2(weight) if weight >= WEKA_TOLERANCE else 0.0


@jit_internal_inline
def get_nlogn(weight: float, nlogn: FloatArray, is_integer: bool) -> float:
    """Return the term of `weight`, from the lookup table `nlogn` if `is_integer` is true."""
    return nlogn[np.uint32(weight)] if is_integer else compute_nlogn(weight)


@jit_internal_inline
def compute_split_terms(left_weight: int, total_weight: int, nlogn: FloatArray) -> float:
    """Return the sum of the terms of both sides of a cut, for integer weights that `nlogn` covers."""
    return nlogn[np.uint64(left_weight)] + nlogn[np.uint64(total_weight - left_weight)]


@jit_internal_inline
def compute_impurity(weights: FloatArray, nlogn: FloatArray, is_integer: bool) -> float:
    """Return the entropy of the class `weights`, multiplied by their sum."""
    total, terms = 0.0, 0.0
    for class_index in range(len(weights)):
        total += weights[class_index]
        terms += get_nlogn(weights[class_index], nlogn, is_integer)
    return get_nlogn(total, nlogn, is_integer) - terms


@jit_internal_inline
def round_to_float32(value: float) -> float:
    return np.float64(np.float32(value))


@jit_internal_inline
def round_if_c50(value: float, options: TreeOptions) -> float:
    """Round `value` to single precision for C5.0, where that rounding decides near ties."""
    return round_to_float32(value) if options.is_c50 else value


@jit_internal_inline
def get_tolerance(options: TreeOptions) -> float:
    """Return the absolute tolerance for comparing weights and error estimates."""
    return 0.0 if options.is_c50 else WEKA_TOLERANCE
