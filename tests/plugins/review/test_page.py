"""`noisesweep review`, tested with an HTTP client and with Chromium."""

import errno
import os
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from sweeping import kill_process_group, start_command
from werkzeug.test import Client
lazy from playwright.sync_api import expect, sync_playwright

from noisesweep.cli import main
from noisesweep.plugins._shared.token_server import TokenGuard
from noisesweep.plugins.review.directory import read_verified_dataset
from noisesweep.plugins.review.page.application import ReviewApplication
from noisesweep.plugins.review.page.session import ReviewSession

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "</script><b>bold</b>"


def audit_frame(directory, frame):
    frame.to_csv(directory / "rows.csv", index=False)
    assert main(["audit", str(directory / "rows.csv"), "--out", str(directory / "audit")]) == 0
    return directory / "audit"


def read_labels_by_line(directory):
    dataset, verified = read_verified_dataset(directory)
    return dict(zip(dataset.lines[verified.index], verified, strict=True))


@pytest.fixture
def audit_directory(tmp_path, parts):
    """The audit of `parts` with its first ten labels rotated, so that lines 2 to 11 are wrong."""
    parts.loc[:9, "kind"] = parts["kind"].map({"bolt": "nut", "nut": "=washer", "=washer": "bolt"})
    return audit_frame(tmp_path, parts)


class PageClient:
    """Sends the page's requests to a server of `directory` in this process."""

    def __init__(self, directory):
        self.session = ReviewSession(directory)
        self.guard = TokenGuard(ReviewApplication(self.session, "noisesweep relabel"), 80)
        self.http = Client(self.guard)
        self.http.get(f"/?token={self.guard.token}")

    def get_state(self, **fields):
        return self.http.get("/state", query_string={"source": self.session.store.source_id, **fields}).json

    def post(self, path, origin="http://localhost", **fields):
        body = {"source": self.session.store.source_id, **fields}
        return self.http.post(path, json=body, headers={"Origin": origin}, buffered=True)

    def post_verdict(self, row, true_class, **fields):
        fields = {"row": row["index"], "true_class": true_class, "is_random": row["isRandom"]} | fields
        return self.post("/verdict", **fields)


def test_every_row_is_shown_once_and_random_rows_have_no_hints(audit_directory):
    client, rows = PageClient(audit_directory), []
    state = client.get_state()
    while row := state["row"]:
        rows.append(row)
        state = client.post_verdict(
            row, row["suggestions"][0]["class"] if len(rows) == 1 else row["label"]
        ).json
    assert sorted(row["index"] for row in rows) == list(range(90))
    assert [row["isRandom"] for row in rows] == [False, False, False, False, True] * 18
    assert all(
        bool(row["suggestions"] or row["neighbours"] or row["evidence"]) != row["isRandom"] for row in rows
    )
    assert state["progress"]["estimate"] == {
        "count": 1,
        "low": 1,
        "high": 1,
        "drawCount": 18,
        "skippedDrawCount": 0,
    }


def test_skipped_rows_return_only_in_their_mode(audit_directory):
    client = PageClient(audit_directory)
    suspect, random_row = client.get_state()["row"], client.get_state(mode="random")["row"]
    client.post_verdict(suspect, None)
    assert client.post_verdict(random_row, None).json["row"]["index"] not in (
        suspect["index"],
        random_row["index"],
    )
    assert client.get_state(mode="skipped")["row"]["index"] == suspect["index"]
    assert client.post_verdict(suspect, 0, mode="skipped").json["row"] == random_row
    state = client.post_verdict(random_row, 0, mode="skipped").json
    assert state["row"] is None and state["progress"]["estimate"]["drawCount"] == 1


def test_two_servers_share_verdicts_and_count_a_draw_once(audit_directory):
    first, second = PageClient(audit_directory), PageClient(audit_directory)
    row = second.get_state(mode="random")["row"]
    first.post_verdict(row, 1)
    assert len(second.post_verdict(row, 1).json["history"]) == 1
    state = second.post_verdict(row, 2).json
    assert state["replacedClass"] == 1 and state["progress"]["estimate"]["drawCount"] == 1
    for client in (first, second):
        client.post("/undo", verdict=state["history"][0]["id"])
    assert read_labels_by_line(audit_directory) == {row["line"]: "bolt"}


