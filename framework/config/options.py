"""Registration of each component as an option of a Hydra config group, without YAML files."""

from typing import Any, Self

from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins

from hydra_plugins.noisesweep_sweeper import NoisesweepSweeper
from noisesweep.kinds import NONE, Kind
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.grid import AXIS_KINDS, get_kind_parameters


class _SharedDict(dict[str, Any]):
    """A dict that deepcopy does not copy. Hydra would copy its whole store on each lookup."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def store_options(registry: Registry) -> None:
    """Add the components of `registry`, with their default parameters, to Hydra's ConfigStore."""
    store = ConfigStore.instance()
    store.repo = _SharedDict(store.repo)
    for key, kind in AXIS_KINDS.items():
        if kind.can_be_none:
            store.store(NONE, {"name": NONE}, group=key)
        for name, component in registry.get_components(kind).items():
            section = {"name": name} | _select_storable(component.defaults)
            store.store(
                name, section | get_kind_parameters(kind, section, registry), key, provider=component.package
            )
    for kind, group, package in ((Kind.METRIC, "metric", "metric"), (Kind.EXECUTOR, "executors", "_global_")):
        sections = {
            name: _select_storable(component.defaults)
            for name, component in registry.get_components(kind).items()
        }
        sections = {name: section for name, section in sections.items() if section and name != "defaults"}
        store.store("defaults", sections, group=group, package=package)


def store_sweeper() -> None:
    """Register the option `hydra/sweeper=noisesweep`."""
    Plugins.instance().register(NoisesweepSweeper)
    target = f"{NoisesweepSweeper.__module__}.{NoisesweepSweeper.__name__}"
    ConfigStore.instance().store("noisesweep", {"_target_": target, "params": {}}, group="hydra/sweeper")


def _select_storable(defaults: dict[str, Any]) -> dict[str, Any]:
    """Omit the defaults that Hydra cannot hold or would interpret. The component still gets them."""
    return {
        name: default for name, default in defaults.items() if _is_plain_yaml(default) and name != "defaults"
    }


def _is_plain_yaml(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain_yaml, value))
    return value is None or type(value) in (int, float, bool) or (type(value) is str and "${" not in value)
