"""Tests of one method against each of the others."""

import math
from collections import Counter, defaultdict

from noisesweep._utils.formatting import format_count
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.comparisons import (
    BAYESIAN_COLUMNS,
    BAYESIAN_NOTE,
    PairwiseComparisons,
    compare_with_control,
    describe_test_columns,
    format_bayesian_entries,
    format_test_entries,
    format_test_name,
    get_test_columns,
    list_distinct_families,
)
from noisesweep.plugins.report_sections.findings import MAX_LISTED_CONDITIONS, describe_test_power
from noisesweep.plugins.report_sections.formatting import format_measure_name, join_names
from noisesweep.plugins.report_sections.layout import build_array_group, format_level_entry
from noisesweep.plugins.report_sections.score_array import ScoreArray
from noisesweep.report import Group, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.scores import ALPHA

_OUTCOME_PHRASES = frozendict(
    better="significantly better than",
    worse="significantly worse than",
    same="not significantly different from",
)


class Control(AlignedSection):
    """The control against each other method, with Holm's correction over just those."""

    position = 15
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section | None:
        if not results.source.control:
            return None
        families = compare_with_control(results)
        if not (distinct_families := list_distinct_families(families)):
            return Section(
                "", notices=[f"The control, {results.source.control}, has no score to compare here."]
            )
        caption = (
            f"{describe_test_columns(families)} p is from {format_test_name(families)}, "
            "two-sided; p Holm corrects it over the control's comparisons at that noise model and level. "
            f"Bold p is 0.05 or less. {BAYESIAN_NOTE}"
        )
        table = Table(
            "control",
            f"{results.control} against each other method, in {format_measure_name(results.metrics[0])}",
            caption,
            ["Level", "Against", *get_test_columns(), *BAYESIAN_COLUMNS],
            [
                _build_group(array, array_families)
                for array, array_families in families.items()
                if array_families
            ],
            label_count=2,
        )
        testable_families = [family for family in distinct_families if family.can_be_significant]
        if len(testable_families) <= MAX_LISTED_CONDITIONS:
            findings = list(map(_describe_condition, testable_families))
        else:
            findings = [_summarize_conditions(testable_families)]
        return Section(
            "Against the control", [table], findings=findings + describe_test_power(distinct_families)
        )


def _build_group(array: ScoreArray, families: list[PairwiseComparisons]) -> Group:
    rows, level_starts = list[Row](), []
    for family in families:
        level_starts.append(len(rows))
        for pair_index, (control, competitor) in enumerate(zip(family.first, family.second, strict=True)):
            rows.append(
                [
                    format_level_entry(array.levels[family.level_index]),
                    array.methods[competitor],
                    *format_test_entries(family.tests, pair_index),
                    *format_bayesian_entries(array, family.level_index, control, competitor),
                ]
            )
    return build_array_group(array, rows, level_starts[1:])


def _get_outcomes(family: PairwiseComparisons) -> dict[str, str]:
    """Return the control's key in _OUTCOME_PHRASES for each competitor that it was tested against."""
    return {
        family.array.methods[competitor]: "same" if p > ALPHA else "better" if effect > 0 else "worse"
        for competitor, p, effect in zip(
            family.second, family.tests["p_family"], family.tests["effect"], strict=True
        )
        if not math.isnan(p)
    }


def _describe_condition(family: PairwiseComparisons) -> str:
    competitors = defaultdict(list)
    for competitor, outcome in _get_outcomes(family).items():
        competitors[outcome].append(competitor)
    clauses = [
        f"{phrase} {join_names(competitors[outcome])}"
        for outcome, phrase in _OUTCOME_PHRASES.items()
        if outcome in competitors
    ]
    return f"Under {family.condition}, {family.array.methods[family.first[0]]} is {'; '.join(clauses)}."


def _summarize_conditions(families: list[PairwiseComparisons]) -> str:
    outcome_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for family in families:
        for competitor, outcome in _get_outcomes(family).items():
            outcome_counts[competitor][outcome] += 1
    clauses = [
        f"than {competitor} in {counts['better'] or 'none'}"
        + f" (worse in {counts['worse']})" * ("worse" in counts)
        for competitor, counts in outcome_counts.items()
    ]
    control = families[0].array.methods[families[0].first[0]]
    return (
        f"Of {format_count(len(families), 'condition')}, each tested separately, "
        f"{control} is significantly better {join_names(clauses)}."
    )
