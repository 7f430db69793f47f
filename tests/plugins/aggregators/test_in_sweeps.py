"""Tests of aggregators within sweeps."""

import numpy as np
import pandas as pd
from noise_tables import corrupt_table, make_blobs
from sweeping import QUIET, run_command

import noisesweep as ns

PLUGIN = """
import noisesweep as ns

class FirstAnswer(ns.Aggregator):
    def aggregate(self, table, annotations, rng):
        first = annotations.matrix[range(len(table)), (annotations.matrix >= 0).argmax(axis=1)]
        return first[:, None] == range(len(table.classes))

@ns.hookimpl
def noisesweep_aggregators():
    return {"first_answer": FirstAnswer}
"""


def test_plugin_aggregator_appears_in_latex_tables_beside_built_ins(tmp_path):
    (tmp_path / "first.py").write_text(PLUGIN)
    overrides = [
        "plugins=[first.py]",
        "aggregate=first_answer,majority,joint",
        "noise=annotators",
        "level=0.3",
    ]
    speed_overrides = [
        "learner=naive_bayes",
        "protocol.repeats=1",
        "executor=inline",
        "tracking.enabled=false",
    ]
    run_command("run", "-m", *overrides, *speed_overrides, cwd=tmp_path)
    latex = "".join(path.read_text() for path in (tmp_path / "results").rglob("*.tex"))
    assert r"first\_answer" in latex and "majority" in latex and "joint" in latex


def test_real_noise_preset_runs_on_directory(tmp_path):
    table = make_blobs(60, 60, spread=0.5)
    result, classes = corrupt_table("annotators", table, 0.3), np.array(["low", "high", ""])
    frame = pd.DataFrame(table.X, columns=["x0", "x1"])
    frame = frame.assign(true_label=classes[table.y], noisy_label=classes[result.table.y])
    (tmp_path / "tables").mkdir()
    frame.to_csv(tmp_path / "tables/single.csv", index=False)
    answers = pd.DataFrame(classes[result.annotations]).add_prefix("annotator_")
    frame.join(answers).to_csv(tmp_path / "tables/crowd.csv", index=False)
    overrides = ["dataset=tables", "learner=naive_bayes", "protocol.folds=2", "executor=inline"]
    run_command("run", "experiment=real_noise", *overrides, *QUIET, cwd=tmp_path)

    results = ns.load_results(tmp_path / "results")
    assert results["status"].tolist() == ["finished"] * 64
    errors = results.groupby(["dataset", "aggregate"])["consensus_error"].mean()
    assert errors["crowd", "joint"] < errors["crowd", "majority"] < errors["single", "majority"]
