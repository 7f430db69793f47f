"""An invalid local mlflow.db is rebuilt. An external database is never migrated."""

import errno
import os

import pytest
from mlflow_sync import create_external_database, execute_script, synchronize
from sweeping import list_mlflow_runs, run_quick_sweep

from noisesweep.plugins.tracking.destination import Destination, format_sqlite_uri
from noisesweep.plugins.tracking.tracker import sync_destination

SCHEMA_CHANGES = {
    "older": "DROP TABLE webhooks; UPDATE alembic_version SET version_num = '1bd49d398cd23'",
    "newer": "UPDATE alembic_version SET version_num = 'ffffffffffff'",
    "incomplete": "DROP TABLE webhooks",
}
CORRUPTIONS = {
    "truncated": lambda content: content[:200_000],
    "overwritten": lambda content: b"not a database" * 100,
    "zeroed pages": lambda content: content[:40_960] + bytes(40_960) + content[81_920:],
}


@pytest.mark.parametrize("defect", [*SCHEMA_CHANGES, *CORRUPTIONS])
def test_invalid_local_database_is_rebuilt_and_backed_up(tmp_path, defect):
    table, database_path = run_quick_sweep(tmp_path, level=0.2), tmp_path / "mlflow.db"
    for number in (1, 2):
        assert synchronize(tmp_path).notice is None
        if defect in CORRUPTIONS:
            database_path.write_bytes(CORRUPTIONS[defect](database_path.read_bytes()))
        else:
            execute_script(database_path, SCHEMA_CHANGES[defect])
        invalid_content = database_path.read_bytes()
        assert f"kept as mlflow.db.old-{number}" in synchronize(tmp_path).notice
        assert (tmp_path / f"mlflow.db.old-{number}").read_bytes() == invalid_content
    assert sorted(run.data.metrics["ela"] for run in list_mlflow_runs(tmp_path)) == sorted(table["ela"])


@pytest.mark.parametrize("script", SCHEMA_CHANGES.values(), ids=SCHEMA_CHANGES)
def test_external_database_is_never_migrated(tmp_path, script):
    run_quick_sweep(tmp_path)
    uri = create_external_database(database_path := tmp_path / "external.db")
    execute_script(database_path, script)
    original_content = database_path.read_bytes()
    result = synchronize(tmp_path, uri)
    assert "lock out the database's other users" in result.error
    assert not result.is_outage
    assert database_path.read_bytes() == original_content


def test_missing_external_database_is_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_quick_sweep(tmp_path)
    synchronize(tmp_path, uri := format_sqlite_uri(tmp_path / "new/runs.db"))
    assert len(list_mlflow_runs(uri)) == 1


def test_deleted_experiment_warning_promises_no_retry(tmp_path, capsys):
    run_quick_sweep(tmp_path)
    synchronize(tmp_path)
    execute_script(tmp_path / "mlflow.db", "UPDATE experiments SET lifecycle_stage = 'deleted'")
    assert sync_destination(Destination.from_uri(tmp_path, None, "noisesweep")) is None
    warning = capsys.readouterr().err
    assert "is deleted. Restore it" in warning
    assert "will send" not in warning


def test_report_and_tracking_work_without_flock_or_cache_directory(tmp_path, monkeypatch):
    def raise_enolck(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr("fcntl.flock", raise_enolck)
    run_quick_sweep(tmp_path, report=True)
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    synchronize(tmp_path)
    assert len(list_mlflow_runs(tmp_path)) == len(list_mlflow_runs(tmp_path, "summary")) == 1


def test_local_tracking_imports_neither_mlflow_nor_numpy(tmp_path, monkeypatch, capfd):
    create_external_database(tmp_path / "unused.db")  # Caches the template database.
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    run_quick_sweep(tmp_path, tracking={"enabled": True})
    module_names = {line.rpartition("|")[2].strip() for line in capfd.readouterr().err.splitlines()}
    assert module_names & {"sqlite3", "mlflow", "numpy"} == {"sqlite3"}
    assert len(list_mlflow_runs(tmp_path)) == 1
