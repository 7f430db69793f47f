"""The lifecycle of a sweep's followers, and its closing messages."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import pandas as pd

from noisesweep.cells.batch import CRASH_REASON, DEPENDENCY_CHANGE_REASON, JOB_FAILURE_REASON, TIMEOUT_REASON
from noisesweep.cells.cell import Status
from noisesweep.kinds import Kind
from noisesweep.registry.registry import Registry, use_registry
from noisesweep.store.follower import Follower
from noisesweep.store.frames import build_cell_frame
from noisesweep.store.store import Store, SweepRecord
from noisesweep.sweeps.grid import Job

# Failures that are caused by the machine, the network or another process. A pending cell has no reason.
_TRANSIENT_FAILURE_PATTERN = re.compile(
    rf"^$|^{JOB_FAILURE_REASON}|^{DEPENDENCY_CHANGE_REASON}|^{CRASH_REASON} \(SIG(KILL|TERM)\)"
    r"|: \w*(Memory|Connection\w*|Timeout)Error\b"
)


def build_followers(registry: Registry) -> list[Follower]:
    followers = [component.build() for component in registry.get_components(Kind.FOLLOWER).values()]
    return sorted(followers, key=lambda follower: follower.position)


@contextmanager
def start_followers(followers: Sequence[Follower], store: Store, record: SweepRecord) -> Iterator[None]:
    """Call `begin` of each of `followers`, and `close` when the context exits."""
    with ExitStack() as cleanup:
        for follower in followers:
            follower.begin(store, record)
            cleanup.callback(follower.close)
        yield


def finalize_sweep(
    followers: Sequence[Follower], store: Store, record: SweepRecord, table: pd.DataFrame
) -> bool:
    """End the followers and print the summary. Return whether a cell finished and none failed."""
    has_finished_cell = bool((table["status"] == Status.FINISHED).any())
    for follower in followers:
        follower.end(store, record, table)
    print(f"Export:  {store.format_command('export')} results.csv", flush=True)
    failure_reasons = table.loc[table["status"].isin([Status.FAILED, Status.PENDING]), "reason"].tolist()
    for advice, count in Counter(map(_get_failure_advice, failure_reasons)).items():
        print(f"{count:,} of {len(table):,} cells failed. {advice}", file=sys.stderr)
    if not (failure_reasons or has_finished_cell):
        print("Every cell was declined, so there are no scores.", file=sys.stderr)
    return has_finished_cell and not failure_reasons


def finalize_partitioned_sweep(job: Job, sweep_id: str, registry: Registry) -> bool:
    """Finalize the sweep `sweep_id`, whose cells were added by the separate jobs of another sweeper."""
    with use_registry(registry), Store(job["results_dir"]) as store:
        followers, record = build_followers(registry), store.get_sweep(sweep_id)
        table = build_cell_frame(store, [record])
        for follower in followers:
            follower.prepare(job, table.copy)
        with start_followers(followers, store, record):
            return finalize_sweep(followers, store, record, table)


def _get_failure_advice(reason: str) -> str:
    if reason == TIMEOUT_REASON:
        return "Increase `timeout` to let them finish."
    if _TRANSIENT_FAILURE_PATTERN.search(reason):
        return "The cause may be temporary: repeat the command to retry them."
    return "Change the code, data or parameters that caused the errors above."
