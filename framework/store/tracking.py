"""The queries of an experiment tracker, and its record of what each destination has received.

This module takes a connection and not a `Store`, whose import of NumPy costs more than all the tracking.
"""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any, NamedTuple

from noisesweep.store.database import transaction

INCOMPLETE_VERSION = -1  # Equals no item's version, so an item that is recorded with it stays pending.


class StoredSweep(NamedTuple):
    """A row of `sweeps`. `metrics` maps each metric's name to its digest."""

    id: str
    start_time: float
    revision: int
    metrics: dict[str, str]
    parameters: list[str]
    command: str
    settings: dict[str, Any]


class Membership(NamedTuple):
    """A cell in a sweep. `is_renamed` is true if `dataset` is not the name in the cell's own columns."""

    sweep_id: str
    cell_key: str
    dataset: str
    is_renamed: bool
    revision: int


class StoredCell(NamedTuple):
    """A row of `cells`. `scores` is keyed by metric digest."""

    status: str
    reason: str
    traceback: str
    columns: dict[str, Any]
    measures: dict[str, Any]
    scores: dict[str, float]
    fold_count: int


class SyncRecord(NamedTuple):
    """A row of `tracked`: the run that represents `item`, and the version of the item that it contains."""

    item: str
    run_id: str
    version: int


def read_sweeps(connection: sqlite3.Connection) -> list[StoredSweep]:
    """Return all sweeps, oldest first."""
    sweeps = []
    rows = connection.execute("SELECT id, started, revision, record FROM sweeps ORDER BY started").fetchall()
    for sweep_id, start_time, revision, record_json in rows:
        record = json.loads(record_json)
        metrics = {name: digest for name, digest, *_ in record["metrics"]}
        parameters, command, settings = record["parameters"], record["command"], record["settings"]
        sweeps.append(StoredSweep(sweep_id, start_time, revision, metrics, parameters, command, settings))
    return sweeps


def read_memberships(connection: sqlite3.Connection, sweep_ids: Iterable[str]) -> list[Membership]:
    """Return the cells of the sweeps `sweep_ids` that are not pending, in order of insertion."""
    rows = connection.execute(
        "SELECT sweep_cells.sweep, key, dataset, dataset != columns ->> 'dataset', revision "
        "FROM sweep_cells JOIN cells ON key = cell "
        "WHERE status != 'pending' AND sweep_cells.sweep IN (SELECT value FROM json_each(?)) "
        "ORDER BY sweep_cells.rowid",
        (json.dumps(list(sweep_ids)),),
    )
    return [Membership(*row) for row in rows]


def read_planned_cells(connection: sqlite3.Connection, sweep_id: str) -> list[tuple[str, str, str]]:
    """Return (key, data set name, content digest) for each cell of `sweep_id`, whatever its status."""
    query = "SELECT cell, dataset, content FROM sweep_cells WHERE sweep = ? ORDER BY rowid"
    return connection.execute(query, (sweep_id,)).fetchall()


def read_cell(connection: sqlite3.Connection, key: str) -> StoredCell:
    """Return the cell `key` with its non-null scores."""
    status, reason, traceback, columns, measures, fold_count = connection.execute(
        "SELECT status, reason, traceback, columns, measures, "
        "(SELECT count(*) FROM folds WHERE cell = key AND attempt = cells.attempt) FROM cells WHERE key = ?",
        (key,),
    ).fetchone()
    query = "SELECT metric, value FROM scores WHERE cell = ? AND value IS NOT NULL"
    scores = dict(connection.execute(query, (key,)))
    return StoredCell(
        status, reason, traceback, json.loads(columns), json.loads(measures), scores, fold_count
    )


def delete_run_records(connection: sqlite3.Connection, run_ids: Iterable[str]) -> None:
    """Delete the records of the runs `run_ids`, so that their items are sent again if they exist."""
    query = "DELETE FROM tracked WHERE run IN (SELECT value FROM json_each(?))"
    connection.execute(query, (json.dumps(list(run_ids)),))


def invalidate_run_records(connection: sqlite3.Connection, run_ids: Iterable[str]) -> None:
    """Make the items of the runs `run_ids` pending, so that these runs are updated."""
    query = "UPDATE tracked SET revision = ? WHERE run IN (SELECT value FROM json_each(?))"
    connection.execute(query, (INCOMPLETE_VERSION, json.dumps(list(run_ids))))


class SyncLog:
    """The rows of `tracked` for the destination whose digest is `destination_key`."""

    def __init__(self, connection: sqlite3.Connection, destination_key: str) -> None:
        self._connection, self._destination_key = connection, destination_key

    def read_versions(self) -> dict[str, int]:
        """Return the recorded version of each item."""
        query = "SELECT item, revision FROM tracked WHERE destination = ?"
        return dict(self._connection.execute(query, (self._destination_key,)))

    def read_record(self, item: str) -> SyncRecord | None:
        """Return the record of `item`, or None if the destination has not received it."""
        query = "SELECT item, run, revision FROM tracked WHERE destination = ? AND item = ?"
        row = self._connection.execute(query, (self._destination_key, item)).fetchone()
        return SyncRecord(*row) if row else None

    def read_run_id(self, item: str) -> str:
        """Return the id of the run of `item`, or "" if it has none."""
        record = self.read_record(item)
        return record.run_id if record else ""

    def write_records(self, records: Iterable[SyncRecord]) -> None:
        """Insert or replace `records` in one transaction."""
        rows = [(self._destination_key, *record) for record in records]
        with transaction(self._connection):
            self._connection.executemany("REPLACE INTO tracked VALUES (?, ?, ?, ?)", rows)

    def delete_records(self, items: Iterable[str]) -> None:
        """Delete the records of `items`."""
        query = "DELETE FROM tracked WHERE destination = ? AND item IN (SELECT value FROM json_each(?))"
        self._connection.execute(query, (self._destination_key, json.dumps(list(items))))

    def bind_experiment(self, experiment_identity: str) -> None:
        """Delete all records if they belong to another experiment, such as that of a replaced database."""
        if self.read_run_id("") != experiment_identity:
            with transaction(self._connection):
                self._connection.execute(
                    "DELETE FROM tracked WHERE destination = ?", (self._destination_key,)
                )
            self.write_records([SyncRecord("", experiment_identity, 0)])
