"""Everything that a sizing depends on. It holds no price, so equal tasks are simulated once."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from tco.scenario.fleet import Fleet
from tco.scenario.targets import Client, Slo
from tco.sim.fit import Fit
from tco.traffic.demand import Demand

Method = Literal["stated", "exact", "sampled", "quick", "rough"]
"""
- stated: run the stated fleet, every request, with no search and no range.
- exact: search and report on every request.
- sampled: search and report on a weighted sample of the period.
- quick: what `sampled` gives, with no range, outage or recovery. For sweeps.
- rough: as `quick`, but searched on a small sample too, so a borderline fleet may be one replica out.
"""


@dataclass(frozen=True, kw_only=True)
class Pool:
    """Replicas of one kind or, with no fit, a hosted API."""

    name: str
    fit: Fit | None
    fleet: Fleet
    max_context: int | None = None
    replicas_per_server: int = 1
    max_replicas: int | None = None
    """What the servers already owned can hold, spares included."""
    preemptions_per_hour: float = 0.0
    replacement_s: float = 0.0
    assumed_attainment: float = 1.0

    @property
    def spare_replicas(self) -> int:
        return self.fleet.spare * self.replicas_per_server


@dataclass(frozen=True, kw_only=True)
class SizingTask:
    demand: Demand
    slo: Slo
    client: Client
    pools: tuple[Pool, ...]
    """One, or a hybrid's two: short then long, or primary then overflow."""
    split_input_tokens: int | None = None
    method: Method = "sampled"
    cautious: bool = False

    @property
    def is_overflow(self) -> bool:
        return len(self.pools) == 2 and self.split_input_tokens is None

    @property
    def key(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()
