"""Expansion of each key's values into jobs. A job is a nested dict with one value for each key."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

lazy import yaml

from noisesweep._utils.parameters import accepts_any_keyword, get_parameters
from noisesweep.cells.cell import LEADING_COLUMNS
from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.kinds import AXES, NONE, Kind
from noisesweep.registry.registry import Registry

type Job = dict[str, Any]
type SweptValues = Mapping[str, Sequence[Any]]

MAX_CELL_COUNT = 200_000
AXIS_KINDS = frozendict({kind.key: kind for kind in AXES})

# A component's section of a job is {"name": ..., parameter: value, ...}. It may also have these keys.
OBJECT = "_object_"  # A built component, passed from Python.
EXPLICIT = "_explicit_"  # The parameters that the user set by name, even if to their defaults.
DISPLAY_NAME = "_display_name_"  # The name of the config option that described the component.
# A metric's parameter may be {SWEPT_VALUES: values}. Each value then gives one exported column.
SWEPT_VALUES = "_swept_values_"


@cache
def _read_config(name: str = "config") -> Job:
    return yaml.safe_load((files("noisesweep.conf") / f"{name}.yaml").read_text(encoding="utf-8"))


def get_default_options() -> dict[str, str]:
    """Return the default option of each config group."""
    return {key: name for entry in _read_config()["defaults"][1:] for key, name in entry.items()}


def get_default_job(registry: Registry) -> Job:
    """Return the primary config as a job, without importing Hydra."""
    options = get_default_options()
    job = {name: dict(executor.defaults) for name, executor in registry.get_components(Kind.EXECUTOR).items()}
    job = {name: section for name, section in job.items() if section}
    job |= {key: value for key, value in _read_config().items() if key not in ("defaults", "hydra")}
    job |= {key: {"name": options[key]} for key in AXIS_KINDS}
    metrics = {name: dict(metric.defaults) for name, metric in registry.get_components(Kind.METRIC).items()}
    return job | {"protocol": _read_config(f"protocol/{options['protocol']}"), "metric": metrics}


def expand_grid(
    base: Job, swept: SweptValues, registry: Registry, preset_keys: Collection[str] = ()
) -> list[Job]:
    """Return `base` with each combination of the values in `swept`.

    swept: by dotted key. The values of an axis, such as `learner`, are whole sections.
    preset_keys: the keys that a config file set. If the user has replaced that file's components, its
        parameters need not belong to any of the new ones.
    """
    for key, values in swept.items():
        if not values:
            raise NoisesweepError(f"{key} has no values, so the sweep would be empty.")
    grid = {key: values for key, values in swept.items() if key.partition(".")[0] not in AXIS_KINDS}
    for key, values in grid.items():
        if key.startswith("metric.") and len(values) > 1:
            grid[key] = [{SWEPT_VALUES: list(values)}]
    for key, kind in AXIS_KINDS.items():
        prefix = f"{key}."
        parameters = {name.removeprefix(prefix): swept[name] for name in swept if name.startswith(prefix)}
        is_replaced = key in swept and key not in preset_keys
        optional_names = {name for name in parameters if is_replaced and prefix + name in preset_keys}
        sections = swept.get(key, [base[key]])
        grid[key] = list(_expand_sections(kind, sections, parameters, optional_names, registry))
    check_cell_count(math.prod(map(len, grid.values())))
    jobs = [base]
    for key in sorted(grid, key=_get_expansion_order):
        jobs = [_copy_with_value(job, key, value) for job in jobs for value in grid[key]]
    return jobs


def check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELL_COUNT:
        raise NoisesweepError(
            f"The sweep has over {MAX_CELL_COUNT:,} cells, which is the limit. Divide it into several sweeps."
        )


def check_key(base: Job, key: str) -> None:
    """Raise if the config lacks `key`. The parameters of components are checked by `expand_grid`."""
    if key.partition(".")[0] not in AXIS_KINDS and key not in (known_keys := list(list_dotted_keys(base))):
        raise make_unknown_name_error("key", key, known_keys)


def _expand_sections(
    kind: Kind, sections: Sequence[Job], parameters: SweptValues, optional_names: set[str], registry: Registry
) -> Iterator[Job]:
    """Yield each section with each combination of the `parameters` that its component has."""
    names_by_section = [
        [name for name in parameters if has_parameter(kind, section, name, registry, name in optional_names)]
        for section in sections
    ]
    for name in parameters.keys() - optional_names:
        if not any(name in names for names in names_by_section):
            known_names = [
                name for section in sections for name in get_parameter_names(kind, section, registry)
            ]
            owner = f"{kind.noun} {' or '.join(repr(section['name']) for section in sections[:5])}"
            raise make_unknown_name_error("parameter", name, known_names, owner)
    for section, names in zip(sections, names_by_section, strict=True):
        check_cell_count(math.prod(len(parameters[name]) for name in names))
        for values in product(*(parameters[name] for name in names)):
            variant = section | {EXPLICIT: [name.partition(".")[0] for name in names]}
            for name, value in zip(names, values, strict=True):
                variant = _copy_with_value(variant, name, value)
            yield variant


def is_disabled(kind: Kind, section: Job) -> bool:
    """Return whether `section` turns its stage off, for which no plugin is required."""
    return kind.can_be_none and section["name"] == NONE and OBJECT not in section


def has_parameter(
    kind: Kind, section: Job, name: str, registry: Registry, declared_only: bool = False
) -> bool:
    """Return whether the component has the parameter, or, unless `declared_only`, accepts any keyword."""
    if name.partition(".")[0] in get_parameter_names(kind, section, registry):
        return True
    if declared_only or OBJECT in section or is_disabled(kind, section):
        return False
    return accepts_any_keyword(registry.get(kind, section["name"]).factory)


def get_parameter_names(kind: Kind, section: Job, registry: Registry) -> list[str]:
    return [
        *_get_factory_parameter_names(kind, section, registry),
        *get_kind_parameters(kind, section, registry),
    ]


def get_kind_parameters(kind: Kind, section: Job, registry: Registry) -> Job:
    """Return the defaults of the parameters that `kind` defines, unless the component has them too."""
    if kind.options is None or is_disabled(kind, section):
        return {}
    factory_names = _get_factory_parameter_names(kind, section, registry)
    parameters = get_parameters(kind.options)
    return {name: parameter.default for name, parameter in parameters.items() if name not in factory_names}


def _get_factory_parameter_names(kind: Kind, section: Job, registry: Registry) -> list[str]:
    if OBJECT in section:
        return list(section[OBJECT].get_params()) if hasattr(section[OBJECT], "get_params") else []
    return [] if is_disabled(kind, section) else list(registry.get(kind, section["name"]).parameters)


def make_hashable(value: Any) -> Hashable:
    """Return a key that compares plain values by equality, and other objects by identity."""
    if isinstance(value, dict):
        return tuple((key, make_hashable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(make_hashable, value))
    return (
        (type(value).__name__, value) if value is None or isinstance(value, str | int | float) else id(value)
    )


def _copy_with_value(job: Job, key: str, value: Any) -> Job:
    """Return a copy of `job` with one dotted key set. The other sections are shared with `job`."""
    head, _, tail = key.partition(".")
    return job | {head: _copy_with_value(job.get(head) or {}, tail, value) if tail else value}


def _get_expansion_order(key: str) -> tuple[int, int]:
    """Return a sort key that sets sections before their keys, and orders cells as the exported columns."""
    return key.count("."), LEADING_COLUMNS.index(key) if key in LEADING_COLUMNS else len(LEADING_COLUMNS)


def list_dotted_keys(job: Job, prefix: str = "") -> Iterator[str]:
    for key, value in job.items():
        yield prefix + key
        if isinstance(value, dict) and key not in AXIS_KINDS:
            yield from list_dotted_keys(value, f"{prefix}{key}.")
