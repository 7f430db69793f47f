import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sweeping import read_log_lines, run_quick_sweep

import noisesweep as ns
from noisesweep.cells.digests import derive_seed
from noisesweep.plugins._shared.folds import assign_folds

ROW_COUNT = 60


def assign_seeded_folds(y, folds, seed, repeat):
    return assign_folds(y, folds, np.random.default_rng(derive_seed("folds", seed=seed, repeat=repeat)))


def make_numbered_frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"row": np.arange(ROW_COUNT) + 0.5, "x": rng.normal(size=ROW_COUNT), "y": ["a", "b", "c"] * 20}
    )


class SpyLearner(ns.TableClassifier):
    """Logs the rows, labels and copies that it is fitted to, and the rows that it predicts."""

    def __init__(self, log="", variant=0):
        self.log, self.variant = log, variant

    def _fit(self, table, sample):
        self.training_data_ = {
            "rows": table.X[:, 0].tolist(),
            "y": table.y.tolist(),
            "copies": sample.copies.tolist(),
        }

    def table_proba(self, X):
        with open(self.log, "a") as file:  # noqa: PTH123
            print({"variant": self.variant, "test": X[:, 0].tolist(), **self.training_data_}, file=file)
        return np.ones((len(X), len(self.labels_)))


class SpyNoise(ns.NoiseModel):
    def __init__(self, log):
        self.log = log

    def corrupt(self, table, level, rng):
        with open(self.log, "a") as file:  # noqa: PTH123
            print({"noise": table.X[:, 0].tolist()}, file=file)
        return ns.make_noise("uniform").corrupt(table, level, rng)


def read_calls(log):
    return [eval(line) for line in log.read_text().splitlines()]


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_even_overall_and_within_each_class(seed):
    rng = np.random.default_rng(seed)
    y, folds = rng.geometric(0.3, rng.integers(12, 200)), rng.integers(2, 11)
    counts = pd.crosstab(y, assign_seeded_folds(y, folds, seed, 0))
    assert counts.shape[1] == folds
    assert np.ptp(counts.sum()) <= 1
    assert np.ptp(counts.to_numpy(), axis=1).max() <= 1


def test_folds_depend_on_the_repeat_but_not_on_class_names():
    y = np.arange(50) % 3
    assert (assign_seeded_folds(y, 5, 0, 0) == assign_seeded_folds(2 - y, 5, 0, 0)).all()
    assert (assign_seeded_folds(y, 5, 0, 0) != assign_seeded_folds(y, 5, 0, 1)).any()


def test_test_rows_reach_neither_noise_model_nor_learner(tmp_path):
    log = tmp_path / "log"
    run_quick_sweep(
        tmp_path,
        dataset=make_numbered_frame(),
        noise=SpyNoise(str(log)),
        level=0.3,
        learner=SpyLearner(str(log)),
        metrics=["accuracy"],
    )
    calls = read_calls(log)
    assert len(calls) == 6
    for noise, learner in zip(calls[::2], calls[1::2], strict=True):
        assert noise["noise"] == learner["rows"]
        assert sorted(learner["rows"] + learner["test"]) == make_numbered_frame()["row"].tolist()


def test_whole_set_injection_gives_a_row_the_same_noisy_label_in_every_fold(tmp_path):
    log = tmp_path / "log"
    protocol = {"folds": 3, "repeats": 1, "inject": "dataset"}
    run_quick_sweep(
        tmp_path,
        dataset=make_numbered_frame(),
        level=0.3,
        learner=SpyLearner(str(log)),
        metrics=["accuracy"],
        protocol=protocol,
    )
    labels = {pair for call in read_calls(log) for pair in zip(call["rows"], call["y"], strict=True)}
    assert len(labels) == ROW_COUNT
    assert sum(int(row) % 3 != label for row, label in labels) == 18


def test_every_learner_sees_the_same_folds_noise_and_bootstraps(tmp_path):
    log = tmp_path / "log"
    spies = [SpyLearner(str(log), variant) for variant in (1, 2)]
    run_quick_sweep(
        tmp_path,
        dataset=make_numbered_frame(),
        level=0.3,
        learner=spies,
        ensemble="bagging",
        metrics=["accuracy"],
    )
    first, second = (
        [call | {"variant": 0} for call in read_calls(log) if call["variant"] == v] for v in (1, 2)
    )
    assert first == second
    assert len({tuple(call["copies"]) for call in first}) == 30


def test_scores_equal_scikit_learns_on_the_same_folds(tmp_path):
    wine = ns.load_dataset("wine")
    table = run_quick_sweep(tmp_path, dataset="wine", learner=GaussianNB())
    split = PredefinedSplit(assign_seeded_folds(wine.y.cat.codes.to_numpy(), 3, 0, 0))
    for metric, scoring in (("accuracy", "accuracy"), ("f_measure", "f1_macro")):
        expected = cross_val_score(GaussianNB(), wine.X, wine.y, cv=split, scoring=scoring)
        assert table[metric].item() == pytest.approx(expected.mean())
        assert ns.load_results(tmp_path, folds=True)[metric].tolist() == pytest.approx(expected)


def test_cached_noise_work_and_filters_run_once_for_all_learners(tmp_path, probe_log):
    run_quick_sweep(
        tmp_path,
        noise="lowest",
        level=[0.1, 0.2],
        filter="first_ten",
        learner__variant=[1, 2, 3],
        metrics=["accuracy"],
    )
    assert [len(read_log_lines(probe_log, word)) for word in ("costly", "filter", "fit ")] == [3, 6, 18]
