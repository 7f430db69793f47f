"""The page, the LaTeX and the CSV of a report in which every name has special characters."""

import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from synthetic_results import DATASETS, make_cells, make_folds, read_csv_table

from noisesweep import NoisesweepError
from noisesweep.plugins.report_sections.papers import read_paper
from noisesweep.report import ReportInput, report_figures, write_report

SPECIAL_NAMES = ("<script>alert(1)</script>", "a_b%", "$x$", "=1+1", "[1]\\input{x}#&~^", "_é数据")
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX"
)


@pytest.fixture(scope="module")
def special_names_page(tmp_path_factory):
    """A whole report, with every figure, in which every name has special characters."""
    cells = make_cells(
        SPECIAL_NAMES, SPECIAL_NAMES[:4], (0.2,), SPECIAL_NAMES[:3], ("none", SPECIAL_NAMES[-1])
    )
    rng = np.random.default_rng(0)
    for characteristic in ("imbalance", "nn_error", "fisher"):
        cells[f"{characteristic}_clean"], cells[f"{characteristic}_noisy"] = rng.random((2, len(cells)))
    cells.loc[len(cells) - 1, ["status", "reason"]] = "failed", "\n".join(SPECIAL_NAMES)
    members = pd.DataFrame({"cell": cells.cell.repeat(2)}).assign(noise_share=rng.random(2 * len(cells)))
    source = ReportInput(
        cells, {"accuracy": True, "ela": False}, command=SPECIAL_NAMES[0], config=SPECIAL_NAMES[0]
    )
    source = replace(source, members=lambda: members.assign(accuracy=1 - members.noise_share))
    return write_report(source, tmp_path_factory.mktemp("awkward"))


def test_names_are_escaped_in_html_and_svg(special_names_page):
    page = special_names_page.read_text(encoding="utf-8")
    assert "<script" not in page
    assert not re.search(r'(src|href)="(?!#|tables/|figures/)', page)
    figures = re.findall(r"<svg.*?</svg>", page, flags=re.S)
    assert len(figures) == len(list(special_names_page.parent.glob("figures/*.pdf"))) == 7
    assert all(
        f">{name}</text>" in figures[0] for name in ("&lt;script&gt;alert(1)&lt;/script&gt;", "a_b%", "$x$")
    )
    assert all(
        (special_names_page.parent / name).is_file() for name in re.findall(r'<a [^>]*href="([^#]+?)"', page)
    )
    assert "correlation is -1.00" in page


def test_formulas_are_escaped_in_csv(special_names_page):
    assert "'=1+1" in read_csv_table(special_names_page, "datasets_accuracy")["Data set"].tolist()
    assert not any(
        re.search(r'(^|[,\n])"?=', path.read_text("utf-8"))
        for path in special_names_page.parent.glob("tables/*.csv")
        if path.stem != "unfinished"
    )


def compile_tables(directory, pattern="*", template="Some text.%s", preamble_suffix=""):
    """Compile the tables that match `pattern` in `article`, check that they fit, and return their text."""
    body = "\n".join(
        template % f"\\input{{tables/{path.name}}}"
        for path in sorted(directory.glob(f"tables/{pattern}.tex"))
    )
    preamble = (
        r"\documentclass{article}\usepackage{booktabs,longtable}" + preamble_suffix + r"\begin{document}"
    )
    (directory / "all.tex").write_text(preamble + body + r"\end{document}")
    for _ in range(2):  # A longtable knows its widths the second time.
        process = subprocess.run(
            ["pdflatex", "-halt-on-error", "all.tex"], cwd=directory, check=True, capture_output=True
        )
    assert not re.findall(rb"Overfull.*|Float too large.*", process.stdout)
    return subprocess.run(["pdftotext", "all.pdf", "-"], cwd=directory, capture_output=True, text=True).stdout


@needs_latex
def test_latex_compiles_with_special_characters_in_names(special_names_page):
    text = compile_tables(special_names_page.parent)
    assert all(name in text for name in ("<script>alert(1)</script>", "$x$", "=1+1", "b%", "\\input{x}#&"))


@needs_latex
def test_wide_and_long_tables_fit_the_page(write_tables):
    learners = ("c45", "W" * 45, "a learner with a name of many words that runs on and on and on", "m_" * 20)
    levels = tuple(np.arange(1, 9) / 20)
    cells, folds = make_folds(
        make_cells(DATASETS[:3], levels=levels, learners=learners, ensembles=("none", "b"))
    )
    page = write_tables(cells, folds=lambda: folds, control="c45", digits=6)
    assert f"{cells.query('level == 0.4').accuracy[:1].item():.6f}±" in compile_tables(page.parent)


