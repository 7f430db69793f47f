"""The follower that prints a sweep's notes and summary, and writes its report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from noisesweep import Follower
from noisesweep._utils.formatting import format_count
from noisesweep._utils.parameters import build_record
from noisesweep.cells.digests import compute_digest
from noisesweep.kinds import Kind
from noisesweep.plugins.report_sections.formatting import join_names, replace_control_characters
from noisesweep.plugins.report_sections.notes import explode_notes
from noisesweep.registry.registry import get_current_registry
from noisesweep.report import ReportInput, write_report
from noisesweep.report.directory import PAGE_NAME, is_report_up_to_date, write_input_digest
from noisesweep.report.stored import build_report_input
from noisesweep.report.write import UNVERIFIED_LABELS_NOTICE, format_summary
from noisesweep.stats.cells import FINISHED, find_method, label_cells, merge_duplicate_cells
from noisesweep.store.store import Store, SweepRecord


@dataclass
class _ReportOptions:
    report: bool
    published: str | None
    control: str | None


class Reporter(Follower):
    """A sweep's notes and main table on the console, and its report."""

    def prepare(self, keys: Mapping[str, Any], planned: Callable[[], pd.DataFrame]) -> Mapping[str, Any]:
        self._options = build_record(_ReportOptions, keys)
        if self._options.control is not None and not (cells := planned()).empty:
            find_method(merge_duplicate_cells(label_cells(cells)), self._options.control)
        return {"published": self._options.published, "control": self._options.control}

    def end(self, store: Store, record: SweepRecord, cells: pd.DataFrame) -> None:
        source = build_report_input(store, [record], cells, record.id)
        if not (finished_cells := source.cells[source.cells["status"] == FINISHED]).empty:
            _print_notes(finished_cells)
            print(f"\n{format_summary(source)}\n", flush=True)
            if source.own_data:
                print(f"{UNVERIFIED_LABELS_NOTICE}\n", flush=True)
        if self._options.report:
            directory, input_digest = store.get_report_directory(record.id), _compute_input_digest(source)
            if not (input_digest and is_report_up_to_date(directory, input_digest)):
                write_report(source, directory)
                store.mark_reported(record.id)
                write_input_digest(directory, input_digest)
            print(f"Report:  {directory / PAGE_NAME}")


def _compute_input_digest(source: ReportInput) -> str:
    """Return a digest of `source`, or "" if a user's section, whose dependencies are unknown, is registered.

    This covers the folds and noisesweep's version too: a refit changes the cells' recorded times.
    """
    sections = get_current_registry().get_components(Kind.SECTION).values()
    if any(section.package != "noisesweep" for section in sections):
        return ""
    row_hashes = pd.util.hash_pandas_object(source.cells)
    options = [value for value in vars(source).values() if not (callable(value) or value is source.cells)]
    return compute_digest(repr(options), list(source.cells), row_hashes.tolist())


def _print_notes(cells: pd.DataFrame) -> None:
    """Print each distinct note of each data set, and each reason for which a learner declined a metric."""
    lines = []
    for (dataset, note), group in explode_notes(cells).groupby(["dataset", "note"], sort=False):
        scope = format_count(len(group), "cell")
        if group["method"].nunique() < cells.loc[cells["dataset"] == dataset, "method"].nunique():
            scope += f" of {join_names(group['method'], 4)}"
        lines.append(f"Note on {dataset} ({scope}): {note}")
    reasons = explode_notes(cells, "reason")
    for (learner, reason), group in reasons.groupby(["learner_name", "note"], sort=False):
        if "learner" in reason:
            lines.append(f"Note on {learner} ({format_count(len(group), 'cell')}): declined. {reason}")
    for line in lines:
        print(replace_control_characters(line))
