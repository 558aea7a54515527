"""What GuideLLM's JSON and CSV share: one benchmark's figures, of successful requests only, made into a run.

TPOT is its `inter_token_latency_ms`. Its `time_per_output_token_ms` has had TTFT inside since 0.4.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tco.curves.model import STATISTICS, Point
from tco.curves.readers.bench_serving import model_name
from tco.curves.readers.fields import Fields
from tco.curves.readers.moments import earlier
from tco.curves.readers.run import FailedRunError, NotAResultError, Run
from tco.finding import Finding

E2E, TTFT, TPOT = "request_latency", "time_to_first_token_ms", "inter_token_latency_ms"
REQUEST_RATE, TOKEN_RATE = "requests_per_second", "output_tokens_per_second"
PROMPT, REPLY = "prompt_token_count", "output_token_count"
METRICS = (E2E, TTFT, TPOT, REQUEST_RATE, TOKEN_RATE, PROMPT, REPLY)

_LATENCIES = {"e2e": (E2E, 1000.0), "ttft": (TTFT, 1.0), "tpot": (TPOT, 1.0)}
_ARRIVAL_CV = {"constant": 0.0, "poisson": 1.0}
_CAP_BINDS_AT = 0.7
"""The share of the client's cap in flight, on average, from which the cap has shaped the run."""
_MANY_CUT_OFF = 0.25


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """`metrics` has `mean`, `median`, `std_dev`, `p90`, `p95` and `p99` for each of `METRICS` that was measured."""

    where: str
    strategy: Fields
    totals: Fields
    metrics: Mapping[str, Fields]
    duration_s: float
    warmup_s: float
    measured_from: datetime | None
    model: str | None
    mean_in_flight: float | None = None
    """Of all requests, whatever their outcome."""
    notices: tuple[Finding, ...] = ()

    def figure(self, metric: str, key: str, scale: float = 1.0) -> float | None:
        """GuideLLM writes 0 for what it could not measure."""
        return (metric in self.metrics and self.metrics[metric].optional_number(key, scale=scale)) or None


def run_of(benchmark: Benchmark) -> Run:
    completed, cut_off = benchmark.totals.count("successful"), benchmark.totals.count("incomplete")
    errors = benchmark.totals.count("errored")
    if not completed:
        if errors and not cut_off:
            raise FailedRunError(benchmark.where)
        raise NotAResultError(benchmark.where, "no request finished before the time limit", "Run for longer")
    requests_per_s = _requests_per_s(benchmark, completed)
    if (e2e_s := benchmark.figure(E2E, "mean")) is None:
        raise benchmark.totals.error("the successful requests have no latency. Use the file as the tool wrote it")
    load = _load(benchmark, completed + cut_off + errors, benchmark.mean_in_flight or requests_per_s * e2e_s)
    started_at = earlier(benchmark.measured_from, benchmark.warmup_s)
    point = Point(
        **(load or {"load_pattern": "all_at_once"}),
        **_latencies(benchmark),
        **_tokens(benchmark),
        requests_per_s=requests_per_s,
        requests=completed,
        errors=errors,
        duration_s=benchmark.warmup_s + benchmark.duration_s,
        warmup_s=benchmark.warmup_s or None,
        started_at=started_at,
        origin=benchmark.where,
    )
    findings = [Finding("requests_cut_off")] * (cut_off > max(_MANY_CUT_OFF * (completed + cut_off), 1))
    findings += [Finding("rate_ramped")] * (_ramped_share(benchmark) < 1)
    return Run(
        point=point,
        load_is_known=load is not None,
        model=model_name(benchmark.model),
        measured_on=started_at.date() if started_at else None,
        notices=(*benchmark.notices, *findings),
    )


def _requests_per_s(benchmark: Benchmark, completed: int) -> float:
    """Some versions count the gaps between completions, which are one too few."""
    reported = benchmark.figure(REQUEST_RATE, "mean")
    if reported is None or math.isclose(reported * benchmark.duration_s, completed - 1):
        return completed / benchmark.duration_s
    return reported


def _load(benchmark: Benchmark, sent: int, in_flight: float) -> dict[str, Any] | None:
    """None for a replayed trace, which has no one rate."""
    strategy = benchmark.strategy
    kind, cap = strategy.text("type_", "kind"), strategy.optional_count("max_concurrency")
    stagger_s = strategy.optional_number("rampup_duration") or None
    if kind == "synchronous":
        return {"load_pattern": "closed", "concurrency": 1}
    if kind == "concurrent":
        return {"load_pattern": "closed", "concurrency": strategy.count("streams"), "stagger_s": stagger_s}
    if kind == "throughput":
        if cap is None or sent <= cap:  # Flat out, and the number of clients is not known or was never reached.
            if sent <= in_flight * 2 and not benchmark.totals.count("incomplete"):
                return {"load_pattern": "all_at_once"}
            cap = max(round(in_flight), 1)
        return {"load_pattern": "closed", "concurrency": cap, "stagger_s": stagger_s}
    if kind in _ARRIVAL_CV:
        return {
            "load_pattern": "open",
            "request_rate": strategy.positive("rate") * _ramped_share(benchmark),
            "arrival_cv": _ARRIVAL_CV[kind],
            "concurrency": cap if cap and in_flight > _CAP_BINDS_AT * cap else None,
        }
    return None


def _ramped_share(benchmark: Benchmark) -> float:
    """Of a constant rate, the share that was offered while it was measured: it rises evenly from 0 over the ramp-up."""
    strategy = benchmark.strategy
    ramp_s = strategy.optional_number("rampup_duration") or 0.0
    if strategy.text("type_", "kind") != "constant" or ramp_s <= benchmark.warmup_s:
        return 1.0
    begin_s, end_s = benchmark.warmup_s, benchmark.warmup_s + benchmark.duration_s
    full_from_s = min(ramp_s, end_s)
    return ((full_from_s**2 - begin_s**2) / (2 * ramp_s) + end_s - full_from_s) / benchmark.duration_s


def _latencies(benchmark: Benchmark) -> dict[str, Any]:
    return {
        f"{name}_{statistic}_ms": benchmark.figure(metric, "median" if statistic == "p50" else statistic, scale)
        for name, (metric, scale) in _LATENCIES.items()
        for statistic in STATISTICS
    }


def _tokens(benchmark: Benchmark) -> dict[str, Any]:
    """An embedder's requests have no replies."""
    if (reply := benchmark.figure(REPLY, "mean")) is None:
        prompt = benchmark.figure(PROMPT, "mean")
        return {"input_tokens": prompt, "output_tokens": 1.0} if prompt else {}
    return {
        "input_tokens": benchmark.figure(PROMPT, "mean"),
        "input_tokens_sd": benchmark.figure(PROMPT, "std_dev"),
        "output_tokens": reply,
        "output_tokens_sd": benchmark.figure(REPLY, "std_dev"),
        "output_tokens_per_s": benchmark.figure(TOKEN_RATE, "mean"),
    }
