from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated_data import generate_data
from generated_texts import generate_texts
from scipy.optimize import check_grad
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import roc_auc_score

import noisesweep as ns
from noisesweep.components.noise import apply_noise
from noisesweep.plugins.audit.stack import meta_learner

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def run_filter(table):
    return ns.make_filter("robust_stack", trees=60).judge(table, np.random.default_rng(0))


def make_blob_table(*sizes, cluster_std=1.0, attribute_count=4):
    X, y = make_blobs(
        list(sizes),
        centers=6 * np.eye(attribute_count)[: len(sizes)],
        cluster_std=cluster_std,
        random_state=0,
    )
    return ns.Table.from_frame(X, y)


def add_noise(table, noise, level):
    return apply_noise(ns.make_noise(noise), table, level, np.random.default_rng(0)).table


@pytest.mark.parametrize("noise", ["uniform", "next_class", "nearest_enemy"])
@pytest.mark.parametrize("level", [0.05, 0.3])
def test_planted_errors_are_detected_counted_and_corrected(noise, level):
    clean_table = make_blob_table(100, 100, 100, 100)
    table = add_noise(clean_table, noise, level)
    result, error_mask = run_filter(table), table.y != clean_table.y
    assert (result.suspects == error_mask).mean() > 0.98
    assert result.scores.mean() == pytest.approx(level, rel=0.07)
    assert (result.suggested == clean_table.y).mean() > 0.98


def test_estimated_transitions_match_the_planted_ones():
    clean_table = make_blob_table(150, 150, 150)
    y = np.where((clean_table.y == 0) & (np.random.default_rng(0).random(450) < 0.3), 2, clean_table.y)
    expected = pd.crosstab(clean_table.y, y, normalize="index").to_numpy()
    result = ns.audit(clean_table.X, y).transitions.to_numpy()
    # The priors shrink one class's rate of 0.25 towards the other classes' rate of 0.
    assert result[0] == pytest.approx(expected[0], abs=0.05)
    assert result[1:] == pytest.approx(expected[1:], abs=0.005)


def test_learner_recovers_most_of_the_accuracy_lost_by_a_forest():
    table = ns.Table.from_frame(*load_digits(return_X_y=True))
    table = table.take(np.random.default_rng(0).permutation(len(table))[:900])
    clean_table, test = table.take(np.arange(450)), table.take(np.arange(450, 900))
    noisy_table = add_noise(clean_table, "next_class", 0.3)
    clean_accuracy, noisy_accuracy, stack_clean_accuracy, stack_accuracy = (
        (
            ns.make_learner(name, trees=100, random_state=0).fit_table(rows).table_predict(test.X) == test.y
        ).mean()
        for name in ("random_forest", "robust_stack")
        for rows in (clean_table, noisy_table)
    )
    assert (
        stack_accuracy - noisy_accuracy > (clean_accuracy - noisy_accuracy) / 2
        and stack_clean_accuracy >= clean_accuracy
    )


def test_errors_are_detected_from_nominal_attributes_with_missing_values():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    X = pd.DataFrame({"colour": np.array(list("rgb"))[y], "noise": rng.normal(size=300)})
    table = ns.Table.from_frame(
        X.mask(rng.random((300, 2)) < 0.1), np.where(np.arange(300) < 30, (y + 1) % 3, y)
    )
    assert roc_auc_score(np.arange(300) < 30, run_filter(table).scores) > 0.97


@pytest.mark.parametrize("attribute_count", [384, 1200])
def test_errors_are_detected_from_high_dimensional_embeddings(attribute_count):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=200)
    X = rng.normal(size=(4, attribute_count))[y] * 6 / np.sqrt(attribute_count) + rng.normal(
        size=(200, attribute_count)
    )
    clean_table = ns.Table.from_frame(X / np.linalg.norm(X, axis=1, keepdims=True), y)
    table = add_noise(clean_table, "uniform", 0.15)
    assert roc_auc_score(table.y != clean_table.y, run_filter(table).scores) > 0.98


