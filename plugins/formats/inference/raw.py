"""A table as its format stores it, before any decision about its columns."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisesweep import BoolArray, Dataset, IntArray, NoisesweepError
from noisesweep._utils.formatting import quote_text
from noisesweep.components.decisions import ColumnDecision
from noisesweep.components.values import MISSING_LABEL_MARKERS, format_cell, normalize_text
from noisesweep.plugins._shared.numerals import StringArray, format_number

type Edits = Mapping[int, Mapping[int, Any]]  # New cells by column index, then by row. None is missing.


class ColumnError(Exception):
    """A `problem` in a column, at `row` if that is known. `RawTable.make_error` adds the location."""

    def __init__(self, problem: str, advice: str, row: int | None = None) -> None:
        self.problem, self.advice, self.row = problem, advice, row


@dataclass(frozen=True)
class Column:
    """One column. Each cell is in `text` or, if the format stores it as a number, in `numbers`.

    index: its index in the file's rows. levels, is_numeric, date_format: its declared type.
    is_declared: an ARFF or KEEL header declares it as an attribute, so it is not tested for an id.
    is_settled: it comes from a Dataset, so neither its type nor its role is inferred again.
    has_question_mark_level: ? is a declared level, and not a missing value.
    uncomputed_formula: the row and text of a formula with no result, an error if the column is used.
    """

    name: str
    index: int
    text: StringArray = None
    numbers: Any = None
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    is_numeric: bool = False
    is_named: bool = True
    is_declared: bool = False
    is_settled: bool = False
    date_format: str | None = None
    has_question_mark_level: bool = False
    uncomputed_formula: tuple[int, str] | None = None

    @cached_property
    def distinct_values(self) -> tuple[list[str], IntArray]:
        """The distinct cells, normalized, and the index of each row's among them. A null's is their count."""
        array = self.as_text().dictionary_encode()
        values = list(map(normalize_text, array.dictionary.to_pylist()))
        return values, array.indices.fill_null(len(values)).to_numpy()

    @property
    def non_levels(self) -> frozenset[str]:
        """The values that are missing even as labels or as declared levels."""
        return MISSING_LABEL_MARKERS - {"?"} if self.has_question_mark_level else MISSING_LABEL_MARKERS

    @property
    def is_empty(self) -> BoolArray:
        """A mask of the cells that are null or whitespace."""
        is_empty = pc.equal(pc.utf8_trim_whitespace(self.as_text()), "")
        return is_empty.fill_null(True).to_numpy(zero_copy_only=False)

    def quote_cell(self, row: int) -> str:
        return quote_text((self.take(np.array([row])).as_text()[0].as_py() or "").strip())

    def take(self, rows: IntArray) -> Self:
        text = None if self.text is None else self.text.take(rows)
        return replace(self, text=text, numbers=None if self.numbers is None else self.numbers[rows])

    def as_text(self) -> StringArray:
        """Return every cell as a string or null."""
        if self.numbers is None:
            return self.text
        codes, distinct_numbers = pd.factorize(self.numbers)
        strings = pa.array([format_cell(number) for number in distinct_numbers.tolist()], pa.string())
        strings = strings.take(pa.array(codes, mask=codes < 0))
        return strings if self.text is None else self.text.fill_null(strings)


@dataclass(frozen=True)
class RawTable:
    """Columns with their location. `origin` names the source in messages, and `target` is the declared class.

    lines, line_noun: the number of each row as the user sees it, and whether that is a "line" or a "row".
    ignored_names: the columns that the source itself excludes from the attributes.
    frame, parent: the DataFrame and the Dataset that the columns come from. The latter's ids apply.
    decisions: the record of an earlier reading, which applies to the settled columns.
    rewrite: returns the file's bytes with edits applied, where the format supports that.
    """

    origin: str
    columns: Sequence[Column]
    lines: IntArray
    line_noun: str = "line"
    name: str = ""
    target: str | None = None
    ignored_names: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    has_header: bool = True
    has_semicolons: bool = False
    path: Path | None = None
    format: str | None = None
    frame: pd.DataFrame | None = field(default=None, repr=False)
    parent: Dataset | None = field(default=None, repr=False)
    decisions: Mapping[str, ColumnDecision] = field(default=frozendict(), repr=False)
    rewrite: Callable[[Edits, str], bytes] | None = field(default=None, repr=False)

    def take(self, rows: IntArray) -> Self:
        return replace(self, columns=[column.take(rows) for column in self.columns], lines=self.lines[rows])

    def make_error(self, column: Column, error: ColumnError) -> NoisesweepError:
        line = "" if error.row is None else f", {self.line_noun} {self.lines[error.row]}"
        location = f"{self.origin}{line}, column {quote_text(column.name)}"
        return NoisesweepError(f"{location}: {error.problem} {error.advice}")


def format_edit(cell: Any, decimal: str) -> str:
    """Format a new `cell` for a text file whose decimal mark is `decimal`."""
    return "?" if cell is None else cell if isinstance(cell, str) else format_number(cell, decimal)


def build_object_column(name: str, index: int, cells: Sequence[Any]) -> Column:
    """Build a column from Python values, in which None is an empty cell."""
    types = set(map(type, cells)) - {type(None)}
    if types == {float}:
        return Column(name, index, numbers=np.array(cells, dtype=float))
    if types <= {str}:
        return Column(name, index, pa.array(cells, pa.string()))
    cells = [cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in cells]
    text = [None if cell is None or _is_float_compatible(cell) else format_cell(cell) for cell in cells]
    numbers = np.array([cell if _is_float_compatible(cell) else np.nan for cell in cells], dtype=float)
    return Column(name, index, pa.array(text, pa.string()), None if np.isnan(numbers).all() else numbers)


def format_override(key: str, *names: str) -> str:
    """Return the override that sets `key` to the columns `names`, quoted for a shell."""
    bare_name = re.compile(r"(?!(?i:null)$)[A-Za-z_][A-Za-z0-9_.*-]*")
    items = ",".join(name if bare_name.fullmatch(name) else f"'{name.replace("'", r'\'')}'" for name in names)
    override = f"{key}={items}" if key in ("target", "groups", "time") else f"{key}=[{items}]"
    if "'" not in override:
        return override
    return shlex.quote(override) if re.search(r'["$`!]', override) else f'"{override}"'


def _is_float_compatible(cell: Any) -> bool:
    if type(cell) is float:
        return True
    if isinstance(cell, Integral):  # A float would round a longer integer.
        return not isinstance(cell, bool) and abs(int(cell)) <= 2**53
    return isinstance(cell, Real | Decimal)
