"""A monthly bill: each line is a quantity that the simulation found times a rate that follows from the prices."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Category = Literal["hardware", "rental", "energy", "software", "operations"]
CATEGORIES: tuple[Category, ...] = get_args(Category)

Item = Literal[
    "capital",  # servers x monthly_capital_cost(own.price, own.residual, own.life_years, own.cost_of_capital)
    "support",  # servers x own.price x own.support_per_year / 12
    "rack",  # servers x own.rack_per_month
    "network",  # servers x own.network_per_month
    "reserved",  # replica-hours x rent.reserved_hourly
    "on_demand",  # replica-hours x rent.hourly
    "extras",  # replica-months x rent.extras_per_month
    "api_input",  # millions of tokens x api.input_per_m
    "api_cached_input",  # millions of tokens x api.cached_input_per_m
    "api_cache_write",  # millions of tokens x api.cache_write_per_m
    "api_output",  # millions of tokens x api.output_per_m
    "energy",  # kWh at the server x site.pue x site.electricity_per_kwh
    "software",  # replica-months x software_per_month
    "operations",  # one fleet x operations_per_month
]

FALLING: tuple[Item, ...] = ("reserved", "on_demand", "api_input", "api_cached_input", "api_cache_write", "api_output")
"""Their prices follow the rental index."""
_CATEGORY_AND_UNIT: dict[Item, tuple[Category, str]] = {
    "capital": ("hardware", "servers"),
    "support": ("hardware", "servers"),
    "rack": ("hardware", "servers"),
    "network": ("hardware", "servers"),
    "reserved": ("rental", "replica-hours"),
    "on_demand": ("rental", "replica-hours"),
    "extras": ("rental", "replica-months"),
    "api_input": ("rental", "million tokens"),
    "api_cached_input": ("rental", "million tokens"),
    "api_cache_write": ("rental", "million tokens"),
    "api_output": ("rental", "million tokens"),
    "energy": ("energy", "kWh before PUE"),
    "software": ("software", "replica-months"),
    "operations": ("operations", "fleet"),
}


@dataclass(frozen=True)
class CostLine:
    item: Item
    quantity: float
    rate: float
    """Zero for a cost that was left out."""

    @property
    def amount(self) -> float:
        return self.quantity * self.rate

    @property
    def category(self) -> Category:
        return _CATEGORY_AND_UNIT[self.item][0]

    @property
    def unit(self) -> str:
        return _CATEGORY_AND_UNIT[self.item][1]

    @property
    def is_capex(self) -> bool:
        """Whether it spreads a purchase over the months. Every other line is cash paid in the month."""
        return self.item == "capital"


@dataclass(frozen=True)
class Bill:
    lines: tuple[CostLine, ...]

    @classmethod
    def of(cls, bills: Iterable["Bill"]) -> "Bill":
        return cls(tuple(line for bill in bills for line in bill.lines))

    def category(self, category: Category) -> float:
        return math.fsum(line.amount for line in self.lines if line.category == category)

    def item(self, *items: Item) -> float:
        return math.fsum(line.amount for line in self.lines if line.item in items)

    @property
    def total(self) -> float:
        return math.fsum(line.amount for line in self.lines)

    @property
    def capex(self) -> float:
        return math.fsum(line.amount for line in self.lines if line.is_capex)

    @property
    def opex(self) -> float:
        return math.fsum(line.amount for line in self.lines if not line.is_capex)
