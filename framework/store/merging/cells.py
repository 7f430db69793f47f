"""Copying of cells, with their splits and folds, between stores. No stored result is overwritten."""

import json
from dataclasses import astuple, dataclass, fields, replace

from noisesweep.cells.cell import Status
from noisesweep.cells.digests import compute_digest
from noisesweep.cells.packed_arrays import pack_arrays, unpack_arrays
from noisesweep.store.fold_results import StoredFold, aggregate_measures, are_folds_consistent
from noisesweep.store.merging.versions import has_same_user_code, iterate_variants
from noisesweep.store.store import Store


@dataclass(frozen=True)
class _CellRow:
    """A row of `cells`, with the names of the SQL columns."""

    key: str
    sweep: str
    title: str
    columns: str
    folds_key: str
    status: str
    reason: str
    traceback: str
    measures: str
    revision: int
    recipe: str | None
    attempt: int
    outputs: str
    stamps: int | None
    earlier_stamps: int | None
    draft_outputs: str | None
    draft_stamps: int | None
    forced_by: str | None


_COLUMN_NAMES = [field.name for field in fields(_CellRow)]
_SELECT_CELL = f"SELECT {', '.join(_COLUMN_NAMES)} FROM cells WHERE key = ?"
_REPLACE_CELL = (
    f"REPLACE INTO cells ({', '.join(_COLUMN_NAMES)}) VALUES ({', '.join('?' * len(_COLUMN_NAMES))})"
)


def load_finished_folds(store: Store, key: str) -> list[StoredFold]:
    """Return the folds of the finished attempt of the cell `key`, in split order."""
    rows = store.query(
        "SELECT folds.outputs, folds.measures FROM cells "
        "JOIN folds ON cell = key AND folds.attempt = cells.attempt WHERE key = ? ORDER BY split",
        key,
    )
    return [StoredFold(*row) for row in rows]


def are_attempts_consistent(first_folds: list[StoredFold], second_folds: list[StoredFold]) -> bool:
    """Return whether two attempts have the same number of folds, and agree on each."""
    return len(first_folds) == len(second_folds) and all(
        map(are_folds_consistent, first_folds, second_folds, strict=True)
    )


