"""Tests of `transition_error`, and of the built-in methods that provide a matrix for it."""

import numpy as np
import pandas as pd
import pytest
from noise_tables import make_blobs
from sweeping import run_quick_sweep

import noisesweep as ns


def run_sweep(directory, **keys):
    table = make_blobs(150, 250, 200, spread=0.5)
    return run_quick_sweep(
        directory,
        dataset=pd.DataFrame(table.X, columns=["x0", "x1"]).assign(y=np.array(table.classes)[table.y]),
        noise="next_class",
        level=0.25,
        learner="knn",
        learner__n_neighbors=25,
        metrics=["transition_error"],
        protocol={"folds": 2, "repeats": 1},
        **keys,
    )


def test_transition_error_matches_worked_example():
    outputs = {
        "training_truth": np.array([0, 0, 0, 0, 1, 1]),
        "training_labels": np.array([0, 0, 0, 1, 1, 2]),
        "transition_matrix": np.array([[1, 0, 0], [0, 0.5, 0.5], [1, 0, 0]]),
    }
    fold = ns.Predictions(np.zeros(1), np.zeros(1), tuple("abc"), outputs)
    assert ns.make_metric("transition_error").score(fold) == pytest.approx((0.25 + 0) / 2)


# The identity matrix and the transposed matrix both score 0.25.
def test_filters_estimate_the_matrix(tmp_path):
    table = run_sweep(
        tmp_path,
        filter=["none", "confident_learning", "self_confidence", "simifeat"],
        filter__learner={"name": "knn", "n_neighbors": 25},
    )
    errors = table.set_index("filter")["transition_error"]
    assert np.isnan(errors["none"]) and (errors.drop("none") < 0.1).all()


@pytest.mark.filterwarnings("ignore::UserWarning:cleanlab")
def test_corrections_estimate_the_matrix(tmp_path):
    ensembles = ["forward_correction", "clean_learning", "gold_correction", "trusted_relabelling"]
    table = run_sweep(tmp_path, ensemble=ensembles, trusted__fraction=0.1)
    assert len(table) == 4 and (table["transition_error"] < 0.12).all()
