"""The formats of objects in memory. Their readers are imported on first use."""

from dataclasses import replace
from typing import Any

import pandas as pd

from noisesweep import Dataset, Format
from noisesweep.components.decisions import ColumnDecision
from noisesweep.components.values import ColumnParser, to_frame
from noisesweep.data.options import ReadOptions
lazy from noisesweep.plugins.formats.inference.interpret import interpret_table, to_text_dataset
lazy from noisesweep.plugins.formats.inference.raw import RawTable
lazy from noisesweep.plugins.formats.series import parse_series, replace_numbers
lazy from noisesweep.plugins.formats.sources.frames import from_dataset, from_frame, from_pair


class Frame(Format):
    """A pandas or polars DataFrame, a pair (X, y) or a Dataset, from Python or from another format."""

    def accepts(self, source: Any) -> bool:
        is_frame = hasattr(source, "columns") and hasattr(source, "to_pandas")
        is_pair = type(source) is tuple and len(source) == 2
        return is_frame or is_pair or isinstance(source, pd.DataFrame | Dataset)

    def read(self, source: Any, options: ReadOptions) -> RawTable:
        if isinstance(source, tuple):
            raw = from_pair(*source)
        else:
            raw = from_dataset(source) if isinstance(source, Dataset) else from_frame(to_frame(source))
        if options.file is None:
            return raw
        path, stem = options.file
        return replace(raw, origin=str(path), name=stem, path=path)


class Cells(Format):
    """The inference of types and roles, which the tables of every format pass through."""

    def accepts(self, source: Any) -> bool:
        return isinstance(source, RawTable)

    def read(self, source: RawTable, options: ReadOptions) -> Dataset:
        return to_text_dataset(source) if options.as_text else interpret_table(source, options)


class Values(Format, ColumnParser):
    """The parser of a DataFrame's strings and dates in `fit` and `predict`, by the rules of `cells`."""

    def read(self, source: Any, options: ReadOptions) -> Any:
        return parse_series(source).values

    def parse_column(self, column: pd.Series, decision: ColumnDecision | None) -> tuple[Any, ColumnDecision]:
        parsed_column = parse_series(column, decision)
        return parsed_column.values, parsed_column.decision

    def replace_numbers(self, column: pd.Series, rows: Any, numbers: Any) -> pd.Series:
        return replace_numbers(column, rows, numbers)
