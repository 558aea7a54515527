"""What sizing is asked, and what it answers. A task holds no price, so equal tasks are simulated once."""

from dataclasses import dataclass
from typing import Literal

from tco.finding import Finding
from tco.sim.deployment import Deployment
from tco.sim.result import Served, SimResult
from tco.sim.workload import Workload

Method = Literal["stated", "exact", "sampled", "quick", "rough"]
"""
- stated: run the stated fleet, every request, with no search and no range.
- exact: search and report on every request.
- sampled: search and report on a sample of the period.
- quick: the fleet that `sampled` gives, with no range, headroom, outage or recovery.
- rough: as `quick`, on a small sample, so a borderline fleet may be one replica out.
"""


@dataclass(frozen=True, kw_only=True)
class SizingTask:
    deployment: Deployment
    """With the sizes and targets that the scenario leaves open still missing."""
    workloads: tuple[Workload, ...]
    method: Method = "sampled"
    cautious: bool = False


@dataclass(frozen=True, kw_only=True)
class Unreachable:
    """No fleet passes, because too many requests miss even alone on an idle replica."""

    limits: tuple[str, ...]
    """What they break: ttft_ms, tpot_ms, e2e_ms, timeout_s, max_context or a job's deadline_hours."""
    best_attainment: float
    nearest_slo: dict[str, float]
    """Values of the `[slo]` keys that would pass. Empty when no latency limit would help."""
    reason: Finding
    served: Served
    """As if every request had a replica to itself."""


@dataclass(frozen=True)
class Outage:
    """The busy hour with one server out of service, and the same with one more spare."""

    replicas_lost: int
    attainment: float
    attainment_with_extra_spare: float


@dataclass(frozen=True)
class Recovery:
    """A planned spike: attainment during it, and how long after its end it was back on target (None: never)."""

    at_s: float
    attainment: float
    recovery_s: float | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Sizing:
    options: tuple[SimResult, ...]
    """One fleet; none when `unreachable`; several for an overflow hybrid, of which prices pick the cheapest."""
    unreachable: Unreachable | None = None
    optimistic: tuple[SimResult, ...] = ()
    cautious: tuple[SimResult, ...] = ()
    """`options` at the two ends of what the fit and the sampling allow. Empty when no range was worked out."""
    capacity_rps: float | None = None
    """One replica within the SLO, under steady Poisson traffic of these lengths. Single pools only."""
    pooled_rps: float | None = None
    """The same as part of a fleet of this size. It tells what the SLO costs apart from what bursts cost."""
    outage: Outage | None = None
    recoveries: tuple[Recovery, ...] = ()
    simulated_requests: int = 0
    notices: tuple[Finding, ...] = ()

    @property
    def needed_replicas(self) -> float | None:
        """A single pool's size, before rounding up to whole replicas."""
        pools = self.options[0].pools if self.options else ()
        return pools[0].needed_replicas if len(pools) == 1 else None
