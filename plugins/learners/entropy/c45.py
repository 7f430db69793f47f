"""C4.5 as Weka's J48 computes it, and its credal variant."""

from noisesweep import ClassWeight, Count, FloatArray, IntArray, NonNegative, Sample, Table
from noisesweep.plugins.learners.entropy.options import (
    WEKA_TOLERANCE,
    Confidence,
    Precision,
    create_weka_options,
)
from noisesweep.plugins.learners.entropy.training_data import get_columns, prepare_training_data
from noisesweep.plugins.learners.trees.classifier import TreeClassifier, TreeView
from noisesweep.plugins.learners.trees.importance import compute_entropy
lazy from noisesweep.plugins.learners.entropy.builder import build_tree
lazy from noisesweep.plugins.learners.entropy.fitted_tree import export_tree
lazy from noisesweep.plugins.learners.trees.mixture import mix_leaves, select_labels


class C45(TreeClassifier):
    """C4.5 decision tree, with the predictions of Weka's J48.

    confidence: the confidence factor of the pessimistic error estimate. A lower value prunes more.
    min_leaf: the minimum weight of at least two branches of a test.
    prune: if False, keep every subtree that lowers the training error.
    subtree_raising: whether pruning may replace a test by its heaviest branch.
    precision: with "original", never cut between values 0.00001 or less apart, as in J48.
    class_weight: "balanced", or a weight for each class by its label.
    """

    def __init__(
        self,
        confidence: Confidence = 0.25,
        min_leaf: Count = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        precision: Precision = "full",
        class_weight: ClassWeight = None,
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.prune = prune
        self.subtree_raising = subtree_raising
        self.precision = precision
        self.class_weight = class_weight

    def _fit(self, table: Table, sample: Sample) -> None:
        options = create_weka_options(
            self.confidence, self.min_leaf, self.precision, self.prune, self.subtree_raising
        )
        tree = build_tree(
            prepare_training_data(table, sample, options), options, imprecision=self._get_imprecision()
        )
        self.tree_ = export_tree(tree, get_columns(table, options), sample.copies)

    def _get_imprecision(self) -> float | None:
        return None

    def table_proba(self, X: FloatArray) -> FloatArray:
        return mix_leaves(self.tree_, X)[0]

    def table_predict(self, X: FloatArray) -> IntArray:
        return select_labels(self.table_proba(X), WEKA_TOLERANCE)

    def size(self) -> float:
        """Return the number of leaves, including empty ones."""
        return self.tree_.leaves

    def _get_view(self) -> TreeView:
        return TreeView(self.tree_, compute_entropy)


class CredalC45(C45):
    """A variant of Mantas and Abellán's Credal-C4.5: smaller trees on noisy labels.

    s: the equivalent sample size of the imprecise Dirichlet model. With 0, the tree is that of `c45`.
    The other parameters are those of `c45`.
    """

    def __init__(
        self,
        s: NonNegative = 1.0,
        confidence: Confidence = 0.25,
        min_leaf: Count = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        precision: Precision = "full",
        class_weight: ClassWeight = None,
    ) -> None:
        super().__init__(confidence, min_leaf, prune, subtree_raising, precision, class_weight)
        self.s = s

    def _get_imprecision(self) -> float | None:
        return float(self.s)
