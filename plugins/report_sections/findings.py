"""Sentences that say which method leads under which conditions."""

import math
from collections import Counter, defaultdict
from itertools import groupby, pairwise

import numpy as np

from noisesweep._utils.formatting import format_count
from noisesweep.kinds import NONE
from noisesweep.plugins.report_sections.aligned import AlignedResults
from noisesweep.plugins.report_sections.comparisons import PairwiseComparisons, format_test_name
from noisesweep.plugins.report_sections.formatting import (
    capitalize_first,
    format_level,
    format_measure_name,
    join_names,
)
from noisesweep.plugins.report_sections.leads import (
    Lead,
    evaluate_main_leads,
    find_crossing,
    select_array_leads,
)
from noisesweep.plugins.report_sections.names import PRIVILEGED_MARK, find_privileged_inputs
from noisesweep.plugins.report_sections.score_array import ScoreArray, list_conditions
from noisesweep.stats.paired import datasets_needed

MAX_DESCRIBED_SCENARIOS = 3
MAX_LISTED_CONDITIONS = 4
MAX_LISTED_EXCEPTIONS = 2


def describe_leads(results: AlignedResults) -> list[str]:
    """Return the findings on the main metric. They name a leader or a crossing only if it is supported."""
    arrays, leads = results.main_arrays, evaluate_main_leads(results)
    if len(arrays) <= MAX_DESCRIBED_SCENARIOS:
        return [_describe_array(results, array, select_array_leads(leads, array)) for array in arrays]
    return [_summarize_leads(leads) if leads else _describe_single_method(arrays[0])]


def describe_secondary_leads(subject: str, noun: str, leads: list[Lead]) -> list[str]:
    """Return a finding that starts with `subject` and lists the supported `leads` among the `noun`."""
    if not (leads := [lead for lead in leads if not math.isnan(lead.p)]):
        return []
    conditions = defaultdict(list)
    for lead in leads:
        if lead.is_supported:
            conditions[lead.method].append(lead.condition)
    clauses = [
        f"{method} under {join_names(titles)}"
        if len(leads) <= MAX_LISTED_CONDITIONS
        else f"{method} in {len(titles)} of {len(leads)} conditions"
        for method, titles in sorted(conditions.items(), key=lambda item: -len(item[1]))
    ]
    if open_leads := [lead for lead in leads if not lead.is_supported]:
        clauses.append("elsewhere, " * bool(clauses) + _describe_best_subset(open_leads, noun))
    return [f"{subject}, by mean {format_measure_name(leads[0].array.measure)}: {'; '.join(clauses)}."]


def describe_test_power(families: list[PairwiseComparisons]) -> list[str]:
    """Return a finding if no scores differ, or if there are too few data sets for the tables' tests."""
    if not (families := [family for family in families if not np.isnan(family.tests["wins"]).all()]):
        return []
    if not any(np.nansum(family.tests["wins"] + family.tests["losses"]) for family in families):
        return ["There is no difference between the methods: their scores are identical."]
    if not (weak_families := [family for family in families if not family.can_be_significant]):
        if any(len(family.array.datasets) > 1 for family in families):
            return []
        return [
            f"Significance is by {format_test_name([families[0].array])}, and holds for this data set only."
        ]
    family = max(weak_families, key=lambda family: len(family.array.datasets))
    conditions = join_names((family.condition for family in weak_families), MAX_LISTED_CONDITIONS)
    scope = f" under {conditions}" * (len(weak_families) < len(families))
    if (dataset_count := len(family.array.datasets)) == 1:
        return [f"No difference can be tested{scope}: there is one data set, and no scores for its folds."]
    correction = f", with Holm's correction for {family.family_size:,} comparisons," * (
        family.family_size > 1
    )
    control_suffices = datasets_needed(len(family.competitors) - 1) <= dataset_count
    advice = ", or test one method against the rest with control=METHOD" * control_suffices
    return [
        f"{format_count(dataset_count, 'data set')} are too few for the tests in the tables{scope}: "
        f"Wilcoxon's test{correction} needs at least {datasets_needed(family.family_size)} to reach 5%. Add "
        f"data sets{advice}."
    ]


