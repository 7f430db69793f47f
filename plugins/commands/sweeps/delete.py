"""`noisesweep sweeps delete`."""

import sys
from contextlib import suppress
from pathlib import Path

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_count
from noisesweep.plugins.commands.sweeps.listing import format_sweep_table
from noisesweep.plugins.tracking.deletion import delete_local_runs
from noisesweep.plugins.tracking.tracker import sync_runs
from noisesweep.report.directory import replace_report
from noisesweep.store.database import lock_for_maintenance
from noisesweep.store.maintenance import compact_store, delete_sweeps, find_exclusive_cells, summarize_sweeps
from noisesweep.store.store import Store


def delete_selected_sweeps(results_directory: str, selection: str, is_confirmed: bool) -> bool:
    """Delete the sweeps in `selection` once the user confirms it, and return whether they did."""
    with Store(results_directory) as store:
        records = store.select_sweeps(selection)
        sweep_ids = [record.id for record in records]
        print(
            format_sweep_table([summary for summary in summarize_sweeps(store) if summary.record in records])
        )
        cell_count = format_count(len(find_exclusive_cells(store, sweep_ids)), "cell")
        description = f"{format_count(len(records), 'sweep')} and {cell_count} that no other sweep includes"
        if not (is_confirmed or _ask_confirmation(f"Delete {description}? [y/N] ")):
            print("Nothing was deleted.")
            return False
        # What can be rebuilt is deleted first, so that repeating the command completes an interrupted one.
        with lock_for_maintenance(store.folder), delete_local_runs(store, sweep_ids):
            for directory in store.get_report_directory("all").parent.glob("*/"):
                if not set(directory.name.split(",")).isdisjoint(sweep_ids):
                    _delete_report(directory)
            delete_sweeps(store, sweep_ids)
        print(f"Deleted {description}.", flush=True)
        compact_store(store)
        sync_runs(store, local_only=True)
        if any((record.settings.get("tracking") or {}).get("uri") for record in records):
            print("The runs on your MLflow server were not changed.")
        if (directory := store.get_report_directory("all")).exists():
            print(f"{directory} is out of date. Update it with: {store.format_command('report')} --sweep all")
    return True


def _ask_confirmation(question: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise NoisesweepError("Nothing was deleted: standard input is not a terminal. Confirm with --yes.")
    with suppress(EOFError):
        return input(question).strip().lower() in ("y", "yes")
    return False


def _delete_report(directory: Path) -> None:
    """Delete the report's files in `directory`, and the directory itself unless the user has files in it."""
    replace_report(directory, {})
    for path in directory.glob(".report-*"):
        path.unlink()
    for path in (directory / "tables", directory / "figures", directory):
        with suppress(OSError):
            path.rmdir()
