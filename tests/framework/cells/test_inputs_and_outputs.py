"""Declared inputs and outputs, aggregators, and trusted rows."""

import gc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sweeping import run_quick_sweep

import noisesweep as ns

ROW_COUNT = 90
TRUE_LABELS = np.arange(ROW_COUNT) % 3
ALL_INPUTS = ("annotations", "clean_labels", "noise_rate", "trusted", "unverified_labels", "wrong_count")
CALLS = []


@pytest.fixture(autouse=True)
def clear_calls():
    CALLS.clear()


def make_frame():
    """Return a table whose first attribute is the row's index plus a fraction."""
    rng = np.random.default_rng(0)
    labels = np.array(list("abc"))[TRUE_LABELS]
    return pd.DataFrame({"x": np.arange(ROW_COUNT) + rng.random(ROW_COUNT) / 2, "y": labels})


def record_call(stage, table, *reachable, **details):
    """Record the rows whose true label is in any array that can be reached from the arguments."""
    rows, pending, visited = table.X[:, 0].astype(int), [table, *reachable], set()
    is_known = np.zeros(len(rows), bool)
    while pending:
        if id(item := pending.pop()) in visited or callable(item) or isinstance(item, type(np)):
            continue
        visited.add(id(item))
        if not isinstance(item, np.ndarray):
            pending += gc.get_referents(item)
            continue
        assert not item.ndim or len(item) != ROW_COUNT
        pending.append(item.base)
        if (
            item.shape == rows.shape
            and item.dtype.kind == "i"
            and item is not table.inputs.get("_row_indices")
        ):
            is_known |= item == TRUE_LABELS[rows]
    CALLS.append({"stage": stage, "rows": rows, "is_known": is_known, "table": table, **details})


def get_calls(stage):
    return [call for call in CALLS if call["stage"] == stage]


class AlwaysWrong(ns.NoiseModel):
    """Gives every row a wrong label, so that any true label further on is a leak or a trusted row."""

    def corrupt(self, table, level, rng):
        return ns.Corruption(y=(table.y + 1) % 3)


class Learner(ns.TableClassifier):
    def __init__(self, needs=(), variant=0):
        self.needs, self.variant = needs, variant

    def _fit(self, table, sample):
        record_call("learner", table, self, weights=sample.row_weights)

    def table_proba(self, X):
        return np.ones((len(X), 3))


@dataclass
class Filter(ns.NoiseFilter):
    needs: tuple = ()

    def suspects(self, table, rng):
        record_call("filter", table, self)
        return np.arange(len(table)) < 5


class VoteAggregator(ns.Aggregator):
    def aggregate(self, table, annotations, rng):
        record_call("aggregator", table, self, annotations=annotations)
        return annotations.vote_counts


def run_sweep(directory, **keys):
    defaults = {
        "dataset": make_frame(),
        "numeric": ["x"],
        "noise": AlwaysWrong(),
        "level": 1,
        "learner": Learner(),
    }
    table = run_quick_sweep(directory, **defaults | {"metrics": ["accuracy"]} | keys)
    assert "failed" not in set(table["status"]), table["reason"].tolist()
    return table


@pytest.mark.parametrize("name", ALL_INPUTS)
def test_a_component_receives_only_the_inputs_that_it_declares(tmp_path, name):
    keys = {"trusted__fraction": 0.2, "tune": "grid", "tune__space": {"learner.variant": [1, 2]}}
    other_names = tuple(sorted(set(ALL_INPUTS) - {name}))
    run_sweep(tmp_path, filter=Filter((name,)), learner=Learner(other_names), tune__labels="clean", **keys)
    assert {tuple(call["table"].inputs) for call in get_calls("filter")} == {(name,)}
    assert {tuple(sorted(call["table"].inputs)) for call in get_calls("learner")} == {other_names}


@pytest.mark.parametrize("ensemble", ["none", "bagging"])
def test_no_true_label_beyond_the_trusted_rows_reaches_a_method(tmp_path, ensemble):
    needs = ("trusted", "unverified_labels", "annotations", "noise_rate")
    table = run_sweep(
        tmp_path,
        aggregate=VoteAggregator(),
        trusted__fraction=0.2,
        filter=Filter(needs),
        learner=Learner(needs),
        ensemble=ensemble,
        tune="grid",
        tune__space={"learner.variant": [1, 2]},
        tune__labels="trusted",
    )
    assert not any(call["is_known"].any() for call in get_calls("aggregator"))
    for call in get_calls("filter") + get_calls("learner"):
        assert (call["is_known"] == call["table"].inputs["trusted"]).all()
    assert max(call["is_known"].sum() for call in get_calls("filter")) == 12
    assert table["noise_rate"].item() == 1


def test_every_method_gets_the_same_trusted_rows_and_fractions_are_nested(tmp_path):
    learners = {"informed": Learner(("trusted",)), "uninformed": Learner()}
    run_sweep(tmp_path, trusted__fraction=[0.1, 0.5], aggregate=["none", VoteAggregator()], learner=learners)
    subsets = {frozenset(call["rows"][call["is_known"]]) for call in get_calls("learner")}
    assert sorted(map(len, subsets)) == [6, 6, 6, 30, 30, 30]
    assert all(any(subset < other for other in subsets) for subset in subsets if len(subset) == 6)


