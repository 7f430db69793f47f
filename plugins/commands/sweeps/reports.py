"""The reports in an archive, and the commands that rebuild them."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from noisesweep.plugins.report_sections.command import Report
from noisesweep.store.store import REPORT_OPTIONS_NAME, Store

_VALUE_OPTIONS = ("metric", "control", "digits", "width")
_FLAG_OPTIONS = ("nemenyi", "percent")


class ArchivedReport(NamedTuple):
    """A report in the archive's `reports/NAME`.

    arguments: the options of `noisesweep report` that build it.
    tables: the names of its files in `tables`.
    changed_tables: the files of the results directory's report that it lacks, or has with other content.
    """

    name: str
    arguments: list[str]
    tables: list[str]
    changed_tables: list[str]


def list_report_names(store: Store, sweep_ids: Sequence[str]) -> list[str]:
    """Return the selection of each report to build: each sweep, each reported combination, and all."""
    names = [path.name for path in sorted(store.get_report_directory("all").parent.glob("*,*"))]
    combinations = [name for name in names if set(name.split(",")) < set(sweep_ids)]
    return [*sweep_ids, *combinations, *(["all"] if len(sweep_ids) > 1 else [])]


def build_report(archive_directory: Path, name: str, original_directory: Path) -> ArchivedReport:
    """Run `noisesweep report` on the archive's store, with the options of `original_directory`."""
    arguments = ["--sweep", name, *_load_report_arguments(original_directory)]
    output_directory = archive_directory / "reports" / name
    command, parser = Report(), ArgumentParser()
    command.add_arguments(parser)
    with redirect_stdout(StringIO()):
        locations = [f"--results-dir={archive_directory / 'results'}", f"--out={output_directory}"]
        command.run(parser.parse_args([*arguments, *locations]))
    for path in output_directory.glob(".report-*"):
        path.unlink()
    tables, original_tables = _read_tables(output_directory), _read_tables(original_directory)
    changed_tables = [
        file_name for file_name, content in original_tables.items() if tables.get(file_name) != content
    ]
    return ArchivedReport(name, arguments, list(tables), changed_tables)


def _load_report_arguments(directory: Path) -> list[str]:
    """Return the command-line options with which the report in `directory` was last written."""
    options = {}
    with suppress(FileNotFoundError):
        options = json.loads((directory / REPORT_OPTIONS_NAME).read_bytes())
    return [
        *(f"--{key}={options[key]}" for key in _VALUE_OPTIONS if options.get(key) is not None),
        *(f"--{key}" for key in _FLAG_OPTIONS if options.get(key)),
        *(f"--name={name}={display_name}" for name, display_name in options.get("names", {}).items()),
    ]


def _read_tables(report_directory: Path) -> dict[str, bytes]:
    paths = sorted(report_directory.glob("tables/*"))
    return {path.name: path.read_bytes() for path in paths if path.suffix in (".csv", ".tex")}
