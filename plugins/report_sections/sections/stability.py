"""How much the report's conclusions depend on the seeds, the repeats, the data sets and the noise model."""

import math
from itertools import combinations

import numpy as np
import pandas as pd

from noisesweep import FloatArray, IntArray
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.comparisons import get_paired_samples
from noisesweep.plugins.report_sections.formatting import (
    BLANK,
    format_integer,
    format_measure_name,
    format_number,
    format_p_value,
)
from noisesweep.plugins.report_sections.layout import (
    MAX_EXPANDED_ROWS,
    LevelRow,
    build_array_group,
    build_level_table,
    format_level_entry,
)
from noisesweep.plugins.report_sections.leads import (
    MAIN_ALPHA,
    Lead,
    evaluate_main_leads,
    find_crossing,
    select_array_leads,
)
from noisesweep.plugins.report_sections.score_array import ScoreArray, average_known
from noisesweep.plugins.report_sections.sections.dataset_gains import build_dataset_gain_parts
from noisesweep.report import Group, Number, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.scores import orient_scores, round_scores
from noisesweep.stats.stability import (
    MAX_SAMPLE_SIZE,
    POWER,
    compute_rank_agreement,
    estimate_lead_probabilities,
    estimate_required_datasets,
    estimate_required_folds,
    estimate_required_repeats,
)

MAX_METHODS_FOR_ALL_CROSSINGS = 6
MAX_AGREEMENT_COLUMNS = 8


class Stability(AlignedSection):
    """Lead probabilities, crossing intervals, variation between repeats, and where each method gains."""

    position = 12
    needs = ("difficulty",)
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section:
        leads = evaluate_main_leads(results)
        gain_parts, findings = build_dataset_gain_parts(results)
        parts = [
            _build_lead_table(results, leads),
            _build_crossing_table(results),
            _build_sample_size_table(results, leads),
            _build_variation_table(results),
            _build_agreement_table(results),
            *gain_parts,
        ]
        return Section("How stable is this?", parts, findings=findings)


def _compute_repeat_scores(results: AlignedResults, array: ScoreArray) -> list[FloatArray]:
    """Return each data set's mean over the folds of each repeat. Shape: (levels, methods, seeds, repeats)."""
    all_folds = results.get_fold_scores(array)
    repeat_count = 1 + max(folds.repeat_indices.max(initial=0) for folds in all_folds)
    repeat_scores = []
    for dataset_index, folds in enumerate(all_folds):
        seed_values = array.seed_values[:, :, dataset_index]
        scores = np.full((*seed_values.shape, repeat_count), np.nan)
        for seed, repeat in set(zip(folds.seed_indices, folds.repeat_indices, strict=True)):
            fold_mask = (folds.seed_indices == seed) & (folds.repeat_indices == repeat)
            scores[:, :, seed, repeat] = average_known(folds.scores[:, :, fold_mask])
        # A cell whose folds are not stored counts as one repeat.
        scores[..., 0] = np.where(np.isnan(scores).all(axis=-1), seed_values, scores[..., 0])
        repeat_scores.append(scores)
    return repeat_scores


def _select_shared_repeats(
    repeat_scores: list[FloatArray], level_index: int, methods: IntArray
) -> list[FloatArray]:
    """Return each data set's scores, of shape (methods, repeats), in the repeats that all `methods` have."""
    flat_scores = [scores[level_index, methods].reshape(len(methods), -1) for scores in repeat_scores]
    return [scores[:, ~np.isnan(scores).any(axis=0)] for scores in flat_scores]


def _build_lead_table(results: AlignedResults, leads: list[Lead]) -> Table:
    has_seeds = any(array.seed_values.shape[-1] > 1 for array in results.main_arrays)
    groups = []
    for array in results.main_arrays:
        repeat_scores, rows = _compute_repeat_scores(results, array), list[Row]()
        for level_index, lead in select_array_leads(leads, array).items():
            competitors = array.rank_competitors(level_index)
            scores = _select_shared_repeats(repeat_scores, level_index, competitors)
            repeat_counts = [dataset_scores.shape[1] for dataset_scores in scores]
            if min(repeat_counts) == 0 or sum(repeat_counts) < 2:
                continue
            probabilities = estimate_lead_probabilities(
                [orient_scores(values, array.higher_is_better) for values in scores]
            )
            runner_up = 1 + probabilities[1:].argmax()
            rows.append(
                [
                    format_level_entry(array.levels[level_index]),
                    lead.method,
                    format_number(probabilities[0], ".2f"),
                    array.methods[competitors[runner_up]],
                    format_number(probabilities[runner_up], ".2f"),
                    *[_count_leading_seeds(array, level_index)] * has_seeds,
                    format_p_value(lead.p)._replace(is_bold=lead.is_supported),
                ]
            )
        if rows:
            groups.append(build_array_group(array, rows))
    caption = (
        "P leads is the fraction of bootstrap samples of the data sets, and of their repeats, in which a "
        "method has the best mean. It is too confident on a few data sets, and on one it covers only the "
        "repeats. "
        + "Seeds led counts the seeds under which the method has the best mean. "
        * has_seeds
        + "p lead tests the best mean against every other method, corrected over all conditions. "
        f"The findings name a leader only where it is {MAIN_ALPHA} or less, in bold."
    )
    columns = [
        "Level",
        "Best mean",
        "P leads",
        "Next likeliest",
        "P next leads",
        *["Seeds led"] * has_seeds,
        "p lead",
    ]
    return Table(
        "lead_probability",
        "The probability of leading",
        caption,
        columns,
        groups,
        _exceeds_expanded_row_limit(groups),
        2,
    )


