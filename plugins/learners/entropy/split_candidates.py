"""The best split of each attribute at a node, for C4.5, PART and C5.0."""

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import compute_impurity, get_nlogn, get_tolerance
from noisesweep.plugins.learners.entropy.count_tables import (
    CountTable,
    build_count_table,
    build_nominal_table,
    slice_nominal_table,
)
from noisesweep.plugins.learners.entropy.cuts import compute_cut_points, evaluate_cuts, scan_count_table
from noisesweep.plugins.learners.entropy.numeric_table import build_numeric_table, slice_numeric_table
from noisesweep.plugins.learners.entropy.options import TreeOptions
from noisesweep.plugins.learners.entropy.splitter import ALL, NodeSummary, Splitter, gather_ranks
from noisesweep.plugins.learners.entropy.training_data import MULTIWAY, NOT_SHARED, TrainingData
from noisesweep.plugins.learners.records import Record


@jit_internal
def evaluate_splits(
    data: TrainingData, splitter: Splitter, options: TreeOptions, rows: IntArray, summary: NodeSummary
) -> None:
    """Fill `splitter.candidates` for the loaded node. C5.0 evaluates its grouped attributes afterwards."""
    build_nominal_table(data, splitter, rows, summary)
    has_numeric_table = build_numeric_table(data, splitter, rows, summary)
    for attribute in range(len(data.attributes)):
        splitter.candidates[attribute].is_valid = False
        attribute_info = data.attributes[attribute]
        if attribute_info.kind == MULTIWAY and attribute_info.nominal_offset != NOT_SHARED:
            count_table = slice_nominal_table(data, splitter, summary, attribute)
            evaluate_multiway_split(data, splitter, options, summary, attribute, count_table)
        elif (
            has_numeric_table
            and attribute_info.kind < MULTIWAY
            and attribute_info.numeric_offset != NOT_SHARED
        ):
            count_table = slice_numeric_table(data, splitter, summary, attribute)
            evaluate_cuts(
                data, splitter, options, summary, attribute, scan_count_table(splitter, summary, count_table)
            )
        elif attribute_info.kind <= MULTIWAY:
            evaluate_attribute(data, splitter, options, rows, summary, attribute)


@jit_internal
def evaluate_attribute(
    data: TrainingData,
    splitter: Splitter,
    options: TreeOptions,
    rows: IntArray,
    summary: NodeSummary,
    attribute: int,
) -> None:
    """Store the best split of one attribute as its candidate, from the loaded `rows` and no shared table."""
    known_rows = gather_ranks(data, splitter, rows, summary, attribute)
    if data.attributes[attribute].kind == MULTIWAY:
        count_table = build_count_table(data, splitter, summary, attribute, known_rows)
        evaluate_multiway_split(data, splitter, options, summary, attribute, count_table)
    else:
        point_count = compute_cut_points(data, splitter, summary, attribute, known_rows)
        evaluate_cuts(data, splitter, options, summary, attribute, point_count)


@jit_internal_inline
def evaluate_multiway_split(
    data: TrainingData,
    splitter: Splitter,
    options: TreeOptions,
    summary: NodeSummary,
    attribute: int,
    count_table: CountTable,
) -> None:
    """Store the split with one branch per level of `count_table` as the candidate of `attribute`."""
    level_weights = splitter.tables[count_table.offset + summary.class_count * count_table.stride :]
    evaluate_levels(
        level_weights[: count_table.width],
        level_weights[count_table.stride :],
        options,
        compute_known_impurity(data, splitter, summary, count_table),
        data.nlogn,
        summary.has_integer_weights,
        splitter.candidates[attribute],
    )


@jit_internal_inline
def evaluate_levels(
    level_weights: FloatArray | IntArray,
    level_terms: FloatArray,
    options: TreeOptions,
    known_impurity: float,
    nlogn: FloatArray,
    is_integer: bool,
    candidate: Record,
) -> None:
    """Store a split with one branch per level in `candidate`, if two branches reach `options.min_leaf`."""
    large_branch_count, known_weight, branch_terms, cell_terms = 0, 0.0, 0.0, 0.0
    for level in range(len(level_weights)):
        large_branch_count += level_weights[level] >= options.min_leaf - get_tolerance(options)
        known_weight += level_weights[level]
        cell_terms += level_terms[level]
    if large_branch_count >= 2:
        for level in range(len(level_weights)):
            branch_terms += get_nlogn(float(level_weights[level]), nlogn, is_integer)
        candidate.is_valid, candidate.known_weight, candidate.cut_count = True, known_weight, 1
        candidate.branch_terms = branch_terms
        candidate.impurity_decrease = known_impurity - (branch_terms - cell_terms)


@jit_internal_inline
def compute_known_impurity(
    data: TrainingData, splitter: Splitter, summary: NodeSummary, count_table: CountTable
) -> float:
    """Return the impurity, before any split, of the rows that `count_table` counts."""
    if count_table.subset == ALL:
        return summary.impurity
    return compute_impurity(
        splitter.class_weights[count_table.subset, : summary.class_count],
        data.nlogn,
        summary.has_integer_weights,
    )
