"""Kernels that write and read the level sets of `PackedTrees`."""

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.gini.packed_trees import BITMASK_LEVEL_COUNT


@jit_internal_inline
def write_level_set(level_branches: IntArray, level_sets: IntArray, start: int) -> int:
    """Write the side of `level_branches` that has fewer levels to `level_sets[start:]`. Return its end.

    Levels that are absent from the node therefore follow the side that has more levels.
    """
    right_count = 0
    for level_branch in level_branches:
        right_count += level_branch & 1
    smaller_branch = 1 if 2 * right_count <= len(level_branches) else 0
    level_sets[start], end = 0, start + 2
    for level_branch in level_branches:
        level, branch = level_branch >> 1, level_branch & 1
        if branch == smaller_branch and level < BITMASK_LEVEL_COUNT:
            level_sets[start] |= 1 << level
        elif branch == smaller_branch:
            level_sets[end] = level
            end += 1
    level_sets[start + 1] = end
    return end


@jit_internal_inline
def is_in_level_set(level_sets: IntArray, start: int, level: int) -> int:
    """Return 1 if `level` is in the set at `level_sets[start:]`, and otherwise 0."""
    if level < BITMASK_LEVEL_COUNT:
        return level_sets[start] >> level & 1
    low, high = start + 2, level_sets[start + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if level_sets[middle] <= level else (low, middle)
    return 1 if low < high and level_sets[low] == level else 0
