"""The config keys that control how a sweep runs. None of them changes a score."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Interval, MinLen
lazy from joblib import cpu_count

from noisesweep._utils.parameters import Positive


@dataclass(frozen=True)
class RunOptions:
    """conf/config.yaml holds the defaults and explains each key."""

    metrics: Annotated[list[Any], MinLen(1)]
    metric: dict[str, dict[str, Any]]
    results_dir: Annotated[str, MinLen(1)]
    jobs: Annotated[int, Interval(ge=1, le=10_000)] | None
    executor: str
    timeout: Positive | None
    force: bool
    dry_run: bool
    outputs: list[str]

    @property
    def worker_count(self) -> int:
        return self.jobs or cpu_count()  # Unlike os.cpu_count, this respects affinity and container quotas.
