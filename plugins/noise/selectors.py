"""Row selectors, which return a mask of the rows to corrupt.

The number of random draws does not depend on the level. With one seed, a higher level therefore selects a
superset of the rows of a lower one. `Pooled` is the exception, because its pool grows with the level.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Table
from noisesweep.plugins._shared.counts import (
    fraction_to_count,
    invert_permutation,
    rank_within_groups,
    round_half_even,
)
from noisesweep.plugins._shared.supports import Composite
from noisesweep.plugins.noise.scores import Score

Selector = Callable[[Table, float, np.random.Generator], BoolArray]
Counts = Callable[[Table, float], FloatArray]


class Ranking(Composite, ABC):
    """Base class that ranks the rows and selects the first round(level * rows).

    If `exact` is false, the count is binomial.
    """

    exact: bool = True

    @abstractmethod
    def rank_rows(self, table: Table, rng: np.random.Generator) -> IntArray:
        """Return each row's rank, counted from 0."""

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        ranks = self.rank_rows(table, rng)
        return ranks < (
            fraction_to_count(level, len(table)) if self.exact else (rng.random(len(table)) < level).sum()
        )

    def select_by_group(
        self, table: Table, groups: IntArray, counts: FloatArray, rng: np.random.Generator
    ) -> BoolArray:
        """Select the first round(counts[g]) rows of each group g, or all its rows if it has fewer."""
        ranks = rank_within_groups(self.rank_rows(table, rng), groups)
        if self.exact:
            return ranks < round_half_even(counts)[groups]
        is_success = rng.random(len(table)) * np.bincount(groups)[groups] < np.asarray(counts)[groups]
        return ranks < np.bincount(groups, is_success)[groups]


@dataclass(frozen=True)
class Random(Ranking):
    """Selects rows uniformly at random."""

    exact: bool = True

    def rank_rows(self, table: Table, rng: np.random.Generator) -> IntArray:
        return rng.permutation(len(table))


@dataclass(frozen=True)
class Top(Ranking):
    """Selects the rows of highest `score`, or `lowest`. Ties go to the lower index, and NaN ranks last."""

    score: Score
    lowest: bool = False

    def rank_rows(self, table: Table, rng: np.random.Generator) -> IntArray:
        scores = np.asarray(self.score(table), dtype=np.float64)
        return invert_permutation(np.argsort(scores if self.lowest else -scores, kind="stable"))


@dataclass(frozen=True)
class Weighted(Ranking):
    """Samples without replacement, in proportion to exp(log_weight(score)). Zero weights rank last."""

    score: Score
    log_weight: Callable[[FloatArray], FloatArray] = np.log
    exact: bool = True

    def rank_rows(self, table: Table, rng: np.random.Generator) -> IntArray:
        scores = self.score(table)
        with np.errstate(divide="ignore"):
            log_weights = self.log_weight(scores)
        # Sorting log weights plus Gumbel noise samples without replacement, and cannot underflow.
        gumbel_noise = rng.gumbel(size=len(table))
        return invert_permutation(np.lexsort((-gumbel_noise, -(log_weights + gumbel_noise))))


@dataclass(frozen=True)
class Apportioned(Ranking):
    """Selects random rows with class rates proportional to `rates(table)`, until a class is exhausted.

    `Weighted` would flatten the rates, because sampling without replacement depletes the high-rate classes.
    """

    rates: Callable[[Table], FloatArray]
    exact: bool = True

    def rank_rows(self, table: Table, rng: np.random.Generator) -> IntArray:
        random_ranks = rng.permutation(len(table))
        quotas = (self.rates(table) * table.class_sizes)[table.y]
        with np.errstate(divide="ignore"):
            priorities = (rank_within_groups(random_ranks, table.y) + 0.5) / quotas  # Webster's method.
        return invert_permutation(np.lexsort((random_ranks, priorities)))


@dataclass(frozen=True)
class ByClass(Composite):
    """Selects `counts(table, level)` rows of each class, rounded, in the order that `within` ranks them."""

    counts: Counts
    within: Ranking = Random()

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        return self.within.select_by_group(table, table.y, self.counts(table, level), rng)


def class_rates(profile: Callable[[Table], np.ndarray], within: Ranking | None = None) -> Selector:
    """Return a selector whose rate in each class is the level times its entry in `profile(table)`."""
    return ByGroup(lambda table: table.y, profile, within or Random())


@dataclass(frozen=True)
class ByGroup(Composite):
    """Selects from each group at the level, times the group's entry in `profile(table)` if there is one.

    `groups(table)` returns each row's group index, or -1 for a row that is never selected.
    """

    groups: Callable[[Table], IntArray]
    profile: Callable[[Table], np.ndarray] | None = None
    within: Ranking = Random()

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        groups = self.groups(table) + 1
        rates = np.ones(groups.max()) if self.profile is None else self.profile(table)
        counts = level * np.append(0, rates) * np.bincount(groups, minlength=len(rates) + 1)
        return self.within.select_by_group(table, groups, counts, rng)


@dataclass(frozen=True)
class Pooled(Composite):
    """Selects round(level * rows) rows from those that `pool` selects at `level + slack`."""

    pool: Selector
    slack: float
    within: Ranking = Random()

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        pool_indicators = self.pool(table, min(1, level + self.slack), rng).astype(np.int64)
        return self.within.select_by_group(table, pool_indicators, np.array([0, level * len(table)]), rng)


@dataclass(frozen=True)
class Coin(Composite):
    """Selects each row independently, with probability `level * probabilities(table, rng)`."""

    probabilities: Callable[[Table, np.random.Generator], FloatArray]

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        return rng.random(len(table)) < level * self.probabilities(table, rng)
