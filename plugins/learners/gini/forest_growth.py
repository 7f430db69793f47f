"""The kernel that grows unpruned trees on random subsets of the attributes."""

from typing import NamedTuple

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline, jit_without_nrt
from noisesweep.plugins.learners.gini.bag import Bag, partition_rows
from noisesweep.plugins.learners.gini.level_sets import is_in_level_set, write_level_set
from noisesweep.plugins.learners.gini.packed_trees import PackedTrees
from noisesweep.plugins.learners.gini.random_splits import find_best_random_split
from noisesweep.plugins.learners.gini.ranked_attributes import RankedAttributes, compute_threshold
from noisesweep.plugins.learners.gini.rng import draw_integer, shuffle_prefix
from noisesweep.plugins.learners.gini.sorted_rows import ZERO, load_node
from noisesweep.plugins.learners.gini.splitter import NO_SPLIT, Split, Splitter, find_best_split
from noisesweep.plugins.learners.records import Record, Records, create_record_dtype
from noisesweep.plugins.learners.trees.arrays import LEAF

SPLIT_RECORD = create_record_dtype(node="u8", left_rank="u4", right_rank="u4", gain="f8")


class AttributeSampler(NamedTuple):
    """The random choices at a node. `attributes` holds every attribute index, and is shuffled in place."""

    attributes: IntArray
    attributes_per_split: int
    random_cuts: bool
    rng_state: IntArray


@jit_without_nrt
def grow_trees(
    splitter: Splitter,
    bag: Bag,
    sampler: AttributeSampler,
    bootstraps: IntArray,
    trees: PackedTrees,
    importances: FloatArray,
    split_records: Records,
    stack: IntArray,
) -> tuple[int, int]:
    """Grow a tree on each row of `bootstraps`. Return the used lengths of `trees.nodes` and `level_sets`.

    importances: (attributes,). Each attribute's fraction of each tree's total gain is added to it.
    split_records: scratch space for one tree's splits.
    stack: (rows, 3), scratch space for the pending nodes, each with the start and end of its rows.
    """
    node_count = level_set_size = ZERO
    for tree in range(len(bootstraps)):
        root = trees.roots[tree] = node_count
        stack[0, 0], stack[0, 1], stack[0, 2] = root, 0, _fill_bag(bag, bootstraps[tree])
        node_count, stack_size = node_count + 1, 1
        while stack_size:
            stack_size -= 1
            node_index, start, end = stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2]
            node, rows = trees.nodes[node_index], bag.rows[start:end]
            label_count = load_node(splitter.node_rows, bag.examples, rows)
            split = _find_split(splitter, sampler, rows, label_count, node_index == root)
            if split.attribute == NO_SPLIT:
                _make_leaf(node, splitter.node_rows.labels[:label_count], sampler.rng_state)
                continue
            node.attribute, node.target = split.attribute, node_count
            split_record = split_records[(node_count - root) >> 1]
            split_record.node, split_record.gain = node_index, max(split.gain, 0.0)
            split_record.left_rank, split_record.right_rank = split.left_rank, split.right_rank
            level_set_size = _assign_branches(
                splitter, split, node, trees.level_sets, level_set_size, rows, bag.branches[start:end]
            )
            middle = partition_rows(bag, start, end)
            _push_node(stack, stack_size, node_count + 1, middle, end)
            _push_node(stack, stack_size + 1, node_count, start, middle)
            node_count, stack_size = node_count + 2, stack_size + 2
        _finish_tree(splitter.attributes, trees.nodes, split_records[: (node_count - root) >> 1], importances)
    return node_count, level_set_size


@jit_internal_inline
def _push_node(stack: IntArray, stack_size: int, node_index: int, start: int, end: int) -> None:
    stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2] = node_index, start, end


@jit_internal_inline
def _fill_bag(bag: Bag, bootstrap: IntArray) -> int:
    """Count each row's copies in `bootstrap`, and list the distinct rows in `bag`. Return their number."""
    for row in range(len(bag.examples)):
        bag.examples[row].copies = 0
    for row in bootstrap:
        bag.examples[row].copies += 1
    row_count = 0
    for row in range(len(bag.examples)):
        bag.examples[row].weight = bag.examples[row].copies
        bag.rows[row_count] = row
        row_count += bag.examples[row].copies > 0
    return row_count


@jit_internal_inline
def _find_split(
    splitter: Splitter, sampler: AttributeSampler, rows: IntArray, label_count: int, is_root: bool
) -> Split:
    """Return the loaded node's best split by a random sample of the attributes.

    A root samples again until it can be split, since a tree of one leaf only votes for the majority class.
    """
    split, remaining_attributes = Split(ZERO + NO_SPLIT, ZERO, ZERO, 0.0), sampler.attributes
    while label_count > 1 and len(remaining_attributes):
        candidates = remaining_attributes[: sampler.attributes_per_split]
        shuffle_prefix(remaining_attributes, len(candidates), sampler.rng_state)
        if sampler.random_cuts:
            split = find_best_random_split(splitter, rows, label_count, candidates, sampler.rng_state)
        else:
            split = find_best_split(splitter, rows, label_count, candidates)
        if split.attribute != NO_SPLIT or not is_root:
            break
        remaining_attributes = remaining_attributes[sampler.attributes_per_split :]
    return split


@jit_internal_inline
def _make_leaf(node: Record, labels: Records, rng_state: IntArray) -> None:
    """Make `node` a leaf that predicts the class of highest weight in `labels`. Ties are broken at random."""
    node.attribute, node.value, tie_count = LEAF, 0.0, ZERO
    for label in range(len(labels)):
        sums = labels[label]
        if sums.node_weight >= node.value:
            tie_count = tie_count + 1 if sums.node_weight == node.value else 1
            if tie_count == 1 or draw_integer(tie_count, rng_state) == 0:
                node.target, node.value = sums.class_index, sums.node_weight


@jit_internal_inline
def _assign_branches(
    splitter: Splitter,
    split: Split,
    node: Record,
    level_sets: IntArray,
    level_set_size: int,
    rows: IntArray,
    branches: IntArray,
) -> int:
    """Write the `branches` of `rows`, and append any level set of `split`. Return `level_set_size`."""
    ranks = splitter.attributes.ranks[split.attribute]
    if not splitter.attributes.is_unordered[split.attribute]:
        for index in range(len(rows)):
            branches[index] = ranks[rows[index]] > split.left_rank
        return level_set_size
    node.value = start = level_set_size
    end = write_level_set(splitter.level_workspace.level_branches[: split.right_rank], level_sets, start)
    for index in range(len(rows)):
        branches[index] = is_in_level_set(level_sets, start, ZERO + ranks[rows[index]])
    return end


@jit_internal_inline
def _finish_tree(
    attributes: RankedAttributes, nodes: Records, split_records: Records, importances: FloatArray
) -> None:
    """Add a tree's gains to `importances`, and set the thresholds of its `nodes`.

    The thresholds are computed in one loop, in which the cache misses on `attributes.values` overlap.
    """
    total_gain = 1e-300
    for index in range(len(split_records)):
        total_gain += split_records[index].gain
    for index in range(len(split_records)):
        split, node = split_records[index], nodes[split_records[index].node]
        attribute = ZERO + node.attribute
        importances[attribute] += split.gain / total_gain
        if not attributes.is_unordered[attribute]:
            left_rank, right_rank = ZERO + split.left_rank, ZERO + split.right_rank
            node.value = compute_threshold(attributes, attribute, left_rank, right_rank, False)
