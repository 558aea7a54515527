"""Plans over years whose cash can be worked out by hand."""

import pytest
from pytest import approx

from tco.analyses.years import plan_years
from tco.errors import InputError
from tco.report.answers_document import years_document
from tco.report.sentences import sentence
from tco.scenario.changes import with_changes
from tests.comparison.made_up import candidate

ONE_REPLICA = {"rate_rps": 5}
SERVER = {"price": 12_000, "life_years": 2, "residual": 1200, "rack_per_month": 100, "cost_of_capital": 0.2}
OWNED = candidate("owned", own=SERVER)
RENTED = candidate("rented", rent={"hourly": 2})
PEAK_IN_MARCH = [1, 1, 8, 1, 1, 1, 1, 1, 1, 1, 1, 1]


@pytest.fixture
def planned(planner, compare):
    def plans(*candidates, site=(), **finance):
        comparison = compare(*candidates, traffic=ONE_REPLICA, finance=finance, site=dict(site))
        return plan_years(planner, comparison)

    return plans


@pytest.fixture
def years(planned):
    return lambda *candidates, **finance: planned(*candidates, **finance).candidates


def test_a_steady_rental_costs_its_monthly_bill_every_month_and_simulates_nothing_more(planner, compare):
    comparison = compare(RENTED, traffic=ONE_REPLICA)
    before = len(planner.simulated)
    (plan,) = plan_years(planner, comparison).candidates
    assert [month.cash for month in plan.months] == [1460] * 36
    assert plan.unit_cost == approx(comparison.named("rented").unit_cost.value)
    assert len(planner.simulated) == before


def test_a_purchase_is_discounted_as_cash_and_the_cost_of_capital_is_not_counted_again(years):
    (plan,) = years(OWNED, horizon_years=3, discount_rate=0.1)
    assert [(month.number, month.cash) for month in plan.months if month.cash != 100] == [(1, 12_100), (25, 10_900)]
    racks = sum(100 / 1.1 ** (month / 12) for month in range(36))
    assert plan.present_value == approx(12_000 + 10_800 / 1.1**2 + racks)
    assert plan.remaining_value == approx(6600 / 1.1**3)


def test_owning_pays_back_when_the_rent_saved_covers_the_price(planned):
    paybacks = planned(OWNED, RENTED, horizon_years=3, discount_rate=0.1).paybacks
    (payback,) = paybacks["owned"]
    assert (payback.against, payback.month, payback.discounted_month, payback.lasts) == ("rented", 9, 10, True)
    assert paybacks["rented"] == ()


def test_a_replacement_can_undo_the_payback(planned):
    cheap = candidate("rented", rent={"hourly": 1})
    (payback,) = planned(OWNED, cheap, horizon_years=3).paybacks["owned"]
    assert (payback.month, payback.lasts) == (20, False)
    assert payback.lasting_month is None  # Two servers, less one resale, take 37 months to earn back.
    assert planned(OWNED, cheap, horizon_years=4).paybacks["owned"][0].lasting_month == 37  # 22,800 over 630 a month.


def test_the_verdict_names_the_cheapest_now_and_over_the_plan_net_of_what_is_left(planned):
    """Owned: 1,000 a month, for a server with half its life left. Rented: 1,460, which then halves each year."""
    owned = candidate("owned", own={"price": 48_000, "life_years": 4})
    steady, falling = (planned(owned, RENTED, horizon_years=2, rental_fall_per_year=each) for each in (0, 0.5))
    assert (steady.winners, steady.candidates[0].net_present_value) == (("owned",), 24_000)
    assert steady.candidates[0].present_value > steady.candidates[1].present_value
    assert sentence(falling.verdict[0]).startswith("owned is cheapest now, but rented is cheapest over the 24-month")
    assert "against $24,000, net of what the servers are still worth" in sentence(falling.verdict[0])


def test_servers_are_paid_for_a_lead_time_before_they_serve(planned):
    (prompt,), (early,) = (
        planned(candidate("owned", own=SERVER | {"lead_time_months": lead}), discount_rate=0.1).candidates
        for lead in (0, 3)
    )
    assert [(order.month, order.serves_from) for order in early.orders] == [(-2, 1), (22, 25)]
    assert [month.number for month in early.months if month.purchases] == [1, 22]
    assert (early.total_cash, early.remaining_value) == (prompt.total_cash, prompt.remaining_value)
    assert early.present_value - prompt.present_value == approx(12_000 * (1 + 1.1**-2) * (1.1**0.25 - 1))


