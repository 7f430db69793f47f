"""Tests of the built-in aggregators against a direct implementation and simulated annotators."""

from dataclasses import replace

import numpy as np
import pytest
from noise_tables import corrupt_table, make_blobs, make_degenerate_folds, make_mixed_table

import noisesweep as ns
from noisesweep.components.aggregator import apply_aggregator
from noisesweep.plugins.aggregators import noisesweep_aggregators

NAMES = ("majority", "dawid_skene", "joint")
pytestmark = pytest.mark.filterwarnings("error")


def run_aggregator(name, table, matrix, **parameters):
    annotations = ns.Annotations.from_matrix(matrix, len(table.classes))
    aggregator = noisesweep_aggregators()[name](**parameters)
    return apply_aggregator(aggregator, table, annotations, np.random.default_rng(0))


def compute_error(name, table, matrix):
    return np.mean(run_aggregator(name, table, matrix).argmax(axis=1) != table.y)


def simulate_answers(table, level=0.3, **parameters):
    return corrupt_table("annotators", table, level, **parameters).annotations


def remove_attributes(table):
    return table.select(np.arange(0))


def test_majority_returns_vote_fractions():
    table = make_blobs(1, 1)
    probabilities = run_aggregator("majority", table, np.array([[0, 1, 1], [-1, 0, -1]]))
    np.testing.assert_allclose(probabilities, [[1 / 3, 2 / 3], [1, 0]])


def test_dawid_skene_matches_dense_em():
    table = make_blobs(60, 40, 20)
    matrix = simulate_answers(table, annotators=5)
    one_hot = matrix[:, :, None] == np.arange(3)
    posteriors = one_hot.sum(axis=1) / 3
    for _ in range(8):
        counts = np.einsum("rt,ral->atl", posteriors, one_hot)
        confusions = counts / counts.sum(axis=2, keepdims=True)
        posteriors = posteriors.mean(axis=0) * (confusions ** one_hot[:, :, None]).prod(axis=(1, 3))
        posteriors /= posteriors.sum(axis=1, keepdims=True)
    actual = run_aggregator("dawid_skene", table, matrix, max_iterations=8, tolerance=0)
    np.testing.assert_allclose(actual, posteriors, atol=1e-4)


@pytest.mark.parametrize("name", NAMES[1:])
def test_spammers_are_outweighed_by_accurate_annotators(name):
    table = remove_attributes(make_blobs(100, 100, 100))
    random_answers = np.random.default_rng(1).integers(3, size=300)
    accurate_answers = simulate_answers(table, 0.05, annotators=2, answers=2)
    matrix = np.column_stack([accurate_answers, random_answers, np.zeros((300, 2), dtype=int)])
    assert compute_error(name, table, matrix) < 0.1 < 0.25 < compute_error("majority", table, matrix)


def test_joint_beats_dawid_skene_with_few_answers_per_annotator():
    table = remove_attributes(make_blobs(80, 80, 80, 80))
    matrix = simulate_answers(table, annotators=100)
    assert compute_error("joint", table, matrix) < 0.8 * compute_error("dawid_skene", table, matrix)


def test_joint_keeps_class_sizes_of_imbalanced_table():
    table = remove_attributes(make_blobs(900, 100))
    matrix = simulate_answers(table)
    assert compute_error("joint", table, matrix) < compute_error("majority", table, matrix) / 2


@pytest.mark.parametrize("source", ["attributes", "text"])
def test_joint_uses_informative_attributes(source):
    table = make_blobs(100, 100, 100, spread=0.7)
    matrix = simulate_answers(table)
    if source == "text":
        texts = np.array(["red apple", "green pear", "blue plum"], dtype=object)[table.y]
        table = replace(remove_attributes(table), text={"comment": texts})
    baseline_error = compute_error("joint", replace(remove_attributes(table), text={}), matrix)
    assert compute_error("joint", table, matrix) < baseline_error / 2


@pytest.mark.parametrize("answer_count", [1, 3])
def test_joint_ignores_uninformative_attributes(answer_count):
    table = make_blobs(40, 40, 40)
    table = table.with_values(np.random.default_rng(1).normal(size=(120, 2)))
    matrix = simulate_answers(table, answers=answer_count)
    expected = run_aggregator("joint", remove_attributes(table), matrix)
    np.testing.assert_array_equal(run_aggregator("joint", table, matrix), expected)


def test_joint_combines_abstaining_rules():
    table, rng = make_blobs(300, 300), np.random.default_rng(1)
    rule_labels = np.arange(8) % 2
    has_fired = rng.random((600, 8)) < np.where(table.y[:, None] == rule_labels, 0.4, 0.08)
    has_answer = has_fired.any(axis=1)
    table, matrix = table.take(has_answer), np.where(has_fired, rule_labels, -1)[has_answer]
    majority_error = compute_error("majority", table, matrix)
    assert compute_error("joint", remove_attributes(table), matrix) < majority_error + 0.02
    assert compute_error("joint", table, matrix) < majority_error / 2


@pytest.mark.parametrize("name", NAMES)
def test_unanimous_answers_are_kept_on_degenerate_folds(name):
    for fold in make_degenerate_folds(make_mixed_table()).values():
        assert compute_error(name, fold, np.column_stack([fold.y, fold.y, np.full(len(fold), -1)])) == 0


@pytest.mark.parametrize("name", NAMES)
def test_probabilities_are_invariant_to_class_and_annotator_order(name):
    table, class_order = make_mixed_table(), np.array([2, 0, 1])
    matrix = simulate_answers(table)
    permuted_matrix = np.append(class_order, -1)[matrix[:, ::-1]]
    actual = run_aggregator(name, table, permuted_matrix)[:, class_order]
    np.testing.assert_allclose(actual, run_aggregator(name, table, matrix), atol=1e-3)
