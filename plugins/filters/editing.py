"""Filters that compare a row with its nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from noisesweep import BoolArray, Count, IntArray, NoiseFilter, NoisesweepError, Table, Verdict
from noisesweep.plugins.filters.base import NO_LABEL, BaseFilter
from noisesweep.plugins.filters.neighbour_search import (
    Distance,
    find_candidate_neighbours,
    get_neighbour_labels,
)
from noisesweep.plugins.filters.rounds import IteratedFilter, RoundResult, SubsetFilter
from noisesweep.plugins.filters.votes import count_votes, find_plurality


def make_enn(k: Count = 3, scale: bool = True) -> NoiseFilter:
    """Edited nearest neighbours: rows whose label loses the vote of their k nearest neighbours."""
    return _EditedNeighboursFilter(k, _get_distance(scale))


def make_repeated_enn(k: Count = 3, scale: bool = True) -> NoiseFilter:
    """Repeated enn on the remaining rows, until no row is flagged."""
    return IteratedFilter(_EditedNeighboursFilter(k, _get_distance(scale)))


def make_aenn(k: Count = 5, scale: bool = True) -> NoiseFilter:
    """Rows that enn flags with any number of neighbours up to k."""
    return _AllKNeighboursFilter(k, _get_distance(scale))


def make_ge(k: Count = 5, agree: Count | None = None, scale: bool = True) -> NoiseFilter:
    """Generalised editing: rows whose label lacks a strong local majority."""
    if agree is not None and not k / 2 <= agree <= k:
        raise NoisesweepError(f"ge: expected agree to be between k/2 and k, with k={k}; got agree={agree}.")
    return _GeneralisedEditingFilter(k, agree or (k + 1) // 2, _get_distance(scale))


def make_tomek(scale: bool = True) -> NoiseFilter:
    """Pairs of mutual nearest neighbours whose classes differ."""
    return _TomekLinksFilter(_get_distance(scale))


@dataclass(frozen=True)
class _EditedNeighboursFilter(SubsetFilter):
    k: int
    distance: Distance

    def run_round(self, table: Table, is_active: BoolArray, rng: np.random.Generator) -> RoundResult:
        votes = get_neighbour_labels(table, self.k, self.distance, None if is_active.all() else is_active)[
            :, is_active
        ]
        y, plurality_labels = table.y[is_active], find_plurality(votes)
        return RoundResult(
            Verdict(plurality_labels != y, count_votes(votes, y, "any").scores, plurality_labels)
        )


@dataclass(frozen=True)
class _AllKNeighboursFilter(BaseFilter):
    k: int
    distance: Distance

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        votes = get_neighbour_labels(table, self.k, self.distance)
        plurality_labels: IntArray = np.array(
            [find_plurality(votes[:neighbour_count]) for neighbour_count in range(len(votes), 0, -1)]
        )
        return count_votes(plurality_labels, table.y, "any")


@dataclass(frozen=True)
class _GeneralisedEditingFilter(BaseFilter):
    """Generalised editing, in which the row itself is one of the `k` voters."""

    k: int
    agree: int
    distance: Distance

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        votes = np.vstack([table.y, get_neighbour_labels(table, self.k - 1, self.distance)])[: self.k]
        plurality_labels = find_plurality(votes)
        suggested_labels = np.where(
            (votes == plurality_labels).sum(axis=0) >= self.agree, plurality_labels, NO_LABEL
        )
        return Verdict(
            suggested_labels != table.y, count_votes(votes, table.y, "any").scores, suggested_labels
        )


@dataclass(frozen=True)
class _TomekLinksFilter(BaseFilter):
    """Tomek links. A link does not identify the wrong row, so there are no scores or suggestions."""

    distance: Distance

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        nearest_rows = find_candidate_neighbours(table, 1, self.distance).rows[:, 0]
        return Verdict(
            (nearest_rows[nearest_rows] == np.arange(len(table))) & (table.y[nearest_rows] != table.y)
        )


def _get_distance(scale: bool) -> Distance:
    return "standardised" if scale else "raw"
