"""A fitted tree as flat arrays."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray

LEAF = -1  # The value of `Tree.attribute` at a leaf.
BY_THRESHOLD = -1  # The value of `Tree.level_start` at a threshold test.
NO_BRANCH = -1  # The branch of a missing value, or of a level that the test does not assign.


class Tree(NamedTuple):
    """Node 0 is the root, a node's children are consecutive, and every node is reachable.

    attribute: int32 (nodes,). The tested column, or LEAF.
    first_child, branches: int32 (nodes,). A leaf has 0 branches.
    threshold: float64 (nodes,). x <= threshold takes branch 0, and other values branch 1. A test
        x < t is stored as `np.nextafter(t, -inf)`. Ordered levels may be tested by their index.
    level_start: int32 (nodes,). BY_THRESHOLD, or where the test's entries in `level_branch` start.
    level_branch: int32. For each declared level its branch, or NO_BRANCH. Tests may share entries.
    weights: float64 (nodes, classes). The training weight of each class.
    """

    attribute: IntArray
    first_child: IntArray
    branches: IntArray
    threshold: FloatArray
    level_start: IntArray
    level_branch: IntArray
    weights: FloatArray

    @property
    def leaves(self) -> int:
        return int(np.count_nonzero(self.attribute == LEAF))
