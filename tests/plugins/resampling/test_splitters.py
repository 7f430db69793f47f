import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sweeping import run_quick_sweep

import noisesweep as ns
from noisesweep.errors import PluginError
from noisesweep.plugins._shared.duplicate_rows import find_duplicate_rows
from noisesweep.plugins._shared.folds import assign_folds

NEAREST_NEIGHBOUR = KNeighborsClassifier(1)


def make_visits(patient_count=100):
    """Return four similar rows for each patient, with a random outcome for each patient."""
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(patient_count, 4)), 4, axis=0) + rng.normal(
        0, 0.01, (patient_count * 4, 4)
    )
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        patient_id=np.repeat(np.arange(patient_count) + 1000, 4)
    )
    return frame.assign(outcome=np.repeat(rng.choice(["ill", "well"], patient_count), 4))


def list_test_folds(results_directory):
    return [
        set(fold["row"]) for _, fold in ns.load_predictions(results_directory).groupby(["repeat", "fold"])
    ]


@pytest.mark.parametrize("split", ["auto", "holdout"])
def test_rows_with_a_repeated_id_share_a_fold(tmp_path, capsys, split):
    assert (
        run_quick_sweep(tmp_path, dataset=make_visits(), learner=NEAREST_NEIGHBOUR, split=split)[
            "accuracy"
        ].item()
        < 0.7
    )
    assert "form 100 groups, by their ids or as copies. No group is in both" in capsys.readouterr().out
    assert all(len(rows) == 4 * len({row // 4 for row in rows}) for rows in list_test_folds(tmp_path))


@pytest.mark.parametrize(
    "split", ["stratified", "time", KFold(3, shuffle=True, random_state=0), "test_set"], ids=str
)
def test_group_overlap_is_counted_and_is_an_error_for_named_groups(tmp_path, capsys, split):
    frame = make_visits().assign(day=np.random.default_rng(0).integers(50, size=400))
    keys = {"dataset": frame, "split": split, "time": "day", "target": "outcome", "learner": "majority"}
    if split == "test_set":
        keys |= {"dataset": frame[:302], "test_set": frame[302:], "split": "auto"}
    table = run_quick_sweep(tmp_path, **keys, outputs=["training_labels"], metrics=["accuracy"])
    training = ns.load_predictions(tmp_path, training=True).groupby("fold")["row"]
    overlap_count = sum(
        (rows // 4).isin(training.get_group(fold) // 4).sum()
        for fold, rows in ns.load_predictions(tmp_path).groupby("fold")["row"]
    )
    assert overlap_count == 2 if split == "test_set" else overlap_count > 200
    note = f"{overlap_count} test rows share a group with a training row"
    assert note in capsys.readouterr().out
    assert note in table["notes"].item()
    with pytest.raises(ns.NoisesweepError, match=f"{overlap_count} test rows .* groups=patient_id"):
        run_quick_sweep(tmp_path, **keys, groups="patient_id")


def test_copies_of_a_row_stay_together(tmp_path):
    distinct_rows = make_visits(200)[::4].drop(columns="patient_id")
    assert (
        run_quick_sweep(
            tmp_path, dataset=pd.concat([distinct_rows, distinct_rows]), learner=NEAREST_NEIGHBOUR
        )["accuracy"].item()
        < 0.65
    )


@pytest.mark.parametrize("seed", range(8))
def test_duplicates_are_detected_only_beyond_chance_equality(seed):
    rng = np.random.default_rng(seed)
    latent = rng.integers(2, size=(400, 1))
    binary_values = np.where(rng.random((400, 3 + 2 * seed)) < 0.85, latent, 1 - latent)
    assert find_duplicate_rows(ns.Table.from_frame(binary_values, latent[:, 0])) is None
    continuous_values = rng.normal(size=(400, 3))
    continuous_values[-1 - seed :] = continuous_values[: 1 + seed]
    assert len(set(find_duplicate_rows(ns.Table.from_frame(continuous_values, latent[:, 0])))) == 399 - seed


@pytest.mark.parametrize("name", ["iris", "wine", "digits"])
def test_a_table_with_no_groups_or_copies_gets_the_stratified_folds(tmp_path, name):
    for split in ("auto", "stratified"):
        run_quick_sweep(tmp_path / split, dataset=name, learner="majority", split=split)
    assert list_test_folds(tmp_path / "auto") == list_test_folds(tmp_path / "stratified")


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_assigned_undivided_and_evenly(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(120, size=600)
    y = rng.integers(3, size=120)[groups]
    folds = assign_folds(y, 5, rng, groups)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert np.ptp(pd.crosstab(y, folds).to_numpy(), axis=1).max() <= np.bincount(groups).max()


def test_too_few_groups_are_declined(tmp_path):
    table = run_quick_sweep(tmp_path, dataset=make_visits().assign(site=["x", "y"] * 200), groups="site")
    assert table["reason"].item() == "3 folds need as many groups, and there are 2"


def test_holdout_tests_the_same_fraction_of_each_class(tmp_path):
    run_quick_sweep(tmp_path, split="holdout", split__test_share=0.2, protocol={"repeats": 2})
    assert ns.load_predictions(tmp_path).groupby(["repeat", "truth"]).size().tolist() == [10] * 6
    sizes = ns.load_results(tmp_path, folds=True)[["train_rows", "test_rows"]]
    assert sizes.to_numpy().tolist() == [[120, 30]] * 2


def test_time_split_trains_only_on_earlier_rows(tmp_path):
    frame = make_visits(30).drop(columns="patient_id")
    frame.insert(0, "day", np.random.default_rng(0).integers(25, size=120))
    run_quick_sweep(tmp_path, dataset=frame, split="time", time="day", outputs=["training_labels"])
    days = [
        rows.assign(day=frame["day"].to_numpy()[rows["row"]]).groupby("fold")["day"]
        for rows in (ns.load_predictions(tmp_path, training=True), ns.load_predictions(tmp_path))
    ]
    assert (days[0].max() < days[1].min()).tolist() == [True] * 3
    assert (days[0].size() + days[1].size()).iloc[-1] == 120
    assert "time=COLUMN" in run_quick_sweep(tmp_path, split="time")["reason"].item()


def test_a_fixed_test_set_scores_as_a_direct_fit(tmp_path):
    wine = ns.load_dataset("wine")
    frame = wine.X.assign(kind=wine.y)
    frame[::2].to_csv(tmp_path / "train.csv", index=False)
    frame[1::2].iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    keys = {"dataset": tmp_path / "train.csv", "test_set": tmp_path / "test.csv", "learner": GaussianNB()}
    table = run_quick_sweep(tmp_path, **keys)
    expected = GaussianNB().fit(wine.X[::2], wine.y[::2]).score(wine.X[1::2], wine.y[1::2])
    assert (table["accuracy"].item(), table["split"].item()) == (pytest.approx(expected), "test_set")
    with pytest.raises(ns.NoisesweepError, match="cannot be used with split=holdout"):
        run_quick_sweep(tmp_path, split="holdout", **keys)


@pytest.mark.parametrize("splitter", [KFold(4, shuffle=True, random_state=3), GroupKFold(4)], ids=type)
def test_a_scikit_learn_splitter_gives_its_own_scores(tmp_path, splitter):
    frame = make_visits(20)
    groups = frame["patient_id"] if isinstance(splitter, GroupKFold) else None
    data = frame if groups is not None else frame.drop(columns="patient_id")
    run_quick_sweep(tmp_path, dataset=data, split=splitter, learner=GaussianNB(), protocol={"repeats": 5})
    expected = cross_val_score(
        GaussianNB(), frame[list("abcd")], frame["outcome"], groups=groups, cv=splitter
    )
    assert ns.load_results(tmp_path, folds=True)["accuracy"].tolist() == pytest.approx(expected)


class OverlappingSplitter(ns.Splitter):
    def split(self, table, folds, rng):
        yield np.arange(100), np.arange(90, 150)


def test_a_splitter_that_tests_training_rows_is_refused(tmp_path):
    with pytest.raises(PluginError, match="both the training and the test rows"):
        run_quick_sweep(tmp_path, split=OverlappingSplitter())


@pytest.mark.parametrize(("name", "max_accuracy"), [("visits", 0.62), ("visits_textid", 0.62)])
def test_the_reference_visits_score_at_chance(tmp_path, shared, name, max_accuracy):
    table = run_quick_sweep(tmp_path, dataset=shared / f"cases/files/{name}.csv", learner=NEAREST_NEIGHBOUR)
    assert table["accuracy"].item() < max_accuracy
