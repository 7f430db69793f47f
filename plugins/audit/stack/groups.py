"""The groups of rows that the stack holds out together."""

import numpy as np
import pandas as pd

from noisesweep import BoolArray, IntArray, Table
from noisesweep.plugins._shared.duplicate_rows import group_duplicate_rows, merge_groups
from noisesweep.plugins.audit.stack.separation import MIN_CLASS_SIZE

# Shorter texts, such as "thank you", are often equal by chance.
MIN_DUPLICATE_TEXT_LENGTH = 20
# A class cannot be learned without a group that holds more than this fraction of its rows.
MAX_GROUP_FRACTION_OF_CLASS = 2 / 3


def assign_groups(table: Table) -> IntArray:
    """Return each row's group, numbered from 0: the table's groups, merged wherever rows are duplicates."""
    groups = table.groups
    if table.text:
        duplicates = _group_duplicate_texts(table)
        groups = duplicates if groups is None else merge_groups(groups, duplicates)
    elif table.attributes:
        groups = group_duplicate_rows(table)
    return np.arange(len(table)) if groups is None else pd.factorize(groups)[0]


def find_unassessed_rows(y: IntArray, groups: IntArray) -> BoolArray:
    """Return a mask of the rows whose group holds most of the rows that have their label."""
    pair_indices = pd.factorize(groups.astype(np.int64) * (y.max() + 1) + y)[0]
    pair_sizes = np.bincount(pair_indices)[pair_indices]
    return (pair_sizes >= MIN_CLASS_SIZE) & (pair_sizes > MAX_GROUP_FRACTION_OF_CLASS * np.bincount(y)[y])


def _group_duplicate_texts(table: Table) -> IntArray:
    """Group the rows that are equal in all text columns, whatever their other attributes."""
    texts = ["\n".join(values) for values in zip(*table.text.values(), strict=True)]
    keys = [text if len(text) >= MIN_DUPLICATE_TEXT_LENGTH else index for index, text in enumerate(texts)]
    return pd.factorize(np.array(keys, object))[0]
