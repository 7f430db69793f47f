"""Nested tuning: each candidate's filter and model are fitted on the tuner's inner training rows only."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from noisesweep._utils.formatting import format_list
from noisesweep.cells.digests import compute_table_digest
from noisesweep.cells.fold import ComponentError, Fold
from noisesweep.cells.splits import validate_split
from noisesweep.cells.stages import run_stage
from noisesweep.cells.task import Candidate, Step, Task
from noisesweep.cells.training_set import TrainingSet
from noisesweep.components.classifier import Sample, TableClassifier, set_default_seed
from noisesweep.components.declarations import list_required_inputs
from noisesweep.components.table import FloatArray, IntArray, Table
from noisesweep.errors import PluginError

# The input through which a tuner gets the splitter: a function of the fold count and a generator.
SPLIT_ROWS = "split_rows"
# Each row's index in the outer training set, so that a candidate can look up the inputs of an inner fold.
_ROW_INDICES = "_row_indices"
_MAX_MESSAGE_LENGTH = 200


class InnerFolds:
    """The subsets of one outer training set that candidates were fitted to, with their filtered versions.

    A filter runs once for each subset, for all candidates and all cells that share the outer training set.
    """

    def __init__(self, training: TrainingSet, fold: Fold) -> None:
        self.training, self.fold = training, fold
        self._subsets: dict[tuple[Any, ...], TrainingSet] = {}

    def run_steps(self, table: Table, sample: Sample, steps: tuple[Step, ...]) -> TrainingSet:
        """Return the result of `steps` on `table`, which a tuner took from the outer training set."""
        if _ROW_INDICES not in table.inputs:
            raise PluginError("fit the models to `table` or `table.take(rows)`, not to a new Table.")
        weights = b"" if sample.weights is None else sample.weights.tobytes()
        key: tuple[Any, ...] = (table.cached(_compute_subset_key), sample.copies.tobytes(), weights)
        if key not in self._subsets:
            self._subsets[key] = self._take_subset(table, sample)
        for step in steps:
            previous, key = self._subsets[key], (*key, step)
            if key not in self._subsets:
                self._subsets[key] = run_stage(previous, self.fold, step)
        return self._subsets[key]

    def _take_subset(self, table: Table, sample: Sample) -> TrainingSet:
        subset = self.training.take(table.inputs[_ROW_INDICES])
        subset = replace(subset, table=replace(table, inputs=subset.table.inputs), weights=sample.weights)
        return (
            subset if (sample.copies == 1).all() else subset.take(np.arange(len(table)).repeat(sample.copies))
        )


class CandidateModel(TableClassifier):
    """A candidate's filter and model as one classifier. It records its first exception in `errors`."""

    reads_text = True  # The filter and the model each get the form that they read.

    def __init__(
        self, candidate: Candidate, inner_folds: InnerFolds, errors: dict[str, ComponentError]
    ) -> None:
        self.candidate, self.inner_folds, self.errors = candidate, inner_folds, errors
        self._seed = inner_folds.fold.get_seed("model")

    def fresh(self, seed: int) -> Self:
        model = copy.copy(self)
        model._seed = seed
        return model

    @property
    def has_probabilities(self) -> bool:
        with self._record_errors():
            return self.candidate.model.load().has_probabilities

    def _fit(self, table: Table, sample: Sample) -> None:
        fold = self.inner_folds.fold
        with self._record_errors():
            training = self.inner_folds.run_steps(table, sample, self.candidate.steps)
            with fold.load_component(self.candidate.model, self._seed) as model:
                table = fold.get_table(training, model)
                self.model_ = set_default_seed(model, self._seed).fit_table(table, training.sample)

    def encode_rows(self, table: Table) -> Any:
        return self.model_.encode_rows(table)

    def table_proba(self, X: FloatArray) -> FloatArray:
        with self._record_errors():
            return self.model_.table_proba(X)

    def table_predict(self, X: FloatArray) -> IntArray:
        with self._record_errors():
            return self.model_.table_predict(X)

    def size(self) -> float:
        return self.model_.size()

    @contextmanager
    def _record_errors(self) -> Iterator[None]:
        try:
            with self.inner_folds.fold.run_component(self.candidate.model):
                yield
        except ComponentError as error:
            name = " ".join(f"{key}={value}" for key, value in self.candidate.parameters.items())
            self.errors.setdefault(name, error)
            raise


def choose_candidate(task: Task, inner_folds: InnerFolds) -> tuple[Candidate, list[str]]:
    """Return the candidate that the task's tuner chooses, and a note if any candidate raised."""
    if task.tuner is None or len(task.candidates) == 1:
        return task.candidates[0], []
    training, fold = inner_folds.training, inner_folds.fold
    errors: dict[str, ComponentError] = {}
    models = [CandidateModel(candidate, inner_folds, errors) for candidate in task.candidates]

    def split_rows(fold_count: int, rng: np.random.Generator) -> list[tuple[IntArray, IntArray]]:
        assert task.splitter
        time = None if fold.time is None else fold.time[training.rows]
        with fold.run_component(task.splitter):
            table = replace(training.table, time=time, inputs={})
            pairs = task.splitter.load().split_inner(table, fold_count, rng)
            return [validate_split(pair, len(table)) for pair in pairs]

    with fold.load_component(task.tuner, fold.get_seed("model")) as tuner:
        names = list_required_inputs(tuner)
        inputs = fold.get_inputs(training, names - {SPLIT_ROWS}) | {
            _ROW_INDICES: np.arange(len(training.rows))
        }
        if SPLIT_ROWS in names:
            inputs[SPLIT_ROWS] = split_rows
        rng = np.random.default_rng(fold.get_seed("tune"))
        index = tuner.choose(models, replace(training.table, inputs=inputs), training.sample, rng)
        if index not in range(len(models)):
            raise PluginError(f"expected choose() to return an index in [0, {len(models)}); got {index!r}.")
    if not errors:
        return task.candidates[index], []
    message = str(next(iter(errors.values())))[:_MAX_MESSAGE_LENGTH].rstrip(".").replace(". ", "; ")
    return task.candidates[index], [f"Tuning skipped {format_list(errors)}, after an error in the {message}."]


def _compute_subset_key(table: Table) -> tuple[bytes, str]:
    return table.inputs[_ROW_INDICES].tobytes(), compute_table_digest(table)
