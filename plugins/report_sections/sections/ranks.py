"""Friedman's ranks, critical-difference diagrams, and the tests of each pair of methods."""

from noisesweep.plugins.report_sections import figures
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.comparisons import (
    BAYESIAN_COLUMNS,
    BAYESIAN_NOTE,
    MAX_DIAGRAM_METHODS,
    MAX_METHODS_FOR_ALL_PAIRS,
    Families,
    PairwiseComparisons,
    compare_all_pairs,
    describe_test_columns,
    format_bayesian_entries,
    format_test_entries,
    format_test_name,
    get_test_columns,
    list_distinct_families,
)
from noisesweep.plugins.report_sections.formatting import (
    BLANK,
    format_measure_name,
    format_number,
    format_p_value,
    format_with_best,
)
from noisesweep.plugins.report_sections.layout import (
    LevelRow,
    build_array_group,
    build_level_table,
    describe_datasets,
    format_level_entry,
)
from noisesweep.plugins.report_sections.score_array import ScoreArray
from noisesweep.plugins.report_sections.selection import select_for_figures
from noisesweep.report import Figure, Group, Number, Section, Table
from noisesweep.report.content import Row

MAX_DIAGRAMS = 9


class Ranks(AlignedSection):
    """Mean ranks, their diagrams, and the test of each pair of methods."""

    position = 55
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section | None:
        families = compare_all_pairs(results)
        if not (distinct_families := list_distinct_families(families)):
            return None
        uses_nemenyi = distinct_families[0].uses_nemenyi
        rankings = {
            array: array_rankings
            for array in families
            if (array_rankings := [family for family in families[array] if family.friedman])
        }
        parts = [
            _build_diagrams(results, rankings, uses_nemenyi),
            _build_rank_table(results, rankings, uses_nemenyi),
            _build_leader_table(families, uses_nemenyi),
            _build_pair_table(families, uses_nemenyi),
        ]
        introduction = "These tests allow for all pairs of methods, so they are stricter than the control's."
        return Section(
            "Ranks and tests", parts, introduction if results.control and len(results.methods) > 2 else ""
        )


def _build_diagrams(results: AlignedResults, rankings: Families, uses_nemenyi: bool) -> Figure | None:
    arrays = select_for_figures(results).filter_arrays(list(rankings))
    for level_count in range(MAX_DIAGRAMS, 1, -1):
        families = list_distinct_families(
            {
                array: [
                    family
                    for family in rankings[array]
                    if family.level_index in array.select_levels(level_count)
                ]
                for array in arrays
            }
        )
        if len(families) <= MAX_DIAGRAMS:
            break
    if not families:
        return None
    test = "Nemenyi's test" if uses_nemenyi else "Wilcoxon's test, with Holm's correction,"
    caption = (
        f"Mean ranks by {format_measure_name(results.metrics[0])}; 1 is best. A bar joins neighbours that "
        f"{test} cannot tell apart at "
        f"5%{': their ranks are within the critical difference, CD' * uses_nemenyi}. p is Friedman's."
    )
    if len(families) < (condition_count := len(list_distinct_families(rankings))):
        caption += f" The tables have all {condition_count} conditions."
    if max(len(family.competitors) for family in families) > MAX_DIAGRAM_METHODS:
        caption += f" Only the {MAX_DIAGRAM_METHODS} best ranks are drawn."
    return figures.make_figure("critical_differences", caption, lambda: figures.draw_rank_diagrams(families))


def _build_rank_table(results: AlignedResults, rankings: Families, uses_nemenyi: bool) -> Table:
    def build_panels(array: ScoreArray) -> list[list[LevelRow]]:
        families = {family.level_index: family for family in rankings[array]}
        columns = [_format_rank_column(array, families.get(index)) for index in range(len(array.levels))]
        labels = [*array.methods, "Friedman p", "Critical difference"]
        rows: list[LevelRow] = [
            ([label], row) for label, *row in zip(labels, *columns, strict=True) if set(row) != {BLANK}
        ]
        return [rows[: -1 - uses_nemenyi], rows[-1 - uses_nemenyi :]]

    caption = "1 is best. p is Friedman's test in Iman and Davenport's form."
    caption += " The critical difference is Nemenyi's at 5%." * uses_nemenyi
    title = f"Mean rank by {format_measure_name(results.metrics[0])}"
    return build_level_table("ranks", title, caption, ["Method"], list(rankings), build_panels)


def _format_rank_column(array: ScoreArray, family: PairwiseComparisons | None) -> list[Number]:
    if family is None or family.friedman is None:
        return [BLANK] * (len(array.methods) + 2)
    return [
        *format_with_best(family.mean_ranks, ".2f", -family.mean_ranks),
        format_p_value(family.friedman.p),
        format_number(family.friedman.critical_difference(), ".2f") if family.uses_nemenyi else BLANK,
    ]


def _describe_tests(families: Families, uses_nemenyi: bool) -> str:
    test = (
        "p is from Nemenyi's test, which allows for"
        if uses_nemenyi
        else f"p is from {format_test_name(families)}, two-sided; p Holm corrects it over"
    )
    return (
        f"{describe_test_columns(families, uses_nemenyi)} {test} all pairs of methods at that noise model "
        "and level."
    )


def _build_leader_table(families: Families, uses_nemenyi: bool) -> Table:
    def build_row(family: PairwiseComparisons) -> Row:
        return [
            format_level_entry(family.array.levels[family.level_index]),
            *(family.array.methods[method] for method in family.competitors[:2]),
            *format_test_entries(family.tests, 0),
            *format_bayesian_entries(family.array, family.level_index, *family.competitors[:2]),
        ]

    return Table(
        "leaders",
        "The best mean against the runner-up",
        f"{_describe_tests(families, uses_nemenyi)} {BAYESIAN_NOTE}",
        ["Level", "Leader", "Runner-up", *get_test_columns(uses_nemenyi), *BAYESIAN_COLUMNS],
        [
            build_array_group(array, list(map(build_row, families[array])))
            for array in families
            if families[array]
        ],
        is_collapsed=any(len(array.methods) > 2 and len(array.datasets) > 1 for array in families),
        label_count=3,
    )


def _build_pair_table(families: Families, uses_nemenyi: bool) -> Table | None:
    distinct_families = list_distinct_families(families)
    if (max_method_count := max(len(family.competitors) for family in distinct_families)) < 3:
        return None
    caption = _describe_tests(families, uses_nemenyi)
    if max_method_count > MAX_METHODS_FOR_ALL_PAIRS:
        caption += (
            f" With over {MAX_METHODS_FOR_ALL_PAIRS} methods, only the best mean's pairs and those drawn are "
            "tested."
        )
    return Table(
        "pairs",
        "Each pair of methods",
        caption,
        ["Method", "Against", *get_test_columns(uses_nemenyi)],
        list(map(_build_pair_group, distinct_families)),
        is_collapsed=True,
        label_count=2,
    )


def _build_pair_group(family: PairwiseComparisons) -> Group:
    array, level_index = family.array, family.level_index
    rows: list[Row] = [
        [array.methods[first], array.methods[second], *format_test_entries(family.tests, pair_index)]
        for pair_index, (first, second) in enumerate(zip(family.first, family.second, strict=True))
    ]
    keys = array.get_scenario(level_index).get_csv_keys(array.levels[level_index])
    return Group(f"{family.condition}, {describe_datasets(array)}", keys, rows)
