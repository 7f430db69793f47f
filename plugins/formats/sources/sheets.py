"""Reading of one sheet of an Excel workbook."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import digits
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum
lazy from openpyxl.utils.cell import column_index_from_string

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import casefold_text, format_cell
from noisesweep.data.options import ReadOptions
from noisesweep.errors import make_unknown_name_error
from noisesweep.plugins.formats.inference.limits import check_limit, check_shape
from noisesweep.plugins.formats.inference.raw import RawTable, build_object_column
from noisesweep.plugins.formats.sources import workbook
from noisesweep.plugins.formats.sources.layout import SAMPLE_ROW_COUNT, find_layout

type _Cell = tuple[int, int]  # A row index and a column index.


class _Sheet(NamedTuple):
    """`rows` start at A1 and have one width. An empty cell is None."""

    rows: list[list[Any]]
    merged_ranges: list[tuple[_Cell, _Cell]]
    uncomputed_formulas: dict[_Cell, str]


def read_table(path: Path, options: ReadOptions) -> RawTable:
    try:
        sheets, sheet_count = _load_sheets(path, options.sheet)
    except NoisesweepError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # A damaged file can fail anywhere, and a Rust panic is not an Exception.
        advice = "Save it again, with no password."
        raise NoisesweepError(f"{path} is not a readable xlsx workbook ({error}). {advice}") from error
    target = str(options.training_set.y.name) if options.training_set else options.target
    title, notes = _select_sheet(sheets, target)
    rows, merged_ranges, formulas = sheets[title]
    origin = f"{path}, sheet {quote_text(title)}" if sheet_count > 1 else str(path)
    _fill_merged_cells(rows, (corners for corners in merged_ranges if corners[0][1] == corners[1][1]))
    indices = [index for index, row in enumerate(rows) if any(format_cell(cell).strip() for cell in row)]
    sample = [(index + 1, list(map(format_cell, rows[index]))) for index in indices[:SAMPLE_ROW_COUNT]]
    layout = find_layout(sample, options.header, origin, "row")
    # Filled earlier, a merged title would look like the header. Merged text alone in its row is a comment.
    _fill_merged_cells(rows, [corners for corners in merged_ranges if _count_cells(rows[corners[0][0]]) > 1])
    body = indices[layout.data_start :]
    cell_columns = zip(*(rows[index] for index in body), strict=True) if body else [()] * len(rows[0])
    columns = [build_object_column("", index, cells) for index, cells in enumerate(cell_columns)]
    for (row, index), formula in formulas.items():
        if body and row >= body[0] and not columns[index].uncomputed_formula:
            columns[index] = replace(columns[index], uncomputed_formula=(body.index(row), formula))
    lines = np.array(body, dtype=np.int64) + 1
    rewrite = partial(workbook.apply_edits, path, title, lines)
    return layout.apply_header(RawTable(origin, columns, lines, "row", notes=notes, rewrite=rewrite))


def _load_sheets(path: Path, title: str | None) -> tuple[dict[str, _Sheet], int]:
    """Return the sheet `title`, or else the visible sheets, and the number of worksheets."""
    with ZipFile(path) as archive, path.open("rb") as stream:
        check_limit(f"{path}, unpacked,", sum(member.file_size for member in archive.infolist()), "bytes")
        book = CalamineWorkbook.from_filelike(stream)
        worksheets = {item.name: item for item in book.sheets_metadata if item.typ == SheetTypeEnum.WorkSheet}
        if title is not None and title not in worksheets:
            raise NoisesweepError(f"{path}: {make_unknown_name_error('sheet', title, worksheets)}")
        visible_titles = [name for name in worksheets if worksheets[name].visible == SheetVisibleEnum.Visible]
        titles = [title] if title else visible_titles or list(worksheets)
        return {name: _load_sheet(archive, book, name) for name in titles}, len(worksheets)


def _load_sheet(archive: ZipFile, book: CalamineWorkbook, title: str) -> _Sheet:
    (height, width), formulas = _scan_sheet(archive, title)
    check_shape(archive.filename, height, width)  # calamine allocates the whole rectangle.
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    rows: list[list[Any]] = [[None] * width for _ in range(height)]
    for row, cells in zip(rows, values, strict=False):
        row[: len(cells)] = [cell.value if type(cell) is CellError else cell for cell in cells]
    for (row_index, column_index), formula in formulas.items():
        rows[row_index][column_index] = formula
    merged_ranges = [
        (start, end) for start, end in sheet.merged_cell_ranges if start[0] < height and start[1] < width
    ]
    return _Sheet(rows, merged_ranges, formulas)


def _scan_sheet(archive: ZipFile, title: str) -> tuple[tuple[int, int], dict[_Cell, str]]:
    """Return the shape and the uncomputed formulas of the sheet `title`. calamine reports neither in time."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == title)
    relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(item.get("Target", "") for item in relationships if item.get("Id") == relationship_id)
    height = width = row_number = 0
    formulas, results = {}, {}
    with archive.open(posixpath.normpath(posixpath.join("/xl", target))[1:]) as stream:
        for row in (element for _, element in ElementTree.iterparse(stream) if element.tag.endswith("}row")):
            namespace, row_number = row.tag.removesuffix("row"), int(row.get("r", row_number + 1))
            for cell_number, cell in enumerate(row, 1):
                if len(cell):
                    letters = cell.get("r", "").rstrip(digits)
                    column_number = column_index_from_string(letters) if letters else cell_number
                    height, width = max(height, row_number), max(width, column_number)
                    if (formula := cell.findtext(f"{namespace}f")) is not None:
                        key, result = (row_number - 1, column_number - 1), cell.findtext(f"{namespace}v")
                        formulas[key] = f"={formula}"
                        results[key] = result if cell.get("t") == "str" else result or None
            row.clear()
    # Some programs store 0 for every formula, and request a recalculation when the file is opened.
    is_stale = any(item.get("fullCalcOnLoad") in ("1", "true") for item in book.iterfind("{*}calcPr"))
    missing_results = (None, "0") if is_stale and set(results.values()) <= {None, "", "0"} else (None,)
    return (height, width), {key: formulas[key] for key in formulas if results[key] in missing_results}


