"""Stored results as DataFrames."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any

import pandas as pd

from noisesweep.cells.cell import LEADING_COLUMNS
from noisesweep.kinds import AXES, NONE
from noisesweep.store.store import Store, SweepRecord

MEASURES = ["noise_rate", "label_noise_rate", "attribute_noise_rate", "consensus_error", "trusted_error_rate"]
MEASURES += ["fit_seconds", "predict_seconds", "model_size"]
MEASURES += ["filter_removed", "filter_precision", "filter_recall"]
_REQUIRED_MEASURES = ("noise_rate", "fit_seconds", "predict_seconds", "model_size")
_PROTOCOL_COLUMNS = ("split", "protocol.folds", "protocol.repeats", "protocol.inject", "seed")
_TRAILING_COLUMNS = ("reason", "notes", "dataset_digest", "cell")
_FOLD_COLUMNS = ("repeat", "fold", "train_rows", "test_rows")
RESERVED_COLUMNS = frozenset(
    {
        *LEADING_COLUMNS,
        "status",
        "privileged_inputs",
        *MEASURES,
        *_PROTOCOL_COLUMNS,
        *_TRAILING_COLUMNS,
        *_FOLD_COLUMNS,
    }
)
RESERVED_COLUMNS |= {"privileged_inputs"}

# Verification removes the config hash of a stale cell. The cells of format 1 have no versions either.
_SELECT_INVALIDATED_CELLS = "SELECT key FROM cells WHERE recipe IS NULL AND stamps IS NOT NULL"

type Row = dict[str, Any]
type Versions = dict[Any, str | None]


def build_cell_frame(store: Store, records: Sequence[SweepRecord]) -> pd.DataFrame:
    """Return one row for each cell of `records`.

    `attrs["superseded"]` counts the cells that are omitted because a later sweep had other data or code.
    """
    parameters = list(dict.fromkeys(column for record in records for column in record.parameters))
    metrics = SweepRecord.get_metric_names(records)
    rows, superseded_count = _load_current_rows(
        store, records, [*LEADING_COLUMNS, *parameters, *_PROTOCOL_COLUMNS], metrics
    )
    measure_names = dict.fromkeys(name for row in rows for name in row.pop("measured"))
    numeric_columns = [
        *metrics.values(),
        *(name for name in MEASURES if name in measure_names or name in _REQUIRED_MEASURES),
    ]
    numeric_columns += [
        name for name in measure_names if name not in RESERVED_COLUMNS and name not in numeric_columns
    ]
    frame = pd.DataFrame(
        rows,
        columns=[
            *LEADING_COLUMNS,
            *parameters,
            "status",
            *numeric_columns,
            *_PROTOCOL_COLUMNS,
            *_TRAILING_COLUMNS,
        ],
    )
    for key in (kind.key for kind in AXES if kind.optional):
        frame = frame.fillna({key: NONE}) if frame[key].notna().any() else frame.drop(columns=key)
    frame = frame.astype(dict.fromkeys(["level", *numeric_columns], float))
    frame.attrs["superseded"] = superseded_count
    return frame


def _load_current_rows(
    store: Store, records: Sequence[SweepRecord], identifying_columns: list[str], metrics: dict[str, str]
) -> tuple[list[Row], int]:
    """Return the rows of `records`, and the number of cells omitted because their data or code changed."""
    is_combined = len(records) > 1
    later_versions: Versions = {}
    current_rows: list[tuple[Row, Versions]] = []
    keys = set()
    invalidated_keys = {key for (key,) in store.query(_SELECT_INVALIDATED_CELLS)} if is_combined else set()
    for record in reversed(records):
        sweep_rows = list(_iterate_rows(store, record, metrics, with_versions=is_combined))
        keys |= {row["cell"] for row, _ in sweep_rows}
        current_rows[:0] = [
            (row, versions)
            for row, versions in sweep_rows
            if row["cell"] not in invalidated_keys
            and all(later_versions.get(name, version) == version for name, version in versions.items())
        ]
        sweep_versions = {name: version for _, versions in sweep_rows for name, version in versions.items()}
        later_versions = sweep_versions | later_versions
    if is_combined:
        _assign_dataset_names(current_rows)
    # Of two cells with equal identifying columns, the later replaces the earlier.
    rows = {tuple(row.get(column) for column in identifying_columns): row for row, _ in current_rows}
    return list(rows.values()), len(keys - {row["cell"] for row in rows.values()})


def _assign_dataset_names(rows: list[tuple[Row, Versions]]) -> None:
    """Give each data source the name from its first sweep, and different contents different names."""
    names: dict[tuple[str, str], str] = {}
    contents: dict[str, str] = {}
    # Format 1 identified data only by the digest that is now the version of its source.
    content_digests = {
        version: row["dataset_digest"]
        for row, versions in rows
        for name, version in versions.items()
        if str(name).startswith("dataset=")
    }
    for row, versions in rows:
        row["dataset_digest"] = content_digests.get(row["dataset_digest"], row["dataset_digest"])
        source = next((name for name in versions if str(name).startswith("dataset=")), row["dataset"])
        if (key := (source, content := row["dataset_digest"])) not in names:
            names[key] = make_unique_name(row["dataset"], content, contents)
        row["dataset"] = names[key]


def make_unique_name(name: str, content: str, contents_by_name: dict[str, str]) -> str:
    """Return the first of `name`, `name (2)`, ... that is unused or has `content`, and reserve it."""
    candidates = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(
        candidate for candidate in candidates if contents_by_name.setdefault(candidate, content) == content
    )


def _iterate_rows(
    store: Store, record: SweepRecord, metrics: dict[str, str], with_versions: bool
) -> Iterator[tuple[Row, Versions]]:
    @cache
    def get_versions(components_json: str, versions_id: int | None) -> Versions:
        """Attribute libraries to every component, and other dependencies to user components, marked "*".

        The versions of libraries and built-in components are keyed by `origin`, so that a sweep that was
        merged from another machine supersedes nothing by having other libraries.
        """
        origin = record.settings.get("origin")
        versions: Versions = {}
        for label, component_version in (json.loads(components_json) if with_versions else {}).items():
            is_data, is_user_code = label.startswith("dataset="), component_version.endswith("*")
            versions[label if is_data or is_user_code else (label, origin)] = component_version
            for dependency, version in () if is_data else store.get_versions(versions_id).items():
                if dependency.startswith("library "):
                    versions[label, dependency, origin] = version
                elif is_user_code and not dependency.startswith("place "):
                    versions[label, dependency] = version
        return versions

    scores: dict[str, Row] = {}
    for cell, metric, value, decline_reason in store.query(
        "SELECT cell, metric, value, declined FROM scores "
        "WHERE cell IN (SELECT cell FROM sweep_cells WHERE sweep = ?)",
        record.id,
    ):
        if metric in metrics:
            (row := scores.setdefault(cell, {}))[metrics[metric]] = value
            if decline_reason:
                row["reason"] = f"{row.get('reason', '')} No {metrics[metric]}: {decline_reason}.".lstrip()
    for (
        key,
        dataset,
        components_json,
        content,
        columns,
        status,
        reason,
        measures_json,
        versions_id,
    ) in store.query(
        "SELECT key, dataset, versions, content, columns, status, reason, measures, stamps FROM sweep_cells "
        "JOIN cells ON key = cell WHERE sweep_cells.sweep = ? ORDER BY sweep_cells.rowid",
        record.id,
    ):
        measures = json.loads(measures_json)
        row = json.loads(columns) | {"dataset": dataset, "status": status, "reason": reason, "notes": ""}
        row |= measures | scores.get(key, {}) | {"dataset_digest": content, "cell": key, "measured": measures}
        yield row, get_versions(components_json, versions_id)
