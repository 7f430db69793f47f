"""MLflow's tracking server as a WSGI application in this process.

`mlflow server` wraps the same Flask application in another, which adds the Assistant and its shell.
"""

import logging
import os
import warnings
from importlib.resources import files
from pathlib import Path
from wsgiref.types import WSGIApplication

from jinja2.utils import htmlsafe_json_dumps
from werkzeug import Request, Response
lazy from mlflow import MlflowClient
lazy from mlflow.server import app as mlflow_application

from noisesweep.plugins.commands.ui.routes import intercept_request
from noisesweep.plugins.tracking.destination import MLFLOW_ENVIRONMENT, Destination
from noisesweep.plugins.tracking.views import VIEW_TAG_PREFIX


def create_application(destination: Destination) -> WSGIApplication:
    """Return the application that serves the database of `destination`. This configures the whole process."""
    uri = destination.tracking_uri
    os.environ.update(  # MLflow reads these as it is imported.
        MLFLOW_ENVIRONMENT,
        MLFLOW_TRACKING_URI=uri,
        _MLFLOW_SERVER_FILE_STORE=uri,
        _MLFLOW_SERVER_REGISTRY_STORE=uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT="mlflow-artifacts:/",
        _MLFLOW_SERVER_ARTIFACT_DESTINATION=destination.artifact_directory.as_uri(),
        _MLFLOW_SERVER_SERVE_ARTIFACTS="true",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    logging.disable()  # MLflow's error log would contain the URI with its credentials.
    warnings.simplefilter("ignore")  # Its deprecation warnings would scroll the links out of view.
    client = MlflowClient(uri)
    index_html = Path(mlflow_application.static_folder or "", "index.html").read_text(encoding="utf-8")
    mlflow_application.view_functions["serve"] = lambda: _insert_view_script(index_html, client)

    @Request.application
    def handle_request(request: Request) -> Response | WSGIApplication:
        return intercept_request(request) or mlflow_application

    return handle_request


def _insert_view_script(index_html: str, client: MlflowClient) -> str:
    """Return `index_html` with open_view.js, and with the sweeps' current views by experiment id and key."""
    views = {
        experiment.experiment_id: {
            key.removeprefix(VIEW_TAG_PREFIX): value
            for key, value in experiment.tags.items()
            if key.startswith(f"{VIEW_TAG_PREFIX}noisesweep-")
        }
        for experiment in client.search_experiments()
    }
    script = files(__package__).joinpath("open_view.js").read_text(encoding="utf-8")
    element = f"<script>{{const views = {htmlsafe_json_dumps(views)};\n{script}}}</script>"
    return index_html.replace("</head>", f"{element}</head>", 1)
