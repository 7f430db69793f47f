"""Nearest neighbours from other classes (enemies) and from a row's own class, on unscaled attributes."""

import numpy as np

from noisesweep import FloatArray, IntArray, Table
from noisesweep.plugins._shared.neighbours import Neighbours, count_neighbour_labels, find_neighbours


def find_enemies(table: Table, k: int) -> Neighbours:
    """Return each row's `k` nearest rows of other classes."""
    return find_neighbours(table.X, k, table.y)


def compute_enemy_labels(table: Table, k: int) -> IntArray:
    """Return the most frequent label of each row's `k` nearest enemies, or its own if it has none.

    Ties go to the lower class index.
    """
    votes = count_neighbour_labels(table.y, table.cached(find_enemies, k), len(table.classes))
    return np.where(votes.any(axis=1), votes.argmax(axis=1), table.y)


def compute_own_class_distances(table: Table) -> FloatArray:
    """Return each row's distance to the nearest row of its class, or infinity if there is none."""
    distances = np.empty(len(table))
    for label in np.flatnonzero(table.class_sizes):
        is_member = table.y == label
        distances[is_member] = find_neighbours(table.X[is_member], 1).distances[:, 0]
    return distances
