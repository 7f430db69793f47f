"""A synchronization preserves what the user has edited in MLflow."""

import pytest
from mlflow import MlflowClient
from mlflow_sync import execute_script, sync_and_list_runs, synchronize
from sweeping import list_mlflow_runs, run_quick_sweep

from noisesweep.plugins.tracking.destination import format_sqlite_uri

KINDS = ("cell", "curve", "summary")
USER_TAGS = {"mlflow.note.content": "user note", "mlflow.runColor": "#123456", "reviewed": "yes"}


FAIL_TWO_CELLS = """
UPDATE cells SET status = 'failed', reason = 'MemoryError', traceback = 'line 1'
WHERE columns ->> 'level' > 0.1;
CREATE TABLE saved_scores AS SELECT * FROM scores;
DELETE FROM scores WHERE cell IN (SELECT key FROM cells WHERE status = 'failed');
UPDATE sweeps SET revision = 1;
"""
RETRY_AND_REPORT = """
UPDATE cells SET status = 'finished', reason = '', traceback = '', revision = revision + 1;
REPLACE INTO scores SELECT * FROM saved_scores;
UPDATE sweeps SET revision = 2;
"""


@pytest.fixture
def client(tmp_path, uri):
    """A client of a destination with four cells, of which two failed, a curve and a summary."""
    run_quick_sweep(tmp_path, level=[0, 0.1, 0.2, 0.3], metrics=["accuracy"])
    execute_script(tmp_path / "store.db", FAIL_TWO_CELLS)
    synchronize(tmp_path, uri)
    return MlflowClient(uri or format_sqlite_uri(tmp_path / "mlflow.db"))


def test_edited_names_notes_and_tags_survive_update(tmp_path, uri, client):
    for run in (run for kind in KINDS for run in list_mlflow_runs(uri or tmp_path, kind)):
        client.update_run(run.info.run_id, name="renamed")
        for key, value in USER_TAGS.items():
            client.set_tag(run.info.run_id, key, value)
    execute_script(tmp_path / "store.db", RETRY_AND_REPORT)
    runs = [run for kind in KINDS for run in sync_and_list_runs(tmp_path, uri, kind)]
    assert [(run.info.run_name, run.info.status) for run in runs] == [("renamed", "FINISHED")] * 6
    assert all(run.data.tags.items() >= USER_TAGS.items() for run in runs)
    assert len(client.get_metric_history(runs[4].info.run_id, "accuracy/uniform")) == 4


def test_unedited_failure_note_is_cleared_by_successful_retry(tmp_path, uri, client):
    notes = [run.data.tags.get("mlflow.note.content", "") for run in list_mlflow_runs(uri or tmp_path)]
    assert sum("MemoryError" in note for note in notes) == 2
    execute_script(tmp_path / "store.db", RETRY_AND_REPORT)
    for run in sync_and_list_runs(tmp_path, uri):
        assert not any(map(run.data.tags.get, ("mlflow.note.content", "reason", "traceback")))


def test_deleted_runs_stay_deleted_and_are_current_when_restored(tmp_path, uri, client):
    run_ids = [run.info.run_id for kind in KINDS for run in list_mlflow_runs(uri or tmp_path, kind)]
    for run_id in run_ids:
        client.delete_run(run_id)
    execute_script(tmp_path / "store.db", RETRY_AND_REPORT)
    assert [sync_and_list_runs(tmp_path, uri, kind) for kind in KINDS] == [[], [], []]
    for run_id in run_ids:
        client.restore_run(run_id)
    assert [run.info.status for run in sync_and_list_runs(tmp_path, uri)] == ["FINISHED"] * 4


def test_garbage_collected_runs_are_not_recreated(tmp_path, uri, client):
    for run in (run for kind in KINDS for run in list_mlflow_runs(uri or tmp_path, kind)):
        client._tracking_client.store._hard_delete_run(run.info.run_id)  # What `mlflow gc` calls.
    execute_script(tmp_path / "store.db", RETRY_AND_REPORT)
    assert [sync_and_list_runs(tmp_path, uri, kind) for kind in KINDS] == [[], [], []]


def test_edited_and_deleted_views_survive_update(tmp_path, uri, client):
    experiment = client.get_experiment_by_name("noisesweep")
    edited_key, deleted_key = (key for key in experiment.tags if "sharedViewState" in key)
    client.set_experiment_tag(experiment.experiment_id, edited_key, "edited")
    client.delete_experiment_tag(experiment.experiment_id, deleted_key)
    execute_script(tmp_path / "store.db", RETRY_AND_REPORT)
    synchronize(tmp_path, uri)
    tags = client.get_experiment_by_name("noisesweep").tags
    assert (tags[edited_key], tags.get(deleted_key)) == ("edited", None)
