"""Flip values and chances that follow from the prices alone, and what is simulated to find them."""

from dataclasses import replace

import pytest
from pytest import approx

from tco.analyses.sensitivity import sensitivity
from tco.errors import InputError
from tco.scenario.changes import with_changes
from tests.comparison.made_up import candidate

TRAFFIC = {"rate_rps": 2, "duration_s": 300}
RENTED = candidate("rented", rent={"hourly": 2})
OWNED = candidate("owned", own={"price": 109_500, "life_years": 5}, power={"idle_w": 1000, "loaded_w": 1000})
"""2.50 an hour, and 0.10 for its electricity."""
SITE = {"electricity_per_kwh": 0.10}
API = {"name": "api", "api": {"input_per_m": 1, "output_per_m": 1}}


@pytest.fixture(scope="module")
def comparison(compare):
    return compare(RENTED, OWNED, traffic=TRAFFIC, site=SITE)


@pytest.fixture(scope="module")
def swings(planner, comparison):
    return {swing.key: swing for swing in sensitivity(planner, comparison).tornadoes[0].swings}


def test_the_tornado_covers_prices_traffic_bursts_lengths_life_electricity_and_the_slo(swings):
    assert set(swings) == {
        *("candidate.rented.rent.hourly", "candidate.owned.own.price", "candidate.owned.own.life_years"),
        *("site.electricity_per_kwh", "traffic.requests_per_day", "traffic.burstiness.sigma"),
        *("traffic.input_tokens", "traffic.output_tokens", "slo.ttft_ms", "slo.tpot_ms"),
    }
    assert next(iter(swings)) == "traffic.requests_per_day"


def test_prices_flip_the_winner_where_the_hourly_costs_meet(swings):
    assert swings["candidate.rented.rent.hourly"].flip_above.value == approx(2.6)
    assert swings["candidate.rented.rent.hourly"].flip_below is None
    assert swings["candidate.owned.own.price"].flip_below.value == approx(1.9 * 5 * 8760)
    assert swings["candidate.owned.own.life_years"].flip_above.value == approx(109_500 / 1.9 / 8760)
    assert swings["candidate.owned.own.price"].flip_below.winner == "owned"
    assert swings["site.electricity_per_kwh"].flip_below is None


def test_an_end_of_a_bar_is_what_compare_gives_there(planner, comparison, swings):
    for key in ("traffic.output_tokens", "traffic.requests_per_day", "candidate.owned.own.life_years"):
        direct = planner.compare(with_changes(comparison.stated, {key: swings[key].high.value}), "quick")
        costs = {each.name: each.unit_cost.value for each in direct.candidates}
        assert swings[key].high.unit_costs == approx(costs, rel=0.01)


def test_an_estimate_says_so_sizes_nothing_in_full_and_lies_near_the_confirmed_flip(planner, compare):
    comparison = compare(RENTED, API, traffic=TRAFFIC)
    before = len(planner.simulated)
    estimated = sensitivity(planner, comparison, may_estimate=True)
    assert {task.method for task in planner.simulated[before:]} == {"rough"}
    confirmed = sensitivity(planner, comparison)

    guess, real = (
        next(swing for swing in each.tornadoes[0].swings if swing.key == "traffic.requests_per_day")
        for each in (estimated, confirmed)
    )
    assert [notice.code for each in (estimated, confirmed) for notice in each.notices] == ["swings_estimated"]
    assert (guess.flip_above.confirmed, guess.flip_above.winner) == (None, real.flip_above.winner)
    assert guess.flip_above.value == approx(real.flip_above.value, rel=0.03)


def test_a_hybrid_is_never_left_to_an_estimate(planner, compare):
    pool = RENTED | {"pool_only": True}
    hybrid = {"name": "both", "hybrid": {"primary": "rented", "overflow": "api"}}
    comparison = compare(pool, API, hybrid, traffic=TRAFFIC | {"duration_s": 60})

    assert not sensitivity(planner, replace(comparison, method="rough"), may_estimate=True).notices


