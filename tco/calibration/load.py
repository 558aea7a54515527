"""The load that a benchmark applied, as requests to send: who sends what, when, and which replies are counted."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from tco.arrays import Flags, Floats, Tokens
from tco.curves.model import LoadPattern, Point

UNSTATED_LENGTH_CV = 0.3
"""A mean reply that is not a whole number shows that lengths varied. By how much is fitted, starting from this."""
SHORT_RUN = 1000
"""So many requests give steady figures."""
LONG_RUN = 20_000
"""So many requests show how a backlog grows."""
MOST_REQUESTS = 200_000
_BLOCK = 64


@dataclass(frozen=True, kw_only=True)
class Load:
    """The half of a point that was chosen, not measured. Work without tokens is one token in and one out."""

    pattern: LoadPattern
    clients: int | None = None
    rate_rps: float | None = None
    arrival_cv: float = 1.0
    input_tokens: float = 1.0
    output_tokens: float = 1.0
    input_cv: float = 0.0
    output_cv: float = 0.0
    cached_share: float = 0.0
    """Of each prompt, found in the prefix cache and so not prefilled."""
    requests: int | None = None
    """None when the run's length is not known. It is then taken to have reached a steady state."""
    warmup_s: float = 0.0
    stagger_s: float = 0.0

    @staticmethod
    def of(point: Point, unstated_cv: float = UNSTATED_LENGTH_CV) -> "Load":
        input_tokens, output_tokens = max(point.input_tokens or 1, 1), max(point.output_tokens or 1, 1)
        assumed_cv = unstated_cv if abs(output_tokens - round(output_tokens)) > 1e-4 else 0.0
        varies = point.load_pattern != "static"
        requests = point.requests or None
        if point.load_pattern == "open" and point.request_rate and point.duration_s and not requests:
            requests = max(round(point.request_rate * point.duration_s), 1)
        seen_cap = dict(point.extra).get("client_cap", "") if point.load_pattern == "open" else ""
        return Load(
            pattern=point.load_pattern,
            clients=point.concurrency or (int(seen_cap) if seen_cap.isdecimal() else 0) or None,
            rate_rps=point.request_rate if point.load_pattern == "open" else None,
            arrival_cv=1.0 if point.arrival_cv is None else point.arrival_cv,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            input_cv=varies * _cv(input_tokens, point.input_tokens_sd, assumed_cv * (input_tokens % 1 > 0)),
            output_cv=varies * _cv(output_tokens, point.output_tokens_sd, assumed_cv),
            cached_share=point.cached_prompt_share or 0.0,
            requests=requests,
            warmup_s=point.warmup_s or 0.0,
            stagger_s=point.stagger_s or 0.0,
        )

    @property
    def prefill_tokens(self) -> float:
        return max(self.input_tokens * (1 - self.cached_share), 1.0)

    @property
    def label(self) -> str:
        if self.rate_rps:
            return f"{float(f'{self.rate_rps:.4g}'):,.10g} req/s"
        if self.pattern == "all_at_once":
            return f"{self.requests or self.clients:,} at once"
        return f"{'batch' if self.pattern == 'static' else 'concurrency'} {self.clients}"

    @property
    def is_lockstep(self) -> bool:
        """Requests start in waves, so that few steps mix prefill with decode."""
        if self.pattern == "open":
            return False
        return self.pattern == "static" or (self.output_cv < 0.05 and not self.stagger_s)


class Run(NamedTuple):
    planned_s: Floats
    input_tokens: Tokens
    output_tokens: Tokens
    counted: Flags
    clients: int
    throughput: Literal["cycle", "window", "whole"]
    """How it is worked out: from the clients and their mean wait, in `window_s`, or over the whole run."""
    window_s: tuple[float, float] = (0.0, math.inf)
    is_static: bool = False
    stretch: float = 1.0
    """A flood of requests that was cut short waits this many times longer at its real size."""
    cached_share: float = 0.0


