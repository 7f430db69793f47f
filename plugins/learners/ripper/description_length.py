"""Description lengths in bits, by which RIPPER selects and deletes rules."""

from math import log2
from typing import NamedTuple

from noisesweep.plugins._shared.jit import jit_internal

# Keeps the length finite where the expected errors outnumber the rows.
MAX_PROBABILITY = 1 - 1e-12


class ClassContext(NamedTuple):
    """The constants of learning one class against the rest.

    positive_weight, negative_weight: the weights that the rules of earlier classes do not cover.
    class_fraction: the class's weight divided by that of itself and all later classes.
    """

    positive_weight: float
    negative_weight: float
    class_fraction: float
    possible_condition_count: int


@jit_internal
def compute_rule_length(context: ClassContext, condition_count: int) -> float:
    if condition_count == 0:
        return 0.0
    count_length = log2(condition_count) + (2 * log2(log2(condition_count)) if condition_count > 1 else 0.0)
    possible_count = float(context.possible_condition_count)
    return 0.5 * (
        count_length + _compute_subset_length(possible_count, float(condition_count), float(condition_count))
    )


@jit_internal
def compute_data_length(context: ClassContext, true_positives: float, false_positives: float) -> float:
    """Return the bits that encode the errors of a rule set, from the weights that it covers."""
    false_negatives = context.positive_weight - true_positives
    covered_weight = true_positives + false_positives
    uncovered_weight = false_negatives + (context.negative_weight - false_positives)
    errors = false_positives + false_negatives
    expected_false_positives = (
        context.class_fraction * errors if covered_weight > uncovered_weight else false_positives
    )
    expected_false_negatives = (
        false_negatives if covered_weight > uncovered_weight else (1 - context.class_fraction) * errors
    )
    return (
        log2(covered_weight + uncovered_weight + 1)
        + _compute_subset_length(covered_weight, false_positives, expected_false_positives)
        + _compute_subset_length(uncovered_weight, false_negatives, expected_false_negatives)
    )


@jit_internal
def _compute_subset_length(set_size: float, subset_size: float, expected_size: float) -> float:
    if set_size <= 0 or expected_size <= 0:
        return 0.0
    probability = min(expected_size / set_size, MAX_PROBABILITY)
    return -subset_size * log2(probability) - (set_size - subset_size) * log2(1 - probability)
