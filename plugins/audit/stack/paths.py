"""Hierarchical shrinkage along the paths of a few rows, without computing the values of the other nodes."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_without_nrt


class DrawIndex(NamedTuple):
    """The training draws of all trees, ordered so that the draws of each node are contiguous.

    roots: (trees,), the index of each tree's root in the arrays of nodes.
    first_child: (nodes,), relative to the root, and -1 for a leaf.
    starts: (nodes,), the index in `labels` of each node's first draw.
    labels: (draws,).
    root_counts: (trees, classes), the class counts of each tree's draws.
    """

    roots: IntArray
    first_child: IntArray
    starts: IntArray
    labels: IntArray
    root_counts: IntArray


def index_draws(
    first_children: list[IntArray], leaf_label_codes: list[IntArray], class_count: int
) -> DrawIndex:
    """Build the index from each tree's first children and its draws, coded as leaf * class_count + label."""
    starts, labels, draw_count = [], [], 0
    for first_child, codes in zip(first_children, leaf_label_codes, strict=True):
        leaves, draw_labels = np.divmod(codes.astype(np.int32), class_count)
        starts.append(np.full(len(first_child), draw_count, np.int32))
        labels.append(np.empty(len(codes), np.int16))
        node_sizes = np.bincount(leaves, minlength=len(first_child))
        _sort_draws(first_child.astype(np.int32), leaves, draw_labels, node_sizes, starts[-1], labels[-1])
        draw_count += len(codes)
    return DrawIndex(
        np.cumsum([0, *map(len, first_children[:-1])]),
        np.concatenate(first_children, dtype=np.int32),
        np.concatenate(starts),
        np.concatenate(labels),
        np.array([np.bincount(tree_labels, minlength=class_count) for tree_labels in labels]),
    )


def add_path_values(index: DrawIndex, leaves: IntArray, strengths: FloatArray, totals: FloatArray) -> None:
    """Add the shrunk values of the (trees, rows) `leaves` to `totals` (rows, strengths * classes)."""
    class_count = index.root_counts.shape[1]
    totals = totals.reshape(len(totals), len(strengths), class_count)
    _add_path_values(index, leaves, strengths, np.zeros((2, class_count), np.int64), totals)


@jit_without_nrt
def _sort_draws(
    first_child: IntArray,
    leaves: IntArray,
    labels: IntArray,
    node_sizes: IntArray,
    starts: IntArray,
    sorted_labels: IntArray,
) -> None:
    """Fill `starts`, given that of the root, and `sorted_labels`. `node_sizes` holds the leaves' sizes."""
    for node in range(len(first_child) - 1, -1, -1):
        child = first_child[node]
        if child >= 0:
            node_sizes[node] = node_sizes[child] + node_sizes[child + 1]
    for node in range(len(first_child)):
        child = first_child[node]
        if child >= 0:
            starts[child] = starts[node]
            starts[child + 1] = starts[node] + node_sizes[child]
    for draw, leaf in enumerate(leaves):
        node_sizes[leaf] -= 1
        sorted_labels[starts[leaf] - starts[0] + node_sizes[leaf]] = labels[draw]


@jit_without_nrt
def _add_path_values(
    index: DrawIndex, leaves: IntArray, strengths: FloatArray, buffers: IntArray, totals: FloatArray
) -> None:
    counts, sibling_counts = buffers[0], buffers[1]
    for tree, root in enumerate(index.roots):
        for row in range(len(totals)):
            node, size, leaf_start = root, 0, index.starts[root + leaves[tree, row]]
            for label in range(len(counts)):
                counts[label] = index.root_counts[tree, label]
                size += counts[label]
            for strength_index in range(len(strengths)):
                for label in range(len(counts)):
                    totals[row, strength_index, label] += counts[label] / size
            while index.first_child[node] >= 0:
                child = root + index.first_child[node]
                start, middle = index.starts[node], index.starts[child + 1]
                is_right = leaf_start >= middle
                sibling_labels = (
                    index.labels[start:middle] if is_right else index.labels[middle : start + size]
                )
                child_size = size - len(sibling_labels)
                for label in sibling_labels:
                    sibling_counts[label] += 1
                for label in range(len(counts)):
                    difference = (counts[label] - sibling_counts[label]) / child_size - counts[label] / size
                    for strength_index, strength in enumerate(strengths):
                        totals[row, strength_index, label] += size / (size + strength) * difference
                    counts[label] -= sibling_counts[label]
                    sibling_counts[label] = 0
                node, size = child + is_right, child_size
