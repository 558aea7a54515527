"""`trtllm-bench`, printed or as `--report_json`. It sends everything at once, or as many as `--concurrency` allows."""

import re
from dataclasses import replace
from typing import Any

from tco.curves.model import METRICS, STATISTICS, Point
from tco.curves.readers.bench_serving import load_of, model_name
from tco.curves.readers.fields import Fields
from tco.curves.readers.labelled import reports_in
from tco.curves.readers.run import Run
from tco.curves.readers.source import Source
from tco.finding import Finding

FORMAT = "trtllm-bench"

_LABELS = {"ttft": "ttft", "tpot": "tpot", "e2e": "latency"}
_STATISTICS = {statistic: statistic.replace("mean", "average") for statistic in STATISTICS}
_KEYS = {
    "model": "model",
    "tensorrt-llm version": "version",
    "tensorrt llm version": "version",
    "dtype": "dtype",
    "kv cache dtype": "kv_cache_dtype",
    "quantization": "quantization",
    "tp size": "tp_size",
    "pp size": "pp_size",
    "ep size": "ep_size",
    "max runtime batch size": "max_batch_size",
    "max runtime tokens": "max_num_tokens",
    "number of requests": "num_requests",
    "number of concurrent requests": "avg_num_concurrent_requests",
    "average input length (tokens)": "avg_input_length",
    "average output length (tokens)": "avg_output_length",
    "request throughput (req/sec)": "request_throughput_req_s",
    "total output throughput (tokens/sec)": "system_output_throughput_tok_s",
    "total token throughput (tokens/sec)": "system_total_throughput_tok_s",
    "average time-to-first-token [ttft] (ms)": "avg_ttft_ms",
    "average time-per-output-token [tpot] (ms)": "avg_tpot_ms",
    "total latency (ms)": "total_latency_ms",
    "average request latency (ms)": "avg_request_latency_ms",
    "[ar] average": "acceptance",
    **{f"[{label}] {each}": f"{metric}_{each}" for metric, label in _LABELS.items() for each in _STATISTICS.values()},
}
_SETTINGS = ("tp_size", "pp_size", "ep_size", "kv_cache_dtype", "version")
_CONCURRENCY_FLAG = re.compile(r"--concurrency[ =]+(\d{1,7})\b")


def recognises(source: Source) -> bool:
    is_printed = "Total Latency (ms):" in source.text and re.search(r"= [A-Z]+ OVERVIEW", source.text)
    return source.has_keys("world_info", "request_info") or bool(is_printed and not source.is_json)


def read(source: Source) -> list[Run]:
    if source.is_json:
        return [_run(_flattened(report), "") for report in source.records]
    reports = [each for each in reports_in(source, _KEYS) if each.fields.has("num_requests", "total_latency_ms")]
    return [_run(_with_totals(report.fields), report.heading) for report in reports]


def _with_totals(report: Fields) -> Fields:
    """People paste the overview alone. Its throughputs give the requests and their lengths."""
    if report.has("num_requests") or not report.has("system_total_throughput_tok_s"):
        return report
    duration_s = report.positive("total_latency_ms", scale=1e-3)
    requests = max(1, round(report.positive("request_throughput_req_s") * duration_s))
    output, total = (report.positive(f"system_{kind}_throughput_tok_s") * duration_s for kind in ("output", "total"))
    lengths = {"avg_input_length": (total - output) / requests, "avg_output_length": output / requests}
    return Fields({**report.values, "num_requests": requests, **lengths}, report.where)


def _flattened(report: Fields) -> Fields:
    performance, streaming = report.section("performance"), report.optional_section("streaming_metrics")
    values: dict[str, Any] = {"acceptance": "on" if report.has("decoding_stats") else None}
    for name in ("engine", "world_info", "request_info", "performance"):
        values |= report.section(name).values
    percentiles = {metric: streaming.optional_section(f"{metric}_percentiles") for metric in ("ttft", "tpot")}
    percentiles["e2e"] = performance.optional_section("request_latency_percentiles_ms")
    values |= {f"{metric}_{key}": value for metric, each in percentiles.items() for key, value in each.values.items()}
    return Fields(values, report.where)


def _run(report: Fields, heading: str) -> Run:
    requests, duration_s = report.count("num_requests"), report.positive("total_latency_ms", scale=1e-3)
    output_tokens = report.positive("avg_output_length")
    latencies: dict[str, Any] = {
        f"{metric}_{statistic}_ms": report.optional_number(f"{metric}_{key}") or None
        for metric in METRICS
        for statistic, key in _STATISTICS.items()
    }
    for metric, key in (("ttft", "avg_ttft_ms"), ("tpot", "avg_tpot_ms"), ("e2e", "avg_request_latency_ms")):
        latencies[f"{metric}_mean_ms"] = report.optional_number(key, f"{metric}_average") or None
    point = Point(
        load_pattern="all_at_once",
        input_tokens=report.positive("avg_input_length"),
        output_tokens=output_tokens,
        output_tokens_per_s=requests * output_tokens / duration_s,
        requests_per_s=requests / duration_s,
        **latencies,
        requests=requests,
        duration_s=duration_s,
        origin=report.where,
    )
    is_one_batch = (report.optional_count("ep_size") or 1) == 1  # Otherwise each rank may have limits of its own.
    run = Run(
        point=point,
        model=model_name(report.optional_text("model")),
        server="tensorrt-llm",
        device="gpu",
        devices=(report.optional_count("tp_size") or 0) * (report.optional_count("pp_size") or 1) or None,
        precision=report.optional_text("quantization", "dtype"),
        max_batch=report.optional_count("max_batch_size") or None if is_one_batch else None,
        token_budget=report.optional_count("max_num_tokens") or None if is_one_batch else None,
        variant=(
            *(f"{key}={value}" for key in _SETTINGS if (value := report.optional_text(key))),
            *["speculative"] * report.has("acceptance"),
        ),
    )
    return _with_load(run, report, heading)


def _with_load(run: Run, report: Fields, heading: str) -> Run:
    """The report has the mean in flight, not the cap. A cap that leaves two or more waves keeps it to half."""
    point, requests = run.point, run.point.requests or 0
    in_flight = report.optional_number("avg_num_concurrent_requests")
    in_flight = in_flight or (point.requests_per_s or 0) * (point.e2e_mean_ms or 0) / 1000
    flag = _CONCURRENCY_FLAG.search(heading)
    if flag and in_flight <= 1.2 * int(flag[1]) and 0 < int(flag[1]) < requests:
        return replace(run, point=replace(point, **load_of(int(flag[1]), None)))
    if not in_flight or in_flight > requests / 2:
        return run
    closed = replace(point, **load_of(max(1, round(in_flight)), None))
    return replace(run, point=closed, notices=(Finding("load_inferred", source="in_flight"),))
