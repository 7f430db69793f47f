"""The rows and labels that each stage receives and returns."""

import gc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sweeping import run_quick_sweep

import noisesweep as ns

ROW_COUNT = 90
TRUE_LABELS = np.arange(ROW_COUNT) % 3
CALLS = []


@pytest.fixture(autouse=True)
def clear_calls():
    CALLS.clear()


def make_numbered_frame():
    """Return a table whose first attribute identifies the row."""
    x = TRUE_LABELS * 3 + np.random.default_rng(0).normal(size=ROW_COUNT)
    return pd.DataFrame({"row": np.arange(ROW_COUNT) + 0.5, "x": x, "y": np.array(list("abc"))[TRUE_LABELS]})


def record_call(stage, component, table, sample=None):
    """Record the rows, and whether their true labels are reachable from `component` or `table`."""
    rows, arrays, pending, visited = table.X[:, 0].astype(int), [], [component, table], set()
    while pending:
        if id(item := pending.pop()) not in visited and not callable(item) and not isinstance(item, type(np)):
            visited.add(id(item))
            arrays += [item] if isinstance(item, np.ndarray) else []
            pending += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    assert all(len(array) != ROW_COUNT for array in arrays if array.ndim)
    has_true_labels = any(
        array.shape == rows.shape and (array == TRUE_LABELS[rows]).all() for array in arrays
    )
    CALLS.append(
        {
            "stage": stage,
            "rows": set(rows),
            "has_true_labels": has_true_labels,
            "y": table.y,
            "sample": sample,
            "table": table,
        }
    )


class Learner(ns.TableClassifier):
    def __init__(self, variant=0):
        self.variant = variant

    def _fit(self, table, sample):
        record_call("learner", self, table, sample)

    def table_proba(self, X):
        return np.tile([0.5, 0.3, 0.2], (len(X), 1))


