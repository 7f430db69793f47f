"""Attribute operators, which return a replacement value for every cell.

An operator receives a table of only the numeric attributes, or of only the nominal ones. Its result for a
missing value is ignored.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisesweep import BoolArray, FloatArray, Supports, Table
from noisesweep.plugins._shared.scaling import compute_column_ranges, compute_mean_and_std
from noisesweep.plugins._shared.supports import needs

Operator = Callable[[Table, float, np.random.Generator], FloatArray]


def other_value(table: Table, level: float, rng: np.random.Generator) -> FloatArray:
    """Draw uniformly from the attribute's range or levels. Integer and nominal values always change."""
    minima, maxima, is_discrete = _compute_domains(table)
    draws = rng.random(table.X.shape)
    discrete_values = minima + np.floor(draws * (maxima - minima))
    discrete_values += (discrete_values >= table.X) & (minima < maxima)
    return np.where(is_discrete, discrete_values, minima + draws * (maxima - minima))


def any_value(table: Table, level: float, rng: np.random.Generator) -> FloatArray:
    """Draw uniformly from the attribute's range or levels, including the current value."""
    minima, maxima, is_discrete = _compute_domains(table)
    return _scale_draws(minima, maxima + is_discrete, is_discrete, rng.random(table.X.shape))


@dataclass(frozen=True)
class Gaussian:
    """Adds Gaussian noise of standard deviation `k` times the range, and times the level if `scaled`."""

    k: float = 0.2
    scaled: bool = False

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> FloatArray:
        standard_deviations = self.k * _compute_range_widths(table) * (level if self.scaled else 1)
        return _shift_values(table, standard_deviations * rng.standard_normal(table.X.shape))


def gaussian_by_deviation(table: Table, level: float, rng: np.random.Generator) -> FloatArray:
    """Add Gaussian noise whose standard deviation is `level` times the attribute's."""
    return _shift_values(table, level * compute_mean_and_std(table.X)[1] * rng.standard_normal(table.X.shape))


@dataclass(frozen=True)
class Jitter:
    """Adds uniform noise of up to `k` times the attribute's range, in either direction."""

    k: float = 0.1

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> FloatArray:
        return _shift_values(table, self.k * _compute_range_widths(table) * rng.uniform(-1, 1, table.X.shape))


@dataclass(frozen=True)
class AdjacentBin:
    """Draws uniformly from a bin adjacent to the value's own, of `nbins` equal-frequency bins."""

    nbins: int = 10

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> FloatArray:
        columns = zip(np.ascontiguousarray(table.X.T), _get_integer_mask(table), strict=True)
        return np.array([self._move_values(values, is_integer, rng) for values, is_integer in columns]).T

    def _move_values(self, values: FloatArray, is_integer: bool, rng: np.random.Generator) -> FloatArray:
        sorted_values = np.sort(values[~np.isnan(values)])
        if len(sorted_values) == 0 or sorted_values[0] == sorted_values[-1]:
            return values
        edges = self._compute_edges(sorted_values, is_integer)
        bins, last_bin = np.searchsorted(edges[1:-1], values, side="right"), len(edges) - 2
        is_upward = (bins == 0) | ((bins < last_bin) & (rng.random(len(values)) < 0.5))
        target_bins = bins - 1 + 2 * is_upward
        return _scale_draws(edges[target_bins], edges[target_bins + 1], is_integer, rng.random(len(values)))

    def _compute_edges(self, sorted_values: FloatArray, is_integer: bool) -> FloatArray:
        """Return the edges of left-closed bins. An integer attribute's last edge is its maximum plus 1."""
        cut_indices = np.linspace(0, len(sorted_values) - 1, min(self.nbins, len(sorted_values)) + 1)
        cuts = np.interp(cut_indices, np.arange(len(sorted_values)), sorted_values)
        edges = np.unique(np.ceil(cuts) if is_integer else cuts)
        if len(edges) == 2:  # Split a single bin, so that it has a neighbour.
            edges = np.insert(edges, 1, np.ceil(edges.mean()) if is_integer else edges.mean())
        edges[-1] += is_integer
        return edges


@dataclass(frozen=True)
class OppositeExtreme:
    """Returns a value `scale` times the range beyond the extreme on the other side of the median."""

    scale: float = 0.2

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> FloatArray:
        minima, maxima = compute_column_ranges(table.X)
        median = np.nanmedian(np.where(np.isnan(minima), 0, table.X), axis=0)
        is_upward = np.where(median == table.X, rng.random(table.X.shape) < 0.5, median > table.X)
        offsets = self.scale * (maxima - minima)
        return np.where(
            is_upward,
            _round_integer_columns(table, maxima + offsets),
            _round_integer_columns(table, minima - offsets),
        )


@needs(Supports(nominal=False))
def resample_row(table: Table, level: float, rng: np.random.Generator) -> FloatArray:
    """Draw from a normal distribution with the mean and standard deviation of each row's values."""
    mean, deviation = compute_mean_and_std(table.X.T)
    return _round_integer_columns(
        table, mean[:, None] + deviation[:, None] * rng.standard_normal(table.X.shape)
    )


@needs(Supports(nominal=False))
def shuffle_row(table: Table, level: float, rng: np.random.Generator) -> FloatArray:
    """Permute the non-missing values of each row."""
    permuted_values = rng.permuted(table.X, axis=1)
    values = table.X.copy()
    values[~np.isnan(values)] = permuted_values[~np.isnan(permuted_values)]
    return values


def _get_integer_mask(table: Table) -> BoolArray:
    return np.array([attribute.integer for attribute in table.attributes])


def _compute_range_widths(table: Table) -> FloatArray:
    minima, maxima = compute_column_ranges(table.X)
    return maxima - minima


def _compute_domains(table: Table) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return each attribute's minimum and maximum value or level index, and whether it is discrete."""
    (minima, maxima), is_nominal = compute_column_ranges(table.X), table.level_counts > 0
    return (
        np.where(is_nominal, 0, minima),
        np.where(is_nominal, table.level_counts - 1, maxima),
        is_nominal | _get_integer_mask(table),
    )


def _scale_draws(
    minima: FloatArray, upper_bounds: FloatArray, is_discrete: BoolArray | bool, draws: FloatArray
) -> FloatArray:
    offsets = draws * (upper_bounds - minima)
    return minima + np.where(is_discrete, np.floor(offsets), offsets)


def _round_integer_columns(table: Table, values: FloatArray) -> FloatArray:
    return np.where(_get_integer_mask(table), values.round(), values)


def _shift_values(table: Table, shifts: FloatArray) -> FloatArray:
    return _round_integer_columns(table, table.X + shifts).clip(*compute_column_ranges(table.X))
