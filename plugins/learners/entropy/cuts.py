"""The search for the best cut of a numeric or ordered attribute.

An attribute with few distinct values at the node is counted into a table; otherwise its rows are sorted. Both
methods produce one cut point for each distinct value, and the best of them is selected.
"""

import math
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins._shared.sorting import sort_ranks
from noisesweep.plugins.learners.entropy.arithmetic import compute_impurity, get_nlogn, get_tolerance
from noisesweep.plugins.learners.entropy.count_tables import CountTable, build_count_table
from noisesweep.plugins.learners.entropy.options import WEKA_MIN_GAP, WEKA_TOLERANCE, TreeOptions
from noisesweep.plugins.learners.entropy.splitter import LEFT, RIGHT, KnownRows, NodeSummary, Splitter
from noisesweep.plugins.learners.entropy.training_data import NUMERIC, ORDERED, TrainingData
from noisesweep.plugins.learners.records import Record, Records

CELLS_PER_ROW = 3  # Sorting one row costs as much as summing this many table cells of integer weights.
TIE_TOLERANCE = 1e-11  # Running sums accumulate rounding errors, so gains this close are tied.
NO_CUT = -1


class IntegerNode(NamedTuple):
    """The constants of the cut search at a node with integer weights and no missing values.

    labels: the classes of positive weight.
    margin: the decrease in impurity by which a cut must beat an earlier one.
    """

    class_weights: IntArray
    labels: IntArray
    weight: int
    min_side_weight: int
    impurity: float
    margin: float


@jit_internal_inline
def create_integer_node(
    data: TrainingData, options: TreeOptions, weights: FloatArray, class_weights: IntArray, labels: IntArray
) -> IntegerNode:
    """Summarise a node with the class `weights`. `class_weights` and `labels` are buffers for the result."""
    class_count, weight = 0, 0
    for label in range(len(weights)):
        class_weights[label], labels[class_count] = weights[label], label
        class_count += weights[label] > 0
        weight += class_weights[label]
    min_side_weight = math.ceil(
        compute_min_side_weight(options, float(weight), len(weights), NUMERIC) - WEKA_TOLERANCE
    )
    impurity = compute_impurity(weights, data.nlogn, True)
    return IntegerNode(
        class_weights, labels[:class_count], weight, min_side_weight, impurity, WEKA_TOLERANCE * weight
    )


@jit_internal_inline
def compute_cut_points(
    data: TrainingData, splitter: Splitter, summary: NodeSummary, attribute: int, known_rows: KnownRows
) -> int:
    """Fill `splitter.points` from the ranks that `gather_ranks` collected, and return the point count."""
    if known_rows.width < 2:
        return 0
    if is_table_cheaper(
        known_rows.width,
        summary.class_count if summary.has_integer_weights else 2 * summary.class_count,
        known_rows.row_count,
    ):
        return scan_count_table(
            splitter,
            summary,
            build_count_table(data, splitter, summary, attribute, known_rows),
        )
    sort_ranks(
        splitter.sorter, known_rows.row_count, known_rows.min_rank, known_rows.min_rank + known_rows.width - 1
    )
    if summary.has_integer_weights:  # A constant argument makes LLVM specialise the loop.
        return _scan_sorted_rows(splitter, known_rows, summary.class_count, data.nlogn, True)
    return _scan_sorted_rows(splitter, known_rows, summary.class_count, data.nlogn, False)


@jit_internal_inline
def is_table_cheaper(width: int, cost_per_rank: int, row_count: int) -> bool:
    """Return whether a count table of `width` ranks costs less than sorting `row_count` rows."""
    return width * (cost_per_rank + 1) <= CELLS_PER_ROW * row_count + 32


@jit_internal_inline
def scan_count_table(splitter: Splitter, summary: NodeSummary, count_table: CountTable) -> int:
    """Fill `splitter.points` from `count_table`, and return the point count."""
    rank_weights = splitter.tables[count_table.offset + summary.class_count * count_table.stride :]
    terms, point_count, left_weight = rank_weights[count_table.stride :], 0, 0.0
    for rank in range(count_table.width):
        left_weight += rank_weights[rank]
        point = splitter.points[np.uint64(point_count)]
        point.rank = count_table.min_rank + rank
        point.left_weight = left_weight
        point.class_terms = terms[rank]
        point_count += rank_weights[rank] > 0
    return point_count


@jit_internal_inline
def _scan_sorted_rows(
    splitter: Splitter, known_rows: KnownRows, class_count: int, nlogn: FloatArray, is_integer: bool
) -> int:
    """Fill `splitter.points` by moving the sorted rows to the left side, and return the point count.

    Each row changes only the terms of its own class.
    """
    row_classes = splitter.row_classes[known_rows.subset]
    weights = splitter.row_weights[known_rows.subset]
    class_weights = splitter.class_weights[known_rows.subset]
    left_weights = splitter.class_weights[LEFT]
    class_terms = splitter.class_weights[RIGHT]
    keys = splitter.sorter.keys
    left_weight, terms = 0.0, 0.0
    for class_index in range(class_count):
        left_weights[class_index] = 0.0
        class_terms[class_index] = get_nlogn(class_weights[class_index], nlogn, is_integer)
        terms += class_terms[class_index]
    point_index, previous_rank = 0, known_rows.min_rank
    for key_index in range(known_rows.row_count):
        rank, row_index = keys[key_index] >> 32, np.uint32(keys[key_index])
        row_class, weight = row_classes[row_index], weights[row_index]
        left_class_weight = left_weights[row_class] + weight
        new_terms = get_nlogn(left_class_weight, nlogn, is_integer) + get_nlogn(
            class_weights[row_class] - left_class_weight, nlogn, is_integer
        )
        terms += new_terms - class_terms[row_class]
        left_weights[row_class], class_terms[row_class] = left_class_weight, new_terms
        left_weight += weight
        point_index += rank != previous_rank
        previous_rank = rank
        point = splitter.points[np.uint64(point_index)]
        point.rank, point.left_weight, point.class_terms = rank, left_weight, terms
    return point_index + 1


