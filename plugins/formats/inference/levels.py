"""Conversion of strings to the levels of a nominal attribute, or to classes."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisesweep import BoolArray, FloatArray
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import MISSING_VALUE_MARKERS, match_levels, normalize_text
from noisesweep.plugins._shared.numerals import StringArray, parse_numbers
from noisesweep.plugins.formats.inference.raw import Column, ColumnError
from noisesweep.plugins.formats.inference.spellings import unify_spellings

_MARKER_ARRAY = pa.array(sorted(MISSING_VALUE_MARKERS))
_UNDECLARED_CODE = -2


def nullify_missing(cells: StringArray) -> StringArray:
    """Trim `cells`, and replace the markers of a missing value with null."""
    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(cells, _MARKER_ARRAY)
    return pc.if_else(is_missing, pa.scalar(None, pa.string()), cells) if is_missing.true_count else cells


def find_missing_labels(column: Column) -> BoolArray:
    values, indices = column.distinct_values
    return np.array([*(value in column.non_levels for value in values), True])[indices]


def get_missing_markers(column: Column) -> frozenset[str]:
    """Return the markers of a missing value in `column`. Among EU and US, NA is North America or Namibia."""
    values = set(column.distinct_values[0]) - MISSING_VALUE_MARKERS
    two_letter_count = sum(len(value) == 2 for value in values)
    are_codes = all(value.isalpha() and value.isupper() for value in values) and "YES" not in values
    has_regions = not values.isdisjoint({"EU", "EMEA", "APAC", "LATAM"})
    is_level = has_regions or (are_codes and 2 * two_letter_count >= len(values) > 0)
    return MISSING_VALUE_MARKERS - {"NA"} if is_level else MISSING_VALUE_MARKERS


def to_categorical(column: Column, markers: frozenset[str], case: str | None, notes: list) -> pd.Categorical:
    """Convert `column`, with its levels in declared order or sorted. Undeclared `markers` are missing."""
    values, indices = column.distinct_values
    if column.levels is None:
        counts = Counter[str]()
        for value, count in zip(values, np.bincount(indices).tolist(), strict=False):
            if value not in markers:
                counts[value] += count
        replacements = unify_spellings(counts, case, column.name)
        values = [replacements.get(value, value) for value in values]
        levels = sort_levels(set(values) - markers, ignore_case=bool(replacements))
        if pairs := format_list(" as ".join(map(quote_text, pair)) for pair in replacements.items()):
            notes.append(f"In {quote_text(column.name)}, read {pairs}. case=keep keeps them apart.")
    else:
        levels = list(dict.fromkeys(map(normalize_text, column.levels)))
        levels = [level for level in levels if level not in column.non_levels]
    code_by_value = dict.fromkeys(markers, -1) | {level: code for code, level in enumerate(levels)}
    lookup = [*(code_by_value.get(value, _UNDECLARED_CODE) for value in values), -1]
    codes = np.array(lookup, np.min_scalar_type(-len(levels) - 2)).take(indices)
    if (codes == _UNDECLARED_CODE).any():
        row, level_list = int(codes.argmin()), format_list(map(quote_text, levels))
        problem = f"{column.quote_cell(row)} is not among the declared values ({level_list})."
        raise ColumnError(problem, "Correct it, or add it to the header.", row)
    return pd.Categorical.from_codes(codes, pd.Index(levels, dtype="str"), column.ordered, validate=False)


def recode_levels(values: pd.Categorical, levels: Sequence[str], ordered: bool = False) -> pd.Categorical:
    """Return `values` with the categories `levels`, followed by those of its own that match none of them."""
    codes = np.array(match_levels(levels, values.categories), dtype=int)
    categories = pd.Index([*levels, *values.categories[codes < 0]], dtype="str")
    codes[codes < 0] = range(len(levels), len(categories))
    return pd.Categorical.from_codes(np.append(codes, -1)[values.codes], categories, ordered)


def sort_levels(levels: Iterable[str], *, ignore_case: bool = False) -> list[str]:
    """Sort `levels` numerically if all are numbers, and otherwise as strings."""
    names = sorted(sorted(levels), key=str.casefold) if ignore_case else sorted(levels)
    if any(name[:1].isalpha() for name in names) or np.isnan(numbers := parse_level_numbers(names)).any():
        return names
    return [names[index] for index in np.argsort(numbers, kind="stable")]


def parse_level_numbers(levels: Iterable[str]) -> FloatArray:
    return parse_numbers(pa.array([level.replace(",", ".") for level in levels], pa.string()))
