"""Prices applied to what a pool used. Nothing here simulates, so a change of price costs no time."""

from dataclasses import dataclass, replace

from tco.comparison.results import Energy, PeakCost, PoolCost
from tco.cost.energy import PowerDraw, idle_kwh, load_kwh
from tco.cost.lines import Bill, CostLine
from tco.cost.ownership import ownership_lines, servers_for
from tco.cost.rental import api_lines, hours_above, rental_lines, reserved_base
from tco.curves.model import Curve
from tco.scenario.candidate import Candidate
from tco.scenario.prices import Own, Site
from tco.sizing.usage import PoolUsage
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR


@dataclass(frozen=True)
class Tariff:
    """Everything that turns one pool's usage into money."""

    candidate: Candidate
    power: PowerDraw | None
    site: Site
    cached_prompt_share: float = 0.0

    @property
    def is_sunk(self) -> bool:
        return bool(self.candidate.own and self.candidate.own.sunk)

    @property
    def per_server_kwh(self) -> float:
        """What a kWh drawn by a server costs, with the cooling and losses around it."""
        return self.site.pue * (self.site.electricity_per_kwh or 0.0)


def price_pool(tariff: Tariff, usage: PoolUsage) -> PoolCost:
    candidate = tariff.candidate
    if candidate.api:
        lines = api_lines(candidate.api, usage.input_tokens, usage.output_tokens, tariff.cached_prompt_share)
        return PoolCost(replica_hours=0.0, bill=Bill((*lines, operations_line(candidate))), left_out=_left_out(tariff))
    if candidate.own:
        return _owned(tariff, candidate.own, usage)
    running_hours = hours_above(0, usage.hours_at_size)
    energy = _energy(tariff, usage, slots=None)
    if candidate.rent is None:
        return PoolCost(replica_hours=running_hours, energy=energy)
    base = reserved_base(candidate.rent, usage.hours_at_size)
    lines = rental_lines(candidate.rent, base, usage.hours_at_size)
    return PoolCost(
        replica_hours=base * HOURS_PER_MONTH + hours_above(base, usage.hours_at_size),
        reserved_replicas=base,
        bill=Bill((*lines, *_running_lines(candidate, running_hours / HOURS_PER_MONTH))),
        energy=energy,
        left_out=_left_out(tariff),
    )


def operations_line(candidate: Candidate) -> CostLine:
    return CostLine("operations", 1, candidate.operations_per_month or 0.0)


def peak_cost(tariff: Tariff, curve: Curve) -> PeakCost | None:
    candidate, own, power = tariff.candidate, tariff.candidate.own, tariff.power
    monthly = candidate.software_per_month or 0.0
    if own:
        if own.price is not None and not own.sunk:
            monthly += Bill(ownership_lines(own, own.price, 1 / own.replicas_per_server)).total
        loaded_w = power.loaded_w - (power.idle_w if own.sunk else 0.0) if power else 0.0
        hourly = monthly / HOURS_PER_MONTH + loaded_w / 1000 * tariff.per_server_kwh
    elif candidate.rent:
        hourly = candidate.rent.hourly + (monthly + candidate.rent.extras_per_month) / HOURS_PER_MONTH
    else:
        return None
    tokens_per_s, rps = curve.peak.achieved_tokens_per_s, curve.peak.achieved_rps
    return PeakCost(
        hourly=hourly,
        point=curve.peak,
        per_m_tokens=hourly / (tokens_per_s * SECONDS_PER_HOUR) * 1e6 if tokens_per_s else None,
        per_1k_requests=hourly / (rps * SECONDS_PER_HOUR) * 1e3 if rps else None,
    )


def spare_cost(tariff: Tariff, usage: PoolUsage) -> float | None:
    """What one more spare adds to the month's bill: a rented replica, or a whole owned server if one is left."""
    own = tariff.candidate.own
    added = own.replicas_per_server if own else 1
    if own and own.servers_available and servers_for(_largest_size(usage), added) >= own.servers_available:
        return None
    larger = replace(
        usage,
        spare_replicas=usage.spare_replicas + added,
        hours_at_size=tuple((size + added, hours) for size, hours in usage.hours_at_size),
    )
    before, after = price_pool(tariff, usage).bill, price_pool(tariff, larger).bill
    return after.total - before.total if before and after else None


