"""The remaining work of a sweep, divided into batches in descending order of cost.

A batch is one split with all the cells that share it and its noise model. Columns are therefore sorted, and
neighbours computed, once for all levels and learners, and a large cell is distributed over workers by fold.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle, groupby

from noisesweep.cells.batch import Batch, Failure, Task, TaskResult, WorkerPayload
from noisesweep.cells.cell import Cell, ConfiguredComponent
from noisesweep.dependencies.tracer import TRACER
from noisesweep.sweeps.tasks import TaskBuilder, get_condition_key, get_shared_work_key, get_stage_key

# A larger batch would delay each of its cells until the last fold of all of them.
MAX_CELLS_PER_BATCH = 256


class Schedule:
    """The tasks for the given `splits` of each of `cells`, and the progress through them.

    `iterate_batches` may be consumed by another thread. It skips cells that have failed or were cancelled.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        splits: Mapping[str, set[int]],
        get_outputs: Callable[[str], Iterable[str]],
        get_diagnostic: Callable[[str], ConfiguredComponent | None],
        timeout: float | None,
    ) -> None:
        self.cells = {cell.key: cell for cell in cells}
        tables = {cell.splits.table_key: cell.splits.table for cell in cells}
        self.payloads = {key: WorkerPayload(table, TRACER.code) for key, table in tables.items()}
        self._splits, self._timeout = splits, timeout
        self._remaining_counts = {cell.key: len(splits[cell.key]) for cell in cells}
        self._elapsed_seconds: Counter[str] = Counter()
        self.total_cost = sum(estimate_fold_cost(cell) * len(splits[cell.key]) for cell in cells)
        self.completed_cost = 0
        builder = TaskBuilder(get_diagnostic)
        self._tasks = {cell.key: builder.build_task(cell, frozenset(get_outputs(cell.key))) for cell in cells}

    def pop_complete_cells(self, keys: Iterable[str]) -> list[Cell]:
        """Remove and return those of the cells with `keys` that have no remaining folds."""
        complete_keys = [key for key in dict.fromkeys(keys) if self._remaining_counts.get(key) == 0]
        for key in complete_keys:
            del self._remaining_counts[key]
        return [self.cells[key] for key in complete_keys]

    def record_result(self, result: TaskResult) -> bool:
        """Update the progress with `result`. Return False if its cell is no longer scheduled."""
        if result.cell not in self._remaining_counts:
            return False
        if isinstance(result, Failure):
            self.cancel_cell(result.cell)
        else:
            self._remaining_counts[result.cell] -= 1
            self._elapsed_seconds[result.cell] += result.seconds  # type: ignore[assignment]
            self.completed_cost += estimate_fold_cost(self.cells[result.cell])
        return True

    def cancel_cell(self, key: str) -> None:
        if key in self._remaining_counts:
            self.completed_cost += estimate_fold_cost(self.cells[key]) * self._remaining_counts.pop(key)

    def estimate_remaining_seconds(self) -> float:
        """Extrapolate one worker's time from the folds' times, which exclude start-up and compilation."""
        remaining_cost = self.total_cost - self.completed_cost
        return self._elapsed_seconds.total() * remaining_cost / max(self.completed_cost, 1)

    def iterate_batches(self, worker_count: int) -> Iterator[Batch]:
        groups = self._group_cells()
        # If there would be fewer batches than workers, the groups are divided, at the cost of shared work.
        chunk_count = math.ceil(worker_count / max(sum(len(group[0].splits.splits) for group in groups), 1))
        worker_indices = cycle(range(worker_count))
        for group in groups:
            for cells in _chunk_cells(group, min(MAX_CELLS_PER_BATCH, math.ceil(len(group) / chunk_count))):
                splits = cells[0].splits
                for split in splits.splits:
                    ordered_cells = _rotate_cells(cells, next(worker_indices), worker_count)
                    if tasks := tuple(self._iterate_tasks(ordered_cells, split.number)):
                        yield Batch(splits.table_key, splits.seed, splits.protocol.inject, split, tasks)

    def _group_cells(self) -> list[list[Cell]]:
        groups: dict[tuple[str, ...], list[Cell]] = {}
        # Within a data set the clean twins come first, so that other cells can be scored as they finish.
        for cell in sorted(
            self.cells.values(),
            key=lambda cell: (-estimate_fold_cost(cell), cell.splits.key, cell.level != 0),
        ):
            groups.setdefault(get_condition_key(cell), []).append(cell)
        return [sorted(group, key=get_stage_key) for group in groups.values()]

    def _iterate_tasks(self, cells: list[Cell], split: int) -> Iterator[Task]:
        for key in (cell.key for cell in cells):
            if key in self._remaining_counts and split in self._splits[key]:
                task, seconds = self._tasks[key], self._timeout and self._timeout - self._elapsed_seconds[key]
                yield task._replace(seconds=seconds, diagnostics=() if split else task.diagnostics)


def estimate_fold_cost(cell: Cell) -> int:
    """Return the relative cost of one fold of `cell`: a fixed overhead plus the cost of growing a tree."""
    table = cell.data.table
    return 20_000 + round(table.X.size * math.log2(len(table)) * math.sqrt(len(table.classes)))


def _rotate_cells(cells: list[Cell], worker_index: int, worker_count: int) -> list[Cell]:
    """Reorder `cells` so that each worker starts with, and so compiles, a different learner.

    Each pair of workers starts at one offset and moves in opposite directions. Cells that share their
    stages stay adjacent.
    """
    ordered_cells: list[Cell] = []
    for _, group in groupby(cells, get_stage_key):
        group_cells = list(group)
        offset = worker_index // 2 * 2 * len(group_cells) // worker_count
        ordered_cells += (group_cells[offset:] + group_cells[:offset])[:: -1 if worker_index % 2 else 1]
    return ordered_cells


def _chunk_cells(cells: list[Cell], chunk_size: int) -> Iterator[list[Cell]]:
    """Yield lists of about `chunk_size` cells, without separating cells that share a filter's work."""
    chunk: list[Cell] = []
    for _, group in groupby(cells, get_shared_work_key):
        chunk += group
        if len(chunk) >= chunk_size:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
