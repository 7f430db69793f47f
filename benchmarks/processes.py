"""Measuring the time and memory of a command in a subprocess."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from noisesweep.plugins.tracking.destination import MLFLOW_ENVIRONMENT

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class ResourceUsage:
    """`cpu_seconds` includes all child processes. Memory is the peak resident set size."""

    wall_seconds: float
    cpu_seconds: float
    main_megabytes: float
    worker_megabytes: float


def measure_noisesweep(*arguments: object, directory: Path, **environment: str) -> ResourceUsage:
    """Run the `noisesweep` command with `arguments`, in the working directory `directory`."""
    command = Path(sys.executable).with_name("noisesweep")
    return measure_command(command, *arguments, directory=directory, **environment)


def measure_command(*arguments: object, directory: Path, **environment: str) -> ResourceUsage:
    with tempfile.TemporaryFile() as log:
        start, start_times = time.perf_counter(), os.times()
        variables = os.environ | MLFLOW_ENVIRONMENT | environment
        process = psutil.Popen([*map(str, arguments)], cwd=directory, env=variables, stdout=log, stderr=log)
        main_bytes = worker_bytes = 0
        while (exit_code := _poll_exit_code(process)) is None:
            main_bytes = max(main_bytes, _get_resident_bytes(process))
            with suppress(psutil.Error):
                worker_bytes = max(
                    [worker_bytes, *map(_get_resident_bytes, process.children(recursive=True))]
                )
        wall_seconds, end_times = time.perf_counter() - start, os.times()
        if exit_code:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode()[-2000:])
    start_cpu, end_cpu = (times.children_user + times.children_system for times in (start_times, end_times))
    return ResourceUsage(wall_seconds, end_cpu - start_cpu, main_bytes / 1e6, worker_bytes / 1e6)


def _poll_exit_code(process: psutil.Popen) -> int | None:
    try:
        return process.wait(timeout=POLL_SECONDS)
    except psutil.TimeoutExpired:
        return None


def _get_resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
