"""The answers as a sparse matrix, on which each step of EM is one matrix product."""

import numpy as np
import pandas as pd
lazy from scipy.sparse import csr_array

from noisesweep import Annotations, FloatArray


class AnswerMatrix:
    """The answers, indexed by row and by the (annotator, label) pairs that occur.

    Confusion matrices are stored as (pairs, true classes), so unused labels of an annotator cost nothing.

    pair_annotators, pair_labels: the annotator and the label of each pair.
    pair_counts: the number of answers of each pair.
    """

    def __init__(self, annotations: Annotations) -> None:
        class_count = annotations.class_count
        pair_indices, pairs = pd.factorize(annotations.annotators * class_count + annotations.labels)
        self.pair_annotators, self.pair_labels = np.divmod(pairs, class_count)
        self.pair_counts = np.bincount(pair_indices)
        self._rows_by_pair = csr_array(
            (np.ones(len(pair_indices)), (annotations.rows, pair_indices)),
            (annotations.row_count, len(pairs)),
        )
        self._annotators_by_pair = csr_array(
            (np.ones(len(pairs)), (self.pair_annotators, np.arange(len(pairs)))),
            (annotations.annotator_count, len(pairs)),
        )

    def count_confusions(self, posteriors: FloatArray) -> FloatArray:
        """Return each pair's expected answer count for each true class, given the rows' `posteriors`."""
        return self._rows_by_pair.T @ posteriors

    def sum_by_annotator(self, values: np.ndarray) -> FloatArray:
        """Return, for each pair, the sum of `values` over all pairs of the same annotator."""
        return (self._annotators_by_pair @ values)[self.pair_annotators]

    def compute_log_likelihoods(self, confusions: FloatArray) -> FloatArray:
        """Return the (rows, classes) log probability of each row's answers under each true class."""
        return self._rows_by_pair @ np.log(confusions)


def compute_vote_fractions(annotations: Annotations) -> FloatArray:
    """Return the fraction of each row's answers for each class, or zeros for a row with no answer."""
    return annotations.vote_counts / np.maximum(annotations.vote_counts.sum(axis=1, keepdims=True), 1)


def normalise_logits(logits: FloatArray) -> tuple[FloatArray, float]:
    """Return the softmax of each row of `logits`, and the sum of the rows' log normalisers."""
    # NumPy reduces a short last axis slowly, so the classes become the first axis.
    probabilities = logits.T.copy()
    probabilities -= (maxima := probabilities.max(axis=0))
    np.exp(probabilities, out=probabilities)
    probabilities /= (totals := probabilities.sum(axis=0))
    return probabilities.T, float(maxima.sum() + np.log(totals).sum())
