"""A comparison of the noise models."""

import numpy as np
import pandas as pd

from noisesweep import FloatArray
from noisesweep._utils.formatting import format_count
from noisesweep.plugins.report_sections import figures
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.formatting import (
    format_level,
    format_measure_name,
    format_number,
    join_names,
)
from noisesweep.plugins.report_sections.score_array import collect_levels, find_common_datasets
from noisesweep.report import Group, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.scores import orient_scores, round_scores

MIN_FIGURE_SCENARIOS = 4
MAX_EXPANDED_SCENARIOS = 12


class NoiseModels(AlignedSection):
    """The mean over the methods under each noise model, harshest first."""

    position = 45
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section | None:
        arrays = results.main_arrays
        if len({array.scenario.noise for array in arrays}) < 2:
            return None
        measure, levels = results.metrics[0], collect_levels(arrays)
        scores = _stack_scores(results, levels)
        # Every mean covers the same pairs of a method and a data set.
        is_complete, is_common = find_common_datasets(~np.isnan(scores))
        if not is_common.any():
            return None
        means = np.where(is_complete, scores[..., is_common].mean(axis=2), np.nan)
        oriented_scores = round_scores(orient_scores(means, results.source.metrics[measure]))
        sort_index = max(
            range(len(levels)), key=lambda index: (levels[index] > 0, is_complete[:, index].sum(), index)
        )
        order = [
            index
            for index in np.argsort(oriented_scores[:, sort_index], kind="stable")
            if is_complete[index].any()
        ]
        titles = [arrays[index].scenario.title for index in order]
        common_mask = is_common.reshape(len(results.methods), len(results.datasets))
        datasets = [results.datasets[index] for index in np.flatnonzero(common_mask.any(axis=0))]
        methods, measure_name = (
            format_count(int(common_mask.any(axis=1).sum()), "method"),
            format_measure_name(measure),
        )
        caption = (
            f"Mean {measure_name} over the {methods} and {format_count(len(datasets), 'data set')} that "
            f"every figure has, harshest at {format_level(levels[sort_index])} first. "
            "One level can mean different amounts of change in different models."
        )
        rows: list[Row] = [
            [title, *map(format_number, row)]
            for title, row in zip(titles, means[order].tolist(), strict=True)
        ]
        table = Table(
            "noise_models",
            f"Mean {measure_name} by noise model",
            caption,
            ["Noise", *map(format_level, levels)],
            [Group("", {}, rows)],
            is_collapsed=len(titles) > MAX_EXPANDED_SCENARIOS,
        )
        figure = figures.make_figure(
            "noise_models", caption, lambda: figures.draw_dot_plot(titles, levels, means[order], measure)
        )
        findings = _describe_range(
            f"At {format_level(levels[sort_index])}, mean {measure_name} over {methods}",
            pd.Series(means[order, sort_index], titles).dropna(),
        )
        notices = []
        if any(array.datasets != datasets for array in arrays):
            notices.append(
                f"Noise models are compared on the data sets that all have: {join_names(datasets, 40)}."
            )
        parts = [figure if len(titles) >= MIN_FIGURE_SCENARIOS else None, table]
        return Section("Noise models compared", parts, findings=findings, notices=notices)


def _stack_scores(results: AlignedResults, levels: list[float]) -> FloatArray:
    """Return the competitors' scores in the main arrays. Shape: (arrays, levels, methods * data sets)."""
    arrays = results.main_arrays
    scores = np.full((len(arrays), len(levels), len(results.methods), len(results.datasets)), np.nan)
    for array_scores, array in zip(scores, arrays, strict=True):
        axes = ((levels, array.levels), (results.methods, array.methods), (results.datasets, array.datasets))
        indices = np.ix_(*(pd.Index(labels).get_indexer(subset) for labels, subset in axes))
        array_scores[indices] = np.where(array.is_competitor[:, None], array.values, np.nan)
    return scores.reshape(len(arrays), len(levels), -1)


def _describe_range(subject: str, means: pd.Series) -> list[str]:
    """Return a finding with the first and last of the sorted `means`, unless they print alike."""
    texts = [f"{mean:.4f}" for mean in means]
    if len(set(texts)) < 2:
        return []
    return [
        f"{subject} ranges between {texts[0]} under {means.index[0]} and {texts[-1]} under {means.index[-1]}."
    ]
