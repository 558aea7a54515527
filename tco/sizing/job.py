"""An offline job: every request is waiting at the start, so replicas run flat out until it is done."""

import math
from dataclasses import replace

import numpy as np

from tco.finding import Finding
from tco.scenario.fleet import MAX_REPLICAS
from tco.scenario.traffic import Job
from tco.sim.capacity import alone, saturation_rps
from tco.sim.deployment import Deployment, Pool
from tco.sim.evaluate import Workloads
from tco.sim.failures import availability, hazards_of
from tco.sim.kernel.state import E2E
from tco.sim.result import PoolUsage, Served, SimResult, WorkloadUsage
from tco.sim.workload import Workload
from tco.sizing.feasibility import best_case, served_alone
from tco.sizing.search import most_serving
from tco.sizing.task import Unreachable
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR


def run_job(pool: Pool, workload: Workload, job: Job) -> SimResult:
    """Requests that are too long are rejected; those not done by the deadline are late."""
    lengths, offered = workload.lengths, workload.demand.requests_per_month
    fits, failure, headroom = best_case(Deployment((pool,)), workload).fits, None, None
    usage = PoolUsage(
        name=pool.name,
        requests=offered,
        input_tokens=offered * lengths.mean_input_tokens,
        output_tokens=offered * lengths.mean_output_tokens,
    )
    on_time = fits * pool.assumed_attainment
    if pool.fit and fits.any():
        usage, run_hours, headroom = _with_replicas(usage, pool, workload, job)
        if run_hours > job.deadline_hours:
            on_time *= job.deadline_hours / run_hours
            failure = Finding("job_is_late", workload=workload.name, hours=run_hours, deadline_hours=job.deadline_hours)
        elif run_hours * job.runs_per_month > HOURS_PER_MONTH:
            failure = Finding("job_runs_overlap", hours=run_hours, runs_per_month=job.runs_per_month)
    if not fits.all():
        failure = Finding("job_does_not_fit", share=float(1 - fits.mean()), also=failure)
    own = WorkloadUsage(
        requests=offered,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        flat_out_rps=usage.flat_out_rps,
    )
    served = Served(
        name=workload.name,
        offered=offered,
        on_time=float(offered * on_time.mean()),
        late=float(offered * (fits - on_time).mean()),
        rejected=float(offered * (~fits).mean()),
        timed_out=0.0,
        lost=0.0,
        retries=0.0,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        on_time_input_tokens=float(offered * (on_time * lengths.input_tokens).mean()),
        on_time_output_tokens=float(offered * (on_time * lengths.output_tokens).mean()),
        tier_attainment=(float(on_time.mean()),),
        tier_busy_hour_attainment=(float(on_time.mean()),),
        attainment_error=0.0,
        ttft_ms=None,
        tpot_ms=None,
        e2e_ms=None,
    )
    return SimResult(
        served=served,
        workloads=(served,),
        pools=(replace(usage, workloads=(own,)),),
        failure=failure,
        headroom=None if failure else headroom,
    )


def late_at_any_size(deployment: Deployment, workloads: Workloads) -> Unreachable | None:
    """A job beside other workloads, which would miss its deadline even with the largest fleet to itself."""
    largest = deployment.pools[0].unprotected.with_fleet(replicas=MAX_REPLICAS, autoscale=None)
    for place, workload in enumerate(workloads):
        if not ((job := workload.demand.job) and largest.fit):
            continue
        result = run_job(largest, workload, job)
        if result.failure and result.failure.code == "job_is_late":
            best = [best_case(deployment, each) for each in workloads]
            own = best[place]
            is_done = np.arange(len(own.meets)) < result.served.attainment * len(own.meets)
            best[place] = replace(own, meets=own.meets & is_done[:, None])
            return Unreachable(
                limits=("deadline_hours",),
                best_attainment=result.served.attainment,
                nearest_slo={},
                reason=Finding("job_is_late_at_any_size", miss=result.failure),
                served=served_alone(workloads, best),
            )
    return None


def _with_replicas(usage: PoolUsage, pool: Pool, workload: Workload, job: Job) -> tuple[PoolUsage, float, float]:
    """Also gives the hours of one run, and the headroom. Replicas run only for those, with their downtime added."""
    pool, lengths = pool.with_fleet(max_in_flight=None), workload.lengths
    unloaded, each_rps = alone(pool, workload), saturation_rps(pool, workload)
    up_share = availability(pool)
    work_hours = job.requests * unloaded.fits.mean() / each_rps / SECONDS_PER_HOUR
    last_reply_hours = unloaded.latency_s[unloaded.fits, E2E].max() / SECONDS_PER_HOUR
    window_hours = min(job.deadline_hours, HOURS_PER_MONTH / job.runs_per_month)
    hours_each = window_hours - last_reply_hours if window_hours > last_reply_hours else last_reply_hours
    needed = float(work_hours / up_share / hours_each)
    replicas = pool.fleet.replicas or min(math.ceil(needed), most_serving(pool))
    running = replicas + pool.spare_replicas
    run_hours = float(work_hours / up_share / running + last_reply_hours)
    hours = run_hours * job.runs_per_month
    tokens_each = lengths.mean_input_tokens + lengths.mean_output_tokens
    batch = int(np.clip((pool.model.kv_cache_tokens or math.inf) / tokens_each, 1, pool.model.max_batch))
    hours_at_batch = np.zeros(pool.model.max_batch + 1)
    hours_at_batch[batch] = work_hours * job.runs_per_month
    usage = replace(
        usage,
        replicas=replicas,
        spare_replicas=pool.spare_replicas,
        hours_at_size=((0, max(HOURS_PER_MONTH - hours, 0.0)), (running, hours)),
        hours_at_batch=hours_at_batch,
        saturation_rps=each_rps,
        flat_out_rps=each_rps,
        availability=up_share if hazards_of(pool) else None,
        needed_replicas=None if pool.fleet.replicas else min(needed, replicas),
    )
    return usage, run_hours, max(running / needed - 1, 0.0)
