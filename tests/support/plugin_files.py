"""Generated plugin files whose learner reports a chosen value, so that a stale result is visible."""

import sys
import textwrap

import pytest
from sweeping import run_quick_sweep

# The learner's `model_size` is the `self.value_` that its fit body sets.
PLUGIN_TEMPLATE = """\
import importlib, json, os, pathlib, subprocess
import numpy as np
import noisesweep as ns
DIRECTORY = pathlib.Path(__file__).parent
{header}

class ValueLearner(ns.TableClassifier):
    def _fit(self, table, sample):
{fit_body}
    def table_proba(self, X):
        return np.ones((len(X), len(self.labels_)))
    def size(self):
        return self.value_

@ns.hookimpl
def noisesweep_learners():
    return {{"{name}": ValueLearner}}
"""


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_plugin(path, fit_body, header=""):
    """Write a plugin file that registers a learner with the name of the file."""
    fit_body = textwrap.indent(fit_body, " " * 8)
    return write_file(path, PLUGIN_TEMPLATE.format(header=header, fit_body=fit_body, name=path.stem))


@pytest.fixture
def isolated_imports(tmp_path, monkeypatch):
    """Run in `tmp_path`, and afterwards restore sys.path and unload the modules imported from there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(getattr(module, "__dict__", {}).get("__spec__")):
            del sys.modules[name]


@pytest.fixture
def sweep_plugins(tmp_path, capsys, isolated_imports):
    """Return a function that sweeps plugin files, and returns each cell's value and the new cell count."""

    def sweep_plugins(*plugins, results="results", **keys):
        keys = {"plugins": plugins, "learner": [path.stem for path in plugins], "jobs": 1} | keys
        table = run_quick_sweep(tmp_path / results, **keys)
        assert set(table["status"]) == {"finished"}, table["reason"].tolist()
        new_count = int(capsys.readouterr().out.rpartition(" new,")[0].rpartition(" ")[2])
        return table["model_size"].tolist(), new_count

    return sweep_plugins
