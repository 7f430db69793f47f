"""Resolution of parameters that name classes or attributes.

An unknown name raises a `NoisesweepError`, whose message becomes the reason for declining the table.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from noisesweep import FloatArray, IntArray, NoisesweepError, Share, Table

Label = str | bool  # The command line parses a class named true as a boolean.
Order = tuple[Label, ...] | None
Profile = dict[Label, Share] | None


def find_class_indices(table: Table, labels: Iterable[Label]) -> IntArray:
    return _find_indices(labels, table.classes, "class")


def find_attribute_indices(table: Table, names: Iterable[Label]) -> IntArray:
    return _find_indices(names, [attribute.name for attribute in table.attributes], "attribute")


def resolve_class_order(table: Table, order: Order) -> IntArray:
    """Return the class indices in `order`, or in declared order if it is None."""
    if order is None:
        return np.arange(len(table.classes))
    indices = find_class_indices(table, order)
    if sorted(indices) != list(range(len(table.classes))):
        raise NoisesweepError(f"needs an order that names each of the {len(table.classes)} classes once")
    return indices


def resolve_class_profile(table: Table, profile: Profile) -> FloatArray:
    return _expand_profile(profile, find_class_indices(table, profile or ()), len(table.classes))


def resolve_attribute_profile(table: Table, profile: Profile) -> FloatArray:
    return _expand_profile(profile, find_attribute_indices(table, profile or ()), len(table.attributes))


def make_linear_profile(size: int) -> FloatArray:
    """Return the default profile: `size` equal steps up to 1."""
    return np.arange(1, size + 1) / size


def reject_duplicate_classes(groups: Iterable[Iterable[Label]], parameter: str) -> None:
    labels = [str(label) for group in groups for label in group]
    if duplicates := [label for label in labels if labels.count(label) > 1]:
        raise NoisesweepError(f"{parameter} names the class {duplicates[0]!r} more than once.")


def _expand_profile(profile: Mapping[Label, float] | None, indices: IntArray, size: int) -> FloatArray:
    if profile is None:
        return make_linear_profile(size)
    rates = np.zeros(size)
    rates[indices] = list(profile.values())
    return rates


def _find_indices(requested_names: Iterable[Label], names: Sequence[object], kind: str) -> IntArray:
    index_by_name: dict[Label, int] = {str(name): index for index, name in enumerate(names)}
    index_by_name |= {
        boolean: index_by_name[text]
        for text in list(index_by_name)
        for boolean in (True, False)
        if _is_boolean_literal(text, boolean)
    }
    keys = [name if isinstance(name, bool) else str(name) for name in requested_names]
    if unknown_keys := [key for key in keys if key not in index_by_name]:
        name_list = ", ".join(map(str, names[:10])) + (", ..." if len(names) > 10 else "")
        raise NoisesweepError(
            f"names the {kind} {unknown_keys[0]!r}, which the data lacks (it has {name_list})"
        )
    return np.array([index_by_name[key] for key in keys], dtype=np.int64)


def _is_boolean_literal(text: Label, boolean: bool) -> bool:
    return str(text).lower() == str(boolean).lower()
