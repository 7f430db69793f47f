"""Train/test splits with noisy training labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from noisesweep import BoolArray, Dataset, FloatArray, IntArray, Table
from noisesweep.components.table import as_read_only


@dataclass(frozen=True)
class Split:
    """A training table, and the test rows' values and clean labels in the same encoding."""

    name: str
    train: Table
    test_X: FloatArray
    test_y: IntArray

    @classmethod
    def from_table(cls, name: str, table: Table, is_test: BoolArray, noisy_y: IntArray) -> Self:
        """Split `table` by `is_test`, and give the training rows their labels in `noisy_y`."""
        train = table.with_labels(noisy_y).take(~is_test)
        return cls(name, train, as_read_only(table.X[is_test], np.float64), table.y[is_test])

    @classmethod
    def from_dataset(cls, dataset: Dataset, is_test: BoolArray, noisy_y: IntArray) -> Self:
        """Split `dataset`. Declared classes and levels that have no rows are kept, as the peers keep them."""
        return cls.from_table(dataset.name, Table.from_frame(dataset.X, dataset.y), is_test, noisy_y)

    def compute_accuracy(self, predictions: IntArray) -> float:
        return float(np.mean(predictions == self.test_y))
