"""Inference of a column's type and unit, and the application of a decision to new rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from noisesweep._utils.formatting import format_count, quote_text
from noisesweep.components.decisions import ColumnDecision, Role
from noisesweep.components.values import MISSING_LABEL_MARKERS, MISSING_VALUE_MARKERS
from noisesweep.plugins._shared.numerals import match_cells, may_contain
from noisesweep.plugins.formats.inference.amounts import UNSUPPORTED_AMOUNT, is_same_currency
from noisesweep.plugins.formats.inference.free_text import is_free_text
from noisesweep.plugins.formats.inference.levels import get_missing_markers, nullify_missing, to_categorical
from noisesweep.plugins.formats.inference.quantities import ParsedColumn, QuantityParser
from noisesweep.plugins.formats.inference.raw import Column, ColumnError, format_override

MAX_FEW_LEVELS = 12
_MIN_DATE_SERIAL, _MAX_DATE_SERIAL = 32_874, 51_136  # The years 1990 to 2039.
_WORD = re.compile(r"\D*|[A-Za-z]\d{1,3}")
_ALPHANUMERIC_CODE = r"\p{Lu}[\p{Lu}./-]*[\p{Lu}\d./ -]*\d.*|\d{4,}\p{Lu}{1,2}"  # V57, PC 17599 and 85123A.
_MISMATCH_BY_TYPE = {
    "number": "is not a plain finite number, but the column looks numeric",
    "amount": "is not an amount in the unit of the rest of the column",
    "date": "is not a date like the rest of the column",
    "duration": "is not a time like the rest of the column",
}
_REMEDY_BY_KEY = {
    "numeric": "{} to count such values as missing",
    "nominal": "{} to read the values as levels",
    "drop": "{}",
}


@dataclass
class TypeParser(QuantityParser):
    """A parser that also chooses each column's type. `remedy_keys` are the keys that an error may suggest."""

    remedy_keys: Sequence[str] = tuple(_REMEDY_BY_KEY)

    def infer_type(self, column: Column) -> ParsedColumn:
        """Parse `column` as the type that its declaration or its values indicate."""
        if column.levels is not None:
            return self.parse_nominal(column, ()).with_reason("declared levels")
        notes, name, override = [], quote_text(column.name), format_override("numeric", column.name)
        if not _has_only_words(column):
            result = self.parse_quantities(column)
            if not column.is_numeric and _has_leading_zeros(result):
                advice = f"Use {override} if they are numbers."
                notes.append(f"{name} has leading zeros, so it is read as codes. {advice}")
            elif not len(result.unparsed_rows):
                return _describe_numbers(result)
            elif column.is_numeric or self._is_numeric_with_errors(result):
                raise self._make_type_error(result)
            elif not np.isnan(result.values).all():
                notes.append(
                    f"{name} mixes numbers with words such as {column.quote_cell(result.unparsed_rows[0])}, "
                    f"and is read as nominal. Use {override} if the words mean missing."
                )
        if is_free_text(column):
            reason = "most values have several words, and words recur between rows"
            return self.parse_text(column).with_reason(reason)
        values = to_categorical(column, get_missing_markers(column), self.options.case, notes)
        reason = format_count(len(values.categories), "level")
        return ParsedColumn(column, values, ColumnDecision(column.name, type="nominal", reason=reason), notes)

    def parse_text(self, column: Column) -> ParsedColumn:
        decision = ColumnDecision(column.name, Role.TEXT, "text", reason="text= names it")
        return ParsedColumn(column, pd.array(nullify_missing(column.as_text()), dtype="str"), decision)

    def parse_nominal(self, column: Column, levels: Sequence[str] = ("NA",)) -> ParsedColumn:
        """Parse `column` as levels. `levels` are values even if they are also markers of a missing value."""
        markers = MISSING_LABEL_MARKERS if column.is_settled else MISSING_VALUE_MARKERS.difference(levels)
        decision, notes = ColumnDecision(column.name, type="nominal", reason="nominal= names it"), list[str]()
        values = to_categorical(column, markers, self.options.case or "keep_ambiguous", notes)
        return ParsedColumn(column, values, decision, notes)

    def parse_numeric(
        self, column: Column, decision: ColumnDecision | None = None, *, coerce: bool = True
    ) -> ParsedColumn:
        """Parse `column` as numbers. Any other value counts as missing with `coerce`, or else raises."""
        result, notes = self.parse_quantities(column, decision), []
        if len(rows := result.unparsed_rows):
            if not coerce or np.isnan(result.values).all():
                raise self._make_type_error(result)
            notes.append(
                f"In {quote_text(column.name)}, {format_count(len(rows), 'value')} that cannot be read as a "
                f"number counted as missing, first {column.quote_cell(rows[0])} in {self.raw.line_noun} "
                f"{self.raw.lines[rows[0]]}."
            )
        result = replace(_describe_numbers(result), notes=notes)
        return result.with_reason("numeric= names it") if coerce else result

    def apply_decision(self, column: Column, decision: ColumnDecision, coerce: bool = False) -> ParsedColumn:
        """Parse `column` as numbers in the unit of `decision`. `coerce` is as in `parse_numeric`."""
        if decision.type == "empty":
            note = f"{quote_text(column.name)} is empty in the training data, so its values are ignored."
            cells = nullify_missing(column.as_text())
            notes = [note] if cells.null_count < len(cells) else []
            return ParsedColumn(column, np.full(len(cells), np.nan), decision, notes)
        result = self.parse_numeric(replace(column, is_numeric=True, levels=None), decision, coerce=coerce)
        if not column.is_settled and not _is_same_unit(decision, result.decision):
            row = int(np.nanargmax(np.abs(result.values)))
            actual = f"{_describe_unit(result.decision)} such as {column.quote_cell(row)}"
            problem = f"expected {_describe_unit(decision)}, as in the training data; got {actual}."
            raise ColumnError(problem, "Write the column in one unit in both.", row)
        return result

    def _is_numeric_with_errors(self, result: ParsedColumn) -> bool:
        """Return whether `result` holds measurements with stray text, and not codes or levels."""
        words, word_counts = result.column.as_text().take(result.unparsed_rows).value_counts().flatten()
        words, word_counts = nullify_missing(words), word_counts.to_numpy()
        numbers, is_plain = result.values[~np.isnan(result.values)], result.decision.type == "number"
        distinct_count = len(np.unique(numbers))
        are_words_frequent = not self.remedy_keys or word_counts.min() >= max(3, len(result.values) / 50)
        if distinct_count + len(words) <= MAX_FEW_LEVELS and are_words_frequent:
            return False
        # Unlike a unit or a multiplier such as K and M, the letter of a code such as 12A varies widely.
        has_suffix = match_cells(words, r"\d+\p{Lu}{1,2}")
        has_suffix &= len({word[-1] for word in words.filter(has_suffix).to_pylist()} - {"K", "M"}) >= 3
        code_count = (has_suffix | match_cells(words, _ALPHANUMERIC_CODE)).sum()
        if is_plain and code_count >= max(3, len(words) / 2):
            return False
        # As levels, so many different values such as 512 kg would be left out as an id.
        has_unit = match_cells(words, r"\d[\d,]* \pL{1,5}") & (2 * len(words) > len(result.values))
        amount_count = word_counts[has_unit | match_cells(words, UNSUPPORTED_AMOUNT)].sum()
        is_mostly_numeric = 2 * (len(numbers) + amount_count) >= len(numbers) + word_counts.sum()
        return bool(is_mostly_numeric or distinct_count > max(len(words) * is_plain, MAX_FEW_LEVELS))

    def _make_type_error(self, result: ParsedColumn) -> ColumnError:
        row, has_numbers = result.unparsed_rows[0], not np.isnan(result.values).all()
        keys = [key for key in self.remedy_keys if key != "numeric" or has_numbers]
        remedies = ", or ".join(_REMEDY_BY_KEY[key].format(format_override(key, result.name)) for key in keys)
        problem = _MISMATCH_BY_TYPE[result.decision.type]
        if result.column.is_numeric and not has_numbers:
            problem = "is not a number or a date, as this column's values must be"
        advice = f"Correct it, or use {remedies}." if remedies else "Correct it."
        return ColumnError(f"{result.column.quote_cell(row)} {problem}.", advice, row)


