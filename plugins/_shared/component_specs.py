"""Parameters that name another component."""

from collections.abc import Callable
from typing import Any

from noisesweep import NoisesweepError

ComponentSpec = str | dict[str, Any]


def build_from_spec[Component](make: Callable[..., Component], spec: ComponentSpec) -> Component:
    """Call `make` with `spec`, which is a component's name or a mapping of `name` and its parameters."""
    parameters = {"name": spec} if isinstance(spec, str) else dict(spec)
    if "name" not in parameters:
        raise NoisesweepError(f"Expected a mapping with the key 'name', as in {{name: c45}}; got {spec}.")
    return make(str(parameters.pop("name")), **parameters)
