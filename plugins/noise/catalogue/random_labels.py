"""Label noise that selects rows independently of their class and attributes."""

import numpy as np

from noisesweep import BoolArray, Corruption, IntArray, NoiseModel, NonNegative, Table
from noisesweep.plugins._shared.counts import fraction_to_count
from noisesweep.plugins.noise.models import LabelNoise
from noisesweep.plugins.noise.parameters import Label, find_class_indices
from noisesweep.plugins.noise.selectors import Random, Weighted
from noisesweep.plugins.noise.targets import (
    Matrix,
    any_class,
    draw_random_weights,
    other_class,
    zero_diagonal,
)


def make_uniform(exact: bool = True) -> NoiseModel:
    """A uniformly drawn different class for random rows."""
    return LabelNoise(Random(exact), other_class)


def make_total_random() -> NoiseModel:
    """A different class for each row, with probability level."""
    return make_uniform(exact=False)


def make_uniform_any(exact: bool = True) -> NoiseModel:
    """A uniformly drawn class for random rows, which may be their own."""
    return LabelNoise(Random(exact), any_class)


def make_jittered_uniform(sd: NonNegative = 0.01, exact: bool = True) -> NoiseModel:
    """A variant of uniform in which each row's probability is drawn around the level."""

    def select_rows(table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        probabilities = np.maximum(0, level + sd * rng.standard_normal(len(table)))
        return Weighted(lambda _: probabilities, exact=exact)(table, level, rng)

    return LabelNoise(select_rows, other_class)


def make_to_default(default: Label | None = None, exact: bool = True) -> NoiseModel:
    """One default class for random rows."""
    return _make_default_class_noise(None if default is None else (default,), 1, exact)


def make_to_two_defaults(defaults: tuple[Label, Label] | None = None, exact: bool = True) -> NoiseModel:
    """One of two default classes for random rows."""
    return _make_default_class_noise(defaults, 2, exact)


def make_two_random_targets(exact: bool = True) -> NoiseModel:
    """Label flips from each class to two other classes, which are drawn once."""

    def draw_weights(table: Table, rng: np.random.Generator) -> BoolArray:
        random_weights = draw_random_weights(table, rng)
        return (random_weights > 0) & (random_weights >= np.sort(random_weights, axis=1)[:, [-2]])

    return LabelNoise(Random(exact), Matrix(draw_weights))


def make_random_matrix(exact: bool = True) -> NoiseModel:
    """Label noise from a randomly drawn transition matrix."""
    return LabelNoise(Random(exact), Matrix(draw_random_weights))


def make_class_prior(exact: bool = True) -> NoiseModel:
    """A different class for random rows, drawn in proportion to class size."""
    return LabelNoise(Random(exact), Matrix(lambda table, _: zero_diagonal(table.class_sizes)))


def make_exchange() -> NoiseModel:
    """Label swaps between random pairs of rows, which preserve the class sizes."""
    return _ExchangeNoise()


class _ExchangeNoise(NoiseModel):
    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        pair_count = min(round(fraction_to_count(level, len(table)) / 2), len(table) // 2)
        pairs = rng.permutation(len(table))[: 2 * pair_count].reshape(pair_count, 2)
        y, is_selected = table.y.copy(), np.zeros(len(table), dtype=bool)
        y[pairs], is_selected[pairs] = table.y[pairs[:, ::-1]], True
        return Corruption(y=y, chosen=is_selected)


def _make_default_class_noise(
    labels: tuple[Label, ...] | None, default_count: int, exact: bool
) -> NoiseModel:
    def get_defaults(table: Table) -> IntArray:
        return np.arange(default_count) if labels is None else find_class_indices(table, labels)

    return LabelNoise(
        Random(exact), lambda table, rng: rng.choice(get_defaults(table), len(table)), get_defaults
    )


MODELS = (
    make_uniform,
    make_total_random,
    make_uniform_any,
    make_jittered_uniform,
    make_to_default,
    make_to_two_defaults,
    make_two_random_targets,
    make_random_matrix,
    make_class_prior,
    make_exchange,
)
