"""Tests of the scoring filters against cleanlab and brute-force references."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from noise_tables import corrupt_table, make_blobs, make_line_table, run_filter
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from noisesweep import Table
from noisesweep.plugins._shared.confident_joint import compute_confident_joint
from noisesweep.plugins._shared.scaling import encode_numeric
from noisesweep.plugins.filters.consensus import estimate_consensus_joint
from noisesweep.plugins.filters.cutoffs import select_highest, select_upper_cluster
from noisesweep.plugins.filters.estimators import OutOfFoldEstimator
from noisesweep.plugins.filters.shapley import compute_shapley_values


def renumber_classes(table):
    return table.with_labels(pd.factorize(table.y)[0])


INJECTED_NOISE = corrupt_table("uniform", make_blobs(100, 80, 60), 0.2)
NOISY_TABLE = renumber_classes(INJECTED_NOISE.table)


def get_label_and_best_other_values(values, y):
    return np.array(
        [(row[label], np.delete(row, label).max()) for row, label in zip(values, y, strict=True)]
    ).T


@pytest.fixture(params=range(6))
def mock_estimate(request, monkeypatch):
    """Return a table and synthetic probabilities, which replace the filters' out-of-fold estimates."""
    rng = np.random.default_rng(request.param)
    row_count, class_count = 2000, request.param + 2
    truth = rng.choice(class_count, row_count, p=rng.dirichlet(np.full(class_count, 8)))
    probabilities = np.exp(rng.normal(size=(row_count, class_count)) + 2 * np.eye(class_count)[truth])
    y, order = pd.factorize(
        np.where(rng.random(row_count) < 0.3, rng.integers(class_count, size=row_count), truth)
    )
    probabilities = probabilities[:, order] / probabilities.sum(axis=1, keepdims=True)
    monkeypatch.setattr(OutOfFoldEstimator, "__call__", lambda *_: probabilities)
    return Table.from_frame(np.zeros((row_count, 1)), y), probabilities


@pytest.mark.parametrize(
    ("name", "parameters", "filter_by", "score"),
    [
        ("confident_learning", {}, "prune_by_noise_rate", "self_confidence"),
        ("confident_learning", {"rule": "class"}, "prune_by_class", "self_confidence"),
        ("confident_learning", {"rule": "off_diagonal"}, "confident_learning", "self_confidence"),
        ("self_confidence", {}, "low_self_confidence", "self_confidence"),
        ("normalised_margin", {}, "low_normalized_margin", "normalized_margin"),
    ],
)
def test_suspects_and_scores_match_cleanlab(mock_estimate, name, parameters, filter_by, score):
    cleanlab, (table, probabilities) = pytest.importorskip("cleanlab"), mock_estimate
    verdict = run_filter(name, table, **parameters)
    assert (
        verdict.suspects
        == cleanlab.filter.find_label_issues(table.y, probabilities, filter_by=filter_by, n_jobs=1)
    ).all()
    assert verdict.scores == pytest.approx(
        1 - cleanlab.rank.get_label_quality_scores(table.y, probabilities, method=score)
    )
    assert (verdict.suggested == probabilities.argmax(axis=1)).all()


def test_confident_joint_matches_worked_example():
    # The thresholds are 0.6 and 0.5. Label 0 has two confident rows of its own and one of class 1.
    first_class_probabilities = np.array([0.9, 0.9, 0.55, 0.55, 0.55, 0.15, 0.2, 0.8])
    joint = compute_confident_joint(
        np.array([0] * 6 + [1] * 2),
        np.c_[first_class_probabilities, 1 - first_class_probabilities, np.zeros(8)],
    )
    assert joint.tolist() == [[4, 2, 0], [1, 1, 0], [0, 0, 0]]


def test_harf_applies_agreement_threshold(mock_estimate):
    table, probabilities = mock_estimate
    assert (
        run_filter("harf", table, agreement=0.8).suspects
        == (get_label_and_best_other_values(probabilities, table.y)[0] <= 0.2)
    ).all()


@pytest.mark.parametrize(
    "name",
    [
        "self_confidence",
        "normalised_margin",
        "confident_learning",
        "data_oob",
        "aum",
        "knn_shapley",
        "simifeat",
    ],
)
def test_share_parameter_flags_highest_scores(name):
    verdict = run_filter(name, NOISY_TABLE.take(np.arange(90)), share=0.35)
    assert verdict.suspects.sum() == 32
    assert verdict.scores[verdict.suspects].min() >= verdict.scores[~verdict.suspects].max()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("self_confidence", {"learner": "c45"}),
        ("normalised_margin", {"learner": "svm"}),
        ("data_oob", {"learner": "cart", "members": 30}),
        ("harf", {"folds": None, "trees": 50}),
        ("aum", {"learner": "naive_bayes"}),
        (
            "aum",
            {
                "learner": {
                    "name": "sklearn",
                    "estimator": "sklearn.neural_network.MLPClassifier",
                    "learning_rate_init": 0.01,
                }
            },
        ),
        ("simifeat", {"rule": "vote", "k": 5}),
        ("knn_shapley", {"validators": 100}),
    ],
)
def test_non_default_settings_rank_injected_errors_high(name, parameters):
    assert roc_auc_score(INJECTED_NOISE.changed, run_filter(name, NOISY_TABLE, **parameters).scores) > 0.8


def test_tied_scores_are_broken_at_random():
    assert select_highest(np.zeros(1000), 500, np.random.default_rng(0))[:500].mean() == pytest.approx(
        0.5, abs=0.06
    )


