import math
import os

import pytest
from mlflow import MlflowClient
from mlflow_sync import create_external_database, list_sweep_ids, sync_and_list_runs, synchronize
from sweeping import PROBES, run_quick_sweep

import noisesweep as ns
from noisesweep.plugins.tracking import synchronizer
from noisesweep.plugins.tracking.bulk import BulkWriter
from noisesweep.plugins.tracking.curves import _format_chart_title
from noisesweep.plugins.tracking.destination import format_sqlite_uri
from noisesweep.store.tracking import SyncLog

METRIC_PLUGIN_TEMPLATE = """
import noisesweep as ns
class Custom(ns.FoldMetric):
    def score(self, fold):
        return {}
@ns.hookimpl
def noisesweep_metrics():
    return {{"custom": Custom}}
"""


class InfiniteMetric(ns.FoldMetric):
    def score(self, fold):
        return math.inf


def read_curve_points(results_directory, uri=None):
    """Return the last sweep's curves as {(method, metric name, level): value}."""
    runs = sync_and_list_runs(results_directory, uri, "curve")
    client, curve_points = MlflowClient(uri or format_sqlite_uri(results_directory / "mlflow.db")), {}
    sweep_tag = f"noisesweep.sweep.{list_sweep_ids(results_directory)[-1]}"
    for run in (run for run in runs if sweep_tag in run.data.tags):
        history = {name: client.get_metric_history(run.info.run_id, name) for name in run.data.metrics}
        levels = {point.step: point.value for point in history.pop("level")}
        for name, points in history.items():
            assert len({point.step for point in points}) == len(points)
            curve_points |= {(run.info.run_name, name, levels[point.step]): point.value for point in points}
    return curve_points


def test_bulk_and_client_writers_produce_equal_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_quick_sweep(tmp_path, level=0.2, learner__act=["fit", "raise"], metrics=["ela", InfiniteMetric()])
    external_uri = create_external_database(tmp_path / "other.db")

    def describe_runs(uri, kind):
        return {
            run.info.run_name: (
                run.info.status,
                run.info.end_time - run.info.start_time,
                run.data.to_dictionary(),
            )
            for run in sync_and_list_runs(tmp_path, uri, kind)
        }

    for kind, run_count in (("cell", 4), ("curve", 2)):
        assert len(describe_runs(None, kind)) == run_count
        assert describe_runs(None, kind) == describe_runs(external_uri, kind)


def test_untested_schema_uses_client_writer(tmp_path, monkeypatch):
    run_quick_sweep(tmp_path)
    monkeypatch.setattr(synchronizer, "TESTED_SCHEMA_REVISIONS", set())
    monkeypatch.setattr(synchronizer, "BulkWriter", None)
    assert len(sync_and_list_runs(tmp_path, None)) == 1


def test_5000_cells_produce_5000_rows_and_runs(tmp_path):
    table = run_quick_sweep(
        tmp_path,
        learner="majority",
        level=[index / 5000 for index in range(5000)],
        protocol={"folds": 2, "repeats": 1},
    )
    assert len(table) == len(ns.load_results(tmp_path)) == 5000
    runs = sync_and_list_runs(tmp_path, None)
    assert sorted(run.data.tags["noisesweep.key"] for run in runs) == sorted(table["cell"])


@pytest.mark.parametrize("call_count", [1, 2, 3, 4, 5])
def test_interrupted_sync_resumes_with_one_terminated_run_per_cell(tmp_path, monkeypatch, uri, call_count):
    table = run_quick_sweep(tmp_path, level=[0.1, 0.2])
    write_records, allowed_calls = SyncLog.write_records, iter(range(call_count - 1))

    def write_or_interrupt(*arguments):
        if next(allowed_calls, None) is None:
            raise KeyboardInterrupt
        write_records(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SyncLog, "write_records", write_or_interrupt)
        synchronize(tmp_path, uri)
    runs = sync_and_list_runs(tmp_path, uri)
    assert [run.info.status for run in runs] == ["FINISHED"] * 3
    assert sorted(run.data.metrics["ela"] for run in runs) == sorted(table["ela"])
    assert len(sync_and_list_runs(tmp_path, uri, "curve")) == 1


def test_run_metric_equals_export_after_each_edit_of_metric_source(tmp_path, uri):
    for index, source in enumerate(["0.25", "0.75", "0.25", "1 / 0", "0.75"]):
        (plugin_path := tmp_path / str(index) / "custom.py").parent.mkdir()
        plugin_path.write_text(METRIC_PLUGIN_TEMPLATE.format(source))
        exported_score = run_quick_sweep(tmp_path, plugins=[PROBES, plugin_path], metrics=["custom"])[
            "custom"
        ].item()
        assert exported_score == pytest.approx(math.nan if "/" in source else float(source), nan_ok=True)
        (run,) = sync_and_list_runs(tmp_path, uri)
        assert run.data.metrics.get("custom", math.nan) == pytest.approx(exported_score, nan_ok=True)


