"""The base classes of metrics, and the predictions that they score."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisesweep.components.table import IntArray, Table


@dataclass(frozen=True)
class Predictions:
    """One fold's clean test labels and the predicted ones, as class indices of shape (rows,).

    `fold[name]` is one of the outputs that the metric `needs`.
    """

    truth: IntArray
    predicted: IntArray
    classes: tuple[str, ...]
    outputs: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __getitem__(self, output: str) -> NDArray[Any]:
        return self.outputs[output]

    @cached_property
    def hits(self) -> IntArray:
        """The number of correct predictions of each class: the diagonal of the confusion matrix."""
        return np.bincount(self.truth[self.truth == self.predicted], minlength=len(self.classes))

    @cached_property
    def truth_counts(self) -> IntArray:
        return np.bincount(self.truth, minlength=len(self.classes))

    @cached_property
    def predicted_counts(self) -> IntArray:
        return np.bincount(self.predicted, minlength=len(self.classes))


class Metric:
    """The common base of `FoldMetric`, `TwinMetric` and `Diagnostic`."""

    higher_is_better = True


class FoldMetric(Metric, ABC):
    """Scores one fold. A cell's score is the mean over the folds whose score is not NaN.

    A cell that cannot give an output that it `needs` has no score.
    """

    needs: tuple[str, ...] = ()

    @abstractmethod
    def score(self, fold: Predictions) -> float: ...


class TwinMetric(Metric, ABC):
    """Compares a cell's mean of the fold metric `base` with that of its clean twin."""

    base = "accuracy"
    higher_is_better = False

    @abstractmethod
    def compare(self, noisy: float, clean: float) -> float: ...

    def compare_rounded(self, noisy: float, clean: float) -> float:
        """Return `compare` rounded to 12 decimals, which removes the rounding error of the two means."""
        return round(float(self.compare(noisy, clean)), 12)


class Diagnostic(Metric, ABC):
    """Measures the training set of a cell's first fold only, since it may cost as much as a fit."""

    def applies(self, cell: Mapping[str, Any]) -> bool:
        """Return whether to measure a cell, given the exported columns that identify it."""
        return True

    @abstractmethod
    def measure(self, clean: Table, noisy: Table) -> Mapping[str, float]:
        """Return additional exported columns, from the training rows before and after the noise."""
