"""Filters that combine a probability estimator, a score function and a cut-off."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from noisesweep import (
    BoolArray,
    Count,
    FloatArray,
    IntArray,
    NoiseFilter,
    Share,
    Table,
    Verdict,
    make_ensemble,
)
from noisesweep.plugins._shared.component_specs import ComponentSpec
from noisesweep.plugins._shared.confident_joint import (
    TOLERANCE,
    compute_confident_joint,
    find_confident_classes,
)
from noisesweep.plugins.filters.base import BaseFilter, JointVerdict, make_full_mask
from noisesweep.plugins.filters.cutoffs import (
    FlaggedFraction,
    FractionFilter,
    apply_fraction_cutoff,
    select_highest,
    select_highest_by_label,
    select_upper_cluster,
)
from noisesweep.plugins.filters.estimators import (
    OutOfBagEstimator,
    OutOfFoldEstimator,
    ProbabilityEstimator,
    compute_error_scores,
    compute_margins,
    suggest_labels,
)
from noisesweep.plugins.filters.voters import FoldCount, LearnerVoter

ScoreFunction = Callable[[IntArray, FloatArray], FloatArray]
# The arguments are y, probabilities, scores and rng.
Cutoff = Callable[[IntArray, FloatArray, FloatArray, np.random.Generator], BoolArray]


def make_self_confidence(
    learner: ComponentSpec = "logistic", folds: FoldCount = 5, share: FlaggedFraction | None = None
) -> NoiseFilter:
    """Rows whose label has the lowest held-out probability."""
    return apply_fraction_cutoff(
        _ConfidentLearningFilter(
            OutOfFoldEstimator(LearnerVoter.from_spec(learner), folds),
            compute_error_scores,
            _select_by_confident_count,
        ),
        share,
    )


def make_normalised_margin(
    learner: ComponentSpec = "logistic", folds: FoldCount = 5, share: FlaggedFraction | None = None
) -> NoiseFilter:
    """Rows whose label is farthest below another class in held-out probability."""
    return apply_fraction_cutoff(
        _ConfidentLearningFilter(
            OutOfFoldEstimator(LearnerVoter.from_spec(learner), folds),
            _compute_normalised_margins,
            _select_by_confident_count,
        ),
        share,
    )


def make_confident_learning(
    learner: ComponentSpec = "logistic",
    folds: FoldCount = 5,
    rule: Literal["noise_rate", "class", "off_diagonal"] = "noise_rate",
    share: FlaggedFraction | None = None,
) -> NoiseFilter:
    """Rows selected by the confident joint of held-out probabilities."""
    return apply_fraction_cutoff(
        _ConfidentLearningFilter(
            OutOfFoldEstimator(LearnerVoter.from_spec(learner), folds),
            compute_error_scores,
            CONFIDENT_LEARNING_CUTOFFS[rule],
        ),
        share,
    )


def make_data_oob(
    learner: ComponentSpec | None = None, members: Count = 500, share: FlaggedFraction | None = None
) -> NoiseFilter:
    """The cluster of rows whose labels get the fewest out-of-bag votes."""
    base_filter = _ProbabilityFilter(
        OutOfBagEstimator.from_spec(learner, members),
        compute_error_scores,
        lambda y, probabilities, scores, rng: select_upper_cluster(scores),
    )
    return apply_fraction_cutoff(base_filter, share)


def make_harf(
    agreement: Annotated[float, Interval(ge=0.5, le=1)] = 0.7,
    folds: FoldCount | None = 10,
    trees: Count = 500,
    share: FlaggedFraction | None = None,
) -> NoiseFilter:
    """Held-out rows whose label a random forest's trees reject with high agreement."""
    forest = LearnerVoter.from_spec({"name": "random_forest", "trees": trees})
    estimator = (
        OutOfBagEstimator.from_spec(None, trees) if folds is None else OutOfFoldEstimator(forest, folds)
    )
    return apply_fraction_cutoff(
        _ProbabilityFilter(
            estimator,
            compute_error_scores,
            lambda y, probabilities, scores, rng: scores >= agreement - TOLERANCE,
        ),
        share,
    )


