"""Migration from format 1. It recorded no dependency versions, so its cells are kept but never reused."""

import json
import sqlite3
from itertools import starmap

import numpy as np

from noisesweep.cells.packed_arrays import pack_arrays
from noisesweep.cells.splits import Split
from noisesweep.store.splits import pack_splits

_TABLES = ("sweeps", "sweep_cells", "cells", "test_sets", "folds", "scores", "tracked")
_COPY_STATEMENTS = """
INSERT INTO sweeps SELECT * FROM old_sweeps;
UPDATE sweeps SET record = json_remove(json_set(record, '$.settings', json_object(
    'published', json_extract(record, '$.published'), 'tracking', json_extract(record, '$.tracking')
)), '$.published', '$.tracking');
INSERT INTO tracked SELECT * FROM old_tracked;
INSERT INTO scores SELECT *, NULL FROM old_scores ORDER BY rowid;
INSERT INTO cells SELECT *, NULL, 1, '', NULL, NULL, NULL, NULL, NULL FROM old_cells ORDER BY rowid;
UPDATE cells SET columns = json_set(columns, '$.split', 'stratified')
"""


def rename_tables(connection: sqlite3.Connection) -> None:
    """Add the prefix `old_` to each table of format 1."""
    for table in _TABLES:
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")


def migrate_rows(connection: sqlite3.Connection) -> None:
    """Copy the rows of the `old_` tables into those of the current schema, and drop the `old_` tables."""
    for statement in _COPY_STATEMENTS.split(";"):
        connection.execute(statement)
    # These conversions are not SQL functions, because sqlite3 replaces a KeyboardInterrupt in one.
    rows = connection.execute("SELECT sweep, cell, dataset, versions FROM old_sweep_cells ORDER BY rowid")
    connection.executemany(
        "INSERT INTO sweep_cells VALUES (?, ?, ?, ?, ?)", starmap(_convert_sweep_cell, rows)
    )
    rows = connection.execute("SELECT folds_key, classes, labels, folds FROM old_test_sets")
    connection.executemany("INSERT INTO splits VALUES (?, ?, ?)", starmap(_convert_test_set, rows))
    rows = connection.execute("SELECT cell, split, predictions, members, measures FROM old_folds")
    connection.executemany("INSERT INTO folds VALUES (?, 1, ?, ?, ?)", starmap(_convert_fold, rows))
    for table in _TABLES:
        connection.execute(f"DROP TABLE old_{table}")


def _convert_sweep_cell(sweep: str, cell: str, dataset: str, versions_json: str) -> tuple[str, ...]:
    versions = json.loads(versions_json)
    data_key = next(name for name in versions if name.startswith("dataset "))
    data_digest = versions.pop(data_key)
    return sweep, cell, dataset, json.dumps(versions), data_digest


def _convert_test_set(key: str, classes: str, labels: bytes, folds: bytes) -> tuple[str, str, bytes]:
    y = np.frombuffer(labels, "<u2")
    splits = [
        Split(0, repeat, fold, None, np.flatnonzero(fold_indices == fold))
        for repeat, fold_indices in enumerate(np.frombuffer(folds, "<i2").reshape(-1, len(y)))
        for fold in range(fold_indices.max() + 1)
    ]
    return key, classes, pack_splits(y, np.arange(len(y)), splits)


def _convert_fold(
    cell: str, split: int, predictions: bytes, members: str | None, measures: str
) -> tuple[str, int, bytes, str]:
    outputs = {"predicted": np.frombuffer(predictions, "<u2")}
    if members:
        outputs["members"] = np.array(json.loads(members))
    return cell, split, pack_arrays(outputs), measures
