"""Assignment of rows to stratified folds that do not divide a group."""

import numpy as np

from noisesweep import IntArray


def assign_folds(
    y: IntArray, fold_count: int, rng: np.random.Generator, groups: IntArray | None = None
) -> IntArray:
    """Return each row's fold. Without groups, fold sizes differ by at most one, also within each class."""
    # Classes are numbered by their first row, so that renaming or reordering them changes no assignment.
    _, first_rows, classes = np.unique(y, return_index=True, return_inverse=True)
    classes = np.argsort(np.argsort(first_rows))[classes]
    if groups is not None and len(np.unique(groups)) < len(y):
        return _assign_groups(classes, np.unique(groups, return_inverse=True)[1], fold_count, rng)
    permutation = rng.permutation(len(y))
    fold_indices = np.empty(len(y), dtype=np.int64)
    fold_indices[permutation[np.argsort(classes[permutation], kind="stable")]] = (
        np.arange(len(y)) % fold_count
    )
    return fold_indices


def _assign_groups(y: IntArray, groups: IntArray, fold_count: int, rng: np.random.Generator) -> IntArray:
    """Assign large groups first, each to the fold that has the smallest fraction of the group's classes.

    With fewer groups than folds, the last folds stay empty.
    """
    group_sizes, class_sizes = np.bincount(groups), np.bincount(y)
    group_rows = np.split(np.argsort(groups, kind="stable"), np.cumsum(group_sizes)[:-1])
    # Without random factors, groups that all differ in size would get the same folds in every repeat.
    order = np.argsort(-group_sizes * rng.uniform(1, 2, len(group_sizes)))
    class_fractions = np.zeros((len(class_sizes), fold_count))
    row_fractions = np.zeros(fold_count)
    group_folds = np.empty(len(group_sizes), dtype=np.int64)
    for rank, group in enumerate(order.tolist()):
        labels = y[group_rows[group]]
        loads = class_fractions[labels].sum(axis=0) + row_fractions * 1e-9
        fold = group_folds[group] = rank if rank < fold_count else loads.argmin()
        np.add.at(class_fractions[:, fold], labels, 1 / class_sizes[labels])
        row_fractions[fold] += len(labels) / len(y)
    return group_folds[groups]
