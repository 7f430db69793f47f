"""The terminal output of the `audit` command."""

import pandas as pd

from noisesweep._utils.formatting import format_count, format_label
from noisesweep.plugins.audit.result import Audit

MAX_PRINTED_ROWS, MAX_PRINTED_LABELS, MAX_PRINTED_CONFUSIONS = 10, 12, 5


def format_summary(result: Audit, listing: pd.DataFrame) -> str:
    """Return the headline, notes, suspects by label and confusion, and the first rows of `listing`."""
    parts = [f"\n{result.headline}", *result.notes]
    top_rows = listing[listing["suspect"]].head(MAX_PRINTED_ROWS)
    if top_rows.empty:
        title, top_rows = "The highest scores", listing.head(MAX_PRINTED_ROWS)
    else:
        title, labels = "The first suspects", result.by_label.drop(columns="wrong")
        labels = labels.sort_values("suspects", ascending=False, kind="stable").reset_index()
        parts.append("\n" + _format_frame(labels.head(MAX_PRINTED_LABELS)))
        if len(labels) > MAX_PRINTED_LABELS:
            parts.append(f"and {format_count(len(labels) - MAX_PRINTED_LABELS, 'other label')}")
        confusions = _format_frame(result.confusions.head(MAX_PRINTED_CONFUSIONS))
        parts.append(f"\nThe commonest confusions:\n{confusions}")
    top_rows = top_rows.drop(columns="suspect").assign(score=top_rows["score"].map("{:.2f}".format))
    return "\n".join([*parts, f"\n{title}:\n{_format_frame(top_rows)}"])


def _format_frame(frame: pd.DataFrame) -> str:
    cells = frame.astype(object).where(frame.notna(), "").map(format_label)
    return cells.rename(columns=format_label).to_string(index=False)
