"""The child process that copies the store to MLflow while a sweep runs.

Each line of standard input is JSON: first a destination, then "scored" when all scores are stored, and
"finish" when the report is written too. End of input stops the process. It prints one `SyncResult`.
"""

import json
import logging
import os
import sqlite3
import threading
import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import batched
from pathlib import Path
from typing import NoReturn

from noisesweep import NoisesweepError
from noisesweep._utils.credentials import URI_VARIABLE
from noisesweep._utils.locks import lock_file
from noisesweep.plugins.tracking.bulk import TESTED_SCHEMA_REVISIONS, BulkWriter
from noisesweep.plugins.tracking.curves import ScoredCell, build_curve_entries
from noisesweep.plugins.tracking.database import (
    create_template_database,
    ensure_valid_database,
    open_database,
    read_schema,
)
from noisesweep.plugins.tracking.destination import Destination
from noisesweep.plugins.tracking.entries import RunEntry
from noisesweep.plugins.tracking.failures import format_error, is_outage
from noisesweep.plugins.tracking.pending import PendingRuns, read_scored_cells
from noisesweep.plugins.tracking.views import build_summary_entry, build_view_tags, format_view_item
from noisesweep.store.tracking import INCOMPLETE_VERSION, StoredSweep, SyncLog, SyncRecord
lazy from noisesweep.plugins.tracking.client import ClientWriter

_POLL_INTERVAL_SECONDS = 1
_RETRY_INTERVAL_SECONDS = 15
# A server that answers reads but times out on writes would otherwise cost one timeout for every run.
_MAX_CONSECUTIVE_OUTAGES = 4


@dataclass
class SyncResult:
    """`error` stopped the synchronization. `rejections` has the reason for each item that failed alone."""

    experiment_id: str | None = None
    notice: str | None = None
    error: str | None = None
    is_outage: bool = False
    rejections: dict[str, str] = field(default_factory=dict)


def main() -> NoReturn:
    # Move both pipes to other descriptors. On Windows, loading a library hangs while a thread reads standard
    # input; and MLflow and its HTTP client print URIs with their credentials.
    requests, responses = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    logging.disable()
    warnings.simplefilter("ignore")
    try:
        fields = json.loads(requests.readline())
        destination = Destination(**fields | {"results_directory": Path(fields["results_directory"])})
        os.environ[URI_VARIABLE] = destination.tracking_uri  # For any part of MLflow that reads the default.
        synchronizer = Synchronizer(destination)
        threading.Thread(target=synchronizer.handle_requests, args=[requests], daemon=True).start()
        print(json.dumps(asdict(synchronizer.sync_until_finished())), file=responses, flush=True)
    finally:
        os._exit(0)


