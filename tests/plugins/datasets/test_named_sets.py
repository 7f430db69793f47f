import hashlib
import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from data_files import read_text
from local_server import serve_locally
from sklearn.datasets import load_breast_cancer

import noisesweep as ns
from noisesweep.data.load import load_datasets
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.datasets import downloads, papers
from noisesweep.registry.registry import get_current_registry

KEEL = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n1,a\n2,b\n3,a\n"


@pytest.fixture(autouse=True)
def site(monkeypatch, tmp_path):
    with serve_locally(monkeypatch) as site:
        monkeypatch.setattr(downloads, "get_cache_directory", lambda: tmp_path / "cache")
        for source, download in downloads.DOWNLOADS.items():
            monkeypatch.setitem(
                downloads.DOWNLOADS, source, replace(download, url=f"{site.url}/{download.file}")
            )
        yield site


@pytest.fixture
def toy_set(tmp_path, site, monkeypatch):
    """A set in an archive like the authors'."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("data/toy.dat", KEEL)
    site.pages["/saez2022.zip"] = stream.getvalue()
    checksum = hashlib.sha256(stream.getvalue()).hexdigest()
    monkeypatch.setitem(
        downloads.DOWNLOADS, "authors", replace(downloads.DOWNLOADS["authors"], sha256=checksum)
    )
    dataset = read_text(tmp_path, KEEL, "original.dat")
    return papers.PaperSet(
        "saez2022", "toy", "authors", papers.describe_shape(dataset), papers.compute_fingerprint(dataset)
    )


def load_all(source, **options):
    return load_datasets(source, ReadOptions(**options), get_current_registry())


def test_bundled_sets_match_scikit_learn():
    shapes = {name: ns.load_dataset(name).X.shape for name in ("iris", "wine", "breast_cancer", "digits")}
    assert shapes == {"iris": (150, 4), "wine": (178, 13), "breast_cancer": (569, 30), "digits": (1797, 64)}
    dataset, reference = ns.load_dataset("wdbc"), load_breast_cancer()
    np.testing.assert_array_equal(dataset.X, reference.data)
    assert (dataset.name, dataset.y.tolist()) == ("wdbc", reference.target_names[reference.target].tolist())


def test_the_archive_is_downloaded_once(toy_set, site):
    assert toy_set.load(None).X["x"].tolist() == toy_set.load(None).X["x"].tolist() == [1, 2, 3]
    assert site.requests == ["/saez2022.zip"]


def test_a_wrong_checksum_is_refused_and_not_kept(toy_set, site, tmp_path):
    site.pages["/saez2022.zip"] += b"more"
    with pytest.raises(ns.NoisesweepError, match="does not match its checksum"):
        toy_set.load(None)
    assert not list((tmp_path / "cache").iterdir())


def test_offline_error_gives_download_instructions(site, monkeypatch, tmp_path):
    unreachable_download = replace(downloads.DOWNLOADS["authors"], url=f"{site.dead_url}/data.zip")
    monkeypatch.setitem(downloads.DOWNLOADS, "authors", unreachable_download)
    with pytest.raises(ns.NoisesweepError, match=r"data\.zip and unpack .*pima\.dat, into DIR.*data_dir=DIR"):
        load_all("saez2022/pima")
    with pytest.raises(ns.NoisesweepError, match=f"as {tmp_path}/raisin.csv"):
        load_all("alharbi2024/raisin", data_dir=tmp_path)


def test_data_dir_must_hold_the_papers_copy(toy_set, site, tmp_path):
    (tmp_path / "toy.csv").write_text("v,class\n2,no\n3,yes\n1,yes\n")
    assert toy_set.load(str(tmp_path)).X["v"].tolist() == [2, 3, 1]
    (tmp_path / "toy.csv").write_text("v,class\n2,yes\n3,no\n1,yes\n")
    with pytest.raises(ns.NoisesweepError, match="values or labels differ"):
        toy_set.load(str(tmp_path))
    assert "differs from the copy" in replace(toy_set, paper="alharbi2024").load(str(tmp_path)).notes[0]
    assert site.requests == []


@pytest.mark.parametrize("paper", ["saez2022", "alharbi2024"])
def test_scikit_learn_iris_is_rejected_as_a_paper_set(tmp_path, paper):
    iris = ns.load_dataset("iris")
    iris.X.assign(species=iris.y).to_csv(tmp_path / "iris.csv", index=False)
    with pytest.raises(ns.NoisesweepError, match=f"is not {paper}/iris"):
        load_all(f"{paper}/iris", data_dir=tmp_path)


def test_saez_archive_yields_all_36_sets(shared, site):
    site.pages["/saez2022.zip"] = (shared / "data/saez2022.zip").read_bytes()
    datasets = load_all("saez2022")
    assert [dataset.name for dataset in datasets] == sorted(
        path.stem for path in (shared / "data/saez2022").iterdir()
    )
    assert not any(dataset.notes for dataset in datasets)
    assert len(site.requests) == 1


def test_alharbi_sets_load_from_the_paper_directory(shared):
    datasets = load_all("alharbi2024", data_dir=shared / "data")
    assert len(datasets) == 20
    assert not any(dataset.notes for dataset in datasets)


def test_headerless_uci_download_is_recognised(shared, site, monkeypatch):
    text = (shared / "data/alharbi2024/wireless_indoor.arff").read_text().partition("@data\n")[2]
    site.pages["/wireless_indoor.tsv"] = content = text.replace(",", "\t").encode()
    download = replace(downloads.DOWNLOADS["uci:422"], sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(downloads.DOWNLOADS, "uci:422", download)
    (dataset,) = load_all("alharbi2024/wireless_indoor")
    assert dataset.X.shape == (2000, 7)
    assert not any("differs" in note for note in dataset.notes)


def test_a_copy_whose_class_comes_first_is_recognised(tmp_path):
    wine = ns.load_dataset("wine")
    wine.X.assign(kind=wine.y)[["kind", *wine.X]].to_csv(tmp_path / "wine.csv", index=False)
    (dataset,) = load_all("alharbi2024/wine", data_dir=tmp_path)
    assert (dataset.X.shape, dataset.y.name) == ((178, 13), "kind")
