"""Attribute noise."""

from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Ge

from noisesweep import FloatArray, NoiseModel, NoisesweepError, Positive, Share, Table
from noisesweep.plugins._shared.counts import invert_permutation
from noisesweep.plugins._shared.scaling import compute_column_ranges, merge_near_constant_values
from noisesweep.plugins.noise.cells import AllNumeric, Cells, Rows
from noisesweep.plugins.noise.models import AttributeNoise
from noisesweep.plugins.noise.operators import (
    AdjacentBin,
    Gaussian,
    Jitter,
    Operator,
    OppositeExtreme,
    any_value,
    gaussian_by_deviation,
    other_value,
    resample_row,
    shuffle_row,
)
from noisesweep.plugins.noise.parameters import Profile, make_linear_profile, resolve_attribute_profile
from noisesweep.plugins.noise.scores import linear_margin
from noisesweep.plugins.noise.selectors import Pooled, Random, Top

Bins = Annotated[int, Ge(2)]
GAIN_BIN_COUNT = 5


def make_attribute_uniform(exact: bool = True) -> NoiseModel:
    """Random cells replaced by a different value from the attribute's range."""
    return AttributeNoise(Cells(Random(exact)), other_value)


def make_attribute_uniform_any(exact: bool = True) -> NoiseModel:
    """Random cells replaced by any value from the attribute's range."""
    return AttributeNoise(Cells(Random(exact)), any_value, any_value)


def make_per_attribute_uniform(profile: Profile = None, exact: bool = True) -> NoiseModel:
    """A variant of attribute_uniform with a rate for each attribute."""
    return _make_per_attribute_noise(other_value, profile, exact)


def make_row_uniform(exact: bool = True) -> NoiseModel:
    """Random rows with a different value for every attribute."""
    return AttributeNoise(Rows(Random(exact)), other_value)


def make_attribute_gaussian(k: Positive = 0.2, exact: bool = True) -> NoiseModel:
    """Gaussian noise of k times the attribute's range, on random cells."""
    return AttributeNoise(Cells(Random(exact)), Gaussian(k))


def make_attribute_scaled_gaussian(k: Positive = 0.2, exact: bool = True) -> NoiseModel:
    """A variant of attribute_gaussian in which the level also scales the noise."""
    return AttributeNoise(Cells(Random(exact)), Gaussian(k, scaled=True))


def make_row_gaussian(k: Positive = 0.2, exact: bool = True) -> NoiseModel:
    """Gaussian noise on every attribute of random rows."""
    return AttributeNoise(Rows(Random(exact)), Gaussian(k))


def make_border_row_gaussian(k: Positive = 0.2, exact: bool = True) -> NoiseModel:
    """Gaussian noise on every attribute of rows near a linear SVM's decision boundary."""
    return AttributeNoise(Rows(Pooled(Top(linear_margin, lowest=True), 0.1, Random(exact))), Gaussian(k))


def make_additive_gaussian(exact: bool = True) -> NoiseModel:
    """Gaussian noise of level times the attribute's standard deviation, on every number."""
    return AttributeNoise(AllNumeric(Cells(Random(exact))), gaussian_by_deviation)


def make_additive_uniform(k: Positive = 0.1, exact: bool = True) -> NoiseModel:
    """Uniform noise of up to k times the attribute's range, on random cells."""

    def compute_rates(table: Table) -> FloatArray:
        # Nominal values have no small changes, so fewer are selected: at most the rate of a uniform redraw.
        level_counts = table.level_counts
        return np.where(level_counts > 0, np.minimum(2 * k, 1 - 1 / np.maximum(level_counts, 1)), 1)

    return AttributeNoise(Cells(Random(exact), compute_rates), Jitter(k))


def make_adjacent_bin(nbins: Bins = 10, exact: bool = True) -> NoiseModel:
    """Random cells moved to an adjacent equal-frequency bin."""
    return AttributeNoise(Cells(Random(exact)), AdjacentBin(nbins))


def make_per_attribute_adjacent_bin(
    profile: Profile = None, nbins: Bins = 10, exact: bool = True
) -> NoiseModel:
    """A variant of adjacent_bin with a rate for each attribute."""
    return _make_per_attribute_noise(AdjacentBin(nbins), profile, exact)


def make_importance_adjacent_bin(
    profile: tuple[Share, ...] | None = None, nbins: Bins = 10, ascending: bool = True, exact: bool = True
) -> NoiseModel:
    """A variant of adjacent_bin with the lowest rates on the most informative attributes."""

    def get_sorted_rates(table: Table) -> FloatArray:
        if profile is not None and len(profile) != len(table.attributes):
            raise NoisesweepError(
                f"has {len(profile)} values in its profile for {len(table.attributes)} attributes"
            )
        rates = make_linear_profile(len(table.attributes)) if profile is None else np.sort(profile)
        return rates if ascending else rates[::-1]

    def assign_rates(table: Table) -> FloatArray:
        return get_sorted_rates(table)[
            invert_permutation(np.argsort(-table.cached(_compute_information_gains), kind="stable"))
        ]

    return AttributeNoise(Cells(Random(exact), assign_rates), AdjacentBin(nbins), check=get_sorted_rates)


def make_opposite_extreme(scale: Share = 0.2, exact: bool = True) -> NoiseModel:
    """Random cells replaced by outliers beyond the far end of the range."""
    return AttributeNoise(Cells(Random(exact)), OppositeExtreme(scale))


def make_row_resample(exact: bool = True) -> NoiseModel:
    """Random rows resampled from their own mean and standard deviation (for pixels)."""
    return AttributeNoise(Rows(Random(exact)), resample_row)


def make_row_shuffle(exact: bool = True) -> NoiseModel:
    """Random rows with their values permuted (for pixels)."""
    return AttributeNoise(Rows(Random(exact)), shuffle_row)


def _make_per_attribute_noise(operator: Operator, profile: Profile, exact: bool) -> NoiseModel:
    get_rates = partial(resolve_attribute_profile, profile=profile)
    return AttributeNoise(Cells(Random(exact), get_rates), operator, check=get_rates)


def _compute_information_gains(table: Table) -> FloatArray:
    """Return each attribute's information gain over its levels or equal-width bins, plus a NaN bin."""
    X = merge_near_constant_values(table.X)
    minima, maxima = compute_column_ranges(X)
    bins = np.minimum(
        np.floor((X - minima) / np.where(minima < maxima, maxima - minima, 1) * GAIN_BIN_COUNT),
        GAIN_BIN_COUNT - 1,
    )
    bins = np.nan_to_num(np.where(table.level_counts > 0, table.X, bins), nan=-1).astype(np.int64) + 1
    gains = [
        _compute_entropy(table.y)
        + _compute_entropy(column_bins)
        - _compute_entropy(column_bins * len(table.classes) + table.y)
        for column_bins in bins.T
    ]
    return np.round(gains, 12)  # Equal gains must compare equal.


def _compute_entropy(codes: np.ndarray) -> float:
    frequencies = np.bincount(codes) / len(codes)
    return float(-(frequencies[frequencies > 0] * np.log2(frequencies[frequencies > 0])).sum())


MODELS = (
    make_attribute_uniform,
    make_attribute_uniform_any,
    make_per_attribute_uniform,
    make_row_uniform,
    make_attribute_gaussian,
    make_attribute_scaled_gaussian,
    make_row_gaussian,
    make_border_row_gaussian,
    make_additive_gaussian,
    make_additive_uniform,
    make_adjacent_bin,
    make_per_attribute_adjacent_bin,
    make_importance_adjacent_bin,
    make_opposite_extreme,
    make_row_resample,
    make_row_shuffle,
)
