import numpy as np
import pytest
from scipy.stats import gmean
from sklearn import metrics

import noisesweep as ns

# geometric_mean_score of imbalanced-learn 0.14.2, on the labels in test_g_mean_matches_imbalanced_learn.
IMBLEARN_G_MEAN = 0.3982378626139663


def compute_metric(name, truth, predicted=None, class_count=2, **outputs):
    fold = ns.Predictions(np.array(truth), np.array(predicted), tuple("abcde"[:class_count]), outputs)
    return ns.make_metric(name).score(fold)


@pytest.mark.parametrize("class_count", [2, 3, 5])
@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_sklearn_with_ties_and_zeros(seed, class_count):
    rng = np.random.default_rng(seed)
    truth = np.minimum(rng.geometric(0.5, 200) - 1, class_count - 1)
    truth = truth if class_count > 2 else (rng.random(200) < 0.2).astype(int)
    probabilities = rng.multinomial(6, np.ones(class_count) / class_count, 200) / 6
    predicted, one_hot = probabilities.argmax(axis=1), np.eye(class_count)[truth]
    is_binary = class_count == 2
    expected = {
        "auc": metrics.roc_auc_score(
            truth, probabilities[:, 1] if is_binary else probabilities, multi_class="ovr"
        ),
        "average_precision": metrics.average_precision_score(
            *((truth, probabilities[:, 1]) if is_binary else (one_hot, probabilities))
        ),
        "log_loss": metrics.log_loss(truth, probabilities),
        "brier": sum(
            metrics.brier_score_loss(one_hot[:, label], probabilities[:, label])
            for label in range(is_binary, class_count)
        ),
        "g_mean": gmean(metrics.recall_score(truth, predicted, average=None)),
        "worst_recall": metrics.recall_score(truth, predicted, average=None).min(),
    }
    actual = {
        name: compute_metric(
            name, truth, predicted, class_count, probabilities=probabilities, class_scores=probabilities
        )
        for name in expected
    }
    assert actual == pytest.approx(expected)
    labels = {"training_truth": np.zeros(200), "training_labels": truth > 0, "detection": probabilities[:, 0]}
    assert compute_metric("detection_auc", truth, **labels) == pytest.approx(
        metrics.roc_auc_score(truth > 0, probabilities[:, 0])
    )
    assert compute_metric("detection_ap", truth, **labels) == pytest.approx(
        metrics.average_precision_score(truth > 0, probabilities[:, 0])
    )


def test_calibration_error_matches_worked_example():
    probabilities = np.array([[0.9, 0.1], [0.85, 0.15], [0.4, 0.6], [0.45, 0.55]])
    # The bins (0.8, 0.9] and (0.5, 0.6] are half right and all right.
    assert compute_metric("calibration_error", [0, 1, 1, 1], probabilities=probabilities) == pytest.approx(
        (0.375 + 0.425) / 2
    )


def test_missed_errors_and_memorisation_match_worked_example():
    labels = {"training_truth": np.zeros(6), "training_labels": np.array([1, 1, 1, 0, 0, 0])}
    # The top row is wrong. Three tied rows, of which one is wrong, compete for the other two ranks.
    detection = np.array([0.9, 0.5, 0.1, 0.5, 0.5, 0.2])
    assert compute_metric("missed_errors", [0], **labels, detection=detection) == pytest.approx(
        1 - (1 + 2 / 3) / 3
    )
    assert (
        compute_metric("memorisation", [0], **labels, training_predicted=np.array([1, 0, 0, 1, 0, 0]))
        == 1 / 3
    )


def test_auc_is_nan_for_single_class_fold():
    assert np.isnan(compute_metric("auc", [1, 1], class_scores=np.eye(2)))


def test_g_mean_matches_imbalanced_learn():
    truth, predicted = np.random.default_rng(0).integers(3, size=(2, 60))
    assert compute_metric("g_mean", truth, predicted, 3) == pytest.approx(IMBLEARN_G_MEAN)
