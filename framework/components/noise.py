"""The base classes of noise models and filters, and functions that call them and validate their results."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from noisesweep.components.table import BoolArray, FloatArray, IntArray, Table, as_read_only
from noisesweep.components.text import adapt_text
from noisesweep.errors import NoisesweepError, PluginError


@dataclass(frozen=True)
class Corruption:
    """The result of a noise model. A field that is None means no change.

    y: class indices of shape (rows,). X: attributes of shape (rows, attributes), encoded as the table's.
    chosen: a mask of the selected rows, if some of them may have kept their values.
    unlabelled: a mask of the rows that have no label in `y`, on which no learner is trained.
    annotations: all annotators' class indices, of shape (rows, annotators), with -1 for no answer.
    """

    y: IntArray | None = None
    X: FloatArray | None = None
    chosen: BoolArray | None = None
    unlabelled: BoolArray | None = None
    annotations: IntArray | None = None


class NoiseModel(ABC):
    """Changes labels, attributes or both. If `takes_level` is false, it runs once, with level 1."""

    takes_level = True

    @abstractmethod
    def corrupt(self, table: Table, level: float, rng: np.random.Generator) -> Corruption:
        """Return the corrupted values, drawing only from `rng`. Use `table.cached` for shared work."""


@dataclass(frozen=True)
class Verdict:
    """The result of a detector. Each array has shape (rows,).

    suspects: true where the label appears to be wrong. scores: from 0 to 1, higher if that is more likely.
    suggested: the class index that each row should have, or -1 for no suggestion.
    """

    suspects: BoolArray
    scores: FloatArray | None = None
    suggested: IntArray | None = None

    def validate(self, table: Table) -> Verdict:
        """Return a copy whose arrays have been validated against `table`."""
        scores, suggested = self.scores, self.suggested
        if scores is not None:
            scores = np.asarray(scores, dtype=np.float64)
            if scores.shape != (len(table),):
                raise PluginError(f"expected scores of shape ({len(table)},); got {scores.shape}.")
            if (is_invalid := ~(np.abs(scores - 0.5) <= 0.5 + 1e-9)).any():
                raise PluginError(f"expected scores from 0 to 1; got {scores[is_invalid][0]}.")
        if suggested is not None:
            suggested = _validate_optional_labels(suggested, len(table), len(table.classes))
        return Verdict(_validate_mask(self.suspects, len(table)), scores, suggested)


class NoiseFilter(ABC):
    """Finds the rows whose labels appear to be wrong. A sweep puts what `needs` names in `table.inputs`."""

    needs: tuple[str, ...] = ()

    @abstractmethod
    def suspects(self, table: Table, rng: np.random.Generator) -> BoolArray:
        """Return a mask of the suspect rows."""


class Detector(NoiseFilter):
    """A filter that can also score each row and suggest its label."""

    @abstractmethod
    def judge(self, table: Table, rng: np.random.Generator) -> Verdict:
        """Return the suspects, optionally with scores and suggested labels."""

    def suspects(self, table: Table, rng: np.random.Generator) -> BoolArray:
        return self.judge(table, rng).suspects


@dataclass(frozen=True)
class NoisyTable:
    """A corrupted table and its differences from the clean one. `changed_values` is a count for each row."""

    table: Table
    chosen: BoolArray
    relabelled: BoolArray
    changed_values: IntArray
    unlabelled: BoolArray
    annotations: IntArray | None = None

    @property
    def changed(self) -> BoolArray:
        return self.relabelled | (self.changed_values > 0)

    def take(self, rows: IntArray, clean: Table) -> NoisyTable:
        """Return some of the rows. `clean` has them before the noise, and its cache is reused if valid."""
        changed_values = self.changed_values[rows]
        table = self.table.take(rows) if changed_values.any() else clean.with_labels(self.table.y[rows])
        annotations = None if self.annotations is None else self.annotations[rows]
        masks = self.chosen[rows], self.relabelled[rows]
        return NoisyTable(table, *masks, changed_values, self.unlabelled[rows], annotations)


def apply_noise(model: NoiseModel, table: Table, level: float, rng: np.random.Generator) -> NoisyTable:
    """Corrupt `table` with `model`, and validate the result."""
    initial_state = rng.bit_generator.state if table.text else None
    result = model.corrupt(adapt_text(model, table), level, rng)
    if initial_state and getattr(result, "X", None) is not None:
        # A corrupted embedding cannot be turned back into text, so only the other attributes are corrupted.
        if not table.attributes:
            raise NoisesweepError("changes numeric or nominal attributes, and the data has only text.")
        rng.bit_generator.state = initial_state
        result = model.corrupt(table, level, rng)
    if not isinstance(result, Corruption):
        raise PluginError(
            f"expected corrupt() to return a noisesweep.Corruption; got {type(result).__name__}."
        )
    noisy, changed_values = table, np.zeros(len(table), dtype=np.int64)
    if result.X is not None:
        noisy = noisy.with_values(_validate_attributes(result.X, table))
        changed_values = ((noisy.X != table.X) & ~(np.isnan(noisy.X) & np.isnan(table.X))).sum(axis=1)
    if result.y is not None:
        noisy = noisy.with_labels(validate_labels(result.y, len(table), len(table.classes)))
    is_relabelled = noisy.y != table.y
    is_chosen = is_relabelled | (changed_values > 0)
    if result.chosen is not None:
        is_chosen |= _validate_mask(result.chosen, len(table))
    is_unlabelled = np.zeros_like(is_chosen) if result.unlabelled is None else result.unlabelled
    annotations = None if result.annotations is None else _validate_annotations(result.annotations, table)
    return NoisyTable(
        noisy,
        is_chosen,
        is_relabelled,
        changed_values,
        _validate_mask(is_unlabelled, len(table)),
        annotations,
    )


def apply_filter(noise_filter: NoiseFilter, table: Table, rng: np.random.Generator) -> Verdict:
    """Run `noise_filter` on `table`, and return its validated verdict."""
    table = adapt_text(noise_filter, table)
    if not isinstance(noise_filter, Detector):
        return Verdict(noise_filter.suspects(table, rng)).validate(table)
    verdict = noise_filter.judge(table, rng)
    if not isinstance(verdict, Verdict):
        raise PluginError(f"expected judge() to return a noisesweep.Verdict; got {type(verdict).__name__}.")
    return verdict.validate(table)


def validate_labels(labels: object, row_count: int, class_count: int) -> IntArray:
    """Return the labels that a component gave, as integer class indices."""
    y = np.asarray(labels)
    if y.shape != (row_count,):
        raise PluginError(f"returned labels of shape {y.shape}, not ({row_count},).")
    if y.dtype.kind in "iu" and (row_count == 0 or (y.min() >= 0 and y.max() < class_count)):
        return y
    if unknown_labels := [label for label in y.tolist() if label not in range(class_count)]:
        raise PluginError(
            f"returned the unknown label {unknown_labels[0]!r}: "
            f"labels are class indices, 0 to {class_count - 1}."
        )
    return y.astype(np.int32)


def _validate_optional_labels(labels: object, row_count: int, class_count: int) -> IntArray:
    """As `validate_labels`, but -1 is allowed."""
    is_absent = np.asarray(labels) == -1
    return validate_labels(np.where(is_absent, 0, np.asarray(labels)), row_count, class_count) - is_absent


def _validate_annotations(annotations: object, table: Table) -> IntArray:
    matrix = np.asarray(annotations)
    if matrix.ndim != 2 or len(matrix) != len(table) or not matrix.shape[1]:
        raise PluginError(f"expected annotations of shape ({len(table)}, annotators); got {matrix.shape}.")
    labels = _validate_optional_labels(matrix.ravel(), matrix.size, len(table.classes))
    return as_read_only(labels.reshape(matrix.shape), np.int32)


def _validate_attributes(values: object, table: Table) -> FloatArray:
    X = np.asarray(values, dtype=np.float64)
    if X.shape != table.X.shape:
        raise PluginError(f"returned attributes of shape {X.shape}, not {table.X.shape}.")
    if np.isinf(X).any():
        raise PluginError("returned an infinite attribute value; expected finite numbers or NaN.")
    nominal_columns = np.flatnonzero(table.level_counts)
    codes = X[:, nominal_columns]
    is_invalid = (codes < 0) | (codes >= table.level_counts[nominal_columns]) | (np.floor(codes) < codes)
    if is_invalid.any():
        name = table.attributes[nominal_columns[is_invalid.any(axis=0).argmax()]].name
        raise PluginError(f"returned a value of {name!r} that is not the index of one of its levels.")
    return X


def _validate_mask(values: object, row_count: int) -> BoolArray:
    mask = np.asarray(values)
    if mask.shape != (row_count,) or mask.dtype != np.bool_:
        raise PluginError(f"returned {mask.dtype} of shape {mask.shape}, not {row_count} booleans.")
    return mask
