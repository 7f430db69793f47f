"""Conversion of Hydra's and OmegaConf's exceptions to one-line errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.grid import AXIS_KINDS, get_default_job, list_dotted_keys


@contextmanager
def convert_hydra_errors(registry: Registry) -> Iterator[None]:
    """Raise configuration errors as `NoisesweepError`, suggesting the closest name in `registry`."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise _convert_error(error, registry) from error


def _convert_error(error: Exception, registry: Registry) -> NoisesweepError:
    message = " ".join(str(error).split())
    if isinstance(error, MissingConfigException) and error.missing_cfg_file and "/" in error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if group in AXIS_KINDS:
            return registry.make_unknown_error(AXIS_KINDS[group], name, error.options or ())
        return make_unknown_name_error(group, name, error.options or ())
    if isinstance(error, OverrideParseException):
        return NoisesweepError(
            f"Cannot read {error.override!r}: {str(error).splitlines()[0]}. Write KEY=VALUE."
        )
    if match := re.match(r"Could not override '([^']+)'", message):
        parameter_keys = [
            f"{key}.{name}"
            for key, kind in AXIS_KINDS.items()
            for component in registry.get_components(kind).values()
            for name in component.defaults
        ]
        known_keys = {*list_dotted_keys(get_default_job(registry)), "experiment", *parameter_keys} - {
            match[1]
        }
        return make_unknown_name_error("key", match[1], sorted(known_keys))
    return NoisesweepError(message)
