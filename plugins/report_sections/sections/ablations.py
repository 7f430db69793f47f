"""Ablations: each method against its baseline, which is the same method without one component."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from noisesweep import BoolArray, IntArray
from noisesweep._utils.formatting import format_count
from noisesweep.kinds import NONE, Kind
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.comparisons import (
    BAYESIAN_COLUMNS,
    BAYESIAN_NOTE,
    TestResults,
    describe_test_columns,
    format_bayesian_entries,
    format_test_entries,
    format_test_name,
    get_test_columns,
    run_tests,
)
from noisesweep.plugins.report_sections.formatting import (
    BLANK,
    format_integer,
    format_measure_name,
    format_measure_title,
    format_p_value,
    format_with_best,
    join_names,
)
from noisesweep.plugins.report_sections.layout import (
    LevelRow,
    build_array_group,
    build_level_table,
    format_level_entry,
)
from noisesweep.plugins.report_sections.score_array import ScoreArray
from noisesweep.plugins.report_sections.sections.scores import get_robustness_metrics
from noisesweep.report import Number, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.paired import datasets_needed, holm
from noisesweep.stats.scores import ALPHA, orient_scores, round_scores

MAX_LISTED_COMPONENTS = 4


class Ensembles(AlignedSection):
    """Each method with and without its ensemble."""

    position = 30
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section:
        tables, findings = build_ablation(results, Kind.ENSEMBLE)
        return Section("With and without an ensemble", tables, findings=findings)


@dataclass(frozen=True)
class _Ablation:
    """The tests of one array's methods against their baselines, with an entry for each pair and level."""

    array: ScoreArray
    level_indices: IntArray
    methods: IntArray
    baselines: IntArray
    tests: TestResults
    is_distinct: BoolArray
    """False for a comparison on clean cells that an earlier array already holds."""


