"""The executors that run on this machine."""

import random
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import Empty, SimpleQueue

import numpy as np

from noisesweep import Executor, Sandbox
from noisesweep.cells.batch import Batch, TaskResult, WorkerPayload
from noisesweep.cells.evaluate import evaluate_batch
from noisesweep.execution.executor import TaskResults
from noisesweep.execution.fork_server import ForkServer

# Results are buffered for this long and stored in one transaction, so SIGKILL loses no more than this.
FLUSH_INTERVAL_SECONDS = 0.25
# Workers get no further batches while this many results wait to be stored.
_MAX_QUEUED_RESULTS = 5000


class Inline(Executor):
    """The sweep's own process, for debuggers. Crashes and timeouts are not isolated."""

    def run(self, batches: Iterator[Batch], materials: Mapping[str, WorkerPayload], jobs: int) -> TaskResults:
        results: list[TaskResult] = []
        flush_time = time.monotonic()
        with _preserve_random_state():
            for batch in batches:
                for result in evaluate_batch(batch, materials[batch.data]):
                    results.append(result)
                    if time.monotonic() - flush_time >= FLUSH_INTERVAL_SECONDS:
                        yield results
                        results, flush_time = [], time.monotonic()
        yield results


@contextmanager
def _preserve_random_state() -> Iterator[None]:
    """Restore the script's global random generators, which each fold seeds."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class Local(Executor):
    """A pool of `jobs` worker processes on this machine."""

    def run(self, batches: Iterator[Batch], materials: Mapping[str, WorkerPayload], jobs: int) -> TaskResults:
        dispatcher = _Dispatcher(batches, materials)
        with ForkServer.open(), ExitStack() as cleanup:
            for _ in range(jobs):
                sandbox = cleanup.enter_context(closing(Sandbox()))
                threading.Thread(target=dispatcher.run_batches, args=(sandbox,), daemon=True).start()
            cleanup.callback(dispatcher.stop_event.set)
            yield from dispatcher.collect_results()


class _Dispatcher:
    """Assigns batches to the workers that are ready. The batches may run out before all have started."""

    def __init__(self, batches: Iterator[Batch], payloads: Mapping[str, WorkerPayload]) -> None:
        self._batches, self._payloads = batches, payloads
        self._result_queue: SimpleQueue[TaskResult | BaseException | None] = SimpleQueue()
        self._lock, self.stop_event = threading.Lock(), threading.Event()
        self._active_worker_count = 0

    def run_batches(self, sandbox: Sandbox) -> None:
        """Run batches in `sandbox` until none is left. The last active worker then queues None."""
        try:
            sandbox.wait_until_ready()
            with self._lock:
                self._active_worker_count += 1
            while batch := self._get_next_batch():
                for result in sandbox.run(batch, self._payloads[batch.data]):
                    self._result_queue.put(result)
            with self._lock:
                self._active_worker_count -= 1
                if not self._active_worker_count:
                    self._result_queue.put(None)
        except BaseException as error:
            self._result_queue.put(error)

    def collect_results(self) -> Iterator[list[TaskResult]]:
        """Yield the results that arrive in each interval of FLUSH_INTERVAL_SECONDS."""
        while True:
            results: list[TaskResult] = []
            deadline = time.monotonic() + FLUSH_INTERVAL_SECONDS
            with suppress(Empty):
                while (timeout := deadline - time.monotonic()) > 0:
                    if (result := self._result_queue.get(timeout=timeout)) is None:
                        yield results
                        return
                    if isinstance(result, BaseException):
                        raise result
                    results.append(result)
            yield results

    def _get_next_batch(self) -> Batch | None:
        while self._result_queue.qsize() > _MAX_QUEUED_RESULTS and not self.stop_event.wait(0.05):
            pass
        with self._lock:
            return None if self.stop_event.is_set() else next(self._batches, None)
