"""Conversion of jobs to cells. Every check that needs no fitting happens here, before any work."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated

from annotated_types import Ge

from noisesweep._utils.formatting import format_list
from noisesweep._utils.parameters import Share, build_record
from noisesweep.cells.cell import Cell, ConfiguredComponent
from noisesweep.cells.fold import BUILT_IN_INPUTS
from noisesweep.cells.outputs import BUILT_IN_OUTPUTS
from noisesweep.cells.splits import Protocol
from noisesweep.cells.tuning import SPLIT_ROWS
from noisesweep.components.declarations import list_provided_outputs, list_required_inputs
from noisesweep.components.supports import get_decline_reason
from noisesweep.components.table import Table
from noisesweep.errors import NoisesweepError, make_unknown_name_error
from noisesweep.kinds import NONE, Kind
from noisesweep.registry.registry import Registry
from noisesweep.sweeps.configure import wrap_component_errors
from noisesweep.sweeps.grid import Job, check_cell_count, make_hashable
from noisesweep.sweeps.methods import ComponentsByKind, MethodBuilder
from noisesweep.sweeps.sources import DataSources


@dataclass(frozen=True)
class Plan:
    """The cells of a sweep.

    declined: the reason for each declined cell, by its `config_hash`.
    notes: lines to print before the work starts.
    own_data: the names of the data sets that are not registered ones.
    """

    cells: list[Cell]
    declined: dict[str, str]
    notes: list[str]
    own_data: list[str]


@dataclass(frozen=True)
class _Condition:
    level: Share
    seed: Annotated[int, Ge(0)]
    protocol: Protocol


def plan_cells(jobs: Sequence[Job], registry: Registry, with_twins: bool) -> Plan:
    """Return the distinct cells of `jobs`, each with its clean twin if `with_twins` is true."""
    builder, sources = MethodBuilder(registry), DataSources(registry)
    # Components are built first, so that a wrong name or value is reported without loading any data.
    conditions = _parse_conditions(jobs)
    job_components = [
        builder.build_job_components(job, condition.level)
        for job, condition in zip(jobs, conditions, strict=True)
    ]
    builder.check_tuned_keys(jobs)
    _check_output_names(jobs[0]["outputs"], job_components, registry)
    no_noise = builder.build_component(Kind.NOISE, {"name": NONE})
    cells: dict[tuple[str, str], Cell] = {}
    for job, condition, components in zip(jobs, conditions, job_components, strict=True):
        level = _get_cell_level(components, condition.level)
        for splitter, splits in sources.get_splits(
            job, components[Kind.SPLITTER], condition.protocol, condition.seed
        ):
            twin = None
            if with_twins or level == 0:
                clean_components = builder.build_job_components(job, 0.0) | {
                    Kind.SPLITTER: splitter,
                    Kind.NOISE: no_noise,
                }
                clean = Cell(splits, clean_components, 0.0)
                clean = cells.setdefault((splits.data.name, clean.config_hash), clean)
                twin = clean.twin = clean if with_twins else None
            if level != 0:
                cell = Cell(splits, components | {Kind.SPLITTER: splitter}, level, twin)
                cells.setdefault((splits.data.name, cell.config_hash), cell)
        check_cell_count(len(cells))
    notes = sources.notes
    if builder.untuned_learners:
        notes.append(
            f"No key of the tuner applies to {format_list(builder.untuned_learners)}: it runs with tune=none."
        )
    if all(cell.level == 0 for cell in cells.values()):
        notes.append(
            "No noise is added, since noise=none. Name a noise model, such as noise=uniform."
            if any(condition.level for condition in conditions)
            else "No noise is added, since level=0. To add some, try level=0,0.1,0.3."
        )
    return Plan(list(cells.values()), _find_declined_cells(cells.values()), notes, sources.own_data)


def _parse_conditions(jobs: Sequence[Job]) -> list[_Condition]:
    """Return each job's level, seed and protocol, validating each distinct combination once."""
    parsed: dict[Hashable, _Condition] = {}
    conditions = []
    for job in jobs:
        values = {key: job[key] for key in ("level", "seed", "protocol")}
        if (key := make_hashable(values)) not in parsed:
            parsed[key] = build_record(_Condition, values)
        conditions.append(parsed[key])
    return conditions


def _get_cell_level(components: ComponentsByKind, level: float) -> float | None:
    """Return 0 without a noise model, and None under one that takes no level."""
    if (noise := components[Kind.NOISE]).is_none:
        return 0.0
    if noise.instance.takes_level:
        return round(float(level), 10)
    for component in components.values():
        for name in component.level_parameters:
            raise NoisesweepError(
                f"{component.kind.key}.{name}=${{level}} needs a level, and the {noise} takes none."
            )
    return None


def _check_output_names(
    names: Iterable[str], job_components: Iterable[ComponentsByKind], registry: Registry
) -> None:
    """Raise if the key `outputs` names something that neither the core nor a component provides."""
    if unknown_names := set(names) - BUILT_IN_OUTPUTS.keys() - registry.get_components(Kind.METRIC).keys():
        components = {component for by_kind in job_components for component in by_kind.values()}
        provided_names = set().union(*(list_provided_outputs(component.instance) for component in components))
        for name in unknown_names - provided_names:
            raise make_unknown_name_error("output", name, [*BUILT_IN_OUTPUTS, *sorted(provided_names)])


def _find_declined_cells(cells: Iterable[Cell]) -> dict[str, str]:
    """Return the reason for each cell whose components cannot handle its data or lack an input."""

    @cache
    def get_data_reason(component: ConfiguredComponent, table: Table) -> str | None:
        with wrap_component_errors(component):
            return None if component.kind is Kind.SPLITTER else get_decline_reason(component.instance, table)

    @cache
    def get_input_reason(*components: ConfiguredComponent) -> str | None:
        available_names = {*BUILT_IN_INPUTS}
        for component in components:
            missing_names = list_required_inputs(component.instance) - available_names
            if component.kind is Kind.TUNER:
                missing_names -= {SPLIT_ROWS}
            if missing_names:
                name = min(missing_names)
                return f"{_format_component(component)} needs {name}, which no earlier stage provides"
            if component.kind not in (Kind.LEARNER, Kind.ENSEMBLE):
                available_names |= list_provided_outputs(component.instance)
        return None

    def get_reason(cell: Cell) -> str | None:
        if cell.splits.decline_reason:
            return cell.splits.decline_reason
        for component in cell.components.values():
            if reason := get_data_reason(component, cell.splits.table):
                return f"{_format_component(component)} {reason}"
        return get_input_reason(*cell.components.values())

    return {cell.config_hash: reason for cell in cells if (reason := get_reason(cell))}


def _format_component(component: ConfiguredComponent) -> str:
    return f"{component.kind.key} {component.display_name}"
