"""`noisesweep sweeps archive`."""

import os
import platform
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import jinja2

from noisesweep import NoisesweepError
from noisesweep._utils.credentials import redact_text
from noisesweep._utils.formatting import format_count, format_list
from noisesweep.dependencies.tracer import TRACER
from noisesweep.plugins.commands.sweeps.environment import write_environment
from noisesweep.plugins.commands.sweeps.listing import format_sweep_table
from noisesweep.plugins.commands.sweeps.reports import ArchivedReport, build_report, list_report_names
from noisesweep.plugins.commands.sweeps.sources import (
    UNCHANGED,
    SourceFile,
    collect_sources,
    format_module_path,
    redact_source,
)
from noisesweep.plugins.tracking.tracker import localize_record
from noisesweep.store.maintenance import SweepSummary, summarize_sweeps, write_redacted_copy
from noisesweep.store.sources import load_dependency_versions
from noisesweep.store.store import Store

_FORMATS_BY_SUFFIX = frozendict({".zip": "zip", ".tar.gz": "gztar", ".tgz": "gztar", ".tar": "tar"})


def write_archive(
    results_directory: str, selection: str, output_path: Path, plugin_files: Sequence[str]
) -> None:
    """Archive the sweeps `selection` at `output_path`. `plugin_files` are needed to build their reports."""
    output_path = output_path.expanduser()
    with Store(results_directory, read_only=True) as store:
        records = store.select_sweeps(selection)
        summaries = [summary for summary in summarize_sweeps(store) if summary.record in records]
        with _create_atomically(output_path) as directory:
            sweep_descriptions = [_archive_sources(store, summary, directory) for summary in summaries]
            reports = _archive_results(store, summaries, directory)
            write_environment(directory)
            plugin_arguments = _archive_report_plugins(plugin_files, directory)
            commands = {
                report.name: shlex.join(
                    [
                        "noisesweep",
                        "report",
                        *report.arguments,
                        "--out",
                        f"rebuilt/{report.name}",
                        *plugin_arguments,
                    ]
                )
                for report in reports
            }
            for name in ("README.md", "rebuild.sh"):
                template = (files(__package__) / f"{name}.jinja").read_text("utf-8")
                text = jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
                    python=platform.python_version(),
                    sweeps=sweep_descriptions,
                    reports=reports,
                    commands=commands,
                )
                (directory / name).write_text(text, "utf-8", errors="replace", newline="\n")
    table_count = format_count(
        sum(name.endswith(".csv") for report in reports for name in report.tables), "table"
    )
    print(f"Archived {format_count(len(records), 'sweep')} and {table_count} in {output_path}.")
    print("Its README.md has the commands that rebuild them.")


def _archive_sources(store: Store, summary: SweepSummary, directory: Path) -> dict[str, object]:
    """Write a sweep's user modules below `directory`, and return the sweep's description for the README."""
    sweep_id, source_files = summary.record.id, collect_sources(store, summary)
    _write_sources(source_files, directory / "sources" / sweep_id)
    for file in source_files:
        if file.status != UNCHANGED:
            print(f"Sweep {sweep_id}, {file.name}: {file.status}.", file=sys.stderr)
    dependencies = load_dependency_versions(store, sweep_id)
    return {
        "id": sweep_id,
        "table": format_sweep_table([summary]),
        "is_from_python": summary.record.command.startswith("noisesweep.sweep("),
        "sources": source_files,
        "libraries": sorted(
            version
            for name, versions in dependencies.items()
            if name.startswith("library ")
            for version in versions
        ),
        "data_files": sorted(name.removeprefix("file ") for name in dependencies if name.startswith("file ")),
    }


def _archive_results(
    store: Store, summaries: Sequence[SweepSummary], directory: Path
) -> list[ArchivedReport]:
    """Write the store of `summaries` and its reports below `directory`."""
    sweep_ids = [summary.record.id for summary in summaries]
    original_directories = {
        name: store.get_report_directory(name) for name in list_report_names(store, sweep_ids)
    }
    combined_directory = store.get_report_directory(sweep_ids)
    if "all" in original_directories and (
        combined_directory.exists() or len(store.list_sweeps()) > len(sweep_ids)
    ):
        original_directories["all"] = combined_directory
    for summary in summaries:
        store.update_record(localize_record(summary.record, private=True))
    write_redacted_copy(store, sweep_ids, directory / "results", redact_text)
    reports = []
    for name, original_directory in original_directories.items():
        print(f"Building the report of {name}...", flush=True)
        reports.append(report := build_report(directory, name, original_directory))
        if report.changed_tables:
            print(
                f"The archive differs from {original_directory} in {format_list(report.changed_tables)}. "
                "That report is out of date, or needs a plugin file: name it with --plugins.",
                file=sys.stderr,
            )
    return reports


def _archive_report_plugins(plugin_files: Sequence[str], directory: Path) -> list[str]:
    """Copy the loaded `plugin_files` and their modules below `directory`, and return their arguments."""
    if not plugin_files:
        return []
    TRACER.code.collect_sources(set())
    source_files = {
        Path(path): SourceFile(
            format_module_path(name, Path(path)), source.decode(errors="surrogateescape"), ""
        )
        for name, (path, source) in TRACER.code.sources.items()
    }
    _write_sources(list(map(redact_source, source_files.values())), directory / "plugins")
    return [
        "--plugins",
        *(f"plugins/{source_files[Path(file).expanduser().resolve()].name}" for file in plugin_files),
    ]


def _write_sources(source_files: Sequence[SourceFile], output_directory: Path) -> None:
    for file in source_files:
        if file.text is not None:
            (path := output_directory / file.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.text.encode(errors="surrogateescape"))


@contextmanager
def _create_atomically(output_path: Path) -> Iterator[Path]:
    """Yield an empty directory, which becomes `output_path` only if the context exits without an error."""
    if os.path.lexists(output_path):
        raise NoisesweepError(f"{output_path} exists. Name a new directory, .zip or .tar.gz for the archive.")
    suffix = next((suffix for suffix in _FORMATS_BY_SUFFIX if output_path.name.lower().endswith(suffix)), "")
    # The name is fixed, so that repeating a killed command removes what it left.
    temporary_directory = output_path.absolute().with_name(f".{output_path.name}.noisesweep-partial")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    try:
        archive_path = temporary_directory / (
            output_path.name[: len(output_path.name) - len(suffix)] or "archive"
        )
        archive_path.mkdir(parents=True)
        yield archive_path
        if suffix:
            archive_path = Path(
                shutil.make_archive(
                    str(archive_path), _FORMATS_BY_SUFFIX[suffix], temporary_directory, archive_path.name
                )
            )
        archive_path.rename(output_path)
    except OSError as error:
        raise NoisesweepError(f"Cannot write the archive {output_path}: {error.strerror}.") from error
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
