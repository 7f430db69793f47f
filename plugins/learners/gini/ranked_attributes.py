"""The attribute values as ranks, which are all that the split search reads."""

from typing import NamedTuple

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Table
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.columns import get_ranked_columns


class RankedAttributes(NamedTuple):
    """The ranks of a table's values, and the values that they stand for.

    ranks: uint32 (attributes, rows). A missing value has the rank `value_counts[attribute]`.
    value_counts: (attributes,). The number of distinct known values, or of declared levels.
    value_starts, values: `values[value_starts[attribute] + rank]` is the value of a rank.
    is_ordinal, is_unordered: masks of the nominal attributes whose levels have an order, and have none.
    has_missing: the mask of the attributes that have a missing value.
    """

    ranks: IntArray
    value_counts: IntArray
    value_starts: IntArray
    values: FloatArray
    is_ordinal: BoolArray
    is_unordered: BoolArray
    has_missing: BoolArray


def get_ranked_attributes(table: Table) -> RankedAttributes:
    """Return the ranks of `table`, which are cached for all tables that have the same attribute values."""
    return table.cached_on_attributes(_rank_attributes)


def _rank_attributes(table: Table) -> RankedAttributes:
    ranks, value_counts, value_starts, values, level_counts = get_ranked_columns(table)
    is_ordinal = as_read_only([attribute.ordered for attribute in table.attributes], bool)
    is_unordered = as_read_only((level_counts > 0) & ~is_ordinal, bool)
    unsigned_ranks = as_read_only(ranks.view(np.uint32), np.uint32)
    has_missing = as_read_only(ranks.max(axis=1, initial=-1) == value_counts, bool)
    return RankedAttributes(
        unsigned_ranks, value_counts, value_starts, values, is_ordinal, is_unordered, has_missing
    )


@jit_internal_inline
def compute_threshold(
    attributes: RankedAttributes, attribute: int, left_rank: int, right_rank: int, is_strict: bool
) -> float:
    """Return the midpoint of the values at `left_rank` and `right_rank`, for a test x <= threshold.

    If `is_strict`, return the largest float below the midpoint, which makes the test x < midpoint.
    """
    start = attributes.value_starts[attribute]
    left_value, right_value = attributes.values[start + left_rank], attributes.values[start + right_rank]
    midpoint = left_value / 2 + right_value / 2
    if is_strict or midpoint >= right_value:
        midpoint = np.nextafter(midpoint, -np.inf)
    return max(midpoint, left_value)
