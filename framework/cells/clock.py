"""A worker's clocks, which exclude untimed work, and the timer that enforces `timeout`."""

import faulthandler
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO


class Clock:
    """`crash_log` receives the traceback of a timeout. Without it, timeouts are not enforced."""

    def __init__(self) -> None:
        self.crash_log: IO[bytes] | None = None
        self._deadline: float | None = None
        self._untimed_cpu_seconds = self._untimed_wall_seconds = 0.0
        self._is_paused = False

    def get_cpu_time(self) -> float:
        return time.process_time() - self._untimed_cpu_seconds

    def get_wall_time(self) -> float:
        return time.monotonic() - self._untimed_wall_seconds

    def set_timeout(self, seconds: float | None) -> None:
        """Exit the process after `seconds`, even from compiled code. None cancels the timeout."""
        if self._deadline is not None:
            faulthandler.cancel_dump_traceback_later()
        self._deadline = None
        if seconds is not None and self.crash_log is not None:
            self._deadline = self.get_wall_time() + seconds
            faulthandler.dump_traceback_later(max(seconds, 1e-3), exit=True, file=self.crash_log)

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Stop both clocks and the timeout for the duration of the context."""
        if self._is_paused:
            yield
            return
        remaining_seconds = None if self._deadline is None else self._deadline - self.get_wall_time()
        self.set_timeout(None)
        self._is_paused, cpu_start, wall_start = True, time.process_time(), time.monotonic()
        try:
            yield
        finally:
            self._is_paused = False
            self._untimed_cpu_seconds += time.process_time() - cpu_start
            self._untimed_wall_seconds += time.monotonic() - wall_start
            self.set_timeout(remaining_seconds)


CLOCK = Clock()


@contextmanager
def untimed() -> Iterator[None]:
    """Exclude one-off work, such as compilation, from a cell's measured times and its timeout."""
    with CLOCK.pause():
        yield