@needs_latex
@pytest.mark.parametrize("paper", ["saez2022", "alharbi2024"])
def test_published_tables_fit_the_page(write_tables, paper):
    study = read_paper(paper)
    noises, methods = ({key[index]: 0 for key in study.scores} for index in (1, 2))
    learners = tuple({method.partition(" ")[0]: 0 for method in methods})
    cells = make_cells(
        [f"{paper}/{name}" for name in study.metadata["datasets"].split()][-12:],
        tuple(noises),
        sorted({level for values in study.scores.values() for level in values})[1:],
        learners,
        ("none", "bagging") if len(methods) > len(learners) else ("none",),
    )
    assert "published" in compile_tables(
        write_tables(cells, {"accuracy": True, "ela": False}, published=paper).parent
    )


def write_journal_tables(write_tables, dataset_count, learners, **options):
    datasets = ["breast_cancer_wisconsin", *(f"dataset{index}" for index in range(1, dataset_count))]
    cells, folds = make_folds(make_cells(datasets, levels=(0.2,), learners=learners))
    return write_tables(cells, folds=lambda: folds, **options).parent


@needs_latex
@pytest.mark.parametrize("dataset_count", [5, 36])
def test_journal_table_of_five_methods_is_one_tabular_in_a_float(write_tables, dataset_count):
    learners = ("c45", "logistic", "naive_bayes", "random_forest", "robust_stack")
    directory = write_journal_tables(write_tables, dataset_count, learners)
    latex = (directory / "tables/journal_uniform_20.tex").read_text(encoding="utf-8")
    assert (latex.count(r"\begin{tabular}"), latex.count("longtable")) == (1, 0)
    assert "Mean rank" in compile_tables(
        directory, "journal_*", r"\begin{table}\centering\caption{A}%s\end{table}"
    )


@needs_latex
def test_narrow_journal_table_repeats_the_control_in_each_panel(write_tables):
    directory = write_journal_tables(write_tables, 4, (*"pqrst", "ours"), control="ours", width="8.5cm")
    panels = (directory / "tables/journal_uniform_20.tex").read_text(encoding="utf-8").split(r"\toprule")[1:]
    assert len(panels) > 1
    assert all("& ours" in panel for panel in panels)
    text = compile_tables(directory, preamble_suffix=r"\setlength{\textwidth}{8.5cm}")
    assert "uniform at 20% (continued)" in text


@needs_latex
def test_each_page_of_a_long_table_names_its_noise_model(write_tables):
    cells = make_cells(("a",), ("first", "second"), (0.2,), tuple(f"learner{index}" for index in range(70)))
    pages = compile_tables(write_tables(cells).parent, "mean_accuracy").strip("\f").split("\f")
    assert len(pages) > 2
    assert all(re.search("(first|second), on a", page) for page in pages)


@pytest.mark.parametrize("width", ["wide", "3em", 20, "-300"])
def test_invalid_width_raises_an_error(write_tables, width):
    with pytest.raises(NoisesweepError, match="Expected a width"):
        write_tables(make_cells(), width=width)


def test_a_method_has_the_same_style_in_every_figure():
    cells = make_cells(learners=("forest", "tree1", "tree2", "vote"))
    depths = pd.to_numeric(cells.learner.str[-1], errors="coerce")
    cells = cells.assign(
        **{"learner.depth": depths, "learner": cells.learner.str.rstrip("12")}, imbalance_clean=2
    )
    other_protocol = cells[cells.learner == "vote"].assign(**{"protocol.folds": 10})
    styles = {}
    for name, figure in report_figures(
        ReportInput(pd.concat([cells, other_protocol]), {"accuracy": True})
    ).items():
        for legend in figure.legends:
            for text, handle in zip(legend.texts, legend.legend_handles, strict=True):
                if text.get_text() == "vote":
                    styles[name] = handle.get_color(), handle.get_marker()
    assert styles.keys() == {"protocol1_scores", "protocol1_parameter_learner_depth", "protocol2_scores"}
    assert len(set(styles.values())) == 1


def test_report_figures_follow_the_current_rc_params():
    source = ReportInput(make_cells(learners=("$a$", "b", "c")), {"accuracy": True})
    style = {
        "font.size": 13,
        "font.family": "serif",
        "lines.linewidth": 3,
        "axes.prop_cycle": "cycler(color='rgb')",
    }
    with matplotlib.rc_context(style):
        figures = report_figures(source)
    assert list(figures) == ["scores", "critical_differences"]
    assert all(isinstance(figure, matplotlib.figure.Figure) for figure in figures.values())
    (axes,) = figures["scores"].axes
    assert [(line.get_color(), line.get_linewidth()) for line in axes.lines] == [("r", 3), ("g", 3), ("b", 3)]
    assert (axes.xaxis.label.get_fontsize(), axes.xaxis.label.get_fontfamily()) == (13, ["serif"])
    assert not figures["scores"].legends[0].texts[0].get_parse_math()
