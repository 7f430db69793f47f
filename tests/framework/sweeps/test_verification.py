"""State that no tracer sees never causes a stale score."""

import random
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from plugin_files import isolated_imports, sweep_plugins, write_file, write_plugin  # noqa: F401
from sweeping import read_log_lines, run_quick_sweep

import noisesweep as ns
from noisesweep.cells.evaluate import evaluate_batch
from noisesweep.plugins.executors import local

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("isolated_imports")

READ_VARIABLE = "self.value_ = int(os.environ['VALUE'])"
UNTRACED_READS = {
    "variable": "int(os.environ['VALUE'])",
    "parquet": "int(pd.read_parquet('value.parquet')['value'][0])",
    "sqlite": "sqlite3.connect('file:value.db?mode=ro', uri=True).execute('SELECT * FROM t').fetchone()[1]",
    "program": "int(subprocess.check_output(['cat', 'value.txt']))",
    "file_size": "os.stat('size.txt').st_size",
}
METRIC_PLUGIN = """
import os
import noisesweep as ns
class Scaled(ns.FoldMetric):
    def score(self, fold):
        return int(os.environ["VALUE"])
class Shifted(ns.TwinMetric):
    def compare(self, noisy, clean):
        return int(os.environ["VALUE"])
class Described(ns.Diagnostic):
    def measure(self, clean, noisy):
        return {"description": int(os.environ["VALUE"])}
@ns.hookimpl
def noisesweep_metrics():
    return {"scaled": Scaled, "shifted": Shifted, "described": Described}
"""


@pytest.fixture
def set_value(tmp_path, monkeypatch):
    """Return a function that writes a value to each of the sources in UNTRACED_READS."""

    def set_value(value):
        monkeypatch.setenv("VALUE", str(value))
        frame = pd.DataFrame({"value": [value]})
        frame.to_parquet(tmp_path / "value.parquet")
        with closing(sqlite3.connect(tmp_path / "value.db")) as connection:
            frame.to_sql("t", connection, if_exists="replace")
        write_file(tmp_path / "value.txt", str(value))
        write_file(tmp_path / "size.txt", " " * value)

    return set_value