@pytest.mark.parametrize("as_groups", [False, True])
def test_duplicates_and_group_members_do_not_hide_an_error(as_groups):
    patients, groups = make_blob_table(30, 30), np.repeat(np.arange(60), 6)
    visits = patients.take(groups).with_labels(patients.y[groups] ^ (groups == 0))
    if as_groups:
        jitter = np.random.default_rng(0).normal(0, 0.01, visits.X.shape)
        visits = replace(visits.with_values(visits.X + jitter), groups=groups)
    assert np.flatnonzero(run_filter(visits).suspects).tolist() == list(range(6))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("visits", [1, 4])
def test_random_labels_are_inconclusive(seed, visits):
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(100), visits)
    X = rng.normal(size=(100, 3))[groups] + rng.normal(0, 0.01, (len(groups), 3))
    y = rng.integers(2 + seed % 2, size=100)[groups]
    with pytest.warns(UserWarning, match="too little"):
        result = ns.audit(X, y, groups=groups)
    assert (
        not result.conclusive and not result.rows["suspect"].any() and (result.rows["suggested"] == y).all()
    )


def test_suspects_are_capped_in_unlearnable_classes():
    table = make_blob_table(200, 200)
    y = table.y.copy()
    y[np.flatnonzero(y == 0)[:23]] = [2] * 20 + [3] * 3
    result = ns.audit(table.X, y)
    assert result.by_label["suspects"][2] <= 10 and result.by_label["suspects"][3] == 0
    assert any("no suspects: 3" in note for note in result.notes)


def test_errors_are_detected_in_a_rare_label_that_is_mostly_wrong():
    clean_table = make_blob_table(300, 300, 15)
    table = add_noise(clean_table, "uniform", 0.2)
    assert run_filter(table).suspects[(table.y == 2) & (clean_table.y != 2)].mean() > 0.9


def test_class_overlap_gives_few_suspects_and_an_uncertain_result():
    table = make_blob_table(300, 300, cluster_std=5)
    result = ns.audit(table.X, table.y)
    assert result.rows["suspect"].mean() < 0.03 and any("uncertain" in note for note in result.notes)


def test_scores_are_invariant_to_class_names():
    data = generate_data(150, class_count=3, seed=0, missing_rate=0.1)
    renamed_labels = data.y.astype(str).map({"c0": 30, "c1": 4, "c2": 1})
    assert ns.audit(data.X, renamed_labels).rows["score"].tolist() == pytest.approx(
        ns.audit(data.X, data.y).rows["score"].tolist()
    )


def test_degenerate_tables_give_valid_scores_and_no_suspects():
    table = make_blob_table(20, 20)
    three_class_table = make_blob_table(20, 20, 20)
    for degenerate_table in (
        three_class_table.take(np.unique(three_class_table.y, return_index=True)[1]),
        replace(three_class_table, groups=np.arange(60) % 2).with_values(np.ones((60, 4))),
        three_class_table.with_values(np.full((60, 4), np.nan)),
        table.take(np.arange(1)),
        table.take(np.unique(table.y, return_index=True)[1]),
        table.take(table.y == 1),
        replace(table, groups=np.zeros(40)),
        replace(table, groups=table.y),
        table.with_values(np.ones((40, 4))),
        table.with_values(np.full((40, 4), np.nan)),
    ):
        result = run_filter(degenerate_table)
        assert not result.suspects.any() and ((result.scores >= 0) & (result.scores <= 1)).all()


