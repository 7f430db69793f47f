"""Tests of `noisesweep.aggregate_labels`."""

import numpy as np
import pandas as pd
import pytest
from noise_tables import corrupt_table, make_blobs

import noisesweep as ns

TABLE = make_blobs(300, 200, 100, spread=0.7)
INDEX = pd.Index([f"row{number}" for number in range(600)], name="task")
MATRIX = corrupt_table("annotators", TABLE, 0.3, annotators=5).annotations
ANSWERS = pd.DataFrame(np.array(["a", "b", "c", None])[MATRIX], INDEX).add_prefix("rater_")
TRUTH = pd.Series(np.array(TABLE.classes)[TABLE.y], INDEX)


def test_majority_matches_worked_example():
    answers = pd.DataFrame({"p": [1, 2, np.nan], "q": [1, 2, np.nan], "r": [2, np.nan, np.nan], "s": np.nan})
    consensus = ns.aggregate_labels(answers, method="majority")
    np.testing.assert_array_equal(consensus.rows["label"], [1, 2, np.nan])
    np.testing.assert_allclose(consensus.rows["confidence"], [2 / 3, 1, np.nan])
    np.testing.assert_allclose(consensus.annotators["accuracy"], [5 / 6, 5 / 6, 1 / 3, np.nan])
    assert consensus.annotators["answer_count"].tolist() == [2, 2, 1, 0]
    assert consensus.confusions.loc["p", 2].tolist() == pytest.approx([1 / 4, 3 / 4])
    assert consensus.rows["expected_gain"].tolist()[1] == 0 < consensus.rows["expected_gain"].iloc[0]


def test_accuracies_match_actual_accuracies():
    table = make_blobs(3000, 2000, 1000)
    answers = pd.DataFrame(corrupt_table("annotators", table, 0.3, annotators=5).annotations).replace(
        -1, np.nan
    )
    expected = answers.eq(table.y, axis=0).sum() / answers.count()
    # The simulated annotators are independent.
    accuracies = ns.aggregate_labels(answers, correlation=0).annotators["accuracy"]
    np.testing.assert_allclose(accuracies, expected, atol=0.025)
    assert ns.aggregate_labels(ANSWERS).annotators["accuracy"].is_monotonic_decreasing


def test_expected_gain_ranks_wrong_labels_first():
    rows = ns.aggregate_labels(ANSWERS).rows
    is_wrong = rows["label"] != TRUTH
    assert is_wrong[rows.nlargest(60, "expected_gain").index].mean() > 3 * is_wrong.mean()


def test_long_series_matches_wide_frame_and_attributes_align_by_index():
    X = pd.DataFrame(TABLE.X, INDEX)
    expected = ns.aggregate_labels(ANSWERS, TABLE.X).rows
    long_answers = ANSWERS.stack().dropna().sample(frac=1, random_state=0)
    actual = ns.aggregate_labels(long_answers, X.iloc[::-1]).rows
    pd.testing.assert_frame_equal(actual.loc[INDEX], expected, atol=1e-3)
    assert (expected["label"] != TRUTH).mean() < (
        ns.aggregate_labels(ANSWERS).rows["label"] != TRUTH
    ).mean() / 2


def test_ties_are_broken_at_random_by_seed():
    answers = np.tile([0, 1], (400, 1))
    labels = ns.aggregate_labels(answers, method="majority").rows["label"]
    assert labels.mean() == pytest.approx(0.5, abs=0.1)
    assert labels.equals(ns.aggregate_labels(answers, method="majority").rows["label"])


@pytest.mark.parametrize(
    ("annotations", "keywords", "message"),
    [
        ([0, 1], {}, r"got shape=\(2,\)"),
        ([[0, 0]], {}, "classes among the answers; got 1"),
        (np.full((2, 2), np.nan), {}, "classes among the answers; got 0"),
        (np.arange(2000).reshape(-1, 2), {}, "got 2,000"),
        (ANSWERS, {"X": np.zeros((3, 1))}, "600 rows of annotations; got 3"),
        (ANSWERS, {"X": pd.DataFrame(TABLE.X)}, "'row0' is missing"),
        (ANSWERS, {"method": "jiont"}, "Did you mean 'joint'"),
        (ANSWERS, {"method": "none"}, "Expected method to be an aggregator"),
    ],
)
def test_invalid_input_raises(annotations, keywords, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        ns.aggregate_labels(annotations, **keywords)
