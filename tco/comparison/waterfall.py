"""From cost at peak to real cost: each step pays the same hourly cost for fewer useful tokens than the one before."""

from tco.comparison.results import CandidateResult, Step
from tco.traffic.demand import Demand
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR


def steps_to_real_cost(
    result: CandidateResult, demand: Demand, has_tokens: bool, pooled_rps: float | None
) -> tuple[Step, ...]:
    """Empty for an API and a hybrid, which have no one replica to start from, and where there is no real cost."""
    peak, usage, served, sizing = result.peak, result.pools[0].usage, result.served, result.sizing
    if not (peak and usage and usage.flat_out_rps and result.unit_cost and result.replica_hours and usage.requests):
        return ()
    at_peak = peak.per_m_tokens if has_tokens else peak.per_1k_requests
    if at_peak is None:
        return ()
    offered = usage.output_tokens / 1e6 if has_tokens else usage.requests / 1e3
    useful = served.on_time_output_tokens / 1e6 if has_tokens else served.on_time / 1e3

    def paying_for(replica_hours: float) -> float:
        return peak.hourly * replica_hours / offered

    def serving_at(rps_per_replica: float) -> float:
        return paying_for(usage.requests / rps_per_replica / SECONDS_PER_HOUR)

    steady_rps = pooled_rps or sizing.capacity_rps or usage.saturation_rps or usage.flat_out_rps
    busy_rps = max(demand.busy_hour_rps, demand.mean_rps)  # A log's last hour may be cut short, and busier.
    needed = sizing.needed_replicas or busy_rps / steady_rps
    bursty_rps = steady_rps if demand.job else busy_rps / needed
    if bursty_rps > steady_rps or not _has_bursts(demand):  # Two estimates of one rate: the sized fleet's is better.
        steady_rps = bursty_rps
    if demand.job or result.candidate.fleet.autoscale:
        spare_hours = usage.spare_replicas * sum(hours for _, hours in usage.hours_at_size)
        hours_with_lulls = result.replica_hours - spare_hours
    else:
        hours_with_lulls = needed * HOURS_PER_MONTH
    levels = (
        Step("peak", "Cost at peak", at_peak),
        Step("lengths", "Your lengths" if has_tokens else "Flat out, as fitted", serving_at(usage.flat_out_rps)),
        Step("slo", "The SLO", serving_at(steady_rps)),
        Step("bursts", "Bursts", serving_at(bursty_rps)),
        Step("quiet_hours", "Quiet hours", paying_for(hours_with_lulls)),
        Step("whole_replicas", "Whole replicas and spares", paying_for(result.replica_hours)),
        Step("missed", "Missed requests", peak.hourly * result.replica_hours / useful),
        Step("overheads", "Overheads, less savings", result.unit_cost.value),
    )
    before = (0.0, *(level.amount for level in levels[:-1]))
    return tuple(Step(level.key, level.label, level.amount - last) for level, last in zip(levels, before, strict=True))


def _has_bursts(demand: Demand) -> bool:
    return bool(demand.trace or demand.traffic.events or demand.bursts.sigma or demand.bursts.cv != 1)
