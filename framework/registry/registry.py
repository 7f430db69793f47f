"""The components that installed packages and plugin files register."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

import noisesweep.hookspecs as hookspecs
from noisesweep._utils.parameters import get_parameters
from noisesweep.errors import NoisesweepError, PluginError, make_unknown_name_error
from noisesweep.kinds import Kind
from noisesweep.registry.component import CURRENT_REGISTRY, Component

# A name must be valid as a Hydra option and an MLflow key, and must not start a spreadsheet formula.
_NAME_PATTERN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}(/[A-Za-z0-9_-]{1,100})?")


class Registry:
    """Components by kind and name. `problems` has a message for each plugin that could not be loaded."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("noisesweep")
        self._manager.add_hookspecs(hookspecs)
        self._components: dict[Kind, dict[str, Component]] = {kind: {} for kind in Kind}
        self._pending_entry_points: list[EntryPoint] = []
        self.problems: list[str] = []

    @classmethod
    def from_entry_points(cls, lazily: bool = False) -> Registry:
        """Return a registry of the entry-point group `noisesweep`. If `lazily`, load plugins on demand."""
        registry = cls()
        registry._pending_entry_points = list(entry_points(group="noisesweep"))
        while not lazily and registry._load_next_plugin():
            pass
        return registry

    def find_command(self, name: str) -> Component | None:
        """Return the command `name`, loading as few plugins as possible, because most import scikit-learn."""
        while name not in self._components[Kind.COMMAND] and self._load_next_plugin():
            pass
        return self._components[Kind.COMMAND].get(name)

    def register(self, plugin: object, package: str) -> list[Component]:
        """Add and return the components of `plugin`, a module or object with hook implementations."""
        components = self._collect_components(plugin, package)
        self._add_components(components)
        return components

    def report_problems(self) -> None:
        for problem in self.problems:
            print(problem, file=sys.stderr)

    def get_components(self, kind: Kind) -> dict[str, Component]:
        while self._load_next_plugin():
            pass
        return dict(sorted(self._components[kind].items()))

    def get(self, kind: Kind, name: str) -> Component:
        if name not in self._components[kind] and name not in self.get_components(kind):
            raise self.make_unknown_error(kind, name)
        return self._components[kind][name]

    def make_unknown_error(self, kind: Kind, name: str, extra_names: Iterable[str] = ()) -> NoisesweepError:
        summaries = {key: component.summary for key, component in self.get_components(kind).items()}
        return make_unknown_name_error(kind.noun, name, dict.fromkeys(extra_names, "") | summaries)

    def _load_next_plugin(self) -> bool:
        if not self._pending_entry_points:
            return False
        entry_point = self._pending_entry_points.pop(0)
        package = entry_point.dist.name if entry_point.dist else entry_point.module
        try:
            components = self._collect_components(entry_point.load(), package)
        except (Exception, SystemExit) as error:
            self.problems.append(
                f"Plugin {entry_point.name!r} of {package} was not loaded: {type(error).__name__}: {error}"
            )
        else:
            self._add_components(components)
        return True

    def _collect_components(self, plugin: object, package: str) -> list[Component]:
        # Each plugin is registered alone, so that its components can be attributed to `package`.
        self._manager.register(plugin)
        try:
            self._manager.check_pending()
            return [
                self._make_component(kind, name, factory, package)
                for kind in Kind
                for factories in getattr(self._manager.hook, kind.hook)()
                for name, factory in factories.items()
            ]
        finally:
            self._manager.unregister(plugin)

    def _make_component(self, kind: Kind, name: Any, factory: Any, package: str) -> Component:
        if not callable(factory):
            raise PluginError(
                f"{package} registers the {kind.noun} {name!r} as an instance. Expected a class or a factory."
            )
        if kind.role and "name" in get_parameters(factory):
            raise PluginError(
                f"The {kind.noun} {name!r} of {package} has a parameter called `name`. Rename it."
            )
        return Component(kind, validate_name(kind, name, package), factory, package, self)

    def _add_components(self, components: Iterable[Component]) -> None:
        for component in components:
            existing_component = self._components[component.kind].setdefault(component.name, component)
            if existing_component is not component:
                raise PluginError(
                    f"Both {existing_component.package} and {component.package} claim the {component}. "
                    "Rename one, or remove its package."
                )


@contextmanager
def use_registry(registry: Registry) -> Iterator[None]:
    """Make `registry`, which may include plugin files, the current one for the duration of the context."""
    token = CURRENT_REGISTRY.set(registry)
    try:
        yield
    finally:
        CURRENT_REGISTRY.reset(token)


def get_current_registry() -> Registry:
    """Return the registry of the running sweep or command, or a shared default. Do not modify it."""
    return CURRENT_REGISTRY.get() or _get_default_registry()


@cache
def _get_default_registry() -> Registry:
    return Registry.from_entry_points()


def validate_name(kind: Kind, name: Any, package: str = "") -> str:
    if not (isinstance(name, str) and _NAME_PATTERN.fullmatch(name)):
        raise PluginError(
            f"The {kind.noun} {name!r}{f' of {package}' if package else ''} has a name that is invalid "
            "in Hydra or MLflow. Use letters, digits, _ and - only."
        )
    return name
