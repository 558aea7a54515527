"""The lines of `tco.cost`, as formulas: which of them a pool pays, and the rate of each."""

from dataclasses import dataclass

from tco.cost.lines import Category, CostLine, Item
from tco.report.workbook.formula import Expr, is_number, when
from tco.report.workbook.inputs import Prices
from tco.scenario.candidate import Candidate

PER_SERVER: tuple[Item, ...] = ("capital", "support", "rack", "network")


@dataclass(frozen=True)
class Line:
    label: str
    quantity: str | None
    """A key of QUANTITIES. None for a line that is paid once."""
    per: str
    rate_in_words: str


LINES: dict[Item, Line] = {
    "capital": Line(
        "Server purchase, spread over its life",
        "servers",
        "server-month",
        "The level payment that recovers the price, less resale, at the cost of capital",
    ),
    "support": Line("Support", "servers", "server-month", "Price x support share / 12"),
    "rack": Line("Rack space", "servers", "server-month", "From Inputs"),
    "network": Line("Network", "servers", "server-month", "From Inputs"),
    "reserved": Line("Reserved rental", "reserved_hours", "replica-hour", "From Inputs"),
    "on_demand": Line("On-demand rental", "on_demand_hours", "replica-hour", "From Inputs; it includes energy"),
    "extras": Line("Rental extras", "replica_months", "replica-month", "From Inputs"),
    "api_input": Line("API input", "api_input", "million tokens", "From Inputs"),
    "api_cached_input": Line("API cached input", "api_cached_input", "million tokens", "From Inputs"),
    "api_cache_write": Line("API cache writes", "api_cache_write", "million tokens", "From Inputs"),
    "api_output": Line("API output", "api_output", "million tokens", "From Inputs"),
    "energy": Line("Energy", "kwh", "server kWh", "Electricity price x PUE"),
    "software": Line("Software", "replica_months", "replica-month", "From Inputs"),
    "operations": Line("Operations", None, "month", "From Inputs"),
}
QUANTITIES = {
    "servers": "Servers",
    "reserved_hours": "Reserved replica-hours",
    "on_demand_hours": "On-demand replica-hours",
    "replica_months": "Replica-months",
    "api_input": "API input, million tokens",
    "api_cached_input": "API cached input, million tokens",
    "api_cache_write": "API cache writes, million tokens",
    "api_output": "API output, million tokens",
    "kwh": "kWh before PUE",
}


def category_of(item: Item) -> Category:
    return CostLine(item, 0, 0).category


def items_of(candidate: Candidate, fully_loaded: bool = False) -> tuple[Item, ...]:
    """Servers already owned pay the per-server lines only in the fully loaded cost."""
    items: list[Item] = []
    if api := candidate.api:
        items += ["api_input", "api_output"]
        items += ["api_cached_input"] if api.cached_input_per_m is not None else []
        items += ["api_cache_write"] if api.cache_write_per_m is not None else []
    elif own := candidate.own:
        items += PER_SERVER if own.price is not None and (fully_loaded or not own.sunk) else ()
        items += ["energy", "software"]
    elif not candidate.hybrid:
        items += ["reserved"] if is_reserved(candidate) else []
        items += ["on_demand", "extras", "software"]
    return (*items, "operations")


def is_reserved(candidate: Candidate) -> bool:
    return bool(candidate.rent and candidate.rent.reserved_hourly is not None)


def rate(item: Item, prices: Prices, site: Prices) -> Expr:
    if item == "capital":
        return capital_rate(prices["price"], prices["residual"], prices["life_years"], prices["cost_of_capital"])
    if item == "support":
        return prices["price"] * prices["support_per_year"] / 12
    if item == "energy":
        return site["electricity_per_kwh"] * site["pue"]
    if item == "on_demand":
        hourly = prices["hourly"]
        return when(is_number(hourly), hourly, 0) if isinstance(hourly.value, str) else hourly
    if item == "reserved":
        return prices["reserved_hourly"]
    return prices[f"{item[4:]}_per_m" if item.startswith("api_") else f"{item}_per_month"]


def per_replica(item: Item, rate: Expr, candidate: Candidate) -> Expr:
    """The hourly rates are an instance's."""
    slots = candidate.rent.replicas_per_instance if candidate.rent else 1
    return rate / slots if slots > 1 and item in ("on_demand", "reserved") else rate


def capital_rate(price: Expr, residual: Expr, life_years: Expr, cost_of_capital: Expr) -> Expr:
    months, monthly_rate = life_years * 12, cost_of_capital / 12
    growth = (1 + monthly_rate) ** months
    annuity = (price - residual / growth) * monthly_rate / (1 - 1 / growth)
    return when(growth.equals(1), (price - residual) / months, annuity)
