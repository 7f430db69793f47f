"""Checks that the target column holds one class for each row."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from noisesweep import FloatArray
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import MISSING_VALUE_MARKERS
from noisesweep.plugins.formats.inference.evidence import compute_ranks
from noisesweep.plugins.formats.inference.levels import parse_level_numbers
from noisesweep.plugins.formats.inference.limits import LIMITS
from noisesweep.plugins.formats.inference.quantities import ParsedColumn
from noisesweep.plugins.formats.inference.raw import ColumnError, format_override

CLASS_NAMES = {"class", "label", "target"}
_TARGET_ADVICE = "Name the class column with target=NAME"
_MAX_ORDINAL_CLASS_COUNT = 15


def check_classes(name: str, labels: pd.Categorical, *, is_nominal: bool) -> list[str]:
    """Raise unless `labels` look like classes, and return notes. `is_nominal`: they are declared classes."""
    classes = labels.remove_unused_categories().categories.tolist()
    if len(classes) < 2:
        problem = f"every label is {quote_text(classes[0])}" if classes else "there are no labels"
        raise ColumnError(f"{problem}, and two classes are needed.", f"{_TARGET_ADVICE}.")
    numbers = np.full(1, np.nan) if is_nominal else parse_level_numbers(classes)
    is_within_limit = len(classes) <= LIMITS["classes"]
    if not is_nominal and (appearance := _describe_non_classes(numbers, len(labels))):
        remedy = f", or use {format_override('nominal', name)} if these are classes" * is_within_limit
        values = f"{len(classes):,} different values ({format_list(map(quote_text, classes), 3)})"
        problem = f"the class column looks {appearance}, with {values} in {len(labels):,} rows."
        raise ColumnError(problem, f"{_TARGET_ADVICE}{remedy}.")
    if not is_within_limit:
        raise ColumnError(f"it is over the limit of {LIMITS['classes']:,} classes.", f"{_TARGET_ADVICE}.")
    notes = []
    if len(classes) > 20 and not np.isnan(numbers).any() and name.casefold() not in CLASS_NAMES:
        advice = f"If {quote_text(name)} is continuous, name the class column with target=NAME."
        notes.append(f"The {len(classes):,} classes are all numbers. {advice}")
    if not is_nominal and (markers := sorted(MISSING_VALUE_MARKERS.intersection(classes))):
        notes.append(f"{quote_text(markers[0])} counts as a class. Write ? or nothing for a missing label.")
    return notes


def check_task_is_supported(y: pd.Series, features: Sequence[ParsedColumn]) -> None:
    """Raise if the labels `y` are sets of labels, or a regression target of integers."""
    classes, override = y.cat.categories.tolist(), format_override("nominal", str(y.name))
    if example := _find_label_set(classes):
        raise ColumnError(
            f"{quote_text(example)} holds several labels, and multi-label classification is not supported.",
            f"Make a column for each label, or use {override} to treat each distinct value as one class.",
        )
    if len(classes) <= _MAX_ORDINAL_CLASS_COUNT or np.isnan(parse_level_numbers(classes)).any():
        return
    for feature in features[:: len(features) // 100 + 1]:
        if feature.is_numeric and _has_monotonic_trend(feature.values, y.array.codes):
            raise ColumnError(
                f"the class column looks continuous: its {len(classes):,} values rise or fall with "
                f"{quote_text(feature.name)}, and regression is not supported.",
                f"{_TARGET_ADVICE}, bin the values, or use {override} if these are classes.",
            )


def _describe_non_classes(numbers: FloatArray, row_count: int) -> str | None:
    """Return what the distinct labels look like if not classes. `numbers` is NaN for those that are words."""
    class_count, numbers = len(numbers), numbers[~np.isnan(numbers)]
    is_unique = class_count == row_count > 3
    if 2 * len(numbers) <= class_count:
        return "like an id" if is_unique or class_count > max(10, row_count / 2) else None
    max_class_count = min(10, max(2, row_count / 3)) if (numbers % 1 != 0).any() else max(10, row_count / 4)
    return "continuous" if is_unique or class_count > max_class_count else None


def _find_label_set(classes: Sequence[str]) -> str | None:
    """Return a class that lists several labels which also occur in other classes, or None."""
    part_lists = [[part.strip("[](){}'\" ") for part in re.split("[;,|]", name)] for name in classes]
    part_counts = Counter(part for parts in part_lists for part in set(parts))
    compounds = {
        name: parts
        for name, parts in zip(classes, part_lists, strict=True)
        if len(parts) > 1 and not re.fullmatch(r"-?\d+,\d+|[(\[][-\d. ]+,[-\d. ]+[)\]]", name)
    }
    label_sets = [name for name, parts in compounds.items() if all(part_counts[part] > 1 for part in parts)]
    # In a product of two factors, such as male;young, no part occurs both first and later.
    first_parts = {parts[0] for parts in part_lists}
    is_unordered = any(first_parts.intersection(parts[1:]) for parts in compounds.values())
    return label_sets[0] if is_unordered and 2 * len(label_sets) >= len(compounds) else None


def _has_monotonic_trend(values: FloatArray, codes: np.ndarray) -> bool:
    """Return whether the order of the classes explains most of the between-class variance of `values`."""
    is_present = ~np.isnan(values) & (codes >= 0)
    if not is_present.any():
        return False
    ranks, codes = compute_ranks(values[is_present]) - 0.5, codes[is_present]
    class_ranks, class_sizes = compute_ranks(codes) - 0.5, np.bincount(codes)
    variance = ranks @ ranks / len(ranks)
    trend_squares = (ranks @ class_ranks) ** 2 / max(float(class_ranks @ class_ranks), 1e-9)
    between_squares = (np.bincount(codes, ranks) ** 2 / np.maximum(class_sizes, 1)).sum()
    excess_squares = between_squares - variance * np.count_nonzero(class_sizes)
    return bool(trend_squares > max(30 * variance, 0.7 * excess_squares))
