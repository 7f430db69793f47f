"""One table gives the same data set in every file format and dialect."""

import csv
import gzip
import io
import os
import threading

import arff
import numpy as np
import openpyxl
import pandas as pd
import pytest
from data_files import assert_same, read, read_text
from hypothesis import given, settings
from hypothesis import strategies as st

from noisesweep import Dataset

CSV = """size,count,colour,class
5.1,1200,red,NA
-0.25,3,dark blue,None
1234.5,?,red,01
0.1,7,,1
2,7,red,NA
"""
EXPECTED = Dataset(
    pd.DataFrame(
        {
            "size": [5.1, -0.25, 1234.5, 0.1, 2],
            "count": [1200, 3, np.nan, 7, 7],
            "colour": pd.Categorical(["red", "dark blue", "red", None, "red"]),
        }
    ),
    pd.Series(pd.Categorical(["NA", "None", "01", "1", "NA"]), name="class"),
)
ROWS = list(csv.reader(io.StringIO(CSV)))
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")
ARFF_HEADER = """% A comment
@RELATION 'a table'
@attribute size\tREAL % another
@attribute 'count' integer
@attribute colour{'dark blue', red}
@attribute class {01,1,NA,None}
@DATA
"""
ARFF = ARFF_HEADER + CSV.partition("\n")[2].replace("dark blue", "'dark blue'").replace(",,", ",?,")
KEEL = """@relation t
@attribute size real[-0.25, 1234.5]
@attribute class {01, 1, NA, None}
@attribute count integer [3,1200]
@attribute colour {dark blue, red}
@inputs size, count, colour
@outputs class
@data
5.1, NA, 1200, red
-0.25, None, 3, dark blue
1234.5, 01, <null>, red
0.1, 1, 7, <null>
2, NA, 7, red
"""
SPARSE = """{0 5.1, 1 1200, 2 red, 3 NA}
{0 -0.25,1 3,3 None}
{0 1234.5, 1 ?, 2 'red'}
0.1,7,?,1
{0 2,1 7,2 red,3 NA}"""

VARIANTS = {
    "plain.csv": CSV,
    "mark.csv": "\ufeff" + CSV,
    "crlf.CSV": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "tabs.tsv": CSV.replace(",", "\t"),
    "bars.txt": CSV.replace(",", "|"),
    "semicolons.csv": SEMICOLONS,
    "points.csv": SEMICOLONS.replace("1200", "1.200").replace("1234", "1.234"),
    "spaces.csv": SEMICOLONS.replace("1200", "1\xa0200"),
    "thousands.csv": CSV.replace("1200", '"1,200"').replace("1234.5", '"1,234.5"'),
    "minus.csv": CSV.replace("-", "\u2212").replace("1200", "1.2E+3"),
    "padded.csv": CSV.replace(",", " , "),
    "quoted.csv": "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "title.csv": "Survey,,,\nExported:,2020,,\n,,,\n" + CSV,
    "comments.csv": "# a, b\n" + CSV + "# end\nSource: us\n",
    "separator line.csv": "sep=;\n" + SEMICOLONS,
    "empty rows.csv": CSV.replace("\n", "\n\n,,,\n  \n"),
    "édge (2).csv": "".join(f",{line},\n" for line in CSV.splitlines()),
    "na.csv": CSV.replace("?", "NA").replace(",,", ",N/A,"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "csv inside.dat": CSV,
    "dense.arff": ARFF.replace("\n2,", " % a note\n% and more\n2,"),
    "sparse.arff": ARFF_HEADER + SPARSE,
    "packed.arff.gz": gzip.compress(ARFF.replace("\n", "\r\n").encode()),
    "keel.dat": KEEL,
}


@pytest.mark.parametrize("name", VARIANTS)
def test_text_variants_give_the_same_dataset(tmp_path, name):
    dataset = read_text(tmp_path, VARIANTS[name], name)
    assert_same(dataset, EXPECTED)
    assert dataset.name == name.partition(".")[0]


def test_frames_and_binary_formats_give_the_same_dataset(tmp_path):
    frame = pd.read_csv(io.StringIO(CSV), dtype={"class": str}, keep_default_na=False, na_values=["?", ""])
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.set_axis([9, 7, 5, 3, 0]).to_parquet(tmp_path / "t.parquet")
    string_frame = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    float32_frame = frame.astype({"size": "float32", "count": "Int16", "colour": object})
    for source in (frame, string_frame, float32_frame, EXPECTED, tmp_path / "t.xlsx", tmp_path / "t.parquet"):
        assert_same(read(source), EXPECTED)


def test_first_table_sheet_is_read_with_numbers_stored_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for title in ("first", "second"):
        sheet = book.create_sheet(title)
        for row in [["x", "class"], [1.234, 1], ["2,5", 2.0], [3 if title == "first" else 4, "1"]]:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    dataset = read(tmp_path / "t.xlsx")
    assert dataset.X["x"].tolist() == [1.234, 2.5, 3]
    assert dataset.y.tolist() == ["1", "2", "1"]
    assert "not 'second'" in dataset.notes[0]
    assert read(tmp_path / "t.xlsx", sheet="second").X["x"].tolist() == [1.234, 2.5, 4]


def test_level_order_is_declared_or_sorted(tmp_path):
    assert list(read_text(tmp_path, "x,y\n1,10\n2,9\n3,-1\n4,9\n").y.cat.categories) == ["-1", "9", "10"]
    assert list(read_text(tmp_path, "x,y\n1,10\n2,9\n3,a\n4,9\n").y.cat.categories) == ["10", "9", "a"]
    frame = pd.DataFrame(
        {"x": pd.Categorical([2, 1], [2, 1], ordered=True), "y": pd.Categorical([*"ab"], [*"bca"])}
    )
    table = read(frame).table()
    assert (table.attributes[0].levels, table.attributes[0].ordered, table.classes) == (
        ("2", "1"),
        True,
        ("b", "a"),
    )


def test_labels_are_normalized_to_nfc(tmp_path):
    assert read_text(tmp_path, "x,y\n1,caf\xe9\n2,cafe\u0301\n3,b\n").y.tolist() == ["café", "café", "b"]


def test_integer_attributes_keep_fractions(tmp_path):
    text = "@relation r\n@attribute x integer\n@attribute y {a,b}\n@data\n1.7,'a'\n2,b"
    assert read_text(tmp_path, text, "t.arff").X["x"].tolist() == [1.7, 2]


LABELS = st.text("ab01 ,;'\"%{}\\=é\n", min_size=1, max_size=5).map(lambda text: f"x{text}x")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    numbers=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=6, max_size=6),
    labels=st.lists(LABELS, min_size=2, max_size=2, unique=True),
    separator=st.sampled_from(",\t"),
)
def test_files_from_other_libraries_round_trip_exactly(tmp_path_factory, numbers, labels, separator):
    directory = tmp_path_factory.mktemp("forms")
    frame = pd.DataFrame({"x": numbers, "class": labels * 3})
    frame.to_csv(directory / "t.csv", index=False, sep=separator)
    frame.to_parquet(directory / "t.parquet")
    rows = "".join(f"{x!r},{quote_label(label)}\n" for x, label in zip(numbers, labels * 3, strict=True))
    levels = ",".join(map(quote_label, labels))
    (directory / "t.arff").write_bytes(
        f"@relation r\n@attribute x real\n@attribute class {{{levels}}}\n@data\n{rows}".encode()
    )
    for path in directory.iterdir():
        dataset = read(path)
        assert (dataset.X["x"].tolist(), dataset.y.tolist()) == (numbers, labels * 3)


