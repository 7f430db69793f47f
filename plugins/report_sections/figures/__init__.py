"""The figures. Their modules, and matplotlib, are imported when a figure is first drawn.

Fonts, colours and lines come from the rcParams: REPORT_STYLE in a written report, and the user's in
`report_figures`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from noisesweep.plugins._shared.palette import COLOURS, TEXT_COLOUR
from noisesweep.report import Figure
lazy from noisesweep.plugins.report_sections.figures.boxes import draw_box_plots as draw_box_plots
lazy from noisesweep.plugins.report_sections.figures.curves import draw_dot_plot as draw_dot_plot
lazy from noisesweep.plugins.report_sections.figures.curves import draw_level_curves as draw_level_curves
lazy from noisesweep.plugins.report_sections.figures.curves import (
    draw_parameter_curves as draw_parameter_curves,
)
lazy from noisesweep.plugins.report_sections.figures.ranks import draw_rank_diagrams as draw_rank_diagrams
lazy from noisesweep.plugins.report_sections.figures.scatter import draw_bag_scatter as draw_bag_scatter
lazy from noisesweep.plugins.report_sections.figures.scatter import draw_dataset_gains as draw_dataset_gains
lazy from noisesweep.plugins.report_sections.figures.scatter import draw_gain_scatter as draw_gain_scatter

REPORT_STYLE = {
    "font.family": "sans-serif",
    "font.size": 8,
    "text.color": TEXT_COLOUR,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.2,
    "lines.markeredgewidth": 0.7,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "legend.frameon": False,
}


class PlottedMethods(NamedTuple):
    """The methods in one figure. Styles are assigned over the whole report, so they are the same in each."""

    originals: Mapping[str, str]
    """For each label in the figure, the key in `components` of the method whose style it takes."""
    components: Mapping[str, Mapping[str, str]]
    """The components of every method in the report."""


def make_figure(name: str, caption: str, draw: Callable[[], Any]) -> Figure:
    return Figure(name, caption, draw, REPORT_STYLE)
