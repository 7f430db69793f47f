"""The encoding of rows as points, for the distance-based members."""

import numpy as np

from noisesweep import FloatArray, NumericEncoding, Table
from noisesweep.plugins._shared.scaling import MAX_ONE_HOT_LEVELS, compute_column_ranges

# Values beyond this many standard deviations are compressed, so that outliers do not dominate distances.
SOFT_LIMIT = 3.0


class PointEncoder:
    """Standardises numeric attributes and one-hot encodes nominal ones.

    A binary attribute is scaled to 0 and 1, because standardising gives the rarest indicator the most weight.
    """

    def __init__(self, table: Table) -> None:
        self._encoding = NumericEncoding(table.X, table.level_counts, max_levels=MAX_ONE_HOT_LEVELS)
        values = self._encoding.transform(table.X)
        self._minimums, maximums = compute_column_ranges(values)
        self._is_binary = ((values == self._minimums) | (values == maximums)).all(axis=0)
        self._ranges = np.where(maximums > self._minimums, maximums - self._minimums, 1)

    def transform(self, X: FloatArray) -> FloatArray:
        values = self._encoding.transform(X)
        values = np.where(self._is_binary, (values - self._minimums) / self._ranges, values)
        return SOFT_LIMIT * np.arcsinh(values / SOFT_LIMIT)
