"""The search for the split of a node that has the highest gain."""

from typing import NamedTuple

from noisesweep import IntArray, Table
from noisesweep.plugins._shared.jit import jit_internal_inline
from noisesweep.plugins.learners.gini.binary_cuts import (
    BinWorkspace,
    create_bin_workspace,
    find_best_binary_cut,
)
from noisesweep.plugins.learners.gini.criterion import (
    MIN_SIDE_FRACTION,
    LeftSums,
    NodeSums,
    compute_node_purity,
    compute_split_purity,
    is_gini_purity_above,
    move_example_left,
    sum_known_rows,
    sum_node_rows,
)
from noisesweep.plugins.learners.gini.histogram import (
    has_many_values,
    should_use_histogram,
    sort_candidate_rows,
)
from noisesweep.plugins.learners.gini.level_partitions import (
    LevelWorkspace,
    create_level_workspace,
    find_best_partition,
)
from noisesweep.plugins.learners.gini.parameters import SplitParameters
from noisesweep.plugins.learners.gini.ranked_attributes import RankedAttributes
from noisesweep.plugins.learners.gini.sorted_rows import (
    ZERO,
    SortedNodeRows,
    create_sorted_rows,
    get_example,
    get_rank,
    sort_node_rows,
)

NO_SPLIT = -1


class Splitter(NamedTuple):
    """The inputs and workspaces of the split search. Each thread needs its own."""

    attributes: RankedAttributes
    parameters: SplitParameters
    node_rows: SortedNodeRows
    level_workspace: LevelWorkspace
    bin_workspace: BinWorkspace


class Split(NamedTuple):
    """A cut between `left_rank` and `right_rank`, or a partition of an unordered attribute's levels.

    For a partition, `left_rank` is 0 and `right_rank` is the number of entries in `level_branches`.
    """

    attribute: int
    left_rank: int
    right_rank: int
    gain: float


def create_splitter(
    table: Table, attributes: RankedAttributes, parameters: SplitParameters, has_unit_weights: bool
) -> Splitter:
    node_rows = create_sorted_rows(table, has_unit_weights)
    return Splitter(
        attributes, parameters, node_rows, create_level_workspace(table), create_bin_workspace(len(table))
    )


@jit_internal_inline
def find_best_split(splitter: Splitter, rows: IntArray, label_count: int, candidates: IntArray) -> Split:
    """Return the loaded node's best split by one of the attributes in `candidates`, or by NO_SPLIT."""
    attributes, parameters, node_rows = splitter.attributes, splitter.parameters, splitter.node_rows
    node_sums = sum_node_rows(node_rows, len(rows), label_count)
    impurity = node_sums.weight - compute_node_purity(node_rows.labels, node_sums, parameters)
    best_split = make_null_split(node_sums, parameters)
    for index, attribute in enumerate(candidates):
        next_ranks = attributes.ranks[candidates[min(index + 1, len(candidates) - 1)]]
        if _should_use_binary_cuts(splitter, attribute, node_sums):
            gain, left_rank, right_rank = find_best_binary_cut(
                node_rows,
                splitter.bin_workspace,
                attributes.ranks[attribute],
                next_ranks,
                ZERO + attributes.value_counts[attribute],
                rows,
                node_sums,
                best_split.gain,
                parameters.min_leaf,
            )
        else:
            gain, left_rank, right_rank = _search_attribute(
                splitter, attribute, next_ranks, rows, node_sums, best_split.gain
            )
        if right_rank > 0:
            best_split = Split(attribute, left_rank, right_rank, gain)
            if gain + node_sums.tolerance >= impurity:
                break
    return best_split


@jit_internal_inline
def make_null_split(node_sums: NodeSums, parameters: SplitParameters) -> Split:
    """Return a split by NO_SPLIT, whose gain is the one that a real split must exceed."""
    return Split(ZERO + NO_SPLIT, ZERO, ZERO, 0.0 if parameters.requires_gain else -node_sums.weight)


