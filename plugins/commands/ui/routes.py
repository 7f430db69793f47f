"""The routes of MLflow's server that `noisesweep ui` exposes."""

import re

from werkzeug import Request, Response

# Browsing, annotating and deleting runs. Other routes, such as those of the gateway, jobs and webhooks, can
# run code or reach other hosts, and so may any route that a later MLflow adds.
_ALLOWED_PATHS = re.compile(
    r"/(health|version|graphql|get-artifact|static-files/.+)?"
    r"|/(ajax-)?api/3\.0/mlflow/server-info"
    r"|/(ajax-)?api/2\.0/mlflow-artifacts/artifacts(/.+)?"
    r"|/(ajax-)?api/2\.0/mlflow/("
    r"experiments/(get|get-by-name|search|search-datasets|set-experiment-tag|delete-experiment-tag)"
    r"|runs/(get|search|update|set-tag|delete-tag|delete|restore)"
    r"|metrics/get-history(-bulk|-bulk-interval)?"
    r"|artifacts/list"
    r"|(logged-models|registered-models|model-versions)/search"
    r")"
)
_READ_ONLY_PATH_SEGMENT = "/mlflow-artifacts/"
_GATEWAY_ENDPOINTS_REQUEST = ("GET", "/ajax-api/2.0/mlflow/gateway-proxy", "api/2.0/endpoints/")


def intercept_request(request: Request) -> Response | None:
    """Return the response to a `request` that must not reach MLflow, or None if it may."""
    if (request.method, request.path, request.args.get("gateway_path")) == _GATEWAY_ENDPOINTS_REQUEST:
        # The runs page always lists the gateway's endpoints, and displays an error if that fails.
        return Response('{"endpoints": []}', mimetype="application/json")
    is_artifact_write = _READ_ONLY_PATH_SEGMENT in request.path and request.method != "GET"
    if is_artifact_write or not _ALLOWED_PATHS.fullmatch(request.path):
        return Response("`noisesweep ui` does not serve this part of MLflow.\n", 404)
    return None
