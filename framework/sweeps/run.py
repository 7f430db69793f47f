"""A sweep from start to end: plan, verify, compute, score and finalize."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version

import pandas as pd

from noisesweep._utils.formatting import format_count
from noisesweep._utils.parameters import build_record
from noisesweep.cells.cell import Cell, Status
from noisesweep.cells.digests import compute_digest
from noisesweep.dependencies.tracer import TRACER
from noisesweep.execution.executor import Executor
from noisesweep.execution.fork_server import ForkServer
from noisesweep.kinds import Kind
from noisesweep.registry.registry import Registry, use_registry
from noisesweep.store.database import lock_for_sweep
from noisesweep.store.follower import Follower
from noisesweep.store.frames import build_cell_frame
from noisesweep.store.result_cache import ResultCache
from noisesweep.store.scores import get_run_counts
from noisesweep.store.sources import add_sources
from noisesweep.store.store import Store, SweepRecord
from noisesweep.sweeps.compute import compute_cells
from noisesweep.sweeps.finalize import build_followers, finalize_sweep, start_followers
from noisesweep.sweeps.grid import Job
from noisesweep.sweeps.metric_set import MetricSet
from noisesweep.sweeps.plan import Plan, plan_cells
from noisesweep.sweeps.run_options import RunOptions
from noisesweep.sweeps.scoring import Scorer
from noisesweep.sweeps.verification import ReuseVerifier


@dataclass(frozen=True)
class Origin:
    """The command and config of a sweep, without credentials, from which its report says how to repeat it.

    part_of: the id of a sweep to which these jobs add cells, and which the caller finalizes.
    """

    command: str
    config: str
    part_of: str | None = None


@dataclass(frozen=True)
class SweepResult:
    table: pd.DataFrame
    succeeded: bool


def run_sweep(
    jobs: Sequence[Job], registry: Registry, origin: Origin, executor: Executor | None = None
) -> SweepResult:
    """Run `jobs`, which have equal run options, on `executor` or on the one that they name."""
    options, followers = build_record(RunOptions, jobs[0]), build_followers(registry)
    with use_registry(registry), TRACER.activate(), ExitStack() as cleanup:
        uses_local_workers = executor is None and options.executor == "local"
        executor = executor or registry.get(Kind.EXECUTOR, options.executor).build(
            jobs[0].get(options.executor)
        )
        metrics = MetricSet(options, registry)
        plan = plan_cells(jobs, registry, metrics.needs_twins)
        record = _make_record(plan, origin, jobs[0], followers)
        print(*plan.notes, *_format_declined_cells(plan), sep="\n")
        components = {component for cell in plan.cells for component in cell.components.values()}
        components.update(metrics.by_column.values())
        TRACER.code.collect_sources(set().union(*(component.code.words for component in components)))
        store = cleanup.enter_context(Store(options.results_dir, create=True, read_only=options.dry_run))
        if not options.dry_run:
            cleanup.enter_context(lock_for_sweep(store.folder))
        runner = _SweepRunner(plan, record, metrics, store, options, executor)
        if options.dry_run:
            return runner.forecast_sweep()
        if runner.verification_splits:
            if uses_local_workers:  # One server then starts the workers of both phases.
                cleanup.enter_context(ForkServer.open())
            runner.verify_cells()
        return runner.complete_sweep(followers)


class _SweepRunner:
    """The phases of a planned sweep that use the store. `record` has an id only if it is part of another."""

    def __init__(
        self,
        plan: Plan,
        record: SweepRecord,
        metrics: MetricSet,
        store: Store,
        options: RunOptions,
        executor: Executor,
    ) -> None:
        self._plan, self._base_record, self._store = plan, record, store
        self._options, self._executor = options, executor
        self._cells = [cell for cell in plan.cells if cell.config_hash not in plan.declined]
        self._cache = ResultCache(store, TRACER.code.is_up_to_date, metrics.outputs)
        self._cache.assign_keys(plan.cells, options.force)
        run_counts = get_run_counts(store)
        self._scorer = Scorer(metrics, store, self._cache, run_counts)
        self._verifier = ReuseVerifier(self._cells, self._cache, metrics)
        reuses_nothing = options.force and not self._cache.has_interrupted_force(self._cells)
        self.verification_splits = {} if reuses_nothing else self._verifier.select_splits(run_counts)

    def verify_cells(self) -> None:
        self._verifier.verify_cells(self.verification_splits, self._options, self._executor)

    def forecast_sweep(self) -> SweepResult:
        """Return the status of each cell, without running any component."""
        pending_cells = self._select_pending_cells(self._identify_sweep())
        if self.verification_splits:
            cell_count = format_count(len(self.verification_splits), "stored cell")
            print(f"A real run first verifies {cell_count} of plugin or script code, and may compute more.")
        return SweepResult(_build_forecast_frame(self._plan, pending_cells), True)

    def complete_sweep(self, followers: list[Follower]) -> SweepResult:
        """Compute and score the pending cells, and repeat that for those on which another sweep disagreed."""
        is_partial, record = bool(self._base_record.id), self._identify_sweep()
        followers = [] if is_partial else followers
        pending_cells, failed_count = self._select_pending_cells(record), 0
        while True:
            self._cache.begin_sweep(record, self._plan.cells, pending_cells, self._plan.declined)
            with start_followers(followers, self._store, record):
                if pending_cells:
                    failed_count += compute_cells(
                        pending_cells, self._cache, self._scorer, self._options, self._executor
                    )
                if not self._cache.conflicting_keys:
                    self._scorer.complete_scores(_deduplicate_cells(self._cells))
                if not (self._cache.conflicting_keys or self._scorer.conflicting_columns):
                    for follower in followers:
                        follower.scored()
                    add_sources(self._store, record.id, TRACER.code)
                    record = self._store.get_sweep(record.id)
                    table = build_cell_frame(self._store, [record])
                    succeeded = is_partial or finalize_sweep(followers, self._store, record, table)
                    return SweepResult(table, succeeded and not (failed_count or self._scorer.errors))
            pending_cells = _deduplicate_cells(self._verifier.resolve_conflicts())
            record = self._identify_sweep()

    def _identify_sweep(self) -> SweepRecord:
        """Return the record with its metrics, and an id derived from these and from the cells' keys."""
        metrics = self._scorer.identify_metrics(self._cells, verify=not self._options.dry_run)
        digest = compute_digest(
            sorted((cell.data.name, cell.key) for cell in self._plan.cells), sorted(metrics)
        )
        return replace(self._base_record, id=self._base_record.id or digest[:8], metrics=metrics)

    def _select_pending_cells(self, record: SweepRecord) -> list[Cell]:
        """Return the cells to compute, and print the counts of new, reused and declined cells."""
        cells, declined_count = _deduplicate_cells(self._cells), len(self._plan.declined)
        pending_cells = self._cache.select_pending_cells(cells, record.id if self._options.force else None)
        new_count = len(pending_cells)
        counts = f"{new_count:,} new, {len(cells) - new_count:,} reused, {declined_count:,} declined"
        print(f"{format_count(len(cells) + declined_count, 'cell')}: {counts}.", flush=True)
        return pending_cells


