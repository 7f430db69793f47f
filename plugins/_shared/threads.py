"""Thread pools, for work that releases the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from annotated_types import Ge, Le
lazy from joblib import cpu_count

Jobs = Annotated[int, Ge(1)] | Annotated[int, Le(-1)] | None


def get_thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does, except that -1 respects OMP_NUM_THREADS, 1 in sweep workers."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max((int(limit) if limit.isdecimal() else cpu_count()) + 1 + n_jobs, 1)


def choose_n_jobs(value_count: int, task_count: int = 1) -> int:
    """Return -1 if a pass over `value_count` values in `task_count` tasks is worth threads, or else 1."""
    return -1 if value_count >= max(1_000_000, 10_000 * task_count) else 1


def map_in_threads[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function(task)` for the `tasks` in order. An exception or Ctrl-C cancels those not started."""
    tasks = list(tasks)
    if len(tasks) < 2 or (thread_count := get_thread_count(n_jobs)) == 1:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(function, tasks)
