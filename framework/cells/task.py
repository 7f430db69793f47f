"""The description of one cell's pipeline, as it is sent to a worker."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from noisesweep.cells.serialization import SerializedComponent


class Step(NamedTuple):
    """One transformation of the training set.

    stage: a key of `stages.STAGES`. setting: the noise level, or the option of the component's kind.
    """

    stage: str
    component: SerializedComponent | None = None
    setting: Any = None


class Candidate(NamedTuple):
    """The tunable part of a method: the steps of its filter, and its model.

    parameters: the values that distinguish it from the tuner's other candidates.
    """

    steps: tuple[Step, ...]
    model: SerializedComponent
    parameters: Mapping[str, Any]


class Task(NamedTuple):
    """The work of one cell on one split.

    steps: those that precede the tuner. candidates: exactly one, unless there is a tuner.
    splitter: splits the tuner's inner folds. outputs: the names of the outputs to store.
    notes: added to the cell's notes. seconds: the remainder of the cell's timeout.
    """

    cell: str
    steps: tuple[Step, ...]
    candidates: tuple[Candidate, ...]
    tuner: SerializedComponent | None
    splitter: SerializedComponent | None
    outputs: frozenset[str]
    diagnostics: tuple[SerializedComponent, ...]
    notes: tuple[str, ...]
    seconds: float | None = None

    def list_components(self) -> list[SerializedComponent]:
        """Return each distinct component that the task may run."""
        return list(dict.fromkeys(filter(None, self._iterate_components())))

    def _iterate_components(self) -> Iterator[SerializedComponent | None]:
        yield from (self.tuner, self.splitter, *self.diagnostics)
        yield from (step.component for step in self.steps)
        for candidate in self.candidates:
            yield from (candidate.model, *(step.component for step in candidate.steps))
