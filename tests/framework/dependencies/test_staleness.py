"""A change to a traced dependency makes a cell stale before any fold is computed."""

import builtins
import importlib
import json
import os
import random
import shutil
import sys
from types import SimpleNamespace

import pytest
from plugin_files import isolated_imports, sweep_plugins, write_file, write_plugin  # noqa: F401
from sweeping import run_quick_sweep

import noisesweep as ns
from noisesweep.dependencies.imports import find_imports
from noisesweep.dependencies.tracer import DependencyTracer
from noisesweep.store.store import Store
from noisesweep.sweeps.verification import ReuseVerifier

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("isolated_imports")

# Each case is a plugin's header, the expression that its learner reports, and the file to edit.
DEPENDENCY_CASES = [
    ("import helper", "helper.VALUE", "helper.py"),
    ("from helper import VALUE", "VALUE", "helper.py"),
    ("lazy from helper import VALUE", "VALUE", "helper.py"),
    ("def load():\n    from helper import VALUE\n    return VALUE", "load()", "helper.py"),
    ("", "importlib.import_module('hel' + 'per'[:]).VALUE", "helper.py"),
    ("", "__import__('helper', {}, {}, []).VALUE", "helper.py"),
    ("lazy import package", "package.VALUE", "package/__init__.py"),
    ("from namespace import submodule", "submodule.VALUE", "namespace/submodule.py"),
    ("import runpy", "runpy.run_path(DIRECTORY / 'script.py')['VALUE']", "script.py"),
    ("TEXT = (DIRECTORY / 'value.txt').read_text()", "int(TEXT[8])", "value.txt"),
    ("", "int((DIRECTORY / 'value.txt').read_text()[8])", "value.txt"),
    ("", "np.loadtxt(DIRECTORY / 'value.txt', usecols=2).item()", "value.txt"),
    ("import cached_reader", "cached_reader.read_value()", "value.txt"),
]
CACHED_READER = """
import functools, pathlib
@functools.cache
def read_value():
    return int(pathlib.Path(__file__).with_name("value.txt").read_text()[8])
"""


@pytest.fixture(autouse=True)
def disabled_verification(monkeypatch):
    """Make each test depend on tracing alone."""
    monkeypatch.setattr(ReuseVerifier, "select_splits", lambda *_: {})


def install_library(directory, value, name="example_library", requirement=""):
    """Install a library as pip would, so that only its version number shows a change."""
    write_file(
        directory / name / "__init__.py", f"VALUE = {value}\n{requirement and f'import {requirement}'}"
    )
    metadata = f"Name: {name}\nVersion: 1.{value}\n{requirement and f'Requires-Dist: {requirement}'}\n"
    write_file(directory / f"{name}-1.dist-info/METADATA", metadata)
    write_file(directory / f"{name}-1.dist-info/RECORD", f"{name}/__init__.py,,\n")


def load_cell_versions(directory):
    with Store(directory) as store:
        ((versions_id,),) = store.query("SELECT stamps FROM cells")
        return store.get_versions(versions_id)


@pytest.mark.parametrize(("executor", "round_count"), [("inline", 12), ("local", 1)])
def test_random_edits_rerun_exactly_the_affected_cells(tmp_path, sweep_plugins, executor, round_count):
    """The plugins' helper modules also have equal names."""
    plugins, files = [], []
    for index, (header, expression, name) in enumerate(DEPENDENCY_CASES):
        directory = tmp_path / f"directory_{index}"
        write_file(directory / "cached_reader.py", CACHED_READER)
        files.append(write_file(directory / name, f"VALUE = {index % 10}"))
        plugins.append(write_plugin(directory / f"case_{index}.py", f"self.value_ = {expression}", header))
    values, rng = [index % 10 for index in range(len(plugins))], random.Random(round_count)
    assert sweep_plugins(*plugins, executor=executor) == (values, len(plugins))
    stored_values = [{value} for value in values]
    for _ in range(round_count):
        indices = rng.sample(range(len(plugins)), 1 if executor == "inline" else len(plugins))
        for index in indices:
            values[index] = rng.randrange(10)
            files[index].write_text(f"VALUE = {values[index]}")
        new_count = sum(values[index] not in stored_values[index] for index in indices)
        assert sweep_plugins(*plugins, executor=executor) == (values, new_count)
        for index in indices:
            stored_values[index].add(values[index])
    assert sweep_plugins(*plugins, results="new_results")[0] == values


