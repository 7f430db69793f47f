"""The numeric encoding, and the scale of a sample's weights."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

import noisesweep as ns
from noisesweep.components.encoding import differ_beyond_rounding

pytestmark = pytest.mark.filterwarnings("error")
VALUES = np.random.default_rng(0).permutation(400)[:, None] / 10
UNITS_AND_ORIGINS = [
    (1e-300, 0),
    (1e-8, 0),
    (1e300, 0),
    (4e306, -8e307),
    (1, 1.7e9),
    (1e290, 1e300),
    (1e-300, 1e-292),
]


def encode_values(X, **options):
    return ns.NumericEncoding(X, **options).transform(X)


@pytest.mark.parametrize(("unit", "origin"), UNITS_AND_ORIGINS)
def test_standardises_at_any_unit_and_origin(unit, origin):
    expected = StandardScaler().fit_transform(VALUES)
    np.testing.assert_allclose(encode_values(VALUES * unit + origin), expected, atol=1e-5)


@pytest.mark.parametrize(("unit", "origin"), UNITS_AND_ORIGINS)
@pytest.mark.parametrize("outlier", [0, 1e308])
def test_unscaled_values_stay_distinct_in_float32(unit, origin, outlier):
    X = VALUES * unit + origin
    float32_values = encode_values(np.r_[X, [[outlier * (unit >= 1)]]], scale=False).astype(np.float32)
    assert np.isfinite(float32_values**2).all()
    assert np.diff(float32_values[X.argsort(axis=0), 0], axis=0).min() > 1e-6


def test_ordinary_unscaled_values_are_unchanged():
    X = np.c_[VALUES, VALUES / 1000, VALUES * 1e9, 2000 + VALUES // 20, np.ones(400), VALUES == 0]
    np.testing.assert_array_equal(encode_values(X, scale=False), X)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    "values", [(0.3, 0.1 + 0.2), (3e299, np.nextafter(3e299, 0)), (1, float(np.float32(1) - 2**-24))]
)
def test_a_column_that_is_constant_up_to_rounding_is_constant(values, scale):
    encoding = ns.NumericEncoding(np.array(values * 5)[:, None], scale=scale)
    assert np.ptp(encoding.transform(np.array([*values, 7, np.nan])[:, None])) == 0


def test_adjacent_large_integers_differ():
    assert differ_beyond_rounding(np.array([1e15, 1e6 + 0.25]), np.array([1e15 + 1, 1e6 + 0.5])).all()


def test_worked_example_of_the_options():
    X = np.array([[1, 2], [2, 2], [6, 0], [np.nan, np.nan]])
    options = {"fill": "mean", "ddof": 1, "missing_level": False, "sort_by_frequency": True, "max_levels": 2}
    indicators = [[1, 0], [1, 0], [0, 1], [0, 0]]
    expected = np.c_[np.array([-2, -1, 3, 0]) / 7**0.5, indicators]
    np.testing.assert_allclose(encode_values(X, level_counts=np.array([0, 3]), **options), expected)


@pytest.mark.parametrize("scale", [1e-300, 1e-3, 1.1, 1e305])
def test_sample_weights_are_scaled_to_a_mean_of_one(scale):
    sample = ns.Sample([2, 1, 1, 0], np.array([1, 4, 0, 100]) * scale)
    assert sample.copies.tolist() == [2, 1, 0, 0]
    np.testing.assert_allclose(sample.row_weights, [1, 2, 0, 0])
    assert ns.Sample([1, 2], np.full(2, scale)).weights is None
