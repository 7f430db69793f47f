"""`noisesweep.Review`, and its use in sweeps."""

import numpy as np
import pandas as pd
import pytest
from manual import read_code_blocks
from sweeping import run_quick_sweep

import noisesweep as ns
from noisesweep.plugins.resampling.trusted_rows import SubsetVerifier


@pytest.fixture(scope="module")
def rule_noise():
    """Return X, y and the true labels. A rule mislabels one of four clusters, which no audit can detect."""
    rng = np.random.default_rng(0)
    clusters = rng.choice(4, 400, p=[0.3, 0.3, 0.25, 0.15])
    X = pd.DataFrame(rng.normal(6 * np.eye(4)[clusters]), [f"r{row}" for row in range(400)], list("pqrs"))
    true_labels = pd.Series(np.array([10, 20, 30, 30])[clusters], X.index)
    return X, true_labels.mask(clusters == 3, 10), true_labels


def test_ranking_learns_errors_that_the_audit_cannot_detect(rule_noise):
    X, y, true_labels = rule_noise
    review, reviewed_rows = ns.Review(X, y), []
    assert review.get_result().rows.equals(ns.audit(X, y).rows) and review.get_result().noise_rate < 0.02
    for strategy in ["random"] * 2 + ["suspects"] * 8:
        review.record_labels(true_labels.loc[rows := review.select_rows(10, strategy)])
        reviewed_rows += rows.tolist()
    result, is_wrong = review.get_result(), y != true_labels
    assert len(set(reviewed_rows)) == 100 and is_wrong[reviewed_rows].sum() >= 0.95 * is_wrong.sum()
    assert result.rows["label"].equals(y)
    assert result.rows.loc[reviewed_rows, "suggested"].equals(true_labels[reviewed_rows])
    assert result.rows.loc[reviewed_rows, "score"].equals(is_wrong[reviewed_rows].astype(float))
    assert result.noise_rate_interval[0] <= is_wrong.mean() <= result.noise_rate_interval[1]
    assert result.rows["score"].mean() == pytest.approx(result.noise_rate)
    assert "95% confidence" in result.headline


def test_rate_is_exact_when_every_row_is_verified(rule_noise):
    X, y, true_labels = rule_noise
    review = ns.Review(X, y)
    review.record_labels(y.head(50))
    review.record_labels(true_labels.to_dict())
    result = review.get_result()
    assert result.noise_rate_interval == ((y != true_labels).mean(),) * 2 and result.remaining_errors == (
        0,
        0,
    )
    assert review.select_rows(5).empty and review.select_rows(5, "random").empty


def test_only_drawn_rows_enter_the_sample_in_any_order_of_recording(rule_noise):
    X, y, true_labels = rule_noise
    review = ns.Review(X, y)
    rows = review.select_rows(200, "random")
    assert rows.equals(review.select_rows(200, "random"))
    for row in (suspects := review.select_rows(10)):
        review.record_labels({row: true_labels[row]})
    assert suspects.isin(rows).any() and review.get_result().remaining_errors is None
    rows = rows.difference(suspects, sort=False)[:40]
    review.record_labels(true_labels.loc[rows[20:]])
    assert "20 skipped" in review.get_result().notes[0]
    review.record_labels(true_labels.loc[rows[:20]])
    assert review.get_result().notes == ("The rate is estimated from 40 random rows.",)


def test_skipped_suspect_does_not_return(rule_noise):
    review = ns.Review(*rule_noise[:2])
    review.record_labels(pd.Series(np.nan, rows := review.select_rows(3)))
    assert not review.select_rows(400).isin(rows).any()


def test_invalid_arguments_are_refused_and_record_nothing(rule_noise):
    X, y, _ = rule_noise
    review = ns.Review(X, y)
    for call, message in [
        (lambda: review.select_rows(-1), "non-negative"),
        (lambda: review.select_rows(1, "best"), "'best'"),
        (lambda: review.record_labels({"r0": 10, "r1": 40}), "got 40"),
        (lambda: review.record_labels({"r0": 10, "s1": 10}), "got s1"),
        (lambda: review.record_labels([10]), "Series"),
        (lambda: ns.Review(X.set_axis([0] * 400), y.set_axis([0] * 400)), "unique index"),
    ]:
        with pytest.raises(ns.NoisesweepError, match=message):
            call()
    assert len(review.select_rows(1000)) == 400


def test_review_works_with_probabilities_alone(rule_noise):
    _, y, true_labels = rule_noise
    review = ns.Review(None, y, probabilities=pd.get_dummies(true_labels) * 0.7 + 0.1)
    review.record_labels(true_labels.loc[review.select_rows(10)])
    assert (y != true_labels)[review.select_rows(20)].all()


def test_verifier_requests_nested_subsets_and_accepts_a_class_without_rows(rule_noise):
    X, y, true_labels = rule_noise
    table = ns.Table.from_frame(X, pd.Categorical(y, [10, 20, 30, 40]))
    true_classes = np.where(y != true_labels, 3, table.y)

    def list_requests(fraction):
        requests = []
        SubsetVerifier(fraction, "review").verify(
            table, lambda rows: requests.extend(rows) or true_classes[rows], np.random.default_rng(0)
        )
        return requests

    requests = list_requests(0.11)
    assert len(set(requests)) == 44 and requests[:16] == list_requests(0.04)


def test_sweep_compares_the_strategies(tmp_path):
    keys = {"trusted.fraction": 0.2, "trusted.strategy": ["random", "review"]}
    results = run_quick_sweep(tmp_path, dataset="wine", level=0.2, learner="majority", **keys)
    error_rates = results.query("level > 0").set_index("trusted.strategy")["trusted_error_rate"]
    assert error_rates["random"] < 0.35 and error_rates["review"] > 0.7


def test_manual_example_runs():
    exec("\n".join(read_code_blocks("review.md", "python")), names := {})
    low, high = names["result"].noise_rate_interval
    assert low <= (names["y"] != names["data"].y).mean() <= high
