"""Numba dispatchers with a lock between processes, transitive cache invalidation and a progress notice."""

import gc
import hashlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import LazyImportType
from typing import Any

from numba import njit, types
from numba.core import event

from noisesweep import untimed
from noisesweep.plugins._shared.linking import EntryPointPipeline, InternalPipeline, NoUnrollPipeline

_EAGER_IMPORT_PATTERN = re.compile(rb"^(?:from|import) +([\w.]+)", re.MULTILINE)
_thread_state = threading.local()


def create_dispatcher(function: Callable[..., Any], unroll: bool = True, **options: Any) -> Any:
    """Return the Numba dispatcher of `function`, with the `njit` `options`.

    While one process compiles it, the others wait and then load it from the cache. A sweep's clocks stop.
    """
    _reject_lazy_globals(function)
    is_internal = options.get("no_cpython_wrapper", False)
    pipeline = InternalPipeline if is_internal else EntryPointPipeline if unroll else NoUnrollPipeline
    dispatcher = njit(pipeline_class=pipeline, **options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set.
        return function
    compile_or_load = _erase_literal_types(dispatcher.compile)
    if is_internal:
        dispatcher.compile = compile_or_load
        return dispatcher
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # Neither the source directory nor the user's cache directory is writable.
        lock_path, notice = None, _UNCACHED_NOTICE
    else:
        cache_directory = Path(dispatcher.stats.cache_path)
        lock_path, notice = cache_directory / f"{function.__name__}.lock", _CACHED_NOTICE
        _invalidate_stale_cache(cache_directory, function.__module__)

    def compile_with_lock(signature: Any) -> Any:
        if getattr(_thread_state, "is_compiling", False):  # A calling kernel already holds a lock.
            return compile_or_load(signature)
        with untimed(), _hold_compile_lock(lock_path), event.install_listener("numba:compile", notice):
            return compile_or_load(signature)

    dispatcher.compile = compile_with_lock
    return dispatcher


def _reject_lazy_globals(function: Callable[..., Any]) -> None:
    """Raise if `function` uses a lazy import, which Numba cannot type and the cache does not track."""
    for name in function.__code__.co_names:
        if isinstance(function.__globals__.get(name), LazyImportType):
            raise TypeError(f"Kernel {function.__qualname__} uses {name!r}, which must not be a lazy import.")


def _erase_literal_types(compile_or_load: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap `compile_or_load`, so that a kernel is not recompiled for each constant argument."""
    return lambda signature: compile_or_load(tuple(map(types.unliteral, signature)))


@contextmanager
def _hold_compile_lock(lock_path: Path | None) -> Iterator[None]:
    """Lock `lock_path` if possible, disable the garbage collector, and set `is_compiling`."""
    with ExitStack() as stack:
        if lock_path is not None:
            with suppress(OSError, ImportError):  # Without the lock, processes only duplicate work.
                import fcntl  # Windows has none.

                fcntl.flock(stack.enter_context(lock_path.open("a")), fcntl.LOCK_EX)
        if gc.isenabled():  # The compiler allocates millions of objects, and frees few.
            gc.disable()
            stack.callback(gc.enable)
        _thread_state.is_compiling = True
        stack.callback(setattr, _thread_state, "is_compiling", False)
        yield


@cache
def _invalidate_stale_cache(cache_directory: Path, module: str) -> None:
    """Delete the cache index files of `module` if it, or any module that it imports, has changed.

    Numba itself checks only the file that defines a kernel.
    """
    if (file := _get_module_file(module)) is None:
        return
    digests = sorted(hashlib.sha256(_read_source(name)).digest() for name in _find_import_closure(module))
    digest_file, digest = cache_directory / f"{file.stem}.sources", b"".join(digests)
    with suppress(OSError):
        if not digest_file.exists() or digest_file.read_bytes() != digest:
            for index_file in cache_directory.glob(f"{file.stem}.*.nbi"):
                index_file.unlink(missing_ok=True)
            digest_file.write_bytes(digest)


def _find_import_closure(module: str) -> set[str]:
    visited_modules, pending_modules = set(), {module}
    while pending_modules:
        visited_modules.add(name := pending_modules.pop())
        pending_modules |= _find_local_imports(name) - visited_modules
    return visited_modules


@cache
def _find_local_imports(module: str) -> set[str]:
    """Return the modules that `module` imports eagerly, at top level, from its own package or directory."""
    package, module_file = module.partition(".")[0], _get_module_file(module)
    return {
        name
        for name in map(bytes.decode, _EAGER_IMPORT_PATTERN.findall(_read_source(module)))
        if (file := _get_module_file(name))
        and module_file
        and (name.partition(".")[0] == package or file.parent == module_file.parent)
    }


@cache
def _read_source(module: str) -> bytes:
    file = _get_module_file(module)
    return file.read_bytes() if file and file.is_file() else b""


def _get_module_file(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file) if file else None


class _CompileNotice(event.Listener):
    """A listener that prints `text` to stderr when compilation first starts."""

    def __init__(self, text: str) -> None:
        self._text, self._is_printed = text, False

    def on_start(self, _: event.Event) -> None:
        if not self._is_printed:
            self._is_printed = True
            print(f"\n{self._text}", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


_CACHED_NOTICE = _CompileNotice("Compiling: about 15 seconds for each learner, the first time only.")
_UNCACHED_NOTICE = _CompileNotice(
    "Compiling: about 15 seconds for each learner. To cache the result, set NUMBA_CACHE_DIR to a writable"
    " directory."
)
