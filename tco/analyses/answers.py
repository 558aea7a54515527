"""The answers to the questions that follow a comparison: from what volume, on which assumption, over how many years."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tco.comparison.results import Comparison
from tco.cost.lines import Bill
from tco.finding import Finding
from tco.scenario.prices import Finance

Over = Literal["requests_per_day", "tpot_ms", "ttft_ms", "e2e_ms"]


def for_model(model: str | None, findings: Iterable[Finding]) -> list[Finding]:
    """Where models are ranked apart, each finding says which it concerns."""
    return [Finding("of_one_model", model=model, finding=each) if model else each for each in findings]


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """The three figures are None where the candidate does not pass."""

    at: float
    replicas: int | None
    monthly_cost: float | None
    unit_cost: float | None
    simulated: bool
    """False where the fleet is interpolated between simulated points."""


@dataclass(frozen=True, kw_only=True)
class CostCurve:
    name: str
    colour: int
    points: tuple[CurvePoint, ...]
    """Rising, with a point on each side of a step, so that straight lines between them show the steps."""


@dataclass(frozen=True, kw_only=True)
class Crossover:
    at: float
    below: str | None
    above: str | None
    """None where no candidate passes."""
    model: str | None
    """The ranking that it belongs to, when there are several."""
    confirmed: tuple[float, float] | None
    """Values just below and above, at which the two winners were checked. None for an estimate."""
    unsettled: tuple[float, float] | None = None
    """The values around it between which `compare` may name either. None for a clean change."""


@dataclass(frozen=True, kw_only=True)
class Pocket:
    """A short stretch in which whole replicas favour `winner` over the candidate that wins on both sides of it."""

    low: float
    high: float
    winner: str | None
    around: str | None
    saving: float
    deepest_at: float
    """Where it saves most, and that saving as a share of what `around` costs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class BreakEven:
    comparison: Comparison
    over: Over
    workload: str | None
    """The one that moves. None when all do."""
    now: float | None
    """The scenario's own value. None for a limit that it does not have."""
    low: float
    high: float
    curves: tuple[CostCurve, ...]
    """Of the candidates that have a price and pass the quality gate."""
    crossovers: tuple[Crossover, ...]
    pockets: tuple[Pocket, ...]
    findings: tuple[Finding, ...]
    notices: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class End:
    """One input at one end of its range, and all others as stated."""

    value: float
    unit_costs: dict[str, float | None]
    """By candidate. None for one that does not pass."""
    winner: str | None


