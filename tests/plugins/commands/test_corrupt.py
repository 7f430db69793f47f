import gzip
import os
from datetime import date, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_files import assert_same, read

import noisesweep as ns
from noisesweep.cli import _dispatch_command
from noisesweep.data.load import read_cells

SUFFIXES = [".csv", ".tsv.gz", ".arff", ".dat", ".xlsx", ".parquet"]
PLUGIN = '''
import numpy as np
import noisesweep as ns

class Shift(ns.NoiseModel):
    """Adds to the first value, blanks the second, and moves the last attribute to its other level."""

    def __init__(self, by: float = 1.0):
        self.by = by

    def corrupt(self, table, level, rng):
        X = table.X.copy()
        X[0, 0] += self.by
        X[1, 0] = np.nan
        X[0, -1] = 1 - X[0, -1]
        return ns.Corruption(X=X)

@ns.hookimpl
def noisesweep_noise_models():
    return {"shift": Shift}
'''


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def source(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "n": rng.integers(0, 9, 24),
            "who": [f"p {row}" for row in range(24)],
            "x": [np.nan, *rng.normal(size=23)],
            "colour": ["dark red", "it's"] * 12,
            "class": [*(["=1+1", "NA", "01", "a,b"] * 6)[:23], None],
        }
    )
    frame.to_csv("in.csv", index=False)
    return tmp_path / "in.csv"


def run_corrupt(*arguments):
    assert _dispatch_command("corrupt", list(map(str, arguments))) == 0


@pytest.mark.parametrize("input_suffix", SUFFIXES)
def test_every_format_pair_matches_the_python_function(source, tmp_path, input_suffix):
    run_corrupt(source, f"a{input_suffix}", "--level", 0)
    clean = read(source)
    assert_same(read(f"a{input_suffix}", drop="who"), clean)
    noisy = ns.corrupt(clean.X, clean.y, level=0.5, seed=3)
    (tmp_path / "shift.py").write_text(PLUGIN)
    shifted_X = clean.X.copy()
    shifted_X.loc[[0, 1], "n"] = [clean.X["n"][0] + 0.1, np.nan]
    shifted_X.loc[0, "colour"] = "it's"
    for output_suffix in SUFFIXES:
        run_corrupt(f"a{input_suffix}", f"b{output_suffix}", "--level", 0.5, "--seed", 3, "--drop", "who")
        assert_same(read(f"b{output_suffix}", drop="who"), ns.Dataset(clean.X, noisy.y))
        shift_options = ["--noise", "shift", "--set", "by=0.1", "--plugins", "shift.py"]
        run_corrupt(f"a{input_suffix}", f"c{output_suffix}", "--level", 1, "--drop", "who", *shift_options)
        assert_same(read(f"c{output_suffix}", drop="who"), ns.Dataset(shifted_X, clean.y))


ARFF = "% c\r\n@relation r\r\n@attribute x real\r\n@attribute y {a,b}\r\n@data\r\n"
KEEL = "@relation r\n@attribute y {a a,b}\n@attribute x {u v,w}\n@inputs x\n@outputs y\n@data\n"


@pytest.mark.parametrize(
    ("suffix", "template", "labels"),
    [
        (".csv", '\ufeffTitle\r\nx;c;y\r\n1,50;"u\r\nv"; <1> \r\n\r\n+2;NA;"<2>"\r\n3;w;\r\n007;w;<1>', "ab"),
        (".data", "1.0  2 <1>\n 3 4 <2> \n5 6 <1>\n", "ab"),
        (".arff", ARFF + "1.50, '<1>' % d\r\n% e\r\n?,<2>\r\n3 <1>\r\n{0 4.0, 1 <2>}\r\n", "ab"),
        (".dat", KEEL + "<1>, u v\n<2>, u v\n<2>, <null>\n", ["a a", "b"]),
    ],
)
def test_only_the_changed_cells_differ_byte_for_byte(tmp_path, suffix, template, labels):
    def fill_template(first_label, second_label):
        return template.replace("<1>", first_label).replace("<2>", second_label).encode()

    (tmp_path / f"in{suffix}").write_bytes(fill_template(*labels))
    run_corrupt(f"in{suffix}", f"out{suffix}.gz", "--level", 1)
    assert gzip.decompress((tmp_path / f"out{suffix}.gz").read_bytes()) == fill_template(*reversed(labels))


