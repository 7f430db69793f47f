"""A fitted tree as text, with the user's attribute and class names."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from noisesweep import Attribute, BoolArray, FloatArray, IntArray
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD, LEAF, NO_BRANCH, Tree


class Branch(NamedTuple):
    """A node, with the condition that leads to it and its class. The root has depth 0 and no condition."""

    node: int
    depth: int
    condition: str
    label: int


def describe_tree(
    tree: Tree,
    attributes: Sequence[Attribute],
    classes: Sequence[Hashable],
    strict: bool = False,
    labels: IntArray | None = None,
) -> str:
    """Format `tree` with one line per branch. `strict` and `labels` are as in `iterate_branches`."""
    lines = []
    for node, depth, condition, label in iterate_branches(tree, attributes, strict, labels):
        line = "|   " * (depth - 1) + condition
        if tree.attribute[node] == LEAF:
            lines.append(
                line + (": " if node else "always ") + format_leaf(tree.weights[node], label, classes)
            )
        elif node:
            lines.append(line)
    return "\n".join(lines)


def iterate_branches(
    tree: Tree, attributes: Sequence[Attribute], strict: bool = False, labels: IntArray | None = None
) -> Iterator[Branch]:
    """Yield the nodes in depth-first order. A condition lists only the levels that can reach its node.

    strict: whether the thresholds represent tests x < t.
    labels: the class of each node, or None for the class of highest weight.
    """
    stack: list[tuple[Branch, dict[int, BoolArray]]] = [(Branch(0, 0, "", 0), {})]
    while stack:
        branch, level_masks = stack.pop()
        node, column = branch.node, int(tree.attribute[branch.node])
        if tree.weights[node].any():  # An empty leaf keeps its parent's class.
            branch = branch._replace(
                label=int(tree.weights[node].argmax() if labels is None else labels[node])
            )
        yield branch
        for branch_index in reversed(range(tree.branches[node])):
            attribute, child = attributes[column], int(tree.first_child[node]) + branch_index
            if attribute.levels is None:
                condition = _format_threshold_test(attribute.name, tree.threshold[node], branch_index, strict)
                child_masks = level_masks
            else:
                level_branches = _get_level_branches(tree, node, len(attribute.levels))
                is_reachable = level_masks.get(column, np.True_)
                is_in_branch = is_reachable & (level_branches == branch_index)
                if not is_in_branch.any() and not tree.weights[child].any():
                    continue
                condition = _format_level_test(
                    attribute.name, [attribute.levels[index] for index in np.flatnonzero(is_in_branch)]
                )
                child_masks = level_masks | {
                    column: is_in_branch | is_reachable & (level_branches == NO_BRANCH)
                }
            stack.append((Branch(child, branch.depth + 1, condition, branch.label), child_masks))


def format_leaf(weights: FloatArray, label: int, classes: Sequence[Hashable]) -> str:
    """Format a leaf as `class (weight/errors)`, omitting the errors if there are none."""
    errors = round(weights.sum() - weights[label], 2)
    suffix = f"/{_format_number(errors)}" if errors else ""
    return f"{classes[label]} ({_format_number(round(weights.sum(), 2))}{suffix})"


def _format_threshold_test(name: str, threshold: float, branch: int, strict: bool) -> str:
    comparison = (("<", ">=") if strict else ("<=", ">"))[branch]
    return f"{name} {comparison} {_format_number(np.nextafter(threshold, np.inf) if strict else threshold)}"


def _get_level_branches(tree: Tree, node: int, level_count: int) -> IntArray:
    start = tree.level_start[node]
    if start == BY_THRESHOLD:
        return (np.arange(level_count) > tree.threshold[node]).astype(np.int32)
    return tree.level_branch[start : start + level_count]


def _format_level_test(name: str, levels: list[Hashable]) -> str:
    return f"{name} = {levels[0]}" if len(levels) == 1 else f"{name} in {{{', '.join(map(str, levels))}}}"


def _format_number(value: float) -> str:
    return f"{value + 0.0:.15g}"
