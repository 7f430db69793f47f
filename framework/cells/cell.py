"""A cell: a data set's splits, and one configured component on each axis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from noisesweep.cells.digests import compute_content_digest, compute_digest
from noisesweep.cells.splits import LoadedData, Splits
from noisesweep.components.declarations import list_required_inputs
from noisesweep.dependencies.fingerprint import Fingerprint
from noisesweep.kinds import AXES, NONE, Kind

# The exported columns that identify a cell, in order, apart from its parameters and protocol.
LEADING_COLUMNS = ["dataset", *(kind.key for kind in AXES if kind.role != "protocol")]
LEADING_COLUMNS.insert(LEADING_COLUMNS.index(Kind.NOISE.key) + 1, "level")
PRIVILEGED_COLUMN = "privileged_inputs"
# A parameter with this value gets each cell's noise level, and is exported as this text.
LEVEL_TEMPLATE = "${level}"


class Status(StrEnum):
    PENDING = "pending"
    FINISHED = "finished"
    DECLINED = "declined"
    FAILED = "failed"


class SearchSpace(NamedTuple):
    """A tuner's candidates, each as its parameter values and its components, and its inner splitter."""

    candidates: tuple[tuple[Mapping[str, Any], Mapping[Kind, ConfiguredComponent]], ...]
    splitter: ConfiguredComponent


@dataclass(frozen=True, eq=False)
class ConfiguredComponent:
    """A built component with its parameters.

    name: the registered name, from which seeds derive. display_name: its name in the results.
    parameters: all of them, as plain values. explicit_parameters: the names of those that the user set.
    level_parameters: the names of those that follow the noise level.
    options: the parameters that its kind defines, which the core applies.
    code: the fingerprint of the component and all that it holds.
    version: a digest of the component alone, ending in `*` if it is user code.
    """

    kind: Kind
    name: str
    display_name: str
    parameters: Mapping[str, Any]
    explicit_parameters: frozenset[str]
    level_parameters: frozenset[str]
    instance: Any
    code: Fingerprint
    version: str
    options: Mapping[str, Any]
    search_space: SearchSpace | None = None

    def __str__(self) -> str:
        return f"{self.kind.noun} {self.display_name!r}"

    @property
    def is_none(self) -> bool:
        return self.name == NONE

    @cached_property
    def digest(self) -> str:
        if self.is_none:
            return compute_digest(self.name)
        return compute_digest(
            self.name, self.display_name, self.parameters, sorted(self.level_parameters), self.code.digest
        )

    @cached_property
    def label(self) -> str:
        return f"{self.kind.key}={self.display_name} {compute_digest(self.parameters)[:8]}"

    @cached_property
    def exported_parameters(self) -> Mapping[str, Any]:
        return {**self.parameters, **dict.fromkeys(self.level_parameters, LEVEL_TEMPLATE)}

    @cached_property
    def title(self) -> str:
        values = ", ".join(
            f"{name}={self.exported_parameters[name]}" for name in sorted(self.explicit_parameters)
        )
        return f"{self.display_name}({values})" if values else self.display_name

    @cached_property
    def uses_noise_rate(self) -> bool:
        """Whether it is part of a method, and is told the true noise rate or the level."""
        is_told = bool(self.level_parameters) or "noise_rate" in list_required_inputs(self.instance)
        return is_told and self.kind.role == "method"


@dataclass(eq=False)
class Cell:
    """One configuration of a sweep, with all its folds.

    level: None under a noise model that takes no level. twin: the same cell without noise.
    key: assigned by the store. Unlike `config_hash`, it differs between versions of the cell's dependencies.
    """

    splits: Splits
    components: Mapping[Kind, ConfiguredComponent]
    level: float | None
    twin: Cell | None = None
    key: str = field(default="", init=False)

    @property
    def data(self) -> LoadedData:
        return self.splits.data

    @cached_property
    def config_hash(self) -> str:
        """A digest of the configuration. The splitter's code is covered by the digest of its splits."""
        digests = [
            component.label if kind.role == "protocol" else component.digest
            for kind, component in self.components.items()
        ]
        return compute_digest(
            self.splits.key, self.splits.protocol.inject, self.splits.notes, self.level, digests
        )

    def get_columns(self) -> dict[str, Any]:
        """Return the columns that identify the cell in exports and in MLflow."""
        used = [
            component
            for kind, component in self.components.items()
            if not (kind.optional and component.is_none)
        ]
        names: dict[str, Any] = {component.kind.key: component.display_name for component in used}
        names |= {"dataset": self.data.name, "level": self.level}
        columns = {column: names[column] for column in LEADING_COLUMNS if column in names} | names
        for component in used:
            columns |= {
                f"{component.kind.key}.{name}": value for name, value in component.exported_parameters.items()
            }
        if self._uses_noise_rate:
            columns[PRIVILEGED_COLUMN] = "noise_rate"
        columns |= {f"protocol.{name}": value for name, value in vars(self.splits.protocol).items()}
        return columns | {"seed": self.splits.seed}

    def get_versions(self) -> dict[str, str]:
        """Return the version of each component and of the data. A later cell with others supersedes this."""
        versions = {
            component.label: component.version
            for kind, component in self.components.items()
            if not component.is_none and kind.role != "protocol"
        }
        if self.data.source is not None:
            versions[f"dataset={compute_digest(self.data.source)[:8]}"] = self.data.digest[:8]
        return versions

    @property
    def content(self) -> str:
        return self.data.table.cached(compute_content_digest)

    @property
    def explicit_columns(self) -> list[str]:
        """The exported columns of the parameters that the user set."""
        columns = [
            f"{kind.key}.{name}"
            for kind, component in self.components.items()
            for name in sorted(component.explicit_parameters)
        ]
        return [*columns, PRIVILEGED_COLUMN] if self._uses_noise_rate else columns

    @property
    def title(self) -> str:
        """A name for messages and MLflow, such as `iris | uniform 0.2 | c45 + bagging`."""
        used = [component for component in self.components.values() if not component.is_none]
        conditions = [
            f"{component.title} {self.level:g}"
            if component.kind is Kind.NOISE and self.level
            else component.title
            for component in used
            if component.kind.role == "condition"
        ]
        if self.level == 0:
            conditions.append("clean")
        method = " + ".join(component.title for component in used if component.kind.role == "method")
        return f"{self.data.name} | {' + '.join(conditions)} | {method}"

    @property
    def _uses_noise_rate(self) -> bool:
        return any(component.uses_noise_rate for component in self.components.values())
