"""Each command is killed, or runs out of space, at several points, and must then be repeatable."""

import itertools
import os
import resource
import shutil
import signal
import sqlite3
import zipfile

import pytest
from mlflow_sync import list_sweep_ids, synchronize
from stored_sweeps import add_sweep, count_local_runs, dump_store, read_files

from noisesweep.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


def run_in_child(arguments, prepare_child):
    """Run a command in a forked process after `prepare_child()`, and return its exit code."""
    if not (process_id := os.fork()):
        try:
            prepare_child()
            os._exit(main(arguments))
        finally:
            os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])


def kill_at_write(write_index):
    """Return a function that makes its process send itself SIGKILL before the SQL write `write_index`."""
    counter, connect = itertools.count(), sqlite3.connect

    def count_write(statement):
        is_write = statement.lstrip().startswith(
            ("INSERT", "REPLACE", "UPDATE", "DELETE", "COMMIT", "VACUUM")
        )
        if is_write and next(counter) == write_index:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect_with_trace(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA cache_size = 1")  # Uncommitted pages then reach the file.
        connection.set_trace_callback(count_write)
        return connection

    return lambda: setattr(sqlite3, "connect", connect_with_trace)


def limit_file_size(byte_count):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, byte_count))


def restore_results():
    shutil.rmtree("results")
    shutil.copytree("original", "results")


def test_interrupted_merge_changes_nothing(run_cli, tmp_path):
    results, arguments = tmp_path / "results", ["sweeps", "merge", "a", "b"]
    for name, seed in (("results", 0), ("a", 1), ("b", 2)):
        add_sweep(tmp_path / name, seed=seed, outputs=["probabilities"], learner="naive_bayes")
    content, source_files = dump_store(results), read_files(tmp_path / "a")
    assert run_in_child(arguments, limit_file_size((results / "store.db").stat().st_size)) == 2
    for write_index in itertools.count(step=7):
        assert dump_store(results) == content
        if run_in_child(arguments, kill_at_write(write_index)) != -signal.SIGKILL:
            break
    assert write_index > 20
    assert len(list_sweep_ids(results)) == 3
    assert read_files(tmp_path / "a") == source_files


def test_interrupted_delete_keeps_the_sweep_or_removes_all_of_it(run_cli, tmp_path):
    results = tmp_path / "results"
    add_sweep(results)
    arguments = ["sweeps", "delete", sweep_id := add_sweep(results, level=0.3), "--yes"]
    synchronize(results)
    shutil.copytree(results, "original")
    old_content = dump_store(results)
    run_cli(*arguments)
    new_content = dump_store(results)
    restore_results()
    assert run_in_child(arguments, limit_file_size(4096)) == 2
    assert dump_store(results) == old_content
    for write_index in itertools.count(step=5):
        restore_results()
        exit_code = run_in_child(arguments, kill_at_write(write_index))
        assert (content := dump_store(results)) in (old_content, new_content)
        assert synchronize(results).error is None
        assert count_local_runs(results) == (3 if content == old_content else 2)
        assert count_local_runs(results, tag=f"noisesweep.sweep.{sweep_id}") == 2 * (content == old_content)
        if exit_code != -signal.SIGKILL:
            break
    assert (exit_code, write_index > 20) == (0, True)


def test_interrupted_archive_leaves_no_archive(run_cli, tmp_path):
    add_sweep(tmp_path / "results", level=0, metrics=["accuracy"])
    arguments, files = ["sweeps", "archive", "paper.zip"], read_files(tmp_path / "results")
    assert run_in_child(arguments, limit_file_size(20_000)) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    assert run_in_child(arguments, kill_at_write(10)) == -signal.SIGKILL
    assert not (tmp_path / "paper.zip").exists()
    run_cli(*arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["paper.zip", "results"]
    assert zipfile.is_zipfile("paper.zip")
    assert read_files(tmp_path / "results") == files
