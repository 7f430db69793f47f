"""The random subspace method (Ho 1998)."""

from typing import Any

import numpy as np

from noisesweep import Sample, Table
from noisesweep.plugins._shared.counts import fraction_to_count
from noisesweep.plugins.ensemblers.voting import Fraction, Member, MemberCount, Vote, VotingEnsemble


class RandomSubspace(VotingEnsemble):
    """Members fitted to all rows, each on a random subset of the attributes."""

    reads_text = False  # The subsets are drawn from the text's embedding columns too.

    def __init__(
        self,
        estimator: Any,
        subspaces: MemberCount = 10,
        attribute_share: Fraction = 0.5,
        vote: Vote = "average",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.subspaces = subspaces
        self.attribute_share = attribute_share
        self.vote = vote
        self.random_state = random_state

    def _fit(self, table: Table, sample: Sample) -> None:
        attribute_count = len(table.attributes)
        self.members_ = []
        for model, seed in self._make_members(self.subspaces):
            sampled_columns = np.random.default_rng(seed).permutation(attribute_count)[
                : max(1, fraction_to_count(self.attribute_share, attribute_count))
            ]
            columns = np.sort(sampled_columns)
            self.members_.append(Member(model.fit_table(table.select(columns), sample), columns=columns))
