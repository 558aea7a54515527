"""What the exports of AIPerf and GenAI-Perf share: metrics that each name their unit, made into a run.

Their `inter_token_latency` is TPOT. The output sequence length counts reasoning tokens, which cost as much as others.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from tco.curves.model import STATISTICS, Point
from tco.curves.readers.fields import Fields
from tco.curves.readers.moments import from_epoch
from tco.curves.readers.run import FailedRunError, NotAResultError, Run
from tco.files.headers import UNITS
from tco.finding import Finding

_LATENCIES = {"ttft": ("time_to_first_token", "ttft"), "tpot": ("inter_token_latency",), "e2e": ("request_latency",)}
_PROMPT = ("input_sequence_length", "num_input_token")
_REPLY = ("output_sequence_length", "num_output_token")
_PER_SECOND = ("per sec", "tokens/sec", "requests/sec", "tokens/s", "requests/s")


def run_of(
    metrics: Fields, load: Mapping[str, Any] | None, gpu_watts: Sequence[float], *, streamed: bool = True
) -> Run:
    """`metrics` maps names to objects with `unit`, `avg` and percentiles. `load` is None when it is not known."""
    completed, errors = _count(metrics, "request_count"), _count(metrics, "error_request_count")
    if errors and not completed:
        raise FailedRunError(metrics.where)
    if not metrics.has("request_latency", "request_throughput"):
        raise NotAResultError(metrics.where, "this holds no single run's totals", "Give each run's profile export")
    metrics.section("request_latency")
    duration = metrics.optional_section("benchmark_duration")
    started_at = _moment(metrics.optional_section("min_request_timestamp"))
    point = Point(
        **(load or {"load_pattern": "all_at_once"}),
        **_latencies(metrics, streamed),
        **_tokens(metrics),
        requests_per_s=_rate(metrics.section("request_throughput")),
        requests=completed,
        errors=errors,
        duration_s=duration.optional_number("avg", scale=_factor(duration, "s")) if duration.has("avg") else None,
        started_at=started_at,
        power_w=sum(gpu_watts) or None,
        power_scope="device" if any(gpu_watts) else None,
        origin=metrics.where,
    )
    return Run(
        point=point,
        load_is_known=load is not None,
        measured_on=started_at.date() if started_at else None,
        notices=(Finding("power_devices_differ", logged=len(gpu_watts)),) if len(gpu_watts) > 1 else (),
    )


def _count(metrics: Fields, name: str) -> int | None:
    return metrics.optional_section(name).optional_count("avg")


def _factor(metric: Fields, wanted: str) -> float:
    if (factor := UNITS[wanted].get(metric.text("unit").lower())) is None:
        raise metric.error(f"{metric.prefix}unit should be a unit of time. Use the file as the tool wrote it")
    return factor


def _rate(metric: Fields) -> float:
    if metric.text("unit").lower() not in _PER_SECOND:
        raise metric.error(f"{metric.prefix}unit should be a rate for each second. Use the file as the tool wrote it")
    return metric.number("avg")


def _latencies(metrics: Fields, streamed: bool) -> dict[str, Any]:
    """Without streaming, GenAI-Perf gives the whole latency as TTFT."""
    return {
        f"{name}_{statistic}_ms": metric.optional_number(statistic.replace("mean", "avg"), scale=_factor(metric, "ms"))
        or None
        for name, spellings in _LATENCIES.items()
        if (streamed or name == "e2e") and (metric := metrics.optional_section(*spellings)).has("avg")
        for statistic in STATISTICS
    }


def _tokens(metrics: Fields) -> dict[str, Any]:
    """An embedder's or a ranker's requests have no replies."""
    prompt, reply = metrics.optional_section(*_PROMPT), metrics.optional_section(*_REPLY)
    if not reply.optional_number("avg") and not metrics.has("output_token_throughput", "inter_token_latency"):
        tokens = prompt.optional_number("avg")
        return (
            {"input_tokens": tokens, "input_tokens_sd": prompt.optional_number("std"), "output_tokens": 1.0}
            if tokens
            else {}
        )
    return {
        "input_tokens": prompt.optional_number("avg") or None,
        "input_tokens_sd": prompt.optional_number("std"),
        "output_tokens": metrics.section(*_REPLY).positive("avg"),
        "output_tokens_sd": reply.optional_number("std"),
        "cached_prompt_share": _cached_share(metrics),
        "output_tokens_per_s": _rate(metrics.section("output_token_throughput")),
    }


def _moment(timestamp: Fields) -> datetime | None:
    if not timestamp.has("avg"):
        return None
    try:
        return from_epoch(float(timestamp.text("avg")) * _factor(timestamp, "s"))
    except ValueError:
        return None


def _cached_share(metrics: Fields) -> float | None:
    """What the server reported, or else what a cache without limit would hit in the replayed prompts."""
    cached = metrics.optional_section("overall_usage_prompt_cache_read_pct", "theoretical_prefix_cache_hit")
    return cached.optional_number("avg", scale=0.01)
