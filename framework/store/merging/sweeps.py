"""Merging of sweeps: their cells first, then their metrics, and last their records."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from noisesweep.cells.digests import compute_digest
from noisesweep.errors import NoisesweepError
from noisesweep.store.merging.cells import CellImporter
from noisesweep.store.merging.conflicts import find_conflicts, load_definitions
from noisesweep.store.merging.metrics import MetricImporter, load_metric_versions
from noisesweep.store.merging.versions import iterate_variants
from noisesweep.store.store import Store, SweepRecord


class MergedSweep(NamedTuple):
    """A source's sweep, with its record in the target. `is_changed` if it is new or has new results."""

    source_id: str
    record: SweepRecord
    is_changed: bool


class MergeResult(NamedTuple):
    sweeps: list[MergedSweep]
    conflicts: list[str]


def merge_sweeps(source: Store, records: Sequence[SweepRecord], target: Store) -> MergeResult:
    """Add the sweeps `records` of `source` to `target`, in the caller's transaction.

    Both sides of each conflict are stored. Sweeps that the two stores already share are not compared, so a
    conflict is reported once, and a source that corrects its own earlier sweep has none.
    """
    target_definitions = {record.id: load_definitions(target, record.id) for record in target.list_sweeps()}
    for record in target.list_sweeps():
        target_definitions[record.id].add_metrics(record)
    importer = _SweepImporter(source, records, target)
    # The latest sweep is first, so that its metrics are matched with the target's latest ones.
    sweeps = [importer.import_sweep(record) for record in reversed(records)][::-1]
    importer.increment_revisions()
    source_definitions = []
    for sweep in sweeps:
        if sweep.is_changed:
            source_definitions.append(definitions := load_definitions(source, sweep.source_id))
            definitions.add_metrics(sweep.record)
        else:
            target_definitions.pop(sweep.record.id, None)
    return MergeResult(
        sweeps, find_conflicts(source, source_definitions, target, target_definitions.values())
    )


class _SweepImporter:
    """Copies the cells of `records` from `source` to `target` when it is created, and then each sweep."""

    def __init__(self, source: Store, records: Sequence[SweepRecord], target: Store) -> None:
        self._source, self._target = source, target
        self._target_records = {record.id: record for record in target.list_sweeps()}
        self._start_times = dict(source.query("SELECT id, started FROM sweeps"))
        self._cells = CellImporter(source, target)
        self._memberships = {
            record.id: [
                (self._cells.import_cell(key), *values)
                for key, *values in _load_memberships(source, record.id)
            ]
            for record in records
        }
        self._changed_keys = frozenset(self._cells.changed_keys)
        self._metrics = MetricImporter(source, target, self._cells)

    def import_sweep(self, record: SweepRecord) -> MergedSweep:
        """Store `record` under its id, or under a variant of it if that id has other results."""
        if not re.fullmatch(r"\w+(-\d+)?", record.id):  # The id becomes the name of a directory.
            raise NoisesweepError(
                f"Expected a hexadecimal sweep id in {self._source.folder}; got {record.id!r}."
            )
        sweep_id = next(
            variant
            for variant in iterate_variants(record.id)
            if variant not in self._target_records
            or self._is_same_sweep(record, self._target_records[variant])
        )
        source_metrics = load_metric_versions(self._source, record)
        if target_record := self._target_records.get(sweep_id):
            for metric in target_record.metrics:
                self._metrics.copy_scores(source_metrics[metric.name].metric.digest, metric.digest)
        metrics = list(map(self._metrics.import_metric, source_metrics.values()))
        if target_record is None:
            settings = {"origin": compute_digest(self._start_times)} | record.settings
            self._target_records[sweep_id] = replace(record, id=sweep_id, metrics=metrics, settings=settings)
            self._target.query(
                "INSERT INTO sweeps (id, started, record) VALUES (?, ?, ?)",
                *(sweep_id, self._start_times[record.id], self._target_records[sweep_id].to_json()),
            )
        memberships = self._memberships[record.id]
        added_count = self._target.connection.executemany(
            "INSERT OR IGNORE INTO sweep_cells VALUES (?, ?, ?, ?, ?)",
            ((sweep_id, *row) for row in memberships),
        ).rowcount
        is_changed = added_count > 0 or any(key in self._changed_keys for key, *_ in memberships)
        return MergedSweep(record.id, replace(self._target_records[sweep_id], metrics=metrics), is_changed)

    def increment_revisions(self) -> None:
        """Increment the revision of each cell that received a score, so that trackers send it again."""
        self._target.query(
            "UPDATE cells SET revision = revision + 1 WHERE key IN (SELECT value FROM json_each(?))",
            json.dumps(list(self._metrics.changed_keys)),
        )

    def _is_same_sweep(self, source_record: SweepRecord, target_record: SweepRecord) -> bool:
        """Return whether the metrics are equal, and the cells of one sweep include those of the other."""
        source_cells = {row[:2] for row in self._memberships[source_record.id]}
        target_cells = {row[:2] for row in _load_memberships(self._target, target_record.id)}
        source_metrics = load_metric_versions(self._source, source_record)
        target_metrics = load_metric_versions(self._target, target_record)
        return (
            (source_cells <= target_cells or source_cells >= target_cells)
            and source_metrics.keys() == target_metrics.keys()
            and all(
                self._metrics.is_same_metric(source_metrics[name], target_metrics[name])
                for name in source_metrics
            )
        )


def _load_memberships(store: Store, sweep_id: str) -> list[tuple[Any, ...]]:
    statement = "SELECT cell, dataset, versions, content FROM sweep_cells WHERE sweep = ? ORDER BY rowid"
    return store.query(statement, sweep_id)
