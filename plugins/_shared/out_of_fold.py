"""Out-of-fold probabilities of training rows, from models fitted without the row and its group."""

from collections.abc import Callable
from typing import Any

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Sample, Table, TableClassifier
from noisesweep.components.table import as_read_only
from noisesweep.plugins._shared.folds import assign_folds


def predict_out_of_fold(
    make_model: Callable[[], TableClassifier],
    table: Table,
    sample: Sample,
    fold_count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Return (rows, classes) probabilities from cross-validating the models that `make_model` returns.

    A row gets probability 1 for its label if it is not in `sample`, or if no other group is.
    """
    rows = np.flatnonzero(sample.copies)
    fold_indices = assign_folds(
        table.y[rows], fold_count, rng, None if table.groups is None else table.groups[rows]
    )
    probabilities = (table.y[:, None] == np.arange(len(table.classes))).astype(np.float64)
    for fold in np.unique(fold_indices):
        held_out_rows, copies = rows[fold_indices == fold], sample.copies.copy()
        copies[held_out_rows] = 0
        if copies.any():
            model = make_model().fit_table(table, Sample(copies, sample.weights, scaled=True))
            probabilities[held_out_rows] = model.table_proba(encode_subset(model, table, held_out_rows))
    return probabilities


def encode_subset(model: TableClassifier, table: Table, rows: IntArray | BoolArray) -> Any:
    """Return the argument of the fitted `model`'s prediction methods for some of the rows of `table`."""
    return model.encode_rows(table.take(rows)) if table.text else as_read_only(table.X[rows], np.float64)
