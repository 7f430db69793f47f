"""A joint model of the annotators' confusions and of the class given the attributes."""

from dataclasses import dataclass

import numpy as np

from noisesweep import Aggregator, Annotations, BoolArray, Count, FloatArray, Positive, Share, Table
from noisesweep.plugins._shared.kernel_ridge import KernelRidge, RowKernel, calibrate_scores
from noisesweep.plugins.aggregators.answers import AnswerMatrix, compute_vote_fractions, normalise_logits

# The attribute model learns from its own earlier output, so more refits would reinforce its errors.
REFIT_ITERATIONS = (2, 5, 8, 11, 14)
# Fixed, because a penalty that is tuned to the consensus also fits the consensus's systematic errors.
RIDGE_PENALTY = 1.0
ACCURACY_PRIOR_COUNT = 2  # Pseudo-answers, at the mean accuracy, in each annotator's accuracy.
# Pseudo-counts per class for the pooled confusions and the class sizes, which stabilise EM on small tables.
CLASS_PRIOR_COUNT = 3
PRIOR_ACCURACY = 0.7
MIN_ROWS_PER_CLASS_FOR_ATTRIBUTES = 10
MIN_ATTRIBUTE_Z_SCORE = 3.0
# An annotator is a rule if its single label is less probable than this under the overall label frequencies.
MAX_RULE_P_VALUE = 1e-3


@dataclass(frozen=True)
class JointAggregator(Aggregator):
    """Regularised confusion matrices combined with a kernel model of the attributes.

    shrinkage: the weight of the prior on each row of a confusion matrix, in answers per class.
    correlation: a row's n answers count as n ** (1 - correlation) independent ones.
    """

    shrinkage: Positive = 1.0
    correlation: Share = 0.4
    iterations: Count = 30
    reads_text = True

    def aggregate(self, table: Table, annotations: Annotations, rng: np.random.Generator) -> FloatArray:
        if annotations.class_count == 1:
            return np.ones((annotations.row_count, 1))
        answers, posteriors = AnswerMatrix(annotations), compute_vote_fractions(annotations)
        is_rule = _find_rules(answers)
        answer_counts = annotations.vote_counts.sum(axis=1, keepdims=True)
        temperatures = np.maximum(answer_counts, 1) ** self.correlation
        ridge: KernelRidge | None = None
        attribute_logits: FloatArray | None = None
        consensus = posteriors
        for iteration in range(self.iterations):
            confusions = self._estimate_confusions(answers, posteriors, is_rule)
            evidence = answers.compute_log_likelihoods(confusions)
            if iteration == REFIT_ITERATIONS[0]:
                ridge, consensus = _make_attribute_model(table, posteriors), posteriors
                if ridge is None and answer_counts.max() == 1:  # No answer can be compared with anything.
                    return compute_vote_fractions(annotations)
            if ridge and iteration in REFIT_ITERATIONS:
                scores = ridge.predict_left_out(consensus, (RIDGE_PENALTY,))
                attribute_logits = calibrate_scores(scores, np.arange(len(scores)), consensus)
                # How often rules fire depends on their authors, so it says little about the class sizes.
                attribute_logits -= is_rule.any() * _compute_log_priors(consensus)
            if attribute_logits is None:
                logits = evidence + (0 if is_rule.any() else _compute_log_priors(posteriors))
                tempered_logits = logits / temperatures
            else:
                logits, tempered_logits = (
                    evidence + attribute_logits,
                    evidence / temperatures + attribute_logits,
                )
            # The confusions use untempered posteriors. Tempered ones would drift towards equal class sizes.
            posteriors, consensus = normalise_logits(logits)[0], normalise_logits(tempered_logits)[0]
        return consensus

    def _estimate_confusions(
        self, answers: AnswerMatrix, posteriors: FloatArray, is_rule: BoolArray
    ) -> FloatArray:
        """Return (pairs, classes) probabilities of each answer under each true class.

        Each annotator's counts are shrunk to the mean of the pooled matrix and a matrix with its own accuracy
        on the diagonal. A rule's counts cannot reveal its errors, so all rules have PRIOR_ACCURACY.
        """
        counts, class_count = answers.count_confusions(posteriors), posteriors.shape[1]
        is_correct = answers.pair_labels[:, None] == np.arange(class_count)
        pooled_counts = CLASS_PRIOR_COUNT * np.where(
            np.eye(class_count), PRIOR_ACCURACY, (1 - PRIOR_ACCURACY) / (class_count - 1)
        )
        np.add.at(pooled_counts, answers.pair_labels, counts)
        correct_counts = counts[is_correct]
        prior_correct_count = ACCURACY_PRIOR_COUNT * pooled_counts.trace() / pooled_counts.sum()
        accuracies = (answers.sum_by_annotator(correct_counts) + prior_correct_count) / (
            answers.sum_by_annotator(answers.pair_counts) + ACCURACY_PRIOR_COUNT
        )
        accuracies = np.where(is_rule, PRIOR_ACCURACY, accuracies.clip(0.01, 0.99))[:, None]
        symmetric_confusions = np.where(is_correct, accuracies, (1 - accuracies) / (class_count - 1))
        prior = (symmetric_confusions + (pooled_counts / pooled_counts.sum(axis=0))[answers.pair_labels]) / 2
        prior_count = self.shrinkage * class_count
        confusions = (counts + prior_count * prior) / (answers.sum_by_annotator(counts) + prior_count)
        return np.where(is_rule[:, None], symmetric_confusions, confusions)


def _make_attribute_model(table: Table, posteriors: FloatArray) -> KernelRidge | None:
    """Return None unless the attributes predict `posteriors` significantly, since EM would amplify noise."""
    if len(table) < MIN_ROWS_PER_CLASS_FOR_ATTRIBUTES * len(table.classes) or RowKernel(table).is_constant:
        return None
    ridge, deviations = table.cached_on_attributes(KernelRidge), posteriors - posteriors.mean(axis=0)
    products = (ridge.predict_left_out(deviations, (RIDGE_PENALTY,)) * deviations).sum(axis=1)
    return ridge if products.sum() > MIN_ATTRIBUTE_Z_SCORE * np.linalg.norm(products) else None


def _find_rules(answers: AnswerMatrix) -> BoolArray:
    """Return a mask of the pairs whose annotator is a labelling rule: it gives one label or abstains.

    Unless rules gave most of the answers, the mask is empty, because the other annotators then reveal
    whether a single-label annotator is informative.
    """
    counts = answers.pair_counts
    has_one_label = answers.sum_by_annotator(counts) == counts
    label_frequencies = np.bincount(answers.pair_labels, counts) / counts.sum()
    log_p_values = counts * np.log(label_frequencies[answers.pair_labels])
    is_certain_rule = has_one_label & (log_p_values < np.log(MAX_RULE_P_VALUE))
    return has_one_label & (2 * counts[is_certain_rule].sum() > counts.sum())


def _compute_log_priors(posteriors: FloatArray) -> FloatArray:
    class_sizes = posteriors.sum(axis=0) + CLASS_PRIOR_COUNT
    return np.log(class_sizes / class_sizes.sum())
