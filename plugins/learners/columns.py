"""A table's columns as ranks, sorted once for every learner, noise level and bag."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray, Table
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.threads import choose_n_jobs, map_in_threads


class RankedColumns(NamedTuple):
    """The ranks and distinct values of every attribute, in read-only, C-contiguous arrays.

    ranks: int32 (attributes, rows). The index of a number among the column's sorted distinct values, or the
        level of a nominal value. A missing value has the rank `sizes[attribute]`.
    sizes: int32 (attributes,). The number of distinct known values, or of declared levels.
    starts: int64 (attributes + 1,). The offset of each attribute's `sizes + 1` entries in `values`.
    values: float64. `values[starts[attribute] + rank]` is the value, or NaN for the missing rank.
    levels: int32 (attributes,). The number of declared levels, or 0 for a numeric attribute.
    """

    ranks: IntArray
    sizes: IntArray
    starts: IntArray
    values: FloatArray
    levels: IntArray


def get_ranked_columns(table: Table, single_precision: bool = False) -> RankedColumns:
    """Return the ranked columns of `table`, cached and shared with its relabelled copies."""
    return table.cached_on_attributes(_rank_columns, single_precision)


def to_single_precision(values: FloatArray) -> FloatArray:
    """Round `values` to the nearest finite float32, and return them as float64."""
    max_float32 = np.finfo(np.float32).max
    return as_read_only(values.clip(-max_float32, max_float32).astype(np.float32), np.float64)


def _rank_columns(table: Table, single_precision: bool) -> RankedColumns:
    level_counts = table.level_counts
    ranks, rank_counts = np.empty(table.X.shape[::-1], dtype=np.int32), level_counts.copy()
    for block in _split_into_blocks(np.flatnonzero(level_counts), len(table)):
        # fmin maps NaN to the level count.
        ranks[block] = np.fmin(table.X.T[block], level_counts[block, None])

    distinct_values = [np.arange(level_count) for level_count in level_counts.tolist()]

    def rank_block(block: IntArray) -> None:
        block_values = np.ascontiguousarray(table.X.T[block])
        ranks[block], rank_counts[block], sorted_values = _rank_numeric_block(
            to_single_precision(block_values) if single_precision else block_values
        )
        for attribute, column_values in zip(
            block.tolist(), np.split(sorted_values, rank_counts[block].cumsum()), strict=False
        ):
            distinct_values[attribute] = column_values

    list(
        map_in_threads(
            rank_block,
            _split_into_blocks(np.flatnonzero(level_counts == 0), len(table)),
            choose_n_jobs(table.X.size),
        )
    )
    starts, missing_entry = _compute_starts(rank_counts), np.array([np.nan])
    values = np.concatenate(
        [part for column_values in distinct_values for part in (column_values, missing_entry)]
    )
    return RankedColumns(
        as_read_only(ranks, np.int32),
        as_read_only(rank_counts, np.int32),
        as_read_only(starts, np.int64),
        as_read_only(values, np.float64),
        level_counts,
    )


def _split_into_blocks(columns: IntArray, row_count: int) -> list[IntArray]:
    """Split `columns` into blocks, to limit the call count on wide tables and the memory on long ones."""
    width = max(1, 2**16 // max(row_count, 1))
    return [columns[start : start + width] for start in range(0, len(columns), width)]


def _rank_numeric_block(block_values: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the ranks, distinct counts and sorted distinct values of `block_values` (attributes, rows)."""
    is_missing = np.isnan(block_values)
    sort_keys = (
        np.where(is_missing, np.inf, block_values) if is_missing.any() else block_values
    )  # NaN disables the fast sort.
    order = sort_keys.argsort(axis=1)
    order += np.arange(len(block_values))[:, None] * block_values.shape[1]
    sorted_values = sort_keys.take(order)
    is_new_value = np.ones(block_values.shape, dtype=bool)
    np.not_equal(sorted_values[:, 1:], sorted_values[:, :-1], out=is_new_value[:, 1:])
    ranks = np.empty(block_values.shape, dtype=np.int32)
    ranks.reshape(-1)[order] = is_new_value.cumsum(axis=1, dtype=np.int32) - 1
    is_new_value &= sorted_values < np.inf
    return ranks, np.count_nonzero(is_new_value, axis=1), sorted_values[is_new_value]


def _compute_starts(rank_counts: IntArray) -> IntArray:
    return np.concatenate(([0], np.cumsum(rank_counts + 1)))
