"""The stack's model of label noise. Arrays are (classes, rows), which makes sums over classes fast."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaln, expit, gammaln, logit, softmax

from noisesweep import BoolArray, FloatArray, IntArray

# Beta priors, as pseudo-counts of wrong and correct labels: for the overall and a class-specific rate.
RATE_PRIOR = (1.0, 5.0)
CLASS_RATE_PRIOR = (1.0, 3.0)
CLASS_RATE_PROBABILITY = 0.15
POOLING_CONCENTRATION = 100.0
# The prior mean and pseudo-count of the fraction of errors that are instance-dependent.
INSTANCE_FRACTION_PRIOR, INSTANCE_FRACTION_PSEUDO_COUNT = 0.2, 10.0
# Candidate concentrations of the symmetric Dirichlet prior on a class's wrong labels.
CONCENTRATIONS = np.array([0.3, 1, 3, 10, 30, 100, 300])
INITIAL_RATE = 0.25
# Class overlap resembles noise, so a row is weighted by its highest class probability to these powers.
# The flip probabilities have more parameters than the rates, and need more rows.
RATE_CONFIDENCE_EXPONENT, FLIP_CONFIDENCE_EXPONENT = 32, 12


@dataclass(frozen=True)
class LabelledRows:
    """The rows on which the noise model is fitted or evaluated.

    similarities: the similarity of each row to each class.
    instance_likelihoods: the probability of the row's label under an instance-dependent error of each class.
    trusted_mask: the rows whose label is known to be correct. They give no information on the noise.
    """

    y: IntArray
    weights: FloatArray
    one_hot_labels: FloatArray
    similarities: FloatArray
    instance_likelihoods: FloatArray
    trusted_mask: BoolArray

    @classmethod
    def from_predictions(
        cls, y: IntArray, weights: FloatArray, mean_predictions: FloatArray, trusted_mask: BoolArray
    ) -> Self:
        """Derive the similarities from the members' (classes, rows) `mean_predictions`."""
        one_hot_labels = np.eye(len(mean_predictions))[:, y]
        similarities = np.square(mean_predictions.clip(0) + 0.005)
        label_similarities = (similarities * one_hot_labels).sum(axis=0)
        likelihoods = (1 - one_hot_labels) * label_similarities / (similarities.sum(axis=0) - similarities)
        return cls(y, weights, one_hot_labels, similarities, likelihoods, trusted_mask)


