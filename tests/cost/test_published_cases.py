"""Worked examples that vendors have published, recomputed."""

import pytest
from pytest import approx

from tco.cost.energy import PowerDraw
from tco.cost.lines import Bill
from tco.cost.ownership import break_even_hours, ownership_lines
from tco.cost.pricing import peak_cost
from tco.curves.model import Curve, Point
from tco.scenario.candidate import Candidate
from tco.scenario.prices import Own, Rent, Site


def at_peak(tokens_per_s, power=None, site=None, **prices):
    point = Point(
        load_pattern="closed", concurrency=1, input_tokens=1000, output_tokens=100, output_tokens_per_s=tokens_per_s
    )
    candidate = Candidate(name="server", measurements=["curve.csv"], **prices)
    return peak_cost(candidate, Curve(name="server", format="table", points=(point,)), site or Site(), power)


@pytest.mark.parametrize(
    ("hourly", "tokens_per_s", "published", "tolerance"),
    [
        pytest.param(1.48, 2378, 0.173, 0.003, id="AMD 2026, MI355X"),
        pytest.param(1.95, 3128, 0.178, 0.03, id="AMD 2026, B200 with TRT-LLM"),
        pytest.param(1.95, 1945, 0.284, 0.03, id="AMD 2026, B200 with SGLang"),
        pytest.param(98.32, 30_576, 0.89, 0.005, id="Lenovo LP2368, Llama 70B on rented H100s"),
        pytest.param(142.42, 1360, 29.09, 0.001, id="Lenovo LP2368, Llama 405B on rented B300s"),
        pytest.param(1.50, 14, 30, 0.02, id="a 7B model on 32 cores, one stream"),
        pytest.param(2.50, 87, 8, 0.02, id="a 7B model on an A100, one stream"),
    ],
)
def test_cost_at_peak_of_a_rented_replica(hourly, tokens_per_s, published, tolerance):
    assert at_peak(tokens_per_s, rent=Rent(hourly=hourly)).per_m_tokens == approx(published, rel=tolerance)


def test_lenovos_eight_h100s_cost_12_08_an_hour_and_11_cents_a_million():
    own = Own(price=250_141.80, life_years=5, support_per_year=0.12, rack_per_month=2.08 * 730)
    power = PowerDraw(idle_w=7250, batches=(1,), watts=(7250,), scope="wall")
    peak = at_peak(30_576, power, Site(electricity_per_kwh=0.12), own=own)
    assert peak.hourly == approx(12.08, abs=0.01)
    assert peak.per_m_tokens == approx(0.11, abs=0.005)


@pytest.mark.parametrize(
    ("price", "running_hourly", "rented_hourly", "published_hours"),
    [
        (250_141.80, 6.37, 98.32, 2720),
        (250_141.80, 6.37, 62.92, 4423),
        (250_141.80, 6.37, 43.16, 6800),
        (250_141.80, 6.37, 39.32, 7591),
        (833_806, 0.87, 98.32, 8556),
    ],
)
def test_lenovos_break_even_hours(price, running_hourly, rented_hourly, published_hours):
    assert break_even_hours(price, running_hourly, rented_hourly) == approx(published_hours, abs=1)


def test_a_server_that_costs_more_to_run_than_to_rent_never_breaks_even():
    assert break_even_hours(1000, running_hourly=2.0, rented_hourly=2.0) is None


def test_lenovos_five_year_total_for_eight_b300s():
    own = Own(price=461_567.50, life_years=5, rack_per_month=12.60 * 730)
    assert Bill(ownership_lines(own, own.price, servers=1)).total * 60 == approx(1_013_447, abs=1)


def test_nvidias_server_costs_87_500_a_year():
    own = Own(price=320_000, life_years=4, replicas_per_server=8, rack_per_month=3000 / 12)
    assert at_peak(1, own=own, software_per_month=4500 / 12 / 8).hourly == approx(87_500 / 8 / 8760)
