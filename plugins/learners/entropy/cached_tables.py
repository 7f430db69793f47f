"""The integer count tables that PART caches, and the best split of an attribute from its table.

All attributes share one table per node, with a column for each rank and a row for each class.
"""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import compute_split_terms
from noisesweep.plugins.learners.entropy.cuts import NO_CUT, IntegerNode, set_cut_candidate
from noisesweep.plugins.learners.records import Record, Records, create_record_dtype

MAX_UNTRIMMED_WIDTH = 16  # Loops of a constant length are faster than slightly shorter ones.
# Impurities are compared as integers of this precision, which compiles to branch-free code.
FIXED_POINT_SCALE = 2.0**32

# The table columns `offset:offset + width` of one attribute.
SEGMENT = create_record_dtype(attribute="i8", offset="i8", width="i8", is_nominal="?")


class CachedTable(NamedTuple):
    """The count table of one set of rows, for the attributes of `segments`.

    counts: int32 (classes + 1, columns). The last row holds the totals. An absent class's row is undefined.
    terms: (columns,), the sum over the classes of n log2 n: of the cell for a nominal attribute, and of both
        sides of the cut above the column for a numeric one.
    ranges: (segments, 2), the start and end of the columns that may have weight. Only their terms are valid.
    term_buffer: room for the terms of one class, by left weight.
    width: the number of columns in use.
    """

    segments: Records
    counts: IntArray
    terms: FloatArray
    ranges: IntArray
    term_buffer: FloatArray
    width: int


@jit_internal_inline
def add_table_rows(
    table: CachedTable, row_columns: IntArray, y: IntArray, copies: IntArray, rows: IntArray, sign: int
) -> None:
    """Add `sign` times the `copies` of `rows` to the class rows of `table`."""
    for row in rows:
        counts, columns, weight = table.counts[np.uint32(y[row])], row_columns[row], sign * copies[row]
        for segment in range(len(table.segments)):
            counts[columns[segment]] += weight


@jit_internal
def update_totals(table: CachedTable, label: int, sign: int) -> None:
    """Add `sign` times the row of class `label` to the totals."""
    counts, totals = table.counts[label], table.counts[-1]
    for column in range(table.width):
        totals[column] += np.int32(sign * counts[column])


@jit_internal_inline
def reset_summary(table: CachedTable) -> None:
    """Set the totals and terms to 0, and the ranges to their full width."""
    totals = table.counts[-1]
    for column in range(table.width):
        totals[column], table.terms[column] = 0, 0.0
    for index, segment in enumerate(table.segments):
        table.ranges[index, 0], table.ranges[index, 1] = segment.offset, segment.offset + segment.width


@jit_internal_inline
def trim_ranges(table: CachedTable) -> None:
    """Exclude the empty columns at both ends of each wide attribute."""
    totals = table.counts[-1]
    for index, segment in enumerate(table.segments):
        if segment.width > MAX_UNTRIMMED_WIDTH:
            start, end = table.ranges[index, 0], table.ranges[index, 1]
            while not totals[np.uint64(start)]:
                start += 1
            while not totals[np.uint64(end - 1)]:
                end -= 1
            table.ranges[index, 0], table.ranges[index, 1] = start, end


@jit_internal
def update_terms(table: CachedTable, label: int, class_weight: int, sign: float, nlogn: FloatArray) -> None:
    """Add `sign` times the terms of class `label` to `table.terms`."""
    if class_weight < 2:  # Every term is 0.
        return
    counts, terms, split_terms = table.counts[label], table.terms, table.term_buffer
    is_tabulated = class_weight < table.width  # Then looking each term up once is cheaper.
    for left_weight in range(class_weight + 1 if is_tabulated else 0):
        split_terms[left_weight] = sign * compute_split_terms(left_weight, class_weight, nlogn)
    for index, segment in enumerate(table.segments):
        columns = range(np.uint64(table.ranges[index, 0]), np.uint64(table.ranges[index, 1]))
        left_weight = 0
        if segment.is_nominal:
            for column in columns:
                terms[column] += sign * nlogn[np.uint32(counts[column])]
        elif is_tabulated:
            for column in columns:
                left_weight += counts[column]
                terms[column] += split_terms[np.uint64(left_weight)]
        else:
            for column in columns:
                left_weight += counts[column]
                terms[column] += sign * compute_split_terms(left_weight, class_weight, nlogn)


@jit_internal_inline
def list_table_points(table: CachedTable, index: int, points: Records) -> int:
    """Write the cut points of `table.segments[index]` to `points`, and return their count."""
    totals, point_count, left_weight = table.counts[-1], 0, 0
    for column in range(np.uint64(table.ranges[index, 0]), np.uint64(table.ranges[index, 1])):
        left_weight += totals[column]
        point = points[np.uint64(point_count)]
        point.rank = np.int64(column) - table.segments[index].offset
        point.left_weight, point.class_terms = left_weight, table.terms[column]
        point_count += totals[column] > 0
    return point_count


@jit_internal_inline
def evaluate_table_cuts(
    table: CachedTable, index: int, node: IntegerNode, nlogn: FloatArray, candidate: Record
) -> None:
    """Store in `candidate` the best cut, if any, of the numeric attribute of `table.segments[index]`."""
    totals, column = table.counts[-1], table.ranges[index, 0]
    left_weight = totals[column]
    while left_weight < node.min_side_weight:
        column += 1
        left_weight += totals[np.uint64(column)]
    best_column, best_weight, cut_count, margin = NO_CUT, 0, 0, int(node.margin * FIXED_POINT_SCALE)
    impurity_limit = int(node.impurity * FIXED_POINT_SCALE) - margin
    while left_weight <= node.weight - node.min_side_weight:
        # An empty column repeats the impurity of the previous one, and so is never selected.
        cut_count += totals[np.uint64(column)] > 0
        branch_terms = compute_split_terms(left_weight, node.weight, nlogn)
        impurity = int((branch_terms - table.terms[np.uint64(column)]) * FIXED_POINT_SCALE)
        is_better = impurity < impurity_limit
        best_column = column if is_better else best_column
        best_weight = left_weight if is_better else best_weight
        impurity_limit = impurity - margin if is_better else impurity_limit
        column += 1
        left_weight += totals[np.uint64(column)]
    if best_column != NO_CUT:
        column = best_column + 1
        while not totals[np.uint64(column)]:
            column += 1
        offset, branch_terms = (
            table.segments[index].offset,
            compute_split_terms(best_weight, node.weight, nlogn),
        )
        decrease = node.impurity - (branch_terms - table.terms[best_column])
        set_cut_candidate(
            candidate, node.weight, cut_count, best_column - offset, column - offset, branch_terms, decrease
        )
