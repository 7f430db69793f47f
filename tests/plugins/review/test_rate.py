"""The estimate of the error count, against enumeration, Wilson's interval and simulation."""

from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from noisesweep.plugins._shared.verdicts.store import SKIPPED, RowVerdict
from noisesweep.plugins.review import rate


def estimate_from(verdicts, row_count):
    """Estimate for rows whose label is 0, so that a true class of 1 is an error."""
    true_classes = np.full(row_count, SKIPPED)
    for verdict in verdicts:
        true_classes[verdict.row_index] = verdict.true_class
    return rate.estimate_error_count(verdicts, np.zeros(row_count, int), true_classes)


def simulate_review(errors, scores, order, draw_count, suspects_per_draw):
    """Alternate draws, which follow the permutation `order`, with the top suspects."""
    verdicts, is_in_pool, ranking = [], np.ones(len(errors), bool), np.argsort(-scores)
    for _ in range(draw_count):
        row = order[is_in_pool[order]][0]
        control = scores[row] - scores[is_in_pool].mean()
        verdicts.append(RowVerdict(row, errors[row], "random", control, scores[is_in_pool].var()))
        is_in_pool[row] = False
        suspects = ranking[is_in_pool[ranking]][:suspects_per_draw]
        verdicts += [RowVerdict(suspect, errors[suspect]) for suspect in suspects]
        is_in_pool[suspects] = False
    return verdicts


@pytest.mark.parametrize("error_count", [0, 3, 50, 100])
def test_plain_sample_of_a_large_table_gives_the_mean_and_wilsons_interval(error_count):
    estimate = estimate_from([RowVerdict(row, int(row < error_count), "random") for row in range(100)], 10**6)
    expected = binomtest(error_count, 100).proportion_ci(method="wilson")
    assert np.divide(estimate[:3], 10**6) == pytest.approx([error_count / 100, *expected], abs=1e-4)


def test_estimate_is_unbiased_over_all_draws_with_interleaved_suspects(monkeypatch):
    errors, scores = np.array([1, 0, 1, 1, 0, 0]), np.array([0.9, 0.8, 0.5, 0.1, 0.3, 0.2])
    initialize = rate._Sample.__init__  # The bounds clip often in so small a table, so they are removed.
    monkeypatch.setattr(rate._Sample, "__init__", lambda *values: initialize(*values[:-1], (-99, 99)))
    monkeypatch.setattr(rate._Sample, "find_limit", lambda self, bound: bound)
    counts = [
        estimate_from(simulate_review(errors, scores, np.array(order), 2, 1), 6).total
        for order in permutations(range(6))
    ]
    assert np.mean(counts) == pytest.approx(3) and np.std(counts) > 0.5


@pytest.mark.parametrize(("slope", "suspects_per_draw"), [(0, 0), (2, 0), (2, 3), (6, 1)])
def test_interval_covers_the_count(slope, suspects_per_draw):
    rng = np.random.default_rng(0)
    scores = expit(2 * (latent := rng.normal(size=1000)) - 2)
    errors = (rng.random(1000) < expit(slope * (latent - 0.8) - 0.5)).astype(int)
    estimates = np.array(
        [
            estimate_from(simulate_review(errors, scores, rng.permutation(1000), 60, suspects_per_draw), 1000)
            for _ in range(200)
        ]
    )
    count, low, high = estimates[:, :3].T
    assert ((low <= errors.sum()) & (errors.sum() <= high)).mean() >= 0.91
    assert abs(count.mean() - errors.sum()) < 3 * count.std() / np.sqrt(len(count))


def test_interval_of_clean_labels_starts_at_zero_despite_a_few_high_scores():
    rng, scores = np.random.default_rng(0), np.where(np.arange(1000) < 8, 0.9, 0.001)
    for _ in range(20):
        verdicts = simulate_review(np.zeros(1000, int), scores, rng.permutation(1000), 60, 0)
        assert estimate_from(verdicts, 1000).low == 0


def test_suspects_alone_give_no_estimate_until_every_row_is_verified():
    verdicts = [RowVerdict(row, int(row < 3)) for row in range(10)]
    assert estimate_from(verdicts[:9], 10) is None
    assert estimate_from(verdicts, 10)[:3] == (3, 3, 3)


def test_interval_stays_within_what_the_verified_rows_allow():
    draws = [RowVerdict(row, 0, "random") for row in range(5)]
    estimate = estimate_from([*draws, *(RowVerdict(row, 1) for row in range(5, 95))], 100)
    assert 90 == estimate.low <= estimate.total <= estimate.high <= 95


def test_interval_covers_either_verdict_on_skipped_draws():
    def estimate_with(true_class):
        classes = [1] * 10 + [0] * 30 + [true_class] * 10
        return estimate_from([RowVerdict(row, value, "random") for row, value in enumerate(classes)], 1000)

    assert estimate_with(SKIPPED)[:3] == pytest.approx((250, estimate_with(0).low, estimate_with(1).high))
