from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, loguniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, LeaveOneOut, PredefinedSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sweeping import read_log_lines, run_quick_sweep

import noisesweep as ns
from noisesweep.cells.digests import derive_seed
from noisesweep.plugins._shared.folds import assign_folds
from noisesweep.plugins.resampling.search import GridSearch, RandomSearch

NEIGHBOUR_COUNTS = [1, 3, 9, 27]
FITS = []


@pytest.fixture(autouse=True)
def clear_fits():
    FITS.clear()


def make_overlapping_classes(row_count=150, seed=0):
    y = np.arange(row_count) % 3
    return np.random.default_rng(seed).normal(size=(row_count, 3)) + 1.5 * np.eye(3)[y], y


class EditedKnn(ClassifierMixin, BaseEstimator):
    """Wilson's editing followed by k nearest neighbours, written with scikit-learn alone."""

    def __init__(self, filter_k=3, n_neighbors=1):
        self.filter_k, self.n_neighbors = filter_k, n_neighbors

    def fit(self, X, y):
        is_kept = ~find_outvoted_rows(X, y, self.filter_k)
        self.model_ = KNeighborsClassifier(self.n_neighbors).fit(X[is_kept], y[is_kept])
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


def find_outvoted_rows(X, y, k):
    neighbours = NearestNeighbors(n_neighbors=k).fit(X).kneighbors(return_distance=False)
    return (y[neighbours] == y[:, None]).mean(axis=1) < 0.4


class OutvotedFilter(BaseEstimator, ns.NoiseFilter):
    def __init__(self, k=3):
        self.k = k

    def suspects(self, table, rng):
        return find_outvoted_rows(table.X, table.y, self.k)


class RecordingLearner(ns.TableClassifier):
    """Records the first attribute of its training rows and of the rows that it predicts."""

    def __init__(self, variant=0):
        self.variant = variant

    def _fit(self, table, sample):
        self.values_ = table.X[:, 0]

    def table_proba(self, X):
        FITS.append((self.values_, X[:, 0]))
        return np.ones((len(X), len(self.labels_)))


@pytest.mark.parametrize("seed", range(3))
def test_tuning_with_a_filter_equals_a_nested_search_in_scikit_learn(tmp_path, seed):
    X, y = make_overlapping_classes(seed=seed)
    space = {"filter.k": [3, 7], "learner.n_neighbors": [1, 3, 9]}
    run_quick_sweep(
        tmp_path,
        dataset=(X, y),
        seed=seed,
        level=0.2,
        filter=OutvotedFilter(),
        learner=KNeighborsClassifier(),
        tune="grid",
        tune__space=space,
        metrics=["accuracy"],
        outputs=["training_labels"],
    )
    training_rows, test_rows = ns.load_predictions(tmp_path, training=True), ns.load_predictions(tmp_path)
    for fold, result in ns.load_results(tmp_path, folds=True).set_index("fold").iterrows():
        training, test = (rows[rows["fold"] == fold] for rows in (training_rows, test_rows))
        labels = training["label"].to_numpy(int)
        rng = np.random.default_rng(derive_seed("tune", seed=seed, repeat=0, fold=fold))
        search = GridSearchCV(
            EditedKnn(),
            {"filter_k": space["filter.k"], "n_neighbors": space["learner.n_neighbors"]},
            cv=PredefinedSplit(assign_folds(labels, 3, rng)),
        ).fit(X[training["row"]], labels)
        assert [result["tuned.filter.k"], result["tuned.learner.n_neighbors"]] == [
            *search.best_params_.values()
        ]
        assert result["accuracy"] == pytest.approx(search.score(X[test["row"]], y[test["row"]]))


