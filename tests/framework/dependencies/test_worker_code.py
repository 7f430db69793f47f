"""Workers run the same code as the script or plugin file that started the sweep."""

import importlib
import json
import subprocess
import sys

import numpy as np
import pytest
from plugin_files import isolated_imports, sweep_plugins, write_file, write_plugin  # noqa: F401
from scipy.stats import randint
from sklearn.base import clone
from sklearn.model_selection import RandomizedSearchCV
from sklearn.tree import DecisionTreeClassifier
from sweeping import run_quick_sweep

from noisesweep.cli import main
from noisesweep.dependencies.fingerprint import compute_fingerprint
from noisesweep.store.store import Store

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("isolated_imports")

MODELS = """
import numpy as np
import noisesweep as ns
OFFSET = 1
class Model(ns.TableClassifier):
    factor = 1
    _addend = 0
    def __init__(self, transform=abs):
        self.transform = transform
    def _fit(self, table, sample):
        pass
    def table_proba(self, X):
        return np.ones((len(X), len(self.labels_)))
    def size(self):
        return self.transform(OFFSET * self.factor) + self._addend
class Replaced(Model): pass
class Private(Model): pass
class Wrapped(Model):
    def size(self):
        return 4
"""
SCRIPT = """
import functools, json
import noisesweep as ns
from sklearn.dummy import DummyClassifier
import models
lazy from math import factorial

@functools.cache
def compute_value(number):
    return factorial(3) if number == 0 else compute_value(number - 1)

def double(function):
    return functools.wraps(function)(lambda self: 2 * function(self))

def raise_error(value):
    raise KeyError("expected")

models.Replaced.size = lambda self: compute_value(2)
models.Private._addend = 10
models.Wrapped.size = double(models.Wrapped.size)
DummyClassifier.predict = lambda self, X: [0] * len(X)
learners = [models.Replaced(), models.Private(), models.Wrapped(), DummyClassifier()]
learners.append(models.Model(raise_error))
keys = dict(protocol__folds=2, protocol__repeats=1, jobs=1)
table = ns.sweep(learner=learners, **keys, report=False, tracking__enabled=False)
print(json.dumps([table.model_size.tolist(), table.reason.tolist()]))
"""
STANDARD_CONSTRUCTS = """
import dataclasses, enum, functools, threading, typing
lazy import fractions
LOCK = threading.Lock()
class Colour(enum.IntEnum):
    RED = 2
class Pair[T](typing.NamedTuple):
    first: T
@dataclasses.dataclass(slots=True, frozen=True)
class Settings:
    depth: int = 3
@functools.singledispatch
def convert(value):
    return 5
@functools.cache
def compute_value():
    with LOCK:
        return int(fractions.Fraction(Colour.RED * Pair(Settings()).first.depth * convert(None)))
"""


def load_tracebacks(directory):
    with Store(directory) as store:
        return "".join(traceback for (traceback,) in store.query("SELECT traceback FROM cells"))


def import_models(tmp_path):
    sys.path.append(str(write_file(tmp_path / "lib/models.py", MODELS).parent))
    return importlib.import_module("models")


def test_plugin_file_can_use_standard_constructs_and_tracebacks_name_its_lines(tmp_path):
    subprocess_body = "from joblib.externals.loky import ProcessPoolExecutor as Pool\n"
    subprocess_body += "with Pool(1) as pool:\n    self.value_ = pool.submit(compute_value).result()"
    plugins = [
        write_plugin(tmp_path / "constructs.py", "self.value_ = compute_value()", STANDARD_CONSTRUCTS),
        write_plugin(tmp_path / "pooled.py", subprocess_body, STANDARD_CONSTRUCTS),
        write_plugin(tmp_path / "lib/random.py", "self.value_ = [][1]"),  # The name is taken.
    ]
    keys = {"executor": "local", "jobs": 1, "protocol": {"folds": 2, "repeats": 1}}
    table = run_quick_sweep(tmp_path, plugins=plugins, learner=[path.stem for path in plugins], **keys)
    assert table["model_size"].tolist()[:2] == [30, 30], table["reason"].tolist()
    assert f'"{plugins[2]}", line 9, in _fit\n    self.value_ = [][1]' in load_tracebacks(tmp_path)


def test_script_overrides_reach_the_workers_or_fail_the_cell(tmp_path):
    write_file(tmp_path / "models.py", MODELS)
    script = write_file(tmp_path / "study.py", SCRIPT)
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    values, reasons = json.loads(output.splitlines()[-1])
    assert values[:3] == [6, 11, 8], reasons
    assert "the script replaced DummyClassifier.predict" in reasons[3]
    assert 'study.py", line 16, in raise_error' in load_tracebacks(tmp_path / "results")


def test_module_attributes_and_edits_reach_the_workers(tmp_path, sweep_plugins):
    models = import_models(tmp_path)

    def sweep_models(**keys):
        learners = {"ten": models.Model(lambda x: x + 10), "twenty": models.Model(lambda x: x + 20)}
        return sweep_plugins(learner=learners, **{"executor": "local"} | keys)

    assert sweep_models() == ([11, 21], 2)
    assert sweep_models(executor="inline") == ([11, 21], 0)
    models.OFFSET, models.Model.factor = 2, 3
    assert sweep_models() == ([16, 26], 2)
    models.Model.factor = 1
    write_file(tmp_path / "lib/models.py", MODELS.replace("OFFSET * self", "100 * OFFSET * self"))
    # The inline executor runs the module in memory, and its result is not reused for the edited file.
    assert sweep_models(executor="inline", results="inline") == ([12, 22], 2)
    assert sweep_models(results="inline") == ([210, 220], 2)


def test_unpicklable_module_attribute_fails_the_cell(tmp_path):
    models = import_models(tmp_path)
    models.OFFSET = (number for number in range(3))
    table = run_quick_sweep(tmp_path, learner=models.Model(), executor="local", jobs=1)
    assert "models.OFFSET was set to a generator" in table["reason"].item()


def test_fingerprint_of_a_frozen_distribution_ignores_the_global_generator():
    def compute_digests(global_seed, distribution_seed=None):
        np.random.seed(global_seed)
        distribution = randint(1, 5)
        distribution.random_state = distribution_seed
        search = RandomizedSearchCV(DecisionTreeClassifier(), {"max_depth": distribution})
        return compute_fingerprint(search).digest, compute_fingerprint(clone(search)).digest

    assert compute_digests(1) == compute_digests(2)
    assert compute_digests(1, distribution_seed=3) != compute_digests(1, distribution_seed=4)


def test_check_plugin_runs_the_component_in_a_worker(tmp_path, capsys):
    fit_body = "assert 'pytest' not in sys.modules\nself.value_ = table.has_missing and os._exit(3)"
    assert main(["check-plugin", str(write_plugin(tmp_path / "plugin.py", fit_body, "import sys"))]) == 1
    output = capsys.readouterr().out
    assert "handles or declines missing values\n      worker crashed (exit code 3)" in output
    assert "7 passed, 1 failed" in output
