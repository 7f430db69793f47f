import itertools
import math

import numpy as np
import pytest
import scipy.stats
from statsmodels.stats.power import TTestPower

from noisesweep.stats import stability

LEVELS = np.array([0, 0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize("dataset_count", [3, 12])
def test_crossing_interval_has_nominal_coverage(dataset_count):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(600):
        errors = rng.normal(0, 0.01, dataset_count) + rng.normal(0, 0.005, (len(LEVELS), dataset_count))
        if crossing := stability.estimate_crossing(LEVELS, 0.2 * (0.23 - LEVELS[:, None]) + errors):
            is_covered.append(crossing.low <= 0.23 <= crossing.high)
    assert len(is_covered) > 590
    assert 0.93 <= np.mean(is_covered) <= 0.98


def test_crossing_interval_ends_where_the_t_test_reaches_alpha():
    advantages = 0.2 * (0.23 - LEVELS[:, None]) + np.random.default_rng(0).normal(0, 0.01, (5, 8))
    crossing = stability.estimate_crossing(LEVELS, advantages)
    assert crossing.is_falling
    for level, expected_p in zip(crossing[:3], (1, 0.05, 0.05), strict=True):
        samples = [np.interp(level, LEVELS, column) for column in advantages.T]
        assert scipy.stats.ttest_1samp(samples, 0).pvalue == pytest.approx(expected_p)
    assert stability.estimate_crossing(LEVELS, np.abs(advantages)) is None


def test_lead_probabilities_match_exhaustive_resampling():
    scores = np.random.default_rng(3).normal(size=(2, 3, 2))  # Data sets, methods, repeats.
    resamples = [
        scores[dataset][:, repeats].mean(axis=1)
        for dataset in (0, 1)
        for repeats in itertools.product((0, 1), repeat=2)
    ]
    leaders = [np.argmax(first + second) for first, second in itertools.product(resamples, repeat=2)]
    expected = np.bincount(leaders, minlength=3) / len(leaders)
    assert expected.max() < 0.9
    assert stability.estimate_lead_probabilities(list(scores)) == pytest.approx(expected, abs=0.03)


def test_tied_methods_share_the_lead_probability():
    assert stability.estimate_lead_probabilities([np.ones((2, 3))]).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("effect", [0.2, 0.5, 1])
def test_required_datasets_agree_with_statsmodels(effect):
    advantages = scipy.stats.zscore(np.arange(9), ddof=1) + effect
    expected = TTestPower().solve_power(effect, alpha=0.01, power=stability.POWER)
    assert stability.estimate_required_datasets(advantages, 0.01) == pytest.approx(expected, abs=1.5)


def test_required_repeats_give_the_target_power():
    offsets = 0.05 * scipy.stats.zscore(np.arange(3), ddof=1)
    repeat_count = stability.estimate_required_repeats([0.01 + offsets] * 8, 0.05)
    means = np.random.default_rng(0).normal(0.01, 0.05 / math.sqrt(repeat_count), (4000, 8))
    assert (scipy.stats.ttest_1samp(means, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.03)


def test_repeats_cannot_resolve_variation_between_datasets():
    advantages = [mean + np.array([-0.001, 0.001]) for mean in (0.05, -0.03, 0.01)]
    assert stability.estimate_required_repeats(advantages, 0.05) == math.inf
    assert math.isnan(stability.estimate_required_repeats([np.ones(1)] * 3, 0.05))


def test_rank_statistics_agree_with_scipy():
    scores = np.random.default_rng(0).integers(0, 6, (3, 9)).astype(float)
    scores[0, 0] = np.nan
    expected_tau = [scipy.stats.kendalltau(scores[0], row, nan_policy="omit").statistic for row in scores]
    assert stability.compute_rank_agreement(scores)[0] == pytest.approx(expected_tau)
    expected = [tuple(scipy.stats.spearmanr(scores[0], row, nan_policy="omit")) for row in scores[1:]]
    assert np.transpose(stability.run_spearman_tests(scores[1:], scores[0])) == pytest.approx(
        np.array(expected)
    )


def test_equal_advantages_on_few_datasets_are_not_significant():
    assert stability.run_dataset_tests(np.full((1, 3), 0.01), 0.05).tolist() == [0.25]
