"""A process that imports the libraries once and forks the workers. It runs no user code."""

import ctypes
import gc
import importlib
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path
from select import select
from typing import ClassVar, NoReturn

lazy from numba.core.registry import cpu_target

from noisesweep.execution.child import CRASH_LOG_VARIABLE, ChildProcess, start_child
lazy from noisesweep.execution.worker import main as run_worker
lazy from noisesweep.registry.registry import Registry

_PR_SET_CHILD_SUBREAPER, _PR_GET_CHILD_SUBREAPER = 36, 37


class ForkServer:
    """The client of a fork server. Only Linux forks safely after system libraries are loaded."""

    current: ClassVar[ForkServer | None] = None

    def __init__(self) -> None:
        self._socket, server_socket = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with server_socket:
            self._process = start_child(__name__, new_group=True, stdin=server_socket.fileno())
        self._lock = threading.Lock()

    @classmethod
    @contextmanager
    def open(cls) -> Iterator[None]:
        """Run a server, on Linux, for the sandboxes that are created in the context."""
        if cls.current or sys.platform != "linux":
            yield
            return
        with closing(cls()) as cls.current:
            try:
                yield
            finally:
                cls.current = None

    def wait_until_ready(self) -> None:
        with suppress(ValueError):
            self._process.stdout.read()  # type: ignore[union-attr]

    def fork_worker(self, crash_log: Path) -> ChildProcess | None:
        """Return a new worker that is a child of this process, or None if the server has exited."""
        (request_reader, request_writer), (response_reader, response_writer) = os.pipe(), os.pipe()
        pid = 0
        with self._lock, suppress(OSError, ValueError), _enable_subreaper():
            socket.send_fds(self._socket, [bytes(crash_log)], [request_reader, response_writer])
            pid = int(self._socket.recv(32))
            self._socket.recv(1)  # The intermediate process has exited, so the worker is reparented.
        os.close(request_reader)
        os.close(response_writer)
        if not pid:
            os.close(request_writer)
            os.close(response_reader)
            return None
        pipes = os.fdopen(request_writer, "wb"), os.fdopen(response_reader, "rb")
        return ChildProcess(pid, *pipes, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

    def close(self) -> None:
        with self._socket, self._process:
            self._process.kill()


@contextmanager
def _enable_subreaper() -> Iterator[None]:
    """Make this process the parent of its orphaned descendants for the duration of the context."""
    prctl, previous_value = ctypes.CDLL(None, use_errno=True).prctl, ctypes.c_int()
    if prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(previous_value), 0, 0, 0) or prctl(
        _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0
    ):
        raise OSError(f"prctl(PR_SET_CHILD_SUBREAPER) failed with errno {ctypes.get_errno()}.")
    try:
        yield
    finally:
        prctl(_PR_SET_CHILD_SUBREAPER, previous_value.value, 0, 0, 0)


def main() -> NoReturn:
    worker_main = run_worker  # Resolves the lazy import before any fork.
    cpu_target.target_context.refresh()  # Otherwise each worker's first kernel would initialize Numba.
    client_socket = socket.socket(fileno=0)
    os.dup2(2, 1)  # Closing the output pipe signals that the server is ready.
    _preload_builtin_plugins(client_socket)
    gc.freeze()  # A collection would copy every page that the workers share.
    with suppress(OSError):
        while (request := socket.recv_fds(client_socket, 4096, 2))[0]:
            crash_log, (request_reader, response_writer), *_ = request
            if is_worker := _fork_orphan(client_socket):
                client_socket.detach()
                os.dup2(request_reader, 0)
                os.dup2(response_writer, 1)
            os.close(request_reader)
            os.close(response_writer)
            if is_worker:
                os.environ[CRASH_LOG_VARIABLE] = os.fsdecode(crash_log)
                worker_main()
    os._exit(0)


def _preload_builtin_plugins(client_socket: socket.socket) -> None:
    """Import the built-in plugins until a request arrives on `client_socket`."""
    for entry_point in distribution("noisesweep").entry_points.select(group="noisesweep"):
        if not select([client_socket], [], [], 0)[0]:
            with suppress(Exception):  # The sweep's own registry reports the error.
                Registry().register(entry_point.load(), "noisesweep")
    if not select([client_socket], [], [], 0)[0]:
        importlib.import_module("scipy.stats")  # Most of scikit-learn's estimators import it.


def _fork_orphan(client_socket: socket.socket) -> bool:
    """Fork twice, and return True in the grandchild, which leads a new process group.

    The client receives the grandchild's pid, and then one byte when the intermediate process has exited.
    """
    if intermediate_pid := os.fork():
        os.waitpid(intermediate_pid, 0)
        client_socket.send(b"!")
        return False
    pid = os.fork()
    os.setpgid(pid, 0)  # Both processes call this, so that the group exists whichever runs first.
    if pid:
        client_socket.send(b"%d" % pid)
        os._exit(0)
    return True
