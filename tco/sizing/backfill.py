"""Jobs that share a fleet. Each keeps a fixed number of requests in flight from its start, in the room that is left.

A running batch slows everyone's tokens, so a job gets the lowest cap that finishes it within the hours planned for it.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tco.sim.capacity import capacity, pace, saturation_rps
from tco.sim.deployment import Deployment, Pool
from tco.sim.evaluate import Workloads
from tco.sim.result import SimResult
from tco.sim.workload import Workload
from tco.traffic.demand import even_edges
from tco.units import SECONDS_PER_HOUR

_MOST_CORRECTIONS = 5
_AIM, _TOO_MUCH = 1.05, 1.15
"""Of a run's requests: what its slowest run should get done, and beyond what the cap is needlessly high."""
_SLOWING = 1.15
"""More requests in flight slow one another, so the cap must change by more than the work is to."""
_REPLICAS_PER_REQUEST = 16
"""No cap is below one request for so many replicas, so that a share of a large fleet still has one."""


def with_run_hours(deployment: Deployment, workloads: Workloads) -> Workloads:
    """Each job in turn gets the whole hours that add least to the peak: up to its deadline, or short of a busy hour.

    The one with the fewest hours to choose from goes first.
    """
    if not any(each.demand.job for each in workloads):
        return workloads
    pool, planned = deployment.pools[0], list(workloads)
    edges_s = even_edges(workloads[0].demand.period_s, SECONDS_PER_HOUR)

    def replicas_by_hour(workload: Workload) -> np.ndarray:
        each_rps = (capacity(pool, workload).rate_rps or saturation_rps(pool, workload)) if pool.fit else 1.0
        return workload.demand.expected.between(edges_s) / np.diff(edges_s) / (each_rps or math.inf)

    taken = sum((replicas_by_hour(each) for each in workloads if not each.demand.job), np.zeros(len(edges_s) - 1))
    jobs = ((_longest_hours(each), each.name, place) for place, each in enumerate(workloads) if each.demand.job)
    for longest, _, place in sorted(jobs):
        shorter = range(min(math.ceil(longest), len(taken)) - 1, 0, -1)
        options = [_lasting(workloads[place], hours) for hours in (longest, *shorter)]
        planned[place] = min(options, key=lambda each: round(float((taken + replicas_by_hour(each)).max()), 9))
        taken = taken + replicas_by_hour(planned[place])
    return tuple(planned)


def with_caps(
    deployment: Deployment,
    workloads: Workloads,
    earlier: Workloads,
    run: Callable[[Workloads], SimResult],
    lowest: bool,
) -> Workloads:
    """With each job's cap corrected, by what `run` shows, until its slowest run just gets its requests done.

    The caps start from those of the `earlier` workloads, if there are any. Unless the `lowest` are wanted, the first
    that pass will do.
    """
    pool = deployment.pools[0]
    if not (pool.fit and pool.most_running and any(each.demand.job for each in workloads)):
        return workloads
    workloads = tuple(_first_guess(pool, each, workloads, earlier) for each in workloads)
    passing: list[Workloads] = []
    for _ in range(_MOST_CORRECTIONS):
        result = run(workloads)
        if result.passes and not lowest:
            return workloads
        passing += [workloads] * result.passes
        done = result.job_shares
        others_fail = any(check.margin() < 0 for check in result.checks if check.workload not in done)
        corrected = tuple(_corrected(pool, each, done.get(each.name)) for each in workloads)
        if corrected == workloads or (others_fail and max(done.values()) <= _TOO_MUCH):  # More work would not help.
            break
        workloads = corrected
    return min(
        passing, key=lambda tried: [(each.in_flight, each.demand.run_hours) for each in tried], default=workloads
    )


def _first_guess(pool: Pool, job: Workload, workloads: Workloads, earlier: Workloads) -> Workload:
    """By Little's law, with tokens as slow as they were then, or else a little faster than the others allow."""
    if not job.demand.job:
        return job
    if then := next((each for each in earlier if each.name == job.name), None):
        return _capped(pool, job, round(then.in_flight * (_rate_rps(job) / _rate_rps(then)) ** _SLOWING, 6))
    tpot_s = 0.7 * min(capacity(pool, each).tpot_s for each in workloads)
    e2e_s = min(tpot_s * job.lengths.mean_output_tokens or math.inf, pace(pool, job).e2e_s)
    return _capped(pool, job, _rate_rps(job) * e2e_s)


def _corrected(pool: Pool, job: Workload, done: float | None) -> Workload:
    if done is None or 1 <= done <= _TOO_MUCH:
        return job
    hours, wanted = job.demand.run_hours or 0.0, job.in_flight * (_AIM / max(done, 0.1)) ** _SLOWING
    corrected = _capped(pool, job, wanted)
    if corrected.in_flight < wanted:  # The fleet has no more slots, so it takes all the time that it may.
        return _lasting(corrected, _longest_hours(job))
    if corrected.in_flight == job.in_flight:  # A whole request is too coarse a step, so it ends sooner.
        return _lasting(job, min(math.ceil(hours * _AIM / done), hours))
    return corrected


def _rate_rps(job: Workload) -> float:
    return float(job.demand.base.rate_rps.max())


def _capped(pool: Pool, job: Workload, wanted: float) -> Workload:
    assert job.demand.job, "only a job has a cap"
    most = min(pool.most_running * pool.model.max_batch, job.demand.job.requests)
    least = 1 if pool.fleet.autoscale else pool.most_running / _REPLICAS_PER_REQUEST
    return replace(job, in_flight=math.ceil(max(min(wanted, most), least)))


def _longest_hours(job: Workload) -> float:
    assert job.demand.job, "only a job has a deadline"
    return min(job.demand.job.deadline_hours, job.demand.job_spacing_hours)


def _lasting(job: Workload, hours: float) -> Workload:
    return replace(job, demand=replace(job.demand, run_hours=hours))
