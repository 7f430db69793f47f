"""Voters: classifiers that are fitted to some rows of a table and predict others."""

from dataclasses import dataclass
from typing import Annotated, Any, Protocol

import numpy as np
from annotated_types import Ge, MinLen
lazy from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from noisesweep import BoolArray, IntArray, Sample, Table, TableClassifier, as_table_classifier, make_learner
from noisesweep.plugins._shared.component_specs import ComponentSpec, build_from_spec
from noisesweep.plugins._shared.core import as_read_only, get_decline_reason
from noisesweep.plugins._shared.folds import assign_folds
from noisesweep.plugins.filters.neighbour_search import get_neighbour_labels, get_points
from noisesweep.plugins.filters.votes import find_plurality

FoldCount = Annotated[int, Ge(2)]
LearnerSpecs = Annotated[tuple[ComponentSpec, ...], MinLen(1)] | None
PER_CLASS_PARAMETERS = {"priors", "class_prior", "loss"}


class Voter(Protocol):
    def predict_rows(
        self, table: Table, training_mask: BoolArray, query_mask: BoolArray, rng: np.random.Generator
    ) -> IntArray:
        """Fit to the rows in `training_mask`, and return the class of each row in `query_mask`."""


@dataclass(frozen=True)
class LearnerVoter:
    estimator: Any

    @classmethod
    def from_spec(cls, spec: ComponentSpec) -> LearnerVoter:
        return cls(build_from_spec(make_learner, spec))

    def declines(self, table: Table) -> str | None:
        return get_decline_reason(self.estimator, table)

    @property
    def depends_on_class_order(self) -> bool:
        """Whether a parameter of the learner lists the classes in their declared order."""
        return any(
            name.rpartition("__")[2] in PER_CLASS_PARAMETERS and isinstance(value, list | tuple | np.ndarray)
            for name, value in self.estimator.get_params().items()
        )

    def make_model(self, rng: np.random.Generator) -> TableClassifier:
        return as_table_classifier(self.estimator, int(rng.integers(2**31)))

    def fit_model(self, table: Table, training_mask: BoolArray, rng: np.random.Generator) -> TableClassifier:
        return self.make_model(rng).fit_table(table, Sample(training_mask.astype(np.int32)))

    def predict_rows(
        self, table: Table, training_mask: BoolArray, query_mask: BoolArray, rng: np.random.Generator
    ) -> IntArray:
        return self.fit_model(table, training_mask, rng).table_predict(
            as_read_only(table.X[query_mask], np.float64)
        )


@dataclass(frozen=True)
class NeighbourVoter:
    """A k-NN voter in which a training row is never its own neighbour."""

    k: int

    def predict_rows(
        self, table: Table, training_mask: BoolArray, query_mask: BoolArray, rng: np.random.Generator
    ) -> IntArray:
        return find_plurality(
            get_neighbour_labels(table, self.k, "standardised", training_mask)[:, query_mask]
        )


class DiscriminantVoter:
    """Linear discriminant analysis, or the majority class if there is no within-class variance."""

    def predict_rows(
        self, table: Table, training_mask: BoolArray, query_mask: BoolArray, rng: np.random.Generator
    ) -> IntArray:
        X, y = get_points(table, "standardised"), table.y[training_mask]
        classes, first_rows, class_indices = np.unique(y, return_index=True, return_inverse=True)
        X_train = X[training_mask]
        if len(classes) < 2 or (X_train == X_train[first_rows[class_indices]]).all():
            return np.full(query_mask.sum(), np.bincount(y).argmax())
        with np.errstate(invalid="ignore"):  # Equal class means cause a division by zero.
            return LinearDiscriminantAnalysis().fit(X_train, y).predict(X[query_mask])


def make_stratified_partitions(
    table: Table, row_mask: BoolArray, count: int, rng: np.random.Generator
) -> list[BoolArray]:
    """Split `row_mask` into at most `count` stratified partition masks that keep groups together."""
    partition_indices = np.full(len(table), -1)
    partition_indices[row_mask] = assign_folds(
        table.y[row_mask], count, rng, None if table.groups is None else table.groups[row_mask]
    )
    return [partition_indices == index for index in np.unique(partition_indices[row_mask])]
