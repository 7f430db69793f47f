"""Tests of the stack's members against peers, and of the independence of their held-out predictions."""

from dataclasses import replace

import numpy as np
import pytest
from generated_data import generate_data
from generated_texts import generate_texts
from sklearn import linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import MultinomialNB

import noisesweep as ns
from noisesweep.components.text_features import TextVectorizer
from noisesweep.plugins.audit.stack import discriminants, distances, forest, ridge, text
from noisesweep.plugins.audit.stack.bases import RELATIVE_GAMMAS, Basis, build_bases
from noisesweep.plugins.audit.stack.discriminants import Discriminants
from noisesweep.plugins.audit.stack.shrinkage import shrink_node_values
from noisesweep.plugins.audit.stack.text import TextMembers


@pytest.mark.parametrize("class_count", [3, 10])
def test_ridge_held_out_predictions_equal_refitting_without_the_group(class_count, monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([2.0]))
    rng = np.random.default_rng(0)
    # Single rows, small groups, and groups with more rows than features.
    groups = rng.permutation(np.repeat(np.arange(9), [1, 1, 1, 2, 2, 3, 8, 8, 14]))
    X, weights = rng.normal(size=(40, 4)), rng.uniform(0.5, 2, 40)
    targets = np.eye(class_count)[rng.integers(class_count, size=40)]
    model, held_out_predictions = ridge.RidgeSolver(Basis(np.array), X, weights, groups).fit(targets)
    peer = linear_model.Ridge(2 * np.cov(X.T, aweights=weights, bias=True).trace())
    assert model.predict(X) == pytest.approx(peer.fit(X, targets, weights).predict(X))
    for group_mask in groups == np.arange(9)[:, None]:
        assert held_out_predictions[group_mask] == pytest.approx(
            peer.fit(X[~group_mask], targets[~group_mask], weights[~group_mask]).predict(X[group_mask])
        )


def test_gaussian_member_equals_kernel_ridge_when_all_rows_are_landmarks(monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([0.5]))
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(30, 5)), np.eye(2)[rng.integers(2, size=30)]
    model, _ = ridge.RidgeSolver(build_bases(X, rng)[-1], X, np.ones(30), np.arange(30)).fit(targets)
    kernel = np.exp(-RELATIVE_GAMMAS[-1] * np.square(X[:, None] - X).sum(axis=2) / (2 * X.var(axis=0).sum()))
    # A large constant in the kernel acts as an unpenalised intercept.
    peer = KernelRidge(0.5 * (1 - kernel.mean()), kernel="precomputed").fit(kernel + 1e6, targets)
    assert model.predict(X) == pytest.approx(peer.predict(kernel + 1e6), abs=1e-4)


def test_pooled_covariance_matches_linear_discriminant_analysis(monkeypatch):
    monkeypatch.setattr(discriminants, "VARIANCE_REGULARIZATION", 0)
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    X = (rng.normal(size=(600, 4)) + np.eye(4)[y]) @ rng.normal(size=(4, 4))
    model = Discriminants(X, np.arange(600), rng)
    predictions = model.fit(np.eye(3)[y])[0].predict_proba(model.axes.compute_outer_products(X))[0]
    assert (predictions.argmax(axis=1) == LinearDiscriminantAnalysis().fit(X, y).predict(X)).mean() > 0.995


def test_class_covariances_separate_classes_with_equal_means():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 4)) * np.where(y, 5, 1)[:, None]
    held_out_predictions = Discriminants(X, np.arange(400), rng).fit(np.eye(2)[y])[1]
    pooled_accuracy, class_specific_accuracy = (held_out_predictions.argmax(axis=2) == y).mean(axis=1)
    assert pooled_accuracy < 0.7 and class_specific_accuracy > 0.9


def test_shrinkage_matches_a_worked_example():
    # The root has class counts (6, 4) and children (6, 0) and (0, 4). Strength 10 halves the split's effect.
    counts, node_values = np.array([[0.0, 0], [6, 0], [0, 4]]), np.empty((3, 2, 2))
    shrink_node_values(
        np.array([1, -1, -1], np.int32), counts, np.empty(3), np.array([10.0, 0.0]), node_values
    )
    assert node_values[1:, 0] == pytest.approx(np.array([[0.8, 0.2], [0.3, 0.7]]))
    assert node_values[1:, 1] == pytest.approx(np.eye(2))


@pytest.mark.parametrize("max_reference_rows", [1000, 60])
def test_held_out_predictions_are_independent_of_the_groups_labels(max_reference_rows, monkeypatch):
    monkeypatch.setattr(distances, "MAX_REFERENCE_ROWS", max_reference_rows)
    monkeypatch.setattr(ridge, "PENALTIES", np.array([0.1]))
    # With one random stream per tree, a label affects only the trees whose bag contains its row.
    monkeypatch.setattr(forest, "MIN_ROWS_FOR_THREADS", 0)
    table = replace(
        generate_data(120, class_count=3, seed=0, missing_rate=0.1).table(), groups=np.arange(120) // 3
    )
    table = replace(table, text={"body": generate_texts(table.y)})

    def predict_held_out(y):
        member_sets = forest.SmoothedForest(40), distances.DistanceMembers(), TextMembers()
        arguments = table.with_labels(y), np.ones(120)
        return np.concatenate([members.fit(*arguments, np.random.default_rng(0)) for members in member_sets])

    expected = predict_held_out(table.y)
    for group_mask in table.groups == np.array([[0], [1], [2]]):
        actual = predict_held_out(np.where(group_mask, (table.y + 1) % 3, table.y))
        assert actual[:, group_mask] == pytest.approx(expected[:, group_mask], abs=1e-6)
        assert actual[:2, ~group_mask] != pytest.approx(expected[:2, ~group_mask], abs=1e-3)


def test_text_members_match_scikit_learn(monkeypatch):
    monkeypatch.setattr(text, "RIDGE_EPOCH_COUNT", 60)
    monkeypatch.setattr(text, "NAIVE_BAYES_TEMPERATURE", 1)
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    table = ns.Table(np.zeros((90, 0)), y, (), (0, 1, 2), np.arange(90), text={"body": generate_texts(y)})
    weights, members = rng.uniform(0.5, 2, 90), TextMembers()
    members.fit(table, weights, rng)
    members.prepare_prediction()
    features, targets = TextVectorizer().fit_transform(table.text).toarray(), np.eye(3)[y]
    priors = np.average(targets, axis=0, weights=weights)
    ridge_peer = linear_model.Ridge(text.RIDGE_PENALTY, fit_intercept=False).fit(
        features, targets - priors, weights
    )
    bayes_peer = MultinomialNB(alpha=text.NAIVE_BAYES_PSEUDO_COUNT).fit(features, y, weights)
    expected = np.array([ridge_peer.predict(features) + priors, bayes_peer.predict_proba(features)])
    assert members.predict(table) == pytest.approx(expected, abs=1e-4)


def test_readout_recovers_a_class_masked_by_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 10))
    y = np.digitize(X.sum(axis=1), [-1.0, 1.0])
    table = replace(ns.Table.from_frame(X[:600], y[:600]), groups=np.arange(600))
    model = distances.DistanceMembers()
    for predictions, labels in (
        (model.fit(table, np.ones(600), rng), y[:600]),
        (model.predict(ns.Table.from_frame(X[600:], y[600:])), y[600:]),
    ):
        recalls = (predictions.argmax(axis=2) == 1)[:, labels == 1].mean(axis=1)
        linear_recall, readout_recall = recalls[1], recalls[-1]
        assert linear_recall < 0.2 and readout_recall > 0.75
