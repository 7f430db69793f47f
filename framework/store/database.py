"""The store's SQLite file and its format version."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path

from noisesweep._utils.locks import lock_file
from noisesweep.errors import NoisesweepError
lazy from noisesweep.store.format_1 import migrate_rows, rename_tables

FILE_NAME = "store.db"
FORMAT_VERSION = 2
_LOCK_TIMEOUT_SECONDS = 120
_SWEEP_LOCK_NAME = ".sweeps.lock"


def is_writable(directory: Path) -> bool:
    return all(os.access(path, os.W_OK) for path in (directory, directory / FILE_NAME) if path.exists())


def open_database(directory: Path, create: bool, read_only: bool) -> sqlite3.Connection:
    """Open and migrate the store in `directory`. If `read_only`, return a writable temporary copy of it.

    The default rollback journal is used, because WAL is unsafe on network drives and in copies.
    """
    file = directory / FILE_NAME
    if create and not read_only:
        directory.mkdir(parents=True, exist_ok=True)
    is_temporary = read_only or not (create or file.is_file())
    connection = sqlite3.connect("" if is_temporary else file, timeout=_LOCK_TIMEOUT_SECONDS)
    connection.isolation_level = None
    try:
        if read_only and file.is_file():
            mode = "rw" if is_writable(directory) else "ro"  # Only a writer can roll back a hot journal.
            uri = f"{file.absolute().as_uri()}?mode={mode}"
            with closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, uri=True)) as original:
                original.backup(connection)
        _validate_format_version(version := _get_format_version(connection), directory, create)
        if version < FORMAT_VERSION:
            _migrate_database(connection)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """Run the context in a transaction. It takes the write lock first, so that a second writer waits."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield connection


@contextmanager
def lock_for_sweep(directory: Path) -> Iterator[None]:
    """Make `lock_for_maintenance` fail during the context. Any number of sweeps can hold this lock."""
    with lock_file(directory / _SWEEP_LOCK_NAME, shared=True):
        yield


@contextmanager
def lock_for_maintenance(directory: Path) -> Iterator[None]:
    """Keep sweeps out of `directory` while cells are deleted or replaced. Raise if one is running."""
    if not is_writable(directory):
        raise NoisesweepError(f"{directory} is read-only, so its sweeps cannot be changed.")
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(lock_file(directory / _SWEEP_LOCK_NAME, timeout=0))
        except BlockingIOError:
            raise NoisesweepError(
                f"A sweep, a merge or a deletion is running in {directory}. Try again when it has ended."
            ) from None
        yield


def make_store_error(directory: Path, error: sqlite3.Error) -> NoisesweepError:
    """Convert the SQLite `error` of the store in `directory` to a message for the user."""
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return NoisesweepError(
            f"{directory / FILE_NAME} is damaged and cannot be read: {error}. It was not modified. "
            "Restore it from a backup, or use another results directory."
        )
    return NoisesweepError(
        f"The results in {directory} cannot be read or written: {error}. If the disk is full, "
        "free some space and repeat the command: finished folds are stored."
    )


def _get_format_version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _migrate_database(connection: sqlite3.Connection) -> None:
    """Create or migrate the schema in one transaction, so that an interruption changes nothing."""
    with transaction(connection):
        if (
            version := _get_format_version(connection)
        ) < FORMAT_VERSION:  # Another process may have migrated.
            if version == 1:
                rename_tables(connection)
            for statement in (files("noisesweep.store") / "schema.sql").read_text("utf-8").split(";\n"):
                connection.execute(statement)
            if version == 1:
                migrate_rows(connection)
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _validate_format_version(version: int, directory: Path, create: bool) -> None:
    if version == 0 and not create:
        raise NoisesweepError(
            f"There are no results in {directory}. Run a sweep, or give its directory with --results-dir."
        )
    if version > FORMAT_VERSION:
        raise NoisesweepError(
            f"{directory} was written by a newer noisesweep (format {version}; this version reads up to "
            f"{FORMAT_VERSION}). Upgrade noisesweep, or use another results directory."
        )
