"""The verdicts of an audit directory, matched to the rows of the current data set."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from noisesweep import Dataset, NoisesweepError
from noisesweep._utils.formatting import format_count, format_list, quote_text
from noisesweep.plugins._shared.verdicts.log import VerdictLog
from noisesweep.plugins._shared.verdicts.matching import RowMatcher
from noisesweep.plugins._shared.verdicts.records import SourceRecord, UndoRecord, VerdictRecord
from noisesweep.plugins._shared.verdicts.spreadsheet import read_spreadsheet_verdicts

SKIPPED = -1
# If more of the verdicts have no row, they are taken to be about other data.
MAX_UNMATCHED_FRACTION = 0.5


class RowVerdict(NamedTuple):
    """A `VerdictRecord` as indices into a table's rows and classes. `true_class` may be SKIPPED."""

    row_index: int
    true_class: int
    strategy: Literal["suspects", "random", "import"] = "suspects"
    control: float = 0.0
    control_variance: float = 0.0


class VerdictStore:
    """Reads and writes the verdicts in `directory`. Reading creates no file.

    source: that entry of the audit's manifest, for the current content of the source of `dataset`.
    verdicts: those that are not undone and that have a row, by id, oldest first.
    notes: messages for the user on verdicts that no longer apply.
    """

    def __init__(self, directory: Path, dataset: Dataset, source: Mapping[str, Any]) -> None:
        self._dataset, self._log = dataset, VerdictLog(directory)
        self._matcher = RowMatcher(dataset, source)
        self.path = self._log.path
        self.classes = pd.Categorical(dataset.y).remove_unused_categories().categories
        self.verdicts: dict[str, RowVerdict] = {}
        self.notes: list[str] = []
        self._source_ids: set[str] = set()
        self._is_matched = False
        self.read_changes()

    @property
    def source_id(self) -> str:
        """The id of the data set's `SourceRecord`."""
        return self._matcher.source_record.id

    def read_changes(self) -> None:
        """Update `verdicts` with the records that other processes have written."""
        if self._log.read_changes() or not self._is_matched:
            self._is_matched = False
            self._match_records()
            self._is_matched = True

    def get_verified_labels(self) -> pd.Series:
        """Return the true label of each verified row, indexed as the data set's X and in its order."""
        true_classes = {row: label for row, label, *_ in self.verdicts.values() if label != SKIPPED}
        row_indices = sorted(true_classes)
        labels = self._dataset.y.iloc[row_indices].copy()
        labels.iloc[:] = self.classes.take([true_classes[row] for row in row_indices]).to_numpy()
        return labels

    def import_spreadsheet(self, path: Path) -> int:
        """Store the verdicts in the data file at `path` that are new, and return how many it has in all."""
        true_classes = read_spreadsheet_verdicts(path, self._dataset, self._matcher, self.classes)
        with self.lock():
            stored_classes = {row: label for row, label, *_ in self.verdicts.values() if label != SKIPPED}
            self.append_verdicts(
                [
                    RowVerdict(row_index, true_class, "import")
                    for row_index, true_class in true_classes.items()
                    if stored_classes.get(row_index) != true_class
                ]
            )
        return len(true_classes)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other writers and update `verdicts`. Appending and undoing require this lock."""
        with self._log.lock():
            self.read_changes()
            yield

    def append_verdicts(self, verdicts: Sequence[RowVerdict]) -> list[str]:
        """Write `verdicts` to the disk, and return their ids."""
        if not verdicts:
            return []
        records = [
            VerdictRecord(
                **self._matcher.describe_row(row_index),
                true_label=None if true_class == SKIPPED else str(self.classes[true_class]),
                strategy=strategy,
                control=control,
                control_variance=control_variance,
            )
            for row_index, true_class, strategy, control, control_variance in verdicts
        ]
        source = self._matcher.source_record
        self._log.append_records(records if source.id in self._source_ids else [source, *records])
        self._source_ids.add(source.id)
        verdict_ids = [record.id for record in records]
        self.verdicts.update(zip(verdict_ids, verdicts, strict=True))
        return verdict_ids

    def undo_verdict(self, verdict_id: str) -> None:
        self._log.append_records([UndoRecord(verdict=verdict_id)])
        del self.verdicts[verdict_id]

    def _match_records(self) -> None:
        sources, records = {}, {}
        for record in self._log.records:
            match record:
                case SourceRecord():
                    sources[record.id] = record
                case VerdictRecord():
                    records[record.id] = record
                case UndoRecord():
                    records.pop(record.verdict, None)
        records_by_source = defaultdict(list)
        for record in records.values():
            records_by_source[record.source].append(record)
        row_indices, sampled_sources = {}, set()
        for source_id, source_records in records_by_source.items():
            source = self._check_source(sources.get(source_id), source_id)
            row_indices[source_id] = self._matcher.match_rows(source, source_records)
            if self._matcher.has_same_population(source):
                sampled_sources.add(source_id)

        class_indices = {None: SKIPPED} | {str(label): index for index, label in enumerate(self.classes)}
        verdicts, unmatched_records, obsolete_draw_count = {}, [], 0
        for record in records.values():
            if (row_index := row_indices[record.source].get(record.line)) is None:
                unmatched_records += [] if record.true_label is None else [record]
                continue
            if record.true_label not in class_indices:
                raise self._build_mismatch_error(
                    f"the classes {format_list(map(quote_text, self.classes))}", quote_text(record.true_label)
                )
            true_class = class_indices[record.true_label]
            verdict = RowVerdict(
                row_index, true_class, record.strategy, record.control, record.control_variance
            )
            if record.strategy == "random" and record.source not in sampled_sources:
                verdict, obsolete_draw_count = RowVerdict(row_index, true_class), obsolete_draw_count + 1
            verdicts[record.id] = verdict
        self.notes = self._describe_unmatched(unmatched_records, len(verdicts))
        if obsolete_draw_count:
            self.notes.append(
                f"The rows or labels have changed, so {format_count(obsolete_draw_count, 'random verdict')} "
                "can no longer estimate the rate. The verified labels still apply."
            )
        self.verdicts, self._source_ids = verdicts, set(sources)

    def _check_source(self, source: SourceRecord | None, source_id: str) -> SourceRecord:
        if source is None:
            raise NoisesweepError(f"Expected a source record with id {source_id!r} in {self.path}; got none.")
        if source.target != (target := str(self._dataset.y.name)):
            raise self._build_mismatch_error(f"the column {quote_text(target)}", quote_text(source.target))
        return source

    def _describe_unmatched(self, records: Sequence[VerdictRecord], matched_count: int) -> list[str]:
        if not records:
            return []
        if len(records) > MAX_UNMATCHED_FRACTION * (record_count := len(records) + matched_count):
            raise self._build_mismatch_error(
                f"the rows of {self._dataset.source}",
                f"{len(records):,} of {record_count:,} that match no row by id or content",
            )
        return [
            f"Ignored {format_count(len(records), 'verdict')} in {self.path} whose row was deleted, or was "
            f"edited and has no id (formerly on line {format_list(record.line for record in records)})."
        ]

    def _build_mismatch_error(self, expected: str, actual: str) -> NoisesweepError:
        return NoisesweepError(
            f"Expected the verdicts in {self.path} to be about {expected}; got {actual}. "
            "Restore the audited file and its options, or audit into another directory with --out."
        )
