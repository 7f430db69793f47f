"""Plots of mean scores against the level or a parameter."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from noisesweep import FloatArray
from noisesweep.plugins.report_sections.figures import PlottedMethods
from noisesweep.plugins.report_sections.figures.canvas import (
    CHARACTER_WIDTH,
    FIGURE_WIDTH,
    Canvas,
    get_font_scale,
    shorten_text,
    use_log_scale_if_wide,
)
from noisesweep.plugins.report_sections.figures.styles import (
    build_level_legend,
    build_method_legend,
    get_level_colours,
    get_method_styles,
)
from noisesweep.plugins.report_sections.formatting import (
    format_measure_name,
    format_measure_title,
    round_level,
)
from noisesweep.plugins.report_sections.score_array import ScoreArray

LEVEL_AXIS_LABEL = "Noise level (%)"


def draw_level_curves(rows: list[list[ScoreArray]], methods: PlottedMethods) -> Figure:
    """Draw a row per measure and a column per scenario or, with one scenario, the measures side by side."""
    styles = get_method_styles(methods)
    legend = build_method_legend(styles)
    scenarios = list(dict.fromkeys(array.scenario for arrays in rows for array in arrays))
    if has_one_scenario := len(scenarios) == 1:
        column_count = 2 if len(rows) == 4 else len(rows)
        width = FIGURE_WIDTH if len(rows) > 1 else 4.6
        canvas = Canvas(len(rows) // column_count, column_count, 1.9, legend, gaps=(0.65, 0.7), width=width)
    else:
        height, titles = 1.75 if len(scenarios) < 3 else 1.45, [scenario.title for scenario in scenarios]
        canvas = Canvas(len(rows), len(scenarios), height, legend, gaps=(0.22, 0.3), titles=titles)
    for panel_index, arrays in enumerate(rows):
        plotted_methods = [
            [index for index, method in enumerate(array.methods) if method in styles] for array in arrays
        ]
        means = np.concatenate(
            [
                array.means[:, method_indices].ravel()
                for array, method_indices in zip(arrays, plotted_methods, strict=True)
            ]
        )
        margin = 0.06 * (np.nanmax(means) - np.nanmin(means)) or 0.05
        for array, method_indices in zip(arrays, plotted_methods, strict=True):
            row, column = (
                divmod(panel_index, column_count)
                if has_one_scenario
                else (panel_index, scenarios.index(array.scenario))
            )
            has_y_labels = has_one_scenario or array is arrays[0]
            x_label = "Realised rate (%)" if array.scenario.is_realised else LEVEL_AXIS_LABEL
            axes = canvas.add_panel(
                row,
                column,
                x_label if has_one_scenario or arrays is rows[-1] else "",
                format_measure_title(array.measure) if has_y_labels else "",
                array.scenario.title if has_one_scenario or arrays is rows[0] else "",
            )
            levels = 100 * np.array(list(map(round_level, array.levels)))
            for method in method_indices:
                style = styles[array.methods[method]]
                axes.plot(levels, array.means[:, method], markevery=-(-len(levels) // 20), **style)
            axes.set_ylim(np.nanmin(means) - margin, np.nanmax(means) + margin)
            _set_ticks_if_few(axes, levels)
            axes.tick_params(labelleft=has_y_labels)
    return canvas.figure


def draw_parameter_curves(
    parameter: str, measure: str, panels: Mapping[str, pd.DataFrame], methods: PlottedMethods
) -> Figure:
    """Draw `panels`, which maps each title to means with a row per value and a column per method."""
    styles = get_method_styles(methods)
    column_count = 2 if len(panels) == 4 else min(len(panels), 3)
    row_count, width = -(-len(panels) // column_count), FIGURE_WIDTH if column_count > 1 else 4.6
    canvas = Canvas(row_count, column_count, 1.8, build_method_legend(styles), gaps=(0.22, 0.85), width=width)
    for panel_index, (title, means) in enumerate(panels.items()):
        row, column = divmod(panel_index, column_count)
        axes = canvas.add_panel(
            row, column, parameter, "" if column else format_measure_title(measure), title
        )
        if panel_index:
            axes.sharey(canvas.figure.axes[0])
        values = means.index.to_numpy(float)
        for method in means:
            axes.plot(values, means[method], markevery=-(-len(values) // 20), **styles[method])
        use_log_scale_if_wide(axes, values[0], values[-1])
        _set_ticks_if_few(axes, values)
        axes.tick_params(labelleft=not column)
    return canvas.figure


def _set_ticks_if_few(axes: Axes, values: FloatArray) -> None:
    coordinates = np.log(values) if axes.get_xscale() == "log" else values
    if len(values) <= 5 and np.diff(coordinates).min(initial=np.inf) > np.ptp(coordinates) / 8:
        axes.set_xticks(values, [f"{value:g}" for value in values])


def draw_dot_plot(noises: list[str], levels: list[float], means: FloatArray, measure: str) -> Figure:
    """Draw `means`, of shape (noise models, levels), with a row per noise model and a dot per level."""
    labels = [shorten_text(noise, 44) for noise in noises]
    left = 0.2 + CHARACTER_WIDTH * max(map(len, labels))
    row_height = 0.22 if len(noises) < 20 else min(0.125, 25 / len(noises))
    canvas = Canvas(1, 1, row_height * len(noises), build_level_legend(levels), left=left, has_titles=False)
    axes = canvas.add_panel(0, 0, f"Mean {format_measure_name(measure)}")
    rows = np.arange(len(noises))
    axes.hlines(rows, np.nanmin(means, axis=1), np.nanmax(means, axis=1), color="#c8c8c8", linewidth=0.8)
    for level_index, colour in enumerate(get_level_colours(levels, levels[-1])):
        axes.plot(means[:, level_index], rows, "o", markersize=4, color=colour)
    # Text artists are several times faster to draw than tick labels.
    size = get_font_scale() * min(7.5, 60 * row_height)
    for row, label in enumerate(labels):
        axes.text(-0.01, row, label, transform=axes.get_yaxis_transform(), ha="right", va="center", size=size)
    axes.set(yticks=[], ylim=(len(noises) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=7)
    axes.grid(rcParams["axes.grid"], axis="x")
    return canvas.figure
