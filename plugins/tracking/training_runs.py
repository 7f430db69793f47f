"""The MLflow run of `noisesweep train`. It has no artifact, since a model may contain training rows."""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

lazy from mlflow import MlflowClient
lazy from mlflow.entities import Metric, Param

from noisesweep.plugins.tracking.database import create_template_database, ensure_valid_database
from noisesweep.plugins.tracking.destination import MLFLOW_ENVIRONMENT, Destination, resolve_uri
from noisesweep.plugins.tracking.failures import format_error
lazy from noisesweep.plugins.tracking.client import ClientWriter

EXPERIMENT_NAME = "noisesweep-models"
_REQUEST_LIMITS = frozendict(MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", MLFLOW_HTTP_REQUEST_TIMEOUT="20")


def log_training_run(
    results_directory: Path, settings: Mapping[str, Any], metrics: Mapping[str, float]
) -> None:
    """Log a run to MLFLOW_TRACKING_URI, or else to `results_directory`. A failure is printed, not raised."""
    os.environ.update({**_REQUEST_LIMITS, **os.environ, **MLFLOW_ENVIRONMENT})
    destination = Destination.from_uri(results_directory, resolve_uri(None), EXPERIMENT_NAME)
    try:
        if destination.uri is None:
            results_directory.mkdir(parents=True, exist_ok=True)
            with closing(create_template_database()) as template:
                if notice := ensure_valid_database(destination.database_path, template):
                    print(notice, file=sys.stderr)
        experiment_id, client = (
            ClientWriter(destination).experiment.id,
            MlflowClient(destination.tracking_uri),
        )
        run_name = f"{settings['learner']} | {settings['dataset']}"
        run_id = client.create_run(
            experiment_id, tags={"noisesweep.kind": "model"}, run_name=run_name
        ).info.run_id
        timestamp = int(time.time() * 1000)
        client.log_batch(
            run_id,
            [Metric(name, value, timestamp, 0) for name, value in metrics.items()],
            [Param(name, str(value)) for name, value in settings.items() if value is not None],
        )
        client.set_terminated(run_id)
    except Exception as error:
        reason = format_error(error, destination.uri)
        print(f"The model is saved, but its run was not logged to {destination}: {reason}", file=sys.stderr)
    else:
        print(f"Logged the run to the MLflow experiment {EXPERIMENT_NAME} in {destination}.")
