"""Creation, validation and replacement of the results directory's mlflow.db, without importing MLflow."""

import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path
lazy from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from noisesweep import NoisesweepError
from noisesweep._utils.files import write_file_atomically

_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Schema(NamedTuple):
    revision: str | None
    table_names: set[str]


def open_database(path: Path, mode: str = "rw") -> closing[sqlite3.Connection]:
    """Open `path` with immediate transactions, so that a second writer waits and does not fail."""
    uri = f"{path.as_uri()}?mode={mode}"
    return closing(sqlite3.connect(uri, timeout=120, isolation_level="IMMEDIATE", uri=True))


def create_template_database() -> sqlite3.Connection:
    """Return an empty MLflow database in memory. Its SQL is cached, since migrations take seconds."""
    cache_path = user_cache_path("noisesweep") / f"mlflow-{version('mlflow')}.sql"
    with suppress(OSError, ValueError, sqlite3.Error):
        if (script := cache_path.read_text(encoding="utf-8")).endswith("COMMIT;"):
            return sqlite3.connect(":memory:").executescript(script).connection
    engine = SqlAlchemyStore("sqlite:///:memory:", "mlflow-artifacts:/").engine
    with closing(engine.raw_connection()) as connection:
        script = "\n".join(connection.iterdump())
    with suppress(NoisesweepError):  # The cache directory may be read-only.
        write_file_atomically(cache_path, script.encode(), durable=False)
    return sqlite3.connect(":memory:").executescript(script).connection


def read_schema(database: sqlite3.Connection) -> Schema:
    """Return the Alembic revision and the table names of `database`."""
    table_names = {
        name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    }
    if "alembic_version" not in table_names:
        return Schema(None, table_names)
    return Schema(database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0], table_names)


def ensure_valid_database(path: Path, template: sqlite3.Connection) -> str | None:
    """Copy `template` to `path` unless a valid database is there. Return a notice if one was renamed."""
    notice = None
    if path.exists() and (defect := _find_defect(path, read_schema(template))):
        backup_paths = (path.with_name(f"{path.name}.old-{number}") for number in count(1))
        backup_path = next(candidate for candidate in backup_paths if not candidate.exists())
        for suffix in ("-journal", "-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{backup_path}{suffix}")
        notice = (
            f"{path} {defect}, so it is rebuilt from the results. The old file is kept as {backup_path.name}."
        )
    if not path.exists():
        temporary_path = path.with_name(f".{path.name}.new")
        temporary_path.unlink(missing_ok=True)
        with open_database(temporary_path, "rwc") as database:
            template.backup(database)
        temporary_path.replace(path)
    return notice


def is_corruption_error(error: Exception) -> bool:
    """Return whether `error` is caused by a database's content, and not by a lock or the file system."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) in _CORRUPTION_CODES


def _find_defect(path: Path, expected_schema: Schema) -> str | None:
    try:
        with open_database(path) as database:
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return "is corrupt"
            schema = read_schema(database)
    except (sqlite3.Error, UnicodeError) as error:
        if not is_corruption_error(error):
            raise  # A locked or unreadable file must not be replaced.
        return "is corrupt"
    if schema.revision != expected_schema.revision or not schema.table_names >= expected_schema.table_names:
        return "has the schema of another MLflow version"
    return None
