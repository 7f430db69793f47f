"""A digest of what pickling an object would send to a worker. It is equal in every process.

Importable code contributes only its name, because the tracer records the version that the worker imports.
"""

import dis
import hashlib
import io
import pickle
import re
import sys
from functools import cached_property, reduce, singledispatchmethod
from types import CodeType, FunctionType, LazyImportType, ModuleType  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import numpy as np

from noisesweep.dependencies.pickling import get_global_random_state, is_cached_function, is_script_function
from noisesweep.dependencies.versions import get_module_owner

# Class attributes that vary between runs or do not affect behaviour.
_IGNORED_MEMBER_PATTERN = re.compile(
    r"_abc_impl|__(dict|weakref|firstlineno|slotnames|dataclass_fields|annotat\w+)__"
)


class Fingerprint(NamedTuple):
    """The digest of an object, and what was found while traversing it.

    modules: the modules that define its code, or that its by-value code imports.
    words: the identifiers in its strings and code, which include every module name that it can import.
    is_user_code: whether any of its code is from a script, a plugin or another user module.
    library_overrides: the methods of its library classes that the script has replaced.
    """

    digest: str
    modules: set[str]
    words: set[str]
    is_user_code: bool
    library_overrides: set[str]


def compute_fingerprint(value: Any) -> Fingerprint:
    hasher = _Hasher()
    digest = hasher.hash_value(value, frozenset())
    is_user_code = "user" in map(get_module_owner, hasher.modules)
    return Fingerprint(digest, hasher.modules, hasher.words, is_user_code, hasher.library_overrides)


def get_class_members(cls: type) -> dict[str, Any]:
    """Return the attributes in the namespace of `cls`, without those that Python or scikit-learn add."""
    return {
        name: member
        for name, member in vars(cls).items()
        if not (
            _IGNORED_MEMBER_PATTERN.fullmatch(name) or type(member).__module__.startswith("sklearn.utils")
        )
    }


class _Hasher:
    """Hashes a pickle that contains no addresses, line numbers or paths."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.words: set[str] = set()
        self.library_overrides: set[str] = set()
        self._global_generators = [get_global_random_state()]

    def hash_value(self, value: Any, ancestor_ids: frozenset[int]) -> str:
        stream = io.BytesIO()
        _HashingPickler(stream, self, ancestor_ids).dump(value)
        return hashlib.sha256(stream.getvalue()).hexdigest()[:32]

    def decompose_value(self, value: Any, ancestor_ids: frozenset[int]) -> list[Any] | None:
        """Return the objects to hash instead of `value`, or None if its ordinary pickle is stable."""
        match value:
            case LazyImportType():
                return [value.resolve()]
            case set() | frozenset():
                return sorted(self.hash_value(item, ancestor_ids) for item in value)
            case np.ndarray() | np.generic() if not value.dtype.hasobject:
                return [value.dtype.str, value.shape, value.tobytes()]
            case np.random.RandomState() if value in self._global_generators:
                return ["numpy.random"]
            case ModuleType():
                self.modules.add(value.__name__)
                return [value.__name__]
            case CodeType():
                self.modules.update(_get_imported_modules(value))
                return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
            case property():
                return [value.fget, value.fset]
            case cached_property() | singledispatchmethod():
                return [value.func]
            case staticmethod() | classmethod():
                return [value.__func__]
            case FunctionType() | type():
                return self._decompose_definition(value)
        return self._decompose_instance(value)

    def _decompose_instance(self, value: Any) -> list[Any] | None:
        if is_cached_function(value):
            self.modules.add(value.__module__)
            return [value.__module__, value.__qualname__] if _is_importable(value) else [value.__wrapped__]
        if type(value).__module__.startswith("scipy.stats"):
            self._register_generator(getattr(value, "_random_state", None))
        # The pickle of a Numba dispatcher contains a random identifier, so its Python function is hashed.
        function = getattr(value, "py_func", None)
        return [function] if isinstance(function, FunctionType) else None

    def _decompose_definition(self, definition: FunctionType | type) -> list[Any]:
        module = definition.__module__ or ""
        self.modules.add("__main__" if is_script_function(definition) else module)
        parts: list[Any] = [module, definition.__qualname__]
        if not _is_importable(definition):
            return [*parts, *_get_body(definition)]
        for base in getattr(definition, "__mro__", ()):
            if get_module_owner(base.__module__) != "user":
                overrides = {name: item for name, item in vars(base).items() if is_script_function(item)}
                self.library_overrides.update(f"{base.__qualname__}.{name}" for name in overrides)
                parts += overrides.items()
        return [*parts, getattr(getattr(sys.modules.get(module), "__loader__", None), "plugin_digest", None)]

    def _register_generator(self, generator: Any) -> None:
        """Treat a copy of the global generator as the original: an unseeded SciPy distribution holds one."""
        if not isinstance(generator, np.random.RandomState):
            return
        if pickle.dumps(generator.get_state()) == pickle.dumps(get_global_random_state().get_state()):
            self._global_generators.append(generator)


class _HashingPickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, hasher: _Hasher, ancestor_ids: frozenset[int]) -> None:
        super().__init__(stream, protocol=4)
        self._hasher, self._ancestor_ids = hasher, ancestor_ids

    def persistent_id(self, value: Any) -> bytes | None:
        # Strings bypass the memo, or the pickle would depend on whether equal strings are one object.
        if type(value) is str:
            self._hasher.words.update(re.findall(r"\w+", value[:200]))
            return value.encode(errors="surrogatepass")
        if id(value) in self._ancestor_ids:
            return b"cycle"
        if (parts := self._hasher.decompose_value(value, self._ancestor_ids)) is None:
            return None
        return self._hasher.hash_value(parts, self._ancestor_ids | {id(value)}).encode()


def _is_importable(definition: Any) -> bool:
    """Return whether a worker gets the function or class `definition` by importing its module."""
    module = definition.__module__ or "__main__"
    if module == "__main__" or is_script_function(definition):
        return False
    if isinstance(definition, type) and module.partition(".")[0] in sys.stdlib_module_names - {
        "abc",
        "types",
    }:
        return True
    names = definition.__qualname__.split(".")
    return (
        reduce(lambda owner, name: getattr(owner, name, None), names, sys.modules.get(module)) is definition
    )


def _get_body(definition: FunctionType | type) -> list[Any]:
    if isinstance(definition, type):
        return [definition.__bases__, list(get_class_members(definition).items())]
    code, namespace = definition.__code__, definition.__globals__
    global_values = [namespace[name] for name in sorted(_get_names(code) & namespace.keys())]
    closure_values = [cell.cell_contents for cell in definition.__closure__ or ()]
    defaults = definition.__defaults__, definition.__kwdefaults__
    return [code, global_values, defaults, closure_values, vars(definition)]


def _get_names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_get_names(item) for item in code.co_consts if type(item) is CodeType))


def _get_imported_modules(code: CodeType) -> set[str]:
    """Return the modules that `code` imports, with each name of a `from` import as a possible submodule."""
    modules, module = set(), ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            modules.add(module := instruction.argval)
        elif instruction.opname == "IMPORT_FROM":
            modules.add(f"{module}.{instruction.argval}")
    return modules
