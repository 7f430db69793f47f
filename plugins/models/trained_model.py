"""A fitted classifier with what is needed to predict raw rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import FloatArray, TableClassifier


@dataclass(frozen=True)
class TrainedModel:
    """The object that `mlflow.pyfunc.load_model` wraps, and that `noisesweep predict` uses.

    classes: the labels in their original type, in the order of `classifier.classes_`.
    id_columns: the names of the training file's columns that identify a row.
    """

    classifier: TableClassifier
    classes: pd.Index
    id_columns: tuple[str, ...]

    def predict(self, model_input: Any) -> np.ndarray:
        """Return the label of each row of a DataFrame, which may have ids and other unused columns."""
        class_indices = pd.Index(self.classifier.classes_).get_indexer(self.classifier.predict(model_input))
        return self.classes.to_numpy()[class_indices]

    def predict_proba(self, model_input: Any) -> FloatArray:
        """Return the probabilities (rows, classes), in the order of `classes`."""
        return self.classifier.predict_proba(model_input)

    def get_raw_model(self) -> TrainedModel:
        """Return the object that the pyfunc model's method of this name gives."""
        return self


def restore_value_type(values: Sequence[Hashable]) -> pd.Index:
    """Return strings from a file as integers or booleans, if converting them back gives the same strings."""
    index = pd.Index(values)
    if index.inferred_type != "string" or index.hasnans:
        return index
    if index.isin(["True", "False"]).all():
        return pd.Index(index == "True")
    return index.astype(np.int64) if index.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all() else index
