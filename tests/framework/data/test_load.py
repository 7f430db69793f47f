"""Resolution of names, directories, OpenML ids and objects in memory."""

import hashlib
import json

import pandas as pd
import pytest
from data_files import assert_same, read, read_text
from local_server import serve_locally
from sklearn.datasets import _openml

import noisesweep as ns
from noisesweep.data.load import load_datasets, read_cells
from noisesweep.data.options import ReadOptions
from noisesweep.errors import PluginError
from noisesweep.registry.files import create_registry
from noisesweep.registry.registry import Registry, get_current_registry, use_registry

CSV = "x,w,y\n1,5,a\n2,5,b\n"


def load_all(source, **options):
    return load_datasets(source, ReadOptions(**options), get_current_registry())


def test_directory_yields_its_data_files_sorted(tmp_path, monkeypatch):
    for name in ("b.csv", "a.v2.TSV", "README.md", "notes.txt", ".hidden.csv", "~$b.xlsx"):
        (tmp_path / name).write_text(CSV)
    (tmp_path / "inner.csv").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    assert [dataset.name for dataset in load_all("~")] == ["a.v2", "b"]
    with pytest.raises(ns.NoisesweepError, match="several data sets"):
        ns.load_dataset(tmp_path)
    with pytest.raises(ns.NoisesweepError, match="no data file"):
        load_all(tmp_path / "inner.csv")
    (tmp_path / "b.arff").touch()
    with pytest.raises(ns.NoisesweepError, match="data sets of one name"):
        load_all(tmp_path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("irs", "Did you mean 'iris'"),
        ("pima", "Did you mean 'saez2022/pima'"),
        ("saez2022/pimma", "Did you mean 'saez2022/pima'"),
        ("saez", "Did you mean 'saez2022'"),
        ("dta.csv", "no file or directory dta.csv. Did you mean data.csv"),
        ("openml:iris", "as in openml:61"),
        ("old.xls", "Save it as CSV"),
        (None, "A data set is a name"),
    ],
)
def test_invalid_sources_get_a_suggestion(tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").touch()
    (tmp_path / "old.xls").touch()
    with pytest.raises(ns.NoisesweepError, match=message):
        load_all(source)


def test_data_dir_shadows_built_in_sets_with_a_note(tmp_path):
    (tmp_path / "iris.csv").write_text(CSV)
    (tmp_path / "mine.csv").write_text(CSV)
    assert len(load_all("mine", data_dir=tmp_path)[0].y) == 2
    with pytest.warns(UserWarning, match="not the built-in iris"):
        assert len(ns.load_dataset("iris", data_dir=tmp_path).y) == 2
    assert len(load_all("wine", data_dir=tmp_path)[0].y) == 178


def test_name_groups_load_and_invalid_factories_raise(tmp_path):
    dataset = read_text(tmp_path, CSV)

    class Plugin:
        @ns.hookimpl
        def noisesweep_datasets(self):
            return {"g/b": lambda: dataset, "g/a": lambda data_dir=None: dataset, "bad": lambda: 1}

    registry = Registry.from_entry_points()
    registry.register(Plugin(), "mine")
    datasets = load_datasets("g", ReadOptions(drop=("w",), data_dir=str(tmp_path)), registry)
    assert [(dataset.name, list(dataset.X)) for dataset in datasets] == [("a", ["x"]), ("b", ["x"])]
    with pytest.raises(PluginError, match="'bad' returned int"):
        load_datasets("bad", ReadOptions(), registry)


@pytest.fixture
def openml(monkeypatch, tmp_path):
    with serve_locally(monkeypatch) as site:
        monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "cache"))
        for name, path in [("INFO", ""), ("FEATURES", "features/"), ("QUALITIES", "qualities/")]:
            monkeypatch.setattr(_openml, f"_DATA_{name}", f"{site.url}/api/data/{path}{{}}")
        yield site


