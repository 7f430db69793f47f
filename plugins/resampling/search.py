"""Tuners that choose by cross-validation inside the training fold."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Interval

from noisesweep import (
    FoldMetric,
    IntArray,
    NoisesweepError,
    Predictions,
    Sample,
    Table,
    TableClassifier,
    Tuner,
    make_metric,
)
from noisesweep.plugins.resampling.spaces import draw_values, flatten_space

MAX_CANDIDATE_COUNT = 10_000
_TEST_ROW_OUTPUTS = frozenset({"probabilities", "class_scores"})
_LABEL_INPUTS = frozendict(noisy=(), clean=("clean_labels",), trusted=("trusted",))

type ValidationLabels = Literal["noisy", "clean", "trusted"]
type FoldCount = Annotated[int, Interval(ge=2, le=100)]


class _CrossValidatedSearch(Tuner):
    """Chooses the candidate with the best total score over the inner folds. A tie goes to the earlier one."""

    def __init__(self, labels: ValidationLabels, folds: int, metric: str) -> None:
        self.labels, self.folds, self.metric = labels, folds, make_metric(metric)
        self.needs = ("split_rows", *_LABEL_INPUTS[labels])
        if not isinstance(self.metric, FoldMetric) or not _TEST_ROW_OUTPUTS.issuperset(self.metric.needs):
            raise NoisesweepError(f"tune.metric={metric} is not valid: it must score one fold's test rows.")

    def choose(
        self, models: Sequence[TableClassifier], table: Table, sample: Sample, rng: np.random.Generator
    ) -> int:
        if "probabilities" in self.metric.needs and not all(model.has_probabilities for model in models):
            raise NoisesweepError("tune.metric needs real probabilities, and the learner gives none.")
        labels = table.inputs["clean_labels"] if self.labels == "clean" else table.y
        is_scored = np.ones(len(table), bool)
        if self.labels == "trusted" and table.inputs["trusted"].any():
            is_scored = table.inputs["trusted"]
        splits, seed = table.inputs["split_rows"](self.folds, rng), int(rng.integers(2**31))
        totals = dict.fromkeys(range(len(models)), 0.0)
        for train, test in splits:
            if not ((test := test[is_scored[test]]).size and sample.copies[train].any()):
                continue
            training, validation = table.take(train), table.take(test)
            weights = None if sample.weights is None else sample.weights[train]
            training_sample = Sample(sample.copies[train], weights)
            for index in list(totals):
                try:
                    model = models[index].fresh(seed).fit_table(training, training_sample)
                    predictions = self._predict(model, validation, labels[test])
                except Exception:  # The core names each skipped candidate in the cell's notes.
                    del totals[index]
                    if not totals:
                        raise
                else:
                    totals[index] += float(np.nan_to_num(self.metric.score(predictions)))
        sign = 1 if self.metric.higher_is_better else -1
        return max(totals, key=lambda index: sign * round(totals[index], 10))

    def _predict(self, model: TableClassifier, validation: Table, labels: IntArray) -> Predictions:
        X = model.encode_rows(validation)
        outputs = {name: model.table_proba(X) for name in self.metric.needs}
        classes = tuple(map(str, validation.classes))
        return Predictions(labels, model.table_predict(X), classes, outputs)


class GridSearch(_CrossValidatedSearch):
    """Every combination of the values in `space`, compared by inner cross-validation."""

    def __init__(
        self,
        space: dict[str, Any],
        labels: ValidationLabels = "noisy",
        folds: FoldCount = 3,
        metric: str = "accuracy",
    ) -> None:
        super().__init__(labels, folds, metric)
        self.space = flatten_space(space)
        for key, values in self.space.items():
            if not isinstance(values, list):
                raise NoisesweepError(
                    f"tune=grid needs a list of values for {key}; a range needs tune=random."
                )
        if not 0 < (count := math.prod(map(len, self.space.values()))) <= MAX_CANDIDATE_COUNT:
            raise NoisesweepError(
                f"tune.space must give 1 to {MAX_CANDIDATE_COUNT:,} combinations; got {count:,}."
            )

    def candidates(self) -> list[dict[str, Any]]:
        return [dict(zip(self.space, values, strict=True)) for values in product(*self.space.values())]


class RandomSearch(_CrossValidatedSearch):
    """`trials` random draws from the lists and ranges in `space`, compared by inner cross-validation."""

    def __init__(
        self,
        space: dict[str, Any],
        trials: Annotated[int, Interval(ge=1, le=MAX_CANDIDATE_COUNT)] = 20,
        labels: ValidationLabels = "noisy",
        folds: FoldCount = 3,
        metric: str = "accuracy",
        seed: Annotated[int, Ge(0)] = 0,
    ) -> None:
        super().__init__(labels, folds, metric)
        self.draws = {
            key: draw_values(key, values, trials, seed) for key, values in flatten_space(space).items()
        }

    def candidates(self) -> list[dict[str, Any]]:
        return [
            dict(zip(self.draws, values, strict=True)) for values in zip(*self.draws.values(), strict=True)
        ]