def make_edge_boost(
    learner: ComponentSpec = "c45", rounds: Count = 15, share: FlaggedFraction = 0.05, threshold: Share = 0.0
) -> NoiseFilter:
    """Rows with the largest weighted AdaBoost vote against their label."""
    booster = make_ensemble("adaboost", LearnerVoter.from_spec(learner).estimator, rounds=rounds)
    return _EdgeFilter(LearnerVoter(booster), share, threshold)


@dataclass(frozen=True)
class _ProbabilityFilter(BaseFilter):
    estimate_probabilities: ProbabilityEstimator
    compute_scores: ScoreFunction
    apply_cutoff: Cutoff

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        y, probabilities = table.y, self.estimate_probabilities(table, rng)
        scores = self.compute_scores(y, probabilities)
        is_suspect = self.apply_cutoff(y, probabilities, scores, rng)
        joint = compute_confident_joint(y, probabilities).T if self.provides else None
        return JointVerdict(is_suspect, scores, suggest_labels(y, probabilities), joint)


class _ConfidentLearningFilter(_ProbabilityFilter):
    @property
    def provides(self) -> tuple[str, ...]:
        return ("transition_matrix",)


@dataclass(frozen=True)
class _EdgeFilter(FractionFilter):
    """Suggests no labels, because the final boosted model reproduces nearly every training label."""

    booster: LearnerVoter
    fraction: FlaggedFraction
    threshold: float

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        edges = compute_error_scores(
            table.y, self.booster.fit_model(table, make_full_mask(table), rng).table_proba(table.X)
        )
        is_largest = self._select_fraction(table, edges, rng)
        return Verdict(is_largest & (edges > self.threshold + TOLERANCE), edges)


def _compute_normalised_margins(y: IntArray, probabilities: FloatArray) -> FloatArray:
    return (1 - compute_margins(y, probabilities)) / 2


def _select_by_confident_count(
    y: IntArray, probabilities: FloatArray, scores: FloatArray, rng: np.random.Generator
) -> BoolArray:
    return select_highest(scores, int(_select_off_diagonal(y, probabilities, scores, rng).sum()), rng)


def _select_off_diagonal(
    y: IntArray, probabilities: FloatArray, scores: FloatArray, rng: np.random.Generator
) -> BoolArray:
    confident_classes = find_confident_classes(y, probabilities)
    return (confident_classes >= 0) & (confident_classes != y) & _is_label_outranked(y, probabilities)


def _select_by_class(
    y: IntArray, probabilities: FloatArray, scores: FloatArray, rng: np.random.Generator
) -> BoolArray:
    joint = compute_confident_joint(y, probabilities)
    return select_highest_by_label(
        scores, y, joint.sum(axis=1) - joint.diagonal(), rng
    ) & _is_label_outranked(y, probabilities)


def _select_by_noise_rate(
    y: IntArray, probabilities: FloatArray, scores: FloatArray, rng: np.random.Generator
) -> BoolArray:
    joint, is_suspect = compute_confident_joint(y, probabilities), np.zeros(len(y), dtype=bool)
    np.fill_diagonal(joint, 0)
    for label in np.flatnonzero(joint.any(axis=1)):
        class_rows = np.flatnonzero(y == label)
        for other_label in np.flatnonzero(joint[label]):
            probability_gaps, count = (
                probabilities[class_rows, other_label] - probabilities[class_rows, label],
                joint[label, other_label],
            )
            is_suspect[class_rows[np.argsort(-probability_gaps, kind="stable")[:count]]] = True
    return is_suspect & _is_label_outranked(y, probabilities)


def _is_label_outranked(y: IntArray, probabilities: FloatArray) -> BoolArray:
    """Return a mask of the rows whose label is not the most probable class. No others are flagged."""
    return compute_margins(y, probabilities) < -TOLERANCE


CONFIDENT_LEARNING_CUTOFFS: dict[str, Cutoff] = {
    "noise_rate": _select_by_noise_rate,
    "class": _select_by_class,
    "off_diagonal": _select_off_diagonal,
}
