"""The scikit-learn interface that the LightGBM and XGBoost adapters share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from noisesweep import FloatArray, IntArray, Table
from noisesweep.plugins._shared.extras import get_missing_extra_reason, import_extra
from noisesweep.plugins.learners.adapters.early_stopping import LabelledRows


class BoostingClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier from an optional boosting library. The labels must be 0, 1, 2, ..."""

    library_name: ClassVar[str]

    @abstractmethod
    def fit_with_early_stopping(
        self, training: LabelledRows, validation: LabelledRows | None, n_iter_no_change: int | None
    ) -> None:
        """Fit on `training`, and keep the round with the lowest loss on `validation` unless it is None."""

    @abstractmethod
    def predict_proba(self, X: FloatArray) -> FloatArray: ...

    def declines(self, table: Table) -> str | None:
        return get_missing_extra_reason(self.library_name)

    def fit(self, X: FloatArray, y: IntArray, sample_weight: FloatArray | None = None) -> Self:
        self.fit_with_early_stopping(LabelledRows(X, y, sample_weight), None, None)
        return self

    def predict(self, X: FloatArray) -> IntArray:
        return self.predict_proba(X).argmax(axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _import_library(self) -> Any:
        return import_extra(self.library_name, "This learner")


def compute_probabilities(scores: FloatArray) -> FloatArray:
    """Return the softmax of raw `scores`, of shape (rows, classes) or, for the second of two, (rows,)."""
    return softmax(np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores, axis=1)
