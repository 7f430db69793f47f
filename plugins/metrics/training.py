"""Metrics on the wrong training labels. Each is NaN if no label is wrong."""

import math

from noisesweep import BoolArray, FoldMetric, Predictions
from noisesweep.plugins.metrics.ranking import (
    compute_average_precision,
    compute_missed_fraction,
    compute_roc_auc,
)


class Memorisation(FoldMetric):
    """Fraction of the wrong training labels that the model reproduces. Lower is better."""

    needs = ("training_predicted",)
    higher_is_better = False

    def score(self, fold: Predictions) -> float:
        is_wrong, is_reproduced = _is_wrong(fold), fold["training_predicted"] == fold["training_labels"]
        return is_reproduced[is_wrong].mean() if is_wrong.any() else math.nan


class DetectionAuc(FoldMetric):
    """Area under the ROC curve of the filter's scores, against the wrong training labels."""

    needs = ("detection",)

    def score(self, fold: Predictions) -> float:
        return compute_roc_auc(_is_wrong(fold), fold["detection"])


class DetectionAp(FoldMetric):
    """Average precision of the filter's scores, against the wrong training labels."""

    needs = ("detection",)

    def score(self, fold: Predictions) -> float:
        return compute_average_precision(_is_wrong(fold), fold["detection"])


class MissedErrors(FoldMetric):
    """Fraction of the wrong labels missed when as many rows are flagged as are wrong. Lower is better."""

    needs = ("detection",)
    higher_is_better = False

    def score(self, fold: Predictions) -> float:
        return compute_missed_fraction(_is_wrong(fold), fold["detection"])


def _is_wrong(fold: Predictions) -> BoolArray:
    return fold["training_labels"] != fold["training_truth"]
