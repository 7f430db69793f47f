"""The state behind the page. The verdict file is authoritative, so tabs and servers can share a directory."""

import math
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from noisesweep.plugins._shared.verdicts.store import SKIPPED, RowVerdict
from noisesweep.plugins.audit.listing import read_source_cells
from noisesweep.plugins.review.directory import open_audited_source, read_audit_scores
from noisesweep.plugins.review.page.rows import RowDescriber
from noisesweep.plugins.review.selector import RowSelector

type Mode = Literal["mixed", "suspects", "random", "skipped"]

# In the mixed mode, one row in this many is drawn at random.
RANDOM_ROW_PERIOD = 5
RECENT_SUSPECT_COUNT, HISTORY_LENGTH, MAX_CURVE_POINT_COUNT = 20, 6, 120


class ReviewSession:
    """The review of the audit in `directory`. It is not thread-safe."""

    def __init__(self, directory: Path) -> None:
        source = open_audited_source(directory)
        self.dataset, self.store = source.dataset, source.store
        table = replace(source.dataset, observed=None).table()
        scores = read_audit_scores(directory, source, table)
        self._selector = RowSelector(table, *scores, source.manifest["seed"])
        cells = read_source_cells(source.dataset, source.options)
        self._describer = RowDescriber(source.dataset, self._selector, cells)
        self._current_suspect: int | None = None
        with self.store.lock():  # This fails now, rather than at the first verdict, if DIR is read-only.
            self._selector.set_verdicts(list(self.store.verdicts.values()))
        self.prepare_next_row()
        self._describer.describe_row(0, is_random=False)  # This builds the indexes of the evidence.

    def prepare_next_row(self) -> None:
        """Refit the model, and cache the nearest rows of the suspect that follows the current one."""
        self._selector.update_ranking()
        for row_index in self._selector.select_suspects(2).tolist():
            if row_index != self._current_suspect:
                self._describer.find_neighbours(row_index)
                break

    def get_state(self, mode: Mode, row_index: int | None = None) -> dict[str, Any]:
        """Return the progress, and the row at `row_index` or else the next one in `mode`."""
        self.store.read_changes()
        self._selector.set_verdicts(list(self.store.verdicts.values()))
        row_index, is_random = self._select_row(mode) if row_index is None else (row_index, False)
        return self._describe_state(row_index, is_random)

    def record_verdict(
        self, row_index: int, true_class: int | None, is_random: bool, mode: Mode
    ) -> dict[str, Any]:
        """Write a verdict, or a skip if `true_class` is None, and return the next state.

        Repeating a row's verdict writes nothing. A different one replaces it, as `replacedClass` reports.
        """
        selector = self._selector
        verdict = RowVerdict(row_index, SKIPPED if true_class is None else true_class)
        with self.store.lock():
            selector.set_verdicts(list(self.store.verdicts.values()))
            previous_class = int(selector.true_classes[row_index])
            if is_random and row_index in selector.select_random_rows(1):
                verdict = selector.build_random_verdict(row_index, verdict.true_class)
            if previous_class == SKIPPED or true_class not in (None, previous_class):
                self.store.append_verdicts([verdict])
        is_replaced = previous_class != SKIPPED and true_class not in (None, previous_class)
        return self.get_state(mode) | {"replacedClass": previous_class if is_replaced else None}

    def undo_verdict(self, verdict_id: str, mode: Mode) -> dict[str, Any]:
        """Cancel a verdict, unless another tab has done so, and return the state with its row."""
        with self.store.lock():
            if (verdict := self.store.verdicts.get(verdict_id)) is None:
                return self.get_state(mode)
            self.store.undo_verdict(verdict_id)
        self._selector.set_verdicts(list(self.store.verdicts.values()))
        self._selector.update_ranking()  # The suggestion must not depend on the cancelled verdict.
        if not (is_random := verdict.strategy == "random"):
            self._current_suspect = verdict.row_index
        return self._describe_state(verdict.row_index, is_random)

    def _select_row(self, mode: Mode) -> tuple[int | None, bool]:
        """Return the index of the next row, or None if none remains, and whether to show it as random."""
        selector = self._selector
        if mode == "skipped":  # The row whose last skip is oldest comes first.
            is_skipped = selector.skipped_mask
            rows = dict.fromkeys(row for row, *_ in reversed(selector.verdicts) if is_skipped[row])
            row_index = next(reversed(rows), None)
            return row_index, any(
                (verdict.row_index, verdict.strategy) == (row_index, "random")
                for verdict in selector.verdicts
            )
        is_random_turn = (len(selector.verdicts) + 1) % RANDOM_ROW_PERIOD == 0
        if mode == "random" or (mode == "mixed" and is_random_turn and not selector.verdict_mask.all()):
            return next(iter(selector.select_random_rows(1).tolist()), None), True
        # The suspect stays until it has a verdict, so that a reload shows it even under a new ranking.
        if self._current_suspect is None or selector.verdict_mask[self._current_suspect]:
            self._current_suspect = next(iter(selector.select_suspects(1).tolist()), None)
        return self._current_suspect, False

    def _describe_state(self, row_index: int | None, is_random: bool) -> dict[str, Any]:
        return {
            "row": None if row_index is None else self._describer.describe_row(row_index, is_random),
            "progress": self._describe_progress(),
            "history": self._describe_history(),
        }

    def _describe_progress(self) -> dict[str, Any]:
        selector, y = self._selector, self._selector.table.y
        strategies: dict[int, str] = {}
        for verdict in selector.verdicts:
            if verdict.true_class != SKIPPED:
                strategies.setdefault(verdict.row_index, verdict.strategy)
        rows = np.fromiter(strategies, np.int64)
        is_wrong = selector.true_classes[rows] != y[rows]
        is_suspect = np.array([strategy == "suspects" for strategy in strategies.values()], bool)
        curve = np.append(0, is_wrong.cumsum())
        curve_indices = np.unique(np.linspace(0, len(rows), MAX_CURVE_POINT_COUNT).round().astype(int))
        progress = {
            "rowCount": len(y),
            "verifiedCount": len(rows),
            "errorCount": int(curve[-1]),
            "skippedCount": int(selector.skipped_mask.sum()),
            "recentErrors": is_wrong[is_suspect][-RECENT_SUSPECT_COUNT:].tolist(),
            "curve": np.column_stack([curve_indices, curve[curve_indices]]).tolist(),
            "estimate": None,
        }
        if estimate := selector.estimate_error_count():
            progress["estimate"] = {
                "count": round(estimate.total),
                "low": math.floor(estimate.low),
                "high": math.ceil(estimate.high),
                "drawCount": estimate.draw_count,
                "skippedDrawCount": estimate.skipped_draw_count,
            }
        return progress

    def _describe_history(self) -> list[dict[str, Any]]:
        """Return the latest verdicts that were made on the page, newest first."""
        entries = (entry for entry in reversed(self.store.verdicts.items()) if entry[1].strategy != "import")
        return [
            {
                "id": verdict_id,
                "index": row_index,
                "line": int(self._describer.lines[row_index]),
                "label": int(self._selector.table.y[row_index]),
                "verdict": None if true_class == SKIPPED else true_class,
            }
            for verdict_id, (row_index, true_class, *_) in islice(entries, HISTORY_LENGTH)
        ]
