"""Tests of the counts and transition matrices of label noise that depends only on the class."""

import numpy as np
import pytest
from noise_tables import corrupt_table, count_transitions, make_blobs, make_line_table, normalise_rows

from noisesweep import NoisesweepError, Table, make_noise
from noisesweep.components.supports import get_decline_reason

LARGE_TABLE = make_blobs(4000, 8000, 6000, 2000)
SMALL_TABLE = make_blobs(200, 400, 300, 100)
OFF_DIAGONAL = 1 - np.eye(4)


@pytest.mark.parametrize(
    ("row_count", "level", "count"), [(25, 0.1, 2), (35, 0.1, 4), (1234, 0.37, 457), (600, 1, 600)]
)
def test_uniform_changes_the_rounded_count_with_120_classes(row_count, level, count):
    table = Table.from_frame(np.zeros((1234, 1)), np.arange(1234) % 120).take(np.arange(row_count))
    assert corrupt_table("uniform", table, level).changed.sum() == count


def test_uniform_can_assign_class_absent_from_fold():
    assert count_transitions("uniform", make_blobs(50, 0, 50), 0.5)[:, 1].all(where=[True, False, True])


@pytest.mark.parametrize(
    ("name", "parameters", "weights"),
    [
        ("uniform", {}, OFF_DIAGONAL),
        ("jittered_uniform", {"sd": 1}, OFF_DIAGONAL),
        ("uniform_any", {}, np.ones((4, 4))),
        ("to_default", {}, [[1, 0, 0, 0]] * 4),
        ("to_default", {"default": "c"}, [[0, 0, 1, 0]] * 4),
        ("to_two_defaults", {}, [[1, 1, 0, 0]] * 4),
        ("to_two_defaults", {"defaults": ["d", "b"]}, [[0, 1, 0, 1]] * 4),
        ("class_prior", {}, OFF_DIAGONAL * [2, 4, 3, 1]),
        ("next_class", {}, np.eye(4)[[1, 2, 3, 0]]),
        ("next_class", {"order": list("cadb")}, np.eye(4)[[3, 2, 0, 1]]),
        ("adjacent_class", {}, [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]]),
        ("distant_class", {}, [[0, 1, 2, 3], [1, 0, 1, 2], [2, 1, 0, 1], [3, 2, 1, 0]]),
        ("optimistic", {}, [[0, 1, 1, 1], [10, 0, 45, 45], [5, 5, 0, 90], [1, 1, 1, 0]]),
        ("optimistic", {"higher": 1}, [[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1], [1, 1, 1, 0]]),
        ("pessimistic", {"lower": 0.8}, [[0, 1, 1, 1], [8, 0, 1, 1], [4, 4, 0, 2], [1, 1, 1, 0]]),
        ("within_group", {}, np.eye(4)[[1, 0, 3, 2]]),
        ("within_group", {"groups": [list("acd")]}, [[0, 0, 1, 1], [1, 0, 1, 1], [1, 0, 0, 1], [1, 0, 1, 0]]),
        ("next_in_group", {"groups": [list("ad"), list("cb")]}, np.eye(4)[[3, 2, 1, 0]]),
        (
            "next_in_group",
            {"groups": [list("dca")]},
            [[0, 0, 0, 1], [1, 0, 1, 1], [1, 0, 0, 0], [0, 0, 1, 0]],
        ),
        ("transition_matrix", {}, [[0, 4, 2, 1], [4, 0, 4, 2], [2, 4, 0, 4], [1, 2, 4, 0]]),
        (
            "transition_matrix",
            {"matrix": [[0.7, 0.1, 0.2, 0], [0, 0.7, 0, 0.3], [0.1, 0.1, 0.7, 0.1], [0.3, 0, 0, 0.7]]},
            [[0, 1, 2, 0], [0, 0, 0, 1], [1, 1, 0, 1], [1, 0, 0, 0]],
        ),
        ("close_centroid", {}, OFF_DIAGONAL / np.sqrt(abs(np.arange(4) - np.arange(4)[:, None]) + np.eye(4))),
    ],
)
def test_random_rows_follow_the_matrix(name, parameters, weights):
    counts = count_transitions(name, LARGE_TABLE, 0.8, **parameters)
    assert counts.sum() == 16_000
    assert counts.sum(axis=1) == pytest.approx(0.8 * LARGE_TABLE.class_sizes, rel=0.04)
    assert ((counts > 0) == (np.array(weights) > 0)).all()
    assert normalise_rows(counts) == pytest.approx(normalise_rows(weights), abs=0.035)


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("pairwise", {}, {"bc": 80}),
        ("class_pair", {}, {"bc": 80, "cb": 60}),
        ("class_pair", {"pairs": [["a", "c"], ["d", "b"]]}, {"ac": 40, "ca": 60, "db": 20, "bd": 80}),
        ("class_map", {}, {"da": 20, "ac": 40, "cb": 60}),
        ("class_map", {"goal": {"a": "d", "b": "b"}}, {"ad": 40}),
        ("alternating_pairs", {}, {"ab": 40, "ba": 40, "cd": 60, "dc": 10}),
        ("alternating_pairs", {"order": list("bdac"), "even": 0}, {"bd": 80, "ac": 40}),
        ("per_class_to_default", {}, {"ba": 40, "ca": 45, "da": 20}),
        ("per_class_to_default", {"default": "b", "profile": {"a": 0.5, "b": 1}}, {"ab": 20}),
        ("balanced_swap", {}, {"db": 20, "bd": 20}),
        ("fraud_swap", {}, {"db": 20, "bd": 2}),
        ("minority_driven_swap", {}, {"db": 4, "bd": 36}),
    ],
)
def test_flip_counts_between_classes_are_exact(name, parameters, expected):
    counts = count_transitions(name, SMALL_TABLE, 0.2, **parameters)
    assert {
        "abcd"[old_label] + "abcd"[new_label]: counts[old_label, new_label]
        for old_label, new_label in np.argwhere(counts)
    } == expected


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("per_class_uniform", {}, [10, 40, 45, 20]),
        ("per_class_uniform", {"profile": {"c": 1, "a": 0.5}}, [20, 0, 60, 0]),
        ("proportional", {}, [20, 20, 20, 20]),
        ("per_class_border_gaussian", {}, [10, 40, 45, 20]),
    ],
)
def test_flip_counts_per_class_are_exact(name, parameters, expected):
    assert (count_transitions(name, SMALL_TABLE, 0.2, **parameters) * OFF_DIAGONAL).sum(
        axis=1
    ).tolist() == expected