def _select_sheet(sheets: Mapping[str, _Sheet], target: str | None) -> tuple[str, tuple[str, ...]]:
    """Return the title of the sheet to read, and a note if other sheets hold tables.

    It is the first table that is not a data dictionary. One whose first rows name `target` is preferred.
    """
    tables = {name: [row for row in sheets[name].rows[:1000] if _count_cells(row) > 1] for name in sheets}
    tables = {name: rows for name, rows in tables.items() if len(rows) > 2}
    if len(tables) < 2:
        return next(iter(tables or sheets)), ()
    headers = {name: {*map(casefold_text, max(tables[name][:5], key=_count_cells))} - {""} for name in tables}

    def is_data_dictionary(title: str) -> bool:
        """Return whether one of the first columns of the sheet lists most column names of a longer sheet."""
        columns = [set(map(casefold_text, cells)) for cells in list(zip(*tables[title], strict=True))[:4]]
        other_headers = [
            headers[name] for name in tables.keys() - {title} if len(tables[name]) >= len(tables[title])
        ]
        return any(2 * len(names & cells) > len(names) + 1 for names in other_headers for cells in columns)

    title = min(
        tables, key=lambda name: (casefold_text(target) not in headers[name], is_data_dictionary(name))
    )
    other_titles = format_list(quote_text(name) for name in tables if name != title)
    return title, (f"Read the sheet {quote_text(title)} and not {other_titles}. sheet=NAME chooses.",)


def _count_cells(row: list[Any]) -> int:
    return len(row) - row.count(None)


def _fill_merged_cells(rows: list[list[Any]], merged_ranges: Iterable[tuple[_Cell, _Cell]]) -> None:
    """Copy the value of each merged range, which is stored in its first cell, to its other cells."""
    for (top, left), (bottom, right) in merged_ranges:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
