"""Fold metrics computed from the confusion matrix's diagonal and marginal counts."""

import math

import numpy as np

from noisesweep import FoldMetric, Predictions


class Accuracy(FoldMetric):
    """Fraction of the test rows predicted correctly."""

    def score(self, fold: Predictions) -> float:
        return int(fold.hits.sum()) / len(fold.truth)


class BalancedAccuracy(FoldMetric):
    """Mean recall of the classes that have test rows."""

    def score(self, fold: Predictions) -> float:
        return _compute_mean_ratio(fold.hits, fold.truth_counts)


class GMean(FoldMetric):
    """Geometric mean of the recalls of the classes that have test rows."""

    def score(self, fold: Predictions) -> float:
        recalls = _compute_ratios(fold.hits, fold.truth_counts)
        return math.exp(np.log(recalls).mean()) if recalls.all() else 0.0


class WorstRecall(FoldMetric):
    """The lowest recall among the classes that have test rows."""

    def score(self, fold: Predictions) -> float:
        return float(_compute_ratios(fold.hits, fold.truth_counts).min())


class FMeasure(FoldMetric):
    """Macro F1 over the classes in the fold's labels or predictions; with two classes, both count."""

    def score(self, fold: Predictions) -> float:
        return 2 * _compute_mean_ratio(fold.hits, fold.truth_counts + fold.predicted_counts)


class Kappa(FoldMetric):
    """Cohen's kappa: accuracy corrected for expected agreement. 0 if the expected agreement is 1."""

    def score(self, fold: Predictions) -> float:
        denominator = len(fold.truth) ** 2 - int(fold.truth_counts @ fold.predicted_counts)
        return _compute_covariance(fold) / denominator if denominator else 0.0


class Mcc(FoldMetric):
    """Matthews correlation, for any number of classes. 0 where either side has one class."""

    def score(self, fold: Predictions) -> float:
        variances = [
            len(fold.truth) ** 2 - int(counts @ counts)
            for counts in (fold.truth_counts, fold.predicted_counts)
        ]
        return _compute_covariance(fold) / math.sqrt(math.prod(variances)) if all(variances) else 0.0


def _compute_ratios(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    is_present = totals > 0
    return hits[is_present] / totals[is_present]


def _compute_mean_ratio(hits: np.ndarray, totals: np.ndarray) -> float:
    ratios = _compute_ratios(hits, totals)
    return float(ratios.sum()) / len(ratios)


def _compute_covariance(fold: Predictions) -> int:
    return int(fold.hits.sum()) * len(fold.truth) - int(fold.truth_counts @ fold.predicted_counts)
