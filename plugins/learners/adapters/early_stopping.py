"""Early stopping on a validation set that shares no group or bootstrap copy with the training set."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags

from noisesweep import BoolArray, FloatArray, IntArray, Table
from noisesweep.plugins._shared.core import get_decline_reason
from noisesweep.plugins._shared.folds import assign_folds

MAX_FOLD_COUNT = 100  # The validation set is a union of folds, so this is the resolution of its size.


class LabelledRows(NamedTuple):
    """The arguments of `fit`."""

    X: FloatArray
    y: IntArray
    sample_weight: FloatArray | None


class EarlyStopping(ClassifierMixin, BaseEstimator):
    """A meta-estimator that trains `estimator` until its validation loss stops improving.

    estimator: has `fit_with_early_stopping(training, validation, n_iter_no_change)`, which takes two
        `LabelledRows` and keeps the iteration with the lowest validation loss.
    validation_fraction: the fraction of the rows, or of the groups, that is held out.
    n_iter_no_change: the number of iterations without improvement after which training stops.
    """

    def __init__(
        self, estimator: Any, validation_fraction: float, n_iter_no_change: int, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state

    def declines(self, table: Table) -> str | None:
        return get_decline_reason(self.estimator, table)

    def fit(
        self,
        X: FloatArray,
        y: IntArray,
        sample_weight: FloatArray | None = None,
        groups: IntArray | None = None,
    ) -> Self:
        """Fit on the rows that are not held out or, if no row can be held out, without early stopping."""
        rng = np.random.default_rng(self.random_state)
        groups = np.arange(len(y)) if groups is None else groups
        is_validation = select_validation_rows(y, groups, self.validation_fraction, rng)
        training, validation = (
            LabelledRows(X[mask], y[mask], None if sample_weight is None else sample_weight[mask])
            for mask in (~is_validation, is_validation)
        )
        self.estimator_ = clone(self.estimator)
        if is_validation.any():
            self.estimator_.fit_with_early_stopping(training, validation, self.n_iter_no_change)
        else:
            self.estimator_.fit(*training)
        return self

    def predict_proba(self, X: FloatArray) -> FloatArray:
        return self.estimator_.predict_proba(X)

    def predict(self, X: FloatArray) -> IntArray:
        return self.estimator_.predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


def select_validation_rows(
    y: IntArray, groups: IntArray, fraction: float, rng: np.random.Generator
) -> BoolArray:
    """Return the mask of a stratified `fraction` of whole `groups`. Every class keeps a training row."""
    fold_count = min(len(np.unique(groups)), MAX_FOLD_COUNT)
    validation_fold_count = max(round(fraction * fold_count), 1)
    # Evenly spaced folds hold each class in proportion.
    validation_folds = (np.arange(validation_fold_count) + rng.random()) * fold_count / validation_fold_count
    is_validation = np.isin(assign_folds(y, fold_count, rng, groups), validation_folds.astype(int))
    lacks_training_rows = ~np.isin(y, y[~is_validation])
    return is_validation & ~np.isin(groups, groups[lacks_training_rows])
