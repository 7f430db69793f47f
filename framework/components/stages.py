"""The base classes of splitters, samplers, verifiers and tuners."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from noisesweep.components.classifier import Sample, TableClassifier
from noisesweep.components.table import IntArray, Table

type RowPairs = Iterable[tuple[Any, Any]]


class Splitter(ABC):
    """Chooses training and test rows. `protocol.repeats` applies only if `repeatable` is true."""

    repeatable = True

    def get_groups(self, table: Table) -> IntArray | None:
        """Return the groups that `split`, and the inner folds of every later stage, must not divide."""
        return table.groups

    @abstractmethod
    def split(self, table: Table, folds: int, rng: np.random.Generator) -> RowPairs:
        """Return the training and test rows of each fold of one repeat, as indices or boolean masks."""

    def split_inner(self, table: Table, folds: int, rng: np.random.Generator) -> RowPairs:
        """Return a tuner's training and validation rows within `table`, one fold's training rows."""
        return self.split(table, folds, rng)


class Sampler(ABC):
    """Chooses among a fold's training rows, before the noise. It is skipped if `is_identity` is true."""

    is_identity = False

    @abstractmethod
    def sample(self, table: Table, rng: np.random.Generator) -> Any:
        """Return the rows to keep, as indices or a boolean mask."""


class Verifier(ABC):
    """Chooses the training rows that get their true label. It is skipped if `is_identity` is true."""

    is_identity = False

    @abstractmethod
    def verify(
        self, table: Table, get_true_labels: Callable[[Any], IntArray], rng: np.random.Generator
    ) -> None:
        """Call `get_true_labels` with row indices, once or repeatedly. Those rows become the trusted rows."""


class Tuner(ABC):
    """Chooses a method's parameters from a fold's training rows."""

    needs: tuple[str, ...] = ()

    @abstractmethod
    def candidates(self) -> Iterable[Mapping[str, Any]]:
        """Return the parameter settings to choose among, such as `{"learner.confidence": 0.1}`."""

    @abstractmethod
    def choose(
        self, models: Sequence[TableClassifier], table: Table, sample: Sample, rng: np.random.Generator
    ) -> int:
        """Return the index of the best model. Each includes its filter; fit only `model.fresh(seed)`."""


class SklearnSplitter(Splitter):
    """Adapts a scikit-learn splitter, which runs once whatever `protocol.repeats` is."""

    repeatable = False

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter

    @property
    def has_fold_count(self) -> bool:
        """False for splitters such as PredefinedSplit, which cannot make a chosen number of inner folds."""
        return hasattr(self._splitter, "n_splits")

    def split(self, table: Table, folds: int, rng: np.random.Generator) -> RowPairs:
        if getattr(self._splitter, "random_state", 0) is None:
            self._splitter.random_state = int(rng.integers(2**31))
        return self._splitter.split(table.X, table.y, table.groups)

    def split_inner(self, table: Table, folds: int, rng: np.random.Generator) -> RowPairs:
        splitter = copy.deepcopy(self._splitter)
        splitter.n_splits = folds
        return SklearnSplitter(splitter).split(table, folds, rng)
