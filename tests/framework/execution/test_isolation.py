import pytest
from sweeping import PROBES, list_mlflow_runs, run_command, run_quick_sweep

import noisesweep as ns


def test_exception_crash_or_timeout_fails_one_cell_which_is_retried(tmp_path):
    arguments = ["run", f"plugins=[{PROBES}]", "learner=probe", "learner.act=raise,segfault,exit,hang,fit"]
    arguments += ["protocol.folds=2", "protocol.repeats=1", "timeout=2", "jobs=1"]
    output = run_command(*arguments, cwd=tmp_path, code=1)

    reasons = ns.load_results(tmp_path / "results").set_index("learner.act")["reason"].to_dict()
    assert reasons == {
        "raise": "learner 'probe': RuntimeError: probe error",
        "segfault": "worker crashed (SIGSEGV)",
        "exit": "worker crashed (exit code 3)",
        "hang": "timeout exceeded",
        "fit": "",
    }
    assert "Failed: iris | clean | probe(act=raise): learner 'probe': RuntimeError: probe error" in output
    assert "3 of 5 cells failed. Change the code" in output
    assert "1 of 5 cells failed. Increase `timeout`" in output
    assert "retry" not in output
    runs = {run.data.params["learner.act"]: run for run in list_mlflow_runs(tmp_path / "results")}
    assert [act for act, run in runs.items() if run.info.status != "FAILED"] == ["fit"]
    for act in ("raise", "segfault", "hang"):
        assert "in _fit" in runs[act].data.tags["traceback"]
    assert "probe error" in next(tmp_path.glob("results/reports/*/report.html")).read_text()

    assert "4 new, 1 reused" in run_command(*arguments, "report=false", cwd=tmp_path, PROBE_FIXED="1")
    runs = list_mlflow_runs(tmp_path / "results")
    assert [(run.info.status, run.data.tags.get("reason", "")) for run in runs] == [("FINISHED", "")] * 5


@pytest.mark.parametrize(
    ("act", "message"), [("short", "returned labels of shape"), ("unknown", "unknown label 99")]
)
def test_invalid_predictions_name_the_learner(tmp_path, act, message):
    reason = run_quick_sweep(tmp_path, learner__act=act)["reason"].item()
    assert reason.startswith("learner 'probe'")
    assert message in reason


class Clipped(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        return ns.Corruption(X=table.X[:, 1:])


def test_invalid_noise_names_the_noise_model(tmp_path):
    reason = run_quick_sweep(tmp_path, noise=Clipped(), level=0.1, metrics=["accuracy"])["reason"].item()
    assert reason == "noise model 'clipped': returned attributes of shape (100, 3), not (100, 4)."
