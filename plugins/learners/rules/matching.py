"""Prediction with a rule list."""

import numpy as np

from noisesweep import FloatArray
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.intrinsics import count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.rules.rule_list import ABOVE, AT_LEAST, AT_MOST, RuleList
from noisesweep.plugins.learners.rules.simd import WORD_BITS, compare_values

MIN_COVERAGE = 1e-6


@jit_internal_inline
def satisfies_condition(value: float, operator: int, bound: float) -> bool:
    """Return whether `value` satisfies the comparison `operator` with `bound`. NaN satisfies none."""
    if operator == AT_MOST:
        return value <= bound
    if operator == ABOVE:
        return value > bound
    if operator == AT_LEAST:
        return value >= bound
    return value == bound


def predict_probabilities(rules: RuleList, X: FloatArray) -> FloatArray:
    """Return the class probabilities of `X`, as (rows, classes).

    Each rule predicts for the fraction of a row that it covers, and passes the rest to the next rule.
    """
    probabilities = np.zeros((len(X), rules.class_weights.shape[1]))
    columns, uncovered_fractions = np.zeros((X.shape[1], WORD_BITS)), np.empty(WORD_BITS)
    rule_weights, intervals = rules.class_weights.sum(axis=1), np.empty((len(rules.values), 2))
    X = as_read_only(X, np.float64)
    _apply_rules(rules, rule_weights, X, intervals, columns, uncovered_fractions, probabilities)
    return probabilities


@jit_without_nrt
def _apply_rules(
    rules: RuleList,
    rule_weights: FloatArray,
    X: FloatArray,
    intervals: FloatArray,
    columns: FloatArray,
    uncovered_fractions: FloatArray,
    probabilities: FloatArray,
) -> None:
    """Fill `probabilities`, matching the rows of `X` in blocks, as the bits of one word.

    `intervals`, `columns` and `uncovered_fractions` are buffers: by condition, and for one block.
    """
    for condition, bound in enumerate(rules.values):
        operator = rules.operators[condition]
        low = np.nextafter(bound, np.inf) if operator == ABOVE else bound
        intervals[condition, 0] = -np.inf if operator == AT_MOST else low
        intervals[condition, 1] = np.inf if operator in (ABOVE, AT_LEAST) else bound
    for start in range(0, len(X), WORD_BITS):
        row_count = min(WORD_BITS, len(X) - start)
        for index in range(row_count):
            uncovered_fractions[index] = 1.0
            for attribute in range(len(columns)):
                columns[attribute, index] = X[start + index, attribute]
        uncovered_bits = np.int64(-1) if row_count == WORD_BITS else ~(np.int64(-1) << row_count)
        for rule in range(len(rule_weights)):
            bits = _filter_rows(rules, rule, intervals, columns, uncovered_bits)
            while bits:
                index = count_trailing_zeros(bits)
                bits ^= np.int64(1) << index
                coverage = _compute_coverage(rules, rule, X[start + index])
                if coverage > MIN_COVERAGE:
                    fraction = uncovered_fractions[index] * coverage
                    for label in range(probabilities.shape[1]):
                        probabilities[start + index, label] += (
                            fraction * rules.class_weights[rule, label] / rule_weights[rule]
                        )
                    uncovered_fractions[index] *= 1 - coverage
                    uncovered_bits ^= np.int64(uncovered_fractions[index] <= MIN_COVERAGE) << index
            if not uncovered_bits:
                break


@jit_internal_inline
def _filter_rows(
    rules: RuleList, rule: int, intervals: FloatArray, columns: FloatArray, bits: np.int64
) -> np.int64:
    """Return `bits` without the rows of `columns` that have a known value which violates `rule`."""
    for condition in range(rules.starts[rule], rules.starts[rule + 1]):
        column = columns[np.uint32(rules.attributes[condition])]
        bits &= compare_values(column, intervals[condition, 0], intervals[condition, 1])
        if not bits:
            break
    return bits


@jit_internal_inline
def _compute_coverage(rules: RuleList, rule: int, values: FloatArray) -> float:
    """Return the fraction of a row that `rule` covers, given that none of its known `values` violates it."""
    coverage = 1.0
    for condition in range(rules.starts[rule], rules.starts[rule + 1]):
        if np.isnan(values[rules.attributes[condition]]):
            coverage *= rules.missing_fractions[condition]
    return coverage
