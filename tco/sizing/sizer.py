"""The steps of a sizing, in order."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tco.finding import Finding
from tco.scenario.traffic import Job
from tco.sim.capacity import capacity, pooled_rps
from tco.sim.deployment import Pool
from tco.sim.result import SimResult
from tco.sizing import stress
from tco.sizing.backfill import with_run_hours
from tco.sizing.doubts import doubts
from tco.sizing.feasibility import unreachable
from tco.sizing.fleet_range import CAUTIOUS, OPTIMISTIC, at_end, fleets_at, leaves_room_to_queue
from tco.sizing.fleets import SizedFleet, fleets_for
from tco.sizing.job import late_at_any_size, run_job
from tco.sizing.search import is_open, most_serving
from tco.sizing.task import Sizing, SizingTask
from tco.sizing.trials import Trials


def size(task: SizingTask) -> Sizing:
    task = replace(
        task, deployment=replace(task.deployment, pools=tuple(map(_within_its_limits, task.deployment.pools)))
    )
    if len(task.workloads) == 1 and (job := task.workloads[0].demand.job):
        return _size_job(task, job)
    is_sized = task.method != "stated" and any(pool.fit and not pool.fleet.replicas for pool in task.deployment.pools)
    if is_sized and (late := late_at_any_size(task.deployment, task.workloads)):
        return Sizing(options=(), unreachable=late)
    task = replace(task, workloads=with_run_hours(task.deployment, task.workloads))
    workloads, trials = task.workloads, Trials(task.workloads, task.method)
    deployment = at_end(task.deployment, workloads, CAUTIOUS if task.cautious else None)
    out_of_reach = unreachable(deployment, workloads)
    if out_of_reach and is_sized:
        return Sizing(options=(), unreachable=out_of_reach)
    fleets = _cautious_fleets(task, trials) if task.cautious else fleets_for(trials, deployment)
    if all(each.fails_at_any_size and min(each.result.job_shares.values(), default=1) >= 1 for each in fleets):
        reached = unreachable(deployment, workloads, fleets[0].result.checks)
        if reached:
            return Sizing(options=(), unreachable=reached, simulated_requests=trials.simulated_requests)
    return _reported(task, trials, fleets, out_of_reach.reason if out_of_reach else None)


def _within_its_limits(pool: Pool) -> Pool:
    """An autoscaler keeps to the servers at hand, and one with no room to move is a fixed fleet."""
    if pool.fleet.autoscale is None:
        return pool
    pool = pool.with_ceiling(most_serving(pool))
    policy = pool.fleet.autoscale
    return pool.with_fleet(replicas=policy.max, autoscale=None) if policy and policy.min == policy.max else pool


def _size_job(task: SizingTask, job: Job) -> Sizing:
    def at(end: int | None) -> tuple[SimResult]:
        return (run_job(at_end(task.deployment, task.workloads, end).pools[0], task.workloads[0], job),)

    options = at(CAUTIOUS if task.cautious else None)
    if task.method in ("quick", "rough"):
        return Sizing(options=options)
    return Sizing(options=options, optimistic=at(OPTIMISTIC), cautious=at(CAUTIOUS))


def _cautious_fleets(task: SizingTask, trials: Trials) -> list[SizedFleet]:
    """The top of the range. A fleet that was sized there, and passes, is reported as it would run on the best fit."""
    usual, slow = (at_end(task.deployment, task.workloads, end) for end in (None, CAUTIOUS))
    if not any(map(is_open, usual.pools)) or not leaves_room_to_queue(usual, slow, task.workloads):
        fleets: Sequence[SizedFleet] = fleets_for(trials, slow)
    else:
        fleets = fleets_at(trials, task.deployment, CAUTIOUS, fleets_for(trials, usual))

    def on_the_best_fit(fleet: SizedFleet) -> SizedFleet:
        deployment = fleet.deployment.with_fits_of(usual)
        return replace(fleet, deployment=deployment, result=trials.result(deployment))

    return [on_the_best_fit(each) if each.searches and each.result.passes else each for each in fleets]


def _reported(task: SizingTask, trials: Trials, fleets: Sequence[SizedFleet], out_of_reach: Finding | None) -> Sizing:
    workloads, first = task.workloads, fleets[0]
    lone = first.deployment.pools[0] if len(first.deployment.pools) == 1 and first.deployment.pools[0].fit else None
    capacity_rps = capacity(lone, workloads[0]).rate_rps if lone and len(workloads) == 1 else None
    if task.method in ("quick", "rough") or not any(pool.fit for pool in task.deployment.pools):
        options = tuple(_option(each, None, out_of_reach) for each in fleets)
        return Sizing(options=options, capacity_rps=capacity_rps, simulated_requests=trials.simulated_requests)

    is_searched, simulated_requests = task.method != "stated", trials.simulated_requests
    options = tuple(_option(each, stress.headroom(trials, each), out_of_reach) for each in fleets)
    has_outage = lone and (is_searched or lone.fleet.failures or lone.fleet.spare)
    outage = stress.outage(trials, first) if has_outage else None
    has_one_run = len(fleets) == 1 and first.result.simulated_requests
    spikes = [(each, spike) for each in workloads for spike in each.demand.traffic.events] if has_one_run else []
    cautious, optimistic = (
        _range_end(task, trials, fleets, end) if is_searched else () for end in (CAUTIOUS, OPTIMISTIC)
    )
    pooled = None
    if lone and capacity_rps and is_searched:
        needed = options[0].pools[0].needed_replicas or workloads[0].busy_hour_rps / capacity_rps
        pooled = pooled_rps(lone, workloads[0], math.ceil(needed))
    return Sizing(
        options=options,
        optimistic=optimistic,
        cautious=cautious,
        capacity_rps=capacity_rps,
        pooled_rps=pooled,
        outage=outage,
        recoveries=tuple(stress.recovery(trials, first, *each) for each in spikes),
        notices=tuple(doubts(task, trials, fleets, outage)),
        simulated_requests=trials.simulated_requests if is_searched else simulated_requests,
    )


def _range_end(task: SizingTask, trials: Trials, fleets: Sequence[SizedFleet], end: int) -> tuple[SimResult, ...]:
    """A cautious plan keeps its fleet at both ends."""
    if not (task.cautious and fleets[0].searches and len(fleets) == 1):
        return tuple(each.result for each in fleets_at(trials, task.deployment, end, fleets))
    held = fleets[0].deployment.with_fits_of(at_end(task.deployment, task.workloads, end))
    return (trials.aside.result(held),)


def _option(fleet: SizedFleet, headroom: float | None, out_of_reach: Finding | None) -> SimResult:
    """The fleet's result, with what only sizing knows of it."""
    result, needed = fleet.result, {each.place: each.needed_replicas(step) for each, step in fleet.searches}
    failure = result.failure
    if failure and not any(pool.fit for pool in fleet.deployment.pools):
        failure = Finding("fails_as_assumed", miss=failure, is_cut=result.served.rejected > 0)
    elif failure and out_of_reach:
        failure = Finding("fails_at_any_size", miss=failure, why=out_of_reach)
    pools = tuple(replace(usage, needed_replicas=needed.get(place)) for place, usage in enumerate(result.pools))
    return replace(result, pools=pools, failure=failure, headroom=headroom)
