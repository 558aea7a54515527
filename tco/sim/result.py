"""What a deployment did, before any price is applied. Counts, tokens and hours are per month."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from tco.arrays import Floats
from tco.finding import Finding
from tco.sim.deployment import Deployment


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

    name: str = ""
    """Of the workload. Empty for all of them together."""
    offered: float
    on_time: float
    late: float
    rejected: float
    timed_out: float
    lost: float
    retries: float
    input_tokens: float = 0.0
    output_tokens: float = 0.0
    """Of all that were offered."""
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


@dataclass(frozen=True, kw_only=True)
class WorkloadUsage:
    """What one workload sent to one pool."""

    requests: float
    input_tokens: float
    output_tokens: float
    flat_out_rps: float | None
    """One replica's, on its lengths. None for a hosted API."""
    planned_rps: float | None = None
    """The same with room for its SLO and its swings. Only where workloads share replicas."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PoolUsage:
    """One pool's share of the work and the capacity it held. A hosted API has no replicas and no hours."""

    name: str
    requests: float
    input_tokens: float
    output_tokens: float
    """Of the requests routed to this pool, on time or not."""
    workloads: tuple[WorkloadUsage, ...] = ()
    backfill_caps: tuple[tuple[str, int, float], ...] = ()
    """For each job beside other workloads: its name, its cap on requests in flight, and the hours that a run takes."""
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
    """The long-run share of server time outside repair, for a pool that can fail or be pre-empted."""
    cache_hit_share: float | None = None
    """Of the prompt tokens that its replicas took on, those found cached, in either tier."""
    host_hit_share: float | None = None
    """The part of `cache_hit_share` that came from the host's memory."""
    preemptions: float = 0.0
    """Of running requests, for lack of KV room."""
    needed_replicas: float | None = None
    """The size before rounding up to whole replicas, where sizing searched for it."""
    target_in_flight: float | None = None
    """The autoscaler's target, stated or found."""
    max_in_flight: int | None = None
    """The cap that was applied, stated or found."""
    hourly_replicas: Floats | None = None
    """Mean replicas running in each hour of the timeline."""
    hourly_peak_replicas: Floats | None = None
    """The most at once in each hour, in any replication."""
    hourly_replicas_at_batch: Floats | None = None
    """[hour, batch]: mean replicas with that many requests in the batch."""

    @property
    def replica_hours(self) -> float:
        """That ran."""
        return sum(size * hours for size, hours in self.hours_at_size)


@dataclass(frozen=True, kw_only=True, eq=False)
class Timeline:
    """The simulated period in equal steps ("hours", though shorter when the period is), averaged over replications."""

    start_s: Floats
    step_s: float
    offered_rps: Floats
    workload_rps: Floats
    """[workload, step]: the parts of `offered_rps`."""
    on_time_rps: Floats
    workload_on_time_rps: Floats
    """[workload, step]"""
    ttft_p95_ms: Floats
    tpot_p95_ms: Floats
    e2e_p95_ms: Floats
    """NaN where no request completed."""


@dataclass(frozen=True)
class Check:
    """One attainment against its target: a workload's, on one tier of its SLO, in one span of the period."""

    workload: str
    span: int
    tier: int
    attainment: float
    target: float
    error: float
    """The standard error of the attainment, from one seed to another."""

    def margin(self, errors: float = 0.0) -> float:
        """Negative for a miss, with the attainment moved by so many standard errors."""
        return self.attainment + errors * max(self.error, 0.01 * (1 - self.target)) - self.target + 1e-9

    def score(self, errors: float = 0.0) -> float:
        """The same margin in log odds, which change about evenly with a fleet's size."""
        margin = self.margin(errors)
        odds = _log_odds(self.target + margin) - _log_odds(self.target)
        return min(odds, -1e-9) if margin < 0 else max(odds, 0.0) if self.target < 1 else math.inf


def _log_odds(share: float) -> float:
    share = min(max(share, 1e-3), 1 - 1e-5)
    return math.log(share / (1 - share))


@dataclass(frozen=True, kw_only=True, eq=False)
class SimResult:
    served: Served
    """Of all workloads together."""
    workloads: tuple[Served, ...] = ()
    pools: tuple[PoolUsage, ...]
    checks: tuple[Check, ...] = ()
    job_shares: Mapping[str, float] = field(default_factory=dict)
    """For each job beside other workloads: what its slowest run gets done, as a share of its requests."""
    failure: Finding | None = None
    """Why it does not pass."""
    unstable: bool = False
    """Its backlog only grows, even if the period ended before that broke the SLO."""
    headroom: float | None = None
    """The share by which traffic may grow before this fleet fails, where sizing tried it."""
    deployment: Deployment | None = None
    """As it was simulated, with every size and target filled in. None where no request was."""
    timeline: Timeline | None = None
    simulated_requests: int = 0

    @property
    def passes(self) -> bool:
        return self.failure is None

    def score(self, errors: float = 0.0) -> float:
        """Negative when it fails, and the further from zero, the clearer the verdict."""
        return -math.inf if self.unstable else min(check.score(errors) for check in self.checks)

    def is_borderline(self, errors: float) -> bool:
        """Whether moving the attainments by so many standard errors could change the verdict."""
        low, high = (min(check.margin(by) for check in self.checks) for by in (-errors, errors))
        return low < 0 <= high and not self.unstable
