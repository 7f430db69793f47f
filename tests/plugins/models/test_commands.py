"""`relabel`, `train` and `predict`, from an audit's verdicts to predictions in another process."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import noisesweep as ns
from noisesweep.cli import main
from noisesweep.plugins.models.storage import load_model

ROW_COUNT = 120
TRUE_LABELS = np.arange(ROW_COUNT) % 2 * 7
WRONG_ROWS = [3, 10, 40, 77]


def make_frame(seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "case_id": [f"C{seed}-{number:04}" for number in rng.permutation(ROW_COUNT)],
            "price": [f"${value:.2f}" for value in 20 + TRUE_LABELS + rng.normal(size=ROW_COUNT)],
            "colour": rng.choice(["secret-red", "green"], ROW_COUNT),
            "grade": TRUE_LABELS,
        }
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Write data.csv, and return a function that runs a command, checks its code and gives its output."""
    monkeypatch.chdir(tmp_path)
    frame = make_frame()
    frame.loc[WRONG_ROWS, "grade"] = 7 - frame.loc[WRONG_ROWS, "grade"]
    frame.to_csv("data.csv", sep=";", index=False, lineterminator="\r\n")

    def run(command, code=0):
        exit_code, output = main(command.split()), "".join(capsys.readouterr())
        assert exit_code == code, output
        return output

    return run


def audit_with_verdicts(run, rows):
    pd.DataFrame({"line": np.add(rows, 2), "verified": TRUE_LABELS[rows]}).to_csv("verified.csv", index=False)
    run("audit data.csv --out audit --verified verified.csv")


def test_relabel_changes_only_the_verified_labels_and_never_the_source(run, tmp_path):
    source = (tmp_path / "data.csv").read_bytes()
    run("audit data.csv --out audit")
    assert "has no verified label" in run("relabel audit fixed.csv", code=2)
    audit_with_verdicts(run, [0, *WRONG_ROWS])
    assert "Of 5 verified labels, 4 changed" in run("relabel audit fixed.csv")
    expected = make_frame().to_csv(sep=";", index=False, lineterminator="\r\n")
    assert (tmp_path / "fixed.csv").read_bytes() == expected.encode()
    changes = pd.read_csv("fixed-changes.csv")
    assert changes["line"].tolist() == [row + 2 for row in WRONG_ROWS]
    assert changes["case_id"].tolist() == make_frame()["case_id"][WRONG_ROWS].tolist()
    assert (changes["new_label"] == TRUE_LABELS[WRONG_ROWS]).all()
    assert (changes["old_label"] != changes["new_label"]).all()
    assert "never overwritten" in run("relabel audit data.csv", code=2)
    assert "exists in the audit's directory" in run("relabel audit audit/suspects.csv", code=2)
    assert (tmp_path / "data.csv").read_bytes() == source


@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt", "data", "xlsx", "parquet", "arff"])
def test_relabel_writes_each_format_without_id_columns(run, tmp_path, suffix):
    frame, path = pd.read_csv("data.csv", sep=";").drop(columns="case_id"), tmp_path / f"plain.{suffix}"
    frame["price"] = frame["price"].str.removeprefix("$").astype(float)
    if suffix in ("xlsx", "parquet"):
        (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path, index=False)
    else:
        text = frame.to_csv(sep="\t" if suffix == "tsv" else ",", index=False, header=suffix != "arff")
        declarations = ("price numeric", "colour {secret-red,green}", "grade {0,7}")
        header = "@relation r\n" + "".join(f"@attribute {line}\n" for line in declarations) + "@data\n"
        path.write_text(header * (suffix == "arff") + text)
    run(f"audit {path.name} --out audit")
    lines = np.sort(pd.read_csv("audit/suspects.csv")["line"])[WRONG_ROWS]
    pd.DataFrame({"line": lines, "verified": TRUE_LABELS[WRONG_ROWS]}).to_csv("verified.csv", index=False)
    run(f"audit {path.name} --out audit --verified verified.csv")
    assert "4 changed" in run(f"relabel audit fixed.{suffix}")
    assert ns.load_dataset(f"fixed.{suffix}").y.astype(int).tolist() == TRUE_LABELS.tolist()
    assert pd.read_csv("fixed-changes.csv").columns.tolist() == ["line", "old_label", "new_label"]


