"""SIMD intrinsics for RIPPER's histograms, each with a NumPy equivalent for NUMBA_DISABLE_JIT."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from noisesweep import FloatArray, IntArray
from noisesweep.plugins._shared.intrinsics import define_intrinsic
from noisesweep.plugins.learners.rules.simd import ZERO, broadcast_scalar, get_vector_pointer, select_lanes

LANES = 16
MAX_VECTOR_ROWS = 255  # The maximum of a uint8 counter.
# For each value of a byte, the indices of its set bits, followed by the others.
SET_BIT_INDICES = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint32)


def _list_set_bits_in_numpy(byte: int, base: int, indices: IntArray, start: int) -> None:
    indices[start : start + 8] = base + SET_BIT_INDICES[byte]


def _count_lanes_in_numpy(
    bins: IntArray, group: int, instances: IntArray, sign: float, counts: FloatArray
) -> None:
    counts[:LANES] += sign * (bins[instances, None, group] == np.arange(LANES)[:, None]).sum(axis=0)


def _accumulate_lanes_in_numpy(
    counts: FloatArray,
    known: FloatArray,
    is_numeric: FloatArray,
    is_positive: bool,
    is_multivalued: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> None:
    below = np.r_[np.zeros((1, LANES)), counts[:-1].cumsum(axis=0)] * is_numeric
    for side, weights in ((lower, below + counts), (upper, known - below)):
        side[:] = weights * (counts > 0) if is_positive else weights - counts * is_multivalued


@define_intrinsic(_list_set_bits_in_numpy)
def list_set_bits(typing_context: Any, byte: Any, base: Any, indices: Any, start: Any) -> Any:
    """Write `base` plus the index of each set bit of `byte` to the uint32 array `indices`, from `start`.

    Always writes eight entries. Those after the last set bit are meaningless.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, base, array, start = arguments
        vector_type = ir.VectorType(ir.IntType(32), 8)
        table_type = types.Array(types.uint32, 2, "C")
        table = context.make_constant_array(builder, table_type, SET_BIT_INDICES)
        source = get_vector_pointer(context, builder, table_type, table, [byte, ZERO], vector_type)
        values = builder.add(builder.load(source, align=1), broadcast_scalar(builder, base, 8))
        builder.store(values, get_vector_pointer(context, builder, indices, array, [start], vector_type), 1)
        return context.get_dummy_value()

    return types.none(types.intp, types.uint32, indices, types.intp), generate_code


@define_intrinsic(_count_lanes_in_numpy)
def count_lanes(typing_context: Any, bins: Any, group: Any, instances: Any, sign: Any, counts: Any) -> Any:
    """Add to `counts[b, lane]` `sign` times the number of `instances` in bin b of that lane of `group`.

    This covers the first LANES bins, and counts in registers.

    bins: uint8 (all instances, groups, LANES).
    instances: uint32, at most MAX_VECTOR_ROWS.
    counts: float64 (bins, LANES).
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bin_array, group, instance_array, sign, count_array = arguments
        row_type = ir.VectorType(ir.IntType(8), LANES)
        table_type = ir.VectorType(ir.IntType(8), LANES * LANES)
        cells = [divmod(cell, LANES) for cell in range(LANES * LANES)]
        instance_list = context.make_array(instances)(context, builder, instance_array)
        total = cgutils.alloca_once(builder, table_type)
        builder.store(table_type(None), total)
        with cgutils.for_range(builder, instance_list.nitems) as loop:
            instance = builder.zext(builder.load(builder.gep(instance_list.data, [loop.index])), ZERO.type)
            source = get_vector_pointer(context, builder, bins, bin_array, [instance, group, ZERO], row_type)
            tiled_bins = select_lanes(builder, builder.load(source, align=1), [lane for _, lane in cells])
            matches = builder.icmp_unsigned(
                "==", tiled_bins, table_type([bin_index for bin_index, _ in cells])
            )
            builder.store(builder.add(builder.load(total), builder.zext(matches, table_type)), total)
        weight_type = ir.VectorType(ir.DoubleType(), LANES)
        for bin_index in range(LANES):
            lanes = list(range(bin_index * LANES, (bin_index + 1) * LANES))
            weights = builder.uitofp(select_lanes(builder, builder.load(total), lanes), weight_type)
            index = [cgutils.intp_t(bin_index), ZERO]
            target = get_vector_pointer(context, builder, counts, count_array, index, weight_type)
            change = builder.fmul(weights, broadcast_scalar(builder, sign, LANES))
            builder.store(builder.fadd(builder.load(target, align=1), change), target, align=1)
        return context.get_dummy_value()

    return types.none(bins, types.intp, instances, types.float64, counts), generate_code


@define_intrinsic(_accumulate_lanes_in_numpy)
def accumulate_lanes(
    typing_context: Any,
    counts: Any,
    known: Any,
    is_numeric: Any,
    is_positive: Any,
    is_multivalued: Any,
    lower: Any,
    upper: Any,
) -> Any:
    """Write the most favourable weight that a condition inside each bin of `counts` can cover.

    `lower` is for `<=`, or for `=` in a nominal lane, and `upper` is for `>=`. At best, a condition covers
    all the positives of its bin and, if the bin has several ranks, none of the negatives. A bin without
    positives has no condition, and gets a positive weight of 0.

    counts, is_multivalued: float64 (bins, LANES).
    known, is_numeric: float64 (LANES,). Both are 0 in a nominal lane.
    lower, upper: float32 (bins, LANES).
    """
    array_types = (counts, known, is_numeric, None, is_multivalued, lower, upper)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles, floats = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.FloatType(), LANES)

        def get_row_pointer(argument: int, *index: Any, row_type: Any = doubles) -> Any:
            return get_vector_pointer(
                context, builder, array_types[argument], arguments[argument], [*index, ZERO], row_type
            )

        known_weights, numeric_factors = (
            builder.load(get_row_pointer(argument), align=1) for argument in (1, 2)
        )
        running_sum = cgutils.alloca_once_value(builder, doubles(None))
        bin_count = builder.extract_value(context.make_array(counts)(context, builder, arguments[0]).shape, 0)
        with cgutils.for_range(builder, bin_count) as loop:
            weights, factors = (
                builder.load(get_row_pointer(argument, loop.index), align=1) for argument in (0, 4)
            )
            below = builder.load(running_sum)
            builder.store(builder.fadd(below, builder.fmul(weights, numeric_factors)), running_sum)
            for argument, side in (
                (5, builder.fadd(below, weights)),
                (6, builder.fsub(known_weights, below)),
            ):
                positive_side = builder.select(
                    builder.fcmp_ordered(">", weights, doubles(None)), side, doubles(None)
                )
                negative_side = builder.fsub(side, builder.fmul(weights, factors))
                result = builder.fptrunc(builder.select(arguments[3], positive_side, negative_side), floats)
                builder.store(result, get_row_pointer(argument, loop.index, row_type=floats), align=1)
        return context.get_dummy_value()

    return types.none(counts, known, is_numeric, types.boolean, is_multivalued, lower, upper), generate_code
