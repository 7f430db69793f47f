"""Plotting a tree from left to right, so that each leaf has a line for its text."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from noisesweep import FloatArray, NoisesweepError
from noisesweep.plugins._shared.palette import COLOURS, GREY, TEXT_COLOUR
from noisesweep.plugins.learners.trees.arrays import Tree
from noisesweep.plugins.learners.trees.text import Branch, format_leaf

DEFAULT_MAX_LINES, MAX_LINES = 60, 500
MAX_DEPTH = 30
MAX_CONDITION_LENGTH = 60
MAJORITY_COLOURS = {"the heaviest class": COLOURS[0], "the others": GREY}
# In inches, which are also the data coordinates.
LINE_HEIGHT, GAP, BAR_WIDTH = 0.3, 0.1, 0.8


def draw_tree(
    tree: Tree, branches: Sequence[Branch], classes: Sequence[Hashable], max_depth: int | None = None
) -> Figure:
    """Plot `branches`, which are in depth-first order, collapsing the subtrees below `max_depth`."""
    depth = _resolve_depth(tree, branches, max_depth)
    visible_branches = [branch for branch in branches if branch.depth <= depth]
    figure = Figure()
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()

    conditions = [
        _draw_text(axes, 0, 0, _truncate_condition(branch.condition), va="bottom")
        for branch in visible_branches
    ]
    widths = np.zeros(depth + 1)
    np.maximum.at(
        widths,
        [branch.depth for branch in visible_branches],
        [_measure_width(text) + 2 * GAP for text in conditions],
    )
    ends, y_coordinates, right_edge = widths.cumsum(), _compute_y_coordinates(visible_branches), 0.0
    for branch_index, (branch, condition) in enumerate(zip(visible_branches, conditions, strict=True)):
        start = ends[branch.depth] - widths[branch.depth]
        end = ends[branch.depth]
        y = y_coordinates[branch.node]
        condition.set_position((start + GAP, y - 0.02))
        if children := _find_children(visible_branches, branch_index):
            axes.plot(
                [end, end], [y_coordinates[children[0]], y_coordinates[children[-1]]], color=GREY, linewidth=1
            )
        else:
            end, weights = ends[-1], tree.weights[branch.node]
            _draw_class_bar(axes, end, y, weights)
            note = (
                f", {_count_leaves(tree, branch.node):,} leaves folded" if tree.branches[branch.node] else ""
            )
            leaf_label = _draw_text(
                axes, end + BAR_WIDTH + GAP, y, format_leaf(weights, branch.label, classes) + note
            )
            right_edge = max(right_edge, end + BAR_WIDTH + GAP + _measure_width(leaf_label))
        axes.plot([start, end], [y, y], color=GREY, linewidth=1)

    bottom = max(y_coordinates.values()) + 1.5 * LINE_HEIGHT
    right_edge = max(right_edge, _draw_legend(axes, bottom, classes))
    axes.set(xlim=(-GAP, right_edge + GAP), ylim=(bottom + LINE_HEIGHT, -LINE_HEIGHT))
    figure.set_size_inches(right_edge + 2 * GAP, bottom + 2 * LINE_HEIGHT)
    return figure


def _resolve_depth(tree: Tree, branches: Sequence[Branch], max_depth: int | None) -> int:
    depths = np.array([branch.depth for branch in branches])
    is_leaf = tree.branches[[branch.node for branch in branches]] == 0
    line_counts = np.bincount(depths, ~is_leaf) + np.bincount(depths, is_leaf).cumsum()  # By depth limit.
    if max_depth is None:
        max_depth = min(max(int(np.count_nonzero(line_counts <= DEFAULT_MAX_LINES)) - 1, 1), MAX_DEPTH)
    if not 1 <= max_depth <= MAX_DEPTH:
        raise NoisesweepError(f"Expected max_depth from 1 to {MAX_DEPTH}; got max_depth={max_depth}.")
    depth = min(max_depth, len(line_counts) - 1)
    if line_counts[depth] > MAX_LINES:
        raise NoisesweepError(
            f"The plot would have {line_counts[depth]:,.0f} lines at depth {depth}; "
            f"the maximum is {MAX_LINES}. "
            + ("Lower max_depth, or use describe()." if depth > 1 else "Use describe().")
        )
    return depth


def _find_children(visible_branches: Sequence[Branch], branch_index: int) -> list[int]:
    depth, children = visible_branches[branch_index].depth, []
    for branch in visible_branches[branch_index + 1 :]:
        if branch.depth <= depth:
            break
        if branch.depth == depth + 1:
            children.append(branch.node)
    return children


def _compute_y_coordinates(visible_branches: Sequence[Branch]) -> dict[int, float]:
    """Return each node's y coordinate: one line per leaf, and a test midway between its outer children."""
    children = {
        branch.node: _find_children(visible_branches, branch_index)
        for branch_index, branch in enumerate(visible_branches)
    }
    leaves = [node for node, child_nodes in children.items() if not child_nodes]
    y_coordinates = {node: line * LINE_HEIGHT for line, node in enumerate(leaves)}
    for node, child_nodes in reversed(children.items()):
        if child_nodes:
            y_coordinates[node] = (y_coordinates[child_nodes[0]] + y_coordinates[child_nodes[-1]]) / 2
    return y_coordinates


def _count_leaves(tree: Tree, node: int) -> int:
    leaf_count, stack = 0, [node]
    while stack:
        node = stack.pop()
        leaf_count += int(tree.branches[node] == 0)
        stack += range(tree.first_child[node], tree.first_child[node] + tree.branches[node])
    return leaf_count


def _draw_class_bar(axes: Axes, x: float, y: float, weights: FloatArray) -> None:
    """Draw the class fractions of `weights`. With too many classes, draw the largest and the rest."""
    colours: Sequence[str] = COLOURS[: len(weights)]
    if len(weights) > len(COLOURS):
        weights = np.array([weights.max(), weights.sum() - weights.max()])
        colours = list(MAJORITY_COLOURS.values())
    widths = BAR_WIDTH * weights / (weights.sum() or 1)
    spans = list(zip(x + widths.cumsum() - widths, widths, strict=True))
    axes.broken_barh(spans, (y - LINE_HEIGHT / 4, LINE_HEIGHT / 2), facecolors=colours, linewidth=0)


def _draw_legend(axes: Axes, y: float, classes: Sequence[Hashable]) -> float:
    """Draw the legend at `y`, and return the x coordinate of its right edge."""
    x, has_enough_colours = GAP, len(classes) <= len(COLOURS)
    for name, colour in (
        zip(classes, COLOURS, strict=False) if has_enough_colours else MAJORITY_COLOURS.items()
    ):
        axes.broken_barh([(x, LINE_HEIGHT / 2)], (y - LINE_HEIGHT / 4, LINE_HEIGHT / 2), facecolors=colour)
        x += _measure_width(_draw_text(axes, x + 2 * GAP, y, str(name))) + 4 * GAP
    return x


def _truncate_condition(condition: str) -> str:
    return (
        condition if len(condition) <= MAX_CONDITION_LENGTH else condition[: MAX_CONDITION_LENGTH - 1] + "…"
    )


def _draw_text(axes: Axes, x: float, y: float, text: str, **style: Any) -> Text:
    default_style: dict[str, Any] = {
        "va": "center",
        "fontsize": 9,
        "color": TEXT_COLOUR,
        "parse_math": False,
        "usetex": False,
    }
    return axes.text(x, y, " ".join(text.splitlines()), **default_style | style)


def _measure_width(text: Text) -> float:
    return 1.05 * text.get_window_extent().width / text.figure.dpi  # Glyph widths vary with the resolution.
