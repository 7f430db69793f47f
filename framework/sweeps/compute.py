"""Running a sweep's pending cells and storing their results."""

import sys
from collections.abc import Sequence
from contextlib import closing

from tqdm import tqdm

from noisesweep.cells.batch import Failure, FoldResult, TaskResult
from noisesweep.cells.cell import Cell
from noisesweep.dependencies.tracer import TRACER
from noisesweep.dependencies.versions import get_current_version
from noisesweep.execution.executor import Executor, TaskResults
from noisesweep.store.result_cache import ResultCache
from noisesweep.sweeps.run_options import RunOptions
from noisesweep.sweeps.schedule import Schedule
from noisesweep.sweeps.scoring import Scorer


def compute_cells(
    cells: Sequence[Cell], cache: ResultCache, scorer: Scorer, options: RunOptions, executor: Executor
) -> int:
    """Compute, store and score the missing folds of `cells`. Return the number of cells that failed."""
    missing_splits = {
        cell.key: set(range(len(cell.splits.splits))) - cache.get_resumable_splits(cell.key) for cell in cells
    }
    schedule = Schedule(
        cells, missing_splits, cache.get_outputs, scorer.metrics.get_diagnostic, options.timeout
    )
    cache.finish_cells(complete_cells := schedule.pop_complete_cells(missing_splits))
    ended_count, failed_count = len(complete_cells), 0
    with (
        closing(execute_schedule(schedule, options, executor)) as result_lists,
        _make_progress_bar(schedule.total_cost) as progress_bar,
    ):
        for task_results in filter(None, result_lists):
            task_results = [result for result in task_results if schedule.record_result(result)]
            results = [result for result in task_results if isinstance(result, FoldResult)]
            failures = [result for result in task_results if isinstance(result, Failure)]
            failures += filter(schedule.record_result, cache.add_results(results, failures))
            for key in cache.conflicting_keys:
                schedule.cancel_cell(key)
            for failure in failures:
                title = schedule.cells[failure.cell].title
                progress_bar.write(f"Failed: {title}: {failure.reason}", file=sys.stderr)
            if complete_cells := schedule.pop_complete_cells(result.cell for result in results):
                cache.finish_cells(complete_cells)
                scorer.score_cells(complete_cells)
            ended_count += len(complete_cells) + len(failures)
            failed_count += len(failures)
            remaining_time = tqdm.format_interval(
                schedule.estimate_remaining_seconds() / options.worker_count
            )
            progress_bar.set_description_str(f"{ended_count:,}/{len(cells):,} cells", refresh=False)
            progress_bar.set_postfix_str(f"about {remaining_time} left", refresh=False)
            progress_bar.update(schedule.completed_cost - progress_bar.n)
    return failed_count


def execute_schedule(schedule: Schedule, options: RunOptions, executor: Executor) -> TaskResults:
    """Run the batches of `schedule` on `executor`, and yield lists of results as they arrive."""
    worker_count = options.worker_count
    with closing(
        executor.run(schedule.iterate_batches(worker_count), schedule.payloads, worker_count)
    ) as result_lists:
        for results in result_lists:
            yield results if options.executor == "inline" else list(map(_validate_worker_versions, results))


def _validate_worker_versions(result: TaskResult) -> TaskResult:
    """Return `result`, or a failure if its worker had another version of noisesweep or of a file."""
    for dependency, version in result.versions.items() if isinstance(result, FoldResult) else ():
        if (
            version
            and (dependency.startswith("file ") or dependency == "library noisesweep")
            and version != TRACER.code.get_version(dependency)
            and get_current_version(dependency) not in (version, None)
        ):
            return Failure(result.cell, f"the worker and the sweep have different versions of {dependency}")
    return result


def _make_progress_bar(total_cost: float) -> tqdm:
    return tqdm(
        total=total_cost,
        bar_format="{percentage:3.0f}% |{bar:30}| {desc} [{elapsed}{postfix}]",
        mininterval=0.2 if sys.stderr.isatty() else 30,  # In a log file, each update is a new line.
        miniters=0,
    )
