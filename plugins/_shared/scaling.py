"""Numeric encoding and scaling of tables."""

import numpy as np

from noisesweep import FloatArray, NumericEncoding, Table
from noisesweep.components.encoding import differ_beyond_rounding
from noisesweep.components.table import as_read_only

# An identifier column would otherwise become a rows-by-rows matrix.
MAX_ONE_HOT_LEVELS = 64


def compute_column_ranges(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each column's minimum and maximum, or NaN for a column with no values."""
    return np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)


def merge_near_constant_values(X: FloatArray) -> FloatArray:
    """Return `X` with each column that is constant up to rounding set to its minimum."""
    minima, maxima = compute_column_ranges(X)
    is_near_constant = (minima < maxima) & ~differ_beyond_rounding(minima, maxima)
    return np.where(is_near_constant & ~np.isnan(X), minima, X) if is_near_constant.any() else X


def compute_mean_and_std(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each column's mean and sample standard deviation, ignoring NaN; 0 if undefined."""
    is_known = ~np.isnan(X)
    counts = is_known.sum(axis=0)
    mean = np.where(is_known, X, 0).sum(axis=0) / np.maximum(counts, 1)
    squared_deviations = (np.where(is_known, X - mean, 0) ** 2).sum(axis=0)
    return mean, np.sqrt(squared_deviations / np.maximum(counts - 1, 1))


def standardise_columns(X: FloatArray) -> FloatArray:
    """Scale to mean 0 and sample standard deviation 1. Constant columns and NaN become 0."""
    return NumericEncoding(X, fill="mean", ddof=1).transform(X)


def encode_numeric(table: Table, scale: bool = True) -> FloatArray:
    """Return a read-only matrix with one-hot columns for frequent levels and mean imputation."""
    matrix = NumericEncoding(
        table.X,
        table.level_counts,
        fill="mean",
        ddof=1,
        max_levels=MAX_ONE_HOT_LEVELS,
        missing_level=False,
        sort_by_frequency=True,
    ).transform(table.X)
    if not scale:  # NumericEncoding rescales very narrow columns even if scaling is off.
        numeric_values = table.X[:, table.level_counts == 0]
        matrix[:, : numeric_values.shape[1]] = np.where(
            np.isnan(numeric_values), compute_mean_and_std(numeric_values)[0], numeric_values
        )
    return as_read_only(matrix, np.float64)