@pytest.mark.parametrize(
    ("name", "parameters", "row_count"), [("total_random", {}, 1000), ("pairwise", {"exact": False}, 400)]
)
def test_without_exact_the_count_is_binomial(name, parameters, row_count):
    counts = [corrupt_table(name, SMALL_TABLE, 0.2, seed, **parameters).changed.sum() for seed in range(200)]
    assert np.mean(counts) == pytest.approx(0.2 * row_count, rel=0.02)
    assert np.var(counts) == pytest.approx(0.2 * 0.8 * row_count, rel=0.3)


def test_unpaired_last_class_is_unchanged():
    assert count_transitions("alternating_pairs", make_blobs(10, 10, 10), 1).tolist() == [
        [0, 10, 0],
        [5, 0, 0],
        [0, 0, 0],
    ]


def test_flip_count_is_capped_at_class_size():
    assert count_transitions("minority_driven_swap", make_blobs(10, 10), 1).tolist() == [[0, 2], [10, 0]]


def test_smallest_class_excludes_empty_classes():
    assert count_transitions("proportional", make_blobs(0, 10, 30), 0.5).sum(axis=1).tolist() == [0, 5, 5]


def test_singleton_class_selects_its_only_row():
    result = corrupt_table("per_class_uniform", make_line_table(range(6), "aaaaab"), 1, profile={"b": 1})
    assert np.flatnonzero(result.changed).tolist() == [5]


def test_two_random_targets_splits_flips_equally():
    fractions = np.sort(
        normalise_rows(count_transitions("two_random_targets", LARGE_TABLE, 0.8) * OFF_DIAGONAL)
    )
    assert fractions == pytest.approx(np.array([[0, 0, 0.5, 0.5]] * 4), abs=0.035)
    assert corrupt_table("two_random_targets", make_blobs(20, 20), 0.5).changed.sum() == 20


def test_random_matrix_is_uniform_on_the_simplex():
    table = make_blobs(1000, 1, 1)
    fractions = [count_transitions("random_matrix", table, 1, seed=seed)[0] / 1000 for seed in range(400)]
    assert not np.array(fractions)[:, 0].any()
    assert np.quantile(fractions, [0.1, 0.25, 0.75], axis=0)[:, 1] == pytest.approx(
        [0.1, 0.25, 0.75], abs=0.05
    )


def test_class_rates_follow_matrix_diagonal():
    matrix = [[1, 0, 0], [0.1, 0.9, 0], [0, 0.3, 0.7]]
    table = make_blobs(5000, 5000, 5000)
    assert count_transitions("transition_matrix", table, 0.04, matrix=matrix).sum(axis=1).tolist() == [
        0,
        150,
        450,
    ]
    assert not corrupt_table("transition_matrix", table, 1, matrix=matrix).changed[table.y == 0].any()


@pytest.mark.parametrize("exact", [True, False])
def test_matrix_is_reproduced_at_its_overall_rate(exact):
    matrix, table = (
        np.array([[0.8, 0.15, 0.05], [0.1, 0.4, 0.5], [0.9, 0, 0.1]]),
        make_blobs(20_000, 10_000, 10_000),
    )
    result = corrupt_table("transition_matrix", table, 0.475, matrix=matrix.tolist(), exact=exact)
    actual_matrix = normalise_rows(np.bincount(3 * table.y + result.table.y).reshape(3, 3))
    assert actual_matrix == pytest.approx(matrix, abs=0.015)
    assert not exact or np.diag(actual_matrix).tolist() == [0.8, 0.4, 0.1]


