"""Trusted rows as a condition, and aggregators as part of the method."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from synthetic_results import DATASETS, make_cells, read_csv_table, read_findings, read_html_rows

from noisesweep.report import ReportInput, report_figures

STRATEGY_GAINS = {"random": 0.1, "review": 0.3}


@pytest.fixture(scope="module")
def trusted_cells():
    """Cells under real noise, whose accuracy rises with trusted.fraction at the rate in STRATEGY_GAINS."""
    cells = make_cells(DATASETS, ("observed",), (0.2,)).query("level > 0").assign(level=np.nan)
    variants = [
        cells.assign(
            trusted="subset",
            accuracy=cells.accuracy + fraction * gain,
            **{"trusted.fraction": fraction, "trusted.strategy": strategy},
        )
        for fraction, (strategy, gain) in product((0.1, 0.2), STRATEGY_GAINS.items())
    ]
    return pd.concat([cells.assign(trusted="none"), *variants])


def test_trusted_fraction_is_an_axis_that_starts_at_zero_for_each_strategy(trusted_cells):
    plots = report_figures(ReportInput(trusted_cells, {"accuracy": True}))
    assert [len(axes.lines) for axes in plots["parameter_trusted_fraction"].axes] == [2, 2]
    for axes in plots["parameter_trusted_fraction_by_variant"].axes:
        assert [line.get_xdata().tolist() for line in axes.lines] == [[0, 0.1, 0.2]] * 2
        slopes = [np.polyfit(*line.get_xydata().T, 1)[0] for line in axes.lines]
        assert slopes == pytest.approx(list(STRATEGY_GAINS.values()))


def test_strategies_are_tested_against_each_other_at_each_fraction(write_tables, trusted_cells):
    table = read_csv_table(write_tables(trusted_cells), "trusted_variants")
    assert table["Noise"].unique().tolist() == [
        f"observed, with trusted.fraction={value}" for value in (0.1, 0.2)
    ]
    assert table["Gain"].tolist() == pytest.approx([-0.02, -0.02, -0.04, -0.04])
    assert table["p Holm"].tolist() == pytest.approx([4 * 2 / 2 ** len(DATASETS)] * 4)


def test_aggregators_are_methods_that_a_control_selects(write_tables):
    cells = make_cells(DATASETS, levels=(0.2,), learners=("tree",))
    variants = [
        cells.assign(aggregate=name, accuracy=cells.accuracy + gain, consensus_error=0.2 - gain)
        for name, gain in {"none": 0, "majority": 0.02, "joint": 0.05}.items()
    ]
    page = write_tables(pd.concat(variants), control="joint")
    assert "tree + joint is significantly better than tree and tree + majority" in read_findings(page)
    assert "no aggregator, the mean gain in accuracy is +0.0500 with joint" in read_findings(page)
    assert ["tree + joint", "0.1500"] in read_html_rows(page, "consensus_error")
