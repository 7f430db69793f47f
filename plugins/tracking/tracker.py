"""The parent's side of tracking. MLflow runs in a child process, where it cannot slow or stop a sweep."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import Any

from noisesweep import Follower
from noisesweep._utils.credentials import REDACTED, URI_VARIABLE, redact_credentials
from noisesweep._utils.formatting import format_count
from noisesweep._utils.parameters import build_record
from noisesweep.execution.child import start_child
from noisesweep.plugins.tracking.destination import (
    MLFLOW_ENVIRONMENT,
    Destination,
    TrackingOptions,
    resolve_uri,
    strip_credentials,
)
from noisesweep.plugins.tracking.pending import PendingRuns
from noisesweep.store.store import Store, SweepRecord
from noisesweep.store.tracking import read_sweeps
lazy from noisesweep.plugins.tracking.synchronizer import SyncResult

# By default MLflow retries an unreachable server for minutes, and a retry can create a run twice.
_HTTP_DEFAULTS = frozendict(MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", MLFLOW_HTTP_REQUEST_TIMEOUT="20")
_CREDENTIAL_VARIABLES = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")
_MAX_PRINTED_REJECTIONS = 3


class Tracker:
    """A running synchronizer process for `destination`, with `environment` added to its variables."""

    def __init__(self, destination: Destination, **environment: str) -> None:
        self._destination = destination
        http_options = {name: os.environ.get(name, default) for name, default in _HTTP_DEFAULTS.items()}
        self._process = start_child(
            "noisesweep.plugins.tracking.synchronizer",
            new_group=False,
            **MLFLOW_ENVIRONMENT | http_options | environment,
        )
        self._send_request(asdict(destination) | {"results_directory": str(destination.results_directory)})

    def notify_scored(self) -> None:
        """Tell the process that all scores are stored, so that it writes the curves during the report."""
        self._send_request("scored")

    def wait_for_sync(self) -> str | None:
        """Wait for the final pass and print its warnings. Return the experiment id, or None on error."""
        assert self._process.stdout
        self._send_request("finish")
        response = self._process.stdout.readline()
        result = (
            SyncResult(**json.loads(response)) if response else SyncResult(error="its process exited early")
        )
        for warning in _format_warnings(result, self._destination):
            print(warning, file=sys.stderr)
        return result.experiment_id

    def close(self) -> None:
        """End the process."""
        with suppress(OSError, subprocess.TimeoutExpired):
            self._process.communicate(timeout=3)
        self._process.kill()
        self._process.wait()

    def _send_request(self, request: Any) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()


class MlflowFollower(Follower):
    """Logs each cell as a run while the sweep goes on."""

    position = 100  # After the report, which it uploads.
    _tracker: Tracker | None = None

    def prepare(self, keys: Mapping[str, Any], planned: Any) -> Mapping[str, Any]:
        options = build_record(TrackingOptions, keys["tracking"], "tracking")
        self._options = replace(options, uri=resolve_uri(options.uri))
        return {"tracking": redact_credentials(asdict(self._options))}

    def begin(self, store: Store, record: SweepRecord) -> None:
        print(f"Sweep:   {record.id}", flush=True)
        if (options := self._options).enabled:
            # The id is explicit because a concurrent run of the same sweep may record other options.
            self._tracker = Tracker(
                Destination.from_uri(store.folder, options.uri, options.experiment, [record.id])
            )

    def scored(self) -> None:
        if self._tracker:
            self._tracker.notify_scored()

    def end(self, store: Store, record: SweepRecord, cells: Any) -> None:
        if self._tracker:
            self._tracker.wait_for_sync()
        print(f"Browse:  {store.format_command('ui')}")

    def refresh(self, store: Store) -> None:
        sync_runs(store)

    def close(self) -> None:
        if self._tracker:
            self._tracker.close()


def sync_runs(store: Store, local_only: bool = False) -> None:
    """Send each tracked sweep's pending runs to its own destination. Start no process if there are none.

    With `local_only`, write only to the results directory's mlflow.db.
    """
    if store.read_only:
        return
    destinations = [
        Destination.from_stored_options(store.folder, options)
        for options in map(TrackingOptions.from_sweep, read_sweeps(store.connection))
        if options.enabled and not (local_only and options.uri)
    ]
    for destination in {destination.key: destination for destination in destinations}.values():
        pending = PendingRuns(store.connection, destination)
        if not (pending.cell_items or pending.sweeps):
            continue
        if destination.is_missing_credentials:
            print(f"MLflow at {destination} is out of date. {format_credentials_hint()}", file=sys.stderr)
        else:
            sync_destination(destination)


def sync_destination(destination: Destination) -> str | None:
    """Send the pending runs of a stored `destination`. Return the experiment id, or None after an error."""
    # If MLFLOW_TRACKING_URI now names another server, the environment's token or password is for that one.
    environment_address = strip_credentials(resolve_uri(None))
    is_other_server = environment_address not in ("", strip_credentials(destination.uri))
    environment = dict.fromkeys(_CREDENTIAL_VARIABLES if is_other_server else (), "")
    with closing(Tracker(destination, **environment)) as tracker:
        return tracker.wait_for_sync()


def localize_record(record: SweepRecord, private: bool = False) -> SweepRecord:
    """Return `record` without its MLflow server. It is untracked if it was, or if `private` is true."""
    options = record.settings.get("tracking") or {}
    options = options | {"enabled": options.get("enabled", True) and not private, "uri": None}
    return replace(record, settings=record.settings | {"tracking": options})


def format_credentials_hint() -> str:
    return f"Credentials are not stored: set {URI_VARIABLE} to that URI with its credentials."


def _format_warnings(result: SyncResult, destination: Destination) -> list[str]:
    warnings = [result.notice] if result.notice else []
    if result.error:
        advice = "The results are stored."
        if result.is_outage:
            # Credentials are not stored, so another command would not have them.
            command = "repeating this command" if REDACTED in str(destination) else "the next command"
            advice += f" Once the server responds, {command} will send the missing runs."
        warnings.append(f"MLflow at {destination} is out of date ({result.error}). {advice}")
    elif rejections := list(result.rejections.values()):
        warnings += [
            f"MLflow at {destination} rejected {text}" for text in rejections[:_MAX_PRINTED_REJECTIONS]
        ]
        warnings.append(
            f"MLflow has everything but {format_count(len(rejections), 'rejected item')}, "
            "which the next command will send again. The results are stored."
        )
    return warnings
