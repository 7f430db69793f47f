"""Validation and alignment of the user's probabilities, embeddings and verified labels."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from noisesweep import FloatArray, IntArray, NoisesweepError, Table
from noisesweep._utils.formatting import format_count, format_label, format_list
from noisesweep.components.values import to_pandas_or_numpy

# Probabilities may have been rounded to two decimals.
SUM_TOLERANCE = 0.05
# A misalignment is reported if it is significant by this many standard errors.
MIN_MISALIGNMENT_Z_SCORE = 4.0
# The advantage is the mean probability of the label, less that after shuffling the rows. Rows are misaligned
# if calibrated probabilities would have at least the first advantage, and under this fraction is realised.
MIN_CLAIMED_ADVANTAGE, MAX_REALIZED_FRACTION = 0.01, 0.25
# Columns are misaligned if another order puts this multiple of the probability on the labels that it moves.
MIN_REORDERING_GAIN = 3.0


def align_probabilities(probabilities: Any, table: Table, index: pd.Index) -> FloatArray:
    """Return (rows, classes) probabilities in the order of `index` and of `table.classes`.

    Named columns are matched to the classes. Unnamed ones are in sorted order, as in scikit-learn.
    """
    frame = _align_rows(probabilities, index, "probabilities")
    values = _to_finite_array(frame, "probabilities")
    if values.shape[1] != len(table.classes):
        raise NoisesweepError(
            f"Expected probabilities with one column for each of the {len(table.classes)} classes "
            f"({_format_names(table.classes)}); got {len(frame.columns)} ({_format_names(frame.columns)})."
        )
    sums = values.sum(axis=1)
    if len(invalid_indices := np.flatnonzero((values < 0).any(axis=1) | (abs(sums - 1) > SUM_TOLERANCE))):
        raise NoisesweepError(
            f"Expected probabilities that are non-negative and sum to 1; row {invalid_indices[0] + 1:,} has "
            f"{format_list(f'{value:.3g}' for value in values[invalid_indices[0]])}. Logits need a softmax."
        )
    orders = _list_column_orders(frame.columns, table.classes)
    order = max(orders, key=lambda order: values[np.arange(len(table)), order[table.y]].sum())
    values = values[:, order] / sums[:, None]
    _check_class_order(values, table)
    _check_row_order(values, table.y)
    return values


def align_embeddings(embeddings: Any, index: pd.Index) -> FloatArray:
    """Return (rows, dimensions) embeddings in the order of `index`."""
    return _to_finite_array(_align_rows(embeddings, index, "embeddings"), "embeddings")


def align_verified_labels(verified: Any, table: Table, index: pd.Index) -> IntArray:
    """Return each row's class index from the Series `verified`, or -1 where it has no label."""
    if not isinstance(verified, pd.Series):
        raise NoisesweepError(
            f"Expected verified to be a Series indexed as X; got {type(verified).__name__}."
        )
    class_indices = np.full(len(table), -1)
    if (verified := verified.dropna()).empty:
        return class_indices
    if not (index.is_unique and verified.index.is_unique):
        raise NoisesweepError("Expected X and verified to have unique indexes; got repeated index labels.")
    row_indices = index.get_indexer(verified.index)
    if (row_indices < 0).any():
        names = _format_names(verified.index[row_indices < 0])
        raise NoisesweepError(f"Expected the index of verified to be within that of X; got {names}.")
    class_indices[row_indices] = pd.Index(table.classes, dtype=object).get_indexer(verified.astype(object))
    if (is_unknown := class_indices[row_indices] < 0).any():
        raise NoisesweepError(
            f"Expected verified labels among the classes of y ({format_list(map(repr, table.classes))}); "
            f"got {format_list(map(repr, verified[is_unknown].drop_duplicates().tolist()))}."
        )
    return class_indices


def _align_rows(values: Any, index: pd.Index, parameter: str) -> pd.DataFrame:
    """Join a DataFrame to `index` by its index labels, and anything else by row order."""
    values = to_pandas_or_numpy(values)
    if not isinstance(values, pd.DataFrame):
        try:
            values = np.asarray(values)
        except ValueError:
            raise NoisesweepError(f"Expected {parameter} with rows of equal length.") from None
    if values.ndim != 2 or not values.shape[1]:
        raise NoisesweepError(f"Expected {parameter} of shape (rows, columns); got shape={values.shape}.")
    frame = pd.DataFrame(values, copy=False)
    if isinstance(values, pd.DataFrame) and not frame.index.equals(index):
        if frame.index.is_unique and index.isin(frame.index).all():
            return frame.loc[index]
        if not frame.index.equals(pd.RangeIndex(len(frame))):
            repeated_labels = frame.index[frame.index.duplicated()]
            labels = repeated_labels if len(repeated_labels) else index[~index.isin(frame.index)]
            raise NoisesweepError(
                f"Expected one row of {parameter} for each index label of X; "
                f"got {'several' if len(repeated_labels) else 'none'} for {_format_names(labels)}."
            )
    if len(frame) != len(index):
        raise NoisesweepError(
            f"Expected {format_count(len(index), 'row')} of {parameter}; got {len(frame):,}."
        )
    return frame


