"""Hierarchical shrinkage (Agarwal et al., 2022), which damps the effect of splits at small nodes."""

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_without_nrt


@jit_without_nrt
def shrink_node_values(
    first_child: IntArray,
    fractions: FloatArray,
    node_sizes: FloatArray,
    strengths: FloatArray,
    node_values: FloatArray,
) -> None:
    """Fill `node_values` (nodes, strengths, classes) from the leaves' class counts in `fractions`.

    `fractions` (nodes, classes) and `node_sizes` (nodes,) are overwritten.
    """
    class_count = fractions.shape[1]
    for node in range(len(first_child) - 1, -1, -1):
        child, node_size = first_child[node], 0.0
        for label in range(class_count):
            if child >= 0:
                fractions[node, label] = fractions[child, label] + fractions[child + 1, label]
            node_size += fractions[node, label]
        node_sizes[node] = node_size
    for node in range(len(first_child)):
        for label in range(class_count):
            fractions[node, label] *= 1 / node_sizes[node]
    for strength_index in range(len(strengths)):
        for label in range(class_count):
            node_values[0, strength_index, label] = fractions[0, label]
        for node in range(len(first_child)):
            if first_child[node] >= 0:
                shrinkage_factor = node_sizes[node] / (node_sizes[node] + strengths[strength_index])
                for child in range(first_child[node], first_child[node] + 2):
                    for label in range(class_count):
                        difference = fractions[child, label] - fractions[node, label]
                        node_values[child, strength_index, label] = (
                            node_values[node, strength_index, label] + shrinkage_factor * difference
                        )


@jit_without_nrt
def add_leaf_values(values: FloatArray, leaves: IntArray, row_mask: BoolArray, totals: FloatArray) -> None:
    """Add the `values` of each row's leaf to `totals`, for the rows in `row_mask`."""
    for row in range(len(leaves)):
        if row_mask[row]:
            for column in range(values.shape[1]):
                totals[row, column] += values[leaves[row], column]
