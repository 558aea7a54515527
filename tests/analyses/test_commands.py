"""breakeven, sensitivity, [finance] and --baseline, as a user runs them."""

import json
from pathlib import Path

import pytest
import tomli_w
from pytest import approx
from typer.testing import CliRunner

from tco.cli import app
from tests.comparison.made_up import candidate, scenario_keys, table, write_tables

GPU = candidate("gpu", rent={"hourly": 2})
API = {"name": "[red]api", "api": {"input_per_m": 1, "output_per_m": 1}}


@pytest.fixture(autouse=True)
def _in_a_folder_of_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tables(tmp_path))


def tco(*arguments, status=0):
    result = CliRunner().invoke(app, list(arguments), env={"COLUMNS": "80"}, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def words(*arguments):
    return " ".join(tco(*arguments).stdout.split())


def document(*arguments):
    return json.loads(tco(*arguments, "--json").stdout, parse_constant=pytest.fail)


def written(*candidates, **tables):
    keys = scenario_keys(*candidates, traffic={"rate_rps": 3, "duration_s": 300}, **tables)
    Path("plan.toml").write_text(tomli_w.dumps(keys))
    return "plan.toml"


def test_breakeven_gives_crossovers_and_curves():
    arguments = ("breakeven", written(GPU, API), "--from", "1e4", "--to", "5e5")
    found = document(*arguments)
    (crossover,) = found["crossovers"]
    assert (crossover["requests_per_day"], crossover["below"], crossover["above"]) == (192_000, "[red]api", "gpu")
    assert [curve["points"][0]["monthly_cost"] for curve in found["curves"]] == approx([1460, 2.5 * 730 / 24])
    assert "[red]api is cheapest from 10,000 to 192,000 requests a day." in words(*arguments)


def test_breakeven_over_a_limit_names_it_in_each_crossover():
    found = document("breakeven", written(GPU, API), "--over", "ttft-ms", "--from", "20", "--to", "2000")
    (crossover,) = found["crossovers"]
    assert 41 <= crossover["ttft_ms"] <= 200
    assert (crossover["below"], crossover["above"]) == ("[red]api", "gpu")


def test_sensitivity_takes_a_range_as_a_flag():
    text = words("sensitivity", written(GPU, API), "--range", "candidate.gpu.rent.hourly=1.7:3.7")
    assert "gpu: rent an hour above 2.7 (now 2), where [red]api wins" in text
    assert "the cheapest is gpu in 50% and [red]api in 50% of draws" in text
    assert "KEY=LOW:HIGH" in tco("sensitivity", "plan.toml", "--range", "slo.tpot_ms=1", status=2).stderr


@pytest.mark.parametrize(("command", "key"), [("breakeven", "curves"), ("sensitivity", "tornadoes")])
def test_with_no_price_there_is_an_empty_answer_and_a_reason(command, key):
    assert document(command, written(candidate("gpu")))[key] == []
    assert "has no price" in words(command, "plan.toml")


def test_compare_shows_the_years_only_when_the_scenario_has_finance():
    assert document("compare", written(API))["finance"] is None
    plan = written(GPU, candidate("owned", own={"price": 10_000}), finance={"horizon_years": 1.5})
    rented, owned = document("compare", plan)["finance"]["candidates"]
    assert (len(owned["months"]), owned["months"][0]["bought"], rented["present_value"]) == (18, 1, 18 * 1460)
    assert "owned pays back against gpu in month 7." in words("compare", plan, "--details")
    assert "owned is cheapest both now and over the 18-month plan" in words("compare", plan)


def test_a_baseline_shows_the_new_winner_and_the_price_and_file_behind_it():
    Path("old.json").write_text(tco("compare", written(GPU, API), "--json").stdout)
    assert "Nothing has changed." in words("compare", str(Path("plan.toml").resolve()), "--baseline", "old.json")
    Path("gpu.csv").write_text(table("gpu", 20, 0.5, 32, source="again"))
    arguments = ("compare", "plan.toml", "--baseline", "old.json", "--price", "gpu=3", "--check")
    changes = document(*arguments)["baseline"]
    assert (changes["winner_changed"], changes["recommended_before"]) == (True, "gpu")
    assert {each["name"]: each["unit_cost_change"] for each in changes["candidates"]} == {
        "gpu": approx(0.5),
        "[red]api": 0,
    }
    assert changes["candidates"][-1]["monthly_cost_change"] == approx(0.5)
    assert [each["key"] for each in changes["inputs"]] == ["candidate.gpu.rent.hourly", "file gpu.csv"]
    assert "The recommendation has changed from gpu to [red]api." in words(*arguments)


def test_a_baseline_tells_a_higher_bill_from_a_lower_unit_cost():
    Path("old.json").write_text(tco("compare", written(GPU), "--json").stdout)
    arguments = ("compare", "plan.toml", "--baseline", "old.json", "--set", "traffic.rate_rps=24")
    (change,) = document(*arguments)["baseline"]["candidates"]
    assert (change["monthly_cost_change"], change["unit_cost_change"]) == approx((1, -0.75), abs=0.02)
    assert "of bill cost unit cost" in words(*arguments)


def test_a_baseline_lists_candidates_that_came_and_went_and_compares_no_other_currency():
    Path("old.json").write_text(tco("compare", written(API, API | {"name": "gone"}), "--json").stdout)
    plan = written(API, API | {"name": "new"}, currency="EUR")
    changes = document("compare", plan, "--baseline", "old.json")["baseline"]["candidates"]
    assert [
        (each["name"], bool(each["before"]), bool(each["after"]), each["unit_cost_change"]) for each in changes
    ] == [
        ("[red]api", True, True, None),
        ("new", False, True, None),
        ("gone", True, False, None),
    ]


@pytest.mark.parametrize("text", ["", "{", "[]", '{"schema": 1, "curves": []}', '{"schema": 2}', "[" * 5000])
def test_a_baseline_that_is_no_comparison_is_refused(text):
    Path("old.json").write_text(text)
    assert "old.json: " in tco("compare", written(API), "--baseline", "old.json", status=2).stderr


def test_each_models_winner_is_named_and_watched_when_nothing_is_recommended():
    rivals = [GPU | {"model": "Small-1B"}, API | {"model": "Small-1B"}, API | {"name": "other", "model": "Large-70B"}]
    Path("old.json").write_text(tco("compare", written(*rivals), "--json").stdout)
    changes = document("compare", "plan.toml", "--baseline", "old.json", "--price", "gpu=3")["baseline"]
    assert (changes["recommended"], changes["winner_changed"]) == (None, True)
    assert "For Large-70B: other is cheapest" in words("sensitivity", "plan.toml")
