"""Selection of the training rows that get their true label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from noisesweep import IntArray, Share, Table, Verifier
from noisesweep.plugins._shared.counts import fraction_to_count
lazy from noisesweep import Review

# Batches grow with the number of verified rows, so that the number of refits is logarithmic in it.
MIN_BATCH_SIZE, BATCH_GROWTH = 10, 0.05


@dataclass
class SubsetVerifier(Verifier):
    """Gives `fraction` of the training rows their true label.

    strategy: "random" draws the rows uniformly. "review" takes the suspects of a `Review`, batch by batch.
    """

    reads_text = True

    fraction: Share = 0.0
    strategy: Literal["random", "review"] = "random"

    @property
    def is_identity(self) -> bool:  # type: ignore[override]
        return self.fraction == 0

    def verify(
        self, table: Table, get_true_labels: Callable[[Any], IntArray], rng: np.random.Generator
    ) -> None:
        # No choice depends on `fraction`, so that a smaller subset lies within a larger one.
        trusted_count = fraction_to_count(self.fraction, len(table))
        if self.strategy == "random" or trusted_count in (0, len(table)):
            get_true_labels(rng.permutation(len(table))[:trusted_count])
            return
        review, classes = Review.from_table(table, seed=int(rng.integers(2**31))), pd.Index(table.classes)
        verified_count = 0
        while verified_count < trusted_count:
            batch_size = max(MIN_BATCH_SIZE, int(BATCH_GROWTH * verified_count))
            rows = review.select_rows(min(batch_size, trusted_count - verified_count))
            review.record_labels(pd.Series(classes[get_true_labels(rows.to_numpy())], rows))
            verified_count += len(rows)