@pytest.mark.parametrize("seed", range(3))
def test_upper_cluster_matches_kmeans(seed):
    scores = np.random.default_rng(seed).beta(0.3, 0.8, 60).round(2)
    kmeans = KMeans(2, n_init=30, tol=0, random_state=0).fit(scores[:, None])
    assert (select_upper_cluster(scores) == (kmeans.labels_ == kmeans.cluster_centers_.argmax())).all()
    assert not select_upper_cluster(np.full(5, 0.1)).any()


def test_edges_match_sklearn_adaboost():
    y = (NOISY_TABLE.y > 0).astype(int)
    reference_model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=15).fit(
        NOISY_TABLE.X, y
    )
    edges = np.average(
        [tree.predict(NOISY_TABLE.X) != y for tree in reference_model.estimators_],
        0,
        reference_model.estimator_weights_,
    )
    stump = {"name": "sklearn", "estimator": "sklearn.tree.DecisionTreeClassifier", "max_depth": 1}
    verdict = run_filter("edge_boost", NOISY_TABLE.with_labels(y), learner=stump)
    assert verdict.scores == pytest.approx(edges)
    assert verdict.suspects.sum() == 12 and edges[verdict.suspects].min() >= np.sort(edges)[-12] - 1e-9
    assert not run_filter("edge_boost", make_line_table(range(40), "a" * 20 + "b" * 20)).suspects.any()


def test_aum_matches_mean_staged_margin():
    X = encode_numeric(NOISY_TABLE)
    reference_model = HistGradientBoostingClassifier(max_iter=20, max_leaf_nodes=4, min_samples_leaf=10).fit(
        X, NOISY_TABLE.y
    )
    label_values, other_values = np.mean(
        [
            get_label_and_best_other_values(logits, NOISY_TABLE.y)
            for logits in reference_model.staged_decision_function(X)
        ],
        axis=0,
    )
    assert run_filter("aum", NOISY_TABLE, share=0.1).scores == pytest.approx(
        expit(other_values - label_values)
    )


def test_aum_threshold_follows_quantile_and_keeps_clean_rows():
    assert (
        0
        < run_filter("aum", NOISY_TABLE, quantile=0.1).suspects.sum()
        < run_filter("aum", NOISY_TABLE).suspects.sum()
    )
    assert run_filter("aum", make_blobs(100, 100, spread=0.5)).suspects.mean() < 0.02


@pytest.mark.parametrize("k", [1, 3, 8])
def test_shapley_values_match_mean_gain_over_permutations(k):
    X = np.array([[0.0], [1], [1], [2], [4], [7], [3]])
    y, groups = np.array([0, 1, 0, 0, 1, 1, 0]), np.array([0, 1, 2, 3, 4, 5, 5])
    gains = [[] for _ in y]
    for validation_row in (1, 3, 6):
        other_rows = sorted(
            np.flatnonzero(groups != groups[validation_row]), key=lambda row: abs(X[row] - X[validation_row])
        )
        is_match = y[other_rows] == y[validation_row]
        mean_gains = np.zeros(len(other_rows))
        for order in (orders := list(permutations(range(len(other_rows))))):
            utilities = [is_match[sorted(order[:size])[:k]].sum() / k for size in range(len(order) + 1)]
            mean_gains[list(order)] += np.diff(utilities) / len(orders)
        for row, gain in zip(other_rows, mean_gains, strict=True):
            gains[row].append(gain)
    assert compute_shapley_values(X, y, groups, np.array([1, 3, 6]), k) == pytest.approx(
        list(map(np.mean, gains))
    )


@pytest.mark.parametrize(("distance", "metric"), [("raw", "euclidean"), ("cosine", "cosine")])
def test_simifeat_matches_reference_histogram(distance, metric):
    neighbour_rows = cdist(NOISY_TABLE.X, NOISY_TABLE.X, metric).argsort(axis=1)[:, :11]
    counts = np.array([np.bincount(labels, minlength=3) for labels in NOISY_TABLE.y[neighbour_rows]])
    label_values, other_values = get_label_and_best_other_values(counts, NOISY_TABLE.y)
    verdict = run_filter("simifeat", NOISY_TABLE, rule="vote", distance=distance)
    assert verdict.scores == pytest.approx(1 - label_values / np.linalg.norm(counts, axis=1))
    assert (verdict.suspects == (label_values < other_values))[label_values != other_values].all()


def test_consensus_recovers_a_known_matrix():
    transitions, priors = (
        np.array([[0.8, 0.2, 0], [0.1, 0.6, 0.3], [0.05, 0.05, 0.9]]),
        np.array([0.5, 0.3, 0.2]),
    )
    triple_probabilities = np.einsum("k,ka,kb,kc->abc", priors, transitions, transitions, transitions)
    triples = np.repeat(
        np.argwhere(triple_probabilities >= 0),
        np.rint(100_000 * triple_probabilities.ravel()).astype(int),
        axis=0,
    )
    assert estimate_consensus_joint(triples, 3) == pytest.approx(priors[:, None] * transitions, abs=0.002)


def test_simifeat_flags_each_label_at_its_own_rate():
    result = corrupt_table("per_class_uniform", make_blobs(1000, 1000, spread=0.4), 0.3, profile={"a": 1})
    flagged_counts = np.bincount(result.table.y, run_filter("simifeat", result.table).suspects)
    assert flagged_counts == pytest.approx([0, 300], abs=30)
