import numpy as np
import pytest

import noisesweep as ns
from noisesweep.plugins.learners.majority import Majority

X, Y = np.zeros((4, 1)), ["1", "1", "1", "b"]


class WeightedMajority(Majority):
    def __init__(self, class_weight: ns.ClassWeight = None):
        self.class_weight = class_weight


class UnannotatedMajority(Majority):
    def __init__(self, class_weight=None):
        self.class_weight = class_weight


@pytest.mark.parametrize(
    ("class_weight", "weights", "expected"),
    [
        (None, None, 1 / 4),
        ("balanced", [0.5, 1, 2, 9], 1 / 2),
        ({"b": 6}, None, 2 / 3),
        ({1: 0.5}, [1, 1, 2, 0.5], 1 / 5),
        ({1: 0, "b": 1, "absent from this fold": 5}, None, 1),
    ],
)
def test_class_weights_multiply_the_rows_weights(class_weight, weights, expected):
    assert WeightedMajority(class_weight).fit(X, Y, weights).predict_proba(X)[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [({"bb": 2}, "Did you mean 'b'"), ({1: 0, "b": 0}, "every"), ({1: -1}, "not valid")],
)
def test_invalid_class_weights_raise_a_clear_error(class_weight, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        WeightedMajority(class_weight).fit(X, Y)


def test_an_unannotated_class_weight_is_not_applied_by_the_base_class():
    assert UnannotatedMajority({"b": 6}).fit(X, Y).predict_proba(X)[0, 1] == 1 / 4


def test_fresh_returns_a_deep_copy():
    template = WeightedMajority({"b": 6})
    template.fresh(0).class_weight.clear()
    assert template.class_weight == {"b": 6}
