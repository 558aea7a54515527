"""The summary that vLLM's serving benchmark and its descendants share, whether saved or printed."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from statistics import pstdev
from typing import Any

from tco.curves.model import STATISTICS, Point
from tco.curves.readers.fields import Fields
from tco.curves.readers.run import FailedRunError, NotAResultError, Run
from tco.finding import Notice

_METRIC_SPELLINGS = {"ttft": ("ttft",), "tpot": ("tpot",), "e2e": ("e2el", "e2e_latency")}
_CACHED_MODEL = re.compile(r"models--([\w.-]{1,100}?)--([\w.-]{1,200})/snapshots/")

_CLIENT_QUEUE = Notice(
    "client_queue_hidden",
    "Some runs had both a request rate and a cap on concurrency. The wait for a free client slot is not in their "
    "latencies, which understate what users would see. Measure with only one of the two.",
)
_NO_TPOT = Notice(
    "tpot_not_measured",
    "The results have no time per output token, so decode speed follows from throughput and end-to-end latency. "
    "Measure with a current, streaming client for a firmer TPOT.",
)
CACHED_PROMPTS = Notice(
    "shared_prompt",
    "The benchmark's prompts shared long prefixes, which a server's cache skips. Capacity holds only for traffic "
    "that shares as much, and is overstated for any other. Measure with prompts like your own.",
)
_SHARED_PREFIX_DATASETS = ("generated-shared-prefix", "prefix_repetition", "mooncake")
"""They also send more or fewer requests than `num_prompts`."""


def run_of(summary: Fields) -> Run:
    """The point in a summary with vLLM's or SGLang's keys."""
    if summary.has("ramp_up_strategy"):
        raise NotAResultError(f"{summary.where}: a ramp-up run pools many load levels. Measure one rate a run")
    if summary.optional_text("request_rate") == "trace" or summary.values.get("self_timed") is True:
        raise NotAResultError(f"{summary.where}: a replayed trace has no one load level. Measure one rate a run")
    completed = summary.count("completed")
    if completed == 0:
        raise FailedRunError(summary.where)
    duration_s = summary.positive("duration")
    errors = _errors(summary, completed)
    if summary.optional_number("total_output_tokens") == completed:  # One-token replies: older versions write NaN.
        summary = replace(summary, values={key: each for key, each in summary.values.items() if "_tpot_" not in key})
    point = Point(
        **load_of(summary.optional_count("max_concurrency"), summary.optional_limit("request_rate")),
        **_tokens(summary, completed),
        **latencies_ms(summary),
        requests_per_s=completed / duration_s,
        requests=completed,
        errors=errors,
        duration_s=duration_s,
        origin=summary.where,
    )
    if point.load_pattern == "open":
        point = replace(point, arrival_cv=_arrival_cv(summary))
    notices = [_CLIENT_QUEUE] if point.load_pattern == "open" and point.concurrency else []
    if (point.output_tokens or 0) > 1 and point.typical_ms("tpot") is None:
        notices.append(_NO_TPOT)
    if summary.values.get("dataset_name") in _SHARED_PREFIX_DATASETS:
        notices.append(CACHED_PROMPTS)
    return Run(point=point, load_is_known=summary.has("request_rate", "max_concurrency"), notices=tuple(notices))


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


def _errors(summary: Fields, completed: int) -> int | None:
    if summary.has("failed"):
        return summary.count("failed")
    if summary.has("errors"):
        return sum(bool(error) for error in summary.optional_list("errors"))
    if summary.values.get("dataset_name") in _SHARED_PREFIX_DATASETS:
        return None
    sent = summary.optional_count("num_prompts")
    return None if sent is None else max(sent - completed, 0)


def _tokens(summary: Fields, completed: int) -> dict[str, Any]:
    """Measured lengths. An embedding run generates nothing, and is work without tokens."""
    if not summary.has("total_output_tokens", "output_throughput") and summary.has("request_throughput"):
        return {}
    if summary.number("total_output_tokens") == 0 and not summary.optional_number("mean_ttft_ms", "median_ttft_ms"):
        return {}
    return {
        "input_tokens": summary.number("total_input_tokens") / completed,
        "output_tokens": summary.positive("total_output_tokens") / completed,
        "output_tokens_per_s": summary.positive("output_throughput"),
        "input_tokens_sd": _spread(summary.optional_list("input_lens")),
        "output_tokens_sd": _spread(summary.optional_list("output_lens")),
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
