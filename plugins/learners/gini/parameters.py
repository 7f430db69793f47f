"""The hyperparameters of the split search and of CART's stopping rule, as the kernels take them."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Interval

from noisesweep import Sample, Table

MAX_EXACT_LEVELS = 32
ExactLevels = Annotated[int, Interval(ge=2, le=MAX_EXACT_LEVELS)]
Impurity = Literal["gini", "negative_exponential"]


class SplitParameters(NamedTuple):
    """The constraints on a split, and the impurity that scores it.

    min_leaf: the minimum number of copies on each side.
    exact_levels: the maximum number of levels for which all partitions are searched.
    requires_gain: whether a split must lower the impurity.
    is_gini: if false, the impurity is `sqrt_gini_factor` times the square root of the Gini impurity.
    is_capped_at_error: whether that impurity is capped at the misclassification rate.
    """

    min_leaf: int
    exact_levels: int
    requires_gain: bool
    is_gini: bool
    sqrt_gini_factor: float
    is_capped_at_error: bool


class StoppingParameters(NamedTuple):
    cp: float
    min_split: int
    max_depth: int


def make_split_parameters(
    table: Table,
    sample: Sample,
    min_leaf: int,
    exact_levels: int,
    impurity: Impurity,
    robustness: float,
    requires_gain: bool,
) -> SplitParameters:
    if impurity == "gini":
        # With two classes, rpart only tries cuts of the levels sorted by class proportion.
        exact_levels = int(exact_levels) if len(table.classes) > 2 else 0
        return SplitParameters(int(min_leaf), exact_levels, requires_gain, True, 0.0, False)
    class_count = np.count_nonzero(np.bincount(table.y, sample.copies))
    sqrt_gini_factor = float((robustness or 1) * np.sqrt((class_count - 1) / class_count))
    return SplitParameters(int(min_leaf), 0, True, False, sqrt_gini_factor, bool(robustness > 0))