def runs_of(load: Load, requests: int, latency_s: float) -> list[Run]:
    """About `requests` requests in all: a short run is repeated, and a long one cut short.

    `latency_s` is roughly how long a request takes, and so how long the replica needs to settle.
    """
    first = _run(load, requests, latency_s, seed=0)
    is_random = load.input_cv or load.output_cv or (load.pattern == "open" and load.arrival_cv)
    repeats = min(requests // len(first.planned_s), 32) if is_random else 1
    runs = [first, *(_run(load, requests, latency_s, seed) for seed in range(1, repeats))]
    return [run._replace(cached_share=load.cached_share) for run in runs]


def _run(load: Load, requests: int, latency_s: float, seed: int) -> Run:
    rng = np.random.default_rng(seed)
    if load.pattern == "open":
        return _open_run(load, requests, latency_s, rng)
    if load.pattern == "closed":
        return _closed_run(load, requests, rng)
    is_static = load.pattern == "static"
    sent = (load.clients if is_static else load.requests or load.clients) or 1
    count = min(sent, MOST_REQUESTS if is_static else max(requests, LONG_RUN))
    clients = min(load.clients or count, count)
    lengths, stretch = _lengths(load, count, rng), sent / count if clients == count else 1.0
    return Run(np.zeros(count), *lengths, np.ones(count, bool), clients, "whole", is_static=is_static, stretch=stretch)


def _closed_run(load: Load, requests: int, rng: np.random.Generator) -> Run:
    clients = min(load.clients or 1, MOST_REQUESTS // 6)
    varies = load.input_cv or load.output_cv
    counted = clients * max(2, math.ceil(requests / (1 if varies else 8) / clients) - 2)
    is_whole = not load.warmup_s and load.requests is not None and load.requests <= max(2 * counted, 12 * clients)
    count = min(load.requests or 0, MOST_REQUESTS) if is_whole else counted + 2 * clients
    order = np.arange(count)
    planned_s = np.minimum(order, clients - 1) * load.stagger_s / clients
    flags = np.ones(count, bool) if is_whole else (order >= clients) & (order < clients + counted)
    return Run(planned_s, *_lengths(load, count, rng), flags, clients, "whole" if is_whole else "cycle")


def _open_run(load: Load, requests: int, latency_s: float, rng: np.random.Generator) -> Run:
    rate_rps = load.rate_rps or 1.0
    settling = math.ceil(rate_rps * latency_s)
    needed = min(max(requests // (1 if load.arrival_cv or load.output_cv else 4), 8 * settling), MOST_REQUESTS)
    is_whole = load.requests is not None and load.requests <= 1.5 * needed
    count = (load.requests or 0) if is_whole else needed
    gaps = np.ones(count)
    if load.arrival_cv > 0.01:
        gaps = gammaincinv(load.arrival_cv**-2, (rng.permutation(count) + 0.5) / count) + 1e-12
    planned_s = (np.cumsum(gaps) - gaps) / gaps.mean() / rate_rps
    end_s = count / rate_rps
    from_s = min(load.warmup_s, 0.9 * planned_s[-1]) if is_whole else 3 / 8 * min(8 * settling, count) / rate_rps
    until_s = end_s if is_whole else end_s - from_s / 3
    counted = (planned_s >= from_s) & (planned_s <= until_s)
    throughput: Literal["window", "whole"] = "whole" if is_whole and not load.warmup_s else "window"
    lengths = _lengths(load, count, rng)
    return Run(planned_s, *lengths, counted | (not counted.any()), load.clients or count, throughput, (from_s, end_s))


def _lengths(load: Load, count: int, rng: np.random.Generator) -> tuple[Tokens, Tokens]:
    return (
        _log_normal(load.input_tokens, load.input_cv, count, rng),
        _log_normal(load.output_tokens, load.output_cv, count, rng),
    )


def _log_normal(mean: float, cv: float, count: int, rng: np.random.Generator) -> Tokens:
    """Every block of requests holds the same quantiles in another order, so that any stretch has the stated mean."""
    if cv == 0:
        return np.full(count, round(mean), np.int32)
    size = min(count, _BLOCK)
    block = np.exp(math.sqrt(math.log1p(cv**2)) * ndtri((np.arange(size) + 0.5) / size))
    whole = np.diff(np.rint(np.cumsum(block * mean / block.mean())), prepend=0).clip(min(2, round(mean)))
    return rng.permuted(np.tile(whole, (math.ceil(count / size), 1)), axis=1).ravel()[:count].astype(np.int32)


def _cv(mean: float, deviation: float | None, assumed: float) -> float:
    return assumed if deviation is None else deviation / mean
