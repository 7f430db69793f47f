"""What a report covers and lacks: unfinished cells, notes, duplicate data sets and exclusions."""

import re
from collections import defaultdict
from collections.abc import Callable

import pandas as pd

from noisesweep import ReportSection
from noisesweep._utils.formatting import format_count
from noisesweep.kinds import NONE
from noisesweep.plugins.report_sections.aligned import AlignedResults, align_results
from noisesweep.plugins.report_sections.findings import describe_privileged_inputs, describe_unpaired_methods
from noisesweep.plugins.report_sections.formatting import format_measure_name, format_number, join_names
from noisesweep.plugins.report_sections.names import find_unused_names
from noisesweep.plugins.report_sections.notes import explode_notes
from noisesweep.plugins.report_sections.score_array import Scenario
from noisesweep.report import Group, ReportInput, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.cells import FINISHED

MAX_NOTICES_PER_KIND = 8
# A longer list would push the findings off the first screen, so only its start is shown.
TRUNCATED_NOTICE_COUNT = 3
MAX_CAUSE_LENGTH = 300


class Overview(ReportSection):
    """What was swept, and what is missing or left out."""

    position = 0

    def build(self, results: ReportInput) -> Section:
        aligned_results = align_results(results)
        cells = aligned_results.cells
        cells = cells.assign(level=cells["level"].mask(cells["is_realised"])).astype({"reason": str})
        finished_cells = cells[cells["status"] == FINISHED]
        unfinished_cells = cells.drop(finished_cells.index)
        unfinished_cells = unfinished_cells.sort_values(
            "status", key=lambda status: status != "failed", kind="stable"
        )
        declined_metrics = _select_declined_metrics(finished_cells, aligned_results.detection_metrics)
        notes = explode_notes(finished_cells)
        notices = [
            *["These results are incomplete."] * (not unfinished_cells.empty),
            *_describe_causes(unfinished_cells, ["status", "reason"], _format_unfinished),
            *describe_unpaired_methods(aligned_results.main_view),
            *_describe_causes(declined_metrics, ["reason"], _format_declined_metric),
            *_describe_exclusions(aligned_results),
            *_describe_causes(notes, ["note"], _format_note),
            *_describe_dataset_copies(results.cells),
            *describe_privileged_inputs(aligned_results),
        ]
        if unused_names := find_unused_names(results.cells, results.names):
            notices.append(
                f"Nothing here is called {join_names(map(repr, unused_names))}, so no display name applies."
            )
        tables = [
            _build_cell_table("unfinished", "Unfinished cells", unfinished_cells, ["status", "reason"]),
            _build_cell_table("notes", "Notes on cells", notes, ["note"])
            if notes["note"].nunique() > MAX_NOTICES_PER_KIND
            else None,
        ]
        return Section("", tables, _describe_scope(aligned_results), notices=notices)


def _describe_scope(results: AlignedResults) -> str:
    cells = results.cells
    noises, settings, seeds = (set(cells[column]) - {NONE} for column in ("noise", "setting", "seed"))
    counts = [
        format_count(len(results.datasets), "data set"),
        format_count(len(results.methods), "method"),
        format_count(len(noises), "noise model") if noises else "no added noise",
        format_count(cells["level"].nunique(), "level") if noises else "",
        format_count(len(settings), "training setting") if len(settings) > 1 else "",
        format_count(len(seeds), "seed") if len(seeds) > 1 else "",
        f"{(cells['status'] == FINISHED).sum():,} of {format_count(len(cells), 'cell')} finished",
        cells["protocol"].iloc[0],
    ]
    return " · ".join(filter(None, counts))


