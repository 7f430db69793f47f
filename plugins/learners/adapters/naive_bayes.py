"""Naive Bayes for a mixture of numeric and nominal attributes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from noisesweep import FloatArray, IntArray, NumericEncoding, Supports


class MixedNaiveBayes(ClassifierMixin, BaseEstimator):
    """The product of `GaussianNB` and `CategoricalNB`. The labels must be 0, 1, 2, ...

    `GaussianNB` on one-hot columns would be wrong: a level that is absent from a class has zero variance
    there, and so dominates the likelihood.
    """

    supports = Supports()

    def __init__(self, var_smoothing: float = 1e-9, alpha: float = 1.0) -> None:
        self.var_smoothing = var_smoothing
        self.alpha = alpha

    def fit(self, X: Any, y: IntArray, sample_weight: FloatArray | None = None) -> Self:
        numeric_values, level_codes, level_counts = _split_columns_by_type(X)
        class_weights = np.bincount(y, sample_weight)
        self.log_prior_ = np.log(class_weights / class_weights.sum())
        # `var_smoothing` is relative to the largest variance, so the columns must have a common scale.
        self.encoding_ = NumericEncoding(numeric_values)
        self.gaussian_ = self.categorical_ = None
        if self.encoding_.varies.any():
            self.gaussian_ = GaussianNB(var_smoothing=self.var_smoothing)
            self.gaussian_.fit(self._standardise_columns(numeric_values), y, sample_weight)
        if level_counts:
            self.categorical_ = CategoricalNB(alpha=self.alpha, min_categories=level_counts)
            self.categorical_.fit(level_codes, y, sample_weight)
        return self

    def predict_proba(self, X: Any) -> FloatArray:
        numeric_values, level_codes, _ = _split_columns_by_type(X)
        log_joint = np.tile(self.log_prior_, (len(X), 1))
        if self.gaussian_ is not None:
            z_scores = self._standardise_columns(numeric_values)
            log_joint += self.gaussian_.predict_joint_log_proba(z_scores) - self.log_prior_
        if self.categorical_ is not None:
            log_joint += self.categorical_.predict_joint_log_proba(level_codes) - self.log_prior_
        return softmax(log_joint, axis=1)

    def predict(self, X: Any) -> IntArray:
        return self.predict_proba(X).argmax(axis=1)

    def _standardise_columns(self, numeric_values: FloatArray) -> FloatArray:
        """Standardise the columns of `numeric_values`, and drop those that were constant in training."""
        return self.encoding_.transform(numeric_values)[:, self.encoding_.varies]


def _split_columns_by_type(X: Any) -> tuple[FloatArray, IntArray, list[int]]:
    """Return the numeric columns of `X`, its nominal columns' codes, and their level counts.

    A missing nominal value is level 0.
    """
    if not isinstance(X, pd.DataFrame):
        return X, np.empty((len(X), 0), np.int64), []
    is_nominal = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes])
    nominal_columns = [column.array for _, column in X.iloc[:, is_nominal].items()]
    level_codes = np.column_stack([column.codes for column in nominal_columns]).astype(np.int64) + 1
    numeric_values = X.iloc[:, ~is_nominal].to_numpy(np.float64)
    return numeric_values, level_codes, [len(column.categories) + 1 for column in nominal_columns]
