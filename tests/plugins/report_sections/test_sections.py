import re

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from synthetic_results import (
    DATASETS,
    METRICS,
    make_cells,
    make_folds,
    read_csv_table,
    read_findings,
    read_html_rows,
)

from noisesweep import NoisesweepError, stats
from noisesweep.plugins.report_sections.reader import read_results
from noisesweep.report import ReportInput, report_figures
from noisesweep.report.write import format_summary


def test_published_scores_reproduce_the_papers_tables(shared, write_tables):
    source = read_results(shared / "reference" / "saez2022_published.csv")
    page = write_tables(source.cells, source.metrics, published="saez2022")
    paper = (shared / "papers" / "saez2022.txt").read_text(encoding="utf-8").splitlines()
    published_rows = [row[2:] for line in paper if len(row := line.split("\t")) == 11 and row[1] != "Method"]
    rows = [row for name in ("ensemble_accuracy", "ensemble_ela") for row in read_html_rows(page, name)]
    rows = [row for row in rows if row[0] != "p Holm"]
    assert len(published_rows) == len(rows) == 80
    # The paper's order of learners is c45, ripper, part, c50, and the report's is alphabetical.
    published_rows = np.reshape(published_rows, (4, 4, 5, 9))[:, [0, 3, 2, 1]].reshape(80, 9).tolist()
    mismatches = [
        (row[0], row[1], int(actual) - int(expected))
        for row, published in zip(rows, published_rows, strict=True)
        for actual, expected in zip(row[2:], published, strict=True)
        if actual != expected
    ]
    # The paper counts two differences in the 16th decimal as wins. They are ties, which count for both.
    assert mismatches == [("Best", "part", 1), ("Best", "c50", 1)]
    assert (
        "The 144 published means of accuracy and ours differ by 0.0000 on average and 0.0000 at most."
        in read_findings(page)
    )
    assert "with bagging (better in 68 of 68 comparisons, significantly in 68)" in read_findings(page)
    assert "differs from the paper" not in read_findings(page)
    assert (read_csv_table(page, "published_ela").query("Figure == 'difference'").iloc[:, 3:] == 0).all(
        axis=None
    )


def test_findings_name_supported_leaders_and_their_crossing(write_tables):
    cells = make_cells(DATASETS)
    cells.loc[(cells.learner == "tree") & (cells.level == 0.2), "accuracy"] += 0.1
    assert (
        "Under uniform noise, vote has the highest mean accuracy at 0% and 10%; "
        "the lead passes to tree at 20% (they cross at 13.2%; 95% interval 12.9% to 13.6%)."
    ) in read_findings(write_tables(cells))


def test_findings_respect_a_lower_is_better_metric(write_tables):
    cells = make_cells().rename(columns={"accuracy": "cost"})
    text = read_findings(write_tables(cells, {"cost": False}))
    assert "tree has the lowest mean cost at every noise level" in text
    assert "4 data sets are too few" in text


def test_identical_methods_show_no_difference(write_tables):
    assert "no difference" in read_findings(write_tables(make_cells(DATASETS).assign(accuracy=0.8)))


def test_unfinished_cells_are_listed_and_their_datasets_excluded(write_tables):
    cells = make_cells()
    is_failed = (cells.dataset == "b") & (cells.learner == "tree") & (cells.level == 0.2)
    cells.loc[is_failed, ["status", "reason"]] = "failed", "out of memory"
    page = write_tables(cells)
    assert "1 cell failed: tree on b (uniform at 20%). Reason: out of memory" in read_findings(page)
    assert "leave out b" in read_findings(page)
    expected = cells.query("dataset != 'b' and learner == 'vote'").groupby("level").accuracy.mean()
    assert read_csv_table(page, "mean_accuracy").iloc[1, 2:].tolist() == pytest.approx(expected.tolist())


def test_method_without_scores_excludes_no_dataset(write_tables):
    cells = make_cells(learners=("tree", "vote", "broken"))
    page = write_tables(cells.assign(status=np.where(cells.learner == "broken", "declined", "finished")))
    assert read_csv_table(page, "mean_accuracy").Method.tolist() == ["tree", "vote"]
    assert "leave out" not in read_findings(page)


@pytest.mark.parametrize("rows", [0, 24])
def test_report_is_written_without_finished_cells(write_tables, rows):
    cells = make_cells().assign(status="pending").head(rows)
    assert ("24 cells pending" if rows else "no cells") in read_findings(write_tables(cells))
    assert format_summary(ReportInput(cells, METRICS)) == "No cell has a score."


