"""One pool of a candidate: what is known of it, what it used in the simulation, and what that costs a month."""

from dataclasses import dataclass, replace
from functools import cached_property

from tco.cost import pricing
from tco.cost.energy import Energy, PowerDraw, pool_energy, server_kw
from tco.cost.lines import Bill
from tco.cost.ownership import servers_of
from tco.cost.rental import in_whole_instances, reserved_base
from tco.curves.model import Curve, Score
from tco.scenario.candidate import Candidate
from tco.scenario.prices import Site
from tco.sim.fit import Fit
from tco.sim.result import PoolUsage


@dataclass(frozen=True, kw_only=True, eq=False)
class PoolResult:
    """One kind of replica, or a hosted API. A plain candidate has one pool, of its own name; a hybrid has two."""

    candidate: Candidate
    """Its prices: `rent` (filled in from the curve's `hourly_cost` if need be), `own` or `api`, or none of them."""
    site: Site
    curve: Curve | None
    fit: Fit | None
    """Both None for a hosted API."""
    score: Score | None
    power: PowerDraw | None
    repeated_share: float
    """The share of the traffic's prompt tokens that repeat an earlier prompt."""
    usage: PoolUsage | None = None
    """None when no fleet passes at any size, and then so is all that follows from it."""

    def using(self, usage: PoolUsage | None, candidate: Candidate | None = None) -> "PoolResult":
        candidate = candidate or self.candidate
        if usage and candidate.rent and candidate.rent.replicas_per_instance > 1:
            usage = replace(usage, hours_at_size=in_whole_instances(candidate.rent, usage.hours_at_size))
        return replace(self, usage=usage, candidate=candidate)

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def is_sunk(self) -> bool:
        return bool(self.candidate.own and self.candidate.own.sunk)

    @property
    def api_cached_share(self) -> float:
        api = self.candidate.api
        return self.repeated_share if api is None or api.cached_share is None else api.cached_share

    @cached_property
    def bill(self) -> Bill | None:
        """None when there is no price."""
        if self.usage is None:
            return None
        return pricing.pool_bill(self.candidate, self.usage, self.site, self.power, self.api_cached_share)

    @property
    def fully_loaded(self) -> Bill | None:
        """For servers already owned, when their price is given: the bill as if they had been bought for this."""
        if self.usage is None or not self.is_sunk:
            return None
        return pricing.bought_bill(self.candidate, self.usage, self.site, self.power)

    @property
    def replica_hours(self) -> float:
        """Those that are paid for."""
        return float(pricing.paid_hours(self.candidate, self.usage)) if self.usage else 0.0

    @property
    def servers(self) -> int | None:
        """Bought, or taken from those already owned. None unless the hardware is owned."""
        return servers_of(self.candidate.own, self.usage) if self.candidate.own and self.usage else None

    @property
    def server_kw(self) -> float:
        """One owned server's, at full load and with PUE. Zero for any other pool."""
        return server_kw(self.candidate.own, self.power, self.site) if self.candidate.own and self.power else 0.0

    @property
    def reserved_replicas(self) -> int:
        return reserved_base(self.candidate.rent, self.usage.hours_at_size) if self.candidate.rent and self.usage else 0

    @cached_property
    def energy(self) -> Energy | None:
        if self.power is None or self.usage is None:
            return None
        return pool_energy(self.power, self.usage, self.candidate.own, self.site)

    @property
    def left_out(self) -> tuple[str, ...]:
        return pricing.left_out(self.candidate, self.site, self.power)

    def shares_measurements(self, other: "PoolResult") -> bool:
        return self.curve is not None and other.curve is not None and self.curve.points == other.curve.points
