"""Styles of methods and levels. Colours are safe for colour-blind readers, and are never the only cue."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from noisesweep.plugins._shared.palette import COLOURS, MARKERS
from noisesweep.plugins.report_sections.figures import PlottedMethods
from noisesweep.plugins.report_sections.formatting import format_level

DASH_PATTERNS = ("-", (0, (4, 1.6)), (0, (1, 1.3)), (0, (5, 1.3, 1, 1.3)))
_MAX_LEGEND_LEVELS = 9


def get_style_colours() -> list[Any]:
    """Return the colour cycle of the current rcParams."""
    return rcParams["axes.prop_cycle"].by_key().get("color", list(COLOURS))


def get_method_styles(methods: PlottedMethods) -> dict[str, dict[str, Any]]:
    """Return the Line2D keyword arguments for each label of `methods`."""
    colours = get_style_colours()
    indices = _assign_style_indices(methods.components, len(colours))
    styles = {}
    for label, method in methods.originals.items():
        colour_index, dash_index = indices[method]
        colour = colours[colour_index % len(colours)]
        # Shift the markers each time that the combinations of colour and dash pattern repeat.
        marker_index = colour_index + dash_index // len(DASH_PATTERNS)
        styles[label] = {
            "color": colour,
            "marker": MARKERS[marker_index % len(MARKERS)],
            "linestyle": DASH_PATTERNS[dash_index % len(DASH_PATTERNS)],
            "markerfacecolor": rcParams["axes.facecolor"] if dash_index % 2 else colour,
        }
    return styles


def build_method_legend(styles: Mapping[str, dict[str, Any]]) -> list[tuple[Artist, str]]:
    return [(Line2D([], [], **style), method) for method, style in styles.items()]


def get_level_colours(levels: Sequence[float], max_level: float) -> np.ndarray:
    """Return a colour for each of `levels`, from light at 0 to dark at `max_level`."""
    return colormaps["viridis"](0.88 * (1 - np.asarray(levels) / (max_level or 1)))


def build_level_legend(levels: Sequence[float]) -> list[tuple[Artist, str]]:
    legend_levels = sorted(
        {levels[round(index)] for index in np.linspace(0, len(levels) - 1, _MAX_LEGEND_LEVELS)}
    )
    return [
        (Line2D([], [], linestyle="", marker="o", markersize=4, color=colour), format_level(level))
        for level, colour in zip(legend_levels, get_level_colours(legend_levels, levels[-1]), strict=True)
    ]


def _assign_style_indices(
    components: Mapping[str, Mapping[str, str]], colour_count: int
) -> dict[str, tuple[int, int]]:
    """Return each method's colour index and dash index.

    If there are enough of both, the leading components select the colour, and the others the dash pattern.
    """
    table = pd.DataFrame.from_dict(components, orient="index")
    columns = [column for column in table if table[column].nunique() > 1]
    for split in range(len(columns) - 1, 0, -1):
        colours, dashes = (
            table.groupby(keys, sort=False).ngroup() for keys in (columns[:split], columns[split:])
        )
        if colours.max() < colour_count and dashes.max() < len(DASH_PATTERNS):
            return {method: (colours[method], dashes[method]) for method in components}
    return {method: (index, index // colour_count) for index, method in enumerate(components)}
