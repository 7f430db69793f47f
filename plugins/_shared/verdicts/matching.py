"""Identification of rows by line, id and content, so that verdicts follow them when the source changes."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import Dataset
from noisesweep.plugins._shared.verdicts.records import SourceRecord, VerdictRecord

# Numbers are compared to about 12 digits, because a spreadsheet keeps only 15 when it saves a file.
IGNORED_MANTISSA_BITS = 12


class RowMatcher:
    """The rows of `dataset`, by index from 0. `source` is that entry of the audit's manifest."""

    def __init__(self, dataset: Dataset, source: Mapping[str, Any]) -> None:
        self._dataset, self._source = dataset, source
        self._X = dataset.X.rename(columns=str)
        self.labels = [str(label) for label in dataset.y.tolist()]
        self.lines = pd.Index(dataset.X.index + 1 if dataset.lines is None else dataset.lines)
        ids = pd.DataFrame(dataset.ids, index=dataset.X.index).rename(columns=str)
        self.ids = ids.astype(object).where(ids.notna(), "").astype(str)
        self._contents: dict[tuple[str, ...], list[str]] = {}

    @cached_property
    def source_record(self) -> SourceRecord:
        columns = tuple(sorted(self._X.columns))
        fields = {
            "path": str(self._source["path"]).encode(errors="replace").decode(),
            "sha256": self._source["sha256"],
            "sheet": self._source.get("read_options", {}).get("sheet"),
            "target": str(self._dataset.y.name),
            "columns": columns,
            "id_columns": () if self.ids.duplicated().any() else tuple(self.ids.columns),
            "row_count": len(self.labels),
            "population": self._compute_population_digest(columns),
        }
        return SourceRecord(id=_compute_digest(json.dumps(fields).encode()), **fields)

    def describe_row(self, row_index: int) -> dict[str, Any]:
        """Return the fields of a `VerdictRecord` that identify a row."""
        source = self.source_record
        return {
            "source": source.id,
            "line": int(self.lines[row_index]),
            "ids": tuple(self._id_values[row_index]) if source.id_columns else (),
            "content": self._get_contents(source.columns)[row_index],
            "copy_index": int(self._copy_indices[row_index]),
            "label": self.labels[row_index],
        }

    def has_same_population(self, source: SourceRecord) -> bool:
        """Return whether `source` has the same rows and labels, in any order."""
        return source.row_count == len(self.labels) and (
            self._is_same_file(source) or source.population == self._compute_population_digest(source.columns)
        )

    def match_rows(self, source: SourceRecord, verdicts: Sequence[VerdictRecord]) -> dict[int, int]:
        """Return the current row index by line in `source`, for each of its `verdicts` that has a row."""
        if self._is_same_file(source) and self.lines.is_unique:
            lines = [verdict.line for verdict in verdicts]
            row_indices = self.lines.get_indexer(lines).tolist()
            return {line: index for line, index in zip(lines, row_indices, strict=True) if index >= 0}
        verdicts = list({verdict.line: verdict for verdict in verdicts}.values())
        contents = self._get_contents(source.columns)
        rows_by_content = _group_indices(contents)
        rows_by_content.pop("", None)
        id_matches = self._match_ids(source, verdicts)
        edited_verdicts = [
            verdict
            for verdict in verdicts
            if verdict.line in id_matches and contents[id_matches[verdict.line]] != verdict.content
        ]
        # The ids were reassigned if one denotes other values, and the old values remain or the label differs.
        if id_matches and not any(
            verdict.content in rows_by_content
            or (
                verdict.true_label
                and self.labels[id_matches[verdict.line]] not in (verdict.label, verdict.true_label)
            )
            for verdict in edited_verdicts
        ):
            return id_matches
        return self._match_contents(verdicts, rows_by_content)

    @cached_property
    def _id_values(self) -> np.ndarray:
        return self.ids.to_numpy(object)

    @cached_property
    def _copy_indices(self) -> np.ndarray:
        contents = pd.Series(self._get_contents(self.source_record.columns))
        return contents.groupby(contents).cumcount().to_numpy()

    def _is_same_file(self, source: SourceRecord) -> bool:
        return (source.sha256, source.sheet) == (self.source_record.sha256, self.source_record.sheet)

    def _match_ids(self, source: SourceRecord, verdicts: Sequence[VerdictRecord]) -> dict[int, int]:
        if not source.id_columns or not set(source.id_columns) <= set(self.ids.columns):
            return {}
        rows_by_id = _group_indices(map(tuple, self.ids[list(source.id_columns)].to_numpy(object)))
        return {
            verdict.line: rows_by_id[verdict.ids][0]
            for verdict in verdicts
            if len(rows_by_id.get(verdict.ids, ())) == 1
        }

    def _match_contents(
        self, verdicts: Sequence[VerdictRecord], rows_by_content: Mapping[str, list[int]]
    ) -> dict[int, int]:
        """Match each verdict to a different row with its content. Copies are distinguished by label."""
        matches, matched_rows = {}, set()
        # A copy with the same label is preferred to a corrected one, and then the copy at the same index.
        for label_field, is_same_copy in product(("label", "true_label", None), (True, False)):
            for verdict in (verdict for verdict in verdicts if verdict.line not in matches):
                copies = rows_by_content.get(verdict.content, [])
                for row in copies[verdict.copy_index : verdict.copy_index + 1] if is_same_copy else copies:
                    if row not in matched_rows and (
                        self.labels[row] == getattr(verdict, label_field) if label_field else len(copies) == 1
                    ):
                        matches[verdict.line] = row
                        matched_rows.add(row)
                        break
        return matches

    def _compute_population_digest(self, columns: tuple[str, ...]) -> str:
        rows = sorted(map(str.__add__, self._get_contents(columns), self.labels, strict=True))
        return _compute_digest(json.dumps(rows).encode())

    def _get_contents(self, columns: tuple[str, ...]) -> list[str]:
        """Return each row's digest of `columns`, or "" if there are no columns or one is absent."""
        if columns not in self._contents:
            has_columns = columns and set(columns) <= set(self._X.columns)
            self._contents[columns] = (
                compute_content_digests(self._X[list(columns)]) if has_columns else [""] * len(self.labels)
            )
        return self._contents[columns]


def compute_content_digests(X: pd.DataFrame) -> list[str]:
    """Return a digest of each row's numbers, followed by its other values. The file format fixes this."""
    is_numeric = np.array([dtype.kind in "iuf" for dtype in X.dtypes], bool)
    numbers = np.array(X.iloc[:, is_numeric].to_numpy(np.float64, na_value=np.nan) + 0.0, order="C")
    numbers[np.isnan(numbers)] = np.inf
    rounded_bits = (numbers.view(np.uint64) + 2 ** (IGNORED_MANTISSA_BITS - 1)) >> IGNORED_MANTISSA_BITS
    strings = X.iloc[:, ~is_numeric].astype(object).to_numpy(object, na_value="").tolist()
    return [
        _compute_digest(bits.tobytes() + " ".join("\0".join(map(str, values)).split()).encode())
        for bits, values in zip(rounded_bits.astype("<u8"), strings, strict=True)
    ]


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _group_indices[Key](keys: Iterable[Key]) -> dict[Key, list[int]]:
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        indices[key].append(index)
    return dict(indices)