def test_text_stays_text_in_a_workbook(source):
    run_corrupt(source, "a.xlsx", "--level", 0.5)
    run_corrupt("a.xlsx", "b.xlsx", "--level", 0.5)
    for name in ("a.xlsx", "b.xlsx"):
        labels = [cell for cell in openpyxl.load_workbook(name).active["E"] if cell.value]
        assert {cell.data_type for cell in labels} == {"s"}
        assert {"=1+1", "01"} < {cell.value for cell in labels}


def test_a_workbook_keeps_its_sheets_and_parquet_its_types():
    frame = pd.DataFrame({"x": np.float32([1.1, 2.2]), "y": np.int8([0, 1])}, index=["p", "q"])
    with pd.ExcelWriter("in.xlsx") as book:
        pd.DataFrame(["hello"]).to_excel(book, sheet_name="notes", index=False, header=False)
        frame.to_excel(book, sheet_name="data", index=False)
    frame.to_parquet("in.parquet")
    run_corrupt("in.parquet", "out.parquet", "--level", 1)
    run_corrupt("in.xlsx", "out.xlsx", "--level", 1)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.assign(y=np.int8([1, 0])))
    book = openpyxl.load_workbook("out.xlsx")
    assert [book["notes"]["A1"].value, *(cell.value for cell in book["data"]["B"])] == ["hello", "y", 1, 0]


def test_output_lists_the_rate_transitions_and_rows(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("x,y\n1,a\n\n2,b\n3,a\n")
    run_corrupt("in.csv", "out.csv", "--level", 1, "--list")
    assert capsys.readouterr().out.splitlines()[2:] == [
        "uniform at 100%: changed 3 of 3 rows (realised rate 100.00%): 3 labels and 0 attribute values",
        "  a -> b: 2",
        "  b -> a: 1",
        "line 2: y a -> b",
        "line 4: y b -> a",
        "line 5: y a -> b",
        "Wrote out.csv",
    ]


def test_the_input_is_never_overwritten(source, tmp_path):
    original_bytes = source.read_bytes()
    (tmp_path / "soft.csv").symlink_to(source)
    os.link(source, "hard.csv")
    for arguments in [
        ("in.csv", source),
        ("in.csv", "soft.csv"),
        ("soft.csv", "hard.csv"),
        ("in", "new/../in.csv"),
    ]:
        with pytest.raises(ns.NoisesweepError, match="never overwritten"):
            run_corrupt(*arguments, "--level", 0.5, "--data-dir", ".")
    assert source.read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out.json"], "Cannot tell a format"),
        (["out.csv", "--level", 20], "fraction from 0 to 1"),
        (["out.csv", "--noise", "unifrom"], "Did you mean 'uniform'"),
        (["out.csv", "--noise", "neighborwise"], "neighborwise needs"),
        (["out.csv", "--plot", "p.png", "--axes", "n", "xx"], "Did you mean 'x'"),
        (["in.csv/out.csv"], "Cannot write"),
    ],
)
def test_invalid_arguments_write_no_file(source, tmp_path, arguments, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        run_corrupt("--level", 0.2, source, *arguments)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("axes", "label"), [([], "Principal component 1"), (["--axes", "n", "x"], "<!-- n -->")]
)
def test_plot_labels_its_axes_and_changed_rows(source, tmp_path, axes, label):
    run_corrupt(source, "out.csv", "--level", 0.25, "--plot", "p.svg", *axes)
    svg_text = (tmp_path / "p.svg").read_text()
    assert label in svg_text
    assert "6 changed rows outlined" in svg_text


