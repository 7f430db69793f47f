"""`noisesweep.sweep`, which runs a sweep from a script or a notebook."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from noisesweep._utils.credentials import redact_credentials
from noisesweep.data.dataset import Dataset
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import NONE, Kind
from noisesweep.registry.files import create_registry
from noisesweep.registry.registry import validate_name
from noisesweep.sweeps.grid import AXIS_KINDS, OBJECT, Job, check_key, expand_grid, get_default_job
from noisesweep.sweeps.run import Origin, run_sweep
from noisesweep.sweeps.sources import NamedSource
lazy from noisesweep.config.experiments import compose_experiment, resolve_experiment_jobs

_SWEEPABLE_KEYS = ("dataset", "target", "level", "seed", "protocol", "test_set", *AXIS_KINDS)
_MAX_DISPLAYED_ELEMENTS = 30


def sweep(
    *, experiment: str | None = None, config_dir: str | os.PathLike[str] | None = None, **keys: Any
) -> pd.DataFrame:
    """Run every combination of the values, and return the exported table.

    The keys are those of `noisesweep run`. A list sweeps its key. A dotted key is passed as
    `**{"learner.confidence": [0.1, 0.25]}` or `learner__confidence=[0.1, 0.25]`, and a section as
    `protocol={"folds": 10}`. Data sets, methods and metrics may be objects instead of names; a
    mapping such as `learner={"tree": DecisionTreeClassifier()}` sets their names in the results.
    The keys override those of `experiment`, which is a preset or a file in `config_dir`/experiment.
    """
    registry = create_registry(_to_list(keys.get("plugins", [])))
    registry.report_problems()
    defaults = get_default_job(registry)
    values = {key: value for key, value in _flatten_keys(keys, defaults) if key != "plugins"}
    for key in values:
        check_key(defaults, key)
    swept = {key: _list_swept_values(key, value, defaults) for key, value in values.items()}
    if experiment is None:
        jobs = expand_grid(defaults, swept, registry)
    else:
        jobs = []
        for base, preset, preset_keys in compose_experiment(experiment, config_dir, registry):
            jobs += expand_grid(base, preset | swept, registry, set(preset_keys) - swept.keys())
        jobs = resolve_experiment_jobs(jobs, registry)
    arguments = {"experiment": experiment, "config_dir": config_dir}
    arguments = {key: value for key, value in arguments.items() if value is not None} | keys
    command = ", ".join(
        f"{key.replace('.', '__')}={_format_argument(redact_credentials(value))}"
        for key, value in arguments.items()
    )
    return run_sweep(jobs, registry, Origin(f"noisesweep.sweep({command})", "")).table


def _flatten_keys(keys: Mapping[str, Any], defaults: Job, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value with its dotted key, expanding sections and double underscores."""
    for key, value in keys.items():
        is_section = isinstance(value, Mapping) and isinstance(defaults.get(key), dict)
        if is_section and (prefix or key not in AXIS_KINDS):
            yield from _flatten_keys(value, defaults[key], f"{prefix}{key}.")
        else:
            separator_count = 2 if key.startswith("metric__") else 1
            yield prefix + (key if "." in key else key.replace("__", ".", separator_count)), value


def _list_swept_values(key: str, value: Any, defaults: Job) -> list[Any]:
    """Return the values that `key` takes in the sweep."""
    if key in AXIS_KINDS:
        return [
            {"name": name} | ({} if item is None else {OBJECT: item})
            for name, item in _name_components(value)
        ]
    if key == "metrics":
        pairs = _name_components(value)
        return [[name if item is None else (validate_name(Kind.METRIC, name), item) for name, item in pairs]]
    if key == "dataset" and isinstance(value, Mapping):
        return [NamedSource(name, source) for name, source in value.items()]
    if key in ("dataset", "test_set") and _is_attributes_and_labels(value):
        return [value]
    default = reduce(dict.get, key.split("."), defaults) if key.startswith("metric.") else None  # type: ignore[arg-type]
    if key.partition(".")[0] in _SWEEPABLE_KEYS or isinstance(default, str | int | float):
        return _to_list(value)
    return [_to_list(value) if isinstance(defaults.get(key), list) else value]


def _is_attributes_and_labels(value: Any) -> bool:
    """Return whether `value` is a pair `(X, y)`, with `y` of shape (rows,) or (rows, 1)."""
    if not (isinstance(value, tuple) and len(value) == 2):
        return False
    return np.ndim(value[1]) == 1 or np.shape(value[1])[1:] == (1,)


def _name_components(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each component's name with its object, or with None for a registered component."""
    pairs = value.items() if isinstance(value, Mapping) else ((None, item) for item in _to_list(value))
    for name, item in pairs:
        if name is None and (item is None or isinstance(item, str)):
            yield item or NONE, None
        elif isinstance(item, str):
            raise NoisesweepError(
                f"Expected a component object or class for the key {name!r}; got the string {item!r}. "
                "Pass registered names in a list."
            )
        else:
            component = item() if isinstance(item, type) else item
            yield name or _to_snake_case(type(component).__name__.lstrip("_")), component


def _to_list(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray | pd.Series):
        return value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _format_argument(value: Any) -> str:
    """Return the repr of `value`, without rows of data or memory addresses."""
    if isinstance(value, Dataset) or (
        hasattr(value, "shape") and math.prod(value.shape) > _MAX_DISPLAYED_ELEMENTS
    ):
        return f"<{type(value).__name__}>"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_argument, value))}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_format_argument(item)}" for key, item in value.items()) + "}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))
