"""Energy follows the batch, not utilisation: a GPU draws almost as much for one request as for forty."""

from dataclasses import dataclass

import numpy as np

from tco.arrays import Floats
from tco.cost.ownership import largest_size, servers_of
from tco.cost.rental import hours_above
from tco.curves.model import PowerScope
from tco.scenario.prices import Own, Site
from tco.sim.result import PoolUsage
from tco.units import HOURS_PER_MONTH

JOULES_PER_KWH = 3_600_000


@dataclass(frozen=True, kw_only=True)
class PowerDraw:
    """One replica's watts: `idle_w` with an empty batch, otherwise `watts` interpolated over `batches`."""

    idle_w: float
    batches: tuple[float, ...]
    watts: tuple[float, ...]
    scope: PowerScope | None
    """None when the measurements do not say where the power was read."""
    is_idle_known: bool = True

    @property
    def is_estimate(self) -> bool:
        return self.scope != "wall"

    @property
    def loaded_w(self) -> float:
        return max(self.watts)

    def at(self, batch: Floats) -> Floats:
        return np.where(batch > 0, np.interp(batch, self.batches, self.watts), self.idle_w)

    def above_idle(self, replicas_at_batch: Floats) -> Floats:
        """Watts above idle, summed over a last axis that counts replicas by batch. Replica-hours give watt-hours."""
        batches = np.arange(replicas_at_batch.shape[-1], dtype=np.float64)
        return np.asarray(replicas_at_batch @ np.maximum(self.at(batches) - self.idle_w, 0.0))


def server_kw(own: Own, power: PowerDraw, site: Site) -> float:
    """What one server counts for against `site.max_kw`: all its slots at full load, with PUE."""
    return power.loaded_w * own.replicas_per_server * site.pue / 1000


def fits_the_site(kw: float, site: Site) -> bool:
    return site.max_kw is None or kw <= site.max_kw * (1 + 1e-9)


def idle_kwh(draw: PowerDraw | None, powered_hours: float) -> float:
    """What the powered slots would draw with no traffic at all, before PUE."""
    return draw.idle_w * powered_hours / 1000 if draw else 0.0


def load_kwh(draw: PowerDraw | None, hours_at_batch: Floats | None) -> float:
    """What the traffic adds to `idle_kwh`, before PUE."""
    return float(draw.above_idle(hours_at_batch)) / 1000 if draw and hours_at_batch is not None else 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Energy:
    """Every figure includes PUE. On servers already owned it is only what the traffic adds to idle."""

    kwh: float
    peak_kw: float
    """With every replica that ever runs under full load."""
    co2_kg: float | None
    is_estimate: bool
    """The watts were not read at the wall."""
    hourly_kw: Floats | None = None
    """For each step of the timeline."""

    @property
    def joules(self) -> float:
        return self.kwh * JOULES_PER_KWH

    def __add__(self, other: "Energy") -> "Energy":
        return Energy(
            kwh=self.kwh + other.kwh,
            peak_kw=self.peak_kw + other.peak_kw,
            co2_kg=None if self.co2_kg is None or other.co2_kg is None else self.co2_kg + other.co2_kg,
            is_estimate=self.is_estimate or other.is_estimate,
            hourly_kw=None if self.hourly_kw is None or other.hourly_kw is None else self.hourly_kw + other.hourly_kw,
        )


def pool_energy(draw: PowerDraw, usage: PoolUsage, own: Own | None, site: Site) -> Energy:
    """The slots of owned servers are powered all month. Rented replicas are powered while they run."""
    deployed = largest_size(usage)
    slots = servers_of(own, usage) * own.replicas_per_server if own else None
    floor_w = 0.0 if own and own.sunk else draw.idle_w
    powered_hours = hours_above(0, usage.hours_at_size) if slots is None else slots * HOURS_PER_MONTH
    kwh = (floor_w * powered_hours / 1000 + load_kwh(draw, usage.hours_at_batch)) * site.pue
    hourly_kw = None
    if usage.hourly_replicas is not None and usage.hourly_replicas_at_batch is not None:
        powered = usage.hourly_replicas if slots is None else slots
        hourly_kw = (powered * floor_w + draw.above_idle(usage.hourly_replicas_at_batch)) * site.pue / 1000
    return Energy(
        kwh=kwh,
        peak_kw=((slots or deployed) * floor_w + deployed * (draw.loaded_w - draw.idle_w)) * site.pue / 1000,
        co2_kg=None if site.co2_kg_per_kwh is None else kwh * site.co2_kg_per_kwh,
        is_estimate=draw.is_estimate,
        hourly_kw=hourly_kw,
    )
