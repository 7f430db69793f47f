"""The base class of the single-tree learners."""

from abc import abstractmethod
from typing import NamedTuple

from sklearn.utils.validation import check_is_fitted
lazy from matplotlib.figure import Figure

from noisesweep import FloatArray, IntArray, TableClassifier
from noisesweep.plugins.learners.trees.arrays import Tree
from noisesweep.plugins.learners.trees.importance import Impurity, compute_importances
from noisesweep.plugins.learners.trees.text import describe_tree, iterate_branches
lazy from noisesweep.plugins.learners.trees.drawing import draw_tree


class TreeView(NamedTuple):
    """A fitted tree with the conventions needed to display it.

    strict: whether the thresholds represent tests x < t.
    labels: the class of each node, or None for the class of highest weight.
    """

    tree: Tree
    impurity: Impurity
    strict: bool = False
    labels: IntArray | None = None


class TreeClassifier(TableClassifier):
    """A classifier with one tree. A subclass implements `_fit`, `table_proba` and `_get_view`."""

    @abstractmethod
    def _get_view(self) -> TreeView: ...

    def describe(self) -> str:
        """Return the tree as text, one line per branch. A leaf shows its class, weight and errors."""
        view = self._get_fitted_view()
        return describe_tree(view.tree, self.attributes_, self.labels_, view.strict, view.labels)

    def plot(self, max_depth: int | None = None) -> Figure:
        """Return a matplotlib figure of the tree down to `max_depth`, or to a depth that fits a page."""
        view = self._get_fitted_view()
        branches = list(iterate_branches(view.tree, self.attributes_, view.strict, view.labels))
        return draw_tree(view.tree, branches, self.labels_, max_depth)

    @property
    def feature_importances_(self) -> FloatArray:
        """Each attribute's fraction of the tree's total impurity decrease, as (attributes,)."""
        view = self._get_fitted_view()
        return compute_importances(view.tree, len(self.attributes_), view.impurity)

    def _get_fitted_view(self) -> TreeView:
        check_is_fitted(self, "attributes_")
        return self._get_view()
