"""A rule list as flat arrays, and as text."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from noisesweep import Attribute, FloatArray, IntArray

AT_MOST, ABOVE, AT_LEAST, EQUALS = range(4)
SYMBOLS = ("<=", ">", ">=", "=")


class RuleList(NamedTuple):
    """An ordered rule list. Rule r has the conditions `starts[r]:starts[r + 1]`; the last rule has none.

    starts: int32 (rules + 1,).
    attributes, operators: int32 (conditions,).
    values: float64 (conditions,), a threshold or a level index.
    missing_fractions: float64 (conditions,), the fraction of a row that passes if its value is missing.
    class_weights: float64 (rules, classes), the training weight that each rule covers first. No sum is 0.
    """

    starts: IntArray
    attributes: IntArray
    operators: IntArray
    values: FloatArray
    missing_fractions: FloatArray
    class_weights: FloatArray


def describe_rules(
    rules: RuleList, attributes: Sequence[Attribute], labels: Sequence[Hashable], rule_labels: IntArray
) -> str:
    """Format one rule per line, with its class from `rule_labels`, its covered weight and its errors."""
    lines = []
    for rule, (weights, label) in enumerate(zip(rules.class_weights, rule_labels, strict=True)):
        conditions = " and ".join(
            _format_condition(
                attributes[rules.attributes[condition]], rules.operators[condition], rules.values[condition]
            )
            for condition in range(rules.starts[rule], rules.starts[rule + 1])
        )
        prefix = f"if {conditions} then" if conditions else "otherwise" if rule else "always"
        covered_text = _format_weight(weights.sum())
        error_text = _format_weight(weights.sum() - weights[label])
        lines.append(f"{prefix} {labels[label]} ({covered_text} covered, {error_text} wrong)")
    return "\n".join(lines)


def _format_condition(attribute: Attribute, operator: int, value: float) -> str:
    value_text = (
        str(float(value)).removesuffix(".0") if attribute.levels is None else attribute.levels[int(value)]
    )
    return f"{attribute.name} {SYMBOLS[operator]} {value_text}"


def _format_weight(weight: float) -> str:
    return np.format_float_positional(weight, precision=2, trim="-")
