"""Metrics, computed from stored outputs, so that a new metric needs no refit unless it needs a new output."""

import copy
import math
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from noisesweep.cells.cell import Cell
from noisesweep.cells.digests import compute_digest
from noisesweep.components.metric import Predictions
from noisesweep.dependencies.tracer import TRACER
from noisesweep.store.fold_results import are_values_equal
from noisesweep.store.result_cache import ResultCache
from noisesweep.store.scores import (
    CellPair,
    Score,
    add_scores,
    find_outdated_cells,
    find_scored_cell,
    get_cell_title,
    get_requested_outputs,
    iterate_cell_pairs,
    load_fold_scores,
    load_scores,
)
from noisesweep.store.store import Store, StoredMetric
from noisesweep.sweeps.metric_set import MetricSet


class Scorer:
    """Computes and stores a sweep's `metrics`. A stored score of user code is verified before it is used.

    run_counts: by cell key, the number of earlier runs, which selects the fold to verify.
    errors: by column, the first error of each metric that raised. Its scores stay empty.
    conflicting_columns: the metrics for which a concurrent sweep has stored other scores.
    """

    def __init__(
        self, metrics: MetricSet, store: Store, cache: ResultCache, run_counts: Mapping[str, int]
    ) -> None:
        self.metrics, self._store, self._cache, self._run_counts = metrics, store, cache, run_counts
        self.errors: dict[str, str] = {}
        self.conflicting_columns: set[str] = set()
        self._user_columns = {
            column for column, metric in metrics.by_column.items() if metric.code.is_user_code
        }
        self._stored_metrics: dict[str, StoredMetric] = {}
        self._verified_scores: set[tuple[str, str]] = set()

    def identify_metrics(self, cells: Sequence[Cell], verify: bool) -> list[StoredMetric]:
        """Choose each metric's digest. If `verify`, a user metric must reproduce its scores of `cells`."""
        for column in sorted(self.metrics.by_column, key=self.metrics.bases.__contains__):
            stored_digest, new_digest = self._cache.find_metric_digest(self._compute_config_hash(column))
            higher_is_better = self.metrics.by_column[column].instance.higher_is_better
            metric = StoredMetric(
                column, stored_digest or new_digest, higher_is_better, self.metrics.bases.get(column)
            )
            if column in self.conflicting_columns:
                metric = metric._replace(digest=compute_digest(uuid.uuid4().hex))
            elif (
                verify
                and stored_digest
                and column in self._user_columns
                and not self._verify_metric(metric, cells)
            ):
                metric = metric._replace(digest=new_digest)
            self._stored_metrics[column] = metric
        self.conflicting_columns.clear()
        self.errors.clear()  # Scoring raises them again.
        return [self._stored_metrics[column] for column in self.metrics.by_column]

    def score_cells(self, cells: Iterable[Cell]) -> None:
        """Store the scores that the finished `cells` lack. A twin metric waits for the twin's score."""
        self._score_pairs(_get_cell_pairs(cells), in_sweep=True)

    def complete_scores(self, cells: Iterable[Cell]) -> None:
        """Score `cells`, and the cells of other sweeps that have only an older version of a metric."""
        self.score_cells(cells)
        keys = set().union(
            *(find_outdated_cells(self._store, metric) for metric in self._stored_metrics.values())
        )
        if keys and not self.errors:
            self._score_pairs(
                [pair for pair in iterate_cell_pairs(self._store) if pair.key in keys], in_sweep=False
            )
            self.errors.clear()
        for message in self.errors.values():
            print(message, file=sys.stderr)

    def _score_pairs(self, pairs: Sequence[CellPair], in_sweep: bool) -> None:
        new_scores: list[Score] = []
        values_by_cell: dict[str, dict[str, float]] = {}
        fold_metrics = [metric for metric in self._stored_metrics.values() if not metric.base]
        for key, twin_key in pairs:
            values = values_by_cell[key] = load_scores(self._store, key)
            if missing_metrics := [metric for metric in fold_metrics if metric.digest not in values]:
                scores = list(self._compute_fold_scores(key, missing_metrics))
                values |= {score.metric.digest: score.value for score in scores}
                new_scores += scores
            if twin_key:
                twin_values = values_by_cell.get(twin_key) or load_scores(self._store, twin_key)
                for metric in (self._stored_metrics[column] for column in self.metrics.bases):
                    # This is always computed, because the twin may have been refitted.
                    value = self._compute_twin_score(metric, key, values, twin_values)
                    if value is not None and repr(value) != repr(values.get(metric.digest)):
                        new_scores.append(Score(key, metric, value))
        for column in {score.metric.name for score in new_scores}:
            versions = TRACER.get_versions(self.metrics.by_column[column].code.digest)
            digest = self._stored_metrics[column].digest
            self._cache.add_metric_versions(digest, self._compute_config_hash(column), versions)
        add_scores(self._store, new_scores, increment_revision=in_sweep)
        if in_sweep:
            self._detect_conflicts(pairs, new_scores)

    def _detect_conflicts(self, pairs: Sequence[CellPair], new_scores: Sequence[Score]) -> None:
        """Check the stored scores of user metrics, which a concurrent sweep may have inserted first."""
        for score in new_scores:
            if score.metric.name in self._user_columns and score.folds is not None:
                self._verified_scores.add((score.cell, score.metric.digest))
                if not are_values_equal(
                    load_fold_scores(self._store, score.cell, score.metric.digest), score.folds
                ):
                    self.conflicting_columns.add(score.metric.name)
        for column in self._user_columns - self.metrics.bases.keys():
            if not all(self._verify_fold_score(self._stored_metrics[column], key, 0) for key, _ in pairs):
                self.conflicting_columns.add(column)

    def _verify_metric(self, metric: StoredMetric, cells: Sequence[Cell]) -> bool:
        """Return whether `metric` gives its stored scores again, on one fold of each of `cells`."""
        pairs = _get_cell_pairs(cells)
        if metric.base:
            return all(self._verify_twin_score(metric, key, twin_key) for key, twin_key in pairs if twin_key)
        # The cell that was scored last is included, because none of `cells` may have a score yet.
        keys = filter(None, [*(pair.key for pair in pairs), find_scored_cell(self._store, metric.digest)])
        return all(self._verify_fold_score(metric, key, index) for index, key in enumerate(keys))

    def _verify_fold_score(self, metric: StoredMetric, key: str, offset: int) -> bool:
        if (key, metric.digest) in self._verified_scores:
            return True
        if (stored_values := load_fold_scores(self._store, key, metric.digest)) is None:
            return True
        self._verified_scores.add((key, metric.digest))
        split = (self._run_counts.get(key, 0) + offset) % len(stored_values)
        values = self._score_folds(metric, key, [self._store.load_predictions(key)[split]])
        return bool(values) and are_values_equal(values[0], stored_values[split])

    def _verify_twin_score(self, metric: StoredMetric, key: str, twin_key: str) -> bool:
        values = load_scores(self._store, key)
        return metric.digest not in values or are_values_equal(
            self._compute_twin_score(metric, key, values, load_scores(self._store, twin_key)),
            values[metric.digest],
        )

    def _compute_fold_scores(self, key: str, metrics: Sequence[StoredMetric]) -> Iterator[Score]:
        folds = self._store.load_predictions(key)
        for metric in metrics if folds else ():
            if missing_output := self.metrics.find_missing_output(metric.name, folds):
                name, reason = missing_output
                if name in get_requested_outputs(self._store, key):
                    yield Score(key, metric, math.nan, declined=reason)
            elif values := self._score_folds(metric, key, folds):
                defined_values = [value for value in values if not math.isnan(value)] or [math.nan]
                # Rounding keeps equal means tied, in whatever order their folds were added.
                mean = float(f"{sum(defined_values) / len(defined_values):.13g}")
                yield Score(key, metric, mean, np.array(values))

    def _score_folds(self, metric: StoredMetric, key: str, folds: Sequence[Predictions]) -> list[float]:
        """Return the score of each of `folds`, or NaN for one that lacks an output that `metric` needs."""
        needs = self.metrics.by_column[metric.name].instance.needs
        outputs = {name for name in needs if not self.metrics.get_diagnostic(name)}
        is_scorable = np.array([outputs <= fold.outputs.keys() for fold in folds])
        values = self._call_metric(metric, key, "score", zip(compress(folds, is_scorable)))
        if len(values) < is_scorable.sum():
            return []
        fold_values = np.full(len(folds), np.nan)
        fold_values[is_scorable] = values
        return fold_values.tolist()

    def _compute_twin_score(
        self, metric: StoredMetric, key: str, values: Mapping[str, float], twin_values: Mapping[str, float]
    ) -> float | None:
        """Return None if the cell or its twin lacks the base metric's score, or if `metric` raises."""
        digest = self._stored_metrics[self.metrics.bases[metric.name]].digest
        if digest not in values or digest not in twin_values:
            return None
        return next(
            iter(self._call_metric(metric, key, "compare_rounded", [(values[digest], twin_values[digest])])),
            None,
        )

    def _call_metric(
        self, metric: StoredMetric, key: str, method: str, argument_lists: Iterable[Any]
    ) -> list[float]:
        """Call `method` of the metric with each of `argument_lists`. Return an empty list if it raises."""
        configured_metric = self.metrics.by_column[metric.name]
        try:
            with TRACER.trace(configured_metric.code.digest, configured_metric.code.modules):
                component = configured_metric.instance
                component = copy.deepcopy(component) if metric.name in self._user_columns else component
                return [float(getattr(component, method)(*arguments)) for arguments in argument_lists]
        except Exception as error:
            title = get_cell_title(self._store, key)
            message = (
                f"The metric {metric.name!r} gave no number for {title}: {type(error).__name__}: {error}"
            )
            self.errors.setdefault(metric.name, message)
            return []

    def _compute_config_hash(self, column: str) -> str:
        base = self.metrics.bases.get(column)
        return compute_digest(
            column, self.metrics.by_column[column].digest, base and self._stored_metrics[base].digest
        )


def _get_cell_pairs(cells: Iterable[Cell]) -> list[CellPair]:
    """Return the keys of `cells` and their twins, grouped by splits and with the clean cells first."""
    sorted_cells = sorted(cells, key=lambda cell: (cell.splits.key, cell.level != 0))
    return [CellPair(cell.key, cell.twin.key if cell.twin else None) for cell in sorted_cells]
