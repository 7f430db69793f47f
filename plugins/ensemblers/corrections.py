"""Two corrections for class-conditional label noise that wrap any learner."""

from dataclasses import replace
from typing import Any

import numpy as np

from noisesweep import Count, FloatArray, IntArray, Sample, Table, TableClassifier
from noisesweep.plugins.ensemblers.refitting import (
    FoldCount,
    ModelFactory,
    RefittingCorrection,
    reweight_sample,
)
from noisesweep.plugins.ensemblers.transitions import (
    Transitions,
    compute_clean_probabilities,
    resolve_transition_matrix,
)
from noisesweep.plugins.ensemblers.voting import Fraction

MIN_POSTERIOR = 1e-3  # Classes with a lower posterior get no copy of the row.


class ImportanceReweighting(RefittingCorrection):
    """Row weights equal to the label's clean probability over its noisy one (Liu and Tao 2016).

    transitions: the probability of each label (columns) for each true class (rows). None estimates it.
    anchors: the fraction of a class's rows, the most confident, from which its noise is estimated.
    """

    def __init__(
        self,
        estimator: Any,
        transitions: Transitions = None,
        anchors: Fraction = 0.5,
        folds: FoldCount = 5,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.transitions = transitions
        self.anchors = anchors
        self.folds = folds
        self.random_state = random_state

    def _fit_corrected_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, probabilities: FloatArray
    ) -> TableClassifier:
        self.transitions_ = resolve_transition_matrix(
            self.transitions, self.anchors, table, sample, probabilities
        )
        self.weights_ = compute_importance_weights(table.y, probabilities, self.transitions_)
        class_weights = np.bincount(table.y, self.weights_ * sample.row_weights, len(table.classes))
        self.weights_[class_weights[table.y] == 0] = 1  # Keep a class whose weights are all zero.
        return make_model().fit_table(table, reweight_sample(sample, self.weights_))


def compute_importance_weights(y: IntArray, probabilities: FloatArray, transitions: FloatArray) -> FloatArray:
    """Return each row's importance weight, capped so that no clean probability exceeds 1."""
    rows = np.arange(len(y))
    clean_probabilities = compute_clean_probabilities(probabilities, transitions)[rows, y]
    noisy_probabilities = np.maximum(probabilities[rows, y], clean_probabilities * transitions[y, y])
    return np.divide(
        clean_probabilities, noisy_probabilities, out=np.zeros(len(y)), where=probabilities[rows, y] > 0
    )


class ForwardCorrection(RefittingCorrection):
    """Maximum likelihood of the noisy labels under a transition matrix (Patrini et al. 2017).

    transitions, anchors: as for `importance_reweighting`.
    rounds: the number of EM steps. Each fits one weighted copy of each row for each possible class.
    """

    def __init__(
        self,
        estimator: Any,
        transitions: Transitions = None,
        anchors: Fraction = 0.5,
        rounds: Count = 3,
        folds: FoldCount = 5,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.transitions = transitions
        self.anchors = anchors
        self.rounds = rounds
        self.folds = folds
        self.random_state = random_state

    def _fit_corrected_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, probabilities: FloatArray
    ) -> TableClassifier:
        transitions = self.transitions_ = resolve_transition_matrix(
            self.transitions, self.anchors, table, sample, probabilities
        )
        clean_probabilities = compute_clean_probabilities(probabilities, transitions)
        for round_index in range(self.rounds):
            posteriors = compute_posteriors(table, sample, clean_probabilities, transitions)
            model = make_model().fit_table(*expand_rows_by_class(table, sample, posteriors))
            if round_index < self.rounds - 1:
                clean_probabilities = model.table_proba(model.encode_rows(table))
        return model


def compute_posteriors(
    table: Table, sample: Sample, clean_probabilities: FloatArray, transitions: FloatArray
) -> FloatArray:
    """Return the probability of each true class given each row's attributes and label."""
    is_class_present = np.bincount(table.y, sample.copies, len(transitions)) > 0
    # The offset defers to the label when the model gives zero to every class that can produce it.
    joint = (clean_probabilities + 1e-9) * transitions.T[table.y] * is_class_present
    joint[np.arange(len(table)), table.y] += 1e-18
    return joint / joint.sum(axis=1, keepdims=True)


def expand_rows_by_class(table: Table, sample: Sample, posteriors: FloatArray) -> tuple[Table, Sample]:
    """Return one copy of each row per class, weighted by the class's entry in `posteriors`."""
    is_likely = posteriors >= np.minimum(MIN_POSTERIOR, posteriors.max(axis=1, keepdims=True))
    rows, classes = np.nonzero(is_likely & (sample.copies > 0)[:, None])
    expanded_table = replace(
        table.take(rows), y=classes, groups=rows if table.groups is None else table.groups[rows]
    )
    weights = posteriors[rows, classes] * (1 if sample.weights is None else sample.weights[rows])
    return expanded_table, Sample(sample.copies[rows], None if (weights == 1).all() else weights, scaled=True)