def test_the_site_caps_owned_servers_in_every_month_and_a_hybrid_rents_the_rest(planned):
    """A server draws 1.5 kW with PUE, so two fit. They serve about 32 requests a second."""
    owned = candidate("owned", own={"price": 6000}, power={"idle_w": 500, "loaded_w": 1000})
    api = {"name": "api", "api": {"input_per_m": 1, "output_per_m": 1}, "pool_only": True}
    both = {"name": "both", "hybrid": {"primary": "owned", "overflow": "api"}}
    plan = planned(owned, api, both, site={"pue": 1.5, "max_kw": 4}, horizon_years=1, growth_per_year=9.0)
    alone, hybrid = plan.candidates
    assert alone.max_kw_binds_in == alone.outgrown_in in (10, 11)
    assert (hybrid.outgrown_in, plan.winners) == (None, ("both",))
    assert [hybrid.months[at].peak_kw for at in (0, hybrid.max_kw_binds_in - 2, hybrid.max_kw_binds_in - 1)] == [
        1.5,
        1.5,
        3,
    ]
    assert f"binds both in month {hybrid.max_kw_binds_in}" in " ".join(map(sentence, plan.verdict))


def test_a_site_too_small_for_one_server_fails_the_candidate_by_name(compare):
    owned = candidate("owned", own={"price": 6000}, power={"idle_w": 500, "loaded_w": 1000})
    comparison = compare(owned, RENTED, traffic=ONE_REPLICA, site={"max_kw": 0.5})
    assert comparison.recommended == "rented"
    assert "needs 1.00 kW for its servers, with PUE, and site.max_kw allows 0.5" in sentence(
        comparison.named("owned").reason
    )
    with pytest.raises(InputError, match=r"site\.max_kw cannot count"):
        compare(OWNED, traffic=ONE_REPLICA, site={"max_kw": 5})


def test_a_hybrid_with_a_stated_primary_grows_its_overflow_as_compare_does(planner, compare):
    pools = (OWNED | {"fleet": {"replicas": 1}, "pool_only": True}, RENTED | {"pool_only": True})
    both = {"name": "both", "hybrid": {"primary": "owned", "overflow": "rented"}}
    traffic = {"rate_rps": 15, "duration_s": 120}
    comparison = compare(*pools, both, traffic=traffic, finance={"horizon_years": 0.5, "growth_per_year": 20.0})
    months = plan_years(planner, comparison).candidates[0].months
    for month in months:
        changed = with_changes(comparison.stated, {"traffic.requests_per_day": month.requests_per_day})
        direct = planner.compare(changed, "quick").named("both")
        assert (month.replicas, month.running) == (direct.replicas, approx(direct.bill.opex))
    assert months[-1].replicas >= 4


def test_a_growing_fleet_is_the_one_that_compare_picks_for_that_month(planner, compare):
    comparison = compare(RENTED, traffic=ONE_REPLICA, finance={"horizon_years": 3, "growth_per_year": 1.0})
    month = plan_years(planner, comparison).candidates[0].months[24]
    direct = planner.compare(with_changes(comparison.stated, {"traffic.rate_rps": 20}), "quick").named("rented")
    assert month.requests_per_day == approx(20 * 86_400)
    assert (month.replicas, month.cash) == (direct.replicas, direct.bill.total) == (2, 2920)


def test_a_contract_holds_the_fleet_and_its_price_until_it_ends(years):
    (monthly,) = years(RENTED, horizon_years=1, seasons=PEAK_IN_MARCH)
    (held,) = years(RENTED, horizon_years=1, seasons=PEAK_IN_MARCH, contract_months=6, rental_fall_per_year=0.19)
    assert [month.replicas for month in monthly.months[:7]] == [1, 1, 2, 1, 1, 1, 1]
    assert [month.cash for month in held.months[:7]] == approx([1460, 1460, 2920, 2920, 2920, 2920, 1314])


def test_a_server_bought_for_a_season_is_racked_and_powered_afterwards(years):
    owned = OWNED | {"power": {"idle_w": 1000, "loaded_w": 1000}}
    (plan,) = years(owned, horizon_years=1, seasons=PEAK_IN_MARCH, site={"electricity_per_kwh": 0.1})
    assert [month.cash for month in plan.months[:4]] == approx([12_173, 173, 12_346, 346])


def test_servers_already_owned_are_never_bought_and_can_be_outgrown(planner, compare):
    spare = candidate("spare", own={"sunk": True, "price": 9000, "servers_available": 1}, operations_per_month=10)
    comparison = compare(spare, RENTED, traffic=ONE_REPLICA, finance={"growth_per_year": 1.0})
    plan = plan_years(planner, comparison)
    assert not any(month.purchases for month in plan.candidates[0].months)
    assert 15 <= plan.candidates[0].outgrown_in <= 22  # 5 a second reaches 11 to 17.
    assert [notice.code for notice in plan.notices] == ["fleet_outgrown"]
    assert "spare is cheapest now, but outgrows its fleet in month" in sentence(plan.verdict[0])
    assert [each["present_value"] for each in years_document(plan)["candidates"]] == [
        None,
        plan.candidates[1].total_cash,
    ]
