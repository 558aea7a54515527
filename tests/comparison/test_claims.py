"""A number in a verdict is applied to the scenario, and the claim must come true."""

import pytest
from pytest import approx

from tco.comparison.planner import Planner
from tco.errors import InputError
from tco.report.document import comparison_document
from tco.report.verdict import qualifier_texts, verdict_text, why_lost_texts
from tco.scenario.changes import with_changes
from tests.comparison.made_up import candidate, scenario, write_tables

GPU = candidate("gpu", rent={"hourly": 2})
POWER = {"idle_w": 100, "loaded_w": 500}
EMBEDDINGS = (
    "concurrency,input_tokens,requests_per_s,e2e_p50_ms\n"
    "1,128,140,7.1\n16,128,700,22.8\n64,128,800,80\n1,512,80,12.5\n16,512,185,86\n64,512,195,328\n"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("curves"))


@pytest.fixture(scope="module")
def planner():
    return Planner()


@pytest.fixture(scope="module")
def compare(folder, planner):
    return lambda *candidates, **tables: planner.compare(scenario(folder, *candidates, **tables), "quick")


@pytest.mark.parametrize(
    ("prices", "ways"),
    [
        ({"rent": {"hourly": 3}}, [["rent.hourly"]]),
        ({"rent": {"hourly": 4, "reserved_hourly": 2.5}}, [["rent.hourly"], ["rent.reserved_hourly"]]),
        ({"rent": {"hourly": 9, "reserved_hourly": 3, "reserved_replicas": 2}}, [["rent.reserved_hourly"]]),
        ({"own": {"price": 150_000, "residual": 30_000, "cost_of_capital": 0.08}}, [["own.price"]]),
        ({"own": {"price": 300_000, "residual": 290_000, "cost_of_capital": 0.1}}, [["own.price", "own.residual"]]),
        ({"api": {"input_per_m": 0, "output_per_m": 9}}, [["api.output_per_m"]]),
        ({"api": {"input_per_m": 1, "output_per_m": 0}}, [["api.input_per_m"]]),
        ({"api": {"input_per_m": 1, "output_per_m": 9}}, [["api.output_per_m", "api.input_per_m"]]),
    ],
)
def test_the_runner_up_wins_just_below_each_tipping_price_and_loses_just_above(folder, planner, prices, ways):
    question = scenario(folder, GPU, {"name": "rival", **prices} if "api" in prices else candidate("rival", **prices))
    tipping = comparison_document(planner.compare(question, "quick"))["rankings"][0]["tipping"]
    assert [list(way) for way in tipping["ways"]] == ways
    assert tipping["wins_below"] == (tipping["ways"][0][tipping["key"]] if len(ways[0]) == 1 else None)
    for way in tipping["ways"]:
        tried = ({f"candidate.rival.{key}": price * by for key, price in way.items()} for by in (0.999, 1.001))
        assert [planner.compare(with_changes(question, each), "quick").recommended for each in tried] == [
            "rival",
            "gpu",
        ]


def test_a_runner_up_that_is_free_already_has_no_tipping_price(compare):
    comparison = compare(GPU, candidate("free", rent={"hourly": 0}, operations_per_month=9000))
    assert "free would lose on its other costs alone" in qualifier_texts(comparison)[-1]
    assert not compare(GPU, candidate("free", rent={"hourly": 0})).tippings


@pytest.mark.parametrize(
    ("rent", "own", "hours"),
    [
        ({"hourly": 2, "reserved_hourly": 1.2}, {}, 25_000 / (1.2 - 2500 / 8760 - 0.075)),
        ({"hourly": 2, "reserved_hourly": 1.2, "reserved_replicas": 0}, {}, 25_000 / (2 - 2500 / 8760 - 0.075)),
        ({"hourly": 1.2}, {"life_years": 3}, None),
        ({"hourly": 1.2}, {"life_years": 3, "residual": 5000}, 3 * 8760),
        ({"hourly": 0}, {}, None),
    ],
)
def test_a_server_pays_back_against_what_a_full_slot_would_cost_and_only_within_its_life(compare, rent, own, hours):
    owned = candidate("owned", own={"price": 25_000, "support_per_year": 0.1, **own}, power=POWER)
    (payback,) = compare(owned, candidate("rented", rent=rent), site={"electricity_per_kwh": 0.15}).paybacks["owned"]
    assert payback.hours == approx(hours)


