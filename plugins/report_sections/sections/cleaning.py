"""What filters gain, how close they come to the oracle, and how well they detect the wrong labels."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray
from noisesweep.kinds import NONE, Kind
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.findings import describe_secondary_leads
from noisesweep.plugins.report_sections.formatting import (
    format_measure_name,
    format_measure_title,
    format_number,
    join_names,
)
from noisesweep.plugins.report_sections.layout import (
    LevelRow,
    build_level_table,
    build_mean_rows,
    build_mean_table,
)
from noisesweep.plugins.report_sections.leads import SECONDARY_ALPHA, evaluate_leads
from noisesweep.plugins.report_sections.score_array import ScoreArray, list_conditions
from noisesweep.plugins.report_sections.sections.ablations import build_ablation
from noisesweep.plugins.report_sections.sections.scores import MAX_PLOTTED_METRICS
from noisesweep.plugins.report_sections.selection import build_level_figure
from noisesweep.report import Section, Table

MIN_RELATIVE_GAP = 0.005
"""The fraction closed of a gap smaller than this, relative to the score, is dominated by sampling error."""
MAX_GAP_FINDINGS = 3
_FILTER_MEASURES = frozendict(
    filter_precision="The fraction of the flagged rows that were corrupted.",
    filter_recall="The fraction of the corrupted rows that were flagged.",
    filter_removed="The fraction of the training rows that were flagged.",
)
_NOISY_ONLY_MEASURES = ["filter_precision", "filter_recall"]


class _OracleGap(NamedTuple):
    """A filtered method's gain over its unfiltered baseline, and the oracle's gain, at each level."""

    method: str
    baseline: str
    oracle: str
    gains: FloatArray
    """NaN where the gap is under MIN_RELATIVE_GAP."""
    gaps: FloatArray


class Filters(AlignedSection):
    """Each method with and without its filter, and the fraction of the oracle's gain that it reaches."""

    position = 35
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section:
        tables, findings = build_ablation(results, Kind.FILTER)
        gaps = {
            array: array_gaps
            for array in results.main_arrays
            if (array_gaps := _compute_gaps(results, array))
        }
        findings += _describe_gaps(results, gaps)
        return Section("Filters compared", [_build_gap_table(gaps), *tables], findings=findings)


class Detection(AlignedSection):
    """How well each filter finds the wrong labels."""

    position = 37

    def build_from_results(self, results: AlignedResults) -> Section | None:
        if (detectors := results.by_detector) is None:
            return None
        metric_arrays = {
            metric: arrays
            for metric in detectors.metrics
            if metric in results.detection_metrics
            and (arrays := detectors.get_arrays(metric, noisy_only=True))
        }
        tables = [
            build_mean_table(arrays, format_measure_title(metric), "Filter", is_collapsed=False)
            for metric, arrays in metric_arrays.items()
            if metric != results.metrics[0]
        ]
        tables += [
            build_level_table(
                measure,
                format_measure_title(measure),
                f"{definition} Means over the data sets.",
                ["Filter"],
                detectors.get_arrays(measure, noisy_only=measure in _NOISY_ONLY_MEASURES),
                lambda array: [build_mean_rows(array, ".3f", marks_best=False)],
                is_collapsed=bool(metric_arrays) or measure not in _NOISY_ONLY_MEASURES,
            )
            for measure, definition in _FILTER_MEASURES.items()
        ]
        plotted_measures = [*metric_arrays, *_NOISY_ONLY_MEASURES][:MAX_PLOTTED_METRICS]
        figure = build_level_figure(detectors, "filters", plotted_measures, noisy_only=True)
        findings = []
        if metric_arrays and results.main_view is results:
            leads = evaluate_leads(
                detectors, list_conditions(next(iter(metric_arrays.values()))), SECONDARY_ALPHA
            )
            findings = describe_secondary_leads("Finding the wrong labels", "filters", leads)
        return Section("Finding the wrong labels", [figure, *tables], findings=findings)


