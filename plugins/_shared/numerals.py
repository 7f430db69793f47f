"""Correctly rounded parsing of numbers, with either decimal mark."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisesweep import BoolArray, FloatArray
from noisesweep.components.values import format_cell

StringArray = Any  # A pyarrow array of strings.

_SIGN = r"[-+\x{2212}]?"
_EXPONENT = r"([eE][-+]?\d+)?"
_GROUP_MARK = r"[,' \x{2019}\x{a0}\x{202f}]"
_PLAIN = rf"{_SIGN}(\d+\.?\d*|\.\d+){_EXPONENT}"
_GROUPED = rf"{_SIGN}([1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})(\.\d*)?"  # Or lakhs.
_UNIT_BEFORE = r"^[-(]?(?:[A-Z]{0,2}\p{Sc}|[A-Z]{3}\s|%)\s*[-(]?|^\("
_UNIT_AFTER = r"[\s\x{a0}\x{202f}]*(?:\p{Sc}|%|\s[A-Z]{3}|kr\.?|zł)?\)?$"


def match_cells(cells: StringArray, pattern: str) -> BoolArray:
    """Return a mask of the `cells` that match the RE2 `pattern` in full."""
    is_match = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return is_match.fill_null(False).to_numpy(zero_copy_only=False)


def parse_numbers(cells: StringArray, decimal: str = "point", *, hundredths: bool = False) -> FloatArray:
    """Parse `cells` with the mark `decimal`. A cell that is null or not a finite number gives NaN."""
    if decimal == "comma":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")
    if hundredths or (numbers := parse_plain_numbers(cells)) is None:
        numbers = _parse_distinct_values(cells, "e-2" * hundredths)
    return np.where(np.isinf(numbers), np.nan, numbers)


def parse_plain_numbers(cells: StringArray, *, finite: bool = False) -> FloatArray | None:
    """Parse `cells` if each is null or a float literal, or return None. `finite` excludes inf and nan."""
    if len(cells) > 1000 and parse_plain_numbers(cells[:20]) is None:  # A failing cast is slow.
        return None
    # Integers parse faster as such, but Arrow would accept 0x1F too.
    if len(cells) > 1000 and isinstance(cells, pa.Array) and not may_contain(cells, b".xX"):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float)
    try:
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return None if finite and np.isfinite(numbers).sum() + cells.null_count < len(numbers) else numbers


def find_ambiguous_numbers(cells: StringArray, mark: str) -> BoolArray:
    """Return a mask of the `cells` in which `mark` could separate thousands or decimals, as in 1,200."""
    return match_cells(cells, rf"{_SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}")


def infer_decimal_mark(columns: Sequence[StringArray]) -> str | None:
    """Return the decimal mark of most cells of `columns` that parse with only one mark, or None."""
    for rows in (slice(max(10, 2_000 // max(1, len(columns)))), slice(100_000)):
        if not (marked_columns := [column[rows] for column in columns if may_contain(column, b".,")]):
            break
        cells = pa.chunked_array(marked_columns, pa.string())
        marked_cells = pc.utf8_trim_whitespace(cells.filter(pc.match_substring_regex(cells, "[.,]")).unique())
        if (
            parse_plain_numbers(marked_cells) is not None
            and not find_ambiguous_numbers(marked_cells, ".").all()
        ):
            return "point"  # The usual case, for which the patterns below are slow to compile.
        marked_cells = pc.replace_substring_regex(marked_cells, f"{_UNIT_BEFORE}|{_UNIT_AFTER}", "")
        fails_with_point, fails_with_comma = (
            np.isnan(parse_numbers(marked_cells, mark)) for mark in ("point", "comma")
        )
        if (fails_with_point != fails_with_comma).any():
            return "comma" if fails_with_point.sum() > fails_with_comma.sum() else "point"
    return None


def format_number(number: float, decimal: str) -> str:
    text = str(int(number)) if number.is_integer() and abs(number) < 2**64 else format_cell(number)
    return text.replace(".", ",") if decimal == "comma" else text


def has_letters(cells: StringArray) -> bool:
    """Return whether the bytes of `cells` contain a letter other than an exponent's e."""
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return bool(((data >= ord("A")) & (data | 32 != ord("e"))).any())


def may_contain(cells: StringArray, marks: bytes) -> bool:
    """Search the bytes of `cells` for `marks`, which is much faster than searching each cell."""
    data = memoryview(cells.buffers()[2] or b"")
    return any(mark in chunk for chunk in map(bytes, (data[:1000], data)) for mark in marks)


def _parse_distinct_values(cells: StringArray, exponent: str) -> FloatArray:
    dictionary_array = cells.dictionary_encode()
    valid_cells = pc.if_else(
        match_cells(dictionary_array.dictionary, f"{_PLAIN}|{_GROUPED}"), dictionary_array.dictionary, None
    )
    plain_cells = pc.replace_substring(
        pc.replace_substring_regex(valid_cells, _GROUP_MARK, ""), "\u2212", "-"
    )
    plain_cells = pc.binary_join_element_wise(plain_cells, exponent, "")
    return plain_cells.cast(pa.float64()).take(dictionary_array.indices).to_numpy(zero_copy_only=False)
