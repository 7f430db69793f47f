"""The majority-class baseline."""

import numpy as np
from sklearn.utils import Tags

from noisesweep import FloatArray, Sample, Table, TableClassifier


class Majority(TableClassifier):
    """Always predicts the largest class: the baseline that any learner should beat."""

    def _fit(self, table: Table, sample: Sample) -> None:
        weights = np.bincount(table.y, sample.row_weights, len(table.classes))
        self.class_fractions_ = weights / weights.sum()

    def table_proba(self, X: FloatArray) -> FloatArray:
        return self.class_fractions_[None].repeat(len(X), axis=0)

    def size(self) -> float:
        return 1

    def describe(self) -> str:
        return f"always {self.labels_[self.class_fractions_.argmax()]}"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
