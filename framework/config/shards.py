"""A launcher's jobs, and the spool files through which their results survive a kill."""

import pickle
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig

from noisesweep.cells.batch import JOB_FAILURE_REASON, Batch, Failure, TaskResult, WorkerPayload
from noisesweep.execution.sandbox import Sandbox


@dataclass(frozen=True)
class ShardRunner:
    """The launcher's task function. It appends each result to the shard's spool file, in task order."""

    shards: list[list[Batch]]
    payloads: Mapping[str, WorkerPayload]
    spool_directory: Path

    def __call__(self, config: DictConfig) -> list[TaskResult]:
        """Return the results of the shard `config.shard`. A requeued job resumes after its spooled ones."""
        reader = ShardReader(self, config.shard)
        results, spool_size = reader.read_new_results(), reader.offset
        spooled_count = len(results)
        with closing(Sandbox()) as sandbox:
            for batch in self._skip_tasks(config.shard, len(results)):
                for result in sandbox.run(batch, self.payloads[batch.data]):
                    results.append(result)
                    # Without a shared file system, the results arrive only as the return value.
                    with suppress(OSError), reader.path.open("ab") as spool:
                        spool.truncate(spool_size)  # A kill or a full disk may have left part of a result.
                        content = b"".join(map(pickle.dumps, results[spooled_count:]))
                        spool.write(content)
                        spool.flush()
                        spool_size, spooled_count = spool_size + len(content), len(results)
        return results

    def _skip_tasks(self, shard_index: int, task_count: int) -> Iterator[Batch]:
        """Yield the batches of a shard without their first `task_count` tasks."""
        for batch in self.shards[shard_index]:
            if task_count < len(batch.tasks):
                yield replace(batch, tasks=batch.tasks[task_count:])
            task_count = max(task_count - len(batch.tasks), 0)


class ShardReader:
    """Returns each result of one shard once. `offset` is the end of the last that was read from `path`."""

    def __init__(self, runner: ShardRunner, shard_index: int) -> None:
        self.path, self.offset = runner.spool_directory / str(shard_index), 0
        self._tasks = [task for batch in runner.shards[shard_index] for task in batch.tasks]
        self._result_count = 0

    def read_new_results(self) -> list[TaskResult]:
        """Return the complete results that were appended to the spool file since the last call."""
        results = []
        with suppress(OSError, EOFError, pickle.UnpicklingError), self.path.open("rb") as spool:
            spool.seek(self.offset)
            while True:
                results.append(pickle.load(spool))
                self.offset = spool.tell()
        self._result_count += len(results)
        return results

    def read_final_results(self, outcome: JobReturn | Exception) -> list[TaskResult]:
        """Return the remaining results after the job's `outcome`, and a failure for each task without one."""
        if isinstance(outcome, JobReturn) and outcome.status is JobStatus.COMPLETED:
            return outcome.return_value[self._result_count :]
        cause = outcome._return_value if isinstance(outcome, JobReturn) else outcome
        # After this marker, submitit quotes the job's whole log.
        message = " ".join(str(cause).partition("Error stream produced")[0].split())
        reason = f"{JOB_FAILURE_REASON} in the Hydra launcher: {type(cause).__name__}: {message}"[:500]
        results = self.read_new_results()
        return results + [
            Failure(task.cell, reason, str(cause)) for task in self._tasks[self._result_count :]
        ]
