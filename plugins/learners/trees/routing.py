"""Routing a row through one test of a fitted tree."""

import numpy as np

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_inline
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD, NO_BRANCH


@jit_inline
def select_test_branch(value: float, threshold: float, level_start: int, level_branch: IntArray) -> int:
    """Return the branch that `value` takes at a test, or NO_BRANCH."""
    if np.isnan(value):
        return NO_BRANCH
    if level_start == BY_THRESHOLD:
        return 1 if value > threshold else 0
    return level_branch[level_start + int(value)]
