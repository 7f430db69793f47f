"""The MLflow store and experiment that receive a sweep. Importing this module does not import MLflow."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple, Self
from urllib.parse import quote

from annotated_types import MinLen

from noisesweep._utils.credentials import REDACTED, URI_VARIABLE, redact_credentials
from noisesweep.store.tracking import StoredSweep
lazy from noisesweep.cells.digests import compute_digest

EXPERIMENT_TAGS = frozendict({"mlflow.experimentKind": "custom_model_development"})
# Relative to the server's artifact directory, because an absolute path would break when the results move.
LOCAL_ARTIFACT_URI = "mlflow-artifacts:/runs"

# The environment of every process that imports MLflow: no telemetry, and no download of its model catalogue.
MLFLOW_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}

_SQLITE_PREFIX = "sqlite:///"


@dataclass(frozen=True)
class TrackingOptions:
    """The `tracking` keys of the configuration."""

    enabled: bool
    uri: str | None
    experiment: Annotated[str, MinLen(1)]

    @classmethod
    def from_sweep(cls, sweep: StoredSweep) -> Self:
        """Return the options of the last run of `sweep`. If it recorded none, the sweep is local."""
        options = sweep.settings.get("tracking") or {}
        return cls(options.get("enabled", True), options.get("uri"), options.get("experiment", "noisesweep"))


class Experiment(NamedTuple):
    id: str
    creation_time: int
    lifecycle_stage: str


@dataclass(frozen=True)
class Destination:
    """An experiment in an MLflow store.

    `uri` is None for the mlflow.db in `results_directory`. `key` is a digest that does not change with the
    directory's path or the URI's credentials. `extra_sweep_ids` are sent here whatever options they recorded.
    """

    results_directory: Path
    uri: str | None
    experiment_name: str
    key: str
    extra_sweep_ids: Collection[str] = ()

    @classmethod
    def from_uri(
        cls,
        results_directory: Path,
        uri: str | None,
        experiment_name: str,
        extra_sweep_ids: Collection[str] = (),
    ) -> Self:
        key = compute_digest(strip_credentials(uri), experiment_name)
        return cls(results_directory.resolve(), uri, experiment_name, key, extra_sweep_ids)

    @classmethod
    def from_stored_options(cls, results_directory: Path, options: TrackingOptions) -> Self:
        """Take the credentials from MLFLOW_TRACKING_URI if it has the address of `options.uri`."""
        environment_uri = os.environ.get(URI_VARIABLE)
        is_same_address = strip_credentials(environment_uri) == strip_credentials(options.uri)
        uri = (environment_uri if is_same_address else None) or options.uri
        return cls.from_uri(results_directory, uri, options.experiment)

    def accepts_sweep(self, sweep: StoredSweep) -> bool:
        """Return whether anything of `sweep` may be sent to this destination."""
        options = TrackingOptions.from_sweep(sweep)
        return sweep.id in self.extra_sweep_ids or (
            options.enabled
            and options.experiment == self.experiment_name
            and strip_credentials(options.uri) == strip_credentials(self.uri)
        )

    @property
    def is_missing_credentials(self) -> bool:
        """Whether `uri` is a stored URI, from which the credentials were redacted."""
        return REDACTED in (self.uri or "")

    @property
    def store_path(self) -> Path:
        return self.results_directory / "store.db"

    @property
    def database_path(self) -> Path:
        return self.results_directory / "mlflow.db"

    @property
    def lock_path(self) -> Path:
        return self.results_directory / ".tracking.lock"

    @property
    def artifact_directory(self) -> Path:
        return self.results_directory / "artifacts"

    @property
    def tracking_uri(self) -> str:
        return self.uri or format_sqlite_uri(self.database_path)

    def get_run_artifact_directory(self, run_id: str) -> Path:
        return self.artifact_directory / "runs" / run_id / "artifacts"

    def __str__(self) -> str:
        return redact_credentials(self.uri) if self.uri else str(self.database_path)


def resolve_uri(configured_uri: str | None) -> str | None:
    """Return `configured_uri`, else MLFLOW_TRACKING_URI, else None. Make a SQLite path absolute."""
    uri = configured_uri or os.environ.get(URI_VARIABLE) or None
    if uri and uri.startswith(_SQLITE_PREFIX):
        path = uri.removeprefix(_SQLITE_PREFIX)
        if not Path(path).is_absolute():
            return f"{format_sqlite_uri(Path.cwd())}/{path}"
    return uri


def strip_credentials(uri: str | None) -> str:
    """Return `uri` without its user, password and trailing slash, or "" for None."""
    return redact_credentials(uri or "").replace(f"{REDACTED}@", "").rstrip("/")


def format_sqlite_uri(path: Path) -> str:
    """Return the SQLAlchemy URI of `path`. An unescaped ? or % would open another file."""
    return _SQLITE_PREFIX + path.as_posix().replace("%", quote("%")).replace("?", quote("?"))
