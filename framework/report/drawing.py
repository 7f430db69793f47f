"""Rendering of a section's figure as SVG and PDF, or as a matplotlib Figure."""

import io
import logging
import re
import warnings
from typing import Any

lazy import matplotlib
lazy from matplotlib.backends.backend_pdf import FigureCanvasPdf
lazy from matplotlib.backends.backend_svg import FigureCanvasSVG
lazy from matplotlib.text import Text

from noisesweep.report.content import Figure
from noisesweep.report.latex_text import escape_latex

_LITERAL_TEXT_PARAMS: Any = {"text.parse_math": False}
_FILE_PARAMS = {
    "pdf.fonttype": 42,  # Many publishers reject the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "noisesweep",
}
_SCREEN_SCALE = 1.75


def render_figure(figure: Figure) -> tuple[str, bytes]:
    """Return `figure` as an SVG element and as PDF bytes, ignoring the user's rcParams."""
    logging.getLogger("fontTools").setLevel(logging.WARNING)  # It logs about 200 lines for each PDF.
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    style: Any = {**defaults, **_LITERAL_TEXT_PARAMS, **_FILE_PARAMS, **figure.style}
    svg, pdf = io.StringIO(), io.BytesIO()
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot = figure.draw()
        FigureCanvasSVG(plot).print_svg(svg, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        FigureCanvasPdf(plot).print_pdf(pdf, metadata={"CreationDate": None})
    width, height = plot.get_size_inches() * 72
    body = svg.getvalue().partition("<svg")[2].partition(">")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # Group ids would be duplicated between figures.
    start_tag = f'<svg viewBox="0 0 {width:g} {height:g}" width="{_SCREEN_SCALE * width:.0f}" role="img">'
    return start_tag + body, pdf.getvalue()


def draw_in_current_style(figure: Figure) -> Any:
    """Return `figure` as a matplotlib Figure that follows the current rcParams."""
    with matplotlib.rc_context(_LITERAL_TEXT_PARAMS):
        plot = figure.draw()
    if matplotlib.rcParams["text.usetex"]:
        for text in plot.findobj(Text):
            text.set_text("\n".join(map(escape_latex, text.get_text().split("\n"))))
    return plot
