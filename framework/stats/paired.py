"""Paired tests of two methods, vectorised over pairs, and Holm's correction."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from noisesweep.components.table import FloatArray
from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.stats.scores import (
    ALPHA,
    compute_advantages,
    orient_scores,
    rank_rows,
    round_scores,
    select_complete_rows,
)

MAX_EXACT_SAMPLE_SIZE = 50


@dataclass(frozen=True)
class Comparison:
    """The result of a paired test. `advantage` and `effect` are positive if the first method is better."""

    advantage: float
    wins: int
    ties: int
    losses: int
    effect: float
    p: float

    @property
    def verdict(self) -> str:
        """The result in words, at the 5% level."""
        if not self.wins and not self.losses:
            return "no difference"
        if self.p <= ALPHA:
            return "better" if self.effect > 0 else "worse"
        return "not significant"


class _SignedRankComparison(Comparison):
    @property
    def verdict(self) -> str:
        has_too_few_datasets = 0 < self.wins + self.losses < datasets_needed()
        return "too few data sets" if has_too_few_datasets else super().verdict


def wilcoxon(
    scores: pd.DataFrame, first: Hashable, second: Hashable, *, higher_is_better: bool = True
) -> Comparison:
    """Run the two-sided signed-rank test over data sets. The effect is the rank-biserial correlation."""
    result = run_signed_rank_tests(compute_advantages(scores, first, second, higher_is_better)[None])
    return _SignedRankComparison(**{name: column.item() for name, column in result.items()})


def corrected_t_test(
    scores: pd.DataFrame, first: Hashable, second: Hashable, *, folds: float, higher_is_better: bool = True
) -> Comparison:
    """Run the corrected resampled t-test on one data set, with a row of `scores` per fold.

    `folds` is the number of folds per repeat or, for other splits, all rows divided by test rows.
    The effect is the mean advantage divided by its standard deviation.
    """
    advantages = compute_advantages(scores, first, second, higher_is_better)
    if folds <= 1 or len(advantages) < 2:
        raise NoisesweepError(
            f"Expected folds > 1 and at least 2 rows of scores; got folds={folds} and {len(advantages)} rows."
        )
    result = run_corrected_t_tests(advantages[None], 1 / (folds - 1))
    return Comparison(**{name: column.item() for name, column in result.items()})


def pairwise(
    scores: pd.DataFrame, *, control: Hashable = None, higher_is_better: bool = True
) -> pd.DataFrame:
    """Run Wilcoxon's test on every pair, or on every pair with `control`, and apply Holm's correction."""
    values = orient_scores(select_complete_rows(scores), higher_is_better).T
    first, second = np.triu_indices(len(values), 1)
    if control is not None:
        if control not in scores.columns:
            raise make_unknown_name_error("method", control, scores.columns)
        second = np.flatnonzero(scores.columns != control)
        first = np.full(len(second), scores.columns.get_loc(control))
    tests = run_signed_rank_tests(values[first] - values[second])
    names = {"first": scores.columns[first], "second": scores.columns[second]}
    return pd.DataFrame({**names, **tests, "p_holm": holm(tests["p"])})


def holm(p_values: ArrayLike, *, family: int | None = None) -> FloatArray:
    """Return Holm's adjusted p-values in the order of `p_values`. NaN entries are not counted as tests.

    `family` is the number of hypotheses, if larger than the number of p-values. The rest count as p = 1.
    """
    p = np.asarray(p_values, dtype=float)
    test_count = np.count_nonzero(~np.isnan(p))
    if p.ndim != 1 or ((p < 0) | (p > 1)).any():
        raise NoisesweepError(f"Expected p_values to be a flat list of numbers in [0, 1]; got {p}.")
    if family is not None and family < test_count:
        raise NoisesweepError(f"Expected family >= {test_count}, the number of p-values; got {family}.")
    order = np.argsort(p)[:test_count]
    adjusted_p = np.full(len(p), np.nan)
    adjusted_p[order] = np.maximum.accumulate(p[order] * ((family or test_count) - np.arange(test_count)))
    return np.minimum(adjusted_p, 1)


def datasets_needed(comparisons: int = 1, alpha: float = ALPHA) -> int:
    """Return the fewest data sets on which Wilcoxon's test can reach `alpha` / `comparisons`."""
    return math.ceil(math.log2(2 * comparisons / alpha))


def run_signed_rank_tests(advantages: FloatArray) -> dict[str, np.ndarray]:
    """Return the fields of a Comparison for each row of `advantages`, of shape (pairs, data sets)."""
    advantages = round_scores(advantages)
    is_tie = advantages == 0
    ranks = np.where(is_tie, 0, rank_rows(np.abs(advantages)) - is_tie.sum(axis=1, keepdims=True))
    rank_sum, signed_rank_sum = ranks.sum(axis=1), (ranks * np.sign(advantages)).sum(axis=1)
    p = 2 * scipy.special.ndtr(-np.abs(signed_rank_sum) / np.sqrt(np.maximum((ranks**2).sum(axis=1), 1)))
    doubled_ranks = np.sort(2 * ranks, axis=1).astype(np.int64)
    for pair in np.flatnonzero((~is_tie).sum(axis=1) <= MAX_EXACT_SAMPLE_SIZE):
        smaller_sum = int(rank_sum[pair] - abs(signed_rank_sum[pair]))
        p[pair] = (
            2 * _compute_null_cdf(tuple(doubled_ranks[pair, -MAX_EXACT_SAMPLE_SIZE:].tolist()))[smaller_sum]
        )
    return {
        **count_outcomes(advantages),
        "effect": signed_rank_sum / np.maximum(rank_sum, 1),
        "p": np.minimum(p, 1),
    }


def run_corrected_t_tests(advantages: FloatArray, test_ratio: float) -> dict[str, np.ndarray]:
    """Return the fields of a Comparison for each row of `advantages`, of shape (pairs, folds).

    `test_ratio` is test rows divided by training rows. With 0, this is the ordinary paired t-test.
    """
    advantages = round_scores(advantages)
    fold_count = advantages.shape[1]
    mean, deviation = round_scores(advantages.mean(axis=1)), round_scores(advantages.std(axis=1, ddof=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        effect = np.where(mean == 0, 0, mean / deviation)
    # Training sets overlap, so the variance of the mean gains the ratio of test to training rows.
    t = effect / math.sqrt(1 / fold_count + test_ratio)
    return {
        **count_outcomes(advantages),
        "effect": effect,
        "p": 2 * scipy.special.stdtr(fold_count - 1, -np.abs(t)),
    }


def count_outcomes(advantages: FloatArray) -> dict[str, np.ndarray]:
    """Return the mean and the counts of wins, ties and losses for each row of rounded `advantages`."""
    return {
        "advantage": round_scores(advantages.mean(axis=1)),
        "wins": (advantages > 0).sum(axis=1),
        "ties": (advantages == 0).sum(axis=1),
        "losses": (advantages < 0).sum(axis=1),
    }


@lru_cache(maxsize=1024)
def _compute_null_cdf(doubled_ranks: tuple[int, ...]) -> FloatArray:
    """Return P(sum <= s) when each rank is included with probability 1/2. Doubled ranks are integers."""
    pattern_counts = np.zeros(sum(doubled_ranks) + 1)
    pattern_counts[0] = 1
    for rank in filter(None, doubled_ranks):
        pattern_counts[rank:] += pattern_counts[:-rank].copy()
    return np.cumsum(pattern_counts) / pattern_counts.sum()
