"""Loading of stored predictions and ensemble members as DataFrames."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisesweep.components.metric import Predictions
from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.report.folds import get_finished_keys
from noisesweep.store.frames import build_cell_frame
from noisesweep.store.store import Store, SweepSelection

_TRAINING_COLUMNS = {"training_truth": "truth", "training_labels": "label", "training_predicted": "predicted"}
_TRAINING_COLUMNS |= {"suspects": "suspect", "detection": "score", "suggested": "suggested"}


def load_predictions(
    results_dir: str | Path = "results", *, sweep: SweepSelection = None, training: bool = False, **where: Any
) -> pd.DataFrame:
    """Return each fold's test rows, or its training rows if `training`, for the cells that match `where`."""
    with Store(results_dir) as store:
        cells = build_cell_frame(store, store.select_sweeps(sweep))
        for key, value in where.items():
            if (column := key.replace("__", ".")) not in cells:
                raise make_unknown_name_error("column", column, cells)
            cells = cells[cells[column].isin(value if isinstance(value, list | tuple) else [value])]
        fold_frames = []
        for cell in get_finished_keys(cells):
            splits = store.load_splits(cell)
            for split, fold in enumerate(store.load_predictions(cell)):
                columns = _get_training_columns(fold) if training else _get_test_columns(fold)
                rows = splits.rows[fold["training_rows"] if training else splits.tests[split]]
                repeat, fold_number = splits.sizes[split, :2]
                fold_frames.append(
                    pd.DataFrame(
                        {"row": rows, "repeat": repeat, "fold": fold_number, **columns, "cell": cell}
                    )
                )
    if not fold_frames:
        raise NoisesweepError(f"No finished cell has {where}." if where else "No cell has finished.")
    descriptions = cells[[*cells.loc[:, :"status"].columns[:-1], "split", "seed", "cell"]]
    return pd.concat(fold_frames).merge(descriptions, on="cell")


def load_members(results_dir: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """Return a row per recorded ensemble member of the noisy `cells`."""
    noisy_ensembles = get_finished_keys(cells[(cells["ensemble"] != "none") & (cells["level"] != 0)])
    with Store(results_dir) as store:
        outputs = (
            (cell, members) for cell in noisy_ensembles for members in store.load_output(cell, "members")
        )
        rows = [(cell, *member) for cell, members in outputs for member in members.tolist()]
    return pd.DataFrame(rows, columns=["cell", "noise_share", "accuracy"])


def _get_test_columns(fold: Predictions) -> dict[str, Any]:
    columns = {"truth": np.take(fold.classes, fold.truth), "predicted": np.take(fold.classes, fold.predicted)}
    if "class_scores" in fold.outputs:
        prefix = "probability" if "probabilities" in fold.outputs else "score"
        columns |= {
            f"{prefix}_{label}": fold["class_scores"][:, index] for index, label in enumerate(fold.classes)
        }
    return columns


def _get_training_columns(fold: Predictions) -> dict[str, Any]:
    if "training_rows" not in fold.outputs:
        raise NoisesweepError(
            "No training rows were stored. Repeat the sweep with outputs=[training_labels]."
        )
    columns = {column: fold[output] for output, column in _TRAINING_COLUMNS.items() if output in fold.outputs}
    return {
        name: np.take([*fold.classes, None], array) if array.dtype.kind == "i" else array
        for name, array in columns.items()
    }
