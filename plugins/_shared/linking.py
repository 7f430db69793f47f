"""Numba compiler pipelines that optimise a call tree once, instead of once per function.

By default Numba optimises each function together with its callees and emits machine code for it, and then
repeats that in each caller. Here it happens only in the entry point: the kernel that Python calls.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

MANGLED_NAME_PREFIX = "_ZN"  # Compiled Python functions have it, and Numba's runtime functions do not.


class _InternalLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        _change_linkage(self._shared_module, "external", "linkonce_odr")  # Each caller may link a copy.
        for linkage in ("external", "linkonce_odr"):
            _change_linkage(self._final_module, linkage, "available_externally")  # Emits no machine code.


class _EntryPointLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # LLVM may then drop a callee's unused arguments, which are most fields of a tuple of arrays.
        _change_linkage(self._final_module, "linkonce_odr", "internal", prefix=MANGLED_NAME_PREFIX)
        self._run_passes()

    def _run_passes(self) -> None:
        super()._optimize_final_module()


class _NoUnrollLibrary(_EntryPointLibrary):
    def _run_passes(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.loop_unrolling, tuning.loop_interleaving = True, False, False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


def _change_linkage(module: Any, old_linkage: str, new_linkage: str, prefix: str = "") -> None:
    for function in module.functions:
        if (
            not function.is_declaration
            and function.linkage.name == old_linkage
            and function.name.startswith(prefix)
        ):
            function.linkage = new_linkage


class _Pipeline(Compiler):
    library: type[JITCodeLibrary]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class InternalPipeline(_Pipeline):
    """The pipeline for internal kernels. Its output can be linked into a caller, but not run or cached."""

    library = _InternalLibrary


class EntryPointPipeline(_Pipeline):
    """The pipeline for kernels that Python calls."""

    library = _EntryPointLibrary


class NoUnrollPipeline(_Pipeline):
    """The pipeline for entry points that have many short loops and do not use NRT."""

    library = _NoUnrollLibrary
