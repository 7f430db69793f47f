"""LightGBM, with its log loss or a loss that is robust to label noise."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins.learners.adapters.boosting import BoostingClassifier, compute_probabilities
from noisesweep.plugins.learners.adapters.early_stopping import LabelledRows


@dataclass(frozen=True)
class RobustLoss:
    """The loss (1 - u)^r (1 - u^q) / q, where u is the predicted probability of a row's label."""

    q: float
    r: float

    def compute_losses(self, probabilities: FloatArray, y: IntArray) -> FloatArray:
        u = _get_label_probabilities(probabilities, y)
        return (1 - u) ** self.r * self._compute_gce(u)

    def compute_derivatives(self, probabilities: FloatArray, y: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and an approximate diagonal Hessian, with respect to the raw scores.

        The gradient is the log loss's times a factor for each row, and the Hessian is the log loss's times
        the same factor. The exact Hessian is negative on mislabelled rows, and clipping it gives huge steps.
        """
        u, q, r = _get_label_probabilities(probabilities, y)[:, None], self.q, self.r
        factors = r * (1 - u) ** (r - 1) * self._compute_gce(u) * u + (1 - u) ** r * u**q
        one_hot_labels = y[:, None] == np.arange(probabilities.shape[1])
        return factors * (probabilities - one_hot_labels), factors * probabilities * (1 - probabilities)

    def _compute_gce(self, u: FloatArray) -> FloatArray:
        return -np.expm1(self.q * np.log(u)) / self.q if self.q else -np.log(u)


class LightGbmClassifier(BoostingClassifier):
    """LightGBM with the native `parameters`. If `loss` is None, it minimises its own log loss."""

    library_name = "lightgbm"

    def __init__(self, round_count: int, parameters: dict[str, Any], loss: RobustLoss | None) -> None:
        self.round_count = round_count
        self.parameters = parameters
        self.loss = loss

    def fit_with_early_stopping(
        self, training: LabelledRows, validation: LabelledRows | None, n_iter_no_change: int | None
    ) -> None:
        lightgbm = self._import_library()
        class_weights = np.bincount(training.y, training.sample_weight)
        self.class_priors_, is_binary = class_weights / class_weights.sum(), len(class_weights) == 2
        parameters = self.parameters | {"deterministic": True, "force_col_wise": True, "verbosity": -1}
        dataset = lightgbm.Dataset(training.X, training.y, weight=training.sample_weight, params=parameters)
        self.booster_ = None
        # With a custom objective, LightGBM fails if no attribute can be split.
        if not any(map(dataset.construct().feature_num_bin, range(training.X.shape[1]))):
            return
        parameters["num_class"] = 1 if is_binary else len(class_weights)
        if self.loss is None:
            parameters["objective"] = "binary" if is_binary else "multiclass"
        else:
            parameters |= {"objective": partial(_evaluate_objective, self.loss, training), "metric": "None"}
        options = {}
        if validation is not None:
            options = {
                "valid_sets": [dataset.create_valid(validation.X, validation.y, validation.sample_weight)],
                "feval": None if self.loss is None else partial(_evaluate_metric, self.loss, validation),
                "callbacks": [lightgbm.early_stopping(n_iter_no_change, verbose=False)],
            }
        self.booster_ = lightgbm.train(parameters, dataset, self.round_count, **options)

    def predict_proba(self, X: FloatArray) -> FloatArray:
        if self.booster_ is None:
            return np.tile(self.class_priors_, (len(X), 1))
        return compute_probabilities(self.booster_.predict(X, raw_score=True))


def _get_label_probabilities(probabilities: FloatArray, y: IntArray) -> FloatArray:
    return probabilities[np.arange(len(y)), y].clip(1e-9, 1 - 1e-9)


def _evaluate_objective(
    loss: RobustLoss, rows: LabelledRows, scores: FloatArray, _dataset: Any
) -> tuple[FloatArray, FloatArray]:
    """Return the weighted gradient and Hessian at `scores`, as LightGBM expects of a custom objective."""
    gradient, hessian = loss.compute_derivatives(compute_probabilities(scores), rows.y)
    if rows.sample_weight is not None:
        gradient, hessian = gradient * rows.sample_weight[:, None], hessian * rows.sample_weight[:, None]
    if scores.ndim == 1:
        return gradient[:, 1], hessian[:, 1]
    return gradient, hessian * scores.shape[1] / (scores.shape[1] - 1)  # As LightGBM's own softmax does.


def _evaluate_metric(
    loss: RobustLoss, rows: LabelledRows, scores: FloatArray, _dataset: Any
) -> tuple[str, float, bool]:
    """Return a name, the mean loss at `scores` and `is_higher_better`, as LightGBM expects of a metric."""
    losses = loss.compute_losses(compute_probabilities(scores), rows.y)
    return "robust_loss", np.average(losses, weights=rows.sample_weight), False
