import itertools

import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from scipy import stats as scipy_stats
from statsmodels.stats.anova import AnovaRM

from noisesweep import NoisesweepError, stats


def make_tied_scores(seed, dataset_count=14, method_count=5):
    return pd.DataFrame(
        np.random.default_rng(seed)
        .normal(np.arange(method_count) / 2, size=(dataset_count, method_count))
        .round()
    )


@pytest.mark.parametrize("seed", range(3))
def test_friedman_agrees_with_scipy_and_with_an_analysis_of_variance_on_ranks(seed):
    scores = make_tied_scores(seed)
    result = stats.friedman(scores)
    expected = scipy_stats.friedmanchisquare(*scores.T.to_numpy())
    assert (result.chi_square, result.p_chi_square) == pytest.approx((expected.statistic, expected.pvalue))
    ranks = scores.rank(axis=1, ascending=False)
    assert result.ranks.tolist() == pytest.approx(ranks.mean().tolist())
    long_ranks = ranks.stack().rename_axis(["dataset", "method"]).reset_index(name="place")
    anova = AnovaRM(long_ranks, "place", "dataset", ["method"]).fit().anova_table.iloc[0]
    assert (result.f, result.p) == pytest.approx((anova["F Value"], anova["Pr > F"]))


@pytest.mark.parametrize("seed", range(3))
def test_nemenyi_agrees_with_scikit_posthocs(seed):
    scores = make_tied_scores(seed)
    expected = scikit_posthocs.posthoc_nemenyi_friedman(scores).to_numpy()
    assert stats.nemenyi(scores).to_numpy() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_friedman_groups_match_nemenyi_p_values(seed):
    scores = make_tied_scores(seed, method_count=7)
    groups, p = stats.friedman(scores).groups(), stats.nemenyi(scores)
    for first, second in itertools.combinations(scores.columns, 2):
        assert any(first in group and second in group for group in groups) == (p.loc[first, second] > 0.05)


def test_friedman_gives_p_1_for_identical_methods():
    result = stats.friedman(pd.DataFrame({"a": [0.3, 0.5], "b": [0.1 + 0.2, 0.5], "c": [0.3, 0.5]}))
    assert (result.p, result.ranks.tolist()) == (1, [2, 2, 2])


def test_friedman_p_is_bounded_by_the_exact_probability():
    result = stats.friedman(pd.DataFrame([[1, 2, 3], [1, 2, 3]]), higher_is_better=False)
    assert (result.p, result.ranks.tolist()) == (pytest.approx(1 / 6), [1, 2, 3])


def test_friedman_rejects_a_single_dataset():
    with pytest.raises(NoisesweepError, match="corrected_t_test"):
        stats.friedman(pd.DataFrame([[1, 2, 3]]))
