"""The rows of an audit, identified by their lines and ids in the source file."""

from pathlib import Path

import numpy as np
import pandas as pd

from noisesweep import Dataset
from noisesweep.data.load import read_cells
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.audit.result import Audit

# Larger files are not read a second time as text, which would take several times their size in memory.
MAX_SOURCE_CELLS = 5_000_000


def get_lines(dataset: Dataset) -> pd.Series:
    """Return each row's line in the source file, or its number from 1 if the source has no lines."""
    return pd.Series(dataset.X.index + 1, dataset.X.index) if dataset.lines is None else dataset.lines


def get_source_file(dataset: Dataset) -> Path | None:
    path = Path(dataset.source or "")
    return path if path.is_absolute() and path.is_file() else None


def rank_rows(dataset: Dataset, result: Audit) -> pd.DataFrame:
    """Return each row's line, ids and scores, indexed by row index: suspects first, by descending score."""
    ids = pd.DataFrame(index=dataset.X.index) if dataset.ids is None else dataset.ids
    if dataset.groups is not None and dataset.groups.name not in ids and ids.empty:
        ids = dataset.groups.to_frame()
    reserved_names = {"line", *result.rows}
    ids = ids.rename(columns=lambda name: f"{name} (in the file)" if name in reserved_names else name)
    listing = pd.concat([get_lines(dataset).rename("line"), ids, result.rows], axis=1).reset_index(drop=True)
    return listing.iloc[np.lexsort((-listing["score"], ~listing["suspect"]))]


def read_source_cells(dataset: Dataset, options: ReadOptions) -> pd.DataFrame | None:
    """Return the source file's unparsed cells by line, or None if it has none or too many."""
    path = get_source_file(dataset)
    if path is None or path.suffix.lower() in (".npy", ".npz") or dataset.X.size > MAX_SOURCE_CELLS:
        return None
    return read_cells(path, options)
