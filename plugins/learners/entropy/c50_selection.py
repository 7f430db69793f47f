"""C5.0's attribute selection by gain ratio."""

from typing import NamedTuple

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import compute_nlogn, log2, round_to_float32
from noisesweep.plugins.learners.entropy.count_tables import get_level_table
from noisesweep.plugins.learners.entropy.grouping import (
    EPSILON,
    GroupingContext,
    LevelGroups,
    evaluate_groupings,
)
from noisesweep.plugins.learners.entropy.mutable_tree import LEVEL_ENTRY_COUNT, MutableTree
from noisesweep.plugins.learners.entropy.options import TreeOptions
from noisesweep.plugins.learners.entropy.split_candidates import compute_known_impurity
from noisesweep.plugins.learners.entropy.splitter import NodeSummary, Splitter
from noisesweep.plugins.learners.entropy.training_data import GROUPED, MULTIWAY, NUMERIC, TrainingData
from noisesweep.plugins.learners.records import Record
from noisesweep.plugins.learners.trees.arrays import LEAF


class C50Selector(NamedTuple):
    """The parameters and buffers of C5.0's attribute selection.

    The minimum gain is `mean_gain_factor` times the mean gain, plus `test_cost_factor` times the cost of
    encoding the selected test.

    level_branches: the branch of each level in each attribute's best grouping, indexed as `Columns.values`.
    """

    mean_gain_factor: float
    test_cost_factor: float
    level_branches: IntArray
    groups: LevelGroups


@jit_internal
def select_c50_attribute(
    data: TrainingData,
    splitter: Splitter,
    options: TreeOptions,
    selector: C50Selector,
    rows: IntArray,
    summary: NodeSummary,
    node_weight: float,
) -> int:
    """Return the attribute to test, or LEAF. `evaluate_splits` must have been called for the node."""
    if len(selector.level_branches):
        _evaluate_grouped_attributes(data, splitter, options, selector, rows, summary, node_weight)
    gain_sum, gain_count, total_term = 0.0, 0, compute_nlogn(node_weight)
    for attribute in range(len(data.attributes)):
        candidate = splitter.candidates[attribute]
        if candidate.is_valid:
            _set_penalized_gain(data, attribute, candidate, node_weight)
            candidate.is_valid = candidate.gain >= EPSILON
            gain_sum += candidate.gain * candidate.is_valid
            gain_count += candidate.is_valid
    if not gain_count:
        return LEAF
    min_gain = 0.999 * (
        selector.mean_gain_factor * gain_sum / gain_count
        + selector.test_cost_factor * log2(gain_count) / node_weight
    )
    best_attribute, best_ratio, best_branch_count, best_gain = LEAF, -EPSILON, 0, 0.0
    for attribute in range(len(data.attributes)):
        candidate = splitter.candidates[attribute]
        if not candidate.is_valid or candidate.gain < min_gain:
            continue
        split_information = round_to_float32(
            (total_term - candidate.branch_terms - compute_nlogn(node_weight - candidate.known_weight))
            / node_weight
        )
        ratio = candidate.gain / split_information
        is_simpler = candidate.branch_count < best_branch_count or (
            candidate.branch_count == best_branch_count and candidate.gain > best_gain
        )
        if split_information > 0 and (ratio > best_ratio or (ratio > 0.999 * best_ratio and is_simpler)):
            best_attribute = attribute
            best_ratio = ratio
            best_branch_count = candidate.branch_count
            best_gain = candidate.gain
    return best_attribute


@jit_internal_inline
def _set_penalized_gain(data: TrainingData, attribute: int, candidate: Record, node_weight: float) -> None:
    """Set the penalised gain of `candidate`, and its branch count as C5.0 counts it."""
    kind = data.attributes[attribute].kind
    if kind != GROUPED:
        cut_count = float(candidate.cut_count)
        if kind == NUMERIC:
            values = data.values[data.attributes[attribute].value_offset :]
            gap_count = candidate.half_range / (
                values[candidate.right_rank] / 2 - values[candidate.left_rank] / 2
            )
            cut_count = gap_count if gap_count < cut_count else cut_count
        candidate.gain = (candidate.impurity_decrease - log2(cut_count)) / node_weight
        candidate.branch_count = data.attributes[attribute].rank_count + 1 if kind == MULTIWAY else 3
    candidate.gain = round_to_float32(candidate.gain)


@jit_internal_inline
def _evaluate_grouped_attributes(
    data: TrainingData,
    splitter: Splitter,
    options: TreeOptions,
    selector: C50Selector,
    rows: IntArray,
    summary: NodeSummary,
    node_weight: float,
) -> None:
    for attribute in range(len(data.attributes)):
        attribute_info, candidate = data.attributes[attribute], splitter.candidates[attribute]
        if attribute_info.kind == GROUPED:
            count_table = get_level_table(data, splitter, rows, summary, attribute)
            context = GroupingContext(
                summary.class_count,
                summary.has_integer_weights,
                options.min_leaf,
                node_weight,
                compute_known_impurity(data, splitter, summary, count_table),
            )
            level_branches = selector.level_branches[
                attribute_info.value_offset : attribute_info.value_offset + attribute_info.rank_count
            ]
            evaluate_groupings(
                candidate, splitter.tables, count_table, selector.groups, context, data.nlogn, level_branches
            )


@jit_internal_inline
def set_level_groups(
    data: TrainingData, tree: MutableTree, selector: C50Selector, summary: Record, candidate: Record
) -> None:
    """If `node` tests a grouped attribute, store the branch of each level in `tree.level_branch`."""
    attribute_info = data.attributes[summary.attribute]
    if attribute_info.kind == GROUPED:
        summary.branch_count, summary.level_start = candidate.branch_count, tree.sizes[LEVEL_ENTRY_COUNT]
        tree.sizes[LEVEL_ENTRY_COUNT] += attribute_info.rank_count
        for level in range(attribute_info.rank_count):
            tree.level_branch[summary.level_start + level] = selector.level_branches[
                attribute_info.value_offset + level
            ]
