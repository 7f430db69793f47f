"""Detection of rows that were copied, as opposed to rows that are equal by coincidence."""

import numpy as np
lazy from pandas.util import hash_array
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from noisesweep import FloatArray, IntArray, Table

_MIN_EXCESS_RATIO = 2  # Equal rows are copies if they are this many times more frequent than expected.
_MIN_DISTINCT_COUNT = 20
_MIN_OVERSAMPLED_COUNT, _MIN_OVERSAMPLED_FRACTION = 10, 0.1


def group_duplicate_rows(table: Table) -> IntArray | None:
    """Return the groups of `table`, merged wherever a row has a copy, or None if each row is independent."""
    copy_groups = table.cached_on_attributes(find_duplicate_rows)
    if copy_groups is None or table.groups is None:
        return table.groups if copy_groups is None else copy_groups
    return merge_groups(table.groups, copy_groups)


def merge_groups(groups: IntArray, other_groups: IntArray) -> IntArray:
    """Return the finest partition that splits no group of `groups` or of `other_groups`."""
    offset = int(groups.max()) + 1
    node_count = offset + int(other_groups.max()) + 1
    edges = np.ones(len(groups), dtype=bool), (groups, other_groups + offset)
    return connected_components(coo_array(edges, shape=(node_count, node_count)), directed=False)[1][groups]


def find_duplicate_rows(table: Table) -> IntArray | None:
    """Return a code that is equal for rows with equal attributes, or None if coincidence explains them.

    Coincidence also produces rows that differ in exactly one attribute, and copying does not.
    """
    hashes = _hash_cells(table)
    _, first_rows, codes, counts = np.unique(
        hashes.sum(axis=1), return_index=True, return_inverse=True, return_counts=True
    )
    if not (repeated_count := np.count_nonzero(counts > 1)):
        return None
    if len(counts) >= _MIN_DISTINCT_COUNT and np.gcd.reduce(counts) > 1:  # The whole table was copied.
        return codes
    if len(counts) == 1:
        return None
    repeat_probabilities, expected_counts = _estimate_coincidences(hashes, first_rows, counts)
    expected_count = repeat_probabilities.sum()
    if repeated_count > _MIN_EXCESS_RATIO * expected_count + 3 * np.sqrt(expected_count):
        return codes
    # Oversampling copies few rows many times. Among discrete attributes, only their multiplicities show it.
    is_frequent = counts > 2 + 2 * expected_counts + 3 * np.sqrt(expected_counts)
    if is_frequent.sum() < _MIN_OVERSAMPLED_COUNT or is_frequent[codes].mean() < _MIN_OVERSAMPLED_FRACTION:
        return None
    # Resampling gives Poisson multiplicities, while a few very common rows have heavy-tailed ones.
    is_poisson = counts[is_frequent].var() <= 3 * counts[is_frequent].mean()
    return codes if is_poisson or is_frequent.sum() >= 3 * _MIN_OVERSAMPLED_COUNT else None


def _estimate_coincidences(
    hashes: IntArray, distinct_rows: IntArray, counts: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return an upper estimate of each distinct row's probability of repeating, and its expected count.

    Both follow from its neighbours: a row that differs in one attribute might have matched in it too.
    """
    row_hashes = hashes[distinct_rows].sum(axis=1)
    probabilities, expected_counts = np.zeros((2, len(distinct_rows)))
    for column in hashes.T:
        _, value_codes, value_counts = np.unique(column, return_inverse=True, return_counts=True)
        match_probability = np.square(value_counts / len(column)).sum()
        _, codes, sizes = np.unique(
            row_hashes - column[distinct_rows], return_inverse=True, return_counts=True
        )
        probabilities += (sizes[codes] - 1) * match_probability / max(1 - match_probability, 1e-9)
        frequencies = value_counts[value_codes[distinct_rows]]
        odds = frequencies / np.maximum(len(column) - frequencies, 1)
        expected_counts += (np.bincount(codes, counts)[codes] - counts) * odds / hashes.shape[1]
    return np.minimum(probabilities, 1), expected_counts


def _hash_cells(table: Table) -> IntArray:
    """Return a 64-bit hash of each value and text, salted by column so that their sum identifies a row."""
    values = np.nan_to_num(table.X + 0.0, nan=np.inf, copy=False)  # Normalize -0.0 and NaN.
    hashes = np.column_stack(
        [hash_array(values.ravel()).reshape(values.shape), *map(hash_array, table.text.values())]
    )
    salts = np.arange(1, hashes.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return hash_array((hashes + salts).ravel()).reshape(hashes.shape)
