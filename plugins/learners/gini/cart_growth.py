"""The kernel that grows a CART tree depth first and prunes it in post-order, as rpart does."""

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.gini.bag import Bag, partition_rows
from noisesweep.plugins.learners.gini.cart_arrays import CartArrays, TrainingData
from noisesweep.plugins.learners.gini.parameters import StoppingParameters
from noisesweep.plugins.learners.gini.sorted_rows import ZERO, SortedNodeRows, load_node
from noisesweep.plugins.learners.gini.splitter import NO_SPLIT, Splitter, find_best_split
from noisesweep.plugins.learners.gini.surrogates import (
    find_surrogates,
    select_branch,
    select_majority_branch,
    write_test,
)
from noisesweep.plugins.learners.records import Record, Records
from noisesweep.plugins.learners.trees.arrays import NO_BRANCH

CAPACITY_EXCEEDED = -1
MIN_CP = 1e-12  # A smaller reduction of the root's risk is rounding error.
SEARCH_DEFERRED = -1  # A value of `surrogate_count`.


@jit_without_nrt
def grow_cart(
    splitter: Splitter,
    bag: Bag,
    data: TrainingData,
    row_count: int,
    tree: CartArrays,
    candidates: IntArray,
    stopping: StoppingParameters,
) -> int:
    """Grow `tree` on `bag.rows[:row_count]`.

    Return the number of nodes, or CAPACITY_EXCEEDED if `tree.level_branch` is too small.
    """
    nodes = tree.nodes
    _initialise_leaf(splitter.node_rows, bag, data.costs, nodes[0], ZERO, row_count)
    nodes[0].parent, nodes[0].depth = -1, 0
    nodes[0].max_complexity = nodes[0].risk
    alpha = max(stopping.cp, MIN_CP) * nodes[0].risk
    node_index, node_count = ZERO, ZERO + 1
    while node_index >= 0:
        node = nodes[node_index]
        if node.visit_count == 0:
            node.level_branch_start = tree.level_branch_size[0]
            if _can_split(node, alpha, stopping):
                if not _has_capacity(tree):
                    return CAPACITY_EXCEEDED
                if _split_node(splitter, bag, data, tree, node_index, node_count, candidates):
                    node_count += 2
        node.visit_count += 1
        left_index, right_index = (
            node.first_child + node.first_branch,
            node.first_child + 1 - node.first_branch,
        )
        if node.first_child and node.visit_count == 1:
            nodes[left_index].max_complexity = min(node.risk, node.max_complexity) - alpha
            node_index = left_index
        elif node.first_child and node.visit_count == 2:
            left = nodes[left_index]
            complexity = max((node.risk - left.subtree_risk) / (left.split_count + 1), node.risk - left.risk)
            nodes[right_index].max_complexity = min(node.max_complexity, complexity) - alpha
            node_index = right_index
        else:
            if node.first_child and _update_complexity(node, nodes[left_index], nodes[right_index]) <= alpha:
                # The pruned subtree occupies the end of both arrays.
                node_count, tree.level_branch_size[0] = node.first_child, node.level_branch_start
                node.first_child = 0
            if not node.first_child:
                node.subtree_risk, node.split_count, node.complexity = node.risk, 0, alpha
            node_index = node.parent
    for node_index in range(node_count):
        if nodes[node_index].first_child and nodes[node_index].surrogate_count == SEARCH_DEFERRED:
            if not _has_capacity(tree):
                return CAPACITY_EXCEEDED
            find_surrogates(splitter, bag, data, tree, node_index)
    return node_count


@jit_internal
def _initialise_leaf(
    node_rows: SortedNodeRows, bag: Bag, costs: FloatArray, node: Record, start: int, end: int
) -> None:
    """Make `node` an unvisited leaf that holds `bag.rows[start:end]`."""
    node.start, node.end = start, end
    node.first_child = node.visit_count = node.copies = node.surrogate_count = 0
    label_count = load_node(node_rows, bag.examples, bag.rows[start:end])
    node.risk = _compute_risk(node_rows.labels[:label_count], costs)
    for label in range(label_count):
        node.copies += node_rows.labels[label].copies


@jit_internal_inline
def _compute_risk(labels: Records, costs: FloatArray) -> float:
    """Return the cost of the best prediction for `labels`: its misclassified weight, if `costs` is empty."""
    weight = max_weight = 0.0
    for label in range(len(labels)):
        weight, max_weight = weight + labels[label].node_weight, max(max_weight, labels[label].node_weight)
    min_risk = weight if len(costs) else weight - max_weight
    for predicted_class in range(len(costs)):
        risk = 0.0
        for label in range(len(labels)):
            risk += labels[label].node_weight * costs[labels[label].class_index, predicted_class]
        min_risk = min(min_risk, risk)
    return min_risk


