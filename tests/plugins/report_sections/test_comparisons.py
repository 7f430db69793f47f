"""The control, the journal table, and the diagrams' agreement with the table of pairs."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from statsmodels.stats.multitest import multipletests
from synthetic_results import DATASETS, make_cells, make_folds, read_csv_table, read_findings, read_html_rows

from noisesweep import NoisesweepError, stats
from noisesweep.cli import main
from noisesweep.plugins.report_sections.aligned import AlignedResults
from noisesweep.plugins.report_sections.comparisons import compare_all_pairs
from noisesweep.report import ReportInput, write_csv
from noisesweep.stats.cells import label_cells

LEARNERS = ("p", "q", "r", "s", "t", "ours")


def test_holm_family_of_a_control_has_only_its_comparisons(write_tables):
    cells = make_cells(DATASETS[:8], levels=(), learners=LEARNERS)
    page = write_tables(cells, control="ours")
    scores = stats.score_table(cells)
    p = [scipy.stats.wilcoxon(scores["ours"], scores[competitor]).pvalue for competitor in LEARNERS[:-1]]
    expected = multipletests(p, method="holm")[1]
    assert read_csv_table(page, "control")["p Holm"].tolist() == pytest.approx(expected)
    assert stats.pairwise(scores, control="ours").p_holm.tolist() == pytest.approx(expected)
    assert read_csv_table(page, "pairs")["p Holm"].min() > 0.05 > expected.max()
    assert "ours is significantly better than p, q, r, s and t." in read_findings(page)
    assert "too few" not in read_findings(page)


@pytest.mark.parametrize(
    ("control", "expected_method"),
    [("tree", "tree"), ("bag+tree", "tree + bag"), ("bag", "tree + bag"), ("tre", None)],
)
def test_control_is_matched_by_its_components(write_tables, control, expected_method):
    cells = make_cells(levels=(), learners=("tree",), ensembles=("none", "bag"))
    if expected_method:
        assert f"<summary>{expected_method} against each" in write_tables(cells, control=control).read_text(
            encoding="utf-8"
        )
    else:
        with pytest.raises(NoisesweepError, match="Did you mean 'tree'"):
            write_tables(cells, control=control)


def test_ambiguous_control_raises_an_error(write_tables):
    with pytest.raises(NoisesweepError, match=r"could be 'tree \+ bag' or 'vote \+ bag'"):
        write_tables(make_cells(ensembles=("none", "bag")), control="bag")


def test_journal_table_has_deviations_marks_and_counts(write_tables):
    cells = make_cells(("a", "b", "c"), levels=(), learners=("ours", "peer"))
    cells, folds = make_folds(cells.assign(accuracy=[0.9, 0.7, 0.6, 0.8, 0.751, 0.751]))
    page = write_tables(cells, folds=lambda: folds, control="ours", percent=True, digits=1)
    deviations = [f"{100 * value:.1f}" for value in folds.groupby("cell").accuracy.std()]
    assert read_html_rows(page, "journal_none") == [
        ["a", f"90.0 ± {deviations[0]}", f"↓ 70.0 ± {deviations[1]}"],
        ["b", f"60.0 ± {deviations[2]}", f"↑ 80.0 ± {deviations[3]}"],
        ["c", f"75.1 ± {deviations[4]}", f"75.1 ± {deviations[5]}"],
        ["Mean", "75.0", "75.0"],
        ["Wins", "", "1"],
        ["Ties", "", "1"],
        ["Losses", "", "1"],
        ["p Holm", "", "1.000"],
    ]
    latex = (page.parent / "tables" / "journal_none.tex").read_text(encoding="utf-8")
    assert (
        rf"a & \textbf{{90.0}}{{\scriptsize $\pm${deviations[0]}}} & {{\scriptsize $\downarrow$}}70.0"
        in latex
    )
    assert read_csv_table(page, "journal_none")["peer mark"][:3].tolist() == [-1, 1, 0]


def test_journal_table_drops_shared_name_parts_and_bolds_equal_texts(write_tables):
    cells = make_cells(("a",), levels=(), learners=("tree",), ensembles=("bag",), filters=("none", "f", "g"))
    page = write_tables(cells.assign(accuracy=[0.7, 0.8001, 0.8004]))
    latex = (page.parent / "tables" / "journal_none.tex").read_text(encoding="utf-8")
    assert latex.startswith("% Accuracy, no added noise, for tree + bag.")
    assert "Data set & none & f & g" in latex
    assert r"a & 0.700 & \textbf{0.800} & \textbf{0.800}" in latex
    assert read_csv_table(page, "journal_none").columns[-1] == "tree + g + bag"


def test_journal_table_heads_are_the_parameters_of_a_shared_component(write_tables):
    cells = make_cells(("a",), levels=()).assign(learner="knn", **{"learner.k": [1, 15]})
    latex = (write_tables(cells).parent / "tables" / "journal_none.tex").read_text(encoding="utf-8")
    assert "Data set & k=1 & k=15" in latex


@pytest.mark.parametrize("datasets", [DATASETS[:1], DATASETS])
def test_methods_that_share_no_seed_are_not_paired(write_tables, datasets):
    cells = make_cells(datasets, learners=("p", "q", "r"))
    cells, folds = make_folds(cells.assign(seed=(cells.learner == "r").astype(int)))
    page = write_tables(cells, folds=lambda: folds, control="r")
    assert "share no seed" in read_findings(page)
    assert not re.search("highest mean|significantly|are level", read_findings(page))
    pairs = read_csv_table(page, "pairs")
    assert pairs["p"].isna().tolist() == pairs["Wins"].isna().tolist() == (pairs["Method"] == "r").tolist()
    assert not (page.parent / "tables" / "ranks.csv").exists()


def test_datasets_are_paired_on_the_seeds_that_both_methods_have(write_tables):
    cells = make_cells(DATASETS, levels=())
    extra_seed = cells[cells.learner == "tree"].assign(seed=1, accuracy=0.1)
    expected = stats.wilcoxon(stats.score_table(cells), "vote", "tree").advantage
    assert read_csv_table(write_tables(pd.concat([cells, extra_seed])), "leaders").Gain[0] == pytest.approx(
        expected
    )


def test_a_detector_counts_once_for_all_learners_and_actions(write_tables):
    cells = make_cells(DATASETS, levels=(0.2,), learners=("tree",), filters=("f", "g", "h")).query(
        "level > 0"
    )
    cells = cells.assign(detection_auc=np.random.default_rng(0).random(len(cells)))
    variants = [
        cells.assign(learner=learner, **{"filter.action": action})
        for learner, action in product(("tree", "vote"), ("remove", "relabel"))
    ]
    options = {"metrics": {"accuracy": True, "detection_auc": True}, "metric": "detection_auc"}
    expected = read_csv_table(write_tables(cells, **options), "pairs")
    assert len(expected) == 3
    pd.testing.assert_frame_equal(
        read_csv_table(write_tables(pd.concat(variants), **options), "pairs"), expected
    )


def test_command_options_format_the_journal_table(tmp_path, capsys):
    cells = make_cells(("a",), levels=())
    write_csv(pd.concat([cells.assign(accuracy=0.7), cells.assign(accuracy=0.9, seed=1)]), tmp_path / "t.csv")
    arguments = ["report", "--from", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out")]
    assert main([*arguments, "--percent", "--digits", "0", "--name", "a=Iris", "--control", "tree"]) == 0
    assert read_html_rows(tmp_path / "out" / "report.html", "journal_none") == [
        ["Iris", "80 ± 14", "80 ± 14"]
    ]
    for invalid_option, message in (
        ("--digits=-1", "Expected digits"),
        ("--name=a", "NAME=SHOWN"),
        ("--metric=elo", "'elo'"),
    ):
        assert main([*arguments, invalid_option]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("nemenyi", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_diagram_cliques_contain_no_significant_pair(write_tables, seed, nemenyi):
    cells = make_cells(tuple(map(str, range(15))), levels=(), learners=LEARNERS, seed=seed)
    cells["accuracy"] = (cells.accuracy + np.random.default_rng(seed).normal(0, 0.012, len(cells))).round(2)
    pairs = read_csv_table(write_tables(cells, nemenyi=nemenyi), "pairs")
    significant_pairs = pairs[pairs["p Nemenyi" if nemenyi else "p Holm"] <= 0.05]
    results = AlignedResults(ReportInput(label_cells(cells), {"accuracy": True}, nemenyi=nemenyi))
    ((family,),) = compare_all_pairs(results).values()
    ranks = stats.friedman(stats.score_table(cells))
    cliques = [set(ranks.ranks[ranks.ranks.between(*clique)].index) for clique in family.find_cliques()]
    assert cliques and len(significant_pairs)
    assert not any(
        {first, second} <= clique
        for first, second in significant_pairs[["Method", "Against"]].values
        for clique in cliques
    )
    if nemenyi:
        assert cliques == list(map(set, ranks.groups()))


def test_paper_metadata_selects_nemenyis_test(write_tables):
    cells = make_cells(DATASETS, learners=("c45", "cart", "random_forest"))
    page = write_tables(cells, published="alharbi2024")
    expected = stats.nemenyi(stats.score_table(cells, level=0)).loc["random_forest", "cart"]
    assert read_csv_table(page, "pairs")["p Nemenyi"][0] == pytest.approx(expected)
    assert "Wilcoxon" not in page.read_text(encoding="utf-8")
    assert "Nemenyi" not in write_tables(cells).read_text(encoding="utf-8")
