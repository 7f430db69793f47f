"""RIPPER's outer loop: building and optimising the rule set of each class."""

from typing import NamedTuple

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit, jit_internal, jit_internal_with_nrt
from noisesweep.plugins.learners.ripper.bitsets import as_cover, set_mask_range, subtract_cover
from noisesweep.plugins.learners.ripper.description_length import (
    ClassContext,
    compute_data_length,
    compute_rule_length,
)
from noisesweep.plugins.learners.ripper.histograms import HistogramBuffers, allocate_buffers, update_histogram
from noisesweep.plugins.learners.ripper.output import flatten_rules
from noisesweep.plugins.learners.ripper.pruning_split import split_for_pruning
from noisesweep.plugins.learners.ripper.rule_growth import Rule, grow_rule
from noisesweep.plugins.learners.ripper.training_data import TrainingData, sum_weights

# Building stops once the description length exceeds its minimum by this many bits.
MAX_SURPLUS_BITS = 64


class RipperOptions(NamedTuple):
    folds: int
    min_weight: float
    optimisations: int
    possible_condition_count: int


@jit
def learn_rules(
    data: TrainingData,
    class_starts: IntArray,
    labels: IntArray,
    class_totals: FloatArray,
    options: RipperOptions,
    rng_state: IntArray,
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the rules of all classes in the format of `flatten_rules`, and advance `rng_state`.

    `class_starts`, `labels` and `class_totals` list the classes in ascending order of weight.
    """
    buffers = allocate_buffers(data)
    uncovered_mask = np.empty_like(data.positive_mask)
    set_mask_range(uncovered_mask, class_starts[0], class_starts[-1])
    default_rule = Rule(np.empty((0, 3), np.int32), as_cover(uncovered_mask))
    all_rules = [default_rule][:0]
    remaining_weight = class_totals.sum()
    for class_index in range(len(class_totals) - 1):
        set_mask_range(data.positive_mask, class_starts[class_index], class_starts[class_index + 1])
        data.positive_range[0], data.positive_range[1] = (
            class_starts[class_index],
            class_starts[class_index + 1],
        )
        empty_rule = Rule(default_rule.conditions, as_cover(uncovered_mask))
        positive_weight, negative_weight = sum_weights(data, empty_rule.cover, uncovered_mask)
        context = ClassContext(
            positive_weight,
            negative_weight,
            class_totals[class_index] / remaining_weight,
            options.possible_condition_count,
        )
        remaining_weight -= class_totals[class_index]
        if positive_weight == 0:
            continue
        counts = np.zeros(buffers.counts.shape)
        update_histogram(data, buffers, counts, empty_rule.cover, uncovered_mask, 1.0)
        rules = all_rules[:0]
        for pass_index in range(options.optimisations + 1):
            rules = _cover_class(
                data,
                buffers,
                context,
                options,
                rules,
                empty_rule,
                uncovered_mask.copy(),
                counts.copy(),
                class_starts,
                rng_state,
            )
            if pass_index:
                _, keep_mask = _drop_expendable_rules(
                    data, context, rules, uncovered_mask.copy(), 0.0, 0.0, True
                )
                rules = [rules[index] for index in range(len(rules)) if keep_mask[index]]
        for rule in rules:
            subtract_cover(uncovered_mask, rule.cover)
            all_rules.append(rule)
    if len(all_rules) == 0 or len(all_rules[-1].conditions):
        all_rules.append(default_rule)
    return flatten_rules(data, all_rules, class_starts, labels)


@jit_internal_with_nrt
def _cover_class(
    data: TrainingData,
    buffers: HistogramBuffers,
    context: ClassContext,
    options: RipperOptions,
    old_rules: list[Rule],
    empty_rule: Rule,
    uncovered_mask: IntArray,
    uncovered_counts: FloatArray,
    class_starts: IntArray,
    rng_state: IntArray,
) -> list[Rule]:
    """Replace each of `old_rules` by the best of itself, its revision and its replacement; then add rules.

    Modifies `uncovered_mask` and its histogram `uncovered_counts`.
    """
    rules = old_rules[:0]
    covered_p = covered_n = 0.0
    length = min_length = compute_data_length(context, covered_p, covered_n)
    while sum_weights(data, empty_rule.cover, uncovered_mask)[0] > 0:
        is_new = len(rules) >= len(old_rules)
        rule = empty_rule if is_new else old_rules[len(rules)]
        p, n = sum_weights(data, rule.cover, uncovered_mask)
        if p + n > 0:
            later_rules = old_rules[len(rules) + 1 :]
            grow_mask, prune_mask = split_for_pruning(uncovered_mask, class_starts, options.folds, rng_state)
            has_histogram = len(data.weights) == 0
            # The pruning set is smaller, so subtracting it is cheaper than counting the growing set.
            if has_histogram:
                _copy_values(uncovered_counts.ravel(), buffers.counts.ravel())
                update_histogram(data, buffers, buffers.counts, empty_rule.cover, prune_mask, -1.0)
            for later_rule in later_rules:
                subtract_cover(prune_mask, later_rule.cover)
            growth_arguments = (empty_rule.cover, grow_mask, prune_mask, options.min_weight)
            replacement = grow_rule(
                data, buffers, empty_rule.conditions, *growth_arguments, has_histogram, not is_new
            )
            if is_new:
                rule = replacement
            else:
                revision = grow_rule(data, buffers, rule.conditions, *growth_arguments, False, True)
                rule = _select_variant(
                    data,
                    context,
                    (rule, revision, replacement),
                    later_rules,
                    uncovered_mask,
                    covered_p,
                    covered_n,
                )
            p, n = sum_weights(data, rule.cover, uncovered_mask)
        if is_new:
            length += (
                compute_rule_length(context, len(rule.conditions))
                + compute_data_length(context, covered_p + p, covered_n + n)
                - compute_data_length(context, covered_p, covered_n)
            )
            min_length = min(min_length, length)
            if length > min_length + MAX_SURPLUS_BITS or n >= p:
                break
        rules.append(rule)
        covered_p, covered_n = covered_p + p, covered_n + n
        update_histogram(data, buffers, uncovered_counts, rule.cover, uncovered_mask, -1.0)
        subtract_cover(uncovered_mask, rule.cover)
    return rules


@jit_internal_with_nrt
def _select_variant(
    data: TrainingData,
    context: ClassContext,
    candidates: tuple[Rule, Rule, Rule],
    later_rules: list[Rule],
    uncovered_mask: IntArray,
    covered_p: float,
    covered_n: float,
) -> Rule:
    """Return the first of `candidates` that, followed by `later_rules`, has the lowest description length."""
    best_score, best_rule = np.inf, candidates[0]
    for index, candidate in enumerate(candidates):
        if index and _are_equal(candidate.conditions, candidates[0].conditions):
            continue
        remaining_mask = uncovered_mask.copy()
        p, n = sum_weights(data, candidate.cover, remaining_mask)
        subtract_cover(remaining_mask, candidate.cover)
        score, _ = _drop_expendable_rules(
            data, context, later_rules, remaining_mask, covered_p + p, covered_n + n, False
        )
        score += compute_rule_length(context, len(candidate.conditions))
        if score < best_score:
            best_score, best_rule = score, candidate
    return best_rule


@jit_internal_with_nrt
def _drop_expendable_rules(
    data: TrainingData,
    context: ClassContext,
    rules: list[Rule],
    uncovered_mask: IntArray,
    covered_p: float,
    covered_n: float,
    is_reversed: bool,
) -> tuple[float, BoolArray]:
    """Drop each rule that increases the description length or covers at least as much negative as positive.

    Returns the resulting data length minus the savings, and a mask of the remaining `rules`. `covered_p` and
    `covered_n` are the weights that the preceding rules cover. Modifies `uncovered_mask`.
    """
    rule_weights = np.empty((len(rules), 2))
    for index, rule in enumerate(rules):
        rule_weights[index, 0], rule_weights[index, 1] = sum_weights(data, rule.cover, uncovered_mask)
        subtract_cover(uncovered_mask, rule.cover)
        covered_p, covered_n = covered_p + rule_weights[index, 0], covered_n + rule_weights[index, 1]
    keep_mask = np.empty(len(rules), np.bool_)
    length, total_saving = compute_data_length(context, covered_p, covered_n), 0.0
    for step in range(len(rules)):
        index = len(rules) - 1 - step if is_reversed else step
        p, n = rule_weights[index, 0], rule_weights[index, 1]
        length_without = compute_data_length(context, covered_p - p, covered_n - n)
        saving = compute_rule_length(context, len(rules[index].conditions)) + length - length_without
        keep_mask[index] = saving < 0 and n < p
        if not keep_mask[index]:
            covered_p, covered_n = covered_p - p, covered_n - n
            length, total_saving = length_without, total_saving + saving
    return length - total_saving, keep_mask


@jit_internal
def _are_equal(conditions: IntArray, other_conditions: IntArray) -> bool:
    are_equal = len(conditions) == len(other_conditions)
    for index in range(len(conditions) if are_equal else 0):
        for field in range(3):
            are_equal &= conditions[index, field] == other_conditions[index, field]
    return are_equal


@jit_internal
def _copy_values(source: FloatArray, target: FloatArray) -> None:
    for index in range(len(source)):
        target[index] = source[index]