@jit_internal_inline
def _should_use_binary_cuts(splitter: Splitter, attribute: int, node_sums: NodeSums) -> bool:
    """Return whether `find_best_binary_cut` applies to `attribute`, and is the faster search."""
    attributes, row_count = splitter.attributes, node_sums.entry_count
    value_count = ZERO + attributes.value_counts[attribute]
    return (
        node_sums.label_count == 2
        and splitter.parameters.is_gini
        and splitter.node_rows.has_unit_weights
        and not (attributes.is_unordered[attribute] or attributes.has_missing[attribute])
        and (value_count >= row_count or has_many_values(value_count, row_count))
    )


@jit_internal_inline
def _search_attribute(
    splitter: Splitter,
    attribute: int,
    next_ranks: IntArray,
    rows: IntArray,
    node_sums: NodeSums,
    min_gain: float,
) -> tuple[float, int, int]:
    """Return the gain and ranks of the best split by `attribute`. Ranks are 0 if none exceeds `min_gain`."""
    parameters, node_rows = splitter.parameters, splitter.node_rows
    known_count, entry_count = _sort_entries(splitter, attribute, next_ranks, rows, node_sums, min_gain)
    if known_count < 2 or get_rank(node_rows, ZERO) == get_rank(node_rows, known_count - 1):
        return min_gain, ZERO, ZERO
    totals = sum_known_rows(node_rows, node_sums, known_count, entry_count)
    if totals.weight <= MIN_SIDE_FRACTION * node_sums.weight:
        return min_gain, ZERO, ZERO
    node_purity = compute_node_purity(node_rows.labels, totals, parameters)
    min_purity = max(node_purity + min_gain, 0.0)
    if splitter.attributes.is_unordered[attribute]:
        purity, left_rank, right_rank = find_best_partition(
            node_rows, splitter.level_workspace, totals, min_purity, parameters
        )
    else:
        purity, left_rank, right_rank = _find_best_cut(node_rows, totals, min_purity, parameters)
    return purity - node_purity, left_rank, right_rank


@jit_internal_inline
def _sort_entries(
    splitter: Splitter,
    attribute: int,
    next_ranks: IntArray,
    rows: IntArray,
    node_sums: NodeSums,
    min_gain: float,
) -> tuple[int, int]:
    """Do `sort_node_rows` by `attribute`. Rows may be merged where no cut can exceed `min_gain`."""
    attributes, parameters = splitter.attributes, splitter.parameters
    ranks, value_count = attributes.ranks[attribute], ZERO + attributes.value_counts[attribute]
    if (
        parameters.is_gini
        and should_use_histogram(node_sums, value_count)
        and not attributes.is_unordered[attribute]
    ):
        entry_count = sort_candidate_rows(
            splitter.node_rows, ranks, next_ranks, value_count, rows, node_sums, min_gain, parameters.min_leaf
        )
        if entry_count:
            return entry_count, entry_count
    return sort_node_rows(splitter.node_rows, ranks, value_count, rows, node_sums.label_count)


@jit_internal_inline
def _find_best_cut(
    node_rows: SortedNodeRows, totals: NodeSums, min_purity: float, parameters: SplitParameters
) -> tuple[float, int, int]:
    """Return the purity of the first best cut and the ranks around it, or 0s if none exceeds `min_purity`."""
    left, best_purity, left_rank, right_rank = LeftSums(0.0, 0.0, 0.0, 0), min_purity, ZERO, ZERO
    min_gini_purity = (best_purity + totals.tolerance) * parameters.is_gini
    for entry in range(totals.entry_count - 1):
        left = move_example_left(node_rows.labels, left, get_example(node_rows, entry))
        if not is_gini_purity_above(min_gini_purity, left, totals):
            continue
        rank, next_rank = get_rank(node_rows, entry), get_rank(node_rows, entry + 1)
        if rank != next_rank:
            purity = compute_split_purity(node_rows.labels, left, totals, parameters)
            if purity > best_purity + totals.tolerance:
                best_purity, left_rank, right_rank = purity, rank, next_rank
                min_gini_purity = (best_purity + totals.tolerance) * parameters.is_gini
    return best_purity, left_rank, right_rank
