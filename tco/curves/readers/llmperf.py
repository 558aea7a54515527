"""LLMPerf's `*_summary.json`, in seconds. Its inter-token latency has the first token in it, and is not used."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from tco.curves.model import STATISTICS, Point
from tco.curves.readers.bench_serving import model_name, tpot_from_means
from tco.curves.readers.fields import Fields
from tco.curves.readers.moments import from_epoch
from tco.curves.readers.run import FailedRunError, NotAResultError, Run, read_each
from tco.curves.readers.source import Source
from tco.finding import Finding

FORMAT = "llmperf"

_METRIC_KEYS = {"ttft": "results_ttft_s", "e2e": "results_end_to_end_latency_s"}


def recognises(source: Source) -> bool:
    return source.has_keys("num_concurrent_requests", "mean_input_tokens", "stddev_output_tokens")


def read(source: Source) -> list[Run]:
    return read_each(source.records, _run)


def _run(summary: Fields) -> Run:
    if not any(key.startswith("results_") for key in summary.values):
        raise NotAResultError(summary.where, "LLMPerf settings with no results", "Give the run's *_summary.json")
    completed = summary.count("results_num_completed_requests")
    if completed == 0:
        raise FailedRunError(summary.where)
    errors = summary.optional_count("results_number_errors")
    requests_per_s = summary.positive("results_num_completed_requests_per_min") / 60
    output_tokens = summary.positive("results_number_output_tokens_mean")
    latencies = _latencies_ms(summary)
    duration_s = completed / requests_per_s
    point = Point(
        load_pattern="closed",
        concurrency=summary.count("num_concurrent_requests"),
        input_tokens=summary.positive("results_number_input_tokens_mean"),
        output_tokens=output_tokens,
        output_tokens_per_s=summary.positive("results_mean_output_throughput_token_per_s"),
        requests_per_s=requests_per_s,
        **latencies,
        tpot_mean_ms=tpot_from_means(latencies, output_tokens),
        requests=completed,
        errors=errors,
        duration_s=duration_s,
        started_at=_started_at(summary, duration_s),
        origin=summary.where,
    )
    if completed > 1:  # The deviation of one request is NaN.
        point = replace(
            point,
            input_tokens_sd=summary.optional_number("results_number_input_tokens_stddev"),
            output_tokens_sd=summary.optional_number("results_number_output_tokens_stddev"),
        )
    return Run(
        point=point,
        model=model_name(summary.optional_text("model")),
        measured_on=point.started_at.date() if point.started_at else None,
        notices=(Finding("tpot_derived", tool="llmperf"), Finding("tokens_counted_by_client")),
    )


def _latencies_ms(summary: Fields) -> dict[str, Any]:
    return {
        f"{metric}_{statistic}_ms": (
            summary.optional_number(f"{key}_{statistic}", f"{key}_quantiles_{statistic}", scale=1000) or None
        )
        for metric, key in _METRIC_KEYS.items()
        for statistic in STATISTICS
    }


def _started_at(summary: Fields, duration_s: float) -> datetime | None:
    """`timestamp` is when the summary was saved."""
    return from_epoch((summary.optional_number("timestamp") or 0) - duration_s)
