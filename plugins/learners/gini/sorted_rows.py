"""The rows of one node, sorted by one attribute.

Nothing is presorted: a node sorts only its candidate attributes, which are few in a random forest.
"""

from typing import NamedTuple, cast

import numpy as np

from noisesweep import IntArray, Table
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins._shared.sorting import Sorter, create_sorter, sort_ranks
from noisesweep.plugins.learners.gini.bag import EXAMPLE
from noisesweep.plugins.learners.records import Record, Records, create_record_dtype

INDEX_MASK = 2**32 - 1  # The low half of a sort key.
MAX_CELLS_PER_ROW = 2  # Reading a larger rank-by-label histogram costs more than sorting the rows.
MAX_SCALAR_SORT_ROWS = 7
HISTOGRAM_LANE_COUNT = 4  # Must be a power of two.
# Numba types a literal 0 as a type of its own, and would compile each callee again for it.
ZERO = cast(int, np.int64(0))
LABEL_SUMS = create_record_dtype(
    class_index="i8", copies="i8", node_weight="f8", known_weight="f8", left_weight="f8", coefficient="f8"
)
BIN = create_record_dtype(weight="f8", max_gain="f8", is_candidate="i8")


class SortedNodeRows(NamedTuple):
    """The workspace that holds the current node. Its classes are renumbered as *labels*, without gaps.

    examples: an EXAMPLE for each row of the node, followed by any that merge several rows.
    labels: a LABEL_SUMS for each label.
    class_labels: the label of each class while a node is being loaded, and otherwise -1.
    sorter: its `keys` are the sorted *entries*, each `rank << 32 | index in examples`.
    histogram: an EXAMPLE for each rank or bin, and label. It is all zeros between uses.
    bins: a BIN for each range of ranks, in a large node.
    has_unit_weights: whether each example's weight equals its copies.
    """

    examples: Records
    labels: Records
    class_labels: IntArray
    sorter: Sorter
    histogram: Records
    bins: Records
    has_unit_weights: bool


def create_sorted_rows(table: Table, has_unit_weights: bool) -> SortedNodeRows:
    row_count, class_count = len(table), len(table.classes)
    return SortedNodeRows(
        np.empty(3 * row_count, EXAMPLE),
        np.empty(max(class_count, 3), LABEL_SUMS),
        np.full(class_count, -1, np.int32),
        create_sorter(2 * row_count),
        np.zeros(MAX_CELLS_PER_ROW * row_count, EXAMPLE),
        np.empty(row_count, BIN),
        has_unit_weights,
    )


@jit_internal_inline
def get_rank(node_rows: SortedNodeRows, entry: int) -> int:
    return node_rows.sorter.keys[np.uint32(entry)] >> 32


@jit_internal_inline
def get_example(node_rows: SortedNodeRows, entry: int) -> Record:
    return node_rows.examples[node_rows.sorter.keys[np.uint32(entry)] & INDEX_MASK]


@jit_internal_inline
def load_node(node_rows: SortedNodeRows, bag_examples: Records, rows: IntArray) -> int:
    """Fill `examples` and `labels` of `node_rows` from `bag_examples[rows]`. Return the number of labels.

    Labels are numbered in order of first appearance.
    """
    examples, labels = node_rows.examples[: len(rows)], node_rows.labels
    for index in range(len(rows)):  # In a loop of their own, the cache misses overlap.
        source, example = bag_examples[rows[index]], examples[index]
        example.label, example.copies, example.weight = source.label, source.copies, source.weight
    if len(node_rows.class_labels) == 2 and len(rows):
        label_count = _relabel_two_classes(examples, labels)
    else:
        label_count = _relabel_classes(examples, labels, node_rows.class_labels)
    for label in range(label_count):
        labels[label].node_weight = labels[label].copies if node_rows.has_unit_weights else 0
    if not node_rows.has_unit_weights:
        for index in range(len(rows)):
            labels[examples[index].label].node_weight += examples[index].weight
    return label_count


@jit_internal_inline
def _relabel_classes(examples: Records, labels: Records, class_labels: IntArray) -> int:
    """Replace the class indices in `examples` by labels, and count their copies. Return the label count."""
    label_count = 0
    for index in range(len(examples)):
        example = examples[index]
        class_index = example.label
        if class_labels[class_index] < 0:
            class_labels[class_index] = label_count
            sums = labels[np.uint32(label_count)]
            sums.class_index, sums.copies = class_index, 0
            label_count += 1
        example.label = label = np.uint32(class_labels[class_index])
        labels[label].copies += example.copies
    for index in range(label_count):
        class_labels[np.uint32(labels[index].class_index)] = -1
    return label_count


