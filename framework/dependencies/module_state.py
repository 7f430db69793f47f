"""The attributes of a user module and of its classes, which a script may have set after importing it."""

import ast
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumType
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, MemberDescriptorType, ModuleType  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from noisesweep.dependencies.versions import get_file_owner
from noisesweep.errors import NoisesweepError
lazy from noisesweep.dependencies.fingerprint import compute_fingerprint, get_class_members
lazy from noisesweep.dependencies.pickling import is_script_function, pickle_object

# The digest and the pickle of each attribute, by a name such as `DEPTH` or `Model.depth`.
type ModuleState = dict[str, tuple[str, bytes]]


class _ImportSnapshot(NamedTuple):
    """A module's attributes immediately after its import. A reload replaces `spec`."""

    spec: Any
    digests: dict[str, str]
    lazy_imports: dict[str, Any]


_import_snapshots: dict[str, _ImportSnapshot] = {}
# The spec and the source of each module when a sweep first used it.
_first_sources: dict[str, tuple[Any, bytes]] = {}


def record_initial_state(module: ModuleType) -> None:
    """Record the attributes of `module`, which has just been imported."""
    lazy_imports = {name: value for name, value in vars(module).items() if isinstance(value, LazyImportType)}
    digests = {name: _hash_attribute(value) for name, value in _iterate_attributes(module)}
    _import_snapshots[module.__name__] = _ImportSnapshot(module.__spec__, digests, lazy_imports)


def capture_state(name: str, source: bytes) -> ModuleState:
    """Return the attributes of module `name` that may differ from those after a fresh import of `source`."""
    if (module := sys.modules.get(name)) is None:
        return {}
    if name not in _first_sources or _first_sources[name][0] is not module.__spec__:
        _first_sources[name] = (module.__spec__, source)
    attributes = dict(_iterate_attributes(module))
    snapshot = _import_snapshots.get(name)
    if snapshot is None or snapshot.spec is not module.__spec__:
        snapshot = _ImportSnapshot(None, {}, {})
        # After an edit to the file, only the attributes that the script has certainly set may override it.
        if (first_source := _first_sources[name][1]) != source:
            literals = dict(_iterate_literals(first_source))
            attributes = {
                key: value
                for key, value in attributes.items()
                if is_script_function(value) or (key in literals and repr(value) != repr(literals[key]))
            }
    state = {}
    for key, value in sorted(attributes.items()):
        if key in snapshot.lazy_imports and snapshot.lazy_imports[key].resolve() is value:
            continue
        if (digest := _hash_attribute(value)) != snapshot.digests.get(key):
            state[key] = (digest, b"")  # If pickling fails, the worker's own value must have this digest.
            with suppress(Exception):
                state[key] = (digest, pickle_object(value))
    return state


def restore_state(module: ModuleType, state: ModuleState) -> None:
    """Set each attribute in `state` that differs from its value after the import of `module`."""
    initial_digests = _import_snapshots[module.__name__].digests
    for name, (digest, pickled_value) in state.items():
        if initial_digests.get(name) == digest:
            continue
        if not pickled_value:
            raise NoisesweepError(f"{module.__name__}.{name} was set to a {digest}, which cannot be pickled.")
        class_name, _, attribute = name.rpartition(".")
        setattr(getattr(module, class_name) if class_name else module, attribute, pickle.loads(pickled_value))


def is_outdated(module: ModuleType) -> bool:
    """Return whether a function of `module` differs from its definition in the module's file."""
    file = module.__file__ or ""
    try:
        file_code = set(_iterate_code(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)))
    except OSError, SyntaxError, ValueError:
        return file.endswith(".py")
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    members = [member for owner in (module, *classes) for member in vars(owner).values()]
    loaded_code = [member.__code__ for member in members if isinstance(member, FunctionType)]
    return any(code.co_filename == file and code not in file_code for code in loaded_code)


def _hash_attribute(value: Any) -> str:
    """Return the digest of `value`, or its type's name if it cannot be pickled, as for a lock."""
    try:
        return compute_fingerprint(value).digest
    except Exception:
        return type(value).__name__


def _iterate_attributes(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Yield the module's globals and its classes' members, except definitions that are in its source."""
    for name, value in list(vars(module).items()):
        if not name.isidentifier() or name.startswith("__") or isinstance(value, ModuleType | LazyImportType):
            continue
        if not _is_source_definition(value, module, name):
            yield name, value
        elif isinstance(value, type) and not isinstance(value, EnumType):
            for member_name, member in get_class_members(value).items():
                is_generated = isinstance(member, MemberDescriptorType) or (
                    member_name.startswith("__") and not _is_user_function(member)
                )
                if not (is_generated or _is_source_definition(member, module, f"{name}.{member_name}")):
                    yield f"{name}.{member_name}", member


def _is_source_definition(value: Any, module: ModuleType, qualified_name: str) -> bool:
    """Return whether `value` is the class or function that `module` defines as `qualified_name`."""
    if isinstance(value, type):
        return (value.__module__, value.__qualname__) == (module.__name__, qualified_name)
    if isinstance(value, staticmethod | classmethod):
        value = value.__func__
    return (
        isinstance(value, FunctionType)
        and value.__globals__ is vars(module)
        and value.__qualname__ == qualified_name
    )


def _is_user_function(value: Any) -> bool:
    """Return whether `value` is a function written in a file or a script, unlike a dataclass's `__eq__`."""
    return is_script_function(value) or (
        isinstance(value, FunctionType) and get_file_owner(value.__code__.co_filename) == "user"
    )


def _iterate_literals(source: bytes) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each assignment of a literal to a global or a class attribute."""
    module = ast.parse(source)
    classes = [(f"{node.name}.", node) for node in module.body if isinstance(node, ast.ClassDef)]
    for prefix, scope in [("", module), *classes]:
        for statement in scope.body:  # type: ignore[attr-defined]
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    with suppress(ValueError):
                        yield prefix + name, ast.literal_eval(value)


def _iterate_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_code(constant)
