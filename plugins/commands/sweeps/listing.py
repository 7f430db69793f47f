"""`noisesweep sweeps list`."""

import time
from collections.abc import Sequence

from noisesweep._utils.credentials import redact_text
from noisesweep.cells.cell import Status
from noisesweep.store.maintenance import SweepSummary, summarize_sweeps
from noisesweep.store.store import Store

_STATUSES = (Status.FINISHED, Status.DECLINED, Status.FAILED, Status.PENDING)


def list_sweeps(results_directory: str) -> None:
    with Store(results_directory) as store:
        summaries = summarize_sweeps(store)
        print(format_sweep_table(summaries) if summaries else f"There is no sweep in {store.folder}.")


def format_sweep_table(summaries: Sequence[SweepSummary]) -> str:
    """Return a heading, and a line for each of `summaries`."""
    rows = [("id", "started", "cells", "command")]
    for record, start_time, counts in summaries:
        cells = ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if counts[status])
        # The command may come from another user's store, so its control characters are not printed.
        command = "".join(
            character if character.isprintable() else " " for character in redact_text(record.command)
        )
        rows.append((record.id, time.strftime("%Y-%m-%d %H:%M", time.localtime(start_time)), cells, command))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
