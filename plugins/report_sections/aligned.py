"""The cells of one protocol, aligned so that all means that are compared cover the same data sets."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from noisesweep import FloatArray, IntArray, NoisesweepError, ReportSection, TwinMetric
from noisesweep.errors import make_unknown_name_error
from noisesweep.kinds import NONE, Kind
from noisesweep.plugins.report_sections.formatting import ZERO_RATE_LEVEL
from noisesweep.plugins.report_sections.metrics import build_installed_metrics, select_detection_metrics
from noisesweep.plugins.report_sections.names import ORACLE, apply_display_names
from noisesweep.plugins.report_sections.score_array import (
    Scenario,
    ScoreArray,
    average_known,
    find_common_datasets,
)
from noisesweep.report import ReportInput, Section
from noisesweep.stats.cells import (
    FINISHED,
    METHOD_COLUMNS,
    format_search_spaces,
    get_finished_scores,
    get_parameter_columns,
    rank_names,
    relabel_cells,
)

DEFAULT_METRIC = "accuracy"
MAX_ARRAY_SIZE = 20_000_000

type MethodComponents = dict[str, str]
"""A method's component on each method axis."""


class FoldScores(NamedTuple):
    """The scores behind one data set's means: those of its folds if known, and otherwise of its seeds."""

    scores: FloatArray
    """Shape: (levels, methods, folds)."""
    test_ratio: float | None
    """Test rows divided by training rows. None if the scores are by seed, on which no test is run."""
    seed_indices: IntArray
    repeat_indices: IntArray


