"""The scores of one measure in one scenario, as an array of levels by methods by data sets."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.kinds import NONE
from noisesweep.plugins.report_sections.formatting import format_percent, round_level
from noisesweep.stats.scores import orient_scores, round_scores

type Indices = IntArray | int


class Scenario(NamedTuple):
    """A condition without its level: the noise model, and the other changes made to the training rows."""

    noise: str
    setting: str = ""
    is_realised: bool = False
    """Whether the noise model has no level, so that its realised noise rate is used as the level."""

    @property
    def clean(self) -> Scenario:
        return Scenario(NONE, self.setting)

    @property
    def key(self) -> str:
        """The scenario's name in CSV files."""
        return self._append_setting(self.noise)

    @property
    def title(self) -> str:
        noise = "no added noise" if self.noise == NONE else self.noise
        return self._append_setting(f"{noise} at its realised rate" if self.is_realised else noise)

    def format_condition(self, level: float) -> str:
        """Return the title of this scenario at `level`, which is NaN for noise without a level."""
        if self.noise == NONE:
            return self.title
        if math.isnan(level):
            return self.key
        rate = f"a realised {format_percent(level)}" if self.is_realised else format_percent(level)
        return self._append_setting(f"{self.noise} at {rate}")

    def get_csv_keys(self, level: float) -> dict[str, str | float]:
        return {"Noise": self.key, "Level": round_level(level)}

    def _append_setting(self, text: str) -> str:
        return f"{text}, with {self.setting}" if self.setting else text


@dataclass(frozen=True, eq=False)
class ScoreArray:
    """The scores on the data sets that all methods and levels have in common.

    Parameters named `level_index`, `first` and `second` are indices into `levels` and `methods`.
    """

    measure: str
    higher_is_better: bool
    scenario: Scenario
    levels: list[float]
    methods: list[str]
    datasets: list[str]
    seed_values: FloatArray
    """Shape: (levels, methods, data sets, seeds). NaN where a method lacks the level or the seed."""
    is_competitor: BoolArray
    """False for an oracle, which is shown but is not ranked."""
    excluded_datasets: list[str]
    excluded_methods: list[str]
    """The methods that were dropped at some level, because they lack some of the common data sets."""
    shares_clean_cells: bool

    @cached_property
    def values(self) -> FloatArray:
        """The means over the seeds. Shape: (levels, methods, data sets)."""
        return average_known(self.seed_values)

    @cached_property
    def means(self) -> FloatArray:
        return self.values.mean(axis=2)

    @cached_property
    def oriented_scores(self) -> FloatArray:
        """`values`, negated if lower is better."""
        return orient_scores(self.values, self.higher_is_better)

    @cached_property
    def has_score(self) -> BoolArray:
        return ~np.isnan(self.means)

    def compute_advantages(self, level_index: Indices, first: Indices, second: Indices) -> FloatArray:
        """Return the lead of `first` over `second` on each data set, averaged over the seeds they share.

        The result is NaN for a data set on which they share no seed.
        """
        differences = self.seed_values[level_index, first] - self.seed_values[level_index, second]
        return orient_scores(average_known(differences), self.higher_is_better)

    def find_unpaired_methods(self, level_index: int) -> list[tuple[int, int]]:
        """Return the pairs of methods that have scores at this level but share no seed on some data set."""
        if self.seed_values.shape[-1] == 1:
            return []
        methods = np.flatnonzero(self.has_score[level_index])
        has_seed = ~np.isnan(self.seed_values[level_index, methods]).swapaxes(0, 1)
        is_unpaired = np.triu(~(has_seed @ has_seed.swapaxes(1, 2)).all(axis=0))
        return [(methods[first], methods[second]) for first, second in np.argwhere(is_unpaired)]

    def rank_competitors(self, level_index: int) -> IntArray:
        """Return the indices of the competitors with a score at this level, best mean first."""
        order = np.argsort(-round_scores(self.oriented_scores[level_index].mean(axis=1)), kind="stable")
        return order[(self.has_score[level_index] & self.is_competitor)[order]]

    def select_best_methods(self, max_count: int) -> IntArray:
        """Return the sorted indices of the `max_count` methods with the best means over all levels."""
        mean_scores = np.nanmean(self.oriented_scores.mean(axis=2), axis=0)
        return np.sort(np.argsort(-mean_scores, kind="stable")[:max_count])

    def select_levels(self, max_count: int) -> IntArray:
        """Return the indices of up to `max_count` evenly spaced levels, including the highest."""
        return np.unique(np.linspace(len(self.levels) - 1, 0, max_count).round().astype(np.int64))

    def get_scenario(self, level_index: int) -> Scenario:
        """Return the scenario of this level, which for shared clean cells is the clean scenario."""
        is_shared = self.shares_clean_cells and self.levels[level_index] == 0
        return self.scenario.clean if is_shared else self.scenario

    def format_condition(self, level_index: int) -> str:
        return self.get_scenario(level_index).format_condition(self.levels[level_index])

    def get_condition_key(self, level_index: int) -> tuple:
        """Return a key that is equal for two arrays that hold the same clean cells."""
        scenario = self.get_scenario(level_index)
        return scenario, self.levels[level_index], tuple(self.datasets), tuple(self.methods)


def average_known(values: FloatArray) -> FloatArray:
    """Return the mean over the last axis, ignoring NaN, without a warning if all entries are NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)


def find_common_datasets(has_score: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Return a mask of the series to keep, and a mask of the data sets (the last axis) that they all have.

    Series are dropped, starting with the one that has the fewest data sets, until some data set is common.
    """
    series = has_score.reshape(-1, has_score.shape[-1])
    order = np.argsort(-series.sum(axis=1), kind="stable")
    intersections = np.logical_and.accumulate(series[order])
    is_common = intersections[max(int(intersections.any(axis=1).sum()) - 1, 0)]
    return (has_score[..., is_common].all(axis=-1) & is_common.any()), is_common


def collect_levels(arrays: list[ScoreArray]) -> list[float]:
    return sorted({level for array in arrays for level in array.levels})


def list_conditions(arrays: list[ScoreArray]) -> list[tuple[ScoreArray, int]]:
    """Return each array with each level index, listing shared clean cells only once."""
    conditions: dict[tuple, tuple[ScoreArray, int]] = {}
    for array in arrays:
        for level_index in range(len(array.levels)):
            conditions.setdefault(array.get_condition_key(level_index), (array, level_index))
    return list(conditions.values())
