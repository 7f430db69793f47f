"""scikit-learn's multilayer perceptron, for labels 0, 1, 2, ..."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.utils import check_random_state

from noisesweep import FloatArray, IntArray
from noisesweep.plugins.learners.adapters.early_stopping import LabelledRows


class MultilayerPerceptron(MLPClassifier):
    """An `MLPClassifier` whose initial weights do not depend on the names of the classes.

    output_units_: the output unit of each class. Units are assigned in the order of the classes' first rows.
    """

    coefs_: list[FloatArray]
    intercepts_: list[FloatArray]

    def fit(self, X: FloatArray, y: IntArray, sample_weight: FloatArray | None = None) -> Self:
        self.output_units_ = _rank_classes_by_first_row(y)
        with _handle_training_warnings():
            return super().fit(X, self.output_units_[y], sample_weight)

    def fit_with_early_stopping(
        self, training: LabelledRows, validation: LabelledRows, n_iter_no_change: int
    ) -> None:
        """Train one epoch at a time, and keep the weights with the lowest log loss on `validation`."""
        self.output_units_ = _rank_classes_by_first_row(training.y)
        # With an integer seed, `partial_fit` would shuffle the rows identically in every epoch.
        self.set_params(random_state=check_random_state(self.random_state))
        targets, classes = self.output_units_[training.y], np.arange(len(self.output_units_))
        best_loss, best_epoch = np.inf, 0
        for epoch in range(self.max_iter):
            with _handle_training_warnings():
                self.partial_fit(training.X, targets, training.sample_weight, classes)
            if (loss := self._compute_log_loss(validation)) < best_loss or epoch == 0:
                best_loss, best_epoch = loss, epoch
                best_weights = copy.deepcopy((self.coefs_, self.intercepts_))
            elif epoch - best_epoch >= n_iter_no_change:
                break
        self.coefs_, self.intercepts_ = best_weights

    def predict_proba(self, X: FloatArray) -> FloatArray:
        return super().predict_proba(X)[:, self.output_units_]

    def predict(self, X: FloatArray) -> IntArray:
        return self.predict_proba(X).argmax(axis=1)

    def _compute_log_loss(self, rows: LabelledRows) -> float:
        label_probabilities = self.predict_proba(rows.X)[np.arange(len(rows.y)), rows.y]
        return np.average(-np.log(label_probabilities.clip(min=1e-15)), weights=rows.sample_weight)


def _rank_classes_by_first_row(y: IntArray) -> IntArray:
    return np.unique(y, return_index=True)[1].argsort().argsort()


@contextmanager
def _handle_training_warnings() -> Iterator[None]:
    """Ignore `ConvergenceWarning`, and re-raise a `KeyboardInterrupt` that scikit-learn has caught.

    With noisy labels, stopping before convergence is a regulariser. An interrupted fit is not a result.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("error", "Training interrupted")
        try:
            yield
        except UserWarning as warning:
            raise (warning.__context__ or warning) from None