def _deduplicate_cells(cells: Sequence[Cell]) -> list[Cell]:
    """Return one cell for each key. Copies of a data set under different names share their keys."""
    return list({cell.key: cell for cell in cells}.values())


def _make_record(plan: Plan, origin: Origin, job: Job, followers: list[Follower]) -> SweepRecord:
    """Return the sweep's record without the id and metrics that depend on the store."""
    # The cells of one job of another sweeper are not the whole plan, so followers get an empty table.
    get_planned_cells = pd.DataFrame if origin.part_of else lambda: _build_forecast_frame(plan, plan.cells)
    follower_settings = [follower.prepare(job, get_planned_cells) for follower in followers]
    return SweepRecord(
        id=origin.part_of or "",
        metrics=[],
        parameters=list(dict.fromkeys(column for cell in plan.cells for column in cell.explicit_columns)),
        command=origin.command,
        config=origin.config,
        versions={name: version(name) for name in ("hydra-core", "mlflow")},
        settings={key: value for settings in follower_settings for key, value in settings.items()},
        own_data=plan.own_data,
    )


def _format_declined_cells(plan: Plan) -> list[str]:
    counts = Counter(
        (cell.data.name, plan.declined[cell.config_hash])
        for cell in plan.cells
        if cell.config_hash in plan.declined
    )
    return [
        f"Declined on {name} ({format_count(count, 'cell')}): {reason}."
        for (name, reason), count in counts.items()
    ]


def _build_forecast_frame(plan: Plan, pending_cells: list[Cell]) -> pd.DataFrame:
    pending_keys, rows = {cell.key for cell in pending_cells}, []
    for cell in plan.cells:
        reason = plan.declined.get(cell.config_hash, "")
        status = (
            Status.DECLINED if reason else Status.PENDING if cell.key in pending_keys else Status.FINISHED
        )
        rows.append(cell.get_columns() | {"status": str(status), "reason": reason})
    return pd.DataFrame(rows)
