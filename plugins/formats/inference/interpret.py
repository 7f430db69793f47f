"""Conversion of a raw table to a Dataset. Every format passes through it, so the same rules hold for all."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import BoolArray, Dataset, IntArray, NoisesweepError
from noisesweep._utils.formatting import format_count, format_list, quote_text
from noisesweep.components.values import format_cell, match_levels
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.formats.inference.levels import find_missing_labels, recode_levels
from noisesweep.plugins.formats.inference.quantities import QuantityParser
from noisesweep.plugins.formats.inference.raw import ColumnError, RawTable
from noisesweep.plugins.formats.inference.selection import Selection
from noisesweep.plugins.formats.inference.table_reader import TableReader
from noisesweep.plugins.formats.inference.totals import find_total_rows

_ROW_FIELDS = ("X", "y", "lines", "ids", "groups", "time", "observed")


@dataclass(frozen=True)
class Provenance:
    """A `dataset`, the indices of its `rows` in `raw`, and the `reader` that parsed them."""

    dataset: Dataset
    raw: RawTable
    rows: IntArray
    is_total: BoolArray
    reader: TableReader


def interpret_table(raw: RawTable, options: ReadOptions) -> Dataset:
    if len(raw.lines) == 0:
        raise NoisesweepError(f"{raw.origin} has no data rows.")
    parent = raw.parent
    if parent and parent.observed is not None and not options.observed:
        options = replace(options, observed=tuple(map(format_cell, pd.DataFrame(parent.observed))))
    if options.roles_only:
        return replace(TableReader(raw, options).read(), original=raw)
    selection = Selection(raw, options)
    notes = [*raw.notes, *selection.notes]
    is_total = find_total_rows(raw, selection.target, options)
    is_unlabelled = find_missing_labels(selection.target) & ~is_total
    for mask, description in ((is_total, "of totals"), (is_unlabelled, "with no label")):
        if mask.any():
            lines = format_list(raw.lines[mask][:6])
            rows_text = format_count(int(mask.sum()), "row")
            notes.append(f"Dropped {rows_text} {description} ({raw.line_noun} {lines}).")
    if not len(rows := np.flatnonzero(~(is_total | is_unlabelled))):
        error = ColumnError("there are no labels.", "Name the class column with target=NAME.")
        raise raw.make_error(selection.target, error)
    labelled_table = raw if len(rows) == len(raw.lines) else raw.take(rows)
    index = pd.RangeIndex(len(rows)) if labelled_table is raw else pd.Index(rows)
    reader = TableReader(labelled_table, options)
    dataset = reader.read()
    source = str(raw.path.resolve()) if raw.path else parent.source if parent else None
    dataset = replace(dataset, notes=(*notes, *dataset.notes), source=source)
    if parent is not None:
        index = index if parent.lines is None else parent.X.index[rows]
        for field in ("lines", "ids", "groups", "time"):
            if not getattr(options, field, None) and (values := getattr(parent, field)) is not None:
                values = (pd.DataFrame if field == "ids" else pd.Series)(values).iloc[rows]
                dataset = replace(dataset, **{field: values})
    for field in _ROW_FIELDS:
        if (values := getattr(dataset, field)) is not None:
            values.index = index
    if options.keep_label_type and raw.path is None and raw.frame is not None:
        dataset = _restore_label_type(dataset, raw.frame.iloc[:, selection.target.index])
    result = _concatenate(options.training_set, dataset) if options.training_set else dataset
    return replace(result, original=Provenance(dataset, raw, rows, is_total, reader))


def to_text_dataset(raw: RawTable) -> Dataset:
    """Return a data set whose X has every cell of `raw` as a string, and is indexed by line."""
    cells = pd.DataFrame({column.name: column.as_text().to_pandas() for column in raw.columns})
    cells = cells.mask(cells == "").set_axis(pd.Index(raw.lines, name=raw.line_noun))
    unnamed_columns = tuple(column.name for column in raw.columns if not column.is_named)
    # Columns are parsed one at a time later, and a column of values such as 1.065 does not show the mark.
    decimal = QuantityParser(raw, raw.columns, ReadOptions()).decimal
    cells.attrs = {"origin": raw.origin, "notes": raw.notes, "unnamed": unnamed_columns, "decimal": decimal}
    return Dataset(cells, pd.Series(), raw.name, original=raw)


def _restore_label_type(dataset: Dataset, source_labels: pd.Series) -> Dataset:
    """Convert the classes from strings back to the values of `source_labels`, which they were read from."""
    if pd.api.types.is_string_dtype(values := pd.Categorical(source_labels).categories):
        return dataset

    def restore_type(labels: pd.Series) -> pd.Series:
        matches = zip(classes := labels.cat.categories, match_levels(values.tolist(), classes), strict=True)
        return labels.cat.rename_categories({name: values[index] for name, index in matches if index >= 0})

    observed = None if dataset.observed is None else dataset.observed.apply(restore_type)
    return replace(dataset, y=restore_type(dataset.y), observed=observed)


def _concatenate(training_set: Dataset, test_set: Dataset) -> Dataset:
    """Append `test_set` to `training_set`. A field that it lacks is missing, and the index continues."""

    def append_rows(head: Any, tail: Any) -> Any:
        if head is None:
            return None
        tail = head.iloc[:0].reindex(test_set.X.index) if tail is None else tail
        if isinstance(head, pd.DataFrame):
            return pd.DataFrame({name: append_rows(column, tail.get(name)) for name, column in head.items()})
        if isinstance(head.dtype, pd.CategoricalDtype):
            levels = head.cat.categories
            tail = pd.Series(recode_levels(pd.Categorical(tail), levels, head.cat.ordered), tail.index)
            if tail.nunique() > 1 and head.notna().any() and not tail.isin(levels).any():
                raise NoisesweepError(
                    f"No value of {quote_text(head.name)} in {test_set.name} is known from "
                    f"{training_set.name} ({format_list(map(quote_text, levels))}). Spell them alike in both."
                )
            head = head.cat.set_categories(tail.cat.categories)
        return pd.concat([head, tail.set_axis(tail.index + head.index.max() + 1)]).rename(head.name)

    fields = {name: append_rows(getattr(training_set, name), getattr(test_set, name)) for name in _ROW_FIELDS}
    fields["X"].attrs = training_set.X.attrs
    test_notes = (f"{test_set.name}: {note}" for note in test_set.notes)
    return replace(training_set, notes=(*training_set.notes, *test_notes), **fields)
