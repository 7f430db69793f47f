import sqlite3
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sweeping import read_log_lines, run_quick_sweep

import noisesweep as ns
from noisesweep.cells.packed_arrays import pack_arrays, unpack_arrays


def list_stored_outputs(directory):
    with sqlite3.connect(directory / "store.db") as database:
        return {
            name
            for (packed,) in database.execute("SELECT outputs FROM folds")
            for name in unpack_arrays(packed)
        }


@pytest.mark.parametrize("values", [[0, 255], [0, 256], [-1, 128], [-129, 3], [0, 2**40], [0.1], [True], []])
def test_packing_loses_nothing(values):
    assert unpack_arrays(pack_arrays({"x": np.array(values), "y": np.eye(2)}))["x"].tolist() == values


def test_only_what_is_needed_is_stored_and_a_missing_output_refits_once(tmp_path, probe_log):
    first_results = run_quick_sweep(tmp_path, metrics=["kappa"])
    assert list_stored_outputs(tmp_path) == {"predicted"}
    for run_count, metrics in enumerate((["auc"], ["brier"], ["kappa"], ["auc"]), 1):
        table = run_quick_sweep(tmp_path, metrics=metrics)
        assert len(read_log_lines(probe_log, "fit ")) == 6 + run_count  # Each run verifies one fold.
        assert table["cell"].equals(first_results["cell"])
    assert list_stored_outputs(tmp_path) == {"predicted", "probabilities"}
    assert ns.load_results(tmp_path, sweep="all")[["kappa", "auc", "brier"]].notna().all(axis=None)


def test_predictions_map_back_to_the_source_and_give_the_exported_scores(tmp_path):
    wine = ns.load_dataset("wine")
    frame = wine.X.assign(kind=wine.y)
    frame.iloc[[0, 7], -1] = None
    run_quick_sweep(
        tmp_path, dataset=frame, level=[0, 0.2], learner=GaussianNB(), metrics=["auc", "log_loss"]
    )
    rows = ns.load_predictions(tmp_path, level=0.2)
    assert sorted(rows["row"]) == sorted(set(range(178)) - {0, 7})
    assert rows["truth"].tolist() == wine.y[rows["row"]].tolist()
    folds = ns.load_results(tmp_path, folds=True).query("level == 0.2")
    for (_, fold), exported in zip(rows.groupby("fold"), folds.itertuples(), strict=True):
        P = fold.filter(like="probability_")
        assert exported.auc == pytest.approx(roc_auc_score(fold["truth"], P, multi_class="ovr"))
        assert exported.log_loss == pytest.approx(log_loss(fold["truth"], P))


def test_a_learner_without_probabilities_is_ranked_but_declined_for_log_loss(tmp_path, capsys):
    table = run_quick_sweep(tmp_path, learner="svm", metrics=["auc", "log_loss"])
    assert (table["auc"].item() > 0.95, np.isnan(table["log_loss"].item())) == (True, True)
    assert table["reason"].item() == "No log_loss: its learner gives no real probabilities."
    assert "svm (1 cell): declined. No log_loss" in capsys.readouterr().out
    assert ns.load_predictions(tmp_path).filter(like="probability").shape[1] == 0
    run_quick_sweep(tmp_path, learner="svm", metrics=["auc", "log_loss"])
    assert "0 new, 1 reused" in capsys.readouterr().out


def test_the_nearest_neighbour_memorises_and_training_rows_can_be_had(tmp_path):
    run_quick_sweep(tmp_path, dataset="wine", level=0.2)
    with pytest.raises(ns.NoisesweepError, match=r"outputs=\[training_labels\]"):
        ns.load_predictions(tmp_path, training=True)
    table = run_quick_sweep(
        tmp_path, dataset="wine", level=0.2, learner=KNeighborsClassifier(1), metrics=["memorisation"]
    )
    rows = ns.load_predictions(tmp_path, training=True)
    assert table["memorisation"].item() == 1
    assert (rows["label"] != rows["truth"]).mean() == pytest.approx(0.2, abs=0.005)
    assert rows["predicted"].equals(rows["label"])


def test_a_swept_parameter_of_a_metric_gives_a_column_for_each_value(tmp_path):
    keys = {"learner": GaussianNB(), "metrics": ["calibration_error"]}
    table = run_quick_sweep(tmp_path, **keys, metric={"calibration_error": {"bins": [1, 20]}})
    for bins in (1, 20):
        alone = run_quick_sweep(tmp_path, **keys, metric__calibration_error__bins=bins)
        assert table[f"calibration_error.bins_{bins}"].item() == alone["calibration_error"].item()


@dataclass
class Constant(ns.FoldMetric):
    value: float

    def score(self, fold):
        return self.value


def test_all_sweeps_together_never_mix_two_versions_of_a_metric(tmp_path):
    run_quick_sweep(tmp_path, dataset="iris", metrics={"mine": Constant(1)})
    run_quick_sweep(tmp_path, dataset="wine", metrics={"mine": Constant(2)})
    assert ns.load_results(tmp_path, sweep="all")["mine"].tolist() == [2, 2]