def test_exhausted_class_shifts_flips_to_other_classes():
    counts = count_transitions(
        "transition_matrix", make_blobs(100, 100), 0.8, matrix=[[0.8, 0.2], [0.6, 0.4]]
    )
    assert counts.sum(axis=1).tolist() == [60, 100]


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("per_class_uniform", {"profile": {"a": 0.25, "b": 0.75}}),
        ("per_class_to_default", {"profile": {"a": 0.25, "b": 0.75}, "default": "c"}),
        ("per_class_border_gaussian", {"profile": {"a": 0.25, "b": 0.75}}),
        ("per_class_border_laplace", {"profile": {"a": 0.25, "b": 0.75}}),
        ("alternating_pairs", {"odd": 0.25, "even": 0.75}),
    ],
)
def test_class_rates_match_profile(name, parameters, exact):
    table = make_blobs(4000, 2000, 500, spread=0.5)
    rates = count_transitions(name, table, 0.8, exact=exact, **parameters).sum(axis=1) / table.class_sizes
    assert rates == pytest.approx([0.2, 0.6, 0], abs=0 if exact else 0.03)


@pytest.mark.parametrize(("level", "row_count", "count"), [(0.35, 90, 32), (0.55, 110, 60), (0.07, 150, 10)])
def test_counts_round_decimal_halves_to_even(level, row_count, count):
    assert corrupt_table("uniform", make_blobs(row_count - 5, 5), level).changed.sum() == count
    assert corrupt_table("pairwise", make_blobs(row_count, 5), level).changed.sum() == count
    assert corrupt_table("proportional", make_blobs(row_count, 500), level).changed.sum() == 2 * count


def test_close_centroid_swaps_classes_with_equal_means():
    assert count_transitions("close_centroid", make_line_table([-1, 1, -2, 2, 9], "aabbc"), 1)[
        :2
    ].tolist() == [[0, 2, 0], [2, 0, 0]]


def test_exchange_keeps_class_sizes():
    result = corrupt_table("exchange", SMALL_TABLE, 0.501)
    assert result.chosen.sum() == 500
    assert (result.table.class_sizes == SMALL_TABLE.class_sizes).all()
    assert result.changed.sum() == pytest.approx(500 * 0.7, rel=0.12)
    assert corrupt_table("exchange", make_blobs(4, 3), 1).chosen.sum() == 6


@pytest.mark.parametrize(
    ("classes", "label"), [([10, 1], 10), ([10, 1], "10"), (["true", "false"], True), ([True, False], "True")]
)
def test_labels_are_compared_as_text(classes, label):
    table = Table.from_frame(np.zeros((2, 1)), classes)
    assert corrupt_table("to_default", table, 1, default=label).changed.tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "parameters", "reason"),
    [
        ("to_default", {"default": "z"}, "names the class 'z', which the data lacks (it has a, b, c, d)"),
        ("class_map", {"goal": {"a": 0}}, "names the class '0'"),
        ("class_pair", {"pairs": [["a", "z"]]}, "names the class 'z'"),
        ("per_class_uniform", {"profile": {"z": 1}}, "names the class 'z'"),
        ("within_group", {"groups": [["a", "z"]]}, "names the class 'z'"),
        ("next_class", {"order": list("abc")}, "each of the 4 classes once"),
        ("transition_matrix", {"matrix": [[0, 1], [1, 0]]}, "matrix for 2 classes, and there are 4"),
        ("per_attribute_uniform", {"profile": {"z": 1}}, "names the attribute 'z'"),
        ("importance_adjacent_bin", {"profile": [1]}, "for 2 attributes"),
        ("quadrant", {"attributes": ["x0", "z"]}, "names the attribute 'z'"),
    ],
)
def test_unknown_class_or_attribute_declines_table(name, parameters, reason):
    assert reason in get_decline_reason(make_noise(name, **parameters), SMALL_TABLE)


def test_one_class_is_declined():
    assert get_decline_reason(make_noise("uniform"), make_blobs(5)) == "needs at least two classes"


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("class_pair", {"pairs": [["a", "b"], ["b", "c"]]}, "'b' more than once"),
        ("within_group", {"groups": [["a"]]}, "at least 2"),
        ("transition_matrix", {"matrix": [[0.5, 0.1], [0, 1]]}, "add up to 1"),
        ("optimistic", {"higher": 0.5}, "greater than 0.5"),
        ("border_mixture", {"mean": [1]}, "of equal length"),
    ],
)
def test_invalid_parameters_raise(name, parameters, message):
    with pytest.raises(NoisesweepError, match=message):
        make_noise(name, **parameters)