def test_reused_cell_is_tagged_with_each_sweep_and_keeps_its_note(tmp_path, uri):
    run_quick_sweep(tmp_path, level=[0, 0.1])
    first_id, client = list_sweep_ids(tmp_path)[-1], None
    for run in sync_and_list_runs(tmp_path, uri):
        client = client or MlflowClient(uri or format_sqlite_uri(tmp_path / "mlflow.db"))
        client.set_tag(run.info.run_id, "mlflow.note.content", "custom")
    table = run_quick_sweep(tmp_path, level=[0, 0.2])
    second_id = list_sweep_ids(tmp_path)[-1]
    runs = {run.data.params["level"]: run.data.tags for run in sync_and_list_runs(tmp_path, uri)}
    cell_keys = [tags["noisesweep.key"] for tags in runs.values() if f"noisesweep.sweep.{second_id}" in tags]
    assert sorted(cell_keys) == sorted(table["cell"])
    assert runs["0.0"][f"noisesweep.sweep.{first_id}"] == "cell"
    assert runs["0.0"]["noisesweep.sweep"] == first_id
    assert runs["0.0"]["mlflow.note.content"] == "custom"


def test_unchanged_runs_are_not_rewritten(tmp_path, monkeypatch):
    run_quick_sweep(tmp_path, level=0.2)
    synchronize(tmp_path)
    run_quick_sweep(tmp_path, level=0.2)
    monkeypatch.setattr(BulkWriter, "write_runs", None)
    assert synchronize(tmp_path) == synchronizer.SyncResult(experiment_id="1")


def test_runs_have_unique_names_and_cpu_time_as_duration(tmp_path):
    overrides = {"filter": "first_ten", "level": 0.25, "metrics": ["accuracy"], "seed": [0, 1]}
    run_quick_sweep(
        tmp_path, protocol={"folds": [2, 3], "repeats": 1, "inject": ["fold", "dataset"]}, **overrides
    )
    runs = sync_and_list_runs(tmp_path, None)
    assert len({run.info.run_name for run in runs}) == 8
    for run in runs:
        assert run.info.run_name.startswith("probe + first_ten | uniform 0.25 | iris | ")
        fold_seconds = run.data.metrics["fit_seconds"] + run.data.metrics["predict_seconds"]
        expected = math.ceil(fold_seconds * int(run.data.params["protocol.folds"]) * 1000)
        assert run.info.end_time - run.info.start_time == expected > 0


def test_curve_equals_mean_of_exported_scores(tmp_path, uri):
    overrides = {
        "dataset": ["iris", "wine"],
        "learner": ["probe", "majority"],
        "noise": ["uniform", "lowest"],
    }
    table = run_quick_sweep(tmp_path, level=[0, 0.101, 0.102], seed=[0, 1], metrics=["accuracy"], **overrides)
    expected = {
        (learner, f"accuracy/{noise}", level): cells["accuracy"].mean()
        for noise in overrides["noise"]
        for (learner, level), cells in table[table["noise"].isin([noise, "none"])].groupby(
            ["learner", "level"]
        )
    }
    assert len(expected) == 12
    assert read_curve_points(tmp_path, uri) == pytest.approx(expected)


class FailsOnWine(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        assert table.X.shape[1] == 4 or level < 0.2 or "PROBE_HEALED" in os.environ
        return ns.Corruption(y=table.y)


def test_curve_omits_and_names_dataset_with_missing_point(tmp_path, monkeypatch, uri):
    overrides = {"dataset": ["iris", "wine"], "noise": {"failing": FailsOnWine()}, "level": [0, 0.1, 0.2]}
    for datasets, title in (
        (["iris"], "accuracy/failing without wine"),
        (["iris", "wine"], "accuracy/failing"),
    ):
        table = run_quick_sweep(tmp_path, metrics=["accuracy"], **overrides)
        means = table[table["dataset"].isin(datasets)].groupby("level")["accuracy"].mean()
        expected = {("probe", title, level): mean for level, mean in means.items()}
        assert read_curve_points(tmp_path, uri) == pytest.approx(expected)
        monkeypatch.setenv("PROBE_HEALED", "1")


def test_curve_counts_dataset_copies_once(tmp_path):
    datasets = {"iris": "iris", "wine": "wine", "wine_copy": ns.load_dataset("wine")}
    table = run_quick_sweep(tmp_path, dataset=datasets, level=[0, 0.2], metrics=["accuracy"])
    means = table[table["dataset"] != "wine_copy"].groupby("level")["accuracy"].mean()
    assert read_curve_points(tmp_path) == pytest.approx(
        {("probe", "accuracy/uniform", level): mean for level, mean in means.items()}
    )


def test_chart_title_counts_omitted_datasets_that_do_not_fit():
    title = _format_chart_title("accuracy/uniform", [f"data/set, {index:02}" for index in range(40)])
    assert title.startswith("accuracy/uniform without data set 00 and data set 01 and ")
    assert title.count("data set") + int(title.split()[-2]) == 40
    assert len(title) < 250


def test_reused_cell_is_found_under_the_names_of_the_later_sweep(tmp_path, uri):
    wine = ns.load_dataset("wine")
    run_quick_sweep(tmp_path, dataset={"pilot": wine})
    synchronize(tmp_path, uri)
    first_key = ns.load_results(tmp_path)["cell"].item()
    run_quick_sweep(tmp_path, dataset={"pilot": wine}, learner__act=["fit", "raise"])
    table = run_quick_sweep(tmp_path, dataset={"final": wine})
    assert table["cell"].item() == first_key
    runs = [run for run in sync_and_list_runs(tmp_path, uri) if run.data.tags["noisesweep.key"] == first_key]
    sweep_tag = f"noisesweep.sweep.{list_sweep_ids(tmp_path)[-1]}"
    actual = {
        (*run.info.run_name.split(" | ")[::2], run.data.params["dataset"], sweep_tag in run.data.tags)
        for run in runs
    }
    assert actual == {("probe(act=fit)", "pilot", "pilot", False), ("probe", "final", "final", True)}
