"""Statistics of a column against the labels and the other attributes, which decide its role."""

from collections.abc import Container, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from noisesweep import FloatArray, IntArray
from noisesweep.plugins.formats.inference.quantities import ParsedColumn

_MAX_ROW_COUNT, _MAX_FEATURE_COUNT, _MAX_PAIR_COUNT = 20_000, 40, 500
_MIN_PAIR_COUNT = 10
SIGNIFICANT_Z = 3.5


class PairStatistics(NamedTuple):
    """A comparison of pairs of rows that have the same value with pairs that have adjacent values.

    A measurement varies smoothly, so both kinds of pair are similar. With an id, only the first kind is.
    The distances are in the other attributes, relative to random pairs. The kappas are of the pairs' labels.
    """

    same_distance: float = 1.0
    adjacent_distance: float = 1.0
    same_kappa: float = 0.0  # It is 0 unless it is significant.
    adjacent_kappa: float = 0.0
    value_ranks: FloatArray = np.zeros((1, 0))  # The other attributes in one row per value, in order.


class RowSample:
    """A seeded sample of a table's rows, with the ranks of its attributes."""

    def __init__(self, columns: Sequence[ParsedColumn], labels: IntArray) -> None:
        self._columns = columns[:: len(columns) // _MAX_FEATURE_COUNT + 1]
        self.labels = labels

    def exclude_columns(self, names: Container[str]) -> None:
        """Remove the columns `names` from the attributes. Call it before `compare_pairs`."""
        self._columns = [column for column in self._columns if column.name not in names]

    @cached_property
    def _rows(self) -> IntArray:
        row_count = len(self.labels)
        return np.random.default_rng(0).choice(row_count, min(row_count, _MAX_ROW_COUNT), replace=False)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """The ranks (rows, columns), scaled so that two random numeric values are 0.5 apart on average."""
        ranks = np.empty((len(self._rows), len(self._columns)), np.float32)
        for index, parsed_column in enumerate(self._columns):
            values = parsed_column.values[self._rows]
            is_numeric = isinstance(values, np.ndarray)
            ranks[:, index] = 1.5 * compute_ranks(values) if is_numeric else values.codes
        return ranks

    @cached_property
    def _row_hashes(self) -> IntArray:
        weights = np.random.default_rng(0).integers(2**63, size=len(self._columns), dtype=np.uint64)
        return self._ranks.view(np.uint32) @ weights

    def compare_pairs(self, name: str, codes: IntArray) -> PairStatistics:
        """Compute the statistics of the column `name`, whose `codes` follow the order of its values."""
        # With few values, a short prefix of the sample has enough pairs.
        row_count = 4 * _MAX_PAIR_COUNT + 4 * int(codes.max())
        rng, codes = np.random.default_rng(0), codes[self._rows[:row_count]]
        is_other = np.array([column.name != name for column in self._columns], dtype=bool)
        is_usable = codes >= 0
        if is_other.sum() > 2:  # Exact copies of a row agree in every column, which is no evidence.
            is_usable &= ~pd.Index(self._row_hashes[:row_count] + codes.astype(np.uint64)).duplicated()
        rows = np.flatnonzero(is_usable)
        # NumPy sorts narrow integers by radix, which is several times faster.
        rows = rows[np.argsort(codes[rows].astype(np.min_scalar_type(codes.max())), kind="stable")]
        is_start = np.diff(codes[rows], prepend=-1) > 0
        starts, blocks = np.flatnonzero(is_start), np.cumsum(is_start) - 1
        sizes = np.bincount(blocks)
        anchors = rng.permutation(np.flatnonzero(np.diff(blocks) == 0))[:_MAX_PAIR_COUNT]
        if len(anchors) < _MIN_PAIR_COUNT or len(starts) < 2:
            return PairStatistics()
        neighbours = np.where(blocks[anchors] + 1 < len(starts), blocks[anchors] + 1, blocks[anchors] - 1)
        pairs = [
            (rows[anchors], rows[anchors + 1]),
            (rows[anchors], rows[starts[neighbours] + rng.integers(sizes[neighbours])]),
            (np.resize(rows[anchors], _MAX_PAIR_COUNT), rng.choice(rows, _MAX_PAIR_COUNT)),
        ]
        differences = (abs(self._ranks.take(left, 0) - self._ranks.take(right, 0)) for left, right in pairs)
        same_distance, adjacent_distance, random_distance = (
            float(np.minimum(difference, 1).mean(axis=0) @ is_other) + 1e-9 for difference in differences
        )
        labels = self.labels[self._rows[:row_count]]
        baseline = min((np.bincount(labels[rows]) / len(rows))[labels[rows[anchors]]].mean(), 1 - 1e-9)
        same_kappa, adjacent_kappa = (
            ((labels[left] == labels[right]).mean() - baseline) / (1 - baseline) for left, right in pairs[:2]
        )
        is_significant = same_kappa > SIGNIFICANT_Z * np.sqrt(baseline / (1 - baseline) / len(anchors))
        return PairStatistics(
            same_distance / random_distance,
            adjacent_distance / random_distance,
            same_kappa * is_significant,
            adjacent_kappa,
            self._ranks[rows[starts[:: len(starts) // _MAX_PAIR_COUNT + 1]]][:, is_other],
        )


def has_trend(ranks: FloatArray) -> bool:
    """Return whether any column of `ranks` is significantly correlated with the row index."""
    deviations, indices = ranks - ranks.mean(axis=0), np.arange(len(ranks)) - (len(ranks) - 1) / 2
    norms = np.linalg.norm(deviations, axis=0) * np.linalg.norm(indices)
    correlations = indices @ deviations / (norms + 1e-9)
    return bool((np.abs(correlations) > max(0.4, SIGNIFICANT_Z / np.sqrt(len(ranks)))).any())


def encode_in_order(values: Any) -> tuple[IntArray, IntArray]:
    """Return the rank of each integer or level among the distinct `values` (or -1), and each one's count."""
    # Counting is several times faster than hashing. A NaN fails the comparison.
    if isinstance(values, np.ndarray) and np.ptp(values) < len(values):
        counts = np.bincount(offsets := (values - values.min()).astype(np.intp))
        return (np.cumsum(counts > 0, dtype=np.int32) - 1).take(offsets), counts[counts > 0]
    codes = pd.factorize(values, sort=True)[0]
    return codes, np.bincount(codes + 1)[1:]


def compute_ranks(values: FloatArray) -> FloatArray:
    """Return the mid-ranks of `values`, scaled to (0, 1). NaN ranks last."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[codes]


def count_pairs(row_codes: IntArray, column_codes: IntArray) -> Any:
    """Return the contingency table of two arrays of non-negative codes, without empty rows and columns."""
    shape = int(row_codes.max()) + 1, int(column_codes.max()) + 1
    pair_codes = row_codes.astype(np.int64) * shape[1] + column_codes
    counts = np.bincount(pair_codes, minlength=shape[0] * shape[1]).reshape(shape)
    return counts[counts.any(axis=1)][:, counts.any(axis=0)]


def measure_association(values: FloatArray, labels: IntArray) -> float:
    """Return Cramér's V between the quantile bins of `values` and `labels`, or 0 if it is not significant."""
    bins = (compute_ranks(values) * np.clip(len(values) // 20, 2, 8)).astype(int)
    return compute_cramers_v(bins, labels)


def compute_cramers_v(codes: IntArray, labels: IntArray) -> float:
    """Return Cramér's V between the non-negative `codes` and `labels`, or 0 if it is not significant."""
    counts = count_pairs(codes, labels)
    if not (degrees_of_freedom := (counts.shape[0] - 1) * (counts.shape[1] - 1)):
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi_square = (np.square(counts - expected) / expected).sum()
    variance = 2 / (9 * degrees_of_freedom)  # Wilson and Hilferty's normal approximation.
    if np.cbrt(chi_square / degrees_of_freedom) - (1 - variance) < (SIGNIFICANT_Z - 0.5) * np.sqrt(variance):
        return 0.0
    return float(np.sqrt(chi_square / counts.sum() / (min(counts.shape) - 1)))
