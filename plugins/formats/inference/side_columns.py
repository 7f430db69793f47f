"""The columns that accompany the attributes: ids, groups and observed labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import MISSING_LABEL_MARKERS, MISSING_VALUE_MARKERS
from noisesweep.data.dataset import encode_groups
from noisesweep.plugins._shared.duplicate_rows import merge_groups
from noisesweep.plugins.formats.inference.levels import nullify_missing, recode_levels, to_categorical
from noisesweep.plugins.formats.inference.raw import Column, ColumnError, RawTable, format_override

_MAX_JOINED_GROUP_FRACTION = 0.05  # A larger group would unbalance ten folds.


def read_ids(column: Column) -> pd.Series:
    return pd.Series(nullify_missing(column.as_text()).to_pandas(), name=column.name)


def join_groups(id_columns: Sequence[pd.Series], notes: list[str]) -> pd.Series | None:
    """Return groups in which rows that share a value of any of `id_columns` are together.

    The id that links the most rows comes first. Another is skipped if it would chain them into a large group.
    """
    if not id_columns:
        return None
    primary_id, *other_ids = sorted(id_columns, key=lambda ids: encode_groups(ids).max())
    codes, names = encode_groups(primary_id), [primary_id.name]
    for ids in other_ids:
        joined_codes = merge_groups(codes, encode_groups(ids))
        max_size = max(_MAX_JOINED_GROUP_FRACTION * len(codes), int(np.bincount(codes).max()))
        if np.bincount(joined_codes).max() > max_size:
            notes.append(
                f"The groups follow {quote_text(primary_id.name)} and not {quote_text(ids.name)}, because "
                "both together would chain many rows into one group. groups=COLUMN chooses."
            )
        else:
            codes, names = joined_codes, [*names, ids.name]
    if len(names) == 1:
        return primary_id
    group_names = primary_id.fillna(pd.Series(codes).map("group {}".format))
    return group_names.groupby(codes).transform("first").rename(" and ".join(map(str, names)))


def read_observed_labels(
    raw: RawTable, columns: Sequence[Column], classes: Sequence[str], notes: list[str]
) -> pd.DataFrame | None:
    """Return `columns` as categoricals of `classes`, followed by the classes that only `columns` have."""
    if not columns:
        return None
    markers = MISSING_LABEL_MARKERS | (MISSING_VALUE_MARKERS - set(classes))
    levels, labels_by_name = list(classes), {}
    for column in columns:
        cells = to_categorical(column, markers, "keep", notes).remove_unused_categories()
        labels = labels_by_name[column.name] = recode_levels(cells, levels)
        if len(cells.categories) > 1 and not labels.isin(classes).any():
            actual, expected = (format_list(map(quote_text, names)) for names in (cells.categories, classes))
            problem = f"none of its labels ({actual}) is a class ({expected})."
            advice = f"Spell them alike, or use {format_override('drop', column.name)}."
            raise raw.make_error(column, ColumnError(problem, advice))
        levels = labels.categories.tolist()
    if (new_classes := format_list(map(quote_text, levels[len(classes) :]))) and raw.parent is None:
        advice = "Write ? or nothing where no label was given."
        notes.append(f"Only observed labels name {new_classes}, and each counts as a class. {advice}")
    return pd.DataFrame({name: labels.set_categories(levels) for name, labels in labels_by_name.items()})
