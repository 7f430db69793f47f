"""Preparation of a results directory for viewing in MLflow."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from noisesweep import NoisesweepError
from noisesweep.plugins.tracking.curves import count_charts_per_metric
from noisesweep.plugins.tracking.database import (
    create_template_database,
    ensure_valid_database,
    open_database,
)
from noisesweep.plugins.tracking.destination import Destination, TrackingOptions
from noisesweep.plugins.tracking.entries import CELL, CURVE
from noisesweep.plugins.tracking.pending import read_scored_cells
from noisesweep.plugins.tracking.tracker import format_credentials_hint, sync_destination
from noisesweep.plugins.tracking.views import format_view_path
from noisesweep.store.store import Store
from noisesweep.store.tracking import StoredSweep, read_sweeps


class SweepPages(NamedTuple):
    """The location of a sweep in MLflow. The paths are URLs relative to the server's root."""

    destination: Destination
    table_path: str
    chart_path: str | None


@contextmanager
def open_sweep_pages(results_directory: str | Path, sweep_id: str | None = None) -> Iterator[SweepPages]:
    """Synchronize the destination of the sweep `sweep_id`, by default the last, and yield its pages.

    An untracked sweep is shown from the local mlflow.db, and so is one whose credentials are missing.
    A read-only directory is shown from a copy, which is deleted when the context exits.
    A directory that has runs but no sweep, as after `noisesweep train`, is shown from MLflow's home page.
    """
    destination = Destination.from_uri(Path(results_directory).expanduser(), None, "")
    if sweep_id is None and destination.database_path.is_file() and not _has_sweeps(destination):
        if notice := ensure_valid_database(destination.database_path, create_template_database()):
            print(notice, file=sys.stderr)
        yield SweepPages(destination, "#/experiments", None)
        return
    with ExitStack() as cleanup:
        with Store(results_directory) as store:
            selected_id = store.get_sweep(sweep_id).id
            sweeps = {sweep.id: sweep for sweep in read_sweeps(store.connection)}
            sweep = sweeps[selected_id]
            has_charts = count_charts_per_metric(sweep, read_scored_cells(store.connection, sweep)) > 0
            options = TrackingOptions.from_sweep(sweep)
            destination = Destination.from_stored_options(store.folder, options)
            if store.read_only:
                copy_directory = cleanup.enter_context(
                    tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
                )
                _copy_results(store, destination, Path(copy_directory))
                destination = replace(destination, results_directory=Path(copy_directory))
            elif options.enabled and destination.is_missing_credentials:
                hint = format_credentials_hint()
                print(f"Showing a local copy of the runs at {destination}. {hint}", file=sys.stderr)
        if (
            store.read_only
            or not options.enabled
            or not destination.uri
            or destination.is_missing_credentials
        ):
            local_destinations = _build_local_destinations(
                destination.results_directory, [*sweeps.values()], sweep
            )
            destination = local_destinations.pop(options.experiment)
            for other_destination in local_destinations.values():
                sync_destination(other_destination)
        if (experiment_id := sync_destination(destination)) is None:
            raise NoisesweepError(
                f"Sweep {sweep.id} cannot be shown, because MLflow at {destination} failed."
            )
        yield SweepPages(
            destination,
            format_view_path(experiment_id, sweep.id, CELL),
            format_view_path(experiment_id, sweep.id, CURVE) if has_charts else None,
        )


def _has_sweeps(destination: Destination) -> bool:
    if not destination.store_path.exists():
        return False
    with Store(destination.results_directory) as store:
        return bool(store.list_sweeps())


def _build_local_destinations(
    results_directory: Path, sweeps: list[StoredSweep], selected_sweep: StoredSweep
) -> dict[str, Destination]:
    """Return the experiments of mlflow.db by name, for `selected_sweep` and local or untracked sweeps."""
    ids_by_experiment: dict[str, list[str]] = {}
    for sweep in sweeps:
        options = TrackingOptions.from_sweep(sweep)
        if sweep is selected_sweep or not (options.enabled and options.uri):
            ids_by_experiment.setdefault(options.experiment, []).append(sweep.id)
    return {
        name: Destination.from_uri(results_directory, None, name, sweep_ids)
        for name, sweep_ids in ids_by_experiment.items()
    }


def _copy_results(store: Store, source: Destination, output_directory: Path) -> None:
    """Copy the databases, artifacts and reports without their read-only permissions."""
    with open_database(output_directory / source.store_path.name, "rwc") as store_copy:
        store.connection.backup(store_copy)
    report_paths = source.results_directory.glob("reports/**/*")
    for path in [source.database_path, *source.artifact_directory.rglob("*"), *report_paths]:
        if path.is_file():
            output_path = output_directory / path.relative_to(source.results_directory)
            output_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, output_path)