def _compute_gaps(results: AlignedResults, array: ScoreArray) -> list[_OracleGap]:
    """Return the gap of each filtered method, against the oracle with the same action if there is one."""
    cells = results.cells.drop_duplicates("method").set_index("method")
    actions = cells.reindex(columns=["filter.action"])["filter.action"].astype(str)
    baselines = {method: results.find_variant(method, "filter", NONE) for method in array.methods}
    level_indices, gaps = np.arange(len(array.levels)), []
    for method, baseline in baselines.items():
        oracles = [
            oracle for oracle in baselines if oracle in results.oracles and baselines[oracle] == baseline
        ]
        if oracles and baseline in baselines and method not in (baseline, *oracles):
            oracle = next((oracle for oracle in oracles if actions[oracle] == actions[method]), oracles[0])
            baseline_index = array.methods.index(baseline)
            gains, oracle_gains = (
                array.compute_advantages(level_indices, array.methods.index(name), baseline_index).mean(
                    axis=1
                )
                for name in (method, oracle)
            )
            oracle_gains[np.array(array.levels) == 0] = np.nan
            is_large = oracle_gains > MIN_RELATIVE_GAP * np.abs(array.means[:, baseline_index])
            gaps.append(_OracleGap(method, baseline, oracle, np.where(is_large, gains, np.nan), oracle_gains))
    return gaps


def _build_gap_table(gaps: dict[ScoreArray, list[_OracleGap]]) -> Table:
    def build_panels(array: ScoreArray) -> list[list[LevelRow]]:
        def build_row(method: str, statistic: str, values: FloatArray, spec: str) -> LevelRow:
            return [method, statistic], [format_number(value, spec) for value in values.tolist()]

        return [
            [build_row(gap.method, "closed", gap.gains / gap.gaps, ".0%") for gap in gaps[array]],
            [build_row(gap.method, "gap", gap.gaps, "+.4f") for gap in gaps[array]],
        ]

    caption = (
        "The gap is what the oracle, which knows the wrong labels, gains over no cleaning with the same "
        "learner and action. Closed is the fraction of it that the filter gains: 0% is no cleaning, and 100% "
        f"the oracle. It is blank where the gap is under {MIN_RELATIVE_GAP:.1%} of the score. "
        "Fractions of different gaps are not comparable."
    )
    title = "The gap to the oracle that each method closes"
    return build_level_table("gap_closed", title, caption, ["Method", "Figure"], list(gaps), build_panels)


def _describe_gaps(results: AlignedResults, gaps: dict[ScoreArray, list[_OracleGap]]) -> list[str]:
    """Return a finding for each denominator, which ranks only the filters that have that denominator."""
    terms: dict[str, dict[tuple, tuple[float, float]]] = defaultdict(dict)
    for array, array_gaps in gaps.items():
        for gap in array_gaps:
            for index in np.flatnonzero(~np.isnan(gap.gains)):
                filter_terms = terms[results.components[gap.method]["filter"]]
                filter_terms[gap.oracle, array, index] = gap.gains[index], gap.gaps[index]
    if not terms:
        has_gap = any(not np.isnan(gap.gaps).all() for array_gaps in gaps.values() for gap in array_gaps)
        return ["The oracle gains next to nothing over no cleaning, so there is no gap to close."] * has_gap
    fractions: dict[tuple, dict[str, float]] = defaultdict(dict)
    for name, filter_terms in terms.items():
        total_gain, total_gap = np.sum(list(filter_terms.values()), axis=0)
        fractions[tuple(filter_terms)][name] = total_gain / total_gap
    findings = []
    for denominator, filter_fractions in list(fractions.items())[:MAX_GAP_FINDINGS]:
        oracles = (
            join_names((oracle for oracle, _, _ in denominator), 3) if len(fractions) > 1 else "the oracle"
        )
        ranking = sorted(filter_fractions.items(), key=lambda item: -item[1])
        findings.append(
            f"Of the gap in {format_measure_name(results.metrics[0])} between no cleaning and {oracles}, "
            f"{join_names(f'{name} closes {fraction:.0%}' for name, fraction in ranking)}."
        )
    return findings
