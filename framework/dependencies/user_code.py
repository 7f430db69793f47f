"""The user's modules as the sweep's process sees them, so that every worker imports the same code."""

import builtins
import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from noisesweep.dependencies import module_state
from noisesweep.dependencies.versions import (
    UNCACHEABLE,
    DependencyVersions,
    find_module_spec,
    get_current_version,
    get_file_owner,
    hash_bytes,
)

# If two plugin directories each have a `helper.py`, the second is imported as `helper__directory_2`.
_ALIAS_SEPARATOR = "__directory_"

# The digest of the source from which `SourceLoader` imported each module in this process.
SOURCE_DIGESTS: dict[str, str] = {}


@dataclass
class UserCode:
    """The user modules of one sweep, and the `sys.meta_path` finder that imports them from source.

    Bytecode caches are not used, because they miss an edit made within the same second.

    shadowed_names: for each plugin directory, its modules whose names resolve to another user module.
    sources: the path and source of each module that a component might import.
    states: the attributes that a script may have set in those modules.
    is_remote: whether this is a worker's copy, which imports `sources` and restores `states`.
    """

    shadowed_names: dict[str, set[str]] = field(default_factory=dict)
    sources: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    states: dict[str, module_state.ModuleState] = field(default_factory=dict)
    is_remote: bool = False
    _versions: DependencyVersions = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return UserCode, (self.shadowed_names, self.sources, self.states, True)

    def collect_sources(self, words: set[str]) -> None:
        """Add the plugin files, and each user module named in `words` or in the source of an added module."""
        words = words.union(get_plugin_modules())
        visited_names: set[str] = set()
        while names := [name for name in self._find_modules(words) if name not in visited_names]:
            visited_names.update(names)
            for name in names:
                self._add_source(name)
            for name in self.sources.keys() & names:
                words.update(re.findall(r"\w+", self.sources[name][1].decode(errors="replace")))

    def get_version(self, dependency: str, refresh: bool = False) -> str | None:
        """Return the version of `dependency` when this sweep first asked for it, or now if `refresh`."""
        if refresh or dependency not in self._versions:
            kind, _, name = dependency.partition(" ")
            self._versions[dependency] = (
                self._compute_module_version(name) if kind == "module" else get_current_version(dependency)
            )
        return self._versions[dependency]

    def is_up_to_date(self, versions: DependencyVersions) -> bool:
        return all(self.get_version(dependency) == version for dependency, version in versions.items())

    def get_loaded_version(self, name: str) -> DependencyVersions:
        """Return the version of the imported module `name`, which may be older than its file."""
        module = sys.modules[name]
        if not (file := getattr(module, "__file__", None)):
            return {}
        if name in SOURCE_DIGESTS and isinstance(module.__loader__, SourceLoader):
            return {f"module {name}": self._compute_module_version(name, SOURCE_DIGESTS[name])}
        if module_state.is_outdated(module):
            return {f"{UNCACHEABLE} {file} changed after it was imported": ""}
        return {f"module {name}": self.get_version(f"module {name}")}

    def resolve_name(self, name: str, importer_file: str) -> str:
        """Return the alias of module `name` if it is shadowed in the directory of `importer_file`."""
        package, separator, submodule = name.partition(".")
        for number, (directory, names) in enumerate(self.shadowed_names.items(), 1):
            if package in names and importer_file.startswith(directory + os.sep):
                return f"{package}{_ALIAS_SEPARATOR}{number}{separator}{submodule}"
        return name

    @contextmanager
    def install_finder(self) -> Iterator[None]:
        """Import user modules through this object for the duration of the context."""
        sys.meta_path.insert(0, self)
        try:
            with self._redirect_imports() if any(self.shadowed_names.values()) else nullcontext():
                yield
        finally:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        original_name, separator, number = name.partition(_ALIAS_SEPARATOR)
        if separator and number.isdigit():
            spec = PathFinder.find_spec(original_name, list(self.shadowed_names)[int(number) - 1 :][:1])
        else:
            finders = (finder for finder in sys.meta_path if not isinstance(finder, UserCode))
            spec = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
        file = spec and spec.origin
        if name in self.sources:
            original_file, source = self.sources[name]
            # An identical local file is preferred, because its data files are in the same directory.
            file = (
                file if file and get_current_version(f"file {file}") == hash_bytes(source) else original_file
            )
            loader = (
                SourceLoader(name, file, source, self.states[name])
                if self.is_remote
                else SourceLoader(name, file)
            )
            return loader.make_spec()
        if spec and file and type(spec.loader) is SourceFileLoader and get_file_owner(file) == "user":
            return SourceLoader(name, file).make_spec()
        is_source_package = not spec and any(module.startswith(f"{name}.") for module in self.sources)
        if not file and ((spec and separator) or is_source_package):
            directories, spec = list((spec and spec.submodule_search_locations) or ()), ModuleSpec(name, None)
            spec.submodule_search_locations = directories  # A namespace package.
        return spec

    @contextmanager
    def _redirect_imports(self) -> Iterator[None]:
        """Replace shadowed names in imports. A finder cannot, as it never sees a name in sys.modules."""
        functions = builtins.__import__, builtins.__lazy_import__, importlib.import_module  # type: ignore[attr-defined]
        import_eagerly, import_lazily, import_module = functions

        def import_eagerly_with_alias(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            file = (globals or sys._getframe(1).f_globals).get("__file__") or ""
            return import_eagerly(
                name if level else self.resolve_name(name, file), globals, locals, fromlist, level
            )

        def import_lazily_with_alias(name: str, globals: Any, locals: Any, fromlist: Any, level: int) -> Any:
            name = name if level else self.resolve_name(name, globals.get("__file__") or "")
            # __lazy_import__ accepts only a caller at module level, which eval provides.
            call = partial(import_lazily, name, globals, locals, fromlist, level)
            return eval("call()", {"call": call})

        def import_module_with_alias(name: str, package: str | None = None) -> Any:
            file = sys._getframe(1).f_globals.get("__file__") or ""
            return import_module(self.resolve_name(name, file), package)

        _set_import_functions(import_eagerly_with_alias, import_lazily_with_alias, import_module_with_alias)
        try:
            yield
        finally:
            _set_import_functions(*functions)

    def _add_source(self, name: str) -> None:
        spec = find_module_spec(name)
        if name in self.sources or spec is None or not (file := spec.origin):
            return
        if isinstance(spec.loader, PluginLoader):
            self.sources[name], self.states[name] = (file, spec.loader.get_data(file)), {}
        elif file.endswith(".py") and get_file_owner(file) == "user":
            with suppress(OSError):
                source = Path(file).read_bytes()
                self.sources[name], self.states[name] = (
                    (file, source),
                    module_state.capture_state(name, source),
                )

    def _compute_module_version(self, name: str, source_digest: str | None = None) -> str | None:
        if name in self.sources:
            source_digest = source_digest or hash_bytes(self.sources[name][1])
        elif source_digest is None and (spec := find_module_spec(name)):
            source_digest = get_current_version(f"file {spec.origin}") or "namespace package"
        state = {key: digest for key, (digest, _) in self.states.get(name, {}).items()}
        is_shadowed = [name.partition(".")[0] in names for names in self.shadowed_names.values()]
        return source_digest and compute_module_version(source_digest, state, is_shadowed)

    def _find_modules(self, words: set[str]) -> Iterator[str]:
        """Yield the name of each user module whose dotted name consists of `words`."""
        directories = [
            entry or "."
            for entry in sys.path
            if get_file_owner(os.path.abspath(entry) + os.sep) == "user"  # noqa: PTH100
        ]
        yield from _find_modules_in(directories, words, "")
        for directory in self.shadowed_names:
            for name in _find_modules_in([directory], words, ""):
                yield self.resolve_name(name, directory + os.sep)
        for name, module in list(sys.modules.items()):
            if name != "__main__" and words.issuperset(name.split(".")):
                namespace = getattr(module, "__dict__", {})
                if get_file_owner(namespace.get("__file__") or "<none>") == "user":
                    yield name
                    yield from _find_modules_in(namespace.get("__path__", ()), words, f"{name}.")


class SourceLoader(SourceFileLoader):
    """Imports a module from `source`, or from its file if that is None, and then restores `state`."""

    def __init__(
        self, name: str, path: str, source: bytes | None = None, state: module_state.ModuleState | None = None
    ) -> None:
        super().__init__(name, path)
        self._source, self._state = source, state or {}

    def make_spec(self) -> ModuleSpec:
        return spec_from_file_location(self.name, self.path, loader=self)  # type: ignore[arg-type, return-value]

    def get_data(self, path: str) -> bytes:
        return self._source if path == self.path and self._source is not None else Path(path).read_bytes()

    def get_code(self, name: str) -> CodeType:
        source = self.get_data(self.path)
        SOURCE_DIGESTS[name] = hash_bytes(source)
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module_state.record_initial_state(module)
        module_state.restore_state(module, self._state)


class PluginLoader(SourceLoader):
    """Imports a plugin file. `plugin_digest` is part of the fingerprint of everything that it defines."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path, source)
        self.plugin_digest = hash_bytes(source)


def compute_module_version(
    source_digest: str, state: Mapping[str, str] = frozendict(), is_shadowed: Sequence[bool] = ()
) -> str:
    """Return the version of a module, from its source, its `state` and its shadowing in each directory."""
    return hash_bytes(repr([source_digest, dict(state), any(is_shadowed) and is_shadowed]).encode())


def get_plugin_modules() -> list[str]:
    """Return the names of the modules that were imported as plugin files."""
    loaders = {name: getattr(sys.modules.get(name), "__loader__", None) for name in SOURCE_DIGESTS}
    return [name for name, loader in loaders.items() if isinstance(loader, PluginLoader)]


def _set_import_functions(*functions: Any) -> None:
    builtins.__import__, builtins.__lazy_import__, importlib.import_module = functions  # type: ignore[attr-defined]


def _find_modules_in(directories: Iterable[str], words: set[str], prefix: str) -> Iterator[str]:
    for directory in filter(os.path.isdir, directories):
        for entry in Path(directory).iterdir():
            if entry.stem in words and entry.stem != "__init__" and (entry.suffix == ".py" or entry.is_dir()):
                yield prefix + entry.stem
                yield from _find_modules_in([str(entry)], words, f"{prefix}{entry.stem}.")