@pytest.mark.parametrize("seed", range(6))
def test_randomly_missing_cells_give_a_report_without_nan(write_tables, seed):
    cells = make_cells(DATASETS[: 1 + seed % 4], ("u", "v"), ensembles=("none", "bag"), filters=("none", "f"))
    sampled_cells = cells.sample(frac=[0.1, 0.5, 0.9][seed % 3], random_state=seed)
    page = write_tables(sampled_cells, {"accuracy": True, "ela": False})
    assert not re.search(
        r"\bnan\b", re.sub(r"<style>.*</style>", "", page.read_text(encoding="utf-8"), flags=re.S)
    )


def test_protocols_are_reported_separately(write_tables):
    cells = make_cells().assign(accuracy=0.9)
    page = write_tables(pd.concat([cells, cells.assign(**{"protocol.inject": "dataset", "accuracy": 0.5})]))
    assert [read_csv_table(page, f"protocol{number}_mean_accuracy")["10%"][0] for number in (1, 2)] == [
        0.5,
        0.9,
    ]


def test_differing_clean_results_are_not_merged(write_tables):
    cells = make_cells()
    variants = [cells.assign(noise="u", accuracy=0.9), cells.assign(noise="v", accuracy=0.5)]
    assert read_csv_table(write_tables(pd.concat(variants)), "mean_accuracy")["0%"].tolist() == [
        0.9,
        0.9,
        0.5,
        0.5,
    ]


