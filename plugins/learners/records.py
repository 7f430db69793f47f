"""NumPy record arrays, whose fields are attributes both in a kernel and in plain Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
Record = Any


def create_record_dtype(**fields: str) -> np.dtype[Any]:
    return np.dtype((np.record, list(fields.items())), align=True)
