"""PART's split evaluation for integer weights, which reuses counts between rules and between nodes.

The cache has one frame per depth. A frame holds a set of rows, their count table for the attributes with
few values, and their sorted bitset for those with many. To evaluate a node, its frame is derived from the
most similar of three row sets (the frame's previous one, the parent's, or the empty set) by adding and
subtracting the rows that differ. Integer counts make that exact.
"""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray, Table
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.cached_tables import (
    SEGMENT,
    CachedTable,
    add_table_rows,
    evaluate_table_cuts,
    list_table_points,
    reset_summary,
    trim_ranges,
    update_terms,
    update_totals,
)
from noisesweep.plugins.learners.entropy.cuts import IntegerNode, create_integer_node, evaluate_cuts
from noisesweep.plugins.learners.entropy.options import TreeOptions
from noisesweep.plugins.learners.entropy.row_sets import (
    PathRows,
    allocate_path_rows,
    count_differences,
    count_rows,
    list_difference,
    list_rows,
)
from noisesweep.plugins.learners.entropy.sorted_bitsets import (
    SortedIndex,
    build_sorted_index,
    evaluate_sorted_cuts,
    toggle_rows,
)
from noisesweep.plugins.learners.entropy.split_candidates import evaluate_attribute, evaluate_levels
from noisesweep.plugins.learners.entropy.splitter import NodeSummary, Splitter, load_node
from noisesweep.plugins.learners.entropy.training_data import (
    EXCLUDED,
    MULTIWAY,
    NUMERIC,
    TrainingData,
    get_attribute_data,
)
from noisesweep.plugins.learners.records import Records, create_record_dtype

MAX_FRAME_COUNT = 64
MAX_CACHE_BYTES = 2**26
MAX_TABLE_WIDTH = 2**16  # Column indices are uint16.
# A numeric attribute gets table columns if it has few values, or this many rows per value.
ALWAYS_TABULATED_WIDTH, MIN_ROWS_PER_VALUE = 32, 4
# A sorted bitset costs time and memory for each class and for each copy of a row.
MAX_SORTED_CLASSES, MAX_SORTED_COPIES_PER_ROW = 64, 4
# A node is cheaper to sort than to scan in a table with more columns per row, or in a bitset if it has fewer
# rows than MIN_SORTED_ROWS plus one in MAX_POSITIONS_PER_ROW of the sample.
MAX_COLUMNS_PER_ROW, MIN_SORTED_ROWS, MAX_POSITIONS_PER_ROW = 4, 200, 256
COPIED_CELLS_PER_COUNT = 8  # Copying this many table cells costs about as much as counting one value.

# A frame covers the first `segment_count` table segments, and the sorted attributes if `has_members`.
FRAME = create_record_dtype(segment_count="i8", has_members="?")


class SplitCache(NamedTuple):
    """The row sets of the current path, and the frames.

    segments: the attributes with table columns, in ascending order of width.
    row_columns: uint16 (rows, segments), the table column of each value.
    uncached_attributes: the attributes that are in neither `segments` nor `sorted_index`.
    frame_rows, class_weights: the row set that each frame counts, and its weight by class.
    counts, terms, ranges, term_buffer: the arrays of each frame's `CachedTable`.
    members: each frame's rows as a bitset of the positions in `sorted_index`.
    node_weights, node_labels: buffers for an `IntegerNode`.
    min_sorted_rows: the row count from which a node uses `sorted_index`.
    """

    path: PathRows
    segments: Records
    row_columns: IntArray
    sorted_index: SortedIndex
    uncached_attributes: IntArray
    frames: Records
    frame_rows: IntArray
    class_weights: IntArray
    counts: IntArray
    terms: FloatArray
    ranges: IntArray
    term_buffer: FloatArray
    members: IntArray
    node_weights: IntArray
    node_labels: IntArray
    min_sorted_rows: int


