"""Random splits, stratified on the labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from noisesweep import BoolArray, IntArray, NoisesweepError, Splitter, Table
from noisesweep.plugins._shared.counts import fraction_to_count
from noisesweep.plugins._shared.duplicate_rows import group_duplicate_rows
from noisesweep.plugins._shared.folds import assign_folds

type MaskPairs = Iterator[tuple[BoolArray, BoolArray]]

# A holdout split assigns groups to at most this many folds, and tests a fraction of those folds.
_MAX_HOLDOUT_FOLDS = 100


class GroupedSplitter(Splitter):
    """Stratified folds that keep a group's rows, and copies of a row, together."""

    def get_groups(self, table: Table) -> IntArray | None:
        return group_duplicate_rows(table)

    def split(self, table: Table, folds: int, rng: np.random.Generator) -> MaskPairs:
        _count_units(table, min_count=folds)
        fold_indices = assign_folds(table.y, folds, rng, table.groups)
        return ((fold_indices != fold, fold_indices == fold) for fold in range(folds))

    def split_inner(self, table: Table, folds: int, rng: np.random.Generator) -> MaskPairs:
        """Return up to `folds` stratified folds, and none if the table has a single group."""
        fold_indices = assign_folds(table.y, folds, rng, table.groups)
        masks = (fold_indices == fold for fold in np.unique(fold_indices))
        return ((~is_test, is_test) for is_test in masks if not is_test.all())


class StratifiedSplitter(GroupedSplitter):
    """Stratified folds that ignore groups and copies, as most published studies do."""

    def get_groups(self, table: Table) -> None:
        return None


@dataclass
class HoldoutSplitter(GroupedSplitter):
    """One stratified test set for each repeat. It keeps groups and copies together."""

    test_share: Annotated[float, Interval(gt=0, lt=1)] = 0.25

    def split(self, table: Table, folds: int, rng: np.random.Generator) -> MaskPairs:
        unit_count = _count_units(table, min_count=2)
        fold_count = unit_count if table.groups is None else min(unit_count, _MAX_HOLDOUT_FOLDS)
        test_fold_count = min(max(fraction_to_count(self.test_share, fold_count), 1), fold_count - 1)
        # Evenly spaced folds hold each class in proportion.
        test_folds = ((np.arange(test_fold_count) + rng.random()) * fold_count / test_fold_count).astype(int)
        is_test = np.isin(assign_folds(table.y, fold_count, rng, table.groups), test_folds)
        yield ~is_test, is_test


def _count_units(table: Table, min_count: int) -> int:
    """Return the number of groups, or of rows if there are no groups. Raise if it is below `min_count`."""
    count, unit = (len(table), "rows") if table.groups is None else (len(np.unique(table.groups)), "groups")
    if count < min_count:
        raise NoisesweepError(f"{min_count} folds need as many {unit}, and there are {count}")
    return count