def test_a_class_that_the_noise_empties_is_named(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("x,y\n1,a\n2,b\n3,a\n")
    run_corrupt("in.csv", "out.csv", "--level", 1, "--noise", "pairwise")
    (empty_class,) = {"a", "b"} - set(pd.read_csv("out.csv")["y"])
    assert f"emptied the class {empty_class}:" in capsys.readouterr().out


def test_errors_suggest_command_line_options(tmp_path):
    (tmp_path / "in.csv").write_text("my x,y\n1,a\n2,b\noops,a\n4,b\n")
    with pytest.raises(ns.NoisesweepError, match="--numeric 'my x'"):
        run_corrupt("in.csv", "out.csv", "--level", 1)


@pytest.mark.parametrize("input_suffix", [".csv", ".xlsx", ".parquet"])
def test_amounts_dates_and_long_integers_round_trip(input_suffix):
    steps = np.random.default_rng(0).permutation(30)
    frame = pd.DataFrame(
        {
            "nanos": (1_700_000_000_000_000_001 + steps * 1_000_003).astype(
                str if input_suffix == ".xlsx" else int
            ),
            "price": [f"${step * 100:,.2f}" for step in steps],
            "share": [f"{step}%" for step in steps],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D"),
            "small": np.int8(steps),
            "y": ["Yes", "No", "yes"] * 10,
        }
    )
    getattr(frame, {".xlsx": "to_excel"}.get(input_suffix, f"to_{input_suffix[1:]}"))(
        f"in{input_suffix}", index=False
    )
    clean = read(f"in{input_suffix}")
    noisy = ns.corrupt(clean.X, clean.y, "attribute_uniform", level=0.2)
    for output_suffix in {input_suffix, ".arff", ".parquet", ".xlsx"}:
        run_corrupt(
            f"in{input_suffix}", f"out{output_suffix}", "--level", 0.2, "--noise", "attribute_uniform"
        )
        assert_same(read(f"out{output_suffix}"), ns.Dataset(noisy.X, noisy.y))
        written_cells = read_cells(Path(f"out{output_suffix}"))["nanos"].to_numpy()
        assert (written_cells == frame["nanos"].astype(str)).equals(noisy.X["nanos"] == clean.X["nanos"])
    if input_suffix == ".parquet":
        assert pd.read_parquet("out.parquet").dtypes.equals(pd.read_parquet("in.parquet").dtypes)


def test_parquet_keeps_every_column_type():
    steps = np.random.default_rng(0).permutation(30).tolist()
    columns = {
        "decimal": pa.array([Decimal(step) / 4 for step in steps], pa.decimal128(6, 2)),
        "day": [date(2020, 1, step + 1) for step in steps],
        "zoned": pa.array([step * 4_000_000 for step in steps], pa.timestamp("ms", "Asia/Kolkata")),
        "clock": [time(step % 24, step) for step in steps],
        "span": pa.array(steps, pa.duration("ms")),
        "gaps": pa.array([step % 7 or None for step in steps], pa.int8()),
        "flag": [step % 2 == 0 for step in steps],
        "level": pa.array(["uvw"[step % 3] for step in steps]).dictionary_encode(),
        "y": [b"ab"[step % 5 // 3 :][:1] for step in steps],
    }
    pq.write_table(pa.table(columns), "in.parquet")
    clean = read("in.parquet")
    for noise in ("attribute_uniform", "uniform"):
        run_corrupt("in.parquet", "out.parquet", "--level", 0.3, "--noise", noise)
        noisy = ns.corrupt(clean.X, clean.y, noise, level=0.3)
        dataset = read("out.parquet")
        assert pq.read_schema("out.parquet") == pq.read_schema("in.parquet")
        assert dataset.y.equals(noisy.y)
        names = ["zoned", "clock", "gaps", "flag", "level"]
        pd.testing.assert_frame_equal(dataset.X[names], noisy.X[names], atol=1e-3)


def test_changed_times_and_decimal_commas_keep_their_notation():
    steps = np.random.default_rng(0).permutation(24)
    frame = pd.DataFrame({"t": [f"{step}:30" for step in steps], "v": [f"{step},25" for step in steps]})
    frame.assign(y=["a", "b"] * 12).to_csv("in.csv", index=False, sep=";")
    run_corrupt("in.csv", "out.csv", "--level", 0.5, "--noise", "attribute_uniform")
    noisy_X = ns.corrupt(frame, ["a", "b"] * 12, "attribute_uniform", level=0.5).X
    assert read_cells(Path("out.csv"))[["t", "v"]].to_numpy().tolist() == noisy_X.to_numpy().tolist()
    assert read("out.csv").X.notna().all(axis=None)
