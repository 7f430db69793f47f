"""What tuning gains, and which values it chose."""

from functools import partial

import pandas as pd

from noisesweep.kinds import NONE, Kind
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.formatting import format_with_best
from noisesweep.plugins.report_sections.layout import LevelRow, build_level_table
from noisesweep.plugins.report_sections.score_array import ScoreArray
from noisesweep.plugins.report_sections.sections.ablations import build_ablation
from noisesweep.plugins.report_sections.sections.variants import parse_numeric_values
from noisesweep.report import Group, Section, Table
from noisesweep.report.content import Row
from noisesweep.stats.cells import format_search_spaces, format_values, get_parameter_columns

MAX_LISTED_VALUES = 12


class Tuning(AlignedSection):
    """The settings that tuning chose, and each method with and without it."""

    position = 40
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section | None:
        if (results.cells[Kind.TUNER.key] == NONE).all():
            return None
        tables, findings = build_ablation(results, Kind.TUNER)
        choice_table = build_level_table(
            "tuned_choices",
            "What tuning chose",
            "The fraction of the training folds, over all data sets, in which each value was chosen. "
            f"The commonest is bold. More than {MAX_LISTED_VALUES} numbers are grouped into quartiles.",
            ["Method", "Choice"],
            results.main_arrays,
            partial(_build_choice_panels, results),
        )
        return Section("Tuning", [choice_table, _build_space_table(results), *tables], findings=findings)


def _build_space_table(results: AlignedResults) -> Table:
    """Build the table of each tuned method's search space, which its name does not contain."""
    spaces = dict(zip(results.cells["method"], format_search_spaces(results.cells), strict=True))
    rows: list[Row] = [[method, spaces[method]] for method in results.methods if spaces[method]]
    caption = "The value of tune.space for each tuned method."
    return Table("search_spaces", "Search spaces", caption, ["Method", "Space"], [Group("", {}, rows)])


def _build_choice_panels(results: AlignedResults, array: ScoreArray) -> list[list[LevelRow]]:
    """Return a panel for each tuned key and method."""
    panels: list[list[LevelRow]] = []
    for column in get_parameter_columns(results.folds, "tuned"):
        folds = results.folds.loc[
            results.folds["row"].isin(results.get_rows(array)), ["row", column]
        ].dropna()
        folds = folds.join(results.cells[["method", "level"]], on="row")
        for method in (method for method in array.methods if (folds["method"] == method).any()):
            method_folds = folds[folds["method"] == method]
            choices = _label_choices(method_folds[column])
            counts = method_folds.groupby([choices, "level"]).size().unstack(fill_value=0)
            fractions = (counts / counts.sum()).reindex(index=choices.unique(), columns=array.levels)
            columns = [format_with_best(values, ".0%", values) for values in fractions.to_numpy().T]
            key = column.removeprefix("tuned.")
            panels.append(
                [
                    ([method, f"{key}={choice}"], entries)
                    for choice, *entries in zip(fractions.index, *columns, strict=True)
                ]
            )
    return panels


def _label_choices(values: pd.Series) -> pd.Series:
    """Return the sorted labels of `values`. More than MAX_LISTED_VALUES numbers get quartile ranges."""
    numbers = parse_numeric_values(values)
    labels = pd.Series(format_values(values), values.index)
    if numbers.notna().all() and numbers.nunique() > MAX_LISTED_VALUES:
        quartiles = numbers.groupby(pd.qcut(numbers, 4, labels=False, duplicates="drop"))
        labels = quartiles.transform("min").map("{:.3g} to ".format) + quartiles.transform("max").map(
            "{:.3g}".format
        )
    return labels[pd.DataFrame({"number": numbers, "label": labels}).sort_values(["number", "label"]).index]
