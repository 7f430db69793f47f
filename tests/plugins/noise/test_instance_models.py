"""Tests of label noise that depends on a row's attributes or on a fitted model."""

import numpy as np
import pytest
from noise_tables import corrupt_table, count_transitions, make_blobs, make_line_table, make_mixed_table
from scipy.stats import truncnorm

from noisesweep import Table, make_noise
from noisesweep.components.supports import get_decline_reason

OVERLAPPING_TABLE = make_blobs(150, 150, 150, spread=1.1)


def estimate_selection_probabilities(name, table, **parameters):
    model = make_noise(name, **parameters)
    return np.mean(
        [corrupt_table(model, table, 1 / len(table), seed).changed for seed in range(1000)], axis=0
    )


def test_near_mean_weights_rows_by_normal_density():
    distances = np.array([4, 1, 0, 2, 3])
    weights = np.exp(-(distances**2) / (2 * distances.var(ddof=1)))
    assert estimate_selection_probabilities(
        "near_mean", make_line_table([-4, -1, 0, 2, 3], "aabbb")
    ) == pytest.approx(weights / weights.sum(), abs=0.035)


def test_hubness_counts_a_duplicate_but_not_the_row_itself():
    table = make_line_table([0, 0, -1, 1.5, 9], "aabbb")
    assert estimate_selection_probabilities("hubness", table, k=1) == pytest.approx(
        np.array([4, 2, 1, 2, 1]) / 10, abs=0.04
    )


def test_attribute_window_changes_only_rows_in_interval():
    table = make_line_table([*range(20), *range(20)], "a" * 20 + "b" * 20)
    assert np.flatnonzero(corrupt_table("attribute_window", table, 1).changed).tolist() == [
        *range(5, 15),
        *range(25, 35),
    ]
    is_changed = corrupt_table("attribute_window", table, 0.5, lower={"a": 0, "b": 12}, upper=15).changed
    assert [part.sum() for part in np.split(is_changed, [16, 32, 36])] == [8, 0, 2, 0]


def test_quadrants_are_disjoint_and_midpoint_is_low():
    X = np.repeat([[1, 0], [0, 2], [2, 1], [2, 2], [np.nan, 2]], 40, axis=0)
    is_changed = corrupt_table("quadrant", Table.from_frame(X, np.arange(200) % 2), 0.8).changed
    assert is_changed.reshape(5, 40).sum(axis=1).tolist() == [8, 16, 24, 32, 0]


def test_regions_need_numeric_attributes():
    assert (
        get_decline_reason(make_noise("quadrant"), make_line_table([0, 1], "ab"))
        == "needs 2 numeric attributes"
    )
    assert "is nominal" in get_decline_reason(
        make_noise("attribute_window", attribute="colour"), make_mixed_table()
    )


def test_sigmoid_bounded_mean_rate_is_half_of_bound():
    X = np.column_stack([np.tile([-1, -1, 1, 1], 500), np.ones(2000)])
    table = Table.from_frame(X, np.arange(2000) % 2)
    results = [corrupt_table("sigmoid_bounded", table, 0.6, seed).changed for seed in range(150)]
    rates = np.reshape(results, (150, 500, 2, 2)).mean(axis=1)  # Seed, side, class.
    assert rates.mean(axis=(0, 1)) == pytest.approx([0.15, 0.3], abs=0.025)
    assert (rates.max(axis=(0, 1)) < [0.36, 0.66]).all()
    assert abs(rates[:, 0, 1] - rates[:, 1, 1]).mean() > 0.12


def test_confusion_follows_confusion_matrix_rows():
    # Some rows of a overlap b, and some of b overlap c. No row is misclassified as a, and none of c is.
    table = make_line_table([0] * 80 + [1] * 100 + [2] * 120, "a" * 100 + "b" * 100 + "c" * 100)
    counts = count_transitions("confusion", table, 1)
    assert counts[:2].tolist() == [[0, 100, 0], [0, 0, 100]]
    assert counts[2] == pytest.approx([50, 50, 0], abs=15)


@pytest.mark.parametrize(("name", "max_distance_ratio"), [("low_confidence", 0.75), ("hardest", 0.6)])
def test_network_models_flip_boundary_rows_to_adjacent_class(name, max_distance_ratio):
    result, x = corrupt_table(name, OVERLAPPING_TABLE, 0.1), OVERLAPPING_TABLE.X[:, 0]
    boundary_distances = np.minimum(abs(x - 1.5), abs(x - 4.5))
    assert result.changed.sum() == 45
    assert boundary_distances[result.changed].mean() < max_distance_ratio * boundary_distances.mean()
    assert (
        np.mean(
            result.table.y[result.changed]
            == np.where(OVERLAPPING_TABLE.y == 1, 2 * (x > 3), 1)[result.changed]
        )
        > 0.9
    )


@pytest.mark.parametrize("name", ["hardest", "model_prediction", "cluster_vote"])
def test_fitted_models_relabel_outliers_to_their_cluster(name):
    clean_table = make_blobs(100, 100, spread=0.3)
    is_mislabelled = np.arange(200) < 10
    table = clean_table.with_labels(clean_table.y ^ is_mislabelled)
    full_level = 0.05 if name == "hardest" else 1
    assert (corrupt_table(name, table, full_level).table.y == clean_table.y).all()
    assert corrupt_table(name, table, 0.4 * full_level).changed[is_mislabelled].sum() == 4


def test_network_inputs_are_scaled():
    scaled_table = OVERLAPPING_TABLE.with_values(OVERLAPPING_TABLE.X * [2.0**-10, 2.0**10])
    assert (
        corrupt_table("hardest", scaled_table, 0.1).table.y
        == corrupt_table("hardest", OVERLAPPING_TABLE, 0.1).table.y
    ).all()


def test_cluster_vote_preserves_every_class():
    table = make_line_table([0, 0, 0, 0, 0, 9, 9, 9], "aaaccbbb")
    assert corrupt_table("cluster_vote", table, 1, k=2).table.class_sizes.tolist() == [4, 3, 1]


@pytest.mark.parametrize("level", [0.01, 0.1, 0.2, 0.9])
def test_instance_dependent_rate_is_truncated_normal_mean(level):
    expected = truncnorm.mean(-level / 0.1, (1 - level) / 0.1, level, 0.1)
    rate = corrupt_table("instance_dependent", make_blobs(20_000, 20_000), level).changed.mean()
    assert rate == pytest.approx(expected, abs=0.006)


def test_instance_dependent_labels_follow_a_softmax_of_the_attributes():
    # With one attribute, the log odds between the two other classes are a line through the origin.
    table = make_line_table(np.repeat([-1, 0, 1], 20_000), "a" * 60_000)
    table = Table(table.X, table.y, table.attributes, tuple("abc"))
    slopes = []
    for seed in range(30):
        labels = corrupt_table("instance_dependent", table, 0.9, seed).table.y.reshape(3, -1)
        negative_log_odds, zero_log_odds, positive_log_odds = np.log(
            (labels == 1).sum(axis=1) / (labels == 2).sum(axis=1)
        )
        assert abs(zero_log_odds) < 0.06 and negative_log_odds == pytest.approx(
            -positive_log_odds, rel=0.1, abs=0.08
        )
        slopes.append(positive_log_odds * (2 / 3) ** 0.5)
    assert np.std(slopes) == pytest.approx(2**0.5, rel=0.3)  # The difference of two standard normals.
