"""tco portfolio, as a user runs it."""

import json
from pathlib import Path

import openpyxl
import pytest
import tomli_w
from pytest import approx
from typer.testing import CliRunner

from tco.cli import app
from tco.files.examples import examples_root
from tests.comparison.made_up import candidate, scenario_keys, write_tables

GPU = candidate("gpu", hardware="L4", rent={"hourly": 2}, facts={"weights_gb": 5})
CPU = candidate("cpu", "cpu", hardware="Acme", device="cpu", rent={"hourly": 0.5}, facts={"weights_gb": 5})
SERVER = {"own": {"price": 60_000, "replicas_per_server": 4}, "power": {"idle_w": 400, "loaded_w": 2000}}
OWNED = candidate("owned", hardware="L4", **SERVER)


@pytest.fixture(autouse=True)
def _in_a_folder_of_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tables(tmp_path))


def model(file, rate_rps, *candidates, **tables):
    keys = scenario_keys(*candidates, traffic={"rate_rps": rate_rps}, **tables)
    Path(f"{file}.toml").write_text(tomli_w.dumps(keys))


def tco(*arguments, status=0):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def placed(*flags, path=".", status=0):
    return json.loads(tco("portfolio", path, *flags, "--json", status=status).stdout, parse_constant=pytest.fail)


def hosts(document):
    return [each["candidate"] for each in document["placement"]["models"]]


@pytest.mark.parametrize(
    "only",
    [
        GPU | {"rent": {"hourly": 2, "reserved_hourly": 1, "extras_per_month": 40}, "fleet": {"spare": 1}},
        OWNED | {"operations_per_month": 300, "software_per_month": 20},
        OWNED | {"own": {"sunk": True, "replicas_per_server": 4}},
        {"name": "api", "api": {"input_per_m": 0.1, "output_per_m": 0.3}},
    ],
)
def test_a_portfolio_of_one_costs_and_draws_what_compare_says(only):
    model("a", 20, only, site={"electricity_per_kwh": 0.1, "pue": 1.5})
    (compared,) = json.loads(tco("compare", "a.toml", "--json").stdout)["candidates"]
    document = placed()
    assert document["monthly_cost"] == approx(compared["monthly_cost"]["total"])
    assert document["placement"]["power_kw"] == approx(compared["peak_kw"] or 0)


def test_a_scarce_gpu_goes_to_the_model_that_gains_most_from_it():
    model("busy", 12, GPU, CPU)
    model("less-busy", 9, GPU, CPU)
    assert hosts(placed()) == ["gpu", "gpu"]
    for limit in ("gpu=1", "l4=1"):
        limited = placed("--max-devices", limit)
        assert hosts(limited) == ["gpu", "cpu"]
        assert limited["saving"] < 0


def test_the_saving_is_measured_against_gpus_that_are_shared_too():
    for name in "abc":
        model(name, 0.005, GPU, CPU)
    document = placed()
    assert (document["monthly_cost"], document["all_gpu_monthly_cost"]) == approx((3 * 0.5 * 730, 2 * 730))
    assert document["all_gpu_apart_monthly_cost"] == approx(3 * 2 * 730)
    assert "estimate" in document["verdict"]
    assert "sharing_unknown" in {each["code"] for each in document["warnings"]}
    assert placed("--no-sharing")["all_gpu_monthly_cost"] == approx(3 * 2 * 730)


@pytest.mark.parametrize(
    ("rate_rps", "weights_gb", "tpot_ms", "gpus"),
    [(0.1, 5, 100, 1), (0.1, 10, 100, 2), (0.3, 5, 100, 2), (0.1, 5, 30, 2)],
)
def test_two_models_share_only_with_room_in_memory_in_time_and_in_their_slo(rate_rps, weights_gb, tpot_ms, gpus):
    for name in "ab":
        model(name, rate_rps, GPU | {"facts": {"weights_gb": weights_gb}}, slo={"tpot_ms": tpot_ms})
    assert placed()["monthly_cost"] == approx(gpus * 2 * 730)


def test_models_fill_the_slots_of_one_owned_server_until_power_or_capital_forbids_it():
    for name in "ab":
        model(name, 9, OWNED, GPU | {"rent": {"hourly": 1}})
    together = placed()
    assert (hosts(together), together["monthly_cost"]) == (["owned", "owned"], approx(60_000 / 60))
    assert together["placement"]["power_kw"] == approx(0.4 + 2 * 0.4)
    assert hosts(placed("--max-kw", "1")) == hosts(placed("--purchase-budget", "59999")) == ["gpu", "gpu"]
    assert hosts(placed("--max-devices", "gpu=3")) == ["gpu", "gpu"]