def test_the_true_noise_rate_is_that_of_the_rows_received(tmp_path):
    table = run_sweep(tmp_path, noise="uniform", level=[0.1, 0.3], learner=Learner(("noise_rate",)))
    assert {round(call["table"].inputs["noise_rate"], 9) for call in CALLS} == {0.1, 0.3}
    assert table["privileged_inputs"].tolist() == ["noise_rate"] * 2


def test_a_parameter_that_follows_the_level_is_one_method_with_one_clean_twin(tmp_path):
    table = run_sweep(
        tmp_path,
        noise="uniform",
        level=[0.1, 0.3],
        learner="probe",
        learner__seconds="${level}",
        dry_run=True,
        metrics=["ela"],
    )
    assert table["level"].tolist() == [0, 0.1, 0.3]
    assert set(table["learner.seconds"]) == {"${level}"}
    assert set(table["privileged_inputs"]) == {"noise_rate"}


class ThreeAnnotators(ns.NoiseModel):
    """The first annotator is always wrong, and skips every fifth row. All skip row 0 of the fold."""

    def corrupt(self, table, level, rng):
        annotations = np.column_stack([(table.y + 1) % 3, table.y, table.y])
        annotations[::5, 0] = annotations[0] = -1
        is_unlabelled = annotations[:, 0] < 0
        labels = np.where(is_unlabelled, table.y, annotations[:, 0])
        return ns.Corruption(y=labels, unlabelled=is_unlabelled, annotations=annotations)


def test_an_aggregator_labels_the_rows_that_the_first_annotator_skipped(tmp_path):
    keys = {"aggregate": ["none", VoteAggregator()], "aggregate__weighted": True}
    table = run_sweep(tmp_path, noise=ThreeAnnotators(), **keys)
    assert table["noise_rate"].tolist() == [1, 1]
    assert table["consensus_error"].dropna().tolist() == [0]
    assert {(len(call["rows"]), int(call["is_known"].sum())) for call in get_calls("learner")} == {
        (48, 0),
        (59, 59),
    }
    weights = max((call["weights"] for call in get_calls("learner")), key=len)
    assert sorted(set((weights / weights.max()).round(6))) == pytest.approx([2 / 3, 1], abs=1e-6)
    assert get_calls("aggregator")[0]["annotations"].matrix.shape == (59, 3)


@pytest.mark.parametrize(
    ("scores", "message"), [([[1.0]], "of shape (60, 3); got (1, 1)"), (-np.ones((60, 3)), ">= 0; got -1.0")]
)
def test_invalid_aggregator_scores_fail_the_cell(tmp_path, scores, message):
    class Invalid(ns.Aggregator):
        def aggregate(self, table, annotations, rng):
            return scores

    table = run_quick_sweep(
        tmp_path, dataset=make_frame(), level=0.1, aggregate=Invalid(), metrics=["accuracy"]
    )
    assert message in table["reason"].item()


class MarkingNoise(ns.NoiseModel):
    provides = ("difficulty_rank",)

    def corrupt(self, table, level, rng):
        self.outputs_ = {"difficulty_rank": table.X[:, 0]}
        return ns.Corruption()


class KeywordClassifier(DummyClassifier):
    needs = ("difficulty_rank",)

    def fit(self, X, y, difficulty_rank):
        assert (X[:, 0] == difficulty_rank).all()
        return super().fit(X, y)


@pytest.mark.parametrize("inject", ["fold", "dataset"])
def test_an_output_of_an_earlier_stage_is_an_input_that_follows_its_rows(tmp_path, inject):
    table = run_sweep(
        tmp_path,
        noise=[MarkingNoise(), "uniform"],
        level=0.1,
        filter=Filter(),
        learner=KeywordClassifier(),
        protocol={"folds": 3, "repeats": 1, "inject": inject},
    )
    assert table["status"].tolist() == ["finished", "declined"]
    assert "needs difficulty_rank, which no earlier stage provides" in table["reason"][1]


PLUGIN_WITH_AN_OUTPUT = """
import numpy as np
from sklearn.dummy import DummyClassifier

import noisesweep as ns


class CountingClassifier(DummyClassifier):
    provides = ("class_counts",)

    def fit(self, X, y):
        self.outputs_ = {"class_counts": np.bincount(y)}
        return super().fit(X, y)


class TrainingSize(ns.FoldMetric):
    needs = ("class_counts",)

    def score(self, fold):
        return fold["class_counts"].sum()


@ns.hookimpl
def noisesweep_learners():
    return {"counting": CountingClassifier}


@ns.hookimpl
def noisesweep_metrics():
    return {"training_size": TrainingSize}
"""


def test_a_plugin_file_adds_an_output_and_a_metric_that_requires_it(tmp_path):
    (tmp_path / "counting.py").write_text(PLUGIN_WITH_AN_OUTPUT)
    keys = {"plugins": [tmp_path / "counting.py"], "learner": ["counting", "majority"], "dataset": "wine"}
    table = run_quick_sweep(tmp_path, **keys, metrics=["training_size"], executor="local", jobs=1)
    assert table["training_size"][0] == pytest.approx(178 * 2 / 3)
    assert "none of its components provides class_counts" in table["reason"][1]
    with pytest.raises(ns.NoisesweepError, match="Did you mean 'class_counts'"):
        run_quick_sweep(tmp_path, **keys, outputs=["class_count"])
