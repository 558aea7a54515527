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

PATIENCE_MS = 1000 * int(os.environ.get("TCO_TEST_PATIENCE_S", "90"))
"""For one step, on a machine that may be busy."""
START_S = 600
"""For a server to start and give its first answer, for which it may have to compile the simulator."""

SLOW_LINE = """
const { addEventListener, send } = WebSocket.prototype;
window.line = { delayed: null, isLossy: false };
WebSocket.prototype.addEventListener = function (kind, listener, ...rest) {
  const delaying = (event) => (line.delayed ? line.delayed.push([listener, event]) : listener(event));
  addEventListener.call(this, kind, kind === "message" ? delaying : listener, ...rest);
};
WebSocket.prototype.send = function (message) { if (!line.isLossy) send.call(this, message); };
"""


@contextmanager
def serving(port, *paths):
    command = [sys.executable, "-m", "tco", "app", *paths, "--no-browser", "--json", "--port", str(port)]
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            deadline = time.monotonic() + START_S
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
    """While a page is drawn, a widget may stand before the one that it replaces. So the first of a name is taken."""

    def __init__(self, context, address, folder):
        from playwright.sync_api import expect

        self.page, self._expect, self._folder = context.new_page(), expect, folder
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.goto(address)

    def shows(self, pattern, within_ms=PATIENCE_MS):
        found = self.page.get_by_test_id("stMain").get_by_text(re.compile(pattern)).first
        self._expect(found).to_be_visible(timeout=within_ms)
        return self

    def holds(self, label, text):
        self._expect(self.box(label)).to_have_value(text, timeout=PATIENCE_MS)
        return self

    def go(self, title):
        self.page.get_by_role("link", name=title, exact=True).click()
        return self

    def tab(self, title):
        self.page.get_by_role("tab", name=title).click()
        return self

    def button(self, label):
        return self.page.get_by_role("button", name=label, exact=True).first

    def box(self, label):
        return self.page.get_by_role("textbox", name=label, exact=True).first

    def type(self, label, text):
        """Without Enter: it is sent when the next click takes the focus away."""
        self.box(label).fill(text)
        return self

    @contextmanager
    def lagging(self, act, label, answer):
        """The server answers `act` by replacing that box, which the screen learns only when the block ends.

        What the screen sends meanwhile is lost, as when a busy server keeps only the last of several requests.
        """
        old = self.box(label).element_handle()
        self.page.evaluate("line.delayed = []")
        act()
        has_come = "text => line.delayed.some(([, { data }]) => new TextDecoder().decode(data).includes(text))"
        self.page.wait_for_function(has_come, arg=answer)
        self.page.evaluate("line.isLossy = true")
        yield self.box(label)
        self.page.evaluate("for (const [listener, event] of line.delayed) listener(event); line.delayed = null")
        self.page.wait_for_function("box => !box.isConnected", arg=old)
        self.page.evaluate("line.isLossy = false")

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
        self._expect(self.page.locator("p.answer")).to_have_text([saved["verdict"]], timeout=PATIENCE_MS)
        return [each["name"] for each in again["candidates"]]


@pytest.fixture
def port(tmp_path):
    """A free one, and a plan to serve on it."""
    rents = {"gpu": 2, "dear": 5, "dearer": 6}
    keys = scenario_keys(*(candidate(name, rent={"hourly": rent}) for name, rent in rents.items()))
    keys["traffic"]["rate_rps"] = 0.2
    (write_tables(tmp_path) / "plan.toml").write_text(tomli_w.dumps(keys))
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def test_a_box_that_is_replaced_before_while_or_just_after_it_is_typed_in_loses_nothing(browser, port, tmp_path):
    with browser.new_context() as context, serving(port, tmp_path / "plan.toml") as address:
        context.add_init_script(SLOW_LINE)
        screen = Screen(context, f"{address}/measurements", tmp_path).shows("Fit: typical error", START_S * 1000)
        keyboard, owned = screen.page.keyboard, screen.page.get_by_text("Owned", exact=True).first
        screen.tab("Price and ownership").holds("Rent, USD an hour", "2")

        def owning():
            return screen.lagging(owned.click, "Price of gpu", "It stays rented until")

        def is_owned_at(price):
            screen.holds("Price, USD a server", price).holds("Price of gpu", price).button("Undo").click()
            screen.holds("Rent, USD an hour", "2").holds("Price of gpu", "2")

        with owning() as box:
            box.click()
        keyboard.type("100\n")
        is_owned_at("100")

        with owning() as box:
            box.fill("00")
            keyboard.press("Home")
        keyboard.type("2\n")
        is_owned_at("200")

        for price, key in (("300", "Enter"), ("400", "Tab")):
            with owning() as box:
                box.fill(price)
                keyboard.press(key)
            screen.tab("Name and score").holds("Name", "gpu").tab("Price and ownership")
            is_owned_at(price)

        screen.go("Export").page.get_by_text("Edit the scenario as text").click()
        screen.type("Price of gpu", "7.25")
        with screen.lagging(lambda: keyboard.press("Enter"), "Scenario, in TOML", "hourly = 7.25") as editor:
            editor.press("Control+Home")
            keyboard.type("seed = ")
        keyboard.type("12\n")
        screen.button("Apply").click()
        screen.page.get_by_text("Title and simulation").click()
        screen.holds("Seed", "12").holds("Price of gpu", "7.25")

        with screen.lagging(screen.button("Undo").click, "Seed", "Undone") as box:
            box.click()
        keyboard.type("3")
        screen.holds("Seed", "3")


def test_hasty_edits_reloads_tabs_and_a_restart_leave_one_plan_that_every_output_agrees_on(browser, port, tmp_path):
    mine, theirs = (browser.new_context(viewport={"width": 1024, "height": 768}) for _ in range(2))
    asked = []
    mine.on("request", lambda request: asked.append(request.url))

    with serving(port, tmp_path / "plan.toml") as address:
        screen = Screen(mine, address, tmp_path).shows(r"^gpu is the cheapest.*\$1,460 a month", START_S * 1000)
        screen.go("Measurements").tab("Price and ownership").type("Rent, USD an hour", "9").go("Compare")
        screen.shows(r"^dear is the cheapest.*\$3,650 a month").holds("Price of gpu", "9")
        screen.page.go_back()
        screen.shows("Drop all of one sweep's files").button("Remove").dblclick()
        screen.tab("Name and score").holds("Name", "dear").holds("Price of dear", "5")

        screen.tab("Price and ownership").page.get_by_text("Owned", exact=True).first.click()
        screen.type("Price of dear", "9000").shows("It stays rented until").holds("Price of dear", "9000").go("Export")
        assert screen.agrees(r"^dear is the cheapest.*\$150 a month") == ["dear", "dearer"]

        screen.go("Measurements").shows("Drop all of one sweep's files")
        runs = {"name": "runs.zip", "mimeType": "application/zip", "buffer": zipped(sweep(1, "h100/"))}
        screen.page.locator("input[type=file][multiple]").first.set_input_files(runs)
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
        screen = Screen(mine, bookmark, tmp_path).shows(r"^h100 .*\$146 a month", START_S * 1000)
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
