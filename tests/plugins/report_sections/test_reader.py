import pandas as pd
import pytest
from synthetic_results import make_cells, read_csv_table, read_findings

from noisesweep import NoisesweepError
from noisesweep.cli import main
from noisesweep.plugins.report_sections.reader import read_results as read_table
from noisesweep.report import write_csv

HEADER = "dataset,noise,level,learner,accuracy\n"


@pytest.fixture
def read_text_table(tmp_path):
    def parse_text(text, **directions):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_table(tmp_path / "table.csv", directions)

    return parse_text


def test_exported_table_round_trips(tmp_path):
    cells = make_cells(("=1+1", "'=x", "-1", "+a", "@b", "001", "NA", "it's", "a,b", "é"))
    write_csv(cells, tmp_path / "table.csv")
    assert "\n'=1+1," in (tmp_path / "table.csv").read_text(encoding="utf-8")
    source = read_table(tmp_path / "table.csv")
    columns = ["dataset", "noise", "level", "learner", "accuracy", "ela"]
    pd.testing.assert_frame_equal(source.cells[columns], cells[columns], check_exact=True)
    assert (source.metrics["accuracy"], source.metrics["ela"], source.notes) == (True, False, ())


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "iris,none,0,c45,0.8\niris,uniform,0.1,c45,0.6\n",
        "\ufeffData set;Noise;Level;Learner;Accuracy\r\niris;;0;c45;0,8\r\n\r\niris;uniform;0,1;c45 ;0,6\r\n",
        "Results,,,,\n" + HEADER + "iris,None,0%,c45,80%\niris,uniform,10 %,c45,60.0%\n",
        "," + HEADER + "0,iris,uniform,0,c45,0.8\n1,iris,uniform,0.1,c45,0.6\n",
    ],
)
def test_delimiters_headers_and_number_formats_are_normalized(read_text_table, text):
    cells = read_text_table(text).cells
    assert cells[["level", "accuracy", "ela"]].to_numpy().ravel() == pytest.approx(
        [0, 0.8, 0.25, 0.1, 0.6, 0.5]
    )
    assert cells["learner"].tolist() == ["c45", "c45"]


def test_parameter_columns_keep_their_case_and_integer_values(read_text_table):
    source = read_text_table("learner,Learner.C,learner.depth,accuracy\nsvm,10.0,,0.5\nsvm,0.5,,0.6\n")
    assert source.cells["learner.C"].tolist() == ["10", "0.5"]


def test_xlsx_table_is_read(tmp_path):
    make_cells().to_excel(tmp_path / "table.xlsx", index=False)
    assert read_table(tmp_path / "table.xlsx").cells.accuracy.tolist() == pytest.approx(
        make_cells().accuracy.tolist()
    )


def test_unknown_column_is_reported_in_the_notes(read_text_table):
    assert "'lift'" in read_text_table("learner,accuracy,lift\na,0.5,2\nb,0.6,3\n").notes[0]


def test_higher_and_lower_declare_unknown_metrics(tmp_path):
    (tmp_path / "t.csv").write_text("learner,Test loss/row,lift\na,0.5,2\nb,0.6,3\n")
    arguments = ["report", "--from", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out")]
    assert main([*arguments, "--lower", "test_loss/row", "--higher", "lift"]) == 0
    page = tmp_path / "out" / "report.html"
    assert read_csv_table(page, "leaders")["Leader"].tolist() == ["a"]
    assert read_csv_table(page, "mean_lift")["0%"].tolist() == [2, 3]
    assert main([*arguments, "--higher", "lift", "--metric", "lift"]) == 0
    assert read_csv_table(page, "leaders")["Leader"].tolist() == ["b"]
    assert "no lead in lift can be tested" in read_findings(page)
    assert "report: t.csv" in read_findings(page)


@pytest.mark.parametrize(
    ("name", "message"), [("lfit", "Did you mean 'lift'"), ("learner", "cannot be a score")]
)
def test_direction_of_a_non_score_column_raises_an_error(read_text_table, name, message):
    with pytest.raises(NoisesweepError, match=message):
        read_text_table("learner,lift\na,2\n", **{name: True})


def test_digest_notes_and_swept_metric_columns_are_read(read_text_table):
    source = read_text_table(
        "dataset,dataset_digest,split,noise,level,noise_rate,learner,tune,notes,accuracy,f_measure.beta_2\n"
        "a,01,auto,none,0,0,c45,none,,0.8,0.7\n"
        "a,01,auto,observed,,0.25,c45,none,noise emptied a class,0.6,0.5\n"
        "a,02,auto,none,0,0,c45,none,,0.5,0.7\n"
    )
    assert (source.notes, source.metrics["f_measure.beta_2"]) == ((), True)
    assert source.cells["ela"].tolist() == [0.25, 0.5, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows"),
        ("learner,fold,accuracy\nc45,1,0.8\nc45,1,0.9\n", "lines 2 and 3 are the same cell"),
        ("learner,fold,accuracy\nc45,1,0.8\nc45,,0.9\n", "line 3, column 'fold': it is empty"),
        ("dataset,c45,cart\niris,0.9,0.8\n", "no column of scores"),
        (HEADER + "iris,uniform,10,c45,0.9\n", "line 2, column 'level': '10' is not a fraction"),
        (HEADER + "iris,uniform,0.1,c45,93.5\n", "'93.5' is not a fraction"),
        (HEADER + "iris,uniform,0.1,c45,0.9 ± 0.1\n", "is not a number"),
        (HEADER + "iris,uniform,0.1,c45,0.9\niris,uniform,0.10,c45,0.8\n", "lines 2 and 3 are the same cell"),
        (
            HEADER + "iris,uniform,0.1,c45,0.9\n,uniform,0.2,c45,0.8\n",
            "line 3, column 'dataset': it is empty",
        ),
        (HEADER + "iris,uniform,,c45,0.9\n", "column 'level': it is empty"),
        (HEADER + "iris,none,0.1,c45,0.9\n", "names no noise model"),
        (HEADER + "iris,uniform,0.1,c45,0.9\nIris,uniform,0.2,c45,0.8\n", "Spell it one way"),
        (HEADER + "iris,uniform,0.1,c45,0.9\nTotal,uniform,0.1,c45,1.8\n", "summary of other rows"),
        (HEADER + "iris,uniform,0.1,c45,0.9\n\uff49ris,uniform,0.2,c45,0.8\n", "Spell it one way"),
        ("noise,learner,accuracy\nuniform,c45,0.9\n", "no level column"),
        ("learner,status,accuracy\nc45,ok,0.9\n", "'ok' is none of"),
        ("learner,accuracy,accuracy\nc45,0.8,0.9\n", "two columns for 'accuracy'"),
    ],
)
def test_invalid_table_raises_an_error(read_text_table, text, message):
    with pytest.raises(NoisesweepError, match=message):
        read_text_table(text)
