"""The meta-learner: true-class probabilities from the members' predictions, fitted with a noise model."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins.audit.stack.noise import RATE_PRIOR, LabelledRows, NoiseParameters

ROUND_COUNT, EM_STEP_COUNT, MAX_OPTIMIZER_ITERATIONS = 3, 3, 10
# A feature is the square root of a member's prediction: with logarithms, the members would fit the noise.
# SMOOTHING is divided by the class count, so that it does not dominate the predictions of many classes.
SMOOTHING, FEATURE_SCALE = 0.06, 5.2
# Priors: the weights' sum, and the precisions of its logarithm, their uniformity and the intercepts.
PRIOR_WEIGHT_SUM, WEIGHT_SUM_PRECISION, UNIFORMITY_PRECISION, INTERCEPT_PRECISION = 2.0, 3.0, 4.0, 1.5
# Members that all predict the same class indicate separable classes. A contradicted label is then noise,
# which the likelihood alone cannot establish, so the prior's sum and precision grow by these factors.
DISAGREEMENT_SCALE, SEPARABLE_SUM_GAIN, SEPARABLE_PRECISION_GAIN = 0.025, 1.0, 30.0
MIN_MEMBERS_FOR_AGREEMENT = 5
SOURCE_EM_STEP_COUNT, SOURCE_WEIGHT_SMOOTHING = 20, 0.1
# The assumed rate of errors outside the noise model. They favour frequent labels, as a default value does.
BACKGROUND_ERROR_RATE = 0.03
# The assumed fraction of rows with overconfident predictions, and the factor that tempers their logits.
OVERCONFIDENT_FRACTION, TEMPERING_FACTOR = 0.08, 0.4


@dataclass(frozen=True)
class MetaLearner:
    """A softmax regression on the members' predictions, and the label noise that was fitted with it.

    weights: (members,).
    prior_weights: (members,), the prior mean of the normalised weights.
    intercepts: (classes,).
    loadings: (classes, labels), the contribution of the feature of each label to the logit of each class.
    background_probabilities: (labels,), the probability of each label by an error outside the noise model.
    log_likelihood_ratio: of this model against one that has no label noise.
    """

    weights: FloatArray
    prior_weights: FloatArray
    intercepts: FloatArray
    loadings: FloatArray
    noise: NoiseParameters
    background_probabilities: FloatArray
    log_likelihood_ratio: float

    @classmethod
    def fit(
        cls,
        predictions: FloatArray,
        y: IntArray,
        row_weights: FloatArray,
        prior_weights: FloatArray,
        trusted_mask: BoolArray,
    ) -> Self:
        """Fit to the members' held-out `predictions`, of shape (members, rows, classes), and labels `y`."""
        class_count = predictions.shape[2]
        label_features = _compute_features(predictions)
        mean_predictions = np.tensordot(prior_weights, predictions, 1).T
        rows = LabelledRows.from_predictions(y, row_weights, mean_predictions, trusted_mask)
        prior = _Prior(prior_weights, _estimate_separability(predictions))
        weights, intercepts = PRIOR_WEIGHT_SUM * prior_weights, np.zeros(class_count)
        # With smaller initial weights, the noise rate can reach 0 before the transitions are estimated.
        probabilities = _compute_probabilities(label_features, 2 * weights, intercepts)
        noise = _fit_noise(NoiseParameters.make_uniform(class_count), rows, probabilities)
        for _ in range(ROUND_COUNT):
            loadings = _compute_loadings(noise.compute_transitions(rows, probabilities))
            features = loadings @ label_features
            weights, intercepts, noise = _fit_weights(features, rows, prior, weights, intercepts, noise)
            probabilities = _compute_probabilities(features, weights, intercepts)
            noise = _fit_noise(noise, rows, probabilities)
        null_model = weights / 2, intercepts, replace(noise, rates=np.full(class_count, 1e-3))
        for _ in range(2):
            null_model = _fit_weights(features, rows, prior, *null_model, shift_bounds=(0, 0))
        log_likelihood_ratio = _compute_log_likelihood(features, rows, weights, intercepts, noise)
        log_likelihood_ratio -= _compute_log_likelihood(features, rows, *null_model)
        squared_counts = np.square(np.bincount(y, row_weights, class_count))
        background_probabilities = BACKGROUND_ERROR_RATE * squared_counts / squared_counts.sum()
        return cls(
            weights,
            prior_weights,
            intercepts,
            loadings,
            noise,
            background_probabilities,
            log_likelihood_ratio,
        )

    def predict_proba(self, predictions: FloatArray) -> FloatArray:
        """Return the (rows, classes) probabilities of the true class, given the members' `predictions`."""
        features = self.loadings @ _compute_features(predictions)
        probabilities, tempered_probabilities = (
            _compute_probabilities(features, factor * self.weights, factor * self.intercepts)
            for factor in (1, TEMPERING_FACTOR)
        )
        return (probabilities + OVERCONFIDENT_FRACTION * (tempered_probabilities - probabilities)).T

    def compute_scores(self, predictions: FloatArray) -> FloatArray:
        """Return the (rows, classes) weighted sums of the features, without intercepts or loadings."""
        return np.tensordot(self.weights, _compute_features(predictions), 1).T

    def compute_likelihoods(self, predictions: FloatArray, y: IntArray) -> FloatArray:
        """Return the (rows, classes) probability of each row's label `y`, given each true class."""
        mean_predictions = np.tensordot(self.prior_weights, predictions, 1).T
        rows = LabelledRows.from_predictions(y, np.ones(len(y)), mean_predictions, np.zeros(len(y), bool))
        likelihoods = self.noise.compute_likelihoods(rows)
        return ((1 - BACKGROUND_ERROR_RATE) * likelihoods + self.background_probabilities[y]).T


