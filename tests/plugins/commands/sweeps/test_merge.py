import shutil

import pandas as pd
import pytest
from mlflow_sync import execute_script, list_sweep_ids
from stored_sweeps import STORE_FIXTURES, add_sweep, dump_store, read_files, set_tracking, write_plugin
from sweeping import assert_same_scores, run_quick_sweep

import noisesweep as ns
from noisesweep.cells.packed_arrays import pack_arrays, unpack_arrays
from noisesweep.store.store import Store

GRID = {"dataset": ["iris", "wine"], "learner": ["majority", "naive_bayes"], "seed": [0, 1]}


def load_folds(results_directory, sweep):
    folds = ns.load_results(results_directory, sweep=sweep, folds=True)
    return folds.sort_values(["cell", "repeat", "fold"], ignore_index=True)


def build_tables(results_directory):
    """Return the files of all the report's tables but those of timings."""
    page = ns.report_sweep(results_directory, sweep="all")
    return {name: text for name, text in read_files(page.parent / "tables").items() if "_seconds" not in name}


@pytest.fixture(scope="module")
def whole_tables(tmp_path_factory):
    add_sweep(directory := tmp_path_factory.mktemp("whole"), **GRID)
    return build_tables(directory)


@pytest.mark.parametrize("key", GRID)
def test_merged_halves_give_the_tables_of_the_whole(run_cli, tmp_path, whole_tables, key):
    for name, value in zip("ba", GRID[key], strict=True):
        add_sweep(tmp_path / name, **GRID | {key: value})
    output = run_cli("sweeps", "merge", "a", "b")
    assert "noisesweep report --sweep all" in output
    assert len(whole_tables) > 10
    assert build_tables(tmp_path / "results") == whole_tables


def test_merge_is_idempotent_and_does_not_change_its_sources(run_cli, tmp_path):
    add_sweep(tmp_path / "a")
    for name in ("format_1", "format_2"):
        shutil.copytree(STORE_FIXTURES / name, tmp_path / name)
    sources = {name: read_files(tmp_path / name) for name in ("format_1", "format_2", "a")}
    run_cli("sweeps", "merge", *sources, "--keep-both")
    content = dump_store(tmp_path / "results")
    assert run_cli("sweeps", "merge", *sources).count("0 sweeps merged") == 3
    assert dump_store(tmp_path / "results") == content
    assert {name: read_files(tmp_path / name) for name in sources} == sources
    for name in sources:
        for sweep_id in list_sweep_ids(tmp_path / name):
            pd.testing.assert_frame_equal(load_folds("results", sweep_id), load_folds(name, sweep_id))


def test_merge_adds_outputs_to_a_shared_cell_and_makes_it_reusable(run_cli, tmp_path, capsys):
    add_sweep(tmp_path / "results")
    sweep_id = add_sweep(tmp_path / "a", outputs=["probabilities"], metrics=["accuracy", "ela", "auc"])
    run_cli("sweeps", "merge", "a")
    pd.testing.assert_frame_equal(ns.load_predictions(sweep=sweep_id), ns.load_predictions("a"))
    assert_same_scores(ns.load_results(sweep=sweep_id), ns.load_results("a"))
    add_sweep(tmp_path / "results", outputs=["probabilities"])
    assert "0 new, 2 reused" in capsys.readouterr().out


def test_merge_completes_the_cells_of_an_earlier_merge(run_cli, tmp_path):
    add_sweep(tmp_path / "a")
    shutil.copytree("a", "unfinished")
    script = (
        "DELETE FROM scores; DELETE FROM folds WHERE split; UPDATE cells SET status = 'pending', attempt = 0"
    )
    execute_script("unfinished/store.db", script)
    for name in ("unfinished", "a", "unfinished"):
        run_cli("sweeps", "merge", name)
    pd.testing.assert_frame_equal(load_folds("results", "all"), load_folds("a", None))


def test_other_library_versions_and_metric_digests_lose_no_score(run_cli, tmp_path):
    add_sweep(tmp_path / "a", dataset="wine")
    execute_script("a/store.db", """UPDATE stamps SET stamps = replace(stamps, '"numpy ', '"numpy 0')""")
    add_sweep(tmp_path / "a", dataset="wine")  # The metrics now have other digests than in a new store.
    execute_script("a/store.db", """UPDATE stamps SET stamps = replace(stamps, '"scipy ', '"scipy 0')""")
    add_sweep(tmp_path / "results")
    assert "different libraries: " in run_cli("sweeps", "merge", "a")
    table = ns.load_results(sweep="all")
    assert sorted(table["dataset"]) == ["iris", "iris", "wine", "wine"]
    assert table[["accuracy", "ela"]].notna().all(axis=None)


