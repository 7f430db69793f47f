"""Estimators of held-out class probabilities, and the scores that filters compute from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisesweep import FloatArray, IntArray, Sample, Table, make_ensemble, make_learner
from noisesweep.plugins._shared.component_specs import ComponentSpec
from noisesweep.plugins._shared.out_of_fold import predict_out_of_fold
from noisesweep.plugins._shared.supports import Composite
from noisesweep.plugins.filters.base import make_full_mask
from noisesweep.plugins.filters.voters import LearnerVoter

ProbabilityEstimator = Callable[[Table, np.random.Generator], FloatArray]  # (rows, classes)


@dataclass(frozen=True)
class OutOfFoldEstimator(Composite):
    """Out-of-fold probabilities of `learner`."""

    learner: LearnerVoter
    folds: int

    def __call__(self, table: Table, rng: np.random.Generator) -> FloatArray:
        return predict_out_of_fold(
            lambda: self.learner.make_model(rng), table, Sample.from_row_count(len(table)), self.folds, rng
        )


@dataclass(frozen=True)
class OutOfBagEstimator(Composite):
    """Out-of-bag vote fractions of `ensemble`. A row with no votes gets probability 1 for its label."""

    ensemble: LearnerVoter

    @classmethod
    def from_spec(cls, learner: ComponentSpec | None, member_count: int) -> OutOfBagEstimator:
        """Build from a random forest if `learner` is None, and otherwise from the bagged `learner`."""
        if learner is None:
            return cls(LearnerVoter(make_learner("random_forest", trees=member_count, oob_score=True)))
        bagging = make_ensemble(
            "bagging", LearnerVoter.from_spec(learner).estimator, bags=member_count, oob_score=True
        )
        return cls(LearnerVoter(bagging))

    def __call__(self, table: Table, rng: np.random.Generator) -> FloatArray:
        probabilities = self.ensemble.fit_model(table, make_full_mask(table), rng).oob_proba_
        return np.where(
            np.isnan(probabilities), table.y[:, None] == np.arange(probabilities.shape[1]), probabilities
        )


def compute_error_scores(y: IntArray, probabilities: FloatArray) -> FloatArray:
    """Return 1 minus the probability of each row's label."""
    return (1 - probabilities[np.arange(len(y)), y]).clip(0, 1)


def compute_margins(y: IntArray, values: FloatArray) -> FloatArray:
    """Return the value of each row's label minus the highest value of another class."""
    is_label = y[:, None] == np.arange(values.shape[1])
    return values[is_label] - values.max(axis=1, where=~is_label, initial=-np.inf)


def suggest_labels(y: IntArray, values: FloatArray) -> IntArray:
    """Return the class of highest value for each row. Ties go to the row's label."""
    return np.where(compute_margins(y, values) < 0, values.argmax(axis=1), y)
