"""The evidence for or against the label of any row, computed from the table without a fitted model."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisesweep import FloatArray, IntArray, Table
from noisesweep.components.text_features import TextVectorizer, count_terms, tokenize_texts
from noisesweep.plugins._shared.neighbours import query_neighbours
from noisesweep.plugins.audit.stack.encoding import PointEncoder

MAX_ATTRIBUTE_COUNT, MAX_WORD_COUNT, BIN_COUNT = 3, 4, 8
# A value or word is listed if it is this many times more frequent in the other class than under the label.
MIN_FREQUENCY_RATIO = 2.5
# A class's frequencies are shrunk towards the overall ones by this many rows.
PSEUDO_ROW_COUNT = 4
MAX_VALUES_PER_BLOCK = 2**22


class RowEvidence(NamedTuple):
    """The attributes (by index) and the words that count against a label, strongest first."""

    attribute_indices: list[int]
    words: list[str]


class EvidenceIndex:
    """Class-conditional frequencies and nearest rows of a table. Each part is built on first use."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def find_evidence(self, row_indices: IntArray, other_classes: IntArray) -> list[RowEvidence]:
        """Return what favours each of `other_classes` over the label of the corresponding row."""
        block_size = MAX_VALUES_PER_BLOCK // max(len(self.table.attributes), 1)
        evidence: list[RowEvidence] = []
        for start in range(0, len(row_indices), block_size):
            block = row_indices[start : start + block_size], other_classes[start : start + block_size]
            evidence += map(RowEvidence, self._find_attributes(*block), self._find_words(*block), strict=True)
        return evidence

    def find_nearest_rows(self, row_indices: IntArray, count: int) -> list[IntArray]:
        """Return up to `count` rows outside each row's group, nearest first: by text if there is any."""
        table = self.table
        groups = np.arange(len(table)) if table.groups is None else table.groups
        if table.text:
            return [self._find_similar_texts(row, groups, count) for row in row_indices]
        if not table.attributes:
            return [np.zeros(0, np.int64) for _ in row_indices]
        neighbours = query_neighbours(
            self.points[row_indices], self.points, count, groups[row_indices], groups
        )
        return [indices[np.isfinite(distances)] for indices, distances in zip(*neighbours, strict=True)]

    @cached_property
    def points(self) -> FloatArray:
        """The (rows, dimensions) standardised attributes."""
        return PointEncoder(self.table).transform(self.table.X)

    @cached_property
    def typical_rows(self) -> IntArray:
        """(classes, attributes): a row that has the class's median or most frequent value, or -1 if none."""
        table = self.table
        typical_rows = np.full((len(table.classes), len(table.attributes)), -1)
        for label in np.flatnonzero(table.class_sizes):
            class_indices = np.flatnonzero(table.y == label)
            for column, values in enumerate(table.X[class_indices].T):
                known_values = values[~np.isnan(values)]
                if not len(known_values):
                    continue
                if table.attributes[column].levels is None:
                    value = np.partition(known_values, len(known_values) // 2)[len(known_values) // 2]
                else:
                    value = np.bincount(known_values.astype(np.int64)).argmax()
                typical_rows[label, column] = class_indices[(values == value).argmax()]
        return typical_rows

    @cached_property
    def _bin_counts(self) -> list[tuple[FloatArray, IntArray]]:
        """For each attribute, the bin edges and the (bins, classes) row counts. The last bin holds NaN."""
        histograms: list[tuple[FloatArray, IntArray]] = []
        class_count = len(self.table.classes)
        for attribute, values in zip(self.table.attributes, self.table.X.T, strict=True):
            known_values = values[~np.isnan(values)]
            edges = np.unique(known_values)
            if attribute.levels is None and len(edges) > BIN_COUNT:
                edges = np.unique(np.quantile(known_values, np.arange(1, BIN_COUNT + 1) / BIN_COUNT))
            codes = edges.searchsorted(values) * class_count + self.table.y
            counts = np.bincount(codes, minlength=(len(edges) + 1) * class_count)
            histograms.append((edges, counts.reshape(-1, class_count)))
        return histograms

    @cached_property
    def _word_counts(self) -> tuple[list[str], sparse.csr_array, IntArray]:
        """The words, their (rows, words) presence, and the (words, classes) row counts."""
        table = self.table
        texts = np.array([" ".join(values) for values in zip(*table.text.values(), strict=True)], object)
        row_indices, word_indices, words = tokenize_texts(texts)
        presence = count_terms(row_indices, word_indices, (len(table), len(words))).sign()
        return words.to_pylist(), presence, presence.T @ np.eye(len(table.classes), dtype=np.float32)[table.y]

    @cached_property
    def _text_features(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        features = TextVectorizer().fit_transform(self.table.text)
        return features, features.T.tocsr()

    def _find_attributes(self, row_indices: IntArray, other_classes: IntArray) -> list[list[int]]:
        ratios = np.empty((len(row_indices), len(self.table.attributes)))
        for column, (edges, counts) in enumerate(self._bin_counts):
            bin_indices = edges.searchsorted(self.table.X[row_indices, column])
            ratios[:, column] = self._compute_ratios(
                counts, bin_indices, self.table.y[row_indices], other_classes
            )
        return [_select_strongest(row_ratios, MAX_ATTRIBUTE_COUNT).tolist() for row_ratios in ratios]

    def _find_words(self, row_indices: IntArray, other_classes: IntArray) -> list[list[str]]:
        if not self.table.text:
            return [[] for _ in row_indices]
        words, presence, counts = self._word_counts
        presence = presence[row_indices]
        labels = np.repeat([self.table.y[row_indices], other_classes], np.diff(presence.indptr), axis=1)
        ratios = self._compute_ratios(counts, presence.indices, *labels)
        return [
            [words[index] for index in word_indices[_select_strongest(row_ratios, MAX_WORD_COUNT)]]
            for word_indices, row_ratios in zip(
                np.split(presence.indices, presence.indptr[1:-1]),
                np.split(ratios, presence.indptr[1:-1]),
                strict=True,
            )
        ]

    def _compute_ratios(
        self, counts: IntArray, value_indices: IntArray, labels: IntArray, other_classes: IntArray
    ) -> FloatArray:
        """Return each value's frequency in the other class over that under the label, without its own row.

        counts: (values, classes). The other parameters have one entry for each occurrence of a value.
        """
        class_sizes = self.table.class_sizes + PSEUDO_ROW_COUNT
        # The half row keeps rare values, whose frequencies are unreliable, from having large ratios.
        pseudo_counts = 0.5 + PSEUDO_ROW_COUNT * counts.sum(axis=1)[value_indices] / len(self.table)
        label_frequencies = (counts[value_indices, labels] - 1 + pseudo_counts) / (class_sizes[labels] - 1)
        other_counts = counts[value_indices, other_classes]
        return (
            (other_counts > 1)
            * (other_counts + pseudo_counts)
            / class_sizes[other_classes]
            / label_frequencies
        )

    def _find_similar_texts(self, row: int, groups: IntArray, count: int) -> IntArray:
        features, postings = self._text_features
        entries = slice(*features.indptr[row : row + 2])
        similarities = features.data[entries] @ postings[features.indices[entries]]
        similarities[groups == groups[row]] = 0
        indices = np.argpartition(-similarities, min(count, len(similarities) - 1))[:count]
        indices = indices[np.lexsort((indices, -similarities[indices]))]
        return indices[similarities[indices] > 0]


def _select_strongest(ratios: FloatArray, count: int) -> IntArray:
    indices = np.argsort(-ratios, kind="stable")[:count]
    return indices[ratios[indices] >= MIN_FREQUENCY_RATIO]
