"""The content and names of the runs that are written to MLflow."""

import math
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noisesweep.kinds import AXES, NONE, Kind

KIND_TAG, KEY_TAG, SWEEP_TAG = "noisesweep.kind", "noisesweep.key", "noisesweep.sweep"
ITEM_TAG, GENERATED_NAME_TAG = "noisesweep.item", "noisesweep.name"
NOTE_TAG, NAME_TAG, COLOR_TAG = "mlflow.note.content", "mlflow.runName", "mlflow.runColor"
CELL, CURVE, SUMMARY = "cell", "curve", "summary"

_MAX_NAME_LENGTH = 240
_MAX_PARAM_LENGTH = 6000


@dataclass(frozen=True)
class RunEntry:
    """The content of one run.

    `item` identifies it in the sync log, and `version` changes with its content. `sweep_ids` is oldest first.
    `metrics` has each metric's value at each step; a metric without steps is removed from the run.
    """

    kind: str
    item: str
    version: int
    name: str
    sweep_ids: Sequence[str]
    duration_seconds: float
    status: str = "FINISHED"
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, dict[int, float]] = field(default_factory=dict)
    extra_tags: dict[str, str] = field(default_factory=dict)
    report: Path | None = None

    @property
    def duration_milliseconds(self) -> int:
        return math.ceil(self.duration_seconds * 1000)

    def build_tags(self, existing_tags: Mapping[str, str]) -> dict[str, str]:
        """Return the run's new tags. `existing_tags` are its current tags, and empty for a new run.

        The name, description and colour that a user has edited are preserved, as are the user's own tags.
        """
        name = escape_unstorable(self.name)[:_MAX_NAME_LENGTH]
        tags = {KIND_TAG: self.kind, KEY_TAG: self.item, NAME_TAG: name, GENERATED_NAME_TAG: name}
        if self.kind != CURVE:
            tags[SWEEP_TAG] = existing_tags.get(SWEEP_TAG, self.sweep_ids[0])
        if existing_tags.get("reason"):
            tags |= dict.fromkeys(("reason", "traceback", NOTE_TAG), "")
        tags |= {f"{SWEEP_TAG}.{sweep_id}": self.kind for sweep_id in self.sweep_ids} | self.extra_tags
        if existing_tags:
            tags.pop(COLOR_TAG, None)
            if existing_tags.get(NAME_TAG) != existing_tags.get(GENERATED_NAME_TAG):
                del tags[NAME_TAG]
            if self.kind != CELL or existing_tags.get(NOTE_TAG, "") != _format_failure_note(existing_tags):
                tags.pop(NOTE_TAG, None)
        return {**existing_tags, **tags}

    def copy_report(self, output_directory: Path) -> None:
        """Copy the report without its links, which MLflow's sandboxed viewer cannot follow."""
        shutil.rmtree(output_directory, ignore_errors=True)
        if self.report and self.report.is_dir():
            shutil.copytree(self.report, output_directory, ignore=shutil.ignore_patterns(".*"))
        for page_path in output_directory.glob("*.html"):
            page_path.write_bytes(re.sub(rb"(?s)<nav>.*?</nav>|</?a\b[^>]*>", b"", page_path.read_bytes()))


def build_params(columns: Mapping[str, Any]) -> dict[str, str]:
    """Convert a cell's `columns` to MLflow params."""
    return {name: escape_unstorable(str(value))[:_MAX_PARAM_LENGTH] for name, value in columns.items()}


def build_failure_tags(reason: str, traceback: str) -> dict[str, str]:
    """Return the tags of a cell that failed or was declined, within MLflow's limit of 8,000 characters."""
    tags = {"reason": escape_unstorable(reason)[:4000], "traceback": escape_unstorable(traceback)[-7000:]}
    return tags | {NOTE_TAG: _format_failure_note(tags)}


def _format_failure_note(tags: Mapping[str, str]) -> str:
    return format_code_block(f"{tags.get('reason', '')[:500]}\n\n{tags.get('traceback', '')[-4000:]}")


def format_label(role: str, columns: Mapping[str, Any], parameter_columns: Sequence[str]) -> str:
    """Name a cell's components of `role`, with the values of `parameter_columns`: `knn(k=3) + bagging`."""
    labels = []
    axes = [axis for axis in AXES if axis.role == role and columns.get(axis.key, NONE) != NONE]
    # The learner is first because a narrow column truncates the end. The level follows the noise model.
    for axis in sorted(axes, key=lambda axis: (axis is not Kind.LEARNER, axis is Kind.NOISE)):
        arguments = ", ".join(
            f"{column.partition('.')[2]}={columns[column]}"
            for column in parameter_columns
            if column.startswith(f"{axis.key}.") and column in columns
        )
        labels.append(f"{columns[axis.key]}({arguments})" if arguments else columns[axis.key])
    return " + ".join(labels)


def format_protocol_label(columns: Mapping[str, Any], parameter_columns: Sequence[str]) -> str:
    """Name a cell's splitter, repeats and folds: `stratified 5x5`."""
    size = f"{columns['protocol.repeats']}x{columns['protocol.folds']}"
    injection = "" if columns["protocol.inject"] == "fold" else f" inject {columns['protocol.inject']}"
    return f"{format_label('protocol', columns, parameter_columns)} {size}{injection}".strip()


def format_cell_name(columns: Mapping[str, Any], parameter_columns: Sequence[str]) -> str:
    """Return the run name of a cell: `method | condition | data set | protocol, seed`."""
    level = f" {columns['level']:.10g}" if columns["level"] else ""
    method = format_label("method", columns, parameter_columns)
    condition = format_label("condition", columns, parameter_columns) + level or "clean"
    protocol = f"{format_protocol_label(columns, parameter_columns)}, seed {columns['seed']}"
    return " | ".join([method, condition, columns["dataset"], protocol])


def format_code_block(text: str) -> str:
    """Return `text` as an indented Markdown code block."""
    return "\n".join(f"    {line}" for line in text.strip().splitlines())


def escape_unstorable(text: str) -> str:
    """Escape NUL characters, which PostgreSQL rejects, and lone surrogates, which are not UTF-8."""
    return text.encode(errors="backslashreplace").decode().replace("\0", r"\x00")
