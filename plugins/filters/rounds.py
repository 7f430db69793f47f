"""Iterated filtering, in which each round excludes the rows that earlier rounds removed."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from noisesweep import BoolArray, IntArray, Table, Verdict
from noisesweep.plugins._shared.counts import snap_to_half_integers
from noisesweep.plugins.filters.base import BaseFilter, has_multiple_classes_and_groups, make_full_mask


class RoundResult(NamedTuple):
    """The result of one round.

    verdict: the verdict on the active rows, with scores and suggested labels.
    retained_rows: the indices of rows to keep and to exclude from later rounds.
    """

    verdict: Verdict
    retained_rows: IntArray = np.zeros(0, dtype=np.int64)


class SubsetFilter(BaseFilter):
    """A filter that can run on any subset of a table's rows, and can therefore be iterated."""

    @abstractmethod
    def run_round(self, table: Table, is_active: BoolArray, rng: np.random.Generator) -> RoundResult: ...

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        return self.run_round(table, make_full_mask(table), rng).verdict


@dataclass(frozen=True)
class IteratedFilter(BaseFilter):
    """Repeats `step` until `max_idle_rounds` consecutive rounds each flag at most `idle_fraction` of rows.

    A row has the score and the suggested label of the last round in which it was active.
    """

    step: SubsetFilter
    max_idle_rounds: int = 1
    idle_fraction: float = 0

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        is_active, idle_round_count = make_full_mask(table), 0
        is_suspect, scores, suggested_labels = ~is_active, np.zeros(len(table)), table.y.copy()
        while idle_round_count < self.max_idle_rounds and has_multiple_classes_and_groups(table, is_active):
            verdict, retained_rows = self.step.run_round(table, is_active, rng)
            assert verdict.scores is not None and verdict.suggested is not None
            is_suspect[is_active], scores[is_active], suggested_labels[is_active] = (
                verdict.suspects,
                verdict.scores,
                verdict.suggested,
            )
            is_active[is_suspect] = is_active[retained_rows] = False
            idle_round_count = (
                idle_round_count + 1
                if verdict.suspects.sum() <= snap_to_half_integers(self.idle_fraction * len(table))
                else 0
            )
        return Verdict(is_suspect, scores, suggested_labels)
