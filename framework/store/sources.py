"""Snapshots of the user's modules that a sweep ran, which are stored in its record."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from noisesweep.dependencies.user_code import UserCode, get_plugin_modules
from noisesweep.store.database import transaction
from noisesweep.store.store import Store, SweepRecord

_SELECT_VERSIONS_IDS = """
SELECT stamps, FALSE FROM cells WHERE key IN (SELECT cell FROM sweep_cells WHERE sweep = ?1)
UNION
SELECT stamps, TRUE FROM metrics WHERE digest IN (
    SELECT value ->> 1 FROM sweeps, json_each(record, '$.metrics') WHERE sweeps.id = ?1
)
"""


class SourceSnapshot(NamedTuple):
    """A module's path, its source decoded with `surrogateescape`, and its dependency version."""

    path: str
    text: str
    version: str | None


def load_dependency_versions(store: Store, sweep_id: str) -> dict[str, set[str]]:
    """Return all versions of each dependency of the sweep's cells, and of its metrics' user code.

    A metric's libraries are omitted, because after a merge they may be those of another store.
    """
    versions = defaultdict(set)
    for versions_id, is_metric in store.query(_SELECT_VERSIONS_IDS, sweep_id):
        for dependency, version in store.get_versions(versions_id).items():
            if version is not None and not (is_metric and dependency.startswith("library ")):
                versions[dependency].add(version)
    return dict(versions)


def add_sources(store: Store, sweep_id: str, code: UserCode) -> None:
    """Store the plugin files in `code`, and those of its other modules that the sweep's results depend on."""
    if not code.sources:
        return
    dependencies, plugin_modules = load_dependency_versions(store, sweep_id), get_plugin_modules()
    snapshots = {
        name: SourceSnapshot(
            path, source.decode(errors="surrogateescape"), code.get_version(f"module {name}")
        )
        for name, (path, source) in code.sources.items()
        if name in plugin_modules or f"module {name}" in dependencies
    }
    with transaction(store.connection):
        record = store.get_sweep(sweep_id)
        store.update_record(
            replace(record, settings=record.settings | {"sources": get_sources(record) | snapshots})
        )


def get_sources(record: SweepRecord) -> dict[str, SourceSnapshot]:
    """Return the snapshots in `record` by module name."""
    return {name: SourceSnapshot(*fields) for name, fields in record.settings.get("sources", {}).items()}
