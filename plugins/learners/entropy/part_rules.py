"""PART's separate-and-conquer loop: extract a rule from a partial tree, remove its rows, and repeat."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray, Sample, Table
from noisesweep.plugins._shared.jit import jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.entropy.fitted_tree import compute_thresholds
from noisesweep.plugins.learners.entropy.mutable_tree import (
    ACTUAL,
    ROOT,
    MutableTree,
    allocate_tree,
    initialize_root,
    update_node_stats,
)
from noisesweep.plugins.learners.entropy.options import WEKA_TOLERANCE, TreeOptions
from noisesweep.plugins.learners.entropy.partial_tree import find_heaviest_leaf, grow_partial_tree
from noisesweep.plugins.learners.entropy.row_sets import remove_leaf
from noisesweep.plugins.learners.entropy.split_cache import SplitCache, allocate_cache
from noisesweep.plugins.learners.entropy.splitter import Splitter, allocate_splitter
from noisesweep.plugins.learners.entropy.training_data import (
    MULTIWAY,
    TrainingData,
    get_columns,
    prepare_training_data,
)
from noisesweep.plugins.learners.rules.matching import satisfies_condition
from noisesweep.plugins.learners.rules.rule_list import ABOVE, AT_MOST, EQUALS, RuleList

RULE_COUNT, ROW_COUNT = 0, 1  # Indices into `CoveringState.counts`.


class CoveringState(NamedTuple):
    """The state of the covering loop, which resumes after the rule arrays are enlarged.

    uncovered_weights: the weight of each row that no rule covers yet.
    counts: the number of rules so far, and the number of uncovered rows.
    """

    uncovered_weights: FloatArray
    counts: IntArray


def learn_rules(table: Table, sample: Sample, options: TreeOptions) -> RuleList:
    """Learn PART's rule list from the rows of `table` in `sample`."""
    columns, data = get_columns(table, options), prepare_training_data(table, sample, options)
    row_count, class_count = len(data.rows), len(table.classes)
    cache, splitter = allocate_cache(table, data, options), allocate_splitter(data)
    # Each test on a path excludes a row, and no nominal attribute is tested twice.
    tree = allocate_tree(data, 2 * row_count + int(columns.levels.sum()) + 1)
    state = CoveringState(data.row_weights.copy(), np.array([0, row_count], dtype=np.int64))
    attributes, operators = np.empty((2, 4 * row_count), dtype=np.int32)
    values, missing_fractions = np.empty((2, 4 * row_count))
    starts = np.zeros(row_count // 4 + 2, dtype=np.int32)
    rules = RuleList(
        starts, attributes, operators, values, missing_fractions, np.empty((len(starts), class_count))
    )
    with np.errstate(over="ignore"):  # Under NUMBA_DISABLE_JIT, NumPy warns of intended integer overflow.
        while not _add_rules(data, splitter, cache, tree, options, state, rules):
            rules = RuleList._make(np.concatenate((array, array)) for array in rules)
    rule_count = state.counts[RULE_COUNT]
    conditions = slice(rules.starts[rule_count])
    test_attributes, cuts = rules.attributes[conditions].copy(), rules.values[conditions].astype(np.int32)
    return RuleList(
        rules.starts[: rule_count + 1].copy(),
        test_attributes,
        rules.operators[conditions].copy(),
        compute_thresholds(columns, sample.copies, test_attributes, cuts),
        rules.missing_fractions[conditions].copy(),
        rules.class_weights[:rule_count].copy(),
    )


@jit_without_nrt
def _add_rules(
    data: TrainingData,
    splitter: Splitter,
    cache: SplitCache,
    tree: MutableTree,
    options: TreeOptions,
    state: CoveringState,
    rules: RuleList,
) -> bool:
    """Append rules, with ranks as values, until all rows are covered.

    Returns False, to be resumed, if `rules` may overflow.
    """
    counts = state.counts
    while counts[ROW_COUNT]:
        rule = counts[RULE_COUNT]
        if rule + 2 > len(rules.starts) or rules.starts[rule] + counts[ROW_COUNT] > len(rules.attributes):
            return False
        if rule == 0 or not data.has_integer_weights:
            initialize_root(tree, counts[ROW_COUNT])
            update_node_stats(data, tree, options, ROOT)
        leaf = find_heaviest_leaf(tree, grow_partial_tree(data, splitter, cache, tree, options, rule), rule)
        _write_rule(data, tree, leaf, rules, rule)
        counts[RULE_COUNT] += 1
        if leaf == ROOT:
            break
        if data.has_integer_weights:
            depth = rules.starts[rule + 1] - rules.starts[rule]
            counts[ROW_COUNT] = remove_leaf(data, tree, options, cache.path, leaf, depth)
        else:
            counts[ROW_COUNT] = _discount_covered_rows(data, state, rules, rule)
    return True


@jit_internal_inline
def _write_rule(data: TrainingData, tree: MutableTree, leaf: int, rules: RuleList, rule: int) -> None:
    """Store the path from the root to `leaf` as the rule of index `rule`."""
    for label in range(len(data.cost_multipliers)):
        rules.class_weights[rule, label] = tree.class_weights[ACTUAL, leaf, label]
    condition, node_index = rules.starts[rule], leaf
    while node_index != ROOT:
        condition, node_index = condition + 1, tree.nodes[node_index].parent
    rules.starts[rule + 1], node_index = condition, leaf
    while node_index != ROOT:
        condition, parent = condition - 1, tree.nodes[node_index].parent
        test = tree.nodes[parent]
        branch, is_multiway = node_index - test.first_child, data.attributes[test.attribute].kind == MULTIWAY
        rules.attributes[condition] = test.attribute
        rules.values[condition] = branch if is_multiway else test.cut
        rules.operators[condition] = EQUALS if is_multiway else ABOVE if branch else AT_MOST
        rules.missing_fractions[condition] = (
            tree.stats[ACTUAL, node_index].weight / tree.stats[ACTUAL, parent].weight
        )
        node_index = parent


@jit_internal_inline
def _discount_covered_rows(data: TrainingData, state: CoveringState, rules: RuleList, rule: int) -> int:
    """Scale each row's weight by 1 minus its coverage by `rule`, and return the remaining row count."""
    remaining_count = 0
    for row in data.rows[: state.counts[ROW_COUNT]]:
        coverage = 1.0
        for condition in range(rules.starts[rule], rules.starts[rule + 1]):
            rank = data.ranks[rules.attributes[condition], row]
            if rank == data.attributes[rules.attributes[condition]].rank_count:
                coverage *= rules.missing_fractions[condition]
            elif not satisfies_condition(float(rank), rules.operators[condition], rules.values[condition]):
                coverage = 0.0
                break
        if coverage < 1 - WEKA_TOLERANCE:
            data.row_weights[row] = state.uncovered_weights[row] = state.uncovered_weights[row] * (
                1 - coverage
            )
            data.rows[remaining_count] = row
            remaining_count += 1
    return remaining_count
