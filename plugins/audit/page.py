"""The audit's self-contained HTML page."""

from importlib.resources import files
from itertools import batched
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from noisesweep import Dataset, FloatArray
from noisesweep.plugins._shared.palette import COLOURS, GREY
from noisesweep.plugins._shared.read_arguments import convert_keys_to_options
from noisesweep.plugins.audit.display import ValueFormatter, split_at_words
from noisesweep.plugins.audit.evidence import EvidenceIndex, RowEvidence
from noisesweep.plugins.audit.listing import get_lines
from noisesweep.plugins.audit.projection import project_to_plane
from noisesweep.plugins.audit.result import Audit

MIN_LISTED_ROWS, ROWS_PER_SECTION = 20, 100
MAX_ROWS_WITH_NEIGHBOURS, NEIGHBOUR_COUNT, MAX_COMPARED_ATTRIBUTES = 1000, 3, 6
MAX_TEXT_LENGTH, MAX_NEIGHBOUR_TEXT_LENGTH = 1000, 300
MAX_CONFUSIONS, MAX_PLOTTED_CLASSES, MAX_PLOTTED_ROWS, MAX_PLOTTED_SUSPECTS = 10, 12, 1500, 100
MARKER_PATHS = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M-3.5-3.5h7v7h-7z",
    "M0-5l4.5 8h-9z",
    "M0-5l5 5-5 5-5-5z",
    "M0 5l4.5-8h-9z",
    "M-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z",
)


def render_page(
    dataset: Dataset, result: Audit, listing: pd.DataFrame, cells: pd.DataFrame | None, csv_name: str
) -> str:
    """Return the page. `listing` is from `rank_rows`, and `cells` from `read_source_cells`."""
    formatter, suspect_count = _RowFormatter(dataset, result, cells), int(listing["suspect"].sum())
    records = formatter.build_records(listing.head(max(suspect_count, MIN_LISTED_ROWS)))
    plotted_labels = result.by_label.nlargest(MAX_PLOTTED_CLASSES, "rows").index
    evidence_index = formatter.evidence_index
    has_plot = evidence_index.table.attributes and not evidence_index.table.text
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"thousands": "{:,}".format, "breakable": _add_line_break_opportunities}
    template = files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        dataset=dataset,
        result=result,
        reading_notes=list(map(convert_keys_to_options, dataset.notes)),
        csv_name=csv_name,
        suspect_count=suspect_count,
        sections=list(batched(records, ROWS_PER_SECTION, strict=False)),
        confusions=list(result.confusions.itertuples()),
        max_confusions=MAX_CONFUSIONS,
        max_rows_with_neighbours=MAX_ROWS_WITH_NEIGHBOURS,
        labels=list(result.by_label.sort_values("suspects", ascending=False, kind="stable").itertuples()),
        plotted_labels=plotted_labels,
        marker_styles=[
            (MARKER_PATHS[index % len(MARKER_PATHS)], COLOURS[index % len(COLOURS)])
            for index in range(len(plotted_labels))
        ],
        other_marker_style=(MARKER_PATHS[0], GREY),
        markers=_compute_markers(evidence_index.points, listing, plotted_labels) if has_plot else [],
    )


