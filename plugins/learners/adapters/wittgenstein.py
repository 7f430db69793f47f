"""The wittgenstein library's RIPPER and IREP, extended to many classes and to numeric thresholds."""

import random
import threading
import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Ge, Interval
from sklearn.utils.validation import check_is_fitted
lazy from wittgenstein import IREP, RIPPER

from noisesweep import BoolArray, Count, FloatArray, IntArray, Sample, Table
from noisesweep.plugins.learners.rules import ABOVE, AT_MOST, EQUALS, RuleClassifier, RuleList, describe_rules

QuantileCount = Annotated[int, Ge(2)]
PruneSize = Annotated[float, Interval(gt=0, lt=1)]
# A column of the library's input: its attribute, and its threshold or None if the attribute is nominal.
BinaryColumn = tuple[int, float | None]
# A rule as the library returns it: pairs of a column index and the value that the column must have.
Conditions = list[tuple[int, float]]

_GLOBAL_RNG_LOCK = threading.Lock()


class Wittgenstein(RuleClassifier):
    """One-versus-rest rule learning, rarest class first, on the rows that earlier rules do not cover.

    The majority class is the default rule.
    """

    quantiles: int
    random_state: Any

    @property
    def has_probabilities(self) -> bool:
        """False, because the class counts of a rule are altered to make its predicted class the largest."""
        return False

    @abstractmethod
    def _make_binary_learner(self, **parameters: Any) -> Any: ...

    def _fit(self, table: Table, sample: Sample) -> None:
        rng = np.random.default_rng(self.random_state)
        copies, row_weights = sample.copies, sample.row_weights
        if sample.weights is not None:  # The library does not support weights, so resample the rows.
            copies = rng.multinomial(sample.size, row_weights / row_weights.sum())
        X, y = table.X.repeat(copies, axis=0), table.y.repeat(copies)
        columns, encoded_X = binarise_attributes(X, table.level_counts, self.quantiles)
        class_sizes = np.bincount(y)
        *minority_classes, majority_class = (
            label for label in class_sizes.argsort(kind="stable") if class_sizes[label]
        )
        rules, rule_classes, class_counts = [], [], []
        for label in minority_classes:
            for conditions in self._learn_rules(encoded_X, y == label, int(rng.integers(2**31))):
                is_covered = np.all([encoded_X[:, column] == value for column, value in conditions], axis=0)
                rules.append([_convert_condition(columns[column], value) for column, value in conditions])
                rule_classes.append(label)
                class_counts.append(np.bincount(y[is_covered], minlength=len(table.classes)))
                encoded_X, y = encoded_X[~is_covered], y[~is_covered]
        self.rule_classes_ = np.array([*rule_classes, majority_class])
        self.class_counts_ = np.array(
            [*class_counts, np.bincount(y, minlength=len(table.classes))], np.float64
        )
        self.rules_ = _build_rule_list(
            [*rules, []], _raise_predicted_class_counts(self.rule_classes_, self.class_counts_)
        )

    def describe(self) -> str:
        """Return the rules in order, with the attribute and class names of the training data."""
        check_is_fitted(self, "rules_")
        observed_rules = self.rules_._replace(class_weights=self.class_counts_)
        return describe_rules(observed_rules, self.attributes_, self.labels_, self.rule_classes_)

    def _learn_rules(self, encoded_X: FloatArray, is_positive: BoolArray, seed: int) -> list[Conditions]:
        if not encoded_X.size or is_positive.all() or not is_positive.any():
            return []
        names = [f"c{column}" for column in range(encoded_X.shape[1])]
        with _isolate_global_state():
            learner = self._make_binary_learner(n_discretize_bins=None, random_state=seed)
            frame = pd.DataFrame(encoded_X, columns=names).assign(positive=is_positive)
            learner.fit(frame, class_feat="positive", pos_class=True)
        rules = [
            [(names.index(condition.feature), condition.val) for condition in rule.conds]
            for rule in learner.ruleset_
        ]
        return [conditions for conditions in rules if conditions]


