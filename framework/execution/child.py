"""Child processes that exit when their parent does."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# SIGINT may reach the whole process group, and only the parent handles it.
_STARTUP_CODE = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    "from noisesweep._utils.process import raise_gc_threshold; raise_gc_threshold();"
    "from {} import main; main()"
)
CRASH_LOG_VARIABLE = "NOISESWEEP_CRASH_LOG"
# Sweeps run in parallel by process. The fork server must also have no thread but its main one.
_SINGLE_THREAD_ENVIRONMENT = frozendict(
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    MKL_NUM_THREADS="1",
    VECLIB_MAXIMUM_THREADS="1",
    JE_ARROW_MALLOC_CONF="background_thread:false",  # pyarrow's allocator starts a thread on import.
)


class ChildProcess:
    """The leader of a process group, with its pipes. `wait` blocks until it exits, and returns its code."""

    def __init__(self, pid: int, stdin: Any, stdout: Any, wait: Callable[[], int]) -> None:
        self.stdin, self.stdout, self._pid, self._exit_code = stdin, stdout, pid, 0
        self._reaper = threading.Thread(target=self._reap_group, args=[wait], daemon=True)
        self._reaper.start()

    def kill(self) -> int:
        """Kill the process group, close the pipes and return the leader's exit code."""
        if self._reaper.is_alive():
            kill_process_group(self._pid)
        self._reaper.join()
        for pipe in (self.stdin, self.stdout):
            with suppress(OSError):
                pipe.close()
        return self._exit_code

    def _reap_group(self, wait: Callable[[], int]) -> None:
        """Wait for the leader, then kill its children, which would otherwise keep its pipes open."""
        with suppress(ChildProcessError):  # The host program may reap all its children itself.
            self._exit_code = wait()
        kill_process_group(self._pid)


def start_child(
    module: str, /, *, new_group: bool = False, stdin: Any = subprocess.PIPE, **environment: str
) -> subprocess.Popen[bytes]:
    """Run `module.main()` in a new process, which must exit when its standard input closes.

    If `own_group` is true, the process leads a new process group.
    """
    search_path = os.pathsep.join(entry or os.getcwd() for entry in sys.path)  # noqa: PTH109
    return subprocess.Popen(
        # -P prevents a file in the working directory from shadowing a library.
        [sys.executable, "-P", "-c", _STARTUP_CODE.format(module)],
        stdin=stdin,
        stdout=subprocess.PIPE,
        env={**os.environ, **_SINGLE_THREAD_ENVIRONMENT, "PYTHONPATH": search_path, **environment},
        start_new_session=new_group,
    )


def kill_process_group(leader_pid: int) -> None:
    """Kill the process `leader_pid` and every process in its group."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader_pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader_pid, signal.SIGKILL)
