"""The state of a review, by row index. The page, `noisesweep.Review` and sweeps all use it."""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit

from noisesweep import BoolArray, FloatArray, IntArray, Table
from noisesweep.cells.digests import derive_seed
from noisesweep.plugins._shared.verdicts.store import SKIPPED, RowVerdict
from noisesweep.plugins.review.model import TrueClassModel
from noisesweep.plugins.review.rate import ErrorCountEstimate, estimate_error_count


class RowSelector:
    """Selects the rows of `table` to verify. The other parameters are those of `TrueClassModel`.

    true_classes: (rows,), each row's latest verdict, or SKIPPED if it has none.
    verdict_mask: (rows,), the rows that are verified or skipped.
    log_odds: (rows,), the log odds that each label is wrong, as of the last `update_ranking`.
    new_verdict_count: the number of verdicts that were added or removed since then.
    """

    def __init__(self, table: Table, probabilities: FloatArray, posterior: FloatArray, seed: int) -> None:
        self.table, self.model = table, TrueClassModel(table, probabilities, posterior)
        self.log_odds, self.new_verdict_count = self.model.predict_error_log_odds(), 0
        self.seed_draws(seed)
        self.verdicts: list[RowVerdict] = []
        self._clear_rows()

    @property
    def skipped_mask(self) -> BoolArray:
        return self.verdict_mask & (self.true_classes == SKIPPED)

    def seed_draws(self, seed: int) -> None:
        """Set the permutation whose first row in the pool is the next draw.

        That row is uniform over the pool, and stays next until it has a verdict, so it cannot be avoided.
        """
        rng = np.random.default_rng(derive_seed("review", seed=seed))
        self._random_order = rng.permutation(len(self.table))

    def set_verdicts(self, verdicts: list[RowVerdict]) -> None:
        """Replace all verdicts, as after an undo."""
        if verdicts[: len(self.verdicts)] != self.verdicts:
            self.verdicts = []
            self._clear_rows()
            self.new_verdict_count += 1
        self.add_verdicts(verdicts[len(self.verdicts) :])

    def add_verdicts(self, verdicts: Iterable[RowVerdict]) -> None:
        for verdict in verdicts:
            self.verdicts.append(verdict)
            self.new_verdict_count += 1
            self.verdict_mask[verdict.row_index] = True
            if verdict.true_class != SKIPPED:
                self.true_classes[verdict.row_index] = verdict.true_class
            if verdict.true_class != SKIPPED or verdict.strategy == "random":
                self._pool_mask[verdict.row_index] = False

    def update_ranking(self) -> None:
        """Refit the model and recompute `log_odds`, if the verdicts have changed."""
        if self.new_verdict_count:
            row_indices = np.flatnonzero(self.true_classes != SKIPPED)
            self.model.fit(row_indices, self.true_classes[row_indices])
            self.log_odds, self.new_verdict_count = self.model.predict_error_log_odds(), 0

    def select_suspects(self, count: int) -> IntArray:
        """Return up to `count` rows that are neither verified nor skipped, by descending `log_odds`."""
        row_indices = np.flatnonzero(~self.verdict_mask)
        if 0 < count < len(row_indices):
            threshold = np.partition(self.log_odds[row_indices], -count)[-count]
            row_indices = row_indices[self.log_odds[row_indices] >= threshold]
        return row_indices[np.argsort(-self.log_odds[row_indices], kind="stable")[:count]]

    def select_random_rows(self, count: int) -> IntArray:
        """Return the next `count` draws, or all that remain."""
        return self._random_order[self._pool_mask[self._random_order]][:count]

    def build_random_verdict(self, row_index: int, true_class: int) -> RowVerdict:
        """Return the verdict on the next draw, with its control variate."""
        scores = expit(self.log_odds[self._pool_mask])
        control = expit(self.log_odds[row_index]) - scores.mean()
        return RowVerdict(row_index, true_class, "random", float(control), float(scores.var()))

    def estimate_error_count(self) -> ErrorCountEstimate | None:
        return estimate_error_count(self.verdicts, self.table.y, self.true_classes)

    def _clear_rows(self) -> None:
        self.true_classes = np.full(len(self.table), SKIPPED)
        self.verdict_mask, self._pool_mask = np.zeros(len(self.table), bool), np.ones(len(self.table), bool)
