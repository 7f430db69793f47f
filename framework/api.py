"""Functions that build components by name and apply them to one table, outside a sweep."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from noisesweep.cells.digests import derive_seed
from noisesweep.components.noise import NoiseFilter, NoiseModel, apply_filter, apply_noise
from noisesweep.components.supports import get_decline_reason
from noisesweep.components.table import BoolArray, Table
from noisesweep.components.values import find_column_parser, to_pandas_or_numpy
from noisesweep.data.dataset import Dataset
from noisesweep.data.load import read_frame
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import Kind
from noisesweep.registry.registry import get_current_registry


@dataclass(frozen=True)
class NoisyData:
    """A corrupted copy. `changed` and `chosen` are masks (rows,); a chosen row may be unchanged."""

    X: Any
    y: Any
    changed: BoolArray
    chosen: BoolArray


def make_learner(name: str, /, **parameters: Any) -> Any:
    """Build the learner `name`, an unfitted scikit-learn classifier."""
    return get_current_registry().get(Kind.LEARNER, name).build(parameters)


def make_ensemble(name: str, learner: Any, /, **parameters: Any) -> Any:
    """Build the ensemble `name` of `learner`, which is a classifier or a learner's name."""
    estimator = make_learner(learner) if isinstance(learner, str) else learner
    return get_current_registry().get(Kind.ENSEMBLE, name).build({"estimator": estimator, **parameters})


def make_noise(name: str, /, **parameters: Any) -> NoiseModel:
    """Build the noise model `name`."""
    return get_current_registry().get(Kind.NOISE, name).build(parameters)


def make_filter(name: str, /, **parameters: Any) -> NoiseFilter:
    """Build the noise filter `name`."""
    return get_current_registry().get(Kind.FILTER, name).build(parameters)


def make_metric(name: str, /, **parameters: Any) -> Any:
    """Build the metric `name`."""
    return get_current_registry().get(Kind.METRIC, name).build(parameters)


def corrupt(
    X: Any, y: Any, noise: str | NoiseModel = "uniform", *, level: float, seed: int = 0, **parameters: Any
) -> NoisyData:
    """Return a noisy copy of X (rows, attributes) and y (rows,). Pandas objects keep their index and order.

    A DataFrame's id and text columns are copied unchanged. Text affects the noise models that use distances.
    """
    if not 0 <= level <= 1:
        raise NoisesweepError(f"level={level} is not valid: expected a fraction from 0 to 1.")
    model = make_noise(noise, **parameters) if isinstance(noise, str) else noise
    dataset = read_frame(X, y)
    table = _build_supported_table(model, noise, dataset)
    result = apply_noise(model, table, level, _create_generator("noise", seed))
    labels = pd.Index(table.classes).to_numpy()[result.table.y]
    if isinstance(y, pd.Series | pd.DataFrame):
        labels = pd.Series(labels, index=y.index, name=dataset.y.name, dtype=dataset.y.dtype)
    values = _copy_with_changes(to_pandas_or_numpy(X), table, result.table)
    if hasattr(X, "to_pandas") or hasattr(X, "toarray"):
        values = type(X)(values)
    return NoisyData(values, labels, result.changed, result.chosen)


def find_suspects(
    X: Any, y: Any, filter: str | NoiseFilter = "ensemble_filter", *, seed: int = 0, **parameters: Any
) -> BoolArray:
    """Return a mask (rows,) of the labels that `filter` flags as wrong.

    A DataFrame's ids are not attributes.
    """
    noise_filter = make_filter(filter, **parameters) if isinstance(filter, str) else filter
    table = _build_supported_table(noise_filter, filter, read_frame(X, y))
    if set(noise_filter.needs) - {"trusted"}:
        raise NoisesweepError("This filter needs the true labels, so it works only in a sweep.")
    is_suspect = apply_filter(noise_filter, table, _create_generator("filter", seed)).suspects
    for label in np.setdiff1d(table.y, table.y[~is_suspect]):
        warnings.warn(f"The filter flagged every row of the class {table.classes[label]!r}.", stacklevel=2)
    return is_suspect


def _create_generator(purpose: str, seed: int) -> np.random.Generator:
    # The draws of default_rng(seed) would repeat a shuffle that the user made with the same seed.
    return np.random.default_rng(derive_seed(purpose, seed=int(seed)))


def _build_supported_table(component: object, argument: object, dataset: Dataset) -> Table:
    """Return the table of `dataset`, or raise if `component`, passed as `argument`, declines it."""
    table = dataset.table()
    if reason := get_decline_reason(component, table):
        raise NoisesweepError(
            f"{argument if isinstance(argument, str) else type(argument).__name__} {reason}."
        )
    return table


def _copy_with_changes(X: Any, clean_table: Table, noisy_table: Table) -> Any:
    """Return a copy of `X` in which only the cells that differ between the two tables are replaced."""
    is_changed = (clean_table.X != noisy_table.X) & ~(np.isnan(clean_table.X) & np.isnan(noisy_table.X))
    frame = pd.DataFrame(X if isinstance(X, pd.DataFrame) else np.asarray(X), copy=True)
    # The attributes are a subsequence of the columns, whose names may repeat.
    columns = enumerate(map(str, (frame if isinstance(X, pd.DataFrame) else frame.add_prefix("x")).columns))
    for attribute_index, attribute in enumerate(clean_table.attributes):
        column_index = next(index for index, name in columns if name == attribute.name)
        if not len(rows := np.flatnonzero(is_changed[:, attribute_index])):
            continue
        column, new_values = frame.iloc[:, column_index], noisy_table.X[rows, attribute_index]
        if attribute.levels is None:
            column = find_column_parser(column).replace_numbers(column, rows, new_values)
        else:  # Copy each new level from a row that has it.
            levels, first_rows = np.unique(clean_table.X[:, attribute_index], return_index=True)
            source_rows = np.arange(len(column))
            level_rows = first_rows[np.searchsorted(levels, np.nan_to_num(new_values))]
            source_rows[rows] = np.where(np.isnan(new_values), -1, level_rows)
            dtype = object if column.dtype == object else None
            column = pd.Series(column.array.take(source_rows, allow_fill=True), dtype=dtype)
        frame.isetitem(column_index, column.set_axis(frame.index))
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy(copy=True)
