"""SIMD intrinsics for the rule learners, each with a NumPy equivalent for NUMBA_DISABLE_JIT."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from noisesweep import BoolArray, FloatArray, IntArray
from noisesweep.plugins._shared.intrinsics import define_intrinsic

WORD_BITS = 64
ZERO = cgutils.intp_t(0)


def _pack_word(mask: BoolArray) -> int:
    return np.packbits(mask, bitorder="little").view("<i8")[0]


def _compare_ranks_in_numpy(ranks: IntArray, word: int, low: int, high: int) -> int:
    values = ranks[word * WORD_BITS : (word + 1) * WORD_BITS]
    return _pack_word((low <= values) & (values < high))


def _compare_values_in_numpy(values: FloatArray, low: float, high: float) -> int:
    return _pack_word(~((values < low) | (values > high)))


@define_intrinsic(_compare_ranks_in_numpy)
def compare_ranks(typing_context: Any, ranks: Any, word: Any, low: Any, high: Any) -> Any:
    """Return the bits of `low <= rank < high` for the WORD_BITS `ranks` from `word * WORD_BITS`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, word, low, high = arguments
        start = builder.mul(word, cgutils.intp_t(WORD_BITS))
        vector_type = ir.VectorType(low.type, WORD_BITS)
        values = builder.load(
            get_vector_pointer(context, builder, ranks, array, [start], vector_type), align=1
        )
        offsets = builder.sub(values, broadcast_scalar(builder, low, WORD_BITS))
        width = broadcast_scalar(builder, builder.sub(high, low), WORD_BITS)
        is_in_range = builder.icmp_unsigned("<", offsets, width)
        return builder.bitcast(is_in_range, ir.IntType(WORD_BITS))

    return types.int64(ranks, types.intp, ranks.dtype, ranks.dtype), generate_code


@define_intrinsic(_compare_values_in_numpy)
def compare_values(typing_context: Any, values: Any, low: Any, high: Any) -> Any:
    """Return the bits of `low <= value <= high or isnan(value)` for the WORD_BITS float64 `values`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.DoubleType(), WORD_BITS)
        source = get_vector_pointer(context, builder, values, arguments[0], [ZERO], vector_type)
        vector = builder.load(source, align=1)
        is_above_low = builder.fcmp_unordered(
            ">=", vector, broadcast_scalar(builder, arguments[1], WORD_BITS)
        )
        is_below_high = builder.fcmp_unordered(
            "<=", vector, broadcast_scalar(builder, arguments[2], WORD_BITS)
        )
        return builder.bitcast(builder.and_(is_above_low, is_below_high), ir.IntType(WORD_BITS))

    return types.int64(values, types.float64, types.float64), generate_code


def select_lanes(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def broadcast_scalar(builder: Any, scalar: Any, lane_count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, ir.IntType(32)(0))
    return select_lanes(builder, vector, [0] * lane_count)


def get_vector_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: list[Any], vector_type: Any
) -> Any:
    """Return a pointer to the vector that starts at `array[index]`."""
    pointer = cgutils.get_item_pointer(
        context,
        builder,
        array_type,
        context.make_array(array_type)(context, builder, array),
        index,
        boundscheck=context.enable_boundscheck,
    )
    return builder.bitcast(pointer, vector_type.as_pointer())
