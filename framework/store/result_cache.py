"""A running sweep's use of the store: finding reusable cells, and storing folds as they arrive.

Folds are committed to a cell's pending attempt. The previous attempt stays readable until all the folds of
the pending one are stored. The SQL columns have older names: `recipe` is the config hash, `stamps` are
dependency versions, and `draft_` marks the pending attempt.
"""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from noisesweep.cells.batch import DEPENDENCY_CHANGE_REASON, Failure, FoldResult
from noisesweep.cells.cell import Cell, Status
from noisesweep.cells.digests import compute_digest
from noisesweep.dependencies.versions import DependencyVersions
from noisesweep.store.database import transaction
from noisesweep.store.fold_results import (
    StoredFold,
    aggregate_measures,
    are_folds_consistent,
    are_folds_identical,
    has_all_outputs,
)
from noisesweep.store.splits import pack_splits
from noisesweep.store.store import Store, SweepRecord

_SELECT_CELLS = """
SELECT recipe, key, status, attempt, outputs, stamps, earlier_stamps, draft_outputs, draft_stamps, forced_by
FROM cells ORDER BY rowid DESC
"""
_FINISH_CELL = """
UPDATE cells SET status = 'finished', reason = '', traceback = '', measures = ?, revision = revision + 1,
    attempt = attempt + 1, outputs = draft_outputs, stamps = draft_stamps, earlier_stamps = ?,
    draft_outputs = NULL, draft_stamps = NULL, forced_by = NULL
WHERE key = ? AND attempt = ?
"""
# A version that ends in "*" is that of user code.
_INVALIDATE_COMPONENT = """
UPDATE cells SET recipe = NULL WHERE key IN (
    SELECT cell FROM sweep_cells, json_each(versions) AS entry
    WHERE substr(entry.key, 1, length(?1)) = ?1 AND entry.value LIKE '%*'
)
"""

_encode_json = json.JSONEncoder(separators=(",", ":")).encode


class _CellRow(NamedTuple):
    """A row of `cells`, as it was when the sweep assigned its keys."""

    key: str
    status: str = Status.PENDING
    attempt: int = 0
    outputs: str = ""
    versions_id: int | None = None
    previous_versions_id: int | None = None
    pending_outputs: str | None = None
    pending_versions_id: int | None = None
    forced_by: str | None = None


