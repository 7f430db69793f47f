"""Tests of `noisesweep aggregate`."""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from noise_tables import corrupt_table, make_blobs
from sweeping import run_command

import noisesweep as ns
from noisesweep.plugins.annotations.command import AggregateCommand

TABLE = make_blobs(60, 60, spread=0.7)
MATRIX = corrupt_table("annotators", TABLE, 0.3, annotators=4).annotations
ANSWERS = pd.DataFrame(np.array(["cat", "dog", None])[MATRIX]).add_prefix("rater_")
ATTRIBUTES = pd.DataFrame(TABLE.X.round(4), columns=["width", "height"])
FRAME = pd.concat([pd.Series([f"item{row}" for row in range(120)], name="id"), ATTRIBUTES, ANSWERS], axis=1)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_aggregate(content, *arguments, name="answers.csv"):
    Path(name).write_text(content if isinstance(content, str) else content.to_csv(index=False))
    parser, command = ArgumentParser(), AggregateCommand()
    command.add_arguments(parser)
    command.run(parser.parse_args([name, *arguments]))
    return pd.read_csv("aggregate/labels.csv")


def assert_labels_match(labels, X):
    expected = ns.aggregate_labels(ANSWERS, X).rows
    assert labels["label"].tolist() == expected["label"].tolist()
    np.testing.assert_allclose(labels["confidence"], expected["confidence"], atol=1e-4)


def test_command_writes_labels_annotators_and_page(tmp_path):
    FRAME.to_csv("answers.csv", index=False)
    output = run_command("aggregate", "answers.csv", "--annotators", "rater_*", "--out", "out", cwd=tmp_path)
    assert "120 rows, 360 answers, 4 annotators, 2 classes, 2 attributes" in output
    labels = pd.read_csv("out/labels.csv")
    assert labels["id"].equals(FRAME["id"]) and labels["line"].tolist() == list(range(2, 122))
    assert_labels_match(labels, ATTRIBUTES)
    assert pd.read_csv("out/annotators.csv")["answer_count"].tolist() == ANSWERS.count().tolist()
    assert (
        f"<td>{labels.loc[labels['expected_gain'].idxmax(), 'id']}</td>"
        in Path("out/aggregate.html").read_text()
    )


@pytest.mark.parametrize(
    ("frame", "arguments"),
    [(ANSWERS, []), (FRAME.drop(columns=["width", "height"]), []), (FRAME, ["--no-attributes"])],
)
def test_wide_file_without_attributes_uses_only_answers(frame, arguments):
    assert_labels_match(run_aggregate(frame, "--annotators", "rater_*", *arguments), None)


def test_long_file_uses_columns_that_are_constant_within_tasks(capsys):
    frame = FRAME.melt(["id", "width", "height"], var_name="worker", value_name="answer")
    labels = run_aggregate(frame.assign(seconds=range(len(frame))), "--long", "id", "worker", "answer")
    assert labels["id"].equals(FRAME["id"])
    assert_labels_match(labels, ATTRIBUTES)
    assert "Ignored 'seconds'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b;c\ncat;Cat ;NA\ndog;dog;?\ncat;cat;cat\n", ["cat", "dog", "cat"]),
        ("a,b,c\n1,1.0,\n2,2.0,2\n", [1, 2]),
    ],
)
def test_spelling_variants_and_missing_markers_are_normalised(content, expected):
    labels = run_aggregate(content, "--annotators", "*", "--method", "majority")
    assert labels["label"].tolist() == expected and (labels["confidence"] == 1).all()


def test_user_text_is_escaped_in_page_and_csv():
    frame = ANSWERS.replace({"cat": "<script>", "dog": "=1+1"}).rename(columns={"rater_0": "<img>"})
    assert set(run_aggregate(frame, "--annotators", "*")["label"]) == {"<script>", "'=1+1"}
    page = Path("aggregate/aggregate.html").read_text()
    assert "&lt;img&gt;" in page and "<img>" not in page and "<script>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--annotators", "rater"], "Unknown column 'rater'"),
        (["--annotators", "empty"], "classes among the answers; got 0"),
        (["--long", "a", "a", "b"], "three different columns"),
        (["--long", "a", "b", "c"], "column 'b'; line 3 has none"),
        (["--annotators", "a", "--out", "."], "is the input"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        run_aggregate("a,b,c,empty\nx,p,u,\ny,,v,\n", *arguments, name="labels.csv")
