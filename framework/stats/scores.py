"""Validation, rounding and ranking of scores, shared by all tests."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from noisesweep.components.table import FloatArray
from noisesweep.errors import NoisesweepError, make_unknown_name_error

ALPHA = 0.05
DECIMALS = 10


def round_scores(values: FloatArray) -> FloatArray:
    """Round `values` to DECIMALS places, so that 0.825 - 0.775 ties with 0.375 - 0.325."""
    return np.round(values, DECIMALS) + 0.0


def rank_rows(values: FloatArray) -> FloatArray:
    """Rank the values within each row in ascending order, averaging ties."""
    return pd.DataFrame(values).rank(axis=1).to_numpy()


def orient_scores(values: FloatArray, higher_is_better: bool) -> FloatArray:
    """Negate `values` unless `higher_is_better`, so that higher is always better."""
    return values if higher_is_better else -values


def select_complete_rows(scores: pd.DataFrame, methods: Sequence[Hashable] | None = None) -> FloatArray:
    """Return the rows of `scores` in which all `methods` have a finite score. Shape: (rows, methods)."""
    if not scores.columns.is_unique:
        duplicate = scores.columns[scores.columns.duplicated()][0]
        raise NoisesweepError(f"Expected unique column names in scores; got {duplicate!r} more than once.")
    for method in methods or ():
        if method not in scores.columns:
            raise make_unknown_name_error("method", method, scores.columns)
    columns = scores if methods is None else scores[list(methods)]
    if columns.shape[1] < 2:
        raise NoisesweepError(f"Expected scores with at least 2 method columns; got {columns.shape[1]}.")
    for method, dtype in columns.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise NoisesweepError(
                f"Column {method!r} is not numeric (dtype={dtype}). Put the data set names in the index."
            )
    values = columns.to_numpy(dtype=float, na_value=np.nan)
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values):
        raise NoisesweepError(f"No row has a score for every method in {columns.columns.tolist()}.")
    return values


def compute_advantages(
    scores: pd.DataFrame, first: Hashable, second: Hashable, higher_is_better: bool
) -> FloatArray:
    """Return the score difference on each complete row, positive where `first` is better than `second`."""
    values = orient_scores(select_complete_rows(scores, [first, second]), higher_is_better)
    return round_scores(values[:, 0] - values[:, 1])
