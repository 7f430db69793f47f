"""The report of a stored sweep."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from noisesweep._utils.formatting import format_count
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import Kind
from noisesweep.registry.registry import get_current_registry
from noisesweep.report.folds import build_fold_frame
from noisesweep.report.predictions import load_members, load_predictions
from noisesweep.report.source import ReportInput
from noisesweep.report.write import write_report
from noisesweep.stats.cells import label_cells
from noisesweep.store.frames import build_cell_frame
from noisesweep.store.queries import select_library_versions
from noisesweep.store.store import Store, SweepRecord, SweepSelection


def load_report(
    results_dir: str | Path = "results", *, sweep: SweepSelection = None, **settings: Any
) -> ReportInput:
    """Return the ReportInput of `sweep`, with the fields in `settings` replaced."""
    with Store(results_dir) as store:
        records = store.select_sweeps(sweep)
        source = build_report_input(store, records, build_cell_frame(store, records), sweep or records[0].id)
    return replace(source, **settings)


def report_sweep(
    results_dir: str | Path = "results",
    *,
    sweep: SweepSelection = None,
    out: Path | None = None,
    **settings: Any,
) -> Path:
    """Write the report of `sweep` to `out`, by default in `results_dir`, and return the path of its page."""
    with Store(results_dir) as store:
        sweep = sweep or store.get_sweep().id
        if store.read_only and not out:
            raise NoisesweepError(f"{store.folder} is read-only. Name a directory for the report with --out.")
        source = load_report(results_dir, sweep=sweep, **settings)
        page = write_report(source, out or store.get_report_directory(sweep))
        if not out:
            store.mark_reported(sweep, settings)
        for component in get_current_registry().get_components(Kind.FOLLOWER).values():
            component.build().refresh(store)
    return page


def build_report_input(
    store: Store, records: Sequence[SweepRecord], cells: pd.DataFrame, sweep: SweepSelection
) -> ReportInput:
    """Return the ReportInput of `cells`, with the last record's settings that are fields of ReportInput."""
    metrics, last_record = [metric for record in records for metric in record.metrics], records[-1]
    field_names = {field.name for field in fields(ReportInput)}
    source = ReportInput(
        cells=label_cells(cells),
        metrics={metric.name: metric.higher_is_better for metric in metrics},
        # These reopen the store, which may be closed by the time that they are called.
        folds=partial(_load_folds, store.folder, records, cells),
        members=partial(load_members, store.folder, cells),
        predictions=partial(load_predictions, store.folder, sweep=sweep),
        title=_format_title(records),
        notes=_format_superseded_notes(cells),
        twins={metric.name: metric.base for metric in metrics if metric.base},
        own_data=any(record.own_data for record in records),
        command="\n".join(dict.fromkeys(record.command for record in records)),
        config=last_record.config,
        versions=select_library_versions(store, cells["cell"]) | last_record.versions,
    )
    return replace(
        source, **{key: value for key, value in last_record.settings.items() if key in field_names}
    )


def _load_folds(results_directory: Path, records: Sequence[SweepRecord], cells: pd.DataFrame) -> pd.DataFrame:
    with Store(results_directory) as store:
        return build_fold_frame(store, records, cells)


def _format_superseded_notes(cells: pd.DataFrame) -> tuple[str, ...]:
    cell_count = cells.attrs.get("superseded", 0)
    note = (
        f"This leaves out {format_count(cell_count, 'cell')} that later sweeps ran with other data or code."
    )
    return (note,) if cell_count else ()


def _format_title(records: Sequence[SweepRecord]) -> str:
    presets = re.findall(r"(?<![\w.])experiment=([\w-]+)", records[0].command)
    return ", ".join([*presets, f"sweep {records[0].id}"]) if len(records) == 1 else f"{len(records)} sweeps"
