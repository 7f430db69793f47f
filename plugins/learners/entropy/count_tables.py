"""Count tables: the weights of a node's rows by class and rank.

A table has one row per class and two summary rows. The first summary row holds the total weight of each rank.
The second holds a sum over the classes of n log2 n: of the cells of each level for a nominal attribute, and
of both sides of the cut above each rank otherwise.
"""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import get_nlogn
from noisesweep.plugins.learners.entropy.splitter import (
    ALL,
    KNOWN,
    KnownRows,
    NodeSummary,
    Splitter,
    gather_ranks,
)
from noisesweep.plugins.learners.entropy.training_data import (
    MULTIWAY,
    NOT_SHARED,
    SharedTableLayout,
    TrainingData,
)


class CountTable(NamedTuple):
    """The location of one attribute's table, which covers `width` ranks from `min_rank`.

    Row r starts at `offset + r * stride` in `Splitter.tables`. `subset` is ALL or KNOWN.
    """

    offset: int
    stride: int
    min_rank: int
    width: int
    subset: int


@jit_internal
def build_nominal_table(data: TrainingData, splitter: Splitter, rows: IntArray, summary: NodeSummary) -> None:
    """Build the table shared by the nominal attributes with few levels, in one pass over `rows`."""
    if data.nominal_layout.width:
        clear_cells(splitter.tables[: summary.class_count * data.nominal_layout.width])
        add_rows(splitter.tables, data.nominal_layout, splitter, rows)
        _summarize_levels(splitter.tables, data.nominal_layout.width, summary, data.nlogn)


@jit_internal_inline
def add_rows(table: FloatArray, layout: SharedTableLayout, splitter: Splitter, rows: IntArray) -> None:
    for index in range(len(rows)):
        start = np.uint64(splitter.row_classes[ALL, index] * layout.width)
        weight = splitter.row_weights[ALL, index]
        columns = layout.row_columns[rows[index]]
        for attribute in range(len(columns)):
            table[start + columns[attribute]] += weight


@jit_internal_inline
def get_level_table(
    data: TrainingData, splitter: Splitter, rows: IntArray, summary: NodeSummary, attribute: int
) -> CountTable:
    """Return the table of a nominal `attribute`. `build_nominal_table` must have been called."""
    if data.attributes[attribute].nominal_offset != NOT_SHARED:
        return slice_nominal_table(data, splitter, summary, attribute)
    return _build_level_table(data, splitter, rows, summary, attribute)


@jit_internal
def _build_level_table(
    data: TrainingData, splitter: Splitter, rows: IntArray, summary: NodeSummary, attribute: int
) -> CountTable:
    known_rows = gather_ranks(data, splitter, rows, summary, attribute)
    return build_count_table(data, splitter, summary, attribute, known_rows)


@jit_internal_inline
def slice_nominal_table(
    data: TrainingData, splitter: Splitter, summary: NodeSummary, attribute: int
) -> CountTable:
    """Return the columns of `attribute` in the shared nominal table.

    The column after its last level counts the missing values.
    """
    attribute_info, stride, subset = data.attributes[attribute], data.nominal_layout.width, ALL
    missing_cells = splitter.tables[attribute_info.nominal_offset + attribute_info.rank_count :]
    if attribute_info.has_missing and missing_cells[summary.class_count * stride] > 0:
        subset = KNOWN
        for class_index in range(summary.class_count):
            splitter.class_weights[KNOWN, class_index] = max(
                splitter.class_weights[ALL, class_index] - missing_cells[class_index * stride], 0.0
            )
    return CountTable(attribute_info.nominal_offset, stride, 0, attribute_info.rank_count, subset)


@jit_internal_inline
def build_count_table(
    data: TrainingData, splitter: Splitter, summary: NodeSummary, attribute: int, known_rows: KnownRows
) -> CountTable:
    """Build the temporary table of `attribute`, from the ranks that `gather_ranks` collected."""
    subset, row_count, min_rank, width = known_rows
    offset = splitter.scratch_offset
    table = splitter.tables[offset : offset + (summary.class_count + 2) * width]
    row_classes = splitter.row_classes[subset]
    weights = splitter.row_weights[subset]
    ranks = splitter.sorter.ranks
    clear_cells(table)
    for index in range(row_count):
        table[np.uint64(row_classes[index] * width + ranks[index] - min_rank)] += weights[index]
    if data.attributes[attribute].kind >= MULTIWAY:
        _summarize_levels(table, width, summary, data.nlogn)
    else:
        _summarize_cuts(table, width, splitter.class_weights[subset], summary, data.nlogn)
    return CountTable(offset, width, min_rank, width, subset)


@jit_internal
def _summarize_levels(table: FloatArray, width: int, summary: NodeSummary, nlogn: FloatArray) -> None:
    rank_weights, terms = table[summary.class_count * width :], table[(summary.class_count + 1) * width :]
    clear_cells(rank_weights[: 2 * width])
    for class_index in range(summary.class_count):
        cells = table[class_index * width :]
        for level in range(width):
            rank_weights[level] += cells[level]
            terms[level] += get_nlogn(cells[level], nlogn, summary.has_integer_weights)


@jit_internal_inline
def _summarize_cuts(
    table: FloatArray, width: int, class_weights: FloatArray, summary: NodeSummary, nlogn: FloatArray
) -> None:
    sum_over_classes(table, width, summary.class_count)
    for class_index in range(summary.class_count):
        add_class_terms(
            table[class_index * width :],
            table[-width:],
            class_weights[class_index],
            nlogn,
            summary.has_integer_weights,
        )


@jit_internal_inline
def sum_over_classes(table: FloatArray, width: int, class_count: int) -> None:
    rank_weights = table[class_count * width :]
    for class_index in range(class_count):
        cells = table[class_index * width :]
        for rank in range(width):
            rank_weights[rank] += cells[rank]


@jit_internal_inline
def add_class_terms(
    cells: FloatArray,
    terms: FloatArray,
    class_weight: float,
    nlogn: FloatArray,
    is_integer: bool,
) -> None:
    """Add to `terms`, for each cut, the left and right terms of the class row `cells`."""
    left_weight = 0.0
    for rank in range(len(terms)):
        left_weight += cells[rank]
        terms[rank] += get_nlogn(left_weight, nlogn, is_integer) + get_nlogn(
            class_weight - left_weight, nlogn, is_integer
        )


@jit_internal_inline
def clear_cells(cells: FloatArray) -> None:
    for cell in range(len(cells)):
        cells[cell] = 0.0
