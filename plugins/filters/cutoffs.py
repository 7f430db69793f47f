"""Cut-offs that convert scores to suspect masks."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Share, Table, Verdict
from noisesweep.plugins._shared.counts import fraction_to_count, invert_permutation, rank_within_groups
from noisesweep.plugins.filters.base import BaseFilter

# "noise_rate" stands for the true fraction of wrong labels, which only a sweep can supply.
FlaggedFraction = Share | Literal["noise_rate"]


def apply_fraction_cutoff(base_filter: BaseFilter, fraction: FlaggedFraction | None) -> BaseFilter:
    """Return `base_filter`, or a filter that flags its highest-scoring `fraction` of the rows."""
    return base_filter if fraction is None else _TopFractionFilter(base_filter, fraction)


class FractionFilter(BaseFilter):
    """Base class of the filters that flag the highest-scoring `fraction` of the rows."""

    fraction: FlaggedFraction

    @property
    def needs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("noise_rate",) if self.fraction == "noise_rate" else ()

    def _select_fraction(self, table: Table, scores: FloatArray, rng: np.random.Generator) -> BoolArray:
        fraction = table.inputs["noise_rate"] if self.needs else self.fraction
        return select_highest(scores, fraction_to_count(fraction, len(table)), rng)


@dataclass(frozen=True)
class _TopFractionFilter(FractionFilter):
    base_filter: BaseFilter
    fraction: FlaggedFraction

    @property
    def provides(self) -> tuple[str, ...]:
        return self.base_filter.provides

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        verdict = self.base_filter._compute_verdict(table, rng)
        assert verdict.scores is not None
        return replace(verdict, suspects=self._select_fraction(table, verdict.scores, rng))


def select_highest(scores: FloatArray, count: int, rng: np.random.Generator) -> BoolArray:
    """Return a mask of the `count` rows of highest score."""
    return _rank_scores(scores, rng) < count


def select_highest_by_label(
    scores: FloatArray, y: IntArray, counts: IntArray, rng: np.random.Generator
) -> BoolArray:
    """Return a mask of the `counts[label]` rows of highest score within each label."""
    return rank_within_groups(_rank_scores(scores, rng), y) < counts[y]


def select_upper_cluster(scores: FloatArray) -> BoolArray:
    """Return a mask of the higher cluster of `scores` under exact one-dimensional 2-means."""
    sorted_scores = np.sort(scores)
    lower_sizes = np.arange(1, len(scores))
    between_cluster_variances = (sorted_scores - sorted_scores.mean()).cumsum()[:-1] ** 2 / (
        lower_sizes * lower_sizes[::-1]
    )
    return scores > sorted_scores[between_cluster_variances.argmax()]


def _rank_scores(scores: FloatArray, rng: np.random.Generator) -> IntArray:
    """Rank `scores` in descending order. Ties are broken at random, as files are often sorted by class."""
    return invert_permutation(np.lexsort((rng.permutation(len(scores)), -scores)))
