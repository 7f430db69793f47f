"""Tracing of the modules, libraries and files that components use.

Components and modules are the nodes of a graph. Its edges come from import statements, and from the imports
that `sys.meta_path` reports. An audit hook adds the files that are opened. A file counts for the running
component and for each user module on the stack, so that a cached read counts for later callers too.

The trace is incomplete: it misses environment variables and reads by compiled code, for example.
`sweeps.verification` covers those by computing a fold again.
"""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from noisesweep.dependencies.imports import find_imports
from noisesweep.dependencies.user_code import UserCode
from noisesweep.dependencies.versions import (
    DependencyVersions,
    Owner,
    find_module_spec,
    get_current_version,
    get_file_owner,
    get_module_owner,
    get_required_libraries,
)

# The core uses these for every cell.
_CORE_LIBRARIES = ("python", "noisesweep", "numpy", "scipy", "pandas", "sklearn", "numba", "llvmlite")
# A stack is inspected up to the first frame in one of these packages.
_CORE_CALLERS = (
    "noisesweep.cells.",
    "noisesweep.sweeps.",
    "noisesweep.registry.",
    "noisesweep.dependencies.",
)
# What these read affects no result: source lines for tracebacks, compiled code and package metadata.
_IGNORED_READERS = ("linecache", "numba.core.caching", "importlib.metadata", "importlib_metadata")
_DEPENDENCY_KINDS = frozendict(
    dict.fromkeys(("open", "sqlite3.connect", "ctypes.dlopen"), "file")
    | dict.fromkeys(("os.listdir", "os.scandir"), "folder")
)
# An imported library keeps its version, even if another is installed while the process runs.
_get_imported_version = cache(get_current_version)


class _CallStack(NamedTuple):
    """user_files: by module. nearest_owner: of the innermost frame outside the standard library."""

    user_files: DependencyVersions
    nearest_owner: Owner | None
    is_import: bool


