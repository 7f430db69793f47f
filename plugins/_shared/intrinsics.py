"""LLVM intrinsics that Numba does not expose. LLVM lowers them to the target's instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils

_PREFETCH_READ, _PREFETCH_L2, _PREFETCH_DATA = 0, 2, 1


def define_intrinsic(fallback: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., int]]:
    """Return a decorator that defines a Numba intrinsic, or returns `fallback` under NUMBA_DISABLE_JIT."""
    is_jit_disabled = config.DISABLE_JIT  # type: ignore[attr-defined]
    return lambda typer: fallback if is_jit_disabled else extending.intrinsic(typer)


def _count_bits(bits: int) -> int:
    return (int(bits) % 2**64).bit_count()


def _count_trailing_zeros(bits: int) -> int:
    return _count_bits(~int(bits) & int(bits) - 1)


@define_intrinsic(_count_bits)
def count_bits(typing_context: Any, bits: Any) -> Any:
    def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate_ir


@define_intrinsic(_count_trailing_zeros)
def count_trailing_zeros(typing_context: Any, bits: Any) -> Any:
    def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate_ir


@define_intrinsic(lambda values, index: None)
def prefetch(typing_context: Any, values: Any, index: Any) -> Any:
    """Start loading `values[index]` into the L2 cache, without waiting. `values` must be contiguous."""

    def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data_pointer = context.make_array(values)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data_pointer, [arguments[1]]), cgutils.voidptr_t)
        operands = [address, *map(cgutils.int32_t, (_PREFETCH_READ, _PREFETCH_L2, _PREFETCH_DATA))]
        function_type = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0"), operands
        )
        return context.get_dummy_value()

    return types.void(values, types.intp), generate_ir
