"""A count of label errors from the shape of each class, which does not depend on the noise model.

The noise model estimates its rates from the most confident rows. It therefore misses errors if those rows
have been corrected, or if some pairs of classes overlap while the errors are between others. This module
counts the rows that lie deep within another class that is well separated from the class of their label.
"""

import numpy as np

from noisesweep import FloatArray, IntArray

MIN_CLASS_SIZE = 5
# Two classes are separated if the medians of their margins differ by this many robust standard deviations.
MIN_SEPARATION = 2.5
# A row's depth is its margin for the predicted class, relative to the median margin of that class's rows.
MIN_OUTLIER_DEPTH = 0.4
# Overlap puts misclassified rows near the boundary. The fraction beyond MIN_OUTLIER_DEPTH depends on the
# separation by this curve, from simulated Gaussian classes. Outliers count if they significantly exceed it.
OVERLAP_OUTLIER_CURVE = ((MIN_SEPARATION, 3.3), (0.6, 0.42))
MIN_Z_SCORE = 2.0
VARIANCE_PSEUDO_COUNT = 10
MAD_TO_STANDARD_DEVIATION = 1.4826


def estimate_outlier_fraction(class_scores: FloatArray, y: IntArray) -> float:
    """Return the fraction of rows that are outliers of their label `y`, or 0 if overlap can explain them.

    class_scores: (rows, classes) held-out scores, which are higher for more probable classes.
    """
    row_count, class_count = class_scores.shape
    margins = class_scores[np.arange(row_count), y][:, None] - class_scores
    label_counts = np.bincount(y, minlength=class_count)
    medians, variances = np.zeros((2, class_count, class_count))
    for label in np.flatnonzero(label_counts):
        label_margins = margins[y == label]
        medians[label] = np.median(label_margins, axis=0)
        variances[label] = np.square(
            MAD_TO_STANDARD_DEVIATION * np.median(abs(label_margins - medians[label]), axis=0)
        )
    variances *= label_counts[:, None]
    variances += VARIANCE_PSEUDO_COUNT * variances.sum() / row_count / (class_count - 1)
    variances /= label_counts[:, None] + VARIANCE_PSEUDO_COUNT
    separations = (medians + medians.T) / np.sqrt((variances + variances.T) / 2).clip(1e-12)
    is_separated = separations > MIN_SEPARATION
    is_separated &= np.minimum.outer(label_counts, label_counts) >= MIN_CLASS_SIZE
    predicted_labels = class_scores.argmax(axis=1)
    is_contradicted = is_separated[y, predicted_labels]
    is_deep = -margins.min(axis=1) > MIN_OUTLIER_DEPTH * medians[predicted_labels, y]
    outlier_count = np.count_nonzero(is_contradicted & is_deep)
    probabilities = np.interp(separations[y, predicted_labels][is_contradicted], *OVERLAP_OUTLIER_CURVE)
    critical_count = probabilities.sum() + MIN_Z_SCORE * np.sqrt(probabilities @ (1 - probabilities))
    return outlier_count / row_count if outlier_count > critical_count else 0.0
