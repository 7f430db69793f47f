"""The buffers in which the splits of one node are evaluated, and the loading of the node's rows into them."""

from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins._shared.sorting import Sorter, create_sorter
from noisesweep.plugins.learners.entropy.arithmetic import compute_impurity
from noisesweep.plugins.learners.entropy.training_data import TrainingData
from noisesweep.plugins.learners.records import Records, create_record_dtype

# A cut above `rank`: the weight on its left, and the sum of n log2 n over the class weights of both sides.
CUT_POINT = create_record_dtype(left_weight="f8", class_terms="f8", rank="i8")

# The best split of one attribute.
SPLIT_CANDIDATE = create_record_dtype(
    known_weight="f8",  # The weight of the rows whose value is known.
    impurity_decrease="f8",  # The information gain times the node's weight, before any penalty.
    branch_terms="f8",  # The sum of n log2 n over the branch weights.
    half_range="f8",  # Half the range of the values at the node; the full range could overflow.
    gain="f8",
    cut_count="i8",  # The number of admissible cuts.
    left_rank="i8",  # The ranks on either side of the best cut.
    right_rank="i8",
    branch_count="i8",
    is_valid="?",
)

# Row subsets, as indices into the splitter's arrays: all the node's rows, and those with a known value.
ALL, KNOWN = 0, 1
LEFT, RIGHT = 2, 3  # Indices into `Splitter.class_weights`, for the running sums of a scan.


class Splitter(NamedTuple):
    """The buffers for finding the best split of a node.

    row_classes, row_weights: (2, rows), the class index and weight of each row, for ALL and KNOWN.
    class_weights: (4, classes), by class index, for ALL, KNOWN, LEFT and RIGHT.
    class_indices: for each label, its index among the classes present at the node.
    sorter: the ranks of one attribute, and the buffers to sort them.
    tables: the memory of all count tables. The shared nominal table is at offset 0, a temporary table at
        `scratch_offset`, and the shared numeric table at `numeric_table_offset`.
    """

    row_classes: IntArray
    row_weights: FloatArray
    class_weights: FloatArray
    class_indices: IntArray
    sorter: Sorter
    points: Records
    candidates: Records
    tables: FloatArray
    scratch_offset: int
    numeric_table_offset: int


class NodeSummary(NamedTuple):
    """The totals of the loaded node. With `has_integer_weights`, `nlogn` covers every sum of its weights."""

    class_count: int
    weight: float
    impurity: float
    has_integer_weights: bool


class KnownRows(NamedTuple):
    """The rows with a known value, as the subset ALL or KNOWN. Their ranks span `width` from `min_rank`."""

    subset: int
    row_count: int
    min_rank: int
    width: int


def allocate_splitter(data: TrainingData) -> Splitter:
    row_count, class_count = len(data.rows), len(data.cost_multipliers)
    table_height = min(class_count, row_count) + 2
    scratch_offset = table_height * data.nominal_layout.width
    numeric_table_offset = scratch_offset + max(
        table_height * (data.max_level_count + 1), 12 * row_count + 1024
    )
    cell_count = numeric_table_offset + min(
        table_height * data.numeric_layout.width, 12 * data.numeric_layout.row_columns.size + 1024
    )
    return Splitter(
        np.empty((2, row_count), dtype=np.uint32),
        np.empty((2, row_count)),
        np.empty((4, class_count)),
        np.empty(class_count, dtype=np.uint32),
        create_sorter(row_count),
        np.empty(row_count + 1, dtype=CUT_POINT),
        np.empty(len(data.attributes), dtype=SPLIT_CANDIDATE),
        np.empty(cell_count),
        scratch_offset,
        numeric_table_offset,
    )


@jit_internal_inline
def load_node(data: TrainingData, splitter: Splitter, rows: IntArray, weights: FloatArray) -> NodeSummary:
    """Load the `rows` and class `weights` of a node into `splitter`."""
    class_count = assign_class_indices(weights, splitter.class_indices)
    is_integer = load_rows(data, splitter, rows, splitter.class_indices)
    return load_class_weights(data, splitter, weights, splitter.class_indices, class_count, is_integer)


