"""A candidate's bill, split among the workloads that share it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tco.arrays import Flags, Floats
from tco.comparison.appraisal import CandidateResult
from tco.comparison.pool import PoolResult
from tco.cost.chargeback import Shares, hourly_load, normalised, time_shares
from tco.cost.pricing import operations_line
from tco.sim.result import PoolUsage, Served, WorkloadUsage
from tco.sim.workload import Workload
from tco.traffic.demand import Demand, even_edges
from tco.units import SECONDS_PER_HOUR


@dataclass(frozen=True, kw_only=True)
class Charge:
    """What one workload gets of one candidate, and pays, in a month. The costs are None when there is no bill."""

    name: str
    served: Served
    useful_requests: float
    useful_output_tokens: float
    monthly_cost: float | None
    idle_cost: float | None
    """Part of `monthly_cost`."""
    unit_cost: float | None
    alone_monthly_cost: float | None
    """On a fleet of its own. None when none passes, or none was sized."""


def charges(
    result: CandidateResult, workloads: Sequence[Workload], alone: Sequence[CandidateResult] = ()
) -> tuple[Charge, ...]:
    """`alone` is the same candidate, sized for each workload by itself."""
    if result.usage is None:
        return ()
    by_pool = [(pool.bill, pool_shares(pool, workloads)) for pool in result.pools]
    served_each = result.usage.workloads if len(workloads) > 1 else (result.served,)
    alone = alone if len(workloads) > 1 else (result,)
    shared_operations = operations_line(result.candidate).amount if result.candidate.hybrid else 0.0
    found = []
    for place, (workload, served) in enumerate(zip(workloads, served_each, strict=True)):
        parts = [shares[place].of(bill) for bill, shares in by_pool if bill]
        cost = math.fsum(whole for whole, _ in parts) + shared_operations * served.offered / result.served.offered
        requests = served.on_time if result.useful_requests else 0.0
        tokens = served.on_time_output_tokens if result.useful_output_tokens else 0.0
        units = tokens / 1e6 if result.has_tokens else requests / 1e3
        own = alone[place] if alone else None
        found.append(
            Charge(
                name=workload.name,
                served=served,
                useful_requests=requests,
                useful_output_tokens=tokens,
                monthly_cost=cost if result.bill else None,
                idle_cost=math.fsum(idle for _, idle in parts) if result.bill else None,
                unit_cost=cost / units if result.bill and units else None,
                alone_monthly_cost=own.bill.total if own and own.bill and own.status != "fails_slo" else None,
            )
        )
    return tuple(found)


def cost_per_user(charged: Sequence[Charge], workloads: Sequence[Workload]) -> float | None:
    """Of the workloads that state their users."""
    pairs = [(each.monthly_cost, of.demand.traffic.users) for each, of in zip(charged, workloads, strict=False)]
    known = [(cost, users) for cost, users in pairs if cost is not None and users]
    return sum(cost for cost, _ in known) / sum(users for _, users in known) if known else None


def pool_shares(pool: PoolResult, workloads: Sequence[Workload]) -> list[Shares]:
    """No price enters, so the workbook can apply them to edited prices."""
    assert pool.usage, "only a fleet is shared"
    each, api = _by_workload(pool.usage), pool.candidate.api
    used, idle = normalised(np.array([one.requests for one in each])), np.zeros(len(each))
    if (held_hours := pool.replica_hours if pool.candidate.own else pool.usage.replica_hours) and pool.usage.requests:
        planned_hours = _hours(each, [one.planned_rps or one.flat_out_rps for one in each])
        need = _by_hour(planned_hours * [_while_running(workload) for workload in workloads], workloads)
        can_wait = _are_jobs(workloads)
        if pool.usage.target_in_flight and not pool.candidate.own:  # What is held follows the load, not its peak.
            need, can_wait = planned_hours[:, None], np.zeros_like(can_wait)
        used, idle = time_shares(_work_hours(pool.usage), held_hours, need, can_wait)
    inputs, outputs = (np.array([getattr(one, side) for one in each]) for side in ("input_tokens", "output_tokens"))
    fresh = cached = inputs
    if api and api.cached_share is None and api.cached_input_per_m is not None:
        cached = inputs * [workload.demand.reusable_share for workload in workloads]
        fresh = inputs - cached
    columns = (used, idle, normalised(fresh), normalised(cached), normalised(outputs))
    return [Shares(*row) for row in np.column_stack(columns).tolist()]


def load_of(usage: PoolUsage, workloads: Sequence[Workload]) -> Floats:
    """[workload, hour]: the replica time that is expected."""
    return _by_hour(_work_hours(usage), workloads)


def _by_hour(hours: Floats, workloads: Sequence[Workload]) -> Floats:
    """A job waits for room, up to its deadline."""
    if len(workloads) == 1:
        return hours[:, None]
    edges_s = even_edges(workloads[0].demand.period_s, SECONDS_PER_HOUR)
    shapes = [_to_its_deadline(each.demand).expected.between(edges_s) for each in workloads]
    return hourly_load(hours, shapes, _are_jobs(workloads))


def _while_running(workload: Workload) -> float:
    """A job needs the replicas of a run, however rare or brief runs are: so many times those of its monthly mean."""
    if not (job := workload.demand.job):
        return 1.0
    demand = _to_its_deadline(workload.demand)
    times = float(demand.expected.requests[-1]) / (demand.mean_rps * demand.period_s)
    return times / min(job.deadline_hours * SECONDS_PER_HOUR / min(demand.period_s, SECONDS_PER_HOUR), 1.0)


def _to_its_deadline(demand: Demand) -> Demand:
    if not demand.job:
        return demand
    return replace(demand, run_hours=min(demand.job.deadline_hours, demand.job_spacing_hours))


def _are_jobs(workloads: Sequence[Workload]) -> Flags:
    return np.array([bool(each.demand.job) for each in workloads])


def _work_hours(usage: PoolUsage) -> Floats:
    each = _by_workload(usage)
    return _hours(each, [one.flat_out_rps for one in each])


def _hours(each: Sequence[WorkloadUsage], rates_rps: Sequence[float | None]) -> Floats:
    pairs = zip(each, rates_rps, strict=True)
    return np.array([one.requests / (rate_rps or math.inf) / SECONDS_PER_HOUR for one, rate_rps in pairs])


def _by_workload(usage: PoolUsage) -> Sequence[WorkloadUsage]:
    if len(usage.workloads) > 1:
        return usage.workloads
    whole = {"requests": usage.requests, "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    return [WorkloadUsage(**whole, flat_out_rps=usage.flat_out_rps)]
