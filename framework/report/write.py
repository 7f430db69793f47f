"""Building of the registered sections, and writing of the report's files."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

lazy import jinja2

from noisesweep.errors import NoisesweepError
from noisesweep.kinds import Kind
from noisesweep.registry.registry import get_current_registry
from noisesweep.report.content import Figure, ReportSection, Section, Table
from noisesweep.report.directory import PAGE_NAME, replace_report
from noisesweep.report.drawing import draw_in_current_style, render_figure
from noisesweep.report.html_table import render_html_table
from noisesweep.report.latex import parse_width, render_latex_table
from noisesweep.report.source import ReportInput
from noisesweep.report.spreadsheet import encode_csv
from noisesweep.stats.cells import find_method, label_cells, merge_duplicate_cells, sort_cells

UNVERIFIED_LABELS_NOTICE = (
    "Scores on your own data are measured against its labels, which are unverified. "
    "If some are wrong, a score can be too high or too low, and the order of the methods can change."
)


def write_report(source: ReportInput, out: Path | str) -> Path:
    """Write out/report.html, its tables to out/tables and its figures to out/figures. Return the page."""
    table_width, chapters = parse_width(source.width), _build_chapters(source)
    files, svg_elements = dict[str, bytes](), dict[str, str]()
    for part in _iterate_parts(chapters):
        if isinstance(part, Table):
            files[f"tables/{part.name}.csv"] = encode_csv(part.to_frame())
            files[f"tables/{part.name}.tex"] = render_latex_table(part, table_width).encode()
        else:
            try:
                svg_elements[part.name], files[f"figures/{part.name}.pdf"] = render_figure(part)
            except Exception as error:
                message = _log_failure("figure", part.name, error)
                svg_elements[part.name] = f'<p class="notice">{escape(message)}</p>'
    loader = jinja2.PackageLoader("noisesweep.report", "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals["render_html_table"] = render_html_table
    page = environment.get_template(f"{PAGE_NAME}.jinja").render(
        source=source,
        notes=[UNVERIFIED_LABELS_NOTICE, *source.notes] if source.own_data else source.notes,
        chapters=chapters,
        svg_elements=svg_elements,
    )
    page = re.sub(r" at 0x[0-9a-fA-F]+(?=&gt;)", "", page)  # Memory addresses in reprs are not reproducible.
    replace_report(Path(out), {**files, PAGE_NAME: page.encode(errors="replace")})
    return Path(out) / PAGE_NAME


def report_figures(source: ReportInput) -> dict[str, Any]:
    """Return the report's figures by name, as matplotlib Figures in the current style."""
    parts = _iterate_parts(_build_chapters(source))
    return {part.name: draw_in_current_style(part) for part in parts if isinstance(part, Figure)}


def format_summary(source: ReportInput) -> str:
    """Return the text that the sections print at the end of a sweep."""
    protocols, builders = _split_by_protocol(source), _create_section_builders().values()
    texts = [
        f"{protocol}\n{text}" if len(protocols) > 1 else text
        for protocol, results in protocols.items()
        for builder in builders
        if (text := builder.format_summary(results))
    ]
    return "\n\n".join(texts) or "No cell has a score."


def _create_section_builders() -> dict[str, ReportSection]:
    components = get_current_registry().get_components(Kind.SECTION)
    builders = {name: component.build() for name, component in components.items()}
    return dict(sorted(builders.items(), key=lambda item: item[1].position))


def _split_by_protocol(source: ReportInput) -> dict[str, ReportInput]:
    """Return a ReportInput for each protocol, with its cells labelled and in canonical order."""
    all_cells = merge_duplicate_cells(sort_cells(label_cells(source.cells)))
    control = source.control and find_method(all_cells, source.control)
    return {
        protocol: replace(source, cells=cells, all_cells=all_cells, control=control)
        for protocol, cells in all_cells.groupby("protocol", sort=False)
    }


def _build_chapters(source: ReportInput) -> dict[str, list[Section]]:
    """Return each protocol's sections, without empty parts, and with a unique file name for each part."""
    protocols, builders, used_names = _split_by_protocol(source), _create_section_builders(), set[str]()

    def assign_file_name(part: Table | Figure, prefix: str) -> Table | Figure:
        name = re.sub(r"[^\w-]+", "_", prefix + part.name, flags=re.ASCII)[:100]
        while (key := f"{type(part)}{name.lower()}") in used_names:
            name += "_"
        used_names.add(key)
        return replace(part, name=name) if isinstance(part, Table) else part._replace(name=name)

    chapters: dict[str, list[Section]] = {protocol: [] for protocol in protocols}
    for number, (protocol, results) in enumerate(protocols.items(), 1):
        prefix = f"protocol{number}_" if len(protocols) > 1 else ""
        for name, builder in builders.items():
            if section := _build_section(name, builder, results):
                parts = [part for part in section.parts if part and (isinstance(part, Figure) or part.rows)]
                chapters[protocol].append(
                    replace(section, parts=[assign_file_name(part, prefix) for part in parts])
                )
    return chapters


def _build_section(name: str, builder: ReportSection, results: ReportInput) -> Section | None:
    """Call `builder`. An unexpected exception becomes a notice, so that the other sections are written."""
    try:
        return builder.build(results)
    except NoisesweepError:
        raise
    except Exception as error:
        return Section("", notices=[_log_failure("section", name, error)])


def _log_failure(kind: str, name: str, error: Exception) -> str:
    """Print a message for `error` to stderr, and return the message."""
    message = f"The {kind} {name!r} failed: {type(error).__name__}: {error}"
    print(message, file=sys.stderr)
    return message


def _iterate_parts(chapters: dict[str, list[Section]]) -> Iterator[Table | Figure]:
    return (part for sections in chapters.values() for section in sections for part in section.parts if part)
