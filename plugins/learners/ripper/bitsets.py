"""Sets of instances as bitsets, 64 to a word.

A mask is a dense bitset: int64 (words,). A cover is a sparse one: int64 (entries, 2), the index and the bits
    of each nonzero word.
"""

import numpy as np

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal, jit_internal_inline, jit_internal_with_nrt
from noisesweep.plugins.learners.rules.simd import WORD_BITS


@jit_internal_inline
def get_range_bits(word: int, start: int, stop: int) -> int:
    """Return the bits of `word` for the instances `start:stop`, a range that must overlap or adjoin it."""
    bits_from_start = -1 << max(start - word * WORD_BITS, 0)
    return (
        bits_from_start
        if stop >= (word + 1) * WORD_BITS
        else bits_from_start & ~(-1 << (stop - word * WORD_BITS))
    )


@jit_internal
def set_mask_range(mask: IntArray, start: int, stop: int) -> None:
    """Set `mask` to exactly the instances `start:stop`."""
    for word in range(len(mask)):
        mask[word] = (
            get_range_bits(word, start, stop) if start // WORD_BITS <= word <= stop // WORD_BITS else 0
        )


@jit_internal_with_nrt
def as_cover(mask: IntArray) -> IntArray:
    cover = np.empty((len(mask), 2), np.int64)
    entry_count = 0
    for word in range(len(mask)):
        cover[entry_count, 0], cover[entry_count, 1] = word, mask[word]
        entry_count += mask[word] != 0
    return cover[:entry_count]


@jit_internal
def subtract_cover(mask: IntArray, cover: IntArray) -> None:
    for entry in range(len(cover)):
        mask[cover[entry, 0]] &= ~cover[entry, 1]
