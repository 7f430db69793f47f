"""Tests of the filters in which learners vote."""

import numpy as np
import pytest
from noise_tables import corrupt_table, find_suspect_rows, make_blobs, make_line_table, run_filter

from noisesweep import make_learner
from noisesweep.plugins._shared.neighbours import Neighbours
from noisesweep.plugins.filters.iterative import compute_noise_scores
from noisesweep.plugins.filters.votes import count_votes

NOISY_TABLE = corrupt_table("uniform", make_blobs(100, 100, 100, spread=2, attribute_count=12), 0.2).table
TREE_FILTERS = ["classification", "cvcf", "ipf", "c45_robust", "c45_voting", "c45_iterated_voting"]


@pytest.mark.parametrize("name", [*TREE_FILTERS, "ensemble_filter", "inffc", "confident_learning"])
def test_only_injected_errors_are_flagged_in_separable_data(name):
    y = np.repeat([0, 1], 50)
    y[[20, 75]] = [1, 0]
    assert find_suspect_rows(name, make_line_table(np.arange(100) % 10 + np.repeat([0, 20], 50), y)) == [
        20,
        75,
    ]


@pytest.mark.parametrize("name", TREE_FILTERS)
def test_majority_learner_flags_minority_class(name):
    assert find_suspect_rows(name, make_line_table(range(24), "a" * 20 + "b" * 4), learner="majority") == [
        20,
        21,
        22,
        23,
    ]


def test_held_out_votes_differ_from_in_sample_votes():
    table, memoriser = make_line_table([0, 1, 3, 6, 10, 15], "aaabba"), {"name": "knn", "n_neighbors": 1}
    assert find_suspect_rows("classification", table, learner=memoriser, folds=6) == [3, 5]
    assert find_suspect_rows("cvcf", table, learner=memoriser, folds=6) == []
    # Only cvcf counts the vote of the member that left the row out.
    assert run_filter("cvcf", table, learner=memoriser, folds=6).scores * 6 == pytest.approx(
        [0, 0, 0, 1, 0, 1]
    )
    assert not run_filter("c45_voting", table, learner=memoriser, folds=6).scores.any()
    # ipf keeps a row that the learner of its own partition classifies correctly.
    assert find_suspect_rows("ipf", table, learner=memoriser, parts=3, bank=0) == []


def test_c45_robust_matches_reference_loop():
    y, remaining_rows, round_count = (
        np.where(NOISY_TABLE.y[0] == NOISY_TABLE.y, 0, 1),
        np.arange(len(NOISY_TABLE)),
        0,
    )
    while (
        is_misclassified := make_learner("c45")
        .fit(NOISY_TABLE.X[remaining_rows], y[remaining_rows])
        .predict(NOISY_TABLE.X[remaining_rows])
        != y[remaining_rows]
    ).any():
        remaining_rows, round_count = remaining_rows[~is_misclassified], round_count + 1
    assert round_count > 1
    assert (
        np.flatnonzero(~run_filter("c45_robust", NOISY_TABLE.with_labels(y)).suspects).tolist()
        == remaining_rows.tolist()
    )


def test_iterated_voting_flags_superset_of_one_round():
    single_round_mask, repeated_mask = (
        run_filter(name, NOISY_TABLE).suspects for name in ("c45_voting", "c45_iterated_voting")
    )
    assert repeated_mask[single_round_mask].all() and repeated_mask.sum() > single_round_mask.sum()


def test_count_votes_handles_rules_and_abstentions():
    votes = np.array(
        [[2, 1, 1, 1, 0, 2, -1], [1, 2, 1, 0, 0, -1, -1], [1, 0, 0, 0, 0, -1, -1], [3, 3, 0, 0, 0, -1, -1]]
    )
    majority, consensus = (
        count_votes(votes, np.zeros(7, dtype=int), rule) for rule in ("majority", "consensus")
    )
    assert majority.scores.tolist() == [1, 0.75, 0.5, 0.25, 0, 1, 0]
    assert np.flatnonzero(majority.suspects).tolist() == [0, 1, 5]
    assert np.flatnonzero(consensus.suspects).tolist() == [0, 5]
    assert majority.suggested.tolist() == [1, 1, 0, 0, 0, 2, 0]


def test_inffc_scores_match_worked_example():
    # Row 0 is the only suspect. It lowers the confidence in 1 and 2, and the cleanness of 1.
    neighbours = Neighbours(np.array([[1, 2], [0, 2], [1, 3], [2, 1]]), np.ones((4, 2)))
    weights = np.array([0, 0.75 / 2**0.5, 1 / 2**0.5, 1])
    expected = (
        np.array([weights[1] + weights[2], -weights[2], -weights[1] - weights[3], -weights[2] - weights[1]])
        / 2
    )
    assert compute_noise_scores(np.array([1, 0, 0, 0]), np.arange(4) == 0, neighbours) == pytest.approx(
        expected
    )


def test_inffc_keeps_suspects_with_agreeing_neighbours():
    table = make_line_table([*range(30), *range(100, 108)], "a" * 10 + "b" + "a" * 19 + "b" * 8)
    assert find_suspect_rows("inffc", table, learners=["majority"], threshold=0.2) == [10]
    assert find_suspect_rows("inffc", table, learners=["majority"], threshold=1) == []


@pytest.mark.parametrize("name", ["classification", "c45_robust"])
def test_loss_matrix_keeps_declared_class_order(name):
    table = make_line_table([0] * 40, "ba" * 20)
    verdict = run_filter(name, table, learner={"name": "cart", "loss": [[0, 9], [1, 0]]})
    assert (verdict.suspects == (table.y == 1)).all()
