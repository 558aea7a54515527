"""What a replica serves within the SLO as part of a fleet: a router that picks the least loaded spares it some waits.

That rate tells what the SLO costs apart from what bursts cost.
"""

import math
from dataclasses import replace

from tco.sim.capacity import alone, reaches_targets
from tco.sim.service import Service, run_fixed
from tco.sim.tally import Bins
from tco.sizing import size
from tco.sizing.equipment import Equipment
from tco.sizing.task import SizingTask
from tco.sizing.usage import Sizing
from tco.traffic.arrivals import poisson
from tco.traffic.lengths import LengthMix

_MOST_REPLICAS = 128
_MOST_PLACES = 8192
"""A larger fleet gains little more, so one with about this many places in its batches stands for it."""
_REQUESTS_A_PLACE = 20
_WITHIN = 0.02


def sized(task: SizingTask) -> Sizing:
    sizing, pool = size(task), task.pools[0]
    if task.method not in ("sampled", "exact") or not (sizing.capacity_rps and sizing.options and pool.fit):
        return sizing
    service, lengths = Equipment.of(pool, pool.fit.model, task).service, task.demand.lengths
    needed = math.ceil(sizing.needed_replicas or task.demand.busy_hour_rps / sizing.capacity_rps)
    replicas = min(needed, _MOST_REPLICAS, _MOST_PLACES // service.model.max_batch)
    low_rps = sizing.capacity_rps
    high_rps = (sizing.options[0].pools[0].saturation_rps or 0.0) / float(alone(service, lengths).fits.mean())
    while replicas > 1 and high_rps > low_rps * (1 + _WITHIN):
        rate_rps = math.sqrt(low_rps * high_rps)
        passes = _passes(service, lengths, replicas, rate_rps * replicas)
        low_rps, high_rps = (rate_rps, high_rps) if passes else (low_rps, rate_rps)
    return replace(sizing, pooled_rps=low_rps)


def _passes(service: Service, lengths: LengthMix, replicas: int, rate_rps: float) -> bool:
    sent = poisson(rate_rps, max(_REQUESTS_A_PLACE * replicas * service.model.max_batch, 16_384), lengths, seed=0)
    end_s = float(sent.arrival_s[-1])
    tally = run_fixed(
        service, sent, Bins.one(0.98 * end_s, warmup_s=0.2 * end_s), replicas=replicas, until_s=100 * end_s
    )
    return reaches_targets(tally, service.slo)