def test_the_chance_is_the_share_of_the_range_past_the_flip_and_prices_simulate_nothing(planner, compare, swings):
    before = len(planner.simulated)
    ranged = compare(RENTED, OWNED, traffic=TRAFFIC, site=SITE, ranges={"candidate.rented.rent.hourly": [2, 4]})
    assert sensitivity(planner, ranged).tornadoes[0].chances == approx({"rented": 0.3, "owned": 0.7}, abs=0.002)
    assert len(planner.simulated) == before


def test_ranges_of_traffic_and_price_are_drawn_together(planner, compare):
    """The API costs 0.9 an hour for each request a second: it wins below the line rent = 0.9 x rate."""
    ranges = {"traffic.rate_rps": [1, 3], "candidate.rented.rent.hourly": [0.9, 2.7]}
    (tornado,) = sensitivity(planner, compare(RENTED, API, traffic=TRAFFIC, ranges=ranges)).tornadoes
    assert tornado.chances == approx({"rented": 0.5, "api": 0.5}, abs=0.04)
    volume = next(swing for swing in tornado.swings if swing.key == "traffic.rate_rps")
    assert (volume.flip_above.value, volume.flip_above.winner) == (approx(2 / 0.9, rel=0.01), "rented")


def test_growth_changes_the_winner_over_the_plan_and_not_todays(planner, compare):
    """One rented replica costs 2 an hour, and the API as much at 2.22 requests a second."""
    finance, ranges = {"horizon_years": 1}, {"finance.growth_per_year": [0, 1]}
    comparison = compare(RENTED, API, traffic=TRAFFIC, finance=finance, ranges=ranges)
    (tornado,) = sensitivity(planner, comparison).tornadoes
    flip = tornado.growth.flip_above
    assert (tornado.winner, tornado.plan_winner, flip.winner) == ("api", "api", "rented")
    assert 2 * sum((1 + flip.value) ** (month / 12) for month in range(12)) / 12 == approx(2 / 0.9, rel=0.01)


@pytest.mark.parametrize("key", ["traffic.cached_prompt_share", "candidate.api.api.cached_share"])
def test_the_cached_share_can_be_ranged(planner, compare, key):
    api = API | {"api": API["api"] | {"cached_input_per_m": 0}}
    ranges = {key: [0, 0.9]}
    (tornado,) = sensitivity(planner, compare(RENTED, api, traffic=TRAFFIC | {"rate_rps": 4}, ranges=ranges)).tornadoes
    swing = next(each for each in tornado.swings if each.key == key)
    assert (swing.flip_above.value, swing.flip_above.winner) == (approx((1 - 2 / 3.6) / 0.8, rel=0.02), "api")


def test_a_limit_that_nothing_meets_has_its_own_share(planner, compare):
    """One request alone takes 20.5 ms a token."""
    ranged = compare(RENTED, traffic={"rate_rps": 0.05}, ranges={"slo.tpot_ms": [10, 50]})
    (tornado,) = sensitivity(planner, ranged).tornadoes
    assert tornado.chance_of_none == approx(10.5 / 40, abs=0.06)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"candidate.rented.rent.hourli": [1, 2]}, "Did you mean candidate.rented.rent.hourly"),
        ({"seed": [1, 2]}, "seed is not an input that can be varied"),
        ({"slo.tpot_ms": [80, 40]}, "low value first"),
        ({"candidate.rented.rent.hourly": [-1, 2]}, "hourly"),
        ({"traffic.rate_rps": [1, 2], "traffic.requests_per_day": [1, 2]}, "two ranges"),
    ],
)
def test_a_bad_range_is_refused_by_name(planner, compare, ranges, message):
    with pytest.raises(InputError, match=message):
        sensitivity(planner, compare(RENTED, traffic=TRAFFIC, ranges=ranges))
