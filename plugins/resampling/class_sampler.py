"""Subsampling of the training rows, to a smaller size or a larger class imbalance."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Interval

from noisesweep import BoolArray, IntArray, Sampler, Table
from noisesweep.plugins._shared.counts import fraction_to_count


@dataclass
class ClassSampler(Sampler):
    """A subsample whose largest class is `imbalance` times the smallest, of which `share` is kept."""

    share: Annotated[float, Interval(gt=0, le=1)] = 1.0
    imbalance: Annotated[float, Ge(1)] | None = None

    @property
    def is_identity(self) -> bool:  # type: ignore[override]
        return self.share == 1 and self.imbalance is None

    def sample(self, table: Table, rng: np.random.Generator) -> BoolArray:
        # Every setting uses the same permutation, so that a smaller sample is a subset of a larger one.
        permutation, is_kept = rng.permutation(len(table)), np.zeros(len(table), dtype=bool)
        classes, first_rows, sizes = np.unique(table.y, return_index=True, return_counts=True)
        order = np.lexsort((first_rows, -sizes))
        for label, size in zip(classes[order], self._compute_class_sizes(sizes[order]), strict=True):
            class_rows = permutation[table.y[permutation] == label]
            is_kept[class_rows[: max(fraction_to_count(self.share, size), 1)]] = True
        return is_kept

    def _compute_class_sizes(self, sizes: IntArray) -> list[int]:
        """Return the largest class sizes within `sizes` that fall geometrically by `imbalance`."""
        if self.imbalance is None:
            return sizes.tolist()
        ratios = self.imbalance ** -np.linspace(0, 1, len(sizes))
        return np.rint(ratios * (sizes / ratios).min()).astype(int).tolist()
