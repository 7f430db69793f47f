"""Detection of names that two stores use for different data, code or results."""

import json
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from noisesweep._utils.formatting import quote_text
from noisesweep.cells.cell import Status
from noisesweep.cells.digests import compute_digest
from noisesweep.store.merging.cells import are_attempts_consistent, load_finished_folds
from noisesweep.store.merging.versions import get_release, select_user_dependencies
from noisesweep.store.store import Store, SweepRecord

_SELECT_CELLS = """
SELECT key, title, dataset, versions, content, columns, status, stamps
FROM sweep_cells JOIN cells ON key = cell WHERE sweep_cells.sweep = ? ORDER BY sweep_cells.rowid
"""


@dataclass
class Definitions:
    """What the names in the sweep `sweep_id` refer to. `release` is that of noisesweep, if it was recorded.

    versions: for each property of a data set, a component or a metric, its description and its digest.
    cells: the title and key of each finished cell, by a digest of its columns and data.
    """

    sweep_id: str
    release: str = ""
    versions: dict[Hashable, tuple[str, str | None]] = field(default_factory=dict)
    cells: dict[Hashable, tuple[str, str]] = field(default_factory=dict)

    def add_metrics(self, record: SweepRecord) -> None:
        """Add the metrics of `record`, whose digests must be those of the target store."""
        for metric in record.metrics:
            self.versions["metric", metric.name] = f"metric {quote_text(metric.name)}", metric.digest


def load_definitions(store: Store, sweep_id: str) -> Definitions:
    """Return the definitions of the data sets, components and cells of the sweep `sweep_id`."""
    definitions = Definitions(sweep_id)
    component_sets: dict[tuple[str, str, str, int | None], None] = {}
    for key, title, dataset, components_json, content, columns_json, status, versions_id in store.query(
        _SELECT_CELLS, sweep_id
    ):
        component_sets[dataset, content, components_json, versions_id] = None
        if status == Status.FINISHED:
            identity = compute_digest(json.loads(columns_json) | {"dataset": content})
            definitions.cells[identity] = title, key
    versions = definitions.versions
    for dataset, content, components_json, versions_id in component_sets:
        data_description, dependencies = f"data set {quote_text(dataset)}", store.get_versions(versions_id)
        components, release = json.loads(components_json), get_release(dependencies)
        definitions.release = release or definitions.release
        # Format 1 has the table's digest in place of the content's, and no "=" in its labels.
        is_format_1 = not any("=" in label for label in components)
        versions["table" if is_format_1 else "content", dataset] = data_description, content
        for label, version in components.items():
            name = label.rpartition(" ")[0]  # The rest is a digest of the parameters.
            if label.startswith("dataset="):
                versions[label] = versions["table", dataset] = data_description, version
            elif version.endswith("*"):
                versions[label] = name, version
                for dependency, digest in select_user_dependencies(dependencies).items():
                    versions[name, dependency] = name, digest
            elif release:
                versions[label, release] = name, version
    return definitions


def find_conflicts(
    source: Store, source_sweeps: Iterable[Definitions], target: Store, target_sweeps: Iterable[Definitions]
) -> list[str]:
    """Describe each difference between the latest definitions in two sequences of sweeps, oldest first."""
    conflicts: dict[Hashable, str] = {}
    target_sweeps_by_key = _index_latest_sweeps(target_sweeps)
    for key, source_sweep in _index_latest_sweeps(source_sweeps).items():
        if (target_sweep := target_sweeps_by_key.get(key)) is None:
            continue
        location = f"in its sweep {source_sweep.sweep_id} than in sweep {target_sweep.sweep_id}"
        if key in source_sweep.cells:
            title, cell_key = source_sweep.cells[key]
            if not _have_same_outputs(source, cell_key, target, target_sweep.cells[key][1]):
                conflicts[key] = f"cell {title!r} has other results {location}"
        else:
            description, version = source_sweep.versions[key]
            if version != target_sweep.versions[key][1]:
                difference = "data" if description.startswith("data set") else "code or parameters"
                conflicts[description] = f"{description} has other {difference} {location}"
                if difference != "data" and source_sweep.release != target_sweep.release:
                    conflicts[description] += ", or only another digest in another release of noisesweep"
    return list(conflicts.values())


def _index_latest_sweeps(sweeps: Iterable[Definitions]) -> dict[Hashable, Definitions]:
    """Map each key of `versions` and `cells` to the last of `sweeps` that has it."""
    return {key: sweep for sweep in sweeps for key in (*sweep.versions, *sweep.cells)}


def _have_same_outputs(source: Store, source_key: str, target: Store, target_key: str) -> bool:
    """Compare two cells' outputs. Measures are ignored, because their notes differ between releases."""
    source_folds, target_folds = (
        [fold._replace(measures="{}") for fold in load_finished_folds(store, key)]
        for store, key in ((source, source_key), (target, target_key))
    )
    return are_attempts_consistent(source_folds, target_folds)
