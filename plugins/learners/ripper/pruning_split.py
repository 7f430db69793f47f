"""The stratified random split of the uncovered instances into a growing set and a pruning set."""

import numpy as np

from noisesweep import IntArray
from noisesweep.plugins._shared.intrinsics import count_bits
from noisesweep.plugins._shared.jit import jit_internal_inline, jit_internal_with_nrt
from noisesweep.plugins.learners.ripper.bitsets import get_range_bits
from noisesweep.plugins.learners.rules.simd import WORD_BITS

PROBABILITY_BITS = 5


@jit_internal_with_nrt
def split_for_pruning(
    uncovered_mask: IntArray, class_starts: IntArray, folds: int, rng_state: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the growing and pruning masks for `uncovered_mask`, and advance `rng_state`.

    JRip shuffles each class, assigns the instances round-robin to `folds` folds, and prunes on the last part.
    That fixes each class's pruning count and makes all subsets of that size equally likely. This function
    draws from the same distribution: it draws a random bit per instance, 64 at a time, and then moves random
    instances until each count is exact.
    """
    prune_mask, grow_mask = np.empty_like(uncovered_mask), np.empty_like(uncovered_mask)
    state = _draw_random_mask(uncovered_mask, prune_mask, folds, rng_state[0])
    # The growing count is rounded down, so the second-last fold can lose its last instance.
    instance_count, preceding_count = _count_in_range(uncovered_mask, class_starts[0], class_starts[-1]), 0
    extra_instance = (
        -1
        if instance_count % folds == 0
        else instance_count - 1
        if instance_count < folds
        else (instance_count + 1) // folds * folds - 2
    )
    for class_index in range(len(class_starts) - 1):
        start, stop = class_starts[class_index], class_starts[class_index + 1]
        class_size = _count_in_range(uncovered_mask, start, stop)
        target_count = (
            (preceding_count + class_size) // folds
            - preceding_count // folds
            + (preceding_count <= extra_instance < preceding_count + class_size)
        )
        state = _move_instances(
            uncovered_mask,
            prune_mask,
            start,
            stop,
            _count_in_range(prune_mask, start, stop) - target_count,
            state,
        )
        preceding_count += class_size
    rng_state[0] = state
    for word in range(len(uncovered_mask)):
        grow_mask[word] = uncovered_mask[word] ^ prune_mask[word]
    return grow_mask, prune_mask


@jit_internal_inline
def _draw_random_mask(
    uncovered_mask: IntArray, prune_mask: IntArray, folds: int, state: np.uint64
) -> np.uint64:
    """Put each instance of `uncovered_mask` in `prune_mask` with a probability of about 1 / `folds`."""
    probability = ((1 << PROBABILITY_BITS) + folds // 2) // folds
    for word in range(len(uncovered_mask)):
        random_mask = np.int64(0)
        for bit_index in range(PROBABILITY_BITS):
            state, bits = _draw_bits(state)
            random_mask = random_mask | bits if probability >> bit_index & 1 else random_mask & bits
        prune_mask[word] = random_mask & uncovered_mask[word]
    return state


@jit_internal_inline
def _count_in_range(mask: IntArray, start: int, stop: int) -> int:
    instance_count = 0
    for word in range(start // WORD_BITS, stop // WORD_BITS + 1):
        instance_count += count_bits(mask[word] & get_range_bits(word, start, stop))
    return instance_count


@jit_internal_inline
def _move_instances(
    uncovered_mask: IntArray, prune_mask: IntArray, start: int, stop: int, surplus: int, state: np.uint64
) -> np.uint64:
    """Move `surplus` random instances of `start:stop` out of `prune_mask` or, if it is negative, into it."""
    move_count, flip_mask = abs(surplus), 0 if surplus > 0 else -1
    while move_count:
        state, bits = _draw_bits(state)
        instance = start + ((bits & 0x7FFFFFFF) * (stop - start) >> 31)
        word, bit = np.uint64(instance // WORD_BITS), instance % WORD_BITS
        is_movable = (uncovered_mask[word] & (prune_mask[word] ^ flip_mask)) >> bit & 1
        prune_mask[word] ^= is_movable << bit
        move_count -= is_movable
    return state


@jit_internal_inline
def _draw_bits(state: np.uint64) -> tuple[np.uint64, np.int64]:
    """Return the next SplitMix64 state and 64 random bits."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(bits ^ bits >> np.uint64(31))
