"""Conversions of single values and columns, shared by the readers, `fit` and `predict`."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from noisesweep.components.decisions import ColumnDecision
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import Kind
from noisesweep.registry.registry import get_current_registry

MISSING_LABEL_MARKERS = frozenset({"", "?", "<null>"})
MISSING_VALUE_MARKERS = MISSING_LABEL_MARKERS | {
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NULL",
    "null",
}
_MAX_DENSE_CELL_COUNT = 500_000_000


class ColumnParser(ABC):
    """A format that parses DataFrame columns of strings, dates or other objects."""

    @abstractmethod
    def parse_column(self, column: pd.Series, decision: ColumnDecision | None) -> tuple[Any, ColumnDecision]:
        """Return a float, categorical or str array, and the decision.

        With a `decision`, return floats in its unit.
        """

    @abstractmethod
    def replace_numbers(self, column: pd.Series, rows: Any, numbers: Any) -> pd.Series:
        """Return a copy of `column` with `numbers`, in the column's own notation, at the indices `rows`."""


def find_column_parser(column: pd.Series) -> ColumnParser:
    """Return the registered format that parses `column`."""
    for component in get_current_registry().get_components(Kind.FORMAT).values():
        if isinstance(parser := component.build(), ColumnParser):
            return parser
    raise NoisesweepError(
        f"Expected column {column.name!r} to be numeric or categorical, because no registered format parses "
        f"values; got dtype={column.dtype}."
    )


def to_pandas_or_numpy(X: Any) -> Any:
    """Convert a polars or Arrow object to pandas, and a sparse matrix to an array."""
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray):
        return X
    if hasattr(X, "toarray") and np.prod(X.shape, dtype=float) > _MAX_DENSE_CELL_COUNT:
        raise NoisesweepError(
            f"Expected a sparse X of at most {_MAX_DENSE_CELL_COUNT:,} cells, because it is converted to a "
            f"dense array; got shape={X.shape}."
        )
    return X.toarray() if hasattr(X, "toarray") else X.to_pandas() if hasattr(X, "to_pandas") else X


def to_frame(X: Any) -> pd.DataFrame:
    """Convert `X` to a DataFrame. The columns of an array are named x0, x1 and so on."""
    if isinstance(X := to_pandas_or_numpy(X), pd.DataFrame):
        return X
    if (array := np.asarray(X)).ndim != 2:
        raise NoisesweepError(f"Expected X of shape (rows, attributes); got shape={array.shape}.")
    values = to_float64(array) if array.dtype.kind == "f" else array
    return pd.DataFrame(values, columns=[f"x{index}" for index in range(array.shape[1])], copy=False)


def to_label_series(y: Any) -> pd.Series:
    """Convert labels of shape (rows,) or (rows, 1) to a Series."""
    if np.shape(y := to_pandas_or_numpy(y))[1:] == (1,):
        return y.iloc[:, 0] if isinstance(y, pd.DataFrame) else pd.Series(np.asarray(y)[:, 0])
    if np.ndim(y) != 1:
        advice = " Convert one-hot labels with y.argmax(axis=1)." if np.ndim(y) == 2 else ""
        raise NoisesweepError(f"Expected y of shape (rows,) or (rows, 1); got shape={np.shape(y)}.{advice}")
    return pd.Series(y)


def to_float64(values: Any) -> Any:
    """Convert `values` to float64. A float32 becomes its shortest decimal: 5.1, and not 5.0999999."""
    is_float32 = getattr(values.dtype, "numpy_dtype", values.dtype) == np.float32
    if isinstance(values, pd.Series):
        values = values.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan)
    if not is_float32:
        return np.asarray(values, np.float64)
    result = np.array(values, np.float64, order="C")
    for block in np.array_split(result.reshape(-1), result.size // 20_000 + 1):
        _round_to_shortest_decimal(block)
    return result


@np.errstate(all="ignore")
def _round_to_shortest_decimal(block: Any) -> None:
    exact_values = block.copy()
    scale = 10 ** (9 - np.floor(np.log10(np.abs(exact_values))))
    for _ in range(4):  # Nine digits always suffice, and rounding to six also finds the shorter decimals.
        scale /= 10
        mantissas = np.rint(exact_values * scale)
        candidates = np.where(scale < 1, mantissas * np.rint(1 / scale), mantissas / scale)
        np.copyto(block, candidates, where=candidates.astype(np.float32) == exact_values)


def format_cell(cell: Any) -> str:
    """Format `cell` as in a text file: an integer without a decimal point, a float with all its digits."""
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() and abs(float(cell)) < 1e16 else str(cell)
    if isinstance(cell, datetime) and cell.time() == time() and cell.tzinfo is None:
        return str(cell.date())
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def normalize_text(cell: Any) -> str:
    """Format `cell`, strip whitespace and NUL padding, and normalize it to NFC."""
    return unicodedata.normalize("NFC", format_cell(cell).strip().strip("\0"))


def casefold_text(cell: Any) -> str:
    """Apply `normalize_text`, fold the case and collapse each run of whitespace to one space."""
    return " ".join(normalize_text(cell).casefold().split())


def match_levels(levels: Sequence[Hashable], values: Iterable[Hashable]) -> list[int]:
    """Return the index in `levels` of each of `values`, or -1.

    An inexact match counts only if it is unique.
    """
    values = list(values)
    indices = [-1] * len(values)
    key_functions: list[Callable[[Any], Hashable]] = [
        lambda value: value,
        normalize_text,
        casefold_text,
        _to_loose_key,
    ]
    for get_key in key_functions:
        index_by_key: dict[Hashable, int] = {}
        for index, key in enumerate(map(get_key, levels)):
            index_by_key[key] = -1 if key in index_by_key else index
        if get_key is casefold_text and len(index_by_key) < len(levels):
            break  # The levels are case-sensitive.
        indices = [
            index_by_key.get(get_key(value), -1) if index < 0 else index
            for value, index in zip(values, indices, strict=True)
        ]
        if -1 not in indices:
            break
    return indices


def _to_loose_key(cell: Any) -> Hashable:
    """Equate 02134 with 2134 and TRUE with 1, as other readers do, and ignore C4.5's trailing period."""
    text = casefold_text(cell).removesuffix(".")
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return text
    return number if number.is_finite() else text
