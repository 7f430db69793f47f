"""Parsing and editing of a single DataFrame column, for `fit`, `predict` and `corrupt`."""

from math import isnan

import numpy as np
import pandas as pd

from noisesweep.components.decisions import ColumnDecision
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.formats.inference.column_types import TypeParser
from noisesweep.plugins.formats.inference.quantities import ParsedColumn
from noisesweep.plugins.formats.inference.raw import ColumnError
from noisesweep.plugins.formats.sources.frames import from_frame
from noisesweep.plugins.formats.sources.typed_cells import assign_rows, replace_cells

_ADVICE = "Convert the column, make it categorical, or read the table with noisesweep.load_dataset."


def parse_series(cells: pd.Series, decision: ColumnDecision | None = None) -> ParsedColumn:
    """Parse `cells` as numbers in the unit of `decision`, or infer their type if it is None."""
    raw, options = from_frame(cells.to_frame(), "X"), ReadOptions(decimal=cells.attrs.get("decimal"))
    parser, (column,) = TypeParser(raw, raw.columns, options, remedy_keys=()), raw.columns
    try:
        return parser.apply_decision(column, decision) if decision else parser.infer_type(column)
    except ColumnError as error:
        raise raw.make_error(column, ColumnError(error.problem, _ADVICE, error.row)) from None


def replace_numbers(cells: pd.Series, rows: np.ndarray, numbers: np.ndarray) -> pd.Series:
    """Return `cells` with `numbers`, in the column's own notation, at `rows`."""
    if cells.dtype.kind in "iuf":
        return assign_rows(cells, rows, [None if isnan(number) else number for number in numbers.tolist()])
    parsed_column = parse_series(cells)
    changes = dict(zip(rows.tolist(), map(parsed_column.to_cell, numbers.tolist()), strict=True))
    return replace_cells(cells, changes, parsed_column.decision.decimal or "point")