def estimate_prior_weights(predictions: FloatArray, y: IntArray, member_counts: list[int]) -> FloatArray:
    """Return (members,) weights that sum to 1, and are equal within each source of evidence.

    member_counts: the number of consecutive members from each source. A source's total weight is its
    maximum-likelihood weight in a mixture of the sources' mean predictions, with some smoothing.
    """
    label_predictions = predictions[:, np.arange(len(y)), y].clip(0) + SMOOTHING / predictions.shape[2]
    sources = np.split(label_predictions, np.cumsum(member_counts)[:-1])
    likelihoods = np.array([source.mean(axis=0) for source in sources])
    weights = np.full(len(sources), 1 / len(sources))
    for _ in range(SOURCE_EM_STEP_COUNT):
        weights = weights * (likelihoods / (weights @ likelihoods)).mean(axis=1)
    weights += SOURCE_WEIGHT_SMOOTHING
    return np.repeat(weights / weights.sum() / member_counts, member_counts)


class _Prior(NamedTuple):
    weights: FloatArray
    separability: float


def _estimate_separability(predictions: FloatArray) -> float:
    """Return the members' agreement, from 0 to 1.

    Classes are weighted equally, because members that always predict the majority class also agree.
    """
    if len(predictions) < MIN_MEMBERS_FOR_AGREEMENT:
        return 0.0
    consensus, class_count = predictions.mean(axis=0).argmax(axis=1), predictions.shape[2]
    disagreements = np.bincount(
        consensus, (predictions.argmax(axis=2) != consensus).mean(axis=0), class_count
    )
    row_counts = np.bincount(consensus, minlength=class_count)
    mean_disagreement = np.where(row_counts, disagreements / row_counts.clip(1), 1).mean()
    return float(np.exp(-((mean_disagreement / DISAGREEMENT_SCALE) ** 2)))


def _compute_features(predictions: FloatArray) -> FloatArray:
    """Return the scaled square roots of `predictions`, transposed to (members, classes, rows)."""
    features = np.ascontiguousarray(predictions.transpose(0, 2, 1)).clip(0)
    return FEATURE_SCALE * np.sqrt(features + SMOOTHING / predictions.shape[2])


def _compute_loadings(transitions: FloatArray) -> FloatArray:
    """Return the square roots of `transitions`, with each row centred and scaled.

    The members are fitted to noisy labels, so the wrong labels that a class receives also indicate it.
    For the identity matrix, the loadings leave the probabilities unchanged.
    """
    roots = np.sqrt(transitions)
    roots -= roots.mean(axis=1, keepdims=True)
    return roots * np.sqrt(1 - 1 / len(roots)) / np.linalg.norm(roots, axis=1, keepdims=True)


