"""Each sweep is sent to its own destination and to no other."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from mlflow_sync import create_external_database, execute_script, list_sweep_ids
from sweeping import list_mlflow_runs, run_quick_sweep

import noisesweep as ns
from noisesweep.cli import main
from noisesweep.plugins.tracking import tracker
from noisesweep.plugins.tracking.browsing import open_sweep_pages
from noisesweep.plugins.tracking.destination import Destination, format_sqlite_uri
from noisesweep.plugins.tracking.synchronizer import Synchronizer

STORE_FIXTURES = Path(__file__).parents[2] / "fixtures/stores"


@pytest.fixture(autouse=True)
def tracker_environments(tmp_path, monkeypatch):
    """Synchronize in this process, which imports MLflow once. Returns each tracker's added variables."""
    environments = []

    class InlineTracker(tracker.Tracker):
        def __init__(self, destination, **environment):
            self._synchronizer = Synchronizer(destination)
            environments.append(environment)

        def wait_for_sync(self):
            self._synchronizer.finish_event.set()
            result = self._synchronizer.sync_until_finished()
            assert (result.error, result.rejections) == (None, {})
            return result.experiment_id

        notify_scored = close = staticmethod(lambda: None)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tracker, "Tracker", InlineTracker)
    return environments


@pytest.fixture
def team_uri(tmp_path):
    return create_external_database(tmp_path / "team.db")


def run_tracked_sweep(uri=None, experiment="noisesweep", **overrides):
    return run_quick_sweep(Path("results"), tracking={"uri": uri, "experiment": experiment}, **overrides)


def read_datasets(database_path):
    """Return the sorted (experiment, data set) of each cell's run."""
    with closing(sqlite3.connect(database_path)) as database:
        return database.execute(
            "SELECT experiments.name, value FROM params JOIN runs USING (run_uuid) "
            "JOIN experiments USING (experiment_id) WHERE key = 'dataset' ORDER BY 1, 2"
        ).fetchall()


def test_each_destination_and_experiment_receives_only_its_own_sweeps(team_uri):
    run_quick_sweep(
        Path("results"), dataset="wine", tracking={"enabled": False, "uri": team_uri}, report=True
    )
    run_tracked_sweep(dataset="wine", seed=1)
    run_tracked_sweep(team_uri, "other", dataset="wine", seed=2)
    run_tracked_sweep(team_uri, dataset="iris")
    assert main(["report", "--sweep", "all"]) == main(["export", "--sweep", "all", "all.csv"]) == 0
    assert read_datasets("team.db") == [("noisesweep", "iris"), ("other", "wine")]
    assert read_datasets("results/mlflow.db") == [("noisesweep", "wine")]
    assert list_mlflow_runs(team_uri, "summary") == []
    assert not list(Path().glob("mlruns/**/*.html"))


def test_shared_cell_reveals_nothing_of_untracked_sweep(team_uri):
    wine = ns.load_dataset("wine")
    private_table = run_quick_sweep(
        Path("results"), dataset={"secret_trial": wine}, metrics=["accuracy", "kappa"], learner__act="fit"
    )
    table = run_tracked_sweep(team_uri, dataset={"public": wine}, metrics=["accuracy"])
    assert table["cell"].item() == private_table["cell"].item()
    private_id, public_id = list_sweep_ids("results")
    (run,) = list_mlflow_runs(team_uri)
    assert run.data.tags["noisesweep.sweep"] == public_id
    assert run.data.metrics["accuracy"] == table["accuracy"].item()
    content = Path("team.db").read_bytes()
    assert [
        text for text in ("secret_trial", "kappa", "act=fit", private_id) if text.encode() in content
    ] == []


def test_repeated_sweep_goes_to_its_latest_destination(team_uri):
    run_tracked_sweep()
    run_tracked_sweep(team_uri)
    assert len(list_sweep_ids("results")) == 1
    assert read_datasets("team.db") == read_datasets("results/mlflow.db") == [("noisesweep", "iris")]
    run_quick_sweep(Path("results"))
    assert main(["report"]) == 0
    assert (
        list_mlflow_runs(team_uri, "summary")
        == list_mlflow_runs(format_sqlite_uri(Path("results/mlflow.db").resolve()), "summary")
        == []
    )


@pytest.mark.parametrize("is_enabled", [False, True])
def test_later_environment_uri_redirects_no_stored_sweep(monkeypatch, team_uri, is_enabled):
    run_quick_sweep(Path("results"), tracking={"enabled": is_enabled})
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team_uri)
    assert main(["report"]) == main(["export", "out.csv"]) == 0
    assert Path("results/mlflow.db").exists() == is_enabled
    with open_sweep_pages("results") as pages:
        assert len(list_mlflow_runs(pages.destination.tracking_uri, "summary")) == 1
    assert read_datasets("team.db") == []


def test_ui_shows_selected_sweep_at_its_own_destination(team_uri):
    run_tracked_sweep(team_uri, dataset="wine")
    run_tracked_sweep(dataset="iris")
    for sweep_id, expected_uri in zip(list_sweep_ids("results"), [team_uri, None], strict=True):
        with open_sweep_pages("results", sweep_id) as pages:
            assert pages.destination.uri == expected_uri
    assert read_datasets("results/mlflow.db") == [("noisesweep", "iris")]


@pytest.mark.parametrize("version", [1, 2])
def test_stored_sweep_without_destination_is_local(monkeypatch, team_uri, version):
    shutil.copytree(STORE_FIXTURES / f"format_{version}", "results")
    execute_script(
        "results/store.db",
        "UPDATE sweeps SET record = json_remove(record, '$.tracking', '$.settings.tracking')",
    )
    cell_count = len(ns.load_results("results"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team_uri)
    run_tracked_sweep(dataset="wine")
    assert main(["export", "out.csv"]) == 0
    assert read_datasets("team.db") == [("noisesweep", "wine")]
    assert len(read_datasets("results/mlflow.db")) == cell_count


def test_relative_database_uri_does_not_follow_working_directory(tmp_path, monkeypatch, team_uri):
    run_tracked_sweep("sqlite:///team.db")
    (tmp_path / "paper").mkdir()
    monkeypatch.chdir("paper")
    with open_sweep_pages("../results") as pages:
        assert pages.destination.uri == team_uri
    assert list(Path().iterdir()) == []


def test_credentials_of_another_server_are_not_sent(tmp_path, monkeypatch, team_uri, tracker_environments):
    run_quick_sweep(tmp_path)
    for environment_uri in (team_uri, format_sqlite_uri(tmp_path / "other.db")):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", environment_uri)
        tracker.sync_destination(Destination.from_uri(tmp_path, team_uri, "noisesweep"))
    assert [environment.get("MLFLOW_TRACKING_TOKEN") for environment in tracker_environments] == [None, ""]
