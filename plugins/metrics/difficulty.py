"""Complexity measures of a training set, for the report's diagnostics."""

import numpy as np

from noisesweep import Diagnostic, FloatArray, IntArray, Table
from noisesweep.plugins._shared.core import differ_beyond_rounding

# The 1-NN error is estimated from this many evenly spaced rows, each compared with all the others.
MAX_QUERY_ROWS = 1000


class Difficulty(Diagnostic):
    """The imbalance, 1-NN error and Fisher ratio of the first training set."""

    def measure(self, clean: Table, noisy: Table) -> dict[str, float]:
        clean_measures, noisy_measures = clean.cached(_measure_difficulty), noisy.cached(_measure_difficulty)
        return {
            f"{name}_{suffix}": measures[name]
            for name in clean_measures
            for suffix, measures in (("clean", clean_measures), ("noisy", noisy_measures))
        }


def _measure_difficulty(table: Table) -> dict[str, float]:
    class_sizes = table.class_sizes[table.class_sizes > 0]
    query_rows, neighbours = table.cached_on_attributes(_find_nearest_rows)
    return {
        "imbalance": float(class_sizes.max() / class_sizes.min()),
        "nn_error": float((table.y[query_rows] != table.y[neighbours]).mean()),
        "fisher": _compute_fisher_ratio(table),
    }


def _compute_fisher_ratio(table: Table) -> float:
    """Return the largest ratio of between-class to within-class scatter over the numeric attributes."""
    ratios = []
    for column in np.flatnonzero(table.level_counts == 0):
        is_known = ~np.isnan(table.X[:, column])
        values, y = table.X[is_known, column], table.y[is_known]
        if len(values) and differ_beyond_rounding(values.min(), values.max()):
            class_means = np.bincount(y, values) / np.maximum(np.bincount(y), 1)
            within_class_scatter = np.square(values - class_means[y]).sum()
            if within_class_scatter > 1e-12 * values.var():
                ratios.append(np.square(class_means[y] - values.mean()).sum() / within_class_scatter)
    return float(max(ratios, default=np.nan))


def _find_nearest_rows(table: Table) -> IntArray:
    """Return a (2, queries) array of the query rows and the nearest other row of each.

    Numeric attributes are scaled to their range, and unequal nominal values are at distance 1.
    """
    query_rows = np.linspace(0, len(table) - 1, min(len(table), MAX_QUERY_ROWS)).astype(np.int64)
    numeric_values = _scale_to_unit_range(table.X[:, table.level_counts == 0])
    nominal_codes = np.nan_to_num(table.X[:, table.level_counts > 0], nan=-1).T
    squared_norms = np.einsum("ij,ij->i", numeric_values, numeric_values)
    neighbours = []
    for block in np.array_split(query_rows, 1 + len(query_rows) * len(table) // 2**21):
        distances = squared_norms - 2 * numeric_values[block] @ numeric_values.T
        for codes in nominal_codes:
            distances += codes[block, None] != codes
        distances[np.arange(len(block)), block] = np.inf
        neighbours.append(distances.argmin(axis=1))
    return np.stack([query_rows, np.concatenate(neighbours)])


def _scale_to_unit_range(X: FloatArray) -> FloatArray:
    minima, maxima = np.fmin.reduce(X), np.fmax.reduce(X)
    return np.nan_to_num(
        (X - minima) / np.where(differ_beyond_rounding(minima, maxima), maxima - minima, np.inf),
        nan=0.5,
        copy=False,
    )
