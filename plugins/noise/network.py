"""The small neural network of the confidence-based noise models."""

from typing import NamedTuple

import numpy as np
lazy from sklearn.neural_network import MLPClassifier

from noisesweep import FloatArray, Table
from noisesweep.plugins._shared.scaling import encode_numeric

HIDDEN_UNIT_COUNT = 10
EPOCH_COUNT = 100
BATCH_COUNT = 5


class NetworkProbabilities(NamedTuple):
    """(rows, classes) probabilities of the training rows: after the last epoch, and averaged over epochs."""

    final: FloatArray
    mean: FloatArray


def train_network(table: Table) -> NetworkProbabilities:
    """Train the network on `table`. The seed is fixed, so that the result depends only on the table."""
    X, classes = encode_numeric(table), np.arange(len(table.classes))
    network = MLPClassifier(
        (HIDDEN_UNIT_COUNT,),
        activation="logistic",
        learning_rate_init=0.05,
        batch_size=min(len(X), max(200, len(X) // BATCH_COUNT)),
        random_state=np.random.RandomState(0),
    )
    probability_sums = np.zeros((len(X), len(classes)))
    for _ in range(EPOCH_COUNT):
        probabilities = network.partial_fit(X, table.y, classes=classes).predict_proba(X)
        probability_sums += probabilities
    return NetworkProbabilities(probabilities, probability_sums / EPOCH_COUNT)


def mask_label_probabilities(table: Table, probabilities: FloatArray) -> FloatArray:
    """Return `probabilities` with 0 for each row's label and positive values for the other classes."""
    masked_probabilities = np.maximum(probabilities, np.finfo(np.float64).tiny)
    masked_probabilities[np.arange(len(table)), table.y] = 0
    return masked_probabilities
