"""Tests of whether the method with the best mean leads, corrected over all conditions of a report."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins.report_sections.aligned import AlignedResults
from noisesweep.plugins.report_sections.comparisons import get_paired_samples, run_fold_tests
from noisesweep.plugins.report_sections.score_array import ScoreArray, list_conditions
from noisesweep.stats.paired import holm
from noisesweep.stats.scores import ALPHA
from noisesweep.stats.stability import Crossing, estimate_crossing, run_dataset_tests

# The findings on the main metric, on robustness and on detectors divide ALPHA between them.
MAIN_ALPHA = ALPHA / 2
SECONDARY_ALPHA = ALPHA / 4


@dataclass(frozen=True)
class Lead:
    """The test of the method with the best mean against each other competitor at one condition."""

    array: ScoreArray
    level_index: int
    best_index: int
    closest_index: int
    """The competitor against which the evidence is weakest."""
    p: float
    """The p-value against `closest_index`, corrected over the conditions. NaN if there is no test."""
    is_supported: bool
    best_subset: list[str]
    """The methods that are not shown to be worse than one another. They include `best_index`."""

    @property
    def method(self) -> str:
        return self.array.methods[self.best_index]

    @property
    def condition(self) -> str:
        return self.array.format_condition(self.level_index)


def evaluate_leads(
    results: AlignedResults, conditions: list[tuple[ScoreArray, int]], alpha: float
) -> list[Lead]:
    """Return a Lead for each of `conditions` that has two competitors, with a family-wise error of `alpha`.

    A lead is supported if the best mean beats every other competitor in a two-sided test. Taking the largest
    of those p-values accounts for the selection of the best mean, so they need no correction for pairs.
    """
    conditions = [(array, index) for array, index in conditions if len(array.rank_competitors(index)) > 1]
    condition_alpha = alpha / max(len(conditions), 1)
    p_values = [
        _test_first_method(results, array, index, array.rank_competitors(index), condition_alpha)
        for array, index in conditions
    ]
    adjusted_p_values = holm([p.max() for p in p_values]).tolist()
    leads = []
    for (array, level_index), p, adjusted_p in zip(conditions, p_values, adjusted_p_values, strict=True):
        competitors = array.rank_competitors(level_index)
        pair_alpha = condition_alpha / math.comb(len(competitors), 2)
        best_subset = _select_best_subset(results, array, level_index, pair_alpha)
        best_index, closest_index = int(competitors[0]), int(competitors[1:][p.argmax()])
        leads.append(
            Lead(array, level_index, best_index, closest_index, adjusted_p, adjusted_p <= alpha, best_subset)
        )
    return leads


@lru_cache(maxsize=1)
def evaluate_main_leads(results: AlignedResults) -> list[Lead]:
    """Return the leads on the main metric, with shared clean cells listed once."""
    return evaluate_leads(results, list_conditions(results.main_arrays), MAIN_ALPHA)


def select_array_leads(leads: list[Lead], array: ScoreArray) -> dict[int, Lead]:
    """Return the `leads` that apply to `array`, by its level indices."""
    by_condition = {lead.array.get_condition_key(lead.level_index): lead for lead in leads}
    keys = map(array.get_condition_key, range(len(array.levels)))
    return {level_index: by_condition[key] for level_index, key in enumerate(keys) if key in by_condition}


def find_crossing(
    results: AlignedResults, array: ScoreArray, first: int, second: int, level_indices: IntArray
) -> Crossing | None:
    """Return where the means of `first` and `second` cross within `level_indices`, or None."""
    level_indices = level_indices[
        array.has_score[level_indices, first] & array.has_score[level_indices, second]
    ]
    if array.scenario.is_realised or len(level_indices) < 2:
        return None
    samples = get_paired_samples(results, array, level_indices, first, second)
    return samples and estimate_crossing([array.levels[index] for index in level_indices], *samples)


def _select_best_subset(
    results: AlignedResults, array: ScoreArray, level_index: int, alpha: float
) -> list[str]:
    """Take the competitors from the best mean down, and let each one eliminate those that it beats."""
    selected, remaining = [], array.rank_competitors(level_index)
    while len(remaining) > 1:
        selected.append(remaining[0])
        is_beaten = _test_first_method(results, array, level_index, remaining, alpha) <= alpha
        remaining = remaining[1:][~is_beaten]
    return [array.methods[method] for method in sorted([*selected, *remaining])]


def _test_first_method(
    results: AlignedResults, array: ScoreArray, level_index: int, methods: IntArray, alpha: float
) -> FloatArray:
    """Return the p-value of `methods[0]` against each of the others. It is 1 unless `methods[0]` is ahead."""
    first, second = np.full(len(methods) - 1, methods[0]), methods[1:]
    advantages = array.compute_advantages(level_index, first, second)
    if len(array.datasets) == 1:
        p = run_fold_tests(results, array, 0, level_index, first, second)["p"]
    else:
        p, is_paired = np.full(len(second), np.nan), ~np.isnan(advantages).any(axis=1)
        p[is_paired] = run_dataset_tests(advantages[is_paired], alpha)
    return np.where((advantages.mean(axis=1) > 0) | np.isnan(p), p, 1)
