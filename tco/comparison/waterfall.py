"""From cost at peak to real cost: each step pays the same hourly cost for fewer useful tokens than the one before."""

from collections.abc import Sequence

from tco.comparison.chargeback import load_of
from tco.comparison.results import CandidateResult, StepKey, Waterfall
from tco.sim.workload import Workload
from tco.traffic.demand import Demand
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR, SECONDS_PER_MONTH


def waterfall(result: CandidateResult, workloads: Sequence[Workload]) -> Waterfall:
    """Empty for an API and a hybrid, which have no one replica to start from, and where there is no real cost."""
    peak, usage, sizing = result.peak, result.pools[0].usage, result.sizing
    if not (peak and usage and usage.flat_out_rps and result.unit_cost and result.replica_hours and usage.requests):
        return {}
    at_peak = peak.per_m_tokens if result.has_tokens else peak.per_1k_requests
    if at_peak is None:
        return {}
    offered = usage.output_tokens / 1e6 if result.has_tokens else usage.requests / 1e3

    def paying_for(replica_hours: float) -> float:
        return peak.hourly * replica_hours / offered

    def serving_at(rps_per_replica: float) -> float:
        return paying_for(usage.requests / rps_per_replica / SECONDS_PER_HOUR)

    demand, is_shared = workloads[0].demand, len(workloads) > 1
    is_job = bool(demand.job) and not is_shared
    steady_rps = sizing.pooled_rps or sizing.capacity_rps or usage.saturation_rps or usage.flat_out_rps
    busy_rps = max(demand.busy_hour_rps, demand.mean_rps)  # A log's last hour may be cut short, and busier.
    if is_shared:
        load = load_of(usage, workloads).sum(axis=0)
        busy_rps = usage.requests / SECONDS_PER_MONTH * float(load.max() / load.mean())
    needed = sizing.needed_replicas or busy_rps / steady_rps
    bursty_rps = steady_rps if is_job else busy_rps / needed
    # Two estimates of one rate, of which the sized fleet's is better. Several SLOs have no one steady rate.
    if bursty_rps > steady_rps or is_shared or not _has_bursts(demand):
        steady_rps = bursty_rps
    if is_job or result.candidate.fleet.autoscale:
        spare_hours = usage.spare_replicas * sum(hours for _, hours in usage.hours_at_size)
        hours_with_lulls = result.replica_hours - spare_hours
    else:
        hours_with_lulls = needed * HOURS_PER_MONTH
    levels: dict[StepKey, float] = {
        "peak": at_peak,
        "lengths": serving_at(usage.flat_out_rps),
        "slo": serving_at(steady_rps),
        "bursts": serving_at(bursty_rps),
        "quiet_hours": paying_for(hours_with_lulls),
        "whole_replicas": paying_for(result.replica_hours),
        "missed": peak.hourly * result.replica_hours / result.useful_units,
        "overheads": result.unit_cost.value,
    }
    return {key: level - before for (key, level), before in zip(levels.items(), (0.0, *levels.values()), strict=False)}


def _has_bursts(demand: Demand) -> bool:
    return bool(demand.trace or demand.traffic.events or demand.bursts.sigma or demand.bursts.cv != 1)
