"""The input of a report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, eq=False)
class ReportInput:
    """The exported table, whether higher is better for each metric, and the options in docs/report.md.

    When `cells` holds one protocol of a report, `all_cells` holds the cells of all its protocols.
    """

    cells: pd.DataFrame
    metrics: Mapping[str, bool]
    folds: Callable[[], pd.DataFrame] | None = None
    members: Callable[[], pd.DataFrame] | None = None
    published: str | None = None
    command: str = ""
    config: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    title: str = ""
    twins: Mapping[str, str] = field(default_factory=dict)
    predictions: Callable[[], pd.DataFrame] | None = None
    own_data: bool = False
    metric: str | None = None
    control: str | None = None
    nemenyi: bool = False
    digits: int | None = None
    percent: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    width: float | str | None = None
    all_cells: pd.DataFrame | None = None
