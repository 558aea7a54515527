"""What to know before trusting a sized fleet."""

import math
from collections.abc import Iterator, Sequence

from tco.finding import Finding
from tco.sim.capacity import pace
from tco.sim.deployment import Deployment
from tco.sim.result import SimResult
from tco.sizing.fleet_range import CAUTIOUS, at_end, leaves_room_to_queue, plausible_sizes
from tco.sizing.fleets import SizedFleet, fleets_for
from tco.sizing.task import Outage, SizingTask
from tco.sizing.trials import Trials

_FEW_REQUESTS = 1000
_WARMUPS_IN_A_PERIOD = 3
_NOTABLE_SAVING = 0.03


def doubts(task: SizingTask, trials: Trials, fleets: Sequence[SizedFleet], outage: Outage | None) -> Iterator[Finding]:
    workloads, result, stated = task.workloads, fleets[0].result, task.deployment.pools[0].fleet
    for low, high in plausible_sizes(fleets).values():
        if low < high:
            yield Finding("borderline_fleet", low=low, high=high, is_sampled=not trials.is_exact)
    target = min(each.slo.attainment for each in workloads)
    if stated.replicas and stated.spare and result.passes and outage and outage.attainment < target:
        yield Finding("spares_in_use", attainment=outage.attainment)
    if task.method != "stated" and any(each.result.passes for each in fleets):
        usual = at_end(task.deployment, workloads, None)
        if not leaves_room_to_queue(usual, at_end(task.deployment, workloads, CAUTIOUS), workloads):
            yield Finding("slo_at_risk")
        yield from _lower_ceiling(trials, usual, result)
    period_s, hosted = workloads[0].demand.period_s, [pool for pool in task.deployment.pools if pool.fit]
    wanted_s = _WARMUPS_IN_A_PERIOD * max(pace(pool, each).warmup_s for pool in hosted for each in workloads)
    if period_s < wanted_s:
        yield Finding("short_period", period_s=period_s, wanted_s=math.ceil(wanted_s))
    yield from _outgrown(task)
    if all(each.result.unstable for each in fleets):
        yield Finding("unstable")
    is_random = not all(each.demand.trace for each in workloads)
    if task.method == "stated" and 0 < result.simulated_requests < _FEW_REQUESTS and is_random:
        yield Finding("few_requests", requests=result.simulated_requests)


def _outgrown(task: SizingTask) -> Iterator[Finding]:
    limit = max(pool.max_request_tokens for pool in task.deployment.pools)
    for each in task.workloads:
        tokens = each.lengths.input_tokens.astype(int) + each.lengths.output_tokens
        if each.demand.traffic.conversations and tokens.max() > limit:
            share = float((tokens > limit).mean())
            yield Finding("conversations_outgrow_context", workload=each.name, share=share, limit_tokens=limit)


def _lower_ceiling(trials: Trials, deployment: Deployment, result: SimResult) -> Iterator[Finding]:
    """An autoscaler overshoots in bursts, so a ceiling near the fixed fleet's size may pass on fewer hours."""
    pool = deployment.pools[0]
    if len(deployment.pools) > 1 or not (policy := pool.fleet.autoscale):
        return
    (fixed,) = fleets_for(trials, Deployment((pool.with_fleet(autoscale=None),)))
    least = max(fixed.result.pools[0].replicas, policy.min)
    for ceiling in range(least, min(least + 2, result.pools[0].replicas)):
        (lower,) = fleets_for(trials, Deployment((pool.with_ceiling(ceiling),)))
        if lower.result.passes:
            saving = 1 - lower.result.pools[0].replica_hours / result.pools[0].replica_hours
            if saving > _NOTABLE_SAVING:
                yield Finding("lower_max_saves", now=policy.max, ceiling=ceiling, saving=saving)
            return
