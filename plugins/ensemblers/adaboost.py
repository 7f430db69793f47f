"""Multiclass AdaBoost, SAMME (Zhu, Zou, Rosset and Hastie 2009)."""

import math
from typing import Any

import numpy as np

from noisesweep import Sample, Table
from noisesweep.plugins.ensemblers.voting import Member, MemberCount, VotingEnsemble

# Lower bound of a member's weighted training error, which keeps its vote weight finite.
_MIN_ERROR = 1e-10


class AdaBoost(VotingEnsemble):
    """Multiclass boosting (SAMME), in which each member upweights its predecessor's errors."""

    def __init__(self, estimator: Any, rounds: MemberCount = 10, random_state: Any = None) -> None:
        self.estimator = estimator
        self.rounds = rounds
        self.random_state = random_state

    def _fit(self, table: Table, sample: Sample) -> None:
        total_weight = sample.row_weights.sum()
        class_count = len(np.unique(table.y[sample.copies > 0]))
        self.members_ = []
        for model, _ in self._make_members(self.rounds):
            is_misclassified = (
                model.fit_table(table, sample).table_predict(self.encode_rows(table)) != table.y
            )
            error = max(sample.row_weights[is_misclassified].sum() / total_weight, _MIN_ERROR)
            if error >= 1 - 1 / class_count - _MIN_ERROR:  # No better than random guessing.
                self.members_ = self.members_ or [Member(model)]
                return
            weight_factor = (1 - error) / error * (class_count - 1)
            self.members_.append(Member(model, vote_weight=math.log(weight_factor)))
            if error == _MIN_ERROR:
                return
            weights = np.where(is_misclassified, weight_factor, 1.0) * (
                1.0 if sample.weights is None else sample.weights
            )
            # Preserve the total weight, because a learner's minimum leaf size is measured in weight.
            sample = Sample(sample.copies, weights * total_weight / (weights @ sample.copies), scaled=True)
