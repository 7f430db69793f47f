"""The area under the margin (Pleiss, Zhang, Elenberg and Weinberger 2020)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from typing import Any

import numpy as np
lazy from scipy.special import expit

from noisesweep import (
    Count,
    FloatArray,
    IntArray,
    NoiseFilter,
    Share,
    SklearnLearner,
    Table,
    Verdict,
    make_ensemble,
)
from noisesweep.plugins._shared.component_specs import ComponentSpec
from noisesweep.plugins.filters.base import BaseFilter
from noisesweep.plugins.filters.cutoffs import FlaggedFraction, apply_fraction_cutoff
from noisesweep.plugins.filters.estimators import compute_margins, suggest_labels
from noisesweep.plugins.filters.neighbour_search import get_points
from noisesweep.plugins.filters.voters import LearnerVoter

MAX_LEAF_COUNT = 4  # Larger trees memorise a small table's wrong labels within a few rounds.


def make_aum(
    learner: ComponentSpec | None = None,
    stages: Count = 20,
    quantile: Share = 0.99,
    share: FlaggedFraction | None = None,
) -> NoiseFilter:
    """Area under the margin: rows whose training margin is as low as that of deliberately wrong labels."""
    model = LearnerVoter.from_spec(
        learner or {"name": "gradient_boosting", "max_iter": stages, "max_leaf_nodes": MAX_LEAF_COUNT}
    )
    return apply_fraction_cutoff(
        _AreaUnderMarginFilter(model, stages, quantile if share is None else None), share
    )


@dataclass(frozen=True)
class _AreaUnderMarginFilter(BaseFilter):
    """If `quantile` is None, no threshold is estimated and the learner is fitted only once."""

    learner: LearnerVoter
    stages: int
    quantile: float | None

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        table = replace(table, classes=table.classes[: table.y.max() + 1])
        threshold_row_count = len(table) // (len(table.classes) + 1)
        if self.quantile is None or not threshold_row_count:
            areas, logits = self._compute_stage_means(table, rng)
            thresholds = np.full(len(table), -np.inf)
        else:
            first_rows, second_rows = rng.permutation(len(table))[: 2 * threshold_row_count].reshape(
                2, threshold_row_count
            )
            (areas, logits), second_means = (
                self._fit_with_threshold_rows(table, first_rows, rng),
                self._fit_with_threshold_rows(table, second_rows, rng),
            )
            thresholds = np.full(len(table), np.quantile(areas[first_rows], self.quantile))
            thresholds[first_rows] = np.quantile(second_means[0][second_rows], self.quantile)
            areas[first_rows], logits[first_rows] = second_means[0][first_rows], second_means[1][first_rows]
        suggested_labels = suggest_labels(table.y, logits)
        # With few classes the extra class is large and partly learnt, so the threshold alone flags most rows.
        return Verdict((areas <= thresholds) & (suggested_labels != table.y), expit(-areas), suggested_labels)

    def _fit_with_threshold_rows(
        self, table: Table, threshold_rows: IntArray, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Call `_compute_stage_means` with `threshold_rows` relabelled as an extra, always wrong, class."""
        y = table.y.copy()
        y[threshold_rows] = len(table.classes)
        areas, logits = self._compute_stage_means(
            replace(table, y=y, classes=(*table.classes, object())), rng
        )
        return areas, logits[:, :-1]

    def _compute_stage_means(self, table: Table, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Return the margins and the logits, averaged over the training stages."""
        areas, logit_sums, stage_count = np.zeros(len(table)), np.zeros((len(table), len(table.classes))), 0
        for logits in islice(iterate_stage_logits(self.learner, table, self.stages, rng), self.stages):
            areas, logit_sums, stage_count = (
                areas + compute_margins(table.y, logits),
                logit_sums + logits,
                stage_count + 1,
            )
        return areas / stage_count, logit_sums / stage_count


def iterate_stage_logits(
    learner: LearnerVoter, table: Table, stages: int, rng: np.random.Generator
) -> Iterator[FloatArray]:
    """Yield (rows, classes) logits after each round or epoch of `learner`, or else of AdaBoost on it."""
    model = learner.make_model(rng)
    estimator: Any = model.estimator if isinstance(model, SklearnLearner) else None
    X, present_classes = get_points(table, "standardised"), np.flatnonzero(table.class_sizes)
    if hasattr(estimator, "staged_predict_proba"):
        staged_probabilities = estimator.fit(X, table.y).staged_predict_proba(X)
    elif hasattr(estimator, "partial_fit") and hasattr(estimator, "predict_proba"):
        staged_probabilities = (
            estimator.partial_fit(X, table.y, classes=present_classes).predict_proba(X) for _ in range(stages)
        )
    else:
        booster = (
            LearnerVoter(make_ensemble("adaboost", model, rounds=stages)).make_model(rng).fit_table(table)
        )
        one_hot = np.eye(len(table.classes))
        return accumulate(
            member.vote_weight * one_hot[member.model.table_predict(table.X)] for member in booster.members_
        )
    column_map = np.eye(len(table.classes))[present_classes]
    return (
        np.log(np.maximum(probabilities @ column_map, np.finfo(np.float64).eps))
        for probabilities in staged_probabilities
    )