def _to_finite_array(frame: pd.DataFrame, parameter: str) -> FloatArray:
    try:
        values = frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise NoisesweepError(f"Expected {parameter} to be numbers; {error}.") from None
    if len(invalid_indices := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise NoisesweepError(
            f"Expected finite {parameter}; got a missing or infinite value in row {invalid_indices[0] + 1:,}."
        )
    return values


def _list_column_orders(columns: pd.Index, classes: Sequence[Hashable]) -> list[IntArray]:
    """Return the possible column index of each class: by name, by name after a prefix, or by sorted order."""
    column_names, class_names = columns.astype(str).tolist(), list(map(str, classes))
    # The same prefix, such as "p_", may precede every name.
    prefix_length = (sum(map(len, column_names)) - sum(map(len, class_names))) // len(classes)
    names = [name[max(prefix_length, 0) :] for name in column_names]
    if sorted(names) == sorted(class_names):
        return [pd.Index(names).get_indexer(class_names)]
    if column_names != list(map(str, range(len(classes)))):
        unknown_names = [name for name in column_names if name not in class_names] or column_names
        missing_names = [name for name in class_names if name not in column_names]
        raise NoisesweepError(
            f"Expected the columns of probabilities to be named as the classes; got "
            f"{_format_names(unknown_names)}, and none for {_format_names(missing_names)}."
        )
    # The user's model may have received numerals as text or as numbers, which sort differently.
    numbers = pd.to_numeric(np.array(class_names, object), errors="coerce")
    sort_keys = [class_names] if np.isnan(numbers).any() else [numbers, class_names]
    return [np.argsort(np.argsort(key)) for key in sort_keys]


def _check_class_order(probabilities: FloatArray, table: Table) -> None:
    """Raise an error if exchanging some columns makes the probabilities fit the labels much better."""
    totals = np.array([np.bincount(table.y, column, len(table.classes)) for column in probabilities.T]).T
    # Dividing by the column totals keeps a model that favours the majority class from looking misaligned.
    labels, columns = linear_sum_assignment(totals / totals.sum(axis=0).clip(1e-9), maximize=True)
    is_moved = labels != columns
    labels, columns = labels[is_moved], columns[is_moved]
    current_total, best_total = totals[labels, labels].sum(), totals[labels, columns].sum()
    standard_error = np.sqrt(best_total + current_total)
    if best_total > max(
        MIN_REORDERING_GAIN * current_total, current_total + MIN_MISALIGNMENT_Z_SCORE * standard_error
    ):
        names = list(map(format_label, table.classes))
        pairs = (
            f"the column for {names[column]} predicts {names[label]}"
            for label, column in zip(labels, columns, strict=True)
        )
        raise NoisesweepError(
            f"The columns of probabilities do not match the classes: {format_list(pairs, 3)}. "
            "Name each column as its class, or sort the columns by class name."
        )


def _check_row_order(probabilities: FloatArray, y: IntArray) -> None:
    """Raise an error if confident probabilities agree with `y` no more than shuffled ones would."""
    deviations = probabilities - probabilities.mean(axis=0)
    advantages = deviations[np.arange(len(y)), y]
    claimed_advantage = np.square(deviations).sum(axis=1).mean()
    standard_error = advantages.std() / np.sqrt(len(y))
    margin = MIN_MISALIGNMENT_Z_SCORE * standard_error
    if claimed_advantage > MIN_CLAIMED_ADVANTAGE and advantages.mean() < min(
        margin, claimed_advantage - margin, MAX_REALIZED_FRACTION * claimed_advantage
    ):
        raise NoisesweepError(
            "The rows of probabilities do not match the rows of the data: they agree with the labels no more "
            "often than chance. Put them in the same order, or join them by an id."
        )


def _format_names(names: Any) -> str:
    return format_list(map(format_label, names[:6]))
