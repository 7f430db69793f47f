"""Tests of the rate's interval, and of the suspects where the noise model alone would be wrong."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import noisesweep as ns

pytestmark = pytest.mark.filterwarnings("ignore:The data explain too little", "error::RuntimeWarning")


def generate_gaussians(row_count, class_count, distance, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(class_count, size=row_count)
    return rng.normal(size=(row_count, 6)) + distance / np.sqrt(2) * np.eye(6)[y], y


@pytest.mark.parametrize(("class_count", "distance"), [(2, 1), (2, 2), (3, 1.5), (4, 3)])
def test_interval_reaches_zero_for_overlapping_classes_without_errors(class_count, distance):
    result = ns.audit(*generate_gaussians(300, class_count, distance, seed=0))
    assert result.noise_rate_interval[0] == 0 and result.rows["suspect"].mean() <= 0.05


@pytest.mark.parametrize("level", [0.05, 0.25])
def test_interval_contains_the_planted_rate_and_the_suspects(level):
    X, y = generate_gaussians(400, 3, 5, seed=0)
    result = ns.audit(X, ns.corrupt(X, y, level=level).y)
    low, high = result.noise_rate_interval
    assert 0 < low < level < high < low + 0.08
    assert low <= result.noise_rate <= high and low <= result.rows["suspect"].mean() <= high


def test_second_audit_finds_errors_after_the_highest_scores_are_corrected():
    X, true_labels = load_breast_cancer(return_X_y=True)
    y = np.array(ns.corrupt(X, true_labels, level=0.2, seed=7).y)
    reviewed_indices = ns.audit(X, y).rows["score"].nlargest(50).index
    y[reviewed_indices] = true_labels[reviewed_indices]
    suspect_mask = ns.audit(X, y).rows["suspect"].to_numpy()
    assert suspect_mask[y != true_labels].mean() > 0.5 and (y != true_labels)[suspect_mask].mean() > 0.7


def test_errors_between_distant_ratings_are_found_although_adjacent_ratings_overlap():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3))
    ratings = np.digitize(X[:, 0] + X[:, 1] + rng.normal(0, 0.5, 800), [-1.5, -0.5, 0.5, 1.5])
    error_mask = (ratings % 4 == 0) & (rng.random(800) < 0.1)
    suspect_mask = ns.audit(X, np.where(error_mask, 4 - ratings, ratings)).rows["suspect"].to_numpy()
    assert suspect_mask[error_mask].mean() > 0.8 and suspect_mask[~error_mask].mean() < 0.02


def test_class_within_one_group_is_not_assessed_while_other_errors_are_found():
    X, true_labels = generate_gaussians(300, 3, 12, seed=0)
    error_indices = np.flatnonzero(true_labels == 0)[:6]
    y = true_labels.copy()
    y[error_indices] = [1, 1, 1, 1, 1, 1]
    result = ns.audit(X, y, groups=np.where(true_labels == 2, -1, np.arange(300)))
    assert result.rows.query("suspect").index.tolist() == error_indices.tolist()
    assert result.noise_rate < 0.03 and any("not assessed" in note for note in result.notes)
