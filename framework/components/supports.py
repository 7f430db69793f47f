"""A component's declaration of the data that it can handle."""

from dataclasses import dataclass

import numpy as np

from noisesweep.components.table import Table


@dataclass(frozen=True)
class Supports:
    """Set as a component's `supports`. Cells on other data are declined before the sweep starts."""

    nominal: bool = True
    missing: bool = True
    multiclass: bool = True
    max_rows: int | None = None


def get_decline_reason(component: object, table: Table) -> str | None:
    """Return the reason why `component` cannot handle `table`, or None if it can.

    A component can add other reasons with a method `declines(table) -> str | None`.
    """
    supports: Supports = getattr(component, "supports", Supports())
    if table.has_nominal and not supports.nominal:
        name = table.attributes[np.flatnonzero(table.level_counts)[0]].name
        return f"needs numeric attributes, and {name!r} is nominal"
    if not supports.missing and table.has_missing:
        return "needs complete data, and some values are missing"
    if not supports.multiclass and (class_count := np.count_nonzero(table.class_sizes)) > 2:
        return f"needs two classes, and there are {class_count}"
    if supports.max_rows is not None and len(table) > supports.max_rows:
        return f"takes at most {supports.max_rows:,} rows, and there are {len(table):,}"
    declines = getattr(component, "declines", None)
    return declines(table) if declines else None