class CellImporter:
    """Copies cells from `source` to `target`.

    keys: the target's key of each imported cell, by the source's key.
    changed_keys: the target's keys of the cells that were added or extended.
    """

    def __init__(self, source: Store, target: Store) -> None:
        self._source, self._target = source, target
        self.keys: dict[str, str] = {}
        self.changed_keys: set[str] = set()
        self._copied_splits: set[str] = set()
        self._versions_ids: dict[int | None, int | None] = {None: None}

    def import_cell(self, source_key: str) -> str:
        """Return the target's key of the cell. It has a suffix if the target has other results there."""
        if source_key not in self.keys:
            source_row = _load_row(self._source, source_key)
            assert source_row
            self.keys[source_key] = next(
                key for key in iterate_variants(source_key) if self._try_import(source_row, key)
            )
        return self.keys[source_key]

    def import_versions(self, versions_id: int | None) -> int | None:
        """Return the target's id of the source's dependency versions `versions_id`."""
        if versions_id not in self._versions_ids:
            self._versions_ids[versions_id] = self._target.add_versions(
                self._source.get_versions(versions_id)
            )
        return self._versions_ids[versions_id]

    def _try_import(self, source_row: _CellRow, key: str) -> bool:
        """Store `source_row` under `key`, or return False if that has other results or other user code."""
        target_row = _load_row(self._target, key)
        if target_row and source_row.status == target_row.status == Status.FINISHED:
            return self._try_combine(source_row, target_row)
        if not target_row or _get_progress(self._source, source_row) > _get_progress(
            self._target, target_row
        ):
            self._copy_cell(source_row, key, target_row)
        return True

    def _copy_cell(self, source_row: _CellRow, key: str, unfinished_row: _CellRow | None) -> None:
        source, target = self._source, self._target
        config_hash = source_row.recipe
        if config_hash and "-" in key:  # The target's sweeps must go on reusing its own results.
            config_hash = compute_digest(config_hash, key)
        row = replace(
            source_row,
            key=key,
            recipe=config_hash,
            revision=unfinished_row.revision + 1 if unfinished_row else source_row.revision,
            sweep=(unfinished_row or source_row).sweep,
            columns=(unfinished_row or source_row).columns,
            stamps=self.import_versions(source_row.stamps),
            earlier_stamps=self.import_versions(source_row.earlier_stamps),
            draft_stamps=self.import_versions(source_row.draft_stamps),
        )
        self._write_row(row)
        target.query("DELETE FROM folds WHERE cell = ?", key)
        folds = source.connection.execute(
            "SELECT ?, attempt, split, outputs, measures FROM folds WHERE cell = ?", (key, source_row.key)
        )
        target.connection.executemany("INSERT INTO folds VALUES (?, ?, ?, ?, ?)", folds)
        if row.folds_key not in self._copied_splits:
            self._copied_splits.add(row.folds_key)
            splits = source.query("SELECT * FROM splits WHERE folds_key = ?", row.folds_key)
            target.connection.executemany("INSERT OR IGNORE INTO splits VALUES (?, ?, ?)", splits)

    def _try_combine(self, source_row: _CellRow, target_row: _CellRow) -> bool:
        """If two finished cells agree, add the outputs and measures that only the source's has."""
        source_versions = self._source.get_versions(source_row.stamps)
        target_versions = self._target.get_versions(target_row.stamps)
        if not has_same_user_code(source_versions, target_versions):
            return False
        source_folds = load_finished_folds(self._source, source_row.key)
        target_folds = load_finished_folds(self._target, target_row.key)
        if source_folds == target_folds:
            return True
        if not are_attempts_consistent(source_folds, target_folds):
            return False
        if (folds := list(map(_extend_fold, target_folds, source_folds, strict=True))) != target_folds:
            self._target.connection.executemany(
                "UPDATE folds SET outputs = ?, measures = ? WHERE cell = ? AND attempt = ? AND split = ?",
                ((*fold, target_row.key, target_row.attempt, split) for split, fold in enumerate(folds)),
            )
            # The added outputs are reusable only if the target's versions cover their dependencies.
            is_covered = source_versions.items() <= target_versions.items()
            outputs = {*target_row.outputs.split(), *(source_row.outputs.split() if is_covered else ())}
            means = aggregate_measures([json.loads(fold.measures) for fold in folds])
            self._write_row(
                replace(
                    target_row,
                    outputs=" ".join(sorted(outputs)),
                    measures=json.dumps(means),
                    revision=target_row.revision + 1,
                )
            )
        return True

    def _write_row(self, row: _CellRow) -> None:
        self._target.query(_REPLACE_CELL, *astuple(row))
        self.changed_keys.add(row.key)


def _load_row(store: Store, key: str) -> _CellRow | None:
    return next((_CellRow(*values) for values in store.query(_SELECT_CELL, key)), None)


def _get_progress(store: Store, row: _CellRow) -> tuple[bool, int, bool]:
    """Return a sort key that is greater for the more complete of two copies of a cell."""
    ((fold_count,),) = store.query("SELECT count(*) FROM folds WHERE cell = ?", row.key)
    return row.status == Status.FINISHED, fold_count, row.status != Status.PENDING


def _extend_fold(fold: StoredFold, other_fold: StoredFold) -> StoredFold:
    """Return `fold` with the outputs and measures that only `other_fold` has."""
    arrays, other_arrays = unpack_arrays(fold.outputs), unpack_arrays(other_fold.outputs)
    if other_arrays.keys() - arrays.keys():
        fold = fold._replace(outputs=pack_arrays(other_arrays | arrays))
    measures, other_measures = json.loads(fold.measures), json.loads(other_fold.measures)
    if other_measures.keys() - measures.keys():
        fold = fold._replace(measures=json.dumps(other_measures | measures))
    return fold
