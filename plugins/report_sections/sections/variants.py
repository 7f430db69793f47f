"""Tests between the variants of a setting, such as two strategies for the same fraction of trusted rows."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from noisesweep.kinds import NONE
from noisesweep.plugins.report_sections.aligned import AlignedResults
from noisesweep.plugins.report_sections.comparisons import (
    describe_test_columns,
    format_test_entries,
    format_test_name,
    get_test_columns,
    run_tests,
)
from noisesweep.plugins.report_sections.formatting import format_measure_name, format_p_value
from noisesweep.plugins.report_sections.layout import build_array_group, format_level_entry
from noisesweep.plugins.report_sections.score_array import ScoreArray, list_conditions
from noisesweep.report import Number, Table
from noisesweep.stats.cells import (
    format_settings,
    format_values,
    get_parameter_columns,
    relabel_cells,
)
from noisesweep.stats.paired import holm


def parse_numeric_values(values: pd.Series) -> pd.Series:
    """Return `values` as finite floats, with NaN for anything else, including booleans."""
    numbers = pd.to_numeric(values.astype(str), errors="coerce")
    return numbers.where(np.isfinite(numbers))


def build_variant_table(results: AlignedResults, kind: str) -> Table | None:
    """Test each method under each two variants of `kind` whose numeric parameters are equal."""
    if (view := _treat_variants_as_methods(results, kind)) is None:
        return None
    labels = view.cells.drop_duplicates("method").set_index("method")[["base_method", "variant"]]
    rows_by_array: dict[ScoreArray, list[list[str | Number]]] = defaultdict(list)
    p_values = []
    for array, level_index in list_conditions(view.main_arrays):
        base_methods, variants = labels.loc[array.methods].to_numpy().T
        pairs = [
            (first, second)
            for first, second in combinations(np.flatnonzero(array.has_score[level_index]), 2)
            if base_methods[first] == base_methods[second]
        ]
        if pairs:
            tests = run_tests(view, array, level_index, *np.array(pairs).T)
            level = format_level_entry(array.levels[level_index])
            for pair_index, (first, second) in enumerate(pairs):
                row = [base_methods[first], level, variants[first], variants[second]]
                rows_by_array[array].append([*row, *format_test_entries(tests, pair_index)])
                p_values.append((rows_by_array[array][-1], tests["p"][pair_index]))
    for (row, _), adjusted_p in zip(p_values, holm([p for _, p in p_values]).tolist(), strict=True):
        row.append(format_p_value(adjusted_p))
    return Table(
        f"{kind}_variants",
        f"Variants of {kind} compared, in {format_measure_name(results.metrics[0])}",
        f"Each method under one variant against itself under another. {describe_test_columns(rows_by_array)} "
        f"p is from {format_test_name(rows_by_array)}, two-sided; p Holm corrects it over the table.",
        ["Method", "Level", "Variant", "Against", *get_test_columns()],
        [build_array_group(array, list(rows)) for array, rows in rows_by_array.items()],
        label_count=2,
    )


def _treat_variants_as_methods(results: AlignedResults, kind: str) -> AlignedResults | None:
    """Move the name and the non-numeric parameters of `kind` from the setting to the method.

    Return None if `kind` has fewer than two such variants.
    """
    is_used = results.original_cells[kind] != NONE
    original_cells, cells = results.original_cells[is_used], results.cells[is_used]
    columns = get_parameter_columns(cells, kind)
    numeric_columns = [column for column in columns if parse_numeric_values(cells[column]).notna().any()]
    if (
        cells.empty
        or (variants := relabel_cells(original_cells.drop(columns=numeric_columns), [kind])[kind]).nunique()
        < 2
    ):
        return None
    settings = pd.DataFrame(
        {
            "": format_settings(cells.assign(**{kind: NONE})),
            **{
                column: [text and f"{column}={text}" for text in format_values(cells[column])]
                for column in numeric_columns
            },
        }
    )
    cells = cells.drop(columns="privileged_inputs", errors="ignore").assign(
        base_method=cells["method"],
        variant=variants,
        method=cells["method"] + " with " + variants,
        setting=[", ".join(filter(None, row)) for row in settings.to_numpy()],
        level=original_cells["level"],
    )
    return AlignedResults(replace(results.source, cells=cells, names={}))
