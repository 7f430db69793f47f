"""The confident joint of Northcutt, Jiang and Chuang (2021), computed as cleanlab computes it."""

import numpy as np

from noisesweep import FloatArray, IntArray

# Probabilities that are closer than this are equal.
TOLERANCE = 1e-6


def find_confident_classes(y: IntArray, probabilities: FloatArray) -> IntArray:
    """Return each row's confident class, or -1, from (rows, classes) held-out `probabilities`.

    A class is confident if its probability reaches its mean probability on the rows with that label.
    """
    label_counts = np.bincount(y, minlength=probabilities.shape[1])
    thresholds = np.bincount(y, probabilities[np.arange(len(y)), y], len(label_counts)) / np.maximum(
        label_counts, 1
    )
    is_confident = (
        np.where(label_counts > 0, np.maximum(thresholds - TOLERANCE, TOLERANCE), np.inf) <= probabilities
    )
    confident_counts = is_confident.sum(axis=1)
    return np.select(
        [confident_counts == 1, confident_counts > 1],
        [is_confident.argmax(axis=1), probabilities.argmax(axis=1)],
        -1,
    )


def compute_confident_joint(y: IntArray, probabilities: FloatArray) -> IntArray:
    """Return the estimated row count for each label (rows) and true class (columns).

    Each row of the result sums to the number of rows with that label.
    """
    class_count, confident_classes = probabilities.shape[1], find_confident_classes(y, probabilities)
    counts = np.bincount(
        (y * class_count + confident_classes)[confident_classes >= 0], minlength=class_count**2
    ).reshape(class_count, class_count)
    np.fill_diagonal(counts, np.maximum(counts.diagonal(), 1))
    label_counts = np.bincount(y, minlength=class_count)
    joint, remainders = np.divmod(counts * label_counts[:, None], counts.sum(axis=1, keepdims=True))
    # Round up the largest remainders, the later class first. A zero on the diagonal takes priority.
    remainders[np.diag(joint.diagonal() == 0)] = len(y) + 1
    remainder_ranks = np.argsort(np.argsort(remainders, axis=1, kind="stable")[:, ::-1], axis=1)
    return joint + (remainder_ranks < (label_counts - joint.sum(axis=1))[:, None])


def normalise_transitions(joint: np.ndarray) -> FloatArray:
    """Convert counts by true class (rows) and label (columns) to a transition matrix.

    A class with no count keeps its label.
    """
    totals = joint.sum(axis=1, keepdims=True)
    return np.divide(joint, totals, out=np.eye(len(joint)), where=totals > 0)
