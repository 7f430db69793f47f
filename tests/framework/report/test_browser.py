"""The page in Chromium, on a laptop and on a phone."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from synthetic_results import DATASETS, make_cells
lazy from playwright.sync_api import sync_playwright

from noisesweep.plugins.tracking.entries import RunEntry
from noisesweep.report import ReportInput, write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")

# Scrolls a table to its bottom right, and returns whether each sticky element and the last cell is visible.
CHECK_VISIBILITY_SCRIPT = """box => {
    box.scrollIntoView();
    box.scrollTo(box.scrollWidth, box.scrollHeight);
    const cells = [...box.querySelector("tbody:last-child tr:last-child").cells];
    return [box.scrollLeft > 0, box.scrollTop > 0,
        ...[[...box.querySelectorAll("th.group span")].at(-1),
            box.querySelector("thead tr:last-child th:last-child"),
            cells[0], cells[1], cells.at(-1)].map(cell => {
            const {left, top, width, height} = cell.getBoundingClientRect();
            return cell.contains(document.elementFromPoint(left + width / 2, top + height / 2));
        })];
}"""


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    learners = ("tree", "vote", "forest", "a_learner_with_a_very_long_name_and_no_spaces_in_it")
    cells = make_cells(DATASETS[:2], ("u", "v"), np.arange(1, 15) / 40, learners, ("none", "bagging"))
    source = ReportInput(
        cells, {"accuracy": True}, title="sweep 3fa2c1d0", command="noisesweep run " + "x" * 200
    )
    return write_report(source, tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)


@pytest.fixture(scope="module", params=[1280, 390])
def page(request, browser, page_file):
    page = browser.new_page(viewport={"width": request.param, "height": 720})
    page.goto(page_file.as_uri())
    page.evaluate("document.querySelectorAll('details.table').forEach(table => table.open = true)")
    yield page
    page.close()


def test_page_and_figures_fit_the_viewport(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    boxes = [figure.bounding_box() for figure in page.locator("figure svg").all()]
    assert len(boxes) == 2
    assert all(box["width"] > 300 and box["x"] + box["width"] <= width for box in boxes)


def test_labels_heads_and_group_heading_stay_visible_after_scrolling(page):
    assert page.locator("#ensemble_accuracy .scroll").evaluate(CHECK_VISIBILITY_SCRIPT) == [True] * 7


def test_title_names_the_sweep_and_captions_define_the_columns(page):
    assert page.title() == page.locator("h1").inner_text() == "noisesweep report: sweep 3fa2c1d0"
    for table in page.locator("details.table:has(th:text-is('Effect'))").all():
        caption = table.locator(".caption").inner_text()
        assert "Gain is" in caption and "Effect is" in caption
    assert table


def test_links_resolve_to_sections_and_files(page, page_file):
    page.get_by_role("link", name="Ranks and tests").click()
    assert abs(page.get_by_role("heading", name="Ranks and tests").bounding_box()["y"]) < 100
    with page.expect_download() as download:
        page.get_by_role("link", name="tables/ranks.csv").click()
    assert download.value.path().read_bytes() == (page_file.parent / "tables" / "ranks.csv").read_bytes()


def test_mlflow_copy_has_no_links_in_a_sandboxed_frame(browser, page_file, tmp_path):
    RunEntry.copy_report(SimpleNamespace(report=page_file.parent), tmp_path / "copy")
    viewer = browser.new_page(viewport={"width": 1280, "height": 720})
    viewer.set_content('<iframe id="viewer" sandbox="allow-scripts" width="800" height="600"></iframe>')
    load_script = "html => viewer.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
    viewer.evaluate(load_script, (tmp_path / "copy" / "report.html").read_text(encoding="utf-8"))
    frame = viewer.frame_locator("iframe")
    assert "tables/ranks.csv" in frame.locator("#ranks .caption").inner_text()
    assert frame.get_by_role("link").count() == 0
    viewer.close()