def describe_unpaired_methods(results: AlignedResults) -> list[str]:
    """Return a notice that names the pairs of methods that share no seed, if there are any."""
    pairs = [
        f"{array.methods[first]} with {array.methods[second]}"
        for array, level_index in list_conditions(results.main_arrays)
        for first, second in array.find_unpaired_methods(level_index)
    ]
    if not pairs:
        return []
    return [
        "Methods that share no seed had different folds and noise, so they are not paired, tested or "
        f"ranked: {join_names(pairs, 4)}. Sweep them with the same seed."
    ]


def describe_privileged_inputs(results: AlignedResults) -> list[str]:
    """Return a notice that explains PRIVILEGED_MARK, if any method has it."""
    methods_by_inputs = defaultdict(list)
    for method, inputs in find_privileged_inputs(results.cells).items():
        methods_by_inputs[join_names(inputs)].append(method.removesuffix(PRIVILEGED_MARK))
    return [
        f"{PRIVILEGED_MARK} marks a method that uses privileged inputs, which are not usually known: "
        f"{inputs} for {join_names(methods, 4)}."
        for inputs, methods in methods_by_inputs.items()
    ]


def _format_scenario(array: ScoreArray) -> str:
    noise, setting, is_realised = array.scenario
    if noise == NONE:
        return f"With {array.scenario.title}"
    rate = " (shown by its realised rate)" if is_realised else ""
    return f"Under {noise}{'' if 'noise' in noise else ' noise'}{rate}{setting and f', with {setting}'}"


def _format_best_mean(array: ScoreArray) -> str:
    return (
        f"the {'highest' if array.higher_is_better else 'lowest'} mean {format_measure_name(array.measure)}"
    )


def _format_levels(array: ScoreArray, level_indices: list[int]) -> str:
    """Return a phrase for `level_indices`, with a leading space. It is empty for the clean scenario."""
    labels = [format_level(array.levels[index]) for index in level_indices]
    if array.scenario.noise == NONE:
        return ""
    if len(labels) == len(array.levels) > 1:
        return " at every noise level"
    if len(labels) > 2 and level_indices[-1] - level_indices[0] == len(labels) - 1:
        return f" from {labels[0]} to {labels[-1]}"
    return f" at {join_names(labels)}"


def _describe_single_method(array: ScoreArray) -> str:
    method = int(array.is_competitor.argmax())
    level_indices = np.flatnonzero(array.has_score[:, method])[[0, -1]].tolist()
    means = join_names(
        f"{array.means[index, method]:.4f}{_format_levels(array, [index])}" for index in level_indices
    )
    measure = format_measure_name(array.measure)
    return f"{_format_scenario(array)}, {array.methods[method]} has a mean {measure} of {means}."


def _describe_best_subset(leads: list[Lead], noun: str = "methods") -> str:
    """Return a clause that says which methods are level at the conditions of the unsupported `leads`."""
    best_subset = {method for lead in leads for method in lead.best_subset}
    competitors = dict.fromkeys(
        lead.array.methods[method]
        for lead in leads
        for method in np.sort(lead.array.rank_competitors(lead.level_index))
    )
    if len(best_subset) in (1, len(competitors)):
        has_beaten_method = any(len(lead.best_subset) < len(competitors) for lead in leads)
        return f"the {'leading ' * has_beaten_method}{noun} are level"
    return f"{join_names((method for method in competitors if method in best_subset), 5)} are level"


def _describe_beaten_methods(array: ScoreArray, leads: dict[int, Lead]) -> str:
    """Return a clause on the methods that are in the best subset at only some levels of `leads`, if any."""
    methods_by_levels = defaultdict(list)
    for method_index, method in enumerate(array.methods):
        scored_leads = {index: lead for index, lead in leads.items() if array.has_score[index, method_index]}
        level_indices = [index for index, lead in scored_leads.items() if method not in lead.best_subset]
        if 0 < len(level_indices) < len(scored_leads):
            methods_by_levels[_format_levels(array, level_indices)].append(method)
    clauses = [
        f"{join_names(methods, 4)} {'is' if len(methods) == 1 else 'are'} behind{levels}"
        for levels, methods in methods_by_levels.items()
    ]
    if len(clauses) > MAX_LISTED_EXCEPTIONS:
        clauses = ["some are behind at some levels"]
    return f", except that {', and '.join(clauses)}" if clauses else ""


