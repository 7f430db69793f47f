"""Helpers that run noisesweep as a user does, and inspect its results and processes."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

import noisesweep as ns
from noisesweep.plugins.tracking.destination import format_sqlite_uri

PROBES = Path(__file__).with_name("probes.py")
COMMAND = str(Path(sys.executable).with_name("noisesweep"))
QUIET = ("report=false", "tracking.enabled=false")


def start_command(*arguments, cwd, **environment):
    return subprocess.Popen(
        [COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def run_command(*arguments, cwd, code=0, **environment):
    """Run noisesweep, assert that it exits with `code` and no traceback, and return its output."""
    process = start_command(*arguments, cwd=cwd, **environment)
    output = process.communicate(timeout=400)[0]
    assert process.returncode == code, output
    assert "Traceback" not in output, output
    return output


def run_quick_sweep(directory, **keys):
    """Run a sweep in this process, without MLflow or a report."""
    defaults = {"executor": "inline", "report": False, "tracking": {"enabled": False}, "learner": "probe"}
    defaults |= {"plugins": [PROBES], "protocol": {"folds": 3, "repeats": 1}, "results_dir": directory}
    return ns.sweep(**defaults | keys)


def get_scores(table):
    """Return the columns of `table` that must not depend on how the sweep was run."""
    scores = table.drop(columns=["fit_seconds", "predict_seconds"])
    return scores.sort_values("cell").reset_index(drop=True).sort_index(axis=1)


def assert_same_scores(first, second):
    pd.testing.assert_frame_equal(get_scores(first), get_scores(second), check_exact=True)


def list_mlflow_runs(location, kind="cell"):
    """Return every run of `kind`, including deleted ones. `location` is a results directory or a URI."""
    from mlflow import MlflowClient
    from mlflow.entities import ViewType

    client = MlflowClient(
        location if isinstance(location, str) else format_sqlite_uri(location / "mlflow.db")
    )
    experiment = client.get_experiment_by_name("noisesweep").experiment_id
    runs, token = [], None
    while True:
        page = client.search_runs(
            [experiment], f"tags.`noisesweep.kind` = '{kind}'", ViewType.ALL, page_token=token
        )
        runs += page
        if not (token := page.token):
            return runs


def read_log_lines(log, prefix):
    return [line for line in log.read_text().splitlines() if line.startswith(prefix)] if log.exists() else []


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition did not become true within the timeout."
        time.sleep(0.02)
    return result


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_in_background(*command, **options):
    """Start `command`, and kill its process group when the context exits."""
    default_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*map(str, command)], start_new_session=True, **default_options | options)
    try:
        yield process
    finally:
        kill_process_group(process)


def kill_process_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, 9)
    process.wait()
