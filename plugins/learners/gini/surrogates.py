"""CART's tests: routing rows by them, and finding the surrogates that replace a test on a missing value."""

from typing import NamedTuple

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.gini.bag import Bag
from noisesweep.plugins.learners.gini.cart_arrays import CartArrays, TrainingData
from noisesweep.plugins.learners.gini.level_partitions import LevelWorkspace, group_entries_by_level
from noisesweep.plugins.learners.gini.ranked_attributes import compute_threshold
from noisesweep.plugins.learners.gini.sorted_rows import (
    ZERO,
    SortedNodeRows,
    get_example,
    get_rank,
    sort_node_rows,
)
from noisesweep.plugins.learners.gini.splitter import Split, Splitter
from noisesweep.plugins.learners.records import Record
from noisesweep.plugins.learners.trees.arrays import BY_THRESHOLD, NO_BRANCH
from noisesweep.plugins.learners.trees.routing import select_test_branch

# In the surrogate search, a row's label is its branch under the primary test, or UNROUTED_LABEL.
UNROUTED_LABEL = 2
BRANCH_LABEL_COUNT = 3
MIN_COPIES = 2
AGREEMENT_TOLERANCE = 1e-10


class BranchSums(NamedTuple):
    """The weights and copies of some rows, by their branch under the primary test."""

    left_weight: float
    right_weight: float
    left_copies: int
    right_copies: int


@jit_without_nrt
def route_rows(tree: CartArrays, X: FloatArray, row_nodes: IntArray) -> None:
    """Write the final node of each row of `X` to `row_nodes`.

    It is a leaf, unless no test at a node can route the row and the node's children are equally large.
    """
    for row in range(len(X)):
        node_index = ZERO
        while tree.nodes[node_index].first_child:
            branch = select_branch(tree, node_index, X, row)
            if branch == NO_BRANCH:
                branch = tree.nodes[node_index].default_branch
                if branch == NO_BRANCH:
                    break
            node_index = tree.nodes[node_index].first_child + branch
        row_nodes[row] = node_index


@jit_internal_inline
def select_branch(tree: CartArrays, node_index: int, X: FloatArray, row: int) -> int:
    """Return the branch of `X[row]` under the node's first test that can route it, or else NO_BRANCH."""
    for index in range(1 + max(tree.nodes[node_index].surrogate_count, 0)):
        test = tree.tests[node_index, index]
        branch = select_test_branch(
            X[row, test.attribute], test.threshold, test.level_start, tree.level_branch
        )
        if branch != NO_BRANCH:
            return branch ^ test.is_flipped
    return NO_BRANCH


@jit_internal_inline
def select_majority_branch(left_weight: float, right_weight: float) -> int:
    return NO_BRANCH if left_weight == right_weight else (1 if right_weight > left_weight else 0)


@jit_internal
def write_test(splitter: Splitter, split: Split, tree: CartArrays, test: Record) -> None:
    """Write `split` to `test`, and append any partition of levels to `tree.level_branch`."""
    attributes, attribute = splitter.attributes, split.attribute
    test.attribute, test.is_flipped, test.level_start, test.threshold = attribute, 0, BY_THRESHOLD, 0.0
    if not attributes.is_unordered[attribute]:
        is_strict = not attributes.is_ordinal[attribute]
        test.threshold = compute_threshold(
            attributes, attribute, split.left_rank, split.right_rank, is_strict
        )
        return
    test.level_start = tree.level_branch_size[0]
    tree.level_branch_size[0] += attributes.value_counts[attribute]
    for level in range(attributes.value_counts[attribute]):
        tree.level_branch[test.level_start + level] = NO_BRANCH
    for level_branch in splitter.level_workspace.level_branches[: split.right_rank]:
        tree.level_branch[test.level_start + (level_branch >> 1)] = level_branch & 1


