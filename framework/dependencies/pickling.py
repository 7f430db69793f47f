"""Serialization of components for workers. An object that cannot be imported is pickled by value."""

import io
import marshal
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType, LazyImportType  # type: ignore[attr-defined]
from typing import Any

import cloudpickle
import numpy as np


def pickle_object(value: Any) -> bytes:
    """Pickle `value` with cloudpickle, extended to the constructs that it cannot send from a script."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


def is_script_function(value: Any) -> bool:
    """Return whether `value` is a function or method descriptor whose code is defined in `__main__`."""
    if isinstance(value, staticmethod | classmethod | property):
        value = value.fget if isinstance(value, property) else value.__func__
    return isinstance(value, FunctionType) and value.__globals__.get("__name__") == "__main__"


def is_cached_function(value: Any) -> bool:
    """Return whether `value` is a wrapper made by `functools.cache` or `functools.lru_cache`."""
    return type(value).__name__ == "_lru_cache_wrapper"


def get_global_random_state() -> np.random.RandomState:
    """Return the generator behind the functions of `numpy.random`, which a sweep seeds for each fold."""
    return np.random.random.__self__  # type: ignore[attr-defined]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle 3.1.3 drops co_filename, which tracebacks need.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, LazyImportType):
            return _identity, (value.resolve(),)
        if value is get_global_random_state():
            return get_global_random_state, ()
        if is_cached_function(value) and (value.__module__ == "__main__" or "<" in value.__qualname__):
            return _make_cached_function, (value.__wrapped__, value.cache_parameters())
        # With functools.wraps, a script's function has the module and name of the function that it replaces.
        if isinstance(value, FunctionType) and is_script_function(value):
            return self._dynamic_function_reduce(value)
        return super().reducer_override(value)


def _identity[T](value: T) -> T:
    return value


def _make_cached_function(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
