"""Small synthetic problems with fixed seeds. There are enough of them for a statistical test, offline."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import RandomState

from noisesweep import Dataset, Factories, FloatArray, IntArray

ROW_COUNT = 200
_DIMENSION_COUNT = 20

type Sample = tuple[FloatArray, IntArray]


def make_twonorm(rng: RandomState) -> Sample:
    """Two Gaussians with opposite means: 20 attributes, 2 classes."""
    y = _make_labels(2)
    return rng.normal(size=(ROW_COUNT, _DIMENSION_COUNT)) + (
        2 * y[:, None] - 1
    ) * 2 / _DIMENSION_COUNT**0.5, y


def make_threenorm(rng: RandomState) -> Sample:
    """One Gaussian between a mixture of two: 20 attributes, 2 classes."""
    y = _make_labels(2)
    signs = np.where(y[:, None], (-1) ** np.arange(_DIMENSION_COUNT), rng.choice([-1, 1], (ROW_COUNT, 1)))
    return rng.normal(size=(ROW_COUNT, _DIMENSION_COUNT)) + signs * 2 / _DIMENSION_COUNT**0.5, y


def make_ringnorm(rng: RandomState) -> Sample:
    """A narrow Gaussian inside a wide one: 20 attributes, 2 classes."""
    y, noise = _make_labels(2), rng.normal(size=(ROW_COUNT, _DIMENSION_COUNT))
    return np.where(y[:, None], noise + 1 / _DIMENSION_COUNT**0.5, 2 * noise), y


def make_waveform(rng: RandomState) -> Sample:
    """Noisy blends of two of three triangular waves: 21 attributes, 3 classes."""
    y, weights = _make_labels(3), rng.uniform(size=(ROW_COUNT, 1))
    waves = np.maximum(6 - np.abs(np.arange(21) - np.array([[6], [10], [14]])), 0)
    return weights * waves[y] + (1 - weights) * waves[(y + 1) % 3] + rng.normal(size=(ROW_COUNT, 21)), y


def make_moons(rng: RandomState) -> Sample:
    """Two interlocking half circles: 2 attributes, 2 classes."""
    y = _make_labels(2)
    arcs = _convert_polar(1 - 2 * y, rng.uniform(0, np.pi, ROW_COUNT)) + np.outer(y, [1, 0.5])
    return rng.normal(arcs, 0.2), y


def make_circles(rng: RandomState) -> Sample:
    """One ring inside another: 2 attributes, 2 classes."""
    y = _make_labels(2)
    return rng.normal(_convert_polar(1 - y / 2, rng.uniform(0, 2 * np.pi, ROW_COUNT)), 0.12), y


def make_spirals(rng: RandomState) -> Sample:
    """Three arms that wind half a turn: 2 attributes, 3 classes."""
    y, radius = _make_labels(3), rng.uniform(0.2, 1, ROW_COUNT)
    return rng.normal(_convert_polar(radius, 2 * np.pi * (y / 3 + radius / 1.6)), 0.06), y


def make_blobs(rng: RandomState) -> Sample:
    """Gaussians round random centres: 6 attributes, 5 classes."""
    y = _make_labels(5)
    return rng.normal(rng.normal(0, 1.5, (5, 6))[y]), y


def make_friedman(rng: RandomState) -> Sample:
    """Whether Friedman's first function is above its median: 10 attributes, 2 classes."""
    X = rng.uniform(size=(ROW_COUNT, 10))
    value = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, (value > np.median(value)).astype(np.int64)


def create_factories() -> Factories:
    generators = (
        make_twonorm,
        make_threenorm,
        make_ringnorm,
        make_waveform,
        make_moons,
        make_circles,
        make_spirals,
        make_blobs,
        make_friedman,
    )
    return {
        f"generated/{generate.__name__.removeprefix('make_')}": _create_factory(generate, seed)
        for seed, generate in enumerate(generators)
    }


def _make_labels(class_count: int) -> IntArray:
    return np.arange(ROW_COUNT) % class_count


def _convert_polar(radius: np.ndarray, angle: FloatArray) -> FloatArray:
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


def _create_factory(generate: Callable[[RandomState], Sample], seed: int) -> Callable[[], Dataset]:
    def load() -> Dataset:
        # RandomState's stream, unlike Generator's, is the same in every NumPy. Rounding removes differences
        # between platforms.
        X, y = generate(RandomState(seed))
        frame = pd.DataFrame(X.round(4)).rename(columns=lambda column: f"x{column + 1}")
        labels = pd.Series(pd.Categorical.from_codes(y, list("abcde"[: y.max() + 1])), name="class")
        return Dataset(frame, labels, generate.__name__.removeprefix("make_"))

    load.__doc__ = f"{(generate.__doc__ or '').rstrip('.')}, {ROW_COUNT} rows."
    return load