@pytest.mark.parametrize(
    ("loser", "cause"),
    [
        (candidate("loser", rent={"hourly": 2.2}), "the same hardware at a higher price, $2.20"),
        (candidate("loser", rent={"hourly": 9, "reserved_hourly": 2.5}), "at a higher price, $2.50"),
        (candidate("loser", own={"price": 200_000}), "at a higher price"),
        (candidate("loser", rent={"hourly": 1.9}, operations_per_month=900), "more for operations"),
        (candidate("loser", rent={"hourly": 2.05}, fleet={"spare": 1}), "more spares"),
        (candidate("loser", "cpu", rent={"hourly": 1}), "even flat out"),
        ({"name": "loser", "api": {"input_per_m": 1, "output_per_m": 1}}, "by the token"),
    ],
)
def test_the_cause_of_a_loss_is_the_thing_that_differs(compare, loser, cause):
    assert cause in why_lost_texts(compare(GPU, loser))["loser"]


def test_a_fleet_that_is_dearer_than_an_api_even_when_full_does_not_blame_its_idleness(compare):
    def why(output_per_m):
        return why_lost_texts(compare(GPU, {"name": "api", "api": {"input_per_m": 0, "output_per_m": output_per_m}}))

    assert "even flat out" in why(0.3)["gpu"]
    assert "of the capacity it pays for" in why(0.9)["gpu"]


def test_a_spare_server_serves_so_it_draws_power_and_that_is_listed(compare):
    alone, spared = (
        compare(candidate("gpu", own={"price": 1}, power=POWER, fleet={"replicas": 2, "spare": n})) for n in (0, 1)
    )
    assert spared.named("gpu").energy.kwh - alone.named("gpu").energy.kwh == approx(0.5 * 730, rel=0.05)
    assert any("spares serve" in each["text"] for each in comparison_document(spared)["assumptions"])


def test_embeddings_are_ranked_per_request_and_per_input_token_with_no_reply_stated(compare, folder):
    (folder / "embed.csv").write_text(EMBEDDINGS)
    comparison = compare(
        candidate("l4", "embed", rent={"hourly": 0.72}),
        {"name": "api", "api": {"input_per_m": 0.02}},
        traffic={"rate_rps": 100, "duration_s": 60, "input_tokens": 400, "output_tokens": None},
        slo={"e2e_ms": 200},
    )
    l4, api = comparison_document(comparison)["candidates"]
    assert (l4["cost_per_1k_useful_requests"], l4["cost_per_m_input_tokens"]) == approx((0.002, 0.005), rel=0.01)
    assert (api["cost_per_1k_useful_requests"], api["cost_per_m_input_tokens"]) == approx((0.008, 0.02))
    assert l4["cost_per_m_useful_tokens"] is None
    assert "per million input tokens" in verdict_text(comparison)


def test_an_api_that_writes_replies_needs_their_price(compare):
    with pytest.raises(InputError, match=r"api\.output_per_m is missing"):
        compare(GPU, {"name": "api", "api": {"input_per_m": 0.02}})


def test_a_large_extrapolation_is_in_the_verdict_itself(compare):
    far = compare(GPU, traffic={"rate_rps": 1, "input_tokens": 2000})
    assert "prompts are 10 times the longest measured on gpu" in verdict_text(far)
    assert (far.is_settled, compare(GPU).is_settled) == (False, True)
