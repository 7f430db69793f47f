"""One `noisesweep ui` process, tested with an HTTP client and with Chromium at a laptop's width."""

import re
import shutil
import signal
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from manual import ROOT
from mlflow_sync import create_external_database, synchronize
from sweeping import kill_process_group, list_mlflow_runs, run_quick_sweep, start_command
lazy from playwright.sync_api import expect, sync_playwright

import noisesweep as ns
from noisesweep.plugins.tracking.browsing import open_sweep_pages

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
EXPERIMENT_PATH = "/ajax-api/2.0/mlflow/experiments/get?experiment_id=1"


class FailsAtMiddleLevel(ns.NoiseModel):
    """Fails at the middle level, which leaves a gap in each line."""

    def corrupt(self, table, level, rng):
        assert level != 0.2
        return ns.Corruption(y=(table.y + (rng.random(len(table)) < level)) % len(table.classes))


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """The last of two sweeps reuses cells of the first. The results directory is then moved."""
    directory = tmp_path_factory.mktemp("ui")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        overrides = {"dataset": ["iris", "wine"], "noise": FailsAtMiddleLevel(), "metrics": ["accuracy"]}
        run_quick_sweep(directory / "results", level=[0, 0.1], **overrides)
        overrides |= {"level": [0, 0.2, 0.3], "learner": ["probe", "majority"], "report": True}
        table = run_quick_sweep(directory / "results", **overrides)
        synchronize(directory / "results")
        moved_directory = shutil.move(directory / "results", directory / "moved to 100%20 é?")
        server = start_command("ui", "--results-dir", moved_directory, "--port", 0, cwd=directory)
    try:
        output = "".join(server.stdout.readline() for _ in range(3))
        links = re.findall(r"http://127.0.0.1:\S+", output)
        assert len(links) == 2, output
        (token,) = parse_qs(urlsplit(links[0]).query)["token"]
        address = links[0].partition("/?")[0]
        yield SimpleNamespace(
            table_link=links[0], chart_link=links[1], address=address, token=token, table=table
        )
        server.send_signal(signal.SIGINT)
        assert server.wait(timeout=60) == 0
    finally:
        kill_process_group(server)


@pytest.fixture
def http_session():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)
        yield browser.new_context(viewport={"width": 1280, "height": 720})


@pytest.fixture(scope="module")
def first_tab(ui, browser):
    browser.set_default_timeout(90_000)
    page = browser.new_page()
    with page.expect_response(re.compile("gateway-proxy")) as response_info:
        page.goto(ui.table_link)
    assert response_info.value.ok, "the runs page displays an error if this request fails"
    return page, page.url


@pytest.fixture
def page(first_tab):
    """The tab that opened the first link, back at the table. Loading MLflow afresh takes seconds."""
    page, table_url = first_tab
    if page.url != table_url:
        page.goto(table_url)
    return page


def test_requests_without_token_are_forbidden(ui, http_session):
    for path in (
        "/",
        "/health",
        "/static-files/favicon.ico",
        "/graphql",
        EXPERIMENT_PATH,
        "/?token=",
        "/?token=é",
    ):
        assert http_session.get(ui.address + path).status_code == 403
    assert http_session.get(ui.address + EXPERIMENT_PATH, headers={"Authorization": f"Bearer {ui.token}"}).ok
    assert http_session.get(ui.table_link).ok
    assert http_session.get(ui.address + EXPERIMENT_PATH).json()["experiment"]["name"] == "noisesweep"


@pytest.mark.parametrize(
    "path",
    [
        "/ajax-api/3.0/mlflow/assistant/config",
        "/ajax-api/2.0/mlflow/gateway-proxy",
        "/ajax-api/3.0/mlflow/gateway/endpoints/list",
        "/gateway/mlflow/v1/chat/completions",
        "/ajax-api/2.0/mlflow/runs/create-promptlab-run",
        "/api/2.0/mlflow/webhooks",
        "/static-files/%2e%2e/ajax-api/2.0/mlflow/gateway-proxy",
    ],
)
def test_assistant_and_gateway_are_not_served(ui, http_session, path):
    http_session.headers["Authorization"] = f"Bearer {ui.token}"
    assert http_session.get(ui.address + path).status_code == 404
    assert http_session.post(ui.address + path, json={}).status_code in (404, 405)


def assert_shows_last_sweep(page):
    expect(page.get_by_text("13 matching runs")).to_be_visible()  # Its 12 cells, and its report.
    for column in ("accuracy", "dataset", "noise", "level", "learner"):
        heading = page.get_by_role("columnheader").filter(has_text=re.compile(f"^{column}$"))
        expect(heading).to_be_in_viewport(ratio=0.99)


