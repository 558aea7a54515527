"""Streamlit's AppTest, in the words of someone at the screen."""

import html
import io
import json
import re
import tempfile
import zipfile
from unittest import mock

import streamlit as st
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash
from typer.testing import CliRunner

from tco.app.visit import Visit
from tco.cli import app as cli
from tests.conftest import ROOT
from tests.curves.readers.samples import vllm

_QUICK_TABS = {"compare": "Why they lost", "measurements": "Name and score"}
"""They have no chart to draw."""


class App:
    class Disabled(Exception):
        pass

    def __init__(self, plan_id=None):
        self._test = AppTest.from_file(ROOT / "app.py", default_timeout=600)
        if plan_id:
            self._test.query_params["plan"] = plan_id
        self._tabs = {"compare tab": _QUICK_TABS["compare"]}
        self._has_run = False

    @property
    def test(self):
        """It opens when it is first looked at, so that a test that goes straight to a page compares nothing."""
        return self._test if self._has_run else self.run()._test

    def run(self):
        self._has_run = True
        for key, label in self._tabs.items():  # A browser keeps the open tab by itself.
            self.test.session_state[key] = label
        self.test.run()
        assert not self.test.exception
        assert "a fault of its own" not in self.text
        return self

    @property
    def visit(self) -> Visit:
        return self.test.session_state["visit"]

    @property
    def plan(self):
        return self.visit.plan

    @property
    def names(self):
        return self.plan.names

    @property
    def markup(self):
        return "\n".join(element.value for element in (*self.test.get("html"), *self.test.markdown))

    @property
    def text(self):
        return _words(re.sub(r"(?s)<(script|style)>.*?</\1>", "", self.markup))

    @property
    def answer(self):
        return _words(re.search(r'<p class="answer">(.*?)</p>', self.markup)[1])

    @property
    def problems(self):
        return [_words(each) for each in re.findall(r'role="alert">(.*?)</div>', self.markup)]

    @property
    def charts(self):
        """Their titles."""
        titles = [json.loads(each.proto.spec)["title"] for each in self.test.get("vega_lite_chart")]
        return [title["text"] if isinstance(title, dict) else title for title in titles]

    def go(self, page, tab=None):
        tab = tab or _QUICK_TABS.get(page)
        self._tabs = {f"{page.replace('_', ' ')} tab": tab} if tab else {}
        self._test._page_hash = calc_hash(page)  # `switch_page` knows only pages that are files.
        return self.run()

    def _labelled(self, kind, label):
        found = [each for each in getattr(self.test, kind) if each.label.startswith(label)]
        return next((each for each in found if each.label == label), found[0])

    def box(self, label):
        return self._labelled("text_input", label).value

    def type(self, label, text):
        self._labelled("text_input", label).set_value(text)
        return self.run()

    def choose(self, label, option, kind="radio"):
        self._labelled(kind, label).set_value(option)
        return self.run()

    def draft(self, old, new):
        """Edits the scenario's text, on Export."""
        editor = self.test.text_area[0]
        assert old in editor.value
        editor.set_value(editor.value.replace(old, new))
        return self.run()

    def download(self, label):
        """The bytes behind the hidden button that the page's script would press."""
        with mock.patch.object(st, "download_button", wraps=st.download_button) as drawn:
            self.click(label)
        return drawn.call_args_list[[each.startswith(label) for each in self._offered()].index(True)].args[1]

    def _offered(self):
        return [each.label for each in self.test.button if each.label in self.visit.downloads]

    def click(self, label):
        if (button := self._labelled("button", label)).disabled:
            raise self.Disabled(label)
        button.click()
        return self.run()

    def upload(self, files, label="Drop all"):
        uploader = self._labelled("file_uploader", label)
        entries = [(name, _bytes(content), "text/plain") for name, content in files.items()]
        uploader.set_value(entries if uploader.accept_multiple_files else entries[0])
        return self.run()


def compared_bundle(content, folder):
    """What `tco compare --json` prints for it."""
    with tempfile.TemporaryDirectory(dir=folder) as unzipped:
        zipfile.ZipFile(io.BytesIO(content)).extractall(unzipped)
        return json.loads(CliRunner().invoke(cli, ["compare", f"{unzipped}/scenario.toml", "--json"]).stdout)


def _words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def sweep(slowdown=1.0, folder=""):
    """A vLLM sweep whose lightest load takes 10.5 ms a token, times `slowdown`."""
    return {f"{folder}c{load}.json": json.dumps(vllm(load, slowdown=slowdown)) for load in (1, 4, 16, 64)}


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, content in files.items():
            zip_file.writestr(name, content)
    return archive.getvalue()
