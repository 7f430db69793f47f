"""Box plots drawn as collections, which is faster than Axes.boxplot with its seven artists per box."""

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from noisesweep import FloatArray
from noisesweep.plugins.report_sections.figures import PlottedMethods
from noisesweep.plugins.report_sections.figures.canvas import Canvas
from noisesweep.plugins.report_sections.figures.curves import LEVEL_AXIS_LABEL
from noisesweep.plugins.report_sections.figures.styles import DASH_PATTERNS, get_method_styles
from noisesweep.plugins.report_sections.formatting import format_measure_title, round_level
from noisesweep.plugins.report_sections.score_array import ScoreArray

MAX_BOXES = 80
_HATCHES = (None, None, "//////", "......")


def draw_box_plots(arrays: list[ScoreArray], methods: PlottedMethods) -> Figure:
    """Draw a panel for each of `arrays`, with a box for each level and method."""
    box_styles = _get_box_styles(methods)
    legend = [(Patch(**box_style), method) for method, box_style in box_styles.items()]
    canvas = Canvas(len(arrays), 1, 1.9 if len(arrays) < 3 else 1.4, legend, gaps=(0, 0.6))
    slot_width = 0.84 / len(box_styles)
    panels: list[Axes] = []
    for row, array in enumerate(arrays):
        axes = canvas.add_panel(
            row,
            0,
            LEVEL_AXIS_LABEL if array is arrays[-1] else "",
            format_measure_title(array.measure),
            array.scenario.title,
        )
        levels = array.select_levels(min(MAX_BOXES // len(box_styles), 15))
        for slot_index, (method, box_style) in enumerate(box_styles.items()):
            if method in array.methods:
                values = array.values[levels, array.methods.index(method)]
                level_indices = np.flatnonzero(~np.isnan(values[:, 0]))
                if len(level_indices):
                    _draw_boxes(
                        axes,
                        level_indices + (slot_index + 0.5) * slot_width - 0.42,
                        min(0.38 * slot_width, 0.15),
                        values[level_indices],
                        box_style,
                    )
        axes.set_xticks(
            range(len(levels)), [f"{100 * round_level(array.levels[index]):g}" for index in levels]
        )
        axes.set_xlim(-0.55, len(levels) - 0.45)
        panels.append(axes)
    low, high = min(axes.dataLim.y0 for axes in panels), max(axes.dataLim.y1 for axes in panels)
    margin = 0.04 * (high - low) or 0.05
    for axes in panels:
        axes.set_ylim(low - margin, high + margin)
    return canvas.figure


def _get_box_styles(methods: PlottedMethods) -> dict[str, dict[str, Any]]:
    """Return each method's patch style, in which the fill represents the dash pattern of its curves."""
    styles = get_method_styles(methods)
    box_styles = {}
    for method, style in styles.items():
        dash_index = DASH_PATTERNS.index(style["linestyle"])
        fill = (
            rcParams["axes.facecolor"] if dash_index else tuple(0.4 + 0.6 * np.array(to_rgb(style["color"])))
        )
        box_styles[method] = {
            "edgecolor": style["color"],
            "facecolor": fill,
            "hatch": _HATCHES[dash_index],
            "linewidth": 0.6,
        }
    return box_styles


def _draw_boxes(
    axes: Axes, x: FloatArray, half_width: float, values: FloatArray, box_style: dict[str, Any]
) -> None:
    """Draw a box at each of `x` for `values`, of shape (boxes, data sets)."""
    low, median, high = np.percentile(values, [25, 50, 75], axis=1)
    whisker_length = 1.5 * (high - low)
    is_inside = (values >= (low - whisker_length)[:, None]) & (values <= (high + whisker_length)[:, None])
    bottom = np.minimum(low, np.where(is_inside, values, np.inf).min(axis=1))
    top = np.maximum(high, np.where(is_inside, values, -np.inf).max(axis=1))
    separator = np.full(len(x), np.nan)
    axes.plot(
        np.c_[x, x, separator].ravel(),
        np.c_[bottom, top, separator].ravel(),
        color=box_style["edgecolor"],
        linewidth=0.6,
    )
    corners = np.stack(
        [np.c_[x - half_width, x + half_width, x + half_width, x - half_width], np.c_[low, low, high, high]],
        axis=2,
    )
    axes.add_collection(PolyCollection(list(corners), zorder=3, **box_style))
    median_x, median_y = (
        np.c_[x - half_width, x + half_width, separator].ravel(),
        np.c_[median, median, separator].ravel(),
    )
    axes.plot(
        median_x, median_y, color=rcParams["text.color"], linewidth=0.8, zorder=4, solid_capstyle="butt"
    )
    axes.plot(
        x[np.nonzero(~is_inside)[0]], values[~is_inside], ".", markersize=2, color=box_style["edgecolor"]
    )
