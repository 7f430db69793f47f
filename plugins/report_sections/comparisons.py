"""Paired tests between the methods of a ScoreArray, vectorised over pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins.report_sections.aligned import AlignedResults
from noisesweep.plugins.report_sections.formatting import BLANK, format_integer, format_number, format_p_value
from noisesweep.plugins.report_sections.papers import read_paper
from noisesweep.plugins.report_sections.score_array import Indices, ScoreArray
from noisesweep.report import Number
from noisesweep.stats.bayesian import ROPE, compute_posterior
from noisesweep.stats.paired import (
    count_outcomes,
    datasets_needed,
    holm,
    run_corrected_t_tests,
    run_signed_rank_tests,
)
from noisesweep.stats.ranks import Friedman, friedman
from noisesweep.stats.scores import ALPHA, orient_scores, round_scores

MAX_METHODS_FOR_ALL_PAIRS = 24
MAX_DIAGRAM_METHODS = 12
BAYESIAN_SAMPLE_COUNT = 10_000
BAYESIAN_COLUMNS = ["P better", "P same", "P worse"]
BAYESIAN_NOTE = (
    f"P is the Bayesian signed-rank test's probability; differences within {ROPE} count as the same."
)
_OUTCOME_COLUMNS = ["Gain", "Wins", "Ties", "Losses", "Effect"]
_TEST_FIELDS = ("advantage", "wins", "ties", "losses", "effect", "p")

type TestResults = dict[str, np.ndarray]
"""The fields of a Comparison for each pair, and `p_family`, which is p corrected for the family of tests.

All fields are NaN for a pair that shares no seed.
"""


def run_tests(
    results: AlignedResults, array: ScoreArray, level_index: Indices, first: IntArray, second: IntArray
) -> TestResults:
    """Test the methods `first` against `second`: over the data sets or, with only one, over its folds."""
    if len(array.datasets) == 1:
        return run_fold_tests(results, array, 0, level_index, first, second)
    advantages = array.compute_advantages(level_index, first, second)
    is_paired = np.asarray(~np.isnan(advantages).any(axis=1))
    tests = _create_empty_results(len(first))
    _store_results(tests, is_paired, run_signed_rank_tests(advantages[is_paired]))
    return tests


def run_fold_tests(
    results: AlignedResults,
    array: ScoreArray,
    dataset_index: int,
    level_index: Indices,
    first: IntArray,
    second: IntArray,
) -> TestResults:
    """Test the methods `first` against `second` on the folds of one data set that each pair shares."""
    advantages = array.compute_advantages(level_index, first, second)[:, dataset_index]
    tests, is_paired = _create_empty_results(len(first)), ~np.isnan(advantages)
    _store_results(tests, is_paired, count_outcomes(round_scores(advantages[is_paired, None])))
    scores, test_ratio, *_ = results.get_fold_scores(array)[dataset_index]
    if test_ratio is None:
        return tests
    differences = orient_scores(
        scores[level_index, first] - scores[level_index, second], array.higher_is_better
    )
    fold_masks, mask_indices = np.unique(~np.isnan(differences), axis=0, return_inverse=True)
    for mask_index, fold_mask in enumerate(fold_masks):
        if fold_mask.sum() > 1:
            pair_mask = mask_indices.ravel() == mask_index
            _store_results(
                tests, pair_mask, run_corrected_t_tests(differences[pair_mask][:, fold_mask], test_ratio)
            )
    return tests


def get_paired_samples(
    results: AlignedResults, array: ScoreArray, level_indices: IntArray, first: int, second: int
) -> tuple[FloatArray, float] | None:
    """Return the lead of `first` over `second`, of shape (levels, samples), and the t-test's `test_ratio`.

    The samples are the data sets or, with only one, its folds. Return None if there are not two.
    """
    if len(array.datasets) > 1:
        advantages = array.compute_advantages(level_indices, first, second)
        return None if np.isnan(advantages).any() else (advantages, 0)
    scores, test_ratio, *_ = results.get_fold_scores(array)[0]
    advantages = orient_scores(
        scores[level_indices, first] - scores[level_indices, second], array.higher_is_better
    )
    advantages = advantages[:, ~np.isnan(advantages).any(axis=0)]
    return None if test_ratio is None or advantages.shape[1] < 2 else (advantages, test_ratio)


def format_test_name(arrays: Iterable[ScoreArray]) -> str:
    has_several_datasets = {len(array.datasets) > 1 for array in arrays}
    dataset_test, fold_test = "Wilcoxon's signed-rank test", "the corrected resampled t-test on the folds"
    if len(has_several_datasets) > 1:
        return f"{dataset_test} or, on one data set, {fold_test}"
    return dataset_test if any(has_several_datasets) else fold_test


def get_test_columns(uses_nemenyi: bool = False) -> list[str]:
    return [*_OUTCOME_COLUMNS, "p Nemenyi"] if uses_nemenyi else [*_OUTCOME_COLUMNS, "p", "p Holm"]


def describe_test_columns(arrays: Iterable[ScoreArray], uses_nemenyi: bool = False) -> str:
    """Return the caption sentences that define the columns of `get_test_columns`."""
    has_several_datasets = sorted({len(array.datasets) > 1 for array in arrays}, reverse=True)
    effects = {
        True: "the rank-biserial correlation, from \u22121 (worse on every data set) to +1 (better on all)",
        False: "the gain over its standard deviation across the folds",
    }
    effect = "; on one data set, ".join(effects[key] for key in has_several_datasets)
    return (
        "Gain is the first method's mean lead, positive where it is better. Wins, ties and losses count "
        f"{'data sets' if any(has_several_datasets) else 'folds'}. "
        f"Effect is {'the lead in mean rank' if uses_nemenyi else effect}."
    )


def format_test_entries(tests: TestResults, pair_index: int) -> list[Number]:
    """Return one pair's entries for the columns of `get_test_columns`."""
    return [
        format_number(float(tests["advantage"][pair_index]), "+.4f"),
        *(format_integer(tests[outcome][pair_index]) for outcome in ("wins", "ties", "losses")),
        format_number(float(tests["effect"][pair_index]), "+.2f"),
        *(format_p_value(float(tests[field][pair_index])) for field in ("p", "p_family") if field in tests),
    ]


