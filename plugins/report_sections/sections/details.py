"""Times and model sizes, realised noise rates, and the scores on each data set."""

import math

import numpy as np

from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.formatting import (
    BLANK,
    format_measure_title,
    format_number,
    format_with_best,
)
from noisesweep.plugins.report_sections.layout import (
    MAX_EXPANDED_ROWS,
    LevelRow,
    build_level_table,
    format_level_entry,
)
from noisesweep.plugins.report_sections.score_array import Scenario, ScoreArray
from noisesweep.report import Group, Number, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.cells import get_finished_scores
from noisesweep.stats.scores import orient_scores

MAX_METHOD_COLUMNS = 12
_COST_TABLES = frozendict(
    fit_seconds=("Time to fit", "Mean seconds per fold."),
    predict_seconds=("Time to predict", "Mean seconds per fold."),
    model_size=("Model size", "The mean of the size that each model reports, such as its leaves or rules."),
)
_RATE_TITLES = frozendict(
    noise_rate="Rows",
    label_noise_rate="Labels",
    attribute_noise_rate="Attribute values",
    trusted_error_rate="Trusted rows",
)


class Costs(AlignedSection):
    """The time to fit and to predict, and the size of the models."""

    position = 70

    def build_from_results(self, results: AlignedResults) -> Section:
        tables = [
            build_level_table(
                measure,
                title,
                caption,
                ["Method"],
                results.get_arrays(measure),
                _build_cost_panels,
                is_collapsed=measure != "fit_seconds",
            )
            for measure, (title, caption) in _COST_TABLES.items()
        ]
        return Section("Time and size", tables)


class RealisedNoise(AlignedSection):
    """The fraction of rows, labels and values that each noise model changed."""

    position = 75

    def build_from_results(self, results: AlignedResults) -> Section | None:
        measures = list(filter(results.has_measure, _RATE_TITLES))
        has_noise = (results.cells["level"] > 0).any()
        return (
            Section("Realised noise", [_build_rate_table(results, measures)])
            if measures and has_noise
            else None
        )


class EachDataset(AlignedSection):
    """Every finished cell's scores, by data set and method."""

    position = 80

    def build_from_results(self, results: AlignedResults) -> Section | None:
        if len(results.datasets) < 2:
            return None
        return Section("Each data set", [_build_dataset_table(results, metric) for metric in results.metrics])


def _build_cost_panels(array: ScoreArray) -> list[list[LevelRow]]:
    rows = zip(array.methods, array.means.T.tolist(), strict=True)
    return [[([method], map(_format_three_digits, means)) for method, means in rows]]


def _format_three_digits(value: float) -> Number:
    decimal_count = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return format_number(value, f".{min(max(decimal_count, 0), 6)}f")


def _build_rate_table(results: AlignedResults, measures: list[str]) -> Table:
    cells, keys = results.cells[results.cells["level"] > 0], [*Scenario._fields, "level"]
    rates = cells[[*keys, "dataset"]].assign(
        **{measure: get_finished_scores(cells, measure) for measure in measures}
    )
    dataset_rates = rates.groupby([*keys, "dataset"], sort=False).mean().groupby(keys, sort=False)
    columns = [(measures[0], statistic) for statistic in ("mean", "min", "max")]
    columns += [(measure, "mean") for measure in measures[1:]]
    statistics = dataset_rates.agg(["mean", "min", "max"])[columns].dropna(how="all")
    rows: list[Row] = [
        [
            Scenario(noise, setting).key,
            BLANK if is_realised else format_level_entry(level),
            *(format_number(fraction, ".1%") for fraction in fractions),
        ]
        for (noise, setting, is_realised, level), *fractions in statistics.itertuples(name=None)
    ]
    first_title, *other_titles = (_RATE_TITLES[measure] for measure in measures)
    scenario_starts = frozenset(
        index for index in range(1, len(rows)) if rows[index][0] != rows[index - 1][0]
    )
    return Table(
        "realised_noise",
        "The fraction that really changed",
        "Means over the data sets that finished. Least and most are single data sets."
        + " Trusted rows is the fraction of them whose label was wrong." * ("trusted_error_rate" in measures),
        ["Noise", "Level", first_title, "Least", "Most", *other_titles],
        [Group("", {}, rows, scenario_starts)],
        is_collapsed=len(rows) > MAX_EXPANDED_ROWS,
        label_count=2,
    )


def _build_dataset_table(results: AlignedResults, metric: str) -> Table:
    """Build the table of every finished cell, including those on data sets that the means exclude."""
    methods, datasets = results.methods, results.datasets
    has_method_columns = len(methods) <= max(MAX_METHOD_COLUMNS, len(datasets))
    labels, columns = (datasets, methods) if has_method_columns else (methods, datasets)
    can_be_bold = np.array([method not in results.oracles and len(methods) > 1 for method in methods])
    groups = []
    for scenario, level, scores in results.iterate_conditions(metric):
        oriented_scores = np.where(
            can_be_bold, orient_scores(scores.T, results.source.metrics[metric]), np.nan
        )
        entries = [
            format_with_best(row, ".4f", oriented_row)
            for row, oriented_row in zip(scores.T, oriented_scores, strict=True)
        ]
        entry_rows = entries if has_method_columns else list(map(list, zip(*entries, strict=True)))
        rows: list[Row] = [[label, *row] for label, row in zip(labels, entry_rows, strict=True)]
        groups.append(Group(scenario.format_condition(level), scenario.get_csv_keys(level), rows))
    return Table(
        f"datasets_{metric}",
        f"{format_measure_title(metric)} on each data set",
        "The best method on each data set is bold. A blank has no score.",
        ["Data set" if has_method_columns else "Method", *columns],
        groups,
        is_collapsed=True,
    )