def _describe_array(results: AlignedResults, array: ScoreArray, leads: dict[int, Lead]) -> str:
    """Describe the supported leads of `array`, their crossings, and the levels that have no leader."""
    if not leads:
        return _describe_single_method(array)
    supported_indices = [index for index, lead in leads.items() if lead.is_supported]
    untested_indices = [index for index, lead in leads.items() if math.isnan(lead.p)]
    open_indices = [index for index in leads if index not in (*supported_indices, *untested_indices)]
    sentences = [_describe_leaders(results, array, leads, supported_indices)] if supported_indices else []
    measure = format_measure_name(array.measure)
    if open_indices:
        clause = _describe_best_subset([leads[index] for index in open_indices])
        exceptions = _describe_beaten_methods(array, {index: leads[index] for index in open_indices})
        if sentences:
            sentences.append(
                f"{capitalize_first(_format_levels(array, open_indices).strip())}, {clause}{exceptions}."
            )
        else:
            levels = _format_levels(array, open_indices)
            sentences.append(f"{clause} in {measure}{levels}{exceptions}: no lead is supported.")
    if untested_indices:
        sentence = f"no lead in {measure} can be tested{_format_levels(array, untested_indices)}."
        sentences.append(capitalize_first(sentence) if sentences else sentence)
    return f"{_format_scenario(array)}, {' '.join(sentences)}"


def _describe_leaders(
    results: AlignedResults, array: ScoreArray, leads: dict[int, Lead], level_indices: list[int]
) -> str:
    runs = [
        (method, list(run)) for method, run in groupby(level_indices, lambda index: leads[index].best_index)
    ]
    method, first_run = runs[0]
    text = f"{array.methods[method]} has {_format_best_mean(array)}{_format_levels(array, first_run)}"
    if len(runs) == 1:
        last_level = _format_levels(array, first_run[-1:]) * (len(first_run) > 1)
        return f"{text} ({array.means[first_run[-1], method]:.4f}{last_level})."
    clauses = []
    for (previous_method, previous_run), (method, run) in pairwise(runs):
        clause = f"{array.methods[method]}{_format_levels(array, run)}"
        if crossing := find_crossing(
            results, array, previous_method, method, np.arange(previous_run[0], run[-1] + 1)
        ):
            clause += (
                f" (they cross at {crossing.level:.1%}; 95% interval {crossing.low:.1%} to "
                f"{crossing.high:.1%})"
            )
        clauses.append(clause)
    return f"{text}; the lead passes to {', then to '.join(clauses)}."


def _summarize_leads(leads: list[Lead]) -> str:
    """Return one finding that counts the supported `leads` of each method."""
    lead_counts = Counter(lead.method for lead in leads if lead.is_supported)
    open_leads = [lead for lead in leads if not lead.is_supported and not math.isnan(lead.p)]
    clauses = []
    if lead_counts:
        (leader, lead_count), *others = lead_counts.most_common()
        counts = [f"{leader} has {_format_best_mean(leads[0].array)} in {lead_count}"]
        clauses.append(join_names([*counts, *(f"{method} in {count}" for method, count in others)], 5))
    if open_leads:
        measure = f" in {format_measure_name(leads[0].array.measure)}" * (not lead_counts)
        clauses.append(f"{_describe_best_subset(open_leads)}{measure} in {len(open_leads)}")
    if untested_count := len(leads) - lead_counts.total() - len(open_leads):
        clauses.append(f"no lead can be tested in {untested_count}")
    return f"Of the {format_count(len(leads), 'condition')}, {'; '.join(clauses)}."