@pytest.mark.parametrize(("metric", "scoring"), [("accuracy", "accuracy"), ("log_loss", "neg_log_loss")])
def test_grid_search_chooses_as_scikit_learn_on_the_same_folds(metric, scoring):
    X, y = make_overlapping_classes()
    splitter = PredefinedSplit(np.arange(150) // 50)
    table = replace(ns.Table.from_frame(X, y), inputs={"split_rows": lambda *_: splitter.split()})
    models = [ns.as_table_classifier(KNeighborsClassifier(k)) for k in NEIGHBOUR_COUNTS]
    tuner = GridSearch({"learner.n_neighbors": NEIGHBOUR_COUNTS}, metric=metric)
    search = GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": NEIGHBOUR_COUNTS}, cv=splitter, scoring=scoring
    )
    assert (
        tuner.choose(models, table, ns.Sample.from_row_count(150), np.random.default_rng(0))
        == search.fit(X, y).best_index_
    )


def test_a_filter_runs_once_per_inner_fold_for_all_candidates_and_learners(tmp_path, probe_log):
    run_quick_sweep(
        tmp_path,
        level=0.1,
        filter="first_ten",
        learner=["probe", "knn"],
        tune="grid",
        tune__space={"probe.variant": [1, 2, 3], "knn.n_neighbors": [1, 3]},
        metrics=["accuracy"],
    )
    assert len(read_log_lines(probe_log, "filter")) == 3 * (3 + 1)


class ConstantLearner(ns.TableClassifier):
    def __init__(self, label=0):
        self.label = label

    def _fit(self, table, sample):
        pass

    def table_proba(self, X):
        return np.tile(np.eye(2)[self.label], (len(X), 1))


