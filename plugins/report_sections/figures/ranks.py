"""Critical-difference diagrams, drawn on one figure in inches from its top left corner."""

import math

import numpy as np
from matplotlib import rcParams
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from noisesweep.plugins.report_sections.comparisons import PairwiseComparisons
from noisesweep.plugins.report_sections.figures.canvas import (
    CHARACTER_WIDTH,
    FIGURE_WIDTH,
    create_figure,
    get_font_scale,
    shorten_text,
)
from noisesweep.plugins.report_sections.figures.styles import get_style_colours
from noisesweep.plugins.report_sections.formatting import format_p_phrase

_LINE_HEIGHT, _BAR_SPACING, _HEADER_HEIGHT = 0.135, 0.05, 0.42
_MAX_NAME_LENGTH = 36

type Polyline = list[tuple[float, float]]


def draw_rank_diagrams(families: list[PairwiseComparisons]) -> Figure:
    name_length = min(
        _MAX_NAME_LENGTH, max(len(method) for family in families for method in family.array.methods)
    )
    margin, available_width = 0.14 + 0.8 * CHARACTER_WIDTH * name_length, FIGURE_WIDTH / get_font_scale()
    column_count = 2 if 2 * margin + 1.1 < available_width / 2 and len(families) > 1 else 1
    width = (
        available_width
        if column_count == 2
        else max(min(available_width, 2 * margin + 3.2), 2 * margin + 1.1)
    )
    height = max(
        _HEADER_HEIGHT
        + _BAR_SPACING * len(family.find_cliques())
        + _LINE_HEIGHT * math.ceil(len(family.diagram_ranks) / 2)
        + 0.25
        for family in families
    )
    canvas = _DiagramCanvas(width, height * math.ceil(len(families) / column_count))
    for diagram_index, family in enumerate(families):
        row, column = divmod(diagram_index, column_count)
        left = column * width / column_count
        canvas.draw_diagram(family, left + margin, left + width / column_count - margin, row * height)
    return canvas.finish_figure()


def _format_title(family: PairwiseComparisons) -> str:
    assert family.friedman
    difference = f", CD = {family.friedman.critical_difference():.2f}" if family.uses_nemenyi else ""
    return f"{shorten_text(family.condition, 38)} ({format_p_phrase(family.friedman.p)}{difference})"


class _DiagramCanvas:
    def __init__(self, width: float, height: float) -> None:
        self.figure = create_figure(get_font_scale() * width, get_font_scale() * height)
        self.inch_transform = (
            Affine2D().scale(1 / width, -1 / height).translate(0, 1) + self.figure.transFigure
        )
        self.thin_lines: list[Polyline] = []
        self.thick_lines: list[Polyline] = []

    def draw_text(self, x: float, y: float, text: str, align: str = "center", size: float = 7) -> None:
        self.figure.text(
            x,
            y + size / 200,
            text,
            transform=self.inch_transform,
            ha=align,
            va="baseline",
            size=get_font_scale() * size,
        )

    def draw_diagram(self, family: PairwiseComparisons, left: float, right: float, top: float) -> None:
        ranks, method_count = family.diagram_ranks, len(family.competitors)
        max_rank = method_count if method_count == len(ranks) else max(2, math.ceil(max(ranks.values())))
        axis = top + _HEADER_HEIGHT

        def to_x(rank: float) -> float:
            return float(np.interp(rank, [1, max_rank], [left, right]))

        self.draw_text((left + right) / 2, top + 0.12, _format_title(family), size=7.5)
        self.thin_lines.append([(left, axis), (right, axis)])
        ticks = (
            range(1, max_rank + 1) if max_rank <= 8 else MaxNLocator(6, integer=True).tick_values(1, max_rank)
        )
        for tick in (tick for tick in ticks if 1 <= tick <= max_rank):
            self.thin_lines.append([(to_x(tick), axis), (to_x(tick), axis - 0.04)])
            self.draw_text(to_x(tick), axis - 0.12, f"{tick:g}")
        cliques = family.find_cliques()
        for row, (start, end) in enumerate(cliques, 1):
            y = axis + _BAR_SPACING * row + 0.02
            self.thick_lines.append([(to_x(start) - 0.025, y), (to_x(end) + 0.025, y)])
        for order_index, (method, rank) in enumerate(ranks.items()):
            is_left = order_index < len(ranks) / 2
            y = (
                axis
                + _BAR_SPACING * len(cliques)
                + _LINE_HEIGHT * (1 + (order_index if is_left else len(ranks) - 1 - order_index))
            )
            end, label_offset = (left - 0.05, -0.04) if is_left else (right + 0.05, 0.04)
            self.thin_lines.append([(to_x(rank), axis), (to_x(rank), y), (end, y)])
            name = shorten_text(family.array.methods[method], _MAX_NAME_LENGTH)
            self.draw_text(end + label_offset, y, name, "right" if is_left else "left")

    def finish_figure(self) -> Figure:
        for polylines, colour, width in (
            (self.thin_lines, rcParams["text.color"], 0.55),
            (self.thick_lines, get_style_colours()[0], 2.1),
        ):
            self.figure.add_artist(
                LineCollection(polylines, colors=colour, linewidths=width, transform=self.inch_transform)
            )
        return self.figure
