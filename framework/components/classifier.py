"""The base class of classifiers that fit directly on a `Table`, so that a sweep validates data once."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from noisesweep._utils.formatting import format_list, quote_text
from noisesweep._utils.parameters import get_parameters, validate_parameters
from noisesweep.components.class_weights import ClassWeight, compute_class_weights
from noisesweep.components.decisions import get_decisions
from noisesweep.components.declarations import list_required_inputs
from noisesweep.components.table import BoolArray, FloatArray, IntArray, Table, as_read_only, encode_frame
from noisesweep.components.text import TextEncoder, embed_text
from noisesweep.components.values import match_levels, to_float64, to_pandas_or_numpy
from noisesweep.errors import NoisesweepError

# Integer weights with a larger mean are treated as survey weights, and not as row multiplicities.
MAX_COPIES_PER_ROW = 100


@dataclass(frozen=True)
class Sample:
    """The multiplicity and weight of each row of a table. The arrays are read-only.

    copies: int32 (rows,). A bootstrap's multiplicities; a row of 0 copies is excluded.
    weights: float64 (rows,), the weight of one copy, or None if every copy weighs 1. They are
        scaled so that the mean copy weighs 1, unless `scaled` is true.
    """

    copies: IntArray
    weights: FloatArray | None = None
    scaled: bool = False

    def __post_init__(self) -> None:
        copies, weights = np.asarray(self.copies), self.weights
        if weights is not None and not self.scaled:
            weights = np.where(copies > 0, weights, 0.0)
            weights /= weights.max()
            copies = copies * (weights > 0)
            weights = (
                None if weights[copies > 0].min() == 1 else weights / np.average(weights, weights=copies)
            )
        object.__setattr__(self, "copies", as_read_only(copies, np.int32))
        object.__setattr__(self, "weights", None if weights is None else as_read_only(weights, np.float64))
        object.__setattr__(self, "scaled", weights is not None)

    @classmethod
    def from_row_count(cls, row_count: int) -> Self:
        """Return a sample with one copy of each row."""
        return cls(np.ones(row_count, dtype=np.int32))

    @classmethod
    def from_weights(cls, weights: FloatArray) -> Self:
        """Convert `weights` to a sample.

        Integers are multiplicities, as in scikit-learn. A weight of 0 removes the row.
        """
        if (weights == np.floor(weights)).all() and weights.mean() <= MAX_COPIES_PER_ROW:
            return cls(weights.astype(np.int32))
        return cls((weights > 0).astype(np.int32), weights)

    @property
    def size(self) -> int:
        """The total weight, rounded: the number of rows that a resampling learner draws."""
        return max(round(self.row_weights.sum()), 1)

    @property
    def row_weights(self) -> FloatArray:
        """The total weight of each row: a new float64 (rows,)."""
        return self.copies.astype(np.float64) if self.weights is None else self.copies * self.weights


class TableClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A scikit-learn classifier for arrays and DataFrames, with nominal and missing values.

    A subclass implements `_fit` and `table_proba`. It may override `table_predict` and `size`.

    Text columns reach it as further numeric attributes. If `reads_text` is true, it gets `table.text`
    instead, and its `table_proba` then receives a `Table` in place of X whenever there is text.
    """

    reads_text = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        trusted: Any = None,
        unverified_labels: Any = None,
    ) -> Self:
        """Fit on X (rows, attributes) and y (rows,). Categorical columns and short strings are nominal.

        groups: (rows,). Rows with the same value stay in one fold of any inner cross-validation.
        trusted: a boolean mask (rows,) of the labels that are known to be correct. It is accepted only if
            `needs` contains "trusted", and the default then marks no row.
        unverified_labels: (rows,), the labels before the trusted rows were corrected, if `needs` has them.
        """
        validate_parameters(type(self), self.get_params(deep=False), type(self).__name__)
        if y is None:
            raise NoisesweepError("This classifier requires y to be passed, but the target y is None.")
        X, needs = self._validate_input(X, reset=True), list_required_inputs(self)
        table = Table.from_frame(X, _validate_targets(to_pandas_or_numpy(y)))
        if "trusted" in needs:
            table = replace(table, inputs={"trusted": _validate_trusted_mask(trusted, len(table))})
        elif trusted is not None:
            raise NoisesweepError(
                f"{type(self).__name__} does not accept trusted=, because its `needs` does not "
                "contain 'trusted'."
            )
        if unverified_labels is not None and "unverified_labels" in needs:
            label_indices = pd.Index(table.classes).get_indexer(
                _validate_length(unverified_labels, "unverified_labels", table)
            )
            table = replace(table, inputs={**table.inputs, "unverified_labels": label_indices})
        if groups is not None:
            table = replace(
                table,
                groups=pd.factorize(_validate_length(groups, "groups", table), use_na_sentinel=False)[0],
            )
        self.decisions_ = tuple(get_decisions(X).values())
        self._input_attributes, self._text_names = table.attributes, list(table.text)
        class_indices = np.flatnonzero(table.class_sizes)
        self._declared_classes = pd.Index(table.classes).to_numpy()
        self._class_columns = class_indices[np.argsort(self._declared_classes[class_indices])]
        self.classes_ = self._declared_classes[self._class_columns]
        sample = (
            None if sample_weight is None else Sample.from_weights(_validate_weights(sample_weight, table))
        )
        return self.fit_table(table, sample)

    def predict(self, X: Any) -> Any:
        """Return the labels (rows,). A tie goes to the first class in declared order."""
        class_indices = self.table_predict(self.encode_rows(self._encode_input(X)))
        return self._declared_classes[class_indices]

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probabilities (rows, classes), in the order of `classes_`."""
        return self.table_proba(self.encode_rows(self._encode_input(X)))[:, self._class_columns]

    def fit_table(self, table: Table, sample: Sample | None = None) -> Self:
        """Fit without validation, for `table_predict` and `table_proba`."""
        self.text_encoder_ = None
        if table.text and not self.reads_text:
            self.text_encoder_, table = TextEncoder.from_table(table), embed_text(table)
        self.attributes_ = table.attributes
        self.labels_ = table.classes
        sample, class_weight = (
            sample or Sample.from_row_count(len(table)),
            getattr(self, "class_weight", None),
        )
        if (
            class_weight is not None
            and getattr(get_parameters(type(self)).get("class_weight"), "annotation", 0) == ClassWeight
        ):
            weights = compute_class_weights(
                class_weight, table.classes, np.bincount(table.y, sample.row_weights, len(table.classes))
            )
            sample = Sample(
                sample.copies, weights[table.y] * (1 if sample.weights is None else sample.weights)
            )
        self._fit(table, sample)
        return self

    def encode_rows(self, table: Table) -> Any:
        """Return the argument of `table_proba` and `table_predict` for the rows of `table`."""
        if not table.text:
            return table.X
        return table if self.text_encoder_ is None else self.text_encoder_.embed_rows(table)

    def fresh(self, seed: int) -> Self:
        """Return a deep copy of this unfitted classifier. `seed` is its random state unless it has one."""
        return set_default_seed(copy.deepcopy(self), seed)

    @abstractmethod
    def _fit(self, table: Table, sample: Sample) -> None: ...

    @abstractmethod
    def table_proba(self, X: FloatArray) -> FloatArray:
        """Return the probabilities (rows, len(labels_)) for X encoded like the training table."""

    def table_predict(self, X: FloatArray) -> IntArray:
        """Return the predicted classes (rows,) as indices in `labels_`."""
        return self.table_proba(X).argmax(axis=1)

    @property
    def has_probabilities(self) -> bool:
        """False if `table_proba` gives only votes or rescaled scores. Known before fitting."""
        return True

    def size(self) -> float:
        """Return the number of leaves or rules of the fitted model, or NaN if it has neither."""
        return float("nan")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _validate_input(self, X: Any, reset: bool) -> Any:
        if not isinstance(X := to_pandas_or_numpy(X), pd.DataFrame):
            dtypes = (np.float64, np.float32)
            return to_float64(
                validate_data(self, X, reset=reset, dtype=dtypes, ensure_all_finite="allow-nan")
            )
        if 0 in X.shape:
            raise NoisesweepError(f"Expected X with at least one row and one attribute; got shape={X.shape}.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _encode_input(self, X: Any) -> Table:
        """Return new rows as a table with the training columns. Its labels are placeholders."""
        check_is_fitted(self, "classes_")
        X = to_pandas_or_numpy(X)
        if isinstance(X, pd.DataFrame):
            X = self._select_training_columns(X)
        elif (
            self._text_names or any(attribute.levels is not None for attribute in self._input_attributes)
        ) and np.ndim(X) == 2:
            X = pd.DataFrame(X)
        X = self._validate_input(X, reset=False)
        text = {}
        if self._text_names:
            names = list(map(str, getattr(self, "feature_names_in_", X.columns)))
            text = {name: _to_text_array(X.iloc[:, names.index(name)]) for name in self._text_names}
            X = X.iloc[:, [name not in text for name in names]]
        values = encode_frame(X, self._input_attributes) if isinstance(X, pd.DataFrame) else X
        return Table(values, np.zeros(len(values), np.int32), self._input_attributes, self.labels_, text=text)

    def _select_training_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Select the training columns by name if a reader chose them. `frame` may then have others."""
        names = list(getattr(self, "feature_names_in_", ()))
        if not (self.decisions_ and names) or frame.columns.tolist() == names:
            return frame
        # pandas.read_csv numbers the columns of a file with no header from 0, and the readers from column1.
        frame_names = [
            f"column{name + 1}" if isinstance(name, int) else name for name in frame.columns.tolist()
        ]
        indices = match_levels(frame_names, names)
        if absent_names := [name for name, index in zip(names, indices, strict=True) if index < 0]:
            raise NoisesweepError(
                f"X lacks {format_list(map(quote_text, absent_names))}, which the training data has; "
                f"got the columns {format_list(map(quote_text, frame.columns))}."
            )
        return frame.iloc[:, indices].set_axis(names, axis=1)


