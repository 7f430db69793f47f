"""Targets, which return a replacement label for every row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisesweep import FloatArray, IntArray, Table
from noisesweep.plugins._shared.supports import NUMERIC_ONLY, Composite
from noisesweep.plugins.noise.enemies import compute_enemy_labels

Target = Callable[[Table, np.random.Generator], IntArray]


def other_class(table: Table, rng: np.random.Generator) -> IntArray:
    """Draw uniformly from the other classes, including those that have no rows in `table`."""
    class_count = len(table.classes)
    return (table.y + rng.integers(1, class_count, len(table))) % class_count


def any_class(table: Table, rng: np.random.Generator) -> IntArray:
    """Draw uniformly from all classes, including the row's own."""
    return rng.integers(len(table.classes), size=len(table))


@dataclass(frozen=True)
class Enemy:
    """Returns the most frequent label of the `k` nearest rows of other classes, on unscaled attributes."""

    k: int = 1
    supports = NUMERIC_ONLY

    def __call__(self, table: Table, rng: np.random.Generator) -> IntArray:
        return table.cached(compute_enemy_labels, self.k)


@dataclass(frozen=True)
class Matrix(Composite):
    """Draws label j for class c in proportion to `weights(table, rng)[c, j]`.

    A row of zeros draws uniformly from the other classes.
    """

    weights: Callable[[Table, np.random.Generator], np.ndarray]

    def __call__(self, table: Table, rng: np.random.Generator) -> IntArray:
        weights = np.asarray(self.weights(table, rng), dtype=np.float64)
        labels, draws = other_class(table, rng), rng.random(len(table))
        for label in np.flatnonzero(weights.any(axis=1)):
            is_member, cumulative_weights = table.y == label, weights[label].cumsum()
            labels[is_member] = np.searchsorted(
                cumulative_weights / cumulative_weights[-1], draws[is_member], side="right"
            )
        return labels


@dataclass(frozen=True)
class Map(Composite):
    """Maps class c to `targets(table)[c]`."""

    targets: Callable[[Table], IntArray]

    def __call__(self, table: Table, rng: np.random.Generator) -> IntArray:
        return self.targets(table)[table.y]


def zero_diagonal(weights: np.ndarray) -> FloatArray:
    """Return `weights` with the diagonal set to 0."""
    return np.where(np.eye(len(weights), dtype=bool), 0.0, weights)


def draw_random_weights(table: Table, rng: np.random.Generator) -> FloatArray:
    """Draw off-diagonal exponential weights, whose normalised rows are uniform on the simplex."""
    return zero_diagonal(rng.exponential(size=(len(table.classes),) * 2))
