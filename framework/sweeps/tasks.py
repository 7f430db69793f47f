"""Conversion of a cell to the task that a worker runs for each of its folds."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from noisesweep.cells.cell import Cell, ConfiguredComponent
from noisesweep.cells.serialization import SerializedComponent
from noisesweep.cells.stages import DROP_UNLABELLED, FILTER_ACTION, STAGES
from noisesweep.cells.task import Candidate, Step, Task
from noisesweep.components.sklearn_adapter import as_table_classifier
from noisesweep.kinds import AXES, Kind
from noisesweep.sweeps.configure import wrap_component_errors

# The kinds whose stages run once for each fold, outside the tuner.
_DATA_KINDS = tuple(kind for kind in AXES if kind.key in STAGES and not kind.tunable)


class TaskBuilder:
    """Serializes each distinct component once, however many cells use it."""

    def __init__(self, get_diagnostic: Callable[[str], ConfiguredComponent | None]) -> None:
        self._get_diagnostic = get_diagnostic
        self._serialized: dict[tuple[str, str], SerializedComponent] = {}

    def build_task(self, cell: Cell, outputs: frozenset[str]) -> Task:
        tuner = cell.components[Kind.TUNER]
        space = tuner.search_space
        candidates = space.candidates if space else [({}, cell.components)]
        diagnostics = filter(None, map(self._get_diagnostic, sorted(outputs)))
        return Task(
            cell=cell.key,
            steps=tuple(self._build_data_steps(cell)),
            candidates=tuple(self._build_candidate(*candidate) for candidate in candidates),
            tuner=self._serialize(tuner) if space else None,
            splitter=self._serialize(space.splitter) if space else None,
            outputs=outputs,
            diagnostics=tuple(
                self._serialize(diagnostic)
                for diagnostic in diagnostics
                if diagnostic.instance.applies(cell.get_columns())
            ),
            notes=cell.splits.notes,
        )

    def _build_data_steps(self, cell: Cell) -> Iterator[Step]:
        for kind in _DATA_KINDS:
            component = cell.components[kind]
            if kind is Kind.NOISE:
                yield (
                    Step(kind.key)
                    if component.is_none
                    else Step(kind.key, self._serialize(component), cell.level or 1.0)
                )
            elif not component.is_none and not (
                kind is Kind.AGGREGATOR and cell.level == 0
            ):  # Clean labels stay.
                yield Step(kind.key, self._serialize(component), component.options.get("weighted"))
        yield Step(DROP_UNLABELLED)

    def _build_candidate(
        self, parameters: Mapping[str, Any], components: Mapping[Kind, ConfiguredComponent]
    ) -> Candidate:
        noise_filter, learner, ensemble = (
            components[Kind.FILTER],
            components[Kind.LEARNER],
            components[Kind.ENSEMBLE],
        )
        steps: tuple[Step, ...] = ()
        if not noise_filter.is_none:
            action = noise_filter.options.get("action", "remove")
            action_learner = None if action == "remove" else self._serialize(learner)
            steps = (
                Step(Kind.FILTER.key, self._serialize(noise_filter)),
                Step(FILTER_ACTION, action_learner, action),
            )
        title = str(learner) if ensemble.is_none else f"{learner} in {ensemble}"
        return Candidate(steps, self._serialize(ensemble, title), parameters)

    def _serialize(self, component: ConfiguredComponent, title: str = "") -> SerializedComponent:
        # Filters that differ only in their action have one fingerprint, so their steps compare equal.
        if (key := (component.code.digest, title := title or str(component))) not in self._serialized:
            with wrap_component_errors(title):
                instance = component.instance
                if component.kind is Kind.LEARNER:
                    instance = as_table_classifier(instance)
                self._serialized[key] = SerializedComponent.serialize(
                    instance, component.name, title, component.code
                )
        return self._serialized[key]


def get_condition_key(cell: Cell) -> tuple[str, ...]:
    """Return a key that is equal among the cells that may form one batch."""
    conditions = (cell.components[kind].digest for kind in (Kind.SAMPLER, Kind.NOISE))
    return cell.splits.key, cell.splits.protocol.inject, *conditions


def get_stage_key(cell: Cell) -> tuple[Any, ...]:
    """Return a sort key that is equal among the cells of a batch that share all their stages."""
    noise_filter = cell.components[Kind.FILTER]
    digests = (cell.components[kind].digest for kind in _DATA_KINDS)
    return cell.level or 0, *digests, noise_filter.code.digest, noise_filter.options.get("action", "")


def get_shared_work_key(cell: Cell) -> object:
    """Return a key that is equal among the cells that share a costly stage, and so belong in one batch."""
    is_cheap = all(cell.components[kind].is_none for kind in (Kind.AGGREGATOR, Kind.VERIFIER, Kind.FILTER))
    return cell.key if is_cheap else get_stage_key(cell)[:-1]
