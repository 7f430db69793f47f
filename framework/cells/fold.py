"""What a component receives within one fold: its seed, and the inputs that it declares."""

import random
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from noisesweep.cells.batch import Batch
from noisesweep.cells.digests import derive_seed
from noisesweep.cells.serialization import SerializedComponent
from noisesweep.cells.training_set import TrainingSet
from noisesweep.components.declarations import list_required_inputs
from noisesweep.components.table import IntArray, Table, as_read_only
from noisesweep.dependencies.tracer import TRACER
from noisesweep.errors import NoisesweepError, PluginError

# The inputs that every cell can supply, each computed from the current labels and the true ones.
# An output of the same name from an earlier stage takes precedence.
BUILT_IN_INPUTS: Mapping[str, Callable[[IntArray, IntArray], Any]] = frozendict(
    clean_labels=lambda labels, true_labels: true_labels,
    wrong_count=lambda labels, true_labels: int(np.count_nonzero(labels != true_labels)),
    noise_rate=lambda labels, true_labels: float(np.mean(labels != true_labels)),
    trusted=lambda labels, true_labels: as_read_only(np.zeros(len(labels)), np.bool_),
    unverified_labels=lambda labels, true_labels: labels,
    annotations=lambda labels, true_labels: labels[:, None],
)


class ComponentError(Exception):
    """An exception raised by a component, whose title starts the message."""

    @property
    def traceback(self) -> str:
        return "".join(traceback.format_exception(self.__cause__))


class Fold:
    """One split of a data set. Only the core holds it, since it has the test rows and the true labels."""

    def __init__(self, batch: Batch, full_table: Table) -> None:
        self.batch, self.time = batch, full_table.time
        self.full_table = full_table if full_table.time is None else full_table.cached(_remove_time)
        self._seeds: dict[tuple[str, ...], int] = {}

    def get_seed(self, purpose: str, **axes: str) -> int:
        """Return a seed that depends on `purpose`, `axes`, the sweep's seed, the repeat and the fold."""
        if (key := (purpose, *axes.values())) not in self._seeds:
            split = self.batch.split
            self._seeds[key] = derive_seed(
                purpose, seed=self.batch.seed, repeat=split.repeat, fold=split.fold, **axes
            )
        return self._seeds[key]

    def get_true_labels(self, training: TrainingSet) -> IntArray:
        return as_read_only(self.full_table.y[training.rows], np.int32)

    @contextmanager
    def load_component(self, serialized: SerializedComponent, seed: int) -> Iterator[Any]:
        """Yield a new instance of a component, with the global generators seeded, inside `run_component`."""
        with self.run_component(serialized):
            component = serialized.load()
            random.seed(seed)
            np.random.seed(seed)
            yield component

    @contextmanager
    def run_component(self, serialized: SerializedComponent) -> Iterator[None]:
        """Trace the dependencies of the enclosed code, and raise its exceptions as `ComponentError`."""
        try:
            with TRACER.trace(serialized.digest, serialized.modules):
                yield
        except ComponentError:
            raise
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, NoisesweepError) else f"{type(error).__name__}: {error}"
            raise ComponentError(f"{serialized.title}: {cause}".strip().partition("\n")[0]) from error

    def get_table(self, training: TrainingSet, component: object, *, observed: bool = False) -> Table:
        """Return the training table with exactly the inputs that `component` declares.

        Its `observed` columns are removed unless `observed` is true.
        """
        table, names = training.table, list_required_inputs(component)
        if table.observed and not observed:
            return replace(table, observed={}, inputs=self.get_inputs(training, names))
        if not (names or table.inputs):
            return table
        if names not in training.views:
            training.views[names] = replace(table, inputs=self.get_inputs(training, names))
        return training.views[names]

    def get_inputs(self, training: TrainingSet, names: frozenset[str]) -> dict[str, Any]:
        """Return the named inputs for the rows of `training`."""
        inputs = {name: value for name, value in training.table.inputs.items() if name in names}
        for name in names - inputs.keys():
            if name not in BUILT_IN_INPUTS:
                raise PluginError(f"needs the input {name!r}, which no earlier stage set in its `outputs_`.")
            inputs[name] = BUILT_IN_INPUTS[name](training.table.y, self.get_true_labels(training))
        return inputs


def _remove_time(table: Table) -> Table:
    return replace(table, time=None)