def quote_label(label):
    return arff.encode_string(label + " ")


def test_every_reference_file_agrees_with_liac_arff(shared):
    paths = [path for path in (shared / "data").rglob("*") if {".arff", ".dat"} & set(path.suffixes)]
    assert len(paths) == 66
    for path in paths:
        text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
        lines = [line for line in text.splitlines() if not line.startswith(("@inputs", "@outputs"))]
        if path.suffix == ".dat":
            lines = [line.partition("[")[0] if line.startswith("@") else line for line in lines]
        reference, dataset = arff.load(iter(lines)), read(path)
        expected = pd.DataFrame(reference["data"])
        assert dataset.notes == ()
        assert dataset.X.shape == (len(expected), len(reference["attributes"]) - 1)
        for (_, kind), (_, expected_values), (_, actual_values) in zip(
            reference["attributes"], expected.items(), [*dataset.X.items(), (None, dataset.y)], strict=True
        ):
            if isinstance(kind, list):
                assert list(actual_values.cat.categories) == [level.strip() for level in kind]
                assert np.array_equal(actual_values.cat.codes, pd.Index(kind).get_indexer(expected_values))
            else:
                assert np.array_equal(actual_values, expected_values.astype(float), equal_nan=True)


@pytest.mark.parametrize("line_terminator", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("word", ["red", '"r,d"', '"a\n3.5,b,u\n4.5,c"', ' "r,d"', "grün"])
def test_quoting_and_line_terminators_match_pandas(tmp_path, line_terminator, word):
    rows = [f"{row % 5}.5,{word if row in (3, 7) else 'blue'},{'uv'[row % 2]}" for row in range(12)]
    text = line_terminator.join(["size,colour,class", *rows, "", "", ""])
    expected = pd.read_csv(io.StringIO(text, newline=None), skipinitialspace=True)
    dataset = read_text(tmp_path, text)
    assert dataset.X.assign(y=dataset.y).to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_r_row_names_have_no_header_field(tmp_path, separator):
    rows = [
        ['"x"', '"class"'],
        *([f'"{row + 1}"', f"{row * 7 % 5}.5", f'"{"ab"[row % 2]}"'] for row in range(12)),
    ]
    dataset = read_text(tmp_path, "\n".join(map(separator.join, rows)), "t.txt")
    assert dataset.X.to_dict("list") == {"x": [row * 7 % 5 + 0.5 for row in range(12)]}
    assert (dataset.y.name, list(dataset.ids)) == ("class", ["column1"])


def test_unpaired_quotes_in_tab_separated_text_are_literal(tmp_path):
    sentences = ['"never closed', '"Yes" she said', "plain", 'a 5" disk']
    content = "text\ty\n" + "".join(
        f"{sentence}\t{'ab'[row % 2]}\n" for row, sentence in enumerate(sentences)
    )
    assert read_text(tmp_path, content, "t.tsv", text="text").X["text"].tolist() == sentences


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_read_completely(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    threading.Thread(target=pipe.write_text, args=[CSV], daemon=True).start()
    assert_same(read(pipe), read_text(tmp_path, CSV))
