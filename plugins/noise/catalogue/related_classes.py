"""Label noise that follows an order, a grouping or a matrix of the classes."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Interval, MinLen

from noisesweep import FloatArray, IntArray, NoiseModel, NoisesweepError, NonNegative, Table
from noisesweep.plugins.noise.models import LabelNoise
from noisesweep.plugins.noise.parameters import (
    Label,
    Order,
    find_class_indices,
    reject_duplicate_classes,
    resolve_class_order,
)
from noisesweep.plugins.noise.selectors import Apportioned, Random
from noisesweep.plugins.noise.targets import Matrix, zero_diagonal

Bias = Annotated[float, Interval(gt=0.5, le=1)]
Groups = tuple[Annotated[tuple[Label, ...], MinLen(2)], ...] | None
# Maps the (classes, classes) signed index differences within an order to transition weights.
StepWeights = Callable[[IntArray], np.ndarray]


def make_next_class(order: Order = None, exact: bool = True) -> NoiseModel:
    """The next class, cyclically, for random rows."""
    return _make_ordinal_noise(_is_next_class, order, exact)


def make_adjacent_class(order: Order = None, exact: bool = True) -> NoiseModel:
    """The previous or the next class for random rows."""
    return _make_ordinal_noise(lambda steps: abs(steps) == 1, order, exact)


def make_distant_class(order: Order = None, exact: bool = True) -> NoiseModel:
    """A different class for random rows, with a higher probability for a more distant class."""
    return _make_ordinal_noise(np.abs, order, exact)


def make_optimistic(higher: Bias = 0.9, order: Order = None, exact: bool = True) -> NoiseModel:
    """A different class for random rows, usually a higher one."""
    return _make_ordinal_noise(lambda steps: _compute_biased_weights(steps, higher), order, exact)


def make_pessimistic(lower: Bias = 0.9, order: Order = None, exact: bool = True) -> NoiseModel:
    """A different class for random rows, usually a lower one."""
    return _make_ordinal_noise(lambda steps: _compute_biased_weights(-steps, lower), order, exact)


def make_within_group(groups: Groups = None, exact: bool = True) -> NoiseModel:
    """A different class of the same class group for random rows."""
    return _make_grouped_noise(lambda steps: steps != 0, groups, exact)


def make_next_in_group(groups: Groups = None, exact: bool = True) -> NoiseModel:
    """The next class of the same class group for random rows."""
    return _make_grouped_noise(_is_next_class, groups, exact)


def make_transition_matrix(
    matrix: tuple[tuple[NonNegative, ...], ...] | None = None, order: Order = None, exact: bool = True
) -> NoiseModel:
    """Label noise from a user-supplied transition matrix."""
    if matrix is None:
        return _make_ordinal_noise(lambda steps: zero_diagonal(0.5 ** abs(steps)), order, exact)
    if not all(len(row) == len(matrix) and abs(sum(row) - 1) < 0.02 for row in matrix):
        raise NoisesweepError(f"Expected matrix to be square, with rows that add up to 1; got {matrix}.")

    def get_flip_rates(table: Table) -> FloatArray:
        if len(matrix) != len(table.classes):
            raise NoisesweepError(
                f"has a matrix for {len(matrix)} classes, and there are {len(table.classes)}"
            )
        return _embed_weights(table, zero_diagonal(np.array(matrix)), resolve_class_order(table, order))

    def compute_weights(table: Table, rng: np.random.Generator) -> FloatArray:
        return get_flip_rates(table) + np.diag(
            ~get_flip_rates(table).any(axis=1)
        )  # Zero rows keep their class.

    return LabelNoise(
        Apportioned(lambda table: get_flip_rates(table).sum(axis=1), exact),
        Matrix(compute_weights),
        get_flip_rates,
    )


def _make_ordinal_noise(weight_steps: StepWeights, order: Order, exact: bool) -> NoiseModel:
    return _make_within_group_noise(weight_steps, lambda table: [resolve_class_order(table, order)], exact)


def _make_grouped_noise(weight_steps: StepWeights, groups: Groups, exact: bool) -> NoiseModel:
    reject_duplicate_classes(groups or (), "groups")

    def list_groups(table: Table) -> list[IntArray]:
        if groups is None:
            return np.array_split(np.arange(len(table.classes)), 2)
        return list(map(partial(find_class_indices, table), groups))

    return _make_within_group_noise(weight_steps, list_groups, exact)


def _make_within_group_noise(
    weight_steps: StepWeights, list_groups: Callable[[Table], list[IntArray]], exact: bool
) -> NoiseModel:
    def compute_weights(table: Table, rng: np.random.Generator) -> FloatArray:
        weights = np.zeros((len(table.classes),) * 2)
        for class_indices in list_groups(table):
            ranks = np.arange(len(class_indices))
            weights += _embed_weights(table, weight_steps(ranks - ranks[:, None]), class_indices)
        return weights

    return LabelNoise(Random(exact), Matrix(compute_weights), list_groups)


def _embed_weights(table: Table, weights: np.ndarray, class_indices: IntArray) -> FloatArray:
    """Embed `weights`, a matrix over `class_indices`, in a zero matrix over all classes."""
    matrix = np.zeros((len(table.classes),) * 2)
    matrix[np.ix_(class_indices, class_indices)] = weights
    return matrix


def _is_next_class(steps: IntArray) -> np.ndarray:
    return steps % len(steps) == 1


def _compute_biased_weights(steps: IntArray, forward_probability: float) -> FloatArray:
    def normalise_rows(mask: np.ndarray) -> FloatArray:
        return mask / np.maximum(mask.sum(axis=1, keepdims=True), 1)

    return forward_probability * normalise_rows(steps > 0) + (1 - forward_probability) * normalise_rows(
        steps < 0
    )


MODELS = (
    make_next_class,
    make_adjacent_class,
    make_distant_class,
    make_optimistic,
    make_pessimistic,
    make_within_group,
    make_next_in_group,
    make_transition_matrix,
)
