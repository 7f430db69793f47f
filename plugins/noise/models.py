"""Noise models composed of selectors, targets and operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from noisesweep import Corruption, NoiseModel, NoisesweepError, Table
from noisesweep.plugins._shared.core import apply_noise
from noisesweep.plugins._shared.scaling import merge_near_constant_values
from noisesweep.plugins._shared.supports import Composite, get_error_message
from noisesweep.plugins.noise.cells import CellSelector
from noisesweep.plugins.noise.operators import Operator, other_value
from noisesweep.plugins.noise.selectors import Selector
from noisesweep.plugins.noise.targets import Target

Check = Callable[[Table], object]


class NoNoise(NoiseModel):
    """No noise: the clean baseline."""

    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        return Corruption()


@dataclass(frozen=True)
class LabelNoise(Composite, NoiseModel):
    """Label noise in which `selector` selects the rows and `target` supplies their new labels.

    If `check(table)` raises a `NoisesweepError`, the table is declined with that message as the reason.
    """

    selector: Selector
    target: Target
    check: Check | None = None

    def declines(self, table: Table) -> str | None:
        if len(table.classes) < 2:
            return "needs at least two classes"
        return super().declines(table) or get_error_message(self.check, table)

    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        if level == 0 or len(table.classes) < 2:
            return Corruption()
        is_selected = self.selector(table, level, rng)
        return Corruption(y=np.where(is_selected, self.target(table, rng), table.y), chosen=is_selected)


@dataclass(frozen=True)
class AttributeNoise(Composite, NoiseModel):
    """Attribute noise in which `selector` selects cells and an operator supplies their new values.

    Missing values stay missing. `check` is as in `LabelNoise`.
    """

    selector: CellSelector
    numeric: Operator
    nominal: Operator = other_value
    check: Check | None = None

    def declines(self, table: Table) -> str | None:
        return super().declines(table) or get_error_message(self.check, table)

    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        if level == 0:
            return Corruption()
        is_selected = self.selector(table, level, rng) & ~np.isnan(table.X)
        merged_values = merge_near_constant_values(table.X)
        values = self._compute_values(
            table if merged_values is table.X else table.with_values(merged_values), level, rng
        )
        return Corruption(
            X=np.where(is_selected & (values != merged_values), values, table.X),
            chosen=is_selected.max(axis=1),
        )

    def _compute_values(self, table: Table, level: float, rng: np.random.Generator) -> np.ndarray:
        if not table.has_nominal:
            return self.numeric(table, level, rng)
        values, is_nominal = np.empty(table.X.shape), table.level_counts > 0
        for operator, column_mask in ((self.numeric, ~is_nominal), (self.nominal, is_nominal)):
            if column_mask.any():
                values[:, column_mask] = operator(table.select(np.flatnonzero(column_mask)), level, rng)
        return values


class Chain(Composite, NoiseModel):
    """Applies `models` in sequence, each at the level times its entry in `profile`, if there is one."""

    def __init__(self, *models: NoiseModel, profile: Sequence[float] | None = None) -> None:
        if profile is not None and len(profile) != len(models):
            raise NoisesweepError(
                f"Expected a profile value for each of the chain's {len(models)} models; got {len(profile)}."
            )
        self.models = models
        self.profile = (1.0,) * len(models) if profile is None else tuple(profile)

    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        noisy_table, is_selected = table, np.zeros(len(table), dtype=bool)
        annotations = None
        for model, rate in zip(self.models, self.profile, strict=True):
            result = apply_noise(model, noisy_table, level * rate, np.random.default_rng(rng.integers(2**63)))
            noisy_table, is_selected = result.table, is_selected | result.chosen
            if result.annotations is not None or result.relabelled.any():
                annotations = result.annotations  # Earlier annotations do not reflect later label noise.
        # Omit X if it is unchanged, so that results cached on the attributes stay valid.
        has_changed_values = not np.array_equal(noisy_table.X, table.X, equal_nan=True)
        return Corruption(
            y=noisy_table.y,
            X=noisy_table.X if has_changed_values else None,
            chosen=is_selected,
            annotations=annotations,
        )
