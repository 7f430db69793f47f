"""The split criterion. The *purity* of a set of rows is its weight times (1 - its impurity).

The gain of a split is the purity of its two sides minus the purity of their union. Under the Gini impurity,
class weights c have the purity sum(c * c) / sum(c), which a scan updates in constant time per row.
"""

from math import sqrt
from typing import NamedTuple

from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.gini.parameters import SplitParameters
from noisesweep.plugins.learners.gini.sorted_rows import SortedNodeRows, get_example
from noisesweep.plugins.learners.records import Record, Records

# Gains that differ by less than this fraction of the node's weight are tied, and the first one wins.
TIE_TOLERANCE = 1e-11
# Below this fraction of the node's weight, rounding error dominates the purity of a side.
MIN_SIDE_FRACTION = 1e-9


class NodeSums(NamedTuple):
    """Sums over the rows of a node, or over those that have a known value of one attribute.

    sum_of_squares: of the label weights. tolerance: the margin by which a gain must exceed another.
    """

    entry_count: int
    label_count: int
    weight: float
    sum_of_squares: float
    copies: int
    tolerance: float


class LeftSums(NamedTuple):
    """Sums over the left side of a split. `dot_product` is that of its label weights with the node's."""

    weight: float
    sum_of_squares: float
    dot_product: float
    copies: int


@jit_internal_inline
def sum_node_rows(node_rows: SortedNodeRows, row_count: int, label_count: int) -> NodeSums:
    """Return the sums over all rows of the loaded node, and empty the left side."""
    weight, sum_of_squares, copies = 0.0, 0.0, 0
    for label in range(label_count):
        sums = node_rows.labels[label]
        sums.known_weight, sums.left_weight = sums.node_weight, 0.0
        weight += sums.node_weight
        sum_of_squares += sums.node_weight * sums.node_weight
        copies += sums.copies
    return NodeSums(row_count, label_count, weight, sum_of_squares, copies, TIE_TOLERANCE * weight)


@jit_internal_inline
def sum_known_rows(
    node_rows: SortedNodeRows, node_sums: NodeSums, known_count: int, entry_count: int
) -> NodeSums:
    """Return `node_sums` without the entries from `known_count` to `entry_count`, and empty the left side."""
    for label in range(node_sums.label_count):
        sums = node_rows.labels[label]
        sums.known_weight, sums.left_weight = sums.node_weight, 0.0
    weight, sum_of_squares, copies = 0.0, 0.0, node_sums.copies
    for entry in range(known_count, entry_count):
        example = get_example(node_rows, entry)
        node_rows.labels[example.label].known_weight -= example.weight
        copies -= example.copies
    for label in range(node_sums.label_count):
        sums = node_rows.labels[label]
        weight += sums.known_weight
        sum_of_squares += sums.known_weight * sums.known_weight
    return NodeSums(known_count, node_sums.label_count, weight, sum_of_squares, copies, node_sums.tolerance)


@jit_internal_inline
def move_example_left(labels: Records, left: LeftSums, example: Record) -> LeftSums:
    """Add `example` to its label's `left_weight`, and return the updated `left`."""
    sums = labels[example.label]
    sum_of_squares = left.sum_of_squares + example.weight * (2 * sums.left_weight + example.weight)
    sums.left_weight += example.weight
    return LeftSums(
        left.weight + example.weight,
        sum_of_squares,
        left.dot_product + example.weight * sums.known_weight,
        left.copies + example.copies,
    )


@jit_internal_inline
def compute_node_purity(labels: Records, totals: NodeSums, parameters: SplitParameters) -> float:
    """Return the purity of the rows in `totals`. The left side must be empty."""
    if parameters.is_gini:
        return totals.sum_of_squares / totals.weight
    return _compute_robust_purity(labels, totals.label_count, parameters)


@jit_internal_inline
def compute_split_purity(
    labels: Records, left: LeftSums, totals: NodeSums, parameters: SplitParameters
) -> float:
    """Return the summed purity of the two sides, or 0 if either is too small."""
    if parameters.is_gini:
        return compute_gini_purity(left, totals, parameters.min_leaf)
    is_valid = _is_valid_split(left, totals, parameters.min_leaf)
    return _compute_robust_purity(labels, totals.label_count, parameters) * is_valid


@jit_internal_inline
def compute_gini_purity(left: LeftSums, totals: NodeSums, min_leaf: int) -> float:
    if not _is_valid_split(left, totals, min_leaf):
        return 0.0
    numerator, denominator = _compute_gini_fraction(left, totals)
    return numerator / denominator


@jit_internal_inline
def is_gini_purity_above(min_purity: float, left: LeftSums, totals: NodeSums) -> bool:
    """Compare the Gini purity of a split with `min_purity`, without a division."""
    numerator, denominator = _compute_gini_fraction(left, totals)
    return numerator > min_purity * denominator


@jit_internal_inline
def _compute_gini_fraction(left: LeftSums, totals: NodeSums) -> tuple[float, float]:
    """Return the numerator and denominator of a split's Gini purity."""
    right_weight = totals.weight - left.weight
    right_sum_of_squares = totals.sum_of_squares - 2 * left.dot_product + left.sum_of_squares
    numerator = left.sum_of_squares * right_weight + right_sum_of_squares * left.weight
    return numerator, left.weight * right_weight


@jit_internal_inline
def _is_valid_split(left: LeftSums, totals: NodeSums, min_leaf: int) -> bool:
    min_weight, right_weight = MIN_SIDE_FRACTION * totals.weight, totals.weight - left.weight
    return (
        min_leaf <= left.copies <= totals.copies - min_leaf
        and min_weight < right_weight < totals.weight - min_weight
    )


@jit_internal_inline
def _compute_robust_purity(labels: Records, label_count: int, parameters: SplitParameters) -> float:
    """Return the summed purity of the two sides under Wilton and Ye's negative-exponential impurity."""
    purity = 0.0
    for is_right in range(2):
        side_weight = max_weight = cross_products = 0.0
        for label in range(label_count):
            sums = labels[label]
            weight = max(sums.known_weight - sums.left_weight, 0.0) if is_right else sums.left_weight
            cross_products += 2 * weight * side_weight
            side_weight, max_weight = side_weight + weight, max(max_weight, weight)
        side_purity = side_weight - parameters.sqrt_gini_factor * sqrt(cross_products)
        purity += max(side_purity, max_weight) if parameters.is_capped_at_error else side_purity
    return purity
