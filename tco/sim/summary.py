"""From a simulated period to a month's figures. The simulation supplies shares; the stated volume supplies totals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array

from tco.arrays import Floats
from tco.finding import Finding
from tco.sim.capacity import flat_out_rps, planned_rps, saturation_rps
from tco.sim.cells import BUSY, FLEET_BUSY, WHOLE, Cells
from tco.sim.counts import Counts, Sparse, as_rows, total_rows
from tco.sim.deployment import Deployment, Pool, Split
from tco.sim.failures import availability, hazards_of
from tco.sim.kernel.count import BUCKETS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.state import LATE, ON_TIME, ROW
from tco.sim.period import attainment_of
from tco.sim.result import Check, Latency, PoolUsage, Served, SimResult, Timeline, WorkloadUsage
from tco.sim.tally import BUCKET_EDGES_S, percentiles_s
from tco.sim.workload import Workload
from tco.units import HOURS_PER_MONTH

PERCENTILES = (0.5, 0.95, 0.99)


def summarise(
    deployment: Deployment,
    workloads: Sequence[Workload],
    cells: Cells,
    counts: Sequence[Counts],
    deviation: Floats,
    unstable: bool,
    simulated_requests: int,
) -> SimResult:
    """`deviation` is [workload, span, tier]: of the number of requests that met it."""
    rows = total_rows(counts)
    offered, attainment = attainment_of(rows, cells)
    error = deviation / offered.clip(1e-300)
    by_pool = np.array([pool.table.sum(axis=1) for pool in counts])
    scales = np.array(list(map(_monthly_scales, workloads, as_rows(by_pool.sum(axis=0)))))
    monthly = by_pool * scales  # [pool, workload, field]
    histograms = [reduce(add, each) for each in zip(*(pool.histograms for pool in counts), strict=True)]
    per_request = as_rows(scales)["retries"][:, None]
    buckets = np.array([each.sum(axis=0) for each in histograms]) * per_request
    job_shares = {each.name: _done(each, rows[at], cells) for at, each in enumerate(workloads) if each.demand.job}
    for at, each in enumerate(workloads):
        if (done := job_shares.get(each.name, 1.0)) < 1:
            _leave_undone(as_rows(monthly)[:, at], done)
            attainment[at] *= done
    served = tuple(
        _served(each.name, monthly[:, at], buckets[at], attainment[at, :2, : len(each.targets)], error[at, WHOLE, 0])
        for at, each in enumerate(workloads)
    )
    checks = tuple(
        check
        for at, each in enumerate(workloads)
        for check in _checks(each, attainment[at], error[at], job_shares.get(each.name), deployment.pools[0])
    )
    timed = [at for at, each in enumerate(workloads) if not each.demand.job] or list(range(len(workloads)))
    together = served[0]
    if len(workloads) > 1:  # A job's latencies are no one's wait, so they are left out.
        stated = (offered * per_request[:, None]).clip(1e-300)  # A job that falls behind sends fewer than it has.
        shares = np.average(attainment, axis=0, weights=np.broadcast_to(stated, attainment.shape))
        overall_error = np.linalg.norm(deviation[:, WHOLE, 0]) / offered[:, WHOLE].sum()
        totals = monthly.sum(axis=1)
        as_rows(totals)["latency_sum_s"] = as_rows(monthly)["latency_sum_s"][:, timed].sum(axis=1)
        together = _served("", totals, buckets[timed].sum(axis=0), shares[[WHOLE, FLEET_BUSY], :1], overall_error)
    return SimResult(
        served=together,
        workloads=served,
        pools=tuple(
            _usage(pool, _reaching(deployment, place, workloads), as_rows(monthly[place]), counts[place], cells)
            for place, pool in enumerate(deployment.pools)
        ),
        checks=checks,
        job_shares=job_shares,
        failure=Finding("backlog_only_grows")
        if unstable
        else _worst_miss(checks, workloads, deployment.pools[0], job_shares),
        unstable=unstable,
        deployment=deployment,
        timeline=_timeline(rows, reduce(add, (histograms[at] for at in timed)), cells),
        simulated_requests=simulated_requests,
    )


def _monthly_scales(workload: Workload, period: Records) -> Floats:
    """For each field of a row. Tokens have their own, so that a sample's luck with lengths does not reach the bill."""
    demand, scales = workload.demand, np.zeros(1, ROW)
    requests = demand.requests_per_month * workload.fraction
    per_request = requests / (period["outcomes"].sum() or np.inf)
    per_token = {
        "input_tokens": requests * demand.mean_input_tokens / (period["input_tokens"] or np.inf),
        "output_tokens": requests * demand.mean_output_tokens / (period["output_tokens"] or np.inf),
    }
    for field in ROW.names or ():
        side = "output_tokens" if field.endswith("output_tokens") else "input_tokens"
        scales[field] = per_token[side] if field.endswith("_tokens") else per_request
    return scales.view(float)


