"""Small tables for the tests of noise models and filters, and helpers that apply those components."""

import numpy as np
import pandas as pd

from noisesweep import Table, make_filter, make_noise
from noisesweep.components.noise import apply_noise


def make_blobs(*sizes, spread=1.0, attribute_count=2, seed=0):
    """Return shuffled classes a, b, c, ... of the given sizes, centred 3 apart on the first attribute."""
    rng = np.random.default_rng([seed, 1])  # Independent of the noise's random stream.
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(scale=spread, size=(len(y), attribute_count))
    X[:, 0] += 3 * y
    return Table.from_frame(X, pd.Categorical.from_codes(y, list("abcdefgh"[: len(sizes)])))


def make_line_table(values, labels):
    """Return a table with one numeric attribute. `labels` has one item for each row."""
    return Table.from_frame(np.array(values, dtype=float)[:, None], list(labels))


def make_mixed_table(row_count=120, seed=0):
    """Return real, integer, nominal, constant and empty attributes with missing values, and three classes."""
    rng = np.random.default_rng([seed, 1])  # Independent of the noise's random stream.
    y = rng.integers(3, size=row_count)
    X = pd.DataFrame(
        {
            "real": 4 * y + rng.normal(size=row_count),
            "whole": 5 * y + rng.integers(5, size=row_count),
            "colour": np.array(["red", "green", "blue"])[np.where(rng.random(row_count) < 0.9, y, 0)],
            "constant": 7,
            "one_level": "only",
            "empty": np.nan,
        }
    )
    return Table.from_frame(X.mask(rng.random(X.shape) < 0.05), np.array(list("abc"))[y])


def make_degenerate_folds(table):
    """Return degenerate subsets of a three-class table, such as cross-validation can produce."""
    rows_a, rows_b, rows_c = (np.flatnonzero(table.y == label) for label in range(3))
    return {
        "a class is absent": table.take(np.r_[rows_b[:12], rows_c[:12]]),
        "a class has one row": table.take(np.r_[rows_a[:12], rows_b[:1], rows_c[:12]]),
        "one class": table.take(rows_b[:6]),
        "a row of each class": table.take(np.r_[rows_a[:1], rows_b[:1], rows_c[:1]]),
        "one row": table.take(rows_c[:1]),
        "equal rows": table.take(np.repeat(rows_a[0], 12)).with_labels(np.arange(12) % 3),
    }


def corrupt_table(model, table, level, seed=0, **parameters):
    model = make_noise(model, **parameters) if isinstance(model, str) else model
    return apply_noise(model, table, level, np.random.default_rng(seed))


def count_transitions(model, table, level, **parameters):
    """Return the (classes, classes) counts of the selected rows, by old and new label."""
    result = corrupt_table(model, table, level, **parameters)
    counts = np.zeros((len(table.classes),) * 2, dtype=int)
    np.add.at(counts, (table.y[result.chosen], result.table.y[result.chosen]), 1)
    return counts


def normalise_rows(weights):
    weights = np.asarray(weights, dtype=float)
    return weights / weights.sum(axis=1, keepdims=True)


def run_filter(name, table, seed=0, **parameters):
    return make_filter(name, **parameters).judge(table, np.random.default_rng(seed))


def find_suspect_rows(name, table, **parameters):
    return np.flatnonzero(run_filter(name, table, **parameters).suspects).tolist()
