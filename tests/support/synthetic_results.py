"""Exported tables with synthetic scores, and parsers for a written report."""

import html
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from noisesweep.report import ReportInput, write_report

METRICS = {"accuracy": True, "f_measure": True, "ela": False, "rla": False}
DATASETS = tuple("abcdefghij")


def make_cells(
    datasets=("a", "b", "c", "d"),
    noises=("uniform",),
    levels=(0.1, 0.2),
    learners=("tree", "vote"),
    ensembles=("none",),
    filters=("none",),
    seed=0,
):
    """Return cells where later learners are better, an ensemble adds 0.03, and later noises are harsher."""
    rng = np.random.default_rng(seed)
    base_accuracies = dict(zip(datasets, rng.uniform(0.7, 0.85, len(datasets)), strict=True))
    rows = []
    for dataset, learner, noise_filter, ensemble in product(datasets, learners, filters, ensembles):
        skill = 0.06 * learners.index(learner) / len(learners) + 0.03 * (ensemble != "none")
        clean_accuracy = base_accuracies[dataset] + skill + rng.normal(0, 0.003)
        for noise, level in [("none", 0.0), *product(noises, levels)]:
            loss = level and level * (0.3 + 0.3 * noises.index(noise) / len(noises)) + rng.normal(0, 0.003)
            accuracy = clean_accuracy - loss * (1 if noise_filter == "none" else 0.5)
            identity = (dataset, noise, level, noise_filter, learner, ensemble)
            scores = (
                accuracy,
                accuracy - 0.02,
                (1 - accuracy) / clean_accuracy,
                1 - accuracy / clean_accuracy,
            )
            rows.append((*identity, "finished", "", *scores, level, 0.01, 0.001, 12.0, f"key{len(rows)}"))
    columns = ["dataset", "noise", "level", "filter", "learner", "ensemble", "status", "reason", *METRICS]
    measures = ["noise_rate", "fit_seconds", "predict_seconds", "model_size", "cell"]
    protocol = {"protocol.folds": 5, "protocol.repeats": 2, "protocol.inject": "fold", "seed": 0}
    return pd.DataFrame(rows, columns=columns + measures).assign(**protocol)


def make_folds(cells, seed=0):
    """Return `cells`, and two repeats of five folds whose mean accuracy is each cell's."""
    folds = cells[["cell", "accuracy"]].merge(pd.DataFrame({"split": range(10)}), how="cross")
    fold_errors = np.random.default_rng(seed).normal(0, 0.02, (len(cells), 10))
    folds["accuracy"] += (fold_errors - fold_errors.mean(axis=1, keepdims=True)).ravel()
    return cells, folds.assign(repeat=folds.split // 5, fold=folds.split % 5).drop(columns="split")


def read_html_rows(page, name):
    """Return the texts in each row of the table `name` on `page`."""
    table = page.read_text(encoding="utf-8").partition(f'id="{name}"')[2]
    table = re.split(r'<details class="table"|</section>', table)[0]
    rows = (re.findall(r"<td[^>]*>(?:<b>)?([^<]*)", row) for row in table.split("<tr"))
    return [list(map(html.unescape, row)) for row in rows if row]


def read_findings(page):
    """Return the text of the notices and findings on `page`."""
    header = page.read_text(encoding="utf-8").partition("<main>")[2].partition("</section>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", header)).split())


def read_csv_table(page, name):
    return pd.read_csv(page.parent / "tables" / f"{name}.csv", keep_default_na=False, na_values=[""])


@pytest.fixture
def write_tables(tmp_path, monkeypatch):
    """A function that writes a report without rendering its figures, and checks that no section failed."""
    monkeypatch.setattr("noisesweep.report.write.render_figure", lambda figure: ("", b""))

    def write(cells, metrics=None, directory="", **options):
        page = write_report(
            ReportInput(cells, metrics or {"accuracy": True}, **options), tmp_path / directory
        )
        assert "&#39; failed: " not in page.read_text(encoding="utf-8")
        return page

    return write
