"""Behaviour that needs no extra. `make test-default-install` also runs this file without the extras."""

from importlib.util import find_spec

from sweeping import list_mlflow_runs, run_command

import noisesweep as ns

PLUGIN = """
from dataclasses import dataclass
from functools import cache

from sklearn.dummy import DummyClassifier

import noisesweep as ns


@cache
def get_strategy():
    return "most_frequent"


@dataclass
class Unchanged(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        return ns.Corruption()


class Failing(DummyClassifier):
    def fit(self, X, y):
        raise RuntimeError(get_strategy())


@ns.hookimpl
def noisesweep_noise_models():
    return {"unchanged": Unchanged}


@ns.hookimpl
def noisesweep_learners():
    return {"failing": Failing}
"""


def test_a_plugin_file_is_swept_in_a_worker_reported_and_tracked(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    overrides = ["noise=unchanged", "level=0.1", "metrics=[accuracy]", "protocol.repeats=1", "jobs=1"]
    run_command(
        "run", "plugins=[mine.py]", "learner=naive_bayes,failing,lightgbm", *overrides, cwd=tmp_path, code=1
    )
    statuses = ns.load_results(tmp_path / "results").set_index("learner")["status"].to_dict()
    extra_status = "finished" if find_spec("lightgbm") else "declined"
    assert statuses == {"naive_bayes": "finished", "failing": "failed", "lightgbm": extra_status}
    assert "naive_bayes" in next(tmp_path.glob("results/reports/*/report.html")).read_text()
    (failed_run,) = [run for run in list_mlflow_runs(tmp_path / "results") if run.info.status == "FAILED"]
    line_number = PLUGIN.splitlines().index("        raise RuntimeError(get_strategy())") + 1
    assert f'mine.py", line {line_number}' in "".join(failed_run.data.tags.values())


def test_a_script_class_reaches_a_worker(tmp_path):
    class FirstClass(ns.TableClassifier):
        def _fit(self, table, sample):
            pass

        def table_proba(self, X):
            return X[:, :1] * 0 + [1, 0, 0]

    keys = {"protocol": {"repeats": 1}, "report": False, "tracking": {"enabled": False}, "jobs": 1}
    assert ns.sweep(learner=FirstClass(), results_dir=tmp_path, **keys)["accuracy"].round(4).item() == 0.3333