class _RowFormatter:
    """Builds the template's record of each listed row, with values as the source file spells them."""

    def __init__(self, dataset: Dataset, result: Audit, cells: pd.DataFrame | None) -> None:
        self._table, self._result, self._lines = dataset.table(), result, get_lines(dataset).to_numpy()
        self.evidence_index = EvidenceIndex(self._table)
        self._names = [attribute.name for attribute in self._table.attributes]
        self._labels = result.rows["label"].to_numpy(object)
        self._value_formatter = ValueFormatter(dataset, self._table, cells)
        importances = result.importances.to_numpy()[: len(self._names)]
        self._top_attributes = np.argsort(-importances, kind="stable")[:MAX_COMPARED_ATTRIBUTES].tolist()

    def build_records(self, listing: pd.DataFrame) -> list[dict[str, Any]]:
        row_indices, assessment = listing.index.to_numpy(), self._result.assessment
        posterior = assessment.posterior[row_indices]
        posterior[np.arange(len(row_indices)), assessment.y[row_indices]] = -1
        other_classes = posterior.argmax(axis=1)
        evidence = self.evidence_index.find_evidence(row_indices, other_classes)
        neighbours = self.evidence_index.find_nearest_rows(
            row_indices[:MAX_ROWS_WITH_NEIGHBOURS], NEIGHBOUR_COUNT
        )
        id_names = listing.columns[1 : -self._result.rows.shape[1]]
        records = listing.to_dict("records")
        for rank, (row, record) in enumerate(zip(row_indices, records, strict=True)):
            records[rank] = {
                **{name: record[name] for name in ("line", "label", "score", "suspect")},
                "rank": rank + 1,
                "is_verified": assessment.verified_labels[row] >= 0,
                "ids": [(name, record[name]) for name in id_names if pd.notna(record[name])],
                "other_class": self._result.by_label.index[other_classes[rank]],
                **self._format_evidence(row, other_classes[rank], evidence[rank]),
                **self._format_neighbours(
                    row, list(neighbours[rank]) if rank < len(neighbours) else [], evidence[rank]
                ),
            }
        return records

    def _format_evidence(self, row: int, other_class: int, evidence: RowEvidence) -> dict[str, Any]:
        typical_rows = self.evidence_index.typical_rows[[self._table.y[row], other_class]]
        return {
            "words": evidence.words,
            "texts": [
                (name, _highlight_words(_truncate_text(texts[row], MAX_TEXT_LENGTH), evidence.words))
                for name, texts in self._table.text.items()
            ],
            "attributes": [
                (self._names[column], *self._format_values([row, *typical_rows[:, column]], column))
                for column in evidence.attribute_indices
            ],
        }

    def _format_neighbours(self, row: int, row_indices: list[int], evidence: RowEvidence) -> dict[str, Any]:
        columns = list(dict.fromkeys(evidence.attribute_indices + self._top_attributes))
        return {
            "neighbours": [
                {
                    "line": self._lines[index],
                    "label": self._labels[index],
                    "text": _truncate_text(
                        " · ".join(texts[index] for texts in self._table.text.values()),
                        MAX_NEIGHBOUR_TEXT_LENGTH,
                    ),
                }
                for index in row_indices
            ],
            "comparison": [
                (self._names[column], self._format_values([row, *row_indices], column))
                for column in columns[: MAX_COMPARED_ATTRIBUTES if row_indices else 0]
            ],
        }

    def _format_values(self, row_indices: list[int], column: int) -> list[str]:
        return [self._value_formatter.format_value(row, column) for row in row_indices]


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[:max_length] + "…"


def _highlight_words(text: str, words: list[str]) -> Markup:
    """Return `text` as escaped HTML, with each of `words` in a mark element."""
    parts = split_at_words(text, words)
    return Markup().join(
        Markup("<mark>{}</mark>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def _add_line_break_opportunities(name: object) -> Markup:
    """Return `name` as escaped HTML that can wrap after each underscore."""
    return escape(name).replace("_", Markup("_<wbr>"))


def _compute_markers(points: FloatArray, listing: pd.DataFrame, labels: pd.Index) -> list[Any]:
    """Return plot markers for a sample of the other rows, followed by the highest-scored suspects."""
    other_rows = listing[~listing["suspect"]]
    other_rows = other_rows.sample(min(MAX_PLOTTED_ROWS, len(other_rows)), random_state=0)
    rows = pd.concat([other_rows, listing[listing["suspect"]].head(MAX_PLOTTED_SUSPECTS)])
    x, y = project_to_plane(points[rows.index], pd.factorize(rows["suggested"])[0]).T
    rows = rows[["line", "label", "suggested", "suspect"]]
    return list(rows.assign(x=x, y=y, style_index=labels.get_indexer(rows["label"])).itertuples())
