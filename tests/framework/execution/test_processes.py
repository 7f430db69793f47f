import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from sweeping import COMMAND, PROBES, QUIET, is_alive, read_log_lines, run_quick_sweep, wait_until

import noisesweep as ns
from noisesweep.cells.evaluate import evaluate_batch
from noisesweep.cli import main
from noisesweep.config import launcher, shards
from noisesweep.execution.fork_server import ForkServer
from noisesweep.sweeps.schedule import _rotate_cells

POOL_PLUGIN = """
import multiprocessing, time, noisesweep as ns
from sklearn.dummy import DummyClassifier
class Pooled(DummyClassifier):
    def fit(self, X, y):
        with ns.untimed():
            pool = multiprocessing.get_context("fork").Pool(2)
            child_pids = [child.pid for child in multiprocessing.active_children()]
            print(*child_pids, file=open({log!r}, "a"), flush=True)
        pool.map(time.sleep, [300, 300])
@ns.hookimpl
def noisesweep_learners():
    return {{"pooled": Pooled}}
"""


def test_timeout_kills_the_learners_child_processes(tmp_path):
    (tmp_path / "pooled.py").write_text(POOL_PLUGIN.format(log=str(tmp_path / "pids")))
    keys = {"plugins": [tmp_path / "pooled.py"], "learner": "pooled", "protocol": {"folds": 2, "repeats": 1}}
    assert (
        run_quick_sweep(tmp_path, **keys, executor="local", jobs=1, timeout=0.3)["reason"].item()
        == "timeout exceeded"
    )
    child_pids = (tmp_path / "pids").read_text().split()
    assert child_pids
    wait_until(lambda: not any(map(is_alive, child_pids)), seconds=10)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
@pytest.mark.parametrize("is_server_killed", [False, True])
def test_workers_start_with_or_without_the_fork_server(tmp_path, probe_log, is_server_killed):
    with ForkServer.open():
        server = psutil.Process(ForkServer.current._process.pid)
        if is_server_killed:
            server.kill()
        table = run_quick_sweep(tmp_path, executor="local", jobs=1)
        assert table["status"].item() == "finished"
        assert is_alive(server.pid) != is_server_killed
    assert not is_alive(server.pid)
    assert not is_alive(read_log_lines(probe_log, "fit ")[0].split()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_fork_server_has_one_thread():
    with ForkServer.open(), closing(ns.Sandbox()) as sandbox:
        sandbox.wait_until_ready()
        assert psutil.Process(ForkServer.current._process.pid).num_threads() == 1


def test_workers_start_at_different_learners(monkeypatch):
    monkeypatch.setattr("noisesweep.sweeps.schedule.get_stage_key", lambda cell: cell.level)
    cells = [SimpleNamespace(level=level) for level in (0, 0.2) for _ in range(6)]
    for index, cell in enumerate(cells):
        cell.learner = index % 6
    orders = [_rotate_cells(cells, worker_index, 4) for worker_index in range(4)]
    assert len({order[0].learner for order in orders}) == 4
    for order in orders:
        assert [cell.level for cell in order] == [0] * 6 + [0.2] * 6
        assert sorted(cell.learner for cell in order[6:]) == list(range(6))


def test_closed_stdout_does_not_prevent_the_report(tmp_path):
    arguments = [
        COMMAND,
        "run",
        "learner=majority",
        "level=0,0.2",
        "executor=inline",
        "tracking.enabled=false",
    ]
    sweep = subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    sweep.stdout.close()
    assert sweep.wait() == 0
    assert next(tmp_path.glob("results/reports/*/report.html"))


def test_force_keeps_old_results_until_replaced_and_resumes(tmp_path, monkeypatch, probe_log):
    monkeypatch.setattr("noisesweep.plugins.executors.local.FLUSH_INTERVAL_SECONDS", 0)
    keys = {"seed": [0, 1, 2], "metrics": ["accuracy"]}
    old_table = run_quick_sweep(tmp_path, **keys)

    def evaluate_until_interrupt(batch, payload):
        if len(read_log_lines(probe_log, "fit ")) == 9 + 4:
            raise KeyboardInterrupt
        return evaluate_batch(batch, payload)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("noisesweep.plugins.executors.local.evaluate_batch", evaluate_until_interrupt)
        run_quick_sweep(tmp_path, **keys, force=True)
    assert ns.load_results(tmp_path)[["status", "accuracy"]].equals(old_table[["status", "accuracy"]])
    run_quick_sweep(tmp_path, **keys, force=True)
    assert len(read_log_lines(probe_log, "fit ")) == 18 + 2  # Two cells had a new fold to verify.
    run_quick_sweep(tmp_path, **keys, force=True)
    assert len(read_log_lines(probe_log, "fit ")) == 20 + 9


def test_failed_launcher_job_keeps_its_finished_folds(tmp_path, capsys, monkeypatch, probe_log):
    class TimeLimit(Exception):
        pass

    class TimeLimitedSandbox:
        def run(self, batch, payload):
            if batch.split.number == 2:
                raise TimeLimit
            return evaluate_batch(batch, payload)

        def close(self):
            pass

    def instantiate_launcher(task_function, **_):
        return SimpleNamespace(launch=lambda *_: task_function(SimpleNamespace(shard=0)))

    monkeypatch.setattr(shards, "Sandbox", TimeLimitedSandbox)
    monkeypatch.setattr(launcher.Plugins.instance(), "instantiate_launcher", instantiate_launcher)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["noisesweep"])
    arguments = [
        "run",
        f"plugins=[{PROBES}]",
        "learner=probe",
        "protocol.folds=3",
        "protocol.repeats=1",
        "jobs=1",
        *QUIET,
    ]
    assert main([*arguments, "hydra/launcher=joblib"]) == 1
    assert "repeat the command to retry" in capsys.readouterr().err
    assert "TimeLimit" in ns.load_results()["reason"].item()
    assert main([*arguments, "executor=inline"]) == 0
    assert len(read_log_lines(probe_log, "fit ")) == 3 + 1  # One stored fold is verified.
