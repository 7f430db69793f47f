"""Filters based on the votes of cross-validated learners."""

from dataclasses import dataclass

import numpy as np

from noisesweep import BoolArray, NoiseFilter, Table, Verdict
from noisesweep.plugins._shared.component_specs import ComponentSpec
from noisesweep.plugins.filters.base import NO_LABEL, BaseFilter, make_full_mask
from noisesweep.plugins.filters.rounds import IteratedFilter, RoundResult, SubsetFilter
from noisesweep.plugins.filters.voters import (
    DiscriminantVoter,
    FoldCount,
    LearnerSpecs,
    LearnerVoter,
    NeighbourVoter,
    Voter,
    make_stratified_partitions,
)
from noisesweep.plugins.filters.votes import Vote, count_votes


def make_classification(learner: ComponentSpec = "c45", folds: FoldCount = 10) -> NoiseFilter:
    """Rows that one learner misclassifies in cross-validation."""
    return _HeldOutVoteFilter((LearnerVoter.from_spec(learner),), folds, "consensus")


def make_ensemble_filter(
    learners: LearnerSpecs = None, folds: FoldCount = 4, vote: Vote = "consensus"
) -> NoiseFilter:
    """Rows that C4.5, 1-NN and a linear discriminant misclassify in cross-validation."""
    if learners is not None:
        return _HeldOutVoteFilter(tuple(map(LearnerVoter.from_spec, learners)), folds, vote)
    return _HeldOutVoteFilter(
        (LearnerVoter.from_spec("c45"), NeighbourVoter(1), DiscriminantVoter()), folds, vote
    )


def make_cvcf(learner: ComponentSpec = "c45", folds: FoldCount = 10, vote: Vote = "majority") -> NoiseFilter:
    """Rows that a committee of cross-validated trees misclassifies."""
    return _CommitteeFilter(LearnerVoter.from_spec(learner), folds, vote, includes_held_out_votes=True)


def make_c45_voting(
    learner: ComponentSpec = "c45", folds: FoldCount = 10, vote: Vote = "majority"
) -> NoiseFilter:
    """A variant of cvcf in which each tree votes only on its training rows."""
    return _CommitteeFilter(LearnerVoter.from_spec(learner), folds, vote, includes_held_out_votes=False)


def make_c45_iterated_voting(
    learner: ComponentSpec = "c45", folds: FoldCount = 10, vote: Vote = "majority"
) -> NoiseFilter:
    """Repeated c45_voting on the remaining rows, until no row is flagged."""
    return IteratedFilter(
        _CommitteeFilter(LearnerVoter.from_spec(learner), folds, vote, includes_held_out_votes=False)
    )


@dataclass(frozen=True)
class _HeldOutVoteFilter(BaseFilter):
    voters: tuple[Voter, ...]
    folds: int
    vote: Vote

    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        votes = np.empty((len(self.voters), len(table)), dtype=np.int64)
        for fold_mask in make_stratified_partitions(table, make_full_mask(table), self.folds, rng):
            votes[:, fold_mask] = [
                voter.predict_rows(table, ~fold_mask, fold_mask, rng) for voter in self.voters
            ]
        return count_votes(votes, table.y, self.vote)


@dataclass(frozen=True)
class _CommitteeFilter(SubsetFilter):
    learner: LearnerVoter
    folds: int
    vote: Vote
    includes_held_out_votes: bool

    def run_round(self, table: Table, is_active: BoolArray, rng: np.random.Generator) -> RoundResult:
        fold_masks = make_stratified_partitions(table, is_active, self.folds, rng)
        votes = np.array(
            [
                self.learner.predict_rows(table, is_active & ~fold_mask, is_active, rng)
                for fold_mask in fold_masks
            ]
        )
        if not self.includes_held_out_votes:
            votes = np.where(np.array(fold_masks)[:, is_active], NO_LABEL, votes)
        return RoundResult(count_votes(votes, table.y[is_active], self.vote))
