import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sweeping import run_quick_sweep

import noisesweep as ns
from noisesweep.plugins.metrics.agreement import Accuracy

SCRIPT = """
from dataclasses import dataclass
import noisesweep as ns
from sklearn.base import BaseEstimator, ClassifierMixin

STEP = {step}

@dataclass
class Shift(ns.NoiseModel):
    reach: float = 1.0
    def corrupt(self, table, level, rng):
        y = table.y.copy()
        rows = rng.permutation(len(y))[: round(level * self.reach * len(y))]
        y[rows] = (y[rows] + STEP) % 3
        return ns.Corruption(y=y)

class First(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.label_ = y[0]
        return self
    def predict(self, X):
        return [self.label_ for _ in X if "a" in {{"a", "b"}}]

quiet = dict(jobs=1, report=False, tracking__enabled=False)
table = ns.sweep(noise=[Shift()], level=0.2, learner=[First()], **quiet)
print(table.noise.tolist(), table.learner.tolist(), table.noise_rate.round(3).tolist())
"""


def test_a_script_with_no_main_guard_sweeps_its_own_objects_and_reruns_only_what_it_edits(tmp_path):
    def run(step):
        (tmp_path / "study.py").write_text(SCRIPT.format(step=step))
        return subprocess.run(
            [sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    assert "['none', 'shift'] ['first', 'first'] [0.0, 0.2]" in run(step=1)
    assert "2 cells: 1 new, 1 reused" in run(step=2)


def mixed_frame():
    rng = np.random.default_rng(0)
    y = np.repeat(["a", "b", "rare"], [40, 39, 1])
    x = np.where(rng.random(80) < 0.1, np.nan, rng.normal(size=80) + 4 * (y == "a"))
    return pd.DataFrame({"x": x, "colour": np.where(y == "a", "red", "blue"), "label": y})


def test_any_estimator_runs_on_nominal_missing_and_rare_data_and_borderline_noise_is_declined(tmp_path):
    table = run_quick_sweep(
        tmp_path,
        dataset=mixed_frame(),
        noise=["uniform", "neighborwise"],
        level=0.1,
        learner=LogisticRegression(C=3),
    ).set_index("noise")
    assert table["status"].to_dict() == {
        "none": "finished",
        "uniform": "finished",
        "neighborwise": "declined",
    }
    assert "'colour' is nominal" in table.loc["neighborwise", "reason"]
    assert table.loc["none", "accuracy"] > 0.95
    assert set(table["learner.C"]) == {3}


def test_a_parameter_reaches_the_methods_that_have_it(tmp_path):
    table = run_quick_sweep(tmp_path, ensemble=["none", "bagging"], **{"ensemble.bags": [3, 10]})
    assert table["ensemble"].tolist() == ["none", "bagging", "bagging"]
    assert table["ensemble.bags"].tolist()[1:] == [3, 10]


def test_objects_that_would_share_a_name_must_be_named(tmp_path):
    first, second = DecisionTreeClassifier(max_depth=1), DecisionTreeClassifier(max_depth=2)
    assert run_quick_sweep(tmp_path, learner=[first, second])["learner.max_depth"].tolist() == [1, 2]
    pipelines = {
        type(step).__name__: make_pipeline(step, first) for step in (StandardScaler(), MinMaxScaler())
    }
    assert run_quick_sweep(tmp_path, learner=pipelines)["learner"].tolist() == list(pipelines)


def test_a_named_estimator_is_shown_by_its_own_name(tmp_path):
    table = run_quick_sweep(tmp_path, learner="sklearn", learner__estimator="sklearn.naive_bayes.GaussianNB")
    assert table[["learner", "ensemble"]].to_numpy().tolist() == [["GaussianNB", "none"]]


def test_components_can_name_those_of_a_plugin_file(tmp_path):
    table = run_quick_sweep(
        tmp_path,
        noise="chain",
        noise__models=[["lowest", "none"]],
        level=0.2,
        filter="cvcf",
        filter__learner="probe",
    )
    assert table["status"].tolist() == ["finished"] * 2
    assert table["noise_rate"].tolist() == pytest.approx([0, 0.2])


def test_different_tables_of_one_name_are_told_apart(tmp_path):
    assert run_quick_sweep(tmp_path, dataset=[mixed_frame(), mixed_frame()[1:]])["dataset"].nunique() == 2


def test_a_metric_that_raises_is_named_and_loses_no_fit(tmp_path, capsys):
    table = run_quick_sweep(tmp_path, metrics=["accuracy", "broken"])
    assert "The metric 'broken' gave no number" in capsys.readouterr().err
    assert table["broken"].isna().all()
    assert table["accuracy"].notna().all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"learner": "c54"}, "Unknown learner 'c54'. Did you mean 'c"),
        ({"levels": [0.1]}, "Did you mean 'level'"),
        ({"level": 20}, "level=20 is not valid"),
        ({"level": float("nan")}, "level=nan is not valid"),
        ({"level": []}, "level has no values"),
        ({"learner__secnds": 1}, "Did you mean 'seconds'"),
        ({"protocol": {"folds": 1}}, "folds=1 is not valid"),
        ({"metrics": ["acuracy"]}, "Did you mean 'accuracy'"),
        ({"metrics": {"f1[macro]": Accuracy()}}, r"f1\[macro\]"),
        ({"learner": StandardScaler()}, "expected a scikit-learn classifier"),
        ({"seed": range(1000), "level": np.linspace(0, 1, 1000)}, "over 200,000 cells"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, keys, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        run_quick_sweep(tmp_path / "results", **keys)
    assert not (tmp_path / "results").exists()