def _describe_numbers(result: ParsedColumn) -> ParsedColumn:
    """Add the magnitude, the reason and the notes to `result`."""
    column, decision, name = result.column, result.decision, quote_text(result.name)
    low, high = float(np.fmin.reduce(result.values)), float(np.fmax.reduce(result.values))
    if np.isnan(high):
        note = f"{name} has no values. {format_override('drop', column.name)} leaves it out."
        decision = ColumnDecision(column.name, type="empty", reason="it has no values")
        return replace(result, decision=decision, notes=() if column.is_numeric else (note,))
    reason = f"every value is {'an' if decision.type == 'amount' else 'a'} {decision.type}"
    is_inferred = decision.type == "number" and not (column.is_numeric or column.is_settled)
    if is_inferred and _MIN_DATE_SERIAL <= low < high <= _MAX_DATE_SERIAL:
        result = replace(result, notes=[f"{name} is read as numbers, but could be spreadsheet dates."])
    result = replace(result, decision=decision._replace(magnitude=max(abs(low), abs(high))))
    return result.with_reason("declared as numeric" if column.is_declared else reason)


def _is_same_unit(expected: ColumnDecision, actual: ColumnDecision) -> bool:
    """Return whether the decisions have one scale. Bare numbers match a unit at a plausible magnitude."""
    if actual.type == "empty":
        return True
    if expected.type == actual.type == "duration":
        return {expected.unit, actual.unit} != {"h:m", "m:s"}
    if expected.type == actual.type:
        return is_same_currency(expected.unit, actual.unit)
    if "number" not in (expected.type, actual.type):
        return False
    bare, typed = (expected, actual) if expected.type == "number" else (actual, expected)
    if bare.magnitude is None or typed.magnitude is None:
        return True
    if typed.unit == "%":  # A spreadsheet stores 13% as 0.13.
        return bare.magnitude <= max(1, 3 * typed.magnitude)
    # A serial number counts days, and a date counts seconds.
    return typed.type == "amount" or 1 / 50 <= bare.magnitude / max(typed.magnitude, 1) <= 50


