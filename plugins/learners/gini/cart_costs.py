"""Class priors and a loss matrix, as rpart applies them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray, NoisesweepError
from noisesweep.plugins._shared.core import get_values_by_class


class Costs(NamedTuple):
    """The priors and the loss matrix of one fit.

    prior_factors: (classes,), the factor that scales each class's weight to its prior.
    loss: (true classes, predicted classes).
    """

    prior_factors: FloatArray
    loss: FloatArray

    @property
    def altered_prior_factors(self) -> FloatArray:
        """The factors on the class weights during the split search: Breiman's altered priors."""
        return self.prior_factors * self.loss.sum(axis=1)

    @property
    def normalised_loss(self) -> FloatArray:
        """The loss per unit of weight, after scaling by `altered_prior_factors`."""
        return self.loss / self.loss.sum(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)

    def select_classes(self, weights: FloatArray) -> IntArray:
        """Return the class of lowest risk for each row of class `weights`. Ties go to the first class."""
        risks = weights @ self.loss
        return (risks <= risks.min(axis=1, keepdims=True) * (1 + 1e-12)).argmax(axis=1)


def make_costs(
    class_weights: FloatArray,
    classes: Sequence[Hashable],
    priors: Sequence[float] | Mapping[Any, float] | None,
    loss: Sequence[Sequence[float]] | None,
) -> Costs:
    """Validate `priors` and `loss`, and convert them for a training set with the given `class_weights`."""
    class_count = len(classes)
    factors = (
        np.ones(class_count) if priors is None else _compute_prior_factors(class_weights, classes, priors)
    )
    if loss is None:
        return Costs(factors, 1 - np.eye(class_count))
    if len(loss) != class_count or any(len(row) != class_count for row in loss):
        raise NoisesweepError(
            f"cart: expected loss to have a row and a column for each class ({_format_classes(classes)}); "
            f"got loss={loss}."
        )
    matrix = np.array(loss, float)
    if matrix.diagonal().any() or not matrix.any(axis=1).all():
        raise NoisesweepError(
            "cart: expected loss to have zeros on its diagonal and a positive number in each row; "
            f"got loss={loss}."
        )
    return Costs(factors, matrix / matrix.max())


def _compute_prior_factors(class_weights: FloatArray, classes: Sequence[Hashable], priors: Any) -> FloatArray:
    values = np.array(
        get_values_by_class(priors, classes, 0, "priors") if isinstance(priors, Mapping) else priors
    )
    if len(values) != len(class_weights) or not values[class_weights > 0].all():
        raise NoisesweepError(
            f"cart: expected priors to have a positive number for each class ({_format_classes(classes)}); "
            f"got priors={priors}."
        )
    return values / values.sum() * class_weights.sum() / np.where(class_weights > 0, class_weights, np.inf)


def _format_classes(classes: Sequence[Hashable]) -> str:
    return ", ".join(map(str, classes))
