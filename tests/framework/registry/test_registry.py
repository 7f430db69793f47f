import importlib
import sys

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import noisesweep as ns
from noisesweep.cli import main
from noisesweep.errors import PluginError
from noisesweep.kinds import Kind
from noisesweep.registry.files import create_registry
from noisesweep.registry.registry import Registry, get_current_registry
from noisesweep.testing import checks

PLUGIN_TEMPLATE = "import noisesweep as ns\n@ns.hookimpl\ndef {}():\n    return {{{!r}: dict}}\n"


def install_plugin(directory, package, source):
    (directory / f"{package}.py").write_text(source)
    (metadata_directory := directory / f"{package}-1.0.dist-info").mkdir()
    (metadata_directory / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(f"[noisesweep]\n{package} = {package}\n")


def test_name_clash_names_both_packages(tmp_path, monkeypatch):
    install_plugin(tmp_path, "duplicate", PLUGIN_TEMPLATE.format("noisesweep_learners", "majority"))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PluginError, match="Both duplicate and noisesweep claim the learner 'majority'"):
        Registry.from_entry_points()


def test_broken_packages_are_reported_and_others_load(tmp_path, monkeypatch):
    install_plugin(tmp_path, "unimportable", "import a_library_that_is_absent")
    install_plugin(tmp_path, "misnamed", PLUGIN_TEMPLATE.format("noisesweep_metrics", "f1[macro]"))
    install_plugin(tmp_path, "misspelt", PLUGIN_TEMPLATE.format("noisesweep_learner", "mine"))
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry.from_entry_points()
    misnamed, misspelt, unimportable = sorted(registry.problems)
    assert "'f1[macro]'" in misnamed
    assert "noisesweep_learner" in misspelt
    assert "a_library_that_is_absent" in unimportable
    assert "majority" in registry.get_components(Kind.LEARNER)


def test_plugin_file_error_gives_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("x = 1\ny = z\n")
    with pytest.raises(PluginError, match=r"mine.py was not loaded \(line 2\): NameError"):
        create_registry([tmp_path / "mine.py"])


def test_list_shows_summary_parameters_and_package(capsys):
    assert main(["list", "ensemblers"]) == 0
    output = " ".join(capsys.readouterr().out.split())  # Lines wrap to the terminal.
    assert "from noisesweep" in output
    assert "bags=10 vote=majority" in output
    assert get_current_registry().get(Kind.ENSEMBLE, "none").summary in output
    main(["list", "ensemblers", "--names"])
    assert capsys.readouterr().out.split() == list(get_current_registry().get_components(Kind.ENSEMBLE))


def test_cached_listing_follows_installation_edits_and_errors(tmp_path, monkeypatch, capsys):
    def list_learners():
        sys.modules.pop("changing", None)
        assert main(["list", "learners", "--names"]) == 0
        return "".join(capsys.readouterr())

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert list_learners() == list_learners()
    install_plugin(tmp_path, "changing", PLUGIN_TEMPLATE.format("noisesweep_learners", "first_name"))
    importlib.invalidate_caches()
    assert "first_name" in list_learners()
    (tmp_path / "changing.py").write_text(PLUGIN_TEMPLATE.format("noisesweep_learners", "second_name"))
    assert "second_name" in list_learners()
    (tmp_path / "changing.py").write_text("1 / 0")
    assert all("ZeroDivisionError" in list_learners() for _ in range(2))


class UnseededNoise(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        if table.has_missing:
            raise ValueError("NaN")
        return ns.Corruption(y=np.random.permutation(table.y))


class InputMutatingLearner(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        X -= 1
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


class FaultyPlugin:
    @ns.hookimpl
    def noisesweep_noise_models(self):
        return {"unseeded": UnseededNoise}

    @ns.hookimpl
    def noisesweep_learners(self):
        return {"mutating": InputMutatingLearner}


def test_checks_detect_each_contract_violation():
    registry = Registry()
    registry.register(FaultyPlugin(), "faulty")
    failed_checks = []
    for check in checks("faulty", registry):
        try:
            check()
        except AssertionError:
            failed_checks.append(str(check))
    assert failed_checks == [
        "noise model unseeded: the same seed gives the same result",
        "noise model unseeded: it keeps no state",
        "noise model unseeded: it pickles",
        "noise model unseeded: level 0 changes nothing",
        "noise model unseeded: it handles or declines missing values",
        "learner mutating: its input is untouched",
    ]