def _describe_unit(decision: ColumnDecision) -> str:
    unit = f" in {decision.unit}" if decision.unit else ""
    return "plain numbers" if decision.type == "number" else f"{decision.type}s{unit}"


def _has_only_words(column: Column) -> bool:
    """Return whether no cell resembles a number or a date, so that the slower parsers can be skipped."""
    if column.is_numeric or column.numbers is not None or not _WORD.fullmatch(column.text[0].as_py() or ""):
        return False
    values = set(column.distinct_values[0]) - MISSING_VALUE_MARKERS
    return bool(values) and all(map(_WORD.fullmatch, values))


def _has_leading_zeros(result: ParsedColumn) -> bool:
    """Return whether the numbers are zero-padded digits. A single 07 among 7 and 8 does not count."""
    column, numbers = result.column, result.values
    if column.text is None or result.decision.type != "number" or (numbers[:100] % 1 > 0).any():
        return False
    cells = pc.utf8_ltrim_whitespace(column.text) if may_contain(column.text, b" \t") else column.text
    if not (numbers[pc.indices_nonzero(pc.starts_with(cells, "0")).to_numpy()] >= 1).any():
        return False
    digits = pc.utf8_trim_whitespace(column.as_text().filter(~np.isnan(numbers)))
    lengths = pc.binary_length(digits).to_numpy()
    is_padded = pc.starts_with(digits, "0").to_numpy(zero_copy_only=False) & (lengths > 1)
    if not is_padded.any() or pc.ascii_is_decimal(digits).false_count:
        return False
    return bool(lengths.min() >= lengths[is_padded].min() or is_padded.mean() >= 0.05)
