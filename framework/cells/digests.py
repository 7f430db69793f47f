"""Digests of configurations and tables that are stable between processes, and seeds derived from them."""

import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd

from noisesweep.components.table import FloatArray, Table


def compute_digest(*values: Any) -> str:
    """Return 20 hexadecimal digits that identify `values`, through their JSON or their repr."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()[:20]


def derive_seed(purpose: str, **axes: Any) -> int:
    """Return a seed that depends only on `purpose` and `axes`."""
    return int(compute_digest(purpose, axes), 16) % 2**31


def compute_table_digest(table: Table) -> str:
    """Return a digest of the attributes, text and labels of `table`, with their names and order."""
    content = hashlib.sha256(_normalize_floats(table.X).ravel().data)
    content.update(table.y.data)
    for name, texts in table.text.items():
        content.update(json.dumps([name, *texts]).encode())
    attributes = [(attribute.name, attribute.levels, attribute.ordered) for attribute in table.attributes]
    return compute_digest(content.hexdigest(), attributes, table.classes)


def compute_content_digest(table: Table) -> str:
    """Return a digest that is equal for copies of a data set, whatever their names and row order."""
    frame = pd.DataFrame(_normalize_floats(table.X))
    for texts in table.text.values():
        frame[frame.shape[1]] = texts
    row_hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    class_hashes = [
        int(pd.util.hash_array(row_hashes[table.y == label]).sum()) for label in np.unique(table.y)
    ]
    return compute_digest(sorted(class_hashes))[:12]


def _normalize_floats(X: FloatArray) -> FloatArray:
    """Return a copy with one bit pattern for zero, and one for NaN."""
    return np.nan_to_num(X + 0.0, nan=np.inf, copy=False)