def test_a_plan_over_years_is_not_dropped_without_a_word():
    model("a", 9, GPU, finance={"growth_per_year": 1.0})
    model("b", 9, GPU)
    (said,) = (each["message"] for each in placed()["warnings"] if each["code"] == "finance_not_planned")
    assert said.startswith("a: ")
    assert "[finance]" in tco("portfolio", ".").stdout


def test_a_budget_that_is_too_small_says_what_is_needed():
    model("a", 9, GPU)
    document = placed("--budget", "1000", "--check", "--xlsx", "out.xlsx", status=1)
    assert (document["feasible"], document["monthly_cost"]) == (False, None)
    assert "$1,460 a month against $1,000" in document["verdict"]
    assert placed("--budget", "1460", "--check")["feasible"]


def test_a_model_with_no_passing_candidate_is_named_and_left_out_of_the_total():
    model("a", 9, GPU)
    model("b", 9, GPU, slo={"tpot_ms": 1})
    document = placed("--check", status=1)
    assert (document["monthly_cost"], [each["name"] for each in document["unplaced"]]) == (approx(1460), ["b"])
    assert "leaves out 1 model" in document["verdict"]
    model("b", 9, {key: value for key, value in GPU.items() if key != "rent"})
    assert placed()["unplaced"][0]["reason"] == "gpu has no price; give it rent or own."


@pytest.mark.parametrize(
    ("other", "tables", "flags", "words"),
    [
        ([GPU], {"currency": "EUR"}, (), "b.toml: its currency"),
        ([GPU | {"model": "x-7B"}, CPU | {"model": "y-1B"}], {}, (), "different models"),
        ([GPU], {}, ("--max-devices", "h100=1"), "NVIDIA L4"),
        ([GPU], {}, ("--max-devices", "gpu"), "KIND=COUNT"),
        ([GPU], {}, ("--budget", "nan"), "--budget"),
        ([GPU], {}, ("a.toml",), "twice"),
        ([GPU], {}, ("--xlsx", "gpu.csv"), "gpu.csv"),
        ([candidate("vague", rent={"hourly": 1})], {}, ("--max-devices", "gpu=1"), "'vague'"),
        ([candidate("dark", own={"price": 1})], {}, ("--max-kw", "1"), "'dark'"),
    ],
)
def test_bad_input_is_refused_by_name(other, tables, flags, words):
    model("a", 9, GPU)
    model("b", 9, *other, **tables)
    assert words in tco("portfolio", ".", *flags, status=2).stderr


def test_the_workbook_holds_formulas_with_the_same_totals_and_names_stay_text():
    model("a", 0.02, GPU | {"operations_per_month": 10}, CPU, name="=1+1")
    model("b", 0.02, GPU, CPU)
    document = placed("--xlsx", "out.xlsx")
    formulas, values = (openpyxl.load_workbook("out.xlsx", data_only=each) for each in (False, True))
    totals = {label.value: cell for label, cell, _ in values["Portfolio"].iter_rows()}
    for label, key in (("This placement", "monthly_cost"), ("Saving", "saving")):
        assert totals[label].value == approx(document[key])
        assert formulas["Portfolio"][totals[label].coordinate].data_type == "f"
    assert (formulas["Placement"]["A5"].value, formulas["Placement"]["A5"].data_type) == ("=1+1", "s")


def test_the_example_labels_what_is_made_up():
    files = [*(examples_root() / "scenarios/long-tail").rglob("*.toml")]
    files += (examples_root() / "scenarios/long-tail").rglob("*.csv")
    assert len(files) > 10
    assert all("MADE UP" in file.read_text() for file in files)


def test_an_owned_spare_is_shown_as_a_server_and_apart_from_the_replicas():
    model("a", 20, OWNED | {"fleet": {"spare": 1}})
    assert " 2+1 server " in tco("portfolio", ".", "--xlsx", "out.xlsx").stdout
    headers, row = openpyxl.load_workbook("out.xlsx", data_only=True)["Placement"].iter_rows(4, 5, values_only=True)
    figures = dict(zip(headers, row, strict=True))
    assert (figures["Replicas"], figures["Replicas held spare"], figures["Slots"]) == (2, 4, 6)
    assert figures["Per month"] == approx(placed()["monthly_cost"])
