"""Summaries, deletion and copies of a store's sweeps."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from noisesweep.errors import NoisesweepError
from noisesweep.store.database import FILE_NAME, make_store_error, transaction
from noisesweep.store.store import Store, SweepRecord
from noisesweep.store.tracking import INCOMPLETE_VERSION

_SELECT_EXCLUSIVE_CELLS = """
SELECT cell FROM sweep_cells WHERE sweep IN (SELECT value FROM json_each(?1))
EXCEPT SELECT cell FROM sweep_cells WHERE sweep NOT IN (SELECT value FROM json_each(?1))
"""
# A server keeps its runs. Their records stay too, so that a repeated sweep updates them and adds no copies.
# The first word of such an item is a cell's key or a sweep's id.
_DELETE_STATEMENTS = f"""
UPDATE tracked SET revision = {INCOMPLETE_VERSION} WHERE substr(item, 1, instr(item || ' ', ' ') - 1)
    IN (SELECT value FROM json_each(:keys) UNION SELECT value FROM json_each(:ids));
DELETE FROM sweeps WHERE id IN (SELECT value FROM json_each(:ids));
DELETE FROM sweep_cells WHERE sweep IN (SELECT value FROM json_each(:ids));
DELETE FROM cells WHERE key IN (SELECT value FROM json_each(:keys));
DELETE FROM folds WHERE cell IN (SELECT value FROM json_each(:keys));
DELETE FROM scores WHERE cell IN (SELECT value FROM json_each(:keys));
DELETE FROM splits WHERE folds_key NOT IN (SELECT folds_key FROM cells);
UPDATE cells SET forced_by = NULL WHERE forced_by IN (SELECT value FROM json_each(:ids));
UPDATE cells SET sweep = first.sweep
    FROM (SELECT cell, sweep, min(rowid) FROM sweep_cells GROUP BY cell) first
    WHERE first.cell = key AND cells.sweep IN (SELECT value FROM json_each(:ids))
"""
# A copy has no use for what only other sweeps, or the original's trackers, refer to.
_PRUNE_STATEMENTS = """
DELETE FROM tracked;
UPDATE sweeps SET revision = 0;
DELETE FROM scores WHERE metric NOT IN (SELECT value ->> 1 FROM sweeps, json_each(record, '$.metrics'));
DELETE FROM metrics WHERE digest NOT IN (SELECT value ->> 1 FROM sweeps, json_each(record, '$.metrics'));
DELETE FROM stamps WHERE id NOT IN (
    SELECT coalesce(value, 0) FROM cells, json_each(json_array(stamps, earlier_stamps, draft_stamps))
    UNION SELECT coalesce(stamps, 0) FROM metrics
)
"""
_TEXT_COLUMNS = (("cells", "title"), ("cells", "reason"), ("cells", "traceback"))
_JSON_COLUMNS = (("sweeps", "record"), ("cells", "columns"), ("cells", "measures"), ("folds", "measures"))


class SweepSummary(NamedTuple):
    """A sweep's record, the time at which its last run started, and its number of cells by status."""

    record: SweepRecord
    start_time: float
    status_counts: Counter[str]


def summarize_sweeps(store: Store) -> list[SweepSummary]:
    """Return the summary of each sweep, oldest first."""
    start_times = dict(store.query("SELECT id, started FROM sweeps"))
    status_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sweep_id, status, cell_count in store.query(
        "SELECT sweep_cells.sweep, status, count(DISTINCT key) FROM sweep_cells JOIN cells ON key = cell "
        "GROUP BY 1, 2"
    ):
        status_counts[sweep_id][status] = cell_count
    return [
        SweepSummary(record, start_times[record.id], status_counts[record.id])
        for record in store.list_sweeps()
    ]


def find_exclusive_cells(store: Store, sweep_ids: Collection[str]) -> list[str]:
    """Return the keys of the cells that no sweep but those in `sweep_ids` includes."""
    return [key for (key,) in store.query(_SELECT_EXCLUSIVE_CELLS, json.dumps(list(sweep_ids)))]


def delete_sweeps(store: Store, sweep_ids: Collection[str]) -> None:
    """Delete `sweep_ids` and their exclusive cells in one transaction."""
    with transaction(store.connection) as database:
        keys = find_exclusive_cells(store, sweep_ids)
        parameters = {"ids": json.dumps(list(sweep_ids)), "keys": json.dumps(keys)}
        for statement in _DELETE_STATEMENTS.split(";"):
            database.execute(statement, parameters)


def check_integrity(store: Store) -> None:
    """Raise an error that names `store` if any of its pages is corrupt."""
    try:
        if (result := store.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise NoisesweepError(f"{store.folder / FILE_NAME} is damaged: {result.splitlines()[-1]}.")
    except sqlite3.Error as error:
        raise make_store_error(store.folder, error) from error


def compact_store(store: Store) -> None:
    """Return the unused pages to the file system, unless the disk has no space for a temporary copy."""
    with suppress(sqlite3.OperationalError):
        store.query("VACUUM")


def write_redacted_copy(
    store: Store, sweep_ids: Collection[str], output_directory: Path, redact_text: Callable[[str], str]
) -> None:
    """Write a store of `sweep_ids` to `output_directory`, with `redact_text` applied to texts with a URI.

    `store` must be read-only, because its temporary database is modified.
    """
    assert store.read_only
    delete_sweeps(store, {record.id for record in store.list_sweeps()}.difference(sweep_ids))
    with transaction(store.connection) as database:
        for statement in _PRUNE_STATEMENTS.split(";"):
            database.execute(statement)
        for table, column in (*_TEXT_COLUMNS, *_JSON_COLUMNS):
            for row_id, text in store.query(
                f"SELECT rowid, {column} FROM {table} WHERE instr({column}, '://')"
            ):
                if (table, column) in _JSON_COLUMNS:
                    text = json.dumps(_map_strings(json.loads(text), redact_text))
                else:
                    text = redact_text(text)
                store.query(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", text, row_id)
    output_directory.mkdir()
    store.query("VACUUM INTO ?", str(output_directory.absolute() / FILE_NAME))  # This omits deleted content.


def _map_strings(value: Any, function: Callable[[str], str]) -> Any:
    """Apply `function` to each string in the JSON `value`."""
    if isinstance(value, dict):
        return {key: _map_strings(item, function) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, function) for item in value]
    return function(value) if isinstance(value, str) else value
