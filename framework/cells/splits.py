"""A data set's training and test rows under a protocol."""

import copy
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from noisesweep.cells.digests import compute_digest, compute_table_digest, derive_seed
from noisesweep.components.stages import Splitter
from noisesweep.components.table import IntArray, Table
from noisesweep.errors import PluginError


@dataclass(frozen=True)
class Protocol:
    folds: Annotated[int, Interval(ge=2, le=10_000)] = 5
    repeats: Annotated[int, Interval(ge=1, le=1_000)] = 5
    inject: Literal["fold", "dataset"] = "fold"


@dataclass(frozen=True, eq=False)
class LoadedData:
    """A data set as a sweep holds it.

    rows: each row's index in its source.
    fixed_test_row_count: how many of the last rows came from `test_set`.
    """

    name: str
    table: Table
    source: str | None
    rows: IntArray
    fixed_test_row_count: int = 0

    @cached_property
    def digest(self) -> str:
        return compute_table_digest(self.table)


class Split(NamedTuple):
    """The sorted row indices of one fold. `train` is None if it is the complement of `test`."""

    number: int
    repeat: int
    fold: int
    train: IntArray | None
    test: IntArray

    def get_training_rows(self, row_count: int) -> IntArray:
        return np.delete(np.arange(row_count), self.test) if self.train is None else self.train


@dataclass(frozen=True, eq=False)
class Splits:
    """All splits of a data set. `key` digests the row indices, so it reflects any change to a splitter.

    table: the data with the splitter's groups. decline_reason: why there are no splits.
    notes: added to the notes of each cell.
    """

    data: LoadedData
    table: Table
    protocol: Protocol
    seed: int
    splits: tuple[Split, ...]
    decline_reason: str | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def table_key(self) -> str:
        table = self.table
        arrays = [
            table.groups,
            self.data.rows,
            *table.observed.values(),
            *[table.time] * (table.time is not None),
        ]
        return compute_digest(self.data.digest, list(table.observed), _hash_arrays(arrays))

    @cached_property
    def key(self) -> str:
        rows = _hash_arrays(rows for split in self.splits for rows in (split.train, split.test))
        return compute_digest(self.table_key, self.protocol.folds, self.protocol.repeats, self.seed, rows)

    def count_group_overlap(self, groups: IntArray) -> int:
        """Return the number of rows that are tested in a split whose training rows include their group."""
        is_overlapping = np.zeros(len(groups), np.bool_)
        for split in self.splits:
            training_groups = groups[split.get_training_rows(len(groups))]
            is_overlapping[split.test] |= np.isin(groups[split.test], training_groups)
        return int(np.count_nonzero(is_overlapping))


def compute_splits(
    data: LoadedData, table: Table, splitter: Splitter, protocol: Protocol, seed: int
) -> Splits:
    """Run `splitter` on `table`, the data with the splitter's groups, once for each repeat."""
    splits: list[Split] = []
    repeat_count = protocol.repeats if splitter.repeatable else 1
    for repeat in range(repeat_count):
        rng = np.random.default_rng(derive_seed("folds", seed=seed, repeat=repeat))
        for fold, pair in enumerate(copy.deepcopy(splitter).split(table, protocol.folds, rng)):
            train, test = validate_split(pair, len(table))
            is_complement = (np.bincount(np.concatenate([train, test]), minlength=len(table)) == 1).all()
            splits.append(Split(len(splits), repeat, fold, None if is_complement else train, test))
    if not splits:
        raise PluginError("expected split() to return at least one pair of training and test rows; got none")
    protocol = replace(protocol, folds=len(splits) // repeat_count, repeats=repeat_count)
    return Splits(data, table, protocol, seed, tuple(splits))


def validate_split(pair: tuple[Any, Any], row_count: int) -> tuple[IntArray, IntArray]:
    """Return a splitter's training and test rows as sorted, disjoint indices."""
    train, test = (validate_row_indices(rows, row_count) for rows in pair)
    if (is_in_both := np.isin(test, train, kind="table")).any():
        raise PluginError(f"row {test[is_in_both][0]} is in both the training and the test rows")
    return train, test


def validate_row_indices(rows: Any, row_count: int) -> IntArray:
    """Return the rows that a component chose, as a boolean mask or as indices, as sorted indices."""
    rows = np.asarray(rows)
    if rows.dtype == np.bool_ and rows.shape == (row_count,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise PluginError(f"expected at least one of the {row_count} rows; got no rows")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= row_count:
        raise PluginError(
            f"expected a boolean mask of shape ({row_count},) or indices in [0, {row_count}); "
            f"got dtype={rows.dtype}, shape={rows.shape}"
        )
    return np.sort(rows).astype(np.int32)


def _hash_arrays(arrays: Iterable[NDArray[Any] | None]) -> str:
    return hashlib.sha256(
        b"|".join(b"" if array is None else array.tobytes() for array in arrays)
    ).hexdigest()
