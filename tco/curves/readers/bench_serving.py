"""The summary that vLLM's serving benchmark and its descendants share, whether saved or printed."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import pstdev
from typing import Any

from tco.curves.model import STATISTICS, Point
from tco.curves.readers.fields import Fields
from tco.curves.readers.run import FailedRunError, NotAResultError, Run
from tco.finding import Finding

_METRIC_SPELLINGS = {"ttft": ("ttft",), "tpot": ("tpot",), "e2e": ("e2el", "e2e_latency")}
_NEARLY_ZERO = re.compile(r"-(?:0\.0\d*|[\d.]+e-\d+)")
_CACHED_MODEL = re.compile(r"models--([\w.-]{1,100}?)--([\w.-]{1,200})/snapshots/")

_SHARED_PREFIX_DATASETS = ("generated-shared-prefix", "prefix_repetition", "mooncake")
"""They also send more or fewer requests than `num_prompts`."""


def run_of(summary: Fields) -> Run:
    """The point in a summary with vLLM's or SGLang's keys."""
    if summary.has("ramp_up_strategy"):
        raise NotAResultError(summary.where, "a ramp-up run pools many load levels", "Measure one rate a run")
    if summary.optional_text("request_rate") == "trace" or summary.values.get("self_timed") is True:
        raise NotAResultError(summary.where, "a replayed trace has no one load level", "Measure one rate a run")
    completed = summary.count("completed")
    if completed == 0:
        raise FailedRunError(summary.where)
    duration_s = summary.positive("duration")
    summary = _without_untimed(summary, completed)
    point = Point(
        **load_of(summary.optional_count("max_concurrency"), summary.optional_limit("request_rate")),
        **_tokens(summary, completed),
        **latencies_ms(summary),
        requests_per_s=completed / duration_s,
        requests=completed,
        errors=_errors(summary, completed),
        duration_s=duration_s,
        origin=summary.where,
    )
    if point.load_pattern == "open":
        point = replace(point, arrival_cv=_arrival_cv(summary))
    if summary.optional_number("median_tpot_ms") == 0 and point.output_tokens != 1:
        point = replace(point, tpot_p50_ms=0.0)  # The sign of a reply that came in one piece.
    run = Run(
        point=point,
        load_is_known=summary.has("request_rate", "max_concurrency"),
        variant=("speculative",) if summary.has("spec_decode_acceptance_length", "accept_length") else (),
        notices=tuple(_findings(summary, point)),
    )
    return unbatched(run, (summary.optional_number("total_input_sequences") or completed) / completed)


def unbatched(run: Run, batch: float) -> Run:
    """With each input of a batch counted as a request. They arrive together, and each waits as long as its batch."""
    if batch <= 1:
        return run
    point = run.point
    return replace(
        run,
        point=replace(
            point,
            concurrency=point.concurrency and round(point.concurrency * batch),
            request_rate=point.request_rate and point.request_rate * batch,
            arrival_cv=None if point.arrival_cv is None else math.sqrt(batch * (1 + point.arrival_cv**2) - 1),
            input_tokens=point.input_tokens and point.input_tokens / batch,
            input_tokens_sd=None,
            requests_per_s=point.requests_per_s and point.requests_per_s * batch,
            requests=point.requests and round(point.requests * batch),
            errors=point.errors and round(point.errors * batch),
        ),
        notices=(*run.notices, Finding("batched_requests", batch=round(batch))),
    )


def load_of(concurrency: int | None, request_rate: float | None) -> dict[str, Any]:
    """A point's load. With no limit on the rate, a cap makes a closed loop and no cap makes one burst."""
    pattern = "open" if request_rate else "closed" if concurrency else "all_at_once"
    return {"load_pattern": pattern, "concurrency": concurrency or None, "request_rate": request_rate}


def latencies_ms(summary: Fields, *, suffix: str = "_ms", scale: float = 1.0) -> dict[str, Any]:
    """Keys such as `p99_ttft_ms`. These tools write 0 for a latency that they could not time."""
    latencies = {}
    for metric, spellings in _METRIC_SPELLINGS.items():
        for statistic in STATISTICS:
            names = ("median", "p50") if statistic == "p50" else (statistic,)
            keys = [f"{name}_{spelling}{suffix}" for name in names for spelling in spellings]
            latencies[f"{metric}_{statistic}_ms"] = summary.optional_number(*keys, scale=scale) or None
    return latencies


