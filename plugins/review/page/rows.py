"""The JSON description of one row: its values, the evidence against its label, and its nearest rows."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from noisesweep import Dataset, IntArray
from noisesweep.components.decisions import Role
from noisesweep.plugins._shared.verdicts.store import SKIPPED
from noisesweep.plugins.audit.display import ValueFormatter, split_at_words
from noisesweep.plugins.audit.evidence import EvidenceIndex
from noisesweep.plugins.audit.listing import get_lines
from noisesweep.plugins.review.selector import RowSelector

NEIGHBOUR_COUNT, MAX_SUGGESTION_COUNT, MAX_ATTRIBUTE_COUNT = 3, 4, 1000
MAX_TEXT_LENGTH, MAX_NEIGHBOUR_TEXT_LENGTH, MAX_SUMMARY_LENGTH = 50_000, 280, 200


class RowDescriber:
    """Describes the rows of `dataset`. `cells` is from `read_source_cells`."""

    def __init__(self, dataset: Dataset, selector: RowSelector, cells: pd.DataFrame | None) -> None:
        self._selector, self._table = selector, selector.table
        self._evidence_index = EvidenceIndex(self._table)
        self._format_value = ValueFormatter(dataset, self._table, cells).format_value
        self.find_neighbours = lru_cache(maxsize=32)(self._find_neighbours)
        self.lines = get_lines(dataset).to_numpy()
        context = [pd.DataFrame(dataset.ids, index=dataset.X.index).set_axis(self.lines)]
        if cells is not None:
            roles = (Role.GROUP_ID, Role.TIME, Role.DROPPED)
            names = [decision.name for decision in dataset.decisions if decision.role in roles]
            context.append(cells.filter(names).reindex(self.lines))
        self._context = {str(name): values.array for frame in context for name, values in frame.items()}

    def describe_row(self, row: int, is_random: bool) -> dict[str, Any]:
        """Describe the row at index `row`. If `is_random`, omit everything that could bias the verdict."""
        table, label = self._table, int(self._table.y[row])
        suggestions, columns, words = [], list[int](), list[str]()
        neighbours: IntArray = np.zeros(0, np.int64)
        if not is_random:
            suggestions = self._list_suggestions(row)
            rows, other_classes = np.array([row]), np.array([suggestions[0]["class"]])
            [(columns, words)] = self._evidence_index.find_evidence(rows, other_classes)
            neighbours = self.find_neighbours(row)
        evidence = [
            [
                table.attributes[column].name,
                self._format_value(row, column),
                *(
                    self._format_value(typical_row, column)
                    for typical_row in self._evidence_index.typical_rows[[label, other_classes[0]], column]
                ),
            ]
            for column in columns
        ]
        all_columns = list(dict.fromkeys([*columns, *range(len(table.attributes))]))[:MAX_ATTRIBUTE_COUNT]
        return {
            "index": row,
            "line": int(self.lines[row]),
            "label": label,
            "verdict": self._get_verdict(row),
            "isRandom": is_random,
            "suggestions": suggestions,
            "context": [
                [name, _truncate_text(str(values[row]), MAX_SUMMARY_LENGTH)]
                for name, values in self._context.items()
                if pd.notna(values[row]) and str(values[row])
            ],
            "texts": [
                [name, split_at_words(_truncate_text(texts[row], MAX_TEXT_LENGTH), words)]
                for name, texts in table.text.items()
            ],
            "evidence": evidence,
            "attributes": [
                [
                    table.attributes[column].name,
                    *(self._format_value(index, column) for index in (row, *neighbours)),
                ]
                for column in all_columns
            ],
            "omittedAttributeCount": len(table.attributes) - len(all_columns),
            "neighbours": self._describe_neighbours(neighbours),
        }

    def _find_neighbours(self, row: int) -> IntArray:
        return self._evidence_index.find_nearest_rows(np.array([row]), NEIGHBOUR_COUNT)[0]

    def _list_suggestions(self, row: int) -> list[dict[str, Any]]:
        """Return the most probable classes other than the label, with their probabilities."""
        probabilities = softmax(self._selector.model.predict_logits(np.array([row]))[0])
        order = np.argsort(-probabilities, kind="stable")
        return [
            {"class": int(index), "probability": float(probabilities[index])}
            for index in order[order != self._table.y[row]][:MAX_SUGGESTION_COUNT]
        ]

    def _describe_neighbours(self, row_indices: IntArray) -> list[dict[str, Any]]:
        return [
            {
                "line": int(self.lines[row]),
                "label": int(self._table.y[row]),
                "verdict": self._get_verdict(row),
                "text": _truncate_text(
                    " · ".join(texts[row] for texts in self._table.text.values()), MAX_NEIGHBOUR_TEXT_LENGTH
                ),
            }
            for row in row_indices
        ]

    def _get_verdict(self, row: int) -> int | None:
        true_class = int(self._selector.true_classes[row])
        return None if true_class == SKIPPED else true_class


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[:max_length] + "…"
