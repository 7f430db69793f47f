"""The binary format in which a fold's named arrays are stored."""

import json
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Return a line of JSON with each array's name, dtype and shape, followed by the arrays' bytes."""
    narrowed = {name: _narrow_integers(np.asarray(array)) for name, array in arrays.items()}
    header = _encode_header(*((name, array.dtype.str, *array.shape) for name, array in narrowed.items()))
    return b"".join([header, *(array.tobytes() for array in narrowed.values())])


def unpack_arrays(packed: bytes) -> dict[str, NDArray[Any]]:
    """Return the arrays of `pack_arrays`, read-only and with integers as int64."""
    offset, arrays = packed.index(b"\n") + 1, {}
    for name, dtype, *shape in _decode_header(packed[:offset]):
        array = np.frombuffer(packed, dtype, math.prod(shape), offset).reshape(shape)
        offset += array.nbytes
        arrays[name] = array.astype(np.int64) if array.dtype.kind in "iu" else array
        arrays[name].flags.writeable = False
    return arrays


# Headers are cached because a sweep has few distinct ones, and JSON takes longer than copying the arrays.
_decode_header = lru_cache(maxsize=256)(json.loads)


@lru_cache(maxsize=256)
def _encode_header(*entries: tuple[Any, ...]) -> bytes:
    return json.dumps(entries, separators=(",", ":")).encode() + b"\n"


def _narrow_integers(array: NDArray[Any]) -> NDArray[Any]:
    """Convert an integer array to the smallest dtype that holds its values."""
    if array.dtype.kind not in "iu" or not array.size:
        return array
    low, high = int(array.min()), int(array.max())
    return array.astype(np.min_scalar_type(high if low >= 0 else min(low, -high - 1)))