def _compute_probabilities(features: FloatArray, weights: FloatArray, intercepts: FloatArray) -> FloatArray:
    logits = (weights @ features.reshape(len(weights), -1)).reshape(len(intercepts), -1) + intercepts[:, None]
    exponentials = np.exp(logits - logits.max(axis=0))
    return exponentials / exponentials.sum(axis=0)


def _compute_log_likelihood(
    features: FloatArray,
    rows: LabelledRows,
    weights: FloatArray,
    intercepts: FloatArray,
    noise: NoiseParameters,
) -> float:
    probabilities = _compute_probabilities(features, weights, intercepts)
    return float(rows.weights @ np.log((probabilities * noise.compute_likelihoods(rows)).sum(axis=0)))


def _fit_noise(noise: NoiseParameters, rows: LabelledRows, probabilities: FloatArray) -> NoiseParameters:
    for _ in range(EM_STEP_COUNT):
        noise = noise.run_em_step(rows, probabilities)
    return noise


def _fit_weights(
    features: FloatArray,
    rows: LabelledRows,
    prior: _Prior,
    weights: FloatArray,
    intercepts: FloatArray,
    noise: NoiseParameters,
    shift_bounds: tuple[float, float] = (-1, 2),
) -> tuple[FloatArray, FloatArray, NoiseParameters]:
    """Optimise the weights, the intercepts, and a shift of the noise rates' log odds within `shift_bounds`.

    The weights and the rates are strongly correlated, so alternating updates would converge slowly.
    """
    member_count = len(weights)
    likelihood_slopes = noise.compute_error_likelihoods(rows) - rows.one_hot_labels

    def compute_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        weights, intercepts = parameters[:member_count], parameters[member_count:-1]
        rates = noise.shift_log_odds(parameters[-1]).rates
        probabilities = _compute_probabilities(features, weights, intercepts)
        likelihoods = rows.one_hot_labels + rates[:, None] * likelihood_slopes
        # The probability of a trusted label can underflow during the line search.
        marginals = (probabilities * likelihoods).sum(axis=0).clip(1e-100)
        scaled_priors = probabilities * (rows.weights / marginals)
        logit_gradient = probabilities * rows.weights - scaled_priors * likelihoods
        weight_gradient = features.reshape(member_count, -1) @ logit_gradient.ravel()
        shift_gradient = -(scaled_priors * likelihood_slopes).sum(axis=1) @ (rates * (1 - rates))
        gradient = np.concatenate([weight_gradient, logit_gradient.sum(axis=1), [shift_gradient]])
        penalty, penalty_gradient = _compute_penalty(weights, intercepts, rates, prior)
        return penalty - float(rows.weights @ np.log(marginals)), gradient + penalty_gradient

    bounds = [(0, 100)] * member_count + [(-30, 30)] * len(intercepts) + [shift_bounds]
    start, options = np.r_[weights, intercepts, 0], {"maxiter": MAX_OPTIMIZER_ITERATIONS}
    optimum = minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return optimum[:member_count], optimum[member_count:-1], noise.shift_log_odds(optimum[-1])


def _compute_penalty(
    weights: FloatArray, intercepts: FloatArray, rates: FloatArray, prior: _Prior
) -> tuple[float, FloatArray]:
    """Return the negative log prior, and its gradient by the weights, intercepts and log-odds shift."""
    weight_sum, (error_count, correct_count) = weights.sum() + 1e-9, RATE_PRIOR
    deviations = weights / weight_sum - prior.weights
    log_ratio = np.log(weight_sum / PRIOR_WEIGHT_SUM / (1 + SEPARABLE_SUM_GAIN * prior.separability))
    precision = WEIGHT_SUM_PRECISION * (1 + SEPARABLE_PRECISION_GAIN * prior.separability)
    deviation_gradient = UNIFORMITY_PRECISION * len(weights) * deviations
    squares = (
        deviation_gradient @ deviations
        + precision * log_ratio**2
        + INTERCEPT_PRECISION * intercepts @ intercepts
    )
    weight_gradient = (
        deviation_gradient - deviation_gradient @ weights / weight_sum + precision * log_ratio
    ) / weight_sum
    shift_gradient = (correct_count * rates - error_count * (1 - rates)).mean()
    penalty = squares / 2 - (error_count * np.log(rates) + correct_count * np.log1p(-rates)).mean()
    return penalty, np.concatenate([weight_gradient, INTERCEPT_PRECISION * intercepts, [shift_gradient]])
