"""Conversion of wide and long tables of answers to `Annotations`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import Annotations, IntArray, NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import to_pandas_or_numpy

TARGET_COLUMN = "(plurality answer)"
MAX_CLASS_COUNT = 1000
MAX_ARRAY_SIZE = 100_000_000  # Of the rows' probabilities, and of the annotators' confusion matrices.


@dataclass(frozen=True, eq=False)
class Answers:
    """Encoded `annotations`, with the names of their rows, annotators and classes."""

    annotations: Annotations
    row_names: pd.Index
    annotator_names: pd.Index
    classes: pd.Index


def encode_answers(annotations: Any) -> Answers:
    """Encode a table of rows by annotators, or a Series that is indexed by (row, annotator)."""
    annotations = to_pandas_or_numpy(annotations)
    if isinstance(annotations, pd.Series) and annotations.index.nlevels == 2:
        (rows, row_names), (annotators, annotator_names) = (
            annotations.index.get_level_values(level).factorize() for level in range(2)
        )
        if (is_unnamed := ((rows < 0) | (annotators < 0)) & annotations.notna().to_numpy()).any():
            entry = annotations.index[is_unnamed].tolist()[0]
            raise NoisesweepError(f"Expected a row and an annotator for every answer; got {entry}.")
        row_names = row_names.rename(annotations.index.names[0])
        return make_answers(rows, annotators, annotations, row_names, annotator_names)
    if np.ndim(annotations) != 2:
        raise NoisesweepError(
            "Expected annotations of shape (rows, annotators), or a Series indexed by (row, annotator); "
            f"got shape={np.shape(annotations)}."
        )
    frame = pd.DataFrame(annotations)
    rows, annotators, values = stack_answers(frame)
    return make_answers(rows, annotators, values, frame.index, frame.columns.to_flat_index())


def stack_answers(frame: pd.DataFrame) -> tuple[IntArray, IntArray, pd.Series]:
    """Return the row index, the column index and the value of each non-missing cell of `frame`."""
    annotators, rows = np.nonzero(frame.notna().to_numpy().T)
    columns = [values for _, column in frame.items() if len(values := column.dropna())]
    return rows, annotators, pd.concat(columns or [pd.Series()], ignore_index=True)


def make_answers(
    rows: IntArray, annotators: IntArray, values: pd.Series, row_names: pd.Index, annotator_names: pd.Index
) -> Answers:
    """Encode answers that are given as parallel arrays. A missing value is no answer."""
    labels, classes = pd.factorize(values, sort=True)
    classes = pd.Index(classes.tolist(), tupleize_cols=False)
    if classes.dtype.kind == "f" and (abs(classes) < 2**53).all() and (classes == np.round(classes)).all():
        classes = classes.astype(np.int64)  # NaN turns a column of integer labels into floats.
    if not 2 <= len(classes) <= MAX_CLASS_COUNT:
        examples = f" ({format_list(map(quote_text, classes[:4]), 3)})" if len(classes) else ""
        raise NoisesweepError(
            f"Expected 2 to {MAX_CLASS_COUNT:,} classes among the answers; got {len(classes):,}{examples}."
        )
    if max(len(row_names), len(annotator_names) * len(classes)) * len(classes) > MAX_ARRAY_SIZE:
        raise NoisesweepError(
            f"Expected rows x classes and annotators x classes^2 to be at most {MAX_ARRAY_SIZE:,}; got "
            f"{len(row_names):,} rows, {len(annotator_names):,} annotators and {len(classes):,} classes."
        )
    has_answer = labels >= 0
    annotations = Annotations(
        rows[has_answer],
        annotators[has_answer],
        labels[has_answer],
        len(row_names),
        len(annotator_names),
        len(classes),
    )
    return Answers(annotations, row_names, annotator_names, classes)


def make_provisional_labels(answers: Answers) -> pd.Series:
    """Return the plurality answers, as the class column that inferring the other columns' roles requires."""
    labels = answers.annotations.vote_counts.argmax(axis=1)
    if not np.ptp(labels):  # The inference rejects a single class.
        labels = np.arange(len(labels)) % 2
    return pd.Series(pd.Categorical(answers.classes[labels]), name=TARGET_COLUMN)
