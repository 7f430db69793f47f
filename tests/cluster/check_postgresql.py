"""A sweep that is logged to `mlflow server` on PostgreSQL."""

import os
import sys
from contextlib import suppress
from urllib.request import urlopen

from mlflow import MlflowClient
from sqlalchemy import NullPool, create_engine, text
from sweeping import PROBES, find_free_port, list_mlflow_runs, run_command, run_in_background, wait_until

import noisesweep as ns
from noisesweep.plugins.tracking.destination import MLFLOW_ENVIRONMENT


def test_sweep_is_logged_to_a_server_on_postgresql(tmp_path, postgresql_uri):
    port = find_free_port()
    uri = f"http://127.0.0.1:{port}"
    command = (sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1")
    options = (f"--backend-store-uri={postgresql_uri}", f"--artifacts-destination={tmp_path}/artifacts")
    with run_in_background(
        *command, *options, cwd=tmp_path, stdout=None, stderr=None, env=os.environ | MLFLOW_ENVIRONMENT
    ):
        wait_until(lambda: is_responding(f"{uri}/health"))
        cells = (
            f"plugins=[{PROBES}]",
            "learner=probe",
            "learner.act=fit,raise",
            "level=0,0.2",
            "protocol.repeats=1",
        )
        for _ in range(2):  # The second run adds no copies.
            output = run_command("run", *cells, f"tracking.uri={uri}", cwd=tmp_path, code=1)
            assert "MLflow at" not in output
        runs = {run.data.tags["noisesweep.key"]: run for run in list_mlflow_runs(uri)}
        (summary,) = list_mlflow_runs(uri, "summary")
        assert "report.html" in [file.path for file in MlflowClient(uri).list_artifacts(summary.info.run_id)]
    table = ns.load_results(tmp_path / "results")
    assert [runs[key].info.status.lower() for key in table["cell"]] == table["status"].tolist()
    for row in table.query("status == 'finished'").itertuples():
        assert runs[row.cell].data.metrics["accuracy"] == row.accuracy
    with create_engine(postgresql_uri, poolclass=NullPool).connect() as database:
        assert database.scalar(text("SELECT count(*) FROM tags WHERE key = 'status'")) == len(table) == 4


def is_responding(url):
    with suppress(OSError), urlopen(url, timeout=5):
        return True
    return False
