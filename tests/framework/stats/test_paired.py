import itertools

import baycomp
import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.multitest import multipletests

from noisesweep import NoisesweepError, stats


def make_pair(first, second):
    return pd.DataFrame({"a": first, "b": second})


@pytest.mark.parametrize("dataset_count", [2, 6, 20, 50, 51, 200])
def test_wilcoxon_agrees_with_scipy(dataset_count):
    scores = make_pair(*np.random.default_rng(dataset_count).normal([[0.3], [0]], size=(2, dataset_count)))
    expected = scipy_stats.wilcoxon(
        scores.a, scores.b, method="exact" if dataset_count <= 50 else "asymptotic"
    )
    assert stats.wilcoxon(scores, "a", "b").p == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("seed", range(10))
def test_wilcoxon_with_ties_matches_exhaustive_sign_enumeration(seed):
    differences = np.random.default_rng(seed).integers(-2, 5, 10)
    nonzero = differences[differences != 0]
    ranks = scipy_stats.rankdata(abs(nonzero))
    statistic = ranks @ np.sign(nonzero)
    all_statistics = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
    result = stats.wilcoxon(make_pair(0.7 + differences / 100, 0.7), "a", "b")
    assert result.p == pytest.approx(np.mean(abs(all_statistics) >= abs(statistic)))
    assert result.effect == pytest.approx(statistic / ranks.sum())
    assert (result.wins, result.ties, result.losses) == tuple(
        (np.sign(differences) == s).sum() for s in (1, 0, -1)
    )


def test_wilcoxon_with_many_tied_data_sets_agrees_with_scipy():
    differences = np.random.default_rng(0).integers(-3, 5, 120)
    expected = scipy_stats.wilcoxon(differences, method="asymptotic").pvalue
    assert stats.wilcoxon(make_pair(0.7 + differences / 100, 0.7), "a", "b").p == pytest.approx(expected)


def test_equal_differences_tie_despite_floating_point():
    assert stats.wilcoxon(make_pair([0.825, 0.325], [0.775, 0.375]), "a", "b").effect == 0


def test_verdict_depends_on_significance_direction_and_dataset_count():
    assert stats.wilcoxon(make_pair([0.3] * 9, [0.1 + 0.2] * 9), "a", "b").verdict == "no difference"
    assert stats.wilcoxon(make_pair([0.9] * 5, 0.1), "a", "b").verdict == "too few data sets"
    assert stats.wilcoxon(make_pair([0.9] * 6, 0.1), "a", "b").verdict == "better"
    assert stats.wilcoxon(make_pair([0.9] * 6, 0.1), "a", "b", higher_is_better=False).verdict == "worse"
    assert (stats.datasets_needed(), stats.datasets_needed(6)) == (6, 8)


def test_wilcoxon_ignores_incomplete_rows():
    result = stats.wilcoxon(make_pair([0.9, 0.1, 0.8], [0.8, np.nan, 0.7]), "a", "b")
    assert (result.wins, result.losses, result.advantage) == (2, 0, pytest.approx(0.1))


@pytest.mark.parametrize("seed", range(5))
def test_holm_agrees_with_statsmodels(seed):
    p = np.random.default_rng(seed).random(12).round(2) ** 3
    expected = multipletests(p, method="holm")[1]
    assert stats.holm(p) == pytest.approx(expected)
    assert stats.holm([np.nan, *p])[1:] == pytest.approx(expected)
    assert stats.holm(p, family=15) == pytest.approx(multipletests([*p, 1, 1, 1], method="holm")[1][:12])


def test_pairwise_corrects_over_all_pairs():
    scores = pd.DataFrame(np.random.default_rng(0).normal([0, 0.5, 1, 2], size=(15, 4)), columns=list("abcd"))
    p = [
        scipy_stats.wilcoxon(scores[first], scores[second]).pvalue
        for first, second in itertools.combinations("abcd", 2)
    ]
    assert stats.pairwise(scores)["p_holm"].tolist() == pytest.approx(multipletests(p, method="holm")[1])


def test_corrected_t_test_agrees_with_baycomp():
    scores = make_pair(*np.random.default_rng(0).normal([[0.82], [0.8]], 0.02, size=(2, 15)))
    tail = min(baycomp.two_on_single(scores.a.to_numpy(), scores.b.to_numpy(), runs=3))
    assert stats.corrected_t_test(scores, "a", "b", folds=5).p == pytest.approx(2 * tail)
    assert stats.corrected_t_test(make_pair(scores.a, scores.a), "a", "b", folds=5).p == 1


def test_bayesian_signed_rank_agrees_with_baycomp():
    scores = make_pair(*np.random.default_rng(1).normal([[0.806], [0.8]], 0.012, size=(2, 14)))
    expected = baycomp.SignedRankTest.probs(
        scores.a.to_numpy(), scores.b.to_numpy(), 0.01, nsamples=8000, random_state=0
    )
    assert 0.05 < max(expected) < 0.95
    assert stats.bayesian_signed_rank(scores, "a", "b") == pytest.approx(expected, abs=0.02)
    assert stats.bayesian_signed_rank(make_pair(scores.a, scores.a), "a", "b", rope=0) == (0, 1, 0)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (pd.DataFrame({"a": [1.0], "c": [1.0]}), "Unknown method 'b'"),
        (make_pair([1.0, np.nan], [np.nan, 1.0]), "No row has a score"),
        (make_pair(["x"], [1.0]), "not numeric"),
    ],
)
def test_invalid_scores_raise_an_error(scores, message):
    with pytest.raises(NoisesweepError, match=message):
        stats.wilcoxon(scores, "a", "b")
