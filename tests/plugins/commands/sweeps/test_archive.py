import os
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest
from mlflow_sync import execute_script, list_sweep_ids
from stored_sweeps import add_sweep, read_files, write_plugin

from noisesweep.plugins.commands.sweeps.sources import UNCHANGED, collect_sources
from noisesweep.store.maintenance import summarize_sweeps
from noisesweep.store.store import Store


def test_archive_rebuilds_its_tables_and_has_sources_but_no_credentials(run_cli, tmp_path):
    other_id = add_sweep(tmp_path / "results", dataset={"confidential": "wine"})
    plugin = write_plugin(tmp_path, 0)
    sweep_id = add_sweep(tmp_path / "results", plugins=[plugin], learner=["constant", "naive_bayes"])
    assert "the last of 2 sweeps" in run_cli("report", "--digits", "4", "--name", "naive_bayes=Bayes' rule")
    write_plugin(tmp_path, 1)
    execute_script(
        "results/store.db",
        "UPDATE sweeps SET record = json_set(record, '$.command', 'run tracking.uri=db://me:hunter2@127.0.0.1');"
        "UPDATE cells SET traceback = 'GET http://127.0.0.1/?token=hunter2 failed'",
    )
    output = run_cli("sweeps", "archive", "paper.zip", "--sweep", sweep_id)
    assert "differs" not in output and "changed" not in output
    assert "exists" in run_cli("sweeps", "archive", "paper.zip", code=2)

    with zipfile.ZipFile("paper.zip") as archive:
        archive.extractall()
    contents = read_files(archive_directory := tmp_path / "paper")
    assert contents[f"sources/{sweep_id}/study_settings.py"] == b"LABEL = 0\n"
    assert contents[f"sources/{sweep_id}/study_plugin.py"] == plugin.read_bytes()
    assert f"numpy=={version('numpy')}\n".encode() in contents["requirements.txt"]
    for text in ("hunter2", "confidential", other_id):
        assert [name for name, content in contents.items() if text.encode() in content] == []
    assert list_sweep_ids(archive_directory / "results") == [sweep_id]
    with zipfile.ZipFile(next(archive_directory.glob("*.whl"))) as wheel:
        assert {"noisesweep/store/schema.sql", "noisesweep/conf/config.yaml"} <= set(wheel.namelist())

    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "paper/rebuild.sh"], env=environment | {"PYTHONHASHSEED": "1"}, check=True)
    tables = read_files(tmp_path / "results" / "reports" / sweep_id / "tables")
    assert any(b"Bayes' rule" in table for table in tables.values())
    assert read_files(archive_directory / "rebuilt" / sweep_id / "tables") == tables


@pytest.mark.parametrize(("label", "status"), [(0, UNCHANGED), (1, "changed since the sweep ran")])
def test_sources_without_a_snapshot_are_compared_with_their_digests(tmp_path, label, status):
    add_sweep(tmp_path / "results", plugins=[write_plugin(tmp_path, 0)], learner="constant")
    script = "UPDATE sweeps SET record = json_remove(record, '$.settings.sources')"
    execute_script(tmp_path / "results" / "store.db", script)
    write_plugin(tmp_path, label)
    with Store(tmp_path / "results") as store:
        files = collect_sources(store, *summarize_sweeps(store))
    assert {file.name: file.status for file in files} == {
        "study_plugin.py": UNCHANGED,
        "study_settings.py": status,
    }
