"""`noisesweep.aggregate_labels`: a consensus label for each row, and an assessment of each annotator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import Aggregator, Annotations, Dataset, FloatArray, NoisesweepError, Table
from noisesweep.components.aggregator import apply_aggregator
from noisesweep.components.supports import get_decline_reason
from noisesweep.components.values import to_pandas_or_numpy
from noisesweep.data.load import read_frame
from noisesweep.kinds import Kind
from noisesweep.plugins._shared.confident_joint import normalise_transitions
from noisesweep.plugins.annotations.answers import Answers, encode_answers, make_provisional_labels
from noisesweep.registry.registry import get_current_registry


@dataclass(frozen=True, eq=False)
class Consensus:
    """The result of `aggregate_labels`.

    rows: `label`, `confidence`, `answer_count` and `expected_gain`, which is the expected rise in the
        true class's probability after one more answer. A row with no answer has no label.
    probabilities: the probability of each class (columns) for each row.
    annotators: `accuracy` and `answer_count`. The accuracy is estimated from `probabilities`.
    confusions: the fraction of each answer (columns) for each annotator and true class (index levels).
    """

    rows: pd.DataFrame
    probabilities: pd.DataFrame
    annotators: pd.DataFrame
    confusions: pd.DataFrame


def aggregate_labels(
    annotations: Any, X: Any = None, method: str | Aggregator = "joint", *, seed: int = 0, **parameters: Any
) -> Consensus:
    """Combine several annotators' answers into one label for each row, without any true label.

    annotations: a DataFrame or array of rows by annotators, with NaN for no answer. Alternatively, a Series
        with one entry for each answer, indexed by (row, annotator).
    X: the rows' attributes, if any. A DataFrame is aligned with pandas `annotations` by its index.
    method: an aggregator or its name. `parameters` are passed to a named one.
    """
    answers = encode_answers(annotations)
    if isinstance(X := to_pandas_or_numpy(X), pd.Series):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame) and isinstance(annotations, pd.DataFrame | pd.Series):
        X = _align_attributes(X, answers.row_names)
    if X is not None and len(X) != len(answers.row_names):
        raise NoisesweepError(
            f"Expected X to have the {len(answers.row_names):,} rows of annotations; got {len(X):,}."
        )
    if isinstance(X, pd.DataFrame) and X.shape[1]:
        X = read_frame(X, make_provisional_labels(answers)).X
    return compute_consensus(answers, X, make_aggregator(method, parameters), seed)


def make_aggregator(method: str | Aggregator, parameters: dict[str, Any]) -> Aggregator:
    """Return `method`, or the registered aggregator that it names."""
    aggregator = method
    if isinstance(method, str):
        aggregator = get_current_registry().get(Kind.AGGREGATOR, method).build(parameters)
    if not isinstance(aggregator, Aggregator):
        raise NoisesweepError(f"Expected method to be an aggregator, such as 'joint'; got {method!r}.")
    return aggregator


def compute_consensus(answers: Answers, X: Any, aggregator: Aggregator, seed: int) -> Consensus:
    """Run `aggregator` on the rows that have answers. `X` is None, or has one row for each of `answers`."""
    if seed < 0:
        raise NoisesweepError(f"Expected seed to be at least 0; got {seed}.")
    annotations, rng = answers.annotations, np.random.default_rng(seed)
    answer_counts = np.bincount(annotations.rows, minlength=annotations.row_count)
    has_answer = answer_counts > 0
    table = _make_table(X, answers).take(has_answer)
    if reason := get_decline_reason(aggregator, table):
        raise NoisesweepError(f"The aggregator {reason}.")
    row_indices = (has_answer.cumsum() - 1)[annotations.rows]
    probabilities = np.empty(annotations.vote_counts.shape)
    probabilities[has_answer] = apply_aggregator(
        aggregator, table, replace(annotations, rows=row_indices, row_count=len(table)), rng
    )
    probabilities[~has_answer] = probabilities[has_answer].mean(axis=0)

    # Ties are broken at random, since the first class would otherwise win them all.
    confidences = probabilities.max(axis=1)
    labels = ((probabilities == confidences[:, None]) * rng.uniform(1, 2, probabilities.shape)).argmax(axis=1)
    counts = _count_confusions(annotations, probabilities)
    rows = {
        "label": pd.Series(answers.classes).reindex(np.where(has_answer, labels, -1)).array,
        "confidence": np.where(has_answer, confidences, np.nan),
        "answer_count": answer_counts,
        "expected_gain": _compute_expected_gains(probabilities, normalise_transitions(counts.sum(axis=0))),
    }
    annotator_answer_counts = np.bincount(annotations.annotators, minlength=annotations.annotator_count)
    with np.errstate(invalid="ignore"):  # An annotator or a class with no answers gets NaN.
        accuracies = np.trace(counts, axis1=1, axis2=2) / annotator_answer_counts
        confusions = (counts / counts.sum(axis=2, keepdims=True)).reshape(-1, annotations.class_count)
    annotator_names = answers.annotator_names.rename("annotator")
    return Consensus(
        pd.DataFrame(rows, answers.row_names),
        pd.DataFrame(probabilities, answers.row_names, answers.classes),
        pd.DataFrame({"accuracy": accuracies, "answer_count": annotator_answer_counts}, annotator_names),
        pd.DataFrame(
            confusions,
            pd.MultiIndex.from_product([annotator_names, answers.classes.rename("true_class")]),
            answers.classes,
        ),
    )


def _align_attributes(X: pd.DataFrame, row_names: pd.Index) -> pd.DataFrame:
    if X.index.equals(row_names):
        return X
    if X.index.has_duplicates:
        duplicate = X.index[X.index.duplicated()].tolist()[0]
        raise NoisesweepError(f"Expected X to have a unique index; got {duplicate!r} more than once.")
    if missing_names := row_names[~row_names.isin(X.index)].tolist():
        raise NoisesweepError(
            f"Expected the index of X to contain every annotated row; {missing_names[0]!r} is missing."
        )
    return X.loc[row_names]


def _make_table(X: Any, answers: Answers) -> Table:
    y, classes = answers.annotations.vote_counts.argmax(axis=1), tuple(answers.classes)
    if X is None or np.shape(X)[1:] == (0,):
        return Table(np.empty((len(y), 0)), y, (), classes)
    table = Dataset(X, pd.Series(y)).table() if isinstance(X, pd.DataFrame) else Table.from_frame(X, y)
    return replace(table, y=y, classes=classes)


def _count_confusions(annotations: Annotations, probabilities: FloatArray) -> FloatArray:
    """Return the expected answer counts, of shape (annotators, true classes, labels)."""
    shape = annotations.annotator_count, annotations.class_count
    pair_indices = np.ravel_multi_index((annotations.annotators, annotations.labels), shape)
    counts = [
        np.bincount(pair_indices, column[annotations.rows], np.prod(shape)).reshape(shape)
        for column in probabilities.T
    ]
    return np.stack(counts, axis=1)


def _compute_expected_gains(probabilities: FloatArray, transitions: FloatArray) -> FloatArray:
    """Return the expected rise in the true class's probability from one answer drawn from `transitions`.

    That probability's expectation is the sum of the squared class probabilities.
    """
    squares = np.square(probabilities)
    answer_probabilities = np.maximum(probabilities @ transitions, np.finfo(np.float64).tiny)
    expected_squares = squares @ np.square(transitions) / answer_probabilities
    return (expected_squares.sum(axis=1) - squares.sum(axis=1)).round(12).clip(min=0)
