"""The whole path in a real browser, against a server that `tco app` starts on this machine."""

import json
import re
import socket
import subprocess
import sys
import time
import zipfile

import httpx
import openpyxl
import pytest
from typer.testing import CliRunner

from tco.cli import app as cli
from tco.wording import money
from tests.app.driver import sweep, zipped

PATIENCE_S = 600
"""The first run compiles the simulator, on a machine that may be busy."""


@pytest.fixture
def url(browser, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [sys.executable, "-m", "tco", "app", "--no-browser", "--json", "--port", str(port)]
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path) as server:
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not _answers(address):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield address
            server.terminate()
            assert json.loads(server.communicate(timeout=60)[0]) == {"schema": 1, "url": address}
        finally:
            server.kill()


def _answers(address):
    try:
        return httpx.get(f"{address}/_stcore/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


class Screen:
    def __init__(self, page):
        from playwright.sync_api import expect

        page.set_default_timeout(PATIENCE_S * 1000)
        self.page, self._expect = page, expect

    def shows(self, pattern):
        """Once the run that drew it has ended."""
        found = self.page.get_by_test_id("stMain").get_by_text(re.compile(pattern)).first
        self._expect(found).to_be_visible(timeout=PATIENCE_S * 1000)
        self.page.wait_for_selector('[data-test-script-state="notRunning"]')
        return found.inner_text()

    def go(self, title):
        self.page.get_by_role("link", name=title, exact=True).click()

    def type(self, label, text):
        box = self.page.get_by_role("textbox", name=label, exact=True)
        box.fill(text)
        box.press("Enter")

    def download(self, label, folder):
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=label).click()
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path


def test_from_an_upload_to_a_workbook_and_a_bundle_that_agree_with_the_screen(browser, url, tmp_path):
    screen, asked = Screen(browser.new_page(viewport={"width": 1366, "height": 768})), []
    screen.page.on("request", lambda request: asked.append(request.url))
    screen.page.goto(url)
    screen.shows("is the cheapest that meets the targets")

    screen.type("Requests a day", "2,000")
    screen.shows("2,000 requests a day")
    screen.go("Measurements")
    screen.shows("Drop all of one sweep's files")
    runs = {"name": "runs.zip", "mimeType": "application/zip", "buffer": zipped(sweep(1, "h100/") | sweep(4, "l4/"))}
    screen.page.locator("input[type=file]").first.set_input_files(runs)
    screen.shows("Read h100 and l4")

    screen.go("Compare")
    screen.shows("Type the missing prices")
    screen.type("Price of h100", "4")
    screen.shows(r"^h100 .*\$2,920 a month")
    screen.type("Price of l4", "0.8")
    screen.shows(r"^l4 is the cheapest.*\$584 a month")
    screen.type("TPOT, ms", "30")  # Even alone, l4 takes 42 ms a token.
    verdict = screen.shows(r"^h100 .*\$2,920 a month")

    screen.go("Export")
    screen.shows("With live formulas")
    workbook, bundle = screen.download("Workbook", tmp_path), screen.download("Bundle", tmp_path)
    assert all(address.removeprefix("blob:").startswith((url, "data:")) for address in asked)

    zipfile.ZipFile(bundle).extractall(tmp_path / "bundle")
    again = json.loads(CliRunner().invoke(cli, ["compare", str(tmp_path / "bundle/scenario.toml"), "--json"]).stdout)
    assert again["verdict"] == verdict
    unit_cost = again["candidates"][0]["cost_per_m_useful_tokens"]["value"]
    assert money(unit_cost, "USD") in verdict

    book = openpyxl.load_workbook(workbook, data_only=True)
    name, _, monthly, per_million = next(row for row in book["Summary"].values if row[0] in ("h100", "l4"))[:4]
    assert (name, monthly, per_million) == ("h100", pytest.approx(2920), pytest.approx(unit_cost))
    assert not [cell for sheet in book for row in sheet.values for cell in row if re.search(r"/tco-\w+/", str(cell))]


def test_bad_input_and_a_taken_port_are_refused_in_the_terminal(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for flags, env in ((["--port", port], {}), ([], {"STREAMLIT_SERVER_PORT": port})):
            result = CliRunner().invoke(cli, ["app", *flags], env=env)
            assert (result.exit_code, "Choose another --port" in result.stderr) == (2, True)
    result = CliRunner().invoke(cli, ["app", str(tmp_path / "missing.toml")])
    assert (result.exit_code, "missing.toml: does not exist" in result.stderr) == (2, True)