def _owned(tariff: Tariff, own: Own, usage: PoolUsage) -> PoolCost:
    deployed = _largest_size(usage)
    servers = servers_for(deployed, own.replicas_per_server)
    slots = servers * own.replicas_per_server
    running = _running_lines(tariff.candidate, deployed)
    idle, load = _kwh(tariff.power, usage, slots * HOURS_PER_MONTH)
    whole = None
    if own.price is not None:
        energy = CostLine("energy", idle + load, tariff.per_server_kwh)
        whole = Bill((*ownership_lines(own, own.price, servers), energy, *running))
    return PoolCost(
        replica_hours=float(slots * HOURS_PER_MONTH),
        servers=servers,
        bill=Bill((CostLine("energy", load, tariff.per_server_kwh), *running)) if own.sunk else whole,
        fully_loaded=whole if own.sunk else None,
        energy=_energy(tariff, usage, slots),
        left_out=_left_out(tariff),
    )


def _running_lines(candidate: Candidate, replica_months: float) -> tuple[CostLine, ...]:
    return CostLine("software", replica_months, candidate.software_per_month or 0.0), operations_line(candidate)


def _largest_size(usage: PoolUsage) -> int:
    return max([usage.replicas + usage.spare_replicas, *(size for size, hours in usage.hours_at_size if hours > 0)])


def _kwh(power: PowerDraw | None, usage: PoolUsage, powered_hours: float) -> tuple[float, float]:
    """The idle floor, and what the traffic adds to it."""
    if power is None:
        return 0.0, 0.0
    return idle_kwh(power, powered_hours), 0.0 if usage.hours_at_batch is None else load_kwh(
        power, usage.hours_at_batch
    )


def _energy(tariff: Tariff, usage: PoolUsage, slots: int | None) -> Energy | None:
    """Owned `slots` are powered all month. Rented replicas are powered while they run."""
    power, site = tariff.power, tariff.site
    if power is None:
        return None
    deployed = _largest_size(usage)
    idle, load = _kwh(power, usage, hours_above(0, usage.hours_at_size) if slots is None else slots * HOURS_PER_MONTH)
    kwh = (load if tariff.is_sunk else idle + load) * site.pue
    floor_w = 0.0 if tariff.is_sunk else power.idle_w
    hourly_kw = None
    if usage.hourly_replicas is not None and usage.hourly_replicas_at_batch is not None:
        powered = usage.hourly_replicas if slots is None else slots
        hourly_kw = (powered * floor_w + power.above_idle(usage.hourly_replicas_at_batch)) * site.pue / 1000
    return Energy(
        kwh=kwh,
        peak_kw=((slots or deployed) * floor_w + deployed * (power.loaded_w - power.idle_w)) * site.pue / 1000,
        co2_kg=None if site.co2_kg_per_kwh is None else kwh * site.co2_kg_per_kwh,
        is_estimate=power.is_estimate,
        hourly_kw=hourly_kw,
    )


def _left_out(tariff: Tariff) -> tuple[str, ...]:
    candidate, keys = tariff.candidate, []
    if candidate.rent and "extras_per_month" not in candidate.rent.model_fields_set:
        keys.append("rent.extras_per_month")
    if candidate.own and not candidate.own.sunk:
        per_server = ("support_per_year", "rack_per_month", "network_per_month")
        keys += [f"own.{key}" for key in per_server if key not in candidate.own.model_fields_set]
    if candidate.own and (tariff.power is None or tariff.site.electricity_per_kwh is None):
        keys.append("energy")
    if candidate.software_per_month is None and not candidate.api:
        keys.append("software_per_month")
    if candidate.operations_per_month is None:
        keys.append("operations_per_month")
    return tuple(keys)
