"""A figure with a fixed layout in inches, which avoids matplotlib's slow layout engines."""

import textwrap
from collections.abc import Iterable, Sequence

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from noisesweep.plugins.report_sections.formatting import replace_control_characters

FIGURE_WIDTH = 7.0
CHARACTER_WIDTH = 0.069
"""An upper estimate of the mean width of a character, in inches."""
_MIN_LOG_SCALE_RATIO = 30
_MAX_TITLE_LINES = 5


def get_font_scale() -> float:
    """Return the current font size relative to 8 points, the size for which all lengths are given."""
    return rcParams["font.size"] / 8


def create_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height))
    figure.set_layout_engine("none")  # Overrides the rcParams.
    return figure


def shorten_text(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length` by removing its middle, since swept names differ at the end."""
    text = replace_control_characters(text)
    return text if len(text) <= max_length else f"{text[: max_length // 2 - 1]}…{text[-(max_length // 2) :]}"


def wrap_label(text: str, inches: float, line_count: int = 2) -> str:
    """Wrap `text` to a width of `inches`, shortening it to about `line_count` lines."""
    max_length = max(int(inches / CHARACTER_WIDTH / get_font_scale()), 8)
    return "\n".join(textwrap.wrap(shorten_text(text, line_count * (max_length - 3)), max_length))


def use_log_scale_if_wide(axes: Axes, low: float, high: float) -> None:
    if high > _MIN_LOG_SCALE_RATIO * low > 0:
        axes.set_xscale("log")
        axes.xaxis.set(
            major_locator=LogLocator(numticks=max(round(5 / get_font_scale()), 2)),
            minor_locator=NullLocator(),
            major_formatter="{x:g}",
        )


class Canvas:
    """A grid of panels under a legend. The top margin grows to fit the longest of `titles`."""

    def __init__(
        self,
        row_count: int,
        column_count: int,
        panel_height: float,
        legend: Sequence[tuple[Artist, str]] = (),
        *,
        left: float = 0.6,
        gaps: tuple[float, float] = (0.6, 0.3),
        width: float = FIGURE_WIDTH,
        has_titles: bool = True,
        titles: Iterable[str] = (),
    ) -> None:
        labels, scale = [shorten_text(label, 90) for _, label in legend], get_font_scale()
        max_legend_columns = max(
            1, int(width / scale / (0.55 + CHARACTER_WIDTH * max(map(len, labels), default=0)))
        )
        legend_row_count = -(-len(labels) // max_legend_columns)

        self._left, self._gaps = min(scale * left, 0.6 * width), (scale * gaps[0], scale * gaps[1])
        panel_width = (width - self._left - 0.15 - self._gaps[0] * (column_count - 1)) / column_count
        title_line_count = max(
            (wrap_label(title, panel_width, _MAX_TITLE_LINES).count("\n") + 1 for title in titles), default=0
        )
        self._title_line_count = _MAX_TITLE_LINES if title_line_count else 2
        title_height = 0.36 + 0.15 * max(title_line_count - 2, 0)
        self._top = scale * ((title_height if has_titles else 0.14) + 0.17 * legend_row_count)
        self.panel_size = (panel_width, scale * panel_height)
        height = self._top + scale * (row_count * (panel_height + gaps[1]) - gaps[1] + 0.45)
        self.figure = create_figure(width, height)
        if legend:
            self.figure.legend(
                [handle for handle, _ in legend],
                [f" {label}" if label.startswith("_") else label for label in labels],
                loc="upper center",
                ncols=-(-len(labels) // legend_row_count),
                borderaxespad=0,
                handlelength=2.6 if has_titles else 1,
                handletextpad=0.5,
                columnspacing=1.4,
                labelspacing=0.35,
            )

    def add_panel(self, row: int, column: int, xlabel: str = "", ylabel: str = "", title: str = "") -> Axes:
        (width, height), (panel_width, panel_height) = self.figure.get_size_inches(), self.panel_size
        left = self._left + column * (panel_width + self._gaps[0])
        bottom = height - self._top - row * (panel_height + self._gaps[1]) - panel_height
        axes = self.figure.add_axes(
            (left / width, bottom / height, panel_width / width, panel_height / height)
        )
        # Fixed label coordinates save matplotlib from measuring every tick label.
        axes.set_xlabel(replace_control_characters(xlabel))
        axes.xaxis.set_label_coords(0.5, -0.25 * get_font_scale() / panel_height)
        axes.set_ylabel(wrap_label(ylabel, panel_height + 0.3))
        axes.yaxis.set_label_coords(-0.43 * get_font_scale() / panel_width, 0.5)
        axes.set_title(wrap_label(title, panel_width, self._title_line_count), pad=4)
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        return axes