def _count_leading_seeds(array: ScoreArray, level_index: int) -> Number:
    """Return the fraction of the complete seeds under which the method with the best mean is best."""
    seed_means = array.seed_values[level_index, array.rank_competitors(level_index)].mean(axis=1)
    oriented_scores = round_scores(
        orient_scores(seed_means[:, ~np.isnan(seed_means).any(axis=0)], array.higher_is_better)
    )
    lead_count, seed_count = (
        int((oriented_scores[0] == oriented_scores.max(axis=0)).sum()),
        oriented_scores.shape[1],
    )
    return Number(lead_count / seed_count, f"{lead_count} of {seed_count}") if seed_count else BLANK


def _build_crossing_table(results: AlignedResults) -> Table:
    groups = []
    for array in results.main_arrays:
        level_indices, rows = np.arange(len(array.levels)), list[Row]()
        methods = np.flatnonzero(array.is_competitor).tolist()
        if len(methods) > MAX_METHODS_FOR_ALL_CROSSINGS:
            best_methods = {
                method for index in level_indices.tolist() for method in array.rank_competitors(index)[:1]
            }
            methods = [
                method
                for method in methods
                if method in best_methods or array.methods[method] == results.control
            ]
        for pair in combinations(methods, 2):
            if crossing := find_crossing(results, array, pair[0], pair[1], level_indices):
                names = [
                    array.methods[method] for method in (pair if crossing.is_falling else reversed(pair))
                ]
                rows.append([*names, *(format_number(level, ".1%") for level in crossing[:3])])
        if rows:
            groups.append(build_array_group(array, rows))
    caption = (
        "Where two mean curves cross, with a 95% interval: the levels at which a t-test over the data sets, "
        "or over the folds of one, cannot tell the methods apart. If the interval reaches the lowest or "
        "highest level, the methods may not cross at all."
    )
    if len(results.methods) > MAX_METHODS_FOR_ALL_CROSSINGS:
        caption += " Only the control and the methods with the best mean at some level are shown."
    columns = ["Ahead before", "Ahead after", "Level", "From", "To"]
    return Table(
        "crossings", "Where methods cross", caption, columns, groups, _exceeds_expanded_row_limit(groups), 2
    )


def _build_sample_size_table(results: AlignedResults, leads: list[Lead]) -> Table:
    open_leads = [lead for lead in leads if not lead.is_supported and not math.isnan(lead.p)]
    groups = []
    for array in results.main_arrays:
        if array_leads := [lead for lead in open_leads if lead.array is array]:
            repeat_scores = _compute_repeat_scores(results, array)
            rows = [
                _build_sample_size_row(results, lead, repeat_scores, MAIN_ALPHA / len(leads))
                for lead in array_leads
            ]
            groups.append(build_array_group(array, rows))
    caption = (
        f"The data sets, or else the repeats on these data sets, that would support a lead with {POWER:.0%} "
        "probability if the observed gain and its variation are the true ones. Repeats are counted over all "
        "seeds, and cannot remove the variation between data sets. A small gain is uncertain, so take these "
        "as orders of magnitude."
    )
    columns = ["Level", "Best mean", "Against", "Gain", "Data sets needed", "Repeats needed"]
    return Table(
        "open_comparisons",
        "What would resolve an open comparison",
        caption,
        columns,
        groups,
        _exceeds_expanded_row_limit(groups),
        3,
    )


