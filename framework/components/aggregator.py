"""Aggregators, which combine several annotators' labels into one label for each row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from noisesweep.components.table import FloatArray, IntArray, Table, as_read_only
from noisesweep.components.text import adapt_text
from noisesweep.errors import PluginError


@dataclass(frozen=True, eq=False)
class Annotations:
    """The annotators' answers. `rows`, `annotators` and `labels` hold one index for each answer."""

    rows: IntArray
    annotators: IntArray
    labels: IntArray
    row_count: int
    annotator_count: int
    class_count: int

    @classmethod
    def from_matrix(cls, matrix: IntArray, class_count: int) -> Self:
        """Convert class indices of shape (rows, annotators), in which -1 means no answer."""
        rows, annotators = np.nonzero(matrix >= 0)
        answers = (rows, annotators, matrix[rows, annotators])
        rows, annotators, labels = (as_read_only(array, np.int64) for array in answers)
        return cls(rows, annotators, labels, len(matrix), matrix.shape[1], class_count)

    @cached_property
    def matrix(self) -> IntArray:
        """The class indices, of shape (rows, annotators), with -1 for no answer."""
        matrix = np.full((self.row_count, self.annotator_count), -1, np.int32)
        matrix[self.rows, self.annotators] = self.labels
        return as_read_only(matrix, np.int32)

    @cached_property
    def vote_counts(self) -> IntArray:
        """The number of answers for each row and class, of shape (rows, classes)."""
        flat_indices = self.rows.astype(np.int64) * self.class_count + self.labels
        counts = np.bincount(flat_indices, minlength=self.row_count * self.class_count)
        return as_read_only(counts.reshape(self.row_count, self.class_count), np.int64)


class Aggregator(ABC):
    """Combines the annotators' answers into one label for each row."""

    @abstractmethod
    def aggregate(self, table: Table, annotations: Annotations, rng: np.random.Generator) -> FloatArray:
        """Return non-negative class scores of shape (rows, classes). A row's highest score gives its label.

        `table` holds the attributes. Its `y` is the plurality vote, never the true label.
        """


def apply_aggregator(
    aggregator: Aggregator, table: Table, annotations: Annotations, rng: np.random.Generator
) -> FloatArray:
    """Return the aggregator's validated scores as probabilities. A row of zero scores becomes uniform."""
    table = adapt_text(aggregator, table).with_labels(annotations.vote_counts.argmax(axis=1))
    scores = np.asarray(aggregator.aggregate(table, annotations, rng), dtype=np.float64)
    if scores.shape != (expected := (len(table), len(table.classes))):
        raise PluginError(f"expected aggregate() to return scores of shape {expected}; got {scores.shape}.")
    if (is_invalid := ~(np.isfinite(scores) & (scores >= 0))).any():
        raise PluginError(f"expected aggregate() to return finite scores >= 0; got {scores[is_invalid][0]}.")
    scores = np.where(scores.any(axis=1, keepdims=True), scores, 1.0)
    return scores / scores.sum(axis=1, keepdims=True)
