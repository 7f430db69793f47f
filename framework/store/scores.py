"""The `scores` table, and the queries on cells that scoring and verification use."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from noisesweep.cells.digests import compute_digest
from noisesweep.components.table import FloatArray
from noisesweep.store.database import transaction
from noisesweep.store.store import Store, StoredMetric

# A fold metric's score is written once. A twin metric's has no folds, and changes if the twin is refitted.
_INSERT_SCORE = """
INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET value = excluded.value, declined = excluded.declined WHERE scores.folds IS NULL
"""
_SELECT_RUN_COUNTS = """
WITH runs AS MATERIALIZED (SELECT id, json_extract(record, '$.settings.run_count') AS run_count FROM sweeps)
SELECT cell, total(run_count) FROM (SELECT DISTINCT sweep, cell FROM sweep_cells) JOIN runs ON id = sweep
GROUP BY cell
"""


class Score(NamedTuple):
    """folds: the value for each split, if `metric` is a fold metric. declined: why there is no value."""

    cell: str
    metric: StoredMetric
    value: float
    folds: FloatArray | None = None
    declined: str | None = None


class CellPair(NamedTuple):
    """The key of a cell, and that of the same cell without noise."""

    key: str
    twin_key: str | None


def load_scores(store: Store, cell_key: str) -> dict[str, float]:
    """Return the scores of a cell by metric digest."""
    rows = store.query("SELECT metric, value FROM scores WHERE cell = ?", cell_key)
    return {digest: np.nan if value is None else value for digest, value in rows}


def load_fold_scores(store: Store, cell_key: str, metric_digest: str) -> FloatArray | None:
    """Return a cell's score for each split, or None if these are not stored."""
    rows = store.query("SELECT folds FROM scores WHERE cell = ? AND metric = ?", cell_key, metric_digest)
    return np.frombuffer(rows[0][0], "<f8") if rows and rows[0][0] else None


def add_scores(store: Store, scores: Sequence[Score], increment_revision: bool) -> None:
    """Insert `scores`. If `increment_revision` is true, increment `cells.revision` of each scored cell."""

    def make_row(score: Score) -> tuple[Any, ...]:
        folds = None if score.folds is None else score.folds.astype("<f8").tobytes()
        return score.cell, score.metric.digest, score.metric.name, score.value, folds, score.declined

    with transaction(store.connection) as database:
        database.executemany(_INSERT_SCORE, map(make_row, scores))
        changed_cells = {(score.cell,) for score in scores if increment_revision}
        database.executemany("UPDATE cells SET revision = revision + 1 WHERE key = ?", changed_cells)


def find_scored_cell(store: Store, metric_digest: str) -> str | None:
    """Return the key of the cell that the metric scored last, if there is one."""
    statement = "SELECT cell FROM scores WHERE metric = ? AND folds NOTNULL ORDER BY rowid DESC LIMIT 1"
    return next((key for (key,) in store.query(statement, metric_digest)), None)


def find_outdated_cells(store: Store, metric: StoredMetric) -> set[str]:
    """Return the keys of the cells that have a score from other versions of `metric` only."""
    statement = "SELECT cell FROM scores WHERE name = ? EXCEPT SELECT cell FROM scores WHERE metric = ?"
    return {key for (key,) in store.query(statement, metric.name, metric.digest)}


def get_cell_title(store: Store, cell_key: str) -> str:
    return store.query("SELECT title FROM cells WHERE key = ?", cell_key)[0][0]


def get_requested_outputs(store: Store, cell_key: str) -> list[str]:
    """Return the names of the outputs that were requested from the cell's finished attempt."""
    return store.query("SELECT outputs FROM cells WHERE key = ?", cell_key)[0][0].split()


def get_run_counts(store: Store) -> dict[str, int]:
    """Return, by cell key, how many runs of any sweep have included the cell."""
    return {key: int(run_count) for key, run_count in store.query(_SELECT_RUN_COUNTS)}


def iterate_cell_pairs(store: Store) -> Iterator[CellPair]:
    """Yield every stored cell with the cell of its sweep that differs only in having no noise."""
    twin_keys: dict[str, str] = {}
    for key, sweep_id, splits_key, columns_json in store.query(
        "SELECT key, sweep_cells.sweep, folds_key, columns FROM cells JOIN sweep_cells ON key = cell "
        "ORDER BY folds_key, json_extract(columns, '$.level') IS NOT 0"
    ):
        columns = json.loads(columns_json)
        method = {
            name: value for name, value in columns.items() if not re.match(r"noise|level|dataset", name)
        }
        group = compute_digest(sweep_id, splits_key, method)
        if columns["level"] == 0:
            twin_keys.setdefault(group, key)
        yield CellPair(key, twin_keys.get(group))
