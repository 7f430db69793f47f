"""Imputation, scaling and one-hot encoding in NumPy. A scikit-learn pipeline is slower than a small fit."""

from typing import Literal

import numpy as np

from noisesweep.components.table import BoolArray, FloatArray, IntArray

MAX_MAGNITUDE = 2.0**60  # Its square fits in single precision, which many libraries use.
MAX_OFFSET_RATIO = 2.0**12  # A median this many spreads from zero costs float32 half of its digits.


class NumericEncoding:
    """An encoding fitted on `X`: the numeric attributes first, then a 0/1 column for each frequent level.

    level_counts: the table's `level_counts`, or None to treat every column as numeric.
    scale: standardise to mean 0 and standard deviation 1, computed with `ddof`. If false, a column is
        shifted or rescaled only where float32 could not distinguish its values.
    fill: the statistic that replaces a missing number, or None to keep NaN.
    max_levels: the limit for each attribute. Without it, an id column would take quadratic memory.
    missing_level: whether a missing nominal value has its own column.
    sort_by_frequency: order the levels by frequency, and not as declared.
    """

    def __init__(
        self,
        X: FloatArray,
        level_counts: IntArray | None = None,
        *,
        scale: bool = True,
        fill: Literal["median", "mean"] | None = "median",
        ddof: int = 0,
        max_levels: int = 256,
        missing_level: bool = True,
        sort_by_frequency: bool = False,
    ) -> None:
        self.is_numeric = np.ones(X.shape[1], bool) if level_counts is None else level_counts == 0
        values = X if level_counts is None else X[:, self.is_numeric]
        value_counts = np.count_nonzero(~np.isnan(values), axis=0)
        quantile_indices = (np.maximum(value_counts - 1, 0) * np.linspace(0, 1, 5)[:, None]).astype(int)
        sorted_values = np.nan_to_num(np.sort(values, axis=0), copy=False)
        minimum, first_quartile, lower_median, third_quartile, maximum, upper_median = np.take_along_axis(
            sorted_values, np.r_[quantile_indices, [value_counts // 2]], 0
        )
        self.varies, self.has_values = differ_beyond_rounding(minimum, maximum), value_counts > 0
        # Dividing by a power of two is exact, and prevents overflow in the sums below.
        exponent = np.frexp(np.maximum(-minimum, maximum))[1]
        values, median = np.ldexp(values, -exponent), np.ldexp(lower_median / 2 + upper_median / 2, -exponent)
        mean = np.nansum(values, axis=0) / np.maximum(value_counts, 1)
        if fill == "median" and value_counts.min(initial=len(X)) < len(X):
            values, value_counts = (
                np.where(np.isnan(values), median, values),
                np.full_like(value_counts, len(X)),
            )
            mean = values.mean(axis=0)
        if scale:
            deviation = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / np.maximum(value_counts - ddof, 1))
            self.exponent, self.origin, self.divisor = exponent, mean, np.where(self.varies, deviation, 1)
        else:
            half_range = np.where(self.varies, maximum / 2 - minimum / 2, 1)
            spread = np.where(
                differ_beyond_rounding(first_quartile, third_quartile),
                third_quartile / 2 - first_quartile / 2,
                half_range,
            )
            self.exponent = np.where(
                (half_range < 1 / MAX_OFFSET_RATIO) | (spread > MAX_MAGNITUDE / MAX_OFFSET_RATIO),
                np.frexp(spread)[1],
                0,
            )
            self.origin = np.ldexp(
                np.where(abs(lower_median) / MAX_OFFSET_RATIO > 2 * spread, lower_median, 0), -self.exponent
            )
            self.divisor = np.ones(len(value_counts))
            mean, median = np.ldexp(np.stack([mean, median]), exponent - self.exponent)
        self.constant = np.zeros(len(value_counts)) if scale else np.where(self.origin == 0, lower_median, 0)
        self.fill = fill and ((median if fill == "median" else mean) - self.origin) / self.divisor
        self.levels = []
        for codes in self._get_level_codes(X):
            counts = np.bincount(codes.astype(int) + 1, minlength=2)
            level_order = np.argsort(-counts, kind="stable")
            level_order = level_order[(level_order > 0) | missing_level][:max_levels]
            self.levels.append(
                (level_order if sort_by_frequency else np.sort(level_order[counts[level_order] > 0])) - 1
            )

    def transform(self, X: FloatArray) -> FloatArray:
        """Return `X` encoded, as a new array. An attribute that was constant in training stays constant."""
        with np.errstate(over="ignore"):
            values = (np.ldexp(X[:, self.is_numeric], -self.exponent) - self.origin) / self.divisor
        is_missing = np.isnan(values) & self.has_values
        if self.fill is not None:
            values, is_missing = np.where(is_missing, self.fill, values), False
        values = np.where(self.varies | is_missing, values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE), self.constant)
        indicators = [
            codes[:, None] == levels
            for codes, levels in zip(self._get_level_codes(X), self.levels, strict=True)
        ]
        return np.ascontiguousarray(np.hstack([values, *indicators]))

    def _get_level_codes(self, X: FloatArray) -> FloatArray:
        return np.nan_to_num(X[:, ~self.is_numeric].T, nan=-1)


def differ_beyond_rounding(low: FloatArray, high: FloatArray) -> BoolArray:
    """Return whether each `high` exceeds its `low` by more than rounding. False for NaN."""
    bounds, magnitude = np.stack([low, high]), np.maximum(-low, high)
    is_integer = (bounds == np.floor(bounds)).all(axis=0) & (magnitude <= 2**53)
    is_float32 = (bounds == bounds.clip(-1e4, 1e4).astype(np.float32)).all(axis=0)
    return high / 2 - low / 2 > magnitude * np.where(is_integer, 0, np.where(is_float32, 2**-22, 2**-48))
