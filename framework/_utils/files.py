"""Atomic file writes."""

import os
from pathlib import Path

from noisesweep.errors import NoisesweepError


def write_file_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` with `content`, or leave it unchanged on an error. If `durable`, also call fsync."""
    temporary_path = path.with_name(f".noisesweep-{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("wb") as stream:
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise NoisesweepError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if os.path.lexists(temporary_path):
            temporary_path.unlink()
