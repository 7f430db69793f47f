"""Comparison and aggregation of folds, whose outputs and measures are open sets of names."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from noisesweep.cells.packed_arrays import unpack_arrays

# Sums on other processors or thread counts differ by rounding errors, which are far below this.
_RELATIVE_TOLERANCE = 1e-9


class StoredFold(NamedTuple):
    """A row of the `folds` table: packed arrays, and measures as JSON."""

    outputs: bytes
    measures: str

    def get_untimed_measures(self) -> dict[str, Any]:
        measures = json.loads(self.measures)
        return {name: value for name, value in measures.items() if not name.endswith("_seconds")}


def are_values_equal(first: Any, second: Any) -> bool:
    """Return whether two arrays or JSON values are equal, up to rounding if both are floating-point."""
    if not (isinstance(first, np.ndarray | float) and isinstance(second, np.ndarray | float)):
        return first == second
    first, second = np.asarray(first), np.asarray(second)
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=_RELATIVE_TOLERANCE, atol=0, equal_nan=True)
    return np.array_equal(first, second)


def are_folds_consistent(first: StoredFold, second: StoredFold) -> bool:
    """Return whether the folds agree on every output and measure that both have, except for times."""
    pairs = (
        (unpack_arrays(first.outputs), unpack_arrays(second.outputs)),
        (first.get_untimed_measures(), second.get_untimed_measures()),
    )
    return all(
        are_values_equal(left[name], right[name])
        for left, right in pairs
        for name in left.keys() & right.keys()
    )


def are_folds_identical(first: StoredFold, second: StoredFold) -> bool:
    """Return whether the folds have the same bytes in all their outputs and measures, except for times."""
    return first.outputs == second.outputs and (
        json.dumps(first.get_untimed_measures()) == json.dumps(second.get_untimed_measures())
    )


def has_all_outputs(new_fold: StoredFold, old_fold: StoredFold) -> bool:
    """Return whether `new_fold` has every output of `old_fold` unchanged, so that its scores stay valid."""
    new_arrays = unpack_arrays(new_fold.outputs)
    return all(
        name in new_arrays and new_arrays[name].tobytes() == array.tobytes()
        for name, array in unpack_arrays(old_fold.outputs).items()
    )


def aggregate_measures(fold_measures: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the mean of each measure over the folds that have it, and their distinct notes."""
    values_by_name = defaultdict(list)
    for measures in fold_measures:
        for name, value in measures.items():
            values_by_name[name].append(value)
    notes = dict.fromkeys(note for fold_notes in values_by_name.pop("notes", ()) for note in fold_notes)
    means = {
        name: sum(values) / len(values)
        for name, values in values_by_name.items()
        if not name.startswith("tuned.")
    }
    return means | ({"notes": " ".join(notes)} if notes else {})
