"""Replacement of cells in the typed columns of DataFrames, Parquet files and workbooks."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import quote_text
from noisesweep.components.values import format_cell
from noisesweep.plugins.formats.inference.raw import format_edit


def replace_cells(cells: pd.Series, changes: Mapping[int, Any], decimal: str) -> pd.Series:
    """Return `cells` with `changes` by row. The other rows keep their values and, if possible, the dtype."""
    example = next(iter(cells.dropna()[:1].tolist()), None)
    values = [cast_like(example, cell, decimal) for cell in changes.values()]
    return assign_rows(cells, list(changes), values)


def assign_rows(cells: pd.Series, rows: Any, values: list[Any]) -> pd.Series:
    """Return a copy of `cells` with `values` at `rows`, in a wider dtype or with new levels if needed."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories(list(set(values) - {None, *cells.cat.categories}))
    try:
        if cells.dtype.kind in "iu":
            cells, values = _widen_integers(cells, values)
        result = cells.copy()
        result.iloc[rows] = pd.Series(values, dtype=cells.dtype).array
    except (TypeError, ValueError, OverflowError) as error:
        problem = f"The new values of {quote_text(cells.name)} do not fit dtype={cells.dtype}"
        raise NoisesweepError(f"{problem}: {error}. Convert the column, or write CSV.") from None
    return result


def cast_like(example: Any, cell: str | float | None, decimal: str) -> Any:
    """Return `cell` in the type of `example`, or unchanged if that type cannot represent it."""
    with suppress(ValueError, ArithmeticError):
        match example, cell:
            case str() | bytes(), str() | float():
                text = format_edit(cell, decimal)
                return text.encode() if isinstance(example, bytes) else text
            case bool(), "True" | "False":
                return cell == "True"
            case int(), str() if str(int(cell)) == cell:
                return int(cell)
            case float(), str() if format_cell(float(cell)) == cell and np.isfinite(float(cell)):
                return float(cell)
            case Decimal(), str() | float():
                return Decimal(str(cell))
            case time(), str():
                return time.fromisoformat(cell.zfill(8))
            case date(), str():
                timestamp = pd.Timestamp(cell, tz="UTC").tz_convert(getattr(example, "tzinfo", None))
                return timestamp.date() if type(example) is date else timestamp
            case _, float() if hasattr(example, "total_seconds"):
                return pd.Timedelta(seconds=cell).round("us")
    return cell


def _widen_integers(cells: pd.Series, numbers: list[Any]) -> tuple[pd.Series, list[Any]]:
    """Return `cells` in a dtype that holds `numbers` too. Beyond 2**53, `numbers` are rounded instead."""
    is_numpy = isinstance(cells.dtype, np.dtype)
    has_long_integers = (cells.astype("Float64").abs() > 2**53).any()
    has_floats = any(number % 1 or abs(number) >= 2**63 for number in numbers if number is not None)
    if (has_floats or (is_numpy and None in numbers)) and not has_long_integers:
        return cells.astype("float64" if is_numpy else "Float64"), numbers
    integers = [None if number is None else round(number) for number in numbers]
    dtype: Any
    for dtype in (cells.dtype, "int64" if is_numpy else "Int64", "Int64"):
        with suppress(TypeError, ValueError, OverflowError):
            pd.Series([*integers, int(cells.max())], dtype=dtype)
            return cells.astype(dtype), integers
    raise OverflowError(f"the largest, {max(filter(None, integers), key=abs)}, exceeds 64 bits")
