"""The metrics that each server exposes. Names are given without the server's prefix, the newest first."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tco.errors import InputError
from tco.text import first_few

Labels = Mapping[str, str]
Ratio = tuple[str, str]
"""Two counters: a total, and the number of things that it is the total of."""
MODEL_LABELS = ("model_name", "model")


@dataclass(frozen=True, kw_only=True)
class MetricSet:
    server: str
    prefix: str
    running: str
    """A gauge that a replica has from its start, even while it is idle."""
    requests: str | None
    prompt_tokens: str = "prompt_tokens_total"
    reply_tokens: str = "generation_tokens_total"
    ratios: Mapping[str, tuple[Ratio, ...]] = field(default_factory=dict)
    """For a column of the table, the first ratio that a replica has."""
    histograms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    hit_rate_gauge: str | None = None
    decode_seconds: str | None = None

    @property
    def counters(self) -> tuple[str, ...]:
        in_ratios = (name for ratios in self.ratios.values() for ratio in ratios for name in ratio)
        names = (self.requests, self.prompt_tokens, self.reply_tokens, self.decode_seconds, *in_ratios)
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def gauges(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.running, self.hit_rate_gauge)))

    @property
    def work(self) -> str:
        """The counter that shows whether a replica is serving."""
        return self.requests or self.reply_tokens

    def pattern(self, *names: str) -> str:
        """Some collectors turn the colon into an underscore."""
        return f"{self.prefix}[:_]({'|'.join(names)})"

    def short(self, name: str) -> str | None:
        return name[len(self.prefix) + 1 :] if re.match(f"{self.prefix}[:_]", name) else None


def _means(*histograms: str) -> tuple[Ratio, ...]:
    return tuple((f"{name}_sum", f"{name}_count") for name in histograms)


_TTFT, _E2E = "time_to_first_token_seconds", "e2e_request_latency_seconds"
_GAPS = ("inter_token_latency_seconds", "time_per_output_token_seconds")
"""Despite its name, the older one also counts the gaps between tokens, and not requests."""
_TPOT = "request_time_per_output_token_seconds"

METRIC_SETS = (
    MetricSet(
        server="vLLM",
        prefix="vllm",
        running="num_requests_running",
        requests="request_success_total",
        ratios={
            "input_tokens": (*_means("request_prompt_tokens"), ("prompt_tokens_total", "request_success_total")),
            "output_tokens": (
                *_means("request_generation_tokens"),
                ("generation_tokens_total", "request_success_total"),
            ),
            "cached_prompt_share": (
                ("prompt_tokens_cached_total", "prompt_tokens_total"),
                ("prefix_cache_hits_total", "prefix_cache_queries_total"),
                ("gpu_prefix_cache_hits_total", "gpu_prefix_cache_queries_total"),
            ),
            "ttft_mean_ms": _means(_TTFT),
            "tpot_mean_ms": _means(_TPOT, *_GAPS),
            "e2e_mean_ms": _means(_E2E),
        },
        histograms={"ttft": (_TTFT,), "tpot": (_TPOT,), "itl": _GAPS, "e2e": (_E2E,)},
        hit_rate_gauge="gpu_prefix_cache_hit_rate",
    ),
    MetricSet(
        server="SGLang",
        prefix="sglang",
        running="num_running_reqs",
        requests="num_requests_total",
        ratios={
            "input_tokens": (("prompt_tokens_total", "num_requests_total"),),
            "output_tokens": (("generation_tokens_total", "num_requests_total"),),
            "cached_prompt_share": (("cached_tokens_total", "prompt_tokens_total"),),
            "ttft_mean_ms": _means(_TTFT),
            "tpot_mean_ms": _means(*_GAPS),
            "e2e_mean_ms": _means(_E2E),
        },
        histograms={"ttft": (_TTFT,), "itl": _GAPS, "e2e": (_E2E,)},
    ),
    MetricSet(
        server="llama.cpp",
        prefix="llamacpp",
        running="requests_processing",
        requests=None,
        reply_tokens="tokens_predicted_total",
        decode_seconds="tokens_predicted_seconds_total",
    ),
)
KNOWN = "tco knows the metrics of vLLM, SGLang (started with --enable-metrics) and llama.cpp (with --metrics)"


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the user says of the service to observe."""

    model: str | None = None
    server: str | None = None
    output_tokens: float | None = None
    """The mean reply, for a server that counts tokens but not requests."""


@dataclass(frozen=True)
class Service:
    """One model on one kind of server."""

    metrics: MetricSet
    model: str | None
    model_label: str | None

    def __str__(self) -> str:
        return f"{self.model or 'an unnamed model'} on {self.metrics.server}"

    def has(self, labels: Labels) -> bool:
        return self.model_label is None or labels.get(self.model_label) == self.model


def services_in(series: Iterable[Labels]) -> list[Service]:
    found = {}
    for labels in series:
        for metrics in METRIC_SETS:
            if metrics.short(labels.get("__name__", "")) == metrics.work:
                label = next((label for label in MODEL_LABELS if label in labels), None)
                service = Service(metrics, labels[label] if label else None, label)
                found[str(service)] = service
    return [found[name] for name in sorted(found)]


def chosen(services: list[Service], choice: Choice, where: str) -> Service:
    listing = first_few(services, 30)
    wanted = [
        service
        for service in services
        if choice.model in (None, service.model) or (len(services) == 1 and service.model is None)
        if (choice.server or service.metrics.server).lower() == service.metrics.server.lower()
    ]
    if not wanted:
        raise InputError(f"{where}: has nothing of that --model or --server. It has {listing}. Name one of those.")
    if len(wanted) > 1:
        flag = "--model" if len({service.model for service in wanted}) > 1 else "--server"
        raise InputError(f"{where}: has {first_few(wanted, 30)}. A table holds one: choose it with {flag}.")
    metrics = wanted[0].metrics
    if metrics.requests is None and choice.output_tokens is None:
        raise InputError(
            f"{where}: {metrics.server} counts tokens but not requests. Give the mean length of a reply with "
            "--output-tokens, from its log or a gateway's, and the requests follow from it."
        )
    if metrics.requests and choice.output_tokens:
        raise InputError(f"--output-tokens has no use with {metrics.server}, which counts its requests. Leave it out.")
    return wanted[0]
