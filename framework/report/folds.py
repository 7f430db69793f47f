"""The exported table, by cell or by fold."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from noisesweep.components.table import FloatArray
from noisesweep.stats.cells import FINISHED
from noisesweep.store.frames import build_cell_frame
from noisesweep.store.queries import select_finished_folds, select_fold_scores
from noisesweep.store.store import Store, SweepRecord, SweepSelection

SPLIT_COLUMNS = ["repeat", "fold", "train_rows", "test_rows"]


def load_results(
    results_dir: str | Path = "results", *, sweep: SweepSelection = None, folds: bool = False
) -> pd.DataFrame:
    """Return a row per cell, or per fold if `folds`. `sweep` is ids or "all", and defaults to the last."""
    with Store(results_dir) as store:
        records = store.select_sweeps(sweep)
        cells = build_cell_frame(store, records)
        if not folds:
            return cells
        # Drop the cells' means, which would be mistaken for the folds' values.
        mean_columns = cells.loc[:, "status":"split"].select_dtypes(float).columns
        fold_frame = build_fold_frame(store, records, cells)
        return cells.drop(columns=mean_columns).merge(fold_frame, on="cell", how="left")


def get_finished_keys(cells: pd.DataFrame) -> list[str]:
    """Return the distinct keys of the finished `cells`."""
    return cells.loc[cells["status"] == FINISHED, "cell"].unique().tolist()


def build_fold_frame(store: Store, records: Sequence[SweepRecord], cells: pd.DataFrame) -> pd.DataFrame:
    """Return a row per fold of each finished cell, with its sizes, scores and measures."""
    if not (folds := select_finished_folds(store, get_finished_keys(cells))):
        return pd.DataFrame(columns=["cell", *SPLIT_COLUMNS])
    cell_by_folds_key = {fold.folds_key: fold.cell for fold in folds}
    sizes = {
        folds_key: store.load_splits(cell).sizes.tolist() for folds_key, cell in cell_by_folds_key.items()
    }
    frame = pd.DataFrame([sizes[fold.folds_key][fold.split] for fold in folds], columns=SPLIT_COLUMNS)
    frame.insert(0, "cell", [fold.cell for fold in folds])
    first_rows = {fold.cell: row for row, fold in enumerate(folds) if fold.split == 0}
    scores = _build_score_columns(store, SweepRecord.get_metric_names(records), first_rows, len(folds))
    measures = pd.DataFrame(json.loads(f"[{','.join(fold.measures for fold in folds)}]"))
    return frame.assign(**scores).assign(**measures.drop(columns="notes", errors="ignore"))


def _build_score_columns(
    store: Store, metric_names: Mapping[str, str], first_rows: Mapping[str, int], row_count: int
) -> dict[str, FloatArray]:
    """Return a column per metric, in which each cell's fold scores start at its index in `first_rows`."""
    columns: dict[str, FloatArray] = defaultdict(lambda: np.full(row_count, np.nan))
    for cell, metric_digest, scores in select_fold_scores(store, first_rows):
        if metric_digest in metric_names:
            columns[metric_names[metric_digest]][first_rows[cell] : first_rows[cell] + len(scores)] = scores
    return columns
