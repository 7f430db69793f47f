"""An inter-process lock that uses SQLite, because some file systems do not support `flock`."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path


@contextmanager
def lock_file(file: Path, shared: bool = False, timeout: float = 3600) -> Iterator[None]:
    """Hold an exclusive or a `shared` lock on the empty `file`. It is released if the process dies.

    Raise BlockingIOError if another process still holds the lock after `timeout` seconds.
    """
    statement = "BEGIN; SELECT * FROM sqlite_master" if shared else "BEGIN EXCLUSIVE"
    with ExitStack() as cleanup:
        try:
            lock = cleanup.enter_context(
                closing(sqlite3.connect(file, timeout=timeout, isolation_level=None))
            )
            lock.executescript(f"PRAGMA journal_mode = OFF; {statement}")
        except sqlite3.Error as error:
            code = errno.EAGAIN if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else errno.ENOLCK
            raise OSError(code, str(error), file) from error
        yield
