"""Formatting of the registered components, for the terminal and for the manual."""

import inspect
import json
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter

from noisesweep._utils.formatting import wrap_text
from noisesweep.kinds import Kind
from noisesweep.registry.component import REQUIRED, Component
from noisesweep.registry.registry import Registry

_MAX_UNGROUPED_COMPONENTS = 20


def format_listing(registry: Registry, kinds: Iterable[Kind]) -> str:
    """Return the summary and parameters of each component of `kinds`, grouped by kind and package."""
    sections = []
    for kind in kinds:
        for package, components in _group_components(
            registry.get_components(kind).values(), attrgetter("package")
        ).items():
            sections.append(
                f"{kind.plural.capitalize()}{f' ({kind.key}=NAME)' if kind.key else ''} from {package}"
            )
            families = (
                _group_components(components, _get_family_title)
                if len(components) > _MAX_UNGROUPED_COMPONENTS
                else {"": components}
            )
            for family, family_components in families.items():
                name_width = max(len(component.name) for component in family_components) + 2
                lines = [_format_component(component, name_width) for component in family_components]
                sections.append("\n".join([f" {family}", *lines] if family else lines))
    return "\n\n".join(sections)


def format_markdown_table(registry: Registry, kind: Kind) -> str:
    """Return the components of `kind` as a Markdown table."""
    rows = [
        (
            f"`{name}`",
            component.summary,
            " ".join(f"`{parameter}`" for parameter in _format_parameters(component)),
        )
        for name, component in registry.get_components(kind).items()
    ]
    table = [("Name", "Summary", "Parameters"), ("---",) * 3, *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in table)


def _group_components(
    components: Iterable[Component], key: Callable[[Component], str]
) -> dict[str, list[Component]]:
    return {name: list(group) for name, group in groupby(sorted(components, key=key), key)}


def _get_family_title(component: Component) -> str:
    """Return the prefix of the component's name, or else the first line of its module's docstring."""
    if "/" in component.name:
        return f"{component.name.partition('/')[0]} (all of these)"
    module = inspect.getmodule(component.factory)
    return ((module and inspect.getdoc(module)) or "").partition("\n")[0]


def _format_component(component: Component, name_width: int) -> str:
    parameters = " ".join(_format_parameters(component))
    text = f"  {component.name:<{name_width}}{component.summary}{f'  [{parameters}]' if parameters else ''}"
    return wrap_text(text, " " * (name_width + 4))


def _format_parameters(component: Component) -> list[str]:
    """Return `name=default` for each parameter, in command-line syntax."""
    return [f"{name}={_format_default(default)}" for name, default in component.defaults.items()]


def _format_default(value: object) -> str:
    if value is REQUIRED:
        return "(required)"
    return (
        value
        if isinstance(value, str)
        else json.dumps(value, separators=(",", ":"), default=repr).replace('"', "")
    )
