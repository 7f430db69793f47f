import sys
from contextlib import ExitStack

import pytest
from sweeping import (
    PROBES,
    QUIET,
    find_free_port,
    is_listening,
    kill_process_group,
    read_log_lines,
    run_in_background,
    run_quick_sweep,
    start_command,
    wait_until,
)

import noisesweep as ns

DASK_COMMAND = (sys.executable, "-m", "dask")
LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def test_cluster_matches_local_scores_with_late_outdated_and_killed_workers(tmp_path, probe_log):
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    (plugin := tmp_path / "plugin.py").write_text(
        PROBES.read_text().replace("X[:, :1]", "X[:, __import__('helper').COLUMNS]")
    )
    (tmp_path / "helper.py").write_text("COLUMNS = slice(1)")
    (cluster_directory := tmp_path / "cluster").mkdir()
    (cluster_directory / "helper.py").write_text("COLUMNS = slice(1, 2)  # An old copy.")
    with ExitStack() as cluster:
        cluster.enter_context(
            run_in_background(
                *DASK_COMMAND, "scheduler", "--port", port, *LOOPBACK_OPTIONS, cwd=cluster_directory
            )
        )
        worker_command = (*DASK_COMMAND, "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK_OPTIONS)
        wait_until(lambda: is_listening(port))
        sweep = start_command(
            *(
                "run",
                f"plugins=[{plugin}]",
                "learner=probe",
                "learner.seconds=0.1",
                "dataset=iris,wine",
                "seed=range(8)",
            ),
            *(
                "level=0.2",
                "protocol.folds=3",
                "protocol.repeats=1",
                "executor=dask",
                f"dask.address={address}",
                *QUIET,
            ),
            cwd=tmp_path,
        )
        assert any("no workers" in line for line in sweep.stdout)
        workers = [
            cluster.enter_context(run_in_background(*worker_command, cwd=cluster_directory)) for _ in range(2)
        ]
        wait_until(lambda: len(set(read_log_lines(probe_log, "fit "))) == 2 or sweep.poll() is not None)
        plugin.unlink()  # The workers import the source that was sent to them.
        kill_process_group(workers[0])
        output = sweep.communicate(timeout=200)[0]
    assert sweep.returncode == 0, output
    expected = run_quick_sweep(tmp_path / "local", dataset=["iris", "wine"], seed=range(8), level=0.2)
    columns = ["dataset", "seed", "level", "accuracy", "f_measure", "ela"]
    assert ns.load_results(tmp_path / "results")[columns].equals(expected[columns])


def test_scheduler_without_noisesweep_is_reported(tmp_path):
    port = find_free_port()
    code = "import sys; sys.modules['noisesweep'] = None; from distributed.cli import dask_scheduler as cli; "
    code += "cli.main()"
    with run_in_background(sys.executable, "-c", code, "--port", port, *LOOPBACK_OPTIONS, cwd=tmp_path):
        wait_until(lambda: is_listening(port))
        with pytest.raises(ns.NoisesweepError, match=r"scheduler at dask\.address cannot import noisesweep"):
            run_quick_sweep(
                tmp_path / "results", executor="dask", dask={"address": f"tcp://127.0.0.1:{port}"}
            )
