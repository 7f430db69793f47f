"""Statistics of how stable a comparison is: lead probabilities, crossing intervals and sample sizes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from noisesweep.components.table import FloatArray
from noisesweep.stats.paired import datasets_needed, run_corrected_t_tests, run_signed_rank_tests
from noisesweep.stats.scores import ALPHA, rank_rows, round_scores

BOOTSTRAP_SAMPLE_COUNT = 2000
POWER = 0.8
MAX_SAMPLE_SIZE = 1000


class Crossing(NamedTuple):
    """The level at which two mean scores cross, with its confidence interval.

    `is_falling` is true if the advantage is positive before the crossing and negative after it.
    """

    level: float
    low: float
    high: float
    is_falling: bool


def run_dataset_tests(advantages: FloatArray, alpha: float) -> FloatArray:
    """Return a two-sided p-value for each row of `advantages`, of shape (pairs, data sets).

    The test is Wilcoxon's if it can reach `alpha` on so many data sets, and otherwise the paired t-test.
    A row whose mean and test statistic differ in sign gets p = 1.
    """
    dataset_count = advantages.shape[1]
    if dataset_count >= datasets_needed(alpha=alpha):
        tests = run_signed_rank_tests(advantages)
        return np.where(tests["effect"] * tests["advantage"] > 0, tests["p"], 1)
    tests = run_corrected_t_tests(advantages, 0)
    # Rounded scores can give equal advantages, and so t = inf. Use the sign test's p-value for those.
    return np.where(np.isinf(tests["effect"]), 2 / 2**dataset_count, tests["p"])


def estimate_lead_probabilities(repeat_scores: Sequence[FloatArray]) -> FloatArray:
    """Return each method's probability of the highest mean, by a bootstrap over data sets and repeats.

    `repeat_scores` has an array of shape (methods, repeats) for each data set. All methods are resampled
    together, and methods that tie share the lead equally.
    """
    weights = _sample_bootstrap_weights(tuple(scores.shape[1] for scores in repeat_scores))
    means = round_scores(weights @ np.concatenate(repeat_scores, axis=1).T)
    is_best = means == means.max(axis=1, keepdims=True)
    return round_scores((is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0))


def estimate_crossing(
    levels: Sequence[float], advantages: FloatArray, test_ratio: float = 0, alpha: float = ALPHA
) -> Crossing | None:
    """Return where the mean of `advantages`, of shape (levels, samples), changes sign, if it does.

    Advantages are interpolated linearly between `levels`. The interval spans the levels at which the t-test
    (corrected by `test_ratio` if the samples are folds) does not reject a mean of zero at `alpha`.
    """
    means, sample_count = round_scores(advantages.mean(axis=1)), advantages.shape[1]
    if not means.min() < 0 < means.max():
        return None
    signs = np.sign(means)
    # Of several sign changes, take the one with the largest total advantage on either side of it.
    contrasts = np.abs(2 * means.cumsum() - means.sum())[:-1]
    start = int(np.where((signs[:-1] != signs[1:]) & (signs[:-1] != 0), contrasts, -1).argmax())
    fraction = means[start] / (means[start] - means[start + 1])
    estimate = levels[start] + fraction * (levels[start + 1] - levels[start])
    # The test accepts a weighted mean of levels, with weights w, where w' F w <= 0.
    threshold = scipy.special.stdtrit(sample_count - 1, 1 - alpha / 2) ** 2 * (1 / sample_count + test_ratio)
    form = np.outer(means, means) - threshold * np.cov(advantages)
    accepted_levels = [estimate, *np.asarray(levels)[form.diagonal() <= 0]]
    for index in range(len(levels) - 1):
        left, cross, right = form[index, index], form[index, index + 1], form[index + 1, index + 1]
        roots = np.roots([left - 2 * cross + right, 2 * (cross - left), left])
        fractions = roots.real[(roots.imag == 0) & (roots.real >= 0) & (roots.real <= 1)]
        accepted_levels += list(levels[index] + fractions * (levels[index + 1] - levels[index]))
    level, low, high = round_scores(np.array([estimate, min(accepted_levels), max(accepted_levels)])).tolist()
    return Crossing(level, low, high, bool(means[start] > 0))


def estimate_required_datasets(advantages: FloatArray, alpha: float) -> float:
    """Return the number of data sets at which a t-test at `alpha` has POWER against `advantages`.

    The result is infinite if it exceeds MAX_SAMPLE_SIZE.
    """
    counts = np.arange(2, MAX_SAMPLE_SIZE + 1)
    return _find_first_count(counts, advantages.mean(), advantages.var(ddof=1) / counts, counts - 1, alpha)


def estimate_required_repeats(repeat_advantages: Sequence[FloatArray], alpha: float) -> float:
    """Return the repeats per data set at which a t-test over these data sets has POWER at `alpha`.

    `repeat_advantages` has each data set's advantage in each repeat. Repeats do not reduce the variance
    between data sets, so the result may be infinite. It is NaN if no data set has two repeats.
    """
    if not (variances := [repeats.var(ddof=1) for repeats in repeat_advantages if len(repeats) > 1]):
        return math.nan
    means = np.array([repeats.mean() for repeats in repeat_advantages])
    within_variance = np.mean(variances)
    mean_error_variance = np.mean([within_variance / len(repeats) for repeats in repeat_advantages])
    between_variance = max(means.var(ddof=1) - mean_error_variance, 0)
    counts = np.arange(1, MAX_SAMPLE_SIZE + 1)
    mean_variances = (between_variance + within_variance / counts) / len(means)
    return _find_first_count(counts, means.mean(), mean_variances, len(means) - 1, alpha)


def estimate_required_folds(advantages: FloatArray, test_ratio: float, alpha: float) -> float:
    """Return the total number of folds at which the corrected t-test on one data set has POWER at `alpha`."""
    counts = np.arange(2, 10 * MAX_SAMPLE_SIZE + 1)
    mean_variances = advantages.var(ddof=1) * (1 / counts + test_ratio)
    return _find_first_count(counts, advantages.mean(), mean_variances, counts - 1, alpha)


def compute_rank_agreement(scores: FloatArray) -> FloatArray:
    """Return Kendall's tau-b between each two rows of `scores`, over the columns where neither is NaN."""
    first, second = np.triu_indices(scores.shape[1], 1)
    signs = np.sign(round_scores(scores[:, first] - scores[:, second]))
    is_known, signs = ~np.isnan(signs), np.nan_to_num(signs)
    untied_counts = np.abs(signs) @ is_known.T
    with np.errstate(invalid="ignore"):
        return signs @ signs.T / np.sqrt(untied_counts * untied_counts.T)