@jit_internal_inline
def _relabel_two_classes(examples: Records, labels: Records) -> int:
    """Do `_relabel_classes` for a table of two classes, which needs no lookup."""
    first_class, copies, second_copies = np.int64(examples[0].label), ZERO, ZERO
    for index in range(len(examples)):
        example = examples[index]
        example.label = label = example.label ^ first_class
        copies, second_copies = copies + example.copies, second_copies + example.copies * label
    labels[0].class_index, labels[0].copies = first_class, copies - second_copies
    labels[1].class_index, labels[1].copies = 1 - first_class, second_copies
    return 1 + (second_copies > 0)


@jit_internal_inline
def sort_node_rows(
    node_rows: SortedNodeRows, ranks: IntArray, missing_rank: int, rows: IntArray, label_count: int
) -> tuple[int, int]:
    """Sort the loaded `rows` by `ranks`. Return the number of entries with a known value, and of all."""
    entry_count = len(rows)
    if (missing_rank + 1) * label_count <= MAX_CELLS_PER_ROW * entry_count:
        entry_count = _merge_equal_rows(node_rows, ranks, rows, missing_rank + 1, label_count)
    else:
        gather_ranks(ranks, rows, node_rows.sorter.ranks)
        sort_keys(node_rows.sorter, entry_count, missing_rank, ZERO + MAX_SCALAR_SORT_ROWS)
    known_count = entry_count
    while known_count > 0 and get_rank(node_rows, known_count - 1) == missing_rank:
        known_count -= 1
    return known_count, entry_count


@jit_internal_inline
def sort_keys(sorter: Sorter, count: int, max_rank: int, max_scalar_count: int) -> None:
    """Sort as `sort_ranks` does, but avoid its setup cost if `count` is at most `max_scalar_count`."""
    if count > max_scalar_count:
        sort_ranks(sorter, count, ZERO, max_rank)
        return
    for index in range(count):
        rank, sorted_index = sorter.ranks[index], 0
        for other_index in range(count):
            sorted_index += sorter.ranks[other_index] < rank + (other_index < index)
        sorter.keys[np.uint32(sorted_index)] = np.int64(rank) << 32 | index


@jit_internal_inline
def gather_ranks(ranks: IntArray, rows: IntArray, output: IntArray) -> None:
    for index in range(len(rows)):
        output[index] = ranks[rows[index]]


@jit_internal_inline
def find_rank_range(ranks: IntArray) -> tuple[int, int]:
    min_rank = max_rank = ranks[0]
    for index in range(len(ranks)):
        min_rank, max_rank = min(min_rank, ranks[index]), max(max_rank, ranks[index])
    return ZERO + min_rank, ZERO + max_rank


@jit_internal_inline
def _fill_rank_histogram(
    node_rows: SortedNodeRows, ranks: IntArray, rows: IntArray, cell_count: int, label_count: int
) -> None:
    """Sum the weights and copies of `rows` by rank and label, into the first `cell_count` histogram cells.

    A large node alternates among several histograms, so that additions to one cell do not form a chain.
    """
    histogram = node_rows.histogram
    lane_count = HISTOGRAM_LANE_COUNT if 2 * HISTOGRAM_LANE_COUNT * cell_count <= len(rows) else 1
    for index in range(len(rows)):
        example, lane_start = node_rows.examples[index], (index & lane_count - 1) * cell_count
        cell = histogram[np.uint32(lane_start + ranks[rows[index]] * label_count + example.label)]
        cell.weight += example.weight
        cell.copies += example.copies
    for index in range(lane_count * cell_count - 1, cell_count - 1, -1):
        cell, target = histogram[np.uint32(index)], histogram[np.uint32(index - cell_count)]
        target.weight, target.copies = target.weight + cell.weight, target.copies + cell.copies
        cell.copies, cell.weight = 0, 0.0


@jit_internal_inline
def _merge_equal_rows(
    node_rows: SortedNodeRows, ranks: IntArray, rows: IntArray, rank_count: int, label_count: int
) -> int:
    """Write one entry for each rank and label among `rows`, without sorting. Return the number of entries."""
    _fill_rank_histogram(node_rows, ranks, rows, rank_count * label_count, label_count)
    entry_count = 0
    for rank in range(rank_count):
        for label in range(label_count):
            cell = node_rows.histogram[np.uint32(rank * label_count + label)]
            example = node_rows.examples[np.uint32(len(rows) + entry_count)]
            example.label, example.copies, example.weight = label, cell.copies, cell.weight
            node_rows.sorter.keys[np.uint32(entry_count)] = rank << 32 | len(rows) + entry_count
            entry_count += cell.copies > 0
            cell.copies, cell.weight = 0, 0.0
    return entry_count
