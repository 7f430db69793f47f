"""Corrections that use the trusted rows, whose labels are known to be correct."""

from abc import abstractmethod
from typing import Any

import numpy as np

from noisesweep import (
    BoolArray,
    Count,
    FloatArray,
    IntArray,
    Sample,
    Share,
    Table,
    TableClassifier,
    as_table_classifier,
)
from noisesweep.plugins._shared.confident_joint import normalise_transitions
from noisesweep.plugins._shared.out_of_fold import encode_subset
from noisesweep.plugins.ensemblers.corrections import compute_posteriors, expand_rows_by_class
from noisesweep.plugins.ensemblers.refitting import ModelFactory, WrappedLearner, reweight_sample
from noisesweep.plugins.ensemblers.true_labels import estimate_true_label_probabilities


class TrustedCorrection(WrappedLearner):
    """Base class that fits the plain learner unless there are both trusted and untrusted rows."""

    needs: tuple[str, ...] = ("trusted",)

    @abstractmethod
    def _fit_with_trusted_rows(
        self, make_model: ModelFactory, table: Table, sample: Sample, is_trusted: BoolArray
    ) -> TableClassifier:
        """Fit the final model. Every row of `table` is in `sample`."""

    def _fit_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, rng: np.random.Generator
    ) -> TableClassifier:
        if not (is_present := sample.copies > 0).all():
            weights = None if sample.weights is None else sample.weights[is_present]
            table, sample = table.take(is_present), Sample(sample.copies[is_present], weights, scaled=True)
        is_trusted = _get_trusted_mask(table)
        if is_trusted.all() or not is_trusted.any():
            # With the same seed, the result equals that of the learner alone.
            return as_table_classifier(self.estimator).fresh(self.random_state).fit_table(table, sample)
        return self._fit_with_trusted_rows(make_model, table, sample, is_trusted)


class GoldCorrection(TrustedCorrection):
    """Gold loss correction, with a transition matrix estimated on the trusted rows (Hendrycks et al. 2018).

    rounds: the number of EM steps, as in `forward_correction`.
    """

    provides = ("transition_matrix",)

    def __init__(self, estimator: Any, rounds: Count = 3, random_state: Any = None) -> None:
        self.estimator = estimator
        self.rounds = rounds
        self.random_state = random_state

    def _fit_with_trusted_rows(
        self, make_model: ModelFactory, table: Table, sample: Sample, is_trusted: BoolArray
    ) -> TableClassifier:
        one_hot = np.eye(len(table.classes))
        noisy_model = make_model().fit_table(table, _select_rows(sample, ~is_trusted))
        label_probabilities = noisy_model.table_proba(encode_subset(noisy_model, table, is_trusted))
        self.transitions_ = normalise_transitions(one_hot[table.y[is_trusted]].T @ label_probabilities)

        # EM starts from the trusted rows' model, mixed with a uniform one so that no class is ruled out.
        model = make_model().fit_table(table, _select_rows(sample, is_trusted))
        probabilities = (model.table_proba(model.encode_rows(table)) + 1 / len(one_hot)) / 2
        for _ in range(self.rounds):
            posteriors = compute_posteriors(table, sample, probabilities, self.transitions_)
            posteriors[is_trusted] = one_hot[table.y[is_trusted]]
            model = make_model().fit_table(*expand_rows_by_class(table, sample, posteriors))
            probabilities = model.table_proba(model.encode_rows(table))
        # The output describes all training labels, of which the trusted ones are correct.
        trusted_fraction = is_trusted.mean()
        self.outputs_["transition_matrix"] = (
            trusted_fraction * one_hot + (1 - trusted_fraction) * self.transitions_
        )
        return model


class TrustedRelabelling(TrustedCorrection):
    """Relabelling by a model of the true class, given the noisy label and attributes, fitted to trusted rows.

    balance: the class probabilities are divided by the trusted class counts to this power before relabelling.
        0 favours accuracy, and 1 favours balanced accuracy.
    """

    needs = ("trusted", "unverified_labels")
    provides = ("transition_matrix",)

    def __init__(self, estimator: Any, balance: Share = 0.5, random_state: Any = None) -> None:
        self.estimator = estimator
        self.balance = balance
        self.random_state = random_state

    def _fit_with_trusted_rows(
        self, make_model: ModelFactory, table: Table, sample: Sample, is_trusted: BoolArray
    ) -> TableClassifier:
        noisy_labels = np.where(is_trusted, table.inputs.get("unverified_labels", -1), table.y)
        probabilities = estimate_true_label_probabilities(table, noisy_labels, is_trusted)
        one_hot = np.eye(len(table.classes))
        self.outputs_["transition_matrix"] = normalise_transitions(probabilities.T @ one_hot[table.y])
        scores = probabilities / (1 + one_hot[table.y[is_trusted]].sum(axis=0)) ** self.balance
        self.training_labels_: IntArray = scores.argmax(axis=1)
        confidences = scores.max(axis=1) / scores.sum(axis=1)
        return make_model().fit_table(
            table.with_labels(self.training_labels_), reweight_sample(sample, confidences)
        )


class TrustedOnly(WrappedLearner):
    """The baseline that fits only the trusted rows. With none, all classes are equally probable."""

    needs = ("trusted",)

    def __init__(self, estimator: Any, random_state: Any = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _fit_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, rng: np.random.Generator
    ) -> TableClassifier:
        is_trusted = _get_trusted_mask(table) & (sample.copies > 0)
        if not is_trusted.any():
            return _UniformClassifier().fit_table(table)
        weights = None if sample.weights is None else sample.weights[is_trusted]
        return make_model().fit_table(table.take(is_trusted), Sample(sample.copies[is_trusted], weights))


class _UniformClassifier(TableClassifier):
    reads_text = True

    def _fit(self, table: Table, sample: Sample) -> None:
        pass

    def table_proba(self, X: FloatArray) -> FloatArray:
        return np.full((len(X), len(self.labels_)), 1 / len(self.labels_))


def _get_trusted_mask(table: Table) -> BoolArray:
    return table.inputs.get("trusted", np.zeros(len(table), dtype=bool))


def _select_rows(sample: Sample, row_mask: BoolArray) -> Sample:
    return Sample(sample.copies * row_mask, sample.weights)
