import shutil

import numpy as np
import pytest
from sweeping import PROBES, assert_same_scores, read_log_lines, run_quick_sweep

import noisesweep as ns


@pytest.fixture
def count_fits(probe_log):
    """Return a function that counts the fits since its last call."""

    def count_fits():
        fit_count = len(read_log_lines(probe_log, "fit "))
        probe_log.unlink(missing_ok=True)
        return fit_count

    return count_fits


def write_iris(path, first_value=5.1):
    iris = ns.load_dataset("iris")
    frame = iris.X.assign(species=iris.y)
    frame.iloc[0, 0] = first_value
    frame.to_csv(path, index=False)
    return path


def test_only_new_cells_are_computed(tmp_path, count_fits):
    first_table = run_quick_sweep(tmp_path, level=[0.15])
    assert count_fits() == 6
    assert_same_scores(run_quick_sweep(tmp_path, level=[0.1 + 0.05], jobs=7), first_table)
    assert count_fits() == 2  # One fold of each cell is verified.
    assert len(run_quick_sweep(tmp_path, level=[0.3, 0.15], learner=["majority", "probe"])) == 6
    assert count_fits() == 2 + 3
    run_quick_sweep(tmp_path, level=[0.15], force=True)
    assert count_fits() == 6


def test_new_metric_needs_no_refit(tmp_path, count_fits):
    run_quick_sweep(tmp_path / "old", level=0.2)
    count_fits()
    added_table = run_quick_sweep(tmp_path / "old", level=0.2, metrics=["kappa", "ela"])
    assert count_fits() == 2  # One fold of each cell is verified.
    assert_same_scores(added_table, run_quick_sweep(tmp_path / "new", level=0.2, metrics=["kappa", "ela"]))


def test_moved_file_is_reused_and_changed_file_is_not(tmp_path, count_fits):
    old_table = run_quick_sweep(tmp_path, dataset=write_iris(tmp_path / "flowers.csv"))
    count_fits()
    moved_table = run_quick_sweep(
        tmp_path, dataset=shutil.move(tmp_path / "flowers.csv", tmp_path / "other.csv")
    )
    assert (count_fits(), moved_table["dataset"].item(), moved_table["cell"].item()) == (
        1,
        "other",
        old_table["cell"].item(),
    )
    changed_table = run_quick_sweep(tmp_path, dataset=write_iris(tmp_path / "other.csv", first_value=5.2))
    assert count_fits() == 3
    cells_by_dataset = ns.load_results(tmp_path, sweep="all").set_index("dataset")["cell"].to_dict()
    assert cells_by_dataset == {"flowers": old_table["cell"].item(), "other": changed_table["cell"].item()}


def test_plugin_edit_reruns_only_its_cells(tmp_path, count_fits, capsys):
    plugin = tmp_path / "mine.py"
    plugin.write_text(PROBES.read_text())
    keys = {"plugins": [plugin], "learner": ["probe", "majority"]}
    run_quick_sweep(tmp_path, **keys)
    plugin.write_text(PROBES.read_text().replace("argmin", "argmax"))
    edited_table = run_quick_sweep(tmp_path, **keys)
    assert "2 cells: 1 new, 1 reused" in capsys.readouterr().out
    assert_same_scores(ns.load_results(tmp_path, sweep="all"), edited_table)


def test_dry_run_counts_cells_and_writes_nothing(tmp_path, capsys, count_fits):
    run_quick_sweep(tmp_path / "none", dry_run=True)
    assert not (tmp_path / "none").exists()
    frame = ns.load_dataset("iris").X.assign(kind=["x", "y"] * 75, label=np.repeat(["a", "b"], 75))
    run_quick_sweep(tmp_path, dataset=frame)
    count_fits()
    run_quick_sweep(
        tmp_path, dataset=frame, noise=["uniform", "neighborwise"], level=[0.1, 0.2], dry_run=True
    )
    assert "5 cells: 2 new, 1 reused, 2 declined." in capsys.readouterr().out
    assert count_fits() == 0
    assert len(ns.load_results(tmp_path)) == 1
