"""The training set in the form that the entropy kernels read."""

from functools import cache
from typing import NamedTuple

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Sample, Table
from noisesweep.plugins._shared.core import as_read_only, differ_beyond_rounding
from noisesweep.plugins.learners.columns import RankedColumns, get_ranked_columns
from noisesweep.plugins.learners.entropy.options import WEKA_MIN_GAP, TreeOptions
from noisesweep.plugins.learners.records import Records, create_record_dtype

# The kinds of test. Those below MULTIWAY are binary cuts.
NUMERIC, ORDERED, MULTIWAY, GROUPED, EXCLUDED = range(5)

MAX_SHARED_LEVELS, MAX_SHARED_VALUES = 64, 32
NOT_SHARED = -1
MAX_NLOGN_LENGTH = 2**22

ATTRIBUTE = create_record_dtype(
    kind="i8",
    rank_count="i8",  # The number of distinct values or declared levels; also the rank of a missing value.
    value_offset="i8",  # The start of its values in `TrainingData.values`.
    nominal_offset="i8",  # Its first column in the shared nominal table, or NOT_SHARED.
    numeric_offset="i8",  # Its first column in the shared numeric table, or NOT_SHARED.
    has_missing="?",
    has_close_values="?",  # Some adjacent values are at most WEKA_MIN_GAP apart.
)


class SharedTableLayout(NamedTuple):
    """The layout of a count table of `width` columns that several attributes share.

    row_columns: uint32 (rows, sharing attributes), the table column of each value.
    """

    row_columns: IntArray
    width: int


type AttributeData = tuple[IntArray, FloatArray, Records, SharedTableLayout, SharedTableLayout, int]


class TrainingData(NamedTuple):
    """The attributes, labels and weights of one fit.

    ranks, values: as in `RankedColumns`.
    attributes: one ATTRIBUTE record per attribute.
    nominal_layout: the table of the nominal attributes with at most MAX_SHARED_LEVELS levels.
    numeric_layout: the table of the numeric attributes with at most MAX_SHARED_VALUES values, none missing.
    rows: the indices of the sampled rows, contiguous for each node. `row_buffer` has the same length.
    row_weights: the weight of each row at the current node, by row index.
    cost_multipliers: the factor by which misclassification costs scale each class's weights.
    nlogn: n log2 n for the integers. With `has_integer_weights`, it covers every weight that can arise.
    """

    ranks: IntArray
    values: FloatArray
    attributes: Records
    nominal_layout: SharedTableLayout
    numeric_layout: SharedTableLayout
    max_level_count: int
    y: IntArray
    copies: IntArray
    rows: IntArray
    row_buffer: IntArray
    row_weights: FloatArray
    cost_multipliers: FloatArray
    nlogn: FloatArray
    total_copies: int
    is_weighted: bool
    has_integer_weights: bool


def prepare_training_data(
    table: Table,
    sample: Sample,
    options: TreeOptions,
    cost_multipliers: FloatArray | None = None,
    excluded_mask: BoolArray | None = None,
) -> TrainingData:
    """Prepare `table` and `sample` for the kernels. No attribute in `excluded_mask` will be tested."""
    attribute_data = get_attribute_data(
        table, options.original_precision, options.is_c50, options.group_levels
    )
    ranks, values, attributes, nominal_layout, numeric_layout, max_level_count = attribute_data
    if excluded_mask is not None:
        attributes = attributes.copy()
        attributes["kind"][excluded_mask] = EXCLUDED
        attributes.flags.writeable = False
    rows = (sample.copies > 0).nonzero()[0].astype(np.uint32)
    total_copies, is_weighted = int(sample.copies.sum()), sample.weights is not None
    return TrainingData(
        ranks,
        values,
        attributes,
        nominal_layout,
        numeric_layout,
        max_level_count,
        y=table.y,
        copies=sample.copies,
        rows=rows,
        row_buffer=np.empty_like(rows),
        row_weights=sample.row_weights,
        cost_multipliers=np.ones(len(table.classes)) if cost_multipliers is None else cost_multipliers,
        nlogn=_build_nlogn_table(min(1 << total_copies.bit_length(), MAX_NLOGN_LENGTH)),
        total_copies=total_copies,
        is_weighted=is_weighted,
        has_integer_weights=not is_weighted and not table.has_missing and total_copies < MAX_NLOGN_LENGTH,
    )


