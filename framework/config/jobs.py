"""Conversion of Hydra overrides to jobs. The config is composed once for each option, not for each cell."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple, cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, QuotedString
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from noisesweep.cells.cell import LEVEL_TEMPLATE
from noisesweep.config.arguments import expand_decimal_ranges
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import NONE, Kind
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.configure import list_level_parameters
from noisesweep.sweeps.grid import AXIS_KINDS, DISPLAY_NAME, MAX_CELL_COUNT, Job, check_cell_count, check_key


class Grid(NamedTuple):
    """The arguments of `expand_grid`: a base job, each swept key's values, and the preset's keys."""

    base: Job
    swept: dict[str, list[Any]]
    preset_keys: list[str]


class GridComposer:
    """Composes the primary config `config_name` with overrides that may be sweeps."""

    def __init__(self, loader: ConfigLoader, config_name: str, registry: Registry) -> None:
        self._loader, self._config_name, self._registry = loader, config_name, registry
        self._parser, self._sources = OverridesParser.create(loader), loader.get_sources()

    def compose_grids(self, arguments: Sequence[str], config: DictConfig | None = None) -> list[Grid]:
        """Return the grids of `arguments`, which take precedence over the config's `hydra.sweeper.params`.

        There are several only if a group that is not an axis, such as `experiment`, is swept.
        `config` is the config of `arguments`, if it has been composed already.
        """
        config = config or self._compose_config(arguments, RunMode.MULTIRUN)
        preset = cast(Job, OmegaConf.to_container(config.hydra.sweeper.params or OmegaConf.create()))
        preset_lines = [f"{key}={expand_decimal_ranges(str(value))}" for key, value in preset.items()]
        parsed = self._parser.parse_overrides([*preset_lines, *arguments])
        overrides = {override.key_or_group: override for override in parsed}
        structural = [
            override
            for key, override in overrides.items()
            if key not in AXIS_KINDS and self._is_structural(override)
        ]
        if swept_group := next((override for override in structural if override.is_sweep_override()), None):
            # Each option of such a group may change any key, including `hydra.sweeper.params`.
            other_lines = [line for line in arguments if line != swept_group.input_line]
            return [
                grid
                for option in self._list_values(swept_group)
                for grid in self.compose_grids([*other_lines, f"{swept_group.get_key_element()}={option}"])
            ]

        fixed_lines = [str(override.input_line) for override in structural]
        base = self._compose_job(fixed_lines)
        options = {
            key: list(map(str, self._list_values(overrides[key]))) for key in overrides if key in AXIS_KINDS
        }
        sections, swept = self._compose_sections(options, fixed_lines), {}
        for key, override in overrides.items():
            if key in AXIS_KINDS:
                swept[key] = [sections[key, option] for option in options[key]]
            elif override not in structural:
                if not (override.is_add() or override.is_force_add()):
                    check_key(base, key)
                swept[key] = self._list_values(override)
        return [Grid(base, swept, [key for key in overrides if overrides[key].input_line not in arguments])]

    def _is_structural(self, override: Override) -> bool:
        """Return whether Hydra must apply `override` while composing, as opposed to setting one value."""
        is_for_hydra = override.is_delete() or override.is_hydra_override()
        return is_for_hydra or bool(self._loader.get_group_options(override.key_or_group))

    def _list_values(self, override: Override) -> list[Any]:
        if not override.is_sweep_override():
            return [override.value()]
        if override.is_interval_sweep():
            raise NoisesweepError(f"{override.input_line} is not a list of values: use range(FROM,TO,STEP).")
        if override.key_or_group == "dataset" and isinstance(pattern := override._value, Glob):
            values = pattern.filter(list(self._registry.get_components(Kind.DATASET)))
        else:
            values = list(islice(override.sweep_iterator(), MAX_CELL_COUNT + 1))
        check_cell_count(len(values))
        if not values:
            raise NoisesweepError(f"{override.input_line} matches nothing, so the sweep would be empty.")
        return _unquote_strings(values)

    def _compose_sections(
        self, options: Mapping[str, list[str]], fixed_lines: Sequence[str]
    ) -> dict[tuple[str, str], Job]:
        """Return the section of each option, by group and option name.

        An option without a YAML file sets only its own group, so one of each group is composed at a time.
        """
        registered: dict[str, list[tuple[str, str]]] = {key: [] for key in options}
        selections: list[Iterable[Any]] = []
        for key, names in options.items():
            available_names = self._loader.get_group_options(key)
            for name in names:
                if name not in available_names:
                    raise self._registry.make_unknown_error(AXIS_KINDS[key], name, available_names)
                if any(
                    source.scheme() != "structured" and source.is_config(f"{key}/{name}")
                    for source in self._sources
                ):
                    selections.append([(key, name)])
                else:
                    registered[key].append((key, name))
        sections: dict[tuple[str, str], Job] = {}
        for selection in [*selections, *zip_longest(*registered.values())]:
            pairs = list(filter(None, selection))
            job = self._compose_job([*fixed_lines, *map("=".join, pairs)])
            sections |= {(key, name): job[key] for key, name in pairs}
        return sections

    def _compose_job(self, overrides: Sequence[str]) -> Job:
        job = cast(Job, OmegaConf.to_container(self._compose_config(overrides, RunMode.RUN)))
        return add_display_names(job, job.pop("hydra")["runtime"]["choices"], self._registry)

    def _compose_config(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        return self._loader.load_configuration(self._config_name, list(overrides), mode)


def add_display_names(job: Job, selected_options: Mapping[str, str], registry: Registry) -> Job:
    """Return `job` with each component that a YAML option describes named after that option."""
    for key, kind in AXIS_KINDS.items():
        option, section = selected_options.get(key), job.get(key)
        is_from_file = option and option != NONE and option not in registry.get_components(kind)
        if is_from_file and isinstance(section, dict) and section.get("name") != NONE:
            job = job | {key: section | {DISPLAY_NAME: option}}
    return job


def resolve_interpolations(jobs: Iterable[Job], cache: DictConfig) -> Iterator[Job]:
    """Yield each job with its interpolations resolved, except a component's parameter set to `${level}`.

    The resolvers' cache is kept in `cache`, so that `${now:...}` has one value in the whole sweep.
    """
    for job in jobs:
        if "${" not in repr(job):
            yield job
            continue
        config = OmegaConf.create(job, flags={"allow_objects": True})
        OmegaConf.copy_cache(cache, config)
        resolved = cast(Job, OmegaConf.to_container(config, resolve=True))
        OmegaConf.copy_cache(config, cache)
        for key in (key for key in AXIS_KINDS if isinstance(job.get(key), dict)):
            resolved[key] |= dict.fromkeys(list_level_parameters(job[key]), LEVEL_TEMPLATE)
        yield resolved


def _unquote_strings(value: Any) -> Any:
    if isinstance(value, list):
        return [_unquote_strings(item) for item in value]
    if isinstance(value, dict):
        return {key: _unquote_strings(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value
