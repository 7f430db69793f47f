"""PART, as Weka computes it."""

from noisesweep import ClassWeight, Count, FloatArray, IntArray, Sample, Table
from noisesweep.plugins.learners.entropy.options import (
    WEKA_TOLERANCE,
    Confidence,
    Precision,
    create_weka_options,
)
from noisesweep.plugins.learners.rules import RuleClassifier
lazy from noisesweep.plugins.learners.entropy.part_rules import learn_rules
lazy from noisesweep.plugins.learners.trees.mixture import select_labels


class PART(RuleClassifier):
    """Rule list read from partial C4.5 trees, with the predictions of Weka's PART.

    confidence: the confidence factor of the pessimistic error estimate. A lower value prunes more.
    min_leaf: the minimum weight that a rule covers.
    precision: with "original", never cut between values 0.00001 or less apart, as in Weka.
    class_weight: "balanced", or a weight for each class by its label.
    """

    def __init__(
        self,
        confidence: Confidence = 0.25,
        min_leaf: Count = 2,
        precision: Precision = "full",
        class_weight: ClassWeight = None,
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.precision = precision
        self.class_weight = class_weight

    def _fit(self, table: Table, sample: Sample) -> None:
        self.rules_ = learn_rules(
            table, sample, create_weka_options(self.confidence, self.min_leaf, self.precision)
        )

    def table_predict(self, X: FloatArray) -> IntArray:
        return select_labels(self.table_proba(X), WEKA_TOLERANCE)
