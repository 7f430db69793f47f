"""Parsing of a column as numbers: plain numbers, amounts, dates or durations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from noisesweep import FloatArray
from noisesweep.components.decisions import ColumnDecision
from noisesweep.data.options import ReadOptions
from noisesweep.plugins._shared import numerals
from noisesweep.plugins._shared.numerals import StringArray, match_cells, parse_numbers
from noisesweep.plugins.formats.inference import dates
from noisesweep.plugins.formats.inference.amounts import Amounts, parse_amounts
from noisesweep.plugins.formats.inference.levels import nullify_missing
from noisesweep.plugins.formats.inference.raw import Column, ColumnError, RawTable

_DECIMAL_POINT_CURRENCIES = ("$", "£", "US$", "USD", "GBP")


@dataclass(frozen=True)
class ParsedColumn:
    """A column with its `values`: a float array, a Categorical or a str array.

    format_number: converts a new number to the column's notation.
    unparsed_rows: the rows whose cell is neither missing nor a quantity. Their value is NaN.
    """

    column: Column
    values: Any
    decision: ColumnDecision
    notes: Sequence[str] = ()
    format_number: Callable[[float], Any] = float
    unparsed_rows: Any = ()

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values, np.ndarray)

    def with_reason(self, reason: str) -> ParsedColumn:
        return replace(self, decision=self.decision._replace(reason=reason))

    def to_cell(self, value: Any) -> Any:
        """Convert a new level or number to a cell of this column, which is None if it is missing."""
        return None if pd.isna(value) else value if isinstance(value, str) else self.format_number(value)


@dataclass
class QuantityParser:
    """A parser for the columns of one table. `columns` are those that determine its one decimal mark."""

    raw: RawTable
    columns: Sequence[Column]
    options: ReadOptions

    @cached_property
    def decimal(self) -> str | None:
        """The table's decimal mark, or None if no cell determines it."""
        texts = [column.text for column in self.columns if column.text is not None and column.levels is None]
        return self.options.decimal or numerals.infer_decimal_mark(texts)

    def parse_quantities(self, column: Column, decision: ColumnDecision | None = None) -> ParsedColumn:
        """Parse `column`. The `decision` from training resolves what its cells leave ambiguous."""
        plain_decision = ColumnDecision(column.name)
        decision = decision or plain_decision
        decimal = self.decimal or decision.decimal
        has_point = decimal == "point" or (decimal is None and not self.raw.has_semicolons)
        if column.text is None and not np.isinf(column.numbers).any():
            return ParsedColumn(column, column.numbers.astype(float, copy=False), plain_decision)
        is_plain = has_point and column.numbers is None
        if is_plain and (numbers := numerals.parse_plain_numbers(column.text, finite=True)) is not None:
            return ParsedColumn(column, numbers, plain_decision)
        cells = nullify_missing(column.as_text() if column.text is None else column.text)
        result = self._parse_text(column, cells, decision._replace(decimal=decimal))
        numbers, is_present = result.values, cells.is_valid().to_numpy(zero_copy_only=False)
        if column.numbers is not None:
            is_present |= ~np.isnan(column.numbers)
            if result.decision.type != "date":  # A bare number among dates has no known epoch.
                numbers = np.where(np.isfinite(column.numbers), column.numbers, numbers)
        return replace(result, values=numbers, unparsed_rows=np.flatnonzero(is_present & np.isnan(numbers)))

    def _parse_text(self, column: Column, cells: StringArray, decision: ColumnDecision) -> ParsedColumn:
        def build_result(numbers: FloatArray, format_number: Callable = float, **style: Any) -> ParsedColumn:
            return ParsedColumn(column, numbers, ColumnDecision(column.name, **style), (), format_number)

        format_date, decimal = partial(dates.format_date, column.date_format), decision.decimal
        if column.date_format:
            times = pd.to_datetime(cells.to_pandas(), format=column.date_format, errors="coerce", utc=True)
            seconds = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
            return build_result(seconds, format_date, type="date")
        numbers = parse_numbers(cells, decimal or "point")
        if np.isnan(numbers).sum() > cells.null_count:
            if amounts := parse_amounts(cells):
                format_amount = partial(amounts.format_amount, decimal=decimal or "point")
                numbers, unit = _convert_amounts(column, amounts, decimal), amounts.unit or None
                return build_result(numbers, format_amount, type="amount", unit=unit, decimal=decimal)
            if parsed_dates := dates.parse_dates(cells, self.options.dates or decision.date_order):
                return build_result(parsed_dates[0], format_date, type="date", date_order=parsed_dates[1])
            if durations := dates.parse_durations(cells, decision.unit):
                seconds, unit = durations
                return build_result(seconds, partial(dates.format_duration, unit), type="duration", unit=unit)
            # Booleans are numbers where a model was fitted on 0 and 1.
            if column.is_numeric and match_cells(cells.drop_null(), "(?i)true|false").all():
                return build_result(cells.cast("bool").cast("float64").to_numpy(zero_copy_only=False))
        if np.isnan(numbers).all():
            return build_result(numbers)
        if decimal is None:  # Spreadsheets write semicolons where the point is the thousands separator.
            _check_decimal_mark(column, cells, ".," if self.raw.has_semicolons else ",")
        return build_result(numbers, decimal=decimal if pc.match_substring(cells, ",").true_count else None)


def _convert_amounts(column: Column, amounts: Amounts, decimal: str | None) -> FloatArray:
    is_percentage = amounts.unit == "%"
    if decimal is None and amounts.unit not in _DECIMAL_POINT_CURRENCIES:
        _check_decimal_mark(column, amounts.digits, "," if is_percentage else ".,")
    elif decimal is None and match_cells(amounts.digits, r"-?\d{2,3}").any():  # $3.182 beside $950.
        _check_decimal_mark(column, amounts.digits, ".")
    has_unit = pc.equal(amounts.units, amounts.unit).fill_null(False).to_numpy(zero_copy_only=False)
    is_bare = match_cells(amounts.units, "")
    # Beside 13%, a bare 5 could be 5% or 500%, so the less frequent notation is not parsed.
    is_mostly_bare = is_percentage and is_bare.sum() > has_unit.sum()
    is_valid = is_bare if is_mostly_bare else has_unit if is_percentage else has_unit | is_bare
    is_scaled = is_percentage and not is_mostly_bare
    numbers = parse_numbers(amounts.digits, decimal or "point", hundredths=is_scaled)
    return np.where(is_valid | (numbers == 0), numbers, np.nan)


def _check_decimal_mark(column: Column, cells: StringArray, marks: str) -> None:
    if (is_ambiguous := numerals.find_ambiguous_numbers(cells, marks)).any():
        row = int(is_ambiguous.argmax())
        problem = f"the mark in {column.quote_cell(row)} could separate decimals or thousands."
        raise ColumnError(problem, "Use decimal=point or decimal=comma.", row)