@dataclass(frozen=True)
class NoiseParameters:
    """A mixture of class-dependent and instance-dependent label noise.

    A row of class a is mislabelled with probability rates[a]. With probability `instance_fraction`, the wrong
    label is drawn by the row's similarity to each class. Otherwise it is b with flip_probabilities[a, b].
    """

    rates: FloatArray
    flip_probabilities: FloatArray
    instance_fraction: float

    @classmethod
    def make_uniform(cls, class_count: int) -> Self:
        return cls(
            np.full(class_count, INITIAL_RATE), _make_uniform_flips(class_count), INSTANCE_FRACTION_PRIOR
        )

    def compute_error_likelihoods(self, rows: LabelledRows) -> FloatArray:
        """Return the probability of each row's label, given each true class and that the label is wrong."""
        likelihoods = self._mix_components(self.flip_probabilities[:, rows.y], rows.instance_likelihoods)
        # This makes the likelihood of a trusted row independent of the rates.
        likelihoods[:, rows.trusted_mask] = rows.one_hot_labels[:, rows.trusted_mask]
        return likelihoods

    def compute_likelihoods(self, rows: LabelledRows) -> FloatArray:
        """Return the probability of each row's label, given each true class."""
        labels = rows.one_hot_labels
        return labels + self.rates[:, None] * (self.compute_error_likelihoods(rows) - labels)

    def compute_transitions(self, rows: LabelledRows, probabilities: FloatArray) -> FloatArray:
        """Return the (classes, labels) transition matrix, averaged over `rows` by `probabilities`."""
        normalizers = rows.similarities.sum(axis=0) - rows.similarities
        instance_flips = (probabilities * rows.weights / normalizers) @ rows.similarities.T + 1e-12
        np.fill_diagonal(instance_flips, 0)
        instance_flips /= instance_flips.sum(axis=1, keepdims=True)
        flips = self._mix_components(self.flip_probabilities, instance_flips)
        return np.diag(1 - self.rates) + self.rates[:, None] * flips

    def shift_log_odds(self, shift: float) -> Self:
        return replace(self, rates=expit(logit(self.rates) + shift))

    def run_em_step(self, rows: LabelledRows, probabilities: FloatArray) -> Self:
        """Return the parameters after one EM step, with rows weighted by confidence."""
        confidences = probabilities.max(axis=0) / probabilities.max()
        marginals = (probabilities * self.compute_likelihoods(rows)).sum(axis=0)
        scaled_priors = probabilities * (rows.weights * ~rows.trusted_mask / marginals)
        rate_weights = confidences**RATE_CONFIDENCE_EXPONENT
        correct_counts = (scaled_priors * rows.one_hot_labels) @ rate_weights * (1 - self.rates)
        error_counts = (scaled_priors * self.compute_error_likelihoods(rows)) @ rate_weights * self.rates
        scaled_priors *= self.rates[:, None] * confidences**FLIP_CONFIDENCE_EXPONENT
        flip_counts = (
            (1 - self.instance_fraction) * self.flip_probabilities * (scaled_priors @ rows.one_hot_labels.T)
        )
        instance_count = self.instance_fraction * (scaled_priors * rows.instance_likelihoods).sum()
        instance_fraction = (instance_count + INSTANCE_FRACTION_PRIOR * INSTANCE_FRACTION_PSEUDO_COUNT) / (
            instance_count + flip_counts.sum() + INSTANCE_FRACTION_PSEUDO_COUNT
        )
        flips = _estimate_flip_probabilities(flip_counts)
        # The correct label must remain the most probable one, or the classes are not identifiable.
        rates = np.minimum(_estimate_rates(error_counts, correct_counts), 0.95 / (1 + flips.max(axis=1)))
        return replace(self, rates=rates, flip_probabilities=flips, instance_fraction=instance_fraction)

    def _mix_components(self, class_component: FloatArray, instance_component: FloatArray) -> FloatArray:
        return (1 - self.instance_fraction) * class_component + self.instance_fraction * instance_component


def _estimate_rates(error_counts: FloatArray, correct_counts: FloatArray) -> FloatArray:
    """Return each class's posterior mean rate, under a mixture of pooled and class-specific priors."""
    overall_rate = (error_counts.sum() + RATE_PRIOR[0]) / (
        error_counts.sum() + correct_counts.sum() + sum(RATE_PRIOR)
    )
    pooled_prior = (POOLING_CONCENTRATION * overall_rate, POOLING_CONCENTRATION * (1 - overall_rate))
    alpha, beta = np.array([pooled_prior, CLASS_RATE_PRIOR]).T[:, :, None]
    log_evidence = betaln(error_counts + alpha, correct_counts + beta) - betaln(alpha, beta)
    log_evidence += np.log([[1 - CLASS_RATE_PROBABILITY], [CLASS_RATE_PROBABILITY]])
    totals = error_counts + correct_counts + alpha + beta
    return (softmax(log_evidence, axis=0) * (error_counts + alpha) / totals).sum(axis=0).clip(1e-6)


def _estimate_flip_probabilities(counts: FloatArray) -> FloatArray:
    """Normalise the rows of `counts`, with smoothing chosen by the Dirichlet-multinomial evidence."""
    uniform_flips, totals = _make_uniform_flips(len(counts)), counts.sum(axis=1)
    concentrations, alphas = CONCENTRATIONS[:, None], CONCENTRATIONS[:, None] / (len(counts) - 1)
    log_evidence = (gammaln(concentrations) - gammaln(concentrations + totals)).sum(axis=1)
    log_evidence += (gammaln(alphas + counts[uniform_flips > 0]) - gammaln(alphas)).sum(axis=1)
    concentration = np.exp(softmax(log_evidence) @ np.log(CONCENTRATIONS))
    return (counts + concentration * uniform_flips) / (totals[:, None] + concentration)


def _make_uniform_flips(class_count: int) -> FloatArray:
    return (1 - np.eye(class_count)) / (class_count - 1)
