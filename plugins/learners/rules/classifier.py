"""The base class of the rule-list learners."""

from sklearn.utils.validation import check_is_fitted

from noisesweep import FloatArray, TableClassifier
from noisesweep.plugins.learners.rules.rule_list import RuleList, describe_rules
lazy from noisesweep.plugins.learners.rules.matching import predict_probabilities


class RuleClassifier(TableClassifier):
    """A classifier that predicts with a rule list. A subclass implements `_fit`, which sets `rules_`."""

    rules_: RuleList

    def table_proba(self, X: FloatArray) -> FloatArray:
        return predict_probabilities(self.rules_, X)

    def size(self) -> float:
        """Return the number of rules, including the default rule."""
        return len(self.rules_.class_weights)

    def describe(self) -> str:
        """Return the rules in order, with the attribute and class names of the training data."""
        check_is_fitted(self, "rules_")
        return describe_rules(
            self.rules_, self.attributes_, self.labels_, self.rules_.class_weights.argmax(axis=1)
        )
