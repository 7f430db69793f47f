"""The manual's Slurm recipes, as printed and with jobs that reach their time limit."""

import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from manual import read_code_blocks
from sklearn.datasets import load_iris, load_wine
from sweeping import PROBES, QUIET, assert_same_scores, read_log_lines, run_command, start_command, wait_until

import noisesweep as ns

pytestmark = pytest.mark.usefixtures("slurm")

# Each fit sleeps, so that the 25 folds take longer than Slurm's shortest time limit, a minute.
SLOW_CELL = (f"plugins=[{PROBES}]", "learner=probe", "learner.seconds=4", *QUIET)
SHORT_JOB = (
    "hydra/launcher=submitit_slurm",
    "hydra.launcher.timeout_min=1",
    "hydra.launcher.signal_delay_s=10",
    "jobs=1",
)


@pytest.fixture(autouse=True)
def check_empty_queue():
    yield
    wait_until(lambda: not subprocess.check_output(["squeue", "--noheader"]), seconds=30)


def find_recipe(language, word):
    (recipe,) = [block for block in read_code_blocks("long-sweeps.md", language) if word in block]
    return recipe


def write_data(directory):
    directory.mkdir()
    for name, load in (("iris", load_iris), ("wine", load_wine)):
        load(as_frame=True).frame.to_csv(directory / f"{name}.csv", index=False)


def run_script(source, directory):
    (directory / "recipe.py").write_text(source)
    subprocess.run([sys.executable, "recipe.py"], cwd=directory, check=True, timeout=600)


def test_daemons_listen_only_on_loopback():
    sockets = subprocess.check_output(["ss", "--no-header", "--listening", "--tcp", "--numeric"], text=True)
    addresses = {line.split()[3] for line in sockets.splitlines()}
    assert addresses >= {"127.0.0.1:6817", "127.0.0.1:6818"}
    assert all(address.startswith("127.0.0.1:") for address in addresses)


def test_dask_recipe_gives_the_local_scores(tmp_path):
    write_data(tmp_path / "data")
    run_command("run", "dataset=data/", "level=0,0.2", "results_dir=local", *QUIET, cwd=tmp_path)
    run_script(find_recipe("py", "SLURMCluster"), tmp_path)
    assert list(tmp_path.glob("slurm-*.out"))
    assert_same_scores(ns.load_results(tmp_path / "results"), ns.load_results(tmp_path / "local"))


@pytest.mark.parametrize(
    ("lifetime", "message"), [("40s", "Reason: worker-lifetime"), ("110m", "DUE TO TIME LIMIT")]
)
def test_dask_recipe_replaces_a_worker_that_retires_or_reaches_its_walltime(tmp_path, lifetime, message):
    source = find_recipe("py", "SLURMCluster")
    for old, new in {
        "02:00:00": "00:01:00",
        "110m": lifetime,
        '"4m"': '"1s"',
        "cores=16": "cores=1",
        "_jobs=4": "_jobs=1",
        'dataset="data/", level=[0, 0.2]': f"plugins=[{str(PROBES)!r}], learner='probe', learner__seconds=4",
    }.items():
        assert old in source
        source = source.replace(old, new)
    run_script(source, tmp_path)
    assert any(message in path.read_text() for path in tmp_path.glob("slurm-*.out"))
    assert ns.load_results(tmp_path / "results")["status"].tolist() == ["finished"]


def test_submitit_recipe_gives_the_local_scores(tmp_path):
    write_data(tmp_path / "data")
    _, *arguments = shlex.split(find_recipe("sh", "submitit_slurm"))
    run_command(
        *[word for word in arguments if not word.startswith(("hydra", "jobs"))],
        "results_dir=local",
        *QUIET,
        cwd=tmp_path,
    )
    run_command(*arguments, cwd=tmp_path)
    assert len(list(tmp_path.glob("results/hydra/.submitit/*_*/*_result.pkl"))) == 4
    assert_same_scores(ns.load_results(tmp_path / "results"), ns.load_results(tmp_path / "local"))


def test_submitit_job_that_reaches_its_time_limit_keeps_its_folds(tmp_path, probe_log):
    output = run_command("run", *SLOW_CELL, *SHORT_JOB, cwd=tmp_path, code=1)
    assert "timed-out" in output and "repeat the command" in output
    assert 1 < len(read_log_lines(probe_log, "fit ")) < 25
    run_command("run", *SLOW_CELL, "hydra/launcher=submitit_slurm", "jobs=4", cwd=tmp_path)
    assert len(read_log_lines(probe_log, "fit ")) <= 25 + 2  # One fold was interrupted, and one is verified.


def test_requeued_submitit_job_resumes(tmp_path, probe_log):
    sweep = start_command("run", *SLOW_CELL, *SHORT_JOB, "hydra.launcher.max_num_timeout=9", cwd=tmp_path)
    while sweep.poll() is None:  # Slurm delays a requeued job by two minutes.
        for job_id in subprocess.getoutput("squeue --noheader --states=PENDING --format=%i").split():
            subprocess.run(["scontrol", "update", f"JobId={job_id}", "StartTime=now"])
        with suppress(subprocess.TimeoutExpired):
            sweep.wait(2)
    assert sweep.returncode == 0, sweep.communicate()[0]
    fits = read_log_lines(probe_log, "fit ")
    assert len(set(fits)) > 1
    assert len(fits) < 25 + len(set(fits))  # Each job repeats at most the fold that was interrupted.


def test_interrupted_sweep_cancels_its_submitit_jobs(tmp_path, probe_log):
    cell = (f"plugins=[{PROBES}]", "learner=probe", "learner.act=hang", *QUIET)
    resources = ("hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=16", "jobs=2")
    sweep = start_command("run", *cell, *resources, cwd=tmp_path)
    wait_until(lambda: read_log_lines(probe_log, "fit "))
    assert set(subprocess.getoutput("squeue --noheader --format=%T").split()) == {"RUNNING", "PENDING"}
    sweep.send_signal(signal.SIGINT)
    sweep.communicate(timeout=60)
    assert sweep.returncode == 130
