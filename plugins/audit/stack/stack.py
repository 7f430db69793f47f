"""The model of `robust_stack`: the members, the meta-learner, and the assessment of the training labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd

from noisesweep import Attribute, BoolArray, FloatArray, IntArray, Table
from noisesweep.plugins.audit.stack.assessment import LabelAssessment
from noisesweep.plugins.audit.stack.distances import ROWS_PER_BLOCK, DistanceMembers
from noisesweep.plugins.audit.stack.forest import SmoothedForest
from noisesweep.plugins.audit.stack.groups import assign_groups, find_unassessed_rows
from noisesweep.plugins.audit.stack.meta_learner import MetaLearner, estimate_prior_weights
from noisesweep.plugins.audit.stack.separation import estimate_outlier_fraction
lazy from noisesweep.plugins.audit.stack.text import TextMembers

MAX_META_LEARNER_ROWS = 20_000
# The members are refitted for prediction if this fraction of the rows are suspects by the model's scores.
# The threshold on those scores is interpolated from the log-likelihood ratio, and is 0.5 for positive ratios.
MIN_SUSPECT_FRACTION_FOR_REFIT = 0.01
REFIT_THRESHOLD_CURVE = ((-5, 0), (0.9, 2 / 3))
# The weight of a row whose label is known to be correct, in the members' fits.
VERIFIED_ROW_WEIGHT = 3.0


class MemberSet(Protocol):
    """Base models that are fitted together. Predictions have the shape (members, rows, classes)."""

    def fit(self, table: Table, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Fit the members, and return predictions that were made without each row's group."""

    def refit_copy(
        self, table: Table, posterior: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> Self:
        """Return a copy that is fitted to the same rows, with the (rows, classes) `posterior` as targets."""

    def prepare_prediction(self) -> None:
        """Replace the state that fitting needs with the state that `predict` needs."""

    def predict(self, table: Table) -> FloatArray:
        """Return the predictions for the new rows of `table`."""


@dataclass(frozen=True)
class ExternalEvidence:
    """Optional information on the training rows. A stack with probabilities or embeddings cannot predict.

    probabilities: (rows, classes), out of sample.
    embeddings: (rows, dimensions).
    verified_labels: (rows,), the true class where it is known, otherwise -1.
    """

    probabilities: FloatArray | None = None
    embeddings: FloatArray | None = None
    verified_labels: IntArray | None = None


class Stack:
    """A stacked model of a table's attributes and text, fitted on construction.

    `table.inputs` may hold "trusted", a mask of the rows whose labels are known to be correct.
    report_stage: is called with a description at the start of each stage.
    for_prediction: prepare `predict_proba`, and refit the members to the posterior if there are suspects.
    """

    def __init__(
        self,
        table: Table,
        weights: FloatArray,
        tree_count: int | None,
        rng: np.random.Generator,
        report_stage: Callable[[str], object] = lambda stage: None,
        for_prediction: bool = False,
        external: ExternalEvidence | None = None,
    ) -> None:
        external = external or ExternalEvidence()
        trusted_mask = np.asarray(table.inputs.get("trusted", np.zeros(len(table))), bool)
        verified_labels = np.where(
            trusted_mask, table.y, -1 if external.verified_labels is None else external.verified_labels
        )
        groups = assign_groups(table)
        unassessed_mask = find_unassessed_rows(table.y, groups) & (external.probabilities is None)
        # Classes are numbered by first occurrence, so that their names and order do not affect the result.
        y, self._class_indices = pd.factorize(table.y)
        self._class_priors = np.bincount(table.y, weights, len(table.classes)) / weights.sum()
        self._member_sets: list[list[MemberSet]] = [[]]
        self.forest: SmoothedForest | None = None
        verified_codes = pd.Index(self._class_indices).get_indexer(verified_labels)
        member_table = replace(
            table,
            y=np.where(verified_codes < 0, y, verified_codes),
            classes=tuple(self._class_indices),
            groups=groups,
            observed={},
            inputs={},
        )
        member_weights = np.where(verified_labels < 0, weights, VERIFIED_ROW_WEIGHT * weights)
        sources = []
        if y.any() and groups.any():
            sources = self._fit_members(member_table, member_weights, tree_count, rng, report_stage, external)
        probabilities = np.tile(self._class_priors, (len(y), 1))
        likelihoods, log_likelihood_ratio, outlier_fraction = np.eye(len(table.classes))[table.y], 0.0, 0.0
        if sources:
            report_stage("fitting the noise model")
            member_counts = list(map(len, sources))
            predictions = sources.pop() if len(sources) == 1 else np.concatenate(sources)
            sample = _sample_rows(y, unassessed_mask, rng)
            sample_predictions = predictions[:, sample]
            prior_weights = estimate_prior_weights(sample_predictions, y[sample], member_counts)
            self._meta_learner = meta_learner = MetaLearner.fit(
                sample_predictions, y[sample], weights[sample], prior_weights, trusted_mask[sample]
            )
            self._source_weights = np.add.reduceat(meta_learner.weights, np.cumsum([0, *member_counts[:-1]]))
            log_likelihood_ratio = meta_learner.log_likelihood_ratio
            outlier_fraction = estimate_outlier_fraction(
                meta_learner.compute_scores(sample_predictions), y[sample]
            )
            for block in _split_into_blocks(len(y)):
                block_indices = block, self._class_indices
                probabilities[block_indices] = meta_learner.predict_proba(predictions[:, block])
                likelihoods[block_indices] = meta_learner.compute_likelihoods(predictions[:, block], y[block])
        self.assessment = LabelAssessment(
            table.y,
            groups,
            probabilities,
            likelihoods,
            log_likelihood_ratio,
            outlier_fraction,
            verified_labels,
            unassessed_mask,
        )
        if for_prediction:
            self._prepare_prediction(member_table, member_weights, rng)

    def predict_proba(self, table: Table) -> FloatArray:
        """Return the (rows, classes) probabilities of the true class for the new rows of `table`."""
        probabilities = np.tile(self._class_priors, (len(table), 1))
        for block in _split_into_blocks(len(table)) if self._member_sets[0] else ():
            block_table = table.take(np.arange(len(table))[block])
            predictions = [
                np.concatenate([member_set.predict(block_table) for member_set in member_sets])
                for member_sets in self._member_sets
            ]
            probabilities[block, self._class_indices] = self._meta_learner.predict_proba(
                np.mean(predictions, axis=0)
            )
        return probabilities

    def compute_importances(self, table: Table) -> FloatArray:
        """Return the importance of each attribute, and then of each text column, of the training `table`.

        The meta-learner's weight is divided among the attributes as in the forest, and evenly among texts.
        """
        if not self._member_sets[0]:
            return np.zeros(len(table.attributes) + len(table.text))
        fractions = [self.forest.importances] if self.forest else []
        fractions += [np.full(len(table.text), 1 / len(table.text))] if table.text else []
        weights = self._source_weights / (self._source_weights.sum() or 1)
        return np.concatenate([weights[index] * values for index, values in enumerate(fractions)])

    def _fit_members(
        self,
        table: Table,
        weights: FloatArray,
        tree_count: int | None,
        rng: np.random.Generator,
        report_stage: Callable[[str], object],
        external: ExternalEvidence,
    ) -> list[FloatArray]:
        """Return the (members, rows, classes) held-out predictions from each source of evidence."""

        def fit_member_set(stage: str, member_set: MemberSet) -> FloatArray:
            report_stage(stage)
            self._member_sets[0].append(member_set)
            return member_set.fit(table, weights, rng)

        sources = []
        if table.attributes:
            self.forest = SmoothedForest(tree_count)
            stages: dict[str, MemberSet] = {
                "fitting trees": self.forest,
                "fitting distance-based models": DistanceMembers(),
            }
            sources.append(np.concatenate([fit_member_set(*stage) for stage in stages.items()]))
        if table.text:
            sources.append(fit_member_set("fitting text models", TextMembers()))
        if external.embeddings is not None:
            report_stage("fitting models to the embeddings")
            attributes = tuple(Attribute(f"x{index}") for index in range(external.embeddings.shape[1]))
            embedding_table = Table(external.embeddings, table.y, attributes, table.classes, table.groups)
            sources.append(DistanceMembers().fit(embedding_table, weights, rng))
        if external.probabilities is not None:
            sources.append(external.probabilities[None, :, self._class_indices])
        return sources

    def _prepare_prediction(self, table: Table, weights: FloatArray, rng: np.random.Generator) -> None:
        assessment = self.assessment
        threshold = np.interp(assessment.log_likelihood_ratio, *REFIT_THRESHOLD_CURVE, right=0.5)
        if (
            assessment.select_suspects(assessment.model_scores > threshold).mean()
            > MIN_SUSPECT_FRACTION_FOR_REFIT
        ):
            posterior = assessment.model_posterior[:, self._class_indices]
            self._member_sets.append(
                [member_set.refit_copy(table, posterior, weights, rng) for member_set in self._member_sets[0]]
            )
        for member_sets in self._member_sets:
            for member_set in member_sets:
                member_set.prepare_prediction()


def _sample_rows(y: IntArray, unassessed_mask: BoolArray, rng: np.random.Generator) -> IntArray:
    """Return sorted row indices for the meta-learner, without unassessed rows if two labels remain."""
    order = rng.permutation(len(y))
    if len(np.unique(y[~unassessed_mask])) > 1:
        order = order[~unassessed_mask[order]]
    return np.sort(order[:MAX_META_LEARNER_ROWS])


def _split_into_blocks(row_count: int) -> list[slice]:
    return [slice(start, start + ROWS_PER_BLOCK) for start in range(0, row_count, ROWS_PER_BLOCK)]
