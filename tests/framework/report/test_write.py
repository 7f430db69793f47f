import contextvars
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from manual import read_code_blocks
from sweeping import run_quick_sweep
from synthetic_results import DATASETS, make_cells, make_folds, read_csv_table, read_findings, read_html_rows

import noisesweep as ns
from noisesweep import NoisesweepError
from noisesweep.cli import main
from noisesweep.plugins.report_sections import follower
from noisesweep.report import ReportInput, write_csv, write_report

PLUGIN = '''
import noisesweep as ns
from noisesweep.report import Figure, Section, Table


class Worst(ns.ReportSection):
    """Each method's lowest accuracy."""

    def build(self, results):
        worst = results.cells.groupby("method")["accuracy"].min().reset_index()
        return Section("Worst cases", [Table.of("worst", "Lowest accuracy", worst)], findings=["<i>Hi</i>"])


class Broken(ns.ReportSection):
    def build(self, results):
        return 1 / 0


class Smudge(ns.ReportSection):
    def build(self, results):
        return Section("Smudge", [Figure("smudge", "", lambda: [][0])])


class Kept(ns.TwinMetric):
    """The share of the clean accuracy that is kept."""

    higher_is_better = True

    def compare(self, noisy, clean):
        return noisy / clean


@ns.hookimpl
def noisesweep_report_sections():
    return {"worst": Worst, "broken": Broken, "smudge": Smudge}


@ns.hookimpl
def noisesweep_metrics():
    return {"kept": Kept}
'''


def make_cells_without_figures(**options):
    return make_cells(("a", "b"), levels=(), **options)


