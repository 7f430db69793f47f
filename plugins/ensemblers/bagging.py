"""Bagging (Breiman 1996)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from noisesweep import FloatArray, IntArray, Sample, Table, TableClassifier
from noisesweep.plugins._shared.bags import (
    OutOfBagMixin,
    compute_in_bag_mask,
    get_group_indices,
    sample_groups,
)
from noisesweep.plugins._shared.counts import fraction_to_count
from noisesweep.plugins._shared.out_of_fold import encode_subset
from noisesweep.plugins._shared.threads import Jobs, map_in_threads
from noisesweep.plugins.ensemblers.voting import Fraction, Member, MemberCount, Vote, VotingEnsemble


class Bagging(OutOfBagMixin, VotingEnsemble):
    """Members fitted to random samples of the rows, combined by majority vote or averaged probabilities.

    oob_score: also predict each training row with the members whose bag excludes the row and its group.
    n_jobs: thread count, which does not affect the result. -1 means all cores, or one in a sweep's worker.
    """

    def __init__(
        self,
        estimator: Any,
        bags: MemberCount = 10,
        vote: Vote = "majority",
        sample_share: Fraction = 1.0,
        replacement: bool = True,
        random_state: Any = None,
        oob_score: bool = False,
        n_jobs: Jobs = None,
    ) -> None:
        self.estimator = estimator
        self.bags = bags
        self.vote = vote
        self.sample_share = sample_share
        self.replacement = replacement
        self.random_state = random_state
        self.oob_score = oob_score
        self.n_jobs = n_jobs

    def _fit(self, table: Table, sample: Sample) -> None:
        def fit_member(model_and_seed: tuple[TableClassifier, int]) -> Member:
            return Member(model_and_seed[0].fit_table(table, self._draw_bag(model_and_seed[1])))

        models_and_seeds = list(self._make_members(self.bags))
        self.sample_, self.bag_seeds_ = sample, [seed for _, seed in models_and_seeds]
        self.groups_ = get_group_indices(table) if self.oob_score else None
        self.members_ = list(map_in_threads(fit_member, models_and_seeds, self.n_jobs))
        if self.oob_score:
            votes = np.zeros((len(table), len(table.classes)))
            for member, seed in zip(self.members_, self.bag_seeds_, strict=True):
                is_out_of_bag = ~compute_in_bag_mask(self._draw_bag(seed).copies > 0, self.groups_)
                if is_out_of_bag.any():
                    X = encode_subset(member.model, table, is_out_of_bag)
                    votes[is_out_of_bag] += self._compute_votes(member, X)
            self._store_out_of_bag_predictions(votes, table, sample)

    def members(self, X: FloatArray) -> Iterator[tuple[FloatArray, IntArray]]:
        """Yield each member's weights on the training rows and its predictions for `X`."""
        for member, seed in zip(self.members_, self.bag_seeds_, strict=True):
            yield self._draw_bag(seed).row_weights, member.model.table_predict(X)

    def _draw_bag(self, seed: int) -> Sample:
        """Draw the training sample of the member with the given `seed`."""
        rng = np.random.default_rng(seed)
        if self.groups_ is not None:
            copies = sample_groups(
                self.sample_.copies, self.groups_, self.sample_share, rng, self.replacement
            )
            return Sample(copies, self.sample_.weights, scaled=True)
        row_count = len(self.sample_.copies)
        candidate_rows = np.arange(row_count).repeat(self.sample_.copies)
        draw_count = max(1, fraction_to_count(self.sample_share, len(candidate_rows)))
        sampled_indices = (
            rng.integers(len(candidate_rows), size=draw_count)
            if self.replacement
            else rng.permutation(len(candidate_rows))[:draw_count]
        )
        return Sample(
            np.bincount(candidate_rows[sampled_indices], minlength=row_count),
            self.sample_.weights,
            scaled=True,
        )
