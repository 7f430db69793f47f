"""Friedman's test of several methods, and Nemenyi's test of each pair."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import scipy

from noisesweep.components.table import FloatArray
from noisesweep.errors import NoisesweepError
from noisesweep.stats.scores import ALPHA, orient_scores, rank_rows, round_scores, select_complete_rows


@dataclass(frozen=True)
class Friedman:
    """Mean ranks (1 is best) and the test that they are all equal. `p` is Iman and Davenport's."""

    ranks: pd.Series
    datasets: int
    chi_square: float
    p_chi_square: float
    f: float
    p: float

    def critical_difference(self, alpha: float = ALPHA) -> float:
        """Return the smallest difference in mean rank that is significant at `alpha` by Nemenyi's test."""
        return _compute_range_quantile(alpha, len(self.ranks)) * self._standard_error

    def compute_nemenyi_p(self, gaps: FloatArray) -> FloatArray:
        """Return Nemenyi's p-value for each difference in mean rank in `gaps`."""
        unique_gaps, indices = np.unique(
            round_scores(np.abs(gaps) / self._standard_error), return_inverse=True
        )
        return np.array([_compute_range_tail(gap, len(self.ranks)) for gap in unique_gaps.tolist()])[indices]

    def groups(self, alpha: float = ALPHA) -> list[list]:
        """Return the maximal groups of methods in which no pair differs significantly at `alpha`."""
        ranks = self.ranks.sort_values(kind="stable")
        ends = np.searchsorted(ranks, ranks.to_numpy() + self.critical_difference(alpha))
        return [
            ranks.index[start:end].tolist()
            for start, end in enumerate(ends)
            if end - start > 1 and (start == 0 or end > ends[start - 1])
        ]

    @property
    def _standard_error(self) -> float:
        method_count = len(self.ranks)
        return math.sqrt(method_count * (method_count + 1) / (12 * self.datasets))


def friedman(scores: pd.DataFrame, *, higher_is_better: bool = True) -> Friedman:
    """Rank the methods on each data set and test whether their mean ranks differ, allowing for ties."""
    values = round_scores(-orient_scores(select_complete_rows(scores), higher_is_better))
    dataset_count, method_count = values.shape
    if dataset_count < 2:
        raise NoisesweepError("Expected scores on at least 2 data sets; got 1. Use corrected_t_test instead.")
    ranks = rank_rows(values)
    centred_ranks = ranks - (method_count + 1) / 2
    between_squares, total_squares = (centred_ranks.sum(axis=0) ** 2).sum(), (centred_ranks**2).sum()
    chi_square = (method_count - 1) * between_squares / total_squares if total_squares else 0.0
    residual_squares = dataset_count * total_squares - between_squares
    f = (
        (dataset_count - 1) * between_squares / residual_squares
        if residual_squares
        else math.inf
        if between_squares
        else 0.0
    )
    p = max(
        scipy.special.fdtrc(method_count - 1, (method_count - 1) * (dataset_count - 1), f),
        _compute_min_p(ranks),
    )
    return Friedman(
        ranks=pd.Series(ranks.mean(axis=0), index=scores.columns, name="rank"),
        datasets=dataset_count,
        chi_square=float(chi_square),
        p_chi_square=float(scipy.special.chdtrc(method_count - 1, chi_square)),
        f=float(f),
        p=float(p),
    )


def nemenyi(scores: pd.DataFrame) -> pd.DataFrame:
    """Return Nemenyi's p-value for every pair of methods, as a square table."""
    result = friedman(scores)
    ranks = result.ranks.to_numpy()
    return pd.DataFrame(result.compute_nemenyi_p(ranks[:, None] - ranks), scores.columns, scores.columns)


def _compute_min_p(ranks: FloatArray) -> float:
    """Return the null probability of `ranks`, up to a permutation of the methods.

    This is a lower bound for p. The F approximation alone gives p = 0 when two data sets agree.
    """
    log_tie_counts = [scipy.special.gammaln(np.unique_counts(row).counts + 1).sum() for row in ranks]
    log_ordering_counts = math.lgamma(ranks.shape[1] + 1) - np.array(log_tie_counts)
    return math.exp(max(log_ordering_counts) - sum(log_ordering_counts))


@lru_cache(maxsize=4096)
def _compute_range_tail(gap: float, method_count: int) -> float:
    return float(scipy.stats.studentized_range.sf(gap, method_count, np.inf))


@lru_cache(maxsize=64)
def _compute_range_quantile(alpha: float, method_count: int) -> float:
    return float(scipy.stats.studentized_range.ppf(1 - alpha, method_count, np.inf))
