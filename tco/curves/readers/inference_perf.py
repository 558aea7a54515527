"""inference-perf's `stage_N_lifecycle_metrics.json`, in seconds: one point a stage."""

import math
import re
from dataclasses import replace
from functools import partial
from typing import Any

from tco.curves.model import STATISTICS, Point
from tco.curves.readers.bench_serving import load_of, model_name, tpot_from_means
from tco.curves.readers.fields import Fields
from tco.curves.readers.run import FailedRunError, NotAResultError, Run, read_each
from tco.curves.readers.source import Source
from tco.finding import Finding

FORMAT = "inference-perf"

_METRIC_KEYS = {"ttft": "time_to_first_token", "tpot": "time_per_output_token", "e2e": "request_latency"}
_CONFIGURED_MODEL = re.compile(r"^ +model_name: +['\"]?(?!null$)([^\s'\"]+)", re.MULTILINE)
_REPLAYED = re.compile(r"^ +type: +trace_(session_)?replay$", re.MULTILINE)
_SHARED_PREFIX = re.compile(r"^ +type: +shared_prefix$", re.MULTILINE)
_STAGE_NAME = re.compile(r"stage_\d+_lifecycle")
_CREDIBLE_TPOT_SHARES = (0.9, 1.25)
"""Of the TPOT that the other means imply. Older versions counted too many tokens, or counted chunks."""
_KEPT_UP_SHARE = 0.9


def recognises(source: Source) -> bool:
    return source.has_keys("load_summary")


def read(source: Source) -> list[Run]:
    if source.path.name.startswith("adapter_"):  # Nothing inside tells it from a whole stage.
        raise NotAResultError(source.path, "one adapter's share of the load is not a point", "Give the stage_* files")
    config = source.neighbour(source.path.with_name("config.yaml"))
    settings = config.text if config and config.path.stat().st_size else ""
    if _REPLAYED.search(settings):
        raise NotAResultError(source.path, "a replayed trace has no one load level", "Measure one rate a stage")
    model = _CONFIGURED_MODEL.search(settings)
    runs = read_each(source.records, partial(_run, is_stage=bool(_STAGE_NAME.match(source.path.name))))
    if _SHARED_PREFIX.search(settings):
        unknown = (Finding("shared_prompt"),)
        runs = [run if run.point.cached_prompt_share else replace(run, notices=run.notices + unknown) for run in runs]
    return [replace(run, model=model_name(model[1]) if model else None) for run in runs]


def _run(report: Fields, is_stage: bool) -> Run:
    """Early versions leave the rate out of a stage's report, so only its name tells it from the pooled summary."""
    load = report.optional_section("load_summary")
    has_load = load.has("requested_rate", "concurrency")
    if not has_load and not (is_stage and load.has("count")):
        kind = "a summary that pools every stage" if load.has("count") else "a report without a load"
        raise NotAResultError(report.where, f"{kind} is not a point", "Give the stage_*_lifecycle_metrics.json files")
    successes = report.section("successes")
    completed = successes.count("count")
    if completed == 0:
        raise FailedRunError(report.where)
    errors = report.optional_section("failures").optional_count("count")
    throughput = successes.section("throughput")
    requests_per_s = throughput.positive("requests_per_sec")
    output_tokens_per_s = throughput.positive("output_tokens_per_sec")
    output_tokens = output_tokens_per_s / requests_per_s
    latencies, notices = _latencies_ms(successes, output_tokens)
    concurrency = load.optional_count("concurrency")
    point = Point(
        # A closed-loop stage has a `requested_rate` too, which only fills the client's queue.
        **load_of(concurrency, load.positive("requested_rate") if has_load and not concurrency else None),
        input_tokens=throughput.positive("input_tokens_per_sec") / requests_per_s,
        output_tokens=output_tokens,
        cached_prompt_share=_cached_share(successes.optional_section("prompt_tokens")),
        output_tokens_per_s=output_tokens_per_s,
        requests_per_s=requests_per_s,
        **latencies,
        requests=completed,
        errors=errors,
        duration_s=completed / requests_per_s,
        origin=report.where,
    )
    if _client_lagged(point, load):
        in_flight = round(requests_per_s * (point.e2e_mean_ms or 0) / 1000)
        point = replace(point, extra=(("client_cap", str(in_flight)),) if in_flight else ())
        notices += (Finding("client_queue_hidden", cause="lag"),)
    return Run(point=point, load_is_known=has_load, notices=notices)


def _latencies_ms(successes: Fields, output_tokens: float) -> tuple[dict[str, Any], tuple[Finding, ...]]:
    latency = successes.section("latency")
    latencies = {
        f"{metric}_{statistic}_ms": (
            latency.optional_section(key).optional_number(statistic.replace("p50", "median"), statistic, scale=1000)
            or None
        )
        for metric, key in _METRIC_KEYS.items()
        for statistic in STATISTICS
    }
    derived_ms, reported_ms = tpot_from_means(latencies, output_tokens), latencies["tpot_mean_ms"]
    low, high = _CREDIBLE_TPOT_SHARES
    if successes.has("client_fallback_requests"):  # A version that counts tokens. Short replies can raise its mean.
        low, high = 0.6, math.inf
    if derived_ms is None or reported_ms is None or low <= reported_ms / derived_ms <= high:
        return latencies, ()
    kept = {key: value for key, value in latencies.items() if not key.startswith("tpot")}
    return kept | {"tpot_mean_ms": derived_ms}, (Finding("tpot_derived", tool="inference-perf"),)


def _cached_share(prompts: Fields) -> float | None:
    """It is 0 too when the server does not report its cache."""
    cached = prompts.optional_number("cached")
    return cached / prompts.positive("total") if cached else None


def _client_lagged(point: Point, load: Fields) -> bool:
    """`achieved_rate` is the rate of sending. Chance alone lowers it in a short stage, but delays no request."""
    sent_rps = load.optional_number("achieved_rate")
    delay_s = load.optional_section("schedule_delay").values.get("mean")
    is_delayed = isinstance(delay_s, float) and delay_s * 1000 > (point.ttft_mean_ms or 0) / 10
    return bool(point.request_rate and sent_rps and sent_rps < _KEPT_UP_SHARE * point.request_rate and is_delayed)
