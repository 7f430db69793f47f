"""Conversion of fractions to counts, and ranking of rows."""

from functools import lru_cache

import numpy as np

from noisesweep import FloatArray, IntArray


def snap_to_half_integers(values: FloatArray | float) -> FloatArray:
    """Round values that are within floating-point error of a multiple of 0.5, such as 0.35 * 90."""
    halves = np.rint(2 * values) / 2
    return np.where(abs(values - halves) <= 1e-14 * abs(halves), halves, values)


def round_half_even(values: FloatArray | float) -> IntArray:
    """Round to the nearest integers, with halves rounded to even, as in R."""
    return np.rint(snap_to_half_integers(values)).astype(np.int64)


@lru_cache(maxsize=1024)
def fraction_to_count(fraction: float, row_count: int) -> int:
    return int(round_half_even(fraction * row_count))


def invert_permutation(order: IntArray) -> IntArray:
    """Return the inverse of the permutation `order`."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def rank_within_groups(ranks: IntArray, groups: IntArray) -> IntArray:
    """Return each row's rank within its group, given its `ranks` among all rows."""
    group_sizes = np.bincount(groups)
    return (
        invert_permutation(np.argsort(groups.astype(np.int64) * len(ranks) + ranks))
        - (group_sizes.cumsum() - group_sizes)[groups]
    )
