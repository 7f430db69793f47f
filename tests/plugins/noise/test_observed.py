"""Tests of the noise model that reads real labels from observed columns."""

from dataclasses import replace

import numpy as np
from noise_tables import corrupt_table, make_line_table

from noisesweep import make_noise

TABLE = replace(
    make_line_table(range(4), "aabb"),
    observed={"rater_1": np.array([1, 0, -1, 1]), "rater_2": np.full(4, -1)},
)


def test_column_without_labels_is_declined():
    assert make_noise("observed", column="rater_1").declines(TABLE) is None
    assert "no labels in the observed column 'rater_2'" in make_noise("observed", column="rater_2").declines(
        TABLE
    )


def test_annotations_hold_the_matching_columns():
    table = replace(TABLE, observed={"noisy": np.zeros(4, dtype=int), **TABLE.observed})
    assert corrupt_table("observed", table, 1).annotations.shape == (4, 3)
    assert corrupt_table("observed", table, 1, annotators=["Rater_*"]).annotations[0].tolist() == [1, -1]
    assert corrupt_table("observed", table, 1, annotators=["rule_*"]).annotations.tolist() == [[0]] * 4


def test_answers_parameter_limits_each_row():
    table = replace(TABLE, observed={name: np.array([0, 1, 1, 0 if name == "a" else -1]) for name in "abc"})
    assert (corrupt_table("observed", table, 1, answers=2).annotations >= 0).sum(axis=1).tolist() == [
        2,
        2,
        2,
        1,
    ]
