"""Error scores, suspects and the noise rate, derived from the class probabilities of each row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins.audit.stack.separation import MIN_CLASS_SIZE

# A conclusive result explains this fraction of the label entropy, by this many standard errors.
MIN_EXPLAINED_ENTROPY, MIN_Z_SCORE = 0.03, 2.0
# The noise model is accepted as it is if its log-likelihood ratio against class overlap reaches this value.
MIN_LOG_LIKELIHOOD_RATIO = 2.0
# Below that, ambiguous rows resemble errors. The model's score at which a label is more probably wrong than
# correct is interpolated between these log-likelihood ratios and thresholds.
THRESHOLD_CURVE = ((-5.0, 0.5, MIN_LOG_LIKELIHOOD_RATIO), (0.9, 0.8, 0.5))
# Where the ratio is near 0, the likelihood does not determine the rate. The part of the model's rate above
# TYPICAL_RATE is then reduced by a fraction that is interpolated on this curve, if the rate will be shown.
TYPICAL_RATE = 0.1
RATE_SHRINKAGE_CURVE = ((-4.0, -2.0, 0.0, MIN_LOG_LIKELIHOOD_RATIO), (0.0, 0.55, 0.55, 0.0))
CALIBRATION_SLOPE_BOUNDS = (0.25, 4.0)
# The outlier count replaces the model's rate if that rate is below this fraction of it. Overlap accounts for
# some outliers, so the model's rate is the better estimate when the two roughly agree.
MIN_RATE_TO_OUTLIER_RATIO = 0.6
# The interval of the rate extends by this many standard errors, and by these fractions of the misclassified
# rows that the model attributes to overlap. The values were calibrated on planted noise.
INTERVAL_Z_SCORE, LOWER_MARGIN_FRACTION, UPPER_MARGIN_FRACTION = 1.3, 0.4, 0.3
# Without outliers, the log-likelihood ratio scales the lower limit and the upper margin by these curves.
LOWER_LIMIT_CURVE = ((MIN_LOG_LIKELIHOOD_RATIO, 6.0), (0.0, 1.0))
UPPER_MARGIN_CURVE = ((-2.0, 0.0), (0.3, 1.0))


@dataclass(frozen=True)
class LabelAssessment:
    """The posterior over the true class of each training row.

    probabilities: (rows, classes), the held-out probability of each true class.
    likelihoods: (rows, classes), the probability of `y` given each true class.
    log_likelihood_ratio: of label noise against class overlap alone.
    outlier_fraction: from `estimate_outlier_fraction`.
    verified_labels: (rows,), the true class where it is known, otherwise -1.
    unassessed_mask: the rows whose class cannot be learned without their group. They keep their labels.
    """

    y: IntArray
    groups: IntArray
    probabilities: FloatArray
    likelihoods: FloatArray
    log_likelihood_ratio: float
    outlier_fraction: float
    verified_labels: IntArray
    unassessed_mask: BoolArray

    @cached_property
    def model_posterior(self) -> FloatArray:
        """The (rows, classes) posterior under the fitted noise model, before calibration."""
        posterior = self.probabilities * self.likelihoods
        posterior /= posterior.sum(axis=1, keepdims=True)
        fixed_labels = np.where(self.verified_labels < 0, self.y, self.verified_labels)[self._fixed_mask]
        posterior[self._fixed_mask] = np.eye(posterior.shape[1])[fixed_labels]
        return posterior

    @cached_property
    def model_scores(self) -> FloatArray:
        return (1 - self.model_posterior[np.arange(len(self.y)), self.y]).clip(0, 1)

    @cached_property
    def scores(self) -> FloatArray:
        """The probability that each label is wrong: a monotonic calibration of `model_scores`."""
        scores = self.model_scores.copy()
        if self.log_likelihood_ratio < MIN_LOG_LIKELIHOOD_RATIO and not self._fixed_mask.all():
            scores[~self._fixed_mask] = _calibrate_scores(
                scores[~self._fixed_mask], *self._choose_threshold_and_rate()
            )
        return scores

    @cached_property
    def posterior(self) -> FloatArray:
        """The (rows, classes) posterior, in which each row's label has the probability 1 - score."""
        label_indices = np.arange(len(self.y)), self.y
        posterior = self.model_posterior.copy()
        posterior[label_indices] = 0
        posterior *= (self.scores / posterior.sum(axis=1).clip(1e-300))[:, None]
        posterior[label_indices] = 1 - self.scores
        return posterior

    @cached_property
    def label_counts(self) -> IntArray:
        return np.bincount(self.y, minlength=self.probabilities.shape[1])

    @cached_property
    def joint_counts(self) -> FloatArray:
        """The (classes, labels) expected number of rows with each true class and label."""
        return np.array([np.bincount(self.y, column, len(self.label_counts)) for column in self.posterior.T])

    @property
    def transitions(self) -> FloatArray:
        """The (classes, labels) probability of each label. A class with no rows has its own label."""
        counts = self.joint_counts + np.diag(self.joint_counts.sum(axis=1) == 0)
        return counts / counts.sum(axis=1, keepdims=True)

    @cached_property
    def explained_entropy(self) -> float:
        """The fraction of the label entropy that the attributes explain, or 0 if it is not significant."""
        mask = ~self.unassessed_mask
        y = self.y[mask]
        if not len(y) or (y == y[0]).all():
            return 0.0
        baseline_losses = -np.log(np.bincount(y)[y] / len(y))
        gains = baseline_losses + np.log(np.einsum("rc,rc->r", self.probabilities, self.likelihoods)[mask])
        standard_error = np.linalg.norm(np.bincount(self.groups[mask], gains - gains.mean()))
        return (
            float(gains.sum() / baseline_losses.sum()) if gains.sum() > MIN_Z_SCORE * standard_error else 0.0
        )

    @property
    def is_conclusive(self) -> bool:
        return self.explained_entropy >= MIN_EXPLAINED_ENTROPY

    @property
    def is_uncertain(self) -> bool:
        """Whether class overlap alone can explain the labels."""
        return self.log_likelihood_ratio < MIN_LOG_LIKELIHOOD_RATIO and not self.outlier_fraction

    @cached_property
    def rate_interval(self) -> tuple[float, float]:
        """The interval of the rate of detectable errors. It contains the mean score."""
        row_count, is_open = len(self.y), ~self._fixed_mask
        verified_rate = self.scores[self._fixed_mask].sum() / row_count
        rate = float(self.scores.mean())
        upper_rate = max(rate, float(self.model_scores.mean()))
        misclassified_count = np.count_nonzero((self.probabilities.argmax(axis=1) != self.y) & is_open)
        ambiguous_fraction = max(misclassified_count / row_count + verified_rate - upper_rate, 0)
        variance = (upper_rate * (1 - upper_rate) + 1 / row_count) / row_count * is_open.mean()
        sampling_margin = INTERVAL_Z_SCORE * np.sqrt(variance)
        lower_margin = LOWER_MARGIN_FRACTION * min(ambiguous_fraction, rate - verified_rate)
        low = (rate - lower_margin - sampling_margin) * self.is_conclusive
        upper_margin = UPPER_MARGIN_FRACTION * ambiguous_fraction
        if not self.outlier_fraction:
            low *= np.interp(self.log_likelihood_ratio, *LOWER_LIMIT_CURVE)
            upper_margin *= np.interp(self.log_likelihood_ratio, *UPPER_MARGIN_CURVE)
        high = max(upper_rate + upper_margin + sampling_margin, self.suspect_mask.mean())
        return float(max(verified_rate, low)), float(min(high, 1))

    @property
    def candidate_mask(self) -> BoolArray:
        """The rows whose label is more probably wrong than correct."""
        return self.scores > 0.5

    @cached_property
    def suspect_mask(self) -> BoolArray:
        return self.select_suspects(self.candidate_mask)

    @cached_property
    def suggested_labels(self) -> IntArray:
        """The most probable class, excluding a suspect's label. If inconclusive, the label itself."""
        posterior = self.posterior.copy()
        posterior[self.suspect_mask, self.y[self.suspect_mask]] = -1
        return np.where(self.is_conclusive | self._fixed_mask, posterior.argmax(axis=1), self.y)

    def select_suspects(self, candidate_mask: BoolArray) -> BoolArray:
        """Return the verified errors, and each label's highest-scored candidates up to its limit."""
        suspect_mask = candidate_mask & self.is_conclusive
        candidate_counts = np.bincount(self.y[suspect_mask], minlength=len(self.label_counts))
        limits = self._compute_suspect_limits(candidate_counts)
        for label in np.flatnonzero(candidate_counts > limits):
            row_indices = np.flatnonzero(self.y == label)
            order = np.argsort(-self.model_scores[row_indices], kind="stable")
            suspect_mask[row_indices[order[limits[label] :]]] = False
        return suspect_mask | (candidate_mask & self._fixed_mask)

    @cached_property
    def _fixed_mask(self) -> BoolArray:
        return (self.verified_labels >= 0) | self.unassessed_mask

    def _choose_threshold_and_rate(self) -> tuple[float, float]:
        """Return the model's score that corresponds to 0.5, and the mean score, for the rows not fixed."""
        scores = self.model_scores[~self._fixed_mask]
        threshold, rate = float(np.interp(self.log_likelihood_ratio, *THRESHOLD_CURVE)), float(scores.mean())
        if not self.outlier_fraction:
            shrinkage = (
                float(np.interp(self.log_likelihood_ratio, *RATE_SHRINKAGE_CURVE)) * self.is_conclusive
            )
            return threshold, rate - shrinkage * max(rate - TYPICAL_RATE, 0)
        # The outliers were counted with the verified errors, which are no longer among these rows.
        outlier_count = self.outlier_fraction * np.count_nonzero(~self.unassessed_mask)
        fraction = max(outlier_count - self.model_scores[self._fixed_mask].sum(), 0) / len(scores)
        outlier_threshold = float(np.quantile(scores, max(1 - fraction, 0)))
        if rate < MIN_RATE_TO_OUTLIER_RATIO * fraction:
            return outlier_threshold, fraction
        return float(np.clip(outlier_threshold, 0.5, threshold)), rate

    def _compute_suspect_limits(self, candidate_counts: IntArray) -> IntArray:
        """Return the maximum number of suspects for each label.

        It is half of the label's rows, or more if the other labels' error rate implies it. If the result is
        uncertain, it is a quarter.
        """
        label_counts = self.label_counts
        other_class_counts = (len(self.y) - self.model_posterior.sum(axis=0)) * (label_counts > 0)
        expected_counts = other_class_counts * (candidate_counts.sum() - candidate_counts)
        expected_counts /= np.maximum(other_class_counts.sum() - other_class_counts, 1)
        limits = np.maximum(label_counts // 2, np.minimum(2 * expected_counts, label_counts - 2)).astype(int)
        return np.where(label_counts < MIN_CLASS_SIZE, 0, label_counts // 4 if self.is_uncertain else limits)


def _calibrate_scores(scores: FloatArray, threshold: float, rate: float) -> FloatArray:
    """Shift the log odds of `scores` so that `threshold` maps to 0.5, and scale them for a mean of `rate`."""
    log_odds = logit(scores.clip(1e-12, 1 - 1e-12)) - logit(np.clip(threshold, 1e-9, 1))
    slope = minimize_scalar(
        lambda slope: abs(expit(slope * log_odds).mean() - rate), bounds=CALIBRATION_SLOPE_BOUNDS
    ).x
    return expit(slope * log_odds)