@pytest.fixture
def before_batch(monkeypatch):
    """Return a function that schedules a callback, once, before the inline executor computes a split."""
    callbacks = {}

    def evaluate_after_callback(batch, payload):
        callbacks.pop(batch.split.number, lambda: None)()
        return evaluate_batch(batch, payload)

    monkeypatch.setattr(local, "FLUSH_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(local, "evaluate_batch", evaluate_after_callback)
    return callbacks.__setitem__


def raise_interrupt():
    raise KeyboardInterrupt


def test_sweep_after_untraced_changes_equals_one_in_a_new_directory(tmp_path, sweep_plugins, set_value):
    plugins = [
        write_plugin(
            tmp_path / f"{name}_reader.py", f"self.value_ = {expression}", "import sqlite3, pandas as pd"
        )
        for name, expression in UNTRACED_READS.items()
    ]
    rng, previous_value = random.Random(0), None
    for index in range(6):
        set_value(value := rng.randrange(1, 4))
        values, new_count = sweep_plugins(*plugins)
        assert values == sweep_plugins(*plugins, results=f"new_{index}")[0] == [value] * len(plugins)
        assert new_count == (0 if value == previous_value else len(plugins))
        previous_value = value


def test_verification_runs_in_workers(tmp_path, sweep_plugins, set_value):
    plugin = write_plugin(tmp_path / "plugin.py", READ_VARIABLE)
    set_value(1)
    sweep_plugins(plugin)
    set_value(2)
    assert sweep_plugins(plugin, executor="local") == ([2], 1)


def test_repeated_sweep_of_builtins_computes_no_fold(tmp_path, before_batch):
    keys = {"learner": ["majority", "naive_bayes"], "level": [0, 0.2], "ensemble": ["none", "bagging"]}
    run_quick_sweep(tmp_path, **keys)
    for split in range(3):
        before_batch(split, lambda: pytest.fail("A fold was computed."))
    assert set(run_quick_sweep(tmp_path, **keys)["status"]) == {"finished"}


def test_verified_fold_advances_with_each_run(tmp_path, before_batch, probe_log):
    run_quick_sweep(tmp_path)
    verified_splits = []
    for split in range(3):
        before_batch(split, lambda split=split: verified_splits.append(split))
    for _ in range(3):
        run_quick_sweep(tmp_path)
    assert sorted(verified_splits) == [0, 1, 2]
    assert len(read_log_lines(probe_log, "fit ")) == 3 + 3


def test_mismatch_invalidates_every_stored_cell_of_the_component(tmp_path, sweep_plugins, set_value):
    """The value reaches only the cells on iris, so those on wine pass their own verification."""
    plugin = write_plugin(tmp_path / "plugin.py", f"{READ_VARIABLE} if table.X.shape[1] == 4 else 0")
    set_value(1)
    sweep_plugins(plugin, dataset="wine", seed=1)
    sweep_plugins(plugin, dataset=["iris", "wine"])
    set_value(2)
    assert sweep_plugins(plugin, dataset=["iris", "wine"]) == ([2, 0], 2)
    assert ns.load_results(tmp_path / "results", sweep="all")["model_size"].tolist() == [2, 0]
    assert sweep_plugins(plugin, dataset="wine", seed=1) == ([0], 1)


@pytest.mark.parametrize("force", [False, True])
def test_resumed_sweep_discards_folds_from_another_state(
    tmp_path, sweep_plugins, set_value, before_batch, force
):
    plugin = write_plugin(tmp_path / "plugin.py", READ_VARIABLE)
    set_value(1)
    before_batch(2, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        sweep_plugins(plugin, force=force)
    set_value(4)
    assert sweep_plugins(plugin, force=force) == ([4], 1)


def test_fold_whose_verification_raises_is_not_resumed(tmp_path, monkeypatch, before_batch):
    """Only the first fit after the interrupt raises, as a transient error would."""
    fit_body = f"assert not os.environ.pop('RAISE_ONCE', None)\n{READ_VARIABLE}"
    keys = {"plugins": [write_plugin(tmp_path / "plugin.py", fit_body)], "learner": "plugin"}
    monkeypatch.setenv("VALUE", "1")
    before_batch(2, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_quick_sweep(tmp_path, **keys)
    monkeypatch.setenv("VALUE", "4")
    monkeypatch.setenv("RAISE_ONCE", "1")
    assert run_quick_sweep(tmp_path, **keys)["model_size"].item() == 4


@pytest.mark.parametrize("split", [0, 2])
def test_concurrent_sweep_does_not_adopt_another_result(
    tmp_path, sweep_plugins, set_value, before_batch, split
):
    """The second sweep runs between two batches of the first."""
    plugin = write_plugin(tmp_path / "plugin.py", READ_VARIABLE)

    def run_second_sweep():
        set_value(4)
        assert (
            run_quick_sweep(tmp_path / "results", plugins=[plugin], learner="plugin")["model_size"].item()
            == 4
        )
        set_value(1)

    set_value(1)
    before_batch(split, run_second_sweep)
    assert sweep_plugins(plugin)[0] == [1]


def test_concurrent_sweep_does_not_adopt_another_score(tmp_path, set_value, before_batch):
    keys = {
        "plugins": [write_file(tmp_path / "plugin.py", METRIC_PLUGIN)],
        "learner": "majority",
        "metrics": ["scaled"],
    }

    def run_second_sweep():
        set_value(4)
        assert run_quick_sweep(tmp_path, **keys)["scaled"].item() == 4
        set_value(1)

    set_value(1)
    before_batch(0, run_second_sweep)
    assert run_quick_sweep(tmp_path, **keys)["scaled"].item() == 1


@pytest.mark.parametrize(
    ("metric", "column"), [("scaled", "scaled"), ("shifted", "shifted"), ("described", "description")]
)
def test_user_metric_is_verified(tmp_path, set_value, metric, column):
    keys = {
        "plugins": [write_file(tmp_path / "plugin.py", METRIC_PLUGIN)],
        "learner": "majority",
        "level": [0, 0.2],
    }
    for value in (1, 2, 2, 1):
        set_value(value)
        assert run_quick_sweep(tmp_path, **keys, metrics=["accuracy", metric])[column].tolist() == [value] * 2
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        assert connection.execute("SELECT count(*) FROM sweeps").fetchone() == (3,)


def test_nondeterministic_component_is_named_and_recomputed(tmp_path, capsys):
    plugin = write_plugin(tmp_path / "plugin.py", "self.value_ = np.random.default_rng().random()")
    for _ in range(2):
        assert run_quick_sweep(tmp_path, plugins=[plugin], learner="plugin")["status"].item() == "finished"
    output = capsys.readouterr().out
    assert output.count("1 new, 0 reused") == 2
    assert "The outputs of learner=plugin differ" in output


def test_error_in_verification_fails_the_cell_and_keeps_the_stored_result(
    tmp_path, sweep_plugins, monkeypatch
):
    plugin = write_plugin(tmp_path / "plugin.py", READ_VARIABLE)
    monkeypatch.setenv("VALUE", "1")
    sweep_plugins(plugin)
    monkeypatch.delenv("VALUE")
    assert (
        "KeyError"
        in run_quick_sweep(tmp_path / "results", plugins=[plugin], learner="plugin")["reason"].item()
    )
    monkeypatch.setenv("VALUE", "1")
    assert sweep_plugins(plugin) == ([1], 0)


def test_installed_plugin_is_verified(tmp_path, sweep_plugins, set_value, monkeypatch):
    site_directory = write_plugin(tmp_path / "site-packages/installed_plugin.py", READ_VARIABLE).parent
    metadata_directory = site_directory / "installed_plugin-1.dist-info"
    write_file(metadata_directory / "METADATA", "Name: installed_plugin\nVersion: 1\n")
    write_file(metadata_directory / "RECORD", "installed_plugin.py,,\n")
    write_file(metadata_directory / "entry_points.txt", "[noisesweep]\nexample = installed_plugin\n")
    monkeypatch.syspath_prepend(site_directory)
    for value, new_count in ((1, 1), (1, 0), (2, 1)):
        set_value(value)
        assert sweep_plugins(learner="installed_plugin") == ([value], new_count)