class SwapNoise(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        return ns.Corruption(y=1 - table.y)


@pytest.mark.parametrize(("labels", "expected_label"), [("noisy", 1), ("clean", 0), ("trusted", 0)])
def test_candidates_are_validated_on_the_requested_labels(tmp_path, labels, expected_label):
    run_quick_sweep(
        tmp_path,
        dataset=(np.random.default_rng(0).normal(size=(150, 2)), (np.arange(150) % 10 == 0).astype(int)),
        noise=SwapNoise(),
        level=1,
        trusted__fraction=0.2,
        learner=ConstantLearner(),
        tune="grid",
        tune__space={"learner.label": [0, 1]},
        tune__labels=labels,
        metrics=["accuracy"],
    )
    assert set(ns.load_results(tmp_path, folds=True)["tuned.learner.label"]) == {expected_label}


@pytest.mark.parametrize("split", ["time", TimeSeriesSplit(2)])
def test_inner_folds_of_a_time_split_train_only_on_earlier_rows(tmp_path, split):
    frame = pd.DataFrame({"elapsed": np.arange(80) + 0.5, "day": np.arange(80), "label": ["up", "down"] * 40})
    frame["elapsed"] += np.random.default_rng(0).uniform(0, 0.4, 80)
    keys = {"tune": "grid", "tune__space": {"learner.variant": [0, 1]}, "metrics": ["accuracy"]}
    run_quick_sweep(
        tmp_path,
        dataset=frame,
        numeric=["elapsed"],
        time="day",
        split=split,
        learner=RecordingLearner(),
        **keys,
    )
    assert len(FITS) >= 2 * (3 * 2 + 1)
    assert all(training.max() < validation.min() for training, validation in FITS)


def test_a_splitter_without_a_fold_count_gets_stratified_inner_folds(tmp_path):
    keys = {"tune": "grid", "tune__space": {"learner.variant": [0, 1]}, "metrics": ["accuracy"]}
    run_quick_sweep(
        tmp_path,
        dataset=make_overlapping_classes(10),
        split=LeaveOneOut(),
        learner=RecordingLearner(),
        **keys,
    )
    assert sorted({len(validation) for _, validation in FITS}) == [1, 3]


def test_a_candidate_that_raises_is_skipped_and_named(tmp_path):
    keys = {"dataset": make_overlapping_classes(60), "learner": KNeighborsClassifier(), "tune": "grid"}
    table = run_quick_sweep(tmp_path, **keys, tune__space={"learner.n_neighbors": [39, 3]})
    assert table["status"].item() == "finished"
    assert "Tuning skipped learner.n_neighbors=39, after an error in the learner" in table["notes"].item()
    assert set(ns.load_results(tmp_path, folds=True)["tuned.learner.n_neighbors"]) == {3}
    table = run_quick_sweep(tmp_path, **keys, tune__space={"learner.n_neighbors": [38, 39]})
    assert table["status"].item() == "failed"
    assert "n_neighbors <= n_samples_fit" in table["reason"].item()


def test_a_learner_that_no_key_applies_to_is_not_reported_as_tuned(tmp_path, capsys):
    keys = {"level": 0.3, "learner": ["knn", "majority"], "metrics": ["accuracy"]}
    table = run_quick_sweep(
        tmp_path, **keys, tune=["none", "grid"], tune__space={"learner.n_neighbors": [1, 15]}
    )
    assert table[["learner", "tune"]].to_numpy().tolist() == [
        ["knn", "none"],
        ["knn", "grid"],
        ["majority", "none"],
    ]
    assert "No key of the tuner applies to majority" in capsys.readouterr().out
    assert table["accuracy"][1] == run_quick_sweep(tmp_path, **keys, learner__n_neighbors=15)["accuracy"][0]


def test_a_key_that_names_a_component_applies_to_it_alone(tmp_path):
    space = {"first.n_neighbors": [2, 4], "learner.n_neighbors": {"low": 11, "high": 20}}
    learners = {"first": KNeighborsClassifier(), "second": KNeighborsClassifier(p=1)}
    run_quick_sweep(tmp_path, learner=learners, tune="random", tune__space=space, tune__trials=4)
    values = ns.load_results(tmp_path, folds=True).groupby("learner")["tuned.learner.n_neighbors"].agg(set)
    assert values["first"] <= {2, 4}
    assert values["second"] <= set(range(11, 21))


def test_random_search_draws_from_ranges_lists_and_distributions():
    space = {
        "svm": {"C": {"low": 0.01, "high": 100.0, "log": True}, "gamma": loguniform(1, 2)},
        "knn.n_neighbors": {"low": 1, "high": 3},
        "filter.action": ["remove", "relabel"],
    }
    draws = pd.DataFrame(RandomSearch(space, trials=500).candidates())
    assert kstest(draws["svm.C"], loguniform(0.01, 100).cdf).pvalue > 0.01
    assert draws["svm.gamma"].between(1, 2).all()
    assert set(draws["knn.n_neighbors"]) == {1, 2, 3}
    assert set(draws["filter.action"]) == {"remove", "relabel"}
    fewer = pd.DataFrame(RandomSearch({"svm.C": space["svm"]["C"]}, trials=5).candidates())
    assert fewer["svm.C"].tolist() == draws["svm.C"][:5].tolist()


@pytest.mark.parametrize(
    ("tuner", "space", "message"),
    [
        ("grid", {"learner.n_neighbours": [1]}, "Did you mean 'learner.n_neighbors'"),
        ("grid", {"learner.n_neighbors": [0, 1]}, "n_neighbors=0 is not valid"),
        ("grid", {}, "tune.space must give"),
        ("grid", {"knn.n_neighbors": {"low": 1, "high": 5}}, "a range needs tune=random"),
        ("random", {"knn.n_neighbors": {"low": 5, "high": 1}}, "Expected numbers low < high"),
        ("random", {"knn.n_neighbors": {"low": 0, "high": 9, "log": True}}, "low > 0 if log"),
        ("random", {"knn.n_neighbors": {"low": 1}}, "Expected numbers low < high"),
    ],
)
def test_an_invalid_space_is_refused_before_any_work(tmp_path, tuner, space, message):
    with pytest.raises(ns.NoisesweepError, match=message):
        run_quick_sweep(tmp_path / "results", learner="knn", tune=tuner, tune__space=space)
    assert not (tmp_path / "results").exists()
