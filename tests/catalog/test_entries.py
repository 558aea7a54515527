"""The shipped curves and prices, and `tco catalog`."""

import json
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tco.catalog.age import is_stale
from tco.catalog.apis import api_price, api_prices
from tco.catalog.candidates import catalog_reading, model_candidates
from tco.catalog.curves import FOLDER, catalog_entries, catalog_entry, catalog_models, entries_of_model
from tco.catalog.instances import instance_price
from tco.catalog.models import find_model
from tco.cli.program import app
from tco.errors import InputError


def listed(*words):
    return json.loads(CliRunner().invoke(app, ["catalog", *words, "--json"], catch_exceptions=False).stdout)


def test_every_id_that_was_published_still_works():
    ids = Path(__file__).with_name("published_ids.txt").read_text().split()
    assert len(ids) >= 80 and [catalog_entry(each).id for each in ids] == ids
    assert sorted(path.stem for path in FOLDER.iterdir()) == sorted(each.id for each in catalog_entries())


def test_every_curve_is_of_the_model_that_it_is_listed_under():
    for entry in catalog_entries():
        assert find_model(entry.path.read_text().splitlines()[1].split(",")[0]).name == entry.model


def test_the_tables_of_every_source_read_cleanly():
    for entry in {each.source: each for each in catalog_entries()}.values():
        (curve,) = catalog_reading(entry).curves
        assert len(curve.points) >= 5 and "unknown_columns" not in {each.code for each in curve.notices}


def test_every_curve_has_its_credit_and_a_dated_price():
    for curve in listed()["curves"]:
        assert all(curve[key] for key in ("credit", "licence", "caveats", "hardware", "device", "hourly_cost"))
        assert curve["instance"] in curve["price_source"] and date.fromisoformat(curve["priced_on"]).year >= 2025
        assert curve["ran_on_instance"] <= (curve["instance"].split("/")[1].split(".")[0] in curve["hardware"])


def test_a_replica_on_a_part_of_an_instance_has_its_share_of_the_price():
    (curve,) = listed("phi-4-2xb200")["curves"]
    assert curve["hourly_cost"] == pytest.approx(113.933 / 4, rel=1e-4) and "same devices" in curve["price_source"]


@pytest.mark.parametrize(
    "name", ["meta-llama/Meta-Llama-3.1-8B-Instruct", "Llama 3.1 8B", "llama3.1:8b", "LLAMA-3.1-8B-FP8"]
)
def test_a_model_is_found_under_any_of_its_names(name):
    assert entries_of_model(name) == entries_of_model("llama-3.1-8b")


def test_words_narrow_the_list():
    assert {(each["model"], each["device"]) for each in listed("gemma-2-2b-it", "cpu")["curves"]} == {
        ("gemma-2-2b", "cpu")
    }
    nothing = listed("llama-3.3-70b")
    assert nothing["curves"] == [] and "llama-3.1-70b" in nothing["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("find", "name", "offered"),
    [
        (entries_of_model, "llama-3.3-70b", "llama-3.1-70b.*tco measure"),
        (catalog_entry, "phi-4-1xh10", "phi-4-1xh100"),
        (instance_price, "p5.4xlarge", "aws/p5.4xlarge"),
        (api_price, "nobody/llama-3.1-8b", "/llama-3.1-8b"),
        (api_price, "openai/gpt-4o-2024-08-06", r"are openai/gpt-4o\."),
    ],
)
def test_an_unknown_name_is_refused_with_the_nearest(find, name, offered):
    with pytest.raises(InputError, match=offered):
        find(name)


def test_hosted_apis_serve_the_same_model_and_are_not_free_tiers_or_fine_tunes():
    prices = api_prices("llama-3.1-8b")
    assert len(prices) >= 5 and all(each.input_per_m and "8b" in each.model.lower() for each in prices)
    assert not [each for each in prices if "aion" in each.model or ":free" in each.model]


def test_models_of_one_size_are_not_one_model():
    assert not [each for each in api_prices("deepseek-v3") if "r1" in each.model.lower()]
    assert "v3" in api_price("fireworks/deepseek-v3").model


def test_the_candidates_of_a_model_have_names_of_their_own():
    for model in catalog_models():
        names = [each["name"] for each in model_candidates(model.name)]
        assert len(set(names)) == len(names) >= model.curves


def test_a_price_is_stale_after_six_months():
    assert [is_stale(date.today() - timedelta(days)) for days in (175, 190)] == [False, True]


def test_listing_loads_neither_the_simulator_nor_the_api_prices():
    command = [sys.executable, "-X", "importtime", "-m", "tco", "catalog"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {line.split("|")[-1].strip() for line in ran.stderr.splitlines()} & {"numba", "scipy", "genai_prices"}
