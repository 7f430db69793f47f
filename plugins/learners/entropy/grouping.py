"""C5.0's grouping of a nominal attribute's levels, by greedy merging."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline
from noisesweep.plugins.learners.entropy.arithmetic import compute_nlogn, get_nlogn
from noisesweep.plugins.learners.entropy.count_tables import CountTable
from noisesweep.plugins.learners.records import Record, Records, create_record_dtype

EPSILON = 1e-4
NO_PAIR = -1

# A level present at the node, and the group whose first level it is.
GROUP = create_record_dtype(
    weight="f8",
    weight_term="f8",  # n log2 n of the weight.
    impurity="f8",  # Entropy times weight.
    min_merge_loss="f8",  # A lower bound on the group's row of `merge_losses`.
    level="i8",
    group="i8",  # The group that currently contains this level.
    branch="i8",
)


class LevelGroups(NamedTuple):
    """The buffers for grouping one attribute. A group's index is that of its first level present at the node.

    records: one GROUP record per level.
    class_weights: (levels, classes), by group.
    active_groups: the indices of the current groups, ascending.
    merge_losses: (levels, levels), the increase in impurity from merging two groups.
    log_stirling: at [p, g], log2 of the number of ways to partition p levels into g groups.
    """

    records: Records
    class_weights: FloatArray
    active_groups: IntArray
    merge_losses: FloatArray
    log_stirling: FloatArray


class GroupingContext(NamedTuple):
    """The constants of one grouping search. A group is large if it weighs at least `min_leaf`."""

    class_count: int
    has_integer_weights: bool
    min_leaf: float
    node_weight: float
    known_impurity: float


class Partition(NamedTuple):
    """The totals of one partition of the levels. The last two fields are as in SPLIT_CANDIDATE."""

    group_count: int
    large_group_count: int
    impurity_decrease: float
    branch_terms: float


def allocate_groups(level_count: int, class_count: int) -> LevelGroups:
    records, active_groups = np.empty(level_count, dtype=GROUP), np.empty(level_count, dtype=np.uint32)
    return LevelGroups(
        records,
        np.empty((level_count, class_count)),
        active_groups,
        np.empty((level_count, level_count)),
        _build_log_stirling_table(level_count),
    )


@lru_cache(maxsize=4)
def _build_log_stirling_table(level_count: int) -> FloatArray:
    log_stirling = np.full((level_count + 1, level_count + 1), -np.inf)
    log_stirling[0, 0] = 0.0
    log_group_counts = np.log2(np.arange(1, level_count + 1))
    for p in range(1, level_count + 1):
        log_stirling[p, 1 : p + 1] = np.logaddexp2(
            log_stirling[p - 1, 1 : p + 1] + log_group_counts[:p], log_stirling[p - 1, :p]
        )
    return as_read_only(log_stirling, np.float64)


@jit_internal
def evaluate_groupings(
    candidate: Record,
    tables: FloatArray,
    count_table: CountTable,
    groups: LevelGroups,
    context: GroupingContext,
    nlogn: FloatArray,
    level_branches: IntArray,
) -> None:
    """Merge groups greedily, from one per level down to two, and store the best partition in `candidate`.

    Writes each level's branch to `level_branches`. Absent levels share a final, empty branch.
    """
    level_count, candidate.known_weight = _initialize_groups(
        tables[count_table.offset :], count_table, groups, context, nlogn
    )
    partition = _summarize_partition(groups, level_count, context)
    if level_count < 2 or not partition.large_group_count:
        return
    best_score = _update_best_partition(candidate, groups, level_count, partition, context, -np.inf)
    if level_count > 2:
        partition = _summarize_partition(
            groups, _merge_similar_groups(groups, level_count, context, nlogn), context
        )
        if partition.large_group_count >= 2 and partition.group_count < level_count:
            best_score = _update_best_partition(
                candidate, groups, level_count, partition, context, best_score
            )
        _compute_merge_losses(groups, partition.group_count, context, nlogn)
    while partition.group_count > 2:
        first_index, second_index = _find_cheapest_pair(groups, partition, context)
        if first_index == NO_PAIR:
            break
        group_count = _merge_groups(
            groups, level_count, partition.group_count, first_index, second_index, context, nlogn
        )
        _update_merge_losses(groups, group_count, groups.active_groups[first_index], context, nlogn)
        partition = _summarize_partition(groups, group_count, context)
        best_score = _update_best_partition(candidate, groups, level_count, partition, context, best_score)
    _write_branches(candidate, groups, level_count, level_branches)


@jit_internal_inline
def _initialize_groups(
    table: FloatArray,
    count_table: CountTable,
    groups: LevelGroups,
    context: GroupingContext,
    nlogn: FloatArray,
) -> tuple[int, float]:
    """Create one group per level present, and return the level count and the known weight."""
    rank_weights = table[context.class_count * count_table.stride :]
    terms = table[(context.class_count + 1) * count_table.stride :]
    level_count, known_weight = 0, 0.0
    for level in range(count_table.width):
        known_weight += rank_weights[level]
        if rank_weights[level] > EPSILON:
            group_info = groups.records[level_count]
            group_info.level = count_table.min_rank + level
            group_info.group = level_count
            groups.active_groups[level_count] = level_count
            group_info.weight = rank_weights[level]
            group_info.weight_term = get_nlogn(rank_weights[level], nlogn, context.has_integer_weights)
            group_info.impurity = group_info.weight_term - terms[level]
            for class_index in range(context.class_count):
                groups.class_weights[level_count, class_index] = table[
                    np.uint64(class_index * count_table.stride + level)
                ]
            level_count += 1
    return level_count, known_weight


@jit_internal_inline
def _summarize_partition(groups: LevelGroups, group_count: int, context: GroupingContext) -> Partition:
    impurity, branch_terms, large_group_count = 0.0, 0.0, 0
    for index in range(group_count):
        group_info = groups.records[groups.active_groups[index]]
        impurity += group_info.impurity
        branch_terms += group_info.weight_term
        large_group_count += group_info.weight >= context.min_leaf
    return Partition(group_count, large_group_count, context.known_impurity - impurity, branch_terms)


@jit_internal
def _update_best_partition(
    candidate: Record,
    groups: LevelGroups,
    level_count: int,
    partition: Partition,
    context: GroupingContext,
    best_score: float,
) -> float:
    """Store `partition` if its penalised gain ratio is at least `best_score`, and return the higher score."""
    penalty = groups.log_stirling[level_count, partition.group_count]
    split_information = (
        compute_nlogn(context.node_weight)
        - partition.branch_terms
        - compute_nlogn(context.node_weight - candidate.known_weight)
    )
    score = (partition.impurity_decrease - penalty) / split_information
    if not score >= best_score:
        return best_score
    candidate.is_valid = True
    candidate.branch_terms = partition.branch_terms
    candidate.branch_count = partition.group_count
    candidate.gain = partition.impurity_decrease / context.node_weight - penalty / candidate.known_weight
    for branch in range(partition.group_count):
        groups.records[groups.active_groups[branch]].branch = branch
    for group_info in groups.records[:level_count]:
        group_info.branch = groups.records[np.uint64(group_info.group)].branch
    return score


@jit_internal_inline
def _write_branches(
    candidate: Record, groups: LevelGroups, level_count: int, level_branches: IntArray
) -> None:
    for level in range(len(level_branches)):
        level_branches[level] = candidate.branch_count
    for group_info in groups.records[:level_count]:
        level_branches[group_info.level] = group_info.branch
    candidate.branch_count += level_count < len(level_branches)


@jit_internal_inline
def _merge_similar_groups(
    groups: LevelGroups, level_count: int, context: GroupingContext, nlogn: FloatArray
) -> int:
    """Merge into each group the later ones with the same class fractions, and return the group count."""
    first_index, group_count = 0, level_count
    while first_index < group_count:
        second_index = first_index + 1
        while second_index < group_count:
            if _has_same_distribution(
                groups,
                groups.active_groups[first_index],
                groups.active_groups[second_index],
                context.class_count,
            ):
                group_count = _merge_groups(
                    groups, level_count, group_count, first_index, second_index, context, nlogn
                )
            else:
                second_index += 1
        first_index += 1
    return group_count


@jit_internal_inline
def _has_same_distribution(groups: LevelGroups, group: int, other_group: int, class_count: int) -> bool:
    weight, other_weight = groups.records[group].weight, groups.records[other_group].weight
    for class_index in range(class_count):
        if (
            abs(
                groups.class_weights[group, class_index] / weight
                - groups.class_weights[other_group, class_index] / other_weight
            )
            > 0.001
        ):
            return False
    return True


@jit_internal_inline
def _compute_merged_impurity(
    groups: LevelGroups, group: int, other_group: int, context: GroupingContext, nlogn: FloatArray
) -> float:
    weight, terms = 0.0, 0.0
    for class_index in range(context.class_count):
        class_weight = (
            groups.class_weights[group, class_index] + groups.class_weights[other_group, class_index]
        )
        weight += class_weight
        terms += get_nlogn(class_weight, nlogn, context.has_integer_weights)
    return get_nlogn(weight, nlogn, context.has_integer_weights) - terms


@jit_internal_inline
def _compute_merge_losses(
    groups: LevelGroups, group_count: int, context: GroupingContext, nlogn: FloatArray
) -> None:
    for index in range(group_count if group_count > 2 else 0):
        groups.records[groups.active_groups[index]].min_merge_loss = -np.inf
        for later_index in range(index + 1, group_count):
            _set_merge_loss(
                groups, groups.active_groups[index], groups.active_groups[later_index], context, nlogn
            )


@jit_internal_inline
def _update_merge_losses(
    groups: LevelGroups, group_count: int, merged_group: int, context: GroupingContext, nlogn: FloatArray
) -> None:
    for index in range(group_count if group_count > 2 else 0):
        other_group = groups.active_groups[index]
        if other_group != merged_group:
            _set_merge_loss(
                groups, min(other_group, merged_group), max(other_group, merged_group), context, nlogn
            )


@jit_internal
def _set_merge_loss(
    groups: LevelGroups, group: int, other_group: int, context: GroupingContext, nlogn: FloatArray
) -> None:
    group_info = groups.records[group]
    loss = (
        _compute_merged_impurity(groups, group, other_group, context, nlogn)
        - group_info.impurity
        - groups.records[other_group].impurity
    )
    groups.merge_losses[group, other_group] = loss
    group_info.min_merge_loss = min(group_info.min_merge_loss, loss)


@jit_internal_inline
def _find_cheapest_pair(
    groups: LevelGroups, partition: Partition, context: GroupingContext
) -> tuple[int, int]:
    """Return the indices in `active_groups` of the pair with the lowest merge loss, or NO_PAIR for both.

    The last two large groups are never merged.
    """
    first_index, second_index, loss_limit = NO_PAIR, NO_PAIR, partition.impurity_decrease
    margin = EPSILON * context.node_weight
    weight_limit = context.min_leaf if partition.large_group_count == 2 else np.inf
    for index in range(partition.group_count - 1):
        group = groups.active_groups[index]
        group_info, min_loss = groups.records[group], np.inf
        if group_info.min_merge_loss < loss_limit:
            for later_index in range(index + 1, partition.group_count):
                other_group = groups.active_groups[np.uint64(later_index)]
                loss = groups.merge_losses[group, other_group]
                min_loss = min(min_loss, loss)
                if (
                    loss < loss_limit
                    and min(group_info.weight, groups.records[other_group].weight) < weight_limit
                ):
                    first_index, second_index, loss_limit = index, later_index, loss - margin
            group_info.min_merge_loss = min_loss
    return first_index, second_index


@jit_internal
def _merge_groups(
    groups: LevelGroups,
    level_count: int,
    group_count: int,
    first_index: int,
    second_index: int,
    context: GroupingContext,
    nlogn: FloatArray,
) -> int:
    """Merge the active group at `second_index` into that at `first_index`, and return the group count."""
    group, other_group = groups.active_groups[first_index], groups.active_groups[second_index]
    group_info = groups.records[group]
    group_info.impurity = _compute_merged_impurity(groups, group, other_group, context, nlogn)
    group_info.weight += groups.records[other_group].weight
    group_info.weight_term = get_nlogn(group_info.weight, nlogn, context.has_integer_weights)
    for class_index in range(context.class_count):
        groups.class_weights[group, class_index] += groups.class_weights[other_group, class_index]
    for member in groups.records[other_group:level_count]:
        member.group = group if member.group == other_group else member.group
    later_groups = groups.active_groups[second_index:group_count]
    for index in range(len(later_groups) - 1):
        later_groups[index] = later_groups[index + 1]
    return group_count - 1
