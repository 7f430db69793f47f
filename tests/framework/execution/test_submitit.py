import pickle
import signal
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import submitit
from sweeping import PROBES, QUIET, is_alive, read_log_lines, start_command, wait_until

import noisesweep as ns
from noisesweep.cli import main
from noisesweep.config import shards
from noisesweep.store.store import Store

PLUGIN = """
import os, signal, time
from pathlib import Path
import numpy as np
import noisesweep as ns

class KillsFirstJob(ns.NoiseModel):
    '''Kills the job that has the data set with the most rows. The other job continues after that.'''
    def corrupt(self, table, level, rng):
        if len(table) > 75:
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)
        while not Path("failure_seen").exists():
            time.sleep(0.05)
        return ns.Corruption(y=table.y.copy())

class Halves(ns.Splitter):
    '''A single split.'''
    def split(self, table, folds, rng):
        return [(np.arange(0, len(table), 2), np.arange(1, len(table), 2))]

@ns.hookimpl
def noisesweep_noise_models():
    return {"kills_first_job": KillsFirstJob}

@ns.hookimpl
def noisesweep_splitters():
    return {"halves": Halves}
"""
OVERRIDES = ("metrics=[accuracy]", "protocol.repeats=1", "hydra/launcher=submitit_local", *QUIET)


def test_killed_job_does_not_discard_the_results_of_a_running_one(tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["noisesweep"])
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)  # The wait for a killed job's result file.
    get_results = submitit.Job.results

    def signal_failure(job):
        (tmp_path / "failure_seen").touch()
        return get_results(job)

    monkeypatch.setattr(submitit.Job, "results", signal_failure)
    cells = ("dataset=wine,iris", "noise=kills_first_job", "level=0.2", "split=halves", "learner=majority")
    assert main(["run", "plugins=[plugin.py]", *cells, "jobs=2", *OVERRIDES]) == 1
    table = ns.load_results().set_index("dataset")
    assert table["status"].to_dict() == {"wine": "failed", "iris": "finished"}
    assert "has not produced any output" in table.loc["wine", "reason"]


def test_interrupted_sweep_keeps_its_folds_and_cancels_its_jobs(tmp_path, probe_log):
    def count_folds():
        with Store(tmp_path / "results") as store:
            return store.query("SELECT count(*) FROM folds")[0][0]

    cells = (f"plugins=[{PROBES}]", "learner=probe", "learner.act=fit,hang")
    sweep = start_command("run", *cells, "jobs=1", *OVERRIDES, cwd=tmp_path)
    wait_until(lambda: len(read_log_lines(probe_log, "fit ")) > 1 and count_folds())
    sweep.send_signal(signal.SIGTERM)
    assert sweep.wait(60) == 130
    worker_id = read_log_lines(probe_log, "fit ")[0].split()[1]
    wait_until(lambda: not is_alive(worker_id), seconds=30)
    sweep.communicate()


@dataclass
class NumberBatch:
    tasks: list[int]
    data: str = "data"


def test_requeued_job_resumes_after_its_complete_spooled_results(tmp_path, monkeypatch):
    sandbox = SimpleNamespace(run=lambda batch, _: (-task for task in batch.tasks), close=lambda: None)
    monkeypatch.setattr(shards, "Sandbox", lambda: sandbox)
    runner = shards.ShardRunner(
        [[NumberBatch([1]), NumberBatch([2, 3]), NumberBatch([4])]], {"data": None}, tmp_path
    )
    (tmp_path / "0").write_bytes(pickle.dumps(1) + pickle.dumps(2) + pickle.dumps(3)[:-1])
    reader = shards.ShardReader(runner, 0)
    assert reader.read_new_results() == [1, 2]
    assert runner(SimpleNamespace(shard=0)) == [1, 2, -3, -4]
    assert reader.read_new_results() == [-3, -4]
