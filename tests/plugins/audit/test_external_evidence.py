"""Tests of `probabilities`, `embeddings` and `verified` in `noisesweep.audit`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import average_precision_score

import noisesweep as ns

CLASSES = np.array(["ant", "bee", "cat", "dog"])


def generate_predictions(separation=4, class_probabilities=None, seed=0):
    """Return labels with 10% errors, the true labels, and calibrated probabilities of the true class."""
    rng, index = np.random.default_rng(seed), [f"r{row}" for row in range(300)]
    true_codes = rng.choice(4, 300, p=class_probabilities)
    codes = np.where(np.arange(300) < 30, (true_codes + rng.integers(1, 4, 300)) % 4, true_codes)
    logits = separation * rng.normal(separation * np.eye(4)[true_codes]) + np.log(
        class_probabilities or [1] * 4
    )
    probabilities = pd.DataFrame(softmax(logits, axis=1), index, CLASSES)
    return pd.Series(CLASSES[codes], index), pd.Series(CLASSES[true_codes], index), probabilities


def test_probabilities_alone_are_joined_by_index_and_class_name():
    y, true_labels, probabilities = generate_predictions()
    result = ns.audit(None, y, probabilities=probabilities.to_numpy())
    assert (result.rows["suggested"] == true_labels).mean() > 0.98
    assert result.noise_rate_interval[0] < 0.1 < result.noise_rate_interval[1]
    shuffled_probabilities = probabilities.sample(frac=1, random_state=0).iloc[:, ::-1]
    scores = ns.audit(None, y, probabilities=shuffled_probabilities).rows["score"]
    assert scores.to_numpy() == pytest.approx(result.rows["score"].to_numpy(), abs=1e-6)


@pytest.mark.parametrize("informative_source", ["X", "probabilities", "embeddings"])
def test_uninformative_sources_do_not_hide_an_informative_one(informative_source):
    y, true_labels, probabilities = generate_predictions()
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 4)), y.index)
    sources = {"X": noise, "probabilities": np.full((300, 4), 0.25), "embeddings": noise}
    result = ns.audit(y=y, **sources | {informative_source: probabilities})
    assert average_precision_score(y != true_labels, result.rows["score"]) > 0.95


@pytest.mark.parametrize(
    ("corrupt_probabilities", "message"),
    [
        (lambda frame: frame.to_numpy()[:-1], "Expected 300 rows"),
        (lambda frame: frame.drop(index="r7"), "got none for r7"),
        (lambda frame: frame.to_numpy()[::-1], "rows of probabilities do not match"),
        (lambda frame: frame.to_numpy()[:, [1, 0, 2, 3]], "the column for bee predicts ant"),
        (lambda frame: frame.rename(columns={"dog": "fox"}), "got fox, and none for dog"),
        (lambda frame: frame.iloc[:, :3], "each of the 4 classes"),
        (lambda frame: frame["ant"], r"shape=\(300,\)"),
        (lambda frame: frame * 100, "sum to 1"),
        (lambda frame: frame.mask(frame > 0.99), "missing or infinite"),
    ],
)
def test_invalid_probabilities_raise_a_specific_error(corrupt_probabilities, message):
    y, _, probabilities = generate_predictions()
    with pytest.raises(ns.NoisesweepError, match=message):
        ns.audit(None, y, probabilities=corrupt_probabilities(probabilities))


@pytest.mark.filterwarnings("ignore:The data explain too little")
@pytest.mark.parametrize("separation", [0, 0.3, 1])
@pytest.mark.parametrize("class_probabilities", [None, [0.85, 0.1, 0.03, 0.02]])
def test_weak_but_aligned_probabilities_are_accepted(separation, class_probabilities):
    for seed in range(3):
        y, _, probabilities = generate_predictions(separation, class_probabilities, seed)
        assert len(ns.audit(None, y, probabilities=probabilities).rows) == 300


def test_in_sample_probabilities_give_a_note():
    y, _, _ = generate_predictions()
    assert "cross-validated" in ns.audit(None, y, probabilities=pd.get_dummies(y)).notes[-1]


def test_verified_labels_are_final_and_the_rate_is_that_before_corrections():
    y, true_labels, probabilities = generate_predictions()
    verified = true_labels.iloc[10:50]
    result = ns.audit(probabilities, y, verified=verified)
    rows = result.rows.loc[verified.index]
    assert rows["score"].tolist() == [1] * 20 + [0] * 20 and rows["suggested"].tolist() == verified.tolist()
    assert result.rows["suspect"].iloc[:10].sum() >= 9 and result.noise_rate == pytest.approx(0.1, abs=0.015)
    assert ns.audit(probabilities, y, verified=true_labels).noise_rate_interval == pytest.approx((0.1, 0.1))


@pytest.mark.parametrize(
    ("verified", "message"),
    [(["ant"], "Series"), (pd.Series({"r999": "ant"}), "r999"), (pd.Series({"r1": "fox"}), "got 'fox'")],
)
def test_invalid_verified_labels_raise_a_specific_error(verified, message):
    y, _, probabilities = generate_predictions()
    with pytest.raises(ns.NoisesweepError, match=message):
        ns.audit(probabilities, y, verified=verified)
