"""Conversion of the learnt rules to flat arrays."""

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.intrinsics import count_trailing_zeros
from noisesweep.plugins._shared.jit import jit_internal_with_nrt
from noisesweep.plugins.learners.ripper.bitsets import set_mask_range, subtract_cover
from noisesweep.plugins.learners.ripper.rule_growth import Rule
from noisesweep.plugins.learners.ripper.training_data import TrainingData, get_instance_weight
from noisesweep.plugins.learners.rules.simd import WORD_BITS

# Makes a default rule that covers no training row predict the largest class.
TINY_WEIGHT = float(np.finfo(np.float64).tiny)


@jit_internal_with_nrt
def flatten_rules(
    data: TrainingData, rules: list[Rule], class_starts: IntArray, labels: IntArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return a `RuleList`'s `starts`, conditions as int32 (3, conditions), and `class_weights`."""
    starts = np.zeros(len(rules) + 1, np.int32)
    for rule_index, rule in enumerate(rules):
        starts[rule_index + 1] = starts[rule_index] + len(rule.conditions)
    conditions = np.empty((3, starts[-1]), np.int32)
    class_weights = np.zeros((len(rules), len(labels)))
    uncovered_mask = np.empty_like(data.positive_mask)
    set_mask_range(uncovered_mask, class_starts[0], class_starts[-1])
    for rule_index, rule in enumerate(rules):
        for condition_index in range(len(rule.conditions)):
            for field in range(3):
                conditions[field, starts[rule_index] + condition_index] = rule.conditions[
                    condition_index, field
                ]
        class_index = -1
        for entry in range(len(rule.cover)):
            word = rule.cover[entry, 0]
            bits = rule.cover[entry, 1] & uncovered_mask[word]
            while bits:
                instance = word * WORD_BITS + count_trailing_zeros(bits)
                bits &= bits - 1
                while instance >= class_starts[class_index + 1]:
                    class_index += 1
                class_weights[rule_index, labels[class_index]] += get_instance_weight(data, instance)
        subtract_cover(uncovered_mask, rule.cover)
    if class_index < 0:
        class_weights[-1, labels[-1]] = TINY_WEIGHT
    return starts, conditions, class_weights
