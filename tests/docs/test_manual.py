import re
import runpy
import shlex
import sys

import pandas as pd
import pytest
from manual import ROOT, read_code_blocks
from sweeping import QUIET

import noisesweep as ns
from noisesweep.cli import main


def run_commands(script, directory, overrides=QUIET):
    """Run each command in this process, which avoids importing the libraries again. Sweeps use a worker."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        monkeypatch.setattr(sys, "argv", ["noisesweep"])
        for line in script.replace("\\\n", "").splitlines():
            command, *words = shlex.split(line)[1:]
            assert main([command, *(["jobs=1", *overrides] if command == "run" else []), *words]) == 0
    return ns.load_results(directory / "results")


def test_the_reference_tables_are_current():
    script = runpy.run_path(ROOT / "docs/make_reference.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["render_reference"](), "run `make docs`"


def test_the_single_file_plugin_of_the_tutorial_runs(tmp_path):
    (tmp_path / "my_noise.py").write_text(read_code_blocks("plugins.md", "python")[0])
    table = run_commands(read_code_blocks("plugins.md", "sh")[0], tmp_path)
    assert table["noise_rate"].round(2).tolist() == [0, 0.2, 0.2]


def test_the_hook_reference_adds_one_of_each_kind_from_a_file(tmp_path, capsys):
    (tmp_path / "everything.py").write_text("\n".join(read_code_blocks("hooks.md", "python")))
    table = run_commands(read_code_blocks("hooks.md", "sh")[0], tmp_path, ["tracking.enabled=false"])
    clean, noisy = table["error_rate"]
    assert table["added_error"].tolist() == pytest.approx([0, noisy - clean])
    assert "\n200\n" in capsys.readouterr().out
    rows = ns.load_predictions(tmp_path / "results")
    assert (rows["fold"] == rows["row"] // 40).all()
    assert table[["split", "sample", "tune"]].iloc[0].tolist() == ["blocks", "every_other", "smallest"]
    assert "Worst cases" in next(tmp_path.glob("results/reports/*/report.html")).read_text()
    assert len(pd.read_csv(next(tmp_path.glob("results/*.csv")))) == 2


def test_the_evaluation_guide_produces_its_latex_table(tmp_path):
    (tmp_path / "outvoted.py").write_text(read_code_blocks("evaluating.md", "python")[0])
    table = run_commands("".join(read_code_blocks("evaluating.md", "sh")), tmp_path)
    noisy = table[table["level"] > 0].groupby("filter")[["accuracy", "detection_ap"]].mean()
    assert noisy.loc["random", "detection_ap"] < noisy.loc["outvoted", "detection_ap"] < 1
    assert noisy.loc["none", "accuracy"] < noisy.loc["outvoted", "accuracy"] < noisy.loc["oracle", "accuracy"]
    latex = (tmp_path / "paper/tables/journal_uniform_30.tex").read_text()
    assert all(text in latex for text in ("Ours", "C4.5", "iris", r"\toprule"))
    packages = re.search(r"\\usepackage\{.*\}", latex)[0]
    assert f"`{packages}`" in (ROOT / "docs/evaluating.md").read_text(encoding="utf-8")


def test_the_tuning_example_runs(tmp_path):
    run_commands(read_code_blocks("sweeps.md", "sh")[2], tmp_path)
    tuned_folds = ns.load_results(tmp_path / "results", folds=True).query(
        "tune == 'grid' and learner == 'knn'"
    )
    assert set(tuned_folds["tuned.learner.n_neighbors"]) <= {1, 5, 15}


def test_the_experiment_example_runs(tmp_path):
    (tmp_path / "my_conf/experiment").mkdir(parents=True)
    (tmp_path / "my_conf/experiment/pruning.yaml").write_text(read_code_blocks("sweeps.md", "yaml")[0])
    assert (
        run_commands(read_code_blocks("sweeps.md", "sh")[1], tmp_path)["learner.confidence"].tolist()
        == [0.05, 0.25] * 4
    )


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(read_code_blocks("python.md", "python")), names)
    assert names["table"]["status"].tolist() == ["finished"] * 12
    assert (len(names["tested"]), len(names["trained"])) == (5 * 178, 20 * 178)


def test_the_readme_links_to_every_page():
    linked_paths = re.findall(r"\]\((docs/[^)#]*\.md)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert {ROOT / path for path in linked_paths} == set(ROOT.glob("docs/**/*.md"))


def test_every_link_between_pages_has_a_target():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )
