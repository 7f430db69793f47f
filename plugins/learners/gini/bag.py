"""The training rows of one tree. Each node owns a contiguous range of them."""

from typing import NamedTuple

import numpy as np

from noisesweep import IntArray, Table
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.records import Records, create_record_dtype

# One row, or several rows of one label. Numba indexes faster with unsigned integers: they cannot be negative.
EXAMPLE = create_record_dtype(label="u4", copies="u4", weight="f8")


class Bag(NamedTuple):
    """The rows that a tree is grown on.

    examples: an EXAMPLE for each row of the table, whose `label` is its class index.
    rows: the indices of the rows in the bag, grouped by node.
    branches: for each entry of `rows`, the branch that it takes next, 0 or 1.
    buffer: scratch space for `partition_rows`.
    """

    examples: Records
    rows: IntArray
    branches: IntArray
    buffer: IntArray


def create_bag(table: Table) -> Bag:
    examples = np.zeros(len(table), EXAMPLE)
    examples["label"] = table.y
    rows = np.empty(len(table), np.uint32)
    return Bag(examples, rows, np.empty(len(table), np.int64), np.empty_like(rows))


@jit_internal_inline
def partition_rows(bag: Bag, start: int, end: int) -> int:
    """Stably partition `bag.rows[start:end]` by `bag.branches`. Return the index at which branch 1 starts."""
    rows, branches = bag.rows[start:end], bag.branches[start:end]
    left_count = right_count = 0
    for index in range(len(rows)):
        rows[np.uint32(left_count)] = bag.buffer[np.uint32(right_count)] = rows[index]
        left_count += 1 - branches[index]
        right_count += branches[index]
    for index in range(right_count):
        rows[np.uint32(left_count + index)] = bag.buffer[index]
    return start + left_count