class AlignedResults:
    """The cells of `source` under their display names, as ScoreArrays.

    Seeds are repeats: a score is their mean, and is missing if any of them is unfinished.
    """

    def __init__(self, source: ReportInput) -> None:
        self.source = source
        cells = source.cells.reset_index(drop=True)
        self.original_cells = cells.assign(original_method=cells.get("original_method", cells["method"]))
        self.cells = cells = _assign_realised_levels(apply_display_names(self.original_cells, source.names))
        self.datasets: list[str] = cells["dataset"].unique().tolist()
        self.components = list_method_components(cells, self.original_cells)
        self.methods = list(self.components)
        self.oracles = set(cells.loc[cells["filter_name"] == ORACLE, "method"])
        if source.metric and source.metric not in source.metrics:
            raise make_unknown_name_error("metric", source.metric, source.metrics)
        metrics = sorted(
            source.metrics, key=lambda metric: (metric != source.metric, metric != DEFAULT_METRIC)
        )
        self.metrics = [metric for metric in metrics if self.has_measure(metric)]
        self._levels = cells["level"].to_numpy()
        self._method_indices = pd.Index(self.methods).get_indexer(cells["method"])
        self._dataset_indices = pd.Index(self.datasets).get_indexer(cells["dataset"])
        seed_ranks = rank_names(cells["seed"]).groupby(cells["dataset"]).rank(method="dense")
        self._seed_indices = seed_ranks.to_numpy(np.int64) - 1
        groups = cells.groupby(list(Scenario._fields), sort=False).indices.items()
        self._scenario_rows = {
            Scenario(*key): rows for key, rows in sorted(groups, key=lambda group: group[1][0])
        }
        self._arrays: dict[tuple[str, bool], list[ScoreArray]] = {}
        self._fold_scores: dict[ScoreArray, list[FoldScores]] = {}

    @property
    def main_arrays(self) -> list[ScoreArray]:
        """The arrays of the requested metric, which defaults to accuracy, or else to the first."""
        return self.get_arrays(self.metrics[0]) if self.metrics else []

    @cached_property
    def control(self) -> str | None:
        is_control = self.cells["original_method"] == self.source.control
        return next(iter(self.cells.loc[is_control, "method"]), None)

    @cached_property
    def twin_bases(self) -> dict[str, str]:
        """The base metric of each metric that compares a cell with its clean twin."""
        metrics = build_installed_metrics().items()
        bases = {name: metric.base for name, metric in metrics if isinstance(metric, TwinMetric)}
        bases |= self.source.twins
        return {
            metric: base
            for metric in self.metrics
            if (base := bases.get(metric) or bases.get(metric.partition(".")[0]))
        }

    @cached_property
    def detection_metrics(self) -> list[str]:
        return select_detection_metrics(self.source.metrics)

    @cached_property
    def by_detector(self) -> AlignedResults | None:
        """These results with one method per detector, whatever its action and learner. None without filters.

        A tuned filter keeps its learner, on which the chosen parameters depend.
        """
        cells = self.original_cells
        cells = cells[(cells["filter"] != NONE) & (cells["status"] == FINISHED)]
        if cells.empty:
            return None
        cells = cells.drop(columns="filter.action", errors="ignore")
        spaces = zip(format_search_spaces(cells), cells["filter_name"], strict=True)
        is_untuned = np.array([f"{name}." not in space and "filter" not in space for space, name in spaces])
        for kind in (Kind.LEARNER.key, Kind.ENSEMBLE.key, Kind.TUNER.key):
            cells.loc[is_untuned, f"{kind}_name"] = NONE
            for column in get_parameter_columns(cells, kind):
                cells[column] = cells[column].astype(object).mask(is_untuned)
        return AlignedResults(replace(self.source, cells=relabel_cells(cells, METHOD_COLUMNS)))

    @property
    def main_view(self) -> AlignedResults:
        """The results to compare on the main metric: by detector for a detection metric, else by method."""
        is_detection_metric = bool(self.metrics) and self.metrics[0] in self.detection_metrics
        return (is_detection_metric and self.by_detector) or self

    @cached_property
    def folds(self) -> pd.DataFrame:
        """A row per fold, in canonical order, with the index of its cell in the column `row`."""
        if self.source.folds is None or "cell" not in self.cells or (folds := self.source.folds()).empty:
            return pd.DataFrame()
        rows = self.cells[["cell"]].reset_index(names="row")
        folds = rows.merge(folds.drop(columns="row", errors="ignore"), on="cell")
        return folds.sort_values(["row", "repeat", "fold"], ignore_index=True)

    def has_measure(self, measure: str) -> bool:
        return measure in self.cells and bool(get_finished_scores(self.cells, measure).notna().any())

    def get_display_names(self, column: str) -> dict[str, str]:
        """Return the display name of each original name in `column`."""
        return dict(zip(self.original_cells[column], self.cells[column], strict=True))

    def find_variant(self, method: str, kind: str, component: str) -> str | None:
        """Return the method that differs from `method` only in having `component` as its `kind`."""
        return self._methods_by_components.get(tuple({**self.components[method], kind: component}.values()))

    def iterate_conditions(self, measure: str) -> Iterator[tuple[Scenario, float, FloatArray]]:
        """Yield each scenario and level that has a score, with all its scores: (methods, data sets)."""
        scores = get_finished_scores(self.cells, measure).to_numpy()
        for scenario, rows in sorted(self._scenario_rows.items(), key=lambda item: item[0].noise != NONE):
            levels = np.unique(self._levels[rows])
            values = average_known(self._arrange_scores(scores, rows, levels))
            for level, level_values in zip(levels.tolist(), values, strict=True):
                if not np.isnan(level_values).all():
                    yield scenario, level, level_values

    def get_arrays(self, measure: str, *, noisy_only: bool = False) -> list[ScoreArray]:
        """Return an array for each scenario that has a score for `measure`."""
        if (measure, noisy_only) not in self._arrays:
            self._arrays[measure, noisy_only] = self._build_arrays(measure, noisy_only)
        return self._arrays[measure, noisy_only]

    def get_fold_scores(self, array: ScoreArray) -> list[FoldScores]:
        """Return the FoldScores of each data set of `array`."""
        if array not in self._fold_scores:
            if has_folds := array.measure in self.folds:
                folds = self.folds
            else:
                scores = {array.measure: get_finished_scores(self.cells, array.measure)}
                folds = pd.DataFrame({"row": self.cells.index, "repeat": 0, "fold": 0, **scores})
            folds = folds[folds["row"].isin(self.get_rows(array))]
            datasets = pd.Index(self.datasets)[self._dataset_indices[folds["row"]]]
            dataset_folds = dict(iter(folds.groupby(datasets.to_numpy())))
            self._fold_scores[array] = [
                self._arrange_folds(array, dataset_folds.get(dataset, folds[:0]), has_folds)
                for dataset in array.datasets
            ]
        return self._fold_scores[array]

    def get_rows(self, array: ScoreArray) -> IntArray:
        """Return the indices of the cells behind `array`."""
        rows = self._get_scenario_rows(array.scenario)
        cells = self.cells.iloc[rows]
        is_included = cells["dataset"].isin(array.datasets) & cells["method"].isin(array.methods)
        return rows[is_included & cells["level"].isin(array.levels)]

    @cached_property
    def _methods_by_components(self) -> dict[tuple[str, ...], str]:
        return {tuple(components.values()): method for method, components in self.components.items()}

    def _arrange_folds(self, array: ScoreArray, folds: pd.DataFrame, has_folds: bool) -> FoldScores:
        rows = folds["row"].to_numpy()
        level_indices = np.searchsorted(array.levels, self._levels[rows])
        method_indices = pd.Index(array.methods).get_indexer(self.methods)[self._method_indices[rows]]
        split_keys = np.c_[self._seed_indices[rows], folds[["repeat", "fold"]]].astype(np.int64)
        _, first_rows, split_indices = np.unique(
            np.ravel_multi_index(split_keys.T, split_keys.max(axis=0, initial=0) + 1), True, True
        )
        scores = np.full((len(array.levels), len(array.methods), len(first_rows)), np.nan)
        scores[level_indices, method_indices, split_indices] = folds[array.measure].to_numpy(float)
        scores[~array.has_score] = np.nan
        test_ratio = _compute_test_ratio(folds) if has_folds and len(first_rows) > 1 else None
        return FoldScores(scores, test_ratio, split_keys[first_rows, 0], split_keys[first_rows, 1])

    def _build_arrays(self, measure: str, noisy_only: bool) -> list[ScoreArray]:
        if not self.has_measure(measure):
            return []
        scores = get_finished_scores(self.cells, measure).to_numpy()
        if noisy_only:
            scores = np.where(self._levels > 0, scores, np.nan)

        def build_each(scenarios: list[Scenario]) -> list[ScoreArray]:
            return [
                array for scenario in scenarios if (array := self._build_array(measure, scenario, scores))
            ]

        candidates = build_each([scenario for scenario in self._scenario_rows if scenario.noise != NONE])
        arrays = [array for array in candidates if array.levels[-1] > 0]
        # A setting with no noisy score is represented by its clean cells.
        for setting in self.cells["setting"].unique():
            if all(array.scenario.setting != setting for array in arrays):
                clean_arrays = build_each(
                    [key for key in self._scenario_rows if key == Scenario(NONE, setting)]
                )
                arrays += (
                    clean_arrays + [array for array in candidates if array.scenario.setting == setting]
                )[:1]
        return arrays

    def _shares_clean_cells(self, scenario: Scenario) -> bool:
        return scenario.noise == NONE or bool(self._levels[self._scenario_rows[scenario]].all())

    def _get_scenario_rows(self, scenario: Scenario) -> IntArray:
        """Return the indices of the cells of `scenario`, including the clean cells that it shares."""
        rows = self._scenario_rows[scenario]
        if (
            scenario.noise != NONE
            and scenario.clean in self._scenario_rows
            and self._shares_clean_cells(scenario)
        ):
            return np.concatenate([self._scenario_rows[scenario.clean], rows])
        return rows

    def _arrange_scores(self, scores: FloatArray, rows: IntArray, levels: FloatArray) -> FloatArray:
        """Return the `scores` of `rows` with shape (levels, methods, data sets, seeds).

        If one seed of a cell has no score, all its seeds are NaN.
        """
        shape = (len(levels), len(self.methods), len(self.datasets), int(self._seed_indices.max()) + 1)
        if (size := math.prod(shape)) > MAX_ARRAY_SIZE:
            raise NoisesweepError(
                "The table is too sparse to compare: its levels, methods, data sets and seeds have the "
                f"shape {shape}, with over {MAX_ARRAY_SIZE:,} entries."
            )
        axes = (self._method_indices, self._dataset_indices, self._seed_indices)
        level_indices = np.searchsorted(levels, self._levels[rows])
        flat_indices = np.ravel_multi_index((level_indices, *(indices[rows] for indices in axes)), shape)
        sums = np.bincount(flat_indices, scores[rows], size).reshape(shape)
        sums[np.isnan(sums).any(axis=-1)] = np.nan
        with np.errstate(invalid="ignore"):
            return sums / np.bincount(flat_indices, minlength=size).reshape(shape)

    def _build_array(self, measure: str, scenario: Scenario, scores: FloatArray) -> ScoreArray | None:
        rows = self._get_scenario_rows(scenario)
        levels = np.unique(self._levels[rows])
        seed_values = self._arrange_scores(scores, rows, levels)
        has_score = np.asarray((~np.isnan(seed_values)).any(axis=-1))
        if not has_score.any():
            return None
        # A method that has only clean scores here does not restrict the common data sets.
        restricts_datasets = has_score[levels > 0].any(axis=(0, 2)) | ~has_score[levels > 0].any()
        _, is_common = find_common_datasets(has_score[:, restricts_datasets])
        is_complete = np.asarray(has_score[..., is_common].all(axis=-1))
        seed_values[~is_complete] = np.nan
        methods = _select_names(self.methods, is_complete.any(axis=0))
        is_competitor = np.array([method not in self.oracles for method in methods])
        return ScoreArray(
            measure=measure,
            higher_is_better=self.source.metrics.get(measure, False),
            scenario=scenario,
            levels=levels[is_complete.any(axis=1)].tolist(),
            methods=methods,
            datasets=_select_names(self.datasets, is_common),
            seed_values=seed_values[np.ix_(is_complete.any(axis=1), is_complete.any(axis=0), is_common)],
            is_competitor=is_competitor | ~is_competitor.any(),
            excluded_datasets=_select_names(self.datasets, ~is_common),
            excluded_methods=_select_names(self.methods, (has_score.any(axis=2) & ~is_complete).any(axis=0)),
            shares_clean_cells=self._shares_clean_cells(scenario),
        )