def test_different_results_of_one_cell_are_a_conflict(run_cli, tmp_path):
    sweep_id = add_sweep(tmp_path / "results")
    add_sweep(tmp_path / "a")
    with Store("a") as store:
        ((row_id, blob),) = store.query("SELECT rowid, outputs FROM folds LIMIT 1")
        arrays = unpack_arrays(blob)
        blob = pack_arrays(arrays | {"predicted": (arrays["predicted"] + 1) % 3})
        store.query("UPDATE folds SET outputs = ? WHERE rowid = ?", blob, row_id)
    content, predictions = dump_store(tmp_path / "results"), ns.load_predictions()
    assert "majority' has other results" in run_cli("sweeps", "merge", "a", code=2)
    assert dump_store(tmp_path / "results") == content

    assert f"{sweep_id} as {sweep_id}-2" in run_cli("sweeps", "merge", "a", "--keep-both")
    pd.testing.assert_frame_equal(ns.load_predictions(sweep=sweep_id), predictions)
    assert ns.load_predictions(sweep=f"{sweep_id}-2")["predicted"].equals(
        ns.load_predictions("a")["predicted"]
    )
    assert "leaves out 1 cell that" in ns.load_report(sweep="all").notes[0]
    run_cli("sweeps", "merge", "results", "--results-dir", "a", "--keep-both")
    assert "0 sweeps merged" in run_cli("sweeps", "merge", "a")
    assert add_sweep(tmp_path / "results") == sweep_id


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"learner": "constant"}, "learner=constant has other code"),
        ({"metrics": ["offset"]}, "metric 'offset'"),
    ],
)
def test_one_name_for_different_code_is_a_conflict(run_cli, tmp_path, keys, message):
    for name, label, seed in (("a", 0, 0), ("b", 1, 1), ("c", 0, 1)):
        add_sweep(tmp_path / name, plugins=[write_plugin(tmp_path / name, label)], seed=seed, **keys)
    assert message in run_cli("sweeps", "merge", "a", "b", code=2)
    assert list_sweep_ids("results") == []
    run_cli("sweeps", "merge", "a", "c")


def test_one_name_for_different_metric_parameters_is_a_conflict(run_cli, tmp_path):
    for name, bins in (("a", 5), ("b", 10)):
        add_sweep(
            tmp_path / name, seed=bins, metrics=["calibration_error"], metric__calibration_error__bins=bins
        )
    assert "metric 'calibration_error' has other" in run_cli("sweeps", "merge", "a", "b", code=2)


def test_one_name_for_different_data_is_a_conflict(run_cli, tmp_path):
    add_sweep(tmp_path / "a", dataset={"survey": "iris"})
    add_sweep(tmp_path / "b", dataset={"survey": "wine"})
    other_id = add_sweep(tmp_path / "b", dataset="wine")
    assert "data set 'survey' has other data" in run_cli("sweeps", "merge", "a", "b", code=2)
    run_cli("sweeps", "merge", "a")
    run_cli("sweeps", "merge", "b", "--sweep", other_id)
    assert set(ns.load_results(sweep="all")["dataset"]) == {"survey", "wine"}


def test_merged_sweeps_are_local_and_private_ones_stay_private(run_cli, tmp_path):
    tracked_id = add_sweep(tmp_path / "a")
    set_tracking(tmp_path / "a", f"sqlite:///{tmp_path}/server.db")
    private_id = add_sweep(tmp_path / "a", seed=1)
    run_cli("sweeps", "merge", "a")
    run_cli("export", "results.csv")
    assert not (tmp_path / "server.db").exists()
    content = (tmp_path / "results" / "mlflow.db").read_bytes()
    assert (tracked_id.encode() in content, private_id.encode() in content) == (True, False)


def test_merge_rejects_invalid_sources(run_cli, tmp_path):
    run_quick_sweep(tmp_path / "study" / "results")
    assert "Did you mean study/results?" in run_cli("sweeps", "merge", "study", code=2)
    assert "nope" in run_cli("sweeps", "merge", "study/results", "--sweep", "nope", code=2)
    content = (tmp_path / "study" / "results" / "store.db").read_bytes()
    for damaged_content in (b"not a database" * 100, content[:-4096] + bytes(4096)):
        (tmp_path / "study" / "store.db").write_bytes(damaged_content)
        assert "study/store.db is damaged" in run_cli("sweeps", "merge", "study/results", "study", code=2)
    assert not (tmp_path / "results").exists()
    output = run_cli("sweeps", "merge", "study/results", "--results-dir", "study/results", code=2)
    assert "both a source and the destination" in output


def test_several_sweeps_can_be_selected(run_cli, tmp_path):
    first_id, _, last_id = (add_sweep(tmp_path / "results", seed=seed) for seed in range(3))
    for selection in (f"{last_id},{first_id}", [first_id, last_id]):
        assert ns.load_results(sweep=selection)["seed"].tolist() == [0, 0, 2, 2]
    assert "Wrote 4 rows" in run_cli("export", "out.csv", "--sweep", f"{first_id}, {last_id}")
    assert "nope" in run_cli("export", "out.csv", "--sweep", f"{first_id},nope", code=2)
    with Store("results") as store:
        assert store.get_report_directory([last_id, first_id]) == store.get_report_directory(
            f"{first_id},{last_id}"
        )