def _served(name: str, by_pool: Floats, buckets: Floats, attainment: Floats, error: float) -> Served:
    """`attainment` is [whole period or busy hour, tier]."""
    row = as_rows(by_pool.sum(axis=0, keepdims=True))[0]
    on_time, late, rejected, timed_out, lost = row["outcomes"].tolist()
    ttft, tpot, e2e = map(_latency, buckets.reshape(3, BUCKETS), row["latency_sum_s"])
    return Served(
        name=name,
        offered=float(row["outcomes"].sum()),
        on_time=on_time,
        late=late,
        rejected=rejected,
        timed_out=timed_out,
        lost=lost,
        retries=float(row["retries"]),
        input_tokens=float(row["input_tokens"]),
        output_tokens=float(row["output_tokens"]),
        on_time_input_tokens=float(row["on_time_input_tokens"]),
        on_time_output_tokens=float(row["on_time_output_tokens"]),
        tier_attainment=tuple(attainment[0].tolist()),
        tier_busy_hour_attainment=tuple(attainment[1].tolist()),
        attainment_error=float(error),
        ttft_ms=ttft,
        tpot_ms=tpot,
        e2e_ms=e2e,
    )


def _latency(histogram: Floats, sum_s: float) -> Latency | None:
    if not histogram.any():
        return None
    return Latency(float(sum_s / histogram.sum() * 1000), *(percentiles_s(histogram, PERCENTILES) * 1000).tolist())


def _done(job: Workload, rows: Records, cells: Cells) -> float:
    """Of its slowest run. The requests that are still in flight as a run ends do not count."""
    expected, runs = job.demand.expected.between(cells.bin_edges_s), job.demand.job_run_at(cells.bin_edges_s[:-1])
    completed = rows["outcomes"][:, ON_TIME] + rows["outcomes"][:, LATE]
    by_bin = expected * (completed / cells.summed(expected).clip(1e-300))[cells.bin_cells]
    shares = [(by_bin[runs == run].sum() - job.in_flight) / expected[runs == run].sum() for run in set(runs) - {-1}]
    return round(max(float(min(shares, default=1.0)), 0.0), 9)


def _leave_undone(monthly: Records, done: float) -> None:
    """What a job has not sent by its deadline is late."""
    monthly["outcomes"][:, LATE] += monthly["outcomes"][:, ON_TIME] * (1 - done)
    for counted in (monthly["outcomes"][:, ON_TIME], monthly["on_time_input_tokens"], monthly["on_time_output_tokens"]):
        counted *= done


def _checks(workload: Workload, attainment: Floats, error: Floats, done: float | None, pool: Pool) -> list[Check]:
    """A job has one: all of it is done."""
    if done is not None:
        return [Check(workload.name, WHOLE, 0, min(done, 1 - _too_long(workload, pool)), 1.0, 0.0)]
    return [
        Check(workload.name, span, tier, float(attainment[span, tier]), target, float(error[span, tier]))
        for span in (WHOLE, BUSY, FLEET_BUSY)
        for tier, target in enumerate(workload.targets.tolist())
    ]


def _too_long(job: Workload, pool: Pool) -> float:
    """The share of its requests that no replica can take."""
    lengths = job.lengths
    return float((lengths.input_tokens.astype(np.int64) + lengths.output_tokens > pool.max_request_tokens).mean())


def _worst_miss(
    checks: Sequence[Check], workloads: Sequence[Workload], pool: Pool, job_shares: Mapping[str, float]
) -> Finding | None:
    worst = min(checks, key=Check.margin)
    if worst.margin() >= 0:
        return None
    workload = next(each for each in workloads if each.name == worst.workload)
    if job := workload.demand.job:
        return Finding(
            "job_is_not_done",
            workload=workload.name,
            done=job_shares[workload.name],
            rejected=_too_long(workload, pool),
            deadline_hours=job.deadline_hours,
        )
    return Finding(
        "misses_slo",
        workload=worst.workload,
        tier=worst.tier,
        in_busy_hour=worst.span != WHOLE,
        attainment=worst.attainment,
        target=worst.target,
    )


def _reaching(deployment: Deployment, place: int, workloads: Sequence[Workload]) -> list[Workload]:
    route = deployment.route
    return [each.split_at(route.input_tokens)[place] if isinstance(route, Split) else each for each in workloads]


