"""What `tco measure` doubts about a run."""

from collections.abc import Sequence

from tco.report.sentences import warning
from tco.report.wording import amount


def failures_text(failures: Sequence[tuple[str, int]], requests: int) -> str:
    kinds = ", ".join(f"{count} {kind}" for kind, count in failures)
    return f"{sum(count for _, count in failures)} of {requests} requests failed ({kinds})"


@warning
def request_errors(failures: Sequence[tuple[str, int]], requests: int) -> str:
    return f"{failures_text(failures, requests)}. They are counted as errors, and have no latency."


@warning
def rate_limited(longest_s: float) -> str:
    return (
        f"the server asked for pauses of up to {amount(longest_s)} s (Retry-After), and nothing was sent during them, "
        "so the figures show its limit and not its speed. Lift the limit, or point at the replica behind it."
    )


@warning
def point_left_out(failures: Sequence[tuple[str, int]] = (), requests: int = 0, stalled: bool = False) -> str:
    if stalled:
        return (
            "requests were still unanswered past the budget, so the point is left out. Check that the server has not "
            "stalled."
        )
    why = failures_text(failures, requests) if failures else "no reply came after the warm-up"
    return f"{why}, so the point is left out."


@warning
def not_saturated(concurrency: int) -> str:
    return (
        f"The sweep ended at concurrency {concurrency}, before throughput levelled off, so the server may do more. "
        "Mend any failed requests, or raise --budget-s or --max-concurrency, and run again."
    )


@warning
def budget_spent(left_out: int, first_point: str | None = None, replayed: int = 0) -> str:
    if first_point is None:
        return f"Only the first {replayed:,} of the trace's {replayed + left_out:,} requests arrive within --budget-s."
    return (
        f"The time ran out before {left_out} of the planned points, the first being {first_point}. Run the same "
        "command again to add them."
    )


@warning
def client_overloaded(lag_ms: float, cpu_share: float) -> str:
    return (
        f"this client could not keep up (p95 lag {lag_ms:.0f} ms, {cpu_share:.0%} of a core), so the server may be "
        "faster than it looks. Measure from an idle, faster machine."
    )


@warning
def unsteady_server(concurrency: int, ratio: float) -> str:
    return (
        f"At concurrency {concurrency}, one repeat had {ratio:.2f} times the throughput of another, so the server's "
        "speed changed during the run. Look for other work on its machine, or for thermal throttling."
    )


@warning
def buffered_stream() -> str:
    return (
        "tokens came in large chunks, so TTFT includes the making of a whole chunk, and a reply that came in one has "
        "no TPOT. Measure the server itself, not through a proxy that buffers."
    )


@warning
def hidden_tokens(share: float) -> str:
    return (
        f"{share:.0%} of the reply tokens were counted but never streamed, as hidden reasoning is. TTFT includes the "
        "time to make them, so it holds only for replies with as much of it. TPOT is that of the streamed tokens."
    )


@warning
def prefix_cache_hits(share: float) -> str:
    return (
        f"{share:.0%} of prompt tokens came from the server's cache, which flatters TTFT. Use longer prompts, or turn "
        "the cache off."
    )


@warning
def prompts_lengthened(shortest_tokens: int) -> str:
    return (
        f"This server's shortest unique prompt is {shortest_tokens} tokens with its chat template, so some prompts "
        "are longer than asked. The table holds the lengths that were sent."
    )


@warning
def prompt_lengths_differ(share: float, shortest_tokens: int) -> str:
    return (
        f"The server counted {share:.0%} of the trace's prompt tokens, so this was not quite the trace's load. Its "
        f"shortest unique prompt is {shortest_tokens} tokens, and it may cut long ones short."
    )


@warning
def reply_lengths_differ(share: float) -> str:
    return (
        f"replies were {share:.0%} of the length asked for: the server does not honour ignore_eos or max_tokens, or "
        "its context is full. The results hold the lengths that it wrote."
    )


@warning
def power_missing() -> str:
    return "most runs of --power-command failed, so it has no power."
