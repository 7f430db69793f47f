"""The gain of one method over another against each data set's size, imbalance and overlap."""

from itertools import combinations

import numpy as np
import pandas as pd

from noisesweep.plugins.report_sections import figures
from noisesweep.plugins.report_sections.aligned import AlignedResults
from noisesweep.plugins.report_sections.comparisons import MAX_METHODS_FOR_ALL_PAIRS
from noisesweep.plugins.report_sections.formatting import format_measure_name, format_number
from noisesweep.plugins.report_sections.score_array import list_conditions
from noisesweep.plugins.report_sections.sections.diagnostics import CHARACTERISTIC_TITLES
from noisesweep.plugins.report_sections.selection import identify_methods
from noisesweep.report import Figure, Group, Table
from noisesweep.report.content import Row
from noisesweep.stats.paired import holm
from noisesweep.stats.scores import ALPHA, DECIMALS, round_scores
from noisesweep.stats.stability import run_spearman_tests

MIN_CORRELATION_DATASETS = 4
MAX_PLOTTED_COMPETITORS = 4
MAX_LISTED_CORRELATIONS = 3
_SIZE_TITLE = "Training rows"
_SENTENCE_NAMES = frozendict({_SIZE_TITLE: "number of training rows", "Imbalance ratio": "imbalance ratio"})


def build_dataset_gain_parts(results: AlignedResults) -> tuple[list[Table | Figure], list[str]]:
    """Return the figure, tables and findings. The reference is the control, or else the best mean."""
    oriented_scores = _average_over_conditions(results)
    characteristics = _get_characteristics(results).reindex(oriented_scores.index).dropna(axis=1, how="all")
    if min(oriented_scores.shape) < 2 or characteristics.empty:
        return [], []
    ranking = (
        oriented_scores.mean().round(DECIMALS).sort_values(ascending=False, kind="stable").index.tolist()
    )
    reference: str = next((method for method in ranking if method == results.control), ranking[0])
    competitors = [method for method in ranking if method != reference]
    gains = oriented_scores[competitors].rsub(oriented_scores[reference], axis=0).round(DECIMALS) + 0.0
    title = f"The gain of {reference} over each other method, by data set"
    definition = (
        f"The gain is the lead in {format_measure_name(results.metrics[0])}, averaged over the conditions "
        "with noise, if there are any."
    )
    if CHARACTERISTIC_TITLES["nn_error"] in characteristics:
        definition += " Classes overlap more as the 1-NN error rises and the Fisher ratio falls."
    parts: list[Table | Figure] = [_build_gain_table(title, definition, characteristics, gains)]
    if len(oriented_scores) < MIN_CORRELATION_DATASETS:
        return parts, []
    methods = identify_methods(results, results.cells, competitors[:MAX_PLOTTED_COMPETITORS])
    caption = f"{title}. {definition}"
    if len(competitors) > MAX_PLOTTED_COMPETITORS:
        caption += f" Shown: the {MAX_PLOTTED_COMPETITORS} best of the other methods."
    figure = figures.make_figure(
        "dataset_gains",
        caption,
        lambda: figures.draw_dataset_gains(characteristics, gains, methods, f"Gain of {reference}"),
    )
    pairs = [(reference, method) for method in competitors]
    if len(ranking) <= MAX_METHODS_FOR_ALL_PAIRS:
        pairs += combinations(competitors, 2)
    correlation_table, findings = _correlate_gains(oriented_scores, characteristics, pairs, definition)
    return [figure, *parts, correlation_table], findings


def _average_over_conditions(results: AlignedResults) -> pd.DataFrame:
    """Return each competitor's oriented score on each data set, averaged over the noisy conditions."""
    conditions = [
        (array, level_index)
        for array, level_index in list_conditions(results.main_arrays)
        if not array.find_unpaired_methods(level_index)
    ]
    conditions = [(array, index) for array, index in conditions if array.levels[index] > 0] or conditions
    frames = [
        pd.DataFrame(array.oriented_scores[index].T, array.datasets, array.methods).iloc[
            :, np.sort(array.rank_competitors(index))
        ]
        for array, index in conditions
    ]
    if not frames:
        return pd.DataFrame()
    methods = max((frame.columns for frame in frames), key=len)
    return pd.concat(frames)[methods].dropna().groupby(level=0, sort=False).mean()


def _get_characteristics(results: AlignedResults) -> pd.DataFrame:
    """Return each data set's mean training rows, and its imbalance and overlap before noise."""
    columns = {f"{name}_clean": title for name, title in CHARACTERISTIC_TITLES.items()}
    values = results.cells.reindex(columns=list(columns)).astype(float).rename(columns=columns)
    has_sizes = "train_rows" in results.folds
    values.insert(0, _SIZE_TITLE, results.folds.groupby("row")["train_rows"].mean() if has_sizes else np.nan)
    return values.groupby(results.cells["dataset"]).mean().round(DECIMALS)


def _build_gain_table(title: str, caption: str, characteristics: pd.DataFrame, gains: pd.DataFrame) -> Table:
    specs = [",.0f" if column == _SIZE_TITLE else ".3f" for column in characteristics] + [
        "+.4f"
    ] * gains.shape[1]
    values = pd.concat([characteristics, gains.add_prefix("Over ")], axis=1)
    values = values.iloc[np.argsort(-gains.iloc[:, 0].to_numpy(), kind="stable")]
    rows: list[Row] = [
        [dataset, *map(format_number, row, specs, strict=True)]
        for dataset, *row in values.itertuples(name=None)
    ]
    return Table("dataset_gains", title, caption, ["Data set", *values.columns], [Group("", {}, rows)], True)


def _correlate_gains(
    oriented_scores: pd.DataFrame,
    characteristics: pd.DataFrame,
    pairs: list[tuple[str, str]],
    definition: str,
) -> tuple[Table, list[str]]:
    """Return the table of Spearman's correlations for `pairs`, and a finding if any is significant."""
    gains = round_scores(
        np.array([oriented_scores[first] - oriented_scores[second] for first, second in pairs])
    )
    tests = [run_spearman_tests(gains, values.to_numpy()) for _, values in characteristics.items()]
    correlations, p_values = np.transpose(tests, (1, 2, 0))
    adjusted_p = holm(p_values.ravel()).reshape(p_values.shape)
    rows: list[Row] = [
        [*pair, *(format_number(rho, "+.2f", p <= ALPHA) for rho, p in zip(row, row_p, strict=True))]
        for pair, row, row_p in zip(pairs, correlations.tolist(), adjusted_p, strict=True)
    ]
    caption = (
        f"Spearman's correlation over the {len(oriented_scores)} data sets, bold where significant at 5% "
        f"with Holm's correction over the table. {definition}"
    )
    columns = ["Method", "Against", *characteristics.columns]
    table = Table(
        "gain_correlations",
        "How each pair's gain depends on the data",
        caption,
        columns,
        [Group("", {}, rows)],
        True,
        2,
    )
    significant_indices = sorted(
        np.argwhere(adjusted_p <= ALPHA).tolist(), key=lambda index: p_values[*index]
    )
    clauses = [
        f"the gain of {pairs[row][0]} over {pairs[row][1]} "
        f"{'rises' if correlations[row, column] > 0 else 'falls'} with the "
        f"{_SENTENCE_NAMES.get(title := characteristics.columns[column], title)} (Spearman's rho "
        f"{correlations[row, column]:+.2f})"
        for row, column in significant_indices[:MAX_LISTED_CORRELATIONS]
    ]
    return table, [f"Across the data sets, {'; '.join(clauses)}."] * bool(clauses)
