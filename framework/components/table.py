"""The array form of a data set, which noise models, filters and learners work on."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from types import FunctionType
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.decisions import ColumnDecision, Role, get_decisions
from noisesweep.components.values import (
    MISSING_VALUE_MARKERS,
    find_column_parser,
    match_levels,
    normalize_text,
    to_float64,
    to_label_series,
    to_pandas_or_numpy,
)
from noisesweep.errors import NoisesweepError

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]


@dataclass(frozen=True)
class Attribute:
    """One column. `levels` is None if it is numeric, and `integer` is true if all its values are integers.

    decision: how a numeric column was parsed, so that new rows are parsed in the same way.
    """

    name: str
    levels: tuple[Hashable, ...] | None = None
    ordered: bool = False
    integer: bool = False
    decision: ColumnDecision | None = field(default=None, compare=False, repr=False)

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.levels, self.ordered)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and their labels. The arrays are read-only and C-contiguous.

    X: float64 (rows, attributes). A nominal value is its index in `levels`; NaN is missing.
    y: int32 (rows,). A label is its index in `classes`, some of which may have no rows here.
    groups: int32 (rows,), or None. Rows with the same number belong in one fold, including inner folds.
    observed: columns of real, noisy labels, encoded as y with -1 for none. Only a noise model receives them.
    time: (rows,), or None. Only a splitter receives it.
    inputs: the values that the component names in `needs`. `take` indexes those that have one entry per row.
    text: the free-text columns by name, each an object array (rows,) of str, with "" for a missing value.
        They are not in X, which may then have no columns.
    """

    X: FloatArray
    y: IntArray
    attributes: tuple[Attribute, ...]
    classes: tuple[Hashable, ...]
    groups: IntArray | None = None
    observed: Mapping[str, IntArray] = field(default_factory=dict)
    time: FloatArray | None = None
    inputs: Mapping[str, Any] = frozendict()
    text: Mapping[str, NDArray[np.object_]] = frozendict()
    _attribute_memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    _memo: dict[Hashable, Any] = field(default_factory=dict, repr=False, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "X", as_read_only(self.X, np.float64))
        object.__setattr__(self, "y", as_read_only(self.y, np.int32))
        if self.groups is not None:
            object.__setattr__(self, "groups", as_read_only(self.groups, np.int32))

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, tuple(
            getattr(self, spec.name) for spec in fields(self) if not spec.name.startswith("_")
        )

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def from_frame(cls, X: Any, y: Any) -> Self:
        """Encode a DataFrame or an array.

        Categoricals keep their order, and strings are parsed as in a file.
        """
        X, labels = to_pandas_or_numpy(X), pd.Categorical(to_label_series(y))
        text: dict[str, Any] = {}
        if isinstance(X, pd.DataFrame):
            values, attributes, text = _parse_frame(X)
        else:
            values = to_float64(np.asarray(X))
            if values.ndim != 2:
                raise NoisesweepError(f"Expected X of shape (rows, attributes); got shape={values.shape}.")
            attributes = [Attribute(f"x{index}") for index in range(values.shape[1])]
            _check_finite(values, attributes)
        has_fractions = (np.floor(values) < values).any(axis=0).tolist()
        attributes = [
            attribute if has_fraction or attribute.levels is not None else replace(attribute, integer=True)
            for attribute, has_fraction in zip(attributes, has_fractions, strict=True)
        ]
        if len(values) != len(labels):
            raise NoisesweepError(f"X has {len(values)} rows but y has {len(labels)}.")
        if (labels.codes < 0).any():
            raise NoisesweepError(f"y has {(labels.codes < 0).sum()} missing labels (NaN). Drop those rows.")
        return cls(values, labels.codes, tuple(attributes), tuple(labels.categories.tolist()), text=text)

    @cached_property
    def class_sizes(self) -> IntArray:
        """The number of rows in each class: (classes,)."""
        return as_read_only(np.bincount(self.y, minlength=len(self.classes)), np.int64)

    @property
    def level_counts(self) -> IntArray:
        """The number of declared levels of each attribute, 0 for a numeric one: int32 (attributes,)."""
        return self.cached_on_attributes(_count_levels)

    @property
    def has_nominal(self) -> bool:
        return bool(self.level_counts.any())

    @property
    def has_missing(self) -> bool:
        return self.cached_on_attributes(_has_missing)

    def cached[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Return `compute(table, *arguments)`, computed once for this table."""
        return self._get_or_compute(self._memo, compute, arguments)

    def cached_on_attributes[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Like `cached`, for a `compute` that ignores the labels. Relabelled copies reuse the result."""
        return self._get_or_compute(self._attribute_memo, compute, arguments)

    def with_labels(self, y: IntArray) -> Self:
        return replace(self, y=y)

    def with_values(self, X: FloatArray) -> Self:
        return replace(self, X=X, _attribute_memo={})

    def take(self, rows: IntArray | BoolArray) -> Self:
        """Return a table of `rows`, which are indices or a mask. It has no reference to the other rows."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            groups=None if self.groups is None else self.groups[rows],
            observed={name: labels[rows] for name, labels in self.observed.items()},
            time=None,
            text={name: values[rows] for name, values in self.text.items()},
            inputs={
                name: value[rows] if np.shape(value)[:1] == (len(self),) else value
                for name, value in self.inputs.items()
            },
            _attribute_memo={},
        )

    def select(self, columns: IntArray) -> Self:
        """Return a table of the attributes at the indices `columns`."""
        attributes = tuple(self.attributes[column] for column in columns)
        return replace(self, X=self.X[:, columns], attributes=attributes, _attribute_memo={})

    def _get_or_compute[T](
        self, cache: dict[Hashable, Any], compute: Callable[..., T], arguments: tuple[Hashable, ...]
    ) -> T:
        # A plugin file's function objects are recreated for each use, so their code object is the key.
        is_stateless = isinstance(compute, FunctionType) and not (compute.__closure__ or compute.__defaults__)
        key = ((compute.__module__, compute.__code__) if is_stateless else compute, arguments)
        if key not in cache:
            cache[key] = _freeze_arrays(compute(self, *arguments))
        return cache[key]


def _freeze_arrays[T](result: T) -> T:
    """Make the arrays in `result` read-only, because several cells use a cached result."""
    if isinstance(result, np.ndarray):
        result.flags.writeable = False
    elif isinstance(result, tuple | list | dict) or is_dataclass(result):
        container: Any = getattr(result, "__dict__", None) or result
        items = (
            container.values()
            if isinstance(container, dict)
            else container
            if isinstance(container, Sequence)
            else ()
        )
        for item in items:
            _freeze_arrays(item)
    return result


def as_read_only(values: Any, dtype: type) -> NDArray[Any]:
    """Return a read-only, C-contiguous view of `values`. With one layout, each kernel is compiled once."""
    view: NDArray[Any] = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def encode_frame(frame: pd.DataFrame, attributes: Sequence[Attribute]) -> FloatArray:
    """Encode `frame` as a table's X. A nominal value that is not a level of its attribute becomes NaN."""
    decisions = get_decisions(frame)
    # Bare numbers for an attribute with a unit are validated, unless a reader has already converted them.
    is_encoded = np.array(
        [
            attribute.levels is None
            and (dtype.kind in "iub" or dtype == np.float64)
            and (
                attribute.decision is None
                or attribute.decision.type == "number"
                or attribute.name in decisions
            )
            for attribute, dtype in zip(attributes, frame.dtypes, strict=True)
        ],
        dtype=bool,
    )
    if is_encoded.all():
        values = np.array(frame.to_numpy(dtype=np.float64, na_value=np.nan), order="C")
    else:
        values = np.empty(frame.shape)
        values[:, is_encoded] = frame.iloc[:, is_encoded].to_numpy(dtype=np.float64, na_value=np.nan)
        columns = frame.iloc[:, ~is_encoded].items()
        for index, (_, column) in zip(np.flatnonzero(~is_encoded).tolist(), columns, strict=True):
            encode = _encode_numeric if attributes[index].levels is None else _encode_nominal
            values[:, index] = encode(column, attributes[index])
    _check_finite(values, attributes)
    return values


def decode_frame(X: FloatArray, attributes: Sequence[Attribute]) -> pd.DataFrame:
    """Convert a table's X to a DataFrame, with categorical columns for the nominal attributes."""
    frame = pd.DataFrame(X, columns=[attribute.name for attribute in attributes], copy=True)
    for index, attribute in enumerate(attributes):
        if attribute.levels is not None:
            codes = np.fmax(X[:, index], -1).astype(np.int64)
            frame.isetitem(index, pd.Categorical.from_codes(codes, dtype=attribute._dtype))
    return frame


def _encode_numeric(column: pd.Series, attribute: Attribute) -> FloatArray:
    decision = attribute.decision or ColumnDecision(attribute.name)
    if column.dtype.kind == "f" and decision.type == "number":
        return to_float64(column)
    return find_column_parser(column).parse_column(column, decision)[0]


def _encode_nominal(column: pd.Series, attribute: Attribute) -> FloatArray:
    levels = attribute.levels or ()
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    codes, categories = (
        (column.array.codes, column.array.categories) if is_categorical else column.factorize()
    )
    values = categories.tolist()
    indices = np.array([*match_levels(levels, values), -1])
    if levels and (indices < 0).all():
        is_present = np.array(
            [*(normalize_text(value) not in MISSING_VALUE_MARKERS for value in values), False]
        )
        # A single unknown string is a new level, as in leave-one-out. Anything more is a different coding.
        if is_present[codes].sum() > all(isinstance(value, str) for value in values):
            raise NoisesweepError(
                f"No value of {attribute.name!r} is a level from training: expected "
                f"{format_list(map(quote_text, levels))}; got {format_list(map(quote_text, values))}."
            )
    return np.where(indices < 0, np.nan, indices)[codes]


def _parse_frame(frame: pd.DataFrame) -> tuple[FloatArray, list[Attribute], dict[str, Any]]:
    """Return the encoded values, the attributes and the text columns of `frame`.

    Only the dtype of a numeric or categorical column is read: extracting it costs more than a small fit.
    """
    decisions, frame = dict(get_decisions(frame)), frame.infer_objects()
    attributes, attribute_indices, text = [], [], {}
    for index, (name, dtype) in enumerate(zip(map(str, frame.columns.tolist()), frame.dtypes, strict=True)):
        if dtype.kind not in "iuf" and not isinstance(dtype, pd.CategoricalDtype):
            column = frame.iloc[:, index]
            if dtype.kind == "b":
                array = pd.Categorical(column)
            elif name in decisions and decisions[name].role == Role.TEXT:
                array = column.astype("str")
            else:
                array, decisions[name] = find_column_parser(column).parse_column(column, None)
            if isinstance(dtype := array.dtype, pd.StringDtype):
                text[name] = array.to_numpy(object, na_value="")
                continue
            frame.isetitem(index, array)
        attribute_indices.append(index)
        if dtype.kind in "iuf":
            attributes.append(Attribute(name))
        else:
            attributes.append(Attribute(name, tuple(dtype.categories.tolist()), bool(dtype.ordered)))
    values = encode_frame(frame.iloc[:, attribute_indices] if text else frame, attributes)
    magnitudes = np.fmax(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)).tolist()
    for index, attribute in enumerate(attributes):
        if attribute.levels is None:
            decision = decisions.get(attribute.name) or ColumnDecision(
                attribute.name, magnitude=magnitudes[index]
            )
            attributes[index] = Attribute(attribute.name, decision=decision)
    return values, attributes, text


def _check_finite(values: FloatArray, attributes: Sequence[Attribute]) -> None:
    is_infinite = np.isinf(values)
    if is_infinite.any():
        row, column = np.argwhere(is_infinite)[0]
        raise NoisesweepError(
            f"Attribute {attributes[column].name!r} holds infinity in row {row + 1}. "
            "Expected a finite number, or NaN for a missing value."
        )


def _count_levels(table: Table) -> IntArray:
    return as_read_only([len(attribute.levels or ()) for attribute in table.attributes], np.int32)


def _has_missing(table: Table) -> bool:
    return bool(np.isnan(table.X).any())
