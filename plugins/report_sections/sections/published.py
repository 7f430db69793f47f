"""A comparison with the results that a study published."""

import numpy as np

from noisesweep import FloatArray
from noisesweep._utils.formatting import format_count
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.comparisons import compare_all_pairs
from noisesweep.plugins.report_sections.formatting import format_measure_name, format_number, join_names
from noisesweep.plugins.report_sections.layout import LevelRow, build_level_table
from noisesweep.plugins.report_sections.papers import Paper, read_paper
from noisesweep.plugins.report_sections.score_array import ScoreArray
from noisesweep.report import Section, Table
from noisesweep.stats.cells import format_values, get_parameter_columns

RANK = "rank"


class Published(AlignedSection):
    """A paper's figures beside ours, and how the sweep differs from the paper's."""

    position = 20

    def build_from_results(self, results: AlignedResults) -> Section | None:
        if not results.source.published:
            return None
        paper = _rename_paper(results, read_paper(results.source.published))
        tables, errors = list[Table](), {}
        for measure in dict.fromkeys(measure for measure, _, _ in paper.scores):
            means = {array: array.means for array in results.get_arrays(measure)}
            values = _get_comparable_ranks(results, paper) if measure == RANK else means
            table, errors[measure] = _build_table(
                paper, measure, values, is_collapsed=bool(tables) and measure != RANK
            )
            tables.append(table)
        if not any(errors.values()):
            return None
        differences = _list_design_differences(results, paper)
        caveat = f" This sweep differs from the paper: {'; '.join(differences)}." if differences else ""
        findings = []
        if main_errors := errors.get(results.metrics[0]):
            findings.append(
                f"The {len(main_errors)} published means of {format_measure_name(results.metrics[0])} and "
                f"ours differ by {np.mean(main_errors):.4f} on average and {max(main_errors):.4f} at "
                f"most.{caveat}"
            )
        introduction = f"The published figures are from {paper.metadata['source']}.{caveat}"
        return Section("Beside the published results", tables, introduction, findings)


def _rename_paper(results: AlignedResults, paper: Paper) -> Paper:
    """Return `paper` with the display names of its noise models and methods."""
    noises, methods = results.get_display_names("noise"), results.get_display_names("method")
    scores = {
        (measure, noises.get(noise, noise), methods.get(method, method)): values
        for (measure, noise, method), values in paper.scores.items()
    }
    return Paper(paper.metadata, scores)


def _get_comparable_ranks(results: AlignedResults, paper: Paper) -> dict[ScoreArray, FloatArray]:
    """Return the mean ranks by accuracy of each array that has exactly the methods that `paper` ranks."""
    ranks = {}
    for array, families in compare_all_pairs(results).items():
        paper_methods = {method for *key, method in paper.scores if key == [RANK, array.scenario.key]}
        if array.measure == "accuracy" and paper_methods == set(array.methods) and array.has_score.all():
            ranks[array] = np.array([family.mean_ranks for family in families])
    return ranks


def _build_table(
    paper: Paper, measure: str, values: dict[ScoreArray, FloatArray], *, is_collapsed: bool
) -> tuple[Table, list[float]]:
    """Return the table of `values` beside the published ones, and the absolute differences in it."""
    decimal_count, errors = 2 if measure == RANK else 4, []

    def build_panels(array: ScoreArray) -> list[list[LevelRow]]:
        panels: list[list[LevelRow]] = []
        for method, our_values in zip(array.methods, values[array].T, strict=True):
            scores = paper.scores.get((measure, array.scenario.key, method), {})
            paper_values = np.array([scores.get(level, np.nan) for level in array.levels])
            differences = np.round(our_values - paper_values, decimal_count) + 0.0
            if not np.isnan(differences).all():
                errors.extend(np.abs(differences[~np.isnan(differences)]).tolist())
                rows = (
                    ("ours", our_values, ""),
                    ("published", paper_values, ""),
                    ("difference", differences, "+"),
                )
                panels.append(
                    [
                        (
                            [method, label],
                            [format_number(value, f"{sign}.{decimal_count}f") for value in row.tolist()],
                        )
                        for label, row, sign in rows
                    ]
                )
        return panels

    table = build_level_table(
        f"published_{measure}",
        f"Mean {format_measure_name(measure)}, ours and published",
        "The difference is ours less theirs. A blank was not published.",
        ["Method", "Figure"],
        list(values),
        build_panels,
        is_collapsed=is_collapsed,
    )
    return table, errors


def _list_design_differences(results: AlignedResults, paper: Paper) -> list[str]:
    """Return a clause for each difference from `paper` in data sets or protocol."""
    paper_datasets = paper.metadata["datasets"].split()
    base_names = {
        label: name.rpartition("/")[2] for name, label in results.get_display_names("dataset").items()
    }
    array_datasets = [{base_names[label] for label in array.datasets} for array in results.main_arrays]
    clauses = []
    if missing_datasets := [
        name for name in paper_datasets if not all(name in names for names in array_datasets)
    ]:
        clauses.append(
            f"it lacks {len(missing_datasets)} of the paper's {len(paper_datasets)} data sets "
            f"({join_names(missing_datasets, 4)})"
        )
    if extra_datasets := sorted(set().union(*array_datasets) - set(paper_datasets)):
        clauses.append(
            f"it has {format_count(len(extra_datasets), 'other data set')} ({join_names(extra_datasets, 4)})"
        )
    for column in get_parameter_columns(results.cells, "protocol"):
        value = format_values(results.cells[column].head(1))[0]
        if value != paper.metadata.get(column, value):
            clauses.append(f"{column} is {value}, not {paper.metadata[column]}")
    return clauses
