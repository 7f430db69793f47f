"""Writing and editing of Excel workbooks."""

import io
import warnings
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
lazy from openpyxl import Workbook, load_workbook
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from noisesweep import IntArray, NoisesweepError
from noisesweep._utils.formatting import quote_text
from noisesweep.components.values import format_cell
from noisesweep.plugins.formats.inference.raw import Edits
from noisesweep.plugins.formats.sources.typed_cells import cast_like

_MAX_ROW_COUNT, _MAX_COLUMN_COUNT, _MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767


def write_table(frame: pd.DataFrame, header: Sequence[str]) -> bytes:
    if len(frame) >= _MAX_ROW_COUNT or len(header) > _MAX_COLUMN_COUNT:
        limits = f"{_MAX_ROW_COUNT:,} rows and {_MAX_COLUMN_COUNT:,} columns"
        raise NoisesweepError(f"A sheet holds {limits}; got shape={frame.shape}. Write CSV instead.")
    rows = [header, *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
    for text in {value for row in rows for value in row if isinstance(value, str)}:
        if len(text) > _MAX_CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search(text):
            problem = "it is too long or has control characters"
            raise NoisesweepError(f"A sheet cannot hold {quote_text(text)}: {problem}. Write CSV instead.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("data")
    for row in rows:
        sheet.append([_set_cell(WriteOnlyCell(sheet), value) for value in row])
    book.save(output := io.BytesIO())
    return output.getvalue()


def apply_edits(path: Path, title: str, lines: IntArray, edits: Edits, decimal: str) -> bytes:
    """Return the workbook at `path` with `edits` in the sheet `title`, whose rows of data are at `lines`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book = load_workbook(path, data_only=True)
    except Exception as error:  # It reads parts, such as styles, that the table's reader does not.
        raise NoisesweepError(f"{path} cannot be copied as a workbook ({error}). Write CSV.") from None
    sheet = book[title]
    changes = {(int(lines[row]), index + 1): cell for index in edits for row, cell in edits[index].items()}
    for merged_range in list(sheet.merged_cells.ranges):
        if not changes.keys().isdisjoint(merged_range.cells):
            sheet.unmerge_cells(merged_range.coord)
            for coordinates in merged_range.cells:
                _set_cell(sheet.cell(*coordinates), merged_range.start_cell.value)
    for coordinates, value in changes.items():
        cell = sheet.cell(*coordinates)
        _set_cell(cell, value if isinstance(cell.value, str) else cast_like(cell.value, value, decimal))
    for cell in chain.from_iterable(chain.from_iterable(book.worksheets)):
        if isinstance(cell.value, float):
            _set_cell(cell, cell.value)
    book.save(output := io.BytesIO())
    return output.getvalue()


def _set_cell(cell: Any, value: Any) -> Any:
    """Store `value` exactly. openpyxl would keep 16 digits of a number, and store =1+1 as a formula."""
    is_text = isinstance(value, str) or (isinstance(value, int) and abs(value) > 2**53)
    if is_text or isinstance(value, float):
        cell.value, cell.data_type = format_cell(value), "s" if is_text else "n"
    else:
        cell.value = value
    return cell
