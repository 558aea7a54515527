import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tco.cost.energy import PowerDraw, idle_kwh, load_kwh
from tco.cost.lines import Bill
from tco.cost.ownership import monthly_capital_cost, servers_for
from tco.cost.rental import api_lines, rental_lines, reserved_base
from tco.scenario.prices import Api, Rent


def test_without_interest_capital_is_straight_line_depreciation():
    assert monthly_capital_cost(price=70_000, residual=10_000, life_years=5, cost_of_capital=0) == 1000


def test_with_interest_capital_is_a_spreadsheets_pmt():
    assert monthly_capital_cost(250_000, 0, 5, 0.10) == approx(5311.76, abs=0.005)


@given(st.floats(1, 1e7), st.floats(0, 1), st.integers(1, 10), st.just(0.0) | st.floats(1e-4, 0.5))
def test_the_payments_and_the_resale_are_worth_the_price(price, resale_share, life_years, cost_of_capital):
    payment = monthly_capital_cost(price, price * resale_share, life_years, cost_of_capital)
    discounts = (1 + cost_of_capital / 12) ** -np.arange(1, 12 * life_years + 1)
    assert payment * discounts.sum() + price * resale_share * discounts[-1] == approx(price)


def test_servers_are_bought_whole():
    assert [servers_for(replicas, 8) for replicas in (1, 8, 9)] == [1, 1, 2]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=10), st.floats(0, 3))
def test_no_reserved_base_is_cheaper_than_the_one_found(sizes, reserved_hourly):
    rent = Rent(hourly=2.0, reserved_hourly=reserved_hourly)
    hours_at_size = [(size, 730 / len(sizes)) for size in sizes]
    totals = [Bill(rental_lines(rent, base, hours_at_size)).total for base in range(14)]
    assert totals[reserved_base(rent, hours_at_size)] == approx(min(totals))


def test_a_reserved_replica_is_paid_for_while_it_is_not_needed():
    rent = Rent(hourly=2.0, reserved_hourly=1.0, reserved_replicas=3)
    bill = Bill(rental_lines(rent, 3, [(1, 630), (5, 100)]))
    assert (bill.item("reserved"), bill.item("on_demand")) == (3 * 730, 2 * 100 * 2.0)


def test_an_api_charges_cached_prompt_tokens_less_only_when_it_has_a_price_for_them():
    tokens = {"input_tokens": 10e6, "output_tokens": 1e6, "cached_share": 0.5}
    assert Bill(api_lines(Api(input_per_m=1.0, output_per_m=4.0), **tokens)).total == 14
    assert Bill(api_lines(Api(input_per_m=1.0, output_per_m=4.0, cached_input_per_m=0.2), **tokens)).total == 10


def test_one_request_draws_nearly_as_much_as_forty():
    draw = PowerDraw(idle_w=20, batches=(1, 40), watts=(294, 311), scope="wall")
    hours_at_batch = np.zeros(41)
    hours_at_batch[[1, 40]] = 100, 10
    assert idle_kwh(draw, 730) + load_kwh(draw, hours_at_batch) == approx((620 * 20 + 100 * 294 + 10 * 311) / 1000)


@pytest.mark.parametrize(
    ("prices", "share", "per_m"),
    [
        ({"cached_input_per_m": 0.3, "cache_write_per_m": 3.75}, 0.9, 0.9 * 0.3 + 0.1 * 3.75),
        ({"cached_input_per_m": 0.3, "cache_write_per_m": 3.75}, 0, 3),
        ({"cached_input_per_m": 0.3}, 0.9, 0.9 * 0.3 + 0.1 * 3),
        ({"cache_write_per_m": 3.75}, 0.9, 0.9 * 3 + 0.1 * 3.75),
        ({}, 0.9, 3),
    ],
)
def test_an_api_bills_each_prompt_token_once_as_read_written_or_plain(prices, share, per_m):
    lines = api_lines(Api(input_per_m=3, output_per_m=15, **prices), 1e6, 0, share)
    assert (sum(line.quantity for line in lines), sum(line.amount for line in lines)) == approx((1, per_m))
