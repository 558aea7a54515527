"""The defaults that bear on a result, in words."""

from collections.abc import Iterator

from tco.comparison.results import Assumption, Comparison
from tco.report.sentences.verdict import COST_NAMES
from tco.report.wording import limits, listed
from tco.scenario.targets import Tier

_TEXTS = {
    "traffic.requests_per_day": "{:,.0f} requests a day",
    "traffic.input_tokens": "every prompt has {:,.0f} tokens, a measured length",
    "traffic.output_tokens": "every reply has {:,.0f} tokens, a measured length",
    "traffic.cached_prompt_share": "no prompt is served from a prefix cache",
    "traffic.profile": "the {} weekly profile",
    "traffic.duration_s": "one week stands for all",
    "traffic.burstiness": "{} bursts",
    "job": "rented replicas start at once, and are paid for only while the job runs",
    "job.runs_per_month": "the job runs once a month",
    "job.start_hour": "the job starts at midnight",
    "fleet.routing": "each request goes to the least loaded replica",
    "slo.attainment": "{:.0%} of requests must meet the limits",
    "client": "no network delay, timeout or retries",
    "client.overhead_ms": "no network delay",
    "client.timeout_s": "no timeout",
    "client.retries": "no retries",
    "client.backoff_s": "{:g} s before the first retry",
    "quality": "no quality gate: every answer is good enough",
    "seed": "random seed {}",
    "replications": "{} replications",
    "site.pue": "PUE 1: nothing for cooling",
    "site.electricity_per_kwh": "no electricity price: energy is free",
    "api.attainment": "the API meets the SLO for every request",
    "api.cached_share": "the API finds all that repeats, {:.0%} of prompt tokens, in its cache",
    "api.cached_input_per_m": "cached tokens cost the API's full input price",
    "fleet.spare": "0 spares",
    "fleet.failures": "servers never fail",
    "fleet.max_in_flight": "at most {:,} requests a replica",
    "max_context": "no limit on a request's length but the KV cache",
    "inferred": "batch and KV-cache limits as `tco inspect` shows them",
    "token_budget": "up to {:,} tokens a step",
    "fleet.autoscale.min": "never fewer than {} replica",
    "fleet.autoscale.initial": "it starts warm, with the replicas that the first load needs",
    "fleet.autoscale.cold_start_s": "a replica takes {:g} s to start",
    "fleet.autoscale.interval_s": "load is checked every {:g} s",
    "fleet.autoscale.scale_down_delay_s": "it scales down after {:g} s",
    "fleet.autoscale.target_in_flight": "{:,.4g} requests a replica, the cheapest target that passes",
    "rent.hourly": "rented at the hourly_cost in the measurements",
    "rent.reserved_replicas": "{:,} reserved, the cheapest split",
    "rent.replacement_s": "a pre-empted replica is back in {:g} s",
    "own.replicas_per_server": "one replica a server",
    "own.life_years": "servers last {:g} years",
    "own.residual": "no resale value",
    "own.cost_of_capital": "no interest",
    "own.servers_available": "as many idle servers as it takes",
    "power": "no power figures: energy is not counted",
    "power.scope": "the stated watts are at the wall",
}
"""By scenario key. `{}` stands for the value that was assumed."""


def assumption_text(assumption: Assumption) -> str:
    return _text(assumption.key, assumption.value) + f" ({listed(assumption.workloads)})" * bool(assumption.workloads)


def _text(key: str, value: object) -> str:
    if isinstance(value, Tier):
        return limits(value)
    if key == "left_out" and isinstance(value, tuple):
        return f"left out, so zero: {listed([COST_NAMES[each] for each in value])}"
    if key == "fleet.spare" and value:
        return "spares serve beside the others, and draw power as they do"
    if key == "fleet.max_in_flight" and value is None:
        return "no cap on the queue"
    return _TEXTS[key].format(value)


def assumption_key(assumption: Assumption) -> str:
    """One whose value is a tuple stands for those keys."""
    return ", ".join(assumption.value) if isinstance(assumption.value, tuple) else assumption.key


def assumption_documents(comparison: Comparison) -> list[dict[str, object]]:
    return [
        {"key": assumption_key(each), "text": assumption_text(each), "candidates": list(each.candidates)}
        for each in comparison.assumptions
    ]


def assumption_paragraphs(comparison: Comparison) -> Iterator[str]:
    """One for each set of candidates that shares its assumptions."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for assumption in comparison.assumptions:
        groups.setdefault(assumption.candidates, []).append(assumption_text(assumption))
    sized = [result for result in comparison.candidates if result.usage]
    for names, texts in groups.items():
        who = "Every fleet" if len(names) == len(sized) > 1 else listed(names) or "The scenario"
        yield f"{who}: {'; '.join(texts)}."
