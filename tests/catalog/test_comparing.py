"""The catalog in a comparison: its prices, the user's own, what is kept, and what is sized in full."""

import io
import json
import zipfile
from dataclasses import replace
from datetime import date

import pytest
from pytest import approx
from typer.testing import CliRunner

import tco
from tco.catalog import candidates
from tco.catalog.instances import instance_price
from tco.cli.program import app
from tco.comparison.bundle import zipped
from tco.comparison.planner import Planner
from tco.errors import InputError
from tco.report.charts.frontier import cost_against_latency, frontier
from tco.scenario.toml_file import scenario_from_dict

TRAFFIC = {"requests_per_day": 1000, "profile": "flat", "burstiness": "none", "duration_s": 3600}
TRAFFIC |= {"input_tokens": 100, "output_tokens": 50}
CURVE = "catalog:llama-7b-1xa10g-q4"


def plan(*tables, folder=None, **keys):
    named = [{"name": f"c{at}"} | each for at, each in enumerate(tables)]
    return scenario_from_dict({"traffic": TRAFFIC, "candidate": named, **keys}, origin="test", folder=folder)


def results(scenario):
    return list(Planner().fleets([scenario])[0].values())


def test_a_curve_has_the_price_of_its_instance_unless_the_user_states_one(tmp_path):
    rents = [{}, {"rent": {"instance": "aws/p5.4xlarge"}}, {"rent": {"instance": "aws/p5.4xlarge", "hourly": 2}}]
    listed, other, own = results(plan(*({"measurements": [CURVE]} | each for each in rents), folder=tmp_path))
    assert [each.bill.total / 730 for each in (listed, other, own)] == approx([1.006, 6.88, 2])
    assert "aws/g5.xlarge, which it ran on" in listed.candidate.price_source
    assert (other.candidate.priced_on, own.candidate.price_source) == (date(2026, 7, 20), None)


@pytest.mark.parametrize(("replicas", "instances"), [(1, 1), (8, 1), (9, 2)])
def test_instances_are_rented_whole(replicas, instances):
    rent = {"instance": "aws/p5.48xlarge", "replicas_per_instance": 8}
    (result,) = results(plan({"measurements": [CURVE], "rent": rent, "fleet": {"replicas": replicas}}))
    assert result.bill.total == approx(instances * 55.04 * 730)


def test_an_api_has_its_listed_prices_but_for_those_that_are_stated():
    listed, own = results(plan(*({"api": {"model": "groq/llama-3.1-8b"} | each} for each in ({}, {"output_per_m": 7}))))
    assert listed.model == "llama-3.1-8b" and "genai-prices" in listed.candidate.price_source
    assert (own.candidate.api.input_per_m, own.candidate.api.output_per_m) == (listed.candidate.api.input_per_m, 7)
    assert 0 < listed.bill.total < own.bill.total


def test_dollars_are_not_taken_for_another_currency():
    with pytest.raises(InputError, match="in USD, and the scenario is in EUR"):
        results(plan({"measurements": [CURVE]}, currency="EUR"))


def test_a_saved_result_and_a_bundle_keep_their_prices_when_the_list_changes(monkeypatch, tmp_path):
    scenario = plan({"measurements": [CURVE]})
    saved = json.loads(json.dumps(tco.compare(scenario)))["scenario"]
    zipfile.ZipFile(io.BytesIO(zipped(scenario, Planner().sources))).extractall(tmp_path)
    monkeypatch.setattr(candidates, "instance_price", lambda name: replace(instance_price(name), hourly=9.0))
    again = [
        scenario,
        scenario_from_dict(saved, origin="saved", folder=tmp_path),
        tco.load_scenario(tmp_path / "scenario.toml"),
    ]
    assert [results(each)[0].bill.total / 730 for each in again] == approx([9, 1.006, 1.006])


def test_an_old_price_is_warned_of():
    old = {"measurements": [CURVE], "rent": {"hourly": 1}, "priced_on": date(2020, 1, 1)}
    assert "stale_price" in {each["code"] for each in tco.compare(plan(old))["warnings"]}


def test_a_model_needs_no_path_and_only_its_contenders_are_sized_in_full():
    flags = [
        "--requests-per-day",
        "1000",
        "--profile",
        "flat",
        "--burstiness",
        "none",
        "--set",
        "traffic.duration_s=3600",
    ]
    ran = CliRunner().invoke(
        app, ["compare", "--model", "LLaMA-7B", "--price", "llama-7b-1xl40s-q4=0.1", *flags, "--json"]
    )
    found = json.loads(ran.stdout)
    assert len(found["candidates"]) == 5 and found["recommended"] == "llama-7b-1xl40s-q4"
    left = [each["message"] for each in found["warnings"] if each["code"] == "not_sized_in_full"]
    assert left and not any("1xl40s" in each for each in left)
    assert "other people's measurements" in ran.stdout and "`tco measure` yourself on llama-7b-1xl40s-q4" in ran.stdout


def test_the_frontier_leaves_out_what_is_both_slower_and_dearer():
    fast, slow = (["catalog:llama-7b-1xl40s-q4"], [CURVE])
    priced = [(fast, 3), (slow, 1), (slow, 4)]
    comparison = Planner().compare(plan(*({"measurements": m, "rent": {"hourly": p}} for m, p in priced)), "quick")
    assert [each.name for each in frontier(comparison.candidates)] == ["c0", "c1"]
    assert "c2" in cost_against_latency(comparison).to_json()
