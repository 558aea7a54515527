"""Prices applied to what one pool used. Nothing here simulates, so a change of price costs no time."""

from dataclasses import dataclass, replace

from tco.cost.energy import PowerDraw, idle_kwh, load_kwh
from tco.cost.lines import Bill, CostLine
from tco.cost.ownership import largest_size, ownership_lines, servers_of
from tco.cost.rental import api_lines, hours_above, rental_lines, reserved_base
from tco.curves.model import Curve, Point
from tco.scenario.candidate import Candidate
from tco.scenario.prices import Own, Site
from tco.sim.result import PoolUsage
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR


def pool_bill(
    candidate: Candidate, usage: PoolUsage, site: Site, power: PowerDraw | None, cached_share: float = 0.0
) -> Bill | None:
    """None when there is no price. `cached_share` is the share of prompt tokens that an API finds cached."""
    if candidate.api:
        lines = api_lines(candidate.api, usage.input_tokens, usage.output_tokens, cached_share)
        return Bill((*lines, operations_line(candidate)))
    if candidate.rent:
        lines = rental_lines(candidate.rent, reserved_base(candidate.rent, usage.hours_at_size), usage.hours_at_size)
        return Bill((*lines, *_running_lines(candidate, hours_above(0, usage.hours_at_size) / HOURS_PER_MONTH)))
    if candidate.own and candidate.own.sunk:
        energy = CostLine("energy", load_kwh(power, usage.hours_at_batch), per_server_kwh(site))
        return Bill((energy, *_running_lines(candidate, largest_size(usage))))
    return bought_bill(candidate, usage, site, power)


def bought_bill(candidate: Candidate, usage: PoolUsage, site: Site, power: PowerDraw | None) -> Bill | None:
    """With the servers bought for this work, whether or not they are owned already."""
    own = candidate.own
    if own is None or own.price is None:
        return None
    kwh = idle_kwh(power, paid_hours(candidate, usage)) + load_kwh(power, usage.hours_at_batch)
    energy = CostLine("energy", kwh, per_server_kwh(site))
    hardware = ownership_lines(own, own.price, servers_of(own, usage))
    return Bill((*hardware, energy, *_running_lines(candidate, largest_size(usage))))


def operations_line(candidate: Candidate) -> CostLine:
    return CostLine("operations", 1, candidate.operations_per_month or 0.0)


def per_server_kwh(site: Site) -> float:
    """What a kWh drawn by a server costs, with the cooling and losses around it."""
    return site.pue * (site.electricity_per_kwh or 0.0)


def paid_hours(candidate: Candidate, usage: PoolUsage) -> float:
    """Replica-hours: of every slot of every owned server, and of every reserved or running replica."""
    if own := candidate.own:
        return float(servers_of(own, usage) * own.replicas_per_server * HOURS_PER_MONTH)
    base = reserved_base(candidate.rent, usage.hours_at_size) if candidate.rent else 0
    return base * HOURS_PER_MONTH + hours_above(base, usage.hours_at_size)


def with_another_spare(own: Own | None, usage: PoolUsage) -> PoolUsage | None:
    """A spare is a rented replica, or a whole owned server. None when no server is left."""
    added = own.replicas_per_server if own else 1
    if own and own.servers_available and servers_of(own, usage) >= own.servers_available:
        return None
    hours_at_size = tuple((size + added, hours) for size, hours in usage.hours_at_size)
    return replace(usage, spare_replicas=usage.spare_replicas + added, hours_at_size=hours_at_size)


def left_out(candidate: Candidate, site: Site, power: PowerDraw | None) -> tuple[str, ...]:
    """The costs that count as zero because nothing was given, by scenario key; "energy" when it cannot be priced."""
    if not candidate.has_price:
        return ()
    keys = []
    if candidate.rent and "extras_per_month" not in candidate.rent.model_fields_set:
        keys.append("rent.extras_per_month")
    if candidate.own and not candidate.own.sunk:
        per_server = ("support_per_year", "rack_per_month", "network_per_month")
        keys += [f"own.{key}" for key in per_server if key not in candidate.own.model_fields_set]
    if candidate.own and (power is None or site.electricity_per_kwh is None):
        keys.append("energy")
    if candidate.software_per_month is None and not candidate.api:
        keys.append("software_per_month")
    if candidate.operations_per_month is None:
        keys.append("operations_per_month")
    return tuple(keys)


@dataclass(frozen=True, kw_only=True)
class PeakCost:
    """One replica flat out: the figure that vendors publish. Never rank by it."""

    hourly: float
    """Its rent or share of a server, loaded energy and software, without per-fleet operations."""
    point: Point
    """The measurement with the highest throughput, which gives the lengths."""
    per_m_tokens: float | None
    per_1k_requests: float | None


def peak_cost(candidate: Candidate, curve: Curve, site: Site, power: PowerDraw | None) -> PeakCost | None:
    monthly = candidate.software_per_month or 0.0
    if own := candidate.own:
        if own.price is not None and not own.sunk:
            monthly += Bill(ownership_lines(own, own.price, 1 / own.replicas_per_server)).total
        loaded_w = power.loaded_w - (power.idle_w if own.sunk else 0.0) if power else 0.0
        hourly = monthly / HOURS_PER_MONTH + loaded_w / 1000 * per_server_kwh(site)
    elif candidate.rent:
        rent = candidate.rent
        hourly = rent.hourly / rent.replicas_per_instance + (monthly + rent.extras_per_month) / HOURS_PER_MONTH
    else:
        return None
    tokens_per_s, rps = curve.peak.achieved_tokens_per_s, curve.peak.achieved_rps
    return PeakCost(
        hourly=hourly,
        point=curve.peak,
        per_m_tokens=hourly / (tokens_per_s * SECONDS_PER_HOUR) * 1e6 if tokens_per_s else None,
        per_1k_requests=hourly / (rps * SECONDS_PER_HOUR) * 1e3 if rps else None,
    )


def _running_lines(candidate: Candidate, replica_months: float) -> tuple[CostLine, ...]:
    return CostLine("software", replica_months, candidate.software_per_month or 0.0), operations_line(candidate)
