"""A data set's labels and splits, stored once for all the cells that share them."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noisesweep.cells.packed_arrays import pack_arrays, unpack_arrays
from noisesweep.cells.splits import Split
from noisesweep.components.metric import Predictions
from noisesweep.components.table import IntArray, as_read_only


class StoredSplits(NamedTuple):
    """The labels and splits of a data set.

    rows: the index of each row in its source.
    sizes: shape (split_count, 4): the repeat, the fold, and the numbers of training and test rows.
    tests: the test row indices of each split.
    """

    classes: tuple[str, ...]
    labels: IntArray
    class_sizes: IntArray
    rows: IntArray
    sizes: IntArray
    tests: list[IntArray]

    def build_predictions(self, split: int, blob: bytes) -> Predictions:
        """Unpack the outputs of `split` from `blob`, and add those that are derived from them."""
        outputs = unpack_arrays(blob) | {"class_sizes": self.class_sizes}
        if "training_rows" in outputs:
            outputs["training_truth"] = self.labels[outputs["training_rows"]]
        if "probabilities" in outputs:
            outputs["class_scores"] = outputs["probabilities"]
        if "suspects" in outputs:
            outputs.setdefault("detection", outputs["suspects"].astype(float))
        truth = as_read_only(self.labels[self.tests[split]], np.int64)
        return Predictions(truth, outputs["predicted"], self.classes, outputs)


def pack_splits(labels: IntArray, rows: IntArray, splits: Sequence[Split]) -> bytes:
    """Serialize the splits. Ascending indices are stored as differences, which compress well."""
    arrays = {"labels": labels, "rows": np.diff(rows, prepend=0)}
    arrays["sizes"] = np.array(
        [
            (split.repeat, split.fold, len(split.get_training_rows(len(rows))), len(split.test))
            for split in splits
        ]
    )
    arrays["tests"] = np.concatenate([np.diff(split.test, prepend=0) for split in splits])
    arrays |= {
        f"train {split.number}": np.diff(split.train, prepend=0)
        for split in splits
        if split.train is not None
    }
    return zlib.compress(pack_arrays(arrays), 1)


def unpack_splits(classes: Sequence[str], blob: bytes) -> StoredSplits:
    arrays = unpack_arrays(zlib.decompress(blob))
    test_row_indices = [
        deltas.cumsum() for deltas in np.split(arrays["tests"], arrays["sizes"][:-1, 3].cumsum())
    ]
    labels, class_sizes = arrays["labels"], np.bincount(arrays["labels"], minlength=len(classes))
    return StoredSplits(
        tuple(classes), labels, class_sizes, arrays["rows"].cumsum(), arrays["sizes"], test_row_indices
    )
