"""Group sampling and out-of-bag predictions for the learners that draw bootstrap samples."""

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Sample, Table
from noisesweep.plugins._shared.counts import fraction_to_count


def get_group_indices(table: Table) -> IntArray | None:
    """Return each row's group index, counted from 0, or None if every group has one row."""
    if table.groups is None:
        return None
    unique_groups, groups = np.unique(table.groups, return_inverse=True)
    return groups if len(unique_groups) < len(table) else None


def sample_groups(
    copies: IntArray, groups: IntArray, fraction: float, rng: np.random.Generator, replacement: bool = True
) -> IntArray:
    """Return each row's number of copies in a bag that samples `fraction` of the groups present."""
    present_groups = np.flatnonzero(np.bincount(groups, copies))
    sampled_groups = rng.choice(
        present_groups, max(fraction_to_count(fraction, len(present_groups)), 1), replacement
    )
    return np.bincount(sampled_groups, minlength=groups.max() + 1)[groups] * copies


def compute_in_bag_mask(is_sampled: BoolArray, groups: IntArray | None) -> BoolArray:
    """Return a mask of the rows that are in `is_sampled`, or whose group has such a row."""
    return is_sampled if groups is None else np.bincount(groups, is_sampled).astype(bool)[groups]


class OutOfBagMixin:
    """A `TableClassifier` mixin that stores the out-of-bag predictions of the training rows.

    oob_proba_: (rows, len(labels_)). NaN for a row that is in every bag.
    oob_score_: the weighted accuracy of those predictions.
    """

    def _store_out_of_bag_predictions(self, votes: FloatArray, table: Table, sample: Sample) -> None:
        totals = votes.sum(axis=1, keepdims=True)
        self.oob_proba_ = votes / np.where(totals > 0, totals, np.nan)
        row_weights = sample.row_weights * (totals[:, 0] > 0)
        is_correct = votes.argmax(axis=1) == table.y
        self.oob_score_ = (
            float(row_weights[is_correct].sum() / row_weights.sum()) if row_weights.any() else float("nan")
        )

    @property
    def oob_decision_function_(self) -> FloatArray:
        """`oob_proba_` with the columns of `predict_proba` or, after `fit_table`, of `table_proba`."""
        return self.oob_proba_[:, getattr(self, "_class_columns", slice(None))]
