"""A 64-bit linear congruential generator for kernels. `rng_state` is an int64 array of shape (1,)."""

import numpy as np

from noisesweep import IntArray
from noisesweep.plugins._shared.jit import jit_internal_inline


@jit_internal_inline
def draw_uint32(rng_state: IntArray) -> int:
    """Advance `rng_state`, and return its high 32 bits."""
    # NumPy's functions wrap around on overflow, also when Numba is disabled.
    rng_state[0] = np.add(np.multiply(rng_state[0], 6364136223846793005), 1442695040888963407)
    return rng_state[0] >> 32 & 0xFFFFFFFF


@jit_internal_inline
def draw_integer(limit: int, rng_state: IntArray) -> int:
    """Return a random integer in [0, `limit`)."""
    return draw_uint32(rng_state) * limit >> 32


@jit_internal_inline
def shuffle_prefix(values: IntArray, count: int, rng_state: IntArray) -> None:
    """Move a random sample of `count` of the `values` to the front, by a partial Fisher-Yates shuffle."""
    for index in range(count):
        other_index = index + draw_integer(len(values) - index, rng_state)
        values[index], values[other_index] = values[other_index], values[index]
