"""What a ranking's row has no room for, as sentences that any output can show."""

import math
from collections.abc import Iterator, Sequence

from tco.calibration.agreement import POOR_ERROR
from tco.comparison.results import CandidateResult, Comparison, Payback, PoolResult
from tco.report.wording import counted, figure, in_hours, limits, listed, money, percent
from tco.sim.fit import Fit
from tco.sim.workload import Workload
from tco.traffic.demand import Demand
from tco.units import HOURS_PER_MONTH, SECONDS_PER_DAY, SECONDS_PER_HOUR

_NOTABLE_SHARE = 0.0005


def fit_quality(fit: Fit) -> str:
    """A fit can match its points and still be poor, so this says which it is."""
    error = f"typical error {percent(fit.error)}"
    if not fit.poor:
        return error
    if not any(notice.code == "poor_fit" for notice in fit.notices):
        return "unchecked, since no latency was measured"
    return f"poor, with a {error}" if fit.error > POOR_ERROR else "poor, since it misses a measured throughput"


def question(comparison: Comparison) -> tuple[str, str]:
    """The traffic, and the targets."""
    stated = comparison.stated.every_workload
    if len(stated) == 1:
        return _asked(comparison, comparison.workloads[0], stated[0].traffic.input_tokens is None)
    volumes = [f"{each.name}, {_volume(each.demand)}" for each in comparison.workloads]
    targets = [f"{each.name}, {_asked(comparison, each, False)[1]}" for each in comparison.workloads]
    return "; ".join(volumes), "; ".join(targets)


def _asked(comparison: Comparison, workload: Workload, are_prompts_unstated: bool) -> tuple[str, str]:
    demand = workload.demand
    lengths = f" of {demand.mean_input_tokens:,.0f} tokens in and {demand.mean_output_tokens:,.0f} out on average"
    if demand.mean_input_tokens == 1 and are_prompts_unstated:
        lengths = f" with the measured prompts and {demand.mean_output_tokens:,.0f} tokens out on average"
    if not comparison.has_tokens:
        lengths = f" of {demand.mean_input_tokens:,.0f} tokens on average, with no reply" * comparison.has_prompts
    if demand.job:
        return _volume(demand, lengths), f"done in {in_hours(demand.job.deadline_hours)}"
    busy = f"{figure(demand.busy_hour_rps)} a second in the busy hour"
    return f"{_volume(demand, lengths)}; {busy}", "; ".join(map(limits, workload.slo.tiers))


def _volume(demand: Demand, lengths: str = "") -> str:
    if job := demand.job:
        runs = "once" if job.runs_per_month == 1 else f"{job.runs_per_month:g} times"
        return f"{counted(job.requests, 'request')}{lengths}{', ' if lengths else ' '}{runs} a month"
    return f"{counted(demand.mean_rps * SECONDS_PER_DAY, 'request')} a day{lengths}"


def fleet_findings(comparison: Comparison, result: CandidateResult, with_outage: bool = True) -> list[str]:
    """Its pools, commitments, servers, outage and spikes, each as a clause that follows its name."""
    currency = result.currency
    clauses = [clause for pool in result.pools for clause in _of_pool(result, pool)]
    if result.bill and any(pool.is_sunk for pool in result.pools):
        loaded = result.fully_loaded
        whole = (
            f"{money(loaded.total, currency)} fully loaded" if loaded else "give own.price for the fully loaded cost"
        )
        clauses.append(f"adds {money(result.bill.total, currency)} a month on servers already owned; {whole}")
    counts = result.requests
    failed = {"rejected": counts.rejected, "timed out": counts.timed_out, "lost": counts.lost}
    if result.usage and sum(failed.values()) > _NOTABLE_SHARE * counts.offered:
        shares = [f"{percent(count / counts.offered)} {outcome}" for outcome, count in failed.items() if count]
        clauses.append(f"leaves requests unanswered: {listed(shares)}")
    for job, (cap, hours) in result.backfill_caps.items():
        clauses.append(f"runs {job} within {in_hours(hours)}, with at most {counted(cap, 'request')} in flight")
    if paybacks := comparison.paybacks[result.name]:
        clauses.append(payback_clause(paybacks))
    if with_outage and (outage := result.sizing.outage):
        price = "" if result.spare_cost is None else f", for {money(result.spare_cost, currency)} a month"
        clauses.append(
            f"meets the SLO for {percent(outage.attainment)} of the busy hour with one server down; one more spare "
            f"makes that {percent(outage.attainment_with_extra_spare)}{price}"
        )
    for spike in result.sizing.recoveries:
        after = "has not recovered when the period ends"
        if spike.recovery_s is not None:
            after = f"recovers {spike.recovery_s:,.0f} s after its end" if spike.recovery_s else "needs no recovery"
        hour = f"{spike.at_s / SECONDS_PER_HOUR:.4g}"
        clauses.append(f"meets the SLO for {percent(spike.attainment)} of the spike at hour {hour}, and {after}")
    return clauses


def payback_clause(paybacks: Sequence[Payback]) -> str:
    each = [
        f"{f'after {payback.hours:,.0f} hours' if payback.hours is not None else 'never'} against {payback.against}"
        for payback in paybacks
    ]
    return f"pays back a server that is always full {listed(each)}"


def _of_pool(result: CandidateResult, pool: PoolResult) -> Iterator[str]:
    usage, is_part, currency = pool.usage, len(result.pools) > 1, result.currency
    if usage is None:
        return
    where = f" in {pool.name}" if is_part else ""
    if is_part:
        size = "an API" if pool.candidate.api else counted(usage.replicas, "replica")
        bill = (
            f" for {percent(result.cost_share(pool) or 0)} of the cost ({money(pool.bill.total, currency)})"
            if pool.bill
            else ""
        )
        is_wasted = usage.replicas and (result.traffic_share(pool) or 0) < _NOTABLE_SHARE
        advice = ", so try it without that pool" if is_wasted else ""
        yield f"sends {percent(result.traffic_share(pool) or 0)} of requests to {pool.name} ({size}){bill}{advice}"
    if pool.candidate.fleet.autoscale and usage.hours_at_size:
        sizes = [size for size, hours in usage.hours_at_size if hours > 0]
        mean = sum(size * hours for size, hours in usage.hours_at_size) / HOURS_PER_MONTH
        yield f"scales between {min(sizes):,} and {max(sizes):,} replicas{where}, averaging {figure(mean)}"
    if pool.bill and pool.candidate.rent and pool.candidate.rent.reserved_hourly is not None:
        yield (
            f"reserves {counted(pool.reserved_replicas, 'replica')}{where} for "
            f"{money(pool.bill.item('reserved'), currency)} a month, with "
            f"{money(pool.bill.item('on_demand'), currency)} on demand above that"
        )
    if pool.servers is not None and (own := pool.candidate.own):
        slots, used = pool.servers * own.replicas_per_server, usage.replicas + usage.spare_replicas
        unused = f", with {slots - used:,} of {slots:,} slots unused" if slots > used else ""
        yield f"{'takes' if own.sunk else 'buys'} {counted(pool.servers, 'server')}{where}{unused}"
    if usage.availability is not None:
        failures, rent = pool.candidate.fleet.failures, pool.candidate.rent
        down_per_up = [failures.repair_hours / failures.mtbf_hours] if failures else []
        down_per_up += [rent.preemptions_per_hour * rent.replacement_s / SECONDS_PER_HOUR] if rent else []
        long_run = math.prod(1 / (1 + each) for each in down_per_up)
        yield f"had servers{where} up for {usage.availability:.2%} of the simulation ({long_run:.2%} in the long run)"