class DependencyTracer:
    """The dependency graph of one process. `code` holds the user modules of the current sweep."""

    def __init__(self) -> None:
        self.code = UserCode()
        self._edges: dict[str, set[str]] = defaultdict(set)
        self._node_versions: dict[str, DependencyVersions] = defaultdict(dict)
        self._parsed_modules: set[str] = set()
        self._version_cache: dict[tuple[str, ...], DependencyVersions] = {}
        self._module_count = 0
        self._written_paths: set[str] = set()
        self._component: str | None = None
        self._is_active = self._has_audit_hook = False
        self._thread_state = threading.local()

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Trace imports and file reads for the duration of the context."""
        if self._is_active:
            yield
            return
        if not self._has_audit_hook:  # An audit hook cannot be removed.
            sys.addaudithook(_handle_audit_event)
        with self.code.install_finder():
            sys.meta_path.insert(0, self)
            self._is_active = self._has_audit_hook = True
            try:
                yield
            finally:
                self._is_active = False
                sys.meta_path.remove(self)

    @contextmanager
    def trace(self, component: str, modules: Iterable[str]) -> Iterator[None]:
        """Attribute `modules`, and whatever is used in the context, to the digest `component`."""
        self._add_edges(component, modules)
        previous_component, self._component = self._component, component
        try:
            yield
        finally:
            self._component = previous_component

    def reset(self) -> None:
        """Start a new sweep. Only the nodes of modules that are still imported are kept."""
        for node in {*self._edges, *self._node_versions, *self._parsed_modules}:
            if node == "__main__" or node not in sys.modules:
                self._edges.pop(node, None)
                self._node_versions.pop(node, None)
                self._parsed_modules.discard(node)
        self._written_paths.clear()
        self._version_cache.clear()
        self.code = UserCode()

    def get_versions(self, *roots: str) -> DependencyVersions:
        """Return the versions of everything that the components or modules `roots` have used so far."""
        if self._module_count != len(sys.modules):
            self._module_count = len(sys.modules)
            self._version_cache.clear()
        if roots not in self._version_cache:
            self._version_cache[roots] = self._collect_versions(roots)
        return self._version_cache[roots]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Record the first import of module `name`, and leave the search to the other finders."""
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        for node in filter(None, (*_inspect_stack(frame).user_files, self._component)):
            self._add_edges(node, [name])

    def record_access(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Record the path in the `arguments` of the audit `event`, if it is a dependency."""
        if not (self._is_active and isinstance(arguments[0], str | bytes | os.PathLike)):
            return
        path = os.fsdecode(arguments[0])
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self._written_paths.add(path)
        elif path not in self._written_paths and not getattr(self._thread_state, "is_recording", False):
            self._thread_state.is_recording = True  # Hashing a file raises another event.
            try:
                self._record_read(event, path, _inspect_stack(frame))
            finally:
                self._thread_state.is_recording = False

    def _record_read(self, event: str, path: str, stack: _CallStack) -> None:
        if event == "open":
            is_dependency = bool(stack.user_files or (self._component and not stack.is_import))
        else:  # Libraries list directories and load shared objects for their own purposes.
            is_dependency = stack.nearest_owner == "user"
        if path.endswith(".pyc") and "__pycache__" in path:
            with suppress(ValueError):
                path = source_from_cache(path)
        if not is_dependency or not _is_user_path(path):
            return
        dependency = f"{_DEPENDENCY_KINDS[event]} {path}"
        versions = {dependency: self.code.get_version(dependency, refresh=True)}
        if Path(path).is_absolute():  # In a copy of the project, the same code would read another path.
            versions |= {f"place {module}": file for module, file in stack.user_files.items()}
        for node in {*stack.user_files, self._component or ""}:
            if not versions.items() <= self._node_versions[node].items():
                self._node_versions[node] |= versions
                self._version_cache.clear()

    def _collect_versions(self, roots: tuple[str, ...]) -> DependencyVersions:
        """Traverse the graph from `roots`. A module that has not been imported has not been used."""
        versions: DependencyVersions = {}
        libraries, visited_nodes, pending_nodes = set(_CORE_LIBRARIES), set(roots), list(roots)
        while pending_nodes:
            node = pending_nodes.pop()
            owner = get_module_owner(node) if node in sys.modules else None
            if owner == "library" and (library := node.partition(".")[0]) not in libraries:
                libraries.add(library)
                self._add_edges(node, get_required_libraries(library))
            elif owner == "user" and node != "__main__":
                versions |= self.code.get_loaded_version(node)
                self._add_edges(node, filter(None, [node.rpartition(".")[0]]))  # Its package has run too.
                self._parse_imports(node)
            elif owner == "noisesweep" and node.startswith("noisesweep.plugins."):
                self._parse_imports(node)
            versions |= self._node_versions.get(node, {})
            pending_nodes += self._edges.get(node, set()) - visited_nodes
            visited_nodes.update(pending_nodes)
        return {f"library {name}": _get_imported_version(f"library {name}") for name in libraries} | versions

    def _parse_imports(self, name: str) -> None:
        """Add an edge for each import statement of module `name`, whether or not it has been executed."""
        module = sys.modules[name]
        if name in self._parsed_modules or not (file := getattr(module, "__file__", None)):
            return
        self._parsed_modules.add(name)
        source = b""
        with suppress(OSError):
            source = self.code.sources[name][1] if name in self.code.sources else Path(file).read_bytes()
        is_user_module = get_module_owner(name) == "user"
        for imported_name, members in find_imports(source, getattr(module.__spec__, "parent", "")):
            target = self.code.resolve_name(imported_name, file)
            self._add_edges(name, [target, *(f"{target}.{member}" for member in members)])
            package = target.partition(".")[0]
            if is_user_module and package not in sys.modules and not find_module_spec(package):
                self._node_versions[name][f"module {package}"] = None  # Installing it may change the result.

    def _add_edges(self, node: str, modules: Iterable[str]) -> None:
        if new_modules := set(modules) - self._edges[node]:
            self._edges[node] |= new_modules
            self._version_cache.clear()


TRACER = DependencyTracer()


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    # Even `id` raises an event, so this filter is a function, which is quicker to call than a method.
    if event in _DEPENDENCY_KINDS:
        TRACER.record_access(event, arguments, sys._getframe(1))


def _inspect_stack(frame: FrameType | None) -> _CallStack:
    """Describe the stack from `frame` outwards, up to the core or to an enclosing import."""
    user_files: DependencyVersions = {}
    nearest_owner = None
    while frame and not (module := frame.f_globals.get("__name__", "")).startswith(_CORE_CALLERS):
        if frame.f_code.co_name == "_find_and_load" or module.startswith(_IGNORED_READERS):
            return _CallStack(user_files, nearest_owner, True)
        file = frame.f_globals.get("__file__")
        owner: Owner = "user" if module == "__main__" else get_file_owner(file or "<none>")
        if owner == "user":
            user_files[module] = file
        nearest_owner = nearest_owner or (None if owner == "python" else owner)
        frame = frame.f_back
    is_import = frame is not None and module.startswith("noisesweep.dependencies.")
    return _CallStack(user_files, nearest_owner, is_import)


def _is_user_path(path: str) -> bool:
    is_system_path = path.startswith(("/proc/", "/sys/", "/dev/"))
    return not is_system_path and get_file_owner(os.path.abspath(path)) == "user"  # noqa: PTH100
