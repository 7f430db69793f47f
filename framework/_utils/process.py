"""Process-wide settings for the command, its workers and its tracker. A host program is never affected."""

import atexit
import gc
import io
import os
import sys
from typing import Any


def raise_gc_threshold() -> None:
    """Collect garbage less often. Scanning the objects of large libraries is a fifth of the start-up time."""
    gc.set_threshold(700_000)
    atexit.register(gc.freeze)


def ignore_broken_pipe() -> None:
    """Redirect stdout or stderr to os.devnull after a BrokenPipeError, so that the process continues."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) and stream is getattr(sys, f"__{name}__"):
            stream.reconfigure(errors="backslashreplace")  # The locale may not encode a class label.
            if stream.isatty():
                continue
            buffer = io.BufferedWriter(_BrokenPipeTolerantFile(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True))


class _BrokenPipeTolerantFile(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            return len(data)
