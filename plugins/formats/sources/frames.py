"""Conversion of DataFrames, `(X, y)` pairs and Datasets to raw tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisesweep import Dataset, NoisesweepError
from noisesweep.components.decisions import get_decisions
from noisesweep.components.values import format_cell, to_float64, to_frame, to_label_series
from noisesweep.plugins.formats.inference.levels import sort_levels
from noisesweep.plugins.formats.inference.limits import check_shape
from noisesweep.plugins.formats.inference.raw import Column, RawTable, build_object_column
from noisesweep.plugins.formats.sources.layout import deduplicate_names


def from_frame(frame: pd.DataFrame, origin: str = "The DataFrame", name: str = "data") -> RawTable:
    check_shape(origin, *frame.shape)
    names, notes = deduplicate_names(list(map(format_cell, frame.columns)))
    columns = [_convert_series(names[index], index, cells) for index, (_, cells) in enumerate(frame.items())]
    return RawTable(origin, columns, np.arange(1, len(frame) + 1), "row", name, notes=notes, frame=frame)


def from_pair(X: Any, y: Any, origin: str = "(X, y)") -> RawTable:
    """Convert `X` and `y`. The columns that a reader has already made features keep their types and roles."""
    decisions = get_decisions(frame := to_frame(X))
    raw = from_frame(_append_labels(frame, y, origin), origin)
    names = {name for name, decision in decisions.items() if decision.is_feature}
    columns = [_settle_column(item, was_read=True) if item.name in names else item for item in raw.columns]
    return replace(raw, columns=columns, target=columns[-1].name, decisions=decisions)


def from_dataset(dataset: Dataset) -> RawTable:
    """Convert `dataset`. Its columns keep their types, so reading it again changes only what keys name."""
    X, origin = to_frame(dataset.X), f"Data set {dataset.source or dataset.name!r}"
    frame = _append_labels(X, dataset.y, origin)
    for field in ("ids", "groups", "time", "observed"):
        for name, cells in pd.DataFrame(getattr(dataset, field)).items():
            if len(cells) != len(X):
                raise NoisesweepError(f"{origin} has {len(X):,} rows in X but {len(cells):,} in {field}.")
            if name not in frame:  # A key may name it.
                frame[name] = cells.array
    raw = from_frame(frame, origin, dataset.name)
    columns, target = list(raw.columns), raw.columns[X.shape[1]]
    if target.levels is None:
        classes = sort_levels(target.as_text().drop_null().unique().to_pylist())
        columns[target.index] = replace(target, levels=tuple(classes))
    return replace(
        raw,
        columns=[_settle_column(column, was_read=dataset.lines is not None) for column in columns],
        target=target.name,
        ignored_names=frozenset(column.name for column in columns[target.index + 1 :]),
        notes=dataset.notes,
        parent=dataset,
        decisions=get_decisions(X),
    )


def _append_labels(X: pd.DataFrame, y: Any, origin: str) -> pd.DataFrame:
    if len(labels := to_label_series(y)) != len(X):
        raise NoisesweepError(f"{origin} has {len(X):,} rows in X but {len(labels):,} in y.")
    name = "class" if labels.name is None else labels.name
    return pd.concat([X, pd.Series(labels.array, X.index, name=name)], axis=1)


def _settle_column(column: Column, *, was_read: bool) -> Column:
    is_typed = column.levels is not None or column.text is None
    return replace(
        column, has_question_mark_level=was_read and "?" in (column.levels or ()), is_settled=is_typed
    )


def _convert_series(name: str, index: int, cells: pd.Series) -> Column:
    dtype: Any = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(format_cell(level) for level in dtype.categories)
        codes = cells.array.codes
        text = pa.array(levels, pa.string()).take(pa.array(codes, mask=codes < 0))
        return Column(name, index, text, levels=levels, ordered=bool(dtype.ordered))
    if dtype.kind in "iu" and not cells.hasnans:
        return Column(name, index, numbers=cells.to_numpy(getattr(dtype, "numpy_dtype", None)))
    if dtype.kind == "f" or (dtype.kind in "iu" and not (cells.astype("Float64").abs() > 2**53).any()):
        return Column(name, index, numbers=to_float64(cells))
    if dtype.kind == "m":
        return Column(name, index, numbers=to_float64(cells.dt.total_seconds()))
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        timestamps = cells if dtype.kind == "M" else cells.dt.start_time
        text = pa.array(timestamps, from_pandas=True).cast(pa.string())
        return Column(name, index, pc.replace_substring_regex(text, r"\.0+(\D|$)| 00:00:00(\.0+)?$", r"\1"))
    if isinstance(dtype, pd.StringDtype) or pd.api.types.infer_dtype(cells) == "string":
        text = pa.array(cells, from_pandas=True).cast(pa.string())
        return Column(name, index, text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text)
    return build_object_column(name, index, cells.astype(object).where(cells.notna(), None).tolist())