@jit_internal_inline
def _can_split(node: Record, alpha: float, stopping: StoppingParameters) -> bool:
    is_within_limits = node.copies >= stopping.min_split and node.depth < stopping.max_depth
    return is_within_limits and min(node.risk, node.max_complexity) > alpha


@jit_internal_inline
def _has_capacity(tree: CartArrays) -> bool:
    """Return whether `tree.level_branch` can hold the tests of one more node."""
    return tree.level_branch_size[0] + tree.total_level_count <= len(tree.level_branch)


@jit_internal_inline
def _split_node(
    splitter: Splitter,
    bag: Bag,
    data: TrainingData,
    tree: CartArrays,
    node_index: int,
    first_child: int,
    candidates: IntArray,
) -> bool:
    """Split node `node_index` into two leaves from `first_child`. Return false if no split has a gain."""
    node = tree.nodes[node_index]
    rows = bag.rows[node.start : node.end]
    split = find_best_split(splitter, rows, load_node(splitter.node_rows, bag.examples, rows), candidates)
    if split.attribute == NO_SPLIT:
        return False
    write_test(splitter, split, tree, tree.tests[node_index, 0])
    default_branch, has_missing = _compare_branches(bag, data, tree, node_index)
    if tree.tests.shape[1] == 1:
        default_branch = NO_BRANCH  # Without surrogates, rpart leaves rows with a missing value at the node.
    elif has_missing:  # Otherwise the search, which costs as much as the split's, is deferred past pruning.
        find_surrogates(splitter, bag, data, tree, node_index)
    start = node.start
    for branch in range(2):
        end = _collect_branch_rows(bag, data.X, tree, node_index, start, branch, default_branch)
        child = tree.nodes[first_child + branch]
        _initialise_leaf(splitter.node_rows, bag, data.costs, child, start, end)
        child.parent, child.depth = node_index, node.depth + 1
        start = end
    node.first_child = first_child
    node.surrogate_count = node.surrogate_count if has_missing else SEARCH_DEFERRED
    left, right = tree.nodes[first_child], tree.nodes[first_child + 1]
    node.default_branch = select_majority_branch(left.copies, right.copies)
    return True


@jit_internal_inline
def _compare_branches(bag: Bag, data: TrainingData, tree: CartArrays, node_index: int) -> tuple[int, bool]:
    """Return the heavier branch of the node's primary test, and whether the test fails to route any row.

    Also set `majority_weight`, and `first_branch` to the branch of lower mean class index. rpart grows that
    branch first, which affects the pruning.
    """
    node = tree.nodes[node_index]
    left_weight = right_weight = left_bag_weight = right_bag_weight = left_class_sum = right_class_sum = 0.0
    has_missing = False
    for index in range(node.start, node.end):
        row = ZERO + bag.rows[index]
        example, branch = bag.examples[row], select_branch(tree, node_index, data.X, row)
        has_missing |= branch == NO_BRANCH
        is_left, is_right = branch == 0, branch == 1
        left_weight += data.weights[row] * is_left
        right_weight += data.weights[row] * is_right
        left_bag_weight += example.weight * is_left
        right_bag_weight += example.weight * is_right
        left_class_sum += example.weight * is_left * example.label
        right_class_sum += example.weight * is_right * example.label
    node.first_branch = left_class_sum / left_bag_weight >= right_class_sum / right_bag_weight
    node.majority_weight = max(left_weight, right_weight)
    return select_majority_branch(left_weight, right_weight), has_missing


@jit_internal_inline
def _collect_branch_rows(
    bag: Bag, X: FloatArray, tree: CartArrays, node_index: int, start: int, branch: int, default_branch: int
) -> int:
    """Move the rows that take `branch` to the front of the node's rows from `start`. Return their end."""
    end = tree.nodes[node_index].end
    for index in range(start, end):
        row_branch = select_branch(tree, node_index, X, ZERO + bag.rows[index])
        bag.branches[index] = (default_branch if row_branch == NO_BRANCH else row_branch) != branch
    return partition_rows(bag, start, end)


@jit_internal_inline
def _update_complexity(node: Record, left: Record, right: Record) -> float:
    """Set and return the `complexity` of `node`. A child of lower complexity than that counts as a leaf."""
    weak_child, strong_child = (left, right) if left.complexity < right.complexity else (right, left)
    risk = weak_child.subtree_risk + strong_child.subtree_risk
    split_count = weak_child.split_count + strong_child.split_count + 1
    if (node.risk - risk) / split_count > weak_child.complexity:
        risk, split_count = weak_child.risk + strong_child.subtree_risk, strong_child.split_count + 1
        if (node.risk - risk) / split_count > strong_child.complexity:
            risk, split_count = weak_child.risk + strong_child.risk, 1
    node.subtree_risk, node.split_count, node.complexity = risk, split_count, (node.risk - risk) / split_count
    return node.complexity
