"""What sizing finds, before any price is applied. Counts, tokens and hours are per month."""

from dataclasses import dataclass

from tco.arrays import Floats
from tco.finding import Finding


@dataclass(frozen=True)
class Latency:
    """Milliseconds, over completed requests, timed from the first attempt."""

    mean: float
    p50: float
    p95: float
    p99: float


@dataclass(frozen=True, kw_only=True)
class Served:
    """What became of the requests: offered = on_time + late + rejected + timed_out + lost."""

    offered: float
    on_time: float
    late: float
    rejected: float
    timed_out: float
    lost: float
    retries: float
    on_time_input_tokens: float
    on_time_output_tokens: float
    tier_attainment: tuple[float, ...]
    """Over the whole period, for each of `Slo.tiers`."""
    tier_busy_hour_attainment: tuple[float, ...]
    attainment_error: float
    """The standard error of the first tier's attainment over the whole period."""
    ttft_ms: Latency | None
    tpot_ms: Latency | None
    e2e_ms: Latency | None

    @property
    def attainment(self) -> float:
        return self.tier_attainment[0]

    @property
    def busy_hour_attainment(self) -> float:
        return self.tier_busy_hour_attainment[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class PoolUsage:
    """One pool's share of the work and the capacity it held. A hosted API has no replicas and no hours."""

    name: str
    requests: float
    input_tokens: float
    output_tokens: float
    """Of the requests routed to this pool, on time or not."""
    replicas: int = 0
    """Serving, without spares. When autoscaled, the most that ran at once."""
    spare_replicas: int = 0
    hours_at_size: tuple[tuple[int, float], ...] = ()
    """(replicas running, hours). Spares and replicas that are starting or draining count."""
    hours_at_batch: Floats | None = None
    """Replica-hours spent with each number of requests in the batch. Entry 0 is zero: the rest of the time is idle."""
    saturation_rps: float | None = None
    """What one replica completes on this pool's lengths, when random arrivals keep its queue full."""
    flat_out_rps: float | None = None
    """The same or, if it is more, what a benchmark in lockstep would see. Utilisation is a share of it."""
    availability: float | None = None
    """The share of server time outside repair, when failures or pre-emptions were simulated."""
    target_in_flight: float | None = None
    """The autoscaler's target, stated or found."""
    max_in_flight: int | None = None
    """The cap that was applied, stated or found."""
    hourly_replicas: Floats | None = None
    """Mean replicas running in each hour of the timeline."""
    hourly_replicas_at_batch: Floats | None = None
    """[hour, batch]: mean replicas with that many requests in the batch."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Timeline:
    """The simulated period in equal steps ("hours", though shorter when the period is), averaged over replications."""

    start_s: Floats
    step_s: float
    offered_rps: Floats
    on_time_rps: Floats
    ttft_p95_ms: Floats
    tpot_p95_ms: Floats
    e2e_p95_ms: Floats
    """NaN where no request completed."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SimResult:
    """One fleet, simulated with its spares serving and failures on."""

    served: Served
    pools: tuple[PoolUsage, ...]
    failure: str | None = None
    """Why this fleet does not pass, as a clause such as "meets the SLO for 81.0% of busy-hour requests, ..."."""
    unstable: bool = False
    timeline: Timeline | None = None


@dataclass(frozen=True, kw_only=True)
class Unreachable:
    """No fleet passes, because too many requests miss even alone on an idle replica."""

    limits: tuple[str, ...]
    """What they break: ttft_ms, tpot_ms, e2e_ms, timeout_s or max_context."""
    best_attainment: float
    nearest_slo: dict[str, float]
    """Values of the `[slo]` keys that would pass. Empty when no latency limit would help."""
    reason: str
    """All of the above in a sentence that begins "cannot meet the SLO at any size"."""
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
    """The same for each replica of a fleet of this size. None for a hybrid, an API, a job and a sweep."""
    needed_replicas: float | None = None
    """The fleet before rounding up to whole replicas. Single pools only."""
    outage: Outage | None = None
    recoveries: tuple[Recovery, ...] = ()
    simulated_requests: int = 0
    notices: tuple[Finding, ...] = ()