def _usage(pool: Pool, workloads: Sequence[Workload], monthly: Records, counts: Counts, cells: Cells) -> PoolUsage:
    """`monthly` has a row for each workload."""
    requests = monthly["outcomes"].sum(axis=1)
    uncapped = pool.with_fleet(max_in_flight=None)
    work = PoolUsage(
        name=pool.name,
        workloads=tuple(
            WorkloadUsage(
                requests=float(row["outcomes"].sum()),
                input_tokens=float(row["input_tokens"]),
                output_tokens=float(row["output_tokens"]),
                flat_out_rps=flat_out_rps(uncapped, each) if pool.fit else None,
                planned_rps=planned_rps(uncapped, each) if pool.fit and len(workloads) > 1 else None,
            )
            for each, row in zip(workloads, monthly, strict=True)
        ),
        backfill_caps=tuple(
            (each.name, each.in_flight, each.demand.run_hours or 0.0) for each in workloads if each.in_flight
        ),
        requests=float(requests.sum()),
        input_tokens=float(monthly["input_tokens"].sum()),
        output_tokens=float(monthly["output_tokens"].sum()),
    )
    if not pool.fit:
        return work
    months = HOURS_PER_MONTH / float(np.ptp(cells.step_edges_s))
    busy_s = np.zeros((len(cells), pool.model.max_batch + 1))
    busy_s[:, 1 : counts.busy_s.shape[1]] = counts.busy_s[:, 1:]
    sizes: tuple[tuple[int, float], ...] = ((pool.most_running, float(HOURS_PER_MONTH)),)
    hourly = peaks = np.full(len(cells.step_edges_s) - 1, float(pool.most_running))
    if (policy := pool.fleet.autoscale) and not counts.size_s.any():  # No request reaches it.
        sizes = ((policy.min + pool.spare_replicas, float(HOURS_PER_MONTH)),)
        hourly = peaks = np.full_like(hourly, sizes[0][0])
    elif policy:
        hours = counts.size_s.sum(axis=0) * months
        hours[0] += max(HOURS_PER_MONTH - hours.sum(), 0.0) * bool(hazards_of(pool))  # Every server is down.
        sizes = tuple((size, each) for size, each in enumerate(hours.tolist()) if each > 1e-9)
        hourly = _per_second_by_step(counts.size_s @ np.arange(len(hours)), cells)
        peaks = ((_per_second_by_step(counts.size_s, cells) > 0) * np.arange(len(hours))).max(axis=1)
    mix = requests if requests.any() else np.ones(len(workloads))
    admitted_tokens = float(monthly["admitted_input_tokens"].sum())
    return replace(
        work,
        cache_hit_share=float(monthly["cached_tokens"].sum()) / admitted_tokens if admitted_tokens else None,
        host_hit_share=float(monthly["host_cached_tokens"].sum()) / admitted_tokens if admitted_tokens else None,
        preemptions=float(monthly["preemptions"].sum()),
        replicas=max(max(size for size, _ in sizes) - pool.spare_replicas, 0),
        spare_replicas=pool.spare_replicas,
        hours_at_size=sizes,
        hours_at_batch=busy_s.sum(axis=0) * months,
        saturation_rps=_mixed_rps([saturation_rps(uncapped, each) for each in workloads], mix),
        flat_out_rps=_mixed_rps([flat_out_rps(uncapped, each) for each in workloads], mix),
        availability=availability(pool) if hazards_of(pool) else None,
        target_in_flight=policy.target_in_flight if policy else None,
        max_in_flight=pool.fleet.max_in_flight,
        hourly_replicas=hourly,
        hourly_peak_replicas=peaks,
        hourly_replicas_at_batch=_per_second_by_step(busy_s, cells),
    )


def _mixed_rps(each_rps: Sequence[float], requests: Floats) -> float:
    """One replica's rate on a mix of workloads, from its rate on each."""
    seconds = sum(count / rate_rps for count, rate_rps in zip(requests.tolist(), each_rps, strict=True) if rate_rps)
    return float(requests.sum() / seconds) if seconds else 0.0


def _timeline(rows: Records, histograms: Sparse, cells: Cells) -> Timeline:
    outcomes = np.array([_per_second_by_step(each, cells) for each in rows["outcomes"]])
    ttft_ms, tpot_ms, e2e_ms = _p95_s(_cells_to_steps(cells) @ histograms).T * 1000
    return Timeline(
        start_s=cells.step_edges_s[:-1],
        step_s=float(cells.step_edges_s[1] - cells.step_edges_s[0]),
        offered_rps=outcomes.sum(axis=(0, 2)),
        workload_rps=outcomes.sum(axis=2),
        on_time_rps=outcomes[..., ON_TIME].sum(axis=0),
        workload_on_time_rps=outcomes[..., ON_TIME],
        ttft_p95_ms=ttft_ms,
        tpot_p95_ms=tpot_ms,
        e2e_p95_ms=e2e_ms,
    )


def _p95_s(histograms: Sparse) -> Floats:
    """[step, metric]: the upper edge of the bucket that holds it."""
    histograms = csr_array(histograms.reshape(-1, BUCKETS))
    histograms.sort_indices()
    so_far = np.append(0.0, np.cumsum(histograms.data))
    before, after = so_far[histograms.indptr[:-1]], so_far[histograms.indptr[1:]]
    entries = np.searchsorted(so_far, before + 0.95 * (after - before)) - 1
    p95_s = BUCKET_EDGES_S[np.append(histograms.indices, 0)[entries] + 1]
    return np.asarray(np.where(after > before, p95_s, np.nan).reshape(-1, 3))


def _per_second_by_step(by_cell: Floats, cells: Cells) -> Floats:
    return np.asarray(((_cells_to_steps(cells) @ by_cell).T / np.diff(cells.step_edges_s)).T)


def _cells_to_steps(cells: Cells) -> Sparse:
    return csr_array((np.ones(len(cells)), (cells.steps, np.arange(len(cells)))))
