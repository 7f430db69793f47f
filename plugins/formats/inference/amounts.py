"""Parsing of money and percentages into a number and a unit."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from babel.numbers import get_currency_symbol, is_currency

from noisesweep.plugins._shared.numerals import StringArray, format_number, match_cells

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3}|kr\.?|zł|Kč|Ft|Rs\.?|Fr\.|円|元"
_SPACE = r"[\s\x{a0}\x{202f}]*"
_MINUS = r"\-\x{2212}"
_DIGITS = r"[.,]?\d(?:[\d.,' \x{2019}\x{a0}\x{202f}]*\d)?"
# A spreadsheet's accounting format writes a negative amount in brackets, and zero as a dash.
_AMOUNT = (
    rf"^(?P<open>[(+{_MINUS}]?){_SPACE}(?P<before>{_CURRENCY}|%|){_SPACE}(?P<sign>[(+{_MINUS}]?)"
    rf"(?P<digits>{_DIGITS}|-)(?P<end>[)\-]?){_SPACE}(?P<after>{_CURRENCY}|%|)(?P<close>[)\-]?)$"
)
# Amounts that are neither parsed nor accepted as levels, such as $5k and 5.1 cm.
UNSUPPORTED_AMOUNT = r"-?\p{Sc}\s*\d[\d.,]*\s*[kKmMbB]n?|[-+]?\d+[.,]\d+\s*[\pL°/]{1,5}|\(\d[\d.,]*\)"


@dataclass(frozen=True)
class Amounts:
    """`digits` has each cell's number or null, and `units` its currency, % or "". `unit` is the mode."""

    digits: StringArray
    units: StringArray
    unit: str
    is_unit_prefix: bool

    def format_amount(self, number: float, decimal: str) -> str:
        if self.unit == "%":
            return f"{Decimal(repr(number)).scaleb(2):f}%".replace(".", "," if decimal == "comma" else ".")
        digits = format_number(number, decimal)
        return f"{self.unit}{digits}" if self.is_unit_prefix else f"{digits} {self.unit}".strip()


def parse_amounts(cells: StringArray) -> Amounts | None:
    """Split `cells` into numbers and units. Return None unless they have a unit or an accounting notation."""
    distinct_cells = pc.unique(cells).drop_null()
    if not match_cells(distinct_cells, rf".*({_CURRENCY}|[%)]).*|.*\d-").any():
        return None
    if not match_cells(distinct_cells, _AMOUNT).any():
        return None
    groups = pc.extract_regex(cells, _AMOUNT)
    parts = {field.name: pc.struct_field(groups, field.name) for field in groups.type}
    units = _concatenate(parts["before"], parts["after"])
    signs = _concatenate(parts["open"], parts["sign"], parts["end"], parts["close"])
    distinct_units, counts = units.filter(pc.not_equal(units, "")).value_counts().flatten()
    unit = distinct_units[int(np.argmax(counts))].as_py() if len(counts) else ""
    if not (_is_unit(unit, distinct_cells) if unit else _has_accounting_signs(distinct_cells)):
        return None
    is_dash = pc.and_(pc.equal(parts["digits"], "-"), pc.not_equal(units, ""))
    digits = pc.if_else(is_dash, "0" if unit != "%" else pa.scalar(None, pa.string()), parts["digits"])
    digits = _concatenate(pc.if_else(match_cells(signs, rf"\(\)|[{_MINUS}]"), "-", ""), digits)
    digits = pc.if_else(match_cells(signs, rf"\(\)|[+{_MINUS}]?"), digits, None)
    return Amounts(digits, units, unit, bool(match_cells(parts["before"], ".+").any()))


def is_same_currency(unit: str | None, other_unit: str | None) -> bool:
    """Return whether two units can be the same, as USD and $ can. None is an amount with no unit."""
    if unit == other_unit or "%" in (unit, other_unit):
        return unit == other_unit
    if unit is None or other_unit is None:
        return True
    code, symbol = (unit, other_unit) if is_currency(unit) else (other_unit, unit)
    return is_currency(code) and get_currency_symbol(code, "en").endswith(symbol.removeprefix("US"))


def _is_unit(unit: str, cells: StringArray) -> bool:
    """Reject three letters that are not an ISO 4217 code, or that prefix a zero-padded id such as PEN007."""
    if not (len(unit) == 3 and unit.isalpha()):
        return True
    return (unit == "RMB" or is_currency(unit)) and not match_cells(cells, rf"{unit} ?0\d+").any()


def _has_accounting_signs(distinct_cells: StringArray) -> bool:
    """Return whether negative numbers are written as (0.25) or 0.25-. A single such cell may be a typo."""
    is_negative = match_cells(distinct_cells, rf"\({_DIGITS}\)|{_DIGITS}-")
    if not is_negative.any() or match_cells(distinct_cells, "-.+").any():
        return False
    has_cents = match_cells(distinct_cells, r"\(?(\d[\d.,]*[.,]\d\d|0)[)-]?").all()
    has_marks = match_cells(distinct_cells, ".*[.,].*").any()
    is_measurement = has_marks or len(distinct_cells) > 20  # This excludes grades, such as 2-.
    has_unsigned = has_marks or match_cells(distinct_cells, _DIGITS).any()
    return bool(has_cents or (is_measurement and is_negative.sum() > 1 and has_unsigned))


def _concatenate(*parts: StringArray) -> StringArray:
    return pc.binary_join_element_wise(*parts, "")
