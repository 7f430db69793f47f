import io
import shutil

import pandas as pd
from mlflow_sync import create_external_database, list_sweep_ids, sync_and_list_runs, synchronize
from stored_sweeps import add_sweep, count_local_runs, dump_store, set_tracking
from sweeping import list_mlflow_runs

import noisesweep as ns
from noisesweep.store.database import lock_for_sweep
from noisesweep.store.store import Store


class TerminalInput(io.StringIO):
    def isatty(self):
        return True


def test_list_prints_each_sweep_with_its_cells(run_cli, tmp_path):
    first_id = add_sweep(tmp_path / "study")
    second_id = add_sweep(tmp_path / "study", level=[0.1, 0.2])
    _, first_line, second_line = run_cli("sweeps", "list", "--results-dir", "study").splitlines()
    assert first_line.startswith(first_id) and "2 finished" in first_line
    assert second_line.startswith(second_id) and "3 finished" in second_line
    assert "no results in results" in run_cli("sweeps", "list", code=2)


def test_delete_requires_confirmation(run_cli, tmp_path, monkeypatch):
    sweep_id = add_sweep(tmp_path / "results")
    content = dump_store(tmp_path / "results")
    for stream, code in ((io.StringIO("y\n"), 2), (TerminalInput("\n"), 1), (TerminalInput(""), 1)):
        monkeypatch.setattr("sys.stdin", stream)
        assert "Nothing was deleted" in run_cli("sweeps", "delete", sweep_id, code=code)
    assert dump_store(tmp_path / "results") == content
    monkeypatch.setattr("sys.stdin", TerminalInput("y\n"))
    run_cli("sweeps", "delete", sweep_id)
    assert "no sweep" in run_cli("sweeps", "list")


def test_delete_is_refused_while_a_sweep_runs(run_cli, tmp_path):
    sweep_id = add_sweep(tmp_path / "results")
    with lock_for_sweep(tmp_path / "results"):
        add_sweep(tmp_path / "results")
        assert "is running in results" in run_cli("sweeps", "delete", sweep_id, "--yes", code=2)


def test_delete_keeps_shared_cells_and_removes_report_and_local_runs(run_cli, tmp_path):
    results = tmp_path / "results"
    keys = {"metrics": ["accuracy", "ela", "f_measure"], "level": [0.1, 0.2]}
    deleted_id = add_sweep(results, report=True, **keys)
    remaining_id = add_sweep(results, metrics=["accuracy", "ela"])
    synchronize(results)
    folds = ns.load_results(folds=True)
    report_directory = results / "reports" / deleted_id
    shutil.copytree(report_directory, results / "reports" / f"{deleted_id},{remaining_id}")
    (report_directory / "notes.txt").write_text("The user's file.")

    assert "1 sweep and 1 cell that no other" in run_cli("sweeps", "delete", deleted_id, "--yes")
    assert list_sweep_ids(results) == [remaining_id]
    pd.testing.assert_frame_equal(ns.load_results(folds=True), folds)
    assert list((results / "reports").rglob("*")) == [report_directory, report_directory / "notes.txt"]
    assert not list((results / "artifacts").rglob("*.html"))
    assert deleted_id not in "".join(dump_store(results))
    with Store(results) as store:
        assert store.query("SELECT count(DISTINCT cell) FROM folds") == [(2,)]
    runs = [run for kind in ("cell", "curve", "summary") for run in list_mlflow_runs(results, kind)]
    assert len(runs) == 3  # Two cells and a curve.
    assert deleted_id not in str([run.data.tags for run in runs])
    assert not any("f_measure" in run.data.metrics for run in runs)

    assert add_sweep(results, **keys) == deleted_id
    synchronize(results)
    assert (count_local_runs(results), count_local_runs(results, "curve")) == (3, 2)


def test_delete_does_not_write_to_an_external_store(run_cli, tmp_path):
    uri, results = create_external_database(tmp_path / "server.db"), tmp_path / "results"
    sweep_id = add_sweep(results)
    synchronize(results, uri)
    add_sweep(results, seed=1)  # Its runs are pending.
    set_tracking(results, uri)
    content = (tmp_path / "server.db").read_bytes()
    assert "server were not changed" in run_cli("sweeps", "delete", sweep_id, "--yes")
    assert (tmp_path / "server.db").read_bytes() == content
    add_sweep(results)
    assert len(sync_and_list_runs(results, uri)) == 4
