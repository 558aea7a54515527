"""Plans over years whose cash can be worked out by hand."""

import pytest
from pytest import approx

from tco.analyses.years import plan_years
from tco.report.answers_document import years_document
from tco.scenario.changes import with_changes
from tests.comparison.made_up import candidate

ONE_REPLICA = {"rate_rps": 5}
SERVER = {"price": 12_000, "life_years": 2, "residual": 1200, "rack_per_month": 100, "cost_of_capital": 0.2}
OWNED = candidate("owned", own=SERVER)
RENTED = candidate("rented", rent={"hourly": 2})
PEAK_IN_MARCH = [1, 1, 8, 1, 1, 1, 1, 1, 1, 1, 1, 1]


@pytest.fixture
def years(planner, compare):
    def plans(*candidates, site=(), **finance):
        comparison = compare(*candidates, traffic=ONE_REPLICA, finance=finance, site=dict(site))
        return plan_years(planner, comparison).candidates

    return plans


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


def test_owning_pays_back_when_the_rent_saved_covers_the_price(years):
    owned, rented = years(OWNED, RENTED, horizon_years=3, discount_rate=0.1)
    (payback,) = owned.paybacks
    assert (payback.against, payback.month, payback.discounted_month, payback.lasts) == ("rented", 9, 10, True)
    assert rented.paybacks == ()


def test_a_replacement_can_undo_the_payback(years):
    owned, _ = years(OWNED, candidate("rented", rent={"hourly": 1}), horizon_years=3)
    assert (owned.paybacks[0].month, owned.paybacks[0].lasts) == (20, False)
    assert owned.paybacks[0].lasting_month is None  # Two servers, less one resale, take 37 months to earn back.
    owned, _ = years(OWNED, candidate("rented", rent={"hourly": 1}), horizon_years=4)
    assert owned.paybacks[0].lasting_month == 37  # 22,800 over 630 a month.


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
    assert "rented takes the least cash" in plan.sentences[0]
    assert [each["present_value"] for each in years_document(plan)["candidates"]] == [
        None,
        plan.candidates[1].total_cash,
    ]
