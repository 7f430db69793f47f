"""Credal-C4.5's split criterion: C4.5's, with the upper entropy of the imprecise Dirichlet model."""

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins._shared.sorting import sort_ranks
from noisesweep.plugins.learners.entropy.arithmetic import compute_nlogn, get_nlogn
from noisesweep.plugins.learners.entropy.count_tables import CountTable, build_nominal_table, get_level_table
from noisesweep.plugins.learners.entropy.cuts import evaluate_cuts
from noisesweep.plugins.learners.entropy.options import TreeOptions
from noisesweep.plugins.learners.entropy.split_candidates import evaluate_multiway_split
from noisesweep.plugins.learners.entropy.splitter import (
    LEFT,
    RIGHT,
    KnownRows,
    NodeSummary,
    Splitter,
    gather_ranks,
)
from noisesweep.plugins.learners.entropy.training_data import MULTIWAY, NUMERIC, TrainingData


@jit_internal
def evaluate_credal_splits(
    data: TrainingData,
    splitter: Splitter,
    options: TreeOptions,
    rows: IntArray,
    summary: NodeSummary,
    s: float,
) -> None:
    """Fill `splitter.candidates` as `evaluate_splits` does, with the imprecise gain for parameter `s`."""
    build_nominal_table(data, splitter, rows, summary)
    for attribute in range(len(data.attributes)):
        candidate = splitter.candidates[attribute]
        candidate.is_valid = False
        if data.attributes[attribute].kind == MULTIWAY:
            count_table = get_level_table(data, splitter, rows, summary, attribute)
            evaluate_multiway_split(data, splitter, options, summary, attribute, count_table)
            if candidate.is_valid:
                candidate.impurity_decrease = _compute_multiway_decrease(
                    splitter, summary, count_table, s, data.nlogn
                )
        elif data.attributes[attribute].kind == NUMERIC:
            known_rows = gather_ranks(data, splitter, rows, summary, attribute)
            evaluate_cuts(
                data,
                splitter,
                options,
                summary,
                attribute,
                _compute_credal_points(splitter, summary, known_rows, s, data.nlogn),
            )


@jit_internal_inline
def _compute_multiway_decrease(
    splitter: Splitter, summary: NodeSummary, count_table: CountTable, s: float, nlogn: FloatArray
) -> float:
    table = splitter.tables[count_table.offset :]
    branch_weights = splitter.class_weights[LEFT, : summary.class_count]
    absent_class_count = splitter.class_weights.shape[1] - summary.class_count
    impurity_decrease = compute_upper_impurity(
        splitter.class_weights[count_table.subset, : summary.class_count],
        absent_class_count,
        s,
        nlogn,
        summary.has_integer_weights,
    )
    for level in range(count_table.width):
        for class_index in range(summary.class_count):
            branch_weights[class_index] = table[class_index * count_table.stride + level]
        impurity_decrease -= compute_upper_impurity(
            branch_weights, absent_class_count, s, nlogn, summary.has_integer_weights
        )
    return impurity_decrease


@jit_internal_inline
def _compute_credal_points(
    splitter: Splitter, summary: NodeSummary, known_rows: KnownRows, s: float, nlogn: FloatArray
) -> int:
    """Fill `splitter.points`, with `class_terms` such that `evaluate_cuts` computes the upper impurity."""
    if known_rows.width < 2:
        return 0
    sort_ranks(
        splitter.sorter, known_rows.row_count, known_rows.min_rank, known_rows.min_rank + known_rows.width - 1
    )
    keys = splitter.sorter.keys[: known_rows.row_count]
    subset = known_rows.subset
    is_integer = summary.has_integer_weights
    left_weights = splitter.class_weights[LEFT, : summary.class_count]
    right_weights = splitter.class_weights[RIGHT, : summary.class_count]
    absent_class_count = splitter.class_weights.shape[1] - summary.class_count
    point_count = 0
    left_weight = 0.0
    total = 0.0
    for class_index in range(summary.class_count):
        left_weights[class_index] = 0.0
        right_weights[class_index] = splitter.class_weights[subset, class_index]
        total += right_weights[class_index]
    for key_index in range(len(keys)):
        rank, row_index = keys[key_index] >> 32, np.uint32(keys[key_index])
        label, weight = splitter.row_classes[subset, row_index], splitter.row_weights[subset, row_index]
        left_weights[label] += weight
        right_weights[label] = max(right_weights[label] - weight, 0.0)
        left_weight += weight
        if key_index + 1 == len(keys) or keys[key_index + 1] >> 32 != rank:
            impurity = compute_upper_impurity(left_weights, absent_class_count, s, nlogn, is_integer)
            impurity += compute_upper_impurity(right_weights, absent_class_count, s, nlogn, is_integer)
            point = splitter.points[point_count]
            point.rank, point.left_weight = rank, left_weight
            point.class_terms = (
                get_nlogn(left_weight, nlogn, is_integer)
                + get_nlogn(total - left_weight, nlogn, is_integer)
                - impurity
            )
            point_count += 1
    return point_count


@jit_internal
def compute_upper_impurity(
    weights: FloatArray, absent_class_count: int, s: float, nlogn: FloatArray, is_integer: bool
) -> float:
    """Return the total of `weights` times the maximum entropy reachable by adding a weight of `s`.

    The added weight raises the lightest classes to a common level, including `absent_class_count` further
    classes of weight 0.
    """
    total, min_weight = 0.0, 0.0 if absent_class_count else np.inf
    for class_index in range(len(weights)):
        total += weights[class_index]
        min_weight = min(min_weight, weights[class_index])
    if total == 0:
        return 0.0
    level = min_weight + s
    while True:
        raised_count, raised_weight, other_terms = absent_class_count, s, 0.0
        for class_index in range(len(weights)):
            is_raised = weights[class_index] <= level
            raised_count += is_raised
            raised_weight += weights[class_index] * is_raised
            other_terms += get_nlogn(weights[class_index], nlogn, is_integer) * (1 - is_raised)
        if not min_weight < raised_weight / raised_count < level:
            return (
                total
                * (
                    compute_nlogn(total + s)
                    - other_terms
                    - raised_count * compute_nlogn(raised_weight / raised_count)
                )
                / (total + s)
            )
        level = raised_weight / raised_count
