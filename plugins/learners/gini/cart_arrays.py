"""The arrays of a CART tree, with its surrogate tests."""

from typing import NamedTuple

from noisesweep import FloatArray, IntArray
from noisesweep.plugins.learners.records import Records, create_record_dtype

NODE = create_record_dtype(
    first_child="i8",  # 0 at a leaf.
    surrogate_count="i8",
    default_branch="i8",  # The child with more copies, for rows that no test can route.
    first_branch="i8",  # The child that is grown first.
    start="i8",  # The node's rows are `bag.rows[start:end]`.
    end="i8",
    copies="i8",
    parent="i8",
    depth="i8",
    visit_count="i8",
    level_branch_start="i8",  # The size of `level_branch` before the node was split.
    split_count="i8",  # In the node's subtree.
    risk="f8",  # As a leaf.
    subtree_risk="f8",
    complexity="f8",  # The risk that the subtree removes per split.
    max_complexity="f8",  # The upper bound on `complexity` that follows from the ancestors.
    majority_weight="f8",  # Of the heavier branch, among the rows that the primary test can route.
)
TEST = create_record_dtype(attribute="i4", is_flipped="i4", level_start="i8", threshold="f8", agreement="f8")


class TrainingData(NamedTuple):
    """The inputs of CART's growth other than the ranks.

    X: the table's values.
    weights: (rows,), without priors and losses, as the surrogate search uses them.
    costs: (true classes, predicted classes), the risk per unit of the bag's weight. Empty for 0-1 loss.
    """

    X: FloatArray
    weights: FloatArray
    costs: FloatArray


class CartArrays(NamedTuple):
    """A CART tree.

    nodes: a NODE each.
    tests: (nodes, 1 + maximum surrogates) of TEST: the primary test, then the surrogates from best to worst.
        `threshold` and `level_start` are as in `Tree`, and `is_flipped` swaps the two branches.
    level_branch: as in `Tree`.
    level_branch_size: (1,), the number of entries of `level_branch` that are in use.
    total_level_count: the sum of the unordered attributes' level counts.
    """

    nodes: Records
    tests: Records
    level_branch: IntArray
    level_branch_size: IntArray
    total_level_count: int
