import os
import random
import resource
import signal
import subprocess
import time

from sweeping import (
    COMMAND,
    PROBES,
    QUIET,
    assert_same_scores,
    is_alive,
    kill_process_group,
    list_mlflow_runs,
    read_log_lines,
    run_command,
    run_quick_sweep,
    start_command,
    wait_until,
)

import noisesweep as ns

SWEEP_ARGUMENTS = (
    "run",
    f"plugins=[{PROBES}]",
    "learner=probe",
    "protocol.folds=3",
    "protocol.repeats=1",
    "report=false",
)


def test_sweep_killed_at_seeded_times_equals_an_uninterrupted_one(tmp_path, probe_log):
    arguments = (*SWEEP_ARGUMENTS, "seed=range(60)", "level=0.2", "learner.seconds=0.03", "jobs=1")
    results, rng = tmp_path / "results", random.Random(0)
    # The kills occur during the creation of each database, and then during fitting and logging.
    conditions = [
        results.exists,
        lambda: any(results.glob("*mlflow.db*")),
        lambda: len(read_log_lines(probe_log, "fit ")) > fit_count,
    ]
    for kill_index in range(10):
        fit_count = len(read_log_lines(probe_log, "fit "))
        sweep = start_command(*arguments, cwd=tmp_path)
        condition = conditions[min(kill_index, 2)]
        wait_until(lambda: condition() or sweep.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.02 if kill_index < 2 else 1.5))
        kill_process_group(sweep)
    probe_log.write_text("")
    run_command(*arguments, cwd=tmp_path)

    assert len(read_log_lines(probe_log, "fit ")) < 360
    runs = list_mlflow_runs(results)
    assert [run.info.status for run in runs] == ["FINISHED"] * 120
    table = ns.load_results(results)
    assert {run.data.tags["noisesweep.key"]: run.data.metrics["ela"] for run in runs} == dict(
        table[["cell", "ela"]].values
    )
    expected = run_quick_sweep(tmp_path / "expected", seed=range(60), level=0.2)
    columns = ["seed", "level", "accuracy", "f_measure", "ela", "noise_rate"]
    assert table[columns].equals(expected[columns])


def test_sigint_stops_a_hanging_fit_and_all_workers(tmp_path, probe_log):
    sweep = start_command(*SWEEP_ARGUMENTS, "learner.act=hang", "jobs=2", cwd=tmp_path)
    wait_until(lambda: len(read_log_lines(probe_log, "fit ")) == 2)
    os.killpg(sweep.pid, signal.SIGINT)
    # The pipe closes only when every process that the sweep started has gone.
    output = sweep.communicate(timeout=30)[0]
    assert sweep.returncode == 130
    assert "repeat the same command" in output
    assert "Traceback" not in output


def test_worker_that_holds_the_gil_exits_after_sigkill_of_the_sweep(tmp_path, probe_log):
    sweep = start_command(*SWEEP_ARGUMENTS, *QUIET, "learner.act=hold_gil", "jobs=1", cwd=tmp_path)
    worker_pid = wait_until(lambda: read_log_lines(probe_log, "fit "))[0].split()[1]
    sweep.kill()
    wait_until(lambda: not is_alive(worker_pid), seconds=30)
    assert sweep.wait() == -signal.SIGKILL


def test_full_disk_gives_an_error_and_keeps_stored_folds(tmp_path):
    arguments = (
        *SWEEP_ARGUMENTS,
        *QUIET,
        "dataset=digits",
        "level=range(0,1,0.01)",
        "learner=majority",
        "executor=inline",
    )

    run_quick_sweep(tmp_path / "results", dataset="digits", learner="majority")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    process = subprocess.run(
        [COMMAND, *arguments], cwd=tmp_path, capture_output=True, text=True, preexec_fn=limit_file_size
    )
    assert process.returncode == 2
    assert "If the disk is full" in process.stderr
    assert "Traceback" not in process.stderr
    assert " 1 reused" in run_command(*arguments, cwd=tmp_path)
    expected = run_quick_sweep(
        tmp_path / "expected", dataset="digits", level=[n / 100 for n in range(100)], learner="majority"
    )
    assert_same_scores(ns.load_results(tmp_path / "results"), expected)


def test_concurrent_sweeps_on_an_empty_directory_both_finish(tmp_path):
    sweeps = [
        start_command(*SWEEP_ARGUMENTS, "jobs=1", "seed=range(10)", f"level=0.1,{level}", cwd=tmp_path)
        for level in (0.2, 0.3)
    ]
    outputs = [sweep.communicate()[0] for sweep in sweeps]
    assert [sweep.returncode for sweep in sweeps] == [0, 0], outputs
    table = ns.load_results(tmp_path / "results", sweep="all")
    assert table["status"].tolist() == ["finished"] * 40
    assert table["ela"].notna().all()
    assert [run.info.status for run in list_mlflow_runs(tmp_path / "results")] == ["FINISHED"] * 40
