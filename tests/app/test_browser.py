"""People at a real browser, against a server that `tco app` starts on this machine. They do not wait for the page."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import openpyxl
import pytest
import tomli_w
from typer.testing import CliRunner

from tco.cli import app as cli
from tests.app.driver import compared_bundle, sweep, zipped
from tests.comparison.made_up import candidate, scenario_keys, write_tables

PATIENCE_S = int(os.environ.get("TCO_TEST_PATIENCE_S", "600"))
"""The first run compiles the simulator, on a machine that may be busy."""


@contextmanager
def serving(port, *paths):
    command = [sys.executable, "-m", "tco", "app", *paths, "--no-browser", "--json", "--port", str(port)]
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            deadline = time.monotonic() + 600
            while not _answers(address):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield address
            server.terminate()
            assert json.loads(server.communicate(timeout=120)[0]) == {"schema": 1, "url": address}
        finally:
            server.kill()


def _answers(address):
    try:
        return httpx.get(f"{address}/_stcore/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


class Screen:
    def __init__(self, context, address, folder):
        from playwright.sync_api import expect

        self.page, self._expect, self._folder = context.new_page(), expect, folder
        self.page.set_default_timeout(PATIENCE_S * 1000)
        self.page.goto(address)

    def shows(self, pattern):
        found = self.page.get_by_test_id("stMain").get_by_text(re.compile(pattern)).first
        self._expect(found).to_be_visible(timeout=PATIENCE_S * 1000)
        return self

    def holds(self, label, text):
        self._expect(self._box(label)).to_have_value(text, timeout=PATIENCE_S * 1000)
        return self

    def go(self, title):
        self.page.get_by_role("link", name=title, exact=True).click()
        return self

    def tab(self, title):
        self.page.get_by_role("tab", name=title).click()
        return self

    def button(self, label):
        return self.page.get_by_role("button", name=label, exact=True)

    def _box(self, label):
        return self.page.get_by_role("textbox", name=label, exact=True).first

    def type(self, label, text):
        """Without Enter: it is sent when the next click takes the focus away."""
        self._box(label).fill(text)
        return self

    def download(self, label):
        with self.page.expect_download() as started:
            self.button(label).click()
        started.value.save_as(path := self._folder / started.value.suggested_filename)
        return path

    def agrees(self, pattern):
        """The screen, the JSON and `tco compare` on the bundle give one verdict. It must be on Export."""
        saved = json.loads(self.download("JSON (.json)").read_text())
        again = compared_bundle(self.download("Bundle (.zip)").read_bytes(), self._folder)
        assert re.search(pattern, saved["verdict"])
        assert again["verdict"] == saved["verdict"]
        self._expect(self.page.locator("p.answer")).to_have_text(saved["verdict"], timeout=PATIENCE_S * 1000)
        return [each["name"] for each in again["candidates"]]


def test_hasty_edits_reloads_tabs_and_a_restart_leave_one_plan_that_every_output_agrees_on(browser, tmp_path):
    rents = {"gpu": 2, "dear": 5, "dearer": 6}
    keys = scenario_keys(*(candidate(name, rent={"hourly": rent}) for name, rent in rents.items()))
    keys["traffic"]["rate_rps"] = 0.2
    (write_tables(tmp_path) / "plan.toml").write_text(tomli_w.dumps(keys))
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    mine, theirs = (browser.new_context(viewport={"width": 1024, "height": 768}) for _ in range(2))
    asked = []
    mine.on("request", lambda request: asked.append(request.url))

    with serving(port, tmp_path / "plan.toml") as address:
        screen = Screen(mine, address, tmp_path).shows(r"^gpu is the cheapest.*\$1,460 a month")
        screen.go("Measurements").tab("Price and ownership").type("Rent, USD an hour", "9").go("Compare")
        screen.shows(r"^dear is the cheapest.*\$3,650 a month").holds("Price of gpu", "9")
        screen.page.go_back()
        screen.shows("Drop all of one sweep's files").button("Remove").dblclick()
        screen.tab("Name and score").holds("Name", "dear").holds("Price of dear", "5")

        screen.tab("Price and ownership").page.get_by_text("Owned", exact=True).click()
        screen.type("Price of dear", "9000").shows("It stays rented until").holds("Price of dear", "9000").go("Export")
        assert screen.agrees(r"^dear is the cheapest.*\$150 a month") == ["dear", "dearer"]

        screen.go("Measurements").shows("Drop all of one sweep's files")
        runs = {"name": "runs.zip", "mimeType": "application/zip", "buffer": zipped(sweep(1, "h100/"))}
        screen.page.locator("input[type=file]").first.set_input_files(runs)
        screen.shows("Read h100").tab("Fleet and cache").go("Export").shows("With live formulas")
        book = openpyxl.load_workbook(screen.type("Price of h100", "0.1").download("Workbook (.xlsx)"), data_only=True)
        cells = [cell for sheet in book for row in sheet.values for cell in row]
        assert pytest.approx(73) in next(row for row in book["Summary"].values if row[0] == "h100")
        plan_id = re.fullmatch(rf"{address}/export\?plan=([0-9a-f]{{32}})", screen.page.url)[1]
        assert not [cell for cell in cells if plan_id in str(cell) or str(tmp_path) in str(cell)]

        screen.type("TPOT, ms", "15").go("Compare").shows("TPOT <= 15 ms").page.reload()
        screen.shows(r"^h100 .*\$73.00 a month").holds("TPOT, ms", "15")
        bookmark = screen.page.url

        second = Screen(mine, bookmark, tmp_path).shows(r"^h100 .*\$73.00 a month")
        second.type("Price of h100", "0.2").go("Export").shows(r"^h100 .*\$146 a month").page.close()
        screen.shows(r"^h100 .*\$146 a month").holds("Price of h100", "0.2")

        colleague = Screen(theirs, bookmark, tmp_path).shows("your own copy")
        colleague.page.wait_for_url(re.compile(f"plan=(?!{plan_id})[0-9a-f]{{32}}"))
        colleague.type("Price of h100", "1").go("Export").shows(r"^h100 .*\$730 a month")
        theirs.close()
        screen.page.close()

    with serving(port):
        screen = Screen(mine, bookmark, tmp_path).shows(r"^h100 .*\$146 a month")
        screen.button("Undo").click()
        assert screen.go("Export").agrees(r"^h100 .*\$73.00 a month") == ["dear", "dearer", "h100"]
        assert plan_id in screen.page.url
        mine.close()
    assert all(each.removeprefix("blob:").startswith((address, "data:")) for each in asked)


def test_bad_input_and_a_taken_port_are_refused_in_the_terminal(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for flags, env in ((["--port", port], {}), ([], {"STREAMLIT_SERVER_PORT": port})):
            result = CliRunner().invoke(cli, ["app", *flags], env=env)
            assert (result.exit_code, "Choose another --port" in result.stderr) == (2, True)
    result = CliRunner().invoke(cli, ["app", str(tmp_path / "missing.toml")])
    assert (result.exit_code, "missing.toml: does not exist" in result.stderr) == (2, True)
