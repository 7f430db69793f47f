"""The content of a report, independent of the output format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from noisesweep.report.source import ReportInput


class Number(NamedTuple):
    """A numeric table entry. CSV files get `value`; HTML and LaTeX get `text`."""

    value: float | None
    text: str
    is_bold: bool = False


type Row = Sequence[str | Number]


class Group(NamedTuple):
    """Rows under one heading. In CSV, `keys` are prepended to each row.

    `separator_rows` holds the indices of the rows that have a separator above them.
    """

    heading: str
    keys: Mapping[str, str | float]
    rows: Sequence[Row]
    separator_rows: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Table:
    """A table, written to the page and as CSV and LaTeX files.

    is_collapsed: whether the page shows only its title until it is opened.
    label_count: the number of leading columns that label a row.
    data: the content of the CSV file, if different from the rows.
    is_compact: whether LaTeX may reduce the font size to fit the table in one float.
    reference_column: the index of a column that LaTeX repeats in every panel.
    """

    name: str
    title: str
    caption: str
    columns: list[str]
    groups: list[Group]
    is_collapsed: bool = False
    label_count: int = 1
    data: pd.DataFrame | None = None
    is_compact: bool = False
    reference_column: int | None = None

    @classmethod
    def of(cls, name: str, title: str, frame: pd.DataFrame, caption: str = "") -> Table:
        """Create a table from the columns of `frame`, without its index."""

        def make_entry(value: Any) -> str | Number:
            if isinstance(value, float):
                return Number(value, "" if pd.isna(value) else f"{value:.4f}")
            return str(value)

        rows = [list(map(make_entry, row)) for row in frame.astype(object).to_numpy()]
        return cls(name, title, caption, list(map(str, frame.columns)), [Group("", {}, rows)], data=frame)

    @cached_property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group.rows]

    @cached_property
    def is_text(self) -> list[bool]:
        """For each column, whether it holds text rather than numbers."""
        return [isinstance(entry, str) for entry in self.rows[0]]

    def to_frame(self) -> pd.DataFrame:
        """Return the content of the CSV file."""
        if self.data is not None:
            return self.data
        rows = [
            [*group.keys.values(), *(entry if isinstance(entry, str) else entry.value for entry in row)]
            for group in self.groups
            for row in group.rows
        ]
        return pd.DataFrame(rows, columns=[*self.groups[0].keys, *self.columns], dtype=object)


class Figure(NamedTuple):
    """A figure. `draw` returns a matplotlib Figure; a written report calls it with the rcParams `style`."""

    name: str
    caption: str
    draw: Callable[[], Any]
    style: Mapping[str, Any] = frozendict()


@dataclass(frozen=True)
class Section:
    """A section of the page. Empty `parts` are omitted.

    `findings`, `notices` and any section with an empty `title` are shown at the top of the page.
    """

    title: str
    parts: Sequence[Table | Figure | None] = ()
    introduction: str = ""
    findings: Sequence[str] = ()
    notices: Sequence[str] = ()


class ReportSection(ABC):
    """A builder of one section. Sections are sorted by `position`; sweeps store the outputs in `needs`."""

    position = 100
    needs: tuple[str, ...] = ()

    @abstractmethod
    def build(self, results: ReportInput) -> Section | None:
        """Build the section for the cells of one protocol, or return None if it does not apply."""

    def format_summary(self, results: ReportInput) -> str:
        """Return the text to print at the end of a sweep."""
        return ""
