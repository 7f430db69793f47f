"""Invalid and ambiguous input gives an error or a note, and is never misread silently."""

import gzip
import io
import random
import re
import zipfile

import pandas as pd
import pytest
from data_files import read, read_text

from noisesweep import NoisesweepError
from noisesweep.data.describe import describe_dataset
from noisesweep.plugins.formats.inference.limits import LIMITS

X = [round(7 * row % 11 + row / 8, 3) for row in range(30)]
Y = list("ab" * 15)
ARFF = "@relation r\n@attribute x real\n@attribute class {a,b}\n@data\n1,a\n"


def make_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def expect_error(*parts):
    return pytest.raises(NoisesweepError, match=".*".join(map(re.escape, parts)))


@pytest.mark.parametrize("invalid_cell", ["oops", "inf", "1e999", "(0.25)", "5%", "#DIV/0!", "10²", "1,5"])
def test_invalid_cell_error_names_the_cell_and_working_keys(tmp_path, invalid_cell):
    text = "Title\n\n" + make_csv(x=[*X[:4], invalid_cell, *X[5:]], w=X, y=Y)
    with expect_error("t.csv, line 8, column 'x'", invalid_cell, "numeric=[x]", "nominal=[x]", "drop=[x]"):
        read_text(tmp_path, text)
    coerced_dataset = read_text(tmp_path, text, numeric=["x"])
    assert coerced_dataset.X["x"].dropna().tolist() == [*X[:4], *X[5:]]
    assert invalid_cell in coerced_dataset.notes[-1]
    assert read_text(tmp_path, text, nominal=["x"]).X["x"][4] == invalid_cell
    assert list(read_text(tmp_path, text, drop="X").X) == ["w"]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", ["is empty"]),
        ("x,y\n", ["no data rows"]),
        ("x\n1\n2\n", ["only one column"]),
        ("x,w,y\n1,2,a\n\n1,b\n1,2,a\n", ["line 4", "expected 3 values, found 2"]),
        ("x,y\n1,a\n2\n1,b\n", ["line 3", "found 1"]),
        ("x,y\n1,a\n1,5,b\n2,b\n", ["line 3", "found 3"]),
        ('x,y\n1,a\n2,"b\n3,a\n4,b\n', ["line 3", "quote"]),
        ('x,y\n"1,200",a\n3,b\n', ["line 2, column 'x'", "decimal=point or decimal=comma"]),
        ("x;y\n1.200;a\n3;b\n", ["line 2, column 'x'", "decimal=point or decimal=comma"]),
        ("x,y\n1,a\n2,é\n".encode("cp1252"), ["line 3", "encoding=cp1252"]),
        ("x,y\n1,a\n2,b\n".encode("utf-16"), ["line 1", "encoding=utf-16"]),
        ("5,3,rare\n1,2,a\n2,1,a\n4,4,b\n", ["line 1", "header=true or header=false"]),
        (make_csv(y=Y, x=X), ["column 'x'", "continuous", "target=NAME"]),
        (make_csv(y=Y, x=range(100, 400, 10)), ["column 'x'", "continuous"]),
        (make_csv(y=Y, x=[f"r{x}" for x in X]), ["column 'x'", "like an id"]),
        (make_csv(x=X, y="a"), ["every label is 'a'"]),
        (ARFF + "2,c\n", ["line 6, column 'class'", "'c' is not among the declared values"]),
        (ARFF + "two,b\n", ["line 6, column 'x'", "'two'"]),
        (ARFF + "2,b,{3}\n", ["line 6", "weights"]),
        (ARFF + "2,'b',3\n", ["line 6", "expected 2 values"]),
        (ARFF + "{7 1}\n", ["line 6"]),
        (ARFF + "{0 2, 1 a} {0 3, 1 b}\n", ["line 6", "sparse row"]),
        (ARFF + "{0 2, 0 3}\n", ["line 6", "sparse row"]),
        (ARFF.replace("real", "relational"), ["line 2", "'relational'"]),
        (ARFF.replace("@data", "@outputs clas\n@data"), ["line 4", "Did you mean 'class'"]),
    ],
)
def test_errors_name_the_location_and_cause(tmp_path, text, parts):
    with expect_error("t.csv", *parts):
        read_text(tmp_path, text)


def test_options_resolve_ambiguities(tmp_path):
    assert read_text(tmp_path, "x;y\n1.200;a\n3;b\n", decimal="comma").X["x"][0] == 1200
    assert read_text(tmp_path, "x;y\n1.200;a\n3;b\n", decimal="point").X["x"][0] == 1.2
    assert read_text(tmp_path, "x,y\n1,a\n2,é\n".encode("cp1252"), encoding="cp1252").y[1] == "é"
    assert read_text(tmp_path, "5,3,rare\n1,2,a\n2,1,a\n4,4,b\n", header=False).y[0] == "rare"
    assert read_text(tmp_path, make_csv(y=Y, x=X), target="y").y.tolist() == Y
    assert read_text(tmp_path, make_csv(y=Y, x=X), nominal=["x"]).y.nunique() == 30
    with expect_error("Unknown column 'labl'. Did you mean 'label'?"):
        read_text(tmp_path, make_csv(x=X, label=Y), target="labl")


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,a\n3,4,b\n5,6,a\n",
        "1,2,0\n3,4,1\n5,6,0\n",
        "1.5  2 a\n3 4 b\n5 6 a\n",
        "x,o,a\no,x,b\nx,o,a\n",
        "1,,a\n3,4,b\n5,6,a\n",
    ],
)
def test_headerless_file_keeps_its_first_row(tmp_path, text):
    dataset = read_text(tmp_path, text)
    assert dataset.X.shape == (3, 2)
    assert "no header" in dataset.notes[0]


