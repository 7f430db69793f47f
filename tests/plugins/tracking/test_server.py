"""Tracking to a server: outages, rejected requests and credentials."""

import json
import re
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import requests
from mlflow import MlflowClient
from mlflow_sync import create_external_database, execute_script, synchronize
from sweeping import (
    find_free_port,
    is_listening,
    kill_process_group,
    list_mlflow_runs,
    run_command,
    run_in_background,
    run_quick_sweep,
    start_command,
    wait_until,
)
from werkzeug import Request, Response
from werkzeug.serving import make_server

import noisesweep as ns
from noisesweep.cli import main

# Its noise model blocks until the file `resume_path` exists.
BLOCKING_PLUGIN = """
import os, time
import noisesweep as ns

class Blocking(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        while not os.path.lexists({resume_path!r}):
            time.sleep(0.05)
        return ns.Corruption(y=table.y)

@ns.hookimpl
def noisesweep_noise_models():
    return {{"blocking": Blocking}}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real `mlflow server`, behind a proxy whose `intercept` function may answer a request instead."""
    directory, port = tmp_path_factory.mktemp("server"), find_free_port()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        database_uri = create_external_database(directory / "server.db")
    state = SimpleNamespace(directory=directory, database_uri=database_uri, intercept=None)

    @Request.application
    def forward_request(request):
        if state.intercept and (response := state.intercept(request)):
            return response
        with requests.Session() as session:
            session.trust_env = False
            upstream_response = session.request(
                request.method,
                f"http://127.0.0.1:{port}{request.full_path}",
                data=request.get_data(),
                headers={"Content-Type": request.content_type},
            )
        return Response(upstream_response.content, upstream_response.status_code)

    @contextmanager
    def accept_connections():
        proxy = make_server("127.0.0.1", state.port, forward_request)
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            proxy.shutdown()
            proxy.server_close()

    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
    ]
    command += ["--backend-store-uri", database_uri, "--artifacts-destination", directory / "artifacts"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        patch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with run_in_background(*command, cwd=directory):
            wait_until(lambda: is_listening(port))
            state.port, state.accept_connections = find_free_port(), accept_connections
            state.uri = f"http://127.0.0.1:{state.port}"
            yield state


@pytest.fixture(autouse=True)
def reset_server(server):
    """Rename the previous test's experiment, so that this test starts a new one."""
    server.intercept = None
    client = MlflowClient(server.database_uri)
    if experiment := client.get_experiment_by_name("noisesweep"):
        client.rename_experiment(experiment.experiment_id, f"previous {experiment.experiment_id}")


def list_statuses(server, kind="cell"):
    return [run.info.status for run in list_mlflow_runs(server.database_uri, kind)]


def test_sweep_survives_outage_and_stores_no_password(tmp_path, server):
    client, secret_uri = MlflowClient(server.database_uri), server.uri.replace("//", "//ada:hunter2 two@")
    run_quick_sweep(tmp_path / "results", learner="majority")  # Its cell is reused, and logged at once.
    (tmp_path / "blocking.py").write_text(BLOCKING_PLUGIN.format(resume_path=str(tmp_path / "resume")))
    arguments = [
        "run",
        "-m",
        "plugins=[blocking.py]",
        "learner=majority",
        "noise=blocking",
        "level=0,0.1,0.2",
    ]
    arguments += ["protocol.folds=3", "protocol.repeats=1", "executor=inline", f"tracking.uri={secret_uri}"]
    with server.accept_connections():
        sweep_process = start_command(*arguments, cwd=tmp_path)
        try:
            wait_until(
                lambda: client.get_experiment_by_name("noisesweep") and "FINISHED" in list_statuses(server)
            )
            view_tags = [
                key for key in client.get_experiment_by_name("noisesweep").tags if "ViewState" in key
            ]
        except BaseException:
            kill_process_group(sweep_process)
            raise
    (tmp_path / "resume").touch()
    output = sweep_process.communicate()[0]
    assert sweep_process.returncode == 0
    assert "Once the server responds, repeating this command will send the missing runs" in output
    assert len(view_tags) == 2
    assert f"Sweep:   {view_tags[0].split('-')[1]}\n" in output
    assert list_statuses(server) == ["FINISHED"]

    with server.accept_connections():
        output += run_command("export", "out.csv", cwd=tmp_path, MLFLOW_TRACKING_URI=secret_uri)
    assert [list_statuses(server, kind) for kind in ("cell", "curve", "summary")] == [
        ["FINISHED"] * 3,
        ["FINISHED"],
        ["FINISHED"],
    ]
    assert any(server.directory.glob("artifacts/**/report.html"))
    assert not (tmp_path / "results/mlflow.db").exists()
    assert "hunter2" not in output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("status_code", [400, 500, 503])
def test_rejected_run_blocks_no_other_and_is_retried(tmp_path, server, status_code):
    def reject_one_level(request):
        if b"uniform 0.1 " in request.get_data():
            return Response(
                json.dumps({"error_code": "BAD_REQUEST", "message": "quota\nexceeded"}), status_code
            )
        return None

    run_quick_sweep(tmp_path, level=[0, 0.1, 0.2], metrics=["accuracy"])
    server.intercept = reject_one_level
    with server.accept_connections():
        result = synchronize(tmp_path, server.uri)
        (rejection,) = result.rejections.values()
        assert re.fullmatch(r"the run 'probe \| uniform 0.1 .*quota.+exceeded.*", rejection)
        assert (list_statuses(server), list_statuses(server, "curve")) == (["FINISHED"] * 2, ["FINISHED"])
        server.intercept = None
        assert synchronize(tmp_path, server.uri).rejections == {}
    assert list_statuses(server) == ["FINISHED"] * 3


def test_unavailable_server_is_an_outage_with_its_reason(tmp_path, server):
    run_quick_sweep(tmp_path)
    server.intercept = lambda request: Response("down for maintenance", 503)
    with server.accept_connections():
        result = synchronize(tmp_path, server.uri)
    assert (result.is_outage, result.error) == (True, "ConnectionError: HTTP 503: down for maintenance")


def test_rejected_artifact_blocks_neither_runs_nor_ui(tmp_path, server, capsys):
    server.intercept = lambda request: Response("bucket is full", 500) if request.method == "PUT" else None
    run_quick_sweep(tmp_path, report=True)
    execute_script(
        tmp_path / "store.db",
        "UPDATE sweeps SET record = json_set(record, '$.settings.tracking.enabled', json('true'), "
        f"'$.settings.tracking.uri', '{server.uri}')",
    )
    with server.accept_connections():
        assert main(["ui", "--results-dir", str(tmp_path), "--port", "0"]) == 0
    output, warnings = capsys.readouterr()
    assert f"{server.uri}/#/experiments/" in output
    assert re.search("rejected the run 'Report of sweep .*bucket is full", warnings)
    assert list_statuses(server) == list_statuses(server, "summary") == ["FINISHED"]


class NulMessageNoise(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        raise ValueError("unknown label a\0b")


def test_nul_in_failure_reason_is_escaped(tmp_path, server):
    server.intercept = lambda request: Response("NUL", 400) if rb"\u0000" in request.get_data() else None
    run_quick_sweep(tmp_path, noise=NulMessageNoise(), level=0.2, metrics=["accuracy"])
    with server.accept_connections():
        assert synchronize(tmp_path, server.uri).rejections == {}
    (run,) = list_mlflow_runs(server.database_uri)
    assert r"unknown label a\x00b" in run.data.tags["reason"]
