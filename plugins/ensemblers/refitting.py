"""The base classes of noise corrections, which end with one fitted copy of the learner."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from noisesweep import FloatArray, IntArray, Sample, Table, TableClassifier, as_table_classifier
from noisesweep.plugins._shared.out_of_fold import predict_out_of_fold
from noisesweep.plugins.ensemblers.voting import describe_model, make_generator

FoldCount = Annotated[int, Ge(2)]
ModelFactory = Callable[[], TableClassifier]


class WrappedLearner(TableClassifier):
    """Base class that predicts with the model that a subclass's `_fit_model` returns."""

    estimator: Any
    random_state: Any

    @abstractmethod
    def _fit_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, rng: np.random.Generator
    ) -> TableClassifier:
        """Fit the final model. `make_model` returns an unfitted, seeded copy of the learner."""

    def _fit(self, table: Table, sample: Sample) -> None:
        template, rng = as_table_classifier(self.estimator), make_generator(self.random_state)
        self.outputs_: dict[str, FloatArray] = {}
        self.model_ = self._fit_model(lambda: template.fresh(int(rng.integers(2**31))), table, sample, rng)

    @property
    def reads_text(self) -> bool:  # type: ignore[override]
        return as_table_classifier(self.estimator).reads_text

    @property
    def has_probabilities(self) -> bool:
        return as_table_classifier(self.estimator).has_probabilities

    def table_proba(self, X: FloatArray) -> FloatArray:
        return self.model_.table_proba(X)

    def table_predict(self, X: FloatArray) -> IntArray:
        return self.model_.table_predict(X)

    def size(self) -> float:
        return self.model_.size()

    def describe(self) -> str:
        return describe_model(self.model_)


class RefittingCorrection(WrappedLearner):
    """Base class that estimates `transitions_` from out-of-fold probabilities and refits the learner."""

    provides = ("transition_matrix",)
    folds: int
    transitions_: FloatArray

    @abstractmethod
    def _fit_corrected_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, probabilities: FloatArray
    ) -> TableClassifier:
        """Set `transitions_` and fit the final model, given (rows, classes) out-of-fold `probabilities`."""

    def _fit_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, rng: np.random.Generator
    ) -> TableClassifier:
        probabilities = predict_out_of_fold(make_model, table, sample, self.folds, rng)
        model = self._fit_corrected_model(make_model, table, sample, probabilities)
        self.outputs_["transition_matrix"] = self.transitions_
        return model


def reweight_sample(sample: Sample, factors: FloatArray, scaled: bool = False) -> Sample:
    """Return `sample` with its weights multiplied by `factors`, without the rows of zero weight."""
    weights = factors if sample.weights is None else factors * sample.weights
    return Sample(sample.copies * (weights > 0), weights, scaled)
