"""The inputs that a component requires (`needs`) and the outputs that it adds (`provides`)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisesweep.errors import PluginError


def list_required_inputs(component: object) -> frozenset[str]:
    """Return the names in `needs` of a component and of the estimator that it wraps, if any."""
    inner = getattr(component, "estimator", None)
    names = frozenset(getattr(component, "needs", ()))
    return names if inner is None else names | list_required_inputs(inner)


def list_provided_outputs(component: object) -> frozenset[str]:
    """Return the names in a component's `provides`."""
    return frozenset(getattr(component, "provides", ()))


def collect_outputs(component: object) -> dict[str, NDArray[Any]]:
    """Return the validated arrays in `outputs_` of a component that has run."""
    outputs = {name: np.array(value) for name, value in getattr(component, "outputs_", {}).items()}
    for name, array in outputs.items():
        if name not in list_provided_outputs(component):
            raise PluginError(f"set outputs_[{name!r}], but its `provides` does not contain {name!r}.")
        if array.dtype.kind not in "biuf":
            raise PluginError(f"expected numbers or booleans in outputs_[{name!r}]; got dtype={array.dtype}.")
        array.flags.writeable = False
    return outputs
