import numpy as np
import pytest
from sklearn import metrics as reference
from sweeping import run_quick_sweep

from noisesweep import Predictions
from noisesweep.plugins.metrics import noisesweep_metrics

REFERENCES = {
    "accuracy": reference.accuracy_score,
    "balanced_accuracy": reference.balanced_accuracy_score,
    "f_measure": lambda truth, predicted: reference.f1_score(truth, predicted, average="macro"),
    "kappa": lambda truth, predicted: np.nan_to_num(reference.cohen_kappa_score(truth, predicted)),
    "mcc": reference.matthews_corrcoef,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", REFERENCES)
def test_fold_metrics_match_sklearn(name):
    rng = np.random.default_rng(0)
    for _ in range(60):
        row_count, class_count = rng.integers(1, 25), rng.integers(1, 6)
        truth, predicted = rng.integers(class_count, size=(2, row_count))
        score = noisesweep_metrics()[name]().score(Predictions(truth, predicted, tuple("abcdef")))
        assert score == pytest.approx(REFERENCES[name](truth, predicted))


def test_ela_and_rla_compare_each_data_set_with_its_own_clean_twin(tmp_path):
    table = run_quick_sweep(tmp_path, dataset=["iris", "wine"], level=0.4)
    for _, cells in table.groupby("dataset"):
        assert cells["level"].tolist() == [0, 0.4]
        clean_accuracy, noisy_accuracy = cells["accuracy"]
        assert cells["ela"].tolist() == pytest.approx(
            [(1 - clean_accuracy) / clean_accuracy, (1 - noisy_accuracy) / clean_accuracy]
        )
        assert cells["rla"].tolist() == pytest.approx([0, (clean_accuracy - noisy_accuracy) / clean_accuracy])