def find_ablation_pairs(
    results: AlignedResults, array: ScoreArray, kind: Kind
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the level, method and baseline indices of each ablation of `kind` in `array`."""
    indices = {method: index for index, method in enumerate(array.methods)}
    entries = [
        (level_index, indices[method], indices[baseline])
        for method in array.methods
        if results.components[method][kind.key] != NONE
        and method not in results.oracles
        and (baseline := results.find_variant(method, kind.key, NONE) or "") in indices
        for level_index in np.flatnonzero(
            array.has_score[:, indices[method]] & array.has_score[:, indices[baseline]]
        )
    ]
    level_indices, methods, baselines = np.array(entries, dtype=np.int64).reshape(-1, 3).T
    is_paired = ~np.isnan(array.compute_advantages(level_indices, methods, baselines)).any(axis=1)
    return level_indices[is_paired], methods[is_paired], baselines[is_paired]


def build_ablation(results: AlignedResults, kind: Kind) -> tuple[list[Table], list[str]]:
    """Return the tables and findings that compare each method with and without its component of `kind`."""
    if not (main_ablations := _run_ablation_tests(results, results.metrics[0], kind)):
        return [], []
    is_collapsed = kind is not Kind.ENSEMBLE or len(results.datasets) < datasets_needed()
    robustness_tables = [
        replace(_build_summary_table(ablations, kind), is_collapsed=is_collapsed)
        for metric in get_robustness_metrics(results)
        if metric != results.metrics[0] and (ablations := _run_ablation_tests(results, metric, kind))
    ]
    tables = [
        _build_summary_table(main_ablations, kind),
        *robustness_tables,
        _build_gain_table(main_ablations, kind),
    ]
    return tables, [_describe_gains(results, main_ablations, kind)]


def _run_ablation_tests(results: AlignedResults, metric: str, kind: Kind) -> list[_Ablation]:
    """Test each ablation of `kind`, with Holm's correction over the distinct comparisons of all arrays."""
    ablations, family_indices, index_by_key = [], [], dict[tuple, int]()
    for array in results.get_arrays(metric):
        level_indices, methods, baselines = find_ablation_pairs(results, array, kind)
        if len(level_indices):
            conditions = [array.get_condition_key(index)[:-1] for index in range(len(array.levels))]
            keys = [
                (conditions[index], array.methods[method])
                for index, method in zip(level_indices, methods, strict=True)
            ]
            is_distinct = np.array([key not in index_by_key for key in keys])
            family_indices.append([index_by_key.setdefault(key, len(index_by_key)) for key in keys])
            tests = run_tests(results, array, level_indices, methods, baselines)
            ablations.append(_Ablation(array, level_indices, methods, baselines, tests, is_distinct))
    adjusted_p = holm([p for ablation in ablations for p in ablation.tests["p"][ablation.is_distinct]])
    for ablation, indices in zip(ablations, family_indices, strict=True):
        ablation.tests["p_family"] = adjusted_p[indices]
    return ablations


def _describe_family(ablations: list[_Ablation]) -> str:
    family = format_count(
        sum(int(ablation.is_distinct.sum()) for ablation in ablations), "distinct comparison"
    )
    test = format_test_name(ablation.array for ablation in ablations)
    return (
        f"p is from {test}, two-sided; p Holm corrects it over the table's {family}. Bold p is 0.05 or less."
    )


def _build_summary_table(ablations: list[_Ablation], kind: Kind) -> Table:
    metric = ablations[0].array.measure
    by_array = {ablation.array: ablation for ablation in ablations}
    return build_level_table(
        f"{kind.key}_{metric}",
        f"{format_measure_title(metric)} with and without the {kind.noun}",
        "Best counts the data sets on which a method is the better of the two; equal scores count for both. "
        f"{_describe_family(ablations)}",
        ["Statistic", "Method"],
        list(by_array),
        lambda array: (
            _build_pair_rows(by_array[array], method) for method in np.unique(by_array[array].methods)
        ),
    )


def _build_pair_rows(ablation: _Ablation, method: int) -> Iterator[LevelRow]:
    array, entry_mask = ablation.array, ablation.methods == method
    baseline, level_indices = ablation.baselines[entry_mask][0], ablation.level_indices[entry_mask]
    advantages = round_scores(array.compute_advantages(level_indices, method, baseline))

    def build_row(statistic: str, row_method: int, entries: Iterable[Number]) -> LevelRow:
        by_level = dict(zip(level_indices.tolist(), entries, strict=True))
        return [statistic, array.methods[row_method]], [
            by_level.get(index, BLANK) for index in range(len(array.levels))
        ]

    pair_means = array.means[np.ix_(level_indices, [baseline, method])]
    mean_columns = [
        format_with_best(means, ".4f", orient_scores(means, array.higher_is_better)) for means in pair_means
    ]
    for row_method, *entries in zip((baseline, method), *mean_columns, strict=True):
        yield build_row("Mean", row_method, entries)
    for row_method, is_best in ((baseline, advantages <= 0), (method, advantages >= 0)):
        yield build_row("Best", row_method, map(format_integer, is_best.sum(axis=1)))
    if not np.isnan(ablation.tests["p"][entry_mask]).all():
        for statistic, field in (("p", "p"), ("p Holm", "p_family")):
            yield build_row(
                statistic, method, map(format_p_value, ablation.tests[field][entry_mask].tolist())
            )


def _build_gain_table(ablations: list[_Ablation], kind: Kind) -> Table:
    groups = []
    for ablation in ablations:
        array = ablation.array
        entries = zip(ablation.level_indices, ablation.methods, ablation.baselines, strict=True)
        rows: list[Row] = [
            [
                array.methods[method],
                format_level_entry(array.levels[level_index]),
                *format_test_entries(ablation.tests, entry_index),
                *format_bayesian_entries(array, level_index, method, baseline),
            ]
            for entry_index, (level_index, method, baseline) in enumerate(entries)
        ]
        groups.append(
            build_array_group(array, rows, (np.flatnonzero(np.diff(ablation.methods)) + 1).tolist())
        )
    definitions = describe_test_columns(ablation.array for ablation in ablations)
    return Table(
        f"{kind.key}_gain",
        f"The {kind.noun}'s gain in {format_measure_name(ablations[0].array.measure)}, with effect sizes",
        f"Each method against itself without the {kind.noun}. {definitions} {_describe_family(ablations)} "
        f"{BAYESIAN_NOTE}",
        ["Method", "Level", *get_test_columns(), *BAYESIAN_COLUMNS],
        groups,
        is_collapsed=True,
        label_count=2,
    )


def _describe_gains(results: AlignedResults, ablations: list[_Ablation], kind: Kind) -> str:
    components = np.array(
        [
            results.components[ablation.array.methods[method]][kind.key]
            for ablation in ablations
            for method in ablation.methods[ablation.is_distinct]
        ]
    )
    gains, effects, p = (
        np.concatenate([ablation.tests[field][ablation.is_distinct] for ablation in ablations])
        for field in ("advantage", "effect", "p_family")
    )
    dataset_count = max(len(ablation.array.datasets) for ablation in ablations)
    is_testable = (
        not np.isnan(p).all() if dataset_count == 1 else dataset_count >= datasets_needed(len(components))
    )

    def describe_component(component: str) -> str:
        mask = components == component
        counts = f"better in {(gains[mask] > 0).sum():,} of {format_count(mask.sum(), 'comparison')}"
        if is_testable:
            significant_effects = effects[mask & (p <= ALPHA)]
            counts += f", significantly in {(significant_effects > 0).sum():,}"
            if worse_count := (significant_effects < 0).sum():
                counts += f"; significantly worse in {worse_count:,}"
        return f"{gains[mask].mean():+.4f} with {component} ({counts})"

    ranking = sorted(
        dict.fromkeys(components.tolist()), key=lambda component: -gains[components == component].mean()
    )
    finding = (
        f"Against the same method with no {kind.noun}, the mean gain in "
        f"{format_measure_name(results.metrics[0])} is "
        f"{join_names(map(describe_component, ranking), MAX_LISTED_COMPONENTS)}."
    )
    if not is_testable and dataset_count >= datasets_needed():
        finding += " The data sets are too few for significance over so many comparisons."
    return finding
