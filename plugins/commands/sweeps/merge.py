"""`noisesweep sweeps merge`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_count, format_list
from noisesweep.errors import make_unknown_name_error
from noisesweep.plugins.tracking.tracker import localize_record, sync_runs
from noisesweep.store.database import FILE_NAME, lock_for_maintenance, transaction
from noisesweep.store.maintenance import check_integrity
from noisesweep.store.merging.sweeps import MergeResult, merge_sweeps
from noisesweep.store.sources import load_dependency_versions
from noisesweep.store.store import Store, SweepRecord, parse_sweep_ids

_MAX_PRINTED_CONFLICTS = 10


def merge_directories(
    source_directories: Sequence[Path], results_directory: str, selection: str | None, keep_both: bool
) -> None:
    """Merge the sweeps `selection`, by default all, into `results_directory` in one transaction."""
    target_directory = Path(results_directory).expanduser().resolve()
    with ExitStack() as cleanup:
        sources = [
            cleanup.enter_context(_open_source(directory.expanduser(), target_directory))
            for directory in dict.fromkeys(source_directories)
        ]
        for source in sources:
            check_integrity(source)
        selected_records = _select_records(sources, selection or "all")
        target = cleanup.enter_context(Store(results_directory, create=True))
        cleanup.enter_context(lock_for_maintenance(target.folder))
        with transaction(target.connection):
            results = {
                source.folder: merge_sweeps(source, list(map(localize_record, records)), target)
                for source, records in zip(sources, selected_records, strict=True)
            }
            _report_conflicts(results, keep_both)
        _print_summary(results, target)
        sync_runs(target, local_only=True)


def _open_source(directory: Path, target_directory: Path) -> Store:
    """Open a temporary copy of the store in `directory`, so that a migration does not change the original."""
    if not (directory / FILE_NAME).is_file():
        hint = (
            f" Did you mean {directory / 'results'}?" if (directory / "results" / FILE_NAME).is_file() else ""
        )
        raise NoisesweepError(f"Expected a results directory, with a {FILE_NAME}; got {directory}.{hint}")
    if directory.resolve() == target_directory:
        raise NoisesweepError(
            f"{directory} is both a source and the destination. Omit it, or name another with --results-dir."
        )
    return Store(directory, read_only=True)


def _select_records(sources: Sequence[Store], selection: str) -> list[list[SweepRecord]]:
    """Return the records in `selection` for each of `sources`. Each id must be in at least one."""
    all_records = [source.list_sweeps() for source in sources]
    if selection == "all":
        return all_records
    sweep_ids, known_ids = (
        parse_sweep_ids(selection),
        [record.id for records in all_records for record in records],
    )
    for sweep_id in sweep_ids:
        if sweep_id not in known_ids:
            raise make_unknown_name_error("sweep", sweep_id, known_ids)
    return [[record for record in records if record.id in sweep_ids] for records in all_records]


def _report_conflicts(results: Mapping[Path, MergeResult], keep_both: bool) -> None:
    """Print the conflicts in `results`, and raise if there are any, unless `keep_both` is true."""
    conflicts = [
        f"Conflict in {path}: {text}." for path, result in results.items() for text in result.conflicts
    ]
    if not conflicts:
        return
    print(*conflicts[:_MAX_PRINTED_CONFLICTS], sep="\n", file=sys.stderr)
    conflict_count = format_count(len(conflicts), "conflict")
    if not keep_both:
        raise NoisesweepError(
            f"Nothing was merged, because of {conflict_count}. Select other sweeps with --sweep A,B, or add "
            "--keep-both: each sweep then keeps its results, and a combined report uses the later ones."
        )
    print(f"Kept both sides of {conflict_count}. A combined report uses the later results.", file=sys.stderr)


def _print_summary(results: Mapping[Path, MergeResult], target: Store) -> None:
    for directory, result in results.items():
        names = [
            sweep.source_id + (f" as {sweep.record.id}" if sweep.record.id != sweep.source_id else "")
            for sweep in result.sweeps
            if sweep.is_changed
        ]
        details = f" ({format_list(names, 10)})" if names else ""
        merged_count, present_count = format_count(len(names), "sweep"), len(result.sweeps) - len(names)
        print(f"{directory}: {merged_count} merged{details}, {present_count} already present.")
    releases: dict[str, set[str]] = {}
    for record in target.list_sweeps():
        for dependency, versions in load_dependency_versions(target, record.id).items():
            if dependency.startswith("library "):
                releases.setdefault(dependency, set()).update(versions)
    if differences := [" and ".join(sorted(versions)) for versions in releases.values() if len(versions) > 1]:
        print(f"Note: the sweeps ran with different libraries: {'; '.join(differences)}.")
    print(f"One report of all sweeps: {target.format_command('report')} --sweep all")
    print(f"Their ids, for --sweep A,B: {target.format_command('sweeps', 'list')}", flush=True)
