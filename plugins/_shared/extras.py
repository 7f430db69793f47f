"""Optional libraries, each installed by the extra of the same name."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from noisesweep import NoisesweepError


def get_missing_extra_reason(library: str) -> str | None:
    """Return the decline reason if `library` is not installed, and otherwise None."""
    if find_spec(library) is None:
        return f"needs {library}, which is not installed; install the extra noisesweep[{library}]"
    return None


def import_extra(module: str, component_name: str) -> Any:
    if reason := get_missing_extra_reason(module.partition(".")[0]):
        raise NoisesweepError(f"{component_name} {reason}.")
    return import_module(module)
