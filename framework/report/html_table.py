"""Rendering of a table as HTML, without Jinja, which is several times slower on large tables."""

from collections.abc import Sequence
from html import escape

from noisesweep.report.content import Group, Number, Row, Table

MAX_LABELS_WIDTH_VW = (50, 58, 68)
"""The maximum total width of one, two or three sticky label columns, as a percentage of the viewport."""
MAX_FIXED_LABEL_WIDTH_EM = 7
MAX_LABEL_WIDTH_EM = 22


def render_html_table(table: Table, groups: Sequence[Group]) -> str:
    """Return `groups` of `table` as HTML, in which row labels, column heads and group headings are sticky."""
    classes = [
        " ".join(["text"] * is_text + [f"label{column}"] * (column < table.label_count))
        for column, is_text in enumerate(table.is_text)
    ]
    attributes = [f' class="{names}"' if names else "" for names in classes]
    has_headings = any(group.heading for group in groups)

    def render_cells(tag: str, row: Row) -> str:
        entries = zip(attributes, row, strict=True)
        return "".join(f"<{tag}{attribute}>{_render_entry(entry)}</{tag}>" for attribute, entry in entries)

    def render_heading(group: Group) -> str:
        heading = (
            f'<tr><th class="group" colspan="{len(classes)}"><span>{escape(group.heading)}</span></th></tr>'
        )
        return heading if has_headings else ""

    # The first heading is above the column heads. Each later one scrolls up and covers it.
    lines = [
        f'<table class="{"grouped" * has_headings}" style="{_format_label_widths(table, groups)}">',
        f"<thead>{render_heading(groups[0])}<tr>{render_cells('th', table.columns)}</tr></thead>",
    ]
    for group_index, group in enumerate(groups):
        lines.append("<tbody>" + (render_heading(group) if group_index else ""))
        for row_index, row in enumerate(group.rows):
            start_tag = '<tr class="separator">' if row_index in group.separator_rows else "<tr>"
            lines.append(f"{start_tag}{render_cells('td', row)}</tr>")
        lines.append("</tbody>")
    return "\n".join([*lines, "</table>"])


def _render_entry(entry: str | Number) -> str:
    if isinstance(entry, str):
        return escape(entry)
    return f"<b>{escape(entry.text)}</b>" if entry.is_bold else escape(entry.text)


def _format_label_widths(table: Table, groups: Sequence[Group]) -> str:
    """Return CSS variables that fix the label columns' widths, from which their sticky offsets follow."""
    rows, widths = [row for group in groups for row in group.rows], []
    for column, head in enumerate(table.columns[: table.label_count]):
        text_length = max((len(getattr(row[column], "text", row[column])) for row in rows), default=0)
        widths.append(min(1.6 + max(0.62 * text_length, 0.72 * len(head)), MAX_LABEL_WIDTH_EM))
    # Short columns keep their width on a narrow screen, and the others divide the rest equally.
    short_widths = [width for width in widths if width <= MAX_FIXED_LABEL_WIDTH_EM]
    available_width = f"({MAX_LABELS_WIDTH_VW[min(len(widths), 3) - 1]}vw - {sum(short_widths):.1f}em)"
    return ";".join(
        f"--w{column}:{width:.1f}em"
        if width <= MAX_FIXED_LABEL_WIDTH_EM
        else f"--w{column}:min({width:.1f}em,{available_width}/{len(widths) - len(short_widths)})"
        for column, width in enumerate(widths)
    )