def format_bayesian_entries(array: ScoreArray, level_index: int, first: int, second: int) -> list[Number]:
    """Return one pair's entries for BAYESIAN_COLUMNS."""
    advantages = array.compute_advantages(level_index, first, second)
    if len(advantages) == 1 or np.isnan(advantages).any():
        return [BLANK] * len(BAYESIAN_COLUMNS)
    probabilities = compute_posterior(advantages, ROPE, BAYESIAN_SAMPLE_COUNT)
    return [format_number(probability, ".2f") for probability in probabilities]


@dataclass(frozen=True)
class PairwiseComparisons:
    """One family of tests among the methods at one level of an array."""

    array: ScoreArray
    level_index: int
    competitors: IntArray
    """The methods, best mean first."""
    first: IntArray
    second: IntArray
    """The pairs. Those of the best mean, or of the control, come first."""
    tests: TestResults
    family_size: int
    friedman: Friedman | None = None

    @property
    def condition(self) -> str:
        return self.array.format_condition(self.level_index)

    @property
    def uses_nemenyi(self) -> bool:
        return "p" not in self.tests

    @property
    def is_significant(self) -> BoolArray:
        return self.tests["p_family"] <= ALPHA

    @property
    def can_be_significant(self) -> bool:
        """Whether any scores could have given a significant result with this many data sets."""
        if np.isnan(self.tests["p_family"]).all():
            return False
        dataset_count = len(self.array.datasets)
        return dataset_count == 1 or self.uses_nemenyi or dataset_count >= datasets_needed(self.family_size)

    @property
    def mean_ranks(self) -> FloatArray:
        """The mean rank of each of the array's methods, or NaN."""
        return _get_mean_ranks(self.array, self.friedman)

    @property
    def diagram_ranks(self) -> dict[int, float]:
        """The mean ranks of the methods that a diagram shows, best first."""
        return _get_diagram_ranks(self.friedman)

    def find_cliques(self) -> list[tuple[float, float]]:
        """Return the maximal ranges of `diagram_ranks` within which no pair differs significantly."""
        ranks = self.diagram_ranks
        significant_ranges = [
            sorted([ranks[first], ranks[second]])
            for first, second in zip(
                self.first[self.is_significant], self.second[self.is_significant], strict=True
            )
            if first in ranks and second in ranks
        ]
        starts_by_end: dict[float, float] = {}
        for start in ranks.values():
            limit = min((high for low, high in significant_ranges if low >= start), default=np.inf)
            if len(clique := [rank for rank in ranks.values() if start <= rank < limit]) > 1:
                starts_by_end.setdefault(clique[-1], start)
        return [(start, end) for end, start in starts_by_end.items()]


