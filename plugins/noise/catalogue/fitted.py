"""Label noise that imitates the errors of a model fitted to the data."""

import warnings
from collections.abc import Callable

import numpy as np
lazy from scipy.spatial.distance import cdist
lazy from sklearn.cluster import KMeans
lazy from sklearn.exceptions import ConvergenceWarning

from noisesweep import (
    Count,
    FloatArray,
    IntArray,
    NoiseModel,
    Supports,
    Table,
    as_table_classifier,
    make_learner,
)
from noisesweep.plugins._shared.component_specs import ComponentSpec, build_from_spec
from noisesweep.plugins._shared.supports import NUMERIC_ONLY, needs
from noisesweep.plugins.noise import network
from noisesweep.plugins.noise.models import LabelNoise
from noisesweep.plugins.noise.scores import network_doubt, network_hardness
from noisesweep.plugins.noise.selectors import ByGroup, Random, Top, Weighted
from noisesweep.plugins.noise.targets import Matrix, zero_diagonal

# A confusion matrix or a few cluster centres converge with far fewer rows than this.
MAX_TRAINING_ROWS = 10_000


def make_close_centroid(exact: bool = True) -> NoiseModel:
    """Another class for random rows, with a higher probability for a closer class mean."""
    return LabelNoise(Random(exact), Matrix(_compute_centroid_weights))


def make_confusion(learner: ComponentSpec | None = None, exact: bool = True) -> NoiseModel:
    """Another class for random rows, drawn from a learner's confusion matrix."""
    estimator = build_from_spec(make_learner, learner or {"name": "c50", "winnow": True})

    def count_confusions(table: Table) -> FloatArray:
        training_table = _subsample_rows(table)
        predictions = (
            as_table_classifier(estimator, 0).fit_table(training_table).table_predict(training_table.X)
        )
        counts = np.zeros((len(table.classes),) * 2)
        np.add.at(counts, (training_table.y, predictions), 1)
        return zero_diagonal(counts)

    return LabelNoise(Random(exact), Matrix(lambda table, _: table.cached(count_confusions)))


def make_low_confidence(exact: bool = True) -> NoiseModel:
    """A probable wrong class for the rows on which a neural network is least confident."""

    def choose_labels(table: Table, rng: np.random.Generator) -> IntArray:
        probabilities = network.mask_label_probabilities(table, table.cached(network.train_network).final)
        return (probabilities / rng.exponential(size=probabilities.shape)).argmax(axis=1)

    return LabelNoise(Weighted(network_doubt, exact=exact), choose_labels)


def make_hardest() -> NoiseModel:
    """The most probable wrong class for the rows that a neural network learns last."""

    def choose_labels(table: Table, rng: np.random.Generator) -> IntArray:
        return network.mask_label_probabilities(table, table.cached(network.train_network).mean).argmax(
            axis=1
        )

    return LabelNoise(Top(network_hardness), choose_labels)


def make_model_prediction(exact: bool = True) -> NoiseModel:
    """A neural network's prediction for the rows that it misclassifies."""
    return _make_relabelling_noise(
        lambda table: table.cached(network.train_network).final.argmax(axis=1), Supports(), exact
    )


def make_cluster_vote(k: Count | None = None, exact: bool = True) -> NoiseModel:
    """The most frequent label of each row's k-means cluster."""
    return _make_relabelling_noise(
        lambda table: table.cached(_compute_cluster_labels, k), NUMERIC_ONLY, exact
    )


def _make_relabelling_noise(
    propose_labels: Callable[[Table], IntArray], supports: Supports, exact: bool
) -> NoiseModel:
    @needs(supports)
    def group_changed_rows(table: Table) -> IntArray:
        return np.where(propose_labels(table) != table.y, 0, -1)

    return LabelNoise(
        ByGroup(group_changed_rows, within=Random(exact)), lambda table, _: propose_labels(table)
    )


@needs(NUMERIC_ONLY)
def _compute_centroid_weights(table: Table, rng: np.random.Generator) -> FloatArray:
    present_classes = np.flatnonzero(table.class_sizes)
    means = np.array([table.X[table.y == label].mean(axis=0) for label in present_classes])
    weights = np.zeros((len(table.classes),) * 2)
    # The lower bound gives classes with equal means a finite, dominant weight.
    weights[np.ix_(present_classes, present_classes)] = (
        np.maximum(cdist(means, means), np.finfo(np.float64).tiny) ** -0.5
    )
    return zero_diagonal(weights)


def _compute_cluster_labels(table: Table, k: int | None) -> IntArray:
    X_train = _subsample_rows(table).X
    cluster_count = min(k or np.count_nonzero(table.class_sizes), len(X_train))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Fewer distinct rows than k.
        clusters = KMeans(cluster_count, n_init=5, random_state=0).fit(X_train).predict(table.X)
    votes = np.zeros((cluster_count, len(table.classes)))
    np.add.at(votes, (clusters, table.y), 1)
    labels = votes.argmax(axis=1)[clusters]
    # A class that is the plurality of no cluster keeps its first row, so that it stays present.
    classes, first_rows = np.unique(table.y, return_index=True)
    is_outvoted = ~np.isin(classes, labels)
    labels[first_rows[is_outvoted]] = classes[is_outvoted]
    return labels


def _subsample_rows(table: Table) -> Table:
    if len(table) <= MAX_TRAINING_ROWS:
        return table
    return table.take(np.sort(np.random.default_rng(0).choice(len(table), MAX_TRAINING_ROWS, replace=False)))


MODELS = (
    make_close_centroid,
    make_confusion,
    make_low_confidence,
    make_hardest,
    make_model_prediction,
    make_cluster_vote,
)
