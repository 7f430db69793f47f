"""Write components.md from the registry, as `noisesweep list` does."""

from pathlib import Path

from noisesweep.kinds import Kind
from noisesweep.plugins.commands.listing import format_markdown_table
from noisesweep.registry.registry import Registry

PAGE = Path(__file__).with_name("components.md")
INTRODUCTION = """# Components

This page lists every built-in component, as `noisesweep list` does. `make docs` generates it.
"""


def render_reference() -> str:
    registry = Registry.from_entry_points()
    sections = [
        f"## {kind.plural.capitalize()}\n\n{format_markdown_table(registry, kind)}\n" for kind in Kind
    ]
    return "\n".join(
        [
            INTRODUCTION,
            *sections,
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(render_reference(), encoding="utf-8")