@dataclass(frozen=True, kw_only=True)
class Flip:
    value: float
    winner: str | None
    """Who wins beyond that value. None when no candidate passes there."""
    is_estimate: bool
    """False for a price, whose flip is exact."""
    confirmed: tuple[float, float] | None = None
    """For an estimate: the values just short of it and just beyond, at which the two winners were checked."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Swing:
    """One bar of a tornado."""

    key: str
    owner: str | None
    """The candidate or workload whose key it is."""
    now: float
    low: End
    high: End
    is_stated: bool
    """The user gave the range."""
    is_simulated: bool
    flip_below: Flip | None
    flip_above: Flip | None
    """The nearest value on each side at which the winner changes, within `searched`."""
    searched: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Tornado:
    """One ranking's. A bar runs from `swing.low.unit_costs[winner]` to `swing.high.unit_costs[winner]`."""

    model: str | None
    winner: str
    unit_cost: float
    swings: tuple[Swing, ...]
    """The widest first. Those that move only a rival's cost come last."""
    chances: dict[str, float]
    """The share of draws in which each candidate is cheapest. Empty when the user gave no range."""
    chance_of_none: float
    growth: Swing | None
    """When the growth is ranged. It leaves today alone, so its winners and unit costs are those over the plan."""
    plan_winner: str | None
    """Over the plan at the stated growth, when the growth is ranged."""
    findings: tuple[Finding, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Sensitivity:
    comparison: Comparison
    tornadoes: tuple[Tornado, ...]
    """One for each ranking that has a winner."""
    draws: int
    notices: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PoolMonth:
    name: str
    replicas: int
    """With spares. When autoscaled, the most at once."""
    servers: int | None = None
    """Held in this month. None unless the hardware is owned."""
    bought: int = 0
    """Ordered and paid for. Month 1 also has those ordered before the plan starts."""
    delivered: int = 0
    retired: int = 0
    """All at the month's start."""
    peak_kw: float | None = None
    """What the owned servers draw with every replica at full load, PUE included. None without servers or power."""
    purchases: float = 0.0
    resale: float = 0.0
    bill: Bill
    """The cash lines: no `capital`. Rental rates have the month's `rental_index` in them."""


@dataclass(frozen=True, kw_only=True)
class Month:
    """Money paid out is positive. `cash` = `purchases` - `resale` + `running`, all counted at the month's start."""

    number: int
    """From 1."""
    requests_per_day: float
    rental_index: float
    discount_factor: float
    passes: bool
    """False when the candidate's fleet is capped below what the month needs."""
    pools: tuple[PoolMonth, ...]
    paid_early: float
    """What paying before the plan starts adds to the present value of month 1's purchases."""
    running: float
    """The pools' bills and, for a hybrid, its own `operations_per_month`."""
    useful: float
    """In the comparison's `unit`."""

    @property
    def replicas(self) -> int:
        return sum(pool.replicas for pool in self.pools)

    @property
    def purchases(self) -> float:
        return math.fsum(pool.purchases for pool in self.pools)

    @property
    def resale(self) -> float:
        return math.fsum(pool.resale for pool in self.pools)

    @property
    def cash(self) -> float:
        return self.purchases - self.resale + self.running

    @property
    def present_value(self) -> float:
        return self.cash * self.discount_factor + self.paid_early

    @property
    def peak_kw(self) -> float | None:
        known = [pool.peak_kw for pool in self.pools if pool.peak_kw is not None]
        return math.fsum(known) if known else None


@dataclass(frozen=True, kw_only=True)
class Order:
    pool: str
    servers: int
    month: int
    """In which they are ordered and paid for. 0 is the month before the plan starts."""
    serves_from: int


@dataclass(frozen=True, kw_only=True)
class PaybackMonth:
    """The first month by whose end owning has cost no more than `against`. None when that is beyond the horizon."""

    against: str
    month: int | None
    discounted_month: int | None
    lasts: bool
    """Whether owning stays ahead from `month` to the horizon. A later purchase can undo it."""
    lasting_month: int | None = None
    """The first month from which it does."""


@dataclass(frozen=True, kw_only=True)
class CandidateYears:
    name: str
    colour: int
    months: tuple[Month, ...]
    total_cash: float
    present_value: float
    remaining_value: float
    """The servers' straight-line book value at the horizon, discounted. It is not cash, so not in `present_value`."""
    unit_cost: float | None
    """`present_value` less `remaining_value`, over the discounted useful work."""
    outgrown_in: int | None
    """The first month that does not pass."""
    max_kw_binds_in: int | None
    """The first month in which `site.max_kw` keeps its owned servers from growing."""
    orders: tuple[Order, ...]

    @property
    def net_present_value(self) -> float:
        """What a plan is ranked by."""
        return self.present_value - self.remaining_value


@dataclass(frozen=True, kw_only=True, eq=False)
class YearsPlan:
    comparison: Comparison
    finance: Finance
    candidates: tuple[CandidateYears, ...]
    """Those that are ok today, in the scenario's order."""
    paybacks: dict[str, tuple[PaybackMonth, ...]]
    """By candidate."""
    winners: tuple[str | None, ...]
    """For each of the comparison's rankings, the cheapest of those that last."""
    verdict: tuple[Finding, ...]
    """Who is cheapest now and who over the plan. It belongs beside the comparison's verdict."""
    findings: tuple[Finding, ...]
    notices: tuple[Finding, ...] = ()