@jit_internal
def find_surrogates(
    splitter: Splitter, bag: Bag, data: TrainingData, tree: CartArrays, node_index: int
) -> None:
    """Store the tests that agree best with the node's primary test, and better than its majority branch."""
    attributes, node_rows = splitter.attributes, splitter.node_rows
    node, tests = tree.nodes[node_index], tree.tests[node_index]
    node.surrogate_count = 0
    if len(tests) == 1:
        return
    rows = bag.rows[node.start : node.end]
    for index in range(len(rows)):
        row, example = ZERO + rows[index], node_rows.examples[index]
        branch = select_branch(tree, node_index, data.X, row)
        example.label = UNROUTED_LABEL if branch == NO_BRANCH else branch
        example.copies, example.weight = bag.examples[row].copies, data.weights[row]
    for attribute in range(len(attributes.value_counts)):
        if attribute == tests[0].attribute:
            continue
        ranks, missing_rank = attributes.ranks[attribute], ZERO + attributes.value_counts[attribute]
        entry_count = sort_node_rows(node_rows, ranks, missing_rank, rows, ZERO + BRANCH_LABEL_COUNT)[0]
        if attributes.is_unordered[attribute]:
            agreement, is_flipped, left_rank, right_rank = _find_surrogate_partition(
                node_rows, splitter.level_workspace, entry_count, node.first_branch
            )
        else:
            agreement, is_flipped, left_rank, right_rank = _find_surrogate_cut(node_rows, entry_count)
        is_full = node.surrogate_count == len(tests) - 1
        min_agreement = tests[node.surrogate_count].agreement if is_full else node.majority_weight
        if agreement <= min_agreement * (1 + AGREEMENT_TOLERANCE):
            continue
        index = node.surrogate_count = min(node.surrogate_count + 1, len(tests) - 1)
        while index > 1 and agreement > tests[index - 1].agreement * (1 + AGREEMENT_TOLERANCE):
            tests[index] = tests[index - 1]
            index -= 1
        write_test(splitter, Split(attribute, left_rank, right_rank, 0.0), tree, tests[index])
        tests[index].agreement, tests[index].is_flipped = agreement, is_flipped


@jit_internal_inline
def _add_entry(node_rows: SortedNodeRows, entry: int, sums: BranchSums) -> BranchSums:
    example = get_example(node_rows, entry)
    is_left, is_right = example.label == 0, example.label == 1
    return BranchSums(
        sums.left_weight + is_left * example.weight,
        sums.right_weight + is_right * example.weight,
        sums.left_copies + is_left * example.copies,
        sums.right_copies + is_right * example.copies,
    )


@jit_internal_inline
def _sum_entries(node_rows: SortedNodeRows, start: int, end: int) -> BranchSums:
    sums = BranchSums(0.0, 0.0, ZERO, ZERO)
    for entry in range(start, end):
        sums = _add_entry(node_rows, entry, sums)
    return sums


@jit_internal_inline
def _find_surrogate_cut(node_rows: SortedNodeRows, entry_count: int) -> tuple[float, int, int, int]:
    """Return the first cut of highest agreement: the agreement, `is_flipped`, and the ranks around it."""
    totals = _sum_entries(node_rows, ZERO, entry_count)
    max_copies = totals.left_copies + totals.right_copies - MIN_COPIES
    best_cut, prefix = (0.0, 0, 0, 0), BranchSums(0.0, 0.0, ZERO, ZERO)
    for entry in range(entry_count - 1):
        prefix = _add_entry(node_rows, entry, prefix)
        rank, next_rank = get_rank(node_rows, entry), get_rank(node_rows, entry + 1)
        direct_agreement = prefix.left_weight + totals.right_weight - prefix.right_weight
        flipped_agreement = prefix.right_weight + totals.left_weight - prefix.left_weight
        agreement = max(direct_agreement, flipped_agreement) * (rank != next_rank)
        copies = prefix.left_copies + prefix.right_copies
        if agreement > best_cut[0] * (1 + AGREEMENT_TOLERANCE) and MIN_COPIES <= copies <= max_copies:
            best_cut = (agreement, 1 if flipped_agreement > direct_agreement else 0, rank, next_rank)
    return best_cut


@jit_internal_inline
def _find_surrogate_partition(
    node_rows: SortedNodeRows, workspace: LevelWorkspace, entry_count: int, first_branch: int
) -> tuple[float, int, int, int]:
    """Write each level's majority branch to `level_branches`. Return the agreement, 0, 0 and their number."""
    totals = _sum_entries(node_rows, ZERO, entry_count)
    tie_branch = select_majority_branch(totals.left_weight, totals.right_weight)
    if tie_branch == NO_BRANCH:
        tie_branch = 1 - first_branch
    agreement, agreeing_copies, level_count = 0.0, 0, 0
    for index in range(group_entries_by_level(node_rows, entry_count, workspace.groups)):
        group = workspace.groups[index]
        sums = _sum_entries(node_rows, group.start, group.end)
        if sums.left_copies + sums.right_copies:
            branch = select_majority_branch(sums.left_weight, sums.right_weight)
            if branch == NO_BRANCH:
                branch = tie_branch
            agreement += sums.right_weight if branch else sums.left_weight
            agreeing_copies += sums.right_copies if branch else sums.left_copies
            workspace.level_branches[level_count] = group.level << 1 | branch
            level_count += 1
    # rpart also requires two rows that disagree, so it rejects a perfect surrogate.
    if min(agreeing_copies, totals.left_copies + totals.right_copies - agreeing_copies) < MIN_COPIES:
        agreement = 0.0
    return agreement, 0, 0, level_count
