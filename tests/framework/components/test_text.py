"""Text columns in `fit`, `predict` and sweeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sweeping import run_quick_sweep

import noisesweep as ns

TOPICS = {"sport": "goal match team coach score", "money": "bank loan price market share"}
RECEIVED = []


def make_documents(row_count=120, seed=0):
    """Return texts whose class shows in three of ten words. Each text also has one word of its own."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(TOPICS), row_count)
    filler = [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    texts = [
        " ".join(
            rng.permutation([*rng.choice(TOPICS[label].split(), 3), *rng.choice(filler, 6), f"{seed}{row}x"])
        )
        for row, label in enumerate(labels)
    ]
    return pd.DataFrame({"body": texts, "size": rng.normal(size=row_count), "topic": labels})


@pytest.mark.parametrize("columns", [["body"], ["size", "body"]])
@pytest.mark.parametrize("name", ["logistic", "knn", "svm", "naive_bayes", "cart", "lightgbm"])
def test_learners_fit_and_predict_text(name, columns):
    training, test = make_documents(), make_documents(40, seed=1)
    model = pickle.loads(pickle.dumps(ns.make_learner(name).fit(training[columns], training["topic"])))
    assert model.score(test[columns], test["topic"]) > 0.8
    assert model.predict(test[columns][:1]) == model.predict(test[columns])[0]
    unusual = test[columns][:3].assign(body=[None, "", "entirely unseen"])
    np.testing.assert_allclose(model.predict_proba(unusual).sum(axis=1), 1)


class RecordingLogistic(LogisticRegression):
    def fit(self, X, y):
        RECEIVED.append(X)
        return super().fit(X, y)


def test_a_sweeps_terms_are_sparse_and_come_from_the_training_rows_only(tmp_path):
    """A word that occurs only in two test rows would be a term if the vocabulary had seen them."""
    training, test = make_documents(), make_documents(40, seed=1)
    keys = {"dataset": training, "learner": RecordingLogistic(), "level": 0.1, "metrics": ["accuracy"]}
    RECEIVED.clear()
    for suffix in ("", " unique phrase"):
        table = run_quick_sweep(
            tmp_path / str(len(suffix)), **keys, test_set=test.assign(body=test["body"] + suffix)
        )
        assert table["accuracy"].item() > 0.9
    assert sparse.issparse(RECEIVED[0])
    assert (RECEIVED[0] != RECEIVED[-1]).nnz == 0


def test_noise_models_filters_ensembles_and_tuners_work_on_text(tmp_path):
    table = run_quick_sweep(
        tmp_path,
        dataset=make_documents().drop(columns="size"),
        noise=["uniform", "neighborwise"],
        level=0.1,
        filter="enn",
        filter__action="relabel",
        learner="logistic",
        ensemble=["none", "bagging"],
        ensemble__bags=3,
        tune="grid",
        tune__space={"logistic.C": [1, 10]},
        metrics=["accuracy", "log_loss", "memorisation"],
    )
    assert table["status"].tolist() == ["finished"] * 4
    assert table["accuracy"].min() > 0.8


def test_attribute_noise_changes_only_the_attributes_beside_the_text():
    frame = make_documents()
    noisy = ns.corrupt(frame[["body", "size"]], frame["topic"], "attribute_gaussian", level=0.5)
    assert noisy.X["body"].equals(frame["body"])
    without_text = ns.corrupt(frame[["size"]], frame["topic"], "attribute_gaussian", level=0.5)
    assert noisy.X["size"].equals(without_text.X["size"])
    assert noisy.changed.mean() > 0.4
    with pytest.raises(ns.NoisesweepError, match="only text"):
        ns.corrupt(frame[["body"]], frame["topic"], "attribute_gaussian", level=0.5)


def test_an_edit_to_the_text_is_a_different_data_set(tmp_path):
    frame = make_documents()
    edited = frame.assign(body=frame["body"].str.replace("goal", "loan"))
    first, second = (run_quick_sweep(tmp_path, dataset=data, learner="majority") for data in (frame, edited))
    assert first["cell"].item() != second["cell"].item()
