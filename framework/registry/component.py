"""One named component, as a hook registered it."""

import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from noisesweep._utils.parameters import get_parameters, validate_parameters
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import Kind

REQUIRED = "???"  # OmegaConf's marker for a mandatory value.

# The registry in which components look up other components by name.
CURRENT_REGISTRY: ContextVar[Any] = ContextVar("current_registry", default=None)


@dataclass(frozen=True)
class Component:
    kind: Kind
    name: str
    factory: Callable[..., Any]
    package: str
    registry: Any = field(compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.kind.noun} {self.name!r}"

    @property
    def summary(self) -> str:
        return inspect.cleandoc(self.factory.__doc__ or "").partition("\n")[0]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The default of each parameter that users can set."""
        return {
            name: REQUIRED if parameter.default is parameter.empty else parameter.default
            for name, parameter in get_parameters(self.factory).items()
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            and (self.kind, name) not in ((Kind.ENSEMBLE, "estimator"), (Kind.DATASET, "data_dir"))
        }

    @property
    def defaults(self) -> dict[str, Any]:
        """The defaults to show and record, without `random_state`, which a sweep sets for each fold."""
        return {name: default for name, default in self.parameters.items() if name != "random_state"}

    def validate_parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Validate `parameters`, and return them converted to their annotated types."""
        for name, default in self.defaults.items():
            if default is REQUIRED and name not in parameters:
                raise NoisesweepError(f"The {self} needs a value for {self.kind.key}.{name}.")
        return validate_parameters(self.factory, parameters, str(self))

    def build(self, parameters: Mapping[str, Any] | None = None) -> Any:
        token = CURRENT_REGISTRY.set(self.registry)
        try:
            return self.factory(**self.validate_parameters(parameters or {}))
        finally:
            CURRENT_REGISTRY.reset(token)
