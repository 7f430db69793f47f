"""The training rows of one fold, as they pass from one stage to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisesweep.components.classifier import Sample
from noisesweep.components.noise import Verdict
from noisesweep.components.table import BoolArray, FloatArray, IntArray, Table


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """An immutable snapshot of the training rows after a stage.

    table: its `inputs` hold everything that earlier stages provided. A component gets only what it declares.
    rows: each row's index in the data set.
    is_corrupted: the rows whose label or attributes differ from the data set's.
    is_unlabelled: the rows whose label is a placeholder, or None if there are none.
    verdict: the filter's, until its action is applied.
    outputs: the arrays that the stages provided, as each returned them.
    measures: exported columns, such as `noise_rate`.
    """

    table: Table
    rows: IntArray
    is_corrupted: BoolArray
    is_unlabelled: BoolArray | None = None
    weights: FloatArray | None = None
    verdict: Verdict | None = None
    outputs: Mapping[str, NDArray[Any]] = frozendict()
    measures: Mapping[str, Any] = frozendict()
    notes: tuple[str, ...] = ()
    # The tables that components received, by their inputs, so that `Table.cached` is shared between them.
    views: dict[frozenset[str], Table] = field(default_factory=dict, init=False, repr=False)

    @property
    def sample(self) -> Sample:
        return Sample(np.ones(len(self.rows), dtype=np.int32), self.weights)

    @cached_property
    def is_class_present(self) -> BoolArray:
        labelled = slice(None) if self.is_unlabelled is None else ~self.is_unlabelled
        weights = None if self.weights is None else self.weights[labelled]
        return np.bincount(self.table.y[labelled], weights, len(self.table.classes)) > 0

    def take(self, rows: IntArray | BoolArray) -> TrainingSet:
        """Return the training set of some of the rows."""
        return replace(
            self,
            table=self.table.take(rows),
            rows=self.rows[rows],
            is_corrupted=self.is_corrupted[rows],
            is_unlabelled=None if self.is_unlabelled is None else self.is_unlabelled[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def with_measures(self, **measures: Any) -> TrainingSet:
        return replace(self, measures={**self.measures, **measures})

    def with_outputs(self, outputs: Mapping[str, NDArray[Any]]) -> TrainingSet:
        """Return a copy in which `outputs` can be stored, and can be required as inputs by later stages."""
        if not outputs:
            return self
        table = replace(self.table, inputs={**self.table.inputs, **outputs})
        return replace(self, table=table, outputs={**self.outputs, **outputs})
