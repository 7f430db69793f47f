"""The base class of followers, which act on a sweep's results, as the report and MLflow do."""

from collections.abc import Callable, Mapping
from typing import Any

lazy import pandas as pd

from noisesweep.store.store import Store, SweepRecord


class Follower:
    """Receives the events of every sweep, in ascending order of `position`. Each method is optional."""

    position = 0

    def prepare(self, keys: Mapping[str, Any], planned: Callable[[], pd.DataFrame]) -> Mapping[str, Any]:
        """Validate the sweep's config `keys` before any fit, and return entries for `record.settings`.

        `planned()` returns the table of the sweep's cells, without scores.
        """
        return {}

    def begin(self, store: Store, record: SweepRecord) -> None:
        """Handle the start of the sweep `record`, whose cells are in `store` but not yet computed."""

    def scored(self) -> None:
        """Handle the end of scoring, before any follower's `end` is called."""

    def end(self, store: Store, record: SweepRecord, cells: pd.DataFrame) -> None:
        """Handle the end of the sweep `record`. `cells` is its exported table."""

    def refresh(self, store: Store) -> None:
        """Handle a change that a command other than `run` has made to `store` or to one of its reports."""

    def close(self) -> None:
        """Release what `begin` acquired. This is called even if the sweep fails or is interrupted."""
