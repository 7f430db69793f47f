"""Tests of the nearest-neighbour filters."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from noise_tables import find_suspect_rows, make_blobs, make_line_table, run_filter
from scipy.spatial.distance import cdist

from noisesweep import NoisesweepError, Table, make_filter
from noisesweep.plugins._shared.scaling import encode_numeric
from noisesweep.plugins.filters.neighbour_search import find_candidate_neighbours

OVERLAPPING_TABLE = make_blobs(60, 60, 40, 40, spread=4)
# The rows that imbalanced-learn 0.14.2 removes from make_blobs(100, 60, spread=2), with
# sampling_strategy="all": EditedNearestNeighbours(kind_sel="mode") and TomekLinks().
IMBLEARN_REMOVED_ROWS = {
    "enn": "0 2 7 8 10 19 21 23 26 27 30 31 33 39 44 46 50 51 55 58 61 64 65 67 69 72 81 83 84 85 86 90 91 "
    "95 103 105 107 108 111 112 113 114 124 128 137 140 143 145 149 153 157 158",
    "tomek": "0 8 20 26 27 30 39 46 58 59 64 65 69 72 81 86 93 95 97 103 106 113 120 121 128 131 140 143 "
    "149 152 157 158",
}


def sort_labels_by_distance(table):
    return table.y[cdist(table.X, table.X).argsort(axis=1)]


def compute_reference_vote(table, k):
    """Return the plurality label of each row's k neighbours. Counter breaks ties by first occurrence."""
    return np.array(
        [Counter(labels[1 : k + 1]).most_common(1)[0][0] for labels in sort_labels_by_distance(table)]
    )


def test_enn_and_repeated_enn_match_worked_example():
    # Round 1 removes the b at 10, whose neighbour is an a. Round 2 then removes the b at 14.
    table = make_line_table([5.5, 7, 10, 14, 19, 20, 40, 41], "aabbaabb")
    assert find_suspect_rows("enn", table, k=1) == [2]
    assert find_suspect_rows("repeated_enn", table, k=1) == [2, 3]
    assert find_suspect_rows("enn", make_line_table([0, 1, 2, 3, 10, 11, 12, 13], "aababbab")) == [2, 6]


@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_enn_matches_reference_vote(k):
    verdict, expected_labels = (
        run_filter("enn", OVERLAPPING_TABLE, k=k, scale=False),
        compute_reference_vote(OVERLAPPING_TABLE, k),
    )
    assert (verdict.suggested == expected_labels).all() and (
        verdict.suspects == (expected_labels != OVERLAPPING_TABLE.y)
    ).all()
    assert verdict.scores == pytest.approx(
        (OVERLAPPING_TABLE.y != sort_labels_by_distance(OVERLAPPING_TABLE)[:, 1 : k + 1].T).mean(axis=0)
    )


def test_aenn_is_the_union_of_enn_up_to_k():
    is_outvoted = np.array(
        [compute_reference_vote(OVERLAPPING_TABLE, k) != OVERLAPPING_TABLE.y for k in range(1, 6)]
    )
    verdict = run_filter("aenn", OVERLAPPING_TABLE, scale=False)
    assert (verdict.suspects == is_outvoted.any(axis=0)).all()
    assert verdict.scores == pytest.approx(is_outvoted.mean(axis=0))


@pytest.mark.parametrize(("k", "agree"), [(5, None), (7, 6), (1, None)])
def test_ge_suggests_label_only_with_strong_majority(k, agree):
    most_common = [
        Counter(labels[:k]).most_common(1)[0] for labels in sort_labels_by_distance(OVERLAPPING_TABLE)
    ]
    expected = np.array([label if count >= (agree or k / 2) else -1 for label, count in most_common])
    verdict = run_filter("ge", OVERLAPPING_TABLE, k=k, agree=agree, scale=False)
    assert (verdict.suggested == expected).all() and (
        verdict.suspects == (expected != OVERLAPPING_TABLE.y)
    ).all()


def test_ge_rejects_agree_out_of_range():
    with pytest.raises(NoisesweepError, match="between k/2 and k, with k=5"):
        make_filter("ge", agree=6)


def test_tomek_matches_worked_example():
    # 5 and 6 are each other's nearest. 20 is nearest 12, but 12 is nearest 11.
    assert find_suspect_rows("tomek", make_line_table([0, 1, 5, 6, 11, 12, 20], "aaabbba")) == [2, 3]


def test_duplicates_with_different_labels_are_mutual_neighbours():
    table = make_line_table([0, 0, 5, 6, 9, 9.5], "abaabb")
    assert find_suspect_rows("tomek", table) == find_suspect_rows("enn", table, k=1) == [0, 1]


@pytest.mark.parametrize("name", ["enn", "tomek"])
def test_unscaled_binary_filters_match_imbalanced_learn(name):
    expected = [int(row) for row in IMBLEARN_REMOVED_ROWS[name].split()]
    assert find_suspect_rows(name, make_blobs(100, 60, spread=2), scale=False) == expected


def test_repeated_enn_reaches_fixed_point():
    table = make_blobs(150, 150, spread=3)
    single_round_mask, repeated_mask = (
        run_filter(name, table, scale=False).suspects for name in ("enn", "repeated_enn")
    )
    assert repeated_mask[single_round_mask].all() and repeated_mask.sum() > single_round_mask.sum()
    assert find_suspect_rows("enn", table.take(~repeated_mask), scale=False) == []


@pytest.mark.parametrize("fraction", [0.9, 0.2, 0.01])
@pytest.mark.parametrize("distance", ["raw", "cosine"])
def test_neighbours_are_candidates_from_other_groups(fraction, distance):
    ungrouped_table, groups = make_blobs(150, 150), np.arange(300) // 2
    table = Table(
        ungrouped_table.X, ungrouped_table.y, ungrouped_table.attributes, ungrouped_table.classes, groups
    )
    candidate_mask = np.random.default_rng(0).random(300) < fraction
    is_allowed = candidate_mask & (groups[:, None] != groups)
    distances = np.where(
        is_allowed, cdist(table.X, table.X, "euclidean" if distance == "raw" else distance), np.inf
    )
    neighbours, expected = (
        find_candidate_neighbours(table, 5, distance, candidate_mask),
        distances.argsort(axis=1)[:, :5],
    )
    assert (np.isfinite(neighbours.distances) == np.take_along_axis(is_allowed, expected, 1)).all()
    assert (neighbours.rows == expected)[np.isfinite(neighbours.distances)].all()


def test_cached_neighbours_and_points_are_read_only():
    for array in (*find_candidate_neighbours(OVERLAPPING_TABLE, 3, "raw"), encode_numeric(OVERLAPPING_TABLE)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_one_hot_encoding_limits_level_count():
    table = Table.from_frame(pd.DataFrame({"id": [f"row{row}" for row in range(500)]}), np.arange(500) % 2)
    assert encode_numeric(table).shape == (500, 64)