align_results = lru_cache(maxsize=1)(AlignedResults)
"""AlignedResults, cached so that all sections of a protocol share one instance."""


class AlignedSection(ReportSection):
    """A section that is omitted if no cell has a score.

    If `compares_main_metric`, `build_from_results` receives the `main_view` of the results.
    """

    compares_main_metric = False

    def build(self, results: ReportInput) -> Section | None:
        aligned_results = align_results(results)
        if self.compares_main_metric:
            aligned_results = aligned_results.main_view
        return self.build_from_results(aligned_results) if aligned_results.main_arrays else None

    @abstractmethod
    def build_from_results(self, results: AlignedResults) -> Section | None: ...


def list_method_components(cells: pd.DataFrame, original_cells: pd.DataFrame) -> dict[str, MethodComponents]:
    """Return the components of each method of `cells`, in natural order of the names in `original_cells`."""
    is_first = ~cells["method"].duplicated()
    order = np.lexsort([rank_names(original_cells.loc[is_first, kind]) for kind in reversed(METHOD_COLUMNS)])
    return cells[is_first].set_index("method")[METHOD_COLUMNS].iloc[order].to_dict("index")


def _assign_realised_levels(cells: pd.DataFrame) -> pd.DataFrame:
    """Set the level of noise that has none to its realised rate, averaged over the data sets."""
    cells = cells.assign(is_realised=cells["level"].isna())
    for (noise, _), group in cells[cells["is_realised"]].groupby(["noise", "setting"]):
        rates = get_finished_scores(group.reindex(columns=["status", "noise_rate"]), "noise_rate")
        rate = rates.groupby(group["dataset"]).mean().mean()
        if np.isnan(rate) and (group["status"] == FINISHED).any():
            raise NoisesweepError(f"Expected a level or a noise_rate for the noise {noise!r}; got neither.")
        rounded_rate = round(rate, 3) if rate >= 0.001 else float(f"{rate:.1g}")
        cells.loc[group.index, "level"] = np.fmax(rounded_rate, ZERO_RATE_LEVEL)
    return cells


def _compute_test_ratio(folds: pd.DataFrame) -> float | None:
    sizes = folds.reindex(columns=["test_rows", "train_rows"]).mean()
    if sizes.notna().all():
        return sizes["test_rows"] / sizes["train_rows"]
    return 1 / (fold_count - 1) if (fold_count := folds["fold"].nunique()) > 1 else None


def _select_names(names: list[str], mask: ArrayLike) -> list[str]:
    return [names[index] for index in np.flatnonzero(mask)]
