"""Label noise whose rate depends on the class."""

from collections.abc import Callable
from functools import partial

import numpy as np

from noisesweep import FloatArray, IntArray, NoiseModel, Share, Table
from noisesweep.plugins._shared.counts import fraction_to_count
from noisesweep.plugins.noise.models import LabelNoise
from noisesweep.plugins.noise.parameters import (
    Label,
    Order,
    Profile,
    find_class_indices,
    reject_duplicate_classes,
    resolve_class_order,
    resolve_class_profile,
)
from noisesweep.plugins.noise.selectors import ByClass, Random, class_rates
from noisesweep.plugins.noise.targets import Map, other_class


def make_per_class_uniform(profile: Profile = None, exact: bool = True) -> NoiseModel:
    """A variant of uniform with a rate for each class."""
    get_rates = partial(resolve_class_profile, profile=profile)
    return LabelNoise(class_rates(get_rates, Random(exact)), other_class, get_rates)


def make_proportional(exact: bool = True) -> NoiseModel:
    """Uniform noise on the same number of rows in every class, set by the smallest class."""

    def compute_counts(table: Table, level: float) -> FloatArray:
        return np.full(len(table.classes), level * table.class_sizes[_find_smallest_class(table)])

    return LabelNoise(ByClass(compute_counts, Random(exact)), other_class)


def make_pairwise(exact: bool = True) -> NoiseModel:
    """Rows of the largest class relabelled as the second largest."""
    return _make_mapped_noise(
        lambda table: _make_class_mapping(table, *_sort_classes_by_size(table)[:2]), exact
    )


def make_class_pair(pairs: tuple[tuple[Label, Label], ...] | None = None, exact: bool = True) -> NoiseModel:
    """Label flips within pairs of classes; by default, the two largest."""
    reject_duplicate_classes(pairs or (), "pairs")

    def get_targets(table: Table) -> IntArray:
        if pairs is None:
            return _make_swap_mapping(table, _sort_classes_by_size(table)[:2])
        return _make_swap_mapping(table, find_class_indices(table, sum(pairs, ())))

    return _make_mapped_noise(get_targets, exact)


def make_class_map(goal: dict[Label, Label] | None = None, exact: bool = True) -> NoiseModel:
    """Label flips from each class to its goal; by default, the next larger class."""

    def get_targets(table: Table) -> IntArray:
        if goal is None:
            return _make_class_mapping(
                table, _sort_classes_by_size(table)[1:], _sort_classes_by_size(table)[:-1]
            )
        return _make_class_mapping(
            table, find_class_indices(table, goal), find_class_indices(table, goal.values())
        )

    return _make_mapped_noise(get_targets, exact)


def make_alternating_pairs(
    odd: Share = 1.0, even: Share = 0.5, order: Order = None, exact: bool = True
) -> NoiseModel:
    """Label flips between classes 1 and 2, 3 and 4, and so on, at two rates."""

    def get_targets(table: Table) -> IntArray:
        return _make_swap_mapping(table, resolve_class_order(table, order)[: len(table.classes) // 2 * 2])

    return _make_mapped_noise(
        get_targets,
        exact,
        lambda table: np.where(np.argsort(resolve_class_order(table, order)) % 2, even, odd),
    )


def make_per_class_to_default(
    default: Label | None = None, profile: Profile = None, exact: bool = True
) -> NoiseModel:
    """A variant of to_default with a rate for each class."""

    def get_targets(table: Table) -> IntArray:
        return np.full(len(table.classes), 0 if default is None else find_class_indices(table, [default])[0])

    return _make_mapped_noise(get_targets, exact, partial(resolve_class_profile, profile=profile))


def make_balanced_swap(exact: bool = True) -> NoiseModel:
    """Equal numbers of label flips between the smallest and the largest class."""
    return _make_extreme_class_swap(lambda level, class_size: (level * class_size, level * class_size), exact)


def make_fraud_swap(exact: bool = True) -> NoiseModel:
    """Label flips from the smallest class to the largest, and at most 10 in the other direction."""
    return _make_extreme_class_swap(lambda level, class_size: (level * class_size, level * 10), exact)


def make_minority_driven_swap(pos: Share = 0.1, exact: bool = True) -> NoiseModel:
    """Label flips between the smallest and the largest class, a fraction pos from the smallest."""

    def compute_counts(level: float, class_size: int) -> tuple[float, float]:
        total_count = fraction_to_count(level, 2 * class_size)
        return fraction_to_count(pos, total_count), total_count - fraction_to_count(pos, total_count)

    return _make_extreme_class_swap(compute_counts, exact)


def _make_mapped_noise(
    get_targets: Callable[[Table], IntArray],
    exact: bool,
    profile: Callable[[Table], FloatArray] | None = None,
) -> NoiseModel:
    """Build noise that maps class c to `get_targets(table)[c]`. Classes mapped to themselves are skipped."""

    def get_rates(table: Table) -> FloatArray:
        return (get_targets(table) != np.arange(len(table.classes))) * (profile(table) if profile else 1.0)

    return LabelNoise(class_rates(get_rates, Random(exact)), Map(get_targets), get_rates)


def _make_extreme_class_swap(
    get_flip_counts: Callable[[float, int], tuple[float, float]], exact: bool
) -> NoiseModel:
    """Build noise that flips labels between the smallest and the largest class.

    `get_flip_counts(level, smallest_class_size)` returns the number of flips from each of the two.
    """

    def compute_counts(table: Table, level: float) -> FloatArray:
        flip_counts = np.zeros(len(table.classes))
        flip_counts[_find_extreme_classes(table)] = get_flip_counts(
            level, int(table.class_sizes[_find_smallest_class(table)])
        )
        return flip_counts

    return LabelNoise(
        ByClass(compute_counts, Random(exact)),
        Map(lambda table: _make_swap_mapping(table, _find_extreme_classes(table))),
    )


def _sort_classes_by_size(table: Table) -> IntArray:
    """Return the class indices in descending order of size."""
    return np.argsort(-table.class_sizes, kind="stable")


def _find_smallest_class(table: Table) -> int:
    """Return the index of the smallest non-empty class."""
    return int(np.where(table.class_sizes > 0, table.class_sizes, np.inf).argmin())


def _find_extreme_classes(table: Table) -> IntArray:
    smallest_class, classes = _find_smallest_class(table), _sort_classes_by_size(table)
    return np.array([smallest_class, classes[classes != smallest_class][0]])


def _make_class_mapping(table: Table, sources: IntArray, destinations: IntArray) -> IntArray:
    targets = np.arange(len(table.classes))
    targets[sources] = destinations
    return targets


def _make_swap_mapping(table: Table, paired_classes: IntArray) -> IntArray:
    """Return the class mapping that swaps each consecutive pair in `paired_classes`."""
    return _make_class_mapping(table, paired_classes, paired_classes.reshape(-1, 2)[:, ::-1].ravel())


MODELS = (
    make_per_class_uniform,
    make_proportional,
    make_pairwise,
    make_class_pair,
    make_class_map,
    make_alternating_pairs,
    make_per_class_to_default,
    make_balanced_swap,
    make_fraud_swap,
    make_minority_driven_swap,
)
