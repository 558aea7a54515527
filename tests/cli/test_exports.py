"""--html, --csv, --markdown and --xlsx: what they write, and what they refuse to write over."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
from typer.testing import CliRunner

from tco.cli import app
from tco.comparison.planner import Planner
from tco.errors import InputError
from tco.report import bundle
from tests.comparison.made_up import candidate, scenario_keys, table, write_tables

SCORE = json.dumps({"results": {"gsm8k": {"exact_match,none": 0.8}}, "versions": {"gsm8k": 3}})


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tables(tmp_path))
    plan(candidate("gpu", rent={"hourly": 2}, fleet={"replicas": 2}))


@pytest.fixture
def no_long_run(monkeypatch):
    monkeypatch.setattr(Planner, "compare", lambda *_, **__: pytest.fail("the run began"))


@pytest.fixture
def breakevens(monkeypatch):
    """Those that were worked out, over a short range to save time."""
    found, real = [], bundle.break_even

    def counted(*arguments):
        found.append(real(*arguments, low=1e6, high=2e6))
        return found[-1]

    monkeypatch.setattr(bundle, "break_even", counted)
    return found


def plan(*candidates, **tables):
    Path("plan.toml").write_text(tomli_w.dumps(scenario_keys(*candidates, **tables)))


def tco(*arguments, status=0):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*arguments):
    """The message. No file may change, and none may appear."""
    before = files()
    result = tco(*arguments, status=2)
    assert files() == before
    return result.stderr


@pytest.mark.usefixtures("breakevens")
@pytest.mark.parametrize("command", ["compare", "simulate"])
def test_the_reports_agree_with_the_json(command):
    result = tco(command, "plan.toml", "--json", "--html", "r.html", "--csv", "r.csv", "--markdown", "r.md")
    assert json.loads(result.stdout)["verdict"] in Path("r.html").read_text(encoding="utf-8")
    assert "2,920" in Path("r.md").read_text(encoding="utf-8")
    assert ",2920," in Path("r.csv").read_text()


@pytest.mark.usefixtures("no_long_run")
@pytest.mark.parametrize("flag", ["--html", "--csv", "--markdown", "--xlsx"])
@pytest.mark.parametrize("target", ["plan.toml", "gpu.csv", "link", "trace.csv", "score.json", "tco.toml"])
def test_no_output_replaces_an_input(flag, target):
    Path("link").symlink_to("gpu.csv")
    Path("trace.csv").write_text("arrival_s,input_tokens,output_tokens\n" + "".join(f"{at},9,9\n" for at in range(99)))
    Path("score.json").write_text(SCORE)
    Path("tco.toml").write_text('hardware = "L4"\n')
    traffic = {"trace": "trace.csv"}
    Path("plan.toml").write_text(
        tomli_w.dumps({"traffic": traffic, "candidate": [candidate("gpu", quality={"file": "score.json"})]})
    )
    assert f"{target}: is an input" in refused("compare", "plan.toml", flag, target)


@pytest.mark.usefixtures("no_long_run")
@pytest.mark.parametrize("named_by", ["plan.toml", "tco.toml"])
def test_no_output_replaces_a_power_log(named_by):
    Path("watts.csv").write_text("time_s,power_w\n" + "".join(f"{at},300\n" for at in range(60)))
    power = {"power": {"file": "watts.csv", "scope": "wall"}}
    if named_by == "plan.toml":
        plan(candidate("gpu", **power))
    else:
        Path("tco.toml").write_text(tomli_w.dumps(power))
    assert "watts.csv: is an input" in refused("compare", "plan.toml", "--csv", "watts.csv")


def test_no_output_replaces_the_baseline():
    Path("old.json").write_text(tco("compare", "plan.toml", "--json").stdout)
    assert "is an input" in refused("compare", "plan.toml", "--baseline", "old.json", "--html", "old.json")


@pytest.mark.usefixtures("no_long_run")
def test_a_flag_that_swallows_the_first_of_a_shells_files_does_not_destroy_it():
    assert "cpu.csv: holds measurements" in refused("compare", "--csv", "cpu.csv", "gpu.csv")


@pytest.mark.usefixtures("no_long_run")
@pytest.mark.parametrize("twin", ["out", "OUT", "sub/../out"])
def test_two_outputs_cannot_share_a_file(twin):
    Path("sub").mkdir()
    assert "both --csv and --html" in refused("compare", "plan.toml", "--csv", "out", "--html", twin)


@pytest.mark.usefixtures("no_long_run")
@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("nowhere/r", "does not exist"),
        (".", "is a folder"),
        ("pipe", "is a device or a pipe"),
        ("loop", "cannot be written"),
        ("kept", "is read-only"),
        ("open", "is open in"),
        ("n" * 300, "cannot be written"),
    ],
)
def test_an_unwritable_target_is_refused_before_the_run(target, complaint):
    for name in ("kept", "open", "~$open"):
        Path(name).write_text("old")
    os.mkfifo("pipe")
    Path("loop").symlink_to("loop")
    Path("kept").chmod(0o444)
    assert complaint in refused("compare", "plan.toml", "--xlsx", target)


def test_a_full_disk_leaves_the_old_file_whole(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    tco("compare", "plan.toml", "--csv", "r.csv")
    monkeypatch.setattr("os.fsync", full)
    assert "r.csv: cannot be written (No space" in refused("compare", "plan.toml", "--price", "9", "--csv", "r.csv")


def test_reports_survive_a_break_even_that_is_refused(monkeypatch):
    def refuse(*_):
        raise InputError("too many requests")

    monkeypatch.setattr(bundle, "break_even", refuse)
    assert "[breakeven_left_out]" in tco("compare", "plan.toml", "--html", "r.html").stderr
    assert "<h2>Ranking</h2>" in Path("r.html").read_text(encoding="utf-8")


def test_reports_in_a_folder_of_measurements_are_replaced_and_never_read(breakevens):
    Path("runs").mkdir()
    Path("runs/gpu.csv").write_text(table("gpu", 20, 0.5, 32))
    flags = [word for kind in ("csv", "html", "markdown", "xlsx") for word in (f"--{kind}", f"runs/report.{kind}")]
    tco("compare", "plan.toml", *flags)
    assert len(breakevens) == 1  # The page and the workbook share it.
    again = tco("compare", "runs", "--requests-per-day", "1000", "--csv", "runs/report.csv", "--json")
    assert [each["name"] for each in json.loads(again.stdout)["candidates"]] == ["gpu"]
    assert "(a report that tco wrote) in runs: report.csv, report.html, report.markdown, report.xlsx" in again.stderr
    assert "gpu,unpriced" in Path("runs/report.csv").read_text()


def test_a_report_that_fails_costs_neither_the_others_nor_the_answer(monkeypatch, tmp_path):
    def out_of_memory(self):
        raise MemoryError

    renderer = tmp_path / "renderer.py"
    renderer.write_text("import os; os._exit(134)")
    monkeypatch.setattr("tco.report.html.drawing.__file__", str(renderer))
    monkeypatch.setattr(bundle.Bundle, "csv", out_of_memory)
    monkeypatch.setattr(bundle.Bundle, "breakeven", None)
    ran = tco("compare", "plan.toml", "--csv", "a.csv", "--html", "a.html", "--markdown", "a.md", "--json", status=2)
    assert [path.name for path in Path().glob("a.*")] == ["a.md"]
    assert "a.csv: was not written. MemoryError" in ran.stderr
    assert "a.html: was not written. The chart renderer stopped" in ran.stderr
    assert json.loads(ran.stdout)["candidates"]


def test_the_request_log_holds_the_run_that_was_reported():
    traffic = {"conversations": {"turns": 4, "think_s": 5, "new_input_tokens": 100}, "duration_s": 3000}
    fleet = {"replicas": 3, "routing": "prefix"}
    plan(candidate("gpu", max_context=600, fleet=fleet), traffic=traffic, replications=1)
    (reported,) = json.loads(tco("simulate", "plan.toml", "--request-log", "log.csv", "--json").stdout)["candidates"]

    log = pd.read_csv("log.csv")
    served = log[log.outcome != "rejected"]
    assert len(log) == pytest.approx(20 * 3000, rel=0.05)
    assert log.arrival_s.is_monotonic_increasing
    assert set(served.input_tokens) == {200, 350, 500}
    assert set(served.replica) == {0, 1, 2}
    assert served.cached_tokens.sum() / served.input_tokens.sum() == pytest.approx(
        reported["cache_hit_share"], abs=1e-3
    )
    assert "conversations_outgrow_context" in {warning["code"] for warning in reported["warnings"]}
    tco("simulate", "plan.toml", "--request-log", "log.csv")  # An earlier log is not taken for measurements.


def test_the_request_log_never_replaces_an_input():
    assert "gpu.csv" in refused("simulate", "plan.toml", "--request-log", "gpu.csv")
