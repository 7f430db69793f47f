"""Detection of the rows of totals that people put under a table, or between its parts."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from noisesweep import BoolArray, FloatArray
from noisesweep.components.values import MISSING_VALUE_MARKERS
from noisesweep.data.options import ReadOptions
from noisesweep.plugins._shared.numerals import has_letters, match_cells
from noisesweep.plugins.formats.inference.quantities import QuantityParser
from noisesweep.plugins.formats.inference.raw import Column, ColumnError, RawTable

_TOTAL = (
    r"(.* )?(sub-?)?total(s|e|es|t)?( .*)?|totaal|sum|summe|somme|suma|(ins)?gesamt\w*|合計|合计|总计|итого"
)
_SUM_KEYWORD = rf"(?i)\s*({_TOTAL})\s*:?\s*"
_KEYWORD = rf"(?i)\s*({_TOTAL}|overall|average|avg\.?|mean|median|count|all)\s*:?\s*"
_MAX_FOOTER_LENGTH, _MAX_COLUMN_COUNT = 5, 200


def find_total_rows(raw: RawTable, target: Column, options: ReadOptions) -> BoolArray:
    """Return a mask of the rows whose numbers summarize the rows above them. A keyword is not enough."""
    is_total = np.zeros(row_count := len(raw.lines), dtype=bool)
    if row_count < 4 or raw.parent is not None:
        return is_total
    has_keyword = (keyword_codes := _find_keywords(raw, target)) >= 0
    labels, label_codes = target.distinct_values
    is_label = np.array([*(label not in MISSING_VALUE_MARKERS for label in labels), False])
    has_unique_label = (is_label & (np.bincount(label_codes, minlength=len(is_label)) == 1))[label_codes]
    if not (has_keyword.any() or has_unique_label[-1]):
        return is_total
    parser = QuantityParser(raw, raw.columns[:_MAX_COLUMN_COUNT], options)
    numbers = np.full((row_count, len(parser.columns)), np.nan)
    for index, column in enumerate(parser.columns):
        with suppress(ColumnError):
            numbers[:, index] = parser.parse_quantities(column).values
    is_data, block_start, miss_count = np.append(~has_keyword[:-1], False), 0, 0
    for row in np.flatnonzero(~is_data).tolist():
        is_footer, is_ordinary_value = row >= row_count - _MAX_FOOTER_LENGTH, miss_count > _MAX_FOOTER_LENGTH
        if is_ordinary_value and not is_footer:
            continue
        blocks = [numbers[block_start:row][is_data[block_start:row]]]
        blocks += [numbers[is_data]] if row == 0 or is_footer else []
        allow_means = bool(has_keyword[row]) and not is_ordinary_value and len(blocks) > 1
        match_count = max(_count_summaries(numbers[row], block, allow_means=allow_means) for block in blocks)
        number_count = np.count_nonzero(~np.isnan(numbers[row]))
        min_match_count = max(1, number_count / 2) if has_keyword[row] else max(2, 0.7 * number_count)
        is_total[row] = match_count >= min_match_count
        block_start, miss_count = (row + 1, miss_count) if is_total[row] else (block_start, miss_count + 1)
    # If most rows with a keyword are not totals, the others above the last row match by coincidence.
    is_total[:-1] &= pd.Series(is_total).groupby(keyword_codes).transform("mean").to_numpy()[:-1] >= 0.5
    # A stale or filtered total still ends the table, and no other row has its label.
    is_trailing = np.logical_and.accumulate((has_keyword | is_total)[::-1])[::-1]
    return is_total | (is_trailing & has_unique_label & (has_keyword.sum() <= _MAX_FOOTER_LENGTH))


def _find_keywords(raw: RawTable, target: Column) -> np.ndarray:
    """Return a code for each row's keyword, or -1. Most columns are searched only if they end with one."""
    codes, code_count = np.full(len(raw.lines), -1), 0
    footer_rows = np.arange(len(codes))[-_MAX_FOOTER_LENGTH:]
    for column in {item.name: item for item in (*raw.columns[:_MAX_COLUMN_COUNT], target)}.values():
        may_label_rows = column is target or any(column is item for item in raw.columns[:2])
        cells = column.text if may_label_rows or column.text is None else column.text.take(footer_rows)
        # Words such as average and all are also the names of classes.
        pattern = _SUM_KEYWORD if column is target and column.index else _KEYWORD
        if cells is not None and has_letters(cells) and (may_label_rows or match_cells(cells, pattern).any()):
            (values, indices), max_count = column.distinct_values, len(codes) / 4 + 1
            max_count = max_count if may_label_rows else min(max_count, _MAX_FOOTER_LENGTH)
            is_rare = np.bincount(indices, minlength=len(values) + 1) <= max_count
            is_keyword = (match_cells(pa.array([*values, ""]), pattern) & is_rare)[indices]
            codes[is_keyword], code_count = code_count + indices[is_keyword], code_count + len(is_rare)
    return codes


def _count_summaries(row: FloatArray, block: FloatArray, *, allow_means: bool) -> int:
    """Count the columns in which `row` holds the rounded sum, mean or row count of `block`."""
    sums, value_counts = np.nansum(block, axis=0), np.maximum(1, np.count_nonzero(~np.isnan(block), axis=0))
    is_summary = np.isclose(row, sums, rtol=1e-3, atol=0)
    if allow_means:
        is_mean = np.isclose(row, sums / value_counts, rtol=2e-3, atol=0.005) & (row % 1 > 0)
        is_summary |= is_mean | (row == len(block))
    return int(np.count_nonzero(is_summary & (np.count_nonzero(np.nan_to_num(block), axis=0) > 1)))
