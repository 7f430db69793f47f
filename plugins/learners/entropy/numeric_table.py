"""The count table shared by the numeric attributes with few distinct values, filled in one pass."""

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.entropy.count_tables import (
    CountTable,
    add_class_terms,
    add_rows,
    clear_cells,
    sum_over_classes,
)
from noisesweep.plugins.learners.entropy.cuts import is_table_cheaper
from noisesweep.plugins.learners.entropy.splitter import ALL, NodeSummary, Splitter
from noisesweep.plugins.learners.entropy.training_data import TrainingData


@jit_internal_inline
def build_numeric_table(data: TrainingData, splitter: Splitter, rows: IntArray, summary: NodeSummary) -> bool:
    """Build the shared table from `rows`. Return False instead if separate scans would cost less."""
    layout, table = data.numeric_layout, splitter.tables[splitter.numeric_table_offset :]
    value_count = len(rows) * layout.row_columns.shape[1]
    if not (
        value_count
        and summary.has_integer_weights
        and is_table_cheaper(layout.width, summary.class_count, value_count)
    ):
        return False
    clear_cells(table[: (summary.class_count + 2) * layout.width])
    add_rows(table, layout, splitter, rows)
    sum_over_classes(table, layout.width, summary.class_count)
    return True


@jit_internal_inline
def slice_numeric_table(
    data: TrainingData, splitter: Splitter, summary: NodeSummary, attribute: int
) -> CountTable:
    """Return the columns of `attribute` in the shared table, from its lowest to highest rank at the node."""
    attribute_info, stride = data.attributes[attribute], data.numeric_layout.width
    table = splitter.tables[splitter.numeric_table_offset + attribute_info.numeric_offset :]
    rank_weights, start, end = table[summary.class_count * stride :], 0, attribute_info.rank_count
    while start < end - 1 and rank_weights[start] == 0:
        start += 1
    while start < end - 1 and rank_weights[end - 1] == 0:
        end -= 1
    terms = rank_weights[stride + start : stride + end]
    for class_index in range(summary.class_count if end - start > 1 else 0):
        add_class_terms(
            table[class_index * stride + start :],
            terms,
            splitter.class_weights[ALL, class_index],
            data.nlogn,
            True,
        )
    return CountTable(
        splitter.numeric_table_offset + attribute_info.numeric_offset + start, stride, start, end - start, ALL
    )