def test_lazy_reexport_counts_for_every_plugin_that_uses_it(tmp_path, sweep_plugins):
    write_file(tmp_path / "facade.py", "lazy from helper import VALUE")
    plugins = [
        write_plugin(tmp_path / f"{name}.py", "self.value_ = facade.VALUE", "import facade") for name in "ab"
    ]
    for value in (1, 2):
        write_file(tmp_path / "helper.py", f"VALUE = {value}")
        assert sweep_plugins(*plugins) == ([value, value], 2)


def test_installing_an_optional_module_reruns_its_importer(tmp_path, sweep_plugins):
    fit_body = (
        "try:\n    from optional_module import VALUE\nexcept ImportError:\n    VALUE = 0\nself.value_ = VALUE"
    )
    plugin = write_plugin(tmp_path / "plugin.py", fit_body)
    assert [sweep_plugins(plugin), sweep_plugins(plugin)] == [([0], 1), ([0], 0)]
    write_file(tmp_path / "optional_module.py", "VALUE = 3")
    assert sweep_plugins(plugin) == ([3], 1)


def test_library_upgrade_reruns_its_cells_and_keeps_the_old_sweep(tmp_path, sweep_plugins):
    sys.path.append(str(site_directory := tmp_path / "site-packages"))
    importer = write_plugin(
        tmp_path / "importer.py", "self.value_ = example_library.VALUE", "lazy import example_library"
    )
    constant = write_plugin(tmp_path / "constant.py", "self.value_ = 7")
    install_library(site_directory, 1)
    assert sweep_plugins(importer, constant, executor="local") == ([1, 7], 2)
    first_table = ns.load_results(tmp_path / "results")
    install_library(site_directory, 22)
    assert sweep_plugins(importer, constant, executor="local") == ([22, 7], 1)
    assert sorted(ns.load_results(tmp_path / "results", sweep="all")["model_size"]) == [7, 22]
    with Store(tmp_path / "results") as store:
        assert ns.load_results(tmp_path / "results", sweep=store.list_sweeps()[0].id).equals(first_table)


def test_builtin_records_a_lazily_imported_library_that_was_already_loaded(tmp_path, monkeypatch):
    sys.path.append(str(site_directory := tmp_path / "site-packages"))
    install_library(site_directory, 1, "outer_library", requirement="inner_library")
    install_library(site_directory, 2, "inner_library")
    install_library(site_directory, 3, "unused_library")
    file = write_file(
        tmp_path / "builtin.py", "lazy import unused_library\nlazy from outer_library import VALUE"
    )
    module = SimpleNamespace(__file__=str(file), __spec__=None)
    monkeypatch.setitem(sys.modules, "noisesweep.plugins.example", module)
    importlib.import_module("outer_library")
    tracer = DependencyTracer()
    with tracer.trace("digest", ["noisesweep.plugins.example"]):
        versions = tracer.get_versions("digest")
    assert [versions.get(f"library {name}_library") for name in ("outer", "inner", "unused")] == [
        "outer_library 1.1",
        "inner_library 1.2",
        None,
    ]


def test_find_imports_parses_every_form_of_statement():
    source = b"""
import a.b as c, d  # import comment
lazy from . import (e,  # first
    f as g)
def function():
    from ..h import i; import j
try: import k
except ImportError: important = 1
"""
    assert list(find_imports(source, "top.package")) == [
        ("a.b", []),
        ("d", []),
        ("top.package", ["e", "f"]),
        ("top.h", ["i"]),
        ("j", []),
        ("k", []),
    ]


