"""One run for each method of a sweep, whose metrics are its mean scores against the noise level."""

import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from colorsys import hls_to_rgb
from statistics import fmean
from typing import Any, NamedTuple

from noisesweep.kinds import NONE, Kind
from noisesweep.plugins.tracking.entries import (
    COLOR_TAG,
    CURVE,
    RunEntry,
    format_label,
    format_protocol_label,
)
from noisesweep.store.tracking import StoredSweep

LEVEL = "level"
_MAX_METRIC_NAME_LENGTH = 250
_MAX_OMISSION_LENGTH = 120


class ScoredCell(NamedTuple):
    columns: Mapping[str, Any]
    scores: Mapping[str, float]
    duration_seconds: float


# (method, level) -> data set -> the scores of each seed
type _Chart = dict[tuple[str, float], dict[str, list[Mapping[str, float]]]]


def count_charts_per_metric(sweep: StoredSweep, cells: Sequence[ScoredCell]) -> int:
    """Return the number of charts for each metric, which is 0 if `cells` have fewer than two levels."""
    levels = {cell.columns[LEVEL] for cell in cells} - {None}
    return len(_group_by_chart(cells, sweep.parameters)) if len(levels) > 1 else 0


def build_curve_entries(sweep: StoredSweep, cells: Sequence[ScoredCell]) -> list[RunEntry]:
    """Return a run for each method, with metrics such as `accuracy/uniform`. MLflow charts each metric."""
    charts = _group_by_chart(cells, sweep.parameters)
    steps = _assign_steps({level for chart in charts.values() for _, level in chart})
    if len(steps) < 2:
        return []
    durations: dict[str, float] = defaultdict(float)
    for cell in cells:
        durations[format_label("method", cell.columns, sweep.parameters)] += cell.duration_seconds
    metrics_by_method = {
        method: {LEVEL: {step: level for level, step in steps.items()}} for method in durations
    }
    for condition, chart in charts.items():
        for metric in sweep.metrics:
            means, omitted_datasets = _compute_means(chart, metric)
            title = _format_chart_title(f"{metric}/{condition}", omitted_datasets)
            for method, metrics in metrics_by_method.items():
                metrics[title] = {
                    step: means[method, level] for level, step in steps.items() if (method, level) in means
                }
    return [
        RunEntry(
            CURVE,
            f"{sweep.id} {method}",
            zlib.crc32(repr(metrics).encode()),
            method,
            [sweep.id],
            durations[method],
            metrics=metrics,
            extra_tags={COLOR_TAG: _compute_color(index)},
        )
        for index, (method, metrics) in enumerate(metrics_by_method.items())
    ]


def _group_by_chart(cells: Sequence[ScoredCell], parameter_columns: Sequence[str]) -> dict[str, _Chart]:
    """Return a chart for each condition and protocol. A clean cell is in the chart of every noise model."""
    noise_key, noise_models = Kind.NOISE.key, {}
    for columns in (cell.columns for cell in cells if cell.columns[LEVEL]):
        noise_columns = {key: value for key, value in columns.items() if key.partition(".")[0] == noise_key}
        noise_models[format_label("condition", noise_columns, parameter_columns)] = noise_columns
    has_several_protocols = (
        len({format_protocol_label(cell.columns, parameter_columns) for cell in cells}) > 1
    )
    charts: dict[str, _Chart] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for columns, scores, _ in (cell for cell in cells if cell.columns[LEVEL] is not None):
        point = format_label("method", columns, parameter_columns), columns[LEVEL]
        protocol = format_protocol_label(columns, parameter_columns) if has_several_protocols else ""
        for noise_columns in noise_models.values() if columns[noise_key] == NONE else [{}]:
            condition = format_label("condition", {**columns, **noise_columns}, parameter_columns)
            charts[_sanitize_name(f"{condition} {protocol}")][point][columns["dataset"]].append(scores)
    return charts


def _compute_means(chart: _Chart, metric: str) -> tuple[dict[tuple[str, float], float], list[str]]:
    """Return the mean of `metric` at each point of `chart`, and the data sets that the means omit.

    Every point averages the same data sets, or a missing score would look like an effect. While no data set
    is common to all points, the method with the fewest is dropped.
    """
    datasets_by_point = {
        point: names
        for point, datasets in chart.items()
        if (names := {name for name, seeds in datasets.items() if all(metric in scores for scores in seeds)})
    }
    while datasets_by_point:
        if common_datasets := set.intersection(*datasets_by_point.values()):
            means = {
                point: fmean(scores[metric] for name in common_datasets for scores in chart[point][name])
                for point in datasets_by_point
            }
            return means, sorted(set().union(*chart.values()) - common_datasets)
        sparsest_method, _ = min(datasets_by_point, key=lambda point: len(datasets_by_point[point]))
        datasets_by_point = {
            point: names for point, names in datasets_by_point.items() if point[0] != sparsest_method
        }
    return {}, []


def _format_chart_title(base_title: str, omitted_datasets: Sequence[str]) -> str:
    """Return the metric name that titles a chart: `accuracy/uniform without glass and wine`."""
    omission = ""
    for name_count in range(len(omitted_datasets), -1, -1) if omitted_datasets else ():
        names = list(omitted_datasets[:name_count])
        if remaining_count := len(omitted_datasets) - name_count:
            names.append(f"{remaining_count} more" if names else f"{remaining_count} data sets")
        omission = f" without {_sanitize_name(' and '.join(names))}"
        if len(omission) <= _MAX_OMISSION_LENGTH:
            break
    return (base_title[: _MAX_METRIC_NAME_LENGTH - len(omission)] + omission).rstrip(" .")


def _sanitize_name(text: str) -> str:
    """Replace the characters that MLflow rejects in a metric name, and its separator /, with spaces."""
    return re.sub(r"[^\w.-]+", " ", text).strip()


def _assign_steps(levels: set[float]) -> dict[float, int]:
    """Map each level to an integer step: its percentage, or its rank if some percentage is fractional."""
    is_integer_percentage = all(round(level, 2) == level for level in levels)
    return {
        level: round(level * 100) if is_integer_percentage else rank
        for rank, level in enumerate(sorted(levels))
    }


def _compute_color(index: int) -> str:
    """Return hues that are a golden angle apart. MLflow's own random colours repeat."""
    channels = hls_to_rgb(0.58 + 0.382 * index, 0.5 - 0.13 * (index // 2 % 2), 0.7)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
