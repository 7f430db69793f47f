"""Real label noise, read from the table's observed columns."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from noisesweep import Corruption, Count, IntArray, NoiseModel, Table
from noisesweep.plugins._shared.core import casefold_text


@dataclass
class Observed(NoiseModel):
    """The labels of one `observed=` column (default: the first). Rows without a label are excluded.

    annotators: patterns of the observed columns that an aggregator receives; by default, all of them.
        In a table where none matches, it receives `column` alone.
    answers: the maximum number of each row's answers, drawn at random, that an aggregator receives.
    """

    column: str | None = None
    annotators: tuple[str, ...] = ("*",)
    answers: Count | None = None
    takes_level = False
    reads_text = True  # It ignores the attributes, so the text need not be embedded.

    def declines(self, table: Table) -> str | None:
        if not table.observed:
            return "needs a column of noisy labels, as observed=[COLUMN]"
        if (name := self._find_column_name(table)) is None:
            return f"has no column {self.column!r} among {', '.join(table.observed)}"
        if (table.observed[name] < 0).all():
            return f"has no labels in the observed column {name!r}"
        return None

    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        labels = table.observed[self._find_column_name(table) or ""]
        annotations = np.column_stack(self._list_annotator_columns(table) or [labels])
        if self.answers is not None:
            ranks = (rng.random(annotations.shape) + (annotations < 0)).argsort(axis=1).argsort(axis=1)
            annotations = np.where(ranks < self.answers, annotations, -1)
        return Corruption(
            y=np.where(labels < 0, table.y, labels), unlabelled=labels < 0, annotations=annotations
        )

    def _list_annotator_columns(self, table: Table) -> list[IntArray]:
        return [
            labels
            for name, labels in table.observed.items()
            if name in self.annotators
            or any(fnmatchcase(casefold_text(name), casefold_text(pattern)) for pattern in self.annotators)
        ]

    def _find_column_name(self, table: Table) -> str | None:
        if self.column in table.observed:
            return self.column
        return next(
            (
                name
                for name in table.observed
                if self.column is None or casefold_text(name) == casefold_text(self.column)
            ),
            None,
        )