class Synchronizer:
    """Writes the pending runs of `destination` until `finish_event` is set."""

    _writer: BulkWriter | ClientWriter
    _connection: sqlite3.Connection
    _sync_log: SyncLog

    def __init__(self, destination: Destination) -> None:
        self.finish_event = threading.Event()
        self._destination = destination
        self._result = SyncResult()
        self._skipped_items: set[str] = set()  # Rejected or deleted; retried only in the final pass.
        self._outage_count = 0
        self._is_scored = False
        self._request_event, self._write_lock = threading.Event(), threading.Lock()

    def handle_requests(self, lines: Iterable[str]) -> None:
        """Signal each request to the main thread, and exit the process at the end of `lines`."""
        for request in map(json.loads, lines):
            self._is_scored = True
            if request == "finish":
                self.finish_event.set()
            self._request_event.set()
        self._write_lock.acquire(timeout=2)  # Let the current batch end, unless the server hangs.
        os._exit(0)

    def sync_until_finished(self) -> SyncResult:
        """Reconnect after each error, up to the first attempt that starts after `finish_event` is set."""
        while True:
            is_final_attempt = self.finish_event.is_set()
            try:
                with open_database(self._destination.store_path) as self._connection:
                    self._sync_log = SyncLog(self._connection, self._destination.key)
                    self._open_writer()
                    self._poll_store()
                self._result.experiment_id = self._writer.experiment.id
                return self._result
            except Exception as error:
                if is_final_attempt:
                    self._result.error = format_error(error, self._destination.uri)
                    self._result.is_outage = is_outage(error)
                    return self._result
            self.finish_event.wait(_RETRY_INTERVAL_SECONDS)

    def _open_writer(self) -> None:
        destination = self._destination
        template = None if destination.uri else create_template_database()
        with lock_file(self._destination.lock_path):
            if template and (notice := ensure_valid_database(destination.database_path, template)):
                self._result.notice = notice
            is_tested_schema = template and read_schema(template).revision in TESTED_SCHEMA_REVISIONS
            self._writer = BulkWriter(destination) if is_tested_schema else ClientWriter(destination)
            experiment = self._writer.experiment
            if experiment.lifecycle_stage != "active":
                raise NoisesweepError(
                    f"The experiment {destination.experiment_name!r} is deleted. "
                    "Restore it, or set tracking.experiment to another name"
                )
            self._sync_log.bind_experiment(f"{experiment.id} {experiment.creation_time}")

    def _poll_store(self) -> None:
        """Write views at once, cells as they finish, curves after scoring, and summaries last."""
        charted_versions: dict[str, int] = {}
        while True:
            self._request_event.clear()
            is_scored, is_final_pass = self._is_scored, self.finish_event.is_set()
            if is_final_pass:
                self._skipped_items.clear()
                self._result.rejections.clear()
            start_time = time.monotonic()
            pending = PendingRuns(self._connection, self._destination)
            poll_interval = max(_POLL_INTERVAL_SECONDS, 10 * (time.monotonic() - start_time))
            for sweep in pending.sweeps:
                self._write_views(sweep)
            cell_items = [item for item in pending.cell_items if item not in self._skipped_items]
            for batch in batched(cell_items, self._writer.batch_size, strict=False):
                self._write_entries([pending.build_cell_entry(item) for item in batch])
            for sweep in pending.sweeps if is_scored or is_final_pass else ():
                version = pending.versions[sweep.id]
                if is_final_pass or charted_versions.get(sweep.id) != version:
                    charted_versions[sweep.id] = version
                    cells = read_scored_cells(self._connection, sweep)
                    is_complete = self._write_entries(build_curve_entries(sweep, cells))
                    if is_final_pass:
                        self._write_summary(sweep, version, cells, is_complete)
            if is_final_pass:
                return
            self._request_event.wait(poll_interval)

    def _write_views(self, sweep: StoredSweep) -> None:
        """Add the views of `sweep` once, so that a view that the user changes or deletes stays so."""
        item = format_view_item(sweep.id)
        if item in self._skipped_items or self._sync_log.read_record(item):
            return
        try:
            self._writer.add_experiment_tags(
                build_view_tags(sweep, read_scored_cells(self._connection, sweep))
            )
        except Exception as error:
            self._record_rejection(item, f"the views of sweep {sweep.id}", error)
        else:
            self._sync_log.write_records([SyncRecord(item, "", 0)])

    def _write_summary(
        self, sweep: StoredSweep, version: int, cells: Sequence[ScoredCell], has_all_curves: bool
    ) -> None:
        """Write the summary run if `sweep` has a report. It stays pending if a curve or view is missing."""
        if not has_all_curves or format_view_item(sweep.id) in self._skipped_items:
            version = INCOMPLETE_VERSION
        if sweep.revision:
            experiment_id, directory = self._writer.experiment.id, self._destination.results_directory
            self._write_entries([build_summary_entry(sweep, version, cells, experiment_id, directory)])
        else:
            self._sync_log.write_records([SyncRecord(sweep.id, "", version)])

    def _write_entries(self, entries: Sequence[RunEntry]) -> bool:
        """Write `entries` together or, after an error, one by one. Return whether all were written."""
        try:
            self._write_batch(entries)
        except Exception as error:
            if len(entries) == 1:
                self._record_rejection(entries[0].item, f"the run {entries[0].name!r}", error)
                return False
        else:
            self._outage_count = 0
            return self._skipped_items.isdisjoint(entry.item for entry in entries)
        self._writer.check_connection()
        return all([self._write_entries([entry]) for entry in entries])  # noqa: C419  No short circuit.

    def _write_batch(self, entries: Sequence[RunEntry]) -> None:
        with lock_file(self._destination.lock_path), self._write_lock:
            # Another process may have written some entries since the pending runs were read.
            if stale_entries := [entry for entry in entries if self._is_stale(entry)]:
                run_ids = self._writer.write_runs(stale_entries, self._sync_log)
                self._skipped_items |= {entry.item for entry in stale_entries} - run_ids.keys()
                self._sync_log.write_records(
                    SyncRecord(entry.item, run_ids[entry.item], entry.version)
                    for entry in stale_entries
                    if entry.item in run_ids
                )

    def _is_stale(self, entry: RunEntry) -> bool:
        record = self._sync_log.read_record(entry.item)
        return record is None or record.version != entry.version or entry.version == INCOMPLETE_VERSION

    def _record_rejection(self, item: str, description: str, error: Exception) -> None:
        """Record that `item` failed with `error`. Raise instead if the whole destination is unavailable."""
        self._outage_count = self._outage_count + 1 if is_outage(error) else 0
        if self._outage_count >= _MAX_CONSECUTIVE_OUTAGES:
            raise error
        self._writer.check_connection()
        self._skipped_items.add(item)
        self._result.rejections[item] = f"{description}: {format_error(error, self._destination.uri)}"