@jit_internal
def evaluate_cuts(
    data: TrainingData,
    splitter: Splitter,
    options: TreeOptions,
    summary: NodeSummary,
    attribute: int,
    point_count: int,
) -> None:
    """Store the best cut among the first `point_count` points, if any, as the candidate of `attribute`."""
    if point_count < 2:
        return
    attribute_info, points, nlogn = data.attributes[attribute], splitter.points[:point_count], data.nlogn
    values, known_weight = data.values[attribute_info.value_offset :], points[-1].left_weight
    start, end = _find_admissible_range(
        points,
        compute_min_side_weight(options, known_weight, len(data.cost_multipliers), attribute_info.kind),
        options,
    )
    cut_count = (
        end
        - start
        - (_exclude_narrow_gaps(points[start : end + 1], values) if attribute_info.has_close_values else 0)
    )
    known_impurity = get_nlogn(known_weight, nlogn, summary.has_integer_weights) - points[-1].class_terms
    margin = (TIE_TOLERANCE if options.is_c50 else WEKA_TOLERANCE) * summary.weight
    if summary.has_integer_weights:
        best_index = _find_best_point(points[start:end], known_weight, known_impurity, margin, nlogn, True)
    else:
        best_index = _find_best_point(points[start:end], known_weight, known_impurity, margin, nlogn, False)
    if best_index != NO_CUT:
        candidate, is_integer = splitter.candidates[attribute], summary.has_integer_weights
        point, right_rank = points[start + best_index], points[start + best_index + 1].rank
        left_terms = get_nlogn(point.left_weight, nlogn, is_integer)
        branch_terms = left_terms + get_nlogn(known_weight - point.left_weight, nlogn, is_integer)
        decrease = known_impurity - (branch_terms - point.class_terms)
        set_cut_candidate(candidate, known_weight, cut_count, point.rank, right_rank, branch_terms, decrease)
        candidate.half_range = values[points[-1].rank] / 2 - values[points[0].rank] / 2


@jit_internal_inline
def set_cut_candidate(
    candidate: Record,
    known_weight: float,
    cut_count: int,
    left_rank: int,
    right_rank: int,
    branch_terms: float,
    impurity_decrease: float,
) -> None:
    candidate.is_valid, candidate.known_weight, candidate.cut_count = True, known_weight, cut_count
    candidate.left_rank, candidate.right_rank = left_rank, right_rank
    candidate.branch_terms, candidate.impurity_decrease = branch_terms, impurity_decrease


@jit_internal_inline
def compute_min_side_weight(options: TreeOptions, known_weight: float, class_count: int, kind: int) -> float:
    """Return the minimum weight of each side of a cut: 10% of the weight per class, within limits."""
    scaled_weight = 0.1 * known_weight / class_count
    if kind == ORDERED or scaled_weight <= options.min_leaf + get_tolerance(options):
        return options.min_leaf
    return max(options.min_leaf, min(scaled_weight, 25.0)) if options.is_c50 else min(scaled_weight, 25.0)


@jit_internal_inline
def _find_admissible_range(points: Records, min_weight: float, options: TreeOptions) -> tuple[int, int]:
    """Return the index range of the `points` whose cut leaves at least `min_weight` on both sides."""
    start, end, known_weight = 0, len(points) - 1, points[-1].left_weight
    while start < end and points[start].left_weight < min_weight - (
        1e-5 if options.is_c50 else WEKA_TOLERANCE
    ):
        start += 1
    while start < end and known_weight - points[end - 1].left_weight < min_weight - get_tolerance(options):
        end -= 1
    return start, end


@jit_internal_inline
def _exclude_narrow_gaps(points: Records, values: FloatArray) -> int:
    """Exclude the cuts between values at most WEKA_MIN_GAP apart, and return their count."""
    excluded_count = 0
    for index in range(len(points) - 1):
        if not values[points[index].rank] + WEKA_MIN_GAP < values[points[index + 1].rank]:
            points[index].class_terms = -np.inf
            excluded_count += 1
    return excluded_count


@jit_internal_inline
def _find_best_point(
    points: Records,
    known_weight: float,
    known_impurity: float,
    margin: float,
    nlogn: FloatArray,
    is_integer: bool,
) -> int:
    """Return the index of the point of lowest impurity, or NO_CUT.

    A point replaces the best so far only if it is better by more than `margin`.
    """
    best_index, impurity_limit = NO_CUT, known_impurity - margin
    for index in range(len(points)):
        left_weight = points[index].left_weight
        impurity = (
            get_nlogn(left_weight, nlogn, is_integer)
            + get_nlogn(known_weight - left_weight, nlogn, is_integer)
            - points[index].class_terms
        )
        if impurity < impurity_limit:
            best_index, impurity_limit = index, impurity - margin
    return best_index