def test_meta_learner_gradient_matches_finite_differences(monkeypatch):
    errors, minimize, rng = [], meta_learner.minimize, np.random.default_rng(0)

    def check_and_minimize(loss, start, **options):
        errors.append(check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], start + 0.1))
        return minimize(loss, start, **options)

    monkeypatch.setattr(meta_learner, "minimize", check_and_minimize)
    meta_learner.MetaLearner.fit(
        rng.dirichlet(np.ones(3), (4, 50)),
        rng.integers(3, size=50),
        rng.uniform(0.5, 2, 50),
        rng.dirichlet(np.ones(4)),
        rng.random(50) < 0.2,
    )
    assert errors and max(errors) < 1e-3


def test_meta_learner_uses_wrong_labels_as_evidence_of_the_true_class():
    y = np.repeat(np.arange(5), 100)
    transitions = 0.7 * np.eye(5) + 0.3 * np.roll(np.eye(5), 1, axis=1)
    labels = np.where(np.arange(500) % 10 < 3, (y + 1) % 5, y)
    model = meta_learner.MetaLearner.fit(
        transitions[y][None], labels, np.ones(500), np.ones(1), np.zeros(500, bool)
    )
    # Class 0 explains both labels, and class 1 only its own, though that has the larger share.
    assert model.predict_proba(np.array([[[0.45, 0.55, 0, 0, 0]]])).argmax() == 0


def test_loadings_are_the_centred_identity_without_noise():
    assert meta_learner._compute_loadings(np.eye(4)) == pytest.approx(np.eye(4) - 1 / 4)


@pytest.mark.parametrize("columns", [["body"], ["body", "noise"]])
def test_learner_and_audit_use_text_alone_or_beside_attributes(columns):
    true_labels = np.arange(400) % 4
    X = pd.DataFrame({"body": generate_texts(true_labels), "noise": np.random.default_rng(0).random(400)})[
        columns
    ]
    y = np.where(np.arange(300) % 7, true_labels[:300], (true_labels[:300] + 1) % 4)
    model = ns.make_learner("robust_stack", trees=20, random_state=0).fit(X[:300], y)
    assert (model.predict(X[300:]) == true_labels[300:]).mean() > 0.95
    result = ns.audit(X[:300], y)
    assert (result.rows["suggested"] == true_labels[:300]).mean() > 0.97 and result.importances["body"] > 0.6


def test_predictions_of_single_rows_equal_those_of_a_batch():
    table = generate_data(200, class_count=4, seed=0, missing_rate=0.1).table()
    table = add_noise(replace(table, groups=np.arange(200) // 2), "uniform", 0.2)
    model = ns.make_learner("robust_stack", trees=20, random_state=0).fit_table(table)
    single_rows = np.vstack([model.table_proba(row[None]) for row in table.X[:30]])
    assert single_rows == pytest.approx(model.table_proba(table.X[:30]), abs=1e-10)


def test_trusted_rows_are_never_suspects_and_an_empty_mask_changes_nothing():
    clean_table = make_blob_table(100, 100)
    table = add_noise(clean_table, "uniform", 0.1)
    error_indices = np.flatnonzero(table.y != clean_table.y)
    trusted_mask = np.isin(np.arange(200), error_indices[:3])
    result = run_filter(replace(table, inputs={"trusted": trusted_mask}))
    assert not result.scores[trusted_mask].any() and result.suspects[error_indices[3:]].all()
    scores = run_filter(replace(table, inputs={"trusted": np.zeros(200, bool)})).scores
    assert (scores == run_filter(table).scores).all()


def test_too_many_rows_times_classes_are_rejected():
    with pytest.raises(ns.NoisesweepError, match="rows times classes"):
        ns.audit(np.zeros((4000, 1)), np.arange(4000))


@pytest.mark.parametrize("file", ["saez2022/banknote.dat", "mixed/hypothyroid.arff"])
def test_clean_data_has_few_suspects_in_any_class(file, shared):
    data = ns.load_dataset(shared / "data" / file)
    labels = ns.audit(data.X, data.y).by_label
    assert labels["suspects"].sum() < 0.01 * len(data.y) and (labels["suspects"] < 0.1 * labels["rows"]).all()
