"""Splits in which every training row precedes the test rows."""

import numpy as np

from noisesweep import NoisesweepError, Splitter, Table
from noisesweep.plugins.resampling.random_splits import MaskPairs


class TimeSplitter(Splitter):
    """Each fold tests one period of the column `time=`, after training on all the periods before it."""

    def declines(self, table: Table) -> str | None:
        if table.time is None:
            return "needs the column that orders the rows, as time=COLUMN"
        missing_count = np.count_nonzero(np.isnan(table.time))
        return f"needs a time in every row, and {missing_count:,} have none" if missing_count else None

    def split(self, table: Table, folds: int, rng: np.random.Generator) -> MaskPairs:
        assert table.time is not None
        times, row_counts = np.unique(table.time, return_counts=True)
        if len(times) <= folds:
            raise NoisesweepError(
                f"{folds} folds need {folds + 1} different times, and there are {len(times)}"
            )
        # Periods have about equal numbers of rows, and at least one time. Rows of one time share a period.
        earlier_row_counts = np.cumsum(row_counts) - row_counts
        test_periods = np.arange(1, folds + 1)
        starts = np.searchsorted(
            earlier_row_counts, len(table) - len(table) // (folds + 1) * test_periods[::-1]
        )
        starts = np.maximum.accumulate((starts - test_periods).clip(0, len(times) - folds - 1)) + test_periods
        periods = np.searchsorted(times[starts], table.time, side="right")
        return ((periods < test_period, periods == test_period) for test_period in test_periods)

    def split_inner(self, table: Table, folds: int, rng: np.random.Generator) -> MaskPairs:
        """Return up to `folds` folds: the first outer fold may train on too few distinct times for more."""
        assert table.time is not None
        fold_count = min(folds, len(np.unique(table.time)) - 1)
        return self.split(table, fold_count, rng) if fold_count else iter(())
