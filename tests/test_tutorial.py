"""The tutorial's commands run in order, and print what it shows. A fit may differ a little from machine to machine."""

import re
import shlex
from pathlib import Path

from pytest import approx
from typer.testing import CliRunner

from tco.cli import app
from tests.conftest import ROOT

NUMBER = r"(?<![\w.])\d[\d,]*(?:\.\d+)?"
FILES = {"toml": "plan.toml", "csv": "actual.csv"}


def numbers(texts):
    return [float(text.replace(",", "")) for text in texts]


def assert_shows(printed, excerpt):
    words = (re.escape(" ".join(part.split())) for part in re.split(NUMBER, excerpt))
    found = re.search(f" ?({NUMBER}) ?".join(words), " ".join(printed.split()))
    assert found, f"{excerpt}\nis not in\n{printed}"
    assert numbers(found.groups()) == approx(numbers(re.findall(NUMBER, excerpt)), rel=0.1)


def test_the_tutorial_runs_and_says_what_is_printed(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    printed, excerpts = "", 0
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if kind in FILES:
            Path(FILES[kind]).write_text(block, encoding="utf-8")
        elif kind == "sh":
            for command in block.splitlines():
                ran = CliRunner().invoke(app, shlex.split(command)[1:])
                assert ran.exit_code == 0, ran.output
                printed = ran.stdout
        else:
            assert_shows(printed, block)
            excerpts += 1
    assert excerpts == 5
    assert "l40s is the cheapest" in Path("review.html").read_text(encoding="utf-8")
    assert all((ROOT / "docs" / name).is_file() for name in re.findall(r"\]\(([\w-]+\.(?:png|md))", page))
