import doctest
import io
import json
import pkgutil
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tomli_w
from typer.testing import CliRunner

import tco
from tco.cli import app
from tco.comparison.bundle import zipped
from tco.comparison.sources import Sources
from tests.comparison.made_up import candidate, scenario_keys, write_tables
from tests.conftest import ROOT

API = {"name": "api", "api": {"input_per_m": 1.0, "output_per_m": 3.0}}


@pytest.fixture(autouse=True)
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tables(tmp_path))
    (tmp_path / "plan.toml").write_text(tomli_w.dumps(scenario_keys(candidate("gpu", rent={"hourly": 2}), API)))
    return tco.load_scenario("plan.toml")


def printed(*arguments, status=0):
    ran = CliRunner().invoke(app, [*arguments, "--json"])
    assert ran.exit_code == status, ran.output
    return ran.stderr if status else json.loads(ran.stdout)


def test_the_manuals_examples_run():
    outcome = doctest.testfile(str(ROOT / "docs" / "python.md"), module_relative=False)
    assert outcome.attempted > 10
    assert outcome.failed == 0


def test_no_submodule_can_shadow_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(tco.__path__)} & set(tco.__all__)


@pytest.mark.parametrize("name", ["sensitivity", "diagnose"])
def test_a_function_gives_what_its_command_prints(name):
    assert getattr(tco, name)("plan.toml") == printed(name, "plan.toml")


def test_breakeven_gives_what_its_command_prints():
    flags = ["--over", "tpot-ms", "--from", "60", "--to", "120"]
    assert tco.breakeven("plan.toml", over="tpot_ms", low=60, high=120) == printed("breakeven", "plan.toml", *flags)


def test_the_table_is_the_csv_report(plan):
    table, written = tco.table(tco.export(plan, csv="plan.csv")), pd.read_csv("plan.csv")
    assert list(table.columns) == list(written.columns)
    assert table["monthly_cost_total"].tolist() == pytest.approx(written["monthly_cost_total"].tolist())


def test_a_saved_result_of_the_first_release_gives_a_table():
    saved = json.loads((ROOT / "tests/releases/v1/result.json").read_text())
    assert set(tco.table(saved)["name"]) == {each["name"] for each in saved["candidates"]}


def test_a_sweep_has_a_row_for_each_combination_and_candidate_as_compare_gives_it(plan):
    swept = tco.sweep(plan, {"traffic.rate_rps": np.array([10, 40]), "candidate.api.api.output_per_m": range(1, 3)})
    assert len(swept) == 8
    setting = {"traffic.rate_rps": 40, "candidate.api.api.output_per_m": 2}
    rows = swept[(swept[list(setting)] == list(setting.values())).all(axis=1)]
    alone = tco.table(tco.compare(plan.with_values(setting)))
    assert rows["monthly_cost_total"].tolist() == alone["monthly_cost_total"].tolist()


@pytest.mark.parametrize(
    ("update", "complaint"),
    [({"cached_prompt_share": 85}, "write 85% as 0.85"), ({"rate_rsp": 5}, "Did you mean rate_rps")],
)
@pytest.mark.parametrize("function", ["compare", "simulate", "breakeven", "sensitivity", "diagnose"])
def test_what_model_copy_let_through_is_refused(plan, update, complaint, function):
    unchecked = plan.model_copy(update={"traffic": plan.traffic.model_copy(update=update)})
    with pytest.raises(tco.InputError, match=complaint):
        getattr(tco, function)(unchecked)


@pytest.mark.parametrize(
    "call",
    [
        lambda plan: plan.with_values({"traffic.requests_per_dya": 5}),
        lambda plan: plan.with_values({"traffic.cached_prompt_share": 85}),
        lambda plan: plan.with_values({"candidate.nobody.rent.hourly": 1}),
        lambda plan: plan.with_values({"candidate.gpu.measurements": pd.DataFrame()}),
        lambda plan: plan.with_values({"candidate.gpu.measurements": {"concurrency": [1, 2], "errors": [0]}}),
        lambda plan: tco.sweep(plan, {"slo.tpot_ms": 30}),
        lambda plan: tco.sweep(plan, {"slo.tpot_ms": [30, -1]}),
        lambda plan: tco.breakeven(plan, over="price"),
        lambda plan: tco.breakeven(plan, low="few"),
        lambda plan: tco.table({"candidates": 3}),
        lambda plan: tco.compare({"traffic": {}}),
        lambda plan: tco.export(plan),
        lambda plan: tco.export(plan, csv="gpu.csv"),
    ],
)
def test_bad_arguments_are_input_errors(plan, call):
    with pytest.raises(tco.InputError):
        call(plan)


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: [frame.set_index("concurrency")],
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.assign(errors=np.nan),
    ],
)
def test_a_table_in_memory_gives_its_files_points(plan, form):
    changed = plan.with_values({"candidate.gpu.measurements": form(pd.read_csv("gpu.csv"))})
    from_file, in_memory = (Sources().curves(each.named("gpu").measurements).curves[0] for each in (plan, changed))
    assert in_memory.points == from_file.points


def test_a_table_in_memory_reaches_the_reports_and_the_bundle(plan, tmp_path):
    changed = plan.with_values({"candidate.gpu.measurements": pd.read_csv("gpu.csv")})
    expected = tco.compare(plan)["candidates"]
    (tmp_path / "gpu.csv").unlink()
    assert tco.export(changed, xlsx="plan.xlsx", html="plan.html")["candidates"] == expected
    assert 326.8 in [cell for sheet in openpyxl.load_workbook("plan.xlsx") for row in sheet.values for cell in row]
    assert "<svg" in (tmp_path / "plan.html").read_text()
    zipfile.ZipFile(io.BytesIO(zipped(changed, Sources()))).extractall("unpacked")
    assert tco.compare("unpacked/scenario.toml")["candidates"] == expected


def test_set_changes_keys_together_and_takes_toml_or_bare_text():
    settings = ["name=Second try", "candidate.gpu.rent=", "candidate.gpu.own={ price = 9e3 }", "slo.tpot_ms=80"]
    stated = printed("compare", "plan.toml", *(f"--set={setting}" for setting in settings))["scenario"]
    assert (stated["name"], stated["slo"]["tpot_ms"]) == ("Second try", 80)
    assert stated["candidate"][0]["own"]["price"] == 9000


@pytest.mark.parametrize(
    "command", ["compare", "simulate", "breakeven", "sensitivity", "diagnose", "inspect", "portfolio"]
)
def test_every_command_that_takes_a_scenario_checks_its_settings(command):
    assert "--set slo.tpot: tpot is not a known key" in printed(command, "plan.toml", "--set", "slo.tpot=5", status=2)