def _to_text_array(column: pd.Series) -> NDArray[np.object_]:
    return column.astype("str").to_numpy(object, na_value="")


def set_default_seed(model: Any, seed: int) -> Any:
    if getattr(model, "random_state", 0) is None:
        model.random_state = seed
    return model


def _validate_length(values: Any, name: str, table: Table) -> NDArray[np.object_]:
    if (array := np.asarray(values, object)).shape != (len(table),):
        raise NoisesweepError(f"Expected {name} of shape ({len(table)},); got shape={array.shape}.")
    return array


def _validate_targets(y: Any) -> Any:
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return y
    y = column_or_1d(y, warn=True)
    if y.dtype.kind not in "iubU" and pd.api.types.infer_dtype(y) != "string":
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
    return y


def _validate_weights(sample_weight: Any, table: Table) -> FloatArray:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (len(table),):
        raise NoisesweepError(f"Expected sample_weight of shape ({len(table)},); got shape={weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise NoisesweepError("sample_weight must not be negative, and the weights must not be all zero.")
    return weights


def _validate_trusted_mask(trusted: Any, row_count: int) -> BoolArray:
    mask = np.zeros(row_count, dtype=bool) if trusted is None else np.asarray(trusted)
    if mask.dtype != bool or mask.shape != (row_count,):
        raise NoisesweepError(
            f"Expected trusted to be a boolean mask of shape ({row_count},); got "
            f"dtype={mask.dtype}, shape={mask.shape}."
        )
    return as_read_only(mask, np.bool_)
