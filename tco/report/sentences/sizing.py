"""Why a fleet fails, as a clause that follows its name, and the warnings about its size."""

import math

from tco.finding import Finding
from tco.report.sentences import Place, sentence, setting, warning, words
from tco.report.wording import amount, figure, percent
from tco.sim.result import Check

_CAUSES = {
    "ttft_ms": "miss the TTFT limit of {:,g} ms",
    "tpot_ms": "miss the TPOT limit of {:,g} ms",
    "e2e_ms": "miss the end-to-end time limit of {:,g} ms",
    "timeout_s": "time out after {:,g} s",
    "max_context": "are too long for max_context or the KV cache",
}


def _rounded_down(share: float, decimals: int = 1) -> str:
    """So that a miss never reads as its target."""
    scale = 10**decimals
    return f"{math.floor(share * 100 * scale) / scale:g}%" if share >= 0.001 or share == 0 else "under 0.1%"


def _slo(workload: str) -> str:
    return f"the SLO of {workload}" if workload else "the SLO"


@words
def misses_slo(workload: str, tier: int, in_busy_hour: bool, attainment: float, target: float) -> str:
    what = f"tier {tier + 1} of {_slo(workload)}" if tier else _slo(workload)
    requests = "busy-hour requests" if in_busy_hour else "requests"
    return f"meets {what} for {_rounded_down(attainment, 2)} of {requests}, short of {target * 100:g}%"


@words
def backlog_only_grows() -> str:
    return "is unstable: requests come faster than it serves them, so its backlog only grows"


@words
def needs_a_spare(miss: Finding, place: Place) -> str:
    return f"{sentence(miss, place)} once replicas fail. Raise {setting('fleet.spare', place)}"


@words
def fails_at_any_target(miss: Finding, least: int, most: int) -> str:
    return f"{sentence(miss)}, at any autoscaler target with {least} to {most} replicas"


@words
def fails_on_all_servers(miss: Finding) -> str:
    return f"{sentence(miss)}, even on all the servers available"


@words
def fails_as_assumed(miss: Finding, is_cut: bool) -> str:
    return f"{sentence(miss)}, by its assumed attainment{' and its max_context' if is_cut else ''}"


@words
def fails_at_any_size(miss: Finding, why: Finding) -> str:
    return f"{sentence(miss)}, and {sentence(why)}"


@words
def no_size_passes(
    check: Check, causes: tuple[tuple[str, float, float], ...], nearest: tuple[tuple[str, float], ...]
) -> str:
    """A cause is a limit's key, its value, and the share of requests that break it."""
    broken = " and ".join(
        f"{_rounded_down(share)}{'' if place else ' of requests'} {_CAUSES[key].format(value)}"
        for place, (key, value, share) in enumerate(causes)
    )
    return (
        f"cannot meet {_slo(check.workload)} at any size: "
        + (f"even alone on an idle replica, {broken}. " if causes else "")
        + f"The best attainment possible{f' on tier {check.tier + 1}' if check.tier else ''} is "
        + f"{_rounded_down(check.attainment)}, short of {check.target * 100:g}%"
        + (". It would pass with " + " and ".join(f"{key} = {value:g}" for key, value in nearest) if nearest else "")
    )


@words
def job_is_late(workload: str, hours: float, deadline_hours: float) -> str:
    return f"needs {figure(hours)} hours for {workload or 'the job'}, past its deadline of {deadline_hours:g}"


@words
def job_is_late_at_any_size(miss: Finding) -> str:
    return f"{sentence(miss)}, even on the largest fleet"


@words
def job_is_not_done(workload: str, done: float, rejected: float, deadline_hours: float) -> str:
    if rejected:
        return f"rejects {percent(rejected)} of the requests of {workload}, which exceed max_context or the KV cache"
    return f"finishes only {_rounded_down(done)} of {workload} by its deadline of {deadline_hours:g} hours"


@words
def job_runs_overlap(hours: float, runs_per_month: float) -> str:
    return f"needs {figure(hours)} hours a run, so {runs_per_month:g} runs do not fit in a month"


@words
def job_does_not_fit(share: float, also: Finding | None) -> str:
    too_long = f"cannot take the {share:.2%} of requests that exceed max_context or the KV cache"
    return f"{sentence(also)}, and {too_long}" if also else too_long


@warning
def borderline_fleet(low: int, high: int, is_sampled: bool, place: Place) -> str:
    exact = " or --exact" * (is_sampled and place != "app")
    return (
        f"Attainment is so near its target that random traffic decides, and {low} to {high} replicas could be the "
        f"answer. The range covers that. More replications{exact} would narrow it."
    )


@warning
def spares_in_use(attainment: float, place: Place) -> str:
    return (
        f"It passes only because its spares serve: with one server down, {percent(attainment)} of the busy hour meets "
        f"the SLO. Raise {setting('fleet.replicas', place)}, or leave it out to have it sized."
    )


@warning
def slo_at_risk() -> str:
    return (
        "The measurements also allow a slower replica that could hardly meet the SLO at any size, which the range "
        "does not show. Measure one request at a time, at the traffic's longer lengths."
    )


@warning
def lower_max_saves(now: int, ceiling: int, saving: float, place: Place) -> str:
    limit = setting("fleet.autoscale.max", place)
    return (
        f"With {limit} = {ceiling} in place of {now} it also passes, and saves {percent(saving)} of its "
        "replica-hours: in a burst, the autoscaler starts replicas that are ready too late to help."
    )


@warning
def short_period(period_s: float, wanted_s: int) -> str:
    return (
        f"The period of {amount(period_s)} s starts with idle replicas and ends before queues build, so attainment and "
        f"utilisation are too good. Simulate at least {wanted_s:,} s."
    )


@warning
def unstable() -> str:
    return "The backlog only grows, so its latencies depend on how long the period is."


@warning
def conversations_outgrow_context(workload: str, share: float, limit_tokens: int) -> str:
    return (
        f"Conversations{f' of {workload}' if workload else ''} outgrow the {limit_tokens:,} tokens that max_context or "
        f"the KV cache allows, so {percent(share)} of their requests are rejected. If clients compact their history, "
        "set conversations.max_context."
    )


@warning
def few_requests(requests: int) -> str:
    return (
        f"Only {requests:,} requests were simulated, so attainment and percentiles are rough. Raise replications or "
        "traffic.duration_s."
    )


@warning
def peak_left_out(period_s: float, peak: float, weekly_peak: float) -> str:
    return (
        f"The period of {period_s:,g} s, from Monday 00:00, peaks at {peak:.2f} times its mean rate and the profile's "
        f"whole week at {weekly_peak:.2f} times, so the fleet may be too small. Leave out traffic.duration_s."
    )
