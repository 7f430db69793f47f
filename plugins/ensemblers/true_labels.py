"""A Gaussian process of the true class given the noisy label and the attributes, fitted to trusted rows."""

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Table
from noisesweep.plugins._shared.confident_joint import normalise_transitions
from noisesweep.plugins._shared.kernel_ridge import (
    KernelRidge,
    RowKernel,
    calibrate_scores,
    split_into_blocks,
)

# The Gaussian process takes cubic time, so it is fitted to at most this many of the trusted rows.
MAX_TRAINING_ROWS = 1500
ROUND_COUNT, TRANSITION_ITERATIONS = 3, 10
NOISE_VARIANCES = (0.3, 1.0, 3.0)
# The variances of the covariance function's terms.
CONSTANT_VARIANCE, LABEL_VARIANCE, SMOOTHED_LABEL_VARIANCE = 0.1, 0.3, 0.3
ATTRIBUTE_VARIANCE, INTERACTION_VARIANCE = 2.0, 1.0
PRIOR_COEFFICIENT = 0.5  # The prior mean of each base prediction's coefficient. Its variance is 1.


def estimate_true_label_probabilities(
    table: Table, noisy_labels: IntArray, is_trusted: BoolArray
) -> FloatArray:
    """Return (rows, classes) probabilities of the true class. `table.y` is correct where `is_trusted`.

    The mean function combines the one-hot noisy label with its leave-one-out prediction from the attributes,
    so few trusted rows are needed where the noise is mild. Later rounds add the leave-one-out prediction of
    the previous round's result, through which the untrusted rows inform each other.

    noisy_labels: each row's label before verification, or -1 if it is unknown.
    """
    ridge, one_hot = table.cached_on_attributes(KernelRidge), np.eye(len(table.classes))
    trusted_rows = np.flatnonzero(is_trusted)
    training_rows = np.random.default_rng(0).permutation(trusted_rows)[:MAX_TRAINING_ROWS]
    labels, is_unknown = one_hot[noisy_labels], noisy_labels < 0
    labels[is_unknown] = labels[~is_unknown].mean(axis=0)
    smoothed_labels = ridge.predict_left_out(labels)
    labels[is_unknown] = one_hot[smoothed_labels[is_unknown].argmax(axis=1)]
    # Without the trusted rows' noisy labels, the process cannot learn how reliable a label is.
    has_label_pairs = not is_unknown[trusted_rows].all()
    base_predictions = [labels * has_label_pairs, smoothed_labels]
    targets = one_hot[table.y[training_rows]]
    for round_index in range(ROUND_COUNT):
        scores = _predict_scores(ridge.kernel, base_predictions, training_rows, targets)
        probabilities = np.exp(calibrate_scores(scores, training_rows, targets))
        if not has_label_pairs:
            probabilities[~is_trusted] = _condition_on_labels(probabilities[~is_trusted], labels[~is_trusted])
        probabilities[trusted_rows] = one_hot[table.y[trusted_rows]]
        if round_index < ROUND_COUNT - 1:
            base_predictions[2:] = [ridge.predict_left_out(probabilities)]
    return probabilities


def _condition_on_labels(priors: FloatArray, labels: FloatArray) -> FloatArray:
    """Return the posteriors given the one-hot `labels`, under a transition matrix that is fitted by EM."""
    posteriors = priors
    for _ in range(TRANSITION_ITERATIONS):
        posteriors = priors * (labels @ normalise_transitions(posteriors.T @ labels + 1).T)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
    return posteriors


def _predict_scores(
    kernel: RowKernel, base_predictions: list[FloatArray], training_rows: IntArray, targets: FloatArray
) -> FloatArray:
    """Return the posterior mean of the one-hot `targets` for all rows; leave-one-out for `training_rows`."""
    labels, smoothed_labels = base_predictions[0], base_predictions[-1]

    def compute_covariances(rows: IntArray) -> FloatArray:
        linear, gaussian = kernel.compute_kernels(rows, training_rows)
        has_same_label = labels[rows] @ labels[training_rows].T
        return (
            CONSTANT_VARIANCE
            + ATTRIBUTE_VARIANCE * (linear + gaussian)
            + has_same_label * (LABEL_VARIANCE + INTERACTION_VARIANCE * gaussian)
            + SMOOTHED_LABEL_VARIANCE * smoothed_labels[rows] @ smoothed_labels[training_rows].T
        )

    # Centring over the classes removes the part of the mean that no class's score depends on.
    features = np.stack([values - values.mean(axis=1, keepdims=True) for values in base_predictions])
    training_features, targets = features[:, training_rows], targets - targets.mean(axis=1, keepdims=True)
    covariances, candidates = compute_covariances(training_rows), []
    for noise_variance in NOISE_VARIANCES:
        precision = np.linalg.inv(covariances + noise_variance * np.eye(len(training_rows)))
        weighted_features = (precision @ training_features).reshape(len(features), -1)
        coefficients = np.linalg.solve(
            weighted_features @ training_features.reshape(len(features), -1).T + np.eye(len(features)),
            weighted_features @ targets.ravel() + PRIOR_COEFFICIENT,
        )
        dual_weights = precision @ (targets - np.tensordot(coefficients, training_features, 1))
        candidates.append((dual_weights / precision.diagonal()[:, None], coefficients, dual_weights))
    residuals, coefficients, dual_weights = min(candidates, key=lambda fit: np.square(fit[0]).sum())
    scores = np.tensordot(coefficients, features, 1)
    for rows in split_into_blocks(len(labels)):
        scores[rows] += compute_covariances(rows) @ dual_weights
    scores[training_rows] = targets - residuals
    return scores
