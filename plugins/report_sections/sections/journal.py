"""The table for a paper: data sets by methods, with deviations, significance marks and win counts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from noisesweep import FloatArray, IntArray, NoisesweepError
from noisesweep.kinds import NONE
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection, MethodComponents
from noisesweep.plugins.report_sections.comparisons import (
    PairwiseComparisons,
    compare_all_pairs,
    compare_with_control,
    get_test_columns,
    run_fold_tests,
)
from noisesweep.plugins.report_sections.findings import describe_privileged_inputs
from noisesweep.plugins.report_sections.formatting import (
    format_integer,
    format_measure_title,
    format_p_value,
    format_with_best,
    round_level,
)
from noisesweep.plugins.report_sections.names import PRIVILEGED_MARK
from noisesweep.plugins.report_sections.score_array import ScoreArray, list_conditions
from noisesweep.report import Group, Number, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.cells import METHOD_COLUMNS, join_components
from noisesweep.stats.paired import count_outcomes, holm
from noisesweep.stats.scores import ALPHA, orient_scores, round_scores

MAX_DIGITS = 10
_MARKS = frozendict({1: "↑ ", -1: "↓ "})


class Journal(AlignedSection):
    """For each condition, data sets by methods: mean ± deviation, marks, and wins, ties and losses."""

    position = 60
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section:
        if results.source.digits not in (None, *range(MAX_DIGITS + 1)):
            raise NoisesweepError(
                f"Expected digits from 0 to {MAX_DIGITS}; got digits={results.source.digits!r}."
            )
        arrays = results.main_arrays
        expanded_condition = (arrays[0], len(arrays[0].levels) - 1)
        tables = [
            _JournalTableBuilder(results, array, index).build_table(
                is_collapsed=(array, index) != expanded_condition
            )
            for array, index in list_conditions(arrays)
            if array.has_score[index].sum() > 1
        ]
        return Section("Journal tables", tables)


class _JournalTableBuilder:
    """The table of one condition. The reference of its tests is the control, or else the best mean."""

    def __init__(self, results: AlignedResults, array: ScoreArray, level_index: int) -> None:
        self.results, self.array, self.level_index = results, array, level_index
        self.methods: IntArray = np.flatnonzero(array.has_score[level_index])
        self.all_pairs = _find_family(compare_all_pairs(results)[array], level_index)
        self.family = _find_family(compare_with_control(results)[array], level_index) or self.all_pairs
        self.scale = 100 if results.source.percent else 1
        default_digits = 1 if results.source.percent else 3
        self.spec = f".{default_digits if results.source.digits is None else results.source.digits}f"

    def build_table(self, is_collapsed: bool) -> Table:
        array, level_index = self.array, self.level_index
        method_names = [array.methods[method] for method in self.methods]
        deviations, marks = self._compute_deviations(), self._compute_marks()
        rows: list[Row] = [
            [
                dataset,
                *self._format_scores(array.values[level_index, :, index], deviations[index], marks[index]),
            ]
            for index, dataset in enumerate(array.datasets)
        ]
        group = Group("", {}, rows + self._build_summary_rows(), frozenset({len(rows)}))
        scenario = array.get_scenario(level_index)
        level_suffix = f"_{100 * round_level(array.levels[level_index]):g}" * (scenario.noise != NONE)
        title = (
            f"{format_measure_title(array.measure)}{' (%)' * (self.scale > 1)}, "
            f"{array.format_condition(level_index)}"
        )
        caption = self._format_caption(not np.isnan(deviations).all(), not np.isnan(marks).all())
        table = Table(
            f"journal_{scenario.key}{level_suffix}", title, caption, ["Data set", *method_names], [group]
        )
        frames = [table.to_frame()]
        for suffix, values in (("deviation", deviations * self.scale), ("mark", marks)):
            if not np.isnan(values).all():
                frames.append(
                    pd.DataFrame(
                        values[:, self.methods], columns=[f"{name} {suffix}" for name in method_names]
                    )
                )
        heads, shared_name = _remove_shared_components(method_names, self.results.components)
        return replace(
            table,
            title=title + (shared_name and f", for {shared_name}"),
            columns=["Data set", *heads],
            is_collapsed=is_collapsed,
            data=pd.concat(frames, axis=1),
            is_compact=True,
            reference_column=1 + self.methods.tolist().index(self.family.first[0]) if self.family else None,
        )

    def _format_scores(self, means: FloatArray, deviations: FloatArray, marks: FloatArray) -> list[Number]:
        """Return one row's entries. Each argument has a value for each of the array's methods."""
        oriented_scores = np.where(
            self.array.is_competitor, orient_scores(means, self.array.higher_is_better), np.nan
        )
        entries = format_with_best(self.scale * means, self.spec, oriented_scores)

        def annotate_entry(method: int) -> Number:
            deviation = (
                "" if np.isnan(deviations[method]) else f" ± {self.scale * deviations[method]:{self.spec}}"
            )
            return entries[method]._replace(
                text=f"{_MARKS.get(marks[method], '')}{entries[method].text}{deviation}"
            )

        return list(map(annotate_entry, self.methods))

    def _compute_deviations(self) -> FloatArray:
        """Return the standard deviations over folds or seeds. Shape: (data sets, methods)."""
        deviations = np.full((len(self.array.datasets), len(self.array.methods)), np.nan)
        for dataset_index, folds in enumerate(self.results.get_fold_scores(self.array)):
            scores = folds.scores[self.level_index]
            has_several = (~np.isnan(scores)).sum(axis=1) > 1
            deviations[dataset_index, has_several] = np.nanstd(scores[has_several], axis=1, ddof=1)
        return deviations

    def _compute_marks(self) -> FloatArray:
        """Return 1 or -1 where significantly better or worse than the reference: (data sets, methods)."""
        marks = np.full((len(self.array.datasets), len(self.array.methods)), np.nan)
        if (family := self.family) is None:
            return marks
        has_reference = family.first == family.first[0]
        for dataset_index, row in enumerate(marks):
            tests = run_fold_tests(
                self.results, self.array, dataset_index, self.level_index, family.first, family.second
            )
            is_significant = holm(tests["p"], family=family.family_size) <= ALPHA
            row[family.second[has_reference]] = (np.sign(-tests["effect"]) * is_significant + 0.0)[
                has_reference
            ]
        return marks

    def _build_summary_rows(self) -> list[Row]:
        array, level_index, family = self.array, self.level_index, self.family
        if len(array.datasets) == 1:
            return []
        no_values = np.full(len(array.methods), np.nan)
        rows: list[Row] = [["Mean", *self._format_scores(array.means[level_index], no_values, no_values)]]
        if self.all_pairs and self.all_pairs.friedman:
            ranks = self.all_pairs.mean_ranks[self.methods]
            rows.append(["Mean rank", *format_with_best(ranks, ".2f", -ranks)])
        if family is None:
            return rows
        reference = family.first[0]
        advantages = round_scores(array.compute_advantages(level_index, self.methods, reference))
        is_compared = (self.methods != reference) & ~np.isnan(advantages).any(axis=1)
        counts = count_outcomes(advantages)
        for outcome in ("wins", "ties", "losses"):
            rows.append(
                [outcome.capitalize(), *map(format_integer, np.where(is_compared, counts[outcome], np.nan))]
            )
        has_reference = family.first == reference
        p_values = no_values.copy()
        p_values[family.second[has_reference]] = family.tests["p_family"][has_reference]
        p_label = get_test_columns(family.uses_nemenyi)[-1]
        return [*rows, [p_label, *map(format_p_value, p_values[self.methods].tolist())]]

    def _format_caption(self, has_deviations: bool, has_marks: bool) -> str:
        array, family = self.array, self.family
        unit = "folds" if array.measure in self.results.folds else "seeds"
        sentences = [f"Mean ± standard deviation over the {unit}."] * has_deviations
        sentences.append("The best in a row is bold.")
        sentences += ["The oracle does not compete."] * (not array.is_competitor.all())
        sentences += describe_privileged_inputs(self.results)
        if family is None:
            return " ".join(sentences)
        reference = array.methods[family.first[0]]
        scope = "all pairs" if family is self.all_pairs else "the control's comparisons"
        if has_marks:
            sentences.append(
                f"↑ and ↓: significantly better or worse than {reference} on that data set, by the corrected "
                f"resampled t-test at 5% with Holm's correction over {scope}."
            )
        if len(array.datasets) > 1:
            test = "Nemenyi's test" if family.uses_nemenyi else f"Wilcoxon's test, corrected over {scope}"
            role = "which has the best mean" if family is self.all_pairs else "the control"
            sentences.append(
                f"Wins, ties and losses are each method's against {reference}, {role}; p is from {test}."
            )
        return " ".join(sentences)


def _find_family(families: list[PairwiseComparisons], level_index: int) -> PairwiseComparisons | None:
    return next((family for family in families if family.level_index == level_index), None)


def _remove_shared_components(
    methods: list[str], components: Mapping[str, MethodComponents]
) -> tuple[list[str], str]:
    """Return column heads for `methods` without the name parts that all share, and those parts joined.

    A method that the user named as a whole keeps its name.
    """
    shared_parts, distinct_columns = [], []
    for kind in METHOD_COLUMNS:
        names = [components[method][kind] for method in methods]
        bare_names, _, parameters = zip(*(name.partition(" (") for name in names), strict=True)
        if len(set(names)) == 1:
            shared_parts.append(names[0])
        elif len(set(bare_names)) == 1 and all(text.endswith(")") for text in parameters):
            shared_parts.append(bare_names[0])
            distinct_columns.append([text[:-1] for text in parameters])
        else:
            distinct_columns.append(names)
    heads = []
    for method, *distinct_parts in zip(methods, *distinct_columns, strict=True):
        full_name = join_components(components[method].values())
        head = join_components(distinct_parts) or NONE
        is_default_name = method.removesuffix(PRIVILEGED_MARK) == full_name
        heads.append(head + method.removeprefix(full_name) if is_default_name else method)
    shared_name = join_components(shared_parts)
    return (heads, shared_name) if len(set(heads)) == len(heads) and heads != methods else (methods, "")