def tpot_from_means(means_ms: Mapping[str, float | None], output_tokens: float) -> float | None:
    """The mean time per output token after the first, weighted by tokens."""
    e2e_ms, ttft_ms = means_ms.get("e2e_mean_ms"), means_ms.get("ttft_mean_ms")
    if e2e_ms is None or ttft_ms is None or e2e_ms <= ttft_ms or output_tokens <= 1:
        return None
    return (e2e_ms - ttft_ms) / (output_tokens - 1)


def model_name(model_id: str | None) -> str | None:
    """A path into the Hugging Face cache stands for the model that it holds."""
    cached = _CACHED_MODEL.search(model_id or "")
    return f"{cached[1]}/{cached[2]}" if cached else (model_id or "").rstrip("/") or None


def server_name(backend: str | None) -> str | None:
    """The server behind a client's `backend`, which often names only an API."""
    if backend is None or backend.startswith("openai"):
        return None
    return re.sub(r"-(oai|native|chat|embedding|pooling|rerank).*", "", backend)


def _without_untimed(summary: Fields, completed: int) -> Fields:
    """Older versions write NaN as the TPOT of one-token replies, and that of unstreamed ones a hair below 0."""
    if summary.optional_number("total_output_tokens") == completed:
        return replace(summary, values={key: each for key, each in summary.values.items() if "_tpot_" not in key})
    below = [key for key, each in summary.values.items() if "_tpot_" in key and _NEARLY_ZERO.fullmatch(str(each))]
    return replace(summary, values={**summary.values, **dict.fromkeys(below, 0)})


def _findings(summary: Fields, point: Point) -> Iterator[Finding]:
    if point.load_pattern == "open" and point.concurrency:
        yield Finding("client_queue_hidden", cause="cap")
    if (point.output_tokens or 0) > 1 and point.typical_ms("tpot") is None:
        yield Finding("tpot_not_measured")
    if summary.values.get("dataset_name") in _SHARED_PREFIX_DATASETS and point.cached_prompt_share is None:
        yield Finding("shared_prompt")


def _errors(summary: Fields, completed: int) -> int | None:
    """An embedding run's `num_prompts` counts inputs, and `completed` their batches."""
    if summary.has("failed"):
        return summary.count("failed")
    if summary.has("errors"):
        return sum(bool(error) for error in summary.optional_list("errors"))
    if summary.values.get("dataset_name") in _SHARED_PREFIX_DATASETS or not summary.has("num_prompts"):
        return None
    if inputs := summary.optional_number("total_input_sequences"):
        return max(round((summary.count("num_prompts") - inputs) * completed / inputs), 0)
    return max(summary.count("num_prompts") - completed, 0) if _has_replies(summary) else None


def _has_replies(summary: Fields) -> bool:
    if not summary.has("total_output_tokens", "output_throughput") and summary.has("request_throughput"):
        return False
    return bool(summary.number("total_output_tokens") or summary.optional_number("mean_ttft_ms", "median_ttft_ms"))


def _tokens(summary: Fields, completed: int) -> dict[str, Any]:
    """Measured lengths."""
    prompt_tokens = summary.number("total_input_tokens")
    if not _has_replies(summary):
        return {"input_tokens": prompt_tokens / completed, "output_tokens": 1.0} if prompt_tokens else {}
    cache = summary.optional_section("cache_report")
    counted = cache.optional_number("total_prompt_tokens")
    if prompt_tokens == 0 and (not counted or summary.optional_limit("request_rate")):
        raise NotAResultError(
            summary.where,
            "is a multi-turn run, which does not count its prompts, and whose request rate counts conversations",
            "Run it with --max-concurrency and no rate, and with --cache-report, which counts them",
        )
    return {
        "input_tokens": (prompt_tokens or counted or 0) / completed,
        "output_tokens": summary.positive("total_output_tokens") / completed,
        "output_tokens_per_s": summary.positive("output_throughput"),
        "input_tokens_sd": _spread(summary.optional_list("input_lens")),
        "output_tokens_sd": _spread(summary.optional_list("output_lens")),
        "cached_prompt_share": cache.number("total_cached_tokens") / counted if counted else None,
    }


def _spread(lengths: list[Any]) -> float | None:
    """Detailed results list every request's length, and 0 for one that failed."""
    counts = [length for length in lengths if isinstance(length, int) and 0 < length < 1e9]
    return pstdev(counts) if counts else None


def _arrival_cv(summary: Fields) -> float:
    """`burstiness` is the shape of the gamma gaps between arrivals: 1 is Poisson, infinity is evenly spaced."""
    if not summary.has("burstiness"):
        return 1.0
    shape = summary.optional_limit("burstiness")
    return 0.0 if shape is None else 1 / math.sqrt(shape)
