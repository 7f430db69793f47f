"""Evaluation of one fold of each cell in a batch: the stages, tuning, fitting and the requested outputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from noisesweep.cells.batch import Batch, Failure, FoldResult, TaskResult, WorkerPayload
from noisesweep.cells.clock import CLOCK
from noisesweep.cells.fold import ComponentError, Fold
from noisesweep.cells.outputs import FittedFold, compute_outputs, predict_labels
from noisesweep.cells.packed_arrays import pack_arrays
from noisesweep.cells.stages import DROP_UNLABELLED, StageCache
from noisesweep.cells.task import Task
from noisesweep.cells.training_set import TrainingSet
from noisesweep.cells.tuning import InnerFolds, choose_candidate
from noisesweep.components.classifier import set_default_seed
from noisesweep.components.declarations import collect_outputs
from noisesweep.components.table import Table
from noisesweep.components.text import adapt_text
from noisesweep.dependencies.tracer import TRACER
from noisesweep.kinds import Kind


def evaluate_batch(batch: Batch, payload: WorkerPayload) -> Iterator[TaskResult]:
    """Yield one result for each task of `batch`, in order, computed in this process."""
    evaluator = BatchEvaluator(batch, payload.table)
    for task in batch.tasks:
        CLOCK.set_timeout(task.seconds)
        result: TaskResult
        try:
            result = evaluator.run_task(task)
        except ComponentError as error:
            result = Failure(task.cell, str(error), error.traceback)
        CLOCK.set_timeout(None)
        yield result


class BatchEvaluator:
    """Runs the tasks of one split. They are sorted by their steps, so consecutive tasks share stages."""

    def __init__(self, batch: Batch, full_table: Table) -> None:
        self._fold, self._split = Fold(batch, full_table), batch.split
        rows = batch.split.get_training_rows(len(full_table))
        initial = TrainingSet(full_table.take(rows), rows, np.zeros(len(rows), dtype=np.bool_))
        self._stages = StageCache(initial, self._fold)
        self._inner_folds = InnerFolds(initial, self._fold)
        self._test = full_table.take(batch.split.test)

    def run_task(self, task: Task) -> FoldResult:
        start_time, seed = CLOCK.get_wall_time(), self._fold.get_seed("model")
        unfiltered = self._stages.run_steps(task.steps)[DROP_UNLABELLED]
        if self._inner_folds.training is not unfiltered:
            self._inner_folds = InnerFolds(unfiltered, self._fold)
        tuning_start = CLOCK.get_cpu_time()
        candidate, tuning_notes = choose_candidate(task, self._inner_folds)
        tuning_seconds = CLOCK.get_cpu_time() - tuning_start

        by_stage = self._stages.run_steps(task.steps + candidate.steps)
        *_, training = by_stage.values()
        measures = {
            **training.measures,
            **{f"tuned.{key}": value for key, value in candidate.parameters.items()},
        }
        with self._fold.load_component(candidate.model, seed) as model:
            fit_start = CLOCK.get_cpu_time()
            model = set_default_seed(model, seed).fit_table(
                self._fold.get_table(training, model), training.sample
            )
            predict_start = CLOCK.get_cpu_time()
            outputs = {"predicted": predict_labels(model, self._test)}
            measures["fit_seconds"] = round(tuning_seconds + predict_start - fit_start, 7)
            measures["predict_seconds"] = round(CLOCK.get_cpu_time() - predict_start, 7)
            measures["model_size"] = float(model.size())
            verdict = by_stage.get(Kind.FILTER.key, training).verdict
            fitted = FittedFold(model, self._test, unfiltered, training, verdict, self._split.repeat)
            outputs |= compute_outputs(fitted, task.outputs, {**training.outputs, **collect_outputs(model)})

        clean = by_stage.get(Kind.SAMPLER.key, self._stages.initial)
        measures |= self._run_diagnostics(task, clean.table, unfiltered.table)
        if notes := [*task.notes, *training.notes, *tuning_notes]:
            measures["notes"] = notes
        versions = TRACER.get_versions(*(component.digest for component in task.list_components()))
        seconds = CLOCK.get_wall_time() - start_time
        return FoldResult(task.cell, self._split.number, pack_arrays(outputs), measures, versions, seconds)

    def _run_diagnostics(self, task: Task, clean: Table, noisy: Table) -> dict[str, Any]:
        measures: dict[str, Any] = {}
        for component in task.diagnostics:
            with self._fold.load_component(component, self._fold.get_seed("model")) as diagnostic:
                values = diagnostic.measure(adapt_text(diagnostic, clean), adapt_text(diagnostic, noisy))
                measures |= {name: float(value) for name, value in values.items()}
        return measures
