"""The score against each swept numeric parameter, and tests between the variants of a setting."""

import numpy as np
import pandas as pd

from noisesweep.kinds import NONE, Kind
from noisesweep.plugins.report_sections import figures
from noisesweep.plugins.report_sections.aligned import AlignedResults, AlignedSection
from noisesweep.plugins.report_sections.formatting import format_measure_name, format_number, join_names
from noisesweep.plugins.report_sections.names import apply_display_names
from noisesweep.plugins.report_sections.score_array import Scenario, find_common_datasets
from noisesweep.plugins.report_sections.sections.variants import build_variant_table, parse_numeric_values
from noisesweep.plugins.report_sections.selection import MAX_METHODS, identify_methods
from noisesweep.report import Figure, Group, Section, Table
from noisesweep.stats.cells import (
    COMPONENT_COLUMNS,
    METHOD_COLUMNS,
    SETTING_COLUMNS,
    format_settings,
    get_finished_scores,
    get_parameter_columns,
    relabel_cells,
)

MAX_PANELS = 6
MAX_TABLE_VALUES = 30
_CONDITION_KEYS = [*Scenario._fields, "level"]
_VALUES_WITHOUT_COMPONENT = frozendict({"trusted.fraction": 0})
"""The value of a parameter that is equivalent to having no component on its axis."""


class Parameters(AlignedSection):
    """The score against each numeric parameter that was swept, with the methods on shared axes."""

    position = 25
    compares_main_metric = True

    def build_from_results(self, results: AlignedResults) -> Section:
        columns = [
            column for kind in COMPONENT_COLUMNS for column in get_parameter_columns(results.cells, kind)
        ]
        parts = [
            part
            for column in columns
            if _is_swept_number(results.original_cells, column)
            for part in _build_parameter_parts(results, column)
        ]
        parts += [build_variant_table(results, kind) for kind in SETTING_COLUMNS]
        return Section("Swept parameters", parts, findings=_warn_about_test_set_selection(results))


def _is_swept_number(cells: pd.DataFrame, column: str) -> bool:
    """Return whether some component has several numeric values in `column`."""
    kind = column.partition(".")[0]
    values = parse_numeric_values(cells[column])
    if column in _VALUES_WITHOUT_COMPONENT and (cells[kind] == NONE).any():
        return bool(values.notna().any())
    return bool(values.groupby(cells[f"{kind}_name"]).nunique().max() > 1)


def _build_parameter_parts(results: AlignedResults, column: str) -> list[Table | Figure | None]:
    """Build the curves of the methods, those of the variants of a setting, and the table of their values."""
    measure, kind = results.metrics[0], column.partition(".")[0]
    cells = _move_parameter_to_x(results, column)
    if not (panels := _compute_panels(cells, "method")):
        return []
    by_method = cells.groupby("method", sort=False)
    oriented_scores = by_method["score"].mean() * (1 if results.source.metrics[measure] else -1)
    has_parameter = by_method["x"].nunique() > 1
    # Methods that have the parameter are preferred to those that are only drawn for comparison.
    ranking = pd.DataFrame({"has_parameter": has_parameter, "oriented_score": oriented_scores})
    best_methods = ranking.sort_values(list(ranking), ascending=False).index[:MAX_METHODS]
    methods = [method for method in oriented_scores.index if method in best_methods]
    caption = (
        f"Mean {format_measure_name(measure)} against {column}, over the data sets that a panel's lines all "
        "have."
    )
    method_caption = caption + " A method without this parameter is a horizontal line." * (
        not has_parameter.all()
    )
    if len(methods) < len(oriented_scores):
        method_caption += f" These are the best {len(methods)} of {len(oriented_scores)} methods."
    method_panels = {title: means.loc[:, means.columns.isin(methods)] for title, means in panels.items()}
    plotted_methods = identify_methods(results, cells, methods)
    parts: list[Table | Figure | None] = [
        _build_figure(f"parameter_{column}", method_caption, column, measure, method_panels, plotted_methods)
    ]
    if kind in SETTING_COLUMNS and len(variants := cells[kind].unique()) > 1:
        # Swap the roles, so that each panel has one method and a line for each variant.
        other_settings = zip(format_settings(cells.assign(**{kind: NONE})), cells["method"], strict=True)
        variant_cells = cells.assign(setting=[", ".join(filter(None, pair)) for pair in other_settings])
        variant_cells = variant_cells[variant_cells["method"].isin(methods)]
        if (is_noisy := variant_cells["level"] != 0).any():
            variant_cells = variant_cells[is_noisy]
        # Listing the variants after the methods gives them other colours.
        components = {name: {kind: name} for name in [*plotted_methods.components, *variants]}
        lines = figures.PlottedMethods({name: name for name in variants}, components)
        name = f"parameter_{column}_by_variant"
        parts.append(
            _build_figure(name, caption, column, measure, _compute_panels(variant_cells, kind), lines)
        )
    return [*parts, _build_table(column, measure, caption, panels)]


