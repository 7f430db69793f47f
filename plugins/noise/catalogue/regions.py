"""Label noise that depends on a row's location in attribute space."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
lazy from scipy.special import ndtr, ndtri

from noisesweep import (
    BoolArray,
    Count,
    FloatArray,
    IntArray,
    NoiseModel,
    NoisesweepError,
    Positive,
    Share,
    Table,
)
from noisesweep.plugins._shared.scaling import (
    compute_column_ranges,
    encode_numeric,
    merge_near_constant_values,
    standardise_columns,
)
from noisesweep.plugins._shared.supports import NUMERIC_ONLY, needs
from noisesweep.plugins.noise.models import LabelNoise
from noisesweep.plugins.noise.parameters import (
    Label,
    Profile,
    find_attribute_indices,
    find_class_indices,
    resolve_class_profile,
)
from noisesweep.plugins.noise.scores import Hubness, distance_to_mean
from noisesweep.plugins.noise.selectors import ByGroup, Coin, Random, Weighted
from noisesweep.plugins.noise.targets import other_class

Bound = float | dict[Label, float] | None


def make_near_mean(exact: bool = True) -> NoiseModel:
    """Label noise concentrated near the mean of all rows."""
    return LabelNoise(Weighted(distance_to_mean, lambda distance: -(distance**2) / 2, exact), other_class)


def make_hubness(k: Count = 3, exact: bool = True) -> NoiseModel:
    """Label noise concentrated on rows that are neighbours of many others."""
    return LabelNoise(Weighted(Hubness(k), np.log1p, exact), other_class)


def make_attribute_window(
    attribute: str | None = None, lower: Bound = None, upper: Bound = None, exact: bool = True
) -> NoiseModel:
    """Label noise restricted to an interval of one attribute."""

    def assign_windows(table: Table) -> IntArray:
        values = _get_numeric_columns(table, None if attribute is None else [attribute], 1)[:, 0]
        lower_bounds, upper_bounds = (
            _compute_bounds(table, values, lower, 0.25),
            _compute_bounds(table, values, upper, 0.75),
        )
        return np.where((lower_bounds[table.y] <= values) & (values <= upper_bounds[table.y]), table.y, -1)

    return LabelNoise(ByGroup(assign_windows, within=Random(exact)), other_class, assign_windows)


def make_quadrant(
    attributes: tuple[str, str] | None = None,
    profile: tuple[Share, Share, Share, Share] = (0.25, 0.5, 0.75, 1.0),
    exact: bool = True,
) -> NoiseModel:
    """Label noise with a rate for each quadrant of two attributes."""

    def assign_quadrants(table: Table) -> IntArray:
        coordinates = _get_numeric_columns(table, attributes, 2)
        is_high = coordinates > np.mean(compute_column_ranges(coordinates), axis=0)
        return np.where(np.isnan(coordinates).any(axis=1), -1, is_high @ (2, 1))

    return LabelNoise(
        ByGroup(assign_quadrants, lambda _: np.array(profile), Random(exact)), other_class, assign_quadrants
    )


def make_sigmoid_bounded(profile: Profile = None) -> NoiseModel:
    """Label noise whose rate rises along a random direction for each class, up to a bound."""
    get_max_rates = partial(resolve_class_profile, profile=profile)

    @needs(NUMERIC_ONLY)
    def compute_probabilities(table: Table, rng: np.random.Generator) -> FloatArray:
        coefficients = rng.standard_normal((len(table.classes), 1 + len(table.attributes)))[table.y]
        logits = coefficients[:, 0] + (coefficients[:, 1:] * standardise_columns(table.X)).sum(axis=1)
        return get_max_rates(table)[table.y] * (1 + np.tanh(logits / 2)) / 2  # An overflow-free sigmoid.

    return LabelNoise(Coin(compute_probabilities), other_class, get_max_rates)


def make_instance_dependent(sd: Positive = 0.1) -> NoiseModel:
    """Xia et al.'s noise, with a rate for each row and a new class that depends on its attributes."""

    def select_rows(table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        # Sample the normal truncated to [0, 1] by inverse CDF, so that rates are monotonic in the level.
        quantiles = rng.uniform(ndtr(-level / sd), ndtr((1 - level) / sd), len(table))
        return rng.random(len(table)) < level + sd * ndtri(quantiles)

    return LabelNoise(select_rows, _draw_projected_classes)


def _draw_projected_classes(table: Table, rng: np.random.Generator) -> IntArray:
    """Draw a different class from the softmax of each row times its class's random matrix."""
    X, class_count = table.cached_on_attributes(encode_numeric, True), len(table.classes)
    labels = np.empty(len(table), dtype=np.int64)
    for label in np.flatnonzero(table.class_sizes):
        is_member = table.y == label
        logits = X[is_member] @ rng.standard_normal((X.shape[1], class_count))
        logits[:, label] = -np.inf
        labels[is_member] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return labels


def _get_numeric_columns(table: Table, names: Sequence[str] | None, count: int) -> FloatArray:
    """Return the attributes in `names`, or the first `count` numeric attributes if it is None."""
    numeric_columns = np.flatnonzero(table.level_counts == 0)
    columns = numeric_columns[:count] if names is None else find_attribute_indices(table, names)
    if len(columns) < count:
        raise NoisesweepError(
            f"needs {'a numeric attribute' if count == 1 else f'{count} numeric attributes'}"
        )
    if len(nominal_columns := np.setdiff1d(columns, numeric_columns)):
        raise NoisesweepError(f"cannot use {table.attributes[nominal_columns[0]].name!r}, which is nominal")
    return merge_near_constant_values(table.X[:, columns])


def _compute_bounds(table: Table, values: FloatArray, bound: Bound, quantile: float) -> FloatArray:
    """Return one end of each class's interval: `bound`, or else the `quantile` of the class's values."""
    if isinstance(bound, int | float):
        return np.full(len(table.classes), bound)
    bounds = np.array(
        pd.Series(values).groupby(table.y).quantile(quantile).reindex(range(len(table.classes)))
    )
    if bound:
        bounds[find_class_indices(table, bound)] = list(bound.values())
    return bounds


MODELS = (
    make_near_mean,
    make_hubness,
    make_attribute_window,
    make_quadrant,
    make_sigmoid_bounded,
    make_instance_dependent,
)