def test_invalid_requests_and_a_full_disk_store_nothing(audit_directory, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    client = PageClient(audit_directory)
    row = client.get_state()["row"]
    assert Client(client.guard).get("/").status_code == 403
    assert client.post_verdict(row, 0, origin="http://localhost:81").status_code == 403
    assert client.post_verdict(row, 0, source="other").status_code == 409
    assert client.post_verdict(row, 3).status_code == client.post_verdict(row, -1).status_code == 400
    assert client.post_verdict(row | {"index": 90}, 0).status_code == 400
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert "No space left" in client.post_verdict(row, 0).json["error"]
    assert client.get_state()["row"] == row and not read_labels_by_line(audit_directory)


def test_changed_source_needs_a_new_audit_which_keeps_the_verdicts(audit_directory, parts, capsys):
    client = PageClient(audit_directory)
    row = client.get_state()["row"]
    client.post_verdict(row, row["suggestions"][0]["class"])
    parts[::-1].to_csv(audit_directory.with_name("rows.csv"), index=False)
    assert main(["review", str(audit_directory), "--port", "0"]) == 2
    assert "rows.csv has changed since the audit" in capsys.readouterr().err
    state = PageClient(audit_frame(audit_directory.parent, parts[::-1])).get_state()
    assert state["progress"]["errorCount"] == 1 and state["history"][0]["index"] == 89 - row["index"]


def test_directory_without_an_audit_is_refused(tmp_path, capsys):
    assert main(["review", str(tmp_path), "--port", "0"]) == 2
    assert "has no audit.json" in capsys.readouterr().err


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)


@contextmanager
def serve_directory(directory, port=0):
    """Yield the link of a server, which is then killed with SIGKILL."""
    server = start_command("review", directory, "--port", port, cwd=directory)
    try:
        yield next(line for line in server.stdout if "http://" in line).split()[-1]
    finally:
        kill_process_group(server)


def open_page(context, link):
    page = context.new_page()
    page.goto(link)
    expect(page.locator("article")).to_be_visible()
    return page


def get_line(page):
    return int(page.locator(".line").inner_text().removeprefix("Line "))


def press_key(page, key):
    """Press `key`, wait for the response, and return the line that was displayed before."""
    line = get_line(page)
    page.keyboard.press(key)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return line


def test_table_is_reviewed_by_keyboard_across_a_reload_two_tabs_and_a_kill(browser, audit_directory):
    context, expected = browser.new_context(viewport={"width": 1280, "height": 720}), {}
    with serve_directory(audit_directory) as link:
        page = open_page(context, link)
        expect(page.get_by_text("Evidence against the label")).to_be_visible()
        for key, selector in (("a", ".labels .suggested .name"), ("k", ".labels .given .name")):
            label = page.locator(selector).inner_text()
            expected[press_key(page, key)] = label
        assert read_labels_by_line(audit_directory) == expected and max(expected) <= 11
        press_key(page, "s")
        undone_line = press_key(page, "1")
        expect(page.locator(".badge")).to_have_text("Random row")
        expect(page.locator("#accept")).to_be_disabled()
        press_key(page, "u")
        page.reload()
        assert get_line(page) == undone_line and "token" not in page.url

        other_tab = open_page(context, link)
        press_key(other_tab, "2")
        expected[press_key(page, "3")] = "nut"
        expect(page.locator("#status")).to_contain_text("replaces bolt from another tab")
        expect(page.locator("#progress")).to_contain_text("3 of 90 rows verified, and 1 skipped")
        other_tab.close()

    line = press_key(page, "2")
    expect(page.locator("#error")).to_contain_text("Not saved. The server is not responding.")
    assert get_line(page) == line and read_labels_by_line(audit_directory) == expected
    with serve_directory(audit_directory, re.search(r":(\d+)", link)[1]) as link:
        press_key(page, "2")
        expect(page.locator("#error")).to_contain_text("Not saved. The server was restarted.")
        page.goto(link)
        expected[press_key(page, "2")] = "bolt"
        expect(page.locator("#status")).to_contain_text("Saved")
    assert read_labels_by_line(audit_directory) == expected


def test_text_is_reviewed_by_keyboard_at_a_phones_width_and_markup_stays_text(browser, tmp_path):
    rng = np.random.default_rng(0)
    topics = np.arange(240) % 12
    names = np.array([f"topic_{letter}_{'long' * 12} {MARKUP}" for letter in "abcdefghijké"])
    texts = [
        f"{MARKUP} about "
        + " ".join(f"{'abcdefghijkl'[topic] * 3}{word}" for word in rng.integers(8, size=7))
        for topic in topics
    ]
    labels = names[np.where(np.arange(240) < 12, (topics + 1) % 12, topics)]
    directory = audit_frame(tmp_path, pd.DataFrame({"message": texts, MARKUP: labels}))
    context, requested_urls = browser.new_context(viewport={"width": 390, "height": 780}), []
    context.on("request", lambda request: requested_urls.append(request.url))
    with serve_directory(directory) as link:
        page = open_page(context, link)
        assert page.locator(".text").inner_text() == texts[get_line(page) - 2]
        assert page.locator("mark").count() and page.locator(".neighbours li").count() == 3
        accepted_line = press_key(page, "a")
        page.keyboard.type("cTOPIC e")
        options = page.locator("#options .name").all_inner_texts()
        assert sorted(options) == [names[4], names[11]] and not page.locator("b").count()
        page.keyboard.press("ArrowDown")
        chosen_line = press_key(page, "Enter")
        assert page.evaluate("[document.body, content].every((node) => node.scrollWidth <= 390)")
    assert read_labels_by_line(directory) == {
        accepted_line: names[accepted_line - 2],
        chosen_line: options[1],
    }
    assert all(url.startswith(link.partition("?")[0]) for url in requested_urls)
