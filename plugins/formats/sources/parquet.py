"""Reading and editing of Parquet files."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.plugins.formats.inference.limits import check_limit, check_shape
from noisesweep.plugins.formats.inference.raw import Edits, RawTable
from noisesweep.plugins.formats.sources.frames import from_frame
from noisesweep.plugins.formats.sources.typed_cells import replace_cells

# By default pandas converts integers with nulls to floats, which would round the long ones.
_NULLABLE_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_table(path: Path, parts: Sequence[Path]) -> RawTable:
    tables, row_count, byte_count = [], 0, 0
    try:
        for part in parts:
            tables.append(table := _read_part(part, part.relative_to(path).parts[:-1]))
            check_shape(path, row_count := row_count + table.num_rows, table.num_columns)
            check_limit(f"{path}, unpacked,", byte_count := byte_count + table.nbytes, "bytes")
            if names := format_list(
                map(quote_text, sorted({*table.column_names} ^ {*tables[0].column_names}))
            ):
                raise NoisesweepError(f"{parts[0]} and {part} form one table, but only one has {names}.")
        table = pa.concat_tables(tables, promote_options="permissive") if len(parts) > 1 else table
        metadata = table.schema.pandas_metadata or {}
        frame = table.to_pandas(ignore_metadata=True, use_threads=False, types_mapper=_NULLABLE_DTYPES.get)
    except (pa.ArrowException, json.JSONDecodeError, UnicodeError) as error:
        raise NoisesweepError(f"{path} is not a readable Parquet file: {error}") from None
    for column in metadata.get("columns", ()):  # Parquet itself keeps only the categories that are text.
        if column.get("pandas_type") == "categorical" and column.get("field_name") in frame:
            frame[column["field_name"]] = frame[column["field_name"]].astype("category")
    index_names = frozenset(name for name in metadata.get("index_columns", ()) if isinstance(name, str))
    raw = from_frame(frame, str(path))
    return replace(raw, ignored_names=index_names, rewrite=partial(_apply_edits, table, frame))


def _read_part(path: Path, directories: Sequence[str]) -> Any:
    """Read the file `path`, and prepend a column for each of `directories` that is named key=value."""
    with pa.OSFile(os.fsencode(path)) as stream:
        _check_size(path, stream)
        table = pq.ParquetFile(stream).read(use_threads=False)
    for directory in reversed(directories):
        key, equals_sign, value = unquote(directory).partition("=")
        if equals_sign and key not in table.column_names:
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
            table = table.add_column(0, key, pa.repeat(cell, table.num_rows))
    return table


def _check_size(path: Path, stream: Any) -> None:
    file, origin = pq.ParquetFile(stream), f"{path}, unpacked,"
    check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_limit(origin, sum(group.total_byte_size for group in groups), "bytes")
    if names := [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]:
        raise NoisesweepError(f"{path}, column {names[0]!r} holds lists or records. Save one value per cell.")
    # A text that many rows share is stored once, so measure it before it is repeated.
    names = [column.name for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    columns = pq.ParquetFile(stream, read_dictionary=names).read(names, use_threads=False).columns
    chunks = [chunk for column in columns for chunk in column.chunks if pa.types.is_dictionary(chunk.type)]
    sizes = (pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in chunks)
    check_limit(origin, sum(sizes), "bytes")


def _apply_edits(table: Any, frame: pd.DataFrame, edits: Edits, decimal: str) -> bytes:
    """Return the file of `table`, edited. A column keeps its type unless its new values need a wider one."""
    for index, changes in edits.items():
        field = table.field(index)
        cells = pa.array(replace_cells(frame.iloc[:, index], changes, decimal), from_pandas=True)
        with suppress(pa.ArrowException):
            cells = pc.round(cells, field.type.scale) if pa.types.is_decimal(field.type) else cells
            cells = cells.cast(field.type, safe=not pa.types.is_temporal(field.type))
        if cells.type != field.type and (metadata := table.schema.pandas_metadata):  # It names the old type.
            metadata["columns"] = [item for item in metadata["columns"] if item["field_name"] != field.name]
            table = table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(metadata)})
        table = table.set_column(index, field.with_type(cells.type).with_nullable(True), cells)
    pq.write_table(table, output := pa.BufferOutputStream())
    return output.getvalue().to_pybytes()