def _build_sample_size_row(
    results: AlignedResults, lead: Lead, repeat_scores: list[FloatArray], alpha: float
) -> Row:
    array, level_index = lead.array, lead.level_index
    advantages = array.compute_advantages(level_index, lead.best_index, lead.closest_index)
    pair_scores = _select_shared_repeats(
        repeat_scores, level_index, np.array([lead.best_index, lead.closest_index])
    )
    dataset_count = repeat_count = math.nan
    if len(array.datasets) > 1:
        dataset_count = estimate_required_datasets(advantages, alpha)
        if all(scores.size for scores in pair_scores):
            repeat_count = estimate_required_repeats([scores[0] - scores[1] for scores in pair_scores], alpha)
    elif samples := get_paired_samples(
        results, array, np.array([level_index]), lead.best_index, lead.closest_index
    ):
        (fold_advantages,), test_ratio = samples
        folds_per_repeat = len(fold_advantages) / pair_scores[0].shape[1]
        repeat_count = np.ceil(estimate_required_folds(fold_advantages, test_ratio, alpha) / folds_per_repeat)
    return [
        format_level_entry(array.levels[level_index]),
        lead.method,
        array.methods[lead.closest_index],
        format_number(round_scores(advantages.mean(keepdims=True)).item(), "+.4f"),
        *(
            Number(math.inf, f">{MAX_SAMPLE_SIZE:,}") if count > MAX_SAMPLE_SIZE else format_integer(count)
            for count in (dataset_count, repeat_count)
        ),
    ]


def _build_variation_table(results: AlignedResults) -> Table:
    def build_panels(array: ScoreArray) -> list[list[LevelRow]]:
        repeat_means = np.mean(_compute_repeat_scores(results, array), axis=0)
        variances = {
            "repeats": average_known(_compute_variances(repeat_means)),
            "seeds": _compute_variances(array.seed_values.mean(axis=2)),
        }
        return [
            [
                ([method, source], map(format_number, np.sqrt(method_variances).tolist()))
                for method, method_variances in zip(array.methods, source_variances.T, strict=True)
            ]
            for source, source_variances in variances.items()
            if not np.isnan(source_variances).all()
        ]

    return build_level_table(
        "variation",
        f"Variation in mean {format_measure_name(results.metrics[0])} between repeats and seeds",
        "The standard deviation of a method's mean over the data sets: between the repeats of one seed, and "
        "between seeds, each of which is the mean of its repeats.",
        ["Method", "Between"],
        results.main_arrays,
        build_panels,
        is_collapsed=True,
    )


def _compute_variances(values: FloatArray) -> FloatArray:
    """Return the sample variance over the last axis, ignoring NaN. It is NaN for fewer than two values."""
    counts = (~np.isnan(values)).sum(axis=-1)
    squares = np.nansum((values - average_known(values)[..., None]) ** 2, axis=-1)
    return squares / np.where(counts > 1, counts - 1, np.nan)


def _build_agreement_table(results: AlignedResults) -> Table | None:
    arrays = [array for array in results.main_arrays if array.levels[-1] > 0]
    if len({array.scenario.noise for array in arrays}) < 2:
        return None
    means = np.full((len(arrays), len(results.methods)), np.nan)
    for row, array in zip(means, arrays, strict=True):
        noisy_means = array.means[np.array(array.levels) > 0].mean(axis=0)
        row[pd.Index(results.methods).get_indexer(array.methods)] = np.where(
            array.is_competitor, noisy_means, np.nan
        )
    agreement = compute_rank_agreement(means)
    np.fill_diagonal(agreement, np.nan)
    if np.isnan(agreement).all():
        return None
    titles = [array.scenario.title for array in arrays]
    values = np.c_[average_known(agreement), agreement]
    data = pd.DataFrame(values, pd.Index(titles, name="Noise"), ["Mean", *titles]).reset_index(
        allow_duplicates=True
    )
    column_count = 1 + len(titles) * (len(titles) <= MAX_AGREEMENT_COLUMNS)
    rows: list[Row] = [
        [title, *(format_number(tau, "+.2f") for tau in taus[:column_count])]
        for title, taus in zip(titles, values.tolist(), strict=True)
    ]
    caption = (
        "Kendall's tau between the orders of the methods under two noise models, by their means over the "
        "noisy levels: +1 is the same order, and \u22121 the reverse. Mean is over the other noise models."
    )
    columns, groups = ["Noise", *data.columns[1 : 1 + column_count]], [Group("", {}, rows)]
    return Table(
        "rank_agreement",
        "Rank agreement between noise models",
        caption,
        columns,
        groups,
        _exceeds_expanded_row_limit(groups),
        data=data,
    )


def _exceeds_expanded_row_limit(groups: list[Group]) -> bool:
    return sum(len(group.rows) for group in groups) > MAX_EXPANDED_ROWS // 3
