"""Detection of the table in a CSV file or a sheet: the titles above it, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import MISSING_VALUE_MARKERS, normalize_text
from noisesweep.plugins.formats.inference.levels import parse_level_numbers
from noisesweep.plugins.formats.inference.raw import RawTable

SAMPLE_ROW_COUNT = 200
_SAMPLE_COLUMN_COUNT = 100
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?")

type Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """`data_start` is the index in the sample of the first row of data. `header` is None if there is none."""

    data_start: int
    header: Row | None
    notes: tuple[str, ...]

    def apply_header(self, raw: RawTable) -> RawTable:
        """Name the columns of `raw`, and remove the empty columns that have no name."""
        header = [*(self.header or ()), *[""] * len(raw.columns)][: len(raw.columns)]
        names, notes = deduplicate_names(header)
        columns, sparse_names = [], []
        for column, header_cell, name in zip(raw.columns, map(str.strip, header), names, strict=True):
            if filled_fraction := 1 if header_cell else (~column.is_empty).sum() / max(len(raw.lines), 1):
                columns.append(replace(column, name=name, is_named=not self.header or bool(header_cell)))
            if self.header and 0 < filled_fraction < 0.5:
                sparse_names.append(name)
        if sparse_names:
            notes += (f"Left out {format_list(sparse_names)}: no name, and mostly empty.",)
        raw = replace(raw, columns=columns, has_header=bool(self.header))
        return replace(raw, ignored_names=frozenset(sparse_names), notes=self.notes + notes + raw.notes)


def find_layout(sample: Sequence[tuple[int, Row]], header: bool | None, origin: str, noun: str) -> Layout:
    """Find the header and the data in `sample`, the first non-empty rows with the numbers of their `noun`."""
    if not sample:
        raise NoisesweepError(f"{origin} is empty.")
    lines, rows = zip(*sample, strict=True)
    start = _find_first_full_row(rows)
    location, notes = f"{noun} {lines[start]}", []
    header, is_uncertain = (
        _detect_header(rows[start], rows[start + 1 :]) if header is None else (header, False)
    )
    if header is None:
        raise NoisesweepError(
            f"{origin}, {location} could be the header or a row of data "
            f"({format_list(map(quote_text, rows[start]))}). Use header=true or header=false."
        )
    # A row with gaps is still data.
    while not header and start and _has_number(row := rows[start - 1]) and len(_find_filled_cells(row)) > 1:
        start -= 1
    if start:
        title = next(filter(str.strip, rows[0]))
        notes.append(f"Skipped {noun} {format_list(lines[:start])} above the table ({quote_text(title)}).")
    if is_uncertain and header:
        notes.append(f"Took {location} as the header. If it is data, use header=false.")
    elif is_uncertain:
        advice = f"If {location} is one, use header=true."
        notes.append(f"Found no header, so the columns are column1, column2, ... {advice}")
    return Layout(start + header, rows[start] if header else None, tuple(notes))


def has_row_names(rows: Sequence[Row]) -> bool:
    """Return whether the header lacks the field above the row names, as in R's write.table."""
    if len(rows) < 3 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) + 1 for row in rows[1:]):
        return False
    row_names = {row[0] for row in rows[1:] if not re.fullmatch(r"-?\d*[.,]\d+", row[0])}
    if len(row_names) < len(rows) - 1 or not any(row[-1].strip() for row in rows[1:]):
        return False
    return not _has_number(rows[0]) and _detect_header(rows[1], rows[2:])[0] is not True


def deduplicate_names(header: Row) -> tuple[list[str], tuple[str, ...]]:
    """Return a unique name for each cell of `header`, and a note if a name was repeated."""
    names = [normalize_text(name) or f"column{index + 1}" for index, name in enumerate(header)]
    used_names, name_counts, new_names = set(names), Counter[str](), []
    for index, name in enumerate(names):
        if name_counts[name]:
            while f"{name}.{name_counts[name]}" in used_names:
                name_counts[name] += 1
            names[index] = f"{name}.{name_counts[name]}"
            used_names.add(names[index])
            new_names.append(quote_text(names[index]))
        name_counts[name] += 1
    return names, (f"Repeated column names became {format_list(new_names)}.",) if new_names else ()


def _find_filled_cells(row: Row) -> set[int]:
    return {index for index, cell in enumerate(row[:_SAMPLE_COLUMN_COUNT]) if cell.strip()}


def _has_number(row: Row) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def _find_first_full_row(rows: Sequence[Row]) -> int:
    """Return the index of the first row that spans the table. Its first cell may be empty, above an index."""
    body = rows[len(rows) // 2 :]
    counts = Counter(chain.from_iterable(map(_find_filled_cells, body)))
    core_indices = set(sorted(index for index, count in counts.items() if 2 * count > len(body))[1:])
    overlaps = (len(_find_filled_cells(row) & core_indices) for row in rows)
    start = next((index for index, overlap in enumerate(overlaps) if overlap >= 0.7 * len(core_indices)), 0)
    while start + 1 < len(rows) and _is_comment(rows[start], rows[start + 1]):
        start += 1
    return start


def _is_comment(row: Row, next_row: Row) -> bool:
    """Return whether `row` starts with #, and is not the header that NumPy writes."""
    return row[0].startswith("# ") and (len(row) != len(next_row) or not _has_number(next_row))


def _detect_header(first_row: Row, body: Sequence[Row]) -> tuple[bool | None, bool]:
    """Return whether `first_row` is a header (None if ambiguous), and whether that needs a note."""
    word_count, numbers, recurrences = 0, [], []
    for index in sorted({*range(len(first_row))[:_SAMPLE_COLUMN_COUNT], *range(len(first_row))[-3:]}):
        cell = first_row[index].strip()
        values = [row[index].strip() for row in body if index < len(row)]
        values = [value for value in values if value not in MISSING_VALUE_MARKERS]
        if cell in MISSING_VALUE_MARKERS or not values:
            continue
        if 2 * sum(bool(_NUMBER.fullmatch(value)) for value in values) <= len(values):
            if cell in values or len(set(values)) < len(values):
                recurrences.append(cell in values)
        elif _NUMBER.fullmatch(cell):
            numbers.append(cell)
        elif cell not in values or list(first_row) in map(list, body):
            word_count += 1
    if not numbers and not word_count and any(recurrences):
        return not (recurrences[-1] and 2 * sum(recurrences) > len(recurrences)), True
    if word_count >= len(numbers):
        return True, bool(numbers)
    names = list(filter(None, first_row))
    if len(first_row) > 2 and names == list(map(str, range(len(names)))):
        return True, True  # What pandas writes for columns with no names.
    if not word_count and all(recurrences):
        return False, True
    return _is_sequence(numbers) or None, True


def _is_sequence(cells: Row) -> bool:
    """Return whether `cells` are monotonic like numeric column names: indices, years or wavelengths."""
    steps = np.diff(parse_level_numbers(cells))
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    return bool(is_monotonic and (len(steps) > 7 or set(steps) == {1} or cells == ["0"]))
