"""An offline job: every request is waiting at the start, so replicas run flat out until it is done."""

import math
from dataclasses import replace

import numpy as np

from tco.scenario.traffic import Job
from tco.sim.capacity import alone, saturation_rps
from tco.sim.kernel.state import E2E
from tco.sizing.equipment import Equipment
from tco.sizing.reach import best_case
from tco.sizing.task import SizingTask
from tco.sizing.usage import PoolUsage, Served, SimResult
from tco.traffic.lengths import LengthMix
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR
from tco.wording import figure


def job_usage(task: SizingTask, job: Job, equipment: Equipment | None) -> SimResult:
    """Requests that are too long are rejected; those not done by the deadline are late."""
    lengths, offered, pool = task.demand.lengths, task.demand.requests_per_month, task.pools[0]
    fits, failures = best_case(task, [equipment]).fits, []
    usage = PoolUsage(
        name=pool.name,
        requests=offered,
        input_tokens=offered * lengths.mean_input_tokens,
        output_tokens=offered * lengths.mean_output_tokens,
    )
    on_time = fits * pool.assumed_attainment
    if equipment and fits.any():
        usage, run_hours = _with_replicas(usage, equipment, lengths, job)
        if run_hours > job.deadline_hours:
            on_time *= job.deadline_hours / run_hours
            failures.append(f"needs {figure(run_hours)} hours for the job, past its deadline of {job.deadline_hours:g}")
        elif run_hours * job.runs_per_month > HOURS_PER_MONTH:
            runs = f"{job.runs_per_month:g} runs"
            failures.append(f"needs {figure(run_hours)} hours a run, so {runs} do not fit in a month")
    if not fits.all():
        failures.append(f"cannot take the {1 - fits.mean():.2%} of requests that exceed max_context or the KV cache")
    served = Served(
        offered=offered,
        on_time=float(offered * on_time.mean()),
        late=float(offered * (fits - on_time).mean()),
        rejected=float(offered * (~fits).mean()),
        timed_out=0.0,
        lost=0.0,
        retries=0.0,
        on_time_input_tokens=float(offered * (on_time * lengths.input_tokens).mean()),
        on_time_output_tokens=float(offered * (on_time * lengths.output_tokens).mean()),
        tier_attainment=(float(on_time.mean()),),
        tier_busy_hour_attainment=(float(on_time.mean()),),
        attainment_error=0.0,
        ttft_ms=None,
        tpot_ms=None,
        e2e_ms=None,
    )
    return SimResult(served=served, pools=(usage,), failure=", and ".join(failures) or None)


def _with_replicas(usage: PoolUsage, equipment: Equipment, lengths: LengthMix, job: Job) -> tuple[PoolUsage, float]:
    """Also gives the hours that one run takes. Replicas run only for those, and the time they spend down is added."""
    pool, service = equipment.pool, replace(equipment.service, max_in_flight=None)
    unloaded, each_rps = alone(service, lengths), saturation_rps(service, lengths)
    hazards = equipment.in_service(equipment.for_sizing(1)).hazards
    up_share = math.prod(hazard.mean_up_s / (hazard.mean_up_s + hazard.down_s) for hazard in hazards)
    work_hours = job.requests * unloaded.fits.mean() / each_rps / SECONDS_PER_HOUR
    last_reply_hours = unloaded.latency_s[unloaded.fits, E2E].max() / SECONDS_PER_HOUR
    window_hours = min(job.deadline_hours, HOURS_PER_MONTH / job.runs_per_month)
    hours_each = window_hours - last_reply_hours if window_hours > last_reply_hours else last_reply_hours
    needed = math.ceil(work_hours / up_share / hours_each)
    replicas = pool.fleet.replicas or min(needed, equipment.most_replicas or needed)
    running = replicas + pool.spare_replicas
    run_hours = float(work_hours / up_share / running + last_reply_hours)
    hours = run_hours * job.runs_per_month
    tokens_each = lengths.mean_input_tokens + lengths.mean_output_tokens
    batch = int(np.clip((service.model.kv_cache_tokens or math.inf) / tokens_each, 1, service.model.max_batch))
    hours_at_batch = np.zeros(service.model.max_batch + 1)
    hours_at_batch[batch] = work_hours * job.runs_per_month
    usage = replace(
        usage,
        replicas=replicas,
        spare_replicas=pool.spare_replicas,
        hours_at_size=((0, max(HOURS_PER_MONTH - hours, 0.0)), (running, hours)),
        hours_at_batch=hours_at_batch,
        saturation_rps=each_rps,
        flat_out_rps=each_rps,
        availability=up_share if hazards else None,
    )
    return usage, run_hours
