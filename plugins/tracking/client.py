"""Writes through MLflow's client: to servers, to external databases, and to an untested local schema."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils import request_utils, rest_utils
lazy from mlflow.store.db import utils as database_utils
lazy from sqlalchemy import NullPool, create_engine, inspect

from noisesweep import NoisesweepError
from noisesweep.plugins.tracking.destination import (
    EXPERIMENT_TAGS,
    LOCAL_ARTIFACT_URI,
    Destination,
    Experiment,
)
from noisesweep.plugins.tracking.entries import CURVE, ITEM_TAG, KEY_TAG, NAME_TAG, RunEntry
from noisesweep.store.tracking import INCOMPLETE_VERSION, SyncLog, SyncRecord

_DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
_UNAVAILABLE_STATUS_CODES = frozenset({408, 429, 502, 503, 504})


class ClientWriter:
    batch_size = 20

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        if destination.uri and destination.uri.lower().startswith(_DATABASE_SCHEMES):
            _check_schema(destination.uri)
        rest_utils._get_http_response_with_retries = _send_request  # type: ignore[assignment]
        client = self._client = MlflowClient(destination.tracking_uri)
        if (experiment := client.get_experiment_by_name(destination.experiment_name)) is None:
            artifact_uri = None if destination.uri else LOCAL_ARTIFACT_URI
            experiment = client.get_experiment(
                client.create_experiment(destination.experiment_name, artifact_uri, dict(EXPERIMENT_TAGS))
            )
        self.experiment = Experiment(
            experiment.experiment_id, experiment.creation_time or 0, experiment.lifecycle_stage
        )

    def check_connection(self) -> None:
        """Raise an error if the store does not respond."""
        self._client.get_experiment(self.experiment.id)

    def add_experiment_tags(self, tags: Mapping[str, str]) -> None:
        """Set those of `tags` that the experiment does not have."""
        existing_tags = self._client.get_experiment(self.experiment.id).tags
        for key, value in tags.items():
            if key not in existing_tags:
                self._client.set_experiment_tag(self.experiment.id, key, value)

    def write_runs(self, entries: Sequence[RunEntry], sync_log: SyncLog) -> dict[str, str]:
        """Write `entries`, and return the run id of each item but those whose run is deleted.

        MLflow rejects writes to a deleted run, so its item stays pending in case the user restores it.
        A run is terminated only after its id is recorded, so a run that a kill orphans is found as RUNNING.
        """
        orphans = self._find_running_runs()
        run_ids, written_runs = {}, []
        for entry in entries:
            recorded_id = sync_log.read_run_id(entry.item)
            recorded_run = self._fetch_run(recorded_id) if recorded_id else None
            existing_runs = []
            if recorded_run is not None and recorded_run.info.lifecycle_stage == "active":
                existing_runs.append(recorded_run)
            if entry.kind == CURVE or not recorded_id:
                existing_runs += [run for run in orphans[entry.item] if run.info.run_id != recorded_id]
            if existing_runs or not recorded_id:
                written_runs.append((entry, self._write_run(entry, existing_runs).info))
            elif recorded_run is None:  # `mlflow gc` has removed the run.
                run_ids[entry.item] = recorded_id
        sync_log.write_records(
            SyncRecord(entry.item, run_info.run_id, INCOMPLETE_VERSION) for entry, run_info in written_runs
        )
        for entry, run_info in written_runs:
            end_time = run_info.start_time + entry.duration_milliseconds
            self._client.set_terminated(run_info.run_id, entry.status, end_time)
            if entry.report:
                self._upload_report(entry, run_info.run_id)
            run_ids[entry.item] = run_info.run_id
        return run_ids

    def _write_run(self, entry: RunEntry, existing_runs: Sequence[Run]) -> Run:
        """Update the first of `existing_runs`, or create a run. A curve's run is always replaced."""
        timestamp = int(time.time() * 1000)
        tags = entry.build_tags(existing_runs[0].data.tags if existing_runs else {})
        if existing_runs and entry.kind != CURVE:
            run = existing_runs[0]
        else:  # The client cannot change or delete a curve's points.
            start_time = timestamp - entry.duration_milliseconds
            run = self._client.create_run(self.experiment.id, start_time, tags, tags.get(NAME_TAG))
            for replaced_run in existing_runs:
                self._client.delete_run(replaced_run.info.run_id)
        metrics = [
            Metric(name, value, timestamp, step)
            for name, series in entry.metrics.items()
            if series or name in run.data.metrics
            for step, value in (series or {0: math.nan}).items()
            if value != run.data.metrics.get(name)
        ]
        params = [Param(key, value) for key, value in entry.params.items() if key not in run.data.params]
        changed_tags = [RunTag(key, value) for key, value in tags.items() - run.data.tags.items()]
        self._client.log_batch(run.info.run_id, metrics, params, changed_tags)
        return run

    def _upload_report(self, entry: RunEntry, run_id: str) -> None:
        if self._destination.uri is None:
            entry.copy_report(self._destination.get_run_artifact_directory(run_id))
            return
        with TemporaryDirectory() as directory:
            entry.copy_report(Path(directory))
            self._client.log_artifacts(run_id, directory)

    def _fetch_run(self, run_id: str) -> Run | None:
        try:
            return self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def _find_running_runs(self) -> defaultdict[str | None, list[Run]]:
        """Return the experiment's runs with the status RUNNING, by item."""
        runs_by_item, page_token = defaultdict(list), None
        while True:
            page = self._client.search_runs([self.experiment.id], "status = 'RUNNING'", page_token=page_token)
            for run in page:
                runs_by_item[run.data.tags.get(ITEM_TAG, run.data.tags.get(KEY_TAG))].append(run)
            if not (page_token := page.token):
                return runs_by_item


def _send_request(
    method: str,
    url: str,
    max_retries: int,
    backoff_factor: float,
    backoff_jitter: float,
    retry_codes: Any,
    _raise_on_status: bool,
    **options: Any,
) -> Any:
    """Send a request as MLflow does, but preserve the body of a 5xx response, which has the server's reason.

    MLflow replaces it with "too many 500 error responses", and has no option to prevent that.
    """
    response = request_utils._get_http_response_with_retries(
        method,
        url,
        max_retries,
        backoff_factor,
        backoff_jitter,
        retry_codes,
        raise_on_status=False,
        **options,
    )
    if response.status_code in _UNAVAILABLE_STATUS_CODES:
        raise ConnectionError(f"HTTP {response.status_code}: {response.text}")
    return response


def _check_schema(uri: str) -> None:
    """Raise an error if MLflow would migrate the database at `uri`, which locks out its other users."""
    from mlflow.store.tracking import sqlalchemy_store  # noqa: F401  Declares the tables.

    database_utils._make_parent_dirs_if_sqlite(uri)
    engine = create_engine(uri, poolclass=NullPool)
    actual_revision = database_utils._get_schema_version(engine)
    expected_revision = database_utils._get_latest_schema_revision()
    if inspect(engine).get_table_names() and (
        actual_revision != expected_revision or not database_utils._all_tables_exist(engine)
    ):
        raise NoisesweepError(
            f"Expected all tables of schema revision {expected_revision}; got revision {actual_revision}. "
            "A migration could lock out the database's other users. Set tracking.uri to their server or "
            "to another database, or ask its owner to upgrade it"
        )
