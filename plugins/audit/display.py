"""Formatting a row's values and texts for display. It needs no audit result."""

import re

import numpy as np
import pandas as pd

from noisesweep import Dataset, Table
from noisesweep.plugins.audit.listing import get_lines

_LONG_DECIMAL = re.compile(r"[-+]?\d*\.\d{4,}([eE][-+]?\d+)?")


class ValueFormatter:
    """Formats the values of `table`, the array form of `dataset`. `cells` is from `read_source_cells`."""

    def __init__(self, dataset: Dataset, table: Table, cells: pd.DataFrame | None) -> None:
        self._table = table
        self._cells = {} if cells is None else {name: column.array for name, column in cells.items()}
        self._cell_indices = (
            np.full(len(table), -1) if cells is None else cells.index.get_indexer(get_lines(dataset))
        )

    def format_value(self, row: int, column: int) -> str:
        """Return `table.X[row, column]` as in the source, with long decimals rounded. Row -1 is missing."""
        if row < 0 or np.isnan(value := self._table.X[row, column]):
            return "missing"
        attribute = self._table.attributes[column]
        if attribute.levels is not None:
            return str(attribute.levels[int(value)])
        cells, cell_index = self._cells.get(attribute.name), self._cell_indices[row]
        if cells is not None and cell_index >= 0:
            cell = str(cells[cell_index]).strip()
            if not _LONG_DECIMAL.fullmatch(cell):
                return cell
        return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def split_at_words(text: str, words: list[str]) -> list[str]:
    """Split `text` into consecutive parts, of which those at odd indices are occurrences of `words`."""
    if not words:
        return [text]
    # Symbols and the words of scripts without spaces are single characters, with no word boundaries.
    patterns = (
        rf"\b{re.escape(word)}\b" if len(word) > 1 or (word.isalnum() and word.isascii()) else re.escape(word)
        for word in words
    )
    return re.split(f"({'|'.join(patterns)})", text, flags=re.IGNORECASE)
