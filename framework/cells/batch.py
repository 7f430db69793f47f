"""The unit of work that is sent to a worker, and the results that it returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from noisesweep.cells.splits import Split
from noisesweep.cells.task import Task
from noisesweep.components.table import Table
from noisesweep.dependencies.user_code import UserCode
from noisesweep.dependencies.versions import DependencyVersions

# The start of the reason for each failure that is not an exception in a component.
TIMEOUT_REASON = "timeout exceeded"
CRASH_REASON = "worker crashed"
JOB_FAILURE_REASON = "job failed"
DEPENDENCY_CHANGE_REASON = "a dependency changed between folds"


class WorkerPayload(NamedTuple):
    """The data and user modules that a worker receives once for all the batches on one data set."""

    table: Table
    code: UserCode


@dataclass(frozen=True)
class Batch:
    """One split and the tasks of the cells that share it. `data` is the key of its payload."""

    data: str
    seed: int
    inject: str
    split: Split
    tasks: tuple[Task, ...]

    def make_failures(self, reason: str, traceback: str = "") -> list[TaskResult]:
        return [Failure(task.cell, reason, traceback) for task in self.tasks]


class FoldResult(NamedTuple):
    cell: str
    split: int
    outputs: bytes
    measures: Mapping[str, Any]
    versions: DependencyVersions
    seconds: float


class Failure(NamedTuple):
    cell: str
    reason: str
    traceback: str = ""


TaskResult = FoldResult | Failure
