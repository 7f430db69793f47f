import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sweeping import run_quick_sweep

import noisesweep as ns
from noisesweep.cli import main
from noisesweep.store.database import FORMAT_VERSION

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures/stores"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_loads_completely_without_unpickling(tmp_path, monkeypatch, version):
    """Each fixture is what a release wrote and exported, so it must never be regenerated."""
    directory = shutil.copytree(FIXTURE_DIRECTORY / f"format_{version}", tmp_path / "results")
    assert main(["report", "--results-dir", str(directory), "--out", str(tmp_path)]) == 0
    assert "bagging" in (tmp_path / "report.html").read_text()
    for function in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(f"pickle.{function}", None)
    for name, folds in (("cells.csv", False), ("folds.csv", True)):
        expected = pd.read_csv(
            directory / name, dtype=dict.fromkeys(("cell", "dataset_digest", "notes"), str)
        ).fillna({"reason": "", "notes": ""})
        pd.testing.assert_frame_equal(
            ns.load_results(directory, folds=folds)[expected.columns], expected, check_dtype=False
        )


def copy_format_1_store(tmp_path):
    return shutil.copytree(FIXTURE_DIRECTORY / "format_1", tmp_path / "results")


def test_killed_migration_is_rolled_back(tmp_path, monkeypatch):
    directory = copy_format_1_store(tmp_path)
    original_content = (directory / "store.db").read_bytes()
    script = (
        "import os, noisesweep as ns, noisesweep.store.format_1 as migration\n"
        "migrate_rows = migration.migrate_rows\n"
        "def crash(db): db.execute('PRAGMA cache_size = 1'); migrate_rows(db); os._exit(9)\n"
        f"migration.migrate_rows = crash; ns.load_results({str(directory)!r})"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert (directory / "store.db").read_bytes() != original_content
    assert len(ns.load_results(directory)) == len(pd.read_csv(directory / "cells.csv"))


def test_sigint_during_migration_exits_130_and_changes_nothing(tmp_path, monkeypatch, capsys):
    directory = copy_format_1_store(tmp_path)
    original_content = (directory / "store.db").read_bytes()
    monkeypatch.setattr("noisesweep.store.format_1.pack_arrays", lambda _: signal.raise_signal(signal.SIGINT))
    assert main(["export", "--results-dir", str(directory), str(tmp_path / "cells.csv")]) == 130
    assert capsys.readouterr().err.strip() == "Stopped."
    assert (directory / "store.db").read_bytes() == original_content


def test_read_only_store_exports_and_reports_unmodified(tmp_path, monkeypatch):
    directory = copy_format_1_store(tmp_path)
    original_content = {file: file.read_bytes() for file in directory.iterdir()}
    monkeypatch.setattr("os.access", lambda path, mode: not Path(path).is_relative_to(directory))
    assert main(["export", "--results-dir", str(directory), "--folds", str(tmp_path / "folds.csv")]) == 0
    assert main(["report", "--results-dir", str(directory), "--out", str(tmp_path / "paper")]) == 0
    with pytest.raises(ns.NoisesweepError, match="is read-only"):
        run_quick_sweep(directory)
    assert {file: file.read_bytes() for file in directory.iterdir()} == original_content


def test_sweep_adds_to_a_migrated_store(tmp_path):
    old_table = ns.load_results(directory := copy_format_1_store(tmp_path))
    assert len(ns.load_predictions(directory)) > 0
    run_quick_sweep(directory)
    combined_table = ns.load_results(directory, sweep="all")
    assert len(combined_table) == len(old_table) + 1
    assert set(combined_table["dataset"]) == {"iris", "mixed"}
    assert combined_table["dataset_digest"].nunique() == 2
    pd.testing.assert_series_equal(combined_table["accuracy"][: len(old_table)], old_table["accuracy"])


def test_newer_format_is_rejected_unmodified(tmp_path):
    run_quick_sweep(tmp_path)
    with sqlite3.connect(tmp_path / "store.db") as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    original_content = (tmp_path / "store.db").read_bytes()
    for function in (ns.load_results, run_quick_sweep):
        with pytest.raises(ns.NoisesweepError, match="newer noisesweep"):
            function(tmp_path)
    assert (tmp_path / "store.db").read_bytes() == original_content


def test_empty_database_file_is_usable(tmp_path):
    (tmp_path / "store.db").touch()
    with pytest.raises(ns.NoisesweepError, match="no results"):
        ns.load_results(tmp_path)
    assert run_quick_sweep(tmp_path)["status"].item() == "finished"


def test_damaged_store_gives_an_error(tmp_path):
    (tmp_path / "store.db").write_text("not a database, " * 100)
    with pytest.raises(ns.NoisesweepError, match="is damaged"):
        ns.load_results(tmp_path)
