"""Direct SQL writes to the results directory's mlflow.db, with many runs in one transaction.

MLflow's client takes seconds to import, and commits three times for each run. A test compares both writers.
"""

import sqlite3
import sys
import time
from collections.abc import Mapping, Sequence
from hashlib import sha256

from noisesweep.plugins.tracking.database import open_database
from noisesweep.plugins.tracking.destination import (
    EXPERIMENT_TAGS,
    LOCAL_ARTIFACT_URI,
    Destination,
    Experiment,
)
from noisesweep.plugins.tracking.entries import CURVE, NAME_TAG, RunEntry
from noisesweep.store.tracking import SyncLog

TESTED_SCHEMA_REVISIONS = frozenset({"a8f7c2d654e9"})

# A run that the user deleted is updated too, but its lifecycle_stage does not change.
_UPSERT_RUN = """
INSERT INTO runs (run_uuid, experiment_id, artifact_uri, name, status, start_time, end_time,
                  lifecycle_stage, user_id, source_type)
VALUES (?, ?, ?, ?, ?, ?, ?, 'active', 'unknown', 'UNKNOWN')
ON CONFLICT (run_uuid) DO UPDATE SET name = coalesce(excluded.name, name), status = excluded.status,
    end_time = start_time + excluded.end_time - excluded.start_time
"""
_MAX_METRIC_VALUE = sys.float_info.max  # MLflow stores infinity as this value.


class BulkWriter:
    batch_size = 1000

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        timestamp, name = int(time.time() * 1000), destination.experiment_name
        with open_database(destination.database_path) as database, database:
            is_new = database.execute(
                "INSERT OR IGNORE INTO experiments (name, artifact_location, lifecycle_stage, creation_time, "
                "last_update_time) VALUES (?, ?, 'active', ?, ?)",
                (name, LOCAL_ARTIFACT_URI, timestamp, timestamp),
            ).rowcount
            query = (
                "SELECT experiment_id || '', creation_time, lifecycle_stage FROM experiments WHERE name = ?"
            )
            self.experiment = Experiment(*database.execute(query, (name,)).fetchone())
        if is_new:
            self.add_experiment_tags(EXPERIMENT_TAGS)

    def check_connection(self) -> None:
        """Raise an error if the database cannot be locked for writing."""
        with open_database(self._destination.database_path) as database, database:
            database.execute("BEGIN IMMEDIATE")

    def add_experiment_tags(self, tags: Mapping[str, str]) -> None:
        """Set those of `tags` that the experiment does not have."""
        with open_database(self._destination.database_path) as database, database:
            database.executemany(
                "INSERT OR IGNORE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)",
                [(key, value, self.experiment.id) for key, value in tags.items()],
            )

    def write_runs(self, entries: Sequence[RunEntry], sync_log: SyncLog) -> dict[str, str]:
        """Write `entries`, and return the run id of each item.

        A new run's id is derived from its item, so a write that is repeated after a kill adds no second run.
        """
        recorded_ids = {entry.item: sync_log.read_run_id(entry.item) for entry in entries}
        run_ids = {
            item: run_id or sha256(f"{self.experiment}{item}".encode()).hexdigest()[:32]
            for item, run_id in recorded_ids.items()
        }
        report_entries = []
        with open_database(self._destination.database_path) as database, database:
            database.execute("PRAGMA cache_size = -65536")  # Run ids are random, and so touch every page.
            database.execute("BEGIN IMMEDIATE")
            for entry in sorted(entries, key=lambda entry: run_ids[entry.item]):
                run_id = run_ids[entry.item]
                existing_tags = dict(
                    database.execute("SELECT key, value FROM tags WHERE run_uuid = ?", (run_id,))
                )
                if (
                    existing_tags or not recorded_ids[entry.item]
                ):  # Otherwise `mlflow gc` has removed the run.
                    self._write_run(database, run_id, entry, entry.build_tags(existing_tags))
                    report_entries += [entry] if entry.report else []
        for entry in report_entries:
            entry.copy_report(self._destination.get_run_artifact_directory(run_ids[entry.item]))
        return run_ids

    def _write_run(
        self, database: sqlite3.Connection, run_id: str, entry: RunEntry, tags: dict[str, str]
    ) -> None:
        timestamp = int(time.time() * 1000)
        identity = (
            run_id,
            self.experiment.id,
            f"{LOCAL_ARTIFACT_URI}/{run_id}/artifacts",
            tags.get(NAME_TAG),
        )
        database.execute(
            _UPSERT_RUN, (*identity, entry.status, timestamp - entry.duration_milliseconds, timestamp)
        )
        for table, values in (("tags", tags), ("params", entry.params)):
            rows = [(run_id, key, value) for key, value in values.items()]
            database.executemany(f"REPLACE INTO {table} (run_uuid, key, value) VALUES (?, ?, ?)", rows)
        for table, step_slice in (("metrics", slice(None)), ("latest_metrics", slice(-1, None))):
            if entry.kind == CURVE:  # Its metric names change with the data sets that they omit.
                database.execute(f"DELETE FROM {table} WHERE run_uuid = ?", (run_id,))
            else:
                metric_keys = [(run_id, name) for name in entry.metrics]
                database.executemany(f"DELETE FROM {table} WHERE run_uuid = ? AND key = ?", metric_keys)
            points = [
                (run_id, name, step, min(max(value, -_MAX_METRIC_VALUE), _MAX_METRIC_VALUE), timestamp)
                for name, series in entry.metrics.items()
                for step, value in sorted(series.items())[step_slice]
            ]
            columns = "run_uuid, key, step, value, timestamp, is_nan"
            database.executemany(f"INSERT INTO {table} ({columns}) VALUES (?, ?, ?, ?, ?, 0)", points)
