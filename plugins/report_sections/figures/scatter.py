"""Scatter plots of gains against data set characteristics, and of ensemble members."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from noisesweep.plugins._shared.palette import GREY
from noisesweep.plugins.report_sections.figures import PlottedMethods
from noisesweep.plugins.report_sections.figures.canvas import FIGURE_WIDTH, Canvas, use_log_scale_if_wide
from noisesweep.plugins.report_sections.figures.styles import (
    build_level_legend,
    build_method_legend,
    get_level_colours,
    get_method_styles,
)

_POINTS_PER_BATCH = 250


def draw_gain_scatter(points: pd.DataFrame, characteristics: Mapping[str, str], gain: str) -> Figure:
    """Draw a panel for each column of `points` in `characteristics`, which maps columns to titles."""
    canvas = Canvas(
        1,
        len(characteristics),
        1.8,
        build_level_legend(sorted(points["level"].unique())),
        left=0.68,
        gaps=(0.2, 0),
        has_titles=False,
    )
    for column, (characteristic, title) in enumerate(characteristics.items()):
        axes = canvas.add_panel(0, column, title, "" if column else gain)
        _draw_points(axes, points[characteristic], points["gain"], points["level"])
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
        axes.tick_params(labelleft=not column)
        if points[characteristic].max() > 1:
            use_log_scale_if_wide(axes, points[characteristic].min(), points[characteristic].max())
    return canvas.figure


def draw_dataset_gains(
    characteristics: pd.DataFrame, gains: pd.DataFrame, methods: PlottedMethods, label: str
) -> Figure:
    """Draw each column of `gains` against each column of `characteristics`. Both have a row per data set."""
    no_line: dict[str, Any] = {"linestyle": ""}
    styles = {method: style | no_line for method, style in get_method_styles(methods).items()}
    legend = [(handle, f"over {method}") for handle, method in build_method_legend(styles)]
    width = FIGURE_WIDTH if characteristics.shape[1] > 1 else 4.6
    canvas = Canvas(
        1, characteristics.shape[1], 1.8, legend, left=0.68, gaps=(0.2, 0), width=width, has_titles=False
    )
    for column, (title, values) in enumerate(characteristics.items()):
        axes = canvas.add_panel(0, column, title, "" if column else label)
        for method, style in styles.items():
            axes.plot(values, gains[method], **style)
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
        if column:
            axes.sharey(canvas.figure.axes[0])
        axes.tick_params(labelleft=not column)
        axes.locator_params(axis="x", nbins=4)
        if values.max() > 1:
            use_log_scale_if_wide(axes, values.min(), values.max())
    return canvas.figure


def draw_bag_scatter(members: pd.DataFrame) -> Figure:
    canvas = Canvas(
        1, 2, 1.8, build_level_legend(sorted(members["level"].unique())), gaps=(0.8, 0), has_titles=False
    )
    panels = {
        "": ("Corrupted rows in the bag (%)", "Member's accuracy (%)"),
        "_centred": ("Corrupted rows, less the mean", "Accuracy, less the mean"),
    }
    for column, (suffix, labels) in enumerate(panels.items()):
        x, y = (100 * members[f"{measure}{suffix}"] for measure in ("noise_share", "accuracy"))
        _draw_points(canvas.add_panel(0, column, *labels), x, y, members["level"])
    return canvas.figure


def _draw_points(axes: Axes, x: pd.Series, y: pd.Series, levels: pd.Series) -> None:
    """Draw the points as line markers, which is faster than a scatter, in batches that mix the `levels`."""
    style: dict[str, Any] = {"markersize": 4 if len(x) < 100 else 2.6, "markeredgewidth": 0, "alpha": 0.85}
    batch_indices = np.arange(len(x)) // _POINTS_PER_BATCH
    for (_, level), rows in levels.groupby([batch_indices, levels.to_numpy()]).indices.items():
        axes.plot(x.iloc[rows], y.iloc[rows], "o", color=get_level_colours([level], levels.max())[0], **style)
