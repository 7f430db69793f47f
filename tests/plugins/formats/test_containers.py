"""Features of workbooks, Parquet directories, ARFF and NumPy files beyond a plain table."""

import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from data_files import assert_same, read, read_text

import noisesweep as ns
from noisesweep.data.format import list_data_files

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"site": ["n"] * 6 + ["s"] * 6, "x": RNG.normal(size=12), "y": ["a", "b"] * 6})


def save_workbook(path, rows, merged_ranges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell_range in merged_ranges:
        book.active.merge_cells(cell_range)
    book.save(path)
    return path


def test_merged_cells_carry_their_value(tmp_path):
    rows = [
        ["A title"],
        ["site", "p", "q", "y"],
        ["n", 1, 2, "a"],
        [None, 3, None, None],
        ["s", 5, 6, "b"],
        ["Source"],
    ]
    dataset = read(save_workbook(tmp_path / "t.xlsx", rows, ["A1:D1", "A3:A4", "D3:D4", "B4:C4", "A6:D6"]))
    assert dataset.X.to_dict("list") == {"site": ["n", "n", "s"], "p": [1, 3, 5], "q": [2, 3, 6]}
    assert dataset.y.tolist() == ["a", "a", "b"]


def test_uncomputed_formula_is_an_error_unless_dropped(tmp_path):
    path = save_workbook(tmp_path / "t.xlsx", [["x", "y", "twice"], [1, "a", "=A2*2"], [2, "b", "=A3*2"]])
    for keys in ({}, {"target": "y"}):
        with pytest.raises(
            ns.NoisesweepError, match=r"row 2, column 'twice': the formula '=A2\*2' has no stored"
        ):
            read(path, **keys)
    assert list(read(path, drop="twice").X) == ["x"]
    with zipfile.ZipFile(path) as source_archive, zipfile.ZipFile(tmp_path / "u.xlsx", "w") as target_archive:
        for name in source_archive.namelist():
            target_archive.writestr(
                name,
                source_archive.read(name).replace(b"<v />", b"<v>7</v>").replace(b"<v></v>", b"<v>7</v>"),
            )
    assert read(tmp_path / "u.xlsx", target="y").X["twice"].tolist() == [7, 7]


def test_oversized_sheet_extent_is_refused_before_loading(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ns.NoisesweepError, match="over the limit"):
        read(tmp_path / "t.xlsx")


def test_parquet_directory_is_one_table(tmp_path):
    (directory := tmp_path / "spark").mkdir()
    (directory / "_SUCCESS").touch()
    for row in range(12):
        TABLE[row : row + 1].to_parquet(directory / f"part-{row}-c000.snappy.parquet", index=False)
    TABLE.to_parquet(tmp_path / "hive.parquet", partition_cols=["site"], index=False)
    for source in (directory, str(directory), tmp_path / "hive.parquet"):
        assert_same(read(source), read(TABLE))
    assert list_data_files(tmp_path) == [tmp_path / "hive.parquet", directory]
    TABLE[["x", "y"]].to_parquet(directory / "part-99.parquet")
    with pytest.raises(ns.NoisesweepError, match="only one has 'site'"):
        read(directory)


def test_arff_date_formats_and_question_mark_levels_are_parsed(tmp_path):
    header = """@relation r\n@attribute d date "MM/dd/yyyy 'at' HH:mm"\n@attribute e date\n"""
    header += "@attribute v {y,'?'}\n@attribute c {a,b}\n@data\n"
    rows = "'01/02/1970 at 00:01',1970-01-01T00:00:05,'?',a\n?,?,?,b\n'01/01/1970 at 01:00',?,y,b\n"
    dataset = read_text(tmp_path, header + rows, "t.arff")
    assert dataset.X[["d", "e"]].fillna(-1).to_numpy().tolist() == [[86_460, 5], [-1, -1], [3600, -1]]
    assert dataset.X["v"].cat.codes.tolist() == [1, -1, 0]
    assert_same(read(dataset), dataset)
    with pytest.raises(ns.NoisesweepError, match="line 7, column 'd'"):
        read_text(tmp_path, header + rows.replace("01/02", "13/02"), "t.arff")


def test_numpy_files_match_the_array_pair(tmp_path):
    X, y = RNG.normal(size=(30, 5)).astype(np.float32), np.arange(30) % 3
    np.savez_compressed(tmp_path / "a.npz", embeddings=X, labels=y, noisy=y[::-1], who=np.arange(30) // 2)
    np.save(tmp_path / "b.npy", X.astype(">f4"))
    np.save(tmp_path / "labels.npy", y.astype(str))
    np.save(tmp_path / "c.npy", np.column_stack([X, y.astype(np.float32)]))
    pair_dataset = read((X, y))
    np.testing.assert_array_equal(pair_dataset.X.to_numpy(np.float32), X)
    npz_dataset = read(tmp_path / "a.npz", observed="noisy", groups="who")
    assert (npz_dataset.observed["noisy"][0], npz_dataset.groups.nunique()) == ("2", 15)
    for dataset in (
        npz_dataset,
        read(tmp_path / "b.npy", target="labels.npy"),
        read(tmp_path / "c.npy"),
        read(ns.Dataset(X, y)),
    ):
        assert (
            dataset.X.equals(pair_dataset.X)
            and dataset.y.tolist() == pair_dataset.y.tolist() == y.astype(str).tolist()
        )
    with pytest.raises(ns.NoisesweepError, match=r"target=labels\.npy"):
        read(tmp_path / "b.npy")
    with pytest.raises(ns.NoisesweepError, match="30 rows in X but 29"):
        read((X, y[1:]))


class UnpickleDetector:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([UnpickleDetector(), UnpickleDetector()])
    np.save(tmp_path / "a.npy", objects[:, None])
    np.savez(tmp_path / "b.npz", X=np.eye(2), y=objects)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(UnpickleDetector()))
    for path in tmp_path.iterdir():
        with pytest.raises(ns.NoisesweepError, match="never unpickled"):
            read(path)


@pytest.mark.parametrize("target", [None, "y"])
def test_data_dictionary_sheet_is_skipped(tmp_path, target):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        dictionary = pd.DataFrame({"Column": TABLE.columns, "Meaning": ["place", "size", "class"]})
        dictionary.to_excel(writer, sheet_name="About", index=False)
        TABLE.to_excel(writer, sheet_name="Data", index=False)
    dataset = read(tmp_path / "t.xlsx", target=target)
    assert (list(dataset.X), dataset.y.tolist()) == (["site", "x"], TABLE["y"].tolist())
