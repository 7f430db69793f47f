"""The layout that most tables share: a group of rows per scenario, and a column per level."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from noisesweep._utils.formatting import format_count
from noisesweep.plugins.report_sections.formatting import (
    BLANK,
    format_level,
    format_with_best,
    join_names,
    round_level,
)
from noisesweep.plugins.report_sections.score_array import ScoreArray, collect_levels
from noisesweep.report import Group, Number, Table
from noisesweep.report.content import Row

MAX_EXPANDED_ROWS = 60
MAX_EXPANDED_GROUPS = 6

type LevelRow = tuple[Sequence[str], Iterable[Number]]
"""A row's labels, and its entry at each level of the array."""


def build_level_table(
    name: str,
    title: str,
    caption: str,
    label_columns: list[str],
    arrays: list[ScoreArray],
    build_panels: Callable[[ScoreArray], Iterable[Iterable[LevelRow]]],
    *,
    is_collapsed: bool = False,
) -> Table:
    """Build a table with a group per array. `build_panels` returns its rows, in panels with separators."""
    levels = collect_levels(arrays)
    groups = []
    for array in arrays:
        rows: list[Row] = []
        panel_starts = set()
        for panel in build_panels(array):
            panel_starts.add(len(rows))
            for labels, entries in panel:
                entries_by_level = dict(zip(array.levels, entries, strict=True))
                rows.append([*labels, *(entries_by_level.get(level, BLANK) for level in levels)])
        if rows:
            groups.append(build_array_group(array, rows, panel_starts - {0}))
    is_collapsed |= (
        len(groups) > MAX_EXPANDED_GROUPS and sum(len(group.rows) for group in groups) > MAX_EXPANDED_ROWS
    )
    columns = [*label_columns, *map(format_level, levels)]
    return Table(name, title, caption, columns, groups, is_collapsed, len(label_columns))


def build_array_group(array: ScoreArray, rows: list[Row], separator_rows: Iterable[int] = ()) -> Group:
    heading = f"{array.scenario.title}, {describe_datasets(array)}"
    return Group(heading, {"Noise": array.scenario.key}, rows, frozenset(separator_rows))


def format_level_entry(level: float) -> Number:
    return Number(round_level(level), format_level(level))


def describe_datasets(array: ScoreArray) -> str:
    if len(array.datasets) == 1:
        return f"on {array.datasets[0]}"
    exclusions = f" (without {join_names(array.excluded_datasets, 4)})" if array.excluded_datasets else ""
    return f"{format_count(len(array.datasets), 'data set')}{exclusions}"


def build_mean_rows(array: ScoreArray, spec: str = ".4f", *, marks_best: bool = True) -> list[LevelRow]:
    """Return each method's mean at each level, in the format `spec`."""
    can_be_bold = array.is_competitor & marks_best & (array.is_competitor.sum() > 1)
    oriented_scores = np.where(can_be_bold, array.oriented_scores.mean(axis=2), np.nan)
    columns = [
        format_with_best(means, spec, level_scores)
        for means, level_scores in zip(array.means, oriented_scores, strict=True)
    ]
    return [([method], entries) for method, *entries in zip(array.methods, *columns, strict=True)]


def build_mean_table(arrays: list[ScoreArray], title: str, label_column: str, *, is_collapsed: bool) -> Table:
    direction = "Higher" if arrays[0].higher_is_better else "Lower"
    caption = f"{direction} is better; the best at each level is bold."
    if not all(array.is_competitor.all() for array in arrays):
        caption += " The oracle knows the true labels, and does not compete."
    return build_level_table(
        f"mean_{arrays[0].measure}",
        title,
        caption,
        [label_column],
        arrays,
        lambda array: [build_mean_rows(array)],
        is_collapsed=is_collapsed,
    )