def test_one_data_set_is_tested_on_its_folds(write_tables):
    cells = make_cells(("a",), levels=(0.1,))
    folds = cells[["cell", "learner", "level"]].merge(pd.DataFrame({"split": range(10)}), how="cross")
    accuracy = np.random.default_rng(0).normal(0.8 + 0.03 * (folds.learner == "vote"), 0.02)
    folds = folds.assign(repeat=folds.split // 5, fold=folds.split % 5, accuracy=accuracy)
    cells["accuracy"] = cells.cell.map(folds.groupby("cell").accuracy.mean())
    scores = folds.query("level > 0").pivot(index="split", columns="learner", values="accuracy")
    expected = stats.corrected_t_test(scores, "vote", "tree", folds=5).p
    assert read_csv_table(write_tables(cells, folds=lambda: folds), "leaders").p[1] == pytest.approx(expected)
    assert "No difference can be tested" in read_findings(write_tables(cells))


def test_filters_and_noise_models_are_compared(write_tables):
    cells = make_cells(DATASETS, ("mild", "harsh"), filters=("none", "knn"))
    page = write_tables(cells.assign(filter_precision=(0.5 + cells.level).where(cells["filter"] != "none")))
    assert read_csv_table(page, "filter_precision").iloc[0].tolist() == [
        "harsh",
        "knn",
        pytest.approx(0.6),
        pytest.approx(0.7),
    ]
    assert read_csv_table(page, "noise_models").Noise.tolist() == ["harsh", "mild"]
    assert re.search(r"gain in accuracy is \+0.0\d+ with knn \(better in \d+ of 10 ", read_findings(page))


def test_differences_from_the_published_design_are_reported(write_tables):
    text = read_findings(
        write_tables(make_cells(("iris", "mine"), learners=("c45", "cart")), published="alharbi2024")
    )
    assert "lacks 19 of the paper's 20 data sets" in text
    assert "1 other data set (mine); protocol.folds is 5, not 10" in text


def test_console_summary_has_the_means_and_the_lead_finding():
    cells = make_cells(levels=(0.1,))
    assert format_summary(ReportInput(cells.assign(accuracy=0.9 - cells.level), METRICS)).splitlines() == [
        "Mean accuracy on 4 data sets, uniform",
        "          0%     10%",
        "tree  0.9000  0.8000",
        "vote  0.9000  0.8000",
        "",
        "Under uniform noise, the methods are level in accuracy at every noise level: no lead is supported.",
    ]


def test_best_counts_round_before_they_compare(write_tables):
    cells = make_cells(("a", "b"), levels=(), learners=("tree",), ensembles=("none", "bag"))
    rows = read_html_rows(
        write_tables(cells.assign(accuracy=[0.3, 0.1 + 0.2, 0.5, 0.6])), "ensemble_accuracy"
    )
    assert [row[1:] for row in rows if row[0] == "Best"] == [["tree", "1"], ["tree + bag", "2"]]


def test_notes_and_declined_metrics_are_reported(write_tables):
    cells = make_cells()
    cells.loc[(cells.dataset == "b") & (cells.level == 0.2), "notes"] = "noise emptied the class 'rare'"
    cells.loc[0, "reason"] = "log_loss needs probabilities"
    text = read_findings(write_tables(cells))
    assert "Note on 2 cells, tree and vote on b (uniform at 20%): noise emptied the class 'rare'." in text
    assert "A score is missing in 1 cell: tree on a (no added noise). Reason: log_loss needs" in text
    assert "incomplete" not in text


def test_copies_of_a_data_set_count_once(write_tables):
    cells = make_cells(("a", "b")).assign(dataset_digest=lambda cells: cells.dataset * 8)
    copies = [cells[cells.dataset == "a"].assign(dataset=f"copy{number}") for number in range(8)]
    page = write_tables(pd.concat([cells, *copies]))
    assert "copy5 and 2 more hold the same data. They count as one data set, a." in read_findings(page)
    assert read_csv_table(page, "leaders")[["Wins", "p"]].drop_duplicates().to_numpy().tolist() == [[2, 0.5]]


def test_method_with_only_clean_cells_excludes_no_dataset(write_tables):
    clean_cells = make_cells(("a",), levels=(), learners=("other",))
    page = write_tables(pd.concat([make_cells(), clean_cells]))
    assert "uniform, 4 data sets<" in page.read_text(encoding="utf-8")
    assert "leave out other" in read_findings(page)


def test_findings_use_the_datasets_that_the_notices_list(write_tables):
    cells = make_cells(noises=("mild", "harsh"))
    cells = cells.query("not (noise == 'harsh' and dataset == 'a' and learner == 'tree' and level == 0.1)")
    text = read_findings(write_tables(cells))
    means = cells.query("dataset != 'a' and level == 0.2").groupby("noise").accuracy.mean()
    assert "under harsh leave out a, where some scores are missing, and use 3 data sets" in text
    assert "Noise models are compared on the data sets that all have: b, c and d." in text
    assert f"between {means['harsh']:.4f} under harsh and {means['mild']:.4f} under mild" in text


def test_findings_report_insufficient_datasets_for_holm(write_tables):
    text = read_findings(write_tables(make_cells(DATASETS, learners=tuple("stuvwxyz"))))
    assert (
        "10 data sets are too few for the tests in the tables: Wilcoxon's test, with Holm's correction "
        "for 28 comparisons, needs at least 11 to reach 5%. Add data sets, "
        "or test one method against the rest with control"
    ) in text


def test_t_test_uses_the_stored_split_sizes(write_tables):
    cells, folds = make_folds(make_cells(("a",), levels=()))
    page = write_tables(cells, folds=lambda: folds.assign(train_rows=60, test_rows=40))
    lead = np.ptp(folds.groupby("cell").accuracy.mean())
    deviation = folds.pivot_table("accuracy", ["repeat", "fold"], "cell").diff(axis=1).iloc[:, 1].std()
    expected = 2 * scipy.stats.t.sf(lead / deviation / np.sqrt(1 / 10 + 40 / 60), 9)
    assert read_csv_table(page, "leaders").p[0] == pytest.approx(expected)


def test_methods_with_different_seeds_are_tested_on_the_folds_that_they_share(write_tables):
    cells = make_cells(("a",), levels=())
    cells, folds = make_folds(pd.concat([cells, cells[:1].assign(seed=1, cell="more")]))
    scores = folds.pivot_table("accuracy", ["repeat", "fold"], "cell")
    expected = stats.corrected_t_test(scores, "key1", "key0", folds=5).p
    assert read_csv_table(write_tables(cells, folds=lambda: folds), "leaders").p[0] == pytest.approx(expected)


def test_noise_with_no_level_is_shown_by_its_realised_rate(write_tables):
    cells = make_cells(("a", "b"), ("observed",), (0.2,))
    is_real_noise = cells.noise == "observed"
    cells = cells.assign(
        level=cells.level.mask(is_real_noise),
        noise_rate=is_real_noise * cells.dataset.map({"a": 0.1, "b": 0.37}),
    )
    page = write_tables(cells)
    expected = cells[is_real_noise].groupby("learner", sort=False).accuracy.mean().tolist()
    assert read_csv_table(page, "mean_accuracy")["23.5%"].tolist() == pytest.approx(expected)
    assert "Under observed noise (shown by its realised rate)" in read_findings(page)
    assert read_html_rows(page, "realised_noise") == [["observed", "", "23.5%", "10.0%", "37.0%"]]


def test_samples_are_conditions_and_tuners_are_methods(write_tables):
    cells = make_cells(learners=("tree",)).assign(sample="part", split="auto")
    variants = [
        cells.assign(
            **{"sample.share": fraction, "tune": tune, "accuracy": fraction / 2 + (tune == "grid") / 10}
        )
        for fraction in (0.5, 1)
        for tune in ("none", "grid")
    ]
    page = write_tables(pd.concat(variants))
    assert read_csv_table(page, "mean_accuracy")[["Noise", "Method", "0%"]].to_numpy().tolist() == [
        ["uniform, with part (share=0.5)", "tree", 0.25],
        ["uniform, with part (share=0.5)", "tree + grid", pytest.approx(0.35)],
        ["uniform, with part (share=1)", "tree", 0.5],
        ["uniform, with part (share=1)", "tree + grid", pytest.approx(0.6)],
    ]
    assert "no tuner, the mean gain in accuracy is +0.1000 with grid" in read_findings(page)
    assert "split=auto" in read_findings(page)


def test_search_spaces_are_numbered_and_never_in_a_method_name(write_tables):
    cells = make_cells(levels=(), learners=("svm", "tree")).assign(tune="grid")
    cells["tune.space"] = cells.learner.map({"svm": "{C: [1, 2]}", "tree": "{depth: [1, 2]}"})
    page = write_tables(
        pd.concat([cells, cells[cells.learner == "tree"].assign(**{"tune.space": "{depth: [3]}"})])
    )
    assert read_html_rows(page, "search_spaces") == [
        ["svm + grid", "{C: [1, 2]}"],
        ["tree + grid (space 1)", "{depth: [1, 2]}"],
        ["tree + grid (space 2)", "{depth: [3]}"],
    ]


def test_a_method_that_uses_the_noise_rate_is_one_marked_method(write_tables):
    cells = make_cells(learners=("tree",), filters=("none", "knn"))
    has_filter = cells["filter"] != "none"
    cells["filter.share"] = has_filter.map({True: "${level}"})
    page = write_tables(cells.assign(privileged_inputs=has_filter.map({True: "noise_rate"})), control="knn")
    assert read_csv_table(page, "mean_accuracy").dropna().Method.tolist() == ["tree", "tree + knn†"]
    assert "privileged inputs, which are not usually known: noise_rate for tree + knn." in read_findings(page)
    assert "parameter_filter_share" not in page.read_text(encoding="utf-8")


def test_tuned_choices_are_counted(write_tables):
    cells, folds = make_folds(make_cells(levels=(), learners=("tree",)).assign(tune="grid"))
    page = write_tables(
        cells, folds=lambda: folds.assign(**{"tuned.learner.depth": np.where(folds.fold, 10, 2)})
    )
    assert read_html_rows(page, "tuned_choices") == [
        ["tree + grid", "learner.depth=2", "20%"],
        ["tree + grid", "learner.depth=10", "80%"],
    ]


def test_swept_parameter_is_plotted_with_a_selection_warning(write_tables):
    cells = make_cells(levels=(), learners=(*"124", "vote"))
    depth = pd.to_numeric(cells.learner, errors="coerce")
    cells = cells.assign(**{"learner.depth": depth, "learner": cells.learner.mask(depth.notna(), "tree")})
    assert "Settings of tree are ranked here by their test scores. That is not tuning" in read_findings(
        write_tables(cells)
    )
    assert "not tuning" not in read_findings(write_tables(make_cells()))
    (axes,) = report_figures(ReportInput(cells, {"accuracy": True}))["parameter_learner_depth"].axes
    vote, tree = sorted(axes.lines, key=lambda line: np.ptp(line.get_ydata()))
    assert tree.get_xdata().tolist() == [1, 2, 4]
    assert tree.get_ydata() == pytest.approx(cells.groupby("learner.depth").accuracy.mean())
    assert vote.get_ydata() == pytest.approx([cells.query("learner == 'vote'").accuracy.mean()] * 3)


@pytest.mark.parametrize(("column", "panels"), [("sample.share", 2), ("noise.spread", 1)])
def test_a_swept_condition_is_plotted(column, panels):
    cells = make_cells(levels=(0.2,)).assign(sample="part")
    swept_cells = pd.concat([cells.assign(**{column: value, "accuracy": value}) for value in (0.25, 0.5)])
    swept_cells.loc[(swept_cells.noise == "none") & (column == "noise.spread"), [column, "accuracy"]] = (
        np.nan,
        0.9,
    )
    figure = report_figures(ReportInput(swept_cells, {"accuracy": True}))[
        f"parameter_{column.replace('.', '_')}"
    ]
    points = [line.get_xydata().tolist() for axes in figure.axes for line in axes.lines]
    assert points == [[[0.25, 0.25], [0.5, 0.5]]] * 2 * panels


def test_gap_closed_is_the_fraction_of_the_oracles_gain(write_tables):
    cells = make_cells(DATASETS, learners=("tree",), filters=("none", "knn", "random", "oracle"))
    recovered_fraction = cells["filter"].map({"none": 0, "knn": 0.75, "random": -0.25, "oracle": 1})
    cells["accuracy"] = 0.9 - cells.level * (1 - recovered_fraction)
    cells["detection_auc"] = (0.6 + 0.4 * recovered_fraction).where(
        (cells.level > 0) & (cells["filter"] != "none")
    )
    cells.loc[cells["filter"] == "none", "reason"] = "No detection_auc: it has no filter."
    page = write_tables(cells, {"accuracy": True, "detection_auc": True})
    assert "missing" not in read_findings(page)
    assert "with oracle" not in read_findings(page)
    assert read_html_rows(page, "gap_closed")[:3] == [
        ["tree + knn", "closed", "", "75%", "75%"],
        ["tree + random", "closed", "", "-25%", "-25%"],
        ["tree + knn", "gap", "", "+0.1000", "+0.2000"],
    ]
    assert "between no cleaning and the oracle, knn closes 75% and random closes -25%." in read_findings(page)
    assert "tree + knn has the highest mean accuracy at 10% and 20%" in read_findings(page)
    assert "wrong labels, by mean detection AUC: knn under uniform at 10% and" in read_findings(page)
    assert read_csv_table(page, "mean_detection_auc")["10%"].tolist() == pytest.approx([0.9, 1, 0.5])


def test_gap_closed_ranks_filters_only_under_one_denominator(write_tables):
    cells = make_cells(levels=(0.2,), learners=("tree",), filters=("knn", "oracle"))
    action_cells = [
        cells.assign(**{"filter.action": action}, accuracy=cells["filter"].map({"knn": 0.6, "oracle": best}))
        for action, best in (("remove", 0.7), ("relabel", 0.9))
    ]
    baseline_cells = make_cells(levels=(0.2,), learners=("tree",)).assign(accuracy=0.5)
    page = write_tables(
        pd.concat([baseline_cells, *action_cells]).assign(filter_recall=0.5), names={"knn": "kNN"}
    )
    assert read_csv_table(page, "filter_recall").Filter.tolist() == ["kNN", "oracle"]
    assert "and tree + oracle (action=remove), kNN (action=remove) closes 50%." in read_findings(page)
    assert "and tree + oracle (action=relabel), kNN (action=relabel) closes 25%." in read_findings(page)
    assert "not tuning" not in read_findings(page)


def test_any_twin_metric_gets_the_robustness_section(write_tables):
    cells = make_cells().assign(kept=lambda cells: 1 - cells.ela)
    page = write_tables(cells, {"accuracy": True, "kept": True}, twins={"kept": "accuracy"})
    assert "Robustness at the highest level, by mean kept: vote under uniform at 20%." in read_findings(page)
    assert (page.parent / "figures" / "kept_boxes.pdf").exists()


def test_unverified_labels_notice_appears_once_and_claims_no_direction(write_tables):
    cells = make_cells(levels=())
    page = write_tables(pd.concat([cells, cells.assign(**{"protocol.folds": 3})]), own_data=True)
    text = page.read_text(encoding="utf-8")
    assert text.count("a score can be too high or too low") == 1
    assert "no added noise" in text
    assert "no noise" not in text.lower() + format_summary(ReportInput(cells, METRICS))
    assert "unverified" not in read_findings(write_tables(cells))


def test_display_names_apply_to_every_table(write_tables):
    cells = make_cells(ensembles=("none", "bag"))
    names = {"tree": "C4.5", "vote + bag": "Ours", "a": "Iris", "uniform": "Random", "typo": "x"}
    page = write_tables(cells, names=names, control="vote+bag")
    assert read_csv_table(page, "mean_accuracy").Method.tolist() == ["C4.5", "C4.5 + bag", "vote", "Ours"]
    assert read_csv_table(page, "journal_Random_20")["Data set"][0] == "Iris"
    assert read_csv_table(page, "control").Against[:3].tolist() == ["C4.5", "C4.5 + bag", "vote"]
    assert "Nothing here is called 'typo'" in read_findings(page)
    with pytest.raises(NoisesweepError, match="'tree' and 'vote' would both be shown as 'vote'"):
        write_tables(cells, names={"tree": "vote"})


def test_single_cell_and_its_twin_give_no_figure():
    assert report_figures(ReportInput(make_cells(("a",), levels=(0.2,), learners=("tree",)), METRICS)) == {}
