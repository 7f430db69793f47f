"""The client of a worker process. A crash or a timeout fails one cell, and the worker is replaced."""

import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from noisesweep.cells.batch import CRASH_REASON, TIMEOUT_REASON, Batch, TaskResult, WorkerPayload
from noisesweep.execution.child import CRASH_LOG_VARIABLE, ChildProcess, start_child
from noisesweep.execution.fork_server import ForkServer

_PIPE_ERRORS = (EOFError, OSError, ValueError, pickle.UnpicklingError)


class Sandbox:
    """A worker process that is started on demand. One thread calls `run`, and any thread may call `close`."""

    def __init__(self) -> None:
        self._process: ChildProcess | None = None
        self._fork_server = ForkServer.current
        self._payload_key: str | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        descriptor, path = tempfile.mkstemp(prefix="noisesweep-worker-")
        os.close(descriptor)
        self._crash_log = Path(path)

    def wait_until_ready(self) -> None:
        """Start the worker and wait for it, so that no batch is assigned to a worker that is starting."""
        if self._fork_server:
            self._fork_server.wait_until_ready()
        if process := self._ensure_process():
            with suppress(OSError, ValueError):
                process.stdout.peek(1)

    def run(self, batch: Batch, payload: WorkerPayload) -> Iterator[TaskResult]:
        """Yield the result of each task of `batch` as it arrives. Stop early if the sandbox is closed."""
        pending_tasks = batch.tasks
        while pending_tasks and (process := self._ensure_process()):
            try:
                new_payload = None if self._payload_key == batch.data else payload
                _send_request(process, replace(batch, tasks=pending_tasks), new_payload)
                self._payload_key = batch.data
                while pending_tasks:
                    result = _receive_response(process)
                    pending_tasks = pending_tasks[1:]
                    yield result
            except _PIPE_ERRORS:
                exit_code = self._kill_process()
                if not self._is_closed:
                    failed_batch = replace(batch, tasks=pending_tasks[:1])
                    yield from failed_batch.make_failures(*self._describe_exit(exit_code))
                    pending_tasks = pending_tasks[1:]

    def call_function[T](self, function: Callable[[], T], payload: WorkerPayload) -> T:
        """Return the result of `function`, called in the worker with the user modules in `payload`.

        Raise ChildProcessError if the worker exits, as it does if `function` raises or returns None.
        """
        process = self._ensure_process()
        assert process, "The sandbox is closed."
        try:
            self._payload_key = None
            _send_request(process, function, payload)
            return _receive_response(process)
        except _PIPE_ERRORS:
            raise ChildProcessError(self._describe_exit(self._kill_process())[0]) from None

    def close(self) -> None:
        self._is_closed = True
        self._kill_process()
        with suppress(OSError):  # Windows may not have released the file yet.
            self._crash_log.unlink()

    def _ensure_process(self) -> ChildProcess | None:
        with self._lock:
            if self._process is None and not self._is_closed:
                forked_process = self._fork_server and self._fork_server.fork_worker(self._crash_log)
                self._process, self._payload_key = forked_process or self._spawn_process(), None
            return self._process

    def _spawn_process(self) -> ChildProcess:
        environment = {CRASH_LOG_VARIABLE: str(self._crash_log)}
        process = start_child("noisesweep.execution.worker", new_group=True, **environment)
        return ChildProcess(process.pid, process.stdin, process.stdout, process.wait)

    def _kill_process(self) -> int:
        with self._lock:
            process, self._process = self._process, None
            return process.kill() if process else 0

    def _describe_exit(self, exit_code: int) -> tuple[str, str]:
        """Return the reason for the worker's exit, and the traceback that faulthandler wrote."""
        traceback = self._crash_log.read_text(errors="replace") if self._crash_log.exists() else ""
        if traceback.startswith("Timeout"):
            return TIMEOUT_REASON, traceback
        cause = signal.Signals(-exit_code).name if exit_code < 0 else f"exit code {exit_code}"
        return f"{CRASH_REASON} ({cause})", traceback


def _send_request(process: ChildProcess, job: Any, payload: WorkerPayload | None) -> None:
    pickle.dump((job, payload), process.stdin)
    process.stdin.flush()


def _receive_response(process: ChildProcess) -> Any:
    while (response := pickle.load(process.stdout)) is None:  # A new worker sends None when it is ready.
        pass
    return response
