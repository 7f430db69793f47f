"""An exact k-d tree search that can exclude the query's group. All distances are squared.

Every distance is summed attribute by attribute in one order, without BLAS, so equal rows give equal
distances on any machine. Distances to boxes are summed in that order too, and so never exceed them.
"""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit, jit_inline

MAX_LEAF_ROWS = 96
MIXED_GROUPS = -1


class KdTree(NamedTuple):
    """A complete binary tree. The root is node 1, and the children of node i are 2i and 2i + 1."""

    rows: IntArray  # (leaves, width). A short leaf repeats its last row.
    leaf_sizes: IntArray  # (leaves,)
    row_groups: IntArray  # (leaves, width)
    values: FloatArray  # (leaves, attributes, width)
    box_min: FloatArray  # (nodes, attributes)
    box_max: FloatArray
    first_row: IntArray  # (nodes,)
    group: IntArray  # (nodes,) the group of all its rows, or MIXED_GROUPS


def build_tree(X: FloatArray, groups: IntArray, max_leaf_rows: int = MAX_LEAF_ROWS) -> KdTree:
    leaves: list[IntArray] = [np.arange(len(X))]
    while len(leaves[0]) > max_leaf_rows:
        leaves = [half for rows in leaves for half in _split_at_median(X, rows)]
    leaf_sizes = np.array([len(rows) for rows in leaves])
    rows = np.array([leaf.take(np.arange(leaf_sizes[0]), mode="clip") for leaf in leaves])
    values = X[rows]
    min_groups, max_groups = (
        _reduce_per_node(groups[rows], reduction) for reduction in (np.minimum, np.maximum)
    )
    return KdTree(
        rows,
        leaf_sizes,
        groups[rows],
        np.ascontiguousarray(values.transpose(0, 2, 1)),
        _reduce_per_node(values, np.minimum),
        _reduce_per_node(values, np.maximum),
        _reduce_per_node(rows, np.minimum),
        np.where(min_groups == max_groups, min_groups, MIXED_GROUPS),
    )


def list_rows_by_leaf(tree: KdTree) -> IntArray:
    return tree.rows[np.arange(tree.rows.shape[1]) < tree.leaf_sizes[:, None]]


def _split_at_median(X: FloatArray, rows: IntArray) -> list[IntArray]:
    split_attribute = X[rows[:: len(rows) // MAX_LEAF_ROWS]].var(axis=0).argmax()
    sorted_rows, middle = rows[X[rows, split_attribute].argsort(kind="stable")], (len(rows) + 1) // 2
    return [sorted_rows[:middle], sorted_rows[middle:]]


def _reduce_per_node(leaf_values: np.ndarray, reduction: np.ufunc) -> np.ndarray:
    """Reduce `leaf_values`, of shape (leaves, width, ...), over the rows under each node."""
    levels = [reduction.reduce(leaf_values, axis=1)]
    while len(levels[0]) > 1:
        levels.insert(0, reduction(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])  # Node 0 is padding.


@jit
def search_tree(
    tree: KdTree,
    X: FloatArray,
    groups: IntArray,
    queries: IntArray,
    neighbour_rows: IntArray,
    squared_distances: FloatArray,
) -> int:
    """Fill `neighbour_rows` and `squared_distances` for the rows `X[queries]`, excluding their `groups`.

    Return the number of distances computed.
    """
    distance_count = 0
    leaf_count, width = tree.rows.shape
    leaf_distances = np.empty(width)
    node_stack, bound_stack = np.empty(64, np.int64), np.empty(64)
    for row in queries:
        point, nearest_rows, nearest_distances = X[row], neighbour_rows[row], squared_distances[row]
        node_stack[0], bound_stack[0], stack_size = 1, 0.0, 1
        while stack_size:
            stack_size -= 1
            node, max_distance = node_stack[stack_size], nearest_distances[-1]
            if tree.group[node] == groups[row]:
                continue
            if not _is_closer(bound_stack[stack_size], tree.first_row[node], max_distance, nearest_rows[-1]):
                continue
            if node < leaf_count:
                near_child, far_child = 2 * node, 2 * node + 1
                near_bound, far_bound = _compute_box_distances(point, tree.box_min, tree.box_max, near_child)
                if far_bound < near_bound:
                    near_child, far_child = far_child, near_child
                    near_bound, far_bound = far_bound, near_bound
                node_stack[stack_size], bound_stack[stack_size] = far_child, far_bound
                node_stack[stack_size + 1], bound_stack[stack_size + 1] = near_child, near_bound
                stack_size += 2
                continue
            leaf = node - leaf_count
            distance_count += width
            _compute_leaf_distances(point, tree.values, leaf, leaf_distances)
            for index in range(tree.leaf_sizes[leaf]):
                if leaf_distances[index] <= max_distance and tree.row_groups[leaf, index] != groups[row]:
                    _insert_neighbour(
                        leaf_distances[index], tree.rows[leaf, index], nearest_distances, nearest_rows
                    )
                    max_distance = nearest_distances[-1]
    return distance_count


@jit_inline
def _is_closer(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    """Compare two neighbours by distance, and then by row index."""
    return distance < other_distance or (distance == other_distance and row < other_row)


@jit_inline
def _compute_box_distances(
    point: FloatArray, box_min: FloatArray, box_max: FloatArray, left_child: int
) -> tuple[float, float]:
    """Return the distances from `point` to the boxes of `left_child` and of its sibling."""
    left_distance = right_distance = 0.0
    for column in range(len(point)):
        value = point[column]
        left_distance += (
            value - min(max(value, box_min[left_child, column]), box_max[left_child, column])
        ) ** 2
        right_distance += (
            value - min(max(value, box_min[left_child + 1, column]), box_max[left_child + 1, column])
        ) ** 2
    return left_distance, right_distance


@jit_inline
def _compute_leaf_distances(
    point: FloatArray, values: FloatArray, leaf: int, squared_distances: FloatArray
) -> None:
    for index in range(len(squared_distances)):
        squared_distances[index] = 0.0
    for column in range(len(point)):
        value = point[column]
        for index in range(len(squared_distances)):
            squared_distances[index] += (value - values[leaf, column, index]) ** 2


@jit_inline
def _insert_neighbour(
    distance: float, row: int, nearest_distances: FloatArray, nearest_rows: IntArray
) -> None:
    index = len(nearest_rows)
    while index > 0 and _is_closer(distance, row, nearest_distances[index - 1], nearest_rows[index - 1]):
        if index < len(nearest_rows):
            nearest_distances[index] = nearest_distances[index - 1]
            nearest_rows[index] = nearest_rows[index - 1]
        index -= 1
    if index < len(nearest_rows):
        nearest_distances[index], nearest_rows[index] = distance, row
