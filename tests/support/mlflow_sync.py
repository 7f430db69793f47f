"""Synchronization to MLflow in the test's own process."""

import sqlite3
from contextlib import closing

from sweeping import list_mlflow_runs

from noisesweep.plugins.tracking.database import create_template_database
from noisesweep.plugins.tracking.destination import Destination, format_sqlite_uri
from noisesweep.plugins.tracking.synchronizer import Synchronizer
from noisesweep.store.store import Store


def synchronize(results_directory, uri=None):
    """Send all sweeps to `uri`, whatever destination they recorded, and return the `SyncResult`."""
    sweep_ids = list_sweep_ids(results_directory)
    synchronizer = Synchronizer(Destination.from_uri(results_directory, uri, "noisesweep", sweep_ids))
    synchronizer.finish_event.set()
    return synchronizer.sync_until_finished()


def sync_and_list_runs(results_directory, uri=None, kind="cell"):
    """Synchronize without an error, and return the active runs of `kind`."""
    result = synchronize(results_directory, uri)
    assert (result.error, result.rejections) == (None, {})
    runs = list_mlflow_runs(uri or results_directory, kind)
    return [run for run in runs if run.info.lifecycle_stage == "active"]


def list_sweep_ids(results_directory):
    with Store(results_directory) as store:
        return [record.id for record in store.list_sweeps()]


def create_external_database(path):
    """Create an empty MLflow database at `path`, and return its URI."""
    with closing(sqlite3.connect(path)) as database, closing(create_template_database()) as template:
        template.backup(database)
    return format_sqlite_uri(path)


def execute_script(database_path, script):
    with closing(sqlite3.connect(database_path)) as database:
        database.executescript(script)
