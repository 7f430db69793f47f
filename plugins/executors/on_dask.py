"""The executor for Dask distributed. Each Dask thread runs its batches in a sandbox."""

import sys
import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from typing import Any

lazy from distributed import Client, LocalCluster, as_completed

from noisesweep import Executor, NoisesweepError, Sandbox
from noisesweep.cells.batch import JOB_FAILURE_REASON, Batch, TaskResult, WorkerPayload
from noisesweep.execution.executor import TaskResults

_WORKER_POLL_SECONDS = 3
# This many submitted batches for each thread keep the workers busy while results are stored.
_BATCHES_PER_THREAD = 3

# On a Dask worker: the sandboxes by run id and thread id.
_sandboxes: dict[tuple[str, int], Sandbox] = {}


@dataclass
class Dask(Executor):
    """The Dask scheduler at `dask.address`, or a new local cluster of `jobs` workers."""

    address: str | None = None

    def run(self, batches: Iterator[Batch], materials: Mapping[str, WorkerPayload], jobs: int) -> TaskResults:
        run_id = uuid.uuid4().hex
        with ExitStack() as cleanup:
            client = _connect_client(self.address, jobs, cleanup)
            cleanup.callback(_close_cluster_sandboxes, client, run_id)
            payload_futures: dict[str, Any] = {}
            running_batches: dict[Any, Batch] = {}
            completion_queue = as_completed(loop=client.loop, raise_errors=False)
            while True:
                thread_count = max(sum(client.nthreads().values()), jobs)  # The cluster may have grown.
                for batch in islice(
                    batches, max(_BATCHES_PER_THREAD * thread_count - len(running_batches), 0)
                ):
                    if batch.data not in payload_futures:
                        key = f"data-{run_id}-{batch.data}"
                        payload_futures[batch.data] = _submit_payload(client, materials[batch.data], key)
                    future = client.submit(
                        _run_batch, run_id, _OpaqueValue(batch), payload_futures[batch.data], pure=False
                    )
                    running_batches[future] = batch
                    completion_queue.add(future)
                if not running_batches:
                    return
                _wait_for_batch(client, completion_queue)
                yield [
                    result
                    for future in completion_queue.next_batch()
                    for result in _get_results(future, running_batches.pop(future))
                ]


def _wait_for_batch(client: Any, completion_queue: Any) -> None:
    """Block until a batch is complete, and print a warning if the cluster has no workers meanwhile."""
    poll_time, has_warned = time.monotonic() + _WORKER_POLL_SECONDS, False
    while not completion_queue.has_ready():
        time.sleep(0.005)
        if time.monotonic() > poll_time and not has_warned and client.status == "running":
            poll_time += _WORKER_POLL_SECONDS
            with suppress(OSError):  # If the scheduler is unreachable, Dask cancels the futures.
                has_warned = not client.nthreads()
            if has_warned:
                print("\nThe Dask scheduler has no workers. Waiting for one; Ctrl-C stops.", file=sys.stderr)


class _OpaqueValue:
    """A wrapper that prevents Dask from searching `value` for futures and rebuilding it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def get_self(self) -> _OpaqueValue:
        return self


def _connect_client(address: str | None, jobs: int, cleanup: ExitStack) -> Any:
    try:
        client_class = Client
    except ImportError:
        raise NoisesweepError(
            "executor=dask requires Dask. Install noisesweep with its [dask] extra."
        ) from None
    # A local cluster needs only threads, because each sandbox is a process.
    scheduler = address or cleanup.enter_context(
        LocalCluster(
            n_workers=jobs,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=50,
        )
    )
    try:
        client = cleanup.enter_context(client_class(scheduler, timeout=15, set_as_default=False))
    except (OSError, ValueError) as error:
        raise NoisesweepError(f"Cannot connect to the Dask scheduler at dask.address: {error}") from None
    if address and client.run_on_scheduler(find_spec, "noisesweep") is None:
        raise NoisesweepError(
            "The Dask scheduler at dask.address cannot import noisesweep, which it needs to unpickle tasks. "
            "Install the same version in the environments of the scheduler and of its workers."
        )
    return client


def _submit_payload(client: Any, payload: WorkerPayload, key: str) -> Any:
    """Submit `payload` as a task. Unlike scattered data, the scheduler can resend it if a worker dies."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_OpaqueValue.get_self, _OpaqueValue(payload), key=key)


def _get_results(future: Any, batch: Batch) -> list[TaskResult]:
    if future.cancelled():
        raise NoisesweepError(
            "The connection to the Dask scheduler was lost. Finished folds are stored: "
            "repeat the command to resume."
        )
    try:
        return future.result()
    except Exception as error:
        reason = f"{JOB_FAILURE_REASON} in Dask: {type(error).__name__}: {error}"
        return batch.make_failures(" ".join(reason.split())[:500], reason)


def _run_batch(run_id: str, batch: _OpaqueValue, payload: _OpaqueValue) -> list[TaskResult]:
    key = (run_id, threading.get_ident())
    if key not in _sandboxes:
        _sandboxes[key] = Sandbox()
    return list(_sandboxes[key].run(batch.value, payload.value))


def _close_cluster_sandboxes(client: Any, run_id: str) -> None:
    with suppress(Exception):  # The scheduler and its workers may have exited.
        client.run(_close_sandboxes, run_id, on_error="ignore")


def _close_sandboxes(run_id: str) -> None:
    for key in list(_sandboxes):
        if key[0] == run_id and (sandbox := _sandboxes.pop(key, None)):
            sandbox.close()
