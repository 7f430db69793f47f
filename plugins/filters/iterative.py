"""Filters that refit their learners in rounds, until a round flags few rows."""

from dataclasses import dataclass, replace

import numpy as np

from noisesweep import BoolArray, Count, FloatArray, IntArray, NoiseFilter, Share, Table, Verdict
from noisesweep.plugins._shared.component_specs import ComponentSpec
from noisesweep.plugins._shared.counts import fraction_to_count, rank_within_groups
from noisesweep.plugins._shared.neighbours import Neighbours
from noisesweep.plugins.filters.neighbour_search import find_candidate_neighbours
from noisesweep.plugins.filters.rounds import IteratedFilter, RoundResult, SubsetFilter
from noisesweep.plugins.filters.voters import (
    FoldCount,
    LearnerSpecs,
    LearnerVoter,
    NeighbourVoter,
    Voter,
    make_stratified_partitions,
)
from noisesweep.plugins.filters.votes import Vote, count_votes


def make_c45_robust(learner: ComponentSpec = "c45") -> NoiseFilter:
    """The training errors of a pruned tree, which is refitted until it makes none."""
    return IteratedFilter(_TrainingErrorFilter(LearnerVoter.from_spec(learner)))


def make_ipf(
    learner: ComponentSpec = "c45",
    parts: FoldCount = 5,
    vote: Vote = "majority",
    bank: Share = 0.5,
    patience: Count = 3,
    few: Share = 0.01,
) -> NoiseFilter:
    """Iterative partitioning: rounds of voting by trees that are each fitted to one partition."""
    return IteratedFilter(
        _PartitioningFilter(LearnerVoter.from_spec(learner), parts, vote, bank), patience, few
    )


def make_inffc(
    learners: LearnerSpecs = None,
    vote: Vote = "majority",
    k: Count = 5,
    threshold: float = 0.0,
    patience: Count = 3,
    few: Share = 0.01,
) -> NoiseFilter:
    """Iterative fusion: rows that three learners misclassify and that their neighbours contradict."""
    voters: tuple[Voter, ...]
    if learners is None:
        voters = (LearnerVoter.from_spec("c45"), NeighbourVoter(3), LearnerVoter.from_spec("logistic"))
    else:
        voters = tuple(map(LearnerVoter.from_spec, learners))
    return IteratedFilter(_FusionFilter(voters, vote, k, threshold), patience, few)


@dataclass(frozen=True)
class _TrainingErrorFilter(SubsetFilter):
    learner: LearnerVoter

    def run_round(self, table: Table, is_active: BoolArray, rng: np.random.Generator) -> RoundResult:
        return RoundResult(
            count_votes(
                self.learner.predict_rows(table, is_active, is_active, rng)[None], table.y[is_active], "any"
            )
        )


@dataclass(frozen=True)
class _PartitioningFilter(SubsetFilter):
    learner: LearnerVoter
    parts: int
    vote: Vote
    bank: float

    def run_round(self, table: Table, is_active: BoolArray, rng: np.random.Generator) -> RoundResult:
        y, partition_masks = table.y[is_active], make_stratified_partitions(table, is_active, self.parts, rng)
        votes = np.array(
            [
                self.learner.predict_rows(table, partition_mask, is_active, rng)
                for partition_mask in partition_masks
            ]
        )
        verdict = count_votes(votes, y, self.vote)
        is_training_error = ((votes != y) & np.array(partition_masks)[:, is_active]).any(axis=0)
        is_removed, consistent_rows = (
            verdict.suspects & is_training_error,
            np.flatnonzero(is_active)[verdict.scores == 0],
        )
        retained_rows = _sample_stratified(
            table,
            consistent_rows,
            min(fraction_to_count(self.bank, len(consistent_rows)), is_removed.sum()),
            rng,
        )
        return RoundResult(replace(verdict, suspects=is_removed), retained_rows)


@dataclass(frozen=True)
class _FusionFilter(SubsetFilter):
    voters: tuple[Voter, ...]
    vote: Vote
    k: int
    threshold: float

    def run_round(self, table: Table, is_active: BoolArray, rng: np.random.Generator) -> RoundResult:
        def run_vote(training_mask: BoolArray) -> Verdict:
            votes = np.array(
                [voter.predict_rows(table, training_mask, is_active, rng) for voter in self.voters]
            )
            return count_votes(votes, table.y[is_active], self.vote)

        verdict, is_suspect = run_vote(is_active), is_active.copy()
        is_suspect[is_active] = verdict.suspects
        if verdict.suspects.any() and not verdict.suspects.all():
            verdict = run_vote(is_active & ~is_suspect)
            is_suspect[is_active] = verdict.suspects
        scores = compute_noise_scores(
            table.y, is_suspect, find_candidate_neighbours(table, self.k, "standardised", is_active)
        )[is_active]
        return RoundResult(
            Verdict(verdict.suspects & (scores > self.threshold), (1 + scores) / 2, verdict.suggested)
        )


def compute_noise_scores(y: IntArray, is_suspect: BoolArray, neighbours: Neighbours) -> FloatArray:
    """Return INFFC's noise score, from -1 to 1: the weighted disagreement of each row's neighbours."""
    rows, is_neighbour = neighbours.rows, np.isfinite(neighbours.distances)

    def average_over_neighbours(values: np.ndarray) -> FloatArray:
        return (values * is_neighbour).sum(axis=1) / np.maximum(is_neighbour.sum(axis=1), 1)

    confidence = 1 / np.hypot(1, np.bincount(rows[is_suspect[:, None] & is_neighbour], minlength=len(y)))
    suspect_fractions = average_over_neighbours(is_suspect[rows]) / 2
    cleanness = np.where(is_suspect, suspect_fractions, 1 - suspect_fractions)
    scores = average_over_neighbours((confidence * cleanness)[rows] * np.where(y[rows] == y[:, None], -1, 1))
    return scores.round(12)  # Terms that cancel must give exactly 0.


def _sample_stratified(table: Table, rows: IntArray, count: int, rng: np.random.Generator) -> IntArray:
    """Return a stratified random sample of `count` of the `rows`."""
    y = table.y[rows]
    class_quantiles = (rank_within_groups(rng.permutation(len(rows)), y) + 0.5) / np.bincount(y)[y]
    return rows[np.argsort(class_quantiles, kind="stable")[:count]]