class Noise(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        record_call("noise", self, table)
        return ns.make_noise("uniform").corrupt(table, level, rng)


@dataclass
class Filter(ns.NoiseFilter):
    needs: tuple = ()

    def suspects(self, table, rng):
        record_call("filter", self, table)
        return np.arange(len(table)) < 5


class Sampler(ns.Sampler):
    def sample(self, table, rng):
        record_call("sampler", self, table)
        return np.arange(len(table) - 6)


@dataclass
class Tuner(ns.Tuner):
    needs: tuple = ()

    def candidates(self):
        return [{"learner.variant": 1}, {"learner.variant": 2}]

    def choose(self, models, table, sample, rng):
        record_call("tuner", self, table)
        return 1


def list_stages_with_true_labels():
    return {call["stage"] for call in CALLS if call["has_true_labels"]}


def run_sweep(results_directory, **keys):
    keys = {"dataset": make_numbered_frame(), "noise": Noise(), "level": 0.3, "learner": Learner()} | keys
    table = run_quick_sweep(results_directory, **{"metrics": ["accuracy"]} | keys)
    assert set(table["status"]) == {"finished"}, table["reason"].tolist()
    return table


@pytest.mark.parametrize("action", ["remove", "relabel", "reweight"])
def test_no_test_row_reaches_any_stage_and_no_clean_label_passes_the_noise(tmp_path, action):
    run_sweep(
        tmp_path, sample=Sampler(), filter=Filter(), filter__action=action, ensemble="bagging", tune=Tuner()
    )
    assert list_stages_with_true_labels() == {"sampler", "noise"}
    test_rows = [set(rows) for _, rows in ns.load_predictions(tmp_path).groupby("fold")["row"]]
    fold = -1
    for call in CALLS:
        fold += call["stage"] == "sampler"
        assert not call["rows"] & test_rows[fold]
    assert {call["stage"] for call in CALLS} == {"sampler", "noise", "filter", "tuner", "learner"}


def test_clean_labels_reach_only_those_that_declare_the_need(tmp_path):
    run_sweep(tmp_path, filter=Filter(("clean_labels",)), tune=Tuner(("clean_labels",)))
    assert list_stages_with_true_labels() == {"noise", "filter", "tuner"}
    CALLS.clear()
    run_sweep(tmp_path, filter=Filter(("wrong_count",)), tune="grid", tune__space={"learner.variant": [1, 2]})
    assert list_stages_with_true_labels() == {"noise"}
    privileged_filters = [
        name for name in ("oracle", "random", "enn") if "clean_labels" in ns.make_filter(name).needs
    ]
    assert privileged_filters == ["oracle"]


@pytest.mark.parametrize("inject", ["fold", "dataset"])
def test_observed_labels_are_trained_on_and_reach_nothing_else(tmp_path, inject):
    observed_labels = np.where(np.arange(ROW_COUNT) < 18, (TRUE_LABELS + 1) % 3, TRUE_LABELS)
    frame = make_numbered_frame().assign(
        crowd=np.array(list("abc"))[observed_labels], expert=lambda frame: frame["y"]
    )
    frame.loc[80:, "crowd"] = None
    keys = {"dataset": frame, "target": "y", "observed": ["crowd", "expert"], "noise": "observed"}
    table = run_sweep(
        tmp_path, **keys, level=[0, 0.4], filter=Filter(), protocol={"repeats": 1, "inject": inject}
    )
    assert (len(table), np.isnan(table["level"].item())) == (1, True)
    assert table["noise_rate"].item() == pytest.approx(18 / 80, abs=0.01)
    assert not list_stages_with_true_labels()
    for call in CALLS:
        assert (call["y"] == observed_labels[sorted(call["rows"])]).all()
        assert max(call["rows"]) < 80
        assert call["table"].X.shape[1] == 2
    assert run_sweep(tmp_path, **keys, noise__column="Expert")["noise_rate"].item() == 0


def test_the_oracle_removes_or_relabels_exactly_the_wrong_labels(tmp_path):
    table = run_sweep(
        tmp_path, filter="oracle", filter__action=["remove", "relabel"], metrics=["missed_errors"]
    )
    assert (
        table[["filter_precision", "filter_recall", "missed_errors"]].to_numpy().tolist() == [[1, 1, 0]] * 2
    )
    fits = [call for call in CALLS if call["stage"] == "learner"]
    assert all(call["has_true_labels"] for call in fits)
    assert sorted({len(call["rows"]) for call in fits}) == [42, 60]
    assert run_sweep(tmp_path, filter="random")["filter_removed"].item() == pytest.approx(0.3)


class FixedDetector(ns.Detector):
    def judge(self, table, rng):
        rows = np.arange(len(table))
        return ns.Verdict(rows < 4, np.where(rows < 4, 0.5, 0), np.where(rows == 0, -1, 2))


def test_a_detectors_suggestions_relabel_and_its_scores_reweight(tmp_path):
    run_sweep(tmp_path, level=0, filter=FixedDetector(), filter__action="relabel")
    assert (len(CALLS[0]["y"]), CALLS[0]["y"][:3].tolist()) == (59, [2, 2, 2])
    run_sweep(tmp_path, level=0, filter=FixedDetector(), filter__action="reweight")
    row_weights = CALLS[-1]["sample"].row_weights
    assert (row_weights / row_weights[-1]).tolist() == pytest.approx([0.5] * 4 + [1] * 56)


def test_the_learner_supplies_what_a_boolean_filter_lacks(tmp_path):
    run_sweep(tmp_path, level=0, filter=Filter(), filter__action="relabel")
    action_fit, final_fit = (call for call in CALLS[:3] if call["stage"] == "learner")
    assert action_fit["sample"].copies[:6].tolist() == [0, 0, 0, 0, 0, 1]
    assert final_fit["y"][:5].tolist() == [0] * 5
    run_sweep(tmp_path, level=0, filter=Filter(), filter__action="reweight")
    row_weights = CALLS[-1]["sample"].row_weights
    assert (row_weights[:5] / row_weights[-1]).tolist() == pytest.approx(
        np.array([0.5, 0.3, 0.2])[CALLS[-1]["y"][:5]]
    )


def test_inner_folds_do_not_divide_groups(tmp_path):
    frame = make_numbered_frame().assign(ward=np.arange(ROW_COUNT) // 3)
    keys = {"dataset": frame, "target": "y", "groups": "ward"}
    run_sweep(tmp_path, **keys, tune="grid", tune__space={"learner.variant": [1, 2]})
    run_sweep(tmp_path, **keys, filter="classification", filter__learner="probe", filter__folds=3)
    fits = [call["rows"] for call in CALLS if call["stage"] == "learner"][: 3 * 7]
    assert all(len(rows) == 3 * len({row // 3 for row in rows}) for rows in fits)
    assert min(map(len, fits)) < 50


def test_an_emptied_class_is_named(tmp_path, capsys):
    table = run_sweep(tmp_path, noise="pairwise", level=1, learner=GaussianNB())
    assert "The noise emptied the class" in table["notes"].item()
    printed = capsys.readouterr().out
    assert all(f": {note.strip()}.\n" in printed for note in table["notes"].item().split(".")[:-1])


class StatefulNoise(ns.NoiseModel):
    calls = 0

    def corrupt(self, table, level, rng):
        self.calls += 1
        return ns.Corruption(y=np.where(np.random.random(len(table)) < level * self.calls, 0, table.y))


def test_a_score_does_not_depend_on_what_else_is_swept(tmp_path):
    state = np.random.get_state()[1].tolist()
    keys = {"noise": StatefulNoise(), "learner": "probe"}
    alone = run_sweep(tmp_path / "alone", **keys, level=0.3)
    with_others = run_sweep(
        tmp_path / "beside", **keys, level=[0.1, 0.3], dataset=["wine", make_numbered_frame()]
    )
    assert with_others.iloc[-1][["accuracy", "noise_rate"]].equals(alone.iloc[0][["accuracy", "noise_rate"]])
    assert np.random.get_state()[1].tolist() == state


def compute_order(table):
    return {"order": [np.argsort(table.X[:, 0])]}


def test_cached_arrays_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        ns.load_dataset("iris").table().cached(compute_order)["order"][0].sort()
