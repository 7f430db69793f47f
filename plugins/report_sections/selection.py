"""Selection of the scenarios and methods that figures show, when there are too many to read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from noisesweep.plugins.report_sections import figures
from noisesweep.plugins.report_sections.aligned import (
    AlignedResults,
    MethodComponents,
    list_method_components,
)
from noisesweep.plugins.report_sections.formatting import format_measure_name, join_names
from noisesweep.plugins.report_sections.score_array import Scenario, ScoreArray
from noisesweep.report import Figure

MAX_SCENARIOS = 4
MAX_METHODS = 12


@dataclass(frozen=True)
class FigureSelection:
    scenarios: list[Scenario]
    methods: figures.PlottedMethods
    caption_suffix: str
    """A sentence that says what was omitted, or an empty string."""

    def filter_arrays(self, arrays: list[ScoreArray]) -> list[ScoreArray]:
        return [
            array
            for array in arrays
            if array.scenario in self.scenarios
            and not self.methods.originals.keys().isdisjoint(array.methods)
        ]


def identify_methods(
    results: AlignedResults, cells: pd.DataFrame, methods: list[str]
) -> figures.PlottedMethods:
    """Map `methods`, which are names in `cells`, to the report's methods whose styles they take."""
    all_cells = results.source.cells if results.source.all_cells is None else results.source.all_cells
    components: dict[str, MethodComponents] = list_method_components(all_cells, all_cells)
    originals = cells.groupby("method")["original_method"].first()
    return figures.PlottedMethods({method: originals[method] for method in methods}, components)


def select_for_figures(results: AlignedResults) -> FigureSelection:
    arrays, limits = results.main_arrays, []
    if len(arrays) > MAX_SCENARIOS:
        limits.append(f"{MAX_SCENARIOS} of the {len(arrays)} kinds of noise, with the mildest and harshest")
        mildest_first = sorted(arrays, key=lambda array: -np.nanmean(array.oriented_scores[-1]))
        arrays = [mildest_first[round(index)] for index in np.linspace(0, len(arrays) - 1, MAX_SCENARIOS)]
    methods = {method for array in arrays for method in array.methods}
    if (method_count := len(methods)) > MAX_METHODS:
        largest = max(arrays, key=lambda array: len(array.methods))
        methods = {largest.methods[method] for method in largest.select_best_methods(MAX_METHODS)}
        limits.append(
            f"the {len(methods)} of {method_count} methods that score best under {largest.scenario.title}"
        )
    return FigureSelection(
        [array.scenario for array in arrays],
        identify_methods(results, results.cells, [method for method in results.methods if method in methods]),
        f" Shown: {', and '.join(limits)}. The tables have all." if limits else "",
    )


def build_level_figure(
    results: AlignedResults, name: str, measures: list[str], *, noisy_only: bool = False
) -> Figure | None:
    """Plot the means of `measures` against the level. Return None for single points or a single segment."""
    selection = select_for_figures(results)
    rows = [
        arrays
        for measure in measures
        if (arrays := selection.filter_arrays(results.get_arrays(measure, noisy_only=noisy_only)))
    ]
    level_count = max((len(array.levels) for arrays in rows for array in arrays), default=0)
    if level_count < 2 or level_count * len(selection.methods.originals) * len(selection.scenarios) == 2:
        return None
    measure_names = join_names(format_measure_name(arrays[0].measure) for arrays in rows)
    caption = (
        f"Mean {measure_names} over the data sets, against the level of noise.{selection.caption_suffix}"
    )
    return figures.make_figure(name, caption, lambda: figures.draw_level_curves(rows, selection.methods))