type Families = dict[ScoreArray, list[PairwiseComparisons]]


@lru_cache(maxsize=1)
def compare_all_pairs(results: AlignedResults) -> Families:
    """Return, for each main array, the tests of all pairs at each level that has two competitors."""
    source, arrays = results.source, results.main_arrays
    requests_nemenyi = source.nemenyi or (source.published and read_paper(source.published).uses_nemenyi)
    uses_nemenyi = bool(requests_nemenyi) and all(
        _can_rank(array, level_index) for array in arrays for level_index in range(len(array.levels))
    )
    return {
        array: [
            _compare_competitors(results, array, level_index, uses_nemenyi)
            for level_index in range(len(array.levels))
            if len(array.rank_competitors(level_index)) > 1
        ]
        for array in arrays
    }


@lru_cache(maxsize=1)
def compare_with_control(results: AlignedResults) -> Families:
    """Return, for each main array, the control's tests at each level that has it and another competitor."""
    families: Families = {array: [] for array in results.main_arrays}
    for array in (array for array in families if results.control in array.methods):
        control = array.methods.index(results.control or "")
        for level_index in np.flatnonzero(array.has_score[:, control]).tolist():
            competitors = array.rank_competitors(level_index)
            if len(second := np.sort(competitors[competitors != control])):
                first = np.full(len(second), control)
                tests = run_tests(results, array, level_index, first, second)
                tests["p_family"] = holm(tests["p"])
                families[array].append(
                    PairwiseComparisons(array, level_index, competitors, first, second, tests, len(second))
                )
    return families


def list_distinct_families(families: Families) -> list[PairwiseComparisons]:
    """Flatten `families`, listing the tests on shared clean cells only once."""
    by_condition: dict[tuple, PairwiseComparisons] = {}
    for array, array_families in families.items():
        for family in array_families:
            by_condition.setdefault(array.get_condition_key(family.level_index), family)
    return list(by_condition.values())


def _create_empty_results(pair_count: int) -> TestResults:
    return {field: np.full(pair_count, np.nan) for field in _TEST_FIELDS}


def _store_results(tests: TestResults, pair_mask: BoolArray, values: TestResults) -> None:
    for field, column in values.items():
        tests[field][pair_mask] = column


def _can_rank(array: ScoreArray, level_index: int) -> bool:
    """Return whether Friedman's test applies: three competitors, all paired, on two data sets."""
    has_enough_scores = len(array.rank_competitors(level_index)) > 2 and len(array.datasets) > 1
    return has_enough_scores and not array.find_unpaired_methods(level_index)


def _compare_competitors(
    results: AlignedResults, array: ScoreArray, level_index: int, uses_nemenyi: bool
) -> PairwiseComparisons:
    competitors, ranking = array.rank_competitors(level_index), None
    if _can_rank(array, level_index):
        ranking = friedman(
            pd.DataFrame(array.oriented_scores[level_index, competitors].T, columns=pd.Index(competitors))
        )
    first, second = (competitors[indices] for indices in np.triu_indices(len(competitors), 1))
    family_size = len(first)
    if len(competitors) > MAX_METHODS_FOR_ALL_PAIRS:
        diagram_methods = list(_get_diagram_ranks(ranking))
        is_tested = (first == competitors[0]) | (
            np.isin(first, diagram_methods) & np.isin(second, diagram_methods)
        )
        first, second = first[is_tested], second[is_tested]
    tests = run_tests(results, array, level_index, first, second)
    if uses_nemenyi and ranking:
        ranks = _get_mean_ranks(array, ranking)
        tests["effect"] = ranks[second] - ranks[first]
        tests["p_family"] = ranking.compute_nemenyi_p(tests["effect"])
        del tests["p"]
    else:
        tests["p_family"] = holm(tests["p"], family=family_size)
    return PairwiseComparisons(array, level_index, competitors, first, second, tests, family_size, ranking)


def _get_mean_ranks(array: ScoreArray, ranking: Friedman | None) -> FloatArray:
    ranks = ranking.ranks if ranking else pd.Series(dtype=float)
    return ranks.reindex(range(len(array.methods))).to_numpy()


def _get_diagram_ranks(ranking: Friedman | None) -> dict[int, float]:
    return ranking.ranks.sort_values(kind="stable").head(MAX_DIAGRAM_METHODS).to_dict() if ranking else {}