def test_a_plugin_file_adds_a_section_and_a_twin_metric(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(PLUGIN)
    cells = make_cells(levels=(0.2,))[["dataset", "noise", "level", "learner", "accuracy", "rla"]]
    write_csv(cells, tmp_path / "t.csv")
    arguments = ["--from", tmp_path / "t.csv", "--out", tmp_path / "out", "--plugins", tmp_path / "mine.py"]
    assert contextvars.copy_context().run(main, ["report", *map(str, arguments)]) == 0
    page = tmp_path / "out" / "report.html"
    worst = cells.groupby("learner").accuracy.min()
    assert read_html_rows(page, "worst") == [[method, f"{score:.4f}"] for method, score in worst.items()]
    assert read_csv_table(page, "worst").accuracy.tolist() == pytest.approx(worst.tolist())
    assert "<i>Hi</i>" in read_findings(page)
    assert "The section 'broken' failed: ZeroDivisionError" in read_findings(page)
    assert "The section 'broken' failed" in capsys.readouterr().err
    assert "failed: IndexError" in page.read_text(encoding="utf-8").partition("smudge-figure")[2]
    losses = cells.query("level > 0").groupby("learner", sort=False).rla.mean()
    assert read_csv_table(page, "mean_kept")["20%"].tolist() == pytest.approx((1 - losses).tolist())
    assert "The share of the clean accuracy that is kept." in page.read_text(encoding="utf-8")
    assert (page.parent / "figures" / "kept_boxes.pdf").exists()


def test_write_report_replaces_only_files_in_its_manifest(tmp_path):
    def write_small_report(**options):
        write_report(
            ReportInput(make_cells_without_figures(learners=("tree",), **options), {"accuracy": True}),
            tmp_path,
        )

    write_small_report(ensembles=("none", "bagging"))
    (tmp_path / "tables" / "mine.csv").write_text("mine")
    write_small_report()
    assert not (tmp_path / "tables" / "ensemble_accuracy.csv").exists()
    (tmp_path / "tables" / "ensemble_accuracy.csv").write_text("mine")
    with pytest.raises(NoisesweepError, match="not from an earlier report"):
        write_small_report(ensembles=("none", "bagging"))
    contents = {(tmp_path / "tables" / f"{name}.csv").read_text() for name in ("mine", "ensemble_accuracy")}
    assert contents == {"mine"}


def test_page_lists_all_versions_and_omits_memory_addresses(tmp_path):
    versions = {f"library{number}": f"{number}.0" for number in range(30)}
    command = f"ns.sweep(metrics=[{object()!r}, {read_findings}])"
    source = ReportInput(make_cells_without_figures(), {"accuracy": True}, command=command, config=command)
    page = write_report(replace(source, versions=versions, title="mine & yours"), tmp_path).read_text("utf-8")
    assert all(f"{name} {version}" in page for name, version in versions.items())
    assert "&lt;object object&gt;" in page
    assert " at 0x" not in page
    assert "<title>noisesweep report: mine &amp; yours</title>" in page


def test_tables_do_not_depend_on_the_order_of_cells_folds_or_columns(write_tables):
    cells = make_cells(DATASETS[:5], ("u", "v"), ensembles=("none", "bag"), filters=("none", "f", "oracle"))
    variants = [cells.assign(**{"learner.depth": depth, "learner.alpha": depth}) for depth in (2, 10)]
    cells = pd.concat(
        [variant.assign(seed=seed) for variant in variants for seed in (0, 1)], ignore_index=True
    )
    errors = np.random.default_rng(0).normal(0, 0.01, len(cells))
    cells, folds = make_folds(cells.assign(cell=cells.index.astype(str), accuracy=cells.accuracy + errors))

    def write_files(directory, cells, folds):
        tables = write_tables(cells, directory=directory, folds=lambda: folds).parent / "tables"
        return {path.name: path.read_bytes() for path in [*tables.iterdir(), tables.with_name("report.html")]}

    columns = [*cells.columns[:-2], "learner.alpha", "learner.depth"]
    shuffled_files = write_files("shuffled", cells.sample(frac=1, random_state=0)[columns], folds[::-1])
    assert shuffled_files == write_files("original", cells, folds)


def test_loaded_report_has_method_names_and_survives_an_export_by_fold(tmp_path):
    run_quick_sweep(
        tmp_path, dataset=["iris", "wine"], level=0.2, learner="knn", learner__n_neighbors=[1, 15]
    )
    source = ns.load_report(tmp_path)
    assert set(source.cells["method"]) == {"knn (n_neighbors=1)", "knn (n_neighbors=15)"}
    write_csv(ns.load_results(tmp_path, folds=True), tmp_path / "folds.csv")
    assert main(["report", "--from", str(tmp_path / "folds.csv"), "--out", str(tmp_path / "from_folds")]) == 0
    actual, expected = tmp_path / "from_folds" / "report.html", write_report(source, tmp_path / "from_store")
    assert "not known" not in read_findings(actual)
    for name in ("journal_uniform_20", "mean_ela", "lead_probability", "dataset_gains"):
        assert read_html_rows(actual, name) == read_html_rows(expected, name) != []


def test_console_reports_unverified_labels_notes_and_a_zero_rate(tmp_path, capsys, monkeypatch):
    rows = [f"{index % 2 * 4 + index / 61:.3f},{'ab'[index % 2]},{'ab'[index % 2]}" for index in range(60)]
    (tmp_path / "ratings.csv").write_text("\n".join(["x,rater,truth", *rows]))
    end = follower.Reporter.end

    def end_with_notes(reporter, store, record, cells):
        notes = np.where(cells.learner == "majority", "3 groups span both sides. Skipped k=99.", "")
        end(reporter, store, record, cells.assign(notes=notes))

    monkeypatch.setattr(follower.Reporter, "end", end_with_notes)
    options = {"dataset": str(tmp_path / "ratings.csv"), "learner": ["majority", "naive_bayes"]}
    run_quick_sweep(tmp_path, drop=["rater"], **options)
    output = capsys.readouterr().out
    assert "its labels, which are unverified" in output
    assert re.search(
        r"Note on ratings \(\d cells? of majority\): 3 groups span both sides\.\n.*: Skipped k=99\.", output
    )
    run_quick_sweep(tmp_path, observed=["rater"], noise="observed", **options)
    assert "0% (realised)" in (output := capsys.readouterr().out)
    assert "0.1%" not in output


def test_python_example_in_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {
        "executor": "inline",
        "report": False,
        "tracking": {"enabled": False},
        "protocol": {"repeats": 1},
    }
    ns.sweep(
        dataset=["iris", "wine"], noise="uniform", level=[0.2], learner=["majority", "naive_bayes"], **options
    )
    exec(read_code_blocks("report.md", "python")[0], {})
    assert read_html_rows(tmp_path / "paper" / "report.html", "journal_none")[0][:2] == [
        "iris",
        "↓ 33.3 ± 0.0",
    ]
    assert "1 data set" in read_findings(tmp_path / "without_iris" / "report.html")
    assert (tmp_path / "scores.pdf").read_bytes().startswith(b"%PDF")


def test_repeated_sweep_rewrites_the_report_only_if_its_input_changed(tmp_path, monkeypatch):
    pages = []
    monkeypatch.setattr(follower, "write_report", lambda *arguments: pages.append(write_report(*arguments)))

    def is_rewritten(**keys):
        previous_count = len(pages)
        run_quick_sweep(tmp_path, learner=["probe", "majority"], report=True, **keys)
        return len(pages) > previous_count

    assert [is_rewritten(), is_rewritten()] == [True, False]
    assert [is_rewritten(control="majority"), is_rewritten(), is_rewritten()] == [True, True, False]
    next(pages[0].parent.glob("tables/*.csv")).unlink()
    assert is_rewritten()
    ns.report_sweep(tmp_path, digits=1)
    assert is_rewritten()
    assert is_rewritten(force=True)
