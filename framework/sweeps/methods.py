"""Building the components of each job, including the candidates of its tuner."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from noisesweep.cells.cell import ConfiguredComponent, SearchSpace
from noisesweep.dependencies.fingerprint import compute_fingerprint
from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.kinds import AXES, NONE, Kind
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.configure import (
    configure_component,
    list_level_parameters,
    to_plain_value,
    wrap_component_errors,
)
from noisesweep.sweeps.grid import (
    DISPLAY_NAME,
    Job,
    get_default_options,
    get_parameter_names,
    has_parameter,
    make_hashable,
)

type ComponentsByKind = dict[Kind, ConfiguredComponent]

_TUNABLE_KINDS = tuple(kind for kind in AXES if kind.tunable)


class MethodBuilder:
    """Builds each distinct component once, however many jobs name it.

    untuned_learners: the names of the learners in whose jobs no key of the tuner applied.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._built_components: dict[Hashable, ConfiguredComponent] = {}
        self._components_by_job: dict[Hashable, ComponentsByKind] = {}
        self._follows_level: dict[Hashable, bool] = {}
        self._versions: dict[str, str] = {}
        self._is_key_used: dict[str, bool] = {}
        self.untuned_learners: dict[str, None] = {}

    def build_job_components(self, job: Job, level: float) -> ComponentsByKind:
        """Return the component on each axis of `job`, with `level` for the parameters that follow it."""
        section_ids = tuple(
            id(job[kind.key]) for kind in AXES
        )  # Jobs share the sections that they have in common.
        if section_ids not in self._follows_level:
            for kind in AXES:
                if not (isinstance(job[kind.key], dict) and "name" in job[kind.key]):
                    raise NoisesweepError(
                        f"In a config file, choose the {kind.noun} with `override /{kind.key}: NAME`."
                    )
            self._follows_level[section_ids] = any(list_level_parameters(job[kind.key]) for kind in AXES)
        key = section_ids, level if self._follows_level[section_ids] else None
        if key not in self._components_by_job:
            components = self._build_components({kind: job[kind.key] for kind in AXES}, level)
            if not components[Kind.TUNER].is_none:
                components[Kind.TUNER] = self._add_search_space(job, components, level)
            self._components_by_job[key] = components
        return self._components_by_job[key]

    def build_component(
        self, kind: Kind, section: Job, learner: ConfiguredComponent | None = None, level: float | None = None
    ) -> ConfiguredComponent:
        level = level if list_level_parameters(section) else None
        if (key := (kind, make_hashable(section), learner, level)) not in self._built_components:
            component = configure_component(kind, section, self._registry, learner, level)
            if (
                not component.is_none
                and self._versions.setdefault(component.label, component.version) != component.version
            ):
                raise NoisesweepError(
                    f"Two different objects would both be reported as {component.display_name!r}. "
                    f"Name them: {kind.key}={{'first': ..., 'second': ...}}."
                )
            self._built_components[key] = component
        return self._built_components[key]

    def check_tuned_keys(self, jobs: Sequence[Job]) -> None:
        """Raise if a key of a tuner's candidates applies to no component of any job."""
        for key in (key for key, is_used in self._is_key_used.items() if not is_used):
            sections = {id(job[kind.key]): (kind, job[kind.key]) for job in jobs for kind in _TUNABLE_KINDS}
            known_keys = [
                f"{prefix}.{name}"
                for kind, section in sections.values()
                for name in get_parameter_names(kind, section, self._registry)
                for prefix in _list_prefixes(kind, section)
            ]
            raise make_unknown_name_error("parameter to tune", key, known_keys)

    def _build_components(self, sections: Mapping[Kind, Job], level: float) -> ComponentsByKind:
        components: ComponentsByKind = {}
        for kind, section in sections.items():
            learner = components[Kind.LEARNER] if kind is Kind.ENSEMBLE else None
            components[kind] = self.build_component(kind, section, learner, level)
        return components

    def _add_search_space(self, job: Job, components: ComponentsByKind, level: float) -> ConfiguredComponent:
        """Return the tuner with its distinct candidates, or `none` if no key applies to the job."""
        tuner, splitter = components[Kind.TUNER], components[Kind.SPLITTER]
        key = tuner, splitter, *(components[kind] for kind in _TUNABLE_KINDS)
        if key in self._built_components:
            return self._built_components[key]
        with wrap_component_errors(tuner):
            settings = list(tuner.instance.candidates())
        candidates = {}
        for setting in settings:
            parameters, sections = self._apply_setting(job, setting)
            if (candidate_key := make_hashable(parameters)) not in candidates:
                candidates[candidate_key] = parameters, self._build_components(sections, level)
        if not any(parameters for parameters, _ in candidates.values()):
            self.untuned_learners[components[Kind.LEARNER].display_name] = None
            return self.build_component(Kind.TUNER, {"name": NONE})
        if not getattr(splitter.instance, "has_fold_count", True):
            splitter = self.build_component(Kind.SPLITTER, {"name": get_default_options()[Kind.SPLITTER.key]})
        instances = [
            component.instance for _, candidate in candidates.values() for component in candidate.values()
        ]
        code = compute_fingerprint([tuner.instance, splitter.instance, list(candidates), instances])
        space = SearchSpace(tuple(candidates.values()), splitter)
        return self._built_components.setdefault(key, replace(tuner, search_space=space, code=code))

    def _apply_setting(self, job: Job, setting: Mapping[str, Any]) -> tuple[dict[str, Any], dict[Kind, Job]]:
        """Return the keys of `setting` that apply to the job, and its tunable sections with their values."""
        parameters, sections = {}, {kind: dict(job[kind.key]) for kind in _TUNABLE_KINDS}
        # A key that names a component, such as `svm.C`, overrides one for its kind, such as `learner.C`.
        kind_keys = [kind.key for kind in _TUNABLE_KINDS]
        for key in sorted(setting, key=lambda key: key.partition(".")[0] not in kind_keys):
            self._is_key_used.setdefault(key, False)
            prefix, _, name = key.partition(".")
            for kind, section in sections.items():
                if prefix in _list_prefixes(kind, section) and has_parameter(
                    kind, section, name, self._registry
                ):
                    section[name], parameters[f"{kind.key}.{name}"] = (
                        setting[key],
                        to_plain_value(setting[key]),
                    )
                    self._is_key_used[key] = True
        return parameters, sections


def _list_prefixes(kind: Kind, section: Job) -> list[str]:
    """Return the prefixes by which a tuner's key can refer to the component of `section`."""
    return list(dict.fromkeys([kind.key, section["name"], section.get(DISPLAY_NAME, kind.key)]))
