"""From the requests of one run to its statistics, and to the doubts about them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tco.curves.model import METRICS, STATISTICS, Point
from tco.finding import Finding, Notice
from tco.measure.load import Run
from tco.measure.reply import Reply, describe_failures, failures_in, replies_in

# Assumptions: where a flaw starts to matter to a plan.
LAG_FLOOR_MS = 10.0
LAG_SHARE_OF_TTFT = 0.1
BUSY_CPU_SHARE = 0.85
CACHED_SHARE = 0.1
SHORT_REPLY_SHARE = 0.9
TOKENS_PER_CHUNK = 8


def latency_statistics(replies: Sequence[Reply], metric: str) -> dict[str, float] | None:
    values = [value for reply in replies if (value := getattr(reply, f"{metric}_ms")) is not None]
    if not values:
        return None
    figures = (np.mean(values) if name == "mean" else np.percentile(values, int(name[1:])) for name in STATISTICS)
    return {name: _rounded(figure) for name, figure in zip(STATISTICS, figures, strict=True)}


def summarise(load: Point, run: Run) -> Point | None:
    """`load` with its results: latencies of the requests sent after the warm-up, and the tokens that came in the
    same window. None when the window holds no reply."""
    start_s, end_s = run.start_s + (load.warmup_s or 0), run.start_s + (load.duration_s or 0)
    replies = replies_in(run.outcomes)
    steady = [reply for reply in replies if reply.due_s >= start_s]
    tokens = sum(reply.tokens_between(start_s, end_s) for reply in replies)
    if not steady or not tokens:
        return None
    figures: dict[str, Any] = {
        f"{metric}_{name}_ms": figure
        for metric in METRICS
        for name, figure in (latency_statistics(steady, metric) or {}).items()
        if figure > 0
    }
    for column in ("input_tokens", "output_tokens"):
        lengths = [getattr(reply, column) for reply in steady]
        figures |= {column: _rounded(np.mean(lengths)), f"{column}_sd": _rounded(np.std(lengths))}
    return replace(
        load,
        output_tokens_per_s=_rounded(tokens / (end_s - start_s)),
        requests=len(replies),
        errors=len(run.outcomes) - len(replies),
        **figures,
    )


def doubts(run: Run, label: str) -> Iterator[Finding]:
    """What makes this run's figures less than a true picture of the server."""
    if failures_in(run.outcomes):
        message = f"{label}: {describe_failures(run.outcomes)}. They are counted as errors, and have no latency."
        yield Notice("request_errors", message)
    if not (replies := replies_in(run.outcomes)):
        return
    lag_ms = float(np.percentile(run.lags_ms or [0], 95))
    tolerated_ms = max(LAG_FLOOR_MS, LAG_SHARE_OF_TTFT * float(np.median([reply.ttft_ms for reply in replies])))
    if lag_ms > tolerated_ms or run.cpu_share > BUSY_CPU_SHARE:
        yield Notice(
            "client_overloaded",
            f"{label}: this client could not keep up (p95 lag {lag_ms:.0f} ms, {run.cpu_share:.0%} of a core), so "
            "the server may be faster than it looks. Measure from an idle, faster machine.",
        )
    output_tokens = sum(reply.output_tokens for reply in replies)
    cached = sum(reply.cached_tokens for reply in replies) / sum(reply.input_tokens for reply in replies)
    if cached > CACHED_SHARE:
        yield Notice(
            "prefix_cache_hits",
            f"{label}: {cached:.0%} of prompt tokens came from the server's cache, which flatters TTFT. "
            "Use longer prompts, or turn the cache off.",
        )
    written = output_tokens / sum(reply.wanted_output_tokens for reply in replies)
    if not SHORT_REPLY_SHARE <= written <= 1 / SHORT_REPLY_SHARE:
        yield Notice(
            "reply_lengths_differ",
            f"{label}: replies were {written:.0%} of the length asked for: the server does not honour ignore_eos or "
            "max_tokens, or its context is full. The results hold the lengths that it wrote.",
        )
    if _is_buffered(replies):
        yield Notice(
            "buffered_stream",
            f"{label}: tokens came in large chunks, which overstates TTFT and understates TPOT. "
            "Measure the server itself, not through a proxy that buffers.",
        )


def _is_buffered(replies: Sequence[Reply]) -> bool:
    """Events that came in one read count as one chunk: a proxy may hold them back without merging them."""
    chunks = [(reply.output_tokens, len(set(reply.token_times_s))) for reply in replies if reply.output_tokens > 1]
    suspect = sum(count == 1 or tokens / count > TOKENS_PER_CHUNK for tokens, count in chunks)
    return 2 * suspect > len(chunks)


def _rounded(value: float | np.floating[Any]) -> float:
    return float(f"{value:.5g}")