def test_a_saved_model_predicts_a_raw_file_here_and_through_mlflow_in_another_process(run, tmp_path):
    audit_with_verdicts(run, WRONG_ROWS[:2])
    assert "Using 2 verified labels" in run("train data.csv --out model --audit audit")
    new_rows = make_frame(seed=1).drop(columns="grade").iloc[:, ::-1]
    new_rows.to_csv("new.csv", index=False)
    run("predict model new.csv predictions.csv")
    predictions = pd.read_csv("predictions.csv")
    assert predictions.columns.tolist() == ["case_id", "predicted", "probability_0", "probability_7"]
    assert predictions["case_id"].tolist() == new_rows["case_id"].tolist()
    assert (predictions["predicted"] == TRUE_LABELS).mean() > 0.98
    run("predict model new.csv predictions.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("predictions.parquet"), predictions)

    script = "import mlflow, pandas; model = mlflow.pyfunc.load_model('model');"
    script += "print(model.predict(pandas.read_csv('new.csv')).tolist())"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert json.loads(output.splitlines()[-1]) == predictions["predicted"].tolist()

    client = MlflowClient(f"sqlite:///{tmp_path}/results/mlflow.db")
    (logged_run,) = client.search_runs([client.get_experiment_by_name("noisesweep-models").experiment_id])
    assert (logged_run.data.params["learner"], logged_run.data.metrics["corrected_count"]) == (
        "robust_stack",
        2,
    )
    for path in filter(lambda path: path.is_file(), (tmp_path / "results").rglob("*")):
        assert b"secret-red" not in path.read_bytes()
        assert b"C0-" not in path.read_bytes()


def test_verified_rows_are_corrected_and_trusted_also_in_a_relabelled_copy(run, tmp_path):
    audit_with_verdicts(run, WRONG_ROWS)
    run("relabel audit fixed.csv")
    for source in ("data.csv", "fixed.csv"):
        run(f"train {source} --out model --audit audit --learner majority --ensemble trusted_only")
        probabilities = load_model(tmp_path / "model").predict_proba(make_frame())
        assert probabilities[0].tolist() == [0.5, 0.5]
    audit_with_verdicts(run, [1, 5, 7, 9])
    run("train data.csv --out model --audit audit --learner majority --ensemble trusted_only")
    assert load_model(tmp_path / "model").predict_proba(make_frame())[0].tolist() == [0.25, 0.75]


def test_a_plugin_files_learner_is_saved_with_its_source(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import noisesweep as ns\nfrom sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass\n"
        "@ns.hookimpl\ndef noisesweep_learners():\n    return {'mine': Mine}\n"
    )
    run("train data.csv --out model --learner mine --plugins mine.py")
    (tmp_path / "mine.py").unlink()
    subprocess.run(
        [
            sys.executable,
            "-c",
            "from noisesweep.cli import main; main('predict model data.csv out.csv'.split())",
        ]
    )
    assert (pd.read_csv("out.csv")["predicted"] == TRUE_LABELS).mean() > 0.95


def test_invalid_input_is_refused_and_no_file_is_lost(run, tmp_path):
    run("train data.csv --out model --learner naive_bayes")
    make_frame().drop(columns="price").to_csv("partial.csv", index=False)
    assert "lacks 'price'" in run("predict model partial.csv out.csv", code=2)
    assert "never overwritten" in run("predict model data.csv data.csv", code=2)
    assert "to end with .csv or .parquet" in run("predict model data.csv out.txt", code=2)
    assert "Expected a model" in run("predict results data.csv out.csv", code=2)
    assert "has no audit.json" in run("train data.csv --out other --audit model", code=2)
    assert "Did you mean 'logistic'" in run("train data.csv --out other --learner logistc", code=2)
    (tmp_path / "model/notes.txt").write_text("mine")
    assert "holds other files" in run("train data.csv --out model --learner naive_bayes", code=2)
    assert (tmp_path / "model/notes.txt").read_text() == "mine"
    (tmp_path / "model/data/noisesweep/model.pkl").write_bytes(b"")
    assert "Cannot load the model" in run("predict model data.csv out.csv", code=2)