class WittgensteinRipper(Wittgenstein):
    """The wittgenstein library's RIPPER, on quantile thresholds. Far slower than `ripper`."""

    def __init__(
        self,
        quantiles: QuantileCount = 10,
        prune_size: PruneSize = 0.33,
        optimisations: Annotated[int, Ge(0)] = 2,
        max_rules: Count | None = None,
        random_state: Any = None,
    ) -> None:
        self.quantiles = quantiles
        self.prune_size = prune_size
        self.optimisations = optimisations
        self.max_rules = max_rules
        self.random_state = random_state

    def _make_binary_learner(self, **parameters: Any) -> Any:
        return RIPPER(
            k=self.optimisations, prune_size=self.prune_size, max_rules=self.max_rules, **parameters
        )


class WittgensteinIrep(Wittgenstein):
    """The wittgenstein library's IREP, the predecessor of RIPPER, on quantile thresholds."""

    def __init__(
        self,
        quantiles: QuantileCount = 10,
        prune_size: PruneSize = 0.33,
        max_rules: Count | None = None,
        random_state: Any = None,
    ) -> None:
        self.quantiles = quantiles
        self.prune_size = prune_size
        self.max_rules = max_rules
        self.random_state = random_state

    def _make_binary_learner(self, **parameters: Any) -> Any:
        return IREP(prune_size=self.prune_size, max_rules=self.max_rules, **parameters)


def binarise_attributes(
    X: FloatArray, level_counts: IntArray, quantiles: int
) -> tuple[list[BinaryColumn], FloatArray]:
    """Encode each numeric attribute of `X` as 0/1 columns `x > quantile`. Nominal values and NaN are kept."""
    columns: list[BinaryColumn] = []
    blocks = [np.empty((len(X), 0))]
    for attribute, values in enumerate(X.T):
        known_values = values[~np.isnan(values)]
        if len(known_values) and level_counts[attribute]:
            columns.append((attribute, None))
            blocks.append(values[:, None])
        elif len(known_values):
            probabilities = np.linspace(0, 1, min(quantiles, len(known_values)) + 1)[1:-1]
            second_largest = np.max(known_values, where=known_values < known_values.max(), initial=-np.inf)
            # A threshold at the maximum splits nothing, so a skewed binary attribute would be lost.
            thresholds = np.unique(
                np.minimum(np.quantile(known_values, probabilities, method="inverted_cdf"), second_largest)
            )
            thresholds = thresholds[np.isfinite(thresholds)]
            columns += [(attribute, threshold) for threshold in thresholds]
            blocks.append(np.where(np.isnan(values)[:, None], np.nan, values[:, None] > thresholds))
    return columns, np.hstack(blocks)


def _convert_condition(column: BinaryColumn, value: float) -> tuple[int, int, float]:
    attribute, threshold = column
    return (
        (attribute, EQUALS, value)
        if threshold is None
        else (attribute, ABOVE if value else AT_MOST, threshold)
    )


def _raise_predicted_class_counts(rule_classes: IntArray, class_counts: FloatArray) -> FloatArray:
    """Return `class_counts`, with each rule's predicted class raised to exceed the others by 1 or more."""
    is_predicted_class = np.arange(class_counts.shape[1]) == rule_classes[:, None]
    max_other_counts = np.where(is_predicted_class, 0, class_counts).max(axis=1, keepdims=True)
    return np.where(is_predicted_class, np.maximum(class_counts, max_other_counts + 1), class_counts)


def _build_rule_list(rules: list[list[tuple[int, int, float]]], class_weights: FloatArray) -> RuleList:
    starts = np.cumsum([0, *map(len, rules)], dtype=np.int32)
    attributes, operators, values = np.reshape([condition for rule in rules for condition in rule], (-1, 3)).T
    missing_fractions = np.zeros(len(values))
    return RuleList(
        starts,
        attributes.astype(np.int32),
        operators.astype(np.int32),
        values.copy(),
        missing_fractions,
        class_weights,
    )


@contextmanager
def _isolate_global_state() -> Iterator[None]:
    """Restore the state of `random`, which the library reseeds, and hide its warnings of empty rule sets."""
    with _GLOBAL_RNG_LOCK, warnings.catch_warnings(record=True):  # The library overrides an ignore filter.
        state = random.getstate()
        try:
            yield
        finally:
            random.setstate(state)