def get_attribute_data(
    table: Table, original_precision: bool, is_c50: bool = False, group_levels: bool = False
) -> AttributeData:
    """Return the leading fields of `TrainingData`, which depend on neither labels nor weights."""
    return table.cached_on_attributes(_prepare_attributes, is_c50, original_precision, group_levels)


def get_columns(table: Table, options: TreeOptions) -> RankedColumns:
    return get_ranked_columns(table, options.original_precision and options.is_c50)


def get_attribute_kinds(table: Table, is_c50: bool, group_levels: bool) -> IntArray:
    level_counts = table.level_counts
    kinds = np.where(level_counts, MULTIWAY, NUMERIC)
    for column in np.flatnonzero(level_counts > 2) if is_c50 else ():
        kinds[column] = ORDERED if table.attributes[column].ordered else GROUPED if group_levels else MULTIWAY
    return kinds


def _prepare_attributes(
    table: Table, is_c50: bool, original_precision: bool, group_levels: bool
) -> AttributeData:
    columns = get_ranked_columns(table, original_precision and is_c50)
    attributes = np.zeros(len(columns.sizes), ATTRIBUTE)
    attributes["kind"] = kinds = get_attribute_kinds(table, is_c50, group_levels)
    attributes["rank_count"], attributes["value_offset"] = columns.sizes, columns.starts[:-1]
    if table.has_missing:
        attributes["has_missing"] = columns.ranks.max(axis=1) == columns.sizes
    if original_precision and not is_c50:
        is_close = np.append(columns.values[:-1] + WEKA_MIN_GAP >= columns.values[1:], False)
        attributes["has_close_values"] = np.logical_or.reduceat(is_close, columns.starts[:-1])
    if not original_precision:
        attributes["kind"][_find_constant_columns(columns)] = EXCLUDED

    widths, is_cut = columns.sizes + attributes["has_missing"], attributes["kind"] < MULTIWAY
    nominal_layout, attributes["nominal_offset"] = _create_layout(
        columns, widths, (kinds >= MULTIWAY) & (columns.sizes <= MAX_SHARED_LEVELS)
    )
    numeric_layout, attributes["numeric_offset"] = _create_layout(
        columns,
        widths,
        is_cut & (widths <= MAX_SHARED_VALUES) & ~attributes["has_missing"],
    )
    attributes.flags.writeable = False
    return (
        columns.ranks,
        columns.values,
        attributes,
        nominal_layout,
        numeric_layout,
        int(columns.levels.max(initial=0)),
    )


def _create_layout(
    columns: RankedColumns, widths: IntArray, is_shared: BoolArray
) -> tuple[SharedTableLayout, IntArray]:
    """Return the layout of the table for the attributes in `is_shared`, and each one's first column."""
    widths = widths * is_shared
    offsets = np.where(is_shared, widths.cumsum() - widths, NOT_SHARED).astype(np.int32)
    row_columns = np.add(columns.ranks[is_shared].T, offsets[is_shared], order="C").view(np.uint32)
    return SharedTableLayout(as_read_only(row_columns, np.uint32), int(widths.sum())), offsets


def _find_constant_columns(columns: RankedColumns) -> BoolArray:
    """Return a mask of the columns whose values differ only by rounding, such as 0.3 and 0.1 + 0.2."""
    min_values, max_values = columns.values[columns.starts[:-1]], columns.values[columns.starts[1:] - 2]
    is_narrow = (columns.sizes > 1) & (max_values / 2 - min_values / 2 < 1e-6 * np.abs(min_values))
    return is_narrow & ~differ_beyond_rounding(min_values, max_values) if is_narrow.any() else is_narrow


@cache
def _build_nlogn_table(length: int) -> FloatArray:
    numbers = np.arange(length, dtype=np.float64)
    return as_read_only(numbers * np.log2(np.maximum(numbers, 1)), np.float64)
