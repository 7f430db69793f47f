"""The number of wrong labels, estimated from the rows that were drawn at random.

A draw is uniform over the pool: the rows that are neither verified nor drawn. With `z` = 1 for a wrong label,

    errors outside the pool + pool size * (z - control)

is unbiased for the total, however the rows outside the pool were chosen (Des Raj's estimator). The control is
a prediction from earlier verdicts with mean 0 over the pool, so it reduces the variance and adds no bias.
The weights of the draws depend only on the pool sizes. Without controls or other verdicts, the estimate is
the sample mean, and the interval is Wilson's with the finite population correction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.verdicts.store import SKIPPED, RowVerdict

CRITICAL_VALUE = float(ndtri(0.975))
# The variance that the controls save is estimated from the sample, and shrunk as if by this many draws.
SHRINKAGE_DRAW_COUNT = 10


class ErrorCountEstimate(NamedTuple):
    """The number of wrong labels, including the `found_count` verified ones, and its 95% interval."""

    total: float
    low: float
    high: float
    found_count: int
    draw_count: int
    skipped_draw_count: int


def estimate_error_count(
    verdicts: Sequence[RowVerdict], y: IntArray, true_classes: IntArray
) -> ErrorCountEstimate | None:
    """Return the estimate, or None if no random row is verified and some rows are not.

    true_classes: (rows,), each row's latest verdict, or SKIPPED if it has none.
    A skipped draw may be wrong or correct: the interval covers both, and the total imputes the others' rate.
    """
    is_unverified = true_classes == SKIPPED
    error_count = int(np.count_nonzero((true_classes != y) & ~is_unverified))
    bounds = error_count, error_count + int(is_unverified.sum())
    removals: dict[int, RowVerdict] = {}
    for verdict in verdicts:
        if verdict.true_class != SKIPPED or verdict.strategy == "random":
            removals.setdefault(verdict.row_index, verdict)
    rows = np.fromiter(removals, np.int64)
    is_draw = np.array([verdict.strategy == "random" for verdict in removals.values()], bool)
    is_skipped, is_wrong = is_unverified[rows], true_classes[rows] != y[rows]
    counts = error_count, int((is_draw & ~is_skipped).sum()), int(is_skipped.sum())
    if bounds[0] == bounds[1]:
        return ErrorCountEstimate(error_count, *bounds, *counts)
    if not (is_draw & ~is_skipped).any():
        return None
    controls, control_variances = np.array(
        [(verdict.control, verdict.control_variance) for verdict in removals.values()]
    )[is_draw].T
    pool_sizes = (len(y) - np.flatnonzero(is_draw)).astype(np.float64)
    samples = []
    for skipped_value in (is_wrong[is_draw & ~is_skipped].mean(), 0.0, 1.0):
        errors = np.where(is_skipped, skipped_value, is_wrong)
        outside_counts = (errors.cumsum() - errors)[is_draw]
        values = errors[is_draw] - controls
        samples.append(_Sample(values, control_variances, outside_counts, pool_sizes, bounds))
    low, high = samples[1].find_limit(bounds[0]), samples[2].find_limit(bounds[1])
    return ErrorCountEstimate(samples[0].estimate, low, high, *counts)


class _Sample:
    """The draws' `values` (z - control), and the errors outside the pool and its size before each draw."""

    def __init__(
        self,
        values: FloatArray,
        control_variances: FloatArray,
        outside_counts: FloatArray,
        pool_sizes: FloatArray,
        bounds: tuple[int, int],
    ) -> None:
        self._outside_counts, self._pool_sizes = outside_counts, pool_sizes
        weights = 1 / (pool_sizes * np.maximum(pool_sizes - 1, 0.5))
        weights /= weights.sum()
        self.estimate = float(np.clip(weights @ (outside_counts + pool_sizes * values), *bounds))
        self._variance_weights = np.square(weights * pool_sizes)
        self._control_deviation = np.sqrt(self._variance_weights @ control_variances)
        self._plain_variance = self._compute_plain_variance(self.estimate)
        residuals = values - self._compute_pool_rates(self.estimate)
        saving = self._plain_variance - self._variance_weights @ np.square(residuals)
        self._saving = min(saving, saving * len(values) / (len(values) + SHRINKAGE_DRAW_COUNT))

    def find_limit(self, bound: float) -> float:
        """Return the total between the estimate and `bound` at which a score test begins to reject it."""

        def compute_excess(total: float) -> float:
            variance = self._compute_plain_variance(total)
            saving = self._saving * (
                variance / self._plain_variance if variance < self._plain_variance else 1
            )
            # By the triangle inequality, controls that vary more than the errors add variance. A sample can
            # fail to show this, because it may miss the few rows that have large controls.
            min_deviation = max(self._control_deviation - np.sqrt(variance), 1e-3)
            deviation = np.sqrt(max(variance - saving, min_deviation**2))
            return abs(total - self.estimate) - CRITICAL_VALUE * deviation

        return float(bound if compute_excess(bound) <= 0 else brentq(compute_excess, self.estimate, bound))

    def _compute_pool_rates(self, total: float) -> FloatArray:
        return ((total - self._outside_counts) / self._pool_sizes).clip(0, 1)

    def _compute_plain_variance(self, total: float) -> float:
        """Return the estimate's variance without controls, if there are `total` errors."""
        rates = self._compute_pool_rates(total)
        return float(self._variance_weights @ (rates * (1 - rates)))
