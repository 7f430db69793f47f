"""Tests of filters within sweeps."""

import numpy as np
import pandas as pd
import pytest
from noise_tables import make_blobs
from sweeping import QUIET, run_command, run_quick_sweep

import noisesweep as ns


def test_detectors_preset_runs_on_directory_with_real_noise(tmp_path):
    clean_table = make_blobs(50, 50, spread=0.3)
    truth, noisy_labels = np.array(["low", "high"])[
        [clean_table.y, clean_table.y ^ (np.arange(100) % 4 == 0)]
    ]
    frame = pd.DataFrame(clean_table.X, columns=["x", "y"]).assign(true_label=truth, noisy_label=noisy_labels)
    (tmp_path / "tables").mkdir()
    frame.to_csv(tmp_path / "tables/one.csv", index=False)
    data_overrides = ["dataset=tables", "target=true_label", "observed=[noisy_label]", "noise=observed"]
    speed_overrides = ["learner=cart", "protocol.folds=2", "executor=inline"]
    run_command("run", "experiment=detectors", *data_overrides, *speed_overrides, *QUIET, cwd=tmp_path)

    table = ns.load_results(tmp_path / "results")
    assert table["status"].tolist() == ["finished"] * 19
    assert table["noise_rate"].tolist() == pytest.approx([0.25] * 19)
    scores = table.groupby("filter")[["accuracy", "detection_auc"]].min()
    assert scores.loc["oracle"].tolist() == [1, 1]
    assert scores["detection_auc"].drop(["none", "random"]).min() > 0.75 > scores["detection_auc"]["random"]


def test_share_noise_rate_flags_true_fraction_at_each_level(tmp_path):
    table = run_quick_sweep(
        tmp_path,
        dataset="iris",
        level=[0.1, 0.3],
        filter=["knn_shapley", "simifeat"],
        filter__share="noise_rate",
        metrics=["accuracy"],
    )
    assert table["filter_removed"].tolist() == pytest.approx(table["level"].tolist())
    assert table["privileged_inputs"].tolist() == ["noise_rate"] * 4