def test_table_link_shows_last_sweep_and_persists_columns(ui, page):
    assert_shows_last_sweep(page)
    assert ui.token not in page.url
    page.reload()
    assert_shows_last_sweep(page)
    for navigate_back in (page.go_back, page.get_by_test_id("experiment-observatory-link-runs").click):
        page.get_by_text("majority | clean | iris").click()
        expect(page.get_by_test_id("runs-header")).to_be_visible()
        expect(page.get_by_text(re.compile(r"^[1-9]\d*ms$")).first).to_be_visible()
        navigate_back()
        assert_shows_last_sweep(page)


def assert_shows_curves(page, table):
    means = table.groupby(["learner", "level"])["accuracy"].mean().dropna()
    page.locator(".js-plotly-plot .trace").nth(3).wait_for()  # Each line has two traces.
    plot = page.locator(".js-plotly-plot").first
    traces = plot.evaluate("plot => plot.data.map(line => [line.name, [...line.x], [...line.y]])")
    points = {(name, x): y for name, *axes in traces for x, y in zip(*axes, strict=True)}
    assert points == pytest.approx(means.to_dict())
    assert plot.bounding_box()["y"] + plot.bounding_box()["height"] < 720


def test_chart_link_shows_curves_and_preserves_table_state(ui, browser, first_tab):
    chart_page = browser.new_page()
    for load_page in (lambda: chart_page.goto(ui.chart_link), chart_page.reload):
        load_page()
        assert_shows_curves(chart_page, ui.table)
    chart_page.get_by_role("link", name="Runs", exact=True).first.click()
    assert_shows_last_sweep(chart_page)
    chart_page.close()


def test_views_menu_names_command_and_date_and_opens_charts(ui, page):
    page.get_by_role("button", name="Views").click()
    view_name = re.compile(r"^Curves, \d{4}-\d\d-\d\d \d\d:\d\d: noisesweep\.sweep\(")
    page.get_by_role("menuitem").filter(has_text=view_name).first.click()  # The newest is first.
    assert_shows_curves(page, ui.table)


def test_summary_run_has_report_and_links_to_cells(page):
    page.get_by_text("Report of sweep").click()
    with page.expect_popup() as popup_info:
        page.get_by_text("Its cells").click()
    assert_shows_last_sweep(popup_info.value)
    popup_info.value.close()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("report.html").first.click()
    expect(page.frame_locator("iframe").get_by_role("heading", name="Findings")).to_be_visible()
    expect(page.frame_locator("iframe").locator("a")).to_have_count(0)


def test_manual_search_filters_match_expected_cells(ui, page):
    table, manual = ui.table, (ROOT / "docs/mlflow.md").read_text(encoding="utf-8")
    expected = {
        "params.level = '0.0'": table["level"] == 0,
        "params.level = '0.2' and params.dataset = 'wine'": (table["level"] == 0.2)
        & (table["dataset"] == "wine"),
        "metrics.accuracy < 0.5": table["accuracy"] < 0.5,
        "tags.status = 'failed'": table["status"] == "failed",
    }
    assert re.findall(r"`and ([^`]+)`", manual) == list(expected)
    search_box = page.get_by_test_id("search-box")
    expect(search_box).to_have_value(re.compile("noisesweep.sweep"))
    sweep_filter = search_box.input_value()
    for search, row_mask in expected.items():
        search_box.fill(f"{sweep_filter} and {search}")
        with page.expect_response(
            lambda response, search=search: search in (response.request.post_data or "")
        ) as response_info:
            search_box.press("Enter")
        keys = [
            tag["value"]
            for run in response_info.value.json()["runs"]
            for tag in run["data"]["tags"]
            if tag["key"] == "noisesweep.key"
        ]
        assert sorted(keys) == sorted(table["cell"][row_mask])


def test_read_only_directory_is_shown_from_a_copy(tmp_path, monkeypatch):
    run_quick_sweep(tmp_path)
    original_contents = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    monkeypatch.setattr("noisesweep.store.store.is_writable", lambda directory: False)
    with open_sweep_pages(tmp_path) as pages:
        assert len(list_mlflow_runs(pages.destination.tracking_uri)) == 1
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == original_contents


def test_directory_with_runs_but_no_sweep_opens_the_list_of_experiments(tmp_path):
    with pytest.raises(ns.NoisesweepError, match="no results"), open_sweep_pages(tmp_path):
        pass
    uri = create_external_database(tmp_path / "mlflow.db")
    with open_sweep_pages(tmp_path) as pages:
        assert (pages.destination.tracking_uri, pages.table_path) == (uri, "#/experiments")
