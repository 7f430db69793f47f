"""Maximum likelihood estimation of annotators' error rates (Dawid and Skene 1979)."""

from dataclasses import dataclass

import numpy as np

from noisesweep import Aggregator, Annotations, Count, FloatArray, NonNegative, Table
from noisesweep.plugins.aggregators.answers import AnswerMatrix, compute_vote_fractions, normalise_logits

MIN_COUNT = 1e-10  # Keeps the logarithms of confusions and class priors finite.


@dataclass(frozen=True)
class DawidSkene(Aggregator):
    """A confusion matrix for each annotator, fitted by EM from the majority vote (Dawid and Skene 1979).

    tolerance: EM stops once an iteration raises the log likelihood per answer by less than this.
    """

    max_iterations: Count = 100
    tolerance: NonNegative = 1e-5
    reads_text = True  # It ignores the attributes, so the text need not be embedded.

    def aggregate(self, table: Table, annotations: Annotations, rng: np.random.Generator) -> FloatArray:
        answers, posteriors = AnswerMatrix(annotations), compute_vote_fractions(annotations)
        previous_log_likelihood = -np.inf
        for _ in range(self.max_iterations):
            counts = answers.count_confusions(posteriors).clip(min=MIN_COUNT)
            logits = answers.compute_log_likelihoods(counts / answers.sum_by_annotator(counts))
            logits += np.log(posteriors.mean(axis=0).clip(min=MIN_COUNT))
            posteriors, log_likelihood = normalise_logits(logits)
            if abs(log_likelihood - previous_log_likelihood) < self.tolerance * len(annotations.rows):
                break
            previous_log_likelihood = log_likelihood
        return posteriors
