"""Read-only queries for fold results and library versions."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from noisesweep.components.table import FloatArray
from noisesweep.store.store import Store


class StoredFold(NamedTuple):
    """One finished fold. Cells with the same `folds_key` share their splits; `measures` is JSON."""

    cell: str
    folds_key: str
    split: int
    measures: str


def select_finished_folds(store: Store, cell_keys: Iterable[str]) -> list[StoredFold]:
    """Return the folds of each cell's finished attempt, ordered by `cell_keys` and then by split."""
    rows = store.query(
        "SELECT cell, folds_key, split, folds.measures FROM json_each(?) keys "
        "JOIN cells ON cells.key = keys.value "
        "JOIN folds ON cell = cells.key AND folds.attempt = cells.attempt ORDER BY keys.key, split",
        json.dumps(list(cell_keys)),
    )
    return list(map(StoredFold._make, rows))


def select_fold_scores(store: Store, cell_keys: Iterable[str]) -> Iterator[tuple[str, str, FloatArray]]:
    """Yield the cell key, the metric digest and the per-fold scores of each fold metric of `cell_keys`."""
    for cell_key, metric_digest, blob in store.query(
        "SELECT cell, metric, folds FROM json_each(?) keys JOIN scores ON cell = keys.value "
        "WHERE folds NOT NULL ORDER BY keys.key, scores.rowid",
        json.dumps(list(cell_keys)),
    ):
        yield cell_key, metric_digest, np.frombuffer(blob, "<f8")


def select_library_versions(store: Store, cell_keys: Iterable[str]) -> dict[str, str]:
    """Return the comma-separated versions of each library that computed any of `cell_keys`."""
    rows = store.query(
        "SELECT DISTINCT stamps.stamps FROM json_each(?) keys JOIN cells ON cells.key = keys.value "
        "JOIN stamps ON stamps.id = cells.stamps",
        json.dumps(list(cell_keys)),
    )
    releases = {
        release
        for (dependency_versions,) in rows
        for dependency, version in json.loads(dependency_versions).items()
        if dependency.startswith("library ")
        for release in re.findall(r"(\S+) (\S+)", version or "")
    }
    versions: dict[str, list[str]] = {}
    for library, version in sorted(releases):
        versions.setdefault(library, []).append(version)
    return {library: ", ".join(numbers) for library, numbers in versions.items()}
