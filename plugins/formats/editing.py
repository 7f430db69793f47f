"""Writing of a data set's source with the cells that have changed since it was read."""

import gzip
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from noisesweep import Dataset, NoisesweepError
from noisesweep._utils.formatting import quote_text
from noisesweep.components.values import format_cell
from noisesweep.plugins.formats.inference.dates import format_date
from noisesweep.plugins.formats.inference.interpret import Provenance
from noisesweep.plugins.formats.inference.levels import nullify_missing, recode_levels
from noisesweep.plugins.formats.inference.raw import Column, format_edit
from noisesweep.plugins.formats.sources import arff, workbook
from noisesweep.plugins.formats.sources.typed_cells import replace_cells


def serialize_dataset(dataset: Dataset, format_name: str, *, compress: bool) -> bytes:
    """Return the source of `dataset` with its current X and y. In the same format, nothing else changes."""
    provenance: Provenance = dataset.original
    raw, reader = provenance.raw, provenance.reader
    changes = {column.index: _find_changes(provenance, dataset, column.name) for column in raw.columns}
    if raw.rewrite and format_name == raw.format:
        for feature in reader.features.values():
            index = feature.column.index
            changes[index] = {row: feature.to_cell(value) for row, value in changes[index].items()}
        edits = {index: cells for index, cells in changes.items() if cells}
        content = raw.rewrite(edits, reader.parser.decimal or "point")
    else:
        columns = {
            column.name: _convert_column(provenance, column, changes[column.index], format_name)
            for column in raw.columns
        }
        content = _write_frame(pd.DataFrame(columns)[~provenance.is_total], provenance, format_name)
    return gzip.compress(content, compresslevel=6, mtime=0) if compress else content


def _get_values(dataset: Dataset, name: str) -> pd.Series | None:
    return dataset.y if name == dataset.y.name else dataset.X.get(name)


def _find_changes(provenance: Provenance, dataset: Dataset, name: str) -> dict[int, Any]:
    """Return the values of the column `name` that differ in `dataset`, by row of the raw table."""
    old_values, new_values = _get_values(provenance.dataset, name), _get_values(dataset, name)
    if old_values is None or new_values is None or old_values.equals(new_values):
        return {}
    old_cells, new_cells = (values.to_numpy(object, na_value=None) for values in (old_values, new_values))
    rows = np.flatnonzero(old_cells != new_cells)
    return dict(zip(provenance.rows[rows].tolist(), new_cells[rows].tolist(), strict=True))


def _write_frame(frame: pd.DataFrame, provenance: Provenance, format_name: str) -> bytes:
    dataset, is_keel = provenance.dataset, format_name == "keel"
    if format_name in ("arff", "keel"):
        return arff.write_table(frame, dataset.name, dataset.X.columns, str(dataset.y.name), keel=is_keel)
    for name, cells in frame.select_dtypes("category").items():
        if "?" in cells.cat.categories:
            raise NoisesweepError(f"{quote_text(name)} has the level '?', which only .arff files can hold.")
    if format_name == "parquet":
        return frame.to_parquet(index=False)
    header = [column.name if column.is_named else "" for column in provenance.raw.columns]
    if format_name == "xlsx":
        return workbook.write_table(frame, header)
    options: Any = {"sep": "\t" if format_name == "tsv" else ",", "lineterminator": "\r\n"}
    return frame.to_csv(header=header, index=False, float_format=format_cell, **options).encode()


def _convert_column(provenance: Provenance, column: Column, changes: Mapping, format_name: str) -> pd.Series:
    """Return every row of `column`, with `changes`, in the dtype that `format_name` is written from."""
    values, cells = _get_values(provenance.dataset, column.name), column.as_text()
    if values is None or isinstance(values.dtype, pd.StringDtype):
        # In ARFF, a numeric declaration would make an id an attribute.
        has_numbers = column.text is None and format_name != "arff"
        return pd.Series(column.numbers) if has_numbers else cells.to_pandas().astype("str")
    if isinstance(values.dtype, pd.CategoricalDtype):
        # The rows with no label have not been parsed, and may add levels.
        levels = nullify_missing(cells).to_pandas().mask(provenance.is_total)
        levels.iloc[provenance.rows] = values.to_numpy()
        categorical = recode_levels(pd.Categorical(levels), values.cat.categories, values.cat.ordered)
        return replace_cells(pd.Series(categorical), changes, "point")
    parser = provenance.reader.parser
    parsed_column = parser.parse_quantities(column)
    numbers, decision = pd.Series(parsed_column.values), parsed_column.decision
    if (
        decision.type in ("amount", "duration")
        and format_name in ("csv", "tsv")
        and parser.decimal != "comma"
    ):
        edits = {row: format_edit(parsed_column.to_cell(changes[row]), "point") for row in changes}
        return replace_cells(cells.to_pandas(), edits, "point")
    if (numbers.abs() > 2**53).any():  # A float would round these integers.
        with suppress(pa.ArrowInvalid):
            numbers = (
                nullify_missing(cells).cast(pa.int64()).to_pandas(types_mapper=pd.ArrowDtype).astype("Int64")
            )
    numbers = replace_cells(numbers, changes, "point")
    if decision.type == "date" and format_name != "keel":
        return numbers.map(lambda time: format_date(None, time).removesuffix("T00:00:00"), na_action="ignore")
    return numbers
