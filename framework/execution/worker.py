"""A worker process, which reads pickled requests from stdin and writes pickled results to stdout."""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
import warnings
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from noisesweep._utils.process import ignore_broken_pipe
from noisesweep.cells.batch import Batch
from noisesweep.cells.clock import CLOCK
from noisesweep.cells.evaluate import evaluate_batch
from noisesweep.dependencies.tracer import TRACER
from noisesweep.execution.child import CRASH_LOG_VARIABLE, kill_process_group

# Waits, without reading, until the request pipe has no writer. Then it kills the worker's process group.
_WATCHDOG_CODE = """
import os, select, sys
poller = select.poll()
poller.register(0, select.POLLHUP)
poller.poll()
try:
    os.unlink(sys.argv[1])
finally:
    os.killpg(0, 9)
"""


def main() -> None:
    # The pipes move to private descriptors, so that a plugin that prints or reads cannot corrupt them.
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    ignore_broken_pipe()
    sys.stdout = sys.stderr
    warnings.showwarning = _show_warning
    crash_log = Path(os.environ[CRASH_LOG_VARIABLE])
    CLOCK.crash_log = crash_log.open("wb")
    faulthandler.enable(CLOCK.crash_log)
    _watchdog = _start_watchdog(requests, crash_log)

    request_queue: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, request_queue, crash_log), daemon=True).start()
    _send_response(None, responses, crash_log)
    job, payload = request_queue.get()
    TRACER.code = payload.code
    sys.path += [directory for directory in payload.code.shadowed_names if directory not in sys.path]
    with TRACER.activate():
        while True:
            for result in evaluate_batch(job, payload) if isinstance(job, Batch) else [job()]:
                _send_response(result, responses, crash_log)
            job, new_payload = request_queue.get()
            payload = new_payload or payload


def _start_watchdog(requests: IO[bytes], crash_log: Path) -> subprocess.Popen[bytes] | None:
    """Start a process that kills this one when the sweep exits, even if compiled code holds the GIL."""
    if sys.platform == "win32":
        return None
    return subprocess.Popen([sys.executable, "-I", "-S", "-c", _WATCHDOG_CODE, crash_log], stdin=requests)


def _send_response(response: Any, responses: IO[bytes], crash_log: Path) -> None:
    try:
        pickle.dump(response, responses)
        responses.flush()
    except BrokenPipeError:
        _exit_worker(crash_log)


def _read_requests(requests: IO[bytes], request_queue: SimpleQueue[Any], crash_log: Path) -> None:
    """Queue each request, and exit the process when the pipe closes."""
    try:
        while True:
            request_queue.put(pickle.load(requests))
    finally:
        _exit_worker(crash_log)


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    _print_warning_once(str(message).strip().partition("\n")[0])


@cache
def _print_warning_once(warning: str) -> None:
    print(f"\nWarning: {warning}", file=sys.stderr)


def _exit_worker(crash_log: Path) -> None:
    try:
        crash_log.unlink()
    finally:
        kill_process_group(os.getpid())
        os._exit(0)