def _describe_causes(
    cells: pd.DataFrame, cause_columns: list[str], format_notice: Callable[..., str]
) -> list[str]:
    """Return a notice for each value of `cause_columns`, the most frequent first within each status.

    `format_notice` receives the count of cells, a description of them, and the values of `cause_columns`.
    """
    groups = sorted(
        cells.groupby(cause_columns, sort=False),
        key=lambda item: (item[1]["status"].iloc[0] != "failed", -len(item[1])),
    )
    notices = []
    shown_count = len(groups) if len(groups) <= MAX_NOTICES_PER_KIND else TRUNCATED_NOTICE_COUNT
    for cause, group in groups[:shown_count]:
        keys = group[["noise", "setting", "level"]].drop_duplicates().to_numpy()
        titles = [Scenario(noise, setting).format_condition(level) for noise, setting, level in keys]
        methods, datasets, conditions = (
            join_names(names, 4) for names in (group["method"], group["dataset"], titles)
        )
        texts = (text if len(text) <= MAX_CAUSE_LENGTH else f"{text[:MAX_CAUSE_LENGTH]}…" for text in cause)
        notices.append(
            format_notice(format_count(len(group), "cell"), f"{methods} on {datasets} ({conditions})", *texts)
        )
    if len(groups) > shown_count:
        notices.append(f"The exported table has {len(groups) - shown_count:,} more like these.")
    return notices


def _select_declined_metrics(cells: pd.DataFrame, detection_metrics: list[str]) -> pd.DataFrame:
    """Return the `cells` that declined a metric, other than a detection metric for lack of a filter."""
    pattern = rf"No ({'|'.join(map(re.escape, detection_metrics))}): [^.]*\.\s*"
    other_reasons = cells["reason"].str.replace(pattern, "", regex=True).str.strip()
    cells = cells.assign(reason=cells["reason"].mask(cells["filter"] == NONE, other_reasons))
    return cells[cells["reason"] != ""]


def _format_unfinished(count: str, description: str, status: str, reason: str) -> str:
    return f"{count} {status}: {description}.{reason and f' Reason: {reason}'}"


def _format_declined_metric(count: str, description: str, reason: str) -> str:
    return f"A score is missing in {count}: {description}. Reason: {reason}"


def _format_note(count: str, description: str, note: str) -> str:
    return f"Note on {count}, {description}: {note}"


def _describe_dataset_copies(cells: pd.DataFrame) -> list[str]:
    copies = [names for names in dict.fromkeys(cells.get("aliases", ())) if len(names) > 1]
    return [
        f"{join_names(names)} hold the same data. They count as one data set, {names[0]}." for names in copies
    ]


def _describe_exclusions(results: AlignedResults) -> list[str]:
    """Return a notice for each set of data sets or methods that some means exclude."""
    scenario_titles: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for array in (array for metric in results.metrics for array in results.get_arrays(metric)):
        if array.excluded_datasets:
            clause = f"leave out {join_names(array.excluded_datasets, 40)}, where some scores are missing"
            clause += f", and use {format_count(len(array.datasets), 'data set')}"
            scenario_titles[clause][array.measure].append(array.scenario.title)
        if array.excluded_methods:
            clause = (
                f"leave out {join_names(array.excluded_methods)} where some of the others' data sets are "
                "missing"
            )
            scenario_titles[clause][array.measure].append(array.scenario.title)
    notices = []
    for clause, titles_by_metric in scenario_titles.items():
        metrics_by_titles: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for metric, metric_titles in titles_by_metric.items():
            metrics_by_titles[tuple(metric_titles)].append(metric)
        for titles, metrics in metrics_by_titles.items():
            metric_scope = f" of {join_names(map(format_measure_name, metrics))}" * (
                metrics != results.metrics
            )
            is_global = all(len(results.get_arrays(metric)) == len(titles) for metric in metrics)
            notices.append(
                f"Means and tests{metric_scope}{f' under {join_names(titles)}' * (not is_global)} {clause}."
            )
    return notices


def _build_cell_table(name: str, title: str, cells: pd.DataFrame, text_columns: list[str]) -> Table:
    """Build a collapsed table that identifies each of `cells` and shows its `text_columns`."""
    rows: list[Row] = [
        [
            cell.dataset,
            cell.method,
            Scenario(cell.noise, cell.setting).key,
            format_number(cell.level, "g"),
            str(cell.seed),
            *(getattr(cell, column) for column in text_columns),
        ]
        for cell in cells.itertuples()
    ]
    columns = ["Data set", "Method", "Noise", "Level", "Seed", *map(str.capitalize, text_columns)]
    return Table(
        name, title, "A row for each.", columns, [Group("", {}, rows)], is_collapsed=True, label_count=2
    )
