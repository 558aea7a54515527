"""From the requests of one run to its statistics, and to the doubts about them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tco.curves.model import METRICS, STATISTICS, Point, rounded_figure
from tco.finding import Finding
from tco.measure.load import Run
from tco.measure.reply import Failure, Reply, failures_in, replies_in

# Assumptions: where a flaw starts to matter to a plan.
LAG_FLOOR_MS = 10.0
LAG_SHARE_OF_TTFT = 0.1
BUSY_CPU_SHARE = 0.85
CACHED_SHARE = 0.1
HIDDEN_SHARE = 0.05
SHORT_REPLY_SHARE = 0.9
TOKENS_PER_CHUNK = 8


def latency_statistics(replies: Sequence[Reply], metric: str) -> dict[str, float] | None:
    values = [value for reply in replies if (value := getattr(reply, f"{metric}_ms")) is not None]
    if not values:
        return None
    figures = (np.mean(values) if name == "mean" else np.percentile(values, int(name[1:])) for name in STATISTICS)
    return {name: rounded_figure(figure) for name, figure in zip(STATISTICS, figures, strict=True)}


def summarise(load: Point, run: Run) -> Point | None:
    """`load` with its results: latencies of the requests sent after the warm-up, and the tokens that came in the
    same window. None when the window holds no reply."""
    start_s, end_s = run.start_s + (load.warmup_s or 0), run.start_s + (load.duration_s or 0)
    replies = replies_in(run.outcomes)
    steady = [reply for reply in replies if reply.due_s >= start_s]
    tokens = sum(reply.tokens_between(start_s, end_s) for reply in replies)
    if not steady or not tokens:
        return None
    is_embedding = run.send.dialect.api == "embeddings"
    figures: dict[str, Any] = {
        f"{metric}_{name}_ms": figure
        for metric in (("e2e",) if is_embedding else METRICS)
        for name, figure in (latency_statistics(steady, metric) or {}).items()
        if figure > 0
    }
    for column in ("input_tokens",) if is_embedding else ("input_tokens", "output_tokens"):
        lengths = [getattr(reply, column) for reply in steady]
        figures |= {column: rounded_figure(np.mean(lengths)), f"{column}_sd": rounded_figure(np.std(lengths))}
    per_s = rounded_figure(tokens / (end_s - start_s))
    figures |= {"requests_per_s": per_s, "output_tokens": 1.0} if is_embedding else {"output_tokens_per_s": per_s}
    if cached_share := _cached_share(steady):
        figures["cached_prompt_share"] = rounded_figure(cached_share)
    return replace(load, requests=len(replies), errors=len(run.outcomes) - len(replies), **figures)


def doubts(run: Run) -> Iterator[Finding]:
    """What makes this run's figures less than a true picture of the server."""
    if failures := failures_in(run.outcomes):
        yield Finding("request_errors", failures=failures, requests=len(run.outcomes))
    if pauses_s := [each.retry_after_s for each in run.outcomes if isinstance(each, Failure) and each.retry_after_s]:
        yield Finding("rate_limited", longest_s=max(pauses_s))
    if not (replies := replies_in(run.outcomes)):
        return
    lag_ms = float(np.percentile(run.lags_ms or [0], 95))
    tolerated_ms = max(LAG_FLOOR_MS, LAG_SHARE_OF_TTFT * float(np.median([reply.ttft_ms for reply in replies])))
    if lag_ms > tolerated_ms or run.cpu_share > BUSY_CPU_SHARE:
        yield Finding("client_overloaded", lag_ms=lag_ms, cpu_share=run.cpu_share)
    output_tokens = sum(reply.output_tokens for reply in replies)
    if (cached := _cached_share(replies)) > CACHED_SHARE:
        yield Finding("prefix_cache_hits", share=cached)
    if (hidden := sum(reply.hidden_tokens for reply in replies) / output_tokens) > HIDDEN_SHARE:
        yield Finding("hidden_tokens", share=hidden)
    written = output_tokens / sum(reply.wanted_output_tokens for reply in replies)
    if not SHORT_REPLY_SHARE <= written <= 1 / SHORT_REPLY_SHARE:
        yield Finding("reply_lengths_differ", share=written)
    if _is_buffered(replies):
        yield Finding("buffered_stream")


def _cached_share(replies: Sequence[Reply]) -> float:
    return min(sum(reply.cached_tokens for reply in replies) / sum(reply.input_tokens for reply in replies), 1.0)


def _is_buffered(replies: Sequence[Reply]) -> bool:
    """Events that came in one read count as one chunk: a proxy may hold them back without merging them."""
    streamed = ((reply.output_tokens - reply.hidden_tokens, reply) for reply in replies)
    chunks = [(tokens, len(set(reply.token_times_s))) for tokens, reply in streamed if tokens > 1]
    suspect = sum(count == 1 or tokens / count > TOKENS_PER_CHUNK for tokens, count in chunks)
    return 2 * suspect > len(chunks)