def _move_parameter_to_x(results: AlignedResults, column: str) -> pd.DataFrame:
    """Return the cells with the value of `column` as `x`, labelled as if it had not been swept."""
    kind, cells = column.partition(".")[0], results.original_cells
    cells = relabel_cells(cells.drop(columns=column), [kind]).assign(x=parse_numeric_values(cells[column]))
    if column in _VALUES_WITHOUT_COMPONENT:
        # The cells without the component, or with the equivalent value, start the curve of each variant.
        baseline_value = _VALUES_WITHOUT_COMPONENT[column]
        is_baseline = (cells[kind] == NONE) | (cells["x"] == baseline_value)
        component_columns = [kind, f"{kind}_name", *get_parameter_columns(cells, kind)]
        variants = cells.loc[~is_baseline, component_columns].drop_duplicates(kind)
        baselines = cells[is_baseline].drop(columns=component_columns).merge(variants, how="cross")
        cells = pd.concat([baselines.assign(x=baseline_value), cells[~is_baseline]], ignore_index=True)
        cells = relabel_cells(cells, [])
    cells = apply_display_names(cells, results.source.names)
    cells = cells.assign(
        score=get_finished_scores(cells, results.metrics[0]), is_realised=cells["level"].isna()
    )
    has_x = cells["x"].notna()
    if kind not in METHOD_COLUMNS:
        return cells[has_x & ((kind != "noise") | (cells["level"] != 0))]
    # Drop non-numeric values, such as no limit, which cannot be plotted.
    return cells[has_x | ~cells["method"].isin(cells.loc[has_x, "method"])]


def _compute_panels(cells: pd.DataFrame, line_column: str) -> dict[str, pd.DataFrame]:
    """Return, for each condition's title, the means with a row per `x` and a column per `line_column`."""
    groups = cells.groupby(_CONDITION_KEYS, sort=False, dropna=False)
    panels = {}
    for (*scenario_fields, level), group in sorted(groups, key=lambda item: item[0][-1] != 0):
        if group["x"].nunique() > 1 and (means := _compute_means(group, line_column)) is not None:
            panels[Scenario(*scenario_fields).format_condition(level)] = means
    return panels


def _compute_means(cells: pd.DataFrame, line_column: str) -> pd.DataFrame | None:
    """Return the mean score over the common data sets, with a row per `x` and a column per line."""
    scores = cells.groupby(["x", line_column, "dataset"], dropna=False)["score"]
    dataset_means = scores.mean().where(scores.count() == scores.size()).unstack()
    if dataset_means.isna().all(axis=None):
        return None
    is_complete, is_common = find_common_datasets(dataset_means.notna().to_numpy())
    means = dataset_means.loc[is_complete, is_common].mean(axis=1).unstack()
    constants = means[means.index.isna()].max()
    means = means[means.index.notna()].sort_index().fillna(constants)
    return means if len(means) > 1 else None


def _build_figure(
    name: str,
    caption: str,
    column: str,
    measure: str,
    panels: dict[str, pd.DataFrame],
    lines: figures.PlottedMethods,
) -> Figure | None:
    if not (titles := list(panels)):
        return None
    if len(titles) > MAX_PANELS:
        caption += f" Shown: {MAX_PANELS} of {len(titles)} panels."
        indices = np.linspace(0, len(titles) - 1, MAX_PANELS).round().astype(int)
        panels = {titles[index]: panels[titles[index]] for index in indices}
    return figures.make_figure(
        name, caption, lambda: figures.draw_parameter_curves(column, measure, panels, lines)
    )


def _build_table(column: str, measure: str, caption: str, panels: dict[str, pd.DataFrame]) -> Table | None:
    values = sorted({value for means in panels.values() for value in means.index})
    if len(values) > MAX_TABLE_VALUES:
        return None
    groups = [
        Group(
            title,
            {"Condition": title},
            [[method, *map(format_number, means[method].reindex(values).tolist())] for method in means],
        )
        for title, means in panels.items()
    ]
    title = f"Mean {format_measure_name(measure)} by {column}"
    columns = ["Method", *(f"{value:.15g}" for value in values)]
    return Table(f"parameter_{column}", title, caption, columns, groups, is_collapsed=True)


def _warn_about_test_set_selection(results: AlignedResults) -> list[str]:
    """Return a finding if some methods differ only in the parameters of one component."""
    cells = results.original_cells.drop(columns="filter.action", errors="ignore")
    components = []
    for kind in (kind for kind in METHOD_COLUMNS if kind != Kind.TUNER.key):
        # The values of filter.action are separate methods, not settings of one.
        methods = relabel_cells(cells, [kind]).drop_duplicates("original_method")
        other_kinds = [other for other in METHOD_COLUMNS if other != kind]
        setting_counts = methods.groupby([f"{kind}_name", *other_kinds], sort=False)[kind].nunique()
        components += [
            results.source.names.get(name, name) for name, *_ in setting_counts.index[setting_counts > 1]
        ]
    if not components:
        return []
    return [
        f"Settings of {join_names(components)} are ranked here by their test scores. That is not tuning: the "
        "best setting's score is optimistic. tune=grid chooses inside each training fold."
    ]
