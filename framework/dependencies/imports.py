"""The import statements in a module's source, including lazy imports and those inside functions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name

# A regular expression is far quicker than ast.parse. A false match, as in a string, only adds a dependency.
_STATEMENT_PATTERN = re.compile(
    r"(?:^|[;:])[ \t]*(?:lazy +)?(?:from +([\w.]+) +)?import[ \t]*(\([^)]*\)|(?<=[ \t])(?:\\\r?\n|[^\n;#])+)",
    re.MULTILINE,
)


def find_imports(source: bytes, package: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each module that `source` imports, with the names in its `from` list.

    Relative imports are resolved against `package`.
    """
    for module, targets in _STATEMENT_PATTERN.findall(source.decode(errors="replace")):
        names = re.findall(r"(\w[\w.]*)(?:\s+as\s+\w+)?", re.sub(r"#.*", "", targets))
        if module:
            with suppress(ImportError):
                yield resolve_name(module, package), names
        else:
            yield from ((name, []) for name in names)
