"""Tests of prediction and formatting on a worked example of a rule list."""

import numpy as np
import pytest

from noisesweep import Attribute
from noisesweep.plugins.learners.rules import ABOVE, AT_LEAST, AT_MOST, EQUALS, RuleList, describe_rules
from noisesweep.plugins.learners.rules.matching import predict_probabilities

RULES = RuleList(
    starts=np.int32([0, 2, 4, 4]),
    attributes=np.int32([0, 1, 0, 0]),
    operators=np.int32([AT_MOST, EQUALS, ABOVE, AT_LEAST]),
    values=np.float64([2, 1, 3, 4.25]),
    missing_fractions=np.float64([0.5, 0.2, 0, 0]),
    class_weights=np.float64([[4, 0], [0.5, 1.5], [5, 5]]),
)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([2, 1], 1),
        ([2, 0], 0.5),
        ([4.25, 1], 0.25),
        ([4, 1], 0.5),
        ([np.nan, 1], 0.5 * 1 + 0.5 * 0.5),
        ([np.nan, np.nan], 0.1 * 1 + 0.9 * 0.5),
        ([np.nan, 0], 0.5),
    ],
)
def test_probabilities_mix_rules_by_coverage(row, expected):
    np.testing.assert_allclose(predict_probabilities(RULES, np.float64([row])), [[expected, 1 - expected]])


def test_description_uses_attribute_and_class_names():
    attributes = [Attribute("age"), Attribute("colour", ("red", "blue"))]
    assert describe_rules(RULES, attributes, ["no", "yes"], np.array([0, 1, 0])).splitlines() == [
        "if age <= 2 and colour = blue then no (4 covered, 0 wrong)",
        "if age > 3 and age >= 4.25 then yes (2 covered, 0.5 wrong)",
        "otherwise no (10 covered, 5 wrong)",
    ]


@pytest.mark.parametrize("row_count", [0, 63, 64, 65, 200])
def test_probabilities_do_not_depend_on_the_block_of_a_row(row_count):
    rng = np.random.default_rng(row_count)
    X = np.c_[rng.choice([2, 3, 4.25, 5, np.nan], row_count), rng.choice([0, 1, np.nan], row_count)]
    expected = np.reshape([predict_probabilities(RULES, row[None]) for row in X], (row_count, 2))
    np.testing.assert_array_equal(predict_probabilities(RULES, X), expected)
