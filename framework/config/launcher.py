"""An executor that uses any Hydra launcher. Each job gets a shard of batches and returns their results."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from omegaconf import DictConfig
lazy import submitit

from noisesweep.cells.batch import Batch, Failure, WorkerPayload
from noisesweep.config.arguments import quote_override_value
from noisesweep.config.shards import ShardReader, ShardRunner
from noisesweep.execution.executor import Executor, TaskResults

# A round of `jobs` shards ends before the next is launched.
BATCHES_PER_SHARD = 100
_POLL_INTERVAL_SECONDS = 0.5


@dataclass
class Launcher(Executor):
    context: Any
    config: DictConfig
    _launched_job_count: int = 0

    def run(self, batches: Iterator[Batch], materials: Mapping[str, WorkerPayload], jobs: int) -> TaskResults:
        results_directory = Path(self.config.results_dir).expanduser().absolute()
        while round_batches := list(islice(batches, jobs * BATCHES_PER_SHARD)):
            shards = [round_batches[offset::jobs] for offset in range(min(jobs, len(round_batches)))]
            payloads = {batch.data: materials[batch.data] for batch in round_batches}
            failures: list[Any] = []
            with (
                tempfile.TemporaryDirectory(
                    prefix=".spool-", dir=results_directory, ignore_cleanup_errors=True
                ) as spool_directory,
                closing(
                    self._run_round(ShardRunner(shards, payloads, Path(spool_directory)))
                ) as result_lists,
            ):
                for results in result_lists:
                    failures += [result for result in results if isinstance(result, Failure)]
                    yield [result for result in results if not isinstance(result, Failure)]
            self._launched_job_count += len(shards)
            yield failures  # These come last, because a cell's folds are discarded once it has failed.

    def _run_round(self, runner: ShardRunner) -> TaskResults:
        """Launch a job for each shard of `runner`, and yield the results."""
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=self.context, task_function=runner, config=self.config
        )
        readers = [ShardReader(runner, index) for index in range(len(runner.shards))]
        directory_override = f"results_dir={quote_override_value(str(self.config.results_dir))}"
        overrides = [[f"+shard={index}", directory_override] for index in range(len(readers))]
        is_submitit = any("hydra_submitit_launcher" in cls.__module__ for cls in type(launcher).__mro__)
        launch = partial(_submit_jobs, launcher) if is_submitit else launcher.launch
        try:
            outcomes = launch(overrides, self._launched_job_count)
        except Exception as error:
            outcomes, is_submitit = [error] * len(readers), False
        if is_submitit:
            yield from _poll_jobs(dict(zip(readers, outcomes, strict=True)))
        else:
            yield from map(ShardReader.read_final_results, readers, outcomes, strict=True)


def _submit_jobs(launcher: Any, overrides: list[list[str]], first_job_index: int) -> list[Any]:
    """Submit the jobs of a submitit `launcher`, and return them without waiting.

    Its `launch` does not expose the jobs, and abandons all of them as soon as one has failed.
    """
    jobs, map_array = [], submitit.Executor.map_array

    def capture_jobs(*arguments: Any) -> list[Any]:
        jobs.extend(map_array(*arguments))
        return []

    submitit.Executor.map_array = capture_jobs  # type: ignore[assignment, method-assign]
    try:
        launcher.launch(overrides, first_job_index)
    finally:
        submitit.Executor.map_array = map_array  # type: ignore[method-assign]
    return jobs


def _poll_jobs(running_jobs: dict[ShardReader, Any]) -> TaskResults:
    """Yield the results of submitit's `running_jobs` as they arrive. Cancel them if the sweep ends early."""
    try:
        while running_jobs:
            time.sleep(_POLL_INTERVAL_SECONDS)
            yield [result for reader in running_jobs for result in reader.read_new_results()]
            for reader in [reader for reader, job in running_jobs.items() if job.done()]:
                yield reader.read_final_results(_get_outcome(running_jobs.pop(reader)))
    finally:
        for job in running_jobs.values():
            job.cancel(check=False)


def _get_outcome(job: Any) -> JobReturn | Exception:
    try:
        return job.results()[0]
    except Exception as error:
        return error