def run_spearman_tests(rows: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return Spearman's correlation of each of `rows` with `values`, and its two-sided p-value.

    Columns where `values` is NaN are omitted. The result is NaN for constant input or under three columns.
    """
    is_known = ~np.isnan(values)
    if (sample_count := int(is_known.sum())) < 3:
        return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    ranks = rank_rows(np.vstack([values, rows])[:, is_known]) - (sample_count + 1) / 2
    squares = (ranks**2).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = ranks[1:] @ ranks[0] / np.sqrt(squares[1:] * squares[0])
        t = correlations * np.sqrt((sample_count - 2) / (1 - correlations**2))
    # The t approximation gives 0 for identical orders, whose exact probability is 2 / n!.
    min_p = 2 * math.exp(-math.lgamma(sample_count + 1))
    return correlations, np.maximum(2 * scipy.special.stdtr(sample_count - 2, -np.abs(t)), min_p)


def _find_first_count(
    counts: np.ndarray,
    mean: float,
    mean_variances: FloatArray,
    degrees_of_freedom: np.ndarray | int,
    alpha: float,
) -> float:
    """Return the first of `counts` at which a two-sided t-test has POWER against `mean`, or infinity."""
    required_t = sum(
        scipy.special.stdtrit(degrees_of_freedom, quantile) for quantile in (1 - alpha / 2, POWER)
    )
    has_power = round(mean, 10) ** 2 > required_t**2 * mean_variances
    return float(counts[has_power.argmax()]) if has_power.any() else math.inf


@lru_cache(maxsize=4)
def _sample_bootstrap_weights(repeat_counts: tuple[int, ...]) -> FloatArray:
    """Return the weight of each repeat of each data set in each sample: (samples, sum of `repeat_counts`)."""
    rng, dataset_count = np.random.default_rng(0), len(repeat_counts)
    dataset_draws = rng.multinomial(
        dataset_count, [1 / dataset_count] * dataset_count, BOOTSTRAP_SAMPLE_COUNT
    )
    weights = [
        rng.multinomial(draw_counts * repeat_count, [1 / repeat_count] * repeat_count) / repeat_count
        for draw_counts, repeat_count in zip(dataset_draws.T, repeat_counts, strict=True)
    ]
    return np.concatenate(weights, axis=1) / dataset_count
