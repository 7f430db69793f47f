"""The base class of executors, which decide where batches run."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping

from noisesweep.cells.batch import Batch, TaskResult, WorkerPayload

type TaskResults = Generator[list[TaskResult]]


class Executor(ABC):
    """Runs batches. Its parameters are the config keys under its name, as in `NAME.address=...`."""

    @abstractmethod
    def run(self, batches: Iterator[Batch], materials: Mapping[str, WorkerPayload], jobs: int) -> TaskResults:
        """Compute `batches` on up to `jobs` workers, and yield lists of task results as they arrive.

        `Sandbox().run(batch, materials[batch.data])` computes one batch. Take a batch from `batches` only
        when a worker has capacity, and stop the workers when the generator is closed. A sweep may call
        this method more than once: first to verify stored cells, and then to compute new ones.
        """
