"""The outputs that the core computes for a fold. A component adds others through `provides`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisesweep.cells.training_set import TrainingSet
from noisesweep.components.classifier import TableClassifier
from noisesweep.components.noise import Verdict, validate_labels
from noisesweep.components.table import IntArray, Table
from noisesweep.errors import PluginError

type Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class FittedFold:
    """A fitted model with its data. `unfiltered` and `filtered` are its rows before and after the filter."""

    model: TableClassifier
    test: Table
    unfiltered: TrainingSet
    filtered: TrainingSet
    verdict: Verdict | None
    repeat: int


class Output(NamedTuple):
    """`compute` returns the arrays to store, or none. `missing_reason` says why a cell may have none."""

    compute: Callable[[FittedFold], Arrays]
    missing_reason: str = ""


def predict_labels(model: TableClassifier, table: Table) -> IntArray:
    """Return the model's validated class indices for the rows of `table`."""
    return validate_labels(model.table_predict(model.encode_rows(table)), len(table), len(table.classes))


def _predict_class_scores(fold: FittedFold) -> Arrays:
    scores = np.asarray(fold.model.table_proba(fold.model.encode_rows(fold.test)), dtype=np.float64)
    if scores.shape != (expected := (len(fold.test), len(fold.test.classes))):
        raise PluginError(f"expected probabilities of shape {expected}; got {scores.shape}.")
    if not np.isfinite(scores).all():
        raise PluginError(f"expected finite probabilities; got {scores[~np.isfinite(scores)][0]}.")
    return {"probabilities" if fold.model.has_probabilities else "class_scores": scores}


def _get_training_labels(fold: FittedFold) -> Arrays:
    return {"training_rows": fold.unfiltered.rows, "training_labels": fold.unfiltered.table.y}


def _predict_training_rows(fold: FittedFold) -> Arrays:
    return _get_training_labels(fold) | {
        "training_predicted": predict_labels(fold.model, fold.unfiltered.table)
    }


def _get_detection(fold: FittedFold) -> Arrays:
    arrays = {}
    if verdict := fold.verdict:
        arrays = {"suspects": verdict.suspects, "detection": verdict.scores, "suggested": verdict.suggested}
    return _get_training_labels(fold) | {name: array for name, array in arrays.items() if array is not None}


def _score_members(fold: FittedFold) -> Arrays:
    """Return each ensemble member's corrupted fraction and accuracy, in the first repeat only."""
    if fold.repeat or not (hasattr(fold.model, "members") and fold.unfiltered.is_corrupted.any()):
        return {}
    scores = [
        (weights @ fold.filtered.is_corrupted / weights.sum(), np.mean(predicted == fold.test.y))
        for weights, predicted in fold.model.members(fold.model.encode_rows(fold.test))
    ]
    return {"members": np.array(scores)}


BUILT_IN_OUTPUTS: Mapping[str, Output] = frozendict(
    probabilities=Output(_predict_class_scores, "its learner gives no real probabilities"),
    class_scores=Output(_predict_class_scores),
    training_labels=Output(_get_training_labels),
    training_predicted=Output(_predict_training_rows),
    detection=Output(_get_detection, "it has no filter"),
    members=Output(_score_members, "it has no ensemble"),
)


def compute_outputs(fold: FittedFold, names: frozenset[str], provided: Mapping[str, NDArray[Any]]) -> Arrays:
    """Return the arrays of the named outputs, from the core or from those that components `provided`."""
    arrays = {name: array for name, array in provided.items() if name in names}
    for compute in dict.fromkeys(
        output.compute for name, output in BUILT_IN_OUTPUTS.items() if name in names
    ):
        arrays |= compute(fold)
    return arrays


def get_missing_output_reason(name: str) -> str:
    """Return the reason why a cell that was asked for an output has not stored it."""
    if name in BUILT_IN_OUTPUTS:
        return BUILT_IN_OUTPUTS[name].missing_reason
    return f"none of its components provides {name}"