def allocate_cache(table: Table, data: TrainingData, options: TreeOptions) -> SplitCache:
    """Return an empty cache. It covers no attribute unless `data.has_integer_weights`."""
    class_count = len(table.classes)
    segments, row_columns, wide_attributes, other_attributes = table.cached_on_attributes(
        _assign_attributes, options.original_precision, class_count, data.has_integer_weights
    )
    min_sorted_rows = MIN_SORTED_ROWS + data.total_copies // MAX_POSITIONS_PER_ROW
    has_sorted_index = (
        len(data.rows) >= min_sorted_rows
        and class_count <= MAX_SORTED_CLASSES
        and data.total_copies <= MAX_SORTED_COPIES_PER_ROW * len(data.rows)
    )
    wide_count = len(wide_attributes) if has_sorted_index else 0
    attributes = np.concatenate((wide_attributes, other_attributes))
    path, sorted_index = allocate_path_rows(table, data), build_sorted_index(data, attributes[:wide_count])
    width, word_count = int(segments["width"].sum()), sorted_index.word_starts[-1]
    frame_bytes = 4 * (class_count + 3) * width + 8 * (word_count + len(path.words))
    frame_count = min(max(MAX_CACHE_BYTES // frame_bytes, 1), MAX_FRAME_COUNT)
    return SplitCache(
        path,
        segments,
        row_columns,
        sorted_index,
        uncached_attributes=attributes[wide_count:],
        frames=np.zeros(frame_count, dtype=FRAME),
        frame_rows=np.empty((frame_count, len(path.words)), dtype=np.int64),
        class_weights=np.empty((frame_count, class_count), dtype=np.int64),
        counts=np.empty((frame_count, class_count + 1, width), dtype=np.int32),
        terms=np.empty((frame_count, width)),
        ranges=np.empty((frame_count, len(segments), 2), dtype=np.int64),
        term_buffer=np.empty(width),
        members=np.empty((frame_count, word_count), dtype=np.int64),
        node_weights=np.empty(class_count, dtype=np.int64),
        node_labels=np.empty(class_count, dtype=np.uint32),
        min_sorted_rows=min_sorted_rows,
    )


def _assign_attributes(
    table: Table, original_precision: bool, class_count: int, is_enabled: bool
) -> tuple[Records, IntArray, IntArray, IntArray]:
    """Return `segments` and `row_columns`, the attributes for a sorted index, and the remaining ones."""
    ranks, _, attributes, *_ = get_attribute_data(table, original_precision)
    widths, is_tested = attributes["rank_count"], attributes["kind"] != EXCLUDED
    is_cacheable = is_tested & is_enabled
    is_nominal = attributes["kind"] == MULTIWAY
    is_narrow = is_nominal | (widths <= max(ALWAYS_TABULATED_WIDTH, len(table) // MIN_ROWS_PER_VALUE))
    order = np.flatnonzero(is_cacheable & is_narrow)
    order = order[widths[order].argsort(kind="stable")]
    order = order[widths[order].cumsum() <= min(MAX_TABLE_WIDTH, MAX_CACHE_BYTES // (16 * class_count))]
    segments = np.empty(len(order), dtype=SEGMENT)
    segments["attribute"], segments["width"], segments["is_nominal"] = order, widths[order], is_nominal[order]
    segments["offset"] = widths[order].cumsum() - widths[order]
    row_columns = np.ascontiguousarray(ranks[order].T + segments["offset"], dtype=np.uint16)
    is_tested[order] = False
    is_wide = is_tested & is_cacheable & (attributes["kind"] == NUMERIC) & ~attributes["has_close_values"]
    return segments, row_columns, np.flatnonzero(is_wide), np.flatnonzero(is_tested & ~is_wide)


@jit_internal_inline
def evaluate_cached_splits(
    data: TrainingData,
    splitter: Splitter,
    cache: SplitCache,
    options: TreeOptions,
    row_set: IntArray,
    class_weights: FloatArray,
    depth: int,
) -> None:
    """Fill `splitter.candidates` as `evaluate_splits` does, for the rows `row_set` at `depth`."""
    node = create_integer_node(data, options, class_weights, cache.node_weights, cache.node_labels)
    segments, sorted_index, candidates = cache.segments, cache.sorted_index, splitter.candidates
    for candidate in candidates:
        candidate.is_valid = False

    row_count, segment_count = count_rows(row_set), len(segments)
    while segment_count and segments[segment_count - 1].width > MAX_COLUMNS_PER_ROW * row_count:
        segment_count -= 1
    has_members = len(sorted_index.attributes) > 0 and row_count >= cache.min_sorted_rows
    if segment_count or has_members:
        frame_index = min(depth, len(cache.frames) - 1)
        _select_frame_source(
            cache, frame_index, row_set, row_count, len(node.labels), segment_count, has_members
        )
        table = _get_table(cache, frame_index)
        _update_frame(data, cache, frame_index, table, row_set, node)
        for index, segment in enumerate(table.segments):
            if segment.is_nominal:
                columns = slice(table.ranges[index, 0], table.ranges[index, 1])
                evaluate_levels(
                    table.counts[-1][columns],
                    table.terms[columns],
                    options,
                    node.impurity,
                    data.nlogn,
                    True,
                    candidates[segment.attribute],
                )
            elif data.attributes[segment.attribute].has_close_values:
                summary = NodeSummary(len(node.labels), float(node.weight), node.impurity, True)
                point_count = list_table_points(table, index, splitter.points)
                evaluate_cuts(data, splitter, options, summary, segment.attribute, point_count)
            else:
                evaluate_table_cuts(table, index, node, data.nlogn, candidates[segment.attribute])
        for slot in range(len(sorted_index.attributes) if has_members else 0):
            candidate = candidates[sorted_index.attributes[slot]]
            evaluate_sorted_cuts(sorted_index, slot, cache.members[frame_index], node, data.nlogn, candidate)

    unsorted_attributes = sorted_index.attributes[: 0 if has_members else len(sorted_index.attributes)]
    if segment_count < len(segments) or len(unsorted_attributes) or len(cache.uncached_attributes):
        rows = data.rows[: list_rows(row_set, data.rows)]
        summary = load_node(data, splitter, rows, class_weights)
        for segment in segments[segment_count:]:
            evaluate_attribute(data, splitter, options, rows, summary, segment.attribute)
        for attributes in (unsorted_attributes, cache.uncached_attributes):
            for attribute in attributes:
                evaluate_attribute(data, splitter, options, rows, summary, attribute)


@jit_internal_inline
def _get_width(segments: Records) -> int:
    return segments[-1].offset + segments[-1].width if len(segments) else 0


@jit_internal_inline
def _get_table(cache: SplitCache, frame_index: int) -> CachedTable:
    segments = cache.segments[: cache.frames[frame_index].segment_count]
    width = _get_width(segments)
    return CachedTable(
        segments,
        cache.counts[frame_index],
        cache.terms[frame_index],
        cache.ranges[frame_index],
        cache.term_buffer,
        width,
    )


@jit_internal_inline
def _select_frame_source(
    cache: SplitCache,
    frame_index: int,
    row_set: IntArray,
    row_count: int,
    class_count: int,
    segment_count: int,
    has_members: bool,
) -> None:
    """Keep a frame, replace it by a copy of its parent or empty it, whichever is closest to `row_set`."""
    source_index, min_cost = -1, row_count
    cell_count = class_count * _get_width(cache.segments[:segment_count])
    copy_cost = 1 + cell_count // (COPIED_CELLS_PER_COUNT * max(segment_count, 1))
    for index in range(frame_index, max(frame_index - 2, -1), -1):
        frame, cost = cache.frames[index], 0 if index == frame_index else copy_cost
        if cost < min_cost and frame.segment_count >= segment_count and frame.has_members >= has_members:
            cost += count_differences(cache.frame_rows[index], row_set)
            if cost < min_cost:
                source_index, min_cost = index, cost
    cache.frames[frame_index].segment_count, cache.frames[frame_index].has_members = (
        segment_count,
        has_members,
    )
    if source_index < 0:
        _clear(cache.frame_rows[frame_index])
        _clear(cache.class_weights[frame_index])
        _clear(cache.members[frame_index][: cache.members.shape[1] * has_members])
    elif source_index != frame_index:
        _copy_frame(cache, source_index, frame_index)


@jit_internal_inline
def _copy_frame(cache: SplitCache, source_index: int, frame_index: int) -> None:
    table, class_weights = _get_table(cache, frame_index), cache.class_weights[source_index]
    _copy(cache.frame_rows[source_index], cache.frame_rows[frame_index])
    _copy(class_weights, cache.class_weights[frame_index])
    if cache.frames[frame_index].has_members:
        _copy(cache.members[source_index], cache.members[frame_index])
    for label in range(len(table.counts)):
        if label == len(class_weights) or class_weights[label]:
            _copy(cache.counts[source_index, label], table.counts[label][: table.width])
    _copy(cache.terms[source_index], table.terms[: table.width])
    for index in range(len(table.segments)):
        table.ranges[index, 0], table.ranges[index, 1] = (
            cache.ranges[source_index, index, 0],
            cache.ranges[source_index, index, 1],
        )


@jit_internal_inline
def _update_frame(
    data: TrainingData,
    cache: SplitCache,
    frame_index: int,
    table: CachedTable,
    row_set: IntArray,
    node: IntegerNode,
) -> None:
    """Make a frame count `row_set`. If only a few classes lose rows, only their terms are recomputed."""
    frame_rows, old_weights, new_weights = (
        cache.frame_rows[frame_index],
        cache.class_weights[frame_index],
        node.class_weights,
    )
    removed_rows = data.rows[: list_difference(frame_rows, row_set, data.rows)]
    added_rows = data.row_buffer[: list_difference(row_set, frame_rows, data.row_buffer)]
    _copy(row_set, frame_rows)
    if cache.frames[frame_index].has_members:
        for rows in (removed_rows, added_rows):
            toggle_rows(data, cache.sorted_index, cache.members[frame_index], rows)

    changed_count = 0
    for label in range(len(old_weights)):
        changed_count += old_weights[label] != new_weights[label]
    is_incremental = len(added_rows) == 0 and 2 * changed_count < len(node.labels)
    for label in range(len(old_weights)):
        if is_incremental and old_weights[label] != new_weights[label]:
            update_totals(table, label, -1)
            update_terms(table, label, old_weights[label], -1.0, data.nlogn)
        elif new_weights[label] and not old_weights[label]:
            _clear(table.counts[label][: table.width])
    for rows, sign in ((removed_rows, -1), (added_rows, 1)):
        add_table_rows(table, cache.row_columns, data.y, data.copies, rows, sign)
    if not is_incremental:
        reset_summary(table)
        _clear(old_weights)
    for label in range(len(new_weights)):
        if new_weights[label] and old_weights[label] != new_weights[label]:
            update_totals(table, label, 1)
    trim_ranges(table)
    for label in range(len(new_weights)):
        if old_weights[label] != new_weights[label]:
            update_terms(table, label, new_weights[label], 1.0, data.nlogn)
    _copy(new_weights, old_weights)


@jit_internal
def _clear(values: IntArray) -> None:
    for index in range(len(values)):
        values[index] = 0


@jit_internal
def _copy(source: IntArray | FloatArray, target: IntArray | FloatArray) -> None:
    for index in range(len(target)):
        target[index] = source[index]
