"""Display names of methods, components and data sets."""

from collections.abc import Mapping

import pandas as pd

from noisesweep import NoisesweepError
from noisesweep.kinds import NONE
from noisesweep.stats.cells import (
    COMPONENT_COLUMNS,
    METHOD_COLUMNS,
    format_settings,
    join_components,
)

ORACLE = "oracle"
PRIVILEGED_MARK = "†"


def apply_display_names(cells: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Rename `cells` by `names`, and append PRIVILEGED_MARK to the methods that use privileged inputs.

    A key of `names` is a whole method, or a component with or without its swept parameters.
    """
    cells = _rename_cells(cells, names) if names else cells
    is_privileged = cells["method"].isin(list(find_privileged_inputs(cells)))
    return cells.assign(method=cells["method"].mask(is_privileged, cells["method"] + PRIVILEGED_MARK))


def find_privileged_inputs(cells: pd.DataFrame) -> dict[str, list[str]]:
    """Return the privileged inputs of each method that uses any, except for the oracle."""
    if "privileged_inputs" not in cells:
        return {}
    cells = cells[cells["filter_name"] != ORACLE].dropna(subset="privileged_inputs")
    inputs = cells["privileged_inputs"].astype(str).str.findall(r"[\w.]+").explode().dropna()
    return {method: sorted(set(names)) for method, names in inputs.groupby(cells["method"], sort=False)}


def find_unused_names(cells: pd.DataFrame, names: Mapping[str, str]) -> list[str]:
    """Return the keys of `names` that match nothing in `cells`."""
    columns = ["method", *COMPONENT_COLUMNS, *(f"{kind}_name" for kind in COMPONENT_COLUMNS)]
    return [name for name in names if not (cells[columns] == name).any(axis=None)]


def _rename_cells(cells: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    renamed_cells = cells.copy()
    for kind in COMPONENT_COLUMNS:
        renamed_cells[kind] = [
            NONE
            if name == NONE
            else names.get(name, name.replace(bare_name, names.get(bare_name, bare_name), 1))
            for name, bare_name in zip(cells[kind], cells[f"{kind}_name"], strict=True)
        ]
    renamed_cells["setting"] = format_settings(renamed_cells)
    renamed_cells["method"] = [
        names.get(method, join_components(components))
        for method, components in zip(cells["method"], renamed_cells[METHOD_COLUMNS].to_numpy(), strict=True)
    ]
    for column in ("method", "setting", *COMPONENT_COLUMNS):
        for name, originals in cells[column].groupby(renamed_cells[column]).unique().items():
            if len(originals) > 1:
                raise NoisesweepError(
                    f"{originals[0]!r} and {originals[1]!r} would both be shown as {name!r}."
                )
    return renamed_cells
