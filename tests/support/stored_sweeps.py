"""Helpers for the tests of `noisesweep sweeps`."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sweeping import run_quick_sweep

from noisesweep.store.store import Store

STORE_FIXTURES = Path(__file__).parents[1] / "fixtures" / "stores"
_PLUGIN_SOURCE = """
import numpy as np
import noisesweep as ns
import study_settings

class Constant(ns.TableClassifier):
    '''Predicts one class.'''
    def _fit(self, table, sample):
        pass
    def table_proba(self, X):
        return np.eye(len(self.labels_))[[study_settings.LABEL] * len(X)]

class Offset(ns.FoldMetric):
    '''A constant.'''
    def score(self, fold):
        return study_settings.LABEL

@ns.hookimpl
def noisesweep_learners():
    return {"constant": Constant}

@ns.hookimpl
def noisesweep_metrics():
    return {"offset": Offset}
"""


def add_sweep(results_directory, **keys):
    """Run a small sweep of built-in components in `results_directory`, and return its id."""
    run_quick_sweep(results_directory, **{"plugins": [], "learner": "majority", "level": 0.2} | keys)
    with Store(results_directory) as store:
        return store.get_sweep().id


def set_tracking(results_directory, uri):
    """Record that every stored sweep is tracked at `uri`."""
    with Store(results_directory) as store:
        for record in store.list_sweeps():
            record.settings["tracking"] |= {"enabled": True, "uri": uri}
            store.update_record(record)


def write_plugin(directory, label):
    """Write a plugin whose learner and metric depend on `label` in a second module, and return its path."""
    directory.mkdir(exist_ok=True)
    (directory / "study_settings.py").write_text(f"LABEL = {label}\n")
    (directory / "study_plugin.py").write_text(_PLUGIN_SOURCE)
    return directory / "study_plugin.py"


def dump_store(results_directory):
    """Return the store's content as SQL statements, after checking its integrity."""
    with closing(sqlite3.connect(results_directory / "store.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [line for line in database.iterdump() if not line.startswith('INSERT INTO "tracked"')]


def count_local_runs(results_directory, kind="cell", tag="noisesweep.kind"):
    """Return the number of active runs whose `tag` is `kind` in mlflow.db, without importing MLflow."""
    query = "SELECT count(*) FROM runs NATURAL JOIN tags WHERE (key, value, lifecycle_stage) = (?, ?, ?)"
    with closing(sqlite3.connect(results_directory / "mlflow.db")) as database:
        return database.execute(query, (tag, kind, "active")).fetchone()[0]


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
