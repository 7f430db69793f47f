"""Tests of the simulated annotators."""

import numpy as np
import pytest
from noise_tables import corrupt_table, make_blobs

from noisesweep import NoisesweepError, make_noise

TABLE = make_blobs(5000, 3000, 2000)


@pytest.mark.parametrize(("level", "expected"), [(0.2, [0.04, 0.2, 0.36]), (0.9, [0.82, 0.9, 0.98])])
def test_error_rates_are_spread_around_level(level, expected):
    result = corrupt_table("annotators", TABLE, level, annotators=3)
    assert (result.annotations != TABLE.y[:, None]).mean(axis=0) == pytest.approx(expected, abs=0.015)
    assert result.changed.mean() == pytest.approx(level, abs=0.015)


def test_more_answers_extend_the_same_annotations():
    single, triple = (corrupt_table("annotators", TABLE, 0.3, answers=count) for count in (1, 3))
    assert ((triple.annotations >= 0).sum(axis=1) == 3).all()
    assert (triple.annotations == single.annotations)[single.annotations >= 0].all()
    np.testing.assert_array_equal(triple.table.y, single.annotations.max(axis=1))


def test_more_answers_than_annotators_raises():
    with pytest.raises(NoisesweepError, match="at most annotators=2; got answers=3"):
        make_noise("annotators", annotators=2)


def test_chain_keeps_annotations_unless_a_later_model_changes_labels():
    assert corrupt_table("chain", TABLE, 0.3, models=["annotators", "row_gaussian"]).annotations.shape == (
        10_000,
        10,
    )
    assert corrupt_table("chain", TABLE, 0.3, models=["annotators", "uniform"]).annotations is None
