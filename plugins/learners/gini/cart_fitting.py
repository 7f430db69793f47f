"""Allocation of a CART tree's arrays, and the call of the kernel that grows it."""

import numpy as np

from noisesweep import FloatArray, IntArray, Sample, Table
from noisesweep.plugins.learners.gini.bag import create_bag
from noisesweep.plugins.learners.gini.cart_arrays import NODE, TEST, CartArrays, TrainingData
from noisesweep.plugins.learners.gini.cart_costs import Costs
from noisesweep.plugins.learners.gini.cart_growth import CAPACITY_EXCEEDED, grow_cart
from noisesweep.plugins.learners.gini.parameters import SplitParameters, StoppingParameters
from noisesweep.plugins.learners.gini.ranked_attributes import get_ranked_attributes
from noisesweep.plugins.learners.gini.splitter import create_splitter

MIN_WEIGHT = 1e-90  # Its cube does not underflow.
MAX_COPIES = np.iinfo(np.int32).max  # Two-label histograms count copies in 32 bits.
ZERO_ONE_COSTS = np.empty((0, 0))


def fit_cart(
    table: Table,
    sample: Sample,
    rows: IntArray,
    parameters: SplitParameters,
    stopping: StoppingParameters,
    max_surrogates: int,
    costs: Costs | None,
) -> tuple[CartArrays, FloatArray]:
    """Grow a tree on `rows` of `table`. Return it, and its class weights of shape (nodes, classes)."""
    bag, attributes, row_weights = create_bag(table), get_ranked_attributes(table), sample.row_weights
    cost_matrix = ZERO_ONE_COSTS if costs is None else costs.normalised_loss
    data = TrainingData(table.X, np.maximum(row_weights, MIN_WEIGHT), cost_matrix)
    bag.examples["copies"] = sample.copies
    if costs is None:
        bag.examples["weight"] = data.weights
    else:
        bag.examples["weight"] = np.maximum(row_weights * costs.altered_prior_factors[table.y], MIN_WEIGHT)
    has_unit_weights = sample.weights is None and costs is None and sample.size <= MAX_COPIES
    splitter = create_splitter(table, attributes, parameters, has_unit_weights)
    candidates = np.arange(len(table.attributes))
    nodes = np.zeros(2 * min(len(rows), int(sample.copies.sum()) // parameters.min_leaf) + 1, NODE)
    tests = np.zeros((len(nodes), 1 + min(max_surrogates, len(candidates))), TEST)
    total_level_count = int(attributes.value_counts[attributes.is_unordered].sum())
    node_count, capacity = CAPACITY_EXCEEDED, 256 * total_level_count
    while node_count == CAPACITY_EXCEEDED:
        bag.rows[: len(rows)] = rows
        tree = CartArrays(nodes, tests, np.empty(capacity, np.int8), np.zeros(1, np.int64), total_level_count)
        node_count = grow_cart(splitter, bag, data, len(rows), tree, candidates, stopping)
        capacity *= 16
    tree = tree._replace(
        nodes=nodes[:node_count].copy(),
        tests=tests[:node_count].copy(),
        level_branch=tree.level_branch[: tree.level_branch_size[0]].copy(),
    )
    row_order = bag.rows[: len(rows)]  # Each node's rows are now contiguous.
    y, row_weights, class_count = (
        table.y[row_order].astype(np.intp),
        row_weights[row_order],
        len(table.classes),
    )
    node_slices = map(slice, tree.nodes["start"].tolist(), tree.nodes["end"].tolist(), strict=True)
    return tree, np.array([np.bincount(y[rows], row_weights[rows], class_count) for rows in node_slices])
