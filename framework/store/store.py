"""An open results directory: its sweeps, and the outputs of its cells."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

from noisesweep._utils.files import write_file_atomically
from noisesweep._utils.formatting import format_shell_command
from noisesweep.cells.digests import compute_digest
from noisesweep.cells.packed_arrays import unpack_arrays
from noisesweep.components.metric import Predictions
from noisesweep.dependencies.versions import DependencyVersions
from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.store.database import is_writable, make_store_error, open_database
from noisesweep.store.splits import StoredSplits, unpack_splits

# A sweep's id, several ids as "A,B" or as a sequence, "all", or None for the latest sweep.
type SweepSelection = str | Sequence[str] | None

REPORT_OPTIONS_NAME = ".report-options"
_MAX_DIRECTORY_NAME_LENGTH = 200


class StoredMetric(NamedTuple):
    """One version of a metric. `base` is the fold metric that a twin metric compares."""

    name: str
    digest: str
    higher_is_better: bool
    base: str | None = None


@dataclass(frozen=True)
class SweepRecord:
    """The description of a sweep, which is stored as JSON.

    parameters: the columns of the parameters that the user set.
    settings: the entries that its followers returned from `prepare`, its `run_count`, the user's
        `sources` that it ran and, if it was merged from another store, a digest of that as `origin`.
    own_data: the names of the user's data sets, whose labels are unverified.
    """

    id: str
    metrics: list[StoredMetric]
    parameters: list[str] = field(default_factory=list)
    command: str = ""
    config: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    own_data: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def get_metric_names(records: Sequence[SweepRecord]) -> dict[str, str]:
        """Map the digest of the latest version of each metric in `records` to its name."""
        digests = {metric.name: metric.digest for record in records for metric in record.metrics}
        return {digest: name for name, digest in digests.items()}


class Store:
    """The store in a results directory. Changes to a `read_only` store are discarded when it is closed.

    As a context manager, it converts SQLite's errors to NoisesweepError.
    """

    def __init__(self, directory: str | Path, create: bool = False, read_only: bool = False) -> None:
        self.folder = Path(directory).expanduser()
        self.read_only = read_only or not is_writable(self.folder)
        if create and self.read_only and not read_only:
            raise NoisesweepError(
                f"{self.folder} is read-only, so no sweep can add to it. Copy it, or set another results_dir."
            )
        try:
            self.connection = open_database(self.folder, create, self.read_only)
        except sqlite3.Error as error:
            raise make_store_error(self.folder, error) from error
        self._splits: dict[str, StoredSplits] = {}
        self._dependency_versions: dict[int | None, DependencyVersions] = {None: {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.connection.close()
        if isinstance(error, sqlite3.Error):
            raise make_store_error(self.folder, error) from error

    def query(self, statement: str, *values: Any) -> list[Any]:
        return self.connection.execute(statement, values).fetchall()

    def get_report_directory(self, sweep: SweepSelection) -> Path:
        """Return the directory of the report of `sweep`, which is the same for any order of its ids."""
        name = ",".join(sorted(parse_sweep_ids(sweep))) or self.get_sweep().id
        return (
            self.folder
            / "reports"
            / (name if len(name) <= _MAX_DIRECTORY_NAME_LENGTH else compute_digest(name))
        )

    def list_sweeps(self) -> list[SweepRecord]:
        """Return the record of each sweep, oldest first."""
        rows = self.query("SELECT record FROM sweeps ORDER BY started")
        records = [SweepRecord(**json.loads(text)) for (text,) in rows]
        return [
            replace(record, metrics=[StoredMetric(*fields) for fields in record.metrics])
            for record in records
        ]

    def get_sweep(self, sweep_id: str | None = None) -> SweepRecord:
        """Return the record with `sweep_id`, or the latest record if that is None."""
        records = {record.id: record for record in self.list_sweeps()}
        if not records:
            raise NoisesweepError(f"There is no sweep in {self.folder} yet.")
        if sweep_id is not None and sweep_id not in records:
            raise make_unknown_name_error("sweep", sweep_id, records)
        return records[sweep_id or list(records)[-1]]

    def select_sweeps(self, sweep: SweepSelection) -> list[SweepRecord]:
        """Return the records that `sweep` selects, oldest first."""
        latest_record, sweep_ids = self.get_sweep(), parse_sweep_ids(sweep)
        if sweep is None:
            return [latest_record]
        records = {record.id: record for record in self.list_sweeps()}
        if sweep_ids == ["all"]:
            return list(records.values())
        for sweep_id in sweep_ids or [""]:
            if sweep_id not in records:
                raise make_unknown_name_error("sweep", sweep_id, records)
        return [record for record in records.values() if record.id in sweep_ids]

    def update_record(self, record: SweepRecord) -> None:
        self.query("UPDATE sweeps SET record = ? WHERE id = ?", record.to_json(), record.id)

    def format_command(self, *arguments: str) -> str:
        """Return the shell command that runs the sub-command `arguments` on this directory."""
        return format_shell_command(
            "noisesweep",
            *arguments,
            *([] if self.folder == Path("results") else ["--results-dir", self.folder]),
        )

    def mark_reported(self, sweep: SweepSelection, options: Mapping[str, Any] = frozendict()) -> None:
        """Record that the report of `sweep` was written to its directory with `options`."""
        directory = self.get_report_directory(sweep)
        content = json.dumps(dict(options), default=str).encode()
        write_file_atomically(directory / REPORT_OPTIONS_NAME, content, durable=False)
        self.query("UPDATE sweeps SET revision = revision + 1 WHERE id = ?", directory.name)

    def get_versions(self, versions_id: int | None) -> DependencyVersions:
        """Return the dependency versions with this id. The id None has none."""
        if versions_id not in self._dependency_versions:
            self._dependency_versions[versions_id] = json.loads(
                self.query("SELECT stamps FROM stamps WHERE id = ?", versions_id)[0][0]
            )
        return self._dependency_versions[versions_id]

    def add_versions(self, versions: DependencyVersions) -> int:
        """Store the dependency `versions` unless they are stored already, and return their id."""
        self.query(
            "INSERT OR IGNORE INTO stamps (stamps) VALUES (?)", text := json.dumps(versions, sort_keys=True)
        )
        return self.query("SELECT id FROM stamps WHERE stamps = ?", text)[0][0]

    def load_splits(self, cell: str) -> StoredSplits:
        ((key,),) = self.query("SELECT folds_key FROM cells WHERE key = ?", cell)
        if key not in self._splits:
            ((classes, blob),) = self.query("SELECT classes, arrays FROM splits WHERE folds_key = ?", key)
            self._splits = {key: unpack_splits(json.loads(classes), blob)}
        return self._splits[key]

    def _get_fold_blobs(self, cell: str) -> list[bytes]:
        """Return the packed outputs of each finished fold of `cell`, in split order."""
        attempt = "(SELECT attempt FROM cells WHERE key = ?1)"
        statement = f"SELECT outputs FROM folds WHERE cell = ?1 AND attempt = {attempt} ORDER BY split"
        return [blob for (blob,) in self.query(statement, cell)]

    def load_output(self, cell: str, name: str) -> list[Any]:
        """Return the output `name` from each finished fold of `cell` that has it."""
        candidates = (unpack_arrays(blob) for blob in self._get_fold_blobs(cell) if name.encode() in blob)
        return [arrays[name] for arrays in candidates if name in arrays]

    def load_predictions(self, cell: str) -> list[Predictions]:
        splits = self.load_splits(cell)
        return [
            splits.build_predictions(split, blob) for split, blob in enumerate(self._get_fold_blobs(cell))
        ]


def parse_sweep_ids(sweep: SweepSelection) -> list[str]:
    """Return the distinct ids in `sweep`."""
    texts = sweep.split(",") if isinstance(sweep, str) else map(str, () if sweep is None else sweep)
    return list(dict.fromkeys(filter(None, map(str.strip, texts))))
