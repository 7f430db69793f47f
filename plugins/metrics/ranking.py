"""Ranking metrics of scores against a positive mask. Each is NaN unless both outcomes occur."""

import math

import numpy as np

from noisesweep import BoolArray, FloatArray


def compute_roc_auc(is_positive: BoolArray, scores: FloatArray) -> float:
    positive_counts, negative_counts = _count_by_score(is_positive, scores)
    lower_negative_counts = negative_counts.sum() - negative_counts.cumsum() + negative_counts / 2
    return _divide_or_nan(
        positive_counts @ lower_negative_counts, positive_counts.sum() * negative_counts.sum()
    )


def compute_average_precision(is_positive: BoolArray, scores: FloatArray) -> float:
    positive_counts, negative_counts = _count_by_score(is_positive, scores)
    precision = positive_counts.cumsum() / (positive_counts + negative_counts).cumsum()
    return _divide_or_nan(positive_counts @ precision, positive_counts.sum() * negative_counts.any())


def compute_missed_fraction(is_positive: BoolArray, scores: FloatArray) -> float:
    """Return the fraction of the n positive rows outside the top n scores. Ties count proportionally."""
    positive_counts, negative_counts = _count_by_score(is_positive, scores)
    detected_count = np.interp(
        positive_counts.sum(),
        [0, *(positive_counts + negative_counts).cumsum()],
        [0, *positive_counts.cumsum()],
    )
    return 1 - _divide_or_nan(detected_count, positive_counts.sum() * negative_counts.any())


def _count_by_score(is_positive: BoolArray, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the counts of positive and negative rows at each distinct score, in descending order."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    return np.bincount(ranks, is_positive).astype(float), np.bincount(ranks, ~is_positive).astype(float)


def _divide_or_nan(numerator: float | FloatArray, denominator: float) -> float:
    return float(numerator / denominator) if denominator else math.nan
