"""The base class of the voting ensembles, with member seeding and vote aggregation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval
from sklearn.utils import check_random_state

from noisesweep import FloatArray, IntArray, TableClassifier, as_table_classifier
from noisesweep.plugins._shared.core import as_read_only
from noisesweep.plugins._shared.threads import map_in_threads

MemberCount = Annotated[int, Interval(ge=1, le=100_000)]
Fraction = Annotated[float, Interval(gt=0, le=1)]
Vote = Literal["majority", "average"]


@dataclass(frozen=True)
class Member:
    """A fitted model in an ensemble.

    vote_weight: the weight of its vote.
    columns: the indices of the attributes that it uses, or None for all.
    """

    model: TableClassifier
    vote_weight: float = 1.0
    columns: IntArray | None = None

    def describe(self) -> str:
        return describe_model(self.model)

    def select_columns(self, X: FloatArray) -> FloatArray:
        return X if self.columns is None else as_read_only(X[:, self.columns], np.float64)


class VotingEnsemble(TableClassifier):
    """Base class whose subclasses set `members_` in `_fit`. Ties go to the first declared class."""

    estimator: Any
    random_state: Any
    vote: Vote = "majority"
    n_jobs: int | None = None
    members_: list[Member]

    @property
    def reads_text(self) -> bool:  # type: ignore[override]
        return as_table_classifier(self.estimator).reads_text

    @property
    def has_probabilities(self) -> bool:
        """Whether the output is an average of probabilities. Vote fractions do not qualify."""
        return self.vote == "average" and as_table_classifier(self.estimator).has_probabilities

    def table_proba(self, X: FloatArray) -> FloatArray:
        votes = np.zeros((len(X), len(self.labels_)))
        for member_votes in map_in_threads(
            lambda member: self._compute_votes(member, X), self.members_, self.n_jobs
        ):
            votes += member_votes
        return votes / sum(member.vote_weight for member in self.members_)

    @property
    def feature_importances_(self) -> FloatArray:
        """The members' importances, averaged by vote weight. Raises AttributeError if they have none."""
        importances = np.zeros(len(self.attributes_))
        for member in self.members_:
            model: Any = member.model
            importances[slice(None) if member.columns is None else member.columns] += (
                member.vote_weight * model.feature_importances_
            )
        return importances / (importances.sum() or 1)

    def size(self) -> float:
        return sum(member.model.size() for member in self.members_)

    def describe(self) -> str:
        """Return the description of each member."""
        return "\n\n".join(
            f"Member {number}, with vote weight {member.vote_weight:.3g}\n{member.describe()}"
            for number, member in enumerate(self.members_, 1)
        )

    def _compute_votes(self, member: Member, X: FloatArray) -> FloatArray:
        if self.vote == "average":
            return member.vote_weight * member.model.table_proba(member.select_columns(X))
        votes = np.zeros((len(X), len(self.labels_)))
        votes[np.arange(len(X)), member.model.table_predict(member.select_columns(X))] = member.vote_weight
        return votes

    def _make_members(self, member_count: int) -> Iterator[tuple[TableClassifier, int]]:
        """Yield `member_count` unfitted models, each with a sampling seed.

        The seeds depend on neither the learner nor `member_count`.
        """
        template = as_table_classifier(self.estimator)
        for model_seed, sample_seed in (
            make_generator(self.random_state).integers(2**31, size=(member_count, 2)).tolist()
        ):
            yield template.fresh(model_seed), sample_seed


def make_generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(
        random_state if isinstance(random_state, int) else check_random_state(random_state).randint(2**31)
    )


def describe_model(model: TableClassifier) -> str:
    return model.describe() if hasattr(model, "describe") else repr(model)
