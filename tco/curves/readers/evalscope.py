"""EvalScope's `perf`: `benchmark_summary.json` with the files beside it, or the summary that it prints.

Its TPOT leaves out the first token. A rate or a concurrency of -1 is no limit, and so is a figure that it lacks.
"""

import re
from dataclasses import replace
from typing import Any

from tco.curves.model import Point
from tco.curves.readers.bench_serving import load_of, model_name, tpot_from_means
from tco.curves.readers.fields import Fields
from tco.curves.readers.labelled import reports_in
from tco.curves.readers.run import FailedRunError, Run, read_each
from tco.curves.readers.source import Source
from tco.curves.set_ups import settings_of
from tco.errors import InputError
from tco.finding import Finding

FORMAT = "evalscope"

_SPELLINGS = {
    "duration_s": ("Time taken for tests (s)", "Time taken for tests (senconds)", "Test Duration (s)"),
    "concurrency": ("Number of concurrency", "Concurrency"),
    "rate": ("Request rate (req/s)",),
    "completed": ("Succeed requests", "Success Requests"),
    "failed": ("Failed requests",),
    "e2e_s": ("Average latency (s)", "Avg Latency (s)"),
    "ttft_s": ("Average time to first token (s)",),
    "ttft_ms": ("Avg TTFT (ms)", "TTFT (ms)", "Average time to first token (ms)"),
    "tpot_s": ("Average time per output token (s)",),
    "tpot_ms": ("Avg TPOT (ms)", "TPOT (ms)", "Average time per output token (ms)"),
    "input_tokens": ("Average input tokens per request", "Avg Input Tokens"),
    "output_tokens": ("Average output tokens per request", "Avg Output Tokens"),
    "input_tokens_per_s": ("Input token throughput (tok/s)", "Input Throughput (tok/s)"),
    "cached_pct": ("KV Cache Hit Rate (%)",),
}
_KEYS = {label.lower(): key for key, labels in _SPELLINGS.items() for label in labels}
_MARK = re.compile(r'(?:Time taken for tests \(s\w{0,8}\)|Test Duration \(s\))"?\s*+[:|│]')
_PERCENTILES = {"50%": "p50", "90%": "p90", "95%": "p95", "99%": "p99"}
_PERCENTILE_LABELS = {"ttft": "TTFT", "tpot": "TPOT", "e2e": "Latency"}
_CREDIBLE_TPOT_SHARES = (0.6, 2.0)
"""Of the TPOT that the other means imply. Early versions divided the run's time by all clients' tokens."""


def recognises(source: Source) -> bool:
    text = source.text
    return ("Time taken for tests" in text or "Test Duration" in text) and bool(
        _MARK.search(text) and re.search("Succe(ed r|ss R)equests", text)
    )


def read(source: Source) -> list[Run]:
    if not source.is_json:
        printed = [report.fields for report in reports_in(source, _KEYS)]
        # A running total is logged as JSON, which has no place here, and a later table repeats some labels.
        return read_each((each for each in printed if each.has("duration_s")), _run)
    summaries = [
        Fields({_KEYS.get(label.lower(), label): value for label, value in each.values.items()}, each.where)
        for each in source.records
    ]
    runs = read_each(summaries, _run)
    return [_with_neighbours(runs[0], source)] if len(summaries) == 1 else runs


def _run(summary: Fields) -> Run:
    summary = replace(
        summary, values={key: each for key, each in summary.values.items() if not str(each).startswith("-1")}
    )
    if (completed := summary.count("completed")) == 0:
        raise FailedRunError(summary.where)
    duration_s = summary.positive("duration_s")
    is_embedding = summary.has("input_tokens_per_s") and not summary.optional_number("output_tokens")
    output_tokens = 1.0 if is_embedding else summary.positive("output_tokens")
    latencies, findings = _latencies(summary, output_tokens)
    cap, rate = summary.optional_count("concurrency"), summary.optional_limit("rate")
    point = Point(
        **load_of(cap, rate),
        arrival_cv=1.0 if rate else None,
        input_tokens=summary.positive("input_tokens"),
        output_tokens=output_tokens,
        cached_prompt_share=summary.optional_number("cached_pct", scale=0.01),
        output_tokens_per_s=None if is_embedding else completed * output_tokens / duration_s,
        requests_per_s=completed / duration_s,
        **latencies,
        requests=completed,
        errors=summary.optional_count("failed"),
        duration_s=duration_s,
        origin=summary.where,
    )
    return Run(point=point, load_is_known=bool(cap or rate), notices=findings)


def _latencies(summary: Fields, output_tokens: float) -> tuple[dict[str, Any], tuple[Finding, ...]]:
    means: dict[str, Any] = {
        f"{metric}_mean_ms": summary.optional_number(f"{metric}_ms")
        or summary.optional_number(f"{metric}_s", scale=1000)
        or None
        for metric in (("ttft", "tpot", "e2e") if output_tokens > 1 else ("e2e",))
    }
    derived_ms, (low, high) = tpot_from_means(means, output_tokens), _CREDIBLE_TPOT_SHARES
    if derived_ms is None or low * derived_ms <= (means["tpot_mean_ms"] or 0) <= high * derived_ms:
        return means, ()
    return means | {"tpot_mean_ms": derived_ms}, (Finding("tpot_derived", tool="evalscope"),)


def _with_neighbours(run: Run, source: Source) -> Run:
    """The model and the rate from its arguments, and the percentiles. The summary stands without them."""
    arguments, percentiles = (_records_beside(source, f"benchmark_{name}.json") for name in ("args", "percentile"))
    for stated in arguments[:1]:
        rate = stated.values.get("rate")
        if isinstance(rate, int | float) and rate > 0 and not run.point.request_rate:
            run = replace(run, point=replace(run.point, load_pattern="open", request_rate=rate, arrival_cv=1.0))
        if stated.values.get("open_loop") is True and run.point.request_rate:
            run = replace(run, point=replace(run.point, concurrency=None))
        settings = settings_of({key: stated.values.get(key) for key in ("url", "api", "dataset")})
        run = replace(run, model=model_name(stated.optional_text("model")), settings=settings)
    tails: dict[str, Any] = {
        f"{metric}_{statistic}_ms": _tail_ms(row, label)
        for row in percentiles
        if (statistic := _PERCENTILES.get(row.optional_text("Percentiles", "Percentile") or ""))
        for metric, label in _PERCENTILE_LABELS.items()
        if run.point.latency_ms(metric, "mean") and not (metric == "tpot" and run.notices)
    }
    return replace(run, point=replace(run.point, **tails))


def _tail_ms(row: Fields, label: str) -> float | None:
    """Seconds are rounded to two decimals in some versions, which says too little of a short time."""
    for unit, factor, least in (("ms", 1, 0.0), ("s", 1000, 0.1)):
        value = row.values.get(f"{label} ({unit})")
        if isinstance(value, int | float) and 0 < value < 1e9 and (value >= least or round(value, 2) != value):
            return float(value * factor)
    return None


def _records_beside(source: Source, name: str) -> list[Fields]:
    beside = source.neighbour(source.path.with_name(name)) if source.path.name == "benchmark_summary.json" else None
    try:
        return beside.records if beside else []
    except InputError:
        return []
