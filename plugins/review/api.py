"""`noisesweep.Review`: verifying labels from Python."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from noisesweep import IntArray, NoisesweepError, Table
from noisesweep.data.load import read_frame
from noisesweep.plugins._shared.verdicts.store import RowVerdict
from noisesweep.plugins.audit.api import audit_dataset
from noisesweep.plugins.audit.external import align_verified_labels
from noisesweep.plugins.audit.result import Audit
from noisesweep.plugins.audit.stack.assessment import LabelAssessment
from noisesweep.plugins.audit.stack.components import check_table_size
from noisesweep.plugins.audit.stack.stack import Stack
from noisesweep.plugins.review.result import ReviewResult, build_result
from noisesweep.plugins.review.selector import RowSelector

# Within a batch of random rows, the model is refitted when the verdicts grow by this count and fraction.
MIN_REFIT_VERDICT_COUNT, MIN_REFIT_FRACTION = 5, 0.1


class Review:
    """Selects rows to verify, learns from their true labels, and estimates how many labels are wrong.

    The parameters are those of `audit`, which is run once. The index of `X` must be unique.
    """

    _suspect_rows: IntArray
    _last_strategy: str

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        probabilities: Any = None,
        embeddings: Any = None,
        seed: int = 0,
    ) -> None:
        if X is None:
            X = pd.DataFrame(index=y.index if isinstance(y, pd.Series | pd.DataFrame) else range(len(y)))
        dataset = read_frame(X, y, groups)
        if not dataset.X.index.is_unique:
            raise NoisesweepError("Expected X to have a unique index; got repeated labels. Use reset_index.")
        self._audit: Audit | None = audit_dataset(dataset, probabilities, embeddings, seed=seed)
        self._initialize(dataset.table(), dataset.X.index, self._audit.assessment, seed)

    @classmethod
    def from_table(cls, table: Table, seed: int = 0) -> Self:
        """Return a review of `table`, as a verifier receives it. Its index labels are the row indices."""
        if reason := check_table_size(table):
            raise NoisesweepError(f"A review {reason}.")
        review = cls.__new__(cls)
        assessment = Stack(table, np.ones(len(table)), None, np.random.default_rng(seed)).assessment
        review._audit = None
        review._initialize(table, pd.RangeIndex(len(table)), assessment, seed)
        return review

    def select_rows(self, count: int, strategy: Literal["suspects", "random"] = "suspects") -> pd.Index:
        """Return the index labels of the next `count` unverified rows, or of all that remain.

        strategy: "suspects" selects the labels that are most probably wrong. "random" draws uniformly, for
            the estimate of the rate. The same rows are returned until labels are recorded.
        """
        if not isinstance(count, Integral) or count < 0:
            raise NoisesweepError(f"Expected count to be a non-negative integer; got {count!r}.")
        if strategy == "random":
            row_indices = self._selector.select_random_rows(count)
            self._drawn_rows.update(row_indices.tolist())
        elif strategy == "suspects":
            self._selector.update_ranking()
            row_indices = self._suspect_rows = self._selector.select_suspects(count)
        else:
            raise NoisesweepError(f"Expected strategy to be 'suspects' or 'random'; got {strategy!r}.")
        self._last_strategy = strategy
        return self._index[row_indices]

    def record_labels(self, labels: pd.Series | Mapping[Any, Any]) -> None:
        """Record the true labels of any rows, indexed as X. They replace earlier ones. NaN skips a row.

        A random row that is omitted counts as skipped once a later one is recorded, until it gets a label.
        """
        labels = pd.Series(labels) if isinstance(labels, Mapping) else labels
        selector = self._selector
        true_classes = align_verified_labels(labels, selector.table, self._index)
        is_recorded = self._index.isin(labels.index)
        # A row may be both drawn and a suspect. It was chosen by its score if the last batch of suspects is
        # being recorded: as a whole, or in parts with no later selection.
        is_draw = np.isin(np.arange(len(is_recorded)), list(self._drawn_rows))
        is_whole_batch = (is_recorded | selector.verdict_mask)[self._suspect_rows].all()
        is_within_batch = is_recorded[self._suspect_rows].sum() == is_recorded.sum()
        if is_whole_batch or (is_within_batch and self._last_strategy == "suspects"):
            is_draw[self._suspect_rows] = False
        selector.add_verdicts(
            RowVerdict(row, int(true_classes[row])) for row in np.flatnonzero(is_recorded & ~is_draw).tolist()
        )
        draws = selector.select_random_rows(len(self._drawn_rows))
        for row in draws[: np.flatnonzero(is_recorded[draws]).max(initial=-1) + 1].tolist():
            refit_count = max(MIN_REFIT_VERDICT_COUNT, MIN_REFIT_FRACTION * len(selector.verdicts))
            if selector.new_verdict_count >= refit_count:
                selector.update_ranking()
            selector.add_verdicts([selector.build_random_verdict(row, int(true_classes[row]))])
            self._drawn_rows.discard(row)
        self._drawn_rows.difference_update(np.flatnonzero(is_recorded).tolist())

    def get_result(self) -> ReviewResult:
        """Return the result of `audit`, updated with the verdicts. Rates are of y, before corrections."""
        if self._audit is None:
            table = self._selector.table
            self._audit = Audit.from_assessment(self._assessment, table, self._index, pd.Series(dtype=float))
        return build_result(self._audit, self._selector)

    def _initialize(self, table: Table, index: pd.Index, assessment: LabelAssessment, seed: int) -> None:
        self._index, self._assessment = index, assessment
        self._selector = RowSelector(table, assessment.probabilities, assessment.posterior, int(seed))
        self._drawn_rows: set[int] = set()
        self._last_strategy = "suspects"
        self._suspect_rows = np.zeros(0, np.int64)