class ResultCache:
    """The cells of one sweep in `store`.

    is_up_to_date: tells whether dependency versions are the current ones.
    outputs: the names of the outputs that the sweep requires.

    user_code_keys: the cells whose folds are compared with those that another sweep has stored.
    conflicting_keys: those of them for which a concurrent sweep has stored other results.
    """

    def __init__(
        self, store: Store, is_up_to_date: Callable[[DependencyVersions], bool], outputs: Iterable[str]
    ) -> None:
        self._store, self._required_outputs = store, set(outputs)
        self._is_up_to_date = cache(lambda versions_id: is_up_to_date(store.get_versions(versions_id)))
        self._rows: dict[str, _CellRow] = {}
        self._merge_cache: dict[tuple[Any, ...], int | str] = {}
        self._forced_keys: set[str] = set()
        self._verified_splits: dict[str, set[int]] = {}
        self.user_code_keys: set[str] = set()
        self.conflicting_keys: set[str] = set()

    def assign_keys(self, cells: Sequence[Cell], force: bool = False, allow_finished: bool = True) -> None:
        """Set the key of each of `cells` to that of its latest up-to-date row, or else to an unused one.

        With `force`, a stale row is chosen too. Otherwise it keeps its key, for the sweeps that include it.
        Without `allow_finished`, only a row that has no finished attempt is chosen.
        """
        rows_by_config: dict[str, list[_CellRow]] = defaultdict(list)
        for config_hash, *values in self._store.query(_SELECT_CELLS):
            rows_by_config[config_hash].append(_CellRow(*values))
        used_keys = {row.key for rows in rows_by_config.values() for row in rows}
        for cell in cells:
            self._verified_splits.pop(cell.key, None)
            rows = rows_by_config[cell.config_hash]
            candidates = [row for row in rows if self._is_valid(row) and (allow_finished or not row.attempt)]
            candidates = sorted(candidates, key=lambda row: not row.attempt) or (rows if force else [])
            keys = (compute_digest(cell.config_hash, index) for index in count(len(rows)))
            row = candidates[0] if candidates else _CellRow(next(key for key in keys if key not in used_keys))
            self._rows[row.key], cell.key = row, row.key

    def assign_private_keys(self, cells: Sequence[Cell]) -> None:
        """Give `cells` new keys that no concurrent sweep has."""
        salt = uuid.uuid4().hex
        for cell in cells:
            cell.key = compute_digest(cell.config_hash, salt)
            self._rows[cell.key] = _CellRow(cell.key)

    def invalidate_cells(self, cells: Iterable[Cell], component_labels: Iterable[str]) -> None:
        """Prevent the reuse of any result of `cells`, or of a user component such as `learner=mine`."""
        with transaction(self._store.connection) as database:
            database.executemany(_INVALIDATE_COMPONENT, ((f"{label} ",) for label in component_labels))
            database.execute(
                "UPDATE cells SET recipe = NULL WHERE recipe IN (SELECT value FROM json_each(?))",
                [json.dumps([cell.config_hash for cell in cells])],
            )

    def has_interrupted_force(self, cells: Iterable[Cell]) -> bool:
        """Return whether a sweep with `force=true` has yet to replace any of `cells`."""
        return any(self._rows[cell.key].forced_by for cell in cells)

    def select_pending_cells(self, cells: Sequence[Cell], forced_by: str | None) -> list[Cell]:
        """Return the cells to compute. If the sweep `forced_by` was interrupted, it is resumed."""
        resumed_keys = {
            cell.key for cell in cells if forced_by and self._rows[cell.key].forced_by == forced_by
        }
        self._forced_keys = {cell.key for cell in cells} if forced_by and not resumed_keys else set()
        return [
            cell
            for cell in cells
            if not (row := self._rows[cell.key]).attempt
            or cell.key in resumed_keys
            or cell.key in self._forced_keys
            or not (self._is_valid(row) and self._required_outputs.issubset(row.outputs.split()))
        ]

    def get_outputs(self, cell_key: str) -> list[str]:
        """Return the outputs to compute: those that this sweep requires and those that the cell has."""
        return sorted(self._required_outputs.union(self._rows[cell_key].outputs.split()))

    def get_reusable_splits(self, cell: Cell) -> list[int]:
        """Return the splits of the cell's pending attempt, or else those of its finished one."""
        row = self._rows[cell.key]
        pending_splits = self._get_pending_splits(row) if self._is_resumable(row) else set()
        self._verified_splits[cell.key] = pending_splits
        return sorted(pending_splits) or list(
            range(len(cell.splits.splits)) if self._is_reusable(row) else ()
        )

    def matches_stored_folds(self, result: FoldResult) -> bool:
        """Return whether `result` agrees with each stored fold of its split that the sweep could reuse."""
        row = self._rows[result.cell]
        attempts = [row.attempt] if self._is_reusable(row) else []
        attempts += [row.attempt + 1] if self._verified_splits.get(row.key) else []
        return all(self._matches_fold(result, attempt) is not False for attempt in attempts)

    def get_resumable_splits(self, cell_key: str) -> set[int]:
        """Return the splits that need not be computed. For user code, verification must have seen them."""
        splits = self._get_pending_splits(self._rows[cell_key])
        return (
            splits & self._verified_splits.get(cell_key, set()) if cell_key in self.user_code_keys else splits
        )

    def begin_sweep(
        self,
        record: SweepRecord,
        cells: Sequence[Cell],
        pending_cells: Sequence[Cell],
        declined: Mapping[str, str],
    ) -> None:
        """Store `record` and `cells`, and open an attempt of each of `pending_cells`.

        `declined` maps the config hash of each declined cell to its reason.
        """
        store = self._store
        with transaction(store.connection) as database:
            self._store_record(record)
            database.executemany(
                "INSERT OR IGNORE INTO sweep_cells VALUES (?, ?, ?, ?, ?)",
                (
                    (record.id, cell.key, cell.data.name, _encode_json(cell.get_versions()), cell.content)
                    for cell in cells
                ),
            )
            database.executemany(
                "INSERT OR IGNORE INTO cells (key, sweep, title, columns, folds_key, recipe, status) "
                "VALUES (?, ?, ?, ?, ?, ?, 'pending')",
                (
                    (
                        cell.key,
                        record.id,
                        cell.title,
                        _encode_json(cell.get_columns()),
                        cell.splits.key,
                        cell.config_hash,
                    )
                    for cell in cells
                    if not self._rows[cell.key].attempt
                ),
            )
            for splits in {cell.splits.key: cell.splits for cell in pending_cells}.values():
                classes = json.dumps([str(label) for label in splits.table.classes])
                arrays = pack_splits(splits.table.y, splits.data.rows, splits.splits)
                store.query("INSERT OR IGNORE INTO splits VALUES (?, ?, ?)", splits.key, classes, arrays)
            for cell in cells:
                if cell.config_hash in declined and self._rows[cell.key].status != Status.DECLINED:
                    self._set_status(cell.key, Status.DECLINED, declined[cell.config_hash])
            for cell in pending_cells:
                self._open_attempt(self._rows[cell.key], record.id)

    def add_results(self, results: Sequence[FoldResult], failures: Sequence[Failure]) -> list[Failure]:
        """Store `results` and `failures`. Return a failure for each cell whose dependencies changed."""
        store, new_failures, fold_rows = self._store, {}, []
        with transaction(store.connection) as database:
            versions_ids = self._get_open_attempts({result.cell for result in results})
            for result in results:
                key = result.cell
                if self._is_conflicting(result, is_open=key in versions_ids):
                    self.conflicting_keys.add(key)
                if key not in versions_ids or key in self.conflicting_keys:
                    continue
                if isinstance(merge_result := self._merge_versions(versions_ids[key], result.versions), str):
                    new_failures[key] = Failure(key, f"{DEPENDENCY_CHANGE_REASON}: {merge_result}")
                    continue
                if merge_result != versions_ids[key]:
                    store.query("UPDATE cells SET draft_stamps = ? WHERE key = ?", merge_result, key)
                    versions_ids[key] = merge_result
                attempt = self._rows[key].attempt + 1
                fold_rows.append((key, attempt, result.split, result.outputs, _encode_json(result.measures)))
            database.executemany("REPLACE INTO folds VALUES (?, ?, ?, ?, ?)", fold_rows)
            for failure in [*failures, *new_failures.values()]:
                self._set_status(failure.cell, Status.FAILED, failure.reason, failure.traceback)
                store.query("UPDATE cells SET forced_by = NULL WHERE key = ?", failure.cell)
        return list(new_failures.values())

    def finish_cells(self, cells: Iterable[Cell]) -> None:
        """Replace the finished attempt of each of `cells` with its pending one, if that has every fold."""
        store = self._store
        with transaction(store.connection):
            for cell in cells:
                row = self._rows[cell.key]
                if len(new_folds := self._get_folds(cell.key, row.attempt + 1)) < len(cell.splits.splits):
                    continue
                old_folds = self._get_folds(cell.key, row.attempt)
                if not all(map(has_all_outputs, new_folds, old_folds, strict=False)):
                    store.query("DELETE FROM scores WHERE cell = ?", cell.key)
                is_unchanged = old_folds and all(map(are_folds_identical, new_folds, old_folds, strict=False))
                store.query("DELETE FROM folds WHERE cell = ? AND attempt = ?", cell.key, row.attempt)
                means = _encode_json(aggregate_measures([json.loads(fold.measures) for fold in new_folds]))
                store.query(
                    _FINISH_CELL, means, row.versions_id if is_unchanged else None, cell.key, row.attempt
                )

    def find_metric_digest(self, config_hash: str) -> tuple[str | None, str]:
        """Return the latest up-to-date digest of a metric, if there is one, and an unused digest."""
        rows = self._store.query(
            "SELECT digest, stamps FROM metrics WHERE recipe = ? ORDER BY rowid DESC", config_hash
        )
        digests = (digest for digest, versions_id in rows if self._is_up_to_date(versions_id))
        used_digests = {digest for digest, _ in rows}  # After a merge, their indices may have gaps.
        candidates = (compute_digest(config_hash, index) for index in count(len(rows)))
        return next(digests, None), next(digest for digest in candidates if digest not in used_digests)

    def add_metric_versions(self, digest: str, config_hash: str, versions: DependencyVersions) -> None:
        """Add `versions` to the stored dependencies of the metric `digest`."""
        rows = self._store.query("SELECT stamps FROM metrics WHERE digest = ?", digest)
        stored_versions = self._store.get_versions(rows[0][0] if rows else None)
        if not (rows and versions.items() <= stored_versions.items()):
            versions_id = self._store.add_versions(versions | stored_versions)
            self._store.query("REPLACE INTO metrics VALUES (?, ?, ?)", digest, config_hash, versions_id)

    def _store_record(self, record: SweepRecord) -> None:
        """Insert or update `record`, and count this run of it in its settings."""
        parameters, run_count, sources = record.parameters, 1, {}
        for stored_record in self._store.list_sweeps():
            if stored_record.id == record.id:
                parameters = list(dict.fromkeys(stored_record.parameters + parameters))
                run_count += stored_record.settings.get("run_count", 0)
                sources = stored_record.settings.get("sources", {})
        settings = record.settings | {"run_count": run_count, "sources": sources}
        record = replace(record, parameters=parameters, settings=settings)
        self._store.query(
            "INSERT INTO sweeps (id, started, record) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET started = excluded.started, record = excluded.record",
            *(record.id, time.time(), record.to_json()),
        )

    def _get_folds(self, cell_key: str, attempt: int) -> list[StoredFold]:
        statement = "SELECT outputs, measures FROM folds WHERE cell = ? AND attempt = ? ORDER BY split"
        return [StoredFold(*row) for row in self._store.query(statement, cell_key, attempt)]

    def _get_pending_splits(self, row: _CellRow) -> set[int]:
        statement = "SELECT split FROM folds WHERE cell = ? AND attempt = ?"
        return {split for (split,) in self._store.query(statement, row.key, row.attempt + 1)}

    def _matches_fold(self, result: FoldResult, attempt: int) -> bool | None:
        """Compare `result` with the fold of its split in `attempt`. Return None if there is no such fold."""
        statement = "SELECT outputs, measures FROM folds WHERE cell = ? AND attempt = ? AND split = ?"
        if not (rows := self._store.query(statement, result.cell, attempt, result.split)):
            return None
        return are_folds_consistent(
            StoredFold(*rows[0]), StoredFold(result.outputs, _encode_json(result.measures))
        )

    def _is_conflicting(self, result: FoldResult, is_open: bool) -> bool:
        """Return whether the sweep would adopt a result of user code that differs or cannot be compared."""
        if result.cell not in self.user_code_keys:
            return False
        is_match = self._matches_fold(result, self._rows[result.cell].attempt + 1)
        return not (is_open if is_match is None else is_match)

    def _get_open_attempts(self, cell_keys: Collection[str]) -> dict[str, int | None]:
        """Map each cell to its pending versions id, unless another sweep has finished or reopened it."""
        statement = "SELECT draft_stamps FROM cells WHERE key = ? AND attempt = ? AND draft_outputs = ?"
        return {
            key: versions_id
            for key in cell_keys
            for (versions_id,) in self._store.query(
                statement, key, self._rows[key].attempt, " ".join(self.get_outputs(key))
            )
        }

    def _is_valid(self, row: _CellRow) -> bool:
        return self._is_up_to_date(row.versions_id) or (
            row.previous_versions_id is not None and self._is_up_to_date(row.previous_versions_id)
        )

    def _is_reusable(self, row: _CellRow) -> bool:
        return row.attempt > 0 and not row.forced_by and self._is_valid(row)

    def _is_resumable(self, row: _CellRow) -> bool:
        has_same_outputs = row.pending_outputs in (None, " ".join(self.get_outputs(row.key)))
        return has_same_outputs and self._is_up_to_date(row.pending_versions_id)

    def _open_attempt(self, row: _CellRow, sweep_id: str) -> None:
        store, is_forced = self._store, row.key in self._forced_keys
        if is_forced or not self._is_resumable(row):
            store.query(
                "DELETE FROM folds WHERE cell = ?1 AND attempt > (SELECT attempt FROM cells WHERE key = ?1)",
                row.key,
            )
            store.query("UPDATE cells SET draft_stamps = NULL WHERE key = ?", row.key)
        store.query(
            "UPDATE cells SET draft_outputs = ?, forced_by = ? WHERE key = ?",
            *(" ".join(self.get_outputs(row.key)), sweep_id if is_forced else row.forced_by, row.key),
        )
        if row.status in (Status.FAILED, Status.DECLINED):
            self._set_status(row.key, Status.PENDING)

    def _merge_versions(self, versions_id: int | None, new_versions: DependencyVersions) -> int | str:
        """Return the id of the union of both sets of versions, or a dependency on which they disagree.

        A dependency that was absent for any fold is recorded as absent.
        """
        if (key := (versions_id, *new_versions.items())) not in self._merge_cache:
            old_versions = self._store.get_versions(versions_id)
            changed_names = [
                name
                for name, version in new_versions.items()
                if version and old_versions.get(name) not in (None, version)
            ]
            absent_versions = {name: None for name, version in new_versions.items() if version is None}
            self._merge_cache[key] = (
                changed_names[0]
                if changed_names
                else self._store.add_versions(new_versions | old_versions | absent_versions)
            )
        return self._merge_cache[key]

    def _set_status(self, cell_key: str, status: Status, reason: str = "", traceback: str = "") -> None:
        self._store.query(
            "UPDATE cells SET status = ?, reason = ?, traceback = ?, revision = revision + 1 "
            "WHERE key = ? AND status != 'finished'",
            *(status, reason, traceback, cell_key),
        )
