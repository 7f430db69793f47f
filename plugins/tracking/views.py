"""A sweep's saved views, its table of cells and its charts, and the summary run that links to them.

MLflow does not document the format of a saved view, so browser tests check it.
"""

import json
import re
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from noisesweep.kinds import AXES
from noisesweep.plugins.tracking.curves import LEVEL, ScoredCell, count_charts_per_metric
from noisesweep.plugins.tracking.entries import (
    CELL,
    CURVE,
    NAME_TAG,
    NOTE_TAG,
    SUMMARY,
    SWEEP_TAG,
    RunEntry,
    escape_unstorable,
    format_code_block,
)
from noisesweep.store.tracking import StoredSweep

VIEW_TAG_PREFIX = "mlflow.sharedViewState."

_PAGE_MODES = frozendict({CELL: "TABLE", CURVE: "CHART"})
_LINK_TITLES = frozendict({CELL: "Its cells", CURVE: "Scores against the noise level"})
_AXIS_COLUMNS = ("dataset", LEVEL, *(axis.key for axis in AXES), "seed")
_MAX_VIEW_COMMAND_LENGTH = 110


def format_view_path(experiment_id: str, sweep_id: str, kind: str) -> str:
    """Return the URL of the view of `kind`, relative to the server's root."""
    query = {
        "workflowType": "machine_learning",
        "compareRunsMode": _PAGE_MODES[kind],
        "viewStateShareKey": _format_view_key(sweep_id, kind),
    }
    return f"#/experiments/{experiment_id}/runs?{urlencode(query)}"


def build_summary_entry(
    sweep: StoredSweep, version: int, cells: Sequence[ScoredCell], experiment_id: str, results_directory: Path
) -> RunEntry:
    """Return the run that has the report of `sweep` as its artifact, and links to its views."""
    kinds = [CELL, CURVE] if count_charts_per_metric(sweep, cells) else [CELL]
    links = [f"[{_LINK_TITLES[kind]}]({format_view_path(experiment_id, sweep.id, kind)})" for kind in kinds]
    command = format_code_block(escape_unstorable(sweep.command)[:4000])
    return RunEntry(
        SUMMARY,
        sweep.id,
        version,
        f"Report of sweep {sweep.id}",
        [sweep.id],
        sum(cell.duration_seconds for cell in cells),
        extra_tags={NOTE_TAG: f"{' · '.join(links)}\n\n{command}"},
        report=results_directory / "reports" / sweep.id,
    )


def build_view_tags(sweep: StoredSweep, cells: Sequence[ScoredCell]) -> dict[str, str]:
    """Return the experiment tags that define the views of `sweep`. They do not depend on its scores."""
    chart_count = count_charts_per_metric(sweep, cells)
    states = {CELL: _build_table_state(sweep, cells)}
    if chart_count:
        states[CURVE] = states[CELL] | _build_chart_state(sweep, chart_count)
    tags = {}
    for kind, state in states.items():
        operator = "=" if kind == CURVE else "!="  # The table includes the summary run.
        view = {
            "name": _format_view_name(sweep, kind),
            "createdAt": int(sweep.start_time * 1000),
            "state": json.dumps(
                state | {"searchFilter": f"tags.`{SWEEP_TAG}.{sweep.id}` {operator} '{CURVE}'"}
            ),
        }
        tags[format_view_tag(sweep.id, kind)] = json.dumps(view)
    return tags


def format_view_tag(sweep_id: str, kind: str) -> str:
    """Return the key of the experiment tag that defines the view of `kind`."""
    return VIEW_TAG_PREFIX + _format_view_key(sweep_id, kind)


def format_view_item(sweep_id: str) -> str:
    """Return the item under which the sync log records a sweep's views."""
    return f"views {sweep_id}"


def _format_view_key(sweep_id: str, kind: str) -> str:
    return f"noisesweep-{sweep_id}-{kind}s"


def _format_view_name(sweep: StoredSweep, kind: str) -> str:
    """Return `Cells, 2027-01-08 13:30: learner=knn level=0,0.2 (sweep 0a1b2c3d)`."""
    arguments = re.sub(r"^noisesweep run( -m| --multirun)? ", "", sweep.command)
    command = textwrap.shorten(arguments, _MAX_VIEW_COMMAND_LENGTH, placeholder=" ...")
    date = time.strftime("%Y-%m-%d %H:%M", time.localtime(sweep.start_time))
    return f"{kind.capitalize()}s, {date}: {command} (sweep {sweep.id})"


def _build_table_state(sweep: StoredSweep, cells: Sequence[ScoredCell]) -> dict[str, Any]:
    """Select the first metric, the swept columns and the other metrics, with widths that fit a laptop."""
    values_by_column = {
        column: {str(cell.columns.get(column)) for cell in cells}
        for column in (*_AXIS_COLUMNS, *sweep.parameters)
    }
    param_lengths = {
        f"params.`{column}`": max(map(len, [column, *values]))
        for column, values in values_by_column.items()
        if len(values) > 1 or column == LEVEL
    }
    first_metric, *other_metrics = [(f"metrics.`{metric}`", max(len(metric), 8)) for metric in sweep.metrics]
    text_lengths = dict([first_metric, *param_lengths.items(), *other_metrics])
    widths = {column: min(max(40 + 7 * length, 70), 170) for column, length in text_lengths.items()}
    widths = {"attributes.`Run Name`": 290, "runDateAndNestInfo": 50} | widths | {"duration": 90}
    return {
        "selectedColumns": list(text_lengths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "orderByKey": f"tags.`{NAME_TAG}`",
        "orderByAsc": True,
    }


def _build_chart_state(sweep: StoredSweep, charts_per_metric: int) -> dict[str, Any]:
    """Define a section for each metric, which MLflow fills with charts, and hide the chart of the level."""
    layout = {"display": True, "columns": 2 if charts_per_metric > 1 else 1, "cardHeight": 380}
    return {
        "compareRunSections": [{"uuid": name, "name": name} | layout for name in sweep.metrics],
        "compareRunCharts": [{"uuid": LEVEL, "type": "LINE", "metricKey": LEVEL, "deleted": True}],
        "isAccordionReordered": True,
        "globalLineChartConfig": {"xAxisKey": "metric", "selectedXAxisMetricKey": LEVEL, "lineSmoothness": 0},
        "runsHiddenMode": "SHOW_ALL",
    }