@pytest.mark.parametrize(
    ("arff_format", "rows"),
    [
        ("ARFF", "z,0.30000000000000004,v\nNA,?,u\nz,0,u\n"),
        ("Sparse_ARFF", "{1 0.3}\n{0 NA,1 2,2 u}\n{2 u}\n"),
    ],
)
def test_openml_matches_its_arff_file_and_is_cached(openml, tmp_path, arff_format, rows):
    text = (
        f"@relation r\n@attribute y {{z,NA}}\n@attribute x real\n@attribute c {{v,u}}\n@data\n{rows}".encode()
    )
    description = {
        "name": "toy",
        "version": "1",
        "status": "active",
        "format": arff_format,
        "description": "",
    }
    description |= {
        "url": f"{openml.url}/file/7",
        "file_id": "7",
        "md5_checksum": hashlib.md5(text).hexdigest(),
    }
    features = [
        {"index": str(index), "name": name, "data_type": "numeric" if name == "x" else "nominal"}
        | {"is_target": str(name == "y").lower(), "is_ignore": "false", "is_row_identifier": "false"}
        | {"number_of_missing_values": "0"}
        for index, name in enumerate("yxc")
    ]
    size = {"name": "NumberOfInstances", "value": "3"}
    openml.pages |= {
        "/file/7": text,
        "/api/data/7": json.dumps({"data_set_description": description}).encode(),
        "/api/data/features/7": json.dumps({"data_features": {"feature": features}}).encode(),
        "/api/data/qualities/7": json.dumps({"data_qualities": {"quality": [size]}}).encode(),
    }
    for _ in range(2):
        assert_same(read("openml:7"), read_text(tmp_path, text, "t.arff", target="y"))
    assert read("openml:7").name == "toy_7"
    assert openml.requests.count("/file/7") == 1


def test_unreachable_openml_error_gives_download_instructions(openml, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(ns.NoisesweepError, match=r"DIR/openml_8\.arff and use data_dir=DIR"):
        read("openml:8")
    (tmp_path / "openml_8.csv").write_text(CSV)
    assert read("openml:8", data_dir=tmp_path).y.tolist() == ["a", "b"]


JSON_LINES = """
import pandas as pd
import noisesweep as ns

class JsonLines(ns.Format):
    suffixes = (".jsonl",)

    def read(self, source, options):
        return pd.read_json(source, lines=True, dtype=False)

@ns.hookimpl
def noisesweep_formats():
    return {"json_lines": JsonLines}
"""


def test_plugin_format_passes_through_inference(tmp_path):
    (tmp_path / "plugin.py").write_text(JSON_LINES)
    registry = create_registry([str(tmp_path / "plugin.py")])
    file = tmp_path / "mine.jsonl"
    rows = [{"id": row, "y": "ab"[row % 2], "x": f"{row % 3},5"} for row in range(6)]
    file.write_text("\n".join(map(json.dumps, rows)))
    for source in (file, tmp_path):
        (dataset,) = load_datasets(source, ReadOptions(target="y"), registry)
        assert (dataset.name, dataset.source, list(dataset.ids)) == ("mine", str(file), ["id"])
        assert dataset.X.to_dict("list") == {"x": [0.5, 1.5, 2.5] * 2}
    with pytest.raises(ns.NoisesweepError, match=r"mine\.jsonl: Unknown column 'z'"):
        load_datasets(file, ReadOptions(target="z"), registry)
    file.write_text("{")
    with pytest.raises(PluginError, match=r"JsonLines, reading .*mine\.jsonl, failed"):
        load_datasets(file, ReadOptions(), registry)


def test_read_cells_returns_strings_indexed_by_line(tmp_path):
    (tmp_path / "t.csv").write_text("Title\n,name,score\n0,a,1.50\n\n1,b,\n")
    cells = read_cells(tmp_path / "t.csv")
    assert cells.fillna("-").to_dict("split") == {
        "index": [3, 5],
        "columns": ["column1", "name", "score"],
        "data": [["0", "a", "1.50"], ["1", "b", "-"]],
    }
    assert cells.attrs["unnamed"] == ("column1",)


def test_arrays_and_typed_frames_load_with_no_format_registered():
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "c": pd.Categorical([*"uvu"]), "y": [1, 0, 1]})
    for source, expected_values in [
        ((frame[["x"]].to_numpy(), frame[["y"]].to_numpy()), [[0.5], [1.5], [2.5]]),
        (frame, [[0.5, 0], [1.5, 1], [2.5, 0]]),
    ]:
        with use_registry(registry := Registry()):
            table = load_datasets(source, ReadOptions(), registry)[0].table()
        assert (table.X.tolist(), table.y.tolist()) == (expected_values, [1, 0, 1])
    with use_registry(Registry()), pytest.raises(ns.NoisesweepError, match="numeric or categorical"):
        ns.Table.from_frame(frame.astype({"c": "str"}), frame["y"])


@pytest.mark.parametrize("labels", [[3, 10], [True, False], [0.5, 1.5], ["b", "a"]])
def test_labels_from_memory_keep_their_type(labels):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5, 0.2] * 2, "y": labels * 4})
    for source in (frame, (frame[["x"]], frame[["y"]]), ns.load_dataset(frame)):
        y = ns.load_dataset(source).y
        assert list(map(repr, y.tolist())) == list(map(repr, labels * 4))