@jit_internal_inline
def assign_class_indices(weights: FloatArray, class_indices: IntArray) -> int:
    """Fill `class_indices` for the classes of positive weight, and return their count."""
    class_count = 0
    for label in range(len(weights)):
        class_indices[label] = class_count if weights[label] > 0 else 0
        class_count += weights[label] > 0
    return class_count


@jit_internal
def load_rows(data: TrainingData, splitter: Splitter, rows: IntArray, class_indices: IntArray) -> bool:
    """Load the class indices and weights of `rows`. Return whether `data.nlogn` covers all their sums."""
    total, is_integer = 0.0, True
    for index in range(len(rows)):
        weight = data.row_weights[rows[index]]
        splitter.row_classes[ALL, index] = class_indices[np.uint32(data.y[rows[index]])]
        splitter.row_weights[ALL, index] = weight
        total += weight
        is_integer &= weight == np.floor(weight)
    return is_integer and total < len(data.nlogn)


@jit_internal
def load_class_weights(
    data: TrainingData,
    splitter: Splitter,
    weights: FloatArray,
    class_indices: IntArray,
    class_count: int,
    is_integer: bool,
) -> NodeSummary:
    """Load the class `weights`, reindexed by `class_indices`, and return the node's summary."""
    total, class_weights = 0.0, splitter.class_weights[ALL, :class_count]
    for class_index in range(class_count):
        class_weights[class_index] = 0.0
    for label in range(len(weights)):
        # Scaling a weight in `enter_child` and restoring it can leave a rounding error.
        class_weights[class_indices[label]] += np.rint(weights[label]) if is_integer else weights[label]
        total += weights[label]
    return NodeSummary(
        class_count, total, compute_impurity(class_weights, data.nlogn, is_integer), is_integer
    )


@jit_internal_inline
def gather_ranks(
    data: TrainingData, splitter: Splitter, rows: IntArray, summary: NodeSummary, attribute: int
) -> KnownRows:
    """Copy the known ranks of `attribute` for the loaded `rows` to `splitter.sorter`."""
    column, ranks = data.ranks[attribute], splitter.sorter.ranks
    missing_rank = np.int32(data.attributes[attribute].rank_count)
    min_rank, max_rank = missing_rank, np.int32(0)
    for index in range(len(rows)):
        ranks[index] = rank = column[rows[index]]
        min_rank, max_rank = min(min_rank, rank), max(max_rank, rank)
    subset, known_count = ALL, len(rows)
    if min_rank < max_rank == missing_rank:
        subset = KNOWN
        known_count, max_rank = _load_known_rows(splitter, known_count, missing_rank, summary.class_count)
    return KnownRows(subset, known_count, np.int64(min_rank), np.int64(max_rank) - min_rank + 1)  # type: ignore[arg-type]


@jit_internal
def _load_known_rows(
    splitter: Splitter, row_count: int, missing_rank: np.int32, class_count: int
) -> tuple[int, np.int32]:
    """Load the subset KNOWN, and return its row count and highest rank."""
    ranks = splitter.sorter.ranks
    row_classes = splitter.row_classes
    weights = splitter.row_weights
    class_weights = splitter.class_weights[KNOWN]
    for class_index in range(class_count):
        class_weights[class_index] = 0.0
    known_count, max_rank = 0, np.int32(0)
    for index in range(row_count):
        rank = ranks[index]
        class_index = row_classes[ALL, index]
        weight = weights[ALL, index]
        target_index = np.uint64(known_count)
        ranks[target_index] = rank
        row_classes[KNOWN, target_index] = class_index
        weights[KNOWN, target_index] = weight
        class_weights[class_index] += weight * (rank != missing_rank)
        known_count += rank != missing_rank
    for index in range(known_count):
        max_rank = max(max_rank, ranks[index])
    return known_count, max_rank
