"""The result of an audit, with the user's class names and index."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from noisesweep import FloatArray, Table
from noisesweep._utils.formatting import format_count, format_label, format_list
from noisesweep.plugins.audit.stack.assessment import LabelAssessment
from noisesweep.plugins.audit.stack.separation import MIN_CLASS_SIZE

MIN_RATE_FOR_OVERLAP_NOTE = 0.005
MIN_AGREEMENT_FOR_IN_SAMPLE_NOTE = 0.995


@dataclass(frozen=True, eq=False)
class Audit:
    """The scores of the labels, and their summaries.

    rows: indexed as X, with label, score (the probability that the label is wrong), suggested and suspect.
    noise_rate_interval: the (low, high) fraction of labels that are detectably wrong.
    noise_rate: the mean score, which lies within that interval.
    transitions: the fraction of each true class (row) that has each label (column).
    by_label: each label's row count, the estimated fraction of wrong labels, and its suspect count.
    conclusive: False if the evidence explains too little of the labels. Then no row is a suspect.
    importances: the relative importance of each attribute and text column.
    notes: the limitations of this result.
    assessment: the model's arrays, by row index and by index in `by_label`. It is not public.
    """

    rows: pd.DataFrame = field(repr=False)
    noise_rate_interval: tuple[float, float]
    noise_rate: float
    transitions: pd.DataFrame = field(repr=False)
    by_label: pd.DataFrame = field(repr=False)
    conclusive: bool
    importances: pd.Series = field(repr=False)
    notes: tuple[str, ...]
    assessment: LabelAssessment = field(repr=False)

    @classmethod
    def from_assessment(
        cls,
        assessment: LabelAssessment,
        table: Table,
        index: pd.Index,
        importances: pd.Series,
        user_probabilities: FloatArray | None = None,
    ) -> Self:
        classes = pd.Index(table.classes)
        rows = {
            "label": classes.take(table.y),
            "score": assessment.scores,
            "suggested": classes.take(assessment.suggested_labels),
            "suspect": assessment.suspect_mask,
        }
        by_label = {
            "rows": assessment.label_counts,
            "wrong": 1 - assessment.joint_counts.diagonal() / assessment.label_counts,
            "suspects": np.bincount(table.y[assessment.suspect_mask], minlength=len(classes)),
        }
        return cls(
            pd.DataFrame(rows, index),
            assessment.rate_interval,
            float(assessment.scores.mean()),
            pd.DataFrame(assessment.transitions, classes.rename("true"), classes.rename("given")),
            pd.DataFrame(by_label, classes.rename("label")),
            assessment.is_conclusive,
            importances,
            _build_notes(assessment, classes, user_probabilities),
            assessment,
        )

    @property
    def confusions(self) -> pd.DataFrame:
        """The number of suspects with each label and suggested class, in descending order."""
        counts = self.rows.loc[self.rows["suspect"], ["label", "suggested"]].value_counts()
        return counts.rename("suspects").reset_index()

    @property
    def headline(self) -> str:
        """The interval of the rate, and how the suspects relate to it."""
        if not self.conclusive:
            return "No verdict: too little signal."
        (low, high), row_count = self.noise_rate_interval, len(self.rows)
        scale = 100 if high >= 0.1 else 1000
        percentages = [
            f"{100 * rate / scale:g}%" for rate in (math.floor(low * scale), math.ceil(high * scale))
        ]
        interval = (
            f"An estimated {' to '.join(percentages)} of the {row_count:,} labels are detectably wrong "
            f"({math.floor(low * row_count):,} to {math.ceil(high * row_count):,} rows)."
        )
        if suspect_count := int(self.rows["suspect"].sum()):
            return f"{interval} To find them, start with the {format_count(suspect_count, 'suspect')}."
        return f"{interval} No single row is a suspect, so to find them, start with the highest scores."


def _build_notes(
    assessment: LabelAssessment, classes: pd.Index, user_probabilities: FloatArray | None
) -> tuple[str, ...]:
    y = assessment.y

    def format_classes(class_indices: np.ndarray) -> str:
        return format_list(map(format_label, classes[np.unique(class_indices)]))

    notes = [
        "This does not show that the other labels are correct. Systematic errors, such as those of a "
        "labelling rule, are not detectable, and can be far more common. Only verifying a random sample of "
        "rows bounds the true rate from above."
        if assessment.is_conclusive
        else "The data explain too little of the labels for a verdict, so no row is a suspect and the scores "
        "are unreliable. This does not show that the labels are correct."
    ]
    if assessment.unassessed_mask.any():
        notes.append(
            f"{assessment.unassessed_mask.sum():,} rows were not assessed and have a score of 0, because one "
            "group holds most of their class, which therefore cannot be learned from the other groups: "
            f"{format_classes(y[assessment.unassessed_mask])}."
        )
    if not assessment.is_conclusive:
        return tuple(notes)
    if assessment.is_uncertain and assessment.scores.mean() > MIN_RATE_FOR_OVERLAP_NOTE:
        notes.append(
            "The result is uncertain: overlapping classes explain the labels about as well as errors do, so "
            "the interval starts at 0. Rows with high scores may be unusual rows with correct labels."
        )
    is_rare = assessment.label_counts[y] < MIN_CLASS_SIZE
    if is_rare.any():
        notes.append(
            f"Labels with under {MIN_CLASS_SIZE} rows have no suspects: {format_classes(y[is_rare])}."
        )
    if (is_capped := assessment.candidate_mask & ~assessment.suspect_mask & ~is_rare).any():
        notes.append(
            "Many rows of these labels have high scores, but the class may be hard to recognise, so only the "
            f"highest are suspects: {format_classes(y[is_capped])}."
        )
    if user_probabilities is not None:
        agreement = (user_probabilities.argmax(axis=1) == y).mean()
        if agreement >= MIN_AGREEMENT_FOR_IN_SAMPLE_NOTE:
            notes.append(
                f"The probabilities agree with {agreement:.1%} of the labels. If the model was trained on "
                "these rows, they hide the errors: use cross-validated probabilities."
            )
    return tuple(notes)
