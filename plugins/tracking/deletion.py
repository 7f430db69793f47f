"""Removal of a sweep from the results directory's mlflow.db. No other destination is contacted."""

import shutil
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from noisesweep._utils.locks import lock_file
from noisesweep.plugins.tracking.database import is_corruption_error, open_database, read_schema
from noisesweep.plugins.tracking.destination import Destination
from noisesweep.plugins.tracking.entries import CELL, CURVE, SWEEP_TAG
from noisesweep.plugins.tracking.views import format_view_item, format_view_tag
from noisesweep.store.store import Store
from noisesweep.store.tracking import SyncLog, delete_run_records, invalidate_run_records


@contextmanager
def delete_local_runs(store: Store, sweep_ids: Collection[str]) -> Iterator[None]:
    """Delete the runs and views of `sweep_ids`, and block synchronization until the context exits.

    The caller deletes the sweeps in the context. If it is interrupted before, their runs are written again.
    """
    destination = Destination.from_uri(store.folder, None, "")
    with lock_file(destination.lock_path):
        if destination.database_path.exists():
            try:
                with open_database(destination.database_path) as database, database:
                    _delete_runs(database, store, destination, sweep_ids)
            except sqlite3.Error as error:
                if not is_corruption_error(error):  # A corrupt database is rebuilt when it is next written.
                    raise
        yield


def _delete_runs(
    database: sqlite3.Connection, store: Store, destination: Destination, sweep_ids: Collection[str]
) -> None:
    database.execute("BEGIN IMMEDIATE")
    remaining_ids = _untag_runs(database, sweep_ids)
    deleted_runs = [run_id for run_id, other_ids in remaining_ids.items() if not other_ids]
    # The records go first, because a run that is recorded but missing is never written again.
    delete_run_records(store.connection, deleted_runs)
    invalidate_run_records(store.connection, remaining_ids)
    for (name,) in database.execute("SELECT name FROM experiments").fetchall():
        sync_log = SyncLog(store.connection, Destination.from_uri(store.folder, None, name).key)
        sync_log.delete_records([*sweep_ids, *map(format_view_item, sweep_ids)])
    view_tags = [(format_view_tag(sweep_id, kind),) for sweep_id in sweep_ids for kind in (CELL, CURVE)]
    database.executemany("DELETE FROM experiment_tags WHERE key = ?", view_tags)
    metric_names = {record.id: {metric.name for metric in record.metrics} for record in store.list_sweeps()}
    deleted_metrics = set().union(*(metric_names[sweep_id] for sweep_id in sweep_ids))
    for run_id, other_ids in remaining_ids.items():
        if other_ids:
            names = deleted_metrics.difference(*(metric_names.get(other_id, ()) for other_id in other_ids))
            _update_shared_run(database, run_id, other_ids, names)
    # MLflow's own deletion only hides a run, which would also hide the results of a repeated sweep.
    for table, column in [*_list_run_references(database), ("runs", "run_uuid")]:
        database.executemany(f'DELETE FROM "{table}" WHERE "{column}" = ?', zip(deleted_runs))
    for run_id in filter(str.isalnum, deleted_runs):
        shutil.rmtree(destination.get_run_artifact_directory(run_id).parent, ignore_errors=True)


def _untag_runs(database: sqlite3.Connection, sweep_ids: Collection[str]) -> dict[str, list[str]]:
    """Remove the tags of `sweep_ids`, and return the ids of the other sweeps of each run that had one."""
    remaining_ids: dict[str, list[str]] = {}
    for sweep_id in sweep_ids:
        rows = database.execute(
            "DELETE FROM tags WHERE key = ? RETURNING run_uuid", [f"{SWEEP_TAG}.{sweep_id}"]
        )
        remaining_ids |= {run_id: [] for (run_id,) in rows}
    for run_id, key in database.execute(
        "SELECT run_uuid, key FROM tags WHERE key GLOB ?", [f"{SWEEP_TAG}.*"]
    ):
        if run_id in remaining_ids:
            remaining_ids[run_id].append(key.removeprefix(f"{SWEEP_TAG}."))
    return remaining_ids


def _update_shared_run(
    database: sqlite3.Connection, run_id: str, sweep_ids: Sequence[str], deleted_metrics: Collection[str]
) -> None:
    """Attribute the run to one of its remaining `sweep_ids`, and remove `deleted_metrics` from it."""
    query = "SELECT value FROM tags WHERE run_uuid = ? AND key = ?"
    if not any(sweep_id in sweep_ids for (sweep_id,) in database.execute(query, (run_id, SWEEP_TAG))):
        database.execute(
            "REPLACE INTO tags (run_uuid, key, value) VALUES (?, ?, ?)", (run_id, SWEEP_TAG, sweep_ids[0])
        )
    for table in ("metrics", "latest_metrics"):
        rows = [(run_id, name) for name in deleted_metrics]
        database.executemany(f"DELETE FROM {table} WHERE run_uuid = ? AND key = ?", rows)


def _list_run_references(database: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each table and column that has a foreign key to `runs`, in any version of MLflow's schema."""
    query = """SELECT "from" FROM pragma_foreign_key_list(?) WHERE "table" = 'runs'"""
    return [
        (table, column)
        for table in read_schema(database).table_names
        for (column,) in database.execute(query, (table,))
    ]
