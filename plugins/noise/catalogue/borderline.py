"""Label noise that depends on the distance to the class boundaries."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import MinLen

from noisesweep import Count, FloatArray, NoiseModel, NoisesweepError, Positive
from noisesweep.plugins.noise.models import LabelNoise
from noisesweep.plugins.noise.parameters import Profile, resolve_class_profile
from noisesweep.plugins.noise.scores import (
    linear_margin,
    linear_margin_if_correct,
    neighbour_ratio,
    rbf_margin,
)
from noisesweep.plugins.noise.selectors import Random, Top, Weighted, class_rates
from noisesweep.plugins.noise.targets import Enemy, other_class

LogDensity = Callable[[FloatArray], FloatArray]


def make_neighborwise(k: Count = 1) -> NoiseModel:
    """The nearest enemy's label for the rows closest to another class, relative to their own."""
    return LabelNoise(Top(neighbour_ratio), Enemy(k))


def make_nonlinearwise(k: Count = 1) -> NoiseModel:
    """The nearest enemy's label for the rows closest to an RBF SVM's decision boundary."""
    return LabelNoise(Top(rbf_margin, lowest=True), Enemy(k))


def make_small_margin(k: Count = 1) -> NoiseModel:
    """The nearest enemy's label for the rows closest to a linear SVM's decision boundary."""
    return LabelNoise(Top(linear_margin_if_correct, lowest=True), Enemy(k))


def make_large_margin() -> NoiseModel:
    """Another class for the rows farthest from a linear SVM's decision boundary."""
    return LabelNoise(Top(linear_margin_if_correct), other_class)


def make_nearest_enemy(exact: bool = True) -> NoiseModel:
    """The nearest enemy's label for random rows."""
    return LabelNoise(Random(exact), Enemy())


def make_border_exponential(rate: Positive = 1.0, k: Count = 1, exact: bool = True) -> NoiseModel:
    """Borderline label noise weighted by an exponential density of the linear margin."""
    return _make_margin_noise(lambda margin: -rate * margin, k, exact)


def make_border_gamma(
    shape: Positive = 1.0, rate: Positive = 0.5, k: Count = 1, exact: bool = True
) -> NoiseModel:
    """Borderline label noise weighted by a gamma density of the linear margin."""
    min_margin = np.finfo(np.float64).tiny
    return _make_margin_noise(
        lambda margin: (shape - 1) * np.log(margin + min_margin) - rate * margin, k, exact
    )


def make_border_gaussian(
    mean: float = 0.0, sd: Positive = 1.0, k: Count = 1, exact: bool = True
) -> NoiseModel:
    """Borderline label noise weighted by a normal density of the linear margin."""
    return _make_margin_noise(_make_normal_log_density(mean, sd), k, exact)


def make_border_laplace(mu: float = 0.0, b: Positive = 1.0, k: Count = 1, exact: bool = True) -> NoiseModel:
    """Borderline label noise weighted by a Laplace density of the linear margin."""
    return _make_margin_noise(_make_laplace_log_density(mu, b), k, exact)


def make_border_mixture(
    mean: Annotated[tuple[float, ...], MinLen(1)] = (0.0, 2.0),
    sd: tuple[Positive, ...] = (0.5**0.5, 0.5**0.5),
    w: tuple[Positive, ...] = (0.5, 0.5),
    k: Count = 1,
    exact: bool = True,
) -> NoiseModel:
    """Borderline label noise weighted by a Gaussian mixture density of the linear margin."""
    if not len(mean) == len(sd) == len(w):
        raise NoisesweepError(
            f"border_mixture: expected mean, sd and w of equal length; got {mean=}, {sd=}, {w=}."
        )

    def compute_log_density(margin: FloatArray) -> FloatArray:
        return np.logaddexp.reduce(
            np.log(w) + _make_normal_log_density(np.array(mean), np.array(sd))(margin[:, None]), axis=1
        )

    return _make_margin_noise(compute_log_density, k, exact)


def make_per_class_border_gaussian(
    profile: Profile = None, mean: float = 0.0, sd: Positive = 1.0, k: Count = 1, exact: bool = True
) -> NoiseModel:
    """A variant of border_gaussian with a rate for each class."""
    return _make_per_class_margin_noise(_make_normal_log_density(mean, sd), profile, k, exact)


def make_per_class_border_laplace(
    profile: Profile = None, mu: float = 0.0, b: Positive = 1.0, k: Count = 1, exact: bool = True
) -> NoiseModel:
    """A variant of border_laplace with a rate for each class."""
    return _make_per_class_margin_noise(_make_laplace_log_density(mu, b), profile, k, exact)


def _make_margin_noise(log_density: LogDensity, k: int, exact: bool) -> NoiseModel:
    return LabelNoise(Weighted(linear_margin, log_density, exact), Enemy(k))


def _make_per_class_margin_noise(
    log_density: LogDensity, profile: Profile, k: int, exact: bool
) -> NoiseModel:
    get_rates = partial(resolve_class_profile, profile=profile)
    return LabelNoise(
        class_rates(get_rates, Weighted(linear_margin, log_density, exact)), Enemy(k), get_rates
    )


def _make_normal_log_density(mean: float | FloatArray, sd: float | FloatArray) -> LogDensity:
    return lambda margin: -(((margin - mean) / sd) ** 2) / 2 - np.log(sd)


def _make_laplace_log_density(mu: float, b: float) -> LogDensity:
    return lambda margin: -abs(margin - mu) / b


MODELS = (
    make_neighborwise,
    make_nonlinearwise,
    make_small_margin,
    make_large_margin,
    make_nearest_enemy,
    make_border_exponential,
    make_border_gamma,
    make_border_gaussian,
    make_border_laplace,
    make_border_mixture,
    make_per_class_border_gaussian,
    make_per_class_border_laplace,
)
