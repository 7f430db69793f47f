"""Decorators that compile a function with Numba on its first call, and cache the result on disk.

A *kernel* is such a function. NRT is the Numba runtime, which counts references to arrays.
"""

from collections.abc import Callable
from typing import Any, cast

from noisesweep import untimed
lazy from noisesweep.plugins._shared.compiling import create_dispatcher

# `nogil` lets a worker's other threads notice that its sweep has ended while a kernel runs.
_DEFAULT_OPTIONS: frozendict[str, Any] = frozendict(nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    return _create_kernel(function)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function`, and have Numba inline it into the kernels that call it."""
    return _create_kernel(function, inline="always")


def jit_without_nrt[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` without reference counting. It must neither allocate nor return an array.

    Counting references to each array of a tuple, at each call, costs more than splitting a small tree node.
    """
    return _create_kernel(function, _nrt=False)


def jit_without_unrolling[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` without NRT and without loop unrolling, which halves LLVM's time on short loops."""
    return _create_kernel(function, _nrt=False, unroll=False)


def jit_internal[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` without NRT, for calls from other kernels only, which is faster to compile."""
    return _create_kernel(function, _nrt=False, no_cpython_wrapper=True)


def jit_internal_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` as `jit_internal` does, and force LLVM to inline it."""
    return _create_kernel(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def jit_internal_with_nrt[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` for calls from other kernels only. It may allocate and return arrays."""
    return _create_kernel(function, no_cpython_wrapper=True)


def _create_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    with untimed():  # The first call also imports Numba.
        return cast(Function, create_dispatcher(function, **_DEFAULT_OPTIONS, **options))
