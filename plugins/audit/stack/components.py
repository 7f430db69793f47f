"""`robust_stack` as a learner and as a filter."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from noisesweep import Count, Detector, FloatArray, Sample, Table, TableClassifier, Verdict
from noisesweep.plugins._shared.duplicate_rows import group_duplicate_rows
lazy from noisesweep.plugins.audit.stack.stack import Stack

MAX_ROWS_TIMES_CLASSES = 10_000_000


def check_table_size(table: Table) -> str | None:
    """Return the reason to decline `table` if it exceeds MAX_ROWS_TIMES_CLASSES, otherwise None."""
    class_count = np.count_nonzero(table.class_sizes)
    if len(table) * class_count > MAX_ROWS_TIMES_CLASSES:
        size = f"{len(table):,} by {class_count:,}"
        return f"takes at most {MAX_ROWS_TIMES_CLASSES:,} rows times classes; got {size}"
    return None


class RobustStack(TableClassifier):
    """A stack of trees, neighbours, ridge models and discriminants, fitted with a model of the label noise.

    trees: the number of trees. None selects from 200 on small tables to 80 on large ones.
    """

    needs = ("trusted",)
    provides = ("transition_matrix",)
    reads_text = True

    def __init__(self, trees: Count | None = None, random_state: Any = None) -> None:
        self.trees = trees
        self.random_state = random_state

    def declines(self, table: Table) -> str | None:
        return check_table_size(table)

    def _fit(self, table: Table, sample: Sample) -> None:
        row_indices = np.repeat(np.arange(len(table)), sample.copies)
        weights = np.ones(len(row_indices)) if sample.weights is None else sample.weights[row_indices]
        if (sample.copies != 1).any():
            groups = group_duplicate_rows(table)
            table = replace(
                table.take(row_indices), groups=row_indices if groups is None else groups[row_indices]
            )
        rng = np.random.default_rng(self.random_state)
        self.stack_ = Stack(table, weights, self.trees, rng, for_prediction=True)
        self.outputs_ = {"transition_matrix": self.stack_.assessment.transitions}

    def size(self) -> float:
        """Return the mean number of leaves per tree."""
        return self.stack_.forest.get_mean_leaf_count() if self.stack_.forest else 1.0

    def table_proba(self, X: FloatArray | Table) -> FloatArray:
        """Return the probabilities of the true class, which are sharper than those of the noisy label."""
        if not isinstance(X, Table):
            X = Table(X, np.zeros(len(X), np.int32), self.attributes_, self.labels_)
        return self.stack_.predict_proba(X)


@dataclass(frozen=True)
class RobustStackFilter(Detector):
    """Labels that are probably wrong according to held-out models and a fitted noise model."""

    needs = ("trusted",)
    provides = ("transition_matrix",)
    reads_text = True

    trees: Count | None = None

    def declines(self, table: Table) -> str | None:
        return check_table_size(table)

    def judge(self, table: Table, rng: np.random.Generator) -> Verdict:
        assessment = Stack(table, np.ones(len(table)), self.trees, rng).assessment
        object.__setattr__(self, "outputs_", {"transition_matrix": assessment.transitions})
        return Verdict(assessment.suspect_mask, assessment.scores, assessment.suggested_labels)
