"""The options that a learner passes to the shared kernels."""

from functools import cache
from statistics import NormalDist
from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Interval

Confidence = Annotated[float, Interval(gt=0, le=0.5)]
Precision = Literal["full", "original"]

WEKA_TOLERANCE = 1e-6
WEKA_MIN_GAP = 1e-5  # Weka does not cut between values this close.
C50_MIN_BRANCH_WEIGHT = 0.05  # A branch of lower weight is treated as empty.

# C5.0 interpolates the z-score of a confidence between these points.
CONFIDENCES = (0, 0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.4, 1)
Z_SCORES = (4, 3.09, 2.58, 2.33, 1.65, 1.28, 0.84, 0.25, 0)


class TreeOptions(NamedTuple):
    """The parameters of tree growth and pruning.

    is_c50: use the conventions of C5.0 instead of Weka's.
    original_precision: distinguish values only as finely as the reference tool does.
    """

    min_leaf: float
    confidence: float
    z_score: float
    original_precision: bool
    is_c50: bool = False
    group_levels: bool = False
    prune: bool = True
    subtree_raising: bool = True


@cache
def create_weka_options(
    confidence: float,
    min_leaf: int,
    precision: Precision = "full",
    prune: bool = True,
    subtree_raising: bool = True,
) -> TreeOptions:
    z_score = -NormalDist().inv_cdf(float(confidence))
    options = TreeOptions(float(min_leaf), float(confidence), z_score, precision == "original")
    return options._replace(prune=bool(prune), subtree_raising=bool(subtree_raising))


@cache
def create_c50_options(
    confidence: float, min_leaf: int, precision: Precision = "full", group_levels: bool = True
) -> TreeOptions:
    z_score = float(np.interp(float(confidence), CONFIDENCES, Z_SCORES))
    options = TreeOptions(float(min_leaf), float(confidence), z_score, precision == "original")
    return options._replace(is_c50=True, group_levels=bool(group_levels))
