"""An estimate of what a quiet model needs of a device that it shares. No shared device is simulated.

Models take turns, so a request runs k + 1 times slower while k others are running. On a device that is busy for a
share U of the time, k or more others are running with probability U^k (the processor-sharing queue).
"""

import math

import numpy as np

from tco.analyses.portfolio.results import Tenancy
from tco.comparison.results import Comparison, PoolResult
from tco.finding import Finding
from tco.sim.capacity import alone
from tco.sim.deployment import Pool
from tco.sim.kernel.state import E2E
from tco.sim.workload import Workload

MOST_BUSY = 0.5
"""The rest is room for bursts."""
MEMORY_MARGIN = 1.2
RUNTIME_GB = 1.0
ASSUMPTION = Finding("sharing_is_estimated", memory_margin=MEMORY_MARGIN, runtime_gb=RUNTIME_GB, most_busy=MOST_BUSY)


def busy_and_tolerance(comparison: Comparison, pool: PoolResult) -> tuple[float, float]:
    """Busy time counts each request as if it ran alone: batching would only shorten it."""
    scenario, demand = comparison.scenario, comparison.demand
    assert pool.fit, "only a measured pool holds a device"
    workload = Workload(demand=demand, slo=scenario.slo, client=scenario.client)
    best = alone(Pool(fit=pool.fit, max_context=pool.candidate.max_context), workload)
    work_s = float(best.latency_s[:, E2E].mean()) - scenario.client.overhead_ms / 1000
    spike = max([1.0, *(event.times for event in scenario.traffic.events)])
    swing = math.exp(demand.bursts.sigma**2)  # The mean rate that a request meets, over the mean rate.
    limits_s = workload.limits_s
    limits_s[:, E2E] = np.minimum(limits_s[:, E2E], scenario.client.timeout_s or np.inf)
    latency_s = np.maximum(best.latency_s, 1e-9)
    tolerances = [
        tolerance(np.where(best.fits, (limits / latency_s).min(axis=1), 0.0).tolist(), tier.attainment)
        for limits, tier in zip(limits_s, scenario.slo.tiers, strict=True)
    ]
    return demand.busy_hour_rps * spike * swing * work_s, min(tolerances)


def tolerance(slacks: list[float], attainment: float) -> float:
    """The busiest device on which enough requests are in time. A slack is how many times slower a request may run."""
    others, counts = np.unique(np.floor(np.minimum(slacks, 1000.0)), return_counts=True)
    busy = np.linspace(0.0, MOST_BUSY, 501)
    late = (busy[:, None] ** others) @ counts / len(slacks)
    return float(busy[late <= 1 - attainment + 1e-12].max(initial=0.0))


def tenancy(weights_gb: float, memory_gb: float, busy: float, most_busy: float) -> Tenancy | None:
    """None when it would leave no room for another model."""
    needed_gb = weights_gb * MEMORY_MARGIN + RUNTIME_GB
    has_room = needed_gb + RUNTIME_GB < memory_gb and busy < most_busy
    return Tenancy(needed_gb, busy, most_busy) if has_room else None