def test_builtin_cell_is_stale_after_a_core_library_changes(tmp_path):
    keys = {"noise": "uniform", "level": 0.1, "learner": "majority", "metrics": ["accuracy"]}
    run_quick_sweep(tmp_path, **keys)
    versions = load_cell_versions(tmp_path)
    assert versions["library sklearn"] == f"scikit-learn {importlib.metadata.version('scikit-learn')}"
    with Store(tmp_path) as store:
        store.query(
            "UPDATE stamps SET stamps = ? WHERE id = 1", json.dumps(versions | {"library sklearn": "0"})
        )
    assert run_quick_sweep(tmp_path, **keys, dry_run=True)["status"].item() == "pending"


def test_compiled_builtin_learner_depends_only_on_libraries(tmp_path):
    """Numba reads the metadata of every installed package, which must not become a dependency."""
    run_quick_sweep(tmp_path, learner="c45", executor="local", jobs=1)
    versions = load_cell_versions(tmp_path)
    assert "library llvmlite" in versions
    assert [dependency for dependency in versions if not dependency.startswith("library ")] == []


def test_directory_listing_is_a_dependency(tmp_path, sweep_plugins):
    (tmp_path / "parts").mkdir()
    plugin = write_plugin(tmp_path / "plugin.py", "self.value_ = len(os.listdir('parts'))")
    assert [sweep_plugins(plugin), sweep_plugins(plugin)] == [([0], 1), ([0], 0)]
    write_file(tmp_path / "parts/first", "")
    assert sweep_plugins(plugin) == ([1], 1)


def test_tracing_replaces_no_function_of_the_standard_library(tmp_path, sweep_plugins, monkeypatch):
    def get_functions():
        return os.stat, type(os.environ).__getitem__, builtins.__import__, importlib.import_module

    expected = get_functions()
    monkeypatch.setattr(builtins, "is_unpatched", lambda: get_functions() == expected, raising=False)
    # Imports are redirected if another directory on sys.path has a module of the same name.
    assert sweep_plugins(write_plugin(tmp_path / "unique.py", "self.value_ = is_unpatched()")) == ([1], 1)


def test_copied_project_reads_its_own_files(tmp_path, sweep_plugins):
    write_file(tmp_path / "a/value.txt", "VALUE = 1")
    write_file(tmp_path / "a/cached_reader.py", CACHED_READER)
    plugin = write_plugin(
        tmp_path / "a/plugin.py", "self.value_ = cached_reader.read_value()", "import cached_reader"
    )
    assert sweep_plugins(plugin) == ([1], 1)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    write_file(tmp_path / "b/value.txt", "VALUE = 2")
    assert sweep_plugins(tmp_path / "b/plugin.py") == ([2], 1)


def test_file_that_changes_between_folds_fails_its_cell(tmp_path):
    write_file(tmp_path / "value.txt", "1")
    fit_body = "self.value_ = len(open('value.txt').read())\nos.truncate('value.txt', self.value_ + 1)"
    table = run_quick_sweep(
        tmp_path, plugins=[write_plugin(tmp_path / "plugin.py", fit_body)], learner="plugin"
    )
    assert table["reason"].item() == "a dependency changed between folds: file value.txt"


def test_edit_to_a_metrics_helper_recomputes_its_scores(tmp_path):
    source = "import noisesweep as ns\nclass M(ns.FoldMetric):\n def score(self, fold):\n  import scale\n"
    source += "  return scale.VALUE\n@ns.hookimpl\ndef noisesweep_metrics(): return {'m': M}"
    plugin = write_file(tmp_path / "plugin.py", source)
    for value in (1, 2, 1):
        os.utime(write_file(tmp_path / "scale.py", f"VALUE = {value}"), (0, 0))
        assert (
            run_quick_sweep(tmp_path, plugins=[plugin], learner="majority", metrics=["m"])["m"].item()
            == value
        )