@pytest.mark.parametrize("header", ["0,1,2", "0,1,class", "2019,2020,class", "a,7,class"])
def test_numbers_can_be_column_names(tmp_path, header):
    assert list(read_text(tmp_path, f"{header}\n1.5,2,a\n3,4,b\n5,6,a\n").X) == header.split(",")[:2]


@pytest.mark.parametrize(
    ("name", "ids"), [("who", [f"p{row}" for row in range(30)]), ("Id", range(30)), ("", range(30))]
)
def test_excluded_ids_are_noted(tmp_path, name, ids):
    dataset = read_text(tmp_path, make_csv(**{name: ids}, x=X, y=Y))
    assert list(dataset.X) == ["x"]
    assert "unique to each row" in dataset.notes[0]


def test_id_forced_to_numeric_survives_rereading(tmp_path):
    dataset = read_text(tmp_path, make_csv(id=range(30), x=X, y=Y), numeric=["id"])
    assert list(read(dataset).X) == ["id", "x"]


@pytest.mark.parametrize(
    ("columns", "note"),
    [
        ({"doors": ["2", "4", "more"] * 10, "y": Y}, "mixes numbers with words such as 'more'"),
        ({"colour": ["red", "Red", "blue"] * 10, "y": Y}, "read 'red' as 'Red'"),
        ({"x": X, "y": ["1", "1.0", "2"] * 10}, "read '1.0' as '1'"),
        ({"ticks": ["1,2", "3"] * 15, "y": Y}, "comma as the decimal mark"),
        ({"label": Y, "sex": Y}, "target=label"),
        ({"opened": [44206, 44281, 44230] * 10, "y": Y}, "spreadsheet dates"),
        ({"t": range(30), "y": Y}, "counts the rows"),
    ],
)
def test_uncertain_decisions_are_noted(tmp_path, columns, note):
    assert note in read_text(tmp_path, make_csv(**columns)).notes[0]


def test_description_counts_rows_attributes_and_classes(tmp_path):
    dataset = read_text(tmp_path, "x,c,y\n1,u,a\n2,u,\n?,v,a\n4,v,?\n5,u,b\n6,u,a\n")
    assert describe_dataset(dataset, 3).splitlines() == [
        "t: 4 rows, 1 numeric and 1 nominal attributes, 1 missing value, 2 classes in 'y': a (3), b (1)",
        "  Dropped 2 rows with no label (line 3, 5).",
        "  Rare classes, with fewer rows than the 3 folds: b (1).",
    ]


def test_limits_apply_to_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes", 20_000)
    monkeypatch.setitem(LIMITS, "cells", 5_000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1,a\n" * 10_000))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 30_000)
    pd.DataFrame({"x": ["w" * 100] * 1000, "y": 1}).to_parquet(tmp_path / "t.parquet")
    for path in list(tmp_path.iterdir()):
        with expect_error("unpacked, is over the limit of 20,000 bytes"):
            read(path)
    sparse_text = (
        "@relation r\n"
        + "".join(f"@attribute a{index} real\n" for index in range(100))
        + "@data\n"
        + "{}\n" * 100
    )
    with expect_error("limit of 5,000 cells"):
        read_text(tmp_path, sparse_text, "t.arff")


def test_class_count_limit_is_enforced():
    with expect_error("limit of 1,000 classes"):
        read(pd.DataFrame({"x": 1.5, "y": list(range(1001)) * 5}))


def mutate_text(content, generator, fragments):
    for _ in range(generator.randint(1, 2)):
        index = generator.randrange(len(content))
        content = (
            content[:index] + generator.choice(fragments) + content[index + generator.choice([0, 0, 1, 5]) :]
        )
    return content


KEEL = """@relation r
@attribute a real [0.5, 2]
@attribute 'b c' {u, 'v w'}
@attribute n integer[1,3]
@attribute y {p, q}
@inputs a, 'b c', n
@outputs y
@data
0.5, u, 1, p
2,'v w',<null>,q
{0 1, 3 q}
"""
FRAGMENTS = [
    *"@{}[],;'\"%\\?# \t\n\r\0é",
    "",
    "@data",
    "@attribute",
    "@outputs ",
    "@inputs",
    "real",
    "1e999",
    "\\u12",
]


@pytest.mark.parametrize(
    ("name", "text"), [("t.dat", KEEL), ("t.csv", 'T\na,b,y\n1.5,"u",p\n2,v,q\n3,v,p\n')]
)
def test_fuzzed_text_ends_in_data_or_a_clear_error(tmp_path, name, text):
    generator, loaded_count = random.Random(0), 0
    for _ in range(200):
        try:
            loaded_count += (
                len(read_text(tmp_path, mutate_text(text, generator, FRAGMENTS), name).table()) > 0
            )
        except NoisesweepError as error:
            assert name in str(error)
    assert 0 < loaded_count < 200


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_truncated_files_are_refused(tmp_path, name):
    frame, stream = pd.DataFrame({"x": X, "y": Y}), io.BytesIO()
    if name == "t.csv.gz":
        frame.to_csv(stream, compression="gzip")
    else:
        (frame.to_excel if name == "t.xlsx" else frame.to_parquet)(stream)
    for size in (0, 10, len(stream.getvalue()) - 30):
        with expect_error(name):
            read_text(tmp_path, stream.getvalue()[:size], name)
