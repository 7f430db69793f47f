"""The cells and sweeps that a destination has not received in their current version."""

import math
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from noisesweep.plugins.tracking.curves import ScoredCell
from noisesweep.plugins.tracking.destination import Destination
from noisesweep.plugins.tracking.entries import (
    CELL,
    ITEM_TAG,
    KEY_TAG,
    RunEntry,
    build_failure_tags,
    build_params,
    format_cell_name,
)
from noisesweep.store.tracking import (
    Membership,
    StoredCell,
    StoredSweep,
    SyncLog,
    read_cell,
    read_memberships,
    read_planned_cells,
    read_sweeps,
)

_RUN_STATUSES = frozendict(finished="FINISHED", declined="KILLED")
_REVISION_BITS = 24


class PendingRuns:
    """A snapshot of the sweeps that `destination` accepts. Other sweeps contribute nothing to its runs.

    `cell_items` and `sweeps` are those whose version differs from the sync log's. A cell's version changes
    with its revision, its sweeps and their metrics; a sweep's, with its own revision and those of its cells.
    MLflow's params are immutable, so a cell has one item, and one run, for each name of its data set.
    """

    def __init__(self, connection: sqlite3.Connection, destination: Destination) -> None:
        self._connection = connection
        self._sweeps = {
            sweep.id: sweep for sweep in read_sweeps(connection) if destination.accepts_sweep(sweep)
        }
        self._merge_metrics = cache(self._compute_latest_metrics)
        self._memberships: dict[str, list[Membership]] = defaultdict(list)
        self.versions = {sweep.id: sweep.revision for sweep in self._sweeps.values()}
        for membership in read_memberships(connection, self._sweeps):
            suffix = f" {membership.dataset}" if membership.is_renamed else ""
            self._memberships[membership.cell_key + suffix].append(membership)
            self.versions[membership.sweep_id] += membership.revision + 1
        for item, memberships in self._memberships.items():
            _, checksum = self._merge_metrics(frozenset(membership.sweep_id for membership in memberships))
            self.versions[item] = checksum << _REVISION_BITS | memberships[0].revision
        synced_versions = SyncLog(connection, destination.key).read_versions()
        stale_items = {item for item, _ in self.versions.items() - synced_versions.items()}
        self.cell_items = [item for item in self._memberships if item in stale_items]
        self.sweeps = [sweep for sweep in self._sweeps.values() if sweep.id in stale_items]

    def build_cell_entry(self, item: str) -> RunEntry:
        """Return the run of `item`, which is one of `cell_items`."""
        memberships = self._memberships[item]
        key, sweep_ids = memberships[0].cell_key, [membership.sweep_id for membership in memberships]
        cell = read_cell(self._connection, key)
        columns = cell.columns | {"dataset": memberships[0].dataset}
        parameter_columns = [column for sweep_id in sweep_ids for column in self._sweeps[sweep_id].parameters]
        metric_digests, _ = self._merge_metrics(frozenset(sweep_ids))
        values = cell.measures | _select_scores(cell, metric_digests)
        metrics = {name: {0: value} for name, value in values.items() if _is_number(value)}
        tags = {"status": cell.status} | ({KEY_TAG: key, ITEM_TAG: item} if item != key else {})
        return RunEntry(
            CELL,
            item,
            self.versions[item],
            format_cell_name(columns, list(dict.fromkeys(parameter_columns))),
            sweep_ids,
            _compute_duration(cell),
            status=_RUN_STATUSES.get(cell.status, "FAILED"),
            params=build_params(columns),
            metrics={name: {} for name in metric_digests} | metrics,
            extra_tags=tags | (build_failure_tags(cell.reason, cell.traceback) if cell.reason else {}),
        )

    def _compute_latest_metrics(self, sweep_ids: frozenset[str]) -> tuple[dict[str, str], int]:
        """Return each metric's digest in the last of `sweep_ids` that has it, and a checksum of both."""
        sweeps = [sweep for sweep in self._sweeps.values() if sweep.id in sweep_ids]
        digests = {name: digest for sweep in sweeps for name, digest in sweep.metrics.items()}
        return digests, zlib.crc32(repr((sorted(sweep_ids), sorted(digests.items()))).encode())


def read_scored_cells(connection: sqlite3.Connection, sweep: StoredSweep) -> list[ScoredCell]:
    """Return the cells of `sweep`. Copies of a data set count once, under the first name."""
    first_names: dict[str, str] = {}
    scored_cells = []
    for key, dataset, content_digest in read_planned_cells(connection, sweep.id):
        if first_names.setdefault(content_digest, dataset) == dataset:
            cell = read_cell(connection, key)
            columns = cell.columns | {"dataset": dataset}
            scored_cells.append(
                ScoredCell(columns, _select_scores(cell, sweep.metrics), _compute_duration(cell))
            )
    return scored_cells


def _select_scores(cell: StoredCell, metric_digests: Mapping[str, str]) -> dict[str, float]:
    return {name: cell.scores[digest] for name, digest in metric_digests.items() if digest in cell.scores}


def _compute_duration(cell: StoredCell) -> float:
    """Return the CPU seconds of fitting and predicting, summed over the folds."""
    return cell.fold_count * (cell.measures.get("fit_seconds", 0) + cell.measures.get("predict_seconds", 0))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not math.isnan(value)
