"""The section on stability, and the rule that findings name only supported leaders."""

import re

import numpy as np
import pandas as pd
import pytest
from synthetic_results import DATASETS, make_cells, make_folds, read_csv_table, read_findings, read_html_rows

from noisesweep.plugins.report_sections.aligned import AlignedResults
from noisesweep.plugins.report_sections.findings import describe_leads
from noisesweep.report import ReportInput
from noisesweep.stats.cells import label_cells


def randomize_accuracy(cells, rng):
    """Give all learners the same expected accuracy, but different ones on each data set."""
    pair_indices = pd.factorize(cells.dataset + cells.learner)[0]
    errors = rng.normal(0, 0.01, len(cells))[pair_indices] + rng.normal(0, 0.01, len(cells))
    return cells.assign(accuracy=0.8 - cells.level / 2 + errors)


def make_cells_with_a_weak_learner():
    cells = make_cells(DATASETS[:5], levels=(0.2, 0.4), learners=("p", "q", "weak"))
    return randomize_accuracy(cells, np.random.default_rng(0))


def test_findings_rarely_name_a_leader_among_equal_methods():
    rng, findings = np.random.default_rng(0), []
    for dataset_count, learners in [(3, "pq"), (10, "pq"), (5, "pqrs")]:
        cells = label_cells(make_cells(DATASETS[:dataset_count], learners=tuple(learners)))
        for _ in range(34):
            findings += describe_leads(
                AlignedResults(ReportInput(randomize_accuracy(cells, rng), {"accuracy": True}))
            )
    assert all(re.search("highest|are level", finding) for finding in findings)
    assert np.mean([bool(re.search("highest|passes", finding)) for finding in findings]) <= 0.05


def test_a_crossing_that_holds_for_two_seeds_of_four_is_not_named(write_tables):
    cells = make_cells(DATASETS, levels=(0.4,))
    rng, is_challenger = np.random.default_rng(0), (cells.learner == "tree") & (cells.level > 0)
    seeds = [
        cells.assign(seed=seed, accuracy=cells.accuracy + is_challenger * rng.normal(gain, 0.01, len(cells)))
        for seed, gain in enumerate((0.045, 0.045, 0.018, 0.018))
    ]
    page = write_tables(pd.concat(seeds))
    assert re.search(
        r"vote has the highest mean accuracy at 0% \(.*\)\. At 40%, the methods are level\.",
        read_findings(page),
    )
    assert [row[5] for row in read_html_rows(page, "lead_probability")] == ["4 of 4", "2 of 4"]
    assert read_html_rows(page, "crossings")[0][:2] == ["vote", "tree"]
    assert read_csv_table(page, "open_comparisons").loc[0, "Data sets needed"] > len(DATASETS)


def test_findings_omit_a_beaten_method_from_those_that_are_level(write_tables):
    cells = make_cells_with_a_weak_learner()
    page = write_tables(cells.assign(accuracy=cells.accuracy - 0.3 * (cells.learner == "weak")))
    assert "Under uniform noise, p and q are level in accuracy" in read_findings(page)


def test_findings_omit_a_method_that_only_the_runner_up_beats(write_tables):
    cells = make_cells(DATASETS[:6], levels=(), learners=("erratic", "steady", "weak"))
    erratic_gains = dict(zip(DATASETS, (0.15, -0.1, 0.12, -0.09, 0.1, -0.08), strict=False))
    gains = cells.dataset.map(erratic_gains).where(
        cells.learner == "erratic", -0.03 * (cells.learner == "weak")
    )
    page = write_tables(
        cells.assign(accuracy=0.8 + gains + np.random.default_rng(0).normal(0, 0.001, len(cells)))
    )
    assert "erratic and steady are level in accuracy" in read_findings(page)


def test_findings_give_the_levels_at_which_a_method_is_behind(write_tables):
    cells = make_cells_with_a_weak_learner()
    page = write_tables(cells.assign(accuracy=cells.accuracy - 2 * cells.level * (cells.learner == "weak")))
    assert "level, except that weak is behind at 20% and 40%: no lead" in read_findings(page)


def test_variation_matches_the_standard_deviations_of_repeat_and_seed_means(write_tables):
    cells = pd.concat(
        [make_cells(levels=(), learners=("tree",), seed=seed).assign(seed=seed) for seed in range(3)]
    )
    cells, folds = make_folds(cells.assign(cell=np.arange(len(cells)).astype(str)))
    means = folds.merge(cells[["cell", "seed"]]).groupby(["seed", "repeat"]).accuracy.mean()
    expected = [np.sqrt(means.groupby("seed").var().mean()), means.groupby("seed").mean().std()]
    variation = read_csv_table(write_tables(cells, folds=lambda: folds), "variation")
    assert variation["Between"].tolist() == ["repeats", "seeds"]
    assert variation["0%"].tolist() == pytest.approx(expected)


def test_rank_agreement_detects_a_reversed_order(write_tables):
    cells = make_cells(noises=("u", "v", "w"), learners=("p", "q", "r"))
    page = write_tables(cells.assign(accuracy=cells.accuracy.mask(cells.noise == "w", 1 - cells.accuracy)))
    assert read_html_rows(page, "rank_agreement")[0] == ["u", "+0.00", "", "+1.00", "-1.00"]


def test_gain_is_correlated_with_dataset_characteristics_for_any_pair(write_tables):
    cells = make_cells(DATASETS)
    overlap = cells.dataset.map(DATASETS.index) / 20
    cells, folds = make_folds(
        cells.assign(nn_error_clean=overlap, accuracy=0.7 + (cells.learner == "vote") * overlap / 5)
    )
    sizes = folds.cell.map(dict(zip(cells.cell, 1000 - 1000 * overlap, strict=True)))
    page = write_tables(
        cells, folds=lambda: folds.assign(train_rows=sizes, test_rows=sizes / 4), control="tree"
    )
    assert read_html_rows(page, "gain_correlations") == [["tree", "vote", "+1.00", "-1.00"]]
    assert read_html_rows(page, "dataset_gains")[-1] == ["j", "550", "0.450", "-0.0900"]
    assert "the gain of tree over vote falls with the 1-NN error" in read_findings(page)
