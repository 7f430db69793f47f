"""Cell selectors, which return a mask of the attribute values to corrupt."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from noisesweep import BoolArray, FloatArray, Table
from noisesweep.plugins._shared.supports import Composite
from noisesweep.plugins.noise.selectors import Random, Selector

CellSelector = Callable[[Table, float, np.random.Generator], BoolArray]


@dataclass(frozen=True)
class Cells(Composite):
    """Selects rows independently for each attribute, at the level times its entry in `profile(table)`."""

    selector: Selector = field(default_factory=Random)
    profile: Callable[[Table], FloatArray] | None = None

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        rates = np.ones(len(table.attributes)) if self.profile is None else self.profile(table)
        return np.column_stack([self.selector(table, level * rate, rng) for rate in rates])


@dataclass(frozen=True)
class Rows(Composite):
    """Selects every attribute of the rows that `selector` selects."""

    selector: Selector = field(default_factory=Random)

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        return np.broadcast_to(self.selector(table, level, rng)[:, None], table.X.shape)


@dataclass(frozen=True)
class AllNumeric(Composite):
    """Selects every numeric cell, and the nominal cells that `nominal` selects."""

    nominal: CellSelector = Cells()

    def __call__(self, table: Table, level: float, rng: np.random.Generator) -> BoolArray:
        return self.nominal(table, level, rng) | (table.level_counts == 0)
