"""The summary of a data set that commands print after reading it."""

import pandas as pd

from noisesweep._utils.formatting import format_count, format_label, format_list, quote_text
from noisesweep.data.dataset import Dataset

_MAX_NOTE_COUNT = 12


def describe_dataset(dataset: Dataset, folds: int | None = None) -> str:
    """Return one line on the rows, attributes and classes, then an indented line for each note."""
    nominal_count = sum(isinstance(dtype, pd.CategoricalDtype) for dtype in dataset.X.dtypes)
    text_count = sum(isinstance(dtype, pd.StringDtype) for dtype in dataset.X.dtypes)
    missing_count = int(dataset.X.isna().to_numpy().sum())
    class_sizes = dataset.y.value_counts(sort=False)
    class_sizes = class_sizes[class_sizes > 0]
    parts = [
        format_count(len(dataset.y), "row"),
        f"{dataset.X.shape[1] - nominal_count - text_count:,} numeric and {nominal_count:,} nominal "
        "attributes",
        *([format_count(text_count, "text column")] if text_count else []),
        *([format_count(missing_count, "missing value")] if missing_count else []),
        f"{format_count(len(class_sizes), 'class')} in {quote_text(dataset.y.name)}: "
        f"{_format_sizes(class_sizes, 6)}",
    ]
    notes = list(dataset.notes[:_MAX_NOTE_COUNT])
    if len(dataset.notes) > _MAX_NOTE_COUNT:
        notes.append(f"The data set's .notes has {len(dataset.notes) - _MAX_NOTE_COUNT:,} more.")
    if len(rare_class_sizes := class_sizes[class_sizes < (folds or 2)]):
        criterion = f"fewer rows than the {folds} folds" if folds else "a single row"
        notes.append(f"Rare classes, with {criterion}: {_format_sizes(rare_class_sizes, 10)}.")
    return "\n  ".join([f"{dataset.name}: {', '.join(parts)}", *notes])


def _format_sizes(class_sizes: pd.Series, limit: int) -> str:
    return format_list((f"{format_label(label)} ({size:,})" for label, size in class_sizes.items()), limit)
