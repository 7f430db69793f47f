"""Rendering of a table as booktabs LaTeX that fits a given width. Lengths are in TeX points."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noisesweep.components.table import FloatArray
from noisesweep.errors import NoisesweepError
from noisesweep.report.content import Group, Number, Row, Table
from noisesweep.report.latex_text import escape_latex, estimate_width

ARTICLE_WIDTH = 345
MIN_WIDTH, MAX_WIDTH = 200, 2000
MAX_FLOAT_HEIGHT = 490
"""The text height of `article`, less the space for a caption."""
MAX_TEXT_LENGTH = 300
_ROUNDING_MARGIN = 2
_MAX_LABEL_FRACTION = 0.55
_MIN_COMPACT_LABEL_WIDTH = 48
_BOLD_SCALE = 1.16
_SCRIPT_SCALE = 0.8
_WORD_BREAK = re.compile(r" |(?<=[_/])")
_POINTS_PER_UNIT = frozendict({"pt": 1, "mm": 72.27 / 25.4, "cm": 72.27 / 2.54, "in": 72.27})


class _Font(NamedTuple):
    """A font size command, its character widths relative to 10 points, and its spacing."""

    command: str
    scale: float
    line_height: float
    column_gap: int


_FONTS = (_Font("", 1, 12, 8), _Font(r"\small", 0.926, 11, 6), _Font(r"\footnotesize", 0.851, 9.5, 5))


def parse_width(width: float | str | None) -> float:
    """Convert `width`, a number of points or a length such as `8.5cm`, to points."""
    if width is None:
        return ARTICLE_WIDTH
    match = re.fullmatch(r"(\d+(?:\.\d*)?)\s*(pt|mm|cm|in)?", str(width).strip())
    points = float(match[1]) * _POINTS_PER_UNIT[match[2] or "pt"] if match else 0
    if not MIN_WIDTH <= points <= MAX_WIDTH:
        raise NoisesweepError(
            f"Expected a width from {MIN_WIDTH}pt to {MAX_WIDTH}pt, in pt, mm, cm or in; got width={width!r}."
        )
    return points


def render_latex_table(table: Table, width: float = ARTICLE_WIDTH) -> str:
    """Return `table` as `tabular` environments for a float or, if it exceeds a page, as `longtable`s."""
    fonts = _FONTS if table.is_compact else _FONTS[:1]
    layouts = (_Layout(table, width - _ROUNDING_MARGIN, font) for font in fonts)
    return min(layouts, key=lambda layout: (layout.is_long, len(layout.panels), layout.wraps_labels)).render()


class _Layout:
    """The column widths of `table` in `font`, and its division into panels no wider than `page_width`."""

    def __init__(self, table: Table, page_width: float, font: _Font) -> None:
        self.table, self.page_width, self.font = table, page_width, font
        entry_widths = np.array([list(map(self._measure_entry, row)) for row in table.rows])
        self.widths = self._compute_column_widths(entry_widths.max(axis=0))
        self.panels = self._split_into_panels()
        self.wraps_labels = bool((entry_widths > self.widths).any())
        # Wrapped text can leave up to half of each line empty.
        line_counts = np.where(entry_widths > self.widths, np.ceil(2 * entry_widths / self.widths), 1)
        line_count = line_counts.max(axis=1).sum() + 2 * len(table.groups) + 3
        self.is_long = bool(len(self.panels) * line_count * font.line_height > MAX_FLOAT_HEIGHT)

    def render(self) -> str:
        table = self.table
        panels = (self._render_panel(columns, index > 0) for index, columns in enumerate(self.panels))
        lines = [
            f"% {' '.join(f'{table.title}. {table.caption}'.split())}",
            f"% Needs \\usepackage{{booktabs{',longtable' if self.is_long else ''}}}.",
            rf"\par\begingroup{self.font.command}\setlength{{\tabcolsep}}{{{self.font.column_gap / 2:g}pt}}",
            "\\medskip\n".join(panels) + r"\endgroup",
        ]
        return "\n".join([*lines, ""])

    def _measure_entry(self, entry: str | Number) -> float:
        if isinstance(entry, str):
            return self.font.scale * estimate_width(entry)
        mark, mean, deviation = self._split_number(entry)
        mean_width = self.font.scale * estimate_width(mean.replace("-", "+"))
        script_width = _SCRIPT_SCALE * estimate_width(mark + deviation)
        return mean_width * (_BOLD_SCALE if entry.is_bold else 1) + script_width

    def _split_number(self, number: Number) -> tuple[str, str, str]:
        """Return the significance mark, the mean and the deviation. Only compact tables separate them."""
        if self.table.is_compact and (match := re.fullmatch(r"(?:([↑↓]) )?(\S+)(?: (± \S+))?", number.text)):
            return match[1] or "", match[2], (match[3] or "").replace(" ", "")
        return "", number.text, ""

    def _compute_column_widths(self, entry_widths: FloatArray) -> FloatArray:
        """Return each column's width. Long text wraps, and column heads wrap if the table is too wide."""
        table = self.table
        is_label = np.arange(len(entry_widths)) < table.label_count
        label_width = _MAX_LABEL_FRACTION * self.page_width
        if table.reference_column is not None:
            label_width -= entry_widths[table.reference_column] / 2
        other_width = self.page_width - label_width - self.font.column_gap * table.label_count
        if table.reference_column is not None:
            other_width = (other_width - self.font.column_gap) / 2
        # Label columns that need less than an equal part of the width leave the rest to the others.
        label_widths = np.maximum(entry_widths, list(map(self._measure_entry, table.columns)))[is_label]
        is_narrow = label_widths < label_width / table.label_count
        max_label_width = (label_width - label_widths[is_narrow].sum()) / max((~is_narrow).sum(), 1)
        max_widths = np.where(is_label, max(max_label_width, label_width / table.label_count), other_width)
        is_number = ~np.array(table.is_text)
        character_widths = [max(map(self._measure_entry, head), default=1) for head in table.columns]
        min_widths = np.where(is_number, entry_widths, np.minimum(entry_widths, max_widths))
        min_widths = np.maximum(min_widths, character_widths)
        unwrapped_widths = np.maximum(min_widths, list(map(self._measure_entry, table.columns)))
        if self._compute_excess_width(unwrapped_widths) <= 0:
            return unwrapped_widths
        word_widths = [max(map(self._measure_entry, self._split_words(head))) for head in table.columns]
        widths = np.maximum(np.minimum(word_widths, max_widths), min_widths)
        if not table.is_compact:
            return widths
        # To avoid a second panel, narrow the first label column, and then break words in the heads.
        for candidate in (widths.copy(), min_widths.copy()):
            candidate[0] = widths[0]
            excess_width = self._compute_excess_width(candidate)
            if excess_width <= max(widths[0] - _MIN_COMPACT_LABEL_WIDTH, 0):
                candidate[0] -= max(excess_width + 0.01, 0)
                return candidate
        return widths

    def _split_words(self, text: str) -> list[str]:
        """Split `text` at the points where a line may break."""
        return _WORD_BREAK.split(text) if self.table.is_compact else text.split(" ")

    def _compute_excess_width(self, widths: FloatArray) -> float:
        return widths.sum() + self.font.column_gap * (len(widths) - 1) - self.page_width

    def _split_into_panels(self) -> list[list[int]]:
        """Return the column indices of the fewest panels that fit. Labels and the reference are in each."""
        table = self.table
        shared_columns = {*range(table.label_count), table.reference_column or 0}
        other_columns = [column for column in range(len(self.widths)) if column not in shared_columns]
        for panel_count in range(1, max(len(other_columns), 1) + 1):
            chunks = np.array_split(np.array(other_columns, dtype=int), panel_count)
            panels = [sorted({*shared_columns, *chunk.tolist()}) for chunk in chunks]
            if all(self._compute_excess_width(self.widths[panel]) <= 0 for panel in panels):
                break
        return panels

    def _render_panel(self, columns: list[int], is_continuation: bool) -> str:
        table = self.table
        alignment = "".join("l" if table.is_text[column] else "r" for column in columns)
        if self.is_long:
            # One longtable per group, so that each page's head can name the group that it continues.
            return "".join(
                self._render_longtable(group, columns, alignment, is_continuation) for group in table.groups
            )
        lines = [rf"\noindent\begin{{tabular}}{{@{{}}{alignment}@{{}}}}"]
        if is_continuation:
            lines.append(self._render_heading(f"{table.title} (continued)", columns))
        lines += [r"\toprule", self._render_row(table.columns, columns, "b")]
        for group in table.groups:
            lines.append(r"\midrule")
            if group.heading:
                lines.append(self._render_heading(group.heading, columns))
            lines += self._render_rows(group, columns)
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}\par", ""])

    def _render_longtable(
        self, group: Group, columns: list[int], alignment: str, is_continuation: bool
    ) -> str:
        heading = group.heading or self.table.title
        continued_heading = self._render_heading(f"{heading} (continued)", columns)
        column_heads = [r"\toprule", self._render_row(self.table.columns, columns, "b"), r"\midrule"]
        lines = [rf"\begin{{longtable}}[l]{{@{{}}{alignment}@{{}}}}"]
        if is_continuation:
            lines.append(continued_heading)
        elif group.heading:
            lines.append(self._render_heading(heading, columns))
        lines += [*column_heads, r"\endfirsthead", continued_heading, *column_heads, r"\endhead"]
        return "\n".join([*lines, *self._render_rows(group, columns), r"\bottomrule", r"\end{longtable}", ""])

    def _render_heading(self, text: str, columns: Sequence[int]) -> str:
        # The box has no width, so that a heading does not stretch the last column.
        heading = self._render_text(text, 0.9 * self.page_width, r"\raggedright", "t")
        return rf"\multicolumn{{{len(columns)}}}{{@{{}}l@{{}}}}{{\rlap{{\emph{{{heading}}}}}}} \\"

    def _render_rows(self, group: Group, columns: Sequence[int]) -> list[str]:
        return [
            "\\addlinespace\n" * (index in group.separator_rows) + self._render_row(row, columns, "t")
            for index, row in enumerate(group.rows)
        ]

    def _render_row(self, row: Row, columns: Sequence[int], baseline: str) -> str:
        def render_entry(column: int) -> str:
            if isinstance(entry := row[column], Number):
                return self._render_number(entry)
            alignment = r"\raggedright" if self.table.is_text[column] else r"\raggedleft"
            return self._render_text(entry, self.widths[column], alignment, baseline)

        return " & ".join(map(render_entry, columns)) + r" \\"

    def _render_number(self, number: Number) -> str:
        mark, mean, deviation = (
            escape_latex(text.replace("-", "\u2212")) for text in self._split_number(number)
        )
        mark, deviation = (text and rf"{{\scriptsize {text}}}" for text in (mark, deviation))
        return mark + (rf"\textbf{{{mean}}}" if number.is_bold else mean) + deviation

    def _render_text(self, text: str, width: float, alignment: str, baseline: str) -> str:
        """Return `text`, escaped, in a paragraph box if it is wider than `width`."""
        if self._measure_entry(text) <= width:
            return escape_latex(text)

        def render_word(word: str) -> str:
            fragments = [word] if self._measure_entry(word) <= width else _WORD_BREAK.split(word)
            if max(map(self._measure_entry, fragments)) > width:
                fragments = list(word)
            return r"\allowbreak{}".join(map(escape_latex, filter(None, fragments)))

        words = (text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…").split()
        paragraph = " ".join(map(render_word, words))
        return rf"\parbox[{baseline}]{{{width + 0.05:.1f}pt}}{{{alignment}\strut {paragraph}\strut}}"
