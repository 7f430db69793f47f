"""The plain-text tables that are printed at the end of a sweep."""

import numpy as np

from noisesweep._utils.formatting import format_count
from noisesweep.plugins.report_sections.formatting import (
    format_level,
    format_measure_name,
    join_names,
    replace_control_characters,
)
from noisesweep.plugins.report_sections.score_array import ScoreArray

MAX_TABLES = 4
MAX_ROWS = 16
MAX_COLUMNS = 11


def format_text_tables(arrays: list[ScoreArray]) -> str:
    """Return the mean of each method at each level of `arrays`, as plain text."""
    tables = [_format_text_table(array) for array in arrays[:MAX_TABLES]]
    if len(arrays) > MAX_TABLES:
        tables.append(f"The report has {format_count(len(arrays) - MAX_TABLES, 'more table')}.")
    return "\n\n".join(tables)


def _format_text_table(array: ScoreArray) -> str:
    datasets = (
        array.datasets[0] if len(array.datasets) == 1 else format_count(len(array.datasets), "data set")
    )
    methods, level_indices = array.select_best_methods(MAX_ROWS), array.select_levels(MAX_COLUMNS)
    name_width = max(len(array.methods[method]) for method in methods)
    heads = [f"{format_level(array.levels[index]):>7}" for index in level_indices]

    def format_line(name: str, texts: list[str]) -> str:
        entries = (text.rjust(len(head)) for text, head in zip(texts, heads, strict=True))
        return " ".join([name.ljust(name_width), *entries])

    lines = [
        f"Mean {format_measure_name(array.measure)} on {datasets}, {array.scenario.title}",
        format_line("", heads),
    ]
    for method in methods:
        texts = ["-" if np.isnan(mean) else f"{mean:.4f}" for mean in array.means[level_indices, method]]
        lines.append(format_line(array.methods[method], texts))
    if len(methods) < len(array.methods):
        lines.append(f"These are the best {len(methods)} of {len(array.methods)} methods.")
    if len(level_indices) < len(array.levels):
        lines.append(f"These are {len(level_indices)} of {len(array.levels)} levels.")
    if array.excluded_datasets:
        lines.append(f"Left out, as some cells have no score: {join_names(array.excluded_datasets)}.")
    return "\n".join(map(replace_control_characters, lines))
