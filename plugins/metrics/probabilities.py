"""Metrics on the probabilities of the test rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisesweep import BoolArray, Count, FloatArray, FoldMetric, Predictions
from noisesweep.plugins.metrics.ranking import compute_average_precision, compute_roc_auc


class Auc(FoldMetric):
    """Area under the ROC curve: each class against the rest, averaged over those that have test rows."""

    needs = ("class_scores",)

    def score(self, fold: Predictions) -> float:
        return _average_over_classes(compute_roc_auc, fold)


class AveragePrecision(FoldMetric):
    """Average precision: each class against the rest, averaged. With two classes, that of the rarer."""

    needs = ("class_scores",)

    def score(self, fold: Predictions) -> float:
        if len(fold.classes) != 2:
            return _average_over_classes(compute_average_precision, fold)
        # Use the whole data set's class sizes, so that all folds score the same class. Ties go to class 1.
        class_sizes = fold.outputs.get("class_sizes", fold.truth_counts)
        minority_class = int(class_sizes[1] <= class_sizes[0])
        return compute_average_precision(
            fold.truth == minority_class, fold["class_scores"][:, minority_class]
        )


class ProbabilityMetric(FoldMetric):
    needs = ("probabilities",)
    higher_is_better = False


class LogLoss(ProbabilityMetric):
    """Mean of -ln(probability of the true class), which is floored at 2e-16. Lower is better."""

    def score(self, fold: Predictions) -> float:
        true_class_probabilities = fold["probabilities"][np.arange(len(fold.truth)), fold.truth]
        epsilon = np.finfo(float).eps
        return -np.log(true_class_probabilities.clip(epsilon, 1 - epsilon)).mean()


class Brier(ProbabilityMetric):
    """Mean squared error of the probabilities, summed over the classes; halved with two. Lower is better."""

    def score(self, fold: Predictions) -> float:
        errors = fold["probabilities"] - (fold.truth[:, None] == np.arange(len(fold.classes)))
        return np.square(errors).sum(axis=1).mean() / (2 if len(fold.classes) == 2 else 1)


@dataclass
class CalibrationError(ProbabilityMetric):
    """Mean gap between confidence and accuracy, over equal-width bins of confidence. Lower is better."""

    bins: Count = 10

    def score(self, fold: Predictions) -> float:
        confidence = fold["probabilities"].max(axis=1)
        is_correct = fold["probabilities"].argmax(axis=1) == fold.truth
        bins = np.ceil(np.round(confidence * self.bins, 9))
        gaps = np.bincount(np.unique(bins, return_inverse=True)[1], confidence - is_correct)
        return np.abs(gaps).sum() / len(confidence)


def _average_over_classes(
    compute_score: Callable[[BoolArray, FloatArray], float], fold: Predictions
) -> float:
    present_classes = np.flatnonzero(fold.truth_counts)
    if len(present_classes) < 2:
        return math.nan
    return float(
        np.mean(
            [compute_score(fold.truth == label, fold["class_scores"][:, label]) for label in present_classes]
        )
    )
